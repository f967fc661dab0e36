"""What a node of the evidence graph is called."""

from consequa_x.explanation.graph import GraphNode
from consequa_x.records import Event, Observation, OutcomeContract, VerificationResult
from consequa_x.support.text import counted
from consequa_x.views.subject import Subject
from consequa_x.views.words import CONTEXT_KINDS, count_wanted

_LETTERS = 15
_TITLES = {**CONTEXT_KINDS, "external_effect": "Effect", "external_observation": "Readback", "verification": "Check"}


def label_of(subject: Subject, node: GraphNode) -> tuple[str, str]:
    """A title and a caption."""
    shown, moment, about = subject.shown, subject.moment(node.time_ms), node.subject
    if isinstance(about, OutcomeContract):
        parts = {"all_of": "all of its parts", "any_of": "any of its parts"}.get(about.predicate)
        return "Contract", parts or f"wants {count_wanted(about.exact_count)}"
    if isinstance(about, VerificationResult):
        return about.status.capitalize(), "verdict" if about is subject.verdict.consequence else "another receipt"
    if isinstance(about, Observation):
        state = counted(len(about._records), "record") + ("" if about.complete else ", partial")
        return "Readback", state if about.available else "unavailable"
    if isinstance(about, dict):
        receipt, effect_id = subject.verdict.consequence, node.cited_as or ""
        whose = "the action's own" if receipt and effect_id in receipt.attributable_effect_ids else "in the source"
        fate = next((each.now for each in subject.story.records if each.row.id == effect_id), "")
        return _ending(subject.record_name(effect_id)), fate or whose
    if node.kind == "action_intent":
        return "Action", shown.name(subject.action.name) or moment
    if node.kind == "action_dispatch":
        return f"Call {subject.run.numbers.get(str(node.data.get('attempt_id')), '')}".strip(), moment or shown.name(
            subject.action.name
        )
    if node.kind == "tool_response":
        number = subject.run.numbers.get(str(node.data.get("attempt_id")))
        return f"Answer to call {number}" if number else "Tool answers", _status(subject, node) or moment
    if node.kind == "agent_assessment":
        return "Agent claims", _status(subject, node) or moment
    data = about._data if isinstance(about, Event) else {}
    title = "Decision" if node.kind == "agent_decision" and "text" not in data else _TITLES[node.kind]
    caption = shown.value(data["text"], "text", 200) * shown.quotes if "text" in data else shown.text(node.id, 200)
    return title, caption or moment


def _ending(name: str) -> str:
    """Ids that are too long for a box differ at their end."""
    return name if len(name) <= _LETTERS else "…" + name[1 - _LETTERS :]


def _status(subject: Subject, node: GraphNode) -> str | None:
    """From the checked record where there is one. An event's own data is free-form, so only known words pass."""
    records = subject.verdict.records
    said = [each.status for each in records.responses if each.attempt_id == node.cited_as]
    claimed = [each.status for each in records.assessments if each.assessment_id == node.cited_as]
    status = next(iter(said if node.kind == "tool_response" else claimed), None) or node.data.get("status")
    return str(status) if status in ("success", "error", "timeout", "failure", "partial", "unknown") else None
