"""The spans of a trace: the run, each action under it, and under each its attempts and receipts."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import sha256

from consequa_x.capture.checks import checked_ms
from consequa_x.errors import ConsequaTypeError, ValidationError
from consequa_x.explanation import ActionExplanation, explain
from consequa_x.records import Action, Payload, ToolResponse, Trace, VerificationResult
from consequa_x.records.base import encode
from consequa_x.verification.context import AttemptNote
from consequa_x.verification.history import attempts_of

TRACE_ATTRIBUTE = "consequa_x.trace"
"""On the root span of an export with payloads: the whole trace, as JSON."""

Attribute = str | int | float | bool | tuple[str, ...]
Attributes = dict[str, Attribute | None]

_LAST_NS = 2**64 - 1


@dataclass
class OutgoingSpan:
    """One span with those under it. Times are nanoseconds since 1970."""

    key: tuple[str, ...]
    """What makes it the same span in every export."""
    name: str
    start_ns: int
    end_ns: int
    attributes: dict[str, Attribute]
    error: str | None = None
    children: list["OutgoingSpan"] = field(default_factory=list)

    def digest(self) -> str:
        return sha256(encode(self.key)).hexdigest()

    def with_descendants(
        self, parent: "OutgoingSpan | None" = None
    ) -> Iterator[tuple["OutgoingSpan", "OutgoingSpan | None"]]:
        """Each span with its parent, parents first."""
        yield self, parent
        for child in self.children:
            yield from child.with_descendants(self)


def root_span(trace: Trace, include_payloads: bool, origin_unix_ms: int | None) -> OutgoingSpan:
    """Without payloads, the only captured text in the spans is the names and ids of the trace's own parts."""
    if not isinstance(trace, Trace):
        raise ConsequaTypeError(f"Expected a Trace, not {type(trace).__name__}.")
    return _Builder(trace, include_payloads, _origin_ms(trace, origin_unix_ms)).root()


def _origin_ms(trace: Trace, given: int | None) -> int:
    if trace.time_base == "unix_ms":
        return 0
    if given is None:
        raise ValidationError(
            f"Trace '{trace.trace_id}' counts {trace.time_base}, but spans need a date. "
            "Say when it began, with --origin-unix-ms or origin_unix_ms."
        )
    return checked_ms(given, "The origin")


class _Builder:
    def __init__(self, trace: Trace, include_payloads: bool, origin_ms: int) -> None:
        self._trace, self._include_payloads, self._origin_ns = trace, include_payloads, origin_ms * 1_000_000
        self._clocked = trace.time_base != "steps"
        # Runs often share an id such as "checkout", so the first action's time helps to tell them apart.
        self._key = (trace.trace_id, str(self._ns(trace.actions[0].registered_at_ms)))

    def root(self) -> OutgoingSpan:
        trace = self._trace
        facts: Attributes = {
            "consequa_x.trace_id": trace.trace_id,
            "consequa_x.schema_version": trace.schema_version,
            "consequa_x.time_base": trace.time_base.value,
            "consequa_x.action_count": len(trace.actions),
        }
        if self._include_payloads:
            facts |= {f"consequa_x.label.{name}": value for name, value in trace.labels.items()}
            facts[TRACE_ATTRIBUTE] = trace.to_json()
        times = [trace.actions[0].registered_at_ms, *(event.time_ms for event in trace.events)]
        actions = [self._action(each) for each in explain(trace).actions]
        return self._span((), f"consequa_x trace {trace.trace_id}", times, facts, actions)

    def _action(self, verdict: ActionExplanation) -> OutgoingSpan:
        records = verdict.records
        action, contract = records.action, records.action.contract
        facts: Attributes = {
            "consequa_x.action_id": action.action_id,
            "consequa_x.action.name": action.name,
            "consequa_x.actor": action.actor,
            "consequa_x.contract.id": contract.contract_id,
            "consequa_x.contract.predicate": contract.predicate,
            "consequa_x.contract.deadline_ms": contract.deadline_ms if self._clocked else None,
            "consequa_x.contract.horizon_ms": contract.horizon_ms if self._clocked else None,
            "consequa_x.verification.status": verdict.state,
            "consequa_x.verification.origin": verdict.origin.value,
            "consequa_x.assessment.status": verdict.claim,
            "consequa_x.assessment.alignment": verdict.assessment_alignment,
            "consequa_x.diagnoses": verdict.codes,
            "consequa_x.severity": verdict.severity.value,
            "consequa_x.advice": verdict.advice.value,
        }
        if self._include_payloads:
            facts["consequa_x.why"] = verdict.why
            facts["consequa_x.idempotency_key"] = action.idempotency_key
            facts["consequa_x.contract.expected"] = encode(contract._expected).decode()
        answers = {response.attempt_id: response for response in records.responses}
        sent = {str(event._data.get("attempt_id")): event._data for event in records.dispatches}
        children = [
            self._attempt(action, note, answers.get(note.attempt_id), sent.get(note.attempt_id, {}))
            for note in attempts_of(records)
        ]
        children += [self._receipt(action, *numbered) for numbered in enumerate(records.verifications)]
        times = [action.registered_at_ms, *(claim.time_ms for claim in records.assessments)]
        return self._span(("action", action.action_id), f"consequa_x action {action.name}", times, facts, children)

    def _attempt(self, action: Action, note: AttemptNote, response: ToolResponse | None, sent: Payload) -> OutgoingSpan:
        status = response.status.value if response else "none"
        error = {"success": None, "error": "tool_error", "timeout": "timeout", "none": "no_response"}[status]
        facts: Attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": action.name,
            "gen_ai.tool.call.id": str(sent.get("call_id") or note.attempt_id),
            "gen_ai.agent.name": action.actor,
            "consequa_x.action_id": action.action_id,
            "consequa_x.attempt_id": note.attempt_id,
            "consequa_x.response.status": status,
            "error.type": error,
        }
        if self._include_payloads:
            facts["gen_ai.tool.call.arguments"] = encode(sent.get("arguments", action._arguments)).decode()
            facts["gen_ai.tool.call.result"] = encode(response._result).decode() if response else None
        times = [note.started_ms, max(note.started_ms, note.ended_ms or 0)]
        span = self._span(("attempt", action.action_id, note.attempt_id), f"execute_tool {action.name}", times, facts)
        span.error = error
        return span

    def _receipt(self, action: Action, number: int, receipt: VerificationResult) -> OutgoingSpan:
        facts: Attributes = {
            "consequa_x.action_id": action.action_id,
            "consequa_x.contract.id": receipt.contract_id,
            "consequa_x.verification.status": receipt.status.value,
            "consequa_x.verification.origin": receipt.origin.value,
            "consequa_x.verification.findings": tuple(finding.code for finding in receipt.findings),
            "consequa_x.verification.effect_count": len(receipt.effect_ids),
        }
        if self._include_payloads:
            facts["consequa_x.verification.effect_ids"] = receipt.effect_ids
            facts["consequa_x.verification.reason"] = receipt.reason
        name = f"consequa_x verify {action.contract.predicate}"
        return self._span(("receipt", action.action_id, str(number)), name, [receipt.observed_at_ms], facts)

    def _span(
        self,
        key: tuple[str, ...],
        name: str,
        times: list[int],
        facts: Attributes,
        children: list[OutgoingSpan] | None = None,
    ) -> OutgoingSpan:
        children = children or []
        instants = [self._ns(min(times)), self._ns(max(times))]
        instants += [instant for child in children for instant in (child.start_ns, child.end_ns)]
        present = {name: value for name, value in facts.items() if value is not None}
        return OutgoingSpan((*self._key, *key), name, min(instants), max(instants), present, children=children)

    def _ns(self, time: int) -> int:
        """A step is drawn as a microsecond: enough to keep the order, and too little to pass for a duration."""
        instant = self._origin_ns + time * (1_000_000 if self._clocked else 1_000)
        if instant > _LAST_NS:
            raise ValidationError(
                f"Trace '{self._trace.trace_id}' reaches past the year 2554, where a span's time ends. "
                "Check that its times and origin are in milliseconds."
            )
        return instant
