"""Our own traces, stores, journals and audits, so that their actions can be verified afresh."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, Literal

from consequa_x.answers.call import Wording
from consequa_x.credentials import holds_credential
from consequa_x.logs.fragments import RecordedRun
from consequa_x.logs.log import Log
from consequa_x.logs.run import Call, Message, Run
from consequa_x.records import Event, ToolResponse, Trace
from consequa_x.records.base import encode
from consequa_x.records.plan import Attempt, PlannedRun
from consequa_x.records.trace import ActionRecords, group_by_action, latest_claim
from consequa_x.support.lenient import Json, as_name, storable

KEYS = frozenset(("trace_id",))

_Timed = tuple[int, Call | Message]
_MARKS: dict[str, Literal["error", "timeout"]] = {"error": "error", "timeout": "timeout"}


def recognises(record: Any) -> bool:
    if not (isinstance(record, dict) and "trace_id" in record):
        return type(record) in (PlannedRun, Run)
    return "time_base" in record or ("schema_version" in record and ("actions" in record or "action" in record))


def read(record: Json | PlannedRun | Run, log: Log) -> None:
    if isinstance(record, dict):
        run = _run(Trace.from_json(encode(record)))
    else:
        run = _audited_run(record) if isinstance(record, PlannedRun) else deepcopy(record)
    log.check([])
    log.add(RecordedRun(run), len(run.steps))


def is_aside(record: Json) -> bool:
    return False


def _run(trace: Trace) -> Run:
    timed: list[_Timed] = []
    for event in trace.events:
        if event.type == "user_input" and isinstance(text := event._data.get("text"), str):
            timed.append((event.time_ms, Message(role="user", text=text, time_ms=event.time_ms)))
    for records in group_by_action(trace).values():
        timed += _steps(records)
    steps = _in_order(timed, trace.time_base == "unix_ms")  # Any other clock cannot be compared with a source's.
    labels = {key: value for key, value in trace.labels.items() if not holds_credential(str(value))}
    return Run(id=trace.trace_id, steps=steps, labels=labels, agent=trace.actions[0].actor)


def _audited_run(run: PlannedRun) -> Run:
    texts = {said.step: said.text for said in run.messages}
    placed: list[_Timed] = [
        (said.step, Message(role="user", text=said.text, time_ms=said.time)) for said in run.messages if said.by_user
    ]
    for action in run.actions:
        calls = [(each.step, _audited_call(action.tool, each)) for each in action.attempts]
        if claim := action.claim:
            text = claim.sentence or (texts[claim.step] if claim.words or not calls else "")
            wording = Wording(text, claim.words, claim.inferred, claim.wrong_amount)
            if calls:
                calls[-1][1].claim, calls[-1][1].wording = claim.status, wording
            else:
                placed.append((claim.step, _claim_without_a_call(action.tool, wording, claim.time)))
        placed += calls
    return Run(id=run.trace_id, steps=_in_order(placed, run.clocked), labels=run.labels, agent=run.agent)


def _claim_without_a_call(tool: str, wording: Wording, time_ms: int) -> Message:
    return Message(role="agent", text=wording.text, time_ms=time_ms, unbacked=(tool, wording))


def _audited_call(tool: str, attempt: Attempt) -> Call:
    return Call(
        tool=tool,
        arguments=attempt.arguments,
        call_id=attempt.call_id,
        answered=attempt.status is not None,
        result=attempt.result,
        marked=_MARKS.get(attempt.status or ""),
        started_ms=attempt.start,
        ended_ms=attempt.end if attempt.status else None,
        trace_id=attempt.log_trace_id,
        span_id=attempt.log_span_id,
    )


def _in_order(timed: list[_Timed], clocked: bool) -> list[Call | Message]:
    steps = [step for _, step in sorted(timed, key=lambda each: each[0])]
    for step in () if clocked else steps:
        if isinstance(step, Call):
            step.started_ms = step.ended_ms = None
        else:
            step.time_ms = None
    return steps


def _steps(records: ActionRecords) -> Iterator[_Timed]:
    responses = {response.attempt_id: response for response in records.responses}
    attempts = [(event, responses.pop(event._data.get("attempt_id", ""), None)) for event in records.dispatches]
    calls = [_call(records, *attempt) for attempt in (*attempts, *((None, each) for each in responses.values()))]
    if claim := latest_claim(records.assessments):
        wording = Wording(claim.rationale, None, bool(claim.inferred), claim.wrong_amount or None)
        if calls:
            last = max(reversed(calls), key=lambda call: call.started_ms or 0)
            last.claim, last.wording = claim.status, wording
        elif claim.status == "success" and ":no-call" in claim.action_id:
            yield claim.time_ms, _claim_without_a_call(records.action.name, wording, claim.time_ms)
        elif claim.rationale:
            yield claim.time_ms, Message(role="agent", text=claim.rationale, time_ms=claim.time_ms)
    yield from ((call.started_ms or 0, call) for call in calls)


def _call(records: ActionRecords, dispatch: Event | None, response: ToolResponse | None) -> Call:
    action, data = records.action, dispatch._data if dispatch else {}
    arguments = data.get("arguments")
    call = Call(
        tool=action.name,
        arguments=storable(arguments if isinstance(arguments, dict | str) else action._arguments),
        call_id=as_name(data.get("call_id", data.get("attempt_id", response and response.attempt_id))),
        started_ms=dispatch.time_ms if dispatch else action.registered_at_ms,
        trace_id=as_name(data.get("log_trace_id")),
        span_id=as_name(data.get("log_span_id")),
    )
    if response:
        result = response._result
        call.answered, call.ended_ms = True, response.time_ms
        call.result = storable(result["value"] if result.keys() == {"value"} else result)
        call.marked = _MARKS.get(response.status)
    return call
