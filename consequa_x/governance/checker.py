"""The model checker: a breadth-first walk over every state that a workflow can reach."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from consequa_x.governance.artifacts import Source
from consequa_x.governance.capabilities import CatalogSource, Fault
from consequa_x.governance.intents import Intent
from consequa_x.governance.model import Ending
from consequa_x.governance.policies import Policy, Rule
from consequa_x.governance.state import Key, State, with_value
from consequa_x.governance.verdicts import Breach, Counterexample, Move, Verification
from consequa_x.governance.workflows import VERIFY_THEN_RETRY, Machine, Step, Workflow
from consequa_x.support.text import counted, suggestion

MAX_STATES = 1_000_000

Node = tuple[Step, State, tuple[int, ...], int, bool]
"""A call that is about to be made: its step, the state, the pending liveness rules, the attempt, and whether an
earlier attempt took effect."""


class Transition(NamedTuple):
    """One way in which the call at a node can go."""

    node: int
    ending: Ending | None
    fault: Fault | None
    after: State


def verify_workflow(
    workflow: Source | Workflow,
    policy: Source | Policy,
    capabilities: CatalogSource,
    *,
    intent: Source | Intent | None = None,
    max_states: int = MAX_STATES,
) -> Verification:
    """Explore every branch, loop, event, fault and retry of a workflow. Nothing is imported or called.

    With an `intent`, its goal is checked too. A search that `max_states` cuts short is unknown, not a pass.
    """
    return check(Machine.load(workflow, policy, capabilities, intent), max_states)


def check(machine: Machine, max_states: int = MAX_STATES) -> Verification:
    search = _Search(machine, max_states)
    found = search.loose_edge() or search.explore() or search.unkept_promise()
    doubt = None if found else search.doubt()
    notes = () if found or doubt else tuple(search.notes())
    return Verification(machine.workflow, len(search.nodes), found, doubt, notes)


class _Search:
    def __init__(self, machine: Machine, max_states: int) -> None:
        self.machine, self.model, self.max_states = machine, machine.model, max_states
        self.nodes: list[Node] = []
        self.cut_short = False
        self._numbers: dict[Node, int] = {}
        self._reached_by: list[Transition | None] = []
        self._waiting: list[tuple[Transition, int]] = []
        """The edges on which a liveness rule is pending, each with the node that it leads to."""
        self._ends: dict[State, Transition] = {}
        self._early_end: tuple[Transition, Rule] | None = None
        self._states: set[State] = {self.model.start}

    def loose_edge(self) -> Counterexample | None:
        """An edge that leads nowhere is refused whether or not a run could take it."""
        if not self.machine.loose_edges:
            return None
        edge, steps = self.machine.loose_edges[0], self.machine.steps
        missing = edge["from"] if edge["to"] in steps else edge["to"]
        reason = f"The edge from '{edge['from']}' to '{edge['to']}' leads nowhere: the step '{missing}' is missing."
        self.explore()
        leaving = (number for number, node in enumerate(self.nodes) if node[0].id == edge["from"])
        call = next((next(self._calls(number)) for number in leaving), None)
        name = f"edge:{edge['from']}->{edge['to']}"
        return self._witness("dangling_edge", name, None, reason + suggestion(missing, steps), self._path_to(call))

    def explore(self) -> Counterexample | None:
        """Walk until something is unsafe. Nodes are met in order of their distance, so that path is a shortest."""
        model, nodes, start = self.model, self.nodes, self.model.start
        if broken := model.broken(start, start):
            return self._broken(broken[0], None)
        self._visit((self.machine.first, start, model.still_pending(start), 1, False), None)
        for number, (step, state, pending, attempt, committed) in enumerate(nodes):
            if self.cut_short:
                break
            if attempt == 1 and step.operation.requires and not step.operation.requires(state):
                return self._unready(Transition(number, None, None, state))
            for call in self._calls(number):
                _, ending, fault, after = call
                if after not in self._states or model.kept:
                    self._states.add(after)
                    if broken := model.broken(state, after):
                        return self._broken(broken[0], call)
                if committed and ending and _makes_another_record(step):
                    return self._duplicated(call)
                left = model.still_pending(after, pending) if pending else pending
                if fault is None or (ending and step.on_failure == VERIFY_THEN_RETRY):
                    successors = step.successors(after)
                    for successor in successors:
                        self._visit((successor, after, left, 1, False), call)
                    if not successors:
                        self._end(call, left)
                elif attempt < step.max_attempts:
                    self._visit((step, after, left, attempt + 1, committed or ending is not None), call)
        return None

    def unkept_promise(self) -> Counterexample | None:
        """A path that ends, or goes round for ever, without a liveness rule having held. Or a goal out of reach."""
        found = [self._endless_loop()]
        if self._early_end:
            call, rule = self._early_end
            reason = f"The workflow can end without `{rule.holds.text}`, which '{rule.id}' requires."
            found.insert(0, self._witness("liveness", rule.id, rule.holds.text, reason, self._path_to(call)))
        if shortest := min(filter(None, found), key=lambda each: len(each.path), default=None):
            return shortest
        goal = self.model.goal
        if goal and not self.cut_short and not any(map(goal.holds, self._ends)):
            path = self._path_to(next(iter(self._ends.values()), None))
            return self._witness("goal", goal.id, goal.holds.text, f"No path ends with `{goal.holds.text}`.", path)
        return None

    def doubt(self) -> str | None:
        if self.cut_short:
            return (
                f"The search was cut short at {counted(self.max_states, 'state')}, so the result is unknown. "
                "Raise the bound, or give each counter a `max`."
            )
        return next(self._blunted_rules(), None)

    def notes(self) -> Iterator[str]:
        reached = {node[0] for node in self.nodes}
        for step in self.machine.steps.values():
            if step not in reached:
                yield f"The step '{step.id}' can never run."
            elif step.entry.get("on_failure", step.on_failure) != step.on_failure:
                yield f"The step '{step.id}' has no `outcome` to read back, so it stops at a failure."
            elif step.max_attempts > 1 and not step.capability.faults:
                yield f"The step '{step.id}' retries, but '{step.capability.id}' declares no faults to check that with."
            if step in reached and step.capability.has_side_effects and not step.guards:
                yield f"The step '{step.id}' has side effects, and no guard."
        if not self._ends:
            yield "The workflow never ends."
        set_here = {effect.key.name for step in reached for effect in step.operation.effects}
        if unread := sorted(set_here - self.model.declared.keys()):
            yield f"The policy does not declare, and so cannot restrict: {', '.join(unread)}."

    def _calls(self, number: int) -> Iterator[Transition]:
        step, state, _, _, committed = self.nodes[number]
        capability = step.capability
        repeats = committed and capability.is_idempotent
        for fault in (None, *capability.faults):
            if fault is None or fault is Fault.TIMEOUT_AFTER_COMMIT:
                for ending in step.operation.endings:
                    yield Transition(number, ending, fault, state if repeats else ending.after(state))
            else:
                yield Transition(number, None, fault, state)

    def _visit(self, node: Node, call: Transition | None) -> None:
        number = self._numbers.get(node)
        if number is None:
            number = len(self.nodes)
            if number >= self.max_states:
                self.cut_short = True
                return
            self._numbers[node] = number
            self.nodes.append(node)
            self._reached_by.append(call)
        if node[2] and call:
            self._waiting.append((call, number))

    def _end(self, call: Transition, pending: tuple[int, ...]) -> None:
        self._ends.setdefault(call.after, call)
        if pending and not self._early_end:
            self._early_end = call, self.model.liveness[pending[0]]

    def _endless_loop(self) -> Counterexample | None:
        """The shortest way into a cycle on which a rule stays pending, and once round it."""
        if all(call.node < target for call, target in self._waiting):
            return None
        import networkx as nx  # Slow to import, and most workflows have no loop.

        graph: nx.DiGraph[int] = nx.DiGraph()
        graph.add_edges_from((call.node, target, {"call": call}) for call, target in reversed(self._waiting))
        looping = [min(part) for part in nx.strongly_connected_components(graph) if len(part) > 1]
        entry = min([*looping, *nx.nodes_with_selfloops(graph)], default=None)
        if entry is None:
            return None
        distance = nx.single_source_shortest_path_length(graph, entry)
        last = min((node for node in graph.predecessors(entry) if node in distance), key=distance.__getitem__)
        cycle = nx.utils.pairwise([*nx.shortest_path(graph, entry, last), entry])
        way_in, rule = self._path_to(self._reached_by[entry]), self.model.liveness[self.nodes[entry][2][0]]
        reason = f"The workflow can loop for ever without `{rule.holds.text}`, which '{rule.id}' requires."
        path = way_in + [graph.edges[edge]["call"] for edge in cycle]
        return self._witness("liveness", rule.id, rule.holds.text, reason, path, len(way_in))

    def _blunted_rules(self) -> Iterator[str]:
        """A counter stays at its `max`, which would let an invariant about a higher count pass unseen."""
        for key, ceiling in self._overflows():
            full = [state for state in self._states if state[key.slot] == ceiling]
            for rule in (rule for rule in self.model.invariants if key in rule.holds.reads):
                named = [int(number) for number in re.findall(r"\d{1,15}", rule.holds.text)]
                higher = {key.packed(count + more) for count in (ceiling, *named) for more in (0, 1)}
                probes = (with_value(state, key.slot, count) for state in full for count in higher if count > ceiling)
                if not all(map(rule.holds, probes)):
                    yield f"'{key.name}' can pass its max of {ceiling}, so '{rule.id}' is unknown. Raise the max."

    def _overflows(self) -> Iterator[tuple[Key, float]]:
        for step in self.machine.steps.values():
            for effect in step.operation.effects:
                counts = (node[1][effect.key.slot] + effect.value for node in self.nodes if node[0] is step)
                if effect.ceiling is not None and max(counts, default=effect.ceiling) > effect.ceiling:
                    yield effect.key, effect.ceiling

    def _broken(self, rule: Rule, call: Transition | None) -> Counterexample:
        when = f"after the step '{self.nodes[call.node][0].id}'" if call else "before any step has run"
        reason = f"'{rule.id}' (`{rule.holds.text}`) is broken {when}."
        return self._witness("invariant", rule.id, rule.holds.text, reason, self._path_to(call))

    def _unready(self, call: Transition) -> Counterexample:
        step = self.nodes[call.node][0]
        text = str(step.capability.value["requires"])
        reason = f"The step '{step.id}' can be reached without `{text}`, which its capability requires."
        return self._witness("precondition", f"requires:{step.capability.id}", text, reason, self._path_to(call))

    def _duplicated(self, call: Transition) -> Counterexample:
        step = self.nodes[call.node][0]
        reason = f"The step '{step.id}' can take effect twice. Use `on_failure: {VERIFY_THEN_RETRY}`."
        if step.capability.outcome and not step.capability.outcome.has_deadline:
            reason += " For that, give its outcome a `within`."
        return self._witness("duplicate_effect", f"outcome:{step.id}", None, reason, self._path_to(call))

    def _path_to(self, call: Transition | None) -> list[Transition]:
        path = []
        while call:
            path.append(call)
            call = self._reached_by[call.node]
        return path[::-1]

    def _witness(
        self,
        kind: Breach,
        rule: str,
        text: str | None,
        reason: str,
        path: Sequence[Transition],
        loop: int | None = None,
    ) -> Counterexample:
        state = self.model.snapshot(path[-1].after if path else self.model.start)
        return Counterexample(kind, rule, text, reason, tuple(map(self._move, path)), state, loop)

    def _move(self, call: Transition) -> Move:
        step, state, _, attempt, _ = self.nodes[call.node]
        before, after = self.model.snapshot(state), self.model.snapshot(call.after)
        changes = {name: value for name, value in after.items() if value != before[name]}
        event = call.ending.event if call.ending else None
        return Move(step.id, step.capability.id, attempt, event, call.fault, changes)


def _makes_another_record(step: Step) -> bool:
    capability = step.capability
    return capability.outcome is not None and capability.outcome.creates and not capability.is_idempotent
