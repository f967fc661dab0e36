"""OTLP/JSON, as OpenTelemetry's collector and Grafana Tempo write it."""

import base64
import re
from functools import lru_cache
from typing import Any

import msgspec

from consequa_x.logs.attributes import describe, resource_labels
from consequa_x.logs.log import Log
from consequa_x.logs.span import Span
from consequa_x.logs.values import LAST_NS, first, nanoseconds, without_nulls
from consequa_x.records import Labels
from consequa_x.support.lenient import Json, as_name, as_text, decoded

_BATCHES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans")
_OTHER_SIGNALS = ("resourceLogs", "resourceMetrics", "resource_logs", "resource_metrics")
_SNAKE_CASE = {
    "trace_id": "traceId",
    "span_id": "spanId",
    "parent_span_id": "parentSpanId",
    "start_time_unix_nano": "startTimeUnixNano",
    "end_time_unix_nano": "endTimeUnixNano",
}
_BASE64_ID = re.compile(r"[\w+/-]{22}==|[\w+/-]{11}=", re.ASCII)
_FAILED = (2, "2", "STATUS_CODE_ERROR", "ERROR")


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    if "resourceSpans" in record or "resource_spans" in record:
        return True
    batches = record.get("batches")
    return _is_batch(record) or (isinstance(batches, list) and any(map(_is_batch, batches[:1])))


def read(record: Json, log: Log) -> None:
    for batch in [record] if _is_batch(record) else first(record, *_BATCHES) or ():
        labels = _labels(msgspec.json.encode(batch.get("resource") or {}))
        for scope in first(batch, *_SCOPES) or ():
            for raw in scope.get("spans") or ():
                if "traceId" not in raw:
                    raw = {_SNAKE_CASE.get(key, key): value for key, value in raw.items()}
                log.add_span(hex_id(raw.get("traceId")), _span(raw), labels)


def is_aside(record: Json) -> bool:
    return any(signal in record for signal in _OTHER_SIGNALS)


def _is_batch(record: Any) -> bool:
    return isinstance(record, dict) and not record.keys().isdisjoint(_SCOPES)


@lru_cache(maxsize=256)
def _labels(resource: bytes) -> Labels:
    """Every batch repeats its resource, and the text is the quickest way to know it again."""
    return resource_labels(attributes_of(decoded(resource).get("attributes")))


def _span(raw: Json) -> Span:
    get = raw.get
    span = Span(
        _span_id(get("spanId")),
        _span_id(get("parentSpanId")),
        _time(get("startTimeUnixNano")),
        _time(get("endTimeUnixNano")),
    )
    status, events = get("status"), get("events")
    error = as_text(status.get("message") or "") if status and status.get("code") in _FAILED else None
    events = [(event.get("name"), attributes_of(event.get("attributes"))) for event in events] if events else ()
    return describe(span, get("name"), attributes_of(get("attributes")), events, error)


def _time(value: Any) -> int:
    try:
        count = int(value or 0)
    except ValueError:
        return nanoseconds(value)
    return count if 0 < count < LAST_NS else 0


def _span_id(value: Any) -> str | None:
    return value.lower() if type(value) is str and len(value) == 16 else hex_id(value, digits=16)


def hex_id(value: Any, digits: int = 32) -> str | None:
    """A trace or span id in hex, from a number, `0x` text, or the base64 that protobuf's own JSON has."""
    if type(value) is int:
        return f"{value:0{digits}x}" if value else None
    return _hex_text(value) if type(value) is str else None


@lru_cache(maxsize=256)
def _hex_text(text: str) -> str | None:
    if text.endswith("=") and _BASE64_ID.fullmatch(text):
        return base64.urlsafe_b64decode(text).hex()
    return as_name(text.removeprefix("0x").lower() if len(text) in (16, 18, 32, 34) else text)


def attributes_of(pairs: Any) -> Json:
    """OTLP's list of keys and typed values, as a plain object with no nulls."""
    if not isinstance(pairs, list):
        return without_nulls(pairs) if pairs else {}
    plain = {}
    for pair in pairs:
        typed = pair.get("value")
        value = typed.get("stringValue") if type(typed) is dict else None
        if value is not None or (value := _value(typed)) is not None:
            plain[pair["key"]] = value
    return plain


def _value(typed: Any) -> Any:
    if not isinstance(typed, dict):
        return typed
    for kind, value in typed.items():
        if value is None:
            continue
        if kind in ("intValue", "int_value"):
            return int(value)
        if kind.startswith("array"):
            return [_value(item) for item in value.get("values") or ()]
        if kind.startswith("kvlist"):
            return {str(pair["key"]): _value(pair.get("value")) for pair in value.get("values") or ()}
        return value
    return None
