"""Reading back what a verifier wrote into its evidence. A custom verifier may write anything there."""

from typing import Any, TypeVar

import msgspec

from consequa_x.records import Evidence, Payload, VerificationResult
from consequa_x.verification.context import AttemptNote, RetryBar
from consequa_x.verification.layout import Layout

T = TypeVar("T")


class _Calls(msgspec.Struct, frozen=True):
    attempts: tuple[AttemptNote, ...] = ()
    retry_bar: RetryBar | None = None
    source_in_doubt: bool = False


class Notes(msgspec.Struct, frozen=True):
    """The keys of an evidence's details that explanations and advice act on."""

    layout: Layout | None = None
    """Only the built-in verifiers write it."""
    context: _Calls = _Calls()
    status: str | None = None
    """The state of the part of a composite that the evidence is about."""
    cause: str | None = None
    """Why the state is unknown."""
    matched: tuple[str, ...] | None = None
    """The records on which a satisfied state rests."""
    keys: tuple[bool, ...] = ()
    """After a retry: for each key of the action, whether one of those records carries it."""
    blocks_retry: tuple[str, ...] = msgspec.field(default=(), name="in_sight")
    """Records that forbid a retry."""
    in_other_reads: tuple[str, ...] = ()
    """The same, from readbacks that were verified along with this one."""
    only_late: bool = False
    filtered: bool = False
    """The read could hide a wrong record."""
    acknowledged: bool = False
    """The tool answered success to an update."""
    deletes: bool = False
    """The records that a refused call asked to delete are gone."""
    partly: bool = False
    """Some of an update's values are in place."""
    left_a_trace: bool = False
    """No call answered success, yet one may have written something that is there."""
    inert: bool = False
    """Every attempt was refused, and nothing shows that one changed anything."""

    @property
    def is_audited(self) -> bool:
        """Was this judged by a contracts file?"""
        return self.layout is not None and self.layout.table

    @property
    def took_effect(self) -> bool:
        """Is this a part that holds, and not merely because something must be absent?"""
        return self.status == "satisfied" and self.matched != ()


_NO_NOTES = Notes()


def notes_in(evidence: Evidence) -> Notes:
    """The notes of an evidence. Details that use these keys for something else hold none."""
    return kept_as(evidence._details, Notes) or _NO_NOTES


def differences_in(evidence: Evidence) -> list[Payload]:
    """The values that a built-in verifier found to depart from the contract."""
    noted = evidence._details.get("differences") if "layout" in evidence._details else None
    return [each for each in noted if isinstance(each, dict)] if isinstance(noted, list) else []


def retry_blockers(receipt: VerificationResult) -> list[str]:
    """The records that a receipt itself names, and that forbid a retry."""
    names = list(receipt.effect_ids)
    for notes in map(notes_in, receipt.evidence):
        names += notes.blocks_retry + notes.in_other_reads
    return names


def kept_as(value: Any, kind: type[T]) -> T | None:
    """A value from an evidence's details as `kind`, or None if it is something else."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        return None


def innermost(details: Payload) -> Payload:
    """A part's own details. Those of another program's or a custom verifier's part lie under `details`."""
    while "part_id" in details and isinstance(details.get("details"), dict):
        details = details["details"]
    return details
