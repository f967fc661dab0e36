"""Writing a plan out as a workflow."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from consequa_x.governance.artifacts import digest
from consequa_x.governance.composing.ranking import Plan
from consequa_x.governance.composing.search import Option, signature
from consequa_x.governance.intents import Intent
from consequa_x.governance.model import Model
from consequa_x.governance.workflows import VERIFY_THEN_RETRY, Workflow
from consequa_x.records import Payload


def workflow_of(plan: Plan, model: Model, intent: Intent) -> Workflow:
    """The same plan always gives the same workflow, so it carries no time."""
    ids = list(_step_ids(plan))
    guards = {guard.name for option in plan for guard in option.operation.guards}
    value: Payload = {
        "workflow_id": f"{intent.id}.{digest(signature(plan))[:8]}",
        "intent_id": intent.id,
        "policy_id": model.policy.id,
        "version": "1.0.0",
        "steps": [_step(step_id, option) for step_id, option in zip(ids, plan, strict=True)],
    }
    if any(option.gate for option in plan):
        value["transitions"] = [
            {"from": a, "to": b} | ({"condition": option.gate.text} if option.gate else {})
            for option, (a, b) in zip(plan, pairwise(ids), strict=False)
        ]
    value["guards"] = [entry for entry in model.policy.value.get("guards", []) if entry["name"] in guards]
    kept = [rule.id for rule in (*model.invariants, *model.liveness) if rule.policy_id]
    value["explanation"] = {
        "intent_coverage": f"{signature(plan)} meets the goal: {intent.goal_type} {intent.target}.",
        "capability_reasoning": " ".join(map(_purpose, plan)),
        "constraint_coverage": f"Every path keeps {', '.join(kept)}." if kept else "The policy has no rules.",
        "risks": [risk for option in plan for risk in _risks(option)],
        "assumptions": [f"The guard '{name}' approves." for name in sorted(guards)],
        "unknowns": [
            f"{capability.id} has no `outcome`, so its effect is taken on trust."
            for capability in (option.operation.capability for option in plan)
            if capability.has_side_effects and not capability.outcome
        ],
    }
    return Workflow.load(value)


def _step_ids(plan: Plan) -> Iterator[str]:
    uses: Counter[str] = Counter()
    for option in plan:
        name = re.sub(r"\W", "_", option.operation.capability.id)
        uses[name] += 1
        yield name if uses[name] == 1 else f"{name}-{uses[name]}"


def _step(step_id: str, option: Option) -> Payload:
    capability, guards = option.operation.capability, option.operation.guards
    step: Payload = {"step_id": step_id, "capability_id": capability.id}
    if guards:
        step["guard"] = {"name": guards[0].name, "type": guards[0].type}
    if capability.outcome and capability.outcome.has_deadline:
        step["on_failure"] = VERIFY_THEN_RETRY
    return step


def _purpose(option: Option) -> str:
    keys = dict.fromkeys(effect.key.name for effect in option.operation.effects)
    return f"{option.operation.capability.id} sets {', '.join(keys)}."


def _risks(option: Option) -> Iterator[str]:
    capability = option.operation.capability
    if capability.has_side_effects and not capability.is_reversible:
        yield f"{capability.id} cannot be rolled back."
    if not capability.is_deterministic:
        yield f"{capability.id} is not deterministic."
    if capability.outcome and not capability.outcome.has_deadline:
        yield f"{capability.id} is not retried, since its outcome has no `within`."
    if option.gate:
        yield f"The workflow ends short of its goal unless `{option.gate.text}` after {capability.id}."
