"""What a model was told besides the conversation. Only a replay needs it, so it is read only on request."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import msgspec

from consequa_x.logs.messages import Event, role_of
from consequa_x.logs.run import Call, Message
from consequa_x.logs.values import as_object, first
from consequa_x.support.lenient import Json, parsed

_wanted = ContextVar("prompts", default=False)
are_wanted = _wanted.get

_SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction", "gen_ai.system_instructions")
_TOOL_KEYS = ("tools", "functions", "gen_ai.tool.definitions", "ai.prompt.tools", "mlflow.chat.tools", "llm.tools")
_HOLDERS = ("toolConfig", "config", "input.value", "llm.invocation_parameters", "gcp.vertex.agent.llm_request")


class Prompt(msgspec.Struct, array_like=True):
    """The first system prompt and tool definitions that a log has for a run."""

    system: str | None = None
    tools: list[Json] = []

    def __or__(self, later: "Prompt | None") -> "Prompt":
        return Prompt(self.system or later.system, self.tools or later.tools) if later else self


@contextmanager
def reading_prompts(wanted: bool) -> Iterator[None]:
    """Formats reach messages by many ways, none of which would otherwise need to know."""
    token = _wanted.set(wanted)
    try:
        yield
    finally:
        _wanted.reset(token)


def prompt_among(messages: Iterable[Any]) -> Prompt:
    """That of the first system message."""
    found = next((each for each in messages if isinstance(each, dict) and role_of(each) == "system"), {})
    return Prompt(_text(as_object(first(found, "kwargs", "data")) or found))


def prompt_beside(fields: Json) -> Prompt:
    """That in the fields of a request, or in a span's attributes."""
    spread = [value for key, value in fields.items() if key.startswith("llm.tools.")]
    listed = parsed(first(fields, *_TOOL_KEYS)) or spread
    tools = [tool for each in listed if (tool := as_object(each))] if isinstance(listed, list) else []
    prompt = Prompt(_text(first(fields, *_SYSTEM_KEYS)), tools)
    for key in _HOLDERS:
        prompt |= prompt_beside(inner) if (inner := as_object(fields.get(key))) else None
    return prompt


def _text(value: Any) -> str | None:
    if isinstance(inner := parsed(value), list) and all(isinstance(part, dict) for part in inner):
        value = inner
    if isinstance(value, dict):
        return _text(first(value, "text", "content", "parts", "contents"))
    if isinstance(value, list):
        return "\n".join(filter(None, map(_text, value))) or None
    return value or None if isinstance(value, str) else None


def mark_turns(events: list[Event], before: Event | None = None) -> None:
    """Mark the calls of one reply that follow its text or another of its calls. `before` may be part of it too."""
    for earlier, event in zip([before, *events], events, strict=False):
        if type(event) is Call:
            event.same_turn = type(earlier) is Call or (type(earlier) is Message and earlier.role == "agent")
