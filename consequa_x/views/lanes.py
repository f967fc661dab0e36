"""Laying out the evidence graph: a lane for each action, a column for each kind of node.

A lane has two bands. The upper one is what was said, and the lower one what the system of record shows. A node that
several actions rest on is repeated in each of their lanes, so that almost no edge leaves its lane.
"""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from math import inf
from statistics import fmean

from consequa_x.explanation.graph import (
    CONTRACT,
    IDENTITY,
    OBSERVATION,
    RECEIPT,
    WITNESS,
    ConsequenceGraph,
    GraphEdge,
    GraphNode,
)

Cell = tuple[int, int]
"""A band and a column."""

_CONTEXT: Cell = (0, 0)
_CELLS: dict[str, Cell] = {
    "agent_decision": (0, 1),
    "action_intent": (0, 2),
    "action_dispatch": (0, 3),
    "tool_response": (0, 4),
    "agent_assessment": (0, 5),
    CONTRACT: (0, 6),
    WITNESS: (1, 4),
    "external_effect": (1, 4),
    OBSERVATION: (1, 5),
    RECEIPT: (1, 6),
}
_MOST_IN_CELL = 5
_CONTEXT_DEPTH = 2


@dataclass
class Lane:
    cells: dict[Cell, list[GraphNode]] = field(default_factory=dict)
    """Each from top to bottom."""
    left_out: int = 0


def lanes_of(graph: ConsequenceGraph, action_ids: list[str]) -> list[Lane]:
    """The lanes of these actions. The same graph always gives the same picture."""
    members = [_members(graph, action_id) for action_id in action_ids]
    if len(action_ids) == len(graph.trace.actions):
        _add_the_rest(graph, action_ids, members)
    return [_arranged(graph, list(nodes.values())) for nodes in members]


def _members(graph: ConsequenceGraph, action_id: str) -> dict[str, GraphNode]:
    """An action's own nodes, the context just before them, and the records that its receipts and calls touch."""
    found = {node.id: node for node in graph.nodes_of[action_id]}
    made = (edge.target for name in found for edge in graph.edges_from[name] if edge.kind == "EFFECT")
    found |= {name: graph.by_id[name] for name in made}
    frontier = list(found)
    for _ in range(_CONTEXT_DEPTH):
        edges = (edge for name in frontier for edge in graph.edges_into[name])
        sources = (graph.by_id[edge.source] for edge in edges if edge.kind not in ("TEMPORAL", "OBSERVATION"))
        new = {node.id: node for node in sources if node.action_id is None and node.id not in found}
        found |= new
        frontier = [name for name, node in new.items() if node.kind != OBSERVATION]
    # A record that several readbacks show is drawn once, as the lane's own readback shows it.
    witnesses = {name: node for name, node in found.items() if node.kind == WITNESS}
    read_here = {name for name in witnesses if any(edge.target in found for edge in _reads_of(graph, name))}
    records = {witnesses[name].cited_as for name in read_here}
    twins = {name for name, node in witnesses.items() if name not in read_here and node.cited_as in records}
    return {name: node for name, node in found.items() if name not in twins}


def _reads_of(graph: ConsequenceGraph, name: str) -> list[GraphEdge]:
    return [edge for edge in graph.edges_from[name] if edge.kind == "OBSERVATION"]


def _add_the_rest(graph: ConsequenceGraph, action_ids: list[str], members: list[dict[str, GraphNode]]) -> None:
    """A record joins the lane of its readback. Anything else joins the action that followed it."""
    lane_of = {name: nodes for nodes in reversed(members) for name in nodes}
    starts = sorted((graph.trace.get_action(name).registered_at_ms, n) for n, name in enumerate(action_ids))
    for node in graph.nodes:
        if node.id not in lane_of and node.kind != IDENTITY:
            following = starts[min(bisect_left(starts, (node.time_ms, 0)), len(starts) - 1)][1]
            reads = [edge.target for edge in _reads_of(graph, node.id)]
            lane_of[node.id] = lane_of[reads[0]] if reads else members[following]
            lane_of[node.id][node.id] = node


def _arranged(graph: ConsequenceGraph, nodes: list[GraphNode]) -> Lane:
    grouped = defaultdict(list)
    called = min((node.time_ms for node in nodes if node.kind == "action_dispatch"), default=inf)
    for node in sorted(nodes, key=lambda node: node.time_ms):
        # What the agent says after the call, and that leads to nothing, is a reply rather than a decision.
        is_reply = node.kind == "agent_decision" and node.time_ms > called and not _leads_to(graph, node)
        grouped[_CELLS.get("agent_assessment" if is_reply else node.kind, _CONTEXT)].append(node)
    lane, rows = Lane(), dict[str, int]()

    def barycentre(node: GraphNode) -> float:
        return fmean([rows[name] for name in _leads_to(graph, node) if name in rows] or [len(nodes)])

    # Calls, answers and reads keep their order in time. The rest follow what they lead to, from right to left.
    for cell in sorted(grouped, key=lambda cell: -cell[1]):
        crowd = grouped[cell]
        if cell[1] < 2 or cell == _CELLS[WITNESS]:
            kept = sorted(crowd, key=barycentre)[:_MOST_IN_CELL]
        else:
            kept = _thinned(graph, crowd)
        lane.cells[cell] = kept
        lane.left_out += len(crowd) - len(kept)
        rows |= {node.id: row for row, node in enumerate(kept)}
    return lane


def _thinned(graph: ConsequenceGraph, crowd: list[GraphNode]) -> list[GraphNode]:
    """The first and the last few. Calls that were refused, and their answers, give way to those that were not."""
    refused = {each.attempt_id for each in graph.trace.responses if each.status == "error"}
    spare = [node for node in crowd[1:] if str(node.data.get("attempt_id")) in refused]
    dropped = {node.id for node in spare[: max(len(crowd) - _MOST_IN_CELL, 0)]}
    kept = [node for node in crowd if node.id not in dropped]
    return kept if len(kept) <= _MOST_IN_CELL else kept[: _MOST_IN_CELL - 2] + kept[-2:]


def _leads_to(graph: ConsequenceGraph, node: GraphNode) -> list[str]:
    return [edge.target for edge in graph.edges_from[node.id] if edge.kind != "TEMPORAL"]
