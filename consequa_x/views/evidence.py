"""Drawing the evidence graph, with the path behind each verdict stressed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from markupsafe import Markup

from consequa_x.explanation.graph import ConsequenceGraph, GraphEdge, GraphNode
from consequa_x.records import VerificationResult
from consequa_x.support.text import counted
from consequa_x.views.card import headline
from consequa_x.views.lanes import Lane, lanes_of
from consequa_x.views.node_labels import label_of
from consequa_x.views.page import section
from consequa_x.views.palette import STATE_TONES
from consequa_x.views.rendering import render
from consequa_x.views.subject import Subject

_WIDTH, _HEIGHT, _COLUMN, _ROW, _MARGIN, _TITLE, _BAND_GAP = 124, 40, 158, 52, 12, 34, 12
_LETTERS = 18
"""As many as fit in a box."""


class Box(NamedTuple):
    x: int
    y: int
    title: str
    caption: str
    tooltip: str
    style: str


class Arrow(NamedTuple):
    path: str
    style: str
    label: tuple[int, int, str] | None


class Band(NamedTuple):
    """The strip behind one lane."""

    y: int
    height: int
    tone: str
    title: str
    note: str


def evidence_graph(graph: ConsequenceGraph, subjects: list[Subject], note: str = "") -> Markup:
    """The lanes of `subjects`, as SVG with a legend."""
    lanes = lanes_of(graph, [subject.action.action_id for subject in subjects])
    used = sorted({column for lane in lanes for _, column in lane.cells})
    lefts = {column: _MARGIN + rank * _COLUMN for rank, column in enumerate(used)}
    bands: list[Band] = []
    boxes: list[Box] = []
    arrows: list[Arrow] = []
    placed: dict[str, Box] = {}
    top = 0
    for subject, lane in zip(subjects, lanes, strict=True):
        verdict, tone = subject.verdict, subject.tone
        stressed = graph.behind(verdict.action_id, verdict.cause).by_id
        here = dict(_boxes(subject, lane, lefts, top + _TITLE, stressed))
        arrows += _arrows(graph, here, placed, stressed, tone)
        boxes += here.values()
        placed |= here
        height = max(box.y for box in here.values()) + _HEIGHT + _MARGIN - top
        title = " ".join(filter(None, [subject.alias, subject.shown.name(subject.action.name)[:40]]))
        left_out = f" ({counted(lane.left_out, 'more node')} not drawn)" if lane.left_out else ""
        bands.append(Band(top, height, tone, title, headline(verdict) + left_out))
        top += height + 8
    drawing = render(
        "evidence.html",
        width=max(2 * _MARGIN + (len(used) - 1) * _COLUMN + _WIDTH, 900),
        height=top - 8,
        box_width=_WIDTH,
        box_height=_HEIGHT,
        bands=bands,
        boxes=boxes,
        arrows=sorted(arrows, key=lambda arrow: "stressed" in arrow.style),
        effects=[arrow.label for arrow in arrows if arrow.label],
    )
    return section("What the verdict rests on", drawing, note=note)


def _boxes(
    subject: Subject, lane: Lane, lefts: dict[int, int], top: int, stressed: dict[str, GraphNode]
) -> Iterator[tuple[str, Box]]:
    # The lower band starts below the calls, whose arrows come down into it; context may run on beside it.
    above = max((len(nodes) for (band, column), nodes in lane.cells.items() if not band and column > 1), default=0)
    tone = subject.tone
    for (band, column), nodes in lane.cells.items():
        for row, node in enumerate(nodes):
            title, caption = label_of(subject, node)
            style = f"stressed {tone}" if node.id in stressed else ""
            if isinstance(node.subject, VerificationResult):
                style = f"verdict {STATE_TONES[node.subject.status]}"
            y = top + row * _ROW + band * (above * _ROW + _BAND_GAP)
            cut = len(caption) > _LETTERS
            short = caption[: _LETTERS - 1] + "…" if cut else caption
            yield node.id, Box(lefts[column], y, title, short, caption if cut else "", style)


def _arrows(
    graph: ConsequenceGraph, here: dict[str, Box], above: dict[str, Box], stressed: dict[str, GraphNode], tone: str
) -> Iterator[Arrow]:
    for name, end in here.items():
        drawn: dict[str, GraphEdge] = {}
        for edge in graph.edges_into[name]:
            # A record reaches its verdict through its readback, so the direct edge would only hide behind that.
            shortcut = edge.basis == "predicate_evidence"
            in_reach = edge.source in here or (edge.source in above and edge.kind == "DEPENDENCY")
            if in_reach and edge.kind != "TEMPORAL" and not shortcut:
                drawn[edge.source] = edge
        for source, edge in drawn.items():
            start = here.get(source) or above[source]
            clear = source in here and not _is_blocked(start, end, here.values())
            path = _curve(start, end, clear)
            if edge.kind == "ESTIMATED_INFLUENCE":
                effect = edge.data.get("effect")
                text = f"{effect:+.2f}" if isinstance(effect, int | float) else ""
                label = start.x + _WIDTH - 6, start.y + 17, text
                yield Arrow(path, "estimated", label)
            elif source in here and source in stressed and name in stressed:
                yield Arrow(path, f"stressed {tone}", None)
            else:
                yield Arrow(path, "" if source in here and start.x <= end.x else "back", None)


def _is_blocked(start: Box, end: Box, boxes: Iterable[Box]) -> bool:
    """Would a straight arrow pass behind a box, and so seem to come from it?"""
    left, top, right, bottom = start.x, start.y, end.x, end.y
    if left == right:
        return any(box.x == left and top < box.y < bottom for box in boxes)
    return right - left > _COLUMN and any(box.y == top and left < box.x < right for box in boxes)


def _curve(start: Box, end: Box, clear: bool) -> str:
    """A line with its own arrowhead, since a marker needs an id, which two drawings in a notebook would share."""
    if clear and start.x == end.x and start.y < end.y:
        return f"M{start.x + _WIDTH // 2} {start.y + _HEIGHT}V{end.y - 1}m-4-5l4 5 4-5"
    x1, y1, x2, y2 = start.x + _WIDTH, start.y + _HEIGHT // 2, end.x - 1, end.y + _HEIGHT // 2
    head = "m-5-4l5 4-5 4"
    if clear and x1 < x2:
        bend = end.x - (_COLUMN - _WIDTH)
        return f"M{x1} {y1}H{bend}C{bend + 20} {y1} {bend + 8} {y2} {x2 - 5} {y2}h5{head}"
    if start.x == end.x:
        return f"M{start.x} {y1}h-10V{y2}H{x2}{head}"
    # Around other boxes, or backwards as from a claim to the decision to retry: through the gap between two rows.
    gap = y2 + (_ROW // 2 if end.y <= start.y else -_ROW // 2)
    return f"M{x1} {y1}h8V{gap}H{x2 - 12}V{y2}h12{head}"
