"""The one shape that every log format is read into."""

from typing import Any, Literal

import msgspec

from consequa_x.answers.call import Call as Call, Wording
from consequa_x.records import Labels


class Message(msgspec.Struct, kw_only=True, tag=True, omit_defaults=True, gc=False):
    """Something that the user or the agent said."""

    role: Literal["user", "agent"]
    text: str
    time_ms: int | None = None
    unbacked: tuple[str, Wording] | None = None
    """The tool whose success it claims with no call, in a log that records that outright."""


class Run(msgspec.Struct, kw_only=True):
    """One conversation or trace. Times are milliseconds since 1970, where the log has a clock."""

    id: str
    steps: list[Call | Message]
    labels: Labels = {}
    agent: str | None = None
    namesakes: int = 0
    """How many earlier runs in the logs have its id."""
    earlier_calls: list[Call] = []
    """Calls in the history that it began with. They are no steps of its own, but the agent may speak of them."""
    system: str | None = None
    tools: list[dict[str, Any]] = []
    """The first system prompt and tool definitions, as logged."""

    @property
    def calls(self) -> list[Call]:
        """The tool calls, in order."""
        return [step for step in self.steps if isinstance(step, Call)]
