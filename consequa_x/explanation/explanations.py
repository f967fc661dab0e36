"""`explain`: for each action, what was answered, claimed and verified, and what follows."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from consequa_x.errors import ConsequaTypeError
from consequa_x.explanation.action import ActionExplanation, explain_actions
from consequa_x.explanation.graph import ConsequenceGraph, build_graph
from consequa_x.records import Trace
from consequa_x.support.display import Displayed
from consequa_x.support.text import counted


class TraceExplanation(Displayed):
    """The verdicts on all actions of a trace."""

    def __init__(self, trace: Trace, actions: tuple[ActionExplanation, ...], attribution: tuple[Any, ...]) -> None:
        self.trace, self.trace_id = trace, trace.trace_id
        self.actions = actions
        self.schema_version = trace.schema_version
        self.attribution = attribution
        """Estimates from replay, if any were given. Nothing else here says anything about cause."""

    def __repr__(self) -> str:
        flagged = sum(action.severity in ("high", "medium") for action in self.actions)
        return f"<TraceExplanation {self.trace_id!r}: {counted(len(self.actions), 'action')}, {flagged} flagged>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TraceExplanation) and (self.trace, self.attribution) == (
            other.trace,
            other.attribution,
        )

    @cached_property
    def graph(self) -> ConsequenceGraph:
        """The evidence graph, built when it is first asked for."""
        return build_graph(self.trace, self.attribution)

    @property
    def single_action(self) -> ActionExplanation:
        """The explanation of a trace that has exactly one action."""
        return self.for_action()

    def for_action(self, action_id: str | None = None) -> ActionExplanation:
        """The explanation of one action."""
        if action_id is None and len(self.actions) == 1:
            return self.actions[0]
        return self._by_id[self.trace.get_action(action_id).action_id]

    @cached_property
    def _by_id(self) -> dict[str, ActionExplanation]:
        return {action.action_id: action for action in self.actions}

    def to_dict(self) -> dict[str, Any]:
        """The explanation as JSON values, with its graph."""
        return {
            "trace_id": self.trace_id,
            "schema_version": self.schema_version,
            "actions": [action.to_dict() for action in self.actions],
            "attribution": [estimate.to_dict() for estimate in self.attribution],
            "graph": self.graph.to_dict(),
        }


def explain(trace: Trace, estimates: Iterable[Any] = ()) -> TraceExplanation:
    """Explain every action of a trace from its receipts. `estimates` are effect estimates from replay."""
    if not isinstance(trace, Trace):
        raise ConsequaTypeError(f"explain takes a Trace, not {type(trace).__name__}. See Trace.from_json.")
    return TraceExplanation(trace, explain_actions(trace), tuple(estimates))
