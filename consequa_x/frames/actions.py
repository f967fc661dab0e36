"""One row for each action."""

import re
from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

import msgspec

from consequa_x.explanation import ActionExplanation, TraceExplanation
from consequa_x.frames.kind import COUNT, INSTANT, NAME, NUMBER, RESPONSES, SEVERITIES, STATES, TEXT, Dtype, Kind, Row
from consequa_x.logs.values import is_unique
from consequa_x.records import AssessmentStatus, OriginStatus, ResponseStatus, RetryAdvice, Trace
from consequa_x.support.lenient import as_name
from consequa_x.verification.notes import differences_in

_MOST_RECORDS = 1_000
_NAMED_BY_PLACE = re.compile(r"[^/]*:\d+$")
"""The id of a run that has none of its own: its file and its position there."""
_sorted_json = msgspec.json.Encoder(order="sorted").encode


def uid_of(trace_id: str, tool: str, ordinal: int, call_id: str | None, started_ms: int | None, arguments: Any) -> str:
    """Names an action by its first call, whatever it is audited with. `ordinal` counts within its run and tool."""
    placed = _NAMED_BY_PLACE.search(trace_id) if ":" in trace_id else None
    if is_unique(call_id):
        name = f"{'' if placed else trace_id}\n{tool}\n{call_id}\n{started_ms or ordinal}".encode()
    else:
        name = f"{placed[0] if placed else trace_id}\n{tool}\n{ordinal}\n{started_ms}".encode() + _sorted_json(
            arguments
        )
    return blake2b(name, digest_size=10).hexdigest()


def verdict_cells(verdict: ActionExplanation) -> Row:
    """The columns of `VERDICT`."""
    receipt = verdict.consequence
    differences = [each for evidence in (receipt.evidence if receipt else ()) for each in differences_in(evidence)]
    fields = ", ".join(sorted({str(each.get("field")) for each in differences}))
    differing = (str(each["effect_id"]) for each in differences if "effect_id" in each)
    records = list(dict.fromkeys([*(receipt.effect_ids if receipt else ()), *differing, *verdict.retry.effect_ids]))
    return (
        verdict.state,
        verdict.origin,
        verdict.assessment_alignment,
        " ".join(verdict.codes),
        verdict.severity,
        verdict.advice,
        verdict.cause,
        fields or None if verdict.severity != "none" else None,
        verdict.why,
        ", ".join(records[:_MOST_RECORDS] + ["…"] * (len(records) > _MOST_RECORDS)) or None,
    )


def _rows_of(explanation: TraceExplanation) -> Iterator[Row]:
    trace = explanation.trace
    values, ordinals = _stated_values(trace), Counter[str]()
    for verdict in explanation.actions:
        records = verdict.records
        action, statuses = records.action, [response.status for response in records.responses]
        ordinals[action.name] += 1
        first = records.dispatches[0]._data if records.dispatches else {}
        started_ms = action.registered_at_ms if trace.time_base == "unix_ms" else None
        call_id, log_trace_id, log_span_id = (
            as_name(first.get(key)) for key in ("call_id", "log_trace_id", "log_span_id")
        )
        yield (
            trace.trace_id,
            action.action_id,
            action.name,
            max(len(records.dispatches), len(statuses)),
            statuses.count(ResponseStatus.SUCCESS),
            verdict.response,
            verdict.claim,
            amount_of(values.get(action.action_id)),
            started_ms,
            uid_of(trace.trace_id, action.name, ordinals[action.name], call_id, started_ms, action._arguments),
            log_trace_id,
            log_span_id,
            *verdict_cells(verdict),
        )


def _stated_values(trace: Trace) -> dict[Any, Any]:
    return {
        event._data.get("action_id"): event._data["value"]
        for event in trace.events
        if event.type == "action_intent" and "value" in event._data
    }


def amount_of(value: Any) -> float | None:
    return float(value) if type(value) is float or (type(value) is int and abs(value) < 1e300) else None


CALLS: dict[str, Dtype] = {
    "trace_id": TEXT,
    "action_id": TEXT,
    "tool": NAME,
    "attempts": COUNT,
    "successful_calls": COUNT,
    "response": RESPONSES,
    "claim": tuple(AssessmentStatus),
    "value": NUMBER,
    "started_at": INSTANT,
    "uid": TEXT,
    "log_trace_id": TEXT,
    "log_span_id": TEXT,
}
"""What the log alone says of an action."""
VERDICT: dict[str, Dtype] = {
    "state": STATES,
    "origin": tuple(OriginStatus),
    "alignment": ("consistent", "contradicted", "unassessable"),
    "codes": TEXT,
    "severity": SEVERITIES,
    "advice": tuple(RetryAdvice),
    "cause": NAME,
    "differing_fields": TEXT,
    "why": TEXT,
    "records": TEXT,
}
ACTIONS = Kind("actions", CALLS | VERDICT, _rows_of)

SHOWN = (
    *("trace_id", "action_id", "alias", "tool", "attempts", "response", "claim", "state", "origin", "alignment"),
    *("codes", "severity", "advice", "value", "why", "cause", "differing_fields", "successful_calls", "started_at"),
    *("trace_position", "uid", "records", "log_trace_id", "log_span_id"),
)
"""The frame's columns in order, before the labels. `alias` and `trace_position` follow from a row's place."""
