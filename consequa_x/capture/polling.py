"""Reading the system of record until it settles an action."""

import time
from collections.abc import Awaitable, Callable
from itertools import count
from typing import Any

from consequa_x.capture.checks import checked_ms
from consequa_x.capture.recorder import ActionCapture, TraceRecorder, capture_of
from consequa_x.capture.state import Sources
from consequa_x.capture.steps import Steps, arun_steps, asleep, run_steps
from consequa_x.errors import RecorderError
from consequa_x.records import VerificationResult
from consequa_x.verification.running import Readbacks


def poll_readback(
    capture: ActionCapture | TraceRecorder,
    read: Callable[[int], Readbacks] | Sources,
    until_ms: int,
    interval_ms: int,
    verifier: Any = None,
    sleep: Callable[[float], object] = time.sleep,
) -> VerificationResult:
    """Wait for the contract's horizon, then verify on `read(1)`, `read(2)`... until the state is known.

    `until_ms` is an instant on the trace's clock. There is always one read, and the last receipt is returned,
    which is unknown if time ran out. Every read and receipt is recorded.
    """
    poller = Poller(read, interval_ms, verifier, sleep, ActionCapture.verify)
    return run_steps(poller.poll(capture_of(capture), until_ms, _is_known), "apoll_readback")


async def apoll_readback(
    capture: ActionCapture | TraceRecorder,
    read: Callable[[int], Awaitable[Readbacks] | Readbacks] | Sources,
    until_ms: int,
    interval_ms: int,
    verifier: Any = None,
    sleep: Callable[[float], object] = asleep,
) -> VerificationResult:
    """`poll_readback`, where `read`, `sleep` and the verifier may be async."""
    poller = Poller(read, interval_ms, verifier, sleep, ActionCapture.averify)
    return await arun_steps(poller.poll(capture_of(capture), until_ms, _is_known))


class Poller:
    """How to read and wait. Reads are numbered across all of its polls, so that their ids can differ."""

    def __init__(
        self,
        read: Callable[[int], object] | Sources,
        interval_ms: int,
        verifier: Any,
        sleep: Callable[[float], object],
        verify: Callable[[ActionCapture, Any, Any], object],
    ) -> None:
        if checked_ms(interval_ms, "interval_ms") == 0:
            raise RecorderError("interval_ms must be 1 or more, or the source would be read without a pause.")
        self._read, self._interval_ms, self._verifier = read, interval_ms, verifier
        self._sleep, self._verify = sleep, verify
        self._numbers = count(1)

    def poll(
        self, capture: ActionCapture, until_ms: int, settled: Callable[[VerificationResult], bool]
    ) -> Steps[VerificationResult]:
        now, horizon_ms = capture.recorder.now, capture.action.contract.horizon_ms
        until_ms = checked_ms(until_ms, "until_ms")
        started_ms = now()
        if started_ms < horizon_ms:
            yield self._sleep((horizon_ms - started_ms) / 1000)
        # Pauses are counted as well as timed, so that a clock that stands still cannot keep us here.
        pauses_left = (until_ms - max(started_ms, horizon_ms)) // self._interval_ms + 1
        while True:
            reads = (yield self._read(next(self._numbers))) if callable(self._read) else self._read
            receipt: VerificationResult = yield self._verify(capture, reads, self._verifier)
            if settled(receipt) or pauses_left <= 0 or (left_ms := until_ms - now()) <= 0:
                return receipt
            pauses_left -= 1
            yield self._sleep(min(self._interval_ms, left_ms) / 1000)


def _is_known(receipt: VerificationResult) -> bool:
    return receipt.status != "unknown"
