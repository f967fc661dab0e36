"""How the verdicts of parts, and of several reads, combine into one."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from consequa_x.records import (
    Evidence,
    Finding,
    OriginStatus,
    OutcomeContract,
    Payload,
    VerificationResult,
    VerificationStatus,
)
from consequa_x.records.base import encode
from consequa_x.verification.contracts import COMPOSITES, ITEMS, contract_parts
from consequa_x.verification.items import told_by_item
from consequa_x.verification.notes import notes_in
from consequa_x.verification.remedies import REMEDIES
from consequa_x.verification.verdict import make_evidence, make_finding, make_receipt

_SATISFIED, _VIOLATED, _UNKNOWN = VerificationStatus


def deciding_receipt(receipts: Sequence[VerificationResult]) -> VerificationResult:
    """The conclusive receipt with the freshest watermark, in whatever order they arrived.

    Receipts that conflict at that watermark give a new one, which is unknown.
    """
    if len(receipts) == 1:
        return receipts[0]
    weights = [(_weight(receipt), _watermarks(receipt)) for receipt in receipts]
    most = max(weights)
    contenders = [receipt for receipt, weight in zip(receipts, weights, strict=True) if weight == most]
    if len({receipt.status for receipt in contenders}) == 1:
        return max(contenders, key=lambda r: (len(r.findings), len(r.effect_ids), r.observed_at_ms, encode(r)))

    return _conflict(contenders)


def with_other_reads(receipt: VerificationResult, seen: Iterable[str]) -> VerificationResult:
    """A record seen in any read stays in sight, although only one read decides."""
    if not (names := sorted(set(seen))):
        return receipt
    first, *others = receipt.evidence
    return replace(receipt, evidence=(_with_details(first, first._details | {"in_other_reads": names}), *others))


def _conflict(receipts: Sequence[VerificationResult]) -> VerificationResult:
    evidence = {encode(each): each for receipt in receipts for each in receipt.evidence}
    return make_receipt(
        action_id=receipts[0].action_id,
        contract_id=receipts[0].contract_id,
        status=_UNKNOWN,
        observed_at_ms=max(receipt.observed_at_ms for receipt in receipts),
        evidence=tuple(_with_details(e, e._details | {"cause": "conflict"}) for _, e in sorted(evidence.items())),
        reason=f"reads with the same watermark disagree. {REMEDIES['conflict']}",
    )


def _with_details(evidence: Evidence, details: Payload) -> Evidence:
    return make_evidence(
        observation_id=evidence.observation_id, source=evidence.source, as_of_ms=evidence.as_of_ms, details=details
    )


def _weight(receipt: VerificationResult) -> int:
    """An outage erases nothing: not a conclusion, nor the tie that a full read showed, nor another finding."""
    if receipt.status != _UNKNOWN:
        return 3
    codes = {finding.code for finding in receipt.findings} - {"PART_UNKNOWN"}
    return 2 if codes & {"SHARED_EFFECT", "SUPERSEDED"} else 1 if codes else 0


def _watermarks(receipt: VerificationResult) -> tuple[int, int]:
    marks = [evidence.as_of_ms for evidence in receipt.evidence]
    return min(marks), max(marks)


def combine(contract: OutcomeContract, judged: Mapping[str, VerificationResult]) -> VerificationResult | None:
    """The receipt of a contract, from those of its parts by id. None if no part was read."""
    if contract.contract_id in judged or contract.predicate not in COMPOSITES:
        return judged.get(contract.contract_id)
    parts = contract_parts(contract)
    by_part = {part.contract_id: combine(part, judged) for part in parts}
    receipts = [receipt for receipt in by_part.values() if receipt]
    if not receipts:
        return None
    statuses = [receipt.status if receipt else _UNKNOWN for receipt in by_part.values()]
    needs_all = contract.predicate == "all_of"
    decisive, otherwise = (_VIOLATED, _SATISFIED) if needs_all else (_SATISFIED, _VIOLATED)
    status = decisive if decisive in statuses else _UNKNOWN if _UNKNOWN in statuses else otherwise

    own = _union(receipt.attributable_effect_ids for receipt in receipts)
    origins = {receipt.origin for receipt in receipts if receipt.effect_ids}
    origin = OriginStatus.OTHER_ACTOR if origins == {"other_actor"} else OriginStatus.UNKNOWN
    telling = [name for name, each in zip(by_part, statuses, strict=True) if each == status]
    first_with: dict[str, str] = {}
    for name in telling:
        first_with.setdefault(_reason(by_part[name]), name)
    whole = make_receipt(
        action_id=receipts[0].action_id,
        contract_id=contract.contract_id,
        status=status,
        observed_at_ms=max(receipt.observed_at_ms for receipt in receipts),
        evidence=tuple(_as_part(evidence, receipt) for receipt in receipts for evidence in receipt.evidence),
        origin=OriginStatus.CONFIRMED if own else origin,
        effect_ids=_union(receipt.effect_ids for receipt in receipts),
        attributable_effect_ids=own,
        target_effect_ids=None if status == _UNKNOWN else _targets(parts, by_part, needs_all),
        findings=_findings(by_part, status, needs_all),
        reason="; ".join(f"{name}: {reason}" for reason, name in first_with.items()),
    )
    return (
        told_by_item(whole, parts, receipts) if ITEMS in contract._expected and len(receipts) == len(parts) else whole
    )


def _as_part(evidence: Evidence, part: VerificationResult) -> Evidence:
    """A part's evidence as its composite keeps it. A custom verifier's details stay apart from our keys."""
    details = evidence._details
    if "part_id" in details and any(key in details for key in ("layout", "details")):
        return evidence  # It is about a part of this part.
    label = {"part_id": part.contract_id, "status": str(part.status), "origin": str(part.origin), "reason": part.reason}
    is_built_in = notes_in(evidence).layout is not None
    return _with_details(evidence, details | label if is_built_in else label | {"details": details})


def _reason(receipt: VerificationResult | None) -> str:
    return receipt.reason if receipt else "there is no readback for this part. Read its source."


def _targets(
    parts: Sequence[OutcomeContract], by_part: dict[str, VerificationResult | None], needs_all: bool
) -> tuple[str, ...] | None:
    known = [receipt for receipt in by_part.values() if receipt and receipt.status != _UNKNOWN]
    if any(receipt.target_effect_ids is None for receipt in known):
        return None
    if not needs_all:
        return _union(receipt.target_effect_ids or () for receipt in known if receipt.status == _SATISFIED)
    receipts = [by_part[part.contract_id] for part in parts if part.exact_count != 0]
    targets = [(receipt.target_effect_ids or ()) if receipt else () for receipt in receipts]
    return _union(targets) if all(targets) else ()


def _findings(
    by_part: dict[str, VerificationResult | None], status: VerificationStatus, needs_all: bool
) -> tuple[Finding, ...]:
    found: dict[str, list[tuple[tuple[str, ...], str]]] = {}

    def note(code: str, effect_ids: tuple[str, ...], detail: str) -> None:
        found.setdefault(code, []).append((effect_ids, detail))

    left_out = set() if status == _VIOLATED else {"PRIOR_EFFECT"}
    if needs_all and not all(map(_repeats_if_it_creates, by_part.values())):
        left_out.add("REPEATED_EFFECT")
    for name, receipt in by_part.items():
        if receipt is None or receipt.status == _UNKNOWN:
            note("PART_UNKNOWN", (), f"{name}: {_reason(receipt)}")
        elif receipt.status == _VIOLATED:
            note("PART_VIOLATED", receipt.effect_ids, f"{name}: {receipt.reason}")
        if receipt is None:
            continue
        if receipt.origin == "other_actor":
            note("PART_OTHER_ACTOR", receipt.effect_ids, f"{name}: someone else made the record")
        for finding in receipt.findings:
            if finding.code not in left_out:
                note(finding.code, finding.effect_ids, f"{name}: {finding.detail}")
    done = {name: r for name, r in by_part.items() if r and r.status == _SATISFIED and r.effect_ids}
    if not needs_all and len(done) > 1 and (code := _code_for_several(list(done.values()))):
        effect_ids = _union(receipt.effect_ids for receipt in done.values())
        note(code, effect_ids, f"one alternative was enough, but {' and '.join(done)} happened")
    return tuple(
        make_finding(code=code, effect_ids=_union(ids for ids, _ in notes), detail="; ".join(d for _, d in notes))
        for code, notes in found.items()
    )


def _code_for_several(done: list[VerificationResult]) -> str | None:
    """Several alternatives hold. One call may show its record in two sources, but the ids of two calls may collide."""
    parts = [notes_in(each) for receipt in done for each in receipt.evidence]
    keys, *other_keys = {part.keys for part in parts}
    have_one_key = keys.count(True) == 1 and not other_keys
    if len(parts[0].context.attempts) < 2 or (have_one_key and len(keys) > 1):
        return "REPEATED_EFFECT" if len({receipt.effect_ids for receipt in done}) > 1 else None
    if len({(receipt.evidence[0].source, receipt.effect_ids) for receipt in done}) == 1:
        return None
    made_twice = not have_one_key and all(part.is_audited and part.matched for part in parts)
    return "DUPLICATE_EFFECT" if made_twice else "REPEATED_EFFECT"


def _repeats_if_it_creates(part: VerificationResult | None) -> bool:
    """An action with parts repeats another only if all of them do: every transfer may have one equal leg."""
    if part is None or any(finding.code == "REPEATED_EFFECT" for finding in part.findings):
        return True
    return not any(notes_in(evidence).matched for evidence in part.evidence)


def _union(groups: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(groups)))
