"""The view of one trace: its verdicts, worst first, and its evidence graph."""

from collections import Counter
from collections.abc import Iterable

from markupsafe import Markup

from consequa_x.explanation import ActionExplanation, TraceExplanation
from consequa_x.explanation.codes import SEVERITY_RANK
from consequa_x.explanation.graph import ConsequenceGraph
from consequa_x.support.text import counted
from consequa_x.views.card import card, tone_of
from consequa_x.views.disclosure import Disclosure
from consequa_x.views.entries import entries, masthead
from consequa_x.views.evidence import evidence_graph
from consequa_x.views.page import join, section
from consequa_x.views.subject import Subject

_MOST_ENTRIES, _MOST_LANES = 100, 40
_ENTRY_BYTES = 1_000_000


def trace_view(explanation: TraceExplanation, shown: Disclosure) -> Markup:
    verdicts = explanation.actions
    if len(verdicts) == 1:
        subject = Subject(verdicts[0], "A1", shown)
        return join(card(subject, "h1"), evidence_graph(explanation.graph, [subject]))
    subjects = (Subject(verdict, f"A{n}", shown) for n, verdict in _worst(enumerate(verdicts, 1), _MOST_ENTRIES))
    listed, count = entries(subjects, _ENTRY_BYTES, mixed=True)
    return join(
        masthead(Counter(tone_of(each) for each in verdicts), "Trace", shown.text(explanation.trace_id, 80)),
        section("Actions, worst first", listed, note=_only_the_worst(count, len(verdicts))),
        graph_view(explanation.graph, shown),
    )


def graph_view(graph: ConsequenceGraph, shown: Disclosure, first: int = 1) -> Markup:
    """The evidence graph, or a part of one. `first` is the number in the alias of the trace's first action."""
    present = [each for each in enumerate(graph.verdicts.values(), first) if graph.nodes_of[each[1].action_id]]
    subjects = [Subject(verdict, f"A{n}", shown) for n, verdict in sorted(_worst(present, _MOST_LANES))]
    return evidence_graph(graph, subjects, note=_only_the_worst(len(subjects), len(present)))


def _worst(numbered: Iterable[tuple[int, ActionExplanation]], most: int) -> list[tuple[int, ActionExplanation]]:
    return sorted(numbered, key=lambda entry: SEVERITY_RANK[entry[1].severity])[:most]


def _only_the_worst(shown: int, total: int) -> str:
    return f"Only the worst {shown:,} of {counted(total, 'action')} are shown." if shown < total else ""
