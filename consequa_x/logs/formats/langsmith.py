"""LangSmith runs: a tree, a flat export, or the stream of posts and patches that its SDK sends."""

from typing import Any, ClassVar

from consequa_x.logs.assembly import Assembly
from consequa_x.logs.fragments import SPANS, Fragment, list_span_keys
from consequa_x.logs.histories import conversation_id_in
from consequa_x.logs.keys import RUN, Keys
from consequa_x.logs.log import Log
from consequa_x.logs.span import Span
from consequa_x.logs.times import nanoseconds
from consequa_x.logs.values import as_object, first, labels_of
from consequa_x.support.lenient import Json, as_name, as_text

KEYS = frozenset(("run_type", "dotted_order", "operation"))


def recognises(record: Any) -> bool:
    if not isinstance(record, dict) or "messages" in record:
        return False
    if "run_type" in record:
        return "inputs" in record or "start_time" in record or "child_runs" in record
    return "dotted_order" in record or (record.get("operation") == "patch" and "id" in record)


class RunTree(Fragment):
    """A run and those under it. They stay as logged, since any may be the other half of one in another record."""

    section: ClassVar[int] = SPANS

    runs: list[tuple[Json, int | None]]
    """Each with the place of the one that holds it."""
    spans: list[Span]
    """What each is if it is whole."""
    place: str | None = None
    """Stands for the trace id, if the first run has no id of any kind."""

    def names(self) -> set[str]:
        """Whatever may turn out to be the id of its trace."""
        ids = (name for raw, _ in self.runs for name in (_own_id(raw), as_name(raw.get("trace_id")), _root(raw)))
        return set(filter(None, (*ids, *(span.parent for span in self.spans), self.place)))

    def list_keys(self, keys: Keys) -> None:
        for name in self.names():
            keys.name(RUN, name)
        for span in self.spans:
            list_span_keys([span], keys)

    def add_to(self, assembly: Assembly, at: int) -> None:
        halves = assembly.traces.halves
        trace_ids: list[str | None] = []
        for (raw, holder), span in zip(self.runs, self.spans, strict=True):
            if run_id := span.id:
                if half := halves.pop(run_id, None):
                    raw = _joined(half, raw)
                    span = _span(raw, None if holder is None else self.spans[holder].id)
                if "run_type" not in raw or not (raw.get("outputs") or "end_time" in raw or "error" in raw):
                    halves[run_id] = raw
            inherited = None if holder is None else trace_ids[holder]
            trace_id = as_name(raw.get("trace_id")) or inherited or _root(raw) or span.parent or span.id or self.place
            trace_ids.append(trace_id)
            if trace_id and "run_type" in raw:
                assembly.traces.add(trace_id, [span], at, None, is_logged=trace_id != self.place)


def read(record: Json, log: Log) -> None:
    tree = RunTree([], [])
    pending: list[tuple[Json, int | None]] = [(record, None)]
    while pending:
        raw, holder = pending.pop()
        pending += [(child, len(tree.runs)) for child in reversed(raw.get("child_runs") or ())]
        raw = {key: value for key, value in raw.items() if value is not None and key != "child_runs"}
        tree.runs.append((raw, holder))
        tree.spans.append(_span(raw, None if holder is None else tree.spans[holder].id))
    if not (tree.spans[0].id or tree.spans[0].parent or as_name(record.get("trace_id")) or _root(tree.runs[0][0])):
        tree.place = log.place
    log.check([])
    log.add_in_turn(tree, *tree.names())


def is_aside(record: Json) -> bool:
    return False


def _joined(half: Json, other: Json) -> Json:
    """A patch may leave out, or empty, what its post held."""
    return half | {key: value for key, value in other.items() if value or key not in half}


def _own_id(raw: Json) -> str | None:
    return as_name(first(raw, "id", "run_id"))


def _root(raw: Json) -> str:
    return str(raw.get("dotted_order", "")).partition(".")[0].partition("Z")[2]


def _span(raw: Json, holder_id: str | None) -> Span:
    """A patch does not say what it is. It is read as a model's, for the calls that may join it to other traces."""
    parent = as_name(raw.get("parent_run_id")) or holder_id
    span = Span(_own_id(raw), parent, nanoseconds(raw.get("start_time")), nanoseconds(raw.get("end_time")))
    extra = as_object(raw.get("extra"))
    metadata = as_object(extra.get("metadata") or raw.get("metadata"))
    kind, inputs, outputs = str(raw.get("run_type", "llm")).lower(), raw.get("inputs"), raw.get("outputs")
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
