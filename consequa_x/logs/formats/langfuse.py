"""Langfuse: downloaded traces and sessions, the public API, and exports of traces and observations."""

from typing import Any

from consequa_x.logs.attributes import describe
from consequa_x.logs.histories import conversation_id_in
from consequa_x.logs.log import Log
from consequa_x.logs.span import Span
from consequa_x.logs.times import nanoseconds
from consequa_x.logs.values import as_object, first, labels_of, without_nulls
from consequa_x.support.lenient import Json, as_name, as_text, parsed

_TYPES = ("SPAN", "GENERATION", "EVENT", "TOOL", "AGENT", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL")
KEYS = frozenset(("type", "observations", "tags", "trace"))
_LABELS = ("environment", "release", "version", "userId", "user_id")


def recognises(record: Any) -> bool:
    if not isinstance(record, dict) or KEYS.isdisjoint(record):
        return False
    trace = record.get("trace")
    return _is_observation(record) or _is_trace(record) or (isinstance(trace, dict) and _is_trace(trace))


def read(record: Json, log: Log) -> None:
    if _is_observation(record):
        _read_observation(record, None, log)
        return
    trace = record.get("trace") or record
    trace_id = as_name(trace.get("id"))
    # A download lists them twice, and only the outer list may have their input and output.
    inner = [] if trace is record else trace.get("observations")
    for observation in (*(record.get("observations") or ()), *(inner or ())):
        if not isinstance(observation, str):  # A list of traces gives only the ids.
            _read_observation(observation, trace_id, log)
    if "id" in trace:
        labels = _labels(trace, as_object(trace.get("metadata")))
        log.describe_trace(trace_id or log.place, conversation_id_in([trace]), labels)


def is_aside(record: Json) -> bool:
    return "dataType" in record or "data_type" in record  # A score.


def _is_observation(record: Json) -> bool:
    return record.get("type") in _TYPES and ("traceId" in record or "trace_id" in record) and "attributes" not in record


def _is_trace(record: Json) -> bool:
    observations = record.get("observations")
    if isinstance(observations, list) and any(
        isinstance(each, dict) and each.get("type") in _TYPES for each in observations[:1]
    ):
        return True
    is_row = "id" in record and "timestamp" in record and "tags" in record
    return is_row and ("htmlPath" in record or "bookmarked" in record or "html_path" in record)


def _read_observation(raw: Json, trace_id: str | None, log: Log) -> None:
    metadata = as_object(raw.get("metadata"))
    given, returned = _payload(raw.get("input")), _payload(raw.get("output"))
    # Langfuse keeps the attributes of a span that came through OpenTelemetry, but moves its input and output out.
    attributes = dict(as_object(metadata.get("attributes")))
    attributes |= {key.partition(".")[2]: value for key, value in metadata.items() if key.startswith("attributes.")}
    attributes |= {"input.value": given, "output.value": returned, "gen_ai.request.model": raw.get("model")}
    kind = raw.get("type")
    if kind in ("SPAN", "EVENT"):
        tool = _tool_that_gave(returned, raw.get("name"))
        if tool:
            attributes |= {"openinference.span.kind": "tool", "tool.name": tool}
        attributes["gen_ai.request.model"] = None
    attributes["langfuse.observation.type"] = kind
    span = Span(
        as_name(raw.get("id")),
        as_name(first(raw, "parentObservationId", "parent_observation_id")),
        nanoseconds(first(raw, "startTime", "start_time")),
        nanoseconds(first(raw, "endTime", "end_time")),
    )
    error = as_text(first(raw, "statusMessage", "status_message") or "") if raw.get("level") == "ERROR" else None
    describe(span, raw.get("name"), without_nulls(attributes), (), error)
    span.conversation = conversation_id_in([raw]) or span.conversation
    if span.kind:
        span.labels = _labels(raw, metadata) | (span.labels or {})
    log.add_span(as_name(first(raw, "traceId", "trace_id")) or trace_id, span)


def _payload(value: Any) -> Any:
    """Downloads hold JSON as text, and text that was JSON already is encoded twice."""
    return parsed(value) if isinstance(value, str) and value.startswith('"') else None if value == "" else value


def _tool_that_gave(output: Any, name: Any) -> str | None:
    """Before Langfuse had a type for tools, a LangChain tool was a plain span that gave a ToolMessage."""
    if isinstance(output, str) and "tool_call_id" not in output:
        return None
    message = as_object(output)
    message = as_object(message.get("kwargs")) or message
    return as_name(name) if "tool_call_id" in message and message.get("name") in (name, None) else None


def _labels(record: Json, metadata: Json) -> Json:
    own = {key: value for key, value in metadata.items() if not key.startswith(("attributes", "resourceAttr", "scope"))}
    return labels_of({key: record.get(key) for key in _LABELS} | own)
