"""The verdict on one action."""

from bisect import bisect_right
from typing import Any

from consequa_x.explanation.advice import RetryDecision, advise
from consequa_x.explanation.codes import CORE_DIAGNOSES, SEVERITY_RANK, Severity
from consequa_x.explanation.diagnosis import Alignment, Diagnosis, Examination, alignment_of, shared_effects
from consequa_x.explanation.part_ids import without_part_ids
from consequa_x.explanation.sentences import NEXT_STEP, headline
from consequa_x.records import AgentAssessment, Event, OriginStatus, RetryAdvice, Trace, VerificationResult
from consequa_x.records.enums import CONTEXT_EVENTS
from consequa_x.records.trace import ActionRecords, group_by_action, latest_claim
from consequa_x.support.display import Displayed
from consequa_x.verification.combination import deciding_receipt
from consequa_x.verification.history import attempts_of
from consequa_x.verification.remedies import remedy_for

_TELLING = {code: rank for rank, code in enumerate(CORE_DIAGNOSES)}


class ActionExplanation(Displayed):
    """The verdict on one action. Codes and severity are found at once; sentences when they are read."""

    __slots__ = (
        "_examination",
        "_retry",
        "action_id",
        "agent_assessment",
        "assessment_alignment",
        "codes",
        "consequence",
        "records",
        "severity",
        "trace",
    )

    def __init__(
        self,
        trace: Trace,
        records: ActionRecords,
        receipt: VerificationResult | None,
        shared_ids: tuple[str, ...],
    ) -> None:
        self.trace, self.records = trace, records
        self.action_id = records.action.action_id
        self.consequence = receipt
        """The receipt that decides."""
        self.agent_assessment: AgentAssessment | None = latest_claim(records.assessments)
        self.assessment_alignment: Alignment = alignment_of(self.agent_assessment, receipt)
        self._examination = Examination(records, self.agent_assessment, receipt, self.assessment_alignment, shared_ids)
        severities = self._examination.severities
        self.codes = tuple(severities)
        self.severity: Severity = min(severities.values(), key=SEVERITY_RANK.__getitem__)
        self._retry: RetryDecision | None = None

    def __repr__(self) -> str:
        return f"<ActionExplanation {self.action_id!r}: {self.state}, severity {self.severity}, {self.cause}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ActionExplanation) and self.to_dict() == other.to_dict()

    @property
    def diagnoses(self) -> tuple[Diagnosis, ...]:
        """Each code with its evidence, message and severity."""
        return self._examination.diagnoses()

    @property
    def state(self) -> str:
        """satisfied, violated, unknown, or unverified when there is no receipt."""
        return str(self.consequence.status) if self.consequence else "unverified"

    @property
    def origin(self) -> OriginStatus:
        """Who made the effect."""
        return self.consequence.origin if self.consequence else OriginStatus.UNKNOWN

    @property
    def claim(self) -> str | None:
        """What the agent last claimed."""
        return str(self.agent_assessment.status) if self.agent_assessment else None

    @property
    def response(self) -> str | None:
        """The answer to the last attempt: success, error, timeout or none. None if there was no attempt."""
        if len(self.records.responses) == 1 and "NO_RESPONSE" not in self.codes:
            return str(self.records.responses[0].status)
        last = max(reversed(attempts_of(self.records)), key=lambda note: note.started_ms, default=None)
        return last and str(last.status or "none")

    @property
    def diagnosis(self) -> str:
        """All codes, as one label."""
        return " / ".join(self.codes)

    @property
    def cause(self) -> str:
        """The one code that tells most."""
        if len(self.codes) == 1:
            return self.codes[0]
        worst = [code for code, severity in self._examination.severities.items() if severity is self.severity]
        return min(worst, key=lambda code: _TELLING.get(code, -1))

    @property
    def retry(self) -> RetryDecision:
        """The advice, with its reason and the records behind it."""
        if self._retry is None:
            self._retry = advise(self.consequence, self.trace, self.records)
        return self._retry

    @property
    def advice(self) -> RetryAdvice:
        """Whether a retry is safe."""
        return self.retry.advice

    @property
    def summary(self) -> str:
        """What happened and the next step, with no captured text."""
        contract = self.records.action.contract
        it = "the refund" if contract.predicate == "refund_processed" else "the action"
        state = "absent" if contract.exact_count == 0 and self.state == "satisfied" else self.state
        return f"{headline(self.claim, self.response, state, self.codes, it)} {NEXT_STEP[self.advice]}"

    @property
    def why(self) -> str:
        """The reason, with values: `cabin: expected economy, found business`."""
        return without_part_ids(self._reason(), self.records.action.contract.contract_id)

    def _reason(self) -> str:
        receipt = self.consequence
        if receipt is None:
            unbacked = f"success was claimed with no call of {self.records.action.name}"
            return f"{unbacked if 'UNBACKED_CLAIM' in self.codes else 'nothing was read back'}. {self.settle}"
        reason = receipt.reason or f"the verifier found the contract {receipt.status}"
        if receipt.status == "satisfied" and self.severity != "none":
            if self.claim in ("failure", "partial"):
                reason = (
                    f"the agent reported {'failure' if self.claim == 'failure' else 'partial success'}, but {reason}"
                )
            elif "ACKNOWLEDGEMENT_EFFECT_DIVERGENCE" in self.codes:
                reason = f"a call timed out or failed, but {reason}"
            if receipt.origin == "other_actor":
                reason += ", written by someone else"
        if not self._examination.details:
            return reason
        details = self._examination.details.values()
        more = [each for each in dict.fromkeys(details) if each not in reason and reason not in each]
        return "; ".join([*more, reason] if receipt.status == "unknown" else [reason, *more])

    @property
    def settle(self) -> str | None:
        """What would settle an unknown or unverified action, with no captured text."""
        if self.consequence is None:
            return "Check the system of record for this action."
        if self.consequence.status != "unknown":
            return None
        remedies = (remedy_for(evidence._details.get("cause")) for evidence in self.consequence.evidence)
        return next(filter(None, remedies), "Take a full read of the source, past the contract's horizon.")

    @property
    def recency_candidate_id(self) -> str | None:
        """The last piece of context before the action. A baseline, which says nothing about cause."""
        kept = vars(self.trace)
        if "context_events" not in kept:
            events = (event for event in self.trace.events if event.type in CONTEXT_EVENTS)
            kept["context_events"] = sorted(events, key=_event_time)
        context: list[Event] = kept["context_events"]
        before = bisect_right(context, self.records.action.registered_at_ms, key=_event_time)
        return context[before - 1].id if before else None

    def to_dict(self) -> dict[str, Any]:
        """The explanation as JSON values."""
        retry = self.retry
        return {
            "action_id": self.action_id,
            "state": self.state,
            "origin": self.origin.value,
            "severity": self.severity.value,
            "summary": self.summary,
            "why": self.why,
            "advice": retry.advice.value,
            "advice_reason": retry.reason,
            "assessment_alignment": self.assessment_alignment,
            "codes": list(self.codes),
            "diagnoses": [diagnosis.to_dict() for diagnosis in self.diagnoses],
            "agent_assessment": self.agent_assessment and self.agent_assessment.to_dict(),
            "consequence": self.consequence and self.consequence.to_dict(),
            "recency_candidate_id": self.recency_candidate_id,
        }


def explain_actions(trace: Trace) -> tuple[ActionExplanation, ...]:
    by_action = group_by_action(trace).values()
    receipts = [deciding_receipt(records.verifications) if records.verifications else None for records in by_action]
    shared = shared_effects(zip(trace.actions, receipts, strict=True)) if len(receipts) > 1 else {}
    actions = [
        ActionExplanation(trace, records, receipt, shared.get(records.action.action_id, ()))
        for records, receipt in zip(by_action, receipts, strict=True)
    ]
    return tuple(actions)


def _event_time(event: Event) -> int:
    return event.time_ms
