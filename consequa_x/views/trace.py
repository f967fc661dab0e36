"""The view of one trace: its verdicts, worst first, and its evidence graph."""

from collections import Counter
from collections.abc import Iterable

from markupsafe import Markup

from consequa_x.explanation import ActionExplanation, TraceExplanation
from consequa_x.explanation.codes import SEVERITY_RANK
from consequa_x.explanation.graph import ConsequenceGraph, build_graph
from consequa_x.provenance import estimates_of
from consequa_x.support.text import counted
from consequa_x.views.card import card
from consequa_x.views.disclosure import Disclosure
from consequa_x.views.entries import entries, masthead
from consequa_x.views.evidence import evidence_graph
from consequa_x.views.page import join, section
from consequa_x.views.subject import Subject

_MOST_ENTRIES, _MOST_LANES = 100, 40
_ENTRY_BYTES = 1_000_000


def action_view(verdict: ActionExplanation, shown: Disclosure, graph: ConsequenceGraph | None = None) -> Markup:
    subject = Subject(verdict, shown)
    graph = graph or build_graph(verdict.trace, estimates_of(verdict.trace))
    return join(card(subject, "h1"), evidence_graph(graph, [subject]))


def trace_view(explanation: TraceExplanation, shown: Disclosure) -> Markup:
    verdicts, trace = explanation.actions, explanation.trace
    graph = build_graph(trace, explanation.attribution or estimates_of(trace))
    if len(verdicts) == 1:
        return action_view(verdicts[0], shown, graph)
    subjects = (Subject(verdict, shown) for verdict in _worst(verdicts, _MOST_ENTRIES))
    listed, count = entries(subjects, _ENTRY_BYTES, mixed=True)
    return join(
        masthead(Counter(each.severity.value for each in verdicts), "Trace", shown.text(explanation.trace_id, 80)),
        section("Actions, worst first", listed, note=_only_the_worst(count, len(verdicts))),
        graph_view(graph, shown),
    )


def graph_view(graph: ConsequenceGraph, shown: Disclosure) -> Markup:
    """The evidence graph, or a part of one."""
    present = [each for each in graph.verdicts.values() if graph.nodes_of[each.action_id]]
    kept = {each.action_id for each in _worst(present, _MOST_LANES)}
    subjects = [Subject(verdict, shown) for verdict in present if verdict.action_id in kept]
    return evidence_graph(graph, subjects, note=_only_the_worst(len(subjects), len(present)))


def _worst(verdicts: Iterable[ActionExplanation], most: int) -> list[ActionExplanation]:
    return sorted(verdicts, key=lambda verdict: SEVERITY_RANK[verdict.severity])[:most]


def _only_the_worst(shown: int, total: int) -> str:
    return f"Only the worst {shown:,} of {counted(total, 'action')} are shown." if shown < total else ""
