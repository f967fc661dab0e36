"""What a model was told besides the conversation: its system prompt and its tools. A replay needs them.

Every request repeats both, so they are taken only from one that begins a turn, and the tools are kept as text.
"""

from functools import lru_cache
from typing import Any

import msgspec

from consequa_x.logs.messages import role_of
from consequa_x.logs.run import Run
from consequa_x.logs.values import as_json_text, as_object, first
from consequa_x.support.lenient import Json, parsed

_SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction", "gen_ai.system_instructions")
_TOOL_KEYS = ("tools", "functions", "gen_ai.tool.definitions", "ai.prompt.tools", "mlflow.chat.tools", "llm.tools")
_HOLDERS = ("toolConfig", "config")
SPREAD_TOOLS = "llm.tools.0.tool.json_schema"
PROMPT_KEYS = frozenset((*_SYSTEM_KEYS, *_TOOL_KEYS, *_HOLDERS, SPREAD_TOOLS))


class Prompt(msgspec.Struct, array_like=True, gc=False):
    system: str | None = None
    tools: str | None = None
    """The definitions, as JSON."""

    def give_to(self, run: Run) -> None:
        """Fill in what the run lacks."""
        run.system = run.system or self.system
        if self.tools and not run.tools:
            run.tools = list(_definitions(self.tools))


def either(one: Prompt | None, other: Prompt | None) -> Prompt | None:
    """The first system prompt and the first tools of the two."""
    return Prompt(one.system or other.system, one.tools or other.tools) if one and other else one or other


def prompt_in(message: Json) -> Prompt | None:
    """That of a system message."""
    return Prompt(_text(first(message, "kwargs", "data") or message)) if role_of(message) == "system" else None


def prompt_beside(fields: Json) -> Prompt | None:
    """That in the fields of a request, or in a span's attributes."""
    if PROMPT_KEYS.isdisjoint(fields):
        return None
    tools = first(fields, *_TOOL_KEYS)
    if SPREAD_TOOLS in fields:
        tools = [value for key, value in fields.items() if key.startswith("llm.tools.")]
    text = tools if type(tools) is str else as_json_text(tools) if tools else None
    prompt: Prompt | None = Prompt(_text(first(fields, *_SYSTEM_KEYS)), text)
    for key in _HOLDERS:
        prompt = either(prompt, prompt_beside(inner) if isinstance(inner := fields.get(key), dict) else None)
    return prompt


@lru_cache(maxsize=64)
def _definitions(text: str) -> tuple[Json, ...]:
    listed = parsed(text)
    return tuple(filter(None, map(as_object, listed))) if isinstance(listed, list) else ()


def _text(value: Any) -> str | None:
    if type(value) is str:
        parts = parsed(value) if value.startswith("[{") else None
        return _text(parts) if isinstance(parts, list) else value or None
    if isinstance(value, dict):
        return _text(first(value, "text", "content", "parts", "contents"))
    return "\n".join(filter(None, map(_text, value))) or None if isinstance(value, list) else None
