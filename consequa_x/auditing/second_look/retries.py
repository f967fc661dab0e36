"""The last conditions of a retry: no equal call can still land, and the read could have seen the write."""

import math
from collections import defaultdict
from collections.abc import Hashable

import msgspec

from consequa_x.auditing.case import Case
from consequa_x.auditing.expecting import keys_in
from consequa_x.verification.context import RetryBar
from consequa_x.verification.values import Pattern
from consequa_x.verification.verdict import Verdict


class _Calls(msgspec.Struct):
    """All calls with one key, or with the same values."""

    ended_ms: int = 0
    settled_ms: int = 0
    """When none of them can land any more."""
    succeeded_ms: float = -1
    """When the last successful one began. Infinity if it has no clock."""
    open_without_clock: bool = False

    def add(self, case: Case) -> None:
        action, last = case.planned, case.planned.attempts[-1]
        if action.succeeded:
            self.succeeded_ms = max(self.succeeded_ms, last.start if case.run.clocked else math.inf)
        if not case.run.clocked:
            self.open_without_clock |= action.lost_an_answer
        elif not action.refused:
            self.ended_ms, self.settled_ms = max(self.ended_ms, last.end), max(self.settled_ms, case.settled_ms)


def may_retry(case: Case, verdict: Verdict) -> bool:
    """Does nothing in the action's own calls and rows speak against a retry?"""
    return verdict.status == "violated" and not (verdict.blocks_retry or case.planned.succeeded)


def bar_retries(verdicts: dict[Case, Verdict]) -> None:
    """Among all the cases on one source that share a key or their values."""
    candidates = [case for case, verdict in verdicts.items() if may_retry(case, verdict)]
    purposes = {case: _purposes(case) for case in (verdicts if candidates else ())}
    calls: dict[Hashable, _Calls] = defaultdict(_Calls)
    unsettled: dict[Hashable, _Calls] = defaultdict(_Calls)
    for case, its in purposes.items():
        for purpose in its:
            calls[purpose].add(case)
        if case.creates and verdicts[case].status != "satisfied":
            unsettled[_given_values(case)].add(case)
    for case in candidates:
        same, *keyed = (calls[purpose] for purpose in purposes[case])
        alike = [same, unsettled[_given_values(case)]] if case.creates else [same]
        settled_ms = max(each.settled_ms for each in alike + keyed)
        if bar := _bar(case, verdicts[case], alike, keyed, settled_ms):
            case.learn(retry_bar=bar)
        case.equals_settled_ms = settled_ms


def export_must_show(case: Case) -> int | None:
    """The time after which an export must show something, where nothing else bars a retry."""
    if case.demand.context.retry_bar or not (case.run.clocked and case.read.is_snapshot):
        return None
    last, terms = case.planned.attempts[-1], case.terms
    return max(last.end if terms.within_ms is None else terms.deadline_after(last.start), case.equals_settled_ms)


def _purposes(case: Case) -> list[Hashable]:
    """What makes another call do the same thing: its values, and then each of its keys."""
    planned, equality = case.planned, case.read.layout.equality
    values = tuple(Pattern(dict(sorted(write.expected.items())), equality).identity for write in planned.writes)
    keys = {key for attempt in planned.attempts for key in keys_in(attempt.arguments)} | {planned.key} - {None}
    return [(case.terms.predicate, values), *keys]


def _given_values(case: Case) -> Hashable:
    """Two tools may make the same payment, though one expects `paid` and the other `sent`."""
    layout = case.demand.layout
    given = {field: value for field, value in sorted(case.write.expected.items()) if field not in layout.literals}
    return Pattern(given, case.read.layout.equality).identity


def _bar(case: Case, verdict: Verdict, alike: list[_Calls], keyed: list[_Calls], settled_ms: int) -> RetryBar | None:
    read, clocked, equals = case.read, case.run.clocked, alike + keyed
    if any(each.open_without_clock for each in equals):
        return "no_clock"
    if max(each.ended_ms for each in equals) > read.as_of_ms:
        return "newer_call"
    if settled_ms > read.as_of_ms:
        return "call_in_flight"
    # An update that succeeded before this one says nothing of this one.
    if max(each.succeeded_ms for each in alike) >= (case.planned.start if clocked and not case.creates else 0):
        return "other_success"
    if verdict.not_found and not case.creates:
        return "record_missing"
    return "undated_export" if read.is_snapshot and not (clocked or read.layout.after_runs) else None
