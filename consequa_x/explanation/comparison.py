"""`compare`: what differs between two traces, action by action."""

from typing import Any

import msgspec

from consequa_x.errors import ConsequaTypeError
from consequa_x.explanation.action import ActionExplanation
from consequa_x.explanation.explanations import explain
from consequa_x.records import Trace
from consequa_x.support.display import Displayed
from consequa_x.support.jsontext import parse_json, pretty_json
from consequa_x.support.text import counted, printable

Value = str | list[str] | None


class ActionChange(msgspec.Struct, frozen=True):
    """One aspect in which an action differs."""

    action_id: str
    aspect: str
    """contract, responses, assessment, state, origin, alignment or diagnoses."""
    left: Value
    right: Value


class Comparison(msgspec.Struct, Displayed, frozen=True, kw_only=True):
    """The differences between two traces, whose actions are paired by id."""

    left_trace_id: str
    right_trace_id: str
    only_left: tuple[str, ...] = ()
    only_right: tuple[str, ...] = ()
    changes: tuple[ActionChange, ...] = ()

    def __repr__(self) -> str:
        differences = counted(len(self.only_left) + len(self.only_right) + len(self.changes), "difference")
        return f"<Comparison of {self.left_trace_id!r} and {self.right_trace_id!r}: {differences}>"

    @property
    def same(self) -> bool:
        """Whether nothing differs."""
        return not (self.only_left or self.only_right or self.changes)

    def to_dict(self) -> dict[str, Any]:
        """The comparison as JSON values."""
        return {**parse_json(msgspec.json.encode(self)), "same": self.same}

    def to_json(self) -> str:
        """The comparison as indented JSON."""
        return pretty_json(self.to_dict())

    def to_text(self) -> str:
        """The comparison for a terminal."""
        lines = [f"Left: {self.left_trace_id}. Right: {self.right_trace_id}."]
        lines += [f"Only in left: {action_id}" for action_id in self.only_left]
        lines += [f"Only in right: {action_id}" for action_id in self.only_right]
        lines += [f"{c.action_id}: {c.aspect} {_shown(c.left)} -> {_shown(c.right)}" for c in self.changes]
        return "\n".join(map(printable, [*lines, "No differences."] if self.same else lines))


def compare(left: Trace, right: Trace) -> Comparison:
    """Compare the contract, responses, claim, state, origin, alignment and codes of each action."""
    if not (isinstance(left, Trace) and isinstance(right, Trace)):
        raise ConsequaTypeError("compare takes two Trace records. See Trace.from_json.")
    lefts, rights = ({action.action_id: action for action in explain(trace).actions} for trace in (left, right))
    return Comparison(
        left_trace_id=left.trace_id,
        right_trace_id=right.trace_id,
        only_left=tuple(action_id for action_id in lefts if action_id not in rights),
        only_right=tuple(action_id for action_id in rights if action_id not in lefts),
        changes=tuple(change for name in lefts if name in rights for change in _changes(lefts[name], rights[name])),
    )


def _changes(left: ActionExplanation, right: ActionExplanation) -> list[ActionChange]:
    changes = []
    if _typed(left.records.action.contract.to_dict()) != _typed(right.records.action.contract.to_dict()):
        # The terms themselves are captured values, which a comparison does not disclose.
        changes.append(ActionChange(left.action_id, "contract", "declared", "changed"))
    for (aspect, before), after in zip(_aspects(left).items(), _aspects(right).values(), strict=True):
        reordered = aspect == "diagnoses" and set(left.codes) == set(right.codes)
        if before != after and not reordered:
            changes.append(ActionChange(left.action_id, aspect, before, after))
    return changes


def _aspects(action: ActionExplanation) -> dict[str, Value]:
    return {
        "responses": [response.status.value for response in action.records.responses],
        "assessment": action.claim,
        "state": action.state,
        "origin": action.origin.value if action.consequence else "unverified",
        "alignment": action.assessment_alignment,
        "diagnoses": list(action.codes),
    }


def _typed(value: Any) -> Any:
    """A value under whose equality `true` is not `1`, while `900.0` is still `900`."""
    if isinstance(value, dict):
        return {key: _typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item) for item in value]
    return isinstance(value, bool), value


def _shown(value: Value) -> str:
    return f"[{', '.join(value)}]" if isinstance(value, list) else value or "none"
