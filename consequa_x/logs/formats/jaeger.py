"""Jaeger's JSON, as its query API and its download button give it."""

from typing import Any

from consequa_x.logs.attributes import describe, resource_labels
from consequa_x.logs.formats.otlp import DROPPED, has_dropped, hex_id
from consequa_x.logs.log import Log
from consequa_x.logs.span import Span
from consequa_x.logs.times import nanoseconds
from consequa_x.logs.values import first, without_nulls
from consequa_x.support.lenient import Json, as_text

KEYS = frozenset(("traceID",))


def recognises(record: Any) -> bool:
    return isinstance(record, dict) and "traceID" in record and ("spans" in record or "operationName" in record)


def read(record: Json, log: Log) -> None:
    processes = record.get("processes") or {}
    for raw in record.get("spans", [record]) or ():
        process = raw.get("process") or processes.get(raw.get("processID")) or {}
        labels = resource_labels({"service.name": process.get("serviceName") or ""} | _tags(process.get("tags")))
        log.add_span(hex_id(raw.get("traceID") or record["traceID"]), _span(raw, log), labels)


def is_aside(record: Json) -> bool:
    return False


def _span(raw: Json, log: Log) -> Span:
    parents = [each.get("spanID") for each in raw.get("references") or () if each.get("refType") != "FOLLOWS_FROM"]
    start = nanoseconds(raw.get("startTime"))
    end = nanoseconds(start + int(raw.get("duration") or 0) * 1000) if start else 0
    tags = _tags(raw.get("tags"))
    if has_dropped(tags):
        log.caution(DROPPED)
    failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
    error = as_text(first(tags, "otel.status_description", "error.message") or "") if failed else None
    events = [(fields.get("event"), fields) for fields in (_tags(each.get("fields")) for each in raw.get("logs") or ())]
    parent = hex_id(parents[0] if parents else raw.get("parentSpanID"), 16)
    span = Span(hex_id(raw.get("spanID"), 16), parent, start, end)
    return describe(span, raw.get("operationName"), tags, events, error)


def _tags(tags: Any) -> Json:
    return without_nulls({tag["key"]: tag.get("value") for tag in tags or ()})
