"""When to read again and when to call again. `safe_retry` and a governed run both go by these."""

from consequa_x.records import RetryAdvice


def must_read_again(advice: RetryAdvice | None) -> bool:
    """Could a later readback still change what to do? None stands for a source that could not be read."""
    return advice is None or advice == RetryAdvice.WAIT


def may_call_again(advice: RetryAdvice | None, calls: int, max_calls: int) -> bool:
    """Only where a readback has shown that the `calls` so far came to nothing."""
    return advice == RetryAdvice.RETRY_PERMITTED and calls < max_calls
