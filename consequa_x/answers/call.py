"""A tool call and its answer, whether it comes from a log, a hook or a governed run."""

from typing import Any, Literal

import msgspec

from consequa_x.records import AssessmentStatus


class Wording(msgspec.Struct, omit_defaults=True, gc=False):
    """How a recorded claim was put, and how it was read."""

    text: str = ""
    words: tuple[int, int] | None = None
    """Where the text makes it, if that is only a part."""
    inferred: bool = False
    wrong_amount: str | None = None


class Call(msgspec.Struct, kw_only=True, tag=True, omit_defaults=True):
    """One tool call, with its answer if the log has one. Arguments and result are JSON that a trace can hold."""

    tool: str
    arguments: Any
    """An object, or the model's own text where that was not one."""
    call_id: str | None = None
    answered: bool = False
    result: Any = None
    """Out of its envelope, and parsed if it is JSON."""
    marked: Literal["error", "timeout"] | None = None
    """A failure that the format itself marks."""
    started_ms: int | None = None
    ended_ms: int | None = None
    trace_id: str | None = None
    span_id: str | None = None
    """Where the log has this call, if it is made of spans."""
    claim: AssessmentStatus | None = None
    """What the agent made of this call, in a log that records it outright."""
    wording: Wording | None = None
    same_turn: bool = False
    """Whether it came in one reply with the step before it. False where the log does not show it."""
