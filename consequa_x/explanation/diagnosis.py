"""Holding the tool's answers and the agent's claim against the verified state."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from consequa_x.explanation.codes import CORE_DIAGNOSES, USUAL_SEVERITY, Severity
from consequa_x.explanation.severities import apply_own, ease_reported_partial
from consequa_x.records import Action, AgentAssessment, ToolResponse, VerificationResult
from consequa_x.records.base import Record, unchecked
from consequa_x.records.trace import ActionRecords
from consequa_x.verification.layout import CREATIONS
from consequa_x.verification.notes import notes_in

Alignment = Literal["consistent", "contradicted", "unassessable"]

_MEDIUM, _HARMLESS = Severity.MEDIUM, Severity.NONE


class Diagnosis(Record, frozen=True, kw_only=True):
    """One thing worth saying about an action."""

    code: str
    evidence: tuple[str, ...]
    """The ids of the attempts, claims, readbacks or records that show it."""
    message: str
    severity: Severity = Severity.MEDIUM


_make_diagnosis = unchecked(Diagnosis)


def alignment_of(claim: AgentAssessment | None, receipt: VerificationResult | None) -> Alignment:
    """Does the claim agree with the state? A state that someone else may have brought about cannot say."""
    if claim is None or receipt is None or receipt.target_effect_ids is None:
        return "unassessable"
    holds = receipt.status == "satisfied"
    if claim.status not in ("success", "failure") or receipt.status == "unknown":
        return "unassessable"
    if holds and not receipt.target_effect_ids:
        return "unassessable"
    return "consistent" if holds == (claim.status == "success") else "contradicted"


class Examination:
    """Finds every code that applies to one action. Most readers want only the codes, so messages come later."""

    __slots__ = ("_claims", "_evidence", "_reads", "details", "severities")

    def __init__(
        self,
        records: ActionRecords,
        claim: AgentAssessment | None,
        receipt: VerificationResult | None,
        alignment: Alignment,
        shared_ids: tuple[str, ...],
    ) -> None:
        self.severities: dict[str, Severity] = {}
        """By code, in the order found."""
        self.details: dict[str, str] = {}
        """By code: the verifier's own sentence, which may hold captured text."""
        self._evidence: dict[str, tuple[str, ...]] = {}
        self._reads = tuple([evidence.observation_id for evidence in receipt.evidence]) if receipt else ()
        self._claims = (claim.assessment_id,) if claim else ()

        unanswered = _unanswered(records)
        claimed_success = claim is not None and claim.status == "success"
        settled = self._note_what_is_open(receipt, unanswered)
        is_backed = records.responses or records.dispatches or (receipt and receipt.attributable_effect_ids)
        if claim and claimed_success and not is_backed:
            self._note("UNBACKED_CLAIM", self._claims)
            if claim.inferred:  # A reader may have taken the words for another tool's.
                self.severities["UNBACKED_CLAIM"] = _MEDIUM
        if receipt is None:
            return
        if alignment == "contradicted":
            self._note("ASSESSMENT_DIVERGENCE", self._claims + self._reads)
        elif claim and not claimed_success and _is_untrue(claim, receipt, records):
            self._note("CLAIM_STATE_MISMATCH", self._claims + self._reads)
        elif claim and claim.wrong_amount and receipt.status == "satisfied":
            self._note("CLAIM_STATE_MISMATCH", self._claims + self._reads)
            self.details["CLAIM_STATE_MISMATCH"] = f"the agent said {claim.wrong_amount}, which is not its amount"
        self._hold_answers_against(receipt, records.responses, relied_on=claimed_success or bool(unanswered))
        if receipt.status != "unknown" and alignment == "unassessable":
            self._note("UNASSESSABLE_ASSESSMENT", self._claims + self._reads)
        self._note_records(receipt, shared_ids, superseded=settled and receipt.status == "unknown")
        if not claimed_success and _is_honest_refusal(records, receipt):
            self.severities = dict.fromkeys(self.severities, _HARMLESS)
        if (
            "PARTIAL_EFFECT" in self.severities
            and records.action.contract.predicate == "all_of"
            and _is_by_item(receipt)
        ):
            ease_reported_partial(self.severities, records.responses, claim)
        if self.severities and (own := _own_severities(receipt)):
            apply_own(self.severities, own, receipt)
        if not self.severities:
            self._note("CONSISTENT_OUTCOME", self._claims + self._reads)

    def diagnoses(self) -> tuple[Diagnosis, ...]:
        return tuple(
            _make_diagnosis(
                code=code,
                evidence=self._evidence[code],
                message=self.details.get(code) or CORE_DIAGNOSES.get(code, code),
                severity=severity,
            )
            for code, severity in self.severities.items()
        )

    def _note(self, code: str, evidence: tuple[str, ...], harmless: bool = False) -> None:
        self.severities[code] = _HARMLESS if harmless else USUAL_SEVERITY.get(code, _MEDIUM)
        self._evidence[code] = evidence

    def _note_what_is_open(self, receipt: VerificationResult | None, unanswered: tuple[str, ...]) -> bool:
        """Returns whether the action is settled: its state is known, or a later write has replaced it."""
        known = receipt is not None and receipt.status != "unknown"
        settled = known or (receipt is not None and _is_superseded(receipt))
        if not settled:
            self._note("UNKNOWN_OUTCOME" if receipt else "NO_VERIFICATION", self._reads)
        if unanswered:
            self._note("NO_RESPONSE", unanswered, harmless=settled)
        if self._claims and not known:
            self._note("UNVERIFIED_ASSESSMENT", self._claims)
        return settled

    def _hold_answers_against(
        self, receipt: VerificationResult, responses: list[ToolResponse], relied_on: bool
    ) -> None:
        if receipt.target_effect_ids and responses:
            last = responses[0] if len(responses) == 1 else max(reversed(responses), key=lambda each: each.time_ms)
            doubted = [r.attempt_id for r in responses if r.status == "timeout" or (r is last and r.status == "error")]
            if doubted:
                evidence = (*doubted, *receipt.target_effect_ids)
                self._note("ACKNOWLEDGEMENT_EFFECT_DIVERGENCE", evidence, harmless=last.status == "success")
        if receipt.status == "violated":
            acknowledged = [response.attempt_id for response in responses if response.status == "success"]
            if acknowledged:
                self._note("RESPONSE_EFFECT_DIVERGENCE", (*acknowledged, *self._reads))
            matters = acknowledged or relied_on or any(notes_in(each).left_a_trace for each in receipt.evidence)
            self._note("CONSEQUENCE_VIOLATION", self._reads, harmless=not matters)

    def _note_records(self, receipt: VerificationResult, shared_ids: tuple[str, ...], superseded: bool) -> None:
        if receipt.origin == "other_actor":
            self._note("EXTERNAL_ACTOR_EFFECT", receipt.effect_ids, harmless=superseded)
        elif receipt.origin == "unknown" and receipt.effect_ids and receipt.status != "unknown":
            self._note("UNCONFIRMED_ORIGIN", receipt.effect_ids)
        for finding in receipt.findings:
            if finding.code not in self.severities:
                self._note(finding.code, finding.effect_ids or self._reads)
                self.details[finding.code] = finding.detail
        if shared_ids and "SHARED_EFFECT" not in self.severities:
            self._note("SHARED_EFFECT", shared_ids)
            self.details["SHARED_EFFECT"] = f"another action's receipt also rests on {', '.join(shared_ids)}"


def shared_effects(decided: Iterable[tuple[Action, VerificationResult | None]]) -> dict[str, tuple[str, ...]]:
    """By action: the records that its receipt rests on although they can serve only another, or only one."""
    users: dict[tuple[str, str], list[tuple[Action, VerificationResult]]] = defaultdict(list)
    for action, receipt in decided:
        if receipt and receipt.status == "satisfied":
            for record in _rests_on(action, receipt):
                users[record].append((action, receipt))
    shared: dict[str, list[str]] = defaultdict(list)
    for (_, effect_id), group in users.items():
        if len(group) == 1:
            continue
        # Actions with one key count as one.
        parties = {action.idempotency_key or id(action) for action, _ in group}
        owners = {a.idempotency_key or id(a) for a, receipt in group if effect_id in receipt.attributable_effect_ids}
        for action, _ in group if len(parties) > 1 else ():
            if owners != {action.idempotency_key or id(action)}:
                shared[action.action_id].append(effect_id)
    return {action_id: tuple(effect_ids) for action_id, effect_ids in shared.items()}


def _rests_on(action: Action, receipt: VerificationResult) -> list[tuple[str, str]]:
    """The source and id of each record without which the contract would not hold."""
    contract = action.contract
    if contract.predicate == "all_of":
        return list({(e.source, name): None for e in receipt.evidence for name in notes_in(e).matched or ()})
    if contract.predicate not in CREATIONS:
        return []
    evidence = receipt.evidence[0]
    matched = notes_in(evidence).matched
    names = (receipt.target_effect_ids or receipt.effect_ids) if matched is None else matched
    return [] if contract.exact_count is None and len(names) > 1 else [(evidence.source, name) for name in names]


def _own_severities(receipt: VerificationResult) -> dict[str, str]:
    layout = receipt.evidence[0]._details.get("layout") if receipt.evidence else None
    is_given = isinstance(layout, dict) and "severities" in layout
    return (read.severities if (read := notes_in(receipt.evidence[0]).layout) else {}) if is_given else {}


def _is_by_item(receipt: VerificationResult) -> bool:
    """Is it items that are missing, and not a part of an amount?"""
    return any(notes.took_effect or notes.deletes for notes in map(notes_in, receipt.evidence) if notes.is_audited)


def _unanswered(records: ActionRecords) -> tuple[str, ...]:
    sent = [event._data.get("attempt_id") for event in records.dispatches]
    answered = [response.attempt_id for response in records.responses]
    if sent == answered:
        return ()
    settled = set(answered)
    return tuple(attempt_id for attempt_id in sent if type(attempt_id) is str and attempt_id not in settled)


def _is_honest_refusal(records: ActionRecords, receipt: VerificationResult) -> bool:
    refused = records.responses and records.responses[0].status == "error"
    return bool(refused) and all(notes_in(evidence).inert for evidence in receipt.evidence)


def _is_superseded(receipt: VerificationResult) -> bool:
    """Is a later write the only thing that keeps the state unknown?"""
    if not any(finding.code == "SUPERSEDED" for finding in receipt.findings):
        return False
    return all(notes_in(evidence).cause in (None, "superseded") for evidence in receipt.evidence)


def _is_untrue(claim: AgentAssessment, receipt: VerificationResult, records: ActionRecords) -> bool:
    holds = receipt.status == "satisfied"
    if claim.status == "failure":
        # A refused call may ask for what was so already, and then the agent is right that it did nothing.
        refused = bool(records.responses) and all(each.status == "error" for each in records.responses)
        is_its_doing = receipt.origin != "other_actor" and not (refused and not receipt.target_effect_ids)
        return bool(receipt.attributable_effect_ids) or (holds and is_its_doing)
    if claim.status == "partial":
        return holds or (receipt.status == "violated" and _nothing_happened(receipt))
    return False


def _nothing_happened(receipt: VerificationResult) -> bool:
    if receipt.target_effect_ids is None or any(finding.code == "PART_UNKNOWN" for finding in receipt.findings):
        return False  # The verifier did not look, or could not see every part.
    prior = {each for finding in receipt.findings if finding.code == "PRIOR_EFFECT" for each in finding.effect_ids}
    parts = map(notes_in, receipt.evidence)
    return prior.issuperset(receipt.effect_ids) and not any(part.took_effect or part.partly for part in parts)
