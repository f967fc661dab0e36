"""OTLP/JSON, as OpenTelemetry's collector and Grafana Tempo write it.

A line in the collector's own spelling is decoded straight into the types below. Any other record is decoded as plain
JSON first, and its spans are then put into the same types.
"""

import base64
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated, Any

import msgspec

from consequa_x.logs.attributes import describe, resource_labels
from consequa_x.logs.log import Log
from consequa_x.logs.span import Span
from consequa_x.logs.times import LAST_NS, nanoseconds
from consequa_x.logs.values import first, without_nulls
from consequa_x.records import Labels
from consequa_x.support.lenient import Json, as_text, decoded

DROPPED = (
    "a span says that attributes were dropped, so calls or their values may be missing. Raise the tracer's limits."
)

_DROPPED_KEYS = (
    *("droppedAttributesCount", "dropped_attributes_count", "dropped_attributes", "otel.dropped_attributes_count"),
    *("droppedEventsCount", "dropped_events_count", "dropped_events", "otel.dropped_events_count"),
)
_BATCHES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans")
_ANY_SCOPES = frozenset(_SCOPES)
KEYS = _ANY_SCOPES | set(_BATCHES)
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

_Time = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class _Value(msgspec.Struct, rename="camel", forbid_unknown_fields=True, omit_defaults=True, gc=False):
    string_value: str | None = None
    int_value: Any = None
    double_value: Any = None
    bool_value: Any = None
    array_value: Any = None
    kvlist_value: Any = None


class _Attribute(msgspec.Struct, gc=False):
    key: str
    value: _Value


class _Span(msgspec.Struct, rename="camel", gc=False):
    trace_id: Any
    span_id: Any = None
    parent_span_id: Any = None
    name: Any = None
    start_time_unix_nano: _Time = 0
    end_time_unix_nano: _Time = 0
    status: Any = None
    events: Any = None
    attributes: list[_Attribute] | Json = []
    dropped_attributes_count: Any = None
    dropped_events_count: Any = None


class _Scope(msgspec.Struct, gc=False):
    spans: list[_Span] = []


class _Batch(msgspec.Struct, rename="camel", gc=False):
    scope_spans: list[_Scope]
    resource: msgspec.Raw = msgspec.Raw(b"{}")


class Export(msgspec.Struct, rename="camel", forbid_unknown_fields=True, gc=False):
    """A line as the collector writes it."""

    resource_spans: list[_Batch]


decode_export = msgspec.json.Decoder(Export, strict=False).decode
"""Not strict, since times are numbers in quotes."""


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return type(record) is Export
    if "resourceSpans" in record or "resource_spans" in record:
        return True
    batches = record.get("batches")
    return _is_batch(record) or (isinstance(batches, list) and any(map(_is_batch, batches[:1])))


def read(record: Json | Export, log: Log) -> None:
    if isinstance(record, Export):
        for batch in record.resource_spans:
            labels = _labels(bytes(batch.resource))
            for scope in batch.scope_spans:
                _add(scope.spans, labels, log)
        return
    for loose in [record] if _is_batch(record) else first(record, *_BATCHES) or ():
        labels = _labels(msgspec.json.encode(loose.get("resource") or {}))
        for group in first(loose, *_SCOPES) or ():
            _add(map(_typed, group.get("spans") or ()), labels, log)


def is_aside(record: Json) -> bool:
    return any(signal in record for signal in _OTHER_SIGNALS)


def has_dropped(span: Json) -> bool:
    """Does a span, or its tags, say that the tracer left some of it out?"""
    return any(span.get(key) not in (None, 0, "0") for key in _DROPPED_KEYS)


def _is_batch(record: Any) -> bool:
    return isinstance(record, dict) and not _ANY_SCOPES.isdisjoint(record)


@lru_cache(maxsize=256)
def _labels(resource: bytes) -> Labels:
    """Every batch repeats its resource, and the text is the quickest way to know it again."""
    return resource_labels(attributes_of((decoded(resource) or {}).get("attributes")))


def _typed(raw: Json) -> _Span:
    get = (raw if "traceId" in raw else {_SNAKE_CASE.get(key, key): value for key, value in raw.items()}).get
    start, end = _time(get("startTimeUnixNano")), _time(get("endTimeUnixNano"))
    ids = get("traceId"), get("spanId"), get("parentSpanId")
    attributes = attributes_of(get("attributes"))
    return _Span(*ids, get("name"), start, end, get("status"), get("events"), attributes, has_dropped(raw))


def _add(spans: Iterable[_Span], labels: Labels, log: Log) -> None:
    logged_id = trace_id = None
    for raw in spans:
        if raw.trace_id != logged_id:
            logged_id, trace_id = raw.trace_id, hex_id(raw.trace_id)
        if raw.dropped_attributes_count or raw.dropped_events_count:
            log.caution(DROPPED)
        parent, status, events = raw.parent_span_id, raw.status, raw.events
        span = Span(
            own.lower() if type(own := raw.span_id) is str and len(own) == 16 else hex_id(own, 16),
            _span_id(parent) if parent else None,
            raw.start_time_unix_nano,
            raw.end_time_unix_nano,
        )
        error = as_text(status.get("message") or "") if status and status.get("code") in _FAILED else None
        events = [(event.get("name"), attributes_of(event.get("attributes"))) for event in events] if events else ()
        attributes = _plain(raw.attributes) if isinstance(raw.attributes, list) else without_nulls(raw.attributes)
        log.add_span(trace_id, describe(span, raw.name, attributes, events, error), labels)


def _plain(attributes: list[_Attribute]) -> Json:
    plain = {}
    for each in attributes:
        value = each.value.string_value
        if value is not None or (value := _other(each.value)) is not None:
            plain[each.key] = value
    return plain


def _other(typed: _Value) -> Any:
    return value_of(msgspec.to_builtins(typed)) if typed.int_value is None else int(typed.int_value)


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
    if type(value) is not str:
        return f"{value:0{digits}x}" if type(value) is int and value else None
    if value[-1:] == "=" and _BASE64_ID.fullmatch(value):
        return base64.urlsafe_b64decode(value).hex()
    return (value.removeprefix("0x").lower() if len(value) in (32, 16, 34, 18) else value) or None


def attributes_of(pairs: Any) -> Json:
    """OTLP's list of keys and typed values, as a plain object with no nulls."""
    if not isinstance(pairs, list):
        return without_nulls(pairs) if pairs else {}
    plain = {}
    for pair in pairs:
        typed = pair.get("value")
        value = typed.get("stringValue") if type(typed) is dict else None
        if value is not None or (value := value_of(typed)) is not None:
            plain[pair["key"]] = value
    return plain


def value_of(typed: Any) -> Any:
    """One of OTLP's typed values, as plain JSON."""
    if not isinstance(typed, dict):
        return typed
    for kind, value in typed.items():
        if value is None:
            continue
        if kind in ("intValue", "int_value"):
            return int(value)
        if kind.startswith("array"):
            return [value_of(item) for item in value.get("values") or ()]
        if kind.startswith("kvlist"):
            return {str(pair["key"]): value_of(pair.get("value")) for pair in value.get("values") or ()}
        return value
    return None
