"""The evidence graph: what each verdict rests on. Only an estimated edge says anything about cause."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import msgspec

from consequa_x.errors import ConsequaTypeError, ValidationError
from consequa_x.explanation.action import ActionExplanation, explain_actions
from consequa_x.explanation.diagnosis import Diagnosis
from consequa_x.explanation.graph_readings import Reading, Readings
from consequa_x.records import Event, FrozenDict, Payload, Trace, VerificationResult, thaw
from consequa_x.records.base import Record
from consequa_x.records.payload import freeze
from consequa_x.support.display import Displayed
from consequa_x.support.text import counted
from consequa_x.verification.layout import Layout
from consequa_x.verification.rows import Row

if TYPE_CHECKING:
    import networkx as nx

CONTRACT, OBSERVATION, RECEIPT = "postcondition", "external_observation", "verification"
WITNESS, IDENTITY = "observed_external_effect", "external_effect_identity"
"""The kinds of node besides events, whose kind is their type."""

_NO_DATA = FrozenDict()
_SUPPORTS = frozenset({"RESPONSE", "EFFECT", "CONTRACT", "VERIFICATION"})
_LEADS_TO = _SUPPORTS | {"DEPENDENCY", "ESTIMATED_INFLUENCE"}


class GraphNode(msgspec.Struct, frozen=True):
    """An event, a contract, a readback, a record as one readback shows it, or a receipt."""

    id: str
    kind: str
    time_ms: int
    subject: Record | Payload
    """The trace's record that the node stands for; for an effect, its values."""
    action_id: str | None = None
    """The action that it belongs to, if it is one action's alone."""
    cited_as: str | None = None
    """The id by which a diagnosis names it."""

    def __repr__(self) -> str:
        return f"<GraphNode {self.id!r}: {self.kind}>"

    @property
    def data(self) -> Payload:
        """The subject, as read-only JSON."""
        subject = self.subject
        if isinstance(subject, Event):
            return subject.data
        frozen: Payload = freeze(subject.to_dict() if isinstance(subject, Record) else subject)
        return frozen

    def to_dict(self) -> dict[str, Any]:
        return {"id": self.id, "kind": self.kind, "time_ms": self.time_ms, "data": thaw(self.data)}


class GraphEdge(msgspec.Struct, frozen=True):
    """A relation between two nodes. `basis` says how it is known."""

    source: str
    target: str
    kind: str
    basis: str
    data: Payload = msgspec.field(default_factory=lambda: _NO_DATA)

    def to_dict(self) -> dict[str, Any]:
        return {**msgspec.structs.asdict(self), "data": thaw(self.data)}


class ConsequenceGraph(Displayed):
    """The evidence of one trace, or a part of it."""

    def __init__(self, trace: Trace, nodes: Iterable[GraphNode], edges: Iterable[GraphEdge]) -> None:
        self.trace, self.nodes, self.edges = trace, tuple(nodes), tuple(edges)

    def __repr__(self) -> str:
        return f"<ConsequenceGraph: {counted(len(self.nodes), 'node')}, {counted(len(self.edges), 'edge')}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ConsequenceGraph) and (self.nodes, self.edges) == (other.nodes, other.edges)

    @cached_property
    def networkx(self) -> "nx.MultiDiGraph[str]":
        """The graph for networkx's algorithms. Nodes and edges carry their fields as attributes."""
        import networkx as nx

        graph: nx.MultiDiGraph[str] = nx.MultiDiGraph(trace_id=self.trace.trace_id)
        graph.add_nodes_from((n.id, {"kind": n.kind, "time_ms": n.time_ms, "data": n.data}) for n in self.nodes)
        graph.add_edges_from(
            (e.source, e.target, {"kind": e.kind, "basis": e.basis, "data": e.data}) for e in self.edges
        )
        return graph

    def behind(self, action_id: str | None = None, diagnosis: Diagnosis | str | None = None) -> "ConsequenceGraph":
        """What an action's verdict rests on, with all that led to the action; or only what shows one diagnosis.

        `graph.behind("refund:7", "DUPLICATE_EFFECT")` is the two records, the calls that made them, the
        readback, the contract and the receipt.
        """
        action_id = self.trace.get_action(action_id).action_id
        own = self.nodes_of[action_id]
        if diagnosis is None:
            kept = self._ancestors([node.id for node in own], _LEADS_TO)
        else:
            verdict = self.verdicts[action_id]
            code = diagnosis if isinstance(diagnosis, str) else diagnosis.code
            if code not in verdict.codes:
                raise ValidationError(f"Action '{action_id}' has no diagnosis {code}. It has {verdict.diagnosis}.")
            cited = set(verdict.diagnoses[verdict.codes.index(code)].evidence)
            receipts = [node for node in own if isinstance(node.subject, VerificationResult)]
            # Reads that conflict decide together, by a receipt that is not in the trace.
            deciding = [node for node in receipts if node.subject is verdict.consequence] or receipts
            shown = [node for node in own if node.cited_as in cited or node.kind == CONTRACT]
            kept = self._ancestors([node.id for node in (*deciding, *shown)], _SUPPORTS)
        edges = (edge for name in kept for edge in self.edges_from[name] if edge.target in kept)
        nodes = [self.by_id[name] for name in kept]
        return ConsequenceGraph(self.trace, nodes, (edge for edge in edges if edge.kind != "TEMPORAL"))

    def to_dict(self) -> dict[str, Any]:
        """The graph as JSON values."""
        return {"nodes": [node.to_dict() for node in self.nodes], "edges": [edge.to_dict() for edge in self.edges]}

    @cached_property
    def verdicts(self) -> dict[str, ActionExplanation]:
        """What the graph is evidence for, by action."""
        return {each.action_id: each for each in explain_actions(self.trace)}

    @cached_property
    def by_id(self) -> dict[str, GraphNode]:
        """Each node, by its id."""
        return {node.id: node for node in self.nodes}

    @cached_property
    def nodes_of(self) -> dict[str | None, list[GraphNode]]:
        """The nodes of each action, and under None those that are no one action's."""
        return _grouped(self.nodes, "action_id")

    @cached_property
    def edges_into(self) -> dict[str, list[GraphEdge]]:
        """The edges that end at each node."""
        return _grouped(self.edges, "target")

    @cached_property
    def edges_from(self) -> dict[str, list[GraphEdge]]:
        """The edges that start at each node."""
        return _grouped(self.edges, "source")

    def _ancestors(self, start: list[str], along: frozenset[str]) -> dict[str, None]:
        found, queue = dict.fromkeys(start), list(start)
        for name in queue:
            for edge in self.edges_into[name]:
                if edge.kind in along and edge.source not in found:
                    found[edge.source] = None
                    queue.append(edge.source)
        return found


def _grouped(items: Iterable[Any], field: str) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for item in items:
        groups[getattr(item, field)].append(item)
    return groups


def build_graph(trace: Trace, estimates: Iterable[Any] = ()) -> ConsequenceGraph:
    """The evidence graph of a trace. Each of `estimates`, from replay, adds an edge from its event to its action."""
    if not isinstance(trace, Trace):
        raise ConsequaTypeError(f"build_graph takes a Trace, not {type(trace).__name__}. See Trace.from_json.")
    builder = _Builder(trace)
    builder.add_events()
    builder.add_evidence()
    for estimate in estimates:
        builder.add_estimate(estimate)
    return ConsequenceGraph(trace, builder.nodes.values(), builder.edges)


class _Builder:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.nodes: dict[str, GraphNode] = {}
        self.edges: list[GraphEdge] = []
        self.contracts: dict[str, str] = {}
        self.intents: dict[str, str] = {}
        self.calls: dict[str, dict[str, str]] = {action.action_id: {} for action in trace.actions}
        """The dispatch of each attempt, by action."""

    def add_events(self) -> None:
        events = self.trace.events
        for event in events:
            data, kind = event._data, event.type.value
            action_id = _text(data.get("action_id"))
            action_id = action_id if action_id in self.calls else None
            cited = _text(data.get("assessment_id", event.id) if kind == "agent_assessment" else data.get("attempt_id"))
            self.nodes[event.id] = GraphNode(event.id, kind, event.time_ms, event, action_id, cited)
            for parent in event.parent_ids:
                self._link(parent, event.id, "DEPENDENCY", "declared_trace_dependency")
            if action_id and kind == "action_intent":
                self.intents.setdefault(action_id, event.id)
            elif action_id and kind == "action_dispatch":
                self.calls[action_id][cited or event.id] = event.id
        for earlier, later in pairwise(sorted(events, key=lambda event: event.time_ms)):
            self._link(earlier.id, later.id, "TEMPORAL", "captured_order")
        self._add_answers_and_claims()

    def _add_answers_and_claims(self) -> None:
        """A trace that was put together by hand may have these records without their events."""
        noted = {(node.kind, node.action_id, node.cited_as): node.id for node in self.nodes.values()}
        for response in self.trace.responses:
            names = response.action_id, response.attempt_id
            node_id = noted.get(("tool_response", *names)) or self._add(
                f"response:{response.attempt_id}", "tool_response", response.time_ms, response, *names
            )
            if call := self.calls[response.action_id].get(response.attempt_id):
                self._link(call, node_id, "RESPONSE", "captured_attempt_identity")
        for claim in self.trace.assessments:
            names = claim.action_id, claim.assessment_id
            if ("agent_assessment", *names) not in noted:
                node_id = self._add(f"assessment:{names[1]}", "agent_assessment", claim.time_ms, claim, *names)
                for event_id in claim.evidence_event_ids:
                    self._link(event_id, node_id, "DEPENDENCY", "declared_trace_dependency")

    def add_evidence(self) -> None:
        trace, readings = self.trace, Readings.of_trace(self.trace)
        for action in trace.actions:
            name, contract = action.action_id, action.contract
            node_id = f"contract:{contract.contract_id}"
            self.contracts[name] = self._add(node_id, CONTRACT, action.registered_at_ms, contract, name)
        read_by = [(receipt, readings.of(receipt)) for receipt in trace.verifications]
        reads, witnesses = self._add_readbacks(readings, [each for _, found in read_by for each in found])

        origins: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for number, (receipt, found) in enumerate(read_by):
            name, own = receipt.action_id, set(receipt.attributable_effect_ids)
            node_id = f"verification:{receipt.contract_id}:{number}"
            node_id = self._add(node_id, RECEIPT, receipt.observed_at_ms, receipt, name)
            self._link(self.contracts[name], node_id, "CONTRACT", "declared_predicate")
            bases = {}
            for reading in found:
                read = reading.observation
                bases[reads[read.observation_id]] = "read_only_verifier"
                for row in reading.rows:
                    if witness := witnesses[read.source, row.id].get(read.observation_id):
                        bases[witness] = "predicate_evidence"
                for row in (*reading.rows, *reading.uncounted):
                    if maker := self._maker(name, row, reading.layout, row.id in own):
                        origins[read.source, row.id][name] = maker
            for source, basis in bases.items():
                self._link(source, node_id, "VERIFICATION", basis)
        for record, makers in origins.items():
            for maker in makers.values():
                for witness in witnesses[record].values():
                    self._link(maker, witness, "EFFECT", "provider_origin_metadata")

    def _add_readbacks(
        self, readings: Readings, used: list[Reading]
    ) -> tuple[dict[str, str], dict[tuple[str, str], dict[str, str]]]:
        """Returns the node of each readback; and, by source and record id, its witness in each readback."""
        layouts = {each.observation.source: each.layout for each in used}
        own_layouts = {each.observation.observation_id: each.layout for each in used}
        sightings: dict[tuple[str, str], list[tuple[str, int, Row]]] = {
            (each.observation.source, row.id): [] for each in used for row in (*each.rows, *each.uncounted)
        }
        reads = {}
        for read in self.trace.observations:
            name = read.observation_id
            reads[name] = self._add(f"observation:{name}", OBSERVATION, read.observed_at_ms, read, None, name)
            if read.source in layouts:
                for row in readings.rows_by_id(read, own_layouts.get(name, layouts[read.source])).values():
                    if (read.source, row.id) in sightings:
                        sightings[read.source, row.id].append((name, read.observed_at_ms, row))

        witnesses: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        clocked = self.trace.time_base != "steps"
        for (source, effect_id), seen in sightings.items():
            found = witnesses[source, effect_id]
            for name, read_at, row in seen:
                node_id = f"effect-witness:{name}:{effect_id}:0" if len(seen) > 1 else f"effect:{effect_id}"
                time_ms = row.committed if clocked and row.committed is not None else read_at
                values = {**row.values, "witness_observation_id": name}
                found[name] = self._add(node_id, WITNESS, time_ms, values, None, effect_id)
                self._link(found[name], reads[name], "OBSERVATION", "readback_record")
            if len(seen) > 1:
                values = {"effect_id": effect_id, "witness_node_ids": list(found.values())}
                identity = self._add(f"effect:{effect_id}", IDENTITY, seen[0][1], values)
                for witness in found.values():
                    self._link(witness, identity, "IDENTITY", "readback_effect_identifier")
        return reads, witnesses

    def _maker(self, action_id: str, row: Row, layout: Layout | None, own: bool) -> str | None:
        """The call that a record names. Else, for an own record, the only call or the action as a whole."""
        calls = self.calls[action_id]
        named = calls.get(str(row.values.get(layout.attempt_field if layout else "attempt_id")))
        if named or not own:
            return named
        return next(iter(calls.values())) if len(calls) == 1 else self._action_node(action_id)

    def add_estimate(self, estimate: Any) -> None:
        if estimate.event_id is None:
            return
        if estimate.event_id not in self.nodes:
            raise ValidationError(f"An estimate names the event '{estimate.event_id}', which this trace lacks.")
        target = self._action_node(self.trace.get_action(estimate.action_id).action_id)
        edge = GraphEdge(estimate.event_id, target, "ESTIMATED_INFLUENCE", estimate.method, freeze(estimate.to_dict()))
        self.edges.append(edge)

    def _action_node(self, action_id: str) -> str:
        return self.intents.get(action_id) or self.contracts[action_id]

    def _add(self, name: str, kind: str, time_ms: int, subject: Record | Payload, *ids: str | None) -> str:
        """Returns the node's id, which is not `name` if an event, or another source's record, has taken that."""
        while name in self.nodes:
            name += f"#{len(self.nodes)}"
        self.nodes[name] = GraphNode(name, kind, time_ms, subject, *ids)
        return name

    def _link(self, source: str, target: str, kind: str, basis: str) -> None:
        self.edges.append(GraphEdge(source, target, kind, basis, _NO_DATA))


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None
