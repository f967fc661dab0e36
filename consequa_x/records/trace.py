"""A trace: everything recorded about one run."""

from functools import cached_property
from operator import attrgetter
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, cast

import msgspec
from msgspec.structs import force_setattr

from consequa_x.errors import ConsequaTypeError, SchemaVersionError, ValidationError
from consequa_x.records.base import Name, Record, encode, payloads
from consequa_x.records.enums import TimeBase
from consequa_x.records.integrity import check_links
from consequa_x.records.parts import (
    Action,
    AgentAssessment,
    Event,
    Observation,
    ToolResponse,
    VerificationResult,
)
from consequa_x.records.payload import checked_copy
from consequa_x.support.display import Displayed
from consequa_x.support.jsontext import decode_json, parse_json
from consequa_x.support.text import counted

Labels = dict[str, str | int | float | bool]


class ActionRecords(NamedTuple):
    """The records of one action, each kind in the order recorded."""

    action: Action
    dispatches: list[Event]
    responses: list[ToolResponse]
    assessments: list[AgentAssessment]
    verifications: list[VerificationResult]


@payloads("labels")
class Trace(Record, Displayed, frozen=True, kw_only=True, dict=True):
    """The actions of one run, with the answers, claims, readbacks and receipts around them."""

    trace_id: Name
    time_base: TimeBase
    actions: Annotated[tuple[Action, ...], msgspec.Meta(min_length=1)]
    events: tuple[Event, ...] = ()
    responses: tuple[ToolResponse, ...] = ()
    assessments: tuple[AgentAssessment, ...] = ()
    observations: tuple[Observation, ...] = ()
    verifications: tuple[VerificationResult, ...] = ()
    schema_version: Literal["1.0", "1.1", "1.2"] = "1.0"
    """Always the lowest version that can carry this trace."""
    labels: Labels = cast(Labels, msgspec.UNSET)
    """Flat facts about the run, such as the model. Unset when empty, since schema 1.0 has no such field."""

    _labels: ClassVar[Labels]

    def __post_init__(self) -> None:
        check_links(self.actions, self.events, self.responses, self.assessments, self.observations, self.verifications)
        if self._labels == {}:
            force_setattr(self, "_labels", msgspec.UNSET)
        version = "1.1" if self._labels or self.time_base == "steps" else "1.0"
        for claim in self.assessments:
            if claim.inferred is not msgspec.UNSET or claim.wrong_amount is not msgspec.UNSET:
                version = "1.2"
        if version != self.schema_version:
            force_setattr(self, "schema_version", version)

    def __repr__(self) -> str:
        sizes = f"{counted(len(self.actions), 'action')}, {counted(len(self.events), 'event')}"
        return f"<Trace {self.trace_id!r}: {sizes}>"

    @classmethod
    def from_json(cls, text: str | bytes) -> "Trace":
        """Read and check a trace. Raises `ValidationError`, or `SchemaVersionError` for another version."""
        if not isinstance(text, bytes | str):
            raise ConsequaTypeError(f"from_json takes text or bytes, not {type(text).__name__}.")
        try:
            return decode_json(text, _DECODER)
        except ValidationError as error:
            document = parse_json(text)
            refuse_other_version(document)
            if isinstance(document, list):
                raise ValidationError("this is a list. Save several traces one to a line, as JSON Lines.") from None
            raise ValidationError(f"not a valid trace: {error}") from None

    @classmethod
    def from_dict(cls, value: dict[str, Any]) -> "Trace":
        """Check a trace in its wire form. The value is copied."""
        return cls.from_json(encode(checked_copy(value, "trace", depth=-8)))

    def to_json(self, indent: int | None = None) -> str:
        """The wire form as text: on one line, unless `indent` is given."""
        compact = encode(self)
        return (compact if indent is None else msgspec.json.format(compact, indent=indent)).decode()

    @property
    def single_action(self) -> Action:
        """The action of a trace that has exactly one."""
        if len(self.actions) != 1:
            raise ValidationError(f"This trace has {len(self.actions)} actions. Name one by its action id.")
        return self.actions[0]

    def get_action(self, action_id: str | None = None) -> Action:
        """The action with this id."""
        return self.records_of(action_id).action

    def responses_for(self, action_id: str | None = None) -> tuple[ToolResponse, ...]:
        """What the tool answered to each attempt of an action."""
        return tuple(self.records_of(action_id).responses)

    def assessments_for(self, action_id: str | None = None) -> tuple[AgentAssessment, ...]:
        """Everything that the agent claimed about an action."""
        return tuple(self.records_of(action_id).assessments)

    def verifications_for(self, action_id: str | None = None) -> tuple[VerificationResult, ...]:
        """Every receipt of an action."""
        return tuple(self.records_of(action_id).verifications)

    def latest_assessment(self, action_id: str | None = None) -> AgentAssessment | None:
        """The claim that is latest in time."""
        return latest_claim(self.records_of(action_id).assessments)

    def latest_verification(self, action_id: str | None = None) -> VerificationResult | None:
        """The receipt that is latest in time. `explain` tells which receipt decides."""
        receipts = self.records_of(action_id).verifications
        return max(reversed(receipts), key=attrgetter("observed_at_ms"), default=None)

    def records_of(self, action_id: str | None = None) -> ActionRecords:
        """An action with its records. The id may be left out when the trace has one action."""
        found = self._by_action.get(self.single_action.action_id if action_id is None else action_id)
        if found is None:
            raise ValidationError(f"Trace '{self.trace_id}' has no action '{action_id}'.")
        return found

    @cached_property
    def _by_action(self) -> dict[str, ActionRecords]:
        return group_by_action(self)


def group_by_action(trace: Trace) -> dict[str, ActionRecords]:
    """Sort a trace's records by the action that they are about, in one pass."""
    groups = {action.action_id: ActionRecords(action, [], [], [], []) for action in trace.actions}
    for event in trace.events:
        if event.type == "action_dispatch" and (action_id := event._data.get("action_id")) is not None:
            groups[action_id].dispatches.append(event)
    for response in trace.responses:
        groups[response.action_id].responses.append(response)
    for claim in trace.assessments:
        groups[claim.action_id].assessments.append(claim)
    for receipt in trace.verifications:
        groups[receipt.action_id].verifications.append(receipt)
    return groups


def latest_claim(claims: list[AgentAssessment]) -> AgentAssessment | None:
    """The latest in time; among equals, the last recorded."""
    if len(claims) == 1:
        return claims[0]
    return max(reversed(claims), key=attrgetter("time_ms"), default=None)


def refuse_other_version(document: Any) -> None:
    version = document.get("schema_version", "1.0") if isinstance(document, dict) else "1.0"
    if version == "0.1":
        raise SchemaVersionError(
            "this trace is in schema 0.1. Convert it with `consequa-x migrate` or migrate_trace()."
        )
    if version not in ("1.0", "1.1", "1.2"):
        raise SchemaVersionError(
            f"schema version {version!r} is not one that this release reads (1.0 to 1.2). Upgrade the package."
        )


_DECODER = msgspec.json.Decoder(Trace)
