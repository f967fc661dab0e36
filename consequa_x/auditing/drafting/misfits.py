"""Flags that are too regular to be faults, and so show that an entry is wrong.

    `state: paid` fails in all 9 calls with `method: invoice`, and in 2 of 60 others    those 9 get an entry without it
    no row follows any of the 7 calls with `channel: fax`                               those 7 are not checked
    `notes: $args.text` fails in 20 of 60 calls, which wrote something else there       the line is only offered

A fault can be as regular, so whatever is given up is also told to the user.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from consequa_x.auditing.drafting.answers import Answers
from consequa_x.auditing.drafting.effects import Effect
from consequa_x.auditing.drafting.plans import Branch, splits
from consequa_x.auditing.drafting.rules import Rule
from consequa_x.auditing.drafting.trial import Tally
from consequa_x.auditing.drafting.usage import Logged, presence
from consequa_x.auditing.drafting.values import MOSTLY, NEARLY_ALL, is_given, is_surprising, json_literal

_MANY = 4
_TOO_OFTEN = 0.25


@dataclass
class Mend:
    branches: list[Branch]
    """What takes the place of the entry."""
    note: str


def mend_of(branch: Branch, tally: Tally) -> Mend | None:
    calls = [each for each in branch.calls if each in tally.causes]
    flagged = {each for each in calls if tally.causes[each] not in (None, "UNASKED_CHANGE")}
    rules = [(effect, rule) for effect in branch.effects for rule in effect.applied]
    if len(flagged) < _MANY or any(rule.is_by_name for _, rule in rules):
        return None
    miswritten = {rule: flagged & _miswritten(effect, rule) for effect, rule in rules}
    for rule, wrong in miswritten.items():
        for test, group in _predictors(calls, wrong, by_size=True):
            note = f"{rule.column} is not checked where {test}: {_count(wrong, group)} wrote another value"
            return Mend(_apart(branch, test, group, _without(branch, rule)), note)
    for test, group in _predictors(calls, flagged, by_size=False):
        note = f"calls are not checked where {test}: {_count(flagged, group)} would be flagged"
        return Mend(_apart(branch, test, group, []), note)
    for rule, wrong in miswritten.items():
        asking = [each for each in calls if not rule.path or rule.is_of_item or rule.path in each.values]
        if len(wrong) > max(_MANY, _TOO_OFTEN * len(asking)):
            note = f"{rule.column} is not checked: {_count(wrong, asking)} wrote another value"
            effects = _without(branch, rule)
            return Mend([replace(branch, effects=effects)] if effects else [], note)
    return None


def _miswritten(effect: Effect, rule: Rule) -> set[Logged]:
    """The calls that did write to their row, and left something else in this column."""
    if rule.steps:
        return set()
    return {
        case.of
        for case, rows in effect.outcomes.rows.items()
        if rows and all(rule.holds(case, row) is False for row in rows)
        if effect.kind == "creates"
        or any(row.changed(rule.column_for(case) or "") for row in rows)
        or (rows[0].was is None and any(other.holds(case, rows[0]) for other in effect.applied if other.path))
    }


def _predictors(calls: list[Logged], flagged: set[Logged], by_size: bool) -> Iterator[tuple[str, list[Logged]]]:
    """Tests that pick calls of which nearly all are flagged, unlike the rest. The one with most flags comes first."""
    if len(flagged) < _MANY:
        return
    groups = [pair for _, its in splits(calls) for pair in its.items()]
    groups += _thresholds(calls, flagged) if by_size else ()
    for test, group in sorted(groups, key=lambda pair: -len(flagged.intersection(pair[1]))):
        hits, others = len(flagged.intersection(group)), len(calls) - len(group)
        usual = (len(flagged) - hits + 1) / (others + 2)
        if hits >= max(_MANY, NEARLY_ALL * len(group)) and is_surprising(hits, len(group), usual):
            yield test, group


def _thresholds(calls: list[Logged], flagged: set[Logged]) -> Iterator[tuple[str, list[Logged]]]:
    """For each number, the calls beyond all that are not flagged, if they have most of the flags."""
    for path in filter(is_given, presence([each.whole for each in calls])):
        numbers = {each: value for each in calls if type(value := each.values.get(path)) in (int, float)}
        sound = [value for each, value in numbers.items() if each not in flagged and value is not None]
        for sign, limit in {">": max(sound), "<": min(sound)}.items() if sound else ():
            group = [each for each, value in numbers.items() if (value > limit if sign == ">" else value < limit)]
            if len(group) >= MOSTLY * len(flagged):
                yield f"{path} {sign} {json_literal(limit)}", group


def _without(branch: Branch, rule: Rule) -> list[Effect]:
    """Its effects with this line only offered. An update with nothing left to expect is left out."""
    offered = replace(rule, is_offered_only=True)
    effects = (replace(each, rules=[offered if its is rule else its for its in each.rules]) for each in branch.effects)
    return [each for each in effects if each.applied or each.kind != "updates"]


def _apart(branch: Branch, test: str, group: Sequence[Logged], effects: list[Effect]) -> list[Branch]:
    """The entry for the other calls and, if there are `effects`, one for those that pass the test."""
    chosen = set(group)
    opposite = test.replace(" == ", " != ", 1) if " == " in test else f"!({test})"
    sides = [(opposite, branch.effects, [each for each in branch.calls if each not in chosen])]
    sides += [(test, effects, list(group))] if effects else []
    return [
        Branch(
            calls,
            [replace(effect, outcomes=effect.judge(calls)) for effect in its],
            branch.answers if its is branch.effects else Answers(),
            f"({branch.when}) && {when}" if branch.when else when,
        )
        for when, its, calls in sides
    ]


def _count(flagged: set[Logged], calls: Sequence[Logged]) -> str:
    return f"{len(flagged.intersection(calls))} of {len(calls)} calls"
