"""Retrying a write only once the system of record shows that it did not happen."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from msgspec.structs import replace

from consequa_x.capture.attempt import Attempt, Classify
from consequa_x.capture.checks import checked_ms
from consequa_x.capture.deadlines import postponed
from consequa_x.capture.polling import Poller
from consequa_x.capture.recorder import ActionCapture, TraceRecorder, capture_of
from consequa_x.capture.retry_rules import may_call_again, must_read_again
from consequa_x.capture.state import Sources
from consequa_x.capture.steps import Steps, arun_steps, asleep, run_steps
from consequa_x.errors import RecorderError
from consequa_x.explanation.advice import RetryDecision, retry_advice
from consequa_x.records import RetryAdvice, VerificationResult
from consequa_x.verification.running import Readbacks

R = TypeVar("R")


@dataclass(frozen=True, kw_only=True)
class RetryOutcome(Generic[R]):
    """How `safe_retry` ended. Look at `done` before telling anyone that the action happened."""

    captures: tuple[ActionCapture, ...]
    """The first action, then each retry."""
    value: R | None = None
    """What the last call returned."""
    error: Exception | None = None
    """What the last call raised."""
    receipt: VerificationResult | None = None
    """The last receipt. None if the last call succeeded, since nothing is read back then."""
    decision: RetryDecision | None = None
    """The advice after the last call failed. `retry_permitted` means that no calls were left."""

    @property
    def done(self) -> bool:
        """The tool answered success, or the readback shows that the action took effect."""
        return self.decision is None or self.decision.advice == RetryAdvice.DO_NOT_RETRY


def safe_retry(
    capture: ActionCapture | TraceRecorder,
    tool: Callable[[Attempt], R],
    read: Callable[[int], Readbacks] | Sources,
    *,
    max_calls: int = 3,
    patience_ms: int = 30_000,
    interval_ms: int = 1_000,
    verifier: Any = None,
    classify: Classify | None = None,
    sleep: Callable[[float], object] = time.sleep,
) -> RetryOutcome[R]:
    """Call `tool(attempt)`. After a timeout or an error read back, and call again only on `retry_permitted`.

    What the tool returns is read as an audit reads it, unless the tool sets `attempt.status`.
    The tool should send `attempt.idempotency_key`, which never changes. Each retry is a new action, with as long
    to take effect as the first had. Reading goes on for at most `patience_ms` past the horizon. If the action
    has been attempted already, this starts with the readback. `read` may be a loaded contracts file.
    """
    poller = Poller(read, interval_ms, verifier, sleep, ActionCapture.verify)
    return run_steps(_retrying(capture_of(capture), tool, poller, max_calls, patience_ms, classify), "asafe_retry")


async def asafe_retry(
    capture: ActionCapture | TraceRecorder,
    tool: Callable[[Attempt], Awaitable[R] | R],
    read: Callable[[int], Awaitable[Readbacks] | Readbacks] | Sources,
    *,
    max_calls: int = 3,
    patience_ms: int = 30_000,
    interval_ms: int = 1_000,
    verifier: Any = None,
    classify: Classify | None = None,
    sleep: Callable[[float], object] = asleep,
) -> RetryOutcome[R]:
    """`safe_retry`, where `tool`, `read`, `sleep` and the verifier may be async."""
    poller = Poller(read, interval_ms, verifier, sleep, ActionCapture.averify)
    return await arun_steps(_retrying(capture_of(capture), tool, poller, max_calls, patience_ms, classify))


def _retrying(
    first: ActionCapture,
    tool: Callable[[Attempt], object],
    poller: Poller,
    max_calls: int,
    patience_ms: int,
    classify: Classify | None,
) -> Steps[RetryOutcome[Any]]:
    if type(max_calls) is not int or max_calls < 1:
        raise RecorderError(f"max_calls counts the first call too, so it must be 1 or more, not {max_calls!r}.")
    patience_ms = checked_ms(patience_ms, "patience_ms")
    captures = _with_retries(first)
    while True:
        capture, value, error = captures[-1], None, None
        if not capture.attempt_ids:
            succeeded, value, error = yield from _calling(capture, tool, classify)
            if succeeded:
                return RetryOutcome(captures=tuple(captures), value=value)
        receipt, decision = yield from _reading_back(capture, poller, patience_ms)
        calls = sum(len(each.attempt_ids) for each in captures)
        if not may_call_again(decision.advice, calls, max_calls):
            return RetryOutcome(captures=tuple(captures), value=value, error=error, receipt=receipt, decision=decision)
        captures.append(_register_retry(captures, decision))


def _calling(
    capture: ActionCapture, tool: Callable[[Attempt], object], classify: Classify | None
) -> Steps[tuple[bool, Any, Exception | None]]:
    attempt = capture._attempt_of(tool, classify)
    try:
        value = yield tool(attempt)
    except BaseException as error:
        attempt._end(error)
        if not isinstance(error, Exception):
            raise
        return False, None, error
    if value is not None:
        attempt.result = value
    attempt._end(None)
    return attempt.status == "success", value, None


def _reading_back(
    capture: ActionCapture, poller: Poller, patience_ms: int
) -> Steps[tuple[VerificationResult, RetryDecision]]:
    recorder = capture.recorder
    decisions = []

    def settled(receipt: VerificationResult) -> bool:
        # The whole trace, because a record that any of its reads has shown forbids a retry.
        decisions.append(retry_advice(recorder.trace(), capture.action_id))
        return not must_read_again(decisions[-1].advice)

    until_ms = max(recorder.now(), capture.action.contract.horizon_ms) + patience_ms
    receipt = yield from poller.poll(capture, until_ms, settled)
    return receipt, decisions[-1]


def _with_retries(first: ActionCapture) -> list[ActionCapture]:
    """An action and the retries that it has had already: only the last of them says whether another is safe."""
    captures = [first]
    while (action_id := _retry_id(first.action_id, len(captures))) in first._state.tracks:
        captures.append(first.recorder.capture_for(action_id))
    return captures


def _retry_id(first_id: str, number: int) -> str:
    return f"{first_id}:retry-{number}"


def _register_retry(captures: list[ActionCapture], decision: RetryDecision) -> ActionCapture:
    action, recorder, last = captures[0].action, captures[0].recorder, captures[-1]._track
    link = {"retry_of": action.action_id, **decision.to_dict()}
    cause = recorder.note(link, inputs=(last.intent_id, *last.response_ids))
    now = recorder.now()
    contract = postponed(action.contract, now - action.registered_at_ms)
    return recorder.register(
        _retry_id(action.action_id, len(captures)),
        action.name,
        action.arguments,
        contract=replace(contract, contract_id=_retry_id(contract.contract_id, len(captures))),
        at_ms=now,
        idempotency_key=action.idempotency_key,
        decision=cause,
        actor=action.actor,
    )
