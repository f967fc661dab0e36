"""Is a condition's share of the flagged actions more than chance?

Actions of one run fail together, so forty flagged actions in one run are weaker evidence than forty in forty runs.
Two tests allow for that, and either will do, at half the risk:

- Across runs: Fisher's exact test, on counts that are divided by the design effect (Rao and Scott, 1992).
- Within runs: were a run's flags spread at random over its own actions, how many would fall inside? This one finds a
  condition in a few long runs, where the first cannot.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from consequa_x.patterns.terms import Floats, Mask


def chance_of(inside: Mask, flagged: Mask, runs: NDArray[np.intp]) -> float:
    """A one-sided p-value. `runs` numbers each action's run from 0."""
    if not inside.any() or inside.all() or flagged[inside].mean() <= flagged.mean():
        return 1.0
    return min(1.0, 2 * min(_across_runs(inside, flagged, runs), _within_runs(inside, flagged, runs)))


def _across_runs(inside: Mask, flagged: Mask, runs: NDArray[np.intp]) -> float:
    scores = (inside - inside.mean()) * (flagged - flagged.mean())
    design_effect = max(1.0, float((np.bincount(runs, scores) ** 2).sum() / (scores**2).sum()))
    cells = (inside & flagged, inside & ~flagged, ~inside & flagged, ~inside & ~flagged)
    return _fisher_tail(*(int(cell.sum()) / design_effect for cell in cells))


def _fisher_tail(a: float, b: float, c: float, d: float) -> float:
    """The table's own chance, and a geometric bound on those beyond it. Unlike SciPy's, it takes fractions."""
    ratio = b * c / ((a + 1) * (d + 1))
    margins = sum(math.lgamma(each + 1) for each in (a + b, c + d, a + c, b + d))
    cells = sum(math.lgamma(each + 1) for each in (a, b, c, d, a + b + c + d))
    return math.exp(margins - cells) / (1 - ratio) if ratio < 1 else 1.0


def _within_runs(inside: Mask, flagged: Mask, runs: NDArray[np.intp]) -> float:
    """Hoeffding's bound, which holds for draws without replacement, over the runs that could have gone either way."""
    sizes, flags, insiders = np.bincount(runs), np.bincount(runs, flagged), np.bincount(runs, inside)
    mixed = (flags > 0) & (flags < sizes) & (insiders > 0) & (insiders < sizes)
    total, expected = flags[mixed].sum(), (flags[mixed] * insiders[mixed] / sizes[mixed]).sum()
    found = float((inside & flagged & mixed[runs]).sum())
    if found <= expected:
        return 1.0
    return math.exp(-float(_weighted_log(found, expected) + _weighted_log(total - found, total - expected)))


def separation(hits: Any, size: Any, all_hits: float, all_size: float) -> Floats:
    """How much better two rates fit than one (a log-likelihood ratio). Zero unless the rate inside is the higher."""
    hits, size = np.asarray(hits, float), np.asarray(size, float)
    rest, other_hits = all_size - size, all_hits - hits
    fit = _weighted_log(hits, size) + _weighted_log(size - hits, size)
    fit += _weighted_log(other_hits, rest) + _weighted_log(rest - other_hits, rest)
    plain = _weighted_log(all_hits, all_size) + _weighted_log(all_size - all_hits, all_size)
    return np.where(hits * all_size > all_hits * size, fit - plain, 0.0)


def _weighted_log(count: Any, other: Any) -> Floats:
    return np.asarray(count * np.log(np.maximum(count, 1e-300) / np.maximum(other, 1e-12)))
