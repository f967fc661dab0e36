"""How results show themselves in Jupyter and marimo. A notebook's reader has the traces, so nothing is hidden."""

from functools import singledispatch

from markupsafe import Markup

from consequa_x.explanation import ActionExplanation, TraceExplanation, explain
from consequa_x.explanation.comparison import Comparison
from consequa_x.explanation.graph import ConsequenceGraph
from consequa_x.explanation.summary import Summary
from consequa_x.frames.collection import Collection
from consequa_x.records import Trace
from consequa_x.support.text import counted
from consequa_x.views.card import card
from consequa_x.views.collection import collection_view
from consequa_x.views.disclosure import EVERYTHING
from consequa_x.views.entries import masthead
from consequa_x.views.page import callout, code, columns, folded, fragment, heading, join, section, table
from consequa_x.views.subject import Subject
from consequa_x.views.trace import graph_view, trace_view
from consequa_x.views.words import CAUSES

_MOST_ROWS = 100


@singledispatch
def to_html(result: object) -> str:
    """A result as HTML for a notebook. Higher layers add their own classes with `to_html.register`."""
    return fragment(code(repr(result)))


@to_html.register
def _(trace: Trace) -> str:
    return to_html(explain(trace))


@to_html.register
def _(explanation: TraceExplanation) -> str:
    return fragment(trace_view(explanation, EVERYTHING))


@to_html.register
def _(verdict: ActionExplanation) -> str:
    return fragment(card(Subject(verdict, EVERYTHING)))


@to_html.register
def _(graph: ConsequenceGraph) -> str:
    return fragment(graph_view(graph, EVERYTHING))


@to_html.register
def _(collection: Collection) -> str:
    return fragment(collection_view(collection, EVERYTHING))


@to_html.register
def _(summary: Summary) -> str:
    states = [
        {"State": state, "Actions": count, "Share": f"{count / summary.actions:.0%}"}
        for state, count in summary.state.items()
    ]
    diagnoses = [
        {"Diagnosis": CAUSES[name].label if name in CAUSES else name, "Code": code(name), "Actions": count}
        for name, count in summary.diagnoses.items()
    ]
    flagged = [
        {"Trace": each.trace_id, "Action": each.action_id, "Codes": ", ".join(each.codes)}
        for each in summary.flagged[:_MOST_ROWS]
    ]
    return fragment(
        masthead(summary.severity, "Summary", f"{counted(summary.traces, 'trace')}."),
        columns(section("Verified state", table(states)), section("Diagnoses", table(diagnoses[:_MOST_ROWS]))),
        folded(f"Flagged actions ({len(flagged):,} of {len(summary.flagged):,})", table(flagged)) if flagged else "",
    )


@to_html.register
def _(comparison: Comparison) -> str:
    return fragment(comparison_view(comparison))


def comparison_view(comparison: Comparison) -> Markup:
    rows = [
        *((each.action_id, each.aspect, each.left, each.right) for each in comparison.changes),
        *((action_id, "action", "present", "absent") for action_id in comparison.only_left),
        *((action_id, "action", "absent", "present") for action_id in comparison.only_right),
    ]
    listed = [
        {"Action": action_id, "Aspect": aspect, "Left": _side(left, right), "Right": _side(right, left)}
        for action_id, aspect, left, right in rows[:_MOST_ROWS]
    ]
    sides = f"Left: {EVERYTHING.text(comparison.left_trace_id)}. Right: {EVERYTHING.text(comparison.right_trace_id)}."
    return join(
        heading(counted(len(rows), "difference") if rows else "No differences", sides, "Comparison"),
        table(listed),
        callout(f"Only the first {_MOST_ROWS} are shown.", tone="unknown") if len(rows) > _MOST_ROWS else "",
    )


def _side(value: str | list[str] | None, other: str | list[str] | None) -> str:
    """One side of a change. In a list, what the other side lacks stands out."""
    if not isinstance(value, list):
        return value or "none"
    return join(*(join(each if each in (other or ()) else code(each), " ") for each in value)) or "none"
