"""One module for each log format, all of the shape `Format`, and those that installed packages add."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol

from consequa_x.errors import ValidationError
from consequa_x.logs.formats import (
    batched,
    bedrock,
    chat,
    claude_agent,
    frameworks,
    inspect_logs,
    jaeger,
    langfuse,
    langsmith,
    mlflow,
    openai_responses,
    otel_logs,
    otlp,
    own_traces,
    span_dumps,
    streamed,
    tables,
    tau2,
)
from consequa_x.logs.log import Log
from consequa_x.support.lenient import Json
from consequa_x.support.text import suggestion

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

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
    "otel-logs": otel_logs,
    "jaeger": jaeger,
    "mlflow": mlflow,
    "langsmith": langsmith,
    "langfuse": langfuse,
    "spans": span_dumps,
    "traces": own_traces,
    "table": tables,
    "inspect": inspect_logs,
    "tau2": tau2,
    "bedrock": bedrock,
    **dict(frameworks.FORMATS),
    "claude-agent": claude_agent,
    "openai-responses": openai_responses,
    "openai-chat": chat,
    "anthropic": chat,
}


SELF_CONTAINED = ("otel-logs", "bedrock", "mlflow", "otlp", "spans")
"""Their records are read inside any other, as log stores keep them."""

_CHATS = ("openai-responses", "openai-chat", "anthropic")
_OF_CHATS: dict[str, Format] = {"stream": streamed, "batch": batched}
"""Records that any of `_CHATS` may have."""


@cache
def _entry_points() -> list["EntryPoint"]:
    from importlib.metadata import entry_points  # Slow to import.

    return sorted(entry_points(group=ENTRY_POINTS), key=lambda point: point.name)


class _Names(Sequence[str]):
    """Looked up when first used, since a recorder imports this package and reads no logs."""

    def __getitem__(self, index: Any) -> Any:
        return (*FORMATS, *(point.name for point in _entry_points()))[index]

    def __len__(self) -> int:
        return len(FORMATS) + len(_entry_points())


LOG_FORMATS: Sequence[str] = _Names()
"""The names that `log_format` takes."""


def formats_named(log_format: str | None) -> dict[str, Format]:
    """The formats to try, in order: all of them, unless one is named."""
    formats = installed_formats()
    if log_format is None:
        return (
            {name: each for name, each in formats.items() if name not in _CHATS}
            | _OF_CHATS
            | {name: formats[name] for name in _CHATS[:2]}
        )
    if log_format not in formats:
        raise ValidationError(f"'{log_format}' is not a log format.{suggestion(str(log_format), formats)}")
    return (_OF_CHATS if log_format in _CHATS else {}) | {log_format: formats[log_format]}


@cache
def installed_formats() -> dict[str, Format]:
    """Every format by its name. Those of other packages are tried first, since they may look like ours."""
    added: dict[str, Format] = {}
    for point in _entry_points():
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
