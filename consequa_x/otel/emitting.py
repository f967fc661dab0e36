"""Sending a trace through an application's own OpenTelemetry tracer."""

from typing import TYPE_CHECKING

from consequa_x.otel.otlp import SCOPE_NAME
from consequa_x.otel.spans import OutgoingSpan, root_span
from consequa_x.records import Trace
from consequa_x.support.extras import needs_extra
from consequa_x.version import __version__

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.trace import Tracer


def emit(
    trace: Trace, tracer: "Tracer | None" = None, include_payloads: bool = False, origin_unix_ms: int | None = None
) -> None:
    """Emit the spans of `to_otlp` under the current span. The tracer, by default the global one, picks their ids."""
    with needs_extra("otel", "Emitting spans"):
        from opentelemetry.trace import StatusCode, get_tracer, set_span_in_context

    start_span = (tracer or get_tracer(SCOPE_NAME, __version__)).start_span

    def send(span: OutgoingSpan, parent: "Context | None") -> None:
        live = start_span(span.name, parent, attributes=span.attributes, start_time=span.start_ns)
        if span.error:
            live.set_status(StatusCode.ERROR, span.error)
        for child in span.children:
            send(child, set_span_in_context(live))
        live.end(span.end_ns)

    send(root_span(trace, include_payloads, origin_unix_ms), None)
