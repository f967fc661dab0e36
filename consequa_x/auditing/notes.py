"""What an audit knows beyond its actions."""

from dataclasses import dataclass, field

from consequa_x.records import Payload
from consequa_x.transcripts import Transcripts


@dataclass(frozen=True)
class AuditNotes:
    runs: int
    """All runs read, also those with no action."""
    tools_without_contract: dict[str, int]
    """How often each was called."""
    unexplained: list[tuple[str, Payload]]
    """New records that no action accounts for, each with its source."""
    cautions: list[str] = field(default_factory=list)
    """What may have kept the audit from seeing everything: skipped files, and names that may be misspelt."""
    in_doubt: int = 0
    """Successful actions that are unknown because their source may be cut, stale or the wrong one."""
    transcripts: Transcripts | None = field(default=None, compare=False, repr=False)
    """The runs as the logs have them. None in a folder from before they were kept."""
    contracts: Payload | None = field(default=None, compare=False, repr=False)
    """The contracts file without the places of its sources, for replay. None in an older audit."""
