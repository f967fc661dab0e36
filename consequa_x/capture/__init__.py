"""Recording an agent's actions while it runs, reading them back, and retrying them safely."""

from consequa_x.capture.attempt import Attempt
from consequa_x.capture.polling import apoll_readback, poll_readback
from consequa_x.capture.recorder import ActionCapture, TraceRecorder, capture_tool
from consequa_x.capture.retry import RetryOutcome, asafe_retry, safe_retry

__all__ = [
    "ActionCapture",
    "Attempt",
    "RetryOutcome",
    "TraceRecorder",
    "apoll_readback",
    "asafe_retry",
    "capture_tool",
    "poll_readback",
    "safe_retry",
]
