"""`annotate`: an audit's verdicts, on the spans that they are about."""

from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any, NamedTuple

from consequa_x.backends.servers import connect
from consequa_x.backends.servers.server import Annotation
from consequa_x.errors import ValidationError
from consequa_x.explanation import CORE_DIAGNOSES
from consequa_x.frames.collection import Collection
from consequa_x.support.text import counted

_VERDICT = ("state", "severity", "cause", "codes", "advice", "uid")
_SCORES = {"none": 1, "medium": 0, "high": 0}


class Annotated(NamedTuple):
    """How many actions were annotated, and why the others were not."""

    annotated: int
    not_on_server: int
    """The server does not have their spans."""
    without_span: int
    """They are from logs that have no spans, or were claimed without a call."""


def annotate(result: Collection, to: str, *, include_details: bool = False) -> Annotated:
    """Put each action's verdict on its span in Phoenix, MLflow or Langfuse, in place of any that we put there before.

    Only states, codes and advice are sent. `include_details` adds the sentence of `why`, which quotes captured values.
    """
    actions = result.select(["log_trace_id", "log_span_id", "tool", *_VERDICT, "why"])
    on_spans = actions.dropna(subset=["log_trace_id", "log_span_id"])
    if on_spans.empty and len(actions):
        raise ValidationError("No action here comes from a span. Audit the server's traces, by its URL or an export.")
    rows = on_spans.astype(object).where(on_spans.notna(), None).to_dict("records")
    with connect(to) as server:
        annotated = server.annotate(list(_annotations(rows, include_details)))
    if rows and not annotated:
        raise ValidationError(
            f"{server.address.name} has the span of none of the {counted(len(rows), 'action')}. "
            "Give the server that the logs came from."
        )
    return Annotated(annotated, len(rows) - annotated, len(actions) - len(rows))


def _annotations(rows: list[dict[Any, Any]], include_details: bool) -> Iterator[Annotation]:
    on_span = Counter[tuple[str, ...]]()  # A model's span may stand for several calls.
    for row in rows:
        trace_id, span_id, tool = place = row["log_trace_id"], row["log_span_id"], row["tool"]
        on_span[place] += 1
        name = f"{trace_id.removeprefix('tr-')}\n{span_id}\n{tool}\n{on_span[place]}"
        # A code of someone's own verifier is captured text.
        codes = [code for code in (row["codes"] or "").split() if include_details or code in CORE_DIAGNOSES]
        verdict = {field: row[field] for field in _VERDICT} | {"codes": " ".join(codes)}
        verdict["cause"] = row["cause"] if row["cause"] in codes else None
        meaning = "Nothing to flag." if row["severity"] == "none" else CORE_DIAGNOSES.get(row["cause"])
        meaning = row["why"] if include_details else meaning
        closing = f"Severity: {row['severity']}. Advice: {row['advice']}."
        yield Annotation(
            trace_id,
            span_id,
            blake2b(name.encode(), digest_size=16).hexdigest(),
            row["state"],
            _SCORES.get(row["severity"]),
            f"{meaning} {closing}" if meaning else closing,
            {field: value or "none" for field, value in verdict.items()},
        )
