"""Everything that one recorder holds, behind one lock.

Values arrive here checked and copied, so no code of the application ever runs under the lock. Each method
keeps the links between records valid, or changes nothing.
"""

from collections.abc import Callable, Iterable, Sequence
from threading import RLock
from typing import Any, Protocol, TypeGuard

from msgspec.structs import replace

from consequa_x.capture.checks import checked_ms
from consequa_x.capture.deadlines import postponed
from consequa_x.capture.journal import JournalWriter
from consequa_x.errors import RecorderError
from consequa_x.records import (
    Action,
    AgentAssessment,
    AssessmentStatus,
    Event,
    EventType,
    Observation,
    Payload,
    ResponseStatus,
    TimeBase,
    ToolResponse,
    Trace,
    VerificationResult,
)
from consequa_x.records.base import unchecked
from consequa_x.records.journal import Entry
from consequa_x.verification import History
from consequa_x.verification.demand import Demand
from consequa_x.verification.layout import Layout
from consequa_x.verification.row_index import RowIndex

_make_event = unchecked(Event)
_make_response = unchecked(ToolResponse)
_make_assessment = unchecked(AgentAssessment)

_INTENT, _DISPATCH, _RESPONSE = EventType.ACTION_INTENT, EventType.ACTION_DISPATCH, EventType.TOOL_RESPONSE


class Sources(Protocol):
    """A loaded contracts file, which can read an action's records itself."""

    def receipt_for(self, trace: Trace, action_id: str) -> tuple[list[Observation], VerificationResult]: ...


def is_sources(value: object) -> TypeGuard[Sources]:
    return hasattr(value, "receipt_for")


Judge = Callable[[Sequence[Observation]], list[tuple[list[Observation], VerificationResult]]]
"""From readbacks to receipts, each with the readbacks that it cites."""


class Track:
    """The events of one action."""

    __slots__ = ("action", "dispatch_ids", "intent_id", "judge", "judged", "response_ids")

    def __init__(self, action: Action, intent_id: str) -> None:
        self.action, self.intent_id = action, intent_id
        self.dispatch_ids: dict[str, str] = {}
        """By attempt id."""
        self.response_ids: list[str] = []
        self.judged = False
        """A verifier has seen the contract, so it may no longer change."""
        self.judge: Judge | None = None
        """What verifies the action where no verifier is named, if it comes from a contracts file."""


class _SharedHistory(History):
    """Takes the lock only while a built-in verifier consults it, so that no other verifier runs under it."""

    def __init__(self, time_base: TimeBase) -> None:
        super().__init__(time_base)
        self.lock = RLock()

    def demand_for(self, action: Action, layout: Layout, row_index: RowIndex) -> Demand:
        with self.lock:
            return super().demand_for(action, layout, row_index)


class RecorderState:
    """The records so far, each kind in the order recorded."""

    def __init__(self, time_base: TimeBase, clock: Callable[[], int], journal: JournalWriter | None) -> None:
        self.history = _SharedHistory(time_base)
        self.journal = journal
        self.tracks: dict[str, Track] = {}
        self._clock = clock
        self._lock = self.history.lock
        self._events: dict[str, Event] = {}
        self._responses: dict[str, ToolResponse] = {}
        self._assessments: dict[str, AgentAssessment] = {}
        self._observations: dict[str, Observation] = {}
        self._receipts: list[VerificationResult] = []
        self.contract_ids: set[str] = set()
        self._attempt_ids: set[str] = set()
        self._last_numbers: dict[str, int] = {}

    def time(self, at_ms: int | None = None) -> int:
        """The given instant, or else the present one."""
        return checked_ms(self._clock(), "The clock's time") if at_ms is None else checked_ms(at_ms, "at_ms")

    def note(
        self,
        prefix: str,
        kind: EventType,
        time_ms: int,
        actor: str | None,
        parent_ids: tuple[str, ...],
        data: Payload,
        event_id: str | None = None,
    ) -> str:
        """Add an event that belongs to no action."""
        with self._lock:
            self._require_events(parent_ids)
            if event_id in self._events:
                raise _taken("event", event_id)
            event = self._event(event_id or self._next_id(prefix), kind, time_ms, actor, parent_ids, data)
            if self.journal:
                self.journal.add(Entry(events=(event,)))
        return event.id

    def register(self, action: Action, parent_ids: tuple[str, ...]) -> Track:
        action_id, contract_id = action.action_id, action.contract.contract_id
        data = {"action_id": action_id, "arguments": action._arguments}
        with self._lock:
            if action_id in self.tracks:
                raise _taken("action", action_id)
            if contract_id in self.contract_ids:
                raise _taken("contract", contract_id)
            self._require_events(parent_ids)
            self.history.registered(action)
            self.contract_ids.add(contract_id)
            event_id = self._next_id("intent")
            event = self._event(event_id, _INTENT, action.registered_at_ms, action.actor, parent_ids, data)
            track = self.tracks[action_id] = Track(action, event_id)
            if self.journal:
                self.journal.add(Entry(actions=(action,), events=(event,)))
        return track

    def postpone(self, track: Track, deadline_ms: int) -> bool:
        """Move an action's deadline to a later instant. False if it is too late for that."""
        with self._lock:
            contract = track.action.contract
            if deadline_ms <= contract.deadline_ms:
                return True
            if track.judged:
                return False
            track.action = replace(track.action, contract=postponed(contract, deadline_ms - contract.deadline_ms))
            self.history.postponed(track.action)
            if self.journal:
                self.journal.add(Entry(actions=(track.action,)))
        return True

    def action_to_judge(self, track: Track) -> Action:
        with self._lock:
            track.judged = True
            return track.action

    def dispatch(self, track: Track, attempt_id: str | None, time_ms: int, data: Payload) -> str:
        action = track.action
        with self._lock:
            if attempt_id is None:
                attempt_id = self._next_attempt_id(track)
            elif attempt_id in self._attempt_ids:
                raise _taken("attempt", attempt_id)
            self._attempt_ids.add(attempt_id)
            data["action_id"], data["attempt_id"] = action.action_id, attempt_id
            event_id = track.dispatch_ids[attempt_id] = self._next_id("dispatch")
            event = self._event(event_id, _DISPATCH, time_ms, action.actor, (track.intent_id,), data)
            self.history.dispatched(action.action_id, attempt_id, time_ms)
            if self.journal:
                self.journal.add(Entry(events=(event,)))
        return attempt_id

    def answer(
        self, track: Track, attempt_id: str, status: ResponseStatus, time_ms: int, request_id: str, result: Payload
    ) -> ToolResponse:
        fields: dict[str, Any] = {
            "attempt_id": attempt_id,
            "action_id": track.action.action_id,
            "status": status,
            "time_ms": time_ms,
            "provider_request_id": request_id,
            "result": result,
        }
        response = _make_response(**fields)
        fields["status"] = str(status)
        with self._lock:
            if attempt_id not in track.dispatch_ids:
                raise RecorderError(f"Action '{response.action_id}' has no attempt '{attempt_id}'. Dispatch it first.")
            kept = self._responses.setdefault(attempt_id, response)
            if kept is response:
                event_id = self._next_id("response")
                event = self._event(event_id, _RESPONSE, time_ms, None, (track.dispatch_ids[attempt_id],), fields)
                track.response_ids.append(event_id)
                self.history.answered(response)
                if self.journal:
                    self.journal.add(Entry(events=(event,), responses=(response,)))
            elif (kept.status, kept.provider_request_id, kept._result) != (status, request_id, result):
                raise RecorderError(f"Attempt '{attempt_id}' has another response already. Dispatch a new attempt.")
        return kept

    def assess(
        self,
        track: Track,
        assessment_id: str | None,
        status: AssessmentStatus,
        time_ms: int,
        evidence: tuple[str, ...] | None,
        rationale: str,
        **how_read: Any,
    ) -> AgentAssessment:
        with self._lock:
            if evidence is None:
                evidence = tuple(track.response_ids)
            else:
                self._require_events(evidence)
            if assessment_id in self._assessments:
                raise _taken("assessment", assessment_id)
            event_id = self._next_id("assessment")
            while assessment_id is None and event_id in self._assessments:
                event_id = self._next_id("assessment")
            fields: dict[str, Any] = {
                "assessment_id": assessment_id or event_id,
                "action_id": track.action.action_id,
                "status": status,
                "time_ms": time_ms,
                "evidence_event_ids": evidence,
                "rationale": rationale,
                **how_read,
            }
            claim = self._assessments[assessment_id or event_id] = _make_assessment(**fields)
            fields["status"], fields["evidence_event_ids"] = str(status), list(evidence)
            event = self._event(event_id, EventType.AGENT_ASSESSMENT, time_ms, track.action.actor, evidence, fields)
            if self.journal:
                self.journal.add(Entry(events=(event,), assessments=(claim,)))
        return claim

    def claim_of(self, track: Track) -> AgentAssessment | None:
        """The last that was recorded."""
        with self._lock:
            claims = reversed(self._assessments.values())
            return next((each for each in claims if each.action_id == track.action.action_id), None)

    def observe(self, read: Observation) -> Observation:
        """Keep a readback once, and return the copy that is kept."""
        with self._lock:
            if (kept := self._observations.get(read.observation_id)) is None:
                if self.journal:
                    self.journal.add(Entry(observations=(read,)))
                kept = self._observations[read.observation_id] = read
        if kept is not read and kept != read:
            raise RecorderError(f"Another readback has the id '{read.observation_id}'. Give each read its own.")
        return kept

    def conclude(self, receipt: VerificationResult) -> VerificationResult:
        with self._lock:
            if self.journal:
                self.journal.add(Entry(verifications=(receipt,)))
            self._receipts.append(receipt)
        return receipt

    def snapshot(self) -> dict[str, Any]:
        """The records at one instant, under the names of a trace's fields."""
        with self._lock:
            return {
                "actions": tuple([track.action for track in self.tracks.values()]),
                "events": tuple(self._events.values()),
                "responses": tuple(self._responses.values()),
                "assessments": tuple(self._assessments.values()),
                "observations": tuple(self._observations.values()),
                "verifications": tuple(self._receipts),
            }

    def _event(
        self, event_id: str, kind: EventType, time_ms: int, actor: str | None, parents: tuple[str, ...], data: Payload
    ) -> Event:
        event = _make_event(id=event_id, type=kind, time_ms=time_ms, actor=actor, parent_ids=parents, data=data)
        self._events[event_id] = event
        return event

    def _next_id(self, prefix: str) -> str:
        number = self._last_numbers.get(prefix, 0) + 1
        while (event_id := f"{prefix}-{number}") in self._events:
            number += 1
        self._last_numbers[prefix] = number
        return event_id

    def _next_attempt_id(self, track: Track) -> str:
        number = len(track.dispatch_ids) + 1
        while (attempt_id := f"{track.action.action_id}:attempt-{number}") in self._attempt_ids:
            number += 1
        return attempt_id

    def _require_events(self, event_ids: Iterable[str]) -> None:
        for event_id in event_ids:
            if event_id not in self._events:
                raise RecorderError(f"No event has the id '{event_id}'. Use an id that this recorder returned.")


def _taken(kind: str, name: str | None) -> RecorderError:
    return RecorderError(f"The {kind} id '{name}' is already used in this trace. Give each {kind} its own.")
