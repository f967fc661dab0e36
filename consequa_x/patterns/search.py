"""The conditions that set apart the flagged actions in a sample of one tool's.

Every term and every pair of terms is scored by two products of matrices. The best are then tested, each at its
share of the risk: an even one for each root, for each feature of that root, and for each term of that feature. So one
of three models needs less evidence than one of thirty thresholds on one of ten arguments, and also ranks above it.

A pair must need both its terms, or a true term would bring along whichever other one happens to improve it. The
actions of the winner are set aside and the rest searched again, so that a second condition is a second story and not
the first in other words.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from consequa_x.patterns.circumstances import ROOTS, Feature
from consequa_x.patterns.significance import chance_of, separation
from consequa_x.patterns.terms import FEWEST_ACTIONS, Column, Floats, Mask, Term, round_cut

Condition = tuple[Term, ...]

_MOST_CONDITIONS = 4
_MOST_FEATURES = 200
_MOST_TERMS = 800
_CANDIDATES = 12
_MOST_LISTED = 4
_ROOT_ORDER = {root: rank for rank, root in enumerate(ROOTS)}


def conditions_in(
    actions: Sequence[dict[Feature, Any]], flagged: Mask, runs: NDArray[np.intp], risk: float
) -> list[Condition]:
    """Best first. If nothing bears on the verdicts, the chance that there is any is at most `risk`."""
    search = _Search(actions, flagged, np.unique(runs, return_inverse=True)[1], risk)
    found: list[Condition] = []
    left = np.ones(len(actions), bool)
    while len(found) < _MOST_CONDITIONS and (best := search.best_among(left)):
        found.append(best)
        left &= ~search.holds(best)
    # A label, such as the model, is what its owner can change soonest. So it is named even beside a closer condition.
    if found and not any(all(term.feature[0] == "labels" for term in each) for each in found):
        found += filter(None, [search.best_among(np.ones(len(actions), bool), "labels")])
    return found


class _Search:
    def __init__(
        self, actions: Sequence[dict[Feature, Any]], flagged: Mask, runs: NDArray[np.intp], risk: float
    ) -> None:
        self._flagged, self._runs = flagged, runs
        given = Counter(feature for action in actions for feature in action).most_common(_MOST_FEATURES)
        features = sorted((name for name, count in given if count >= FEWEST_ACTIONS), key=lambda f: _ROOT_ORDER[f[0]])
        self._columns = {name: Column(name, [action.get(name) for action in actions]) for name in features}
        self._terms, masks = self._distinct_terms()
        self._matrix = np.array(masks, bool).reshape(len(masks), len(actions))
        self._shares, self._risk = _shares_of(self._terms), risk

    def holds(self, condition: Condition) -> Mask:
        return np.asarray(np.all([self._columns[term.feature].holds(term) for term in condition], axis=0))

    def best_among(self, left: Mask, root: str | None = None) -> Condition | None:
        flagged = self._flagged[left]
        tried = [place for place, term in enumerate(self._terms) if root in (None, term.feature[0])]
        if not tried or flagged.sum() < FEWEST_ACTIONS or flagged.all():
            return None
        for ranked in _ranked(self._matrix[tried][:, left], flagged, np.log(self._shares[tried])):
            if self._stands(places := tuple(tried[each] for each in ranked), left):
                return self._as_a_list(self._sharpened(tuple(self._terms[place] for place in places), left))
        return None

    def _distinct_terms(self) -> tuple[list[Term], list[Mask]]:
        """One for each set of actions. Where there are too many, each feature keeps its first."""
        seen: dict[bytes, tuple[int, Term, Mask]] = {}
        for column in self._columns.values():
            for rank, term in enumerate(column.terms()):
                mask = column.holds(term)
                if FEWEST_ACTIONS <= np.count_nonzero(mask) < len(mask):
                    seen.setdefault(np.packbits(mask).tobytes(), (rank, term, mask))
        ranks = sorted(rank for rank, _, _ in seen.values())
        kept = [each for each in seen.values() if len(ranks) <= _MOST_TERMS or each[0] <= ranks[_MOST_TERMS]]
        return [term for _, term, _ in kept], [mask for _, _, mask in kept]

    def _stands(self, places: tuple[int, ...], left: Mask) -> bool:
        """Half of the risk goes to single terms, and half to pairs."""
        if len(places) == 1:
            return self._tells(places[0], left)
        first, second = places
        if not (self._tells(first, left & self._matrix[second]) and self._tells(second, left & self._matrix[first])):
            return False
        chance = self._chance(self._matrix[first] & self._matrix[second], left)
        pair_stands = chance <= self._risk * self._shares[first] * self._shares[second]
        return pair_stands or any(self._tells(place, left) for place in places)

    def _tells(self, place: int, among: Mask) -> bool:
        return bool(self._chance(self._matrix[place], among) <= self._risk / 2 * self._shares[place])

    def _chance(self, inside: Mask, among: Mask) -> float:
        return chance_of(inside[among], self._flagged[among], self._runs[among])

    def _sharpened(self, condition: Condition, left: Mask) -> Condition:
        """Thresholds were tried at a few quantiles. Each now moves to the best place, and to a round number there."""
        terms = list(condition)
        for place, term in enumerate(terms):
            if term.test in (">=", "<"):
                others = (*terms[:place], *terms[place + 1 :])
                terms[place] = self._best_cut(term, left & self.holds(others), left)
        return tuple(terms)

    def _best_cut(self, term: Term, among: Mask, left: Mask) -> Term:
        numbers = self._columns[term.feature].numbers(term.measure)
        among = among & ~np.isnan(numbers)
        distinct, places = np.unique(numbers[among], return_inverse=True)
        if len(distinct) < 2:
            return term
        hits, sizes = np.bincount(places, self._flagged[among]).cumsum(), np.bincount(places).cumsum()
        if term.test == ">=":
            hits, sizes = hits[-1] - hits, sizes[-1] - sizes
        best = int(separation(hits[:-1], sizes[:-1], self._flagged[left].sum(), left.sum()).argmax())
        return term._replace(value=round_cut(term, *distinct[best : best + 2].tolist()))

    def _as_a_list(self, condition: Condition) -> Condition:
        """`model != a and model != b` names the models that are fine. Where the others are few, they are named."""
        feature = condition[0].feature
        if all((term.feature, term.test) == (feature, "!=") and type(term.value) is str for term in condition):
            others = self._columns[feature].values_among(self.holds(condition))
            if len(others) <= _MOST_LISTED and None not in others:
                return (Term(feature, "in", tuple(others)),)
        return condition


def _shares_of(terms: list[Term]) -> Floats:
    sizes = Counter(term.feature for term in terms)
    roots = Counter(feature[0] for feature in sizes)
    return np.array([1 / (len(roots) * roots[term.feature[0]] * sizes[term.feature]) for term in terms])


def _ranked(matrix: Mask, flagged: Mask, log_shares: Floats) -> Iterator[tuple[int, ...]]:
    """The best single terms and the best pairs, by their places in `matrix`, the better first."""
    hit, missed = matrix[:, flagged].astype(np.float32), matrix[:, ~flagged].astype(np.float32)
    first, second = np.triu_indices(len(matrix))
    hits, is_single = (hit @ hit.T)[first, second], first == second
    scores = separation(hits, hits + (missed @ missed.T)[first, second], flagged.sum(), len(flagged))
    scores += log_shares[first] + log_shares[second] * ~is_single
    alone = scores[is_single]
    kinds = np.flatnonzero(is_single), np.flatnonzero(scores > np.maximum(alone[first], alone[second]))
    best = [places[np.argsort(-scores[places], kind="stable")[:_CANDIDATES]] for places in kinds]
    for place in sorted(np.concatenate(best).tolist(), key=lambda place: -scores[place]):
        yield tuple(dict.fromkeys((int(first[place]), int(second[place]))))
