"""The pool against brute force: every way of giving each action one record or none."""

import random
from itertools import product

from consequa_x.verification.assignment import Pool
from consequa_x.verification.context import Context
from consequa_x.verification.demand import Demand
from consequa_x.verification.row_index import index_rows
from tests.verification.cases import TICKETS, action, row


def best_ways(choices, ranks):
    """Who is served, in each way that serves most of the first rank, then most of the second, and so on."""
    ways = {}
    for taken in product(*choices):
        names = [name for name in taken if name]
        if len(set(names)) == len(names):
            score = tuple(
                sum(bool(name) and its == rank for name, its in zip(taken, ranks, strict=True)) for rank in range(3)
            )
            ways.setdefault(score, set()).add(tuple(map(bool, taken)))
    return ways[max(ways)]


def test_the_pool_serves_as_many_as_can_be_and_knows_who_is_in_a_tie():
    ties = 0
    for seed in range(1_500):
        rng = random.Random(seed)
        spans = [(start := rng.randint(0, 9), start + rng.randint(0, 6)) for _ in range(rng.randint(1, 6))]
        ranks = sorted(rng.choice([0, 0, 1, 1, 2]) for _ in spans)
        lives = [(at := rng.randint(0, 12), rng.choice([99, 99, at + 5])) for _ in range(rng.randint(1, 4))]
        records = [row(f"e{n}", at=made, removed_at_ms=gone) for n, (made, gone) in enumerate(lives)]
        actions = [action(at=start, deadline_ms=end) for start, end in spans]
        demands = [Demand(each, each.contract, TICKETS.layout, Context()) for each in actions]

        pool = Pool(index_rows(records, TICKETS.layout).rows, demands)
        served = tuple(pool.serve(demand, rank) for demand, rank in zip(demands, ranks, strict=True))

        choices = [
            [None, *(f"e{n}" for n, (made, gone) in enumerate(lives) if start <= made <= end < gone)]
            for start, end in spans
        ]
        ways = best_ways(choices, ranks)
        tied = [len(set(fates)) > 1 for fates in zip(*ways, strict=True)]
        assert served in ways, seed
        assert sorted(map(demands.index, pool.holder.values())) == [n for n, has in enumerate(served) if has], seed
        assert all(held.id in choices[demands.index(holder)] for held, holder in pool.holder.items()), seed
        assert [demand in pool.contested for demand in demands] == tied, seed
        ties += any(tied)
    assert ties > 100
