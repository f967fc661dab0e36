"""Small things that the frameworks' readers share."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal

from consequa_x.logs.log import Log
from consequa_x.logs.messages import Event, call_of, events_in, timed
from consequa_x.logs.run import Call
from consequa_x.logs.times import milliseconds
from consequa_x.support.lenient import Json

Mark = Literal["error", "timeout"] | None


def field(record: Json, name: str) -> Any:
    """A field by its Python name, or in the camel case that APIs and other languages' SDKs give it."""
    value = record.get(name)
    return record.get(_camel_case(name)) if value is None else value


@cache
def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def opens_with(record: Any, fits: Callable[[Json], bool]) -> bool:
    """Is this a list whose first item is an object that fits?"""
    return isinstance(record, list) and bool(record) and isinstance(head := record[0], dict) and fits(head)


def is_plain_chat(record: Json) -> bool:
    """Most records are, and four formats also keep `messages`. This turns them away before a closer look."""
    messages = record.get("messages")
    if type(messages) is not list or not messages or type(opening := messages[0]) is not dict:
        return False
    return len(opening) == 2 and "role" in opening and "content" in opening


def said(role: Literal["user", "agent"], content: Any, time_ms: int | None = None) -> list[Event]:
    """The words in a text or a list of parts, if there are any."""
    return timed(events_in({"role": role, "content": content}), time_ms) if content else []


def asked(tool: Any, arguments: Any, call_id: Any = None, time_ms: int | None = None) -> Call:
    """A call. Raises `ValidationError` if it has no name."""
    call = call_of({"name": tool, "arguments": arguments, "id": call_id})
    call.started_ms = time_ms
    return call


def delegated(log: Log, agent: str, advice: str) -> None:
    """Say that a subagent ran, in a format that keeps its calls elsewhere."""
    log.caution(f"`{agent}` seems to be a subagent, and its own calls are not in this log. {advice}")


def failed_if(sign: Any) -> Mark:
    """The mark for a result that its format may flag as a failure."""
    return "error" if sign else None


def after(start: Any, seconds: Any) -> int | None:
    """The time this many seconds after a start, if both are known."""
    start_ms = milliseconds(start)
    return start_ms + round(seconds * 1000) if start_ms and isinstance(seconds, int | float) else None
