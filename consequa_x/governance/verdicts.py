"""What the checker concludes."""

from dataclasses import asdict, dataclass, field
from typing import Literal

from consequa_x.governance.capabilities import Fault
from consequa_x.governance.workflows import Workflow
from consequa_x.records import Payload
from consequa_x.support.display import Displayed
from consequa_x.support.text import counted

Breach = Literal["invariant", "liveness", "precondition", "duplicate_effect", "dangling_edge", "goal"]


@dataclass(frozen=True)
class Move:
    """One call on a path: how it ended, and what it changed."""

    step_id: str
    capability_id: str
    attempt: int
    event: str | None = None
    fault: Fault | None = None
    changes: Payload = field(default_factory=dict)

    def __str__(self) -> str:
        happened = [self.fault.replace("_", " ") if self.fault else self.event or "no event"]
        happened += [
            f"{key} = {str(value).lower() if type(value) is bool else value}" for key, value in self.changes.items()
        ]
        return f"{self.step_id}{' (retry)' if self.attempt > 1 else ''}: {', '.join(happened)}"


@dataclass(frozen=True)
class Counterexample:
    """A shortest path to something that must not happen."""

    kind: Breach
    violated_invariant: str
    """The id of the rule that is broken."""
    condition: str | None
    reason: str
    path: tuple[Move, ...]
    state_at_violation: Payload
    loop_start: int | None = None
    """For an endless path: the position in `path` from which it repeats."""

    @property
    def steps(self) -> list[str]:
        """The step of each call. One that is retried stands twice."""
        return [move.step_id for move in self.path]

    @property
    def events(self) -> list[str]:
        """What the path emitted, with each fault after the event that it hid."""
        return [str(name) for move in self.path for name in (move.event, move.fault) if name]

    def to_dict(self) -> Payload:
        """As JSON values. `step_index` is the position in `steps` of the call that breaks the rule."""
        last = self.path[-1] if self.path else None
        return asdict(self) | {
            "path": [asdict(move) for move in self.path],
            "steps": self.steps,
            "events": self.events,
            "step_index": last and len(self.path) - 1,
            "capability_id": last and last.capability_id,
        }


@dataclass(frozen=True)
class Verification(Displayed):
    """The result of exploring a workflow."""

    workflow: Workflow
    states: int
    """How many were explored."""
    counterexample: Counterexample | None = None
    doubt: str | None = None
    """Why a search that found nothing wrong is still no proof."""
    notes: tuple[str, ...] = ()

    @property
    def status(self) -> str:
        """satisfied, violated or unknown."""
        return "violated" if self.counterexample else "unknown" if self.doubt else "satisfied"

    @property
    def success(self) -> bool:
        """Was every reachable state explored, and found good?"""
        return self.status == "satisfied"

    @property
    def reason(self) -> str:
        """The verdict in a sentence."""
        if self.counterexample:
            return self.counterexample.reason
        return self.doubt or f"Every rule holds in {counted(self.states, 'reachable state')}."

    def to_dict(self) -> Payload:
        """As JSON values."""
        return {
            "workflow_id": self.workflow.id,
            "success": self.success,
            "status": self.status,
            "reason": self.reason,
            "states": self.states,
            "counterexample": self.counterexample and self.counterexample.to_dict(),
            "notes": list(self.notes),
        }
