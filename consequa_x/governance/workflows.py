"""Workflows: steps, and the edges between them."""

from dataclasses import dataclass, field
from itertools import pairwise

from consequa_x.governance.artifacts import Artifact, Source
from consequa_x.governance.capabilities import Capability, CatalogSource, load_catalog
from consequa_x.governance.conditions import Condition
from consequa_x.governance.intents import Intent
from consequa_x.governance.model import Model, Operation
from consequa_x.governance.policies import Guard, Policy
from consequa_x.governance.state import State
from consequa_x.records import Payload
from consequa_x.support.text import suggestion

STOP, RETRY, VERIFY_THEN_RETRY = "stop", "retry", "verify_then_retry"
DEFAULT_ATTEMPTS = 3


class Workflow(Artifact):
    """Steps that run in order, or along `transitions` from the first."""

    kind = "workflow"

    def _check(self) -> None:
        steps = enumerate(self.value["steps"])
        self._require_unique((("steps", index, "step_id"), step["step_id"]) for index, step in steps)


def transitions_of(workflow: Payload) -> list[Payload]:
    """The edges: those that are written, or else one from each step to the next."""
    ids = [step["step_id"] for step in workflow["steps"]]
    return workflow.get("transitions") or [{"from": a, "to": b} for a, b in pairwise(ids)]


@dataclass(eq=False)
class Step:
    """A step, with the operation that it calls and every guard that stands before it."""

    id: str
    entry: Payload
    operation: Operation
    guards: tuple[Guard, ...]
    on_failure: str
    max_attempts: int
    edges: "list[tuple[Condition | None, Step]]" = field(default_factory=list)

    @property
    def capability(self) -> Capability:
        return self.operation.capability

    def successors(self, state: State) -> "list[Step]":
        """The steps that may come next. With none, the workflow ends."""
        return [step for condition, step in self.edges if condition is None or condition(state)]


class Machine:
    """A workflow under a model: what the checker explores and the runtime walks."""

    def __init__(self, workflow: Workflow, model: Model) -> None:
        self.workflow, self.model = workflow, model
        for artifact in filter(None, (model.policy, model.intent)):
            field = f"{artifact.kind}_id"
            if workflow.value.get(field, artifact.id) != artifact.id:
                message = f"this workflow is for '{workflow.value[field]}', but the {artifact.kind} is '{artifact.id}'."
                raise workflow.fault((field,), message)
        self.steps = {entry["step_id"]: self._step(index, entry) for index, entry in enumerate(workflow.value["steps"])}
        self.first = next(iter(self.steps.values()))
        self.loose_edges: list[Payload] = []
        """The transitions that name a step which is not there."""
        for index, edge in enumerate(transitions_of(workflow.value)):
            place = workflow.document.at(("transitions", index, "condition"))
            condition = model.compiler.compile(edge["condition"], place) if "condition" in edge else None
            if edge["from"] in self.steps and edge["to"] in self.steps:
                self.steps[edge["from"]].edges.append((condition, self.steps[edge["to"]]))
            else:
                self.loose_edges.append(edge)

    @classmethod
    def load(
        cls,
        workflow: Source | Workflow,
        policy: Source | Policy,
        capabilities: CatalogSource,
        intent: Source | Intent | None = None,
    ) -> "Machine":
        model = Model(
            [Policy.load(policy)], load_catalog(capabilities), None if intent is None else Intent.load(intent)
        )
        return cls(Workflow.load(workflow), model)

    def _step(self, index: int, entry: Payload) -> Step:
        name, operations = entry["capability_id"], self.model.operations
        if name not in operations:
            message = f"the capability '{name}' was not supplied.{suggestion(name, operations)}"
            raise self.workflow.fault(("steps", index, "capability_id"), message)
        # The policy's guards stand whatever the workflow says. It can only add to them.
        guards = {guard.name: guard for guard in operations[name].guards}
        for guard in self._added_guards(name) + ([Guard.of(entry["guard"])] if "guard" in entry else []):
            guards.setdefault(guard.name, guard)
        on_failure = entry.get("on_failure", STOP)
        if on_failure == VERIFY_THEN_RETRY:
            if outcome := operations[name].capability.outcome:
                outcome.require_deadline(self.workflow.document.at(("steps", index, "on_failure")))
            else:
                on_failure = STOP  # With nothing to read back, no retry is ever shown to be safe.
        attempts = 1 if on_failure == STOP else int(entry.get("max_attempts", DEFAULT_ATTEMPTS))
        return Step(entry["step_id"], entry, operations[name], tuple(guards.values()), on_failure, attempts)

    def _added_guards(self, capability_id: str) -> list[Guard]:
        """A workflow's guard that names no capability covers all, unless a step or the policy says where it stands."""
        placed = {step["guard"]["name"] for step in self.workflow.value["steps"] if "guard" in step}
        placed |= {guard.name for guard in self.model.guards}
        guards = map(Guard.of, self.workflow.value.get("guards", []))
        return [
            each for each in guards if each.covers(capability_id) and (each.required_for or each.name not in placed)
        ]
