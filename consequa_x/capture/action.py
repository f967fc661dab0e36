"""Recording the attempts, claims and receipts of one action."""

import logging
from collections.abc import Awaitable, Callable, Iterable
from inspect import isawaitable, iscoroutinefunction
from types import CoroutineType
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar, cast

from consequa_x.capture.checks import checked_ids, checked_ms, checked_name, one_of
from consequa_x.capture.failures import described, is_cancellation, status_of
from consequa_x.capture.tape import Judge, Track
from consequa_x.capture.values import as_object, as_result, as_text
from consequa_x.errors import ConsequaTypeError, RecorderError
from consequa_x.records import (
    Action,
    AgentAssessment,
    AssessmentStatus,
    Observation,
    Payload,
    ResponseStatus,
    ToolResponse,
    VerificationResult,
)
from consequa_x.verification import averify, verify
from consequa_x.verification.combination import deciding_receipt
from consequa_x.verification.running import Readbacks, as_readbacks

if TYPE_CHECKING:
    from consequa_x.capture.recorder import TraceRecorder

P = ParamSpec("P")
R = TypeVar("R")

Classify = Callable[[Exception], str | None]
"""Says whether an exception means `error` or `timeout`. None leaves it to the usual rules."""

log = logging.getLogger("consequa_x")

_checked_response: Callable[[Any], ResponseStatus] = one_of("A response's status", *ResponseStatus)
_checked_claim = one_of("An assessment's status", *AssessmentStatus)


class ActionCapture:
    """Records one registered action. `TraceRecorder.register` returns it."""

    __slots__ = ("_tape", "_track", "action_id", "recorder")

    def __init__(self, recorder: "TraceRecorder", track: Track) -> None:
        self.recorder, self.action_id = recorder, track.action.action_id
        self._tape, self._track = recorder._tape, track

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
        tape, details = self._tape, as_object(data, "data")
        if "action_id" in details or "attempt_id" in details:
            raise RecorderError("The recorder sets action_id and attempt_id in a dispatch's data. Use other keys.")
        if attempt_id is not None:
            attempt_id = checked_name(attempt_id, "attempt_id")
        attempt_id = tape.dispatch(self._track, attempt_id, tape.time(at_ms), details)
        if flush and tape.journal:
            try:
                tape.journal.flush()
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
        tape = self._tape
        return tape.answer(self._track, attempt_id, _checked_response(status), tape.time(at_ms), request_id, payload)

    def postpone(self, deadline_ms: int) -> bool:
        """Move the deadline to a later instant, for a call that was held up, say by waiting for approval.

        Returns False, and changes nothing, if the action has been verified against the earlier deadline.
        """
        return self._tape.postpone(self._track, checked_ms(deadline_ms, "deadline_ms"))

    def attempt(
        self,
        attempt_id: str | None = None,
        data: Payload | None = None,
        at_ms: int | None = None,
        classify: Classify | None = None,
    ) -> "Attempt":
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
        return self._tape.assess(
            self._track,
            None if assessment_id is None else checked_name(assessment_id, "assessment_id"),
            _checked_claim(status),
            self._tape.time(at_ms),
            None if evidence is None else checked_ids(evidence, "evidence"),
            as_text(rationale) if rationale else "",
        )

    def verify(self, observation: Readbacks, verifier: Any = None) -> VerificationResult:
        """Judge the action on one readback or several, and record them with the receipt."""
        if verifier is None and self._track.judge:
            return self._audit(self._track.judge, observation)
        reads, action = self._observed(observation), self._tape.action_to_judge(self._track)
        return self._tape.conclude(verify(action, reads, verifier, context=self._tape.history))

    async def averify(self, observation: Readbacks, verifier: Any = None) -> VerificationResult:
        """`verify`, for verifiers that may be async."""
        if verifier is None and self._track.judge:
            return self._audit(self._track.judge, observation)
        reads, action = self._observed(observation), self._tape.action_to_judge(self._track)
        return self._tape.conclude(await averify(action, reads, verifier, context=self._tape.history))

    def _audit(self, judge: Judge, observation: Readbacks) -> VerificationResult:
        self._tape.action_to_judge(self._track)
        receipts = []
        for reads, receipt in judge(as_readbacks(observation)):
            self._observed(reads)
            receipts.append(self._tape.conclude(receipt))
        return deciding_receipt(receipts)

    def _observed(self, observation: Readbacks) -> Readbacks:
        if type(observation) is Observation:
            return self._tape.observe(observation)
        return [self._tape.observe(read) for read in as_readbacks(observation)]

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

    def _attempt_of(self, tool: object, classify: Classify | None) -> "Attempt":
        name = getattr(tool, "__name__", None) or type(tool).__name__
        return Attempt(self, (None, None, {"tool": name}), classify).__enter__()


class Attempt:
    """One call of the tool. Set `result`, `status`, `at_ms` or `provider_request_id` before the block ends.

    The status is success unless it is set, or an exception leaves the block.
    """

    __slots__ = (
        "_capture",
        "_classify",
        "_dispatch",
        "action_id",
        "at_ms",
        "attempt_id",
        "idempotency_key",
        "provider_request_id",
        "result",
        "status",
    )

    attempt_id: str

    def __init__(
        self, capture: ActionCapture, dispatch: tuple[str | None, int | None, Payload | None], classify: Classify | None
    ) -> None:
        self._capture, self._dispatch, self._classify = capture, dispatch, classify
        self.action_id, self.idempotency_key = capture.action_id, capture.action.idempotency_key
        self.result: Any = {}
        self.status: str | None = None
        self.at_ms: int | None = None
        self.provider_request_id: str | None = None

    def __enter__(self) -> Self:
        self.attempt_id = self._capture.dispatch(*self._dispatch)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            self._respond(None)  # This can fail only on what the block itself has set, which its author must hear.
        else:
            self._end(error)

    async def _end_after(self, work: Awaitable[R]) -> R:
        try:
            value = await work
        except BaseException as error:
            self._end(error)
            raise
        self._end_with(value)
        return value

    def _end_with(self, value: Any) -> None:
        self.result = {"value": None} if value is None else value
        self._end(None)

    def _end(self, error: BaseException | None) -> None:
        """Respond, and let no fault of ours replace the tool's own outcome."""
        try:
            self._respond(error)
        except Exception:
            log.exception("The response to attempt %r could not be recorded.", self.attempt_id)

    def _respond(self, error: BaseException | None) -> None:
        status, result = self.status or ResponseStatus.SUCCESS, self.result
        if error is not None:
            status = self._status_of(error)
            result = described(error) if result is None else as_result(result) | described(error)
        self._capture.response(self.attempt_id, status, self.at_ms, self.provider_request_id, result)

    def _status_of(self, error: BaseException) -> ResponseStatus:
        if self._classify and not is_cancellation(error):
            try:
                if status := self._classify(cast(Exception, error)):
                    return _checked_response(status)
            except Exception:
                log.exception("classify failed on attempt %r, so the usual rules apply.", self.attempt_id)
        return status_of(error)
