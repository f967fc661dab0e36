"""Spans dumped one by one: by an OpenTelemetry SDK, or from Phoenix's API or its data frame."""

from typing import Any

from consequa_x.logs.attributes import describe, resource_labels
from consequa_x.logs.formats.otlp import DROPPED, attributes_of, has_dropped, hex_id
from consequa_x.logs.log import Log
from consequa_x.logs.span import Span
from consequa_x.logs.times import nanoseconds
from consequa_x.logs.values import as_object, first
from consequa_x.support.lenient import Json, as_text, parsed

_TRACE_IDS = ("trace_id", "traceId", "context.trace_id")
_SPAN_IDS = ("span_id", "spanId", "context.span_id")
_CONTEXTS = ("context", "spanContext", "_spanContext")
KEYS = frozenset(_TRACE_IDS + _SPAN_IDS + _CONTEXTS)
_AGENTS_SDK_KINDS = {"function": "tool", "generation": "llm", "agent": "agent"}
_COLUMN = "attributes."
# Phoenix stores attributes as a tree. Its other leaves are payloads, which stay whole.
_BRANCHES = {
    *("openinference", "openinference.span", "input", "output", "tool", "tool_call", "tool_call.function", "llm"),
    *("session", "user", "agent", "error", "exception", "gen_ai", "gen_ai.operation", "gen_ai.tool", "gen_ai.agent"),
    *("gen_ai.tool.call", "gen_ai.conversation", "gen_ai.request", "gen_ai.input", "gcp", "gcp.vertex"),
    *("gcp.vertex.agent", "ai", "ai.toolCall", "ai.response"),
}


def recognises(record: Any) -> bool:
    if not isinstance(record, dict) or KEYS.isdisjoint(record):
        return False
    if "context.trace_id" in record:
        return True
    if "span_data" in record:
        return True
    context = _context(record)
    in_trace, has_id = first(context, *_TRACE_IDS) is not None, first(context, *_SPAN_IDS) is not None
    if "attributes" in record:
        return (in_trace or has_id) and "messages" not in record
    return in_trace and has_id and "name" in record and "messages" not in record


def read(record: Json, log: Log) -> None:
    if isinstance(columns := record.get("context.trace_id"), dict):  # DataFrame.to_json() goes column by column.
        for index in columns:
            read({"context.span_id": index} | {name: column.get(index) for name, column in record.items()}, log)
        return
    if "span_data" in record:
        record = _of_agents_sdk(record, record["span_data"])
    if has_dropped(record):
        log.caution(DROPPED)
    context = _context(record)
    resource = record.get("resource") or {}
    labels = resource_labels(attributes_of(resource.get("attributes", resource)))
    span_id = hex_id(first(context, *_SPAN_IDS, "id"), 16)
    log.add_span(trace_id_of(record), _span(span_id, record), labels, otherwise=log.file)


def is_aside(record: Json) -> bool:
    """The console exporter's other signals, and the head of a trace of the OpenAI Agents SDK."""
    return "severity_number" in record or "resource_metrics" in record or record.get("object") == "trace"


def trace_id_of(record: Json) -> str | None:
    return hex_id(first(_context(record), *_TRACE_IDS))


def _of_agents_sdk(span: Json, data: Json) -> Json:
    """A span as the OpenAI Agents SDK exports it, in OpenInference's words."""
    kind, error = _AGENTS_SDK_KINDS.get(data.get("type", ""), "chain"), as_object(span.get("error"))
    attributes = {"openinference.span.kind": kind, "input.value": data.get("input"), "output.value": data.get("output")}
    message = as_object(error.get("data")).get("error") or error.get("message")
    return span | {
        "name": data.get("name"),
        "start_time": span.get("started_at"),
        "end_time": span.get("ended_at"),
        "status": {"code": "ERROR" if error else "OK", "message": message},
        "attributes": attributes | {"agent.name": data.get("name") if kind == "agent" else None},
    }


def _context(record: Json) -> Json:
    context = first(record, *_CONTEXTS)
    return context if isinstance(context, dict) and first(context, *_TRACE_IDS) else record


def _span(span_id: str | None, raw: Json) -> Span:
    parent = first(raw, "parent_id", "parent_span_id", "parentSpanId", "parentId", "parent", "parentSpanContext")
    start = _time(first(raw, "start_time", "startTime", "startTimeUnixNano", "start_time_unix_nano", "timestamp"))
    end = _time(first(raw, "end_time", "endTime", "endTimeUnixNano", "end_time_unix_nano"))
    if start and not end and "timestamp" in raw and isinstance(raw.get("duration"), int | float):
        end = nanoseconds(start + round(raw["duration"] * 1000))  # JavaScript's console counts microseconds.
    span = Span(span_id, hex_id(first(parent, *_SPAN_IDS) if isinstance(parent, dict) else parent, 16), start, end)
    events = [
        (first(event, "name", "event_name"), attributes_of(event.get("attributes")))
        for event in parsed(first(raw, "events", "span_events")) or ()
    ]
    return describe(span, raw.get("name"), _attributes(raw), events, _error(raw))


def _attributes(raw: Json) -> Json:
    listed = raw.get("attributes")
    attributes = attributes_of(as_object(listed) if isinstance(listed, str) else listed)
    for column, cell in raw.items():
        if cell is not None and column.startswith(_COLUMN):
            key = column.removeprefix(_COLUMN)
            attributes[key] = (
                parsed(cell) if key in _BRANCHES or key.endswith("_messages") else cell
            )  # CSV holds reprs.
    if isinstance(kind := first(raw, "span_kind", "spanKind"), str) and kind.upper() not in ("INTERNAL", "CLIENT"):
        attributes.setdefault("openinference.span.kind", kind)
    while branches := [key for key in _BRANCHES.intersection(attributes) if isinstance(attributes[key], dict)]:
        for branch in sorted(branches):
            attributes |= {f"{branch}.{key}": leaf for key, leaf in attributes_of(attributes.pop(branch)).items()}
    return attributes


def _error(raw: Json) -> str | None:
    status = raw.get("status")
    if not isinstance(status, dict):
        status = {"code": status or first(raw, "status_code", "statusCode")}
    code = str(first(status, "status_code", "code")).upper()
    if code != "2" and not code.endswith("ERROR"):
        return None
    return as_text(first(status, "description", "message") or first(raw, "status_message", "statusMessage") or "")


def _time(value: Any) -> int:
    match value:
        case [int(seconds), int(rest)]:  # JavaScript's HrTime
            return nanoseconds(seconds * 10**9 + rest)
    return nanoseconds(value)
