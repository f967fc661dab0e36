"""What a run is given, and what it gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from consequa_x.governance.running.reports import (
    ExecutionTrace,
    StateReport,
)
from consequa_x.governance.verdicts import Verification
from consequa_x.records import Payload, Trace
from consequa_x.support.display import Displayed
from consequa_x.support.files import StrPath

RUNS_ROOT = ".tm/runs"


class RunOptions(TypedDict, total=False):
    """The keywords that every way of starting a run takes."""

    guard_decisions: Mapping[str, bool]
    """By guard name. A guard with no decision denies."""
    inputs: Mapping[str, Any]
    events: Sequence[str]
    """In a simulation, which of a capability's events it ends in. The default is its first."""
    simulate: bool
    runs_root: StrPath
    max_states: int


@dataclass(frozen=True)
class GovernedRun(Displayed):
    """A run, or the refusal of one: a workflow that does not verify has no trace and no report."""

    verification: Verification
    execution_trace: ExecutionTrace | None = None
    report: StateReport | None = None
    trace: Trace | None = None
    """The ordinary trace, if any step has an `outcome`."""
    folder: Path | None = None
    values: Payload = field(default_factory=dict)
    """The inputs, with the outputs of the steps."""

    @property
    def status(self) -> str:
        """satisfied, violated or unknown; refused if the workflow did not verify."""
        return self.report.status if self.report else "refused"

    @property
    def success(self) -> bool:
        """Did the workflow run to its end, keeping every rule?"""
        return self.status == "satisfied"

    def to_dict(self) -> Payload:
        """The execution trace; for a refusal, the verification."""
        return self.execution_trace.value if self.execution_trace else self.verification.to_dict()
