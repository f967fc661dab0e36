"""The composer: search, rank, and say why the rest is out."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

from consequa_x.errors import ValidationError
from consequa_x.governance.artifacts import Source
from consequa_x.governance.capabilities import CatalogSource, load_catalog
from consequa_x.governance.composing.costs import WEIGHTS, Tally, modes_in
from consequa_x.governance.composing.ranking import best_plans
from consequa_x.governance.composing.search import MAX_NODES, MAX_STEPS, Graph, Rejection, Search, signature
from consequa_x.governance.composing.writing import workflow_of
from consequa_x.governance.intents import Intent
from consequa_x.governance.model import Model, UnknownGoalError
from consequa_x.governance.policies import Policy
from consequa_x.governance.workflows import Workflow
from consequa_x.records import Payload
from consequa_x.support.display import Displayed

MAX_K = 100


@dataclass(frozen=True)
class Candidate:
    """A plan that the policy permits, with its place in one mode's ranking."""

    mode: str
    rank: int
    signature: str
    workflow: Workflow
    tally: Tally

    @property
    def cost(self) -> float:
        """The sum of the cost terms."""
        return float(self.tally.cost(self.mode))

    def to_dict(self, *, explain: bool = True) -> Payload:
        """As JSON values. `explain` adds how the cost comes about."""
        summary = {"mode": self.mode, "rank": self.rank, "signature": self.signature, "cost": self.cost}
        reasons = {
            "counts": self.tally._asdict(),
            "metrics": {term: float(value) for term, value in self.tally.metrics().items()},
            "weights": WEIGHTS[self.mode],
            "cost_terms": {term: float(value) for term, value in self.tally.terms(self.mode).items()},
        }
        return summary | (reasons if explain else {}) | {"workflow": self.workflow.value}


@dataclass(frozen=True)
class Composition(Displayed):
    """The ranked plans for an intent, mode by mode, and what was rejected."""

    intent_id: str
    candidates: tuple[Candidate, ...]
    rejections: tuple[Rejection, ...]
    exhaustive: bool = True
    """False if a bound cut the search short. The candidates are then sound, but there may be better ones."""

    @property
    def workflow(self) -> Workflow | None:
        """The best plan of the first mode."""
        return self.candidates[0].workflow if self.candidates else None

    def to_dict(self, *, explain: bool = True) -> Payload:
        """As JSON values. Rejections are given with `explain`, and whenever nothing was accepted."""
        result = {
            "intent_id": self.intent_id,
            "workflow": self.workflow and self.workflow.value,
            "candidates": [candidate.to_dict(explain=explain) for candidate in self.candidates],
            "exhaustive": self.exhaustive,
        }
        return result | ({"rejections": list(map(asdict, self.rejections))} if explain or not self.candidates else {})


def compose(
    intent: Source | Intent,
    policy: Source | Policy,
    catalog: CatalogSource,
    *,
    modes: str | Sequence[str] = "conservative",
    k: int = 1,
) -> Composition:
    """Search for workflows that meet the goal and every rule, and keep the `k` cheapest in each mode."""
    modes = modes_in(modes)
    if not 1 <= k <= MAX_K:
        raise ValidationError(f"k is the number of plans to keep, from 1 to {MAX_K}, not {k}.")
    intent = Intent.load(intent)
    try:
        model = Model([Policy.load(policy)], load_catalog(catalog), intent)
    except UnknownGoalError as error:
        missing = Rejection("MISSING_CAPABILITY", str(error), {"condition": intent.target, "needed_by": "goal"})
        return Composition(intent.id, (), (missing,))

    search, graphs = _searched(model)
    candidates = tuple(
        Candidate(mode, rank, signature(plan), workflow_of(plan, model, intent), Tally.of(o.operation for o in plan))
        for mode in modes
        for rank, plan in enumerate(best_plans(graphs, mode, k), 1)
    )
    rejections = [*_missing(search), *search.rejections.values()]
    if not candidates:
        rejections.append(_unsatisfiable(search, intent))
    return Composition(intent.id, candidates, tuple(rejections), search.exhaustive)


def _searched(model: Model) -> tuple[Search, list[Graph]]:
    """Plans that reach the goal whatever the events; failing those, plans that go on only after certain events."""
    search = Search(model, gated=False)
    if search.nothing_to_do or model.broken(model.start, model.start):
        return search, []
    graphs = list(search.graphs())
    if any(any(graph.ends) for graph in graphs) or all(len(each.endings) == 1 for each in model.operations.values()):
        return search, graphs
    search = Search(model, gated=True)
    return search, list(search.graphs())


def _missing(search: Search) -> Iterator[Rejection]:
    model = search.model
    needs = {rule.holds: rule.id for rule in model.liveness} | ({model.goal.holds: "goal"} if model.goal else {})
    needs |= {each.requires: name for name, each in model.operations.items() if each.requires}
    for condition in search.wanted:
        if condition in needs and search.relevance.outlook(condition, model.start).settled is False:
            message = f"Nothing produces `{condition.text}`, which is needed by {needs[condition]}."
            yield Rejection("MISSING_CAPABILITY", message, {"condition": condition.text, "needed_by": needs[condition]})


def _unsatisfiable(search: Search, intent: Intent) -> Rejection:
    model, goal = search.model, f"{intent.goal_type} {intent.target}"
    evidence: Payload = {"goal": intent.value["goal"], "liveness": [rule.id for rule in model.liveness]}
    if broken := model.broken(model.start, model.start):
        rule = broken[0]
        code = "POLICY_INVARIANT_VIOLATION" if rule.policy_id else "UNSATISFIABLE_INTENT"
        message = f"'{rule.id}' (`{rule.holds.text}`) is broken before any step has run."
        return Rejection(code, message, evidence | {"invariant": rule.id, "condition": rule.holds.text, "steps": []})
    if search.nothing_to_do:
        message = f"There is nothing to do: the goal ({goal}) holds with no step, and the policy asks for none."
    elif search.exhaustive:
        message = f"No permitted plan meets the goal ({goal}) and the policy's liveness rules."
    else:
        message = f"No plan for the goal ({goal}) was found within {MAX_STEPS} steps and {MAX_NODES:,} states."
    return Rejection("UNSATISFIABLE_INTENT", message, evidence | {"nothing_to_do": search.nothing_to_do})
