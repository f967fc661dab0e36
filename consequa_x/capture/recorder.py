"""The recorder of one run, and the capture of each of its actions. Each leads to the other."""

import time
from collections.abc import Awaitable, Callable, Iterable
from functools import wraps
from inspect import isawaitable, iscoroutinefunction
from itertools import count
from types import CoroutineType
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import msgspec
from msgspec import UNSET

from consequa_x.capture.attempt import Attempt, Classify, checked_response
from consequa_x.capture.checks import checked_ids, checked_ms, checked_name, one_of
from consequa_x.capture.conversion import as_object, as_result, as_text
from consequa_x.capture.failures import described
from consequa_x.capture.journal import JournalWriter
from consequa_x.capture.state import Judge, RecorderState, Sources, Track, is_sources
from consequa_x.errors import ConsequaTypeError, RecorderError
from consequa_x.records import (
    Action,
    AgentAssessment,
    AssessmentStatus,
    Event,
    EventType,
    Labels,
    Observation,
    OutcomeContract,
    Payload,
    ResponseStatus,
    TimeBase,
    ToolResponse,
    Trace,
    VerificationResult,
)
from consequa_x.records.base import unchecked
from consequa_x.records.enums import CONTEXT_EVENTS
from consequa_x.records.journal import JOURNAL_VERSION, Header
from consequa_x.support.files import StrPath
from consequa_x.support.text import counted
from consequa_x.verification import averify, verify
from consequa_x.verification.combination import deciding_receipt
from consequa_x.verification.running import Readbacks, as_readbacks

P = ParamSpec("P")
R = TypeVar("R")
Tool = TypeVar("Tool", bound=Callable[..., Any])

_make_action = unchecked(Action)
_make_trace = unchecked(Trace)

_checked_time_base = one_of("time_base", *TimeBase)
_checked_context = one_of("The kind of context", *CONTEXT_EVENTS)
_checked_claim = one_of("An assessment's status", *AssessmentStatus)


class ActionCapture:
    """Records one registered action. `TraceRecorder.register` returns it."""

    __slots__ = ("_state", "_track", "action_id", "recorder")

    def __init__(self, recorder: "TraceRecorder", track: Track) -> None:
        self.recorder, self.action_id = recorder, track.action.action_id
        self._state, self._track = recorder._state, track

    def __repr__(self) -> str:
        return f"<ActionCapture {self.action_id!r}: {self.action.name!r}>"

    @property
    def action(self) -> Action:
        """The action, with its contract."""
        return self._track.action

    @property
    def attempt_ids(self) -> tuple[str, ...]:
        """The attempts so far, in order."""
        return tuple(self._track.dispatch_ids)

    def dispatch(
        self,
        attempt_id: str | None = None,
        at_ms: int | None = None,
        data: Payload | None = None,
        *,
        flush: bool = True,
    ) -> str:
        """Record that the tool is about to be called, and return the attempt's id.

        With a journal, this returns once the dispatch is on disk, and raises `RecorderError` if it cannot be put
        there. `flush=False` leaves that to a later `TraceRecorder.flush`.
        """
        state, details = self._state, as_object(data, "data")
        if "action_id" in details or "attempt_id" in details:
            raise RecorderError("The recorder sets action_id and attempt_id in a dispatch's data. Use other keys.")
        if attempt_id is not None:
            attempt_id = checked_name(attempt_id, "attempt_id")
        attempt_id = state.dispatch(self._track, attempt_id, state.time(at_ms), details)
        if flush and state.journal:
            try:
                state.journal.flush()
            except RecorderError as error:
                self.response(attempt_id, ResponseStatus.ERROR, at_ms, result={**described(error), "sent": False})
                raise
        return attempt_id

    def response(
        self,
        attempt_id: str,
        status: str,
        at_ms: int | None = None,
        provider_request_id: str | None = None,
        result: Any = None,
    ) -> ToolResponse:
        """Record what the tool answered: success, error or timeout. The same answer given twice is kept once."""
        attempt_id = checked_name(attempt_id, "attempt_id")
        request_id = checked_name(provider_request_id, "provider_request_id") if provider_request_id else attempt_id
        payload = {} if result is None else as_result(result)
        state = self._state
        return state.answer(self._track, attempt_id, checked_response(status), state.time(at_ms), request_id, payload)

    def postpone(self, deadline_ms: int) -> bool:
        """Move the deadline to a later instant, for a call that was held up, say by waiting for approval.

        Returns False, and changes nothing, if the action has been verified against the earlier deadline.
        """
        return self._state.postpone(self._track, checked_ms(deadline_ms, "deadline_ms"))

    def attempt(
        self,
        attempt_id: str | None = None,
        data: Payload | None = None,
        at_ms: int | None = None,
        classify: Classify | None = None,
    ) -> Attempt:
        """A `with` block around one call: entering it is the dispatch, and leaving it is the response."""
        return Attempt(self, (attempt_id, at_ms, data), classify)

    def call(self, tool: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Call a tool as one attempt. It returns and raises what it would have anyway."""
        if iscoroutinefunction(tool):
            raise ConsequaTypeError("This tool is async. Use `await capture.acall(tool, ...)`.")
        return self._call(tool, args, kwargs, None)

    async def acall(self, tool: Callable[P, Awaitable[R] | R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """`call`, for tools that may be async."""
        return await self._acall(tool, args, kwargs, None)

    def assessment(
        self,
        status: str,
        at_ms: int | None = None,
        rationale: str = "",
        evidence: Iterable[str] | None = None,
        assessment_id: str | None = None,
    ) -> AgentAssessment:
        """Record the agent's claim: success, failure, partial or unknown. By default it rests on every response."""
        return self._state.assess(
            self._track,
            None if assessment_id is None else checked_name(assessment_id, "assessment_id"),
            _checked_claim(status),
            self._state.time(at_ms),
            None if evidence is None else checked_ids(evidence, "evidence"),
            as_text(rationale) if rationale else "",
        )

    def verify(self, observation: Readbacks | Sources, verifier: Any = None) -> VerificationResult:
        """Judge the action on one readback or several, and record them with the receipt.

        Given a loaded contracts file, it reads that file's sources.
        """
        if is_sources(observation):
            return self._read_from(observation, verifier)
        observation = cast(Readbacks, observation)
        if verifier is None and self._track.judge:
            return self._audit(self._track.judge, observation)
        reads, action = self._observed(observation), self._state.action_to_judge(self._track)
        return self._state.conclude(verify(action, reads, verifier, context=self._state.history))

    async def averify(self, observation: Readbacks | Sources, verifier: Any = None) -> VerificationResult:
        """`verify`, for verifiers that may be async."""
        if is_sources(observation):
            from asyncio import to_thread

            return await to_thread(self._read_from, observation, verifier)
        observation = cast(Readbacks, observation)
        if verifier is None and self._track.judge:
            return self._audit(self._track.judge, observation)
        reads, action = self._observed(observation), self._state.action_to_judge(self._track)
        return self._state.conclude(await averify(action, reads, verifier, context=self._state.history))

    def _read_from(self, sources: Sources, verifier: Any) -> VerificationResult:
        if verifier is not None:
            raise RecorderError("A contracts file judges what it reads. Leave out the verifier, or give a readback.")
        self._state.action_to_judge(self._track)
        reads, receipt = sources.receipt_for(self.recorder.trace(), self.action_id)
        self._observed(reads)
        return self._state.conclude(receipt)

    def _read_claim(self, status: AssessmentStatus, sentence: str, inferred: bool, wrong_amount: str | None) -> None:
        """Record a claim that was found in the agent's words, unless the application has recorded its own."""
        if (last := self._state.claim_of(self._track)) is None or last.inferred is not UNSET:
            how_read = {"inferred": inferred} | ({"wrong_amount": wrong_amount} if wrong_amount else {})
            self._state.assess(self._track, None, status, self._state.time(None), None, as_text(sentence), **how_read)

    def _audit(self, judge: Judge, observation: Readbacks) -> VerificationResult:
        self._state.action_to_judge(self._track)
        receipts = []
        for reads, receipt in judge(as_readbacks(observation)):
            self._observed(reads)
            receipts.append(self._state.conclude(receipt))
        return deciding_receipt(receipts)

    def _observed(self, observation: Readbacks) -> Readbacks:
        if type(observation) is Observation:
            return self._state.observe(observation)
        return [self._state.observe(read) for read in as_readbacks(observation)]

    def _call(self, tool: Callable[..., R], args: Any, kwargs: Any, classify: Classify | None) -> R:
        attempt = self._attempt_of(tool, classify)
        try:
            value = tool(*args, **kwargs)
        except BaseException as error:
            attempt._end(error)
            raise
        if isinstance(value, CoroutineType):  # A plain wrapper around an async tool: the work is still to come.
            return cast(R, attempt._end_after(value))
        attempt._end_with(value)
        return value

    async def _acall(
        self, tool: Callable[..., Awaitable[R] | R], args: Any, kwargs: Any, classify: Classify | None
    ) -> R:
        async def run() -> Any:
            value = tool(*args, **kwargs)
            return await value if isawaitable(value) else value

        return cast(R, await self._attempt_of(tool, classify)._end_after(run()))

    def _attempt_of(self, tool: object, classify: Classify | None) -> Attempt:
        name = getattr(tool, "__name__", None) or type(tool).__name__
        return Attempt(self, (None, None, {"tool": name}), classify).__enter__()


def _on_single_action(
    method: Callable[Concatenate[ActionCapture, P], R],
) -> Callable[Concatenate["TraceRecorder", P], R]:
    @wraps(method)
    def forward(recorder: "TraceRecorder", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return method(capture_of(recorder), *args, **kwargs)

    return forward


class TraceRecorder:
    """Records one run of an agent. Safe to share between threads and tasks.

    Times are milliseconds since 1970. With a `clock` of your own they are relative, unless `time_base` says
    otherwise. `labels` are flat facts about the run, such as the model. `journal` names a new file in which each
    dispatch is made durable before the tool runs.
    """

    def __init__(
        self,
        trace_id: str,
        actor: str,
        clock: Callable[[], int] | None = None,
        time_base: str | None = None,
        *,
        labels: Labels | None = None,
        journal: StrPath | None = None,
    ) -> None:
        if clock is not None and not callable(clock):
            raise ConsequaTypeError("clock must be a function that returns whole milliseconds.")
        self.trace_id, self.actor = checked_name(trace_id, "trace_id"), checked_name(actor, "actor")
        self.time_base = _checked_time_base(time_base or ("unix_ms" if clock is None else "relative_ms"))
        self._labels = _checked_labels(labels) if labels else {}
        writer = None
        if journal is not None:
            writer = JournalWriter(journal, Header(JOURNAL_VERSION, self.trace_id, self.time_base, self._labels))
        self._state = RecorderState(self.time_base, clock or _clock_for(self.time_base), writer)
        self._last_decision: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<TraceRecorder {self.trace_id!r}: {counted(len(self._state.tracks), 'action')}>"

    def now(self) -> int:
        """The present instant on the trace's clock. A deadline is this plus the time allowed."""
        return self._state.time()

    @property
    def actions(self) -> tuple[Action, ...]:
        """The actions registered so far."""
        return tuple(self._state.snapshot()["actions"])

    @property
    def events(self) -> tuple[Event, ...]:
        """The events recorded so far."""
        return tuple(self._state.snapshot()["events"])

    def context(
        self, kind: str, data: Payload | None = None, at_ms: int | None = None, event_id: str | None = None
    ) -> str:
        """Record what the agent was shown: user_input, system_instruction, retrieval or memory_read."""
        return self._note("context", _checked_context(kind), None, (), data, at_ms, event_id)

    def decision(
        self,
        data: Payload | None = None,
        inputs: Iterable[str] = (),
        at_ms: int | None = None,
        event_id: str | None = None,
    ) -> str:
        """Record a decision, with the ids of the events that it drew on."""
        parents = checked_ids(inputs, "inputs")
        event_id = self._note("decision", EventType.AGENT_DECISION, self.actor, parents, data, at_ms, event_id)
        self._last_decision = (event_id,)
        return event_id

    def note(self, data: Payload, inputs: Iterable[str] = ()) -> str:
        """Record a remark by the program around the agent. No later action takes it for its decision."""
        return self._note("note", EventType.AGENT_DECISION, None, checked_ids(inputs, "inputs"), data)

    def register(
        self,
        action_id: str,
        name: str,
        arguments: Payload,
        contract: OutcomeContract,
        at_ms: int | None = None,
        idempotency_key: str | None = None,
        decision: str | None = None,
        actor: str | None = None,
    ) -> ActionCapture:
        """Declare an action and what must come of it, before the tool is called.

        `decision` is the event that led to it; by default, the latest decision.
        """
        if not isinstance(contract, OutcomeContract):
            raise ConsequaTypeError(f"contract must be an OutcomeContract, not {type(contract).__name__}.")
        action = _make_action(
            action_id=checked_name(action_id, "action_id"),
            actor=self.actor if actor is None else checked_name(actor, "actor"),
            name=checked_name(name, "name"),
            arguments=as_object(arguments, "arguments"),
            registered_at_ms=self._state.time(at_ms),
            contract=contract,
            idempotency_key=None if idempotency_key is None else checked_name(idempotency_key, "idempotency_key"),
        )
        parents = self._last_decision if decision is None else (checked_name(decision, "decision"),)
        return ActionCapture(self, self._state.register(action, parents))

    def capture_for(self, action_id: str) -> ActionCapture:
        """The capture of an action that was registered earlier."""
        if action_id not in self._state.tracks:
            raise RecorderError(f"No action has the id '{action_id}'. Register it first.")
        return ActionCapture(self, self._state.tracks[action_id])

    def observe(self, observation: Observation) -> Observation:
        """Keep a readback without judging anything on it."""
        if not isinstance(observation, Observation):
            raise ConsequaTypeError(f"observe takes an Observation, not {type(observation).__name__}.")
        return self._state.observe(observation)

    def flush(self) -> None:
        """Return once the journal, if there is one, is on disk. Raises `RecorderError` if it cannot be written."""
        if self._state.journal:
            self._state.journal.flush()

    def trace(self) -> Trace:
        """Everything so far. Recording may go on afterwards."""
        if not self._state.tracks:
            raise RecorderError("A trace needs an action. Register one first.")
        return _make_trace(
            trace_id=self.trace_id, time_base=self.time_base, labels=self._labels, **self._state.snapshot()
        )

    dispatch = _on_single_action(ActionCapture.dispatch)
    response = _on_single_action(ActionCapture.response)
    attempt = _on_single_action(ActionCapture.attempt)
    call = _on_single_action(ActionCapture.call)
    acall = _on_single_action(ActionCapture.acall)
    assessment = _on_single_action(ActionCapture.assessment)
    verify = _on_single_action(ActionCapture.verify)
    averify = _on_single_action(ActionCapture.averify)

    def _note(
        self,
        prefix: str,
        kind: EventType,
        actor: str | None,
        parents: tuple[str, ...],
        data: Payload | None,
        at_ms: int | None = None,
        event_id: str | None = None,
    ) -> str:
        if event_id is not None:
            event_id = checked_name(event_id, "event_id")
        return self._state.note(
            prefix, kind, self._state.time(at_ms), actor, parents, as_object(data, "data"), event_id
        )


def capture_of(target: ActionCapture | TraceRecorder) -> ActionCapture:
    """The capture itself, or that of a recorder's only action."""
    if isinstance(target, ActionCapture):
        return target
    _require_target(target)
    tracks = target._state.tracks
    if len(tracks) != 1:
        raise RecorderError(
            f"This recorder has {counted(len(tracks), 'action')}, not one. Use the capture that register returns."
        )
    return ActionCapture(target, next(iter(tracks.values())))


def capture_tool(target: ActionCapture | TraceRecorder, classify: Classify | None = None) -> Callable[[Tool], Tool]:
    """Decorate a `def` or `async def` tool, so that each of its calls is an attempt of the target's action."""
    _require_target(target)

    def decorate(tool: Tool) -> Tool:
        def recorded(*args: Any, **kwargs: Any) -> Any:
            return capture_of(target)._call(tool, args, kwargs, classify)

        async def arecorded(*args: Any, **kwargs: Any) -> Any:
            return await capture_of(target)._acall(tool, args, kwargs, classify)

        return cast(Tool, wraps(tool)(arecorded if iscoroutinefunction(tool) else recorded))

    return decorate


def _require_target(target: object) -> None:
    if not isinstance(target, ActionCapture | TraceRecorder):
        raise ConsequaTypeError(f"Expected an ActionCapture or a TraceRecorder, not {type(target).__name__}.")


def _clock_for(time_base: TimeBase) -> Callable[[], int]:
    if time_base == "unix_ms":
        return lambda: time.time_ns() // 1_000_000
    if time_base == "steps":
        return count().__next__
    start = time.monotonic_ns()
    return lambda: (time.monotonic_ns() - start) // 1_000_000


def _checked_labels(labels: Labels) -> Labels:
    try:
        return msgspec.convert(as_object(labels, "labels"), Labels)
    except msgspec.ValidationError as error:
        raise ConsequaTypeError(f"Each label must be text, a number or a boolean: {error}") from None
