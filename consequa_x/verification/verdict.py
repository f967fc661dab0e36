"""A verdict while it is being reached, and its form as a receipt."""

from typing import Any

import msgspec
from msgspec.structs import replace

from consequa_x.records import (
    Evidence,
    Finding,
    Observation,
    OriginStatus,
    Payload,
    VerificationResult,
    VerificationStatus,
)
from consequa_x.records.base import unchecked
from consequa_x.verification.context import NO_CONTEXT, Doubt
from consequa_x.verification.demand import Demand
from consequa_x.verification.remedies import REMEDIES
from consequa_x.verification.rows import Row, id_of
from consequa_x.verification.values import Difference
from consequa_x.verification.wording import show_ids

SATISFIED, VIOLATED, UNKNOWN = VerificationStatus
_CONFIRMED, _OTHER_ACTOR, _UNKNOWN_ORIGIN = OriginStatus

_DOUBTS = {
    "touched": "the record was changed afterwards",
    "unordered": "another call, which may have landed later, asked for that",
    "unplaced": "a later call, whose record is not known, may have done that",
}

make_receipt = unchecked(VerificationResult)
make_evidence = unchecked(Evidence)
make_finding = unchecked(Finding)

# Filling in a copy of a record takes half as long as making one.
_FINDING = make_finding(code="")
_EVIDENCE = make_evidence(observation_id="", source="", as_of_ms=0, details={})
_RECEIPT = make_receipt(action_id="", contract_id="", status=UNKNOWN, observed_at_ms=0, evidence=())


class Verdict(msgspec.Struct):
    """Filled in by the rules for one kind of write."""

    status: VerificationStatus = UNKNOWN
    reason: str = ""
    effects: list[Row] = []
    own: list[Row] = []
    targets: list[Row] = []
    blocks_retry: list[Row] = []
    """Records that forbid a retry."""
    findings: dict[str, tuple[list[Row], str]] = {}
    details: Payload = {}
    """Kept in the evidence. `Notes` describes the keys that are read again."""
    writer_is_known: bool = True
    changed_as_asked: bool = False
    """A record is seen to have been updated or removed as the action asked, and not by someone else."""
    left_a_trace: bool = False
    """Something new or changed is there that the action may have written, if only a part or with wrong values."""
    not_found: bool = False
    """The read has no record that could be the action's, right or wrong."""

    @property
    def cited(self) -> list[Row]:
        """The records that the verdict, or one of its findings, rests on."""
        effects = [] if self.status is UNKNOWN else self.effects
        for rows, _ in self.findings.values():
            effects = effects if rows == effects else effects + rows
        return effects

    def conclude(self, status: VerificationStatus, reason: str) -> None:
        self.status, self.reason = status, reason

    def leave_open(self, cause: str, reason: str) -> None:
        """Unknown, with what would settle it."""
        self.conclude(UNKNOWN, f"{reason}. {REMEDIES[cause]}")
        self.details["cause"] = cause

    def supersede(self, rows: list[Row], reason: str) -> None:
        self.find("SUPERSEDED", rows, reason)
        self.leave_open("superseded", reason)

    def doubt(self, cause: Doubt, what: str) -> None:
        """Unknown, since the write may have failed, or may have been replaced."""
        self.leave_open(cause, f"{what}, but {_DOUBTS[cause]}")

    def find_undoing(self, rows: list[Row]) -> None:
        """A record that is undone is always flagged, although nothing says whether that came in time to matter."""
        self.find("UNDONE_LATER", rows, f"{show_ids(rows)} is undone, and nothing says since when")

    def doubt_undoing(self, cause: Doubt, rows: list[Row]) -> None:
        self.find_undoing(rows)
        self.leave_open(cause, self.findings["UNDONE_LATER"][1])

    def find(self, code: str, rows: list[Row], detail: str) -> None:
        """Note a finding. A code met again gains the rows and keeps its first sentence."""
        self.findings.setdefault(code, ([], detail))[0].extend(rows)

    def note_differences(self, row: Row, differences: list[Difference]) -> None:
        noted: list[Any] = self.details.setdefault("differences", [])
        noted += [{"effect_id": row.id, **msgspec.structs.asdict(each)} for each in differences]

    def receipt(self, demand: Demand, observation: Observation) -> VerificationResult:
        known = self.status is not UNKNOWN
        effects = self.cited if self.findings or not known else self.effects
        effect_ids = _ids(effects)
        findings: tuple[Finding, ...] = ()
        if self.findings:
            for code, (rows, detail) in self.findings.items():
                ids = effect_ids if rows == effects else _ids(rows)
                findings += (replace(_FINDING, code=code, effect_ids=ids, detail=detail),)
        own = self.own
        own_ids = effect_ids if own == effects else _ids(among(effects, own)) if own else ()
        target_ids = None if not known else own_ids if self.targets == own == effects else _ids(self.targets)
        if own_ids:
            origin = _CONFIRMED
        elif effects and self.writer_is_known and all(map(demand.is_foreign, effects)):
            origin = _OTHER_ACTOR
        else:
            origin = _UNKNOWN_ORIGIN
        return replace(
            _RECEIPT,
            action_id=demand.action.action_id,
            contract_id=demand.contract.contract_id,
            status=self.status,
            observed_at_ms=observation.observed_at_ms,
            evidence=(self._evidence(demand, observation),),
            origin=origin,
            effect_ids=effect_ids,
            attributable_effect_ids=own_ids,
            target_effect_ids=target_ids,
            findings=findings,
            reason=self.reason,
        )

    def _evidence(self, demand: Demand, observation: Observation) -> Evidence:
        details = self.details
        details["layout"] = demand.layout.wire
        if demand.context is not NO_CONTEXT:
            details["context"] = msgspec.json.decode(msgspec.json.encode(demand.context))
        if self.blocks_retry:
            details["in_sight"] = [*_ids(self.blocks_retry)]
        return replace(
            _EVIDENCE,
            observation_id=observation.observation_id,
            source=observation.source,
            as_of_ms=observation.as_of_ms,
            details=details,
        )


def among(rows: list[Row], others: list[Row]) -> list[Row]:
    """Those of `rows` that are also in `others`."""
    return list(filter(set(others).__contains__, rows)) if rows and others else []


def _ids(rows: list[Row]) -> tuple[str, ...]:
    if len(rows) < 2:
        return (rows[0].id,) if rows else ()
    return tuple(dict.fromkeys(map(id_of, rows)))
