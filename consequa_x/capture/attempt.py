"""One call of a tool, from its dispatch to its response."""

import logging
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, Protocol, Self, TypeVar, cast

from consequa_x.capture.checks import one_of
from consequa_x.capture.conversion import as_result
from consequa_x.capture.failures import described, is_cancellation, status_of
from consequa_x.records import Action, Payload, ResponseStatus, ToolResponse

R = TypeVar("R")

Classify = Callable[[Exception], str | None]
"""Says whether an exception means `error` or `timeout`. None leaves it to the usual rules."""

log = logging.getLogger("consequa_x")

checked_response: Callable[[Any], ResponseStatus] = one_of("A response's status", *ResponseStatus)


class _Capture(Protocol):
    """Where the two halves of an attempt are recorded."""

    action_id: str

    @property
    def action(self) -> Action: ...

    def dispatch(self, attempt_id: str | None, at_ms: int | None, data: Payload | None) -> str: ...

    def response(
        self, attempt_id: str, status: str, at_ms: int | None, provider_request_id: str | None, result: Any
    ) -> ToolResponse: ...


@cache
def _reader() -> Callable[[Action, Any], ResponseStatus | None]:
    from consequa_x.capture.answers import response_to  # Its patterns are slow to compile.

    return response_to


class Attempt:
    """One call of the tool. Set `result`, `status`, `at_ms` or `provider_request_id` before the block ends.

    Unless the status is set, or an exception leaves the block, the result is read as an audit would read it.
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
        self, capture: _Capture, dispatch: tuple[str | None, int | None, Payload | None], classify: Classify | None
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
        result = self.result
        if error is None:
            self.status = status = self.status or _reader()(self._capture.action, result) or ResponseStatus.SUCCESS
        else:
            status = self._status_of(error)
            result = described(error) if result is None else as_result(result) | described(error)
        self._capture.response(self.attempt_id, status, self.at_ms, self.provider_request_id, result)

    def _status_of(self, error: BaseException) -> ResponseStatus:
        if self._classify and not is_cancellation(error):
            try:
                if status := self._classify(cast(Exception, error)):
                    return checked_response(status)
            except Exception:
                log.exception("classify failed on attempt %r, so the usual rules apply.", self.attempt_id)
        return status_of(error)
