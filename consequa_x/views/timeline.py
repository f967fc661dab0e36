"""The timeline of one action: calls, answers, the claim, commits, deadline, horizon and reads.

It is in order but not to scale, since a call takes milliseconds and a read may come a week later.
"""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from markupsafe import Markup

from consequa_x.records import VerificationResult
from consequa_x.support.text import counted
from consequa_x.verification.layout import RECORD_DELETED, RECORD_UPDATED
from consequa_x.views.palette import STATE_TONES
from consequa_x.views.rendering import render
from consequa_x.views.story import Fate, Sent
from consequa_x.views.subject import Subject
from consequa_x.views.words import SAID_TONES

_MOST_CALLS, _MOST_RECORDS = 5, 5
_LONGEST_NAME = 24
_AFTER_CALLS = 10**9
_LANES = ("agent", "tool", "record")


class Step(NamedTuple):
    time: int
    order: float
    """Among the steps of one instant."""
    lane: str
    """agent, tool or record; or limit, for a line across all three."""
    label: str
    tone: str = "plain"
    note: str = ""


def timeline(subject: Subject) -> Markup:
    verdict, story = subject.verdict, subject.story
    calls = story.deciding_calls(_MOST_CALLS)
    records = [each for each in story.records if each.made_by in (None, *calls)][:_MOST_RECORDS]
    undoers = list(dict.fromkeys(each.undone_by for each in records if each.undone_by))
    receipts = sorted(verdict.records.verifications, key=lambda receipt: receipt.observed_at_ms)
    reads = [each for n, each in enumerate(receipts, 1) if n in (1, len(receipts)) or each is verdict.consequence]
    steps = [
        *_said(subject, calls + undoers),
        *(step for fate in records for step in _writes(subject, fate, calls)),
        *_limits(subject),
        *(_read(subject, receipt) for receipt in reads),
    ]
    skipped = {
        "more call": len(story.calls) - len(calls),
        "more record": len(story.records) - len(records),
        "more read": len(receipts) - len(reads),
    }
    return render(
        "timeline.html",
        columns=[(subject.moment(column[0].time), column) for column in _columns(steps)],
        left_out=", ".join(counted(count, noun) for noun, count in skipped.items() if count > 0),
    )


def _columns(steps: list[Step]) -> list[list[Step]]:
    """A call, its answer and its record share a column if they share an instant."""
    columns: list[list[Step]] = []
    for step in sorted(steps, key=lambda step: step[:2]):
        last = columns[-1][-1] if columns else None
        if last and (last.time, last.order // 1) == (step.time, step.order // 1) and _is_below(step, last):
            columns[-1].append(step)
        else:
            columns.append([step])
    return columns


def _is_below(step: Step, other: Step) -> bool:
    return {step.lane, other.lane} <= {*_LANES} and _LANES.index(step.lane) > _LANES.index(other.lane)


def _said(subject: Subject, calls: list[Sent]) -> Iterator[Step]:
    for call in calls:
        alias = "" if call.action_id == subject.action.action_id else subject.run.aliases[call.action_id]
        yield Step(call.started_ms, call.number, "agent", f"Call {call.number:,}", note=alias and f"of {alias}")
        if call.status and call.ended_ms is not None:
            yield Step(call.ended_ms, call.number + 0.6, "tool", call.status.capitalize(), SAID_TONES[call.status])
        else:
            yield Step(call.started_ms, call.number + 0.6, "tool", "No answer", "unknown")
    if claim := subject.verdict.agent_assessment:
        yield Step(
            claim.time_ms, _AFTER_CALLS, "agent", f"Claims {claim.status}", SAID_TONES.get(claim.status, "plain")
        )


def _writes(subject: Subject, fate: Fate, calls: list[Sent]) -> Iterator[Step]:
    row, name = fate.row, subject.record_name(fate.row.id)[-_LONGEST_NAME:]
    changes = fate.reading.contract.predicate in (RECORD_UPDATED, RECORD_DELETED)
    stamps = (
        {"updated": row.updated, "removed": row.removed} if changes else {"made": row.committed, "undone": row.removed}
    )
    for verb, time in stamps.items():
        tone, call = (
            "medium" if verb == "undone" else "solid",
            {"made": fate.made_by, "undone": fate.undone_by}.get(verb),
        )
        if time is not None and subject.trace.time_base != "steps":  # Or the source's times are on another clock.
            number = max((each.number for each in calls if each.started_ms < time), default=0)
            yield Step(time, number + 0.3, "record", name, tone, verb)
        elif call:
            yield Step(call.ended_ms or call.started_ms, call.number + 0.8, "record", name, tone, verb)


def _limits(subject: Subject) -> Iterator[Step]:
    contract = subject.action.contract
    if subject.is_untimed:
        return  # Logs with no clock have no deadline.
    yield Step(
        contract.deadline_ms, _AFTER_CALLS + 1, "limit", "Deadline", note="" if contract.stability_ms else "and horizon"
    )
    if contract.stability_ms:
        yield Step(contract.horizon_ms, _AFTER_CALLS + 1, "limit", "Horizon")


def _read(subject: Subject, receipt: VerificationResult) -> Step:
    watermark = min(evidence.as_of_ms for evidence in receipt.evidence)
    note = f"as of {subject.moment(watermark)}" if watermark < subject.action.contract.horizon_ms else ""
    return Step(receipt.observed_at_ms, inf, "record", f"Read: {receipt.status}", STATE_TONES[receipt.status], note)
