"""Tunes shapiq on one game. Run as a script by an interpreter that has shapiq; it reads and prints JSON."""

import json
import sys
import warnings
from importlib import import_module
from itertools import product
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

_PAIRED_OR_NOT = ("KernelSHAP", "LeverageSHAP", "UnbiasedKernelSHAP", "SVARM", "kADDSHAP")
_AS_THEY_COME = ("PermutationSamplingSV", "StratifiedSamplingSV", "OwenSamplingSV", "OddSHAP", "RegressionMSR")


class Contender(NamedTuple):
    """One way to spend the budget."""

    approximator: str
    options: dict[str, Any]
    repeats: int
    """Replays averaged for each coalition."""


def error_by_calls(entry: Contender, job: dict[str, Any], runs: int, stage: int) -> float:
    """Mean squared error times mean calls, which does not reward an entry for overspending."""
    bad_rates, calls, exact = (np.array(job[name]) for name in ("bad_rates", "calls", "exact"))
    random = np.random.default_rng([job["seed"], stage])
    approximator = getattr(import_module("shapiq.approximator"), entry.approximator)
    budget = round(job["max_calls"] / calls.mean() / entry.repeats)
    spent, errors = [], []

    def oracle(coalitions: np.ndarray) -> np.ndarray:
        places = tuple(np.atleast_2d(coalitions).astype(int).T)
        spent.append(calls[places].sum() * entry.repeats)
        return np.asarray(random.binomial(entry.repeats, bad_rates[places].clip(0, 1)) / entry.repeats)

    for _ in range(runs):
        values = approximator(len(exact), random_state=int(random.integers(2**31)), **entry.options).approximate(
            budget, oracle
        )
        errors.append(np.mean([(values[(player,)] - truth) ** 2 for player, truth in enumerate(exact)]))
    return float(np.mean(errors) * sum(spent) / runs)


def best_entry(job: dict[str, Any]) -> dict[str, Any]:
    """Try every entry briefly, then the best twelve and the best three again, each time on new seeds."""
    calls = np.array(job["calls"])
    enumerating = max(1, int(job["max_calls"] / calls.sum()))
    ways: list[tuple[str, dict[str, Any]]]
    ways = [(name, {"pairing_trick": paired}) for name, paired in product(_PAIRED_OR_NOT, (True, False))]
    ways += [(name, {"index": "SV"} if name == "RegressionMSR" else {}) for name in _AS_THEY_COME]
    tried = []
    for (name, options), repeats in product(ways, sorted({1, 2, 4, 8, 16, 32, enumerating})):
        entry = Contender(name, options, repeats)
        if repeats < enumerating and "Sampling" not in name:
            continue  # These never ask about a coalition twice, so they would leave the budget unspent.
        if repeats > enumerating and job["max_calls"] / calls.mean() / repeats < calls.ndim + 2:
            continue  # Fewer coalitions than unknowns.
        try:
            tried.append((error_by_calls(entry, job, job["tuning"], stage=0), entry))
        except ValueError:
            continue  # The budget is below what this approximator accepts.
    for stage, (places, runs) in enumerate([(12, job["final"] // 4), (3, job["final"])], start=1):
        leaders = sorted(tried, key=itemgetter(0))[:places]
        tried = [(error_by_calls(entry, job, runs, stage), entry) for _, entry in leaders]
    score, best = min(tried, key=itemgetter(0))
    paired = ", paired" if best.options.get("pairing_trick") else ""
    version = import_module("shapiq").__version__
    return {"error_by_calls": score, "name": f"{best.approximator}{paired}, x{best.repeats} (shapiq {version})"}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(best_entry(json.load(sys.stdin))))
