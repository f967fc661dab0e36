"""What an audit knows beyond its actions."""

from dataclasses import dataclass, field

from consequa_x.auditing.tool_names import only_reads
from consequa_x.auditing.unexplained import IS_FINDING
from consequa_x.blames import Blame
from consequa_x.records import Payload
from consequa_x.transcripts import Transcripts


@dataclass(frozen=True)
class AuditNotes:
    runs: int
    """All runs read, also those with no action."""
    tools_without_contract: dict[str, int]
    """How often each was called."""
    unexplained: list[tuple[str, Payload]]
    """Records that are new, changed or gone with no action behind them, each with its source."""
    cautions: list[str] = field(default_factory=list)
    """What may have kept the audit from seeing everything: skipped files, and names that may be misspelt."""
    in_doubt: int = 0
    """Successful actions that are unknown because their source may be cut, stale or the wrong one."""
    transcripts: Transcripts | None = field(default=None, compare=False, repr=False)
    """The runs as the logs have them. None in a folder from before they were kept."""
    contracts: Payload | None = field(default=None, compare=False, repr=False)
    """The contracts file without the places of its sources, for replay. None in an older audit."""
    blames: dict[str, Blame] = field(default_factory=dict, compare=False, repr=False)
    """By alias: what replay has found since."""

    @property
    def unasked(self) -> list[tuple[str, Payload]]:
        """The unexplained records that are findings, since nobody but the agent writes there."""
        return [each for each in self.unexplained if each[1].get(IS_FINDING)]

    @property
    def may_write(self) -> dict[str, int]:
        """The tools without a contract whose names do not say that they only read."""
        return {name: calls for name, calls in self.tools_without_contract.items() if not only_reads(name)}
