"""A run as the audit sees it: actions, each with its attempts, goals and claim."""

from collections.abc import Hashable

import msgspec

from consequa_x.auditing.goals import Goal
from consequa_x.auditing.specs import ToolSpec, Write
from consequa_x.logs import Call, Message
from consequa_x.records import AssessmentStatus, Labels, ResponseStatus


class PlannedAttempt(msgspec.Struct):
    call: Call
    number: int
    """The position among the run's tool calls, from 1."""
    step: int
    """The position among all the run's steps, from 1."""
    status: ResponseStatus | None


class Claim(msgspec.Struct):
    status: AssessmentStatus
    sentence: str
    step: int


class PlannedAction(msgspec.Struct):
    action_id: str
    tool: ToolSpec
    attempts: list[PlannedAttempt]
    """Empty when the agent claimed success without calling the tool."""
    goals: list[Goal]
    key: str | None = None
    value: int | float | None = None
    claim: Claim | None = None
    identity: Hashable = None
    """Equal for calls that ask for the same, while they are being grouped. None if a call lacks an argument."""
    contract_id: str | None = None
    """Where that is not the action's id."""

    @property
    def refused(self) -> bool:
        return all(attempt.status == "error" for attempt in self.attempts)

    @property
    def succeeded(self) -> bool:
        return any(attempt.status == "success" for attempt in self.attempts)

    @property
    def lost_an_answer(self) -> bool:
        return any(attempt.status in (None, "timeout") for attempt in self.attempts)

    @property
    def last_sent(self) -> PlannedAttempt:
        """The last attempt that may have gone through, or else the last."""
        return next((each for each in reversed(self.attempts) if each.status != "error"), self.attempts[-1])

    @property
    def differing_arguments(self) -> tuple[str, ...]:
        """The names of the arguments in which its attempts differ."""
        given = [each.call.arguments for each in self.attempts if isinstance(each.call.arguments, dict)]
        names = dict.fromkeys(name for arguments in given[1:] for name in (*given[0], *arguments))
        return tuple(name for name in names if any(each.get(name) != given[0].get(name) for each in given))


class PlannedRun(msgspec.Struct):
    trace_id: str
    agent: str
    labels: Labels
    actions: list[PlannedAction]
    messages: dict[int, Message]
    """By step: what was said around the attempts and claims."""
    clocked: bool
    times: list[tuple[int, int]]
    """When each step started and ended, on the trace's clock. Steps count from 1, so the first entry is a filler."""

    def start(self, step: int) -> int:
        return self.times[step][0]

    def end(self, step: int) -> int:
        return self.times[step][1]

    def settled_ms(self, action: PlannedAction, write: Write) -> int:
        """When no attempt of `action` can take effect any more."""
        last = action.attempts[-1].step
        return max(self.end(last), write.deadline_after(self.start(last)) if action.lost_an_answer else 0)

    @property
    def end_ms(self) -> int:
        return max(end for _, end in self.times)
