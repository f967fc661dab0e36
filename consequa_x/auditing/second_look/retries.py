"""The last conditions of a retry: the read could have seen the write, and no equal call can still land."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from consequa_x.auditing.plan import PlannedAction, PlannedRun
from consequa_x.auditing.reads import SourceRead
from consequa_x.auditing.second_look.lookalikes import keys_in
from consequa_x.auditing.second_look.suspects import Suspect
from consequa_x.auditing.specs import SourceSpec
from consequa_x.verification.context import RetryBar
from consequa_x.verification.values import Equality, Pattern


class Shown(NamedTuple):
    """The latest times of which an export shows something."""

    new_row_ms: int
    anything_ms: int


class _Calls(msgspec.Struct):
    """All calls with one key, or with the same values."""

    ended_ms: int = 0
    settled_ms: int = 0
    """When none of them can land any more."""
    succeeded_ms: float = -1
    """When the last successful one began. Infinity if it has no clock."""
    open_without_clock: bool = False

    def add(self, run: PlannedRun, action: PlannedAction) -> None:
        last = action.attempts[-1].step
        if action.succeeded:
            self.succeeded_ms = max(self.succeeded_ms, run.start(last) if run.clocked else float("inf"))
        if not run.clocked:
            self.open_without_clock |= action.lost_an_answer
        elif not action.refused:
            self.ended_ms = max(self.ended_ms, run.end(last))
            self.settled_ms = max(self.settled_ms, *(run.settled_ms(action, goal.write) for goal in action.goals))


def note_retry_bars(
    suspects: list[Suspect], runs: Sequence[PlannedRun], read: SourceRead, spec: SourceSpec, shown: Shown
) -> None:
    equality = read.layout.equality
    purposes = {each: list(_purposes(each.planned, equality)) for each in suspects if each.inquiry.may_retry}
    calls: dict[Hashable, _Calls] = defaultdict(_Calls)
    wanted = {purpose for its in purposes.values() for purpose in its}
    for run in runs if wanted else ():
        for action in run.actions:
            if action.attempts and any(goal.write.source == spec.name for goal in action.goals):
                for purpose in wanted.intersection(_purposes(action, equality)):
                    calls[purpose].add(run, action)
    for suspect, its in purposes.items():
        shown_ms = shown.new_row_ms if suspect.creates else shown.anything_ms
        if bar := _bar(suspect, [calls[purpose] for purpose in its], read, spec, shown_ms):
            suspect.facts["retry_bar"] = bar


def _purposes(action: PlannedAction, equality: Equality) -> Iterator[Hashable]:
    """What makes another call do the same thing: its values, and then each of its keys."""
    yield tuple(
        (goal.write.source, goal.write.predicate, Pattern(dict(sorted(goal.expected.items())), equality).identity)
        for goal in action.goals
    )
    yield from {action.key} - {None}
    for attempt in action.attempts:
        yield from keys_in(attempt.call.arguments)


def _bar(suspect: Suspect, equals: list[_Calls], read: SourceRead, spec: SourceSpec, shown_ms: int) -> RetryBar | None:
    run, planned, write = suspect.run, suspect.planned, suspect.goal.write
    settled_ms = max(each.settled_ms for each in equals)
    if any(each.open_without_clock for each in equals):
        return "no_clock"
    if max(each.ended_ms for each in equals) > read.watermark_ms:
        return "newer_call"
    if settled_ms > read.watermark_ms:
        return "call_in_flight"
    # An update that succeeded before this one says nothing of this one.
    since_ms = run.start(planned.attempts[0].step) if run.clocked and not suspect.creates else 0
    if equals[0].succeeded_ms >= since_ms:
        return "other_success"
    if suspect.inquiry.not_found and not suspect.creates:
        return "record_missing"
    if not run.clocked:
        return "undated_export" if spec.is_snapshot and not read.layout.after_runs else None
    last = planned.attempts[-1].step
    deadline_ms = run.end(last) if write.within_ms is None else write.deadline_after(run.start(last))
    return "early_export" if spec.is_snapshot and shown_ms <= max(deadline_ms, settled_ms) else None
