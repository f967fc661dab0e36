"""The receipt of a call that took a list, told by its items: `2 of 4 items took effect, but not T5 and T7`."""

from collections.abc import Sequence

from msgspec.structs import replace

from consequa_x.records import OutcomeContract, VerificationResult
from consequa_x.support.text import counted
from consequa_x.verification.contracts import leaves_of
from consequa_x.verification.notes import notes_in
from consequa_x.verification.verdict import make_finding
from consequa_x.verification.wording import show

_TOLD_BY_ITEM = frozenset(
    {"PART_VIOLATED", "PART_UNKNOWN", "DUPLICATE_EFFECT", "EXCESS_EFFECTS", "PARAMETER_MISMATCH", "WRONG_TARGET"}
)
_MOST_NAMED, _MOST_EXPLAINED = 20, 2


def told_by_item(
    whole: VerificationResult, parts: Sequence[OutcomeContract], receipts: Sequence[VerificationResult]
) -> VerificationResult:
    if whole.status == "satisfied":
        reason = f"all {len(parts):,} items took effect"
    else:
        names, done = _names(parts, receipts), sum(_took_effect(each) or _overshot(each) for each in receipts)
        telling = [(name, each) for name, each in zip(names, receipts, strict=True) if each.status == whole.status]
        listed = ", ".join(name for name, _ in telling[:_MOST_NAMED])
        listed += f" and {len(telling) - _MOST_NAMED:,} more" if len(telling) > _MOST_NAMED else ""
        reasons = "; ".join(f"{name}: {each.reason}" for name, each in telling[:_MOST_EXPLAINED])
        verb = (
            "took effect" if all(each.status != "unknown" or _took_effect(each) for each in receipts) else "confirmed"
        )
        fate = "not as asked" if whole.status == "violated" else "not settled"
        reason = f"{done or 'none'} of {counted(len(parts), 'item')} {verb}; {fate}: {listed}. {reasons}"
    # What parts say of themselves would repeat that for every item.
    findings = [
        replace(each, detail=reason) if each.code in _TOLD_BY_ITEM and whole.status != "satisfied" else each
        for each in whole.findings
    ]
    is_short = any(each.status == "violated" and not _overshot(each) for each in receipts)
    if is_short and any(map(_took_effect, receipts)):
        others = [each for each in findings if each.code != "PARTIAL_EFFECT"]
        findings = [make_finding(code="PARTIAL_EFFECT", effect_ids=whole.effect_ids, detail=reason), *others]
    return replace(whole, reason=reason, findings=tuple(findings))


def _took_effect(receipt: VerificationResult) -> bool:
    """A tool that reports one item as failed counts as having refused, which leaves its deletions unproven."""
    notes = [notes_in(each) for each in receipt.evidence]
    is_gone = all(each.cause == "absent_anyway" and each.deletes for each in notes)
    return receipt.status == "satisfied" or is_gone


def _overshot(receipt: VerificationResult) -> bool:
    return any(each.code in ("DUPLICATE_EFFECT", "EXCESS_EFFECTS", "LATE_EFFECT") for each in receipt.findings)


def _names(parts: Sequence[OutcomeContract], receipts: Sequence[VerificationResult]) -> list[str]:
    """Each item, by the values in which it differs from the others. Those of `where` come first."""
    expected = [next(leaves_of(part))._expected for part in parts]
    layout = notes_in(receipts[0].evidence[0]).layout
    columns = [name for name in expected[0] if any(each.get(name) != expected[0][name] for each in expected)]
    columns = [name for name in columns if layout and name in layout.scope_set] or columns[:1]
    return ["/".join(show(each.get(name)) for name in columns) or f"item {n}" for n, each in enumerate(expected, 1)]
