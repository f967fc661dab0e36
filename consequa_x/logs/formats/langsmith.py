"""LangSmith runs: a tree, a flat export, or the stream of posts and patches that its SDK sends."""

from typing import Any

from consequa_x.logs.conversations import conversation_id_in
from consequa_x.logs.log import Log
from consequa_x.logs.span import Span
from consequa_x.logs.values import as_object, first, labels_of, nanoseconds
from consequa_x.support.lenient import Json, as_name, as_text


def recognises(record: Any) -> bool:
    if not isinstance(record, dict) or "messages" in record:
        return False
    if "run_type" in record:
        return "inputs" in record or "start_time" in record or "child_runs" in record
    return "dotted_order" in record or (record.get("operation") == "patch" and "id" in record)


def read(record: Json, log: Log) -> None:
    pending: list[tuple[Json, str | None, str | None]] = [(record, None, None)]
    while pending:
        raw, trace_id, parent = pending.pop()
        run_id = as_name(first(raw, "id", "run_id"))
        children = raw.get("child_runs") or ()
        raw = {key: value for key, value in raw.items() if value is not None and key != "child_runs"}
        if run_id:
            raw = _joined(log.traces.halves.pop(run_id, {}), raw)
            if "run_type" not in raw or not (raw.get("outputs") or "end_time" in raw or "error" in raw):
                log.traces.halves[run_id] = raw
        parent = as_name(raw.get("parent_run_id")) or parent
        root = str(raw.get("dotted_order", "")).partition(".")[0].partition("Z")[2]
        trace_id = as_name(raw.get("trace_id")) or trace_id or root or parent or run_id or log.place
        if "run_type" in raw:
            log.traces.add(trace_id, run_id, _span(raw, parent))
        pending += [(child, trace_id, run_id) for child in reversed(children)]


def is_aside(record: Json) -> bool:
    return False


def _joined(half: Json, other: Json) -> Json:
    """A patch may leave out, or empty, what its post held."""
    return half | {key: value for key, value in other.items() if value or key not in half} if half else other


def _span(raw: Json, parent: str | None) -> Span:
    span = Span(parent, nanoseconds(raw.get("start_time")), nanoseconds(raw.get("end_time")))
    extra = as_object(raw.get("extra"))
    metadata = as_object(extra.get("metadata") or raw.get("metadata"))
    kind, inputs, outputs = str(raw["run_type"]).lower(), raw.get("inputs"), raw.get("outputs")
    if kind == "tool":
        error = as_text(raw["error"]) if raw.get("error") else "" if raw.get("status") == "error" else None
        tool = as_name(raw.get("name")) or "tool"
        span.ran(tool, inputs, outputs or None, as_name(extra.get("tool_call_id")), error)
    elif kind == "llm" or parent is None:
        span.spoke("model" if kind == "llm" else "agent", inputs, outputs)
    # The run's own session_id is that of its project.
    span.conversation = conversation_id_in([metadata])
    span.agent = as_name(metadata.get("lc_agent_name"))
    if span.kind:
        span.labels = labels_of({"model": metadata.get("ls_model_name")} | metadata) or None
    return span
