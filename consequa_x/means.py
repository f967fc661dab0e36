"""What an audit is given apart from its logs and contracts, with a state or without."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from consequa_x.errors import ConsequaTypeError
from consequa_x.support.files import StrPath

if TYPE_CHECKING:
    from consequa_x.auditing.claims.questions import ClaimReader
    from consequa_x.auditing.sources import InMemorySource


@dataclass(frozen=True, kw_only=True)
class Means:
    """`audit` says what each is."""

    sources: "Mapping[str, InMemorySource]" = field(default_factory=dict)
    claim_reader: "ClaimReader | None" = None
    workers: int | None = None
    scheduler: str | None = None
    scratch: StrPath | None = None

    def __post_init__(self) -> None:
        if self.claim_reader is not None and not callable(self.claim_reader):
            raise ConsequaTypeError("claim_reader must be a function, or an EndpointClaimReader.")

    @property
    def where(self) -> tuple[int | None, str | None, StrPath | None]:
        """The workers, the scheduler and the scratch folder. A claim reader stays in this process unless told."""
        is_alone = self.claim_reader is not None and not (self.workers or self.scheduler)
        return 1 if is_alone else self.workers, self.scheduler, self.scratch
