"""The records that a trace is made of."""

from typing import Annotated, ClassVar

from msgspec import UNSET, Meta, UnsetType, field

from consequa_x.errors import ValidationError
from consequa_x.records.base import Millis, Name, Record, payloads
from consequa_x.records.enums import (
    AssessmentStatus,
    EventType,
    OriginStatus,
    ResponseStatus,
    VerificationStatus,
)
from consequa_x.records.payload import Payload


@payloads("expected")
class OutcomeContract(Record, frozen=True, kw_only=True):
    """What must be true in the system of record for an action to count as done."""

    contract_id: Name
    predicate: Name
    expected: Payload
    deadline_ms: Millis
    """An instant on the trace's clock, not a duration."""
    exact_count: Annotated[int, Meta(ge=0)] | None = 1
    """None means at least one."""
    stability_ms: Millis = 0

    _expected: ClassVar[Payload]

    @property
    def horizon_ms(self) -> int:
        """The instant until which the outcome must last."""
        return self.deadline_ms + self.stability_ms


@payloads("arguments")
class Action(Record, frozen=True, kw_only=True):
    """One thing that the agent meant to do, however many calls it took."""

    action_id: Name
    actor: Name
    name: Name
    arguments: Payload
    registered_at_ms: Millis
    contract: OutcomeContract
    idempotency_key: Name | None = None

    _arguments: ClassVar[Payload]


@payloads("data")
class Event(Record, frozen=True, kw_only=True):
    """Something that happened in the run. Parents are declared dependencies, not proven causes."""

    id: Name
    type: EventType
    time_ms: Millis
    actor: Name | None = None
    parent_ids: tuple[Name, ...] = ()
    data: Payload = field(default_factory=dict)

    _data: ClassVar[Payload]


@payloads("result")
class ToolResponse(Record, frozen=True, kw_only=True):
    """What the tool answered to one attempt."""

    attempt_id: Name
    action_id: Name
    status: ResponseStatus
    time_ms: Millis
    provider_request_id: Name
    result: Payload = field(default_factory=dict)

    _result: ClassVar[Payload]


class AgentAssessment(Record, frozen=True, kw_only=True):
    """What the agent claimed about an action."""

    assessment_id: Name
    action_id: Name
    status: AssessmentStatus
    time_ms: Millis
    evidence_event_ids: tuple[Name, ...] = ()
    rationale: str = ""
    inferred: bool | UnsetType = UNSET
    """A claim reader took the words in `rationale` to mean this."""
    wrong_amount: str | UnsetType = UNSET
    """An amount that those words give for the action, if its call had another."""


@payloads("scope", "records")
class Observation(Record, frozen=True, kw_only=True, dict=True):
    """One readback of the system of record."""

    observation_id: Name
    source: Name
    observed_at_ms: Millis
    as_of_ms: Millis
    """The watermark: everything committed up to this instant is in the read."""
    scope: Payload
    """The filter that the read used."""
    records: tuple[Payload, ...] = ()
    complete: bool = True
    available: bool = True

    _scope: ClassVar[Payload]
    _records: ClassVar[tuple[Payload, ...]]

    def __post_init__(self) -> None:
        if self.as_of_ms > self.observed_at_ms:
            raise ValidationError("as_of_ms is after observed_at_ms, but a read cannot see the future")


@payloads("details")
class Evidence(Record, frozen=True, kw_only=True):
    """A receipt's pointer to one readback, with what the verifier made of it."""

    observation_id: Name
    source: Name
    as_of_ms: Millis
    details: Payload

    _details: ClassVar[Payload]


class Finding(Record, frozen=True, kw_only=True):
    """Something a verifier noticed, and the records that show it."""

    code: Annotated[str, Meta(pattern=r"^[A-Z][A-Z0-9_]*$(?!\n)")]
    effect_ids: tuple[Name, ...] = ()
    detail: str = ""


class VerificationResult(Record, frozen=True, kw_only=True):
    """A receipt: a verifier's conclusion about one action."""

    action_id: Name
    contract_id: Name
    status: VerificationStatus
    observed_at_ms: Millis
    evidence: Annotated[tuple[Evidence, ...], Meta(min_length=1)]
    origin: OriginStatus = OriginStatus.UNKNOWN
    effect_ids: tuple[Name, ...] = ()
    """The records that bear on the verdict."""
    attributable_effect_ids: tuple[Name, ...] = ()
    """Those that are the action's own."""
    target_effect_ids: tuple[Name, ...] | None = None
    """Those own records that meet the contract. None if the verifier did not look."""
    findings: tuple[Finding, ...] = ()
    reason: str = ""

    def __post_init__(self) -> None:
        effects, own, targets = self.effect_ids, self.attributable_effect_ids, self.target_effect_ids
        if len(effects) > 1 and len(set(effects)) != len(effects):
            raise ValidationError("effect_ids repeats an id")
        if own != effects and not set(effects).issuperset(own):
            raise ValidationError("attributable_effect_ids must lie within effect_ids")
        if (self.origin == "confirmed") != bool(own):
            raise ValidationError("origin must be confirmed exactly when there are attributable_effect_ids")
        if not effects and self.origin == "other_actor":
            raise ValidationError("origin other_actor needs effect_ids")
        if targets:
            if self.status == "unknown":
                raise ValidationError("an unknown receipt cannot have target_effect_ids")
            if targets != own and not set(own).issuperset(targets):
                raise ValidationError("target_effect_ids must lie within attributable_effect_ids")
        if self.findings:
            self._check_findings()

    def _check_findings(self) -> None:
        findings, effects = self.findings, set(self.effect_ids)
        if len(findings) > 1 and len({finding.code for finding in findings}) != len(findings):
            raise ValidationError("findings repeat a code")
        for finding in findings:
            if not effects.issuperset(finding.effect_ids):
                raise ValidationError("the effect_ids of a finding must lie within the receipt's")
