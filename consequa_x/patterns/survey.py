"""Patterns in a whole audit: a sample of each tool's actions is searched, and what is found is counted over all."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from consequa_x.patterns.circumstances import OF_THE_RUN, ROOTS, Circumstances, circumstances_in
from consequa_x.patterns.search import Condition, conditions_in
from consequa_x.patterns.significance import separation
from consequa_x.patterns.terms import FEWEST_ACTIONS, Mask, Term
from consequa_x.support.collector import collector_paused

RISK = 0.05
"""That an audit in which nothing bears on the verdicts shows any pattern."""
_SAMPLE = 6_000
_LEAST_SAMPLE = 1_500

IN_THE_RECORDS, IN_THE_CLAIM, NO_CALL = range(3)
"""The kinds of fault, which are searched apart: what makes a tool fail is seldom what makes an agent misreport."""

Numbers = NDArray[np.intp]


class Verdicts(NamedTuple):
    """Of each action of an audit, in order. Names are given by their numbers."""

    run: Numbers
    tool: Numbers
    cause: Numbers
    kind: Numbers
    flagged: Mask
    settled: Mask
    refused: Mask


class Tally(msgspec.Struct):
    """The actions on one side of a condition."""

    actions: int = 0
    flagged: int = 0
    worth: float = 0.0
    """How many actions of separate runs would say as much of the rate."""

    @classmethod
    def of(cls, flagged: Mask, runs: Numbers) -> "Tally":
        if not len(runs):
            return cls()
        runs, rate = np.unique(runs, return_inverse=True)[1], flagged.mean()
        # Where all or none are flagged, nothing shows how alike a run's actions are, and they are taken to be one.
        scores = flagged - rate if 0 < rate < 1 else np.ones(len(runs))
        design_effect = max(1.0, (np.bincount(runs, scores) ** 2).sum() / (scores**2).sum())
        return cls(len(runs), int(flagged.sum()), float(len(runs) / design_effect))


class Found(msgspec.Struct):
    tool: int
    cause: int
    """The commonest among the flagged actions inside."""
    condition: Condition
    inside: Tally
    outside: Tally

    @property
    def strength(self) -> float:
        inside, outside = self.inside, self.outside
        all_flagged, everything = inside.flagged + outside.flagged, inside.actions + outside.actions
        return float(separation(inside.flagged, inside.actions, all_flagged, everything))


class _Comparison(NamedTuple):
    """One tool's actions that have one kind of fault, and those that are known to be fine."""

    actions: Numbers
    kind: int


@collector_paused()
def find_patterns(verdicts: Verdicts, chunks: Sequence[Any]) -> list[Found]:
    """Best first. `chunks` hold the runs."""
    comparisons = list(_comparisons(verdicts))
    random, size = np.random.default_rng(0), max(_SAMPLE // max(len(comparisons), 1), _LEAST_SAMPLE)
    samples = {
        n: _sample(each.actions, verdicts.flagged[each.actions], size, random) for n, each in enumerate(comparisons)
    }
    described = defaultdict(list)
    for number, circumstances in _circumstances(samples, verdicts, chunks):
        described[number].append(circumstances.everything(OF_THE_RUN if comparisons[number].kind == NO_CALL else ROOTS))
    conditions = {}
    for number, actions in samples.items():
        flagged, runs = verdicts.flagged[actions], verdicts.run[actions]
        if found := conditions_in(described.pop(number), flagged, runs, RISK / len(samples)):
            conditions[number] = found
    whole = {number: comparisons[number].actions for number in conditions}
    masks = _where_they_hold(conditions, _circumstances(whole, verdicts, chunks))
    counted = (
        _counted(condition, whole[number], np.frombuffer(masks[number][place], np.bool_), verdicts)
        for number, its in conditions.items()
        for place, condition in enumerate(its)
    )
    return sorted((each for each in counted if each.strength > 0), key=lambda each: -each.strength)


def _comparisons(verdicts: Verdicts) -> Iterator[_Comparison]:
    """Refusals are left out unless one has the fault, or the pattern would be that calls which went through failed."""
    flagged = verdicts.flagged
    for (tool, kind), count in sorted(
        Counter(zip(verdicts.tool[flagged].tolist(), verdicts.kind[flagged].tolist(), strict=True)).items()
    ):
        its = (verdicts.tool == tool) & np.where(flagged, verdicts.kind == kind, verdicts.settled)
        if not (its & flagged & verdicts.refused).any():
            its &= ~verdicts.refused
        if FEWEST_ACTIONS <= count < its.sum():
            yield _Comparison(np.flatnonzero(its), kind)


def _sample(actions: Numbers, flagged: Mask, size: int, random: np.random.Generator) -> Numbers:
    """The rarer verdict gets up to half of the places. That changes rates, but not which conditions tell them apart."""
    rare, common = sorted((actions[flagged], actions[~flagged]), key=len)
    rare = random.choice(rare, min(len(rare), size // 2), replace=False)
    return np.sort(np.concatenate([rare, random.choice(common, min(len(common), size - len(rare)), replace=False)]))


def _circumstances(
    groups: dict[int, Numbers], verdicts: Verdicts, chunks: Sequence[Any]
) -> Iterator[tuple[int, Circumstances]]:
    """Those of these actions in the audit's order, each with its group."""
    if not groups:
        return
    actions = np.concatenate(list(groups.values()))
    order = np.argsort(actions, kind="stable")
    actions, owners = actions[order], np.repeat(list(groups), [len(each) for each in groups.values()])[order]
    runs, first_run = verdicts.run[actions], 0
    for chunk in chunks:
        start, end = np.searchsorted(runs, [first_run, first_run + len(chunk)])
        indices = actions[start:end] - np.searchsorted(verdicts.run, runs[start:end])
        places = zip((runs[start:end] - first_run).tolist(), indices.tolist(), strict=True)
        yield from zip(owners[start:end].tolist(), circumstances_in(chunk, places), strict=True)
        first_run += len(chunk)


def _where_they_hold(
    conditions: dict[int, list[Condition]], actions: Iterable[tuple[int, Circumstances]]
) -> dict[int, list[bytearray]]:
    """By group and condition. The row before a call is the dearest thing to read, so its term is tested last."""
    masks = {group: [bytearray() for _ in its] for group, its in conditions.items()}
    tests = {
        group: [(sorted(each, key=_needs_the_row), mask) for each, mask in zip(its, masks[group], strict=True)]
        for group, its in conditions.items()
    }
    for group, circumstances in actions:
        for terms, mask in tests[group]:
            for term in terms:
                if not (inside := term.fits(circumstances.value_of(term.feature))):
                    break
            mask.append(inside)
    return masks


def _needs_the_row(term: Term) -> bool:
    return term.feature[0] in ("before", "differs")


def _counted(condition: Condition, actions: Numbers, inside: Mask, verdicts: Verdicts) -> Found:
    flagged, runs = verdicts.flagged[actions], verdicts.run[actions]
    [(cause, _)] = Counter(verdicts.cause[actions[inside & flagged]].tolist()).most_common(1)
    return Found(
        int(verdicts.tool[actions[0]]),
        cause,
        condition,
        *(Tally.of(flagged[side], runs[side]) for side in (inside, ~inside)),
    )
