"""`render_report`: one HTML file that is safe to pass on."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from consequa_x.errors import ConsequaTypeError, ValidationError
from consequa_x.explanation import ActionExplanation, TraceExplanation, explain
from consequa_x.provenance import Provenance, provenance_of
from consequa_x.records import Trace
from consequa_x.support.text import counted
from consequa_x.views.disclosure import Disclosure
from consequa_x.views.page import page
from consequa_x.views.redaction import Redaction
from consequa_x.views.trace import action_view, trace_view

if TYPE_CHECKING:
    import pandas as pd

    from consequa_x.frames.collection import Collection


def render_report(
    trace: "Trace | TraceExplanation | ActionExplanation | Collection | Iterable[Trace]",
    include_details: bool = False,
    redact: Iterable[str] = (),
    *,
    selection: "pd.DataFrame | None" = None,
) -> str:
    """The report of one action, of one trace, of several, or of an audit, as HTML with no script, font or request.

    By default it holds no captured string. `include_details` adds values and text; `redact` names keys whose
    values are then blanked wherever they appear. `selection` limits it to some rows of a collection's `actions`.
    """
    keys = _checked_keys(redact)
    if not isinstance(include_details, bool):
        raise ConsequaTypeError("include_details is True or False. Name the keys to blank with redact=[...].")
    if isinstance(trace, ActionExplanation):
        shown = _disclosure(provenance_of(trace.trace), include_details, keys)
        return page("Action report", action_view(trace, shown), footer=_footer(shown), headed=False)
    if isinstance(trace, Trace | TraceExplanation):
        explanation = explain(trace) if isinstance(trace, Trace) else trace
        shown = _disclosure(provenance_of(explanation.trace), include_details, keys)
        return page("Trace report", trace_view(explanation, shown), footer=_footer(shown), headed=False)

    from consequa_x.views.collection import collection_view  # Loads pandas.

    collection = _as_collection(trace)
    shown = _disclosure(collection.traces.provenance(), include_details, keys)
    view = collection_view(collection, shown, selection)
    return page("Audit report" if collection.notes else "Report of traces", view, footer=_footer(shown), headed=False)


def _checked_keys(redact: Iterable[str]) -> list[str]:
    keys = [redact] if isinstance(redact, str) or not isinstance(redact, Iterable) else list(redact)
    if not all(isinstance(key, str) and key.strip() for key in keys):
        raise ConsequaTypeError("redact takes the names of keys, and none may be empty.")
    return [key.strip() for key in keys]


def _as_collection(given: Any) -> "Collection":
    from consequa_x.frames.collection import Collection

    if isinstance(given, Collection):
        return given
    traces = list(given) if isinstance(given, Iterable) and not isinstance(given, str | dict) else [given]
    if not all(isinstance(each, Trace) for each in traces):
        raise ConsequaTypeError("render_report takes a Trace, several, or what audit() or load() returned.")
    return Collection(traces)


def _disclosure(provenance: Provenance, details: bool, keys: list[str]) -> Disclosure:
    if not keys:
        return Disclosure(details, provenance.audited)
    redaction = Redaction(keys)
    redaction.learn_from(provenance.documents)
    if redaction.unmet:
        named = " or ".join(f"'{key}'" for key in sorted(redaction.unmet))
        raise ValidationError(f"Nothing here has the key {named}, so it cannot be redacted. Check its spelling.")
    # What is quoted may repeat a value that only the rest of the logs had under the key.
    return Disclosure(details, provenance.audited, redaction, quotes=not provenance.is_abridged())


def _footer(shown: Disclosure) -> str:
    """Tells the reader what the file holds, before they pass it on."""
    if not shown.details:
        names = ", apart from the names in the contracts file" if shown.audited else ""
        return f"This report holds no captured text or value{names}. To add them, use --include-details."
    less = f", less those of {counted(len(shown.redaction.keys), 'redacted key')}" if shown.redaction else ""
    unquoted = (
        "" if shown.quotes else " Messages and answers are left out: redacting them needs one audit's whole logs."
    )
    return f"This report holds captured text and values{less}.{unquoted}"
