"""Spending a small budget on the one step, or the one item of context, that seems to matter.

Every replay has some players present: the steps that it holds, or the items that it shows. If one player is the
pivot, the replays that have it go bad more often than those that lack it, whichever player each was made to test:

    steps held   0    1    2    3    4
    bad          3/7  2/5  4/9  8/8  5/5        the step that makes three is the suspect

The next world tests a player drawn by how well it splits all replays so far (Thompson sampling), and by how few
calls it takes. That only steers. A player's effect and interval come from its own worlds alone, and betting intervals
hold wherever sampling stops.
"""

from collections import deque
from collections.abc import Collection, Sequence
from random import Random
from typing import Any

import numpy as np
from scipy.special import betaln, log_ndtr

from consequa_x.research.differences import Bounds, Differences
from consequa_x.research.intervals import Floats, betting_lower_bounds

Present = frozenset[int]

_BEYOND_DOUBT = 30
"""Once one player has turned so many worlds, every other world goes to the player that has had the fewest."""
_FEW_ITEMS = 4
_ROUNDS_AHEAD = 12
_CANDIDATES = 200


class PivotSearch:
    """The players are the steps of `factual` or, without that, items of context.

    The `suspects`, if any, share half of the first belief, and half of the risk that the joint intervals run.
    """

    def __init__(self, players: int, factual: Sequence[Any] = (), suspects: Collection[int] = ()) -> None:
        self._players, self._factual = players, factual
        self._shares = 1 / players + np.isin(range(players), list(suspects)) / max(len(suspects), 1)
        self._shares /= self._shares.sum()
        self._costs = np.arange(players, 0, -1) if factual else np.ones(players)
        self._counts = np.zeros((2, 2, players))
        """By absent or present, by good or not, and by player."""
        self._differences: list[list[tuple[float, float]]] = [[] for _ in range(players)]
        self._asked = np.zeros(players)
        self._waiting: deque[tuple[int | None, tuple[Present, Present]]] = deque()
        self.rescues: list[list[Any]] = [[] for _ in range(players)]

    @property
    def tries(self) -> tuple[int, ...]:
        return tuple(map(len, self._differences))

    def next_pair(self, random: Random) -> tuple[Present, Present]:
        """Who is present in the two branches of the next world: first without its player, and then with it."""
        everyone, beliefs = frozenset(range(self._players)), self._beliefs()
        player: int | None = None
        if not self._factual and self._players > _FEW_ITEMS and random.random() > 1.5 * beliefs.max():
            half = frozenset(random.sample(range(self._players), self._players // 2))
            pair = half, everyone - half
        else:
            is_found = any(sum(least for least, _ in each) >= _BEYOND_DOUBT for each in self._differences)
            if is_found and random.random() < 0.5:
                player = int(self._asked.argmin())
            else:
                [player] = random.choices(range(self._players), (beliefs / self._costs).tolist())
            self._asked[player] += 1
            present = frozenset(range(player + 1)) if self._factual else everyone
            pair = present - {player}, present
        self._waiting.append((player, pair))
        return pair

    def learn(self, scores: list[float], drawn: Any) -> None:
        player, pair = self._waiting.popleft()
        for present, score in zip(pair, scores, strict=True):
            # Only a good outcome can show an effect, so an unknown one steers as a bad one does.
            everyone = np.arange(self._players)
            self._counts[np.isin(everyone, list(present)).astype(int), int(score != 0), everyone] += 1
        if player is None:
            return
        least, most = Differences.between(np.array(scores[1]), np.array(scores[0]))
        is_one_run = bool(self._factual) and drawn == self._factual[player]  # Whatever its outcome, known or not.
        self._differences[player].append((0.0, 0.0) if is_one_run else (float(least), float(most)))
        if least > 0:
            self.rescues[player].append(drawn)

    def effects(self, confidence: float) -> tuple[Floats, Bounds]:
        """A player that was never tried has the effect 0, and an interval from -1 to 1."""
        tail = (1 - confidence) / 2
        effects, bounds = np.zeros(self._players), np.full((self._players, 4), -1.0)
        for player, differences in enumerate(self._differences):
            if differences:
                effects[player] = np.mean(differences)
                sides = np.tile(np.array(differences) * [1, -1], 2)
                rounds_left = np.maximum(np.arange(len(differences), dtype=float), _ROUNDS_AHEAD)
                error_rates = np.repeat([tail, tail * self._shares[player]], 2)
                bounds[player] = betting_lower_bounds(sides, error_rates, rounds_left, _CANDIDATES)
        return effects, Bounds(*(bounds * [1, -1, 1, -1]).T)

    def _beliefs(self) -> Floats:
        """By player: the chance that it is the pivot, were exactly one of them that."""
        good, bad = self._counts[:, 0] + [[1], [0.5]], self._counts[:, 1] + [[1], [1.5]]
        rates = bad / (good + bad)
        spread = np.sqrt((rates * (1 - rates) / (good + bad + 1)).sum(axis=0))
        fit = betaln(good, bad).sum(axis=0) + log_ndtr((rates[1] - rates[0]) / spread)
        weights = np.exp(fit - fit.max()) * self._shares
        return np.asarray(weights / weights.sum())
