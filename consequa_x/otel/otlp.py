"""OTLP/JSON, as a collector's HTTP receiver takes it and its file exporter writes it."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from consequa_x.errors import ValidationError
from consequa_x.otel.spans import TRACE_ATTRIBUTE, Attribute, OutgoingSpan, root_span
from consequa_x.records import Payload, Trace
from consequa_x.support.jsontext import parse_json
from consequa_x.version import __version__

SCOPE_NAME = "consequa-x"

_INTERNAL_KIND, _UNSET_STATUS, _ERROR_STATUS = 1, 0, 2


def to_otlp(
    trace: Trace, service_name: str = "consequa-x", include_payloads: bool = False, origin_unix_ms: int | None = None
) -> Payload:
    """A trace as an OTLP/JSON request. Its ids are the same in every export.

    Arguments, results and reasons are left out unless `include_payloads` is set. A trace that is not on the wall
    clock needs `origin_unix_ms`, the instant at which its own clock read zero.
    """
    root = root_span(trace, include_payloads, origin_unix_ms)
    trace_id = root.digest()[-32:]
    spans = [_wire_span(trace_id, span, parent) for span, parent in root.with_descendants()]
    return {
        "resourceSpans": [
            {
                "resource": {"attributes": _wire_attributes({"service.name": service_name})},
                "scopeSpans": [{"scope": {"name": SCOPE_NAME, "version": __version__}, "spans": spans}],
            }
        ]
    }


def from_otlp(document: Mapping[str, Any] | str | bytes) -> tuple[Trace, ...]:
    """The traces in an export with payloads, exactly as they were. Other spans are passed over.

    As text, the document may also hold one request a line.
    """
    requests = _requests_in(document) if isinstance(document, str | bytes) else [document]
    return _restored([root for request in requests for root in _root_attributes(request)])


def _requests_in(text: str | bytes) -> Iterator[object]:
    lines = (text.encode(errors="surrogatepass") if isinstance(text, str) else text).splitlines()
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    if len(filled) < 2 or not filled[0][1].rstrip().endswith(b"}"):
        yield parse_json(text)
        return
    for number, line in filled:
        try:
            yield parse_json(line)
        except ValidationError as error:
            raise ValidationError(f"line {number}: {error}") from None


def _root_attributes(document: object) -> Iterator[dict[str, str | None]]:
    """The text attributes of each span that stands for a whole trace."""
    try:
        request = msgspec.convert(document, _Request)
    except msgspec.ValidationError as error:
        raise ValidationError(f"not OTLP/JSON: {error}") from None
    for resource in request.resource_spans:
        for scope in resource.scope_spans:
            for span in scope.spans:
                attributes = {each.key: each.value.string_value for each in span.attributes}
                if "consequa_x.trace_id" in attributes or TRACE_ATTRIBUTE in attributes:
                    yield attributes


def _restored(roots: list[dict[str, str | None]]) -> tuple[Trace, ...]:
    """The traces that root spans carry. A span that was delivered twice gives one."""
    if not roots:
        raise ValidationError("none of these spans is an exported trace. To check an agent's own spans, audit them.")
    traces: dict[str, Trace] = {}
    for attributes in roots:
        name, text = attributes.get("consequa_x.trace_id"), attributes.get(TRACE_ATTRIBUTE)
        if text is None:
            raise ValidationError(f"trace '{name}' has no payloads. Export it again with --include-payloads.")
        try:
            traces[text] = Trace.from_json(text)
        except ValidationError as error:
            hint = "" if text.endswith("}") else " A collector may have cut it short: raise its attribute length limit."
            raise type(error)(f"the attribute {TRACE_ATTRIBUTE} of trace '{name}': {error}{hint}") from None
    return tuple(traces.values())


def _wire_span(trace_id: str, span: OutgoingSpan, parent: OutgoingSpan | None) -> Payload:
    return {
        "traceId": trace_id,
        "spanId": span.digest()[:16],
        **({"parentSpanId": parent.digest()[:16]} if parent else {}),
        "name": span.name,
        "kind": _INTERNAL_KIND,
        "startTimeUnixNano": str(span.start_ns),
        "endTimeUnixNano": str(span.end_ns),
        "attributes": _wire_attributes(span.attributes),
        "status": {"code": _ERROR_STATUS, "message": span.error} if span.error else {"code": _UNSET_STATUS},
    }


def _wire_attributes(attributes: Mapping[str, Attribute]) -> list[Payload]:
    return [{"key": key, "value": _wire_value(value)} for key, value in attributes.items()]


def _wire_value(value: Attribute) -> Payload:
    match value:
        case bool():
            return {"boolValue": value}
        case int() if -(2**63) <= value < 2**63:
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
        case tuple():
            return {"arrayValue": {"values": [_wire_value(item) for item in value]}}
    return {"stringValue": str(value)}


class _Value(msgspec.Struct, rename="camel", frozen=True):
    string_value: str | None = None


class _Attribute(msgspec.Struct):
    key: str
    value: _Value = _Value()


class _Span(msgspec.Struct):
    attributes: tuple[_Attribute, ...] = ()


class _Scope(msgspec.Struct):
    spans: tuple[_Span, ...] = ()


class _Resource(msgspec.Struct, rename="camel"):
    scope_spans: tuple[_Scope, ...] = ()


class _Request(msgspec.Struct, rename="camel"):
    resource_spans: tuple[_Resource, ...]
