"""Whether a retry is safe. It is permitted only when nothing that was read speaks against it."""

import math
from collections.abc import Hashable, Iterable, Sequence

from consequa_x.errors import ConsequaTypeError
from consequa_x.records import Action, RetryAdvice, Trace, VerificationResult
from consequa_x.records.base import Record, encode, unchecked
from consequa_x.records.trace import ActionRecords
from consequa_x.verification.combination import deciding_receipt
from consequa_x.verification.context import AttemptNote
from consequa_x.verification.history import attempts_of
from consequa_x.verification.layout import TABLE_REVISION
from consequa_x.verification.notes import Notes, notes_in, retry_blockers
from consequa_x.verification.predecessor import copies_a_narrow_scope, copies_any_record
from consequa_x.verification.recheck import Rechecker
from consequa_x.verification.remedies import SETTLED_BY_TIME


class RetryDecision(Record, frozen=True, kw_only=True):
    """What to do next, and why. The reason holds no captured text."""

    advice: RetryAdvice
    reason: str
    effect_ids: tuple[str, ...] = ()


_make_decision = unchecked(RetryDecision)
_DO_NOT_RETRY, _WAIT, _ESCALATE, _RETRY_PERMITTED = RetryAdvice

_UNREAD = _WAIT, "Nothing has been read back. Check the system of record first."
_HOLDS = _DO_NOT_RETRY, "The outcome holds. A retry would do it twice."
_UNDONE = _DO_NOT_RETRY, "The action took effect, and was undone later. A retry would overrule whoever undid it."
_UNKNOWN = _WAIT, "The action may have taken effect. Settle that before any retry."
_PART_UNKNOWN = _WAIT, "A part of the action may have taken effect. Settle that part first."
_LATE = _DO_NOT_RETRY, "The action took effect, only late. A retry would do it twice."
_UNANSWERED = _WAIT, "A call is unanswered, and may still take effect."
_NEWER = _WAIT, "A call is newer than the readback. Read the source again."
_IN_SIGHT = _ESCALATE, "A record that this action may have made, or would repeat, is in sight. Have a person look."
_ACCEPTED = _ESCALATE, "The tool accepted the write, and may have done a part of it. Have a person look."
_FILTERED = _ESCALATE, "The read was filtered, and could hide a wrong record. Read by the identifying fields."
_SHORT = _WAIT, "The read was incomplete or short of the horizon. Read the source again."
_SAID_SUCCESS = _ESCALATE, "The tool answered success, so it or the source is being misread. Have a person look."
_UNSETTLED = _ESCALATE, "The action may have taken effect, and waiting will not settle that. Have a person look."
_REPLACED = _ESCALATE, "A later write replaced the result, and a retry would undo that."
_DOUBTED = _ESCALATE, "Successful calls find no record in this source either. Check the source first."
_SAFE = _RETRY_PERMITTED, "A full read past the horizon shows no effect."
_SAFE_WITH_KEY = _RETRY_PERMITTED, f"{_SAFE[1]} Retry with the same idempotency key."
_BARS = {
    "no_clock": (_ESCALATE, "The logs have no clock to say whether the call can still land. Have a person look."),
    "undated_export": (_ESCALATE, "The logs have no clock to show that the export is newer. Have a person look."),
    "early_export": (_WAIT, "The export shows nothing from after the deadline. Audit a newer one, or the database."),
    "newer_call": (_WAIT, "A call with the same key or values is newer than the read. Read the source again."),
    "call_in_flight": (_WAIT, "Another call with the same key or values may still take effect."),
    "record_missing": (_ESCALATE, "The record is not there, and may have been deleted since. Have a person look."),
    "later_call": (_ESCALATE, "Another call may have written the same field since. Have a person look."),
    "edited_since": (_ESCALATE, "The record has been changed since, and a retry may undo that. Have a person look."),
    "other_success": (_ESCALATE, "Another call with the same key or values answered success. Have a person look."),
}

_Ruling = tuple[RetryAdvice, str]


def retry_advice(evidence: VerificationResult | Trace | None, action_id: str | None = None) -> RetryDecision:
    """Say whether to retry an action, from a receipt or a trace. A trace knows more: every read and attempt."""
    if isinstance(evidence, Trace):
        records = evidence.records_of(action_id)
        return advise(deciding_receipt(records.verifications) if records.verifications else None, evidence, records)
    if not isinstance(evidence, VerificationResult | None):
        raise ConsequaTypeError(f"retry_advice takes a receipt or a Trace, not {type(evidence).__name__}.")
    return advise(evidence)


def advise(
    receipt: VerificationResult | None, trace: Trace | None = None, records: ActionRecords | None = None
) -> RetryDecision:
    """The advice that follows from a deciding receipt, and from the rest of its trace if there is one."""
    seen: Sequence[str] = ()
    if receipt is None:
        ruling = _UNREAD
    elif receipt.status == "violated":
        ruling, seen = _on_violation(receipt, _Traced(trace, records) if trace and records else _Alone(receipt))
        if ruling is _SAFE and records and records.action.idempotency_key:
            ruling = _SAFE_WITH_KEY
    elif receipt.status == "satisfied" and any(finding.code == "UNDONE_LATER" for finding in receipt.findings):
        ruling = _UNDONE
    else:
        ruling = _HOLDS if receipt.status == "satisfied" else _on_unknown(receipt) or _UNKNOWN
    effect_ids = tuple(dict.fromkeys(seen)) if seen else receipt.effect_ids if receipt else ()
    return _make_decision(advice=ruling[0], reason=ruling[1], effect_ids=effect_ids)


def _on_unknown(receipt: VerificationResult) -> _Ruling | None:
    """What an audit advises where no later read will settle the state."""
    causes = {part.cause for part in map(notes_in, receipt.evidence) if part.cause and part.is_audited}
    if not causes or causes & SETTLED_BY_TIME:
        return None
    return _REPLACED if causes == {"superseded"} else _UNSETTLED


def _on_violation(receipt: VerificationResult, known: "_Alone | _Traced") -> tuple[_Ruling, Sequence[str]]:
    if receipt.findings and any(finding.code == "PART_UNKNOWN" for finding in receipt.findings):
        return _on_unknown(receipt) or _PART_UNKNOWN, ()
    parts = [notes_in(evidence) for evidence in receipt.evidence]
    if {part.only_late for part in parts if part.status != "satisfied"} == {True}:
        return _LATE, ()
    # An audit knows each call's deadline, and sets a bar while an unanswered one may still land.
    vetted = all(part.layout and part.layout.revision == TABLE_REVISION for part in parts)
    needed_ms = known.watermark_needed(parts, vetted)
    if needed_ms > min([evidence.as_of_ms for evidence in receipt.evidence]):
        return _UNANSWERED if needed_ms == math.inf else _NEWER, ()
    if (seen := known.blocks_retry(parts)) is not None:
        return _IN_SIGHT, seen
    for part, evidence in zip(parts, receipt.evidence, strict=True):
        if part.acknowledged or part.took_effect:
            return _ACCEPTED, ()
        if part.filtered or (part.layout is None and copies_a_narrow_scope(evidence)):
            return _FILTERED, ()
        if part.is_audited and any(note.status == "success" for note in part.context.attempts):
            return _SAID_SUCCESS, ()
        if part.context.source_in_doubt:
            return _DOUBTED, ()
    if bars := [_BARS[part.context.retry_bar] for part in parts if part.context.retry_bar]:
        return min(bars, key=lambda ruling: ruling[0] is _WAIT), ()
    return _SAFE if known.is_read_in_full(receipt, parts) else _SHORT, ()


class _Alone:
    """What one receipt tells. That of another program may copy its read's records and scope."""

    def __init__(self, receipt: VerificationResult) -> None:
        self.receipt = receipt

    def watermark_needed(self, parts: list[Notes], vetted: bool) -> float:
        return _watermark_past((note for part in parts for note in part.context.attempts), vetted)

    def blocks_retry(self, parts: list[Notes]) -> list[str] | None:
        seen = retry_blockers(self.receipt)
        return seen if seen or any(map(copies_any_record, self.receipt.evidence)) else None

    def is_read_in_full(self, receipt: VerificationResult, parts: list[Notes]) -> bool:
        return True  # Taken on trust: the verifier found the contract violated.


class _Traced:
    """What a trace tells of one action."""

    def __init__(self, trace: Trace, records: ActionRecords) -> None:
        self.trace, self.records = trace, records

    def watermark_needed(self, parts: list[Notes], vetted: bool) -> float:
        """Past every call of the action, and of any other with its key or its values: they would do the same."""
        if len(self.trace.actions) == 1:
            return _watermark_past(attempts_of(self.records), vetted)
        kept = vars(self.trace).setdefault("watermarks_needed", {})
        if vetted not in kept:
            kept[vetted] = _watermarks_by_purpose(self.trace, vetted)
        return float(max(kept[vetted][purpose] for purpose in _purposes(self.records.action)))

    def blocks_retry(self, parts: list[Notes]) -> list[str] | None:
        receipts, reads = self.records.verifications, self.trace.observations
        if seen := [name for receipt in receipts for name in retry_blockers(receipt)]:
            return seen
        if all(part.is_audited for part in parts):
            return None  # Each of an audit's receipts has had a second look at its whole read.
        # A built-in verifier's receipt already tells all that its one read shows.
        if len(reads) == 1 and (not reads[0]._records or all(part.layout is not None for part in parts)):
            return None
        return self._rechecker().blocks_retry(receipts)

    def is_read_in_full(self, receipt: VerificationResult, parts: list[Notes]) -> bool:
        """A built-in verifier has seen to this. A custom one may call a contract violated on less."""
        if all(part.layout is not None for part in parts):
            return True
        observations = self.trace.observations
        by_id = self._rechecker().reads if len(observations) > 1 else {observations[0].observation_id: observations[0]}
        reads = [by_id[evidence.observation_id] for evidence in receipt.evidence]
        horizon = self.records.action.contract.horizon_ms
        return all(read.available and read.complete and read.as_of_ms >= horizon for read in reads)

    def _rechecker(self) -> Rechecker:
        """Kept with the trace, so that advice on all of its actions indexes the readbacks once."""
        kept = vars(self.trace)
        if "rechecker" not in kept:
            kept["rechecker"] = Rechecker(self.trace)
        rechecker: Rechecker = kept["rechecker"]
        return rechecker


def _watermark_past(attempts: Iterable[AttemptNote], vetted: bool) -> float:
    """The least watermark of a read that is past these calls. No read is past an unanswered one."""
    needed = 0
    for _, started_ms, status, ended_ms in attempts:
        if status is None and not vetted:
            return math.inf
        needed = max(needed, started_ms + 1, ended_ms or 0)
    return needed


def _watermarks_by_purpose(trace: Trace, vetted: bool) -> dict[Hashable, float]:
    needed: dict[Hashable, float] = {}
    for action in trace.actions:
        watermark = _watermark_past(attempts_of(trace.records_of(action.action_id)), vetted)
        for purpose in _purposes(action):
            needed[purpose] = max(watermark, needed.get(purpose, 0))
    return needed


def _purposes(action: Action) -> list[Hashable]:
    values = action.name, encode(action.contract._expected)
    return [values, action.idempotency_key] if action.idempotency_key else [values]
