"""Turning a framework's tool calls into actions and attempts. Every hook goes through here."""

import logging
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, Any

import msgspec

from consequa_x.capture import ActionCapture, TraceRecorder
from consequa_x.capture.conversion import as_json
from consequa_x.capture.failures import described, status_of
from consequa_x.errors import ConsequaTypeError, ValidationError
from consequa_x.integrations.answers import judge_answer, read_answer
from consequa_x.integrations.words import Conversation
from consequa_x.logs import Call
from consequa_x.logs.envelopes import arguments_of
from consequa_x.records import OutcomeContract, Payload, ResponseStatus, thaw
from consequa_x.verification.rows import EPOCH_SIZED_MS

if TYPE_CHECKING:
    from consequa_x.auditing.contracts import Contracts
    from consequa_x.auditing.live import LiveRun

log = logging.getLogger("consequa_x")


@dataclass(frozen=True)
class ToolCall:
    """A call that is about to run, as `contract_for` and `action_id_for` see it."""

    tool_name: str
    arguments: Payload
    """As the model gave them. Anything but an object is kept under `input`."""
    call_id: str | None
    started_at_ms: int
    framework: str
    agent_name: str | None = None


@dataclass(frozen=True)
class PendingCall:
    """An attempt that has been dispatched, and awaits its answer."""

    capture: ActionCapture
    attempt_id: str
    call: ToolCall


@dataclass(frozen=True)
class RecordingFault:
    """Something that kept a call from being recorded in full."""

    tool_name: str
    call_id: str | None
    error: Exception


ContractFor = Callable[[ToolCall], OutcomeContract | None]


class ToolCallCapture:
    """Records the calls that have a contract. A fault in recording never reaches the agent.

    `contract_for(call)` returns a call's contract, or None for a tool that changes nothing; a loaded contracts
    file will do in its place. Calls with the same id, tool and arguments are attempts of one action; under a file
    they are grouped and verified as in an audit. `action_id_for(call)` names the actions instead.
    What the agent says is recorded too, with the claims in it, unless `words` is False.
    """

    def __init__(
        self,
        recorder: TraceRecorder,
        contract_for: "ContractFor | Contracts",
        action_id_for: Callable[[ToolCall], str] | None = None,
        *,
        words: bool = True,
    ) -> None:
        if not isinstance(recorder, TraceRecorder):
            raise ConsequaTypeError(f"ToolCallCapture takes a TraceRecorder, not {type(recorder).__name__}.")
        if not callable(contract_for) and not hasattr(contract_for, "contract_for"):
            raise ConsequaTypeError("contract_for must be a function, or the result of load_contracts(path).")
        self.recorder = recorder
        self.faults: list[RecordingFault] = []
        """Each is also logged, and noted in the trace."""
        self._contract_for, self._action_id_for = contract_for, action_id_for
        self._file = None if callable(contract_for) else contract_for
        self._tools = self._file.tools if self._file else {}
        self._live = _live_run(self._file, recorder) if self._file else None
        self._conversation = Conversation(recorder, self._file) if words else None
        self._running: dict[str, PendingCall] = {}
        self._captures: dict[str, ActionCapture] = {}
        self._by_identity: dict[bytes, ActionCapture] = {}
        self._paused: dict[bytes, list[PendingCall]] = {}
        self._last_numbers: dict[str, int] = {}
        self._lock = Lock()

    @property
    def captures(self) -> tuple[ActionCapture, ...]:
        """One for each action so far, to assess and verify."""
        with self._lock:
            return tuple(self._captures.values())

    def start(
        self,
        tool_name: str,
        arguments: Any,
        *,
        framework: str,
        call_id: str | None = None,
        agent_name: str | None = None,
    ) -> PendingCall | None:
        """Record that a tool is about to run. None if it has no contract, or could not be recorded."""
        pending = None
        with self.guard(tool_name, call_id, arguments=arguments):
            call = ToolCall(tool_name, _as_arguments(arguments), call_id, self.recorder.now(), framework, agent_name)
            if pending := self._dispatch(call):
                self._running[pending.attempt_id] = pending
                self.recorder.flush()
            if self._conversation:
                self._conversation.called(tool_name, call.arguments, pending.capture if pending else None)
        return pending

    def heard(self, text: str | None) -> None:
        """Tell what the user said, which shows whether a later claim answers a new request."""
        with self.guard("", None):
            if self._conversation and text and text.strip():
                self._conversation.heard(text)

    def said(self, text: str | None, about_to_call: Iterable[str] = ()) -> None:
        """Record what the agent said, and its claims. `about_to_call` are the tools that the same reply asks for."""
        with self.guard("", None):
            if self._conversation and text and text.strip():
                self._conversation.said(text, about_to_call)

    def passed_by(self, tool_name: str, arguments: Any, result: Any) -> None:
        """Tell of a call that never came to `start`. It is not recorded, but the agent's words may be about it."""
        with self.guard(tool_name, None):
            if self._conversation:
                self._conversation.called(tool_name, _as_arguments(arguments), None, result)

    def returned(self, pending: PendingCall | None, value: Any, *, failed: bool = False) -> None:
        """Record what the tool answered. An error or timeout is also recognised in ordinary text."""
        if pending:
            with self.guard(pending.call.tool_name, pending.call.call_id):
                status, result = read_answer(
                    value, failed, self._tools.get(pending.call.tool_name), pending.capture.action
                )
                self.finish(pending, status, result=result)

    def raised(self, pending: PendingCall | None, error: BaseException) -> None:
        """Record an exception or a cancellation."""
        if pending:
            with self.guard(pending.call.tool_name, pending.call.call_id):
                self.finish(pending, status_of(error), result=described(error))

    def finish(self, pending: PendingCall | None, status: str, *, result: Any = None) -> None:
        """Record an answer whose status is known: success, error or timeout. Only a call's first answer counts."""
        if pending and self._running.pop(pending.attempt_id, None):
            with self.guard(pending.call.tool_name, pending.call.call_id):
                self._respond(pending, status, None, result)

    def cancel_running(self) -> None:
        """Record every call that is still running as cancelled, after an interruption that no hook reports."""
        for pending in list(self._running.values()):
            self.finish(pending, ResponseStatus.TIMEOUT, result={"cancelled": True})

    def paused(self, pending: PendingCall | None) -> None:
        """Record that a call awaits approval. It stays unanswered, and goes on when the same call starts again."""
        if pending and self._running.pop(pending.attempt_id, None):
            with self.guard(pending.call.tool_name, pending.call.call_id):
                with self._lock:
                    self._paused.setdefault(_identity(pending.call), []).append(pending)
                self.recorder.note({"awaiting_approval": pending.attempt_id})

    def replay(self, logged: Call, *, framework: str, agent_name: str | None = None) -> None:
        """Record a call from a log, at its own times. There is no run to protect, so a fault is raised."""
        if logged.started_ms is None:
            raise ValidationError(f"A call of '{logged.tool}' has no time. Audit this log instead.")
        arguments = _as_arguments(logged.arguments)
        call = ToolCall(logged.tool, arguments, logged.call_id, logged.started_ms, framework, agent_name)
        if (pending := self._dispatch(call)) and logged.answered:
            status, result = judge_answer(logged, self._tools.get(logged.tool), pending.capture.action)
            self._respond(pending, status, logged.ended_ms or logged.started_ms, result)

    @contextmanager
    def guard(self, tool_name: str, call_id: str | None, **details: Any) -> Iterator[None]:
        """Keep any fault in the block from the agent: list it in `faults`, log it, and note it in the trace."""
        try:
            yield
        except Exception as error:
            self.faults.append(RecordingFault(tool_name, call_id, error))
            log.exception("A call of %r (id %r) could not be recorded in full. The run goes on.", tool_name, call_id)
            with suppress(Exception):  # The fault may be the recorder's own clock.
                fault = {"recording_fault": described(error), "tool": tool_name, "call_id": call_id}
                self.recorder.note(fault | details)

    def _respond(self, pending: PendingCall, status: str, at_ms: int | None, result: Any) -> None:
        response = pending.capture.response(pending.attempt_id, status, at_ms, result=result)
        if self._conversation:
            self._conversation.answered(pending.capture.action_id, response.status == "success", response._result)
        if pending.capture._track.judge and self._live:
            self._live.answered(pending.attempt_id, response.status, response._result, response.time_ms)

    def _dispatch(self, call: ToolCall) -> PendingCall | None:
        given = replace(call, arguments=thaw(call.arguments))  # The application's functions may change their copy.
        contract = self._contract_of(given)
        if contract is None:
            return None
        identity, named = _identity(call), self._action_id_for(given) if self._action_id_for else None
        # A source's stamps cannot be held against a clock that counts from anything but 1970.
        live = self._live if call.started_at_ms >= EPOCH_SIZED_MS else None
        logged = Call(
            tool=call.tool_name, arguments=call.arguments, call_id=call.call_id, started_ms=call.started_at_ms
        )
        with self._lock:
            if waiting := self._paused.get(identity):
                resumed = waiting.pop(0)
                if resumed.capture.postpone(contract.deadline_ms):
                    if live:
                        live.started(resumed.attempt_id, call.started_at_ms)
                    return resumed
            if live and not named:
                capture = self._captures.get(live.action_continued_by(logged) or "")
            else:
                capture = self._captures.get(named) if named else self._by_identity.get(identity)
            # As in an audit, the deadline runs from the last attempt. Once verified, it is a new action's turn.
            if capture is None or not (capture.postpone(contract.deadline_ms) or named):
                capture = self._register(call, contract, named)
            if call.call_id:
                self._by_identity[identity] = capture
            attempt_id = capture.dispatch(at_ms=call.started_at_ms, data=_dispatch_data(call, capture), flush=False)
            if live:
                live.dispatched(logged, capture.action_id, capture.action.contract.contract_id, attempt_id)
                capture._track.judge = partial(live.judge, capture.action_id)
        return PendingCall(capture, attempt_id, call)

    def _contract_of(self, call: ToolCall) -> OutcomeContract | None:
        if callable(self._contract_for):
            contract = self._contract_for(call)
            if contract is not None and not isinstance(contract, OutcomeContract):
                kind = type(contract).__name__
                raise ConsequaTypeError(f"contract_for must return an OutcomeContract or None, not {kind}.")
            return contract
        return self._contract_in_file(self._contract_for, call, f"{call.call_id or call.tool_name}:contract")

    def _contract_in_file(self, file: "Contracts", call: ToolCall, contract_id: str) -> OutcomeContract | None:
        return file.contract_for(
            call.tool_name,
            call.arguments,
            contract_id=contract_id,
            started_at_ms=call.started_at_ms,
            run_id=self.recorder.trace_id,
            labels=self.recorder._labels,
        )

    def _register(self, call: ToolCall, contract: OutcomeContract, named: str | None) -> ActionCapture:
        state = self.recorder._state
        contract_id = self._free(contract.contract_id, state.contract_ids)
        if self._file and contract_id != contract.contract_id:  # Its parts are named after it.
            contract = self._contract_in_file(self._file, call, contract_id) or contract
        capture = self.recorder.register(
            named or self._free(call.call_id or call.tool_name, state.tracks),
            call.tool_name,
            call.arguments,
            contract=msgspec.structs.replace(contract, contract_id=contract_id),
            at_ms=call.started_at_ms,
            idempotency_key=self._key_of(call),
        )
        self._captures[capture.action_id] = capture
        return capture

    def _key_of(self, call: ToolCall) -> str | None:
        if self._file:
            return self._file.key_for(call.tool_name, call.arguments)
        key = call.arguments.get("idempotency_key")
        return key if key and isinstance(key, str) else None

    def _free(self, wanted: str, taken: Container[str]) -> str:
        """Models reuse call ids, and contract ids are often made from them."""
        name = wanted
        while name in taken:
            number = self._last_numbers[wanted] = self._last_numbers.get(wanted, 1) + 1
            name = f"{wanted}#{number}"
        return name


def _live_run(contracts: "Contracts", recorder: TraceRecorder) -> "LiveRun":
    from consequa_x.auditing.live import LiveRun  # An agent with no contracts file need not load the audit.

    return LiveRun(contracts, recorder.trace_id, recorder.actor, recorder._labels)


def _dispatch_data(call: ToolCall, capture: ActionCapture) -> Payload:
    facts = {"tool": call.tool_name, "framework": call.framework, "call_id": call.call_id, "agent": call.agent_name}
    data: Payload = {key: value for key, value in facts.items() if value}
    if call.arguments != capture.action._arguments:  # A retry under a new key, say.
        data["arguments"] = call.arguments
    return data


def _as_arguments(given: Any) -> Payload:
    arguments = arguments_of(as_json(given))
    return arguments if isinstance(arguments, dict) else {"input": arguments}


def _identity(call: ToolCall) -> bytes:
    return msgspec.json.encode((call.call_id, call.tool_name, call.arguments), order="sorted")
