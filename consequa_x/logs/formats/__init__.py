"""One module for each log format, all of the shape `Format`."""

from typing import Any, Protocol

from consequa_x.logs.formats import (
    chat,
    claude_agent,
    inspect_logs,
    jaeger,
    langfuse,
    langsmith,
    openai_responses,
    otlp,
    own_traces,
    span_dumps,
    tau2,
)
from consequa_x.logs.log import Log
from consequa_x.support.lenient import Json


class Format(Protocol):
    """A record is a line of JSON Lines, a whole document, or an item of a list of records."""

    def recognises(self, record: Any) -> bool:
        """Is this record in the format?"""

    def read(self, record: Any, log: Log) -> None:
        """Put a record that was recognised into the log."""

    def is_aside(self, record: Json) -> bool:
        """Is this one of the other records that such a file holds, which say nothing of what the agent did?"""


# Tried in this order. Spans come first, since their inputs look like chats.
FORMATS: dict[str, Format] = {
    "otlp": otlp,
    "jaeger": jaeger,
    "langsmith": langsmith,
    "langfuse": langfuse,
    "spans": span_dumps,
    "traces": own_traces,
    "inspect": inspect_logs,
    "tau2": tau2,
    "claude-agent": claude_agent,
    "openai-responses": openai_responses,
    "openai-chat": chat,
    "anthropic": chat,
}


def typed_record(text: bytes | bytearray) -> object:
    """The record in a format's own types, which are quicker to decode and to read. None if it fits none."""
    if b'"resourceSpans"' in text[:32]:
        try:
            return otlp.decode_export(text)
        except (ValueError, RecursionError):  # Plain JSON says what is wrong with it, if anything is.
            pass
    return None
