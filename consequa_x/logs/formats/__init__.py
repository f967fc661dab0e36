"""One module for each log format, all of the shape `Format`, and those that installed packages add."""

from functools import cache
from typing import Any, Protocol

from consequa_x.errors import ValidationError
from consequa_x.logs.formats import (
    chat,
    claude_agent,
    frameworks,
    inspect_logs,
    jaeger,
    langfuse,
    langsmith,
    openai_responses,
    otlp,
    own_traces,
    span_dumps,
    tables,
    tau2,
)
from consequa_x.logs.log import Log
from consequa_x.support.lenient import Json

ENTRY_POINTS = "consequa_x.log_formats"


class Format(Protocol):
    """A record is a line of JSON Lines, a whole document, an item of a list of records, or a row of a table.

    A format may also have `KEYS`, a set. It is then asked only about objects that have one of those keys, and about
    records that are no objects, so that it costs the other formats nothing.
    """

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
    "table": tables,
    "inspect": inspect_logs,
    "tau2": tau2,
    **dict(frameworks.FORMATS),
    "claude-agent": claude_agent,
    "openai-responses": openai_responses,
    "openai-chat": chat,
    "anthropic": chat,
}


@cache
def installed_formats() -> dict[str, Format]:
    """Every format by its name. Those of other packages are tried first, since they may look like ours."""
    from importlib.metadata import entry_points  # Slow to import.

    added: dict[str, Format] = {}
    for point in sorted(entry_points(group=ENTRY_POINTS), key=lambda point: point.name):
        try:
            if point.name in FORMATS or point.name in added:
                raise ValueError("another format has that name")
            added[point.name] = found = point.load()
            _ = found.recognises, found.read, found.is_aside
        except Exception as error:
            what = f"The log format '{point.name}' ({point.value})"
            raise ValidationError(f"{what} cannot be loaded: {error}. Mend or uninstall its package.") from error
    return added | FORMATS


def typed_record(text: bytes | bytearray) -> object:
    """The record in a format's own types, which are quicker to decode and to read. None if it fits none."""
    if b'"resourceSpans"' in text[:32]:
        try:
            return otlp.decode_export(text)
        except (ValueError, RecursionError):  # Plain JSON says what is wrong with it, if anything is.
            pass
    return None
