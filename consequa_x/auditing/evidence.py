"""What an audit keeps of each write, and the ordinary trace that a run's plan and these make together."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec

from consequa_x.auditing.case import Case, as_object, attempt_id, open_cases
from consequa_x.auditing.claims import sentence_of
from consequa_x.auditing.reads import Setting
from consequa_x.records import (
    AgentAssessment,
    Event,
    EventType,
    Observation,
    Payload,
    TimeBase,
    ToolResponse,
    Trace,
    VerificationResult,
)
from consequa_x.records.base import unchecked
from consequa_x.records.plan import Attempt, PlannedAction, PlannedRun
from consequa_x.verification.combination import combine
from consequa_x.verification.context import Context
from consequa_x.verification.engine import judge
from consequa_x.verification.layout import ID
from consequa_x.verification.row_index import index_rows

_event, _response, _assessment, _trace = (
    unchecked(Event),
    unchecked(ToolResponse),
    unchecked(AgentAssessment),
    unchecked(Trace),
)


class Plain(NamedTuple):
    """A write that is satisfied by one record, with nothing to remark."""

    record_id: str
    is_own: bool
    shows_the_write: bool
    """The record is seen to have been made or changed."""


class Judged(msgspec.Struct, array_like=True, gc=False):
    """One write's rows and verdict. As with a plan, a new field goes last."""

    records: list[Any]
    receipt: VerificationResult | None = None
    plain: Plain | None = None
    """In place of the receipt, which then follows from the rows alone."""
    as_of_ms: int | None = None
    """Where its rows are from an earlier read than the rest, as a standing audit may keep them."""


decode_judged = msgspec.json.Decoder(list[list[Judged]]).decode
"""Those of a run, by action and write."""


def judged_again(case: Case, judged: Judged, facts: Payload, more: Iterable[Payload] = ()) -> Judged:
    """A write's verdict with further facts, and the records that they name."""
    if judged.receipt:
        case.demand.context = msgspec.convert(judged.receipt.evidence[0]._details["context"], Context)
    case.learn(**facts)
    known = {record.get(ID) for record in judged.records}
    records = judged.records + [record for record in more if record.get(ID) not in known]
    return Judged(records, _receipt(case, records))


def _receipt(case: Case, records: list[Payload]) -> VerificationResult:
    return judge(case.demand, case.observation(records), index_rows(records, case.demand.layout).rows)


def trace_of(
    run: PlannedRun, judged: Sequence[Sequence[Judged]], setting: Setting, only: Iterable[int] | None = None
) -> Trace:
    """The run as a recorder would have written it, or `only` some of its actions."""
    story, actions = _Story(run), []
    receipts: list[VerificationResult] = []
    reads: list[Observation] = []
    for index in range(len(run.actions)) if only is None else only:
        action, cases = open_cases(0, run, index, setting)
        actions.append(action)
        story.add(run.actions[index])
        parts = {}
        for case, its in zip(cases, judged[index], strict=True):
            if its.as_of_ms is not None:
                case.read = msgspec.structs.replace(case.read, as_of_ms=its.as_of_ms)
            reads.append(case.observation(its.records))
            parts[case.demand.contract.contract_id] = its.receipt or _receipt(case, its.records)
        receipts += filter(None, [combine(action.contract, parts)])
    return _trace(
        trace_id=run.trace_id,
        time_base=TimeBase.UNIX_MS if run.clocked else TimeBase.STEPS,
        actions=tuple(actions),
        events=tuple([event for _, event in sorted(story.events, key=itemgetter(0))]),
        responses=tuple(story.responses),
        assessments=tuple(story.assessments),
        observations=tuple(reads),
        verifications=tuple(receipts),
        labels=run.labels,
    )


class _Story:
    """The events of a run, each after its step."""

    def __init__(self, run: PlannedRun) -> None:
        self.agent, self._messages = run.agent, run.messages
        self.events: list[tuple[int, Event]] = []
        self.responses: list[ToolResponse] = []
        self.assessments: list[AgentAssessment] = []
        self._requests = [said.step for said in run.messages if said.by_user]
        for said in run.messages:
            kind = EventType.USER_INPUT if said.by_user else EventType.AGENT_DECISION
            self._note(said.step, f"message-{said.step}", kind, said.time, (), {"text": said.text})

    def add(self, action: PlannedAction) -> None:
        action_id, claim = action.action_id, action.claim
        first = action.attempts[0].step if action.attempts else claim.step if claim else 0
        asked = bisect_left(self._requests, first)
        request = (f"message-{self._requests[asked - 1]}",) if asked else ()
        data: Payload = {"action_id": action_id} | ({} if action.value is None else {"value": action.value})
        last = intent = self._note(first, f"{action_id}:intent", EventType.ACTION_INTENT, action.start, request, data)
        for number, attempt in enumerate(action.attempts, 1):
            last = self._add_attempt(action, attempt_id(action, number), attempt, intent)
        if claim:
            ids = {"action_id": action_id, "assessment_id": f"{action_id}:claim"}
            data = ids | {"status": claim.status.value}
            self._note(claim.step, ids["assessment_id"], EventType.AGENT_ASSESSMENT, claim.time, (last,), data)
            self.assessments.append(
                _assessment(
                    **ids,
                    status=claim.status,
                    time_ms=claim.time,
                    evidence_event_ids=(last,),
                    rationale=sentence_of(claim, self._messages),
                    inferred=claim.inferred or msgspec.UNSET,
                    wrong_amount=claim.wrong_amount or msgspec.UNSET,
                )
            )

    def _add_attempt(self, action: PlannedAction, name: str, attempt: Attempt, intent: str) -> str:
        ids: Payload = {"action_id": action.action_id, "attempt_id": name}
        data = ids | {"call": attempt.number, "call_id": attempt.call_id}
        if attempt.log_trace_id:
            data |= {"log_trace_id": attempt.log_trace_id, "log_span_id": attempt.log_span_id}
        if attempt.arguments != action.attempts[0].arguments:
            data["arguments"] = attempt.arguments
        step, status = attempt.step, attempt.status
        sent = self._note(step, f"call-{attempt.number}", EventType.ACTION_DISPATCH, attempt.start, (intent,), data)
        if status is None:
            return sent
        request_id, result = attempt.call_id or name, as_object(attempt.result)
        self.responses.append(
            _response(**ids, status=status, time_ms=attempt.end, provider_request_id=request_id, result=result)
        )
        data = ids | {"status": status.value}
        return self._note(step, f"result-{attempt.number}", EventType.TOOL_RESPONSE, attempt.end, (sent,), data)

    def _note(
        self, step: int, event_id: str, kind: EventType, time_ms: int, parents: tuple[str, ...], data: Payload
    ) -> str:
        actor = None if kind in (EventType.USER_INPUT, EventType.TOOL_RESPONSE) else self.agent
        event = _event(id=event_id, type=kind, time_ms=time_ms, actor=actor, parent_ids=parents, data=data)
        self.events.append((step, event))
        return event_id
