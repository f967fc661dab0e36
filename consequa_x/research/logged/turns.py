"""A logged run as turns of the agent, and turns as the messages of a chat."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from consequa_x.errors import PolicyError, ValidationError
from consequa_x.logs import Call, Message, Run
from consequa_x.records import Payload
from consequa_x.support.jsontext import parse_json
from consequa_x.support.text import shortened

Decision = Payload
"""One turn: `{"text": "One moment.", "calls": [{"tool": "issue_refund", "arguments": {...}}]}`."""

_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


@dataclass
class Turn:
    """One reply of the agent, and what the user said next."""

    steps: list[Call | Message] = field(default_factory=list)
    first_step: int = 0
    first_call: int = 0
    """Positions in the run, from 1."""
    heard: list[Message] = field(default_factory=list)

    @property
    def calls(self) -> list[Call]:
        return [step for step in self.steps if isinstance(step, Call)]

    @property
    def decision(self) -> Decision:
        text = "\n\n".join(step.text for step in self.steps if isinstance(step, Message))
        return {"text": text, "calls": [{"tool": call.tool, "arguments": call.arguments} for call in self.calls]}


def turns_of(run: Run) -> tuple[list[Message], list[Turn]]:
    """What the user said first, and the turns. Text that leads straight to a call is part of that call's turn."""
    turns, calls = [Turn()], 0
    for position, step in enumerate(run.steps, 1):
        last = turns[-1]
        if isinstance(step, Message) and step.role == "user":
            last.heard.append(step)
            continue
        if last.heard or not last.steps or (last.calls and not (isinstance(step, Call) and step.same_turn)):
            turns.append(Turn(first_step=position, first_call=calls + 1))
        turns[-1].steps.append(step)
        calls += isinstance(step, Call)
    return turns[0].heard, turns[1:]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def described(decision: Decision) -> str:
    """A turn in one line."""
    calls = (f"{call['tool']}({_listed(call['arguments'])})" for call in decision["calls"])
    return "; ".join(calls) or quoted(decision["text"])


def quoted(text: str, limit: int = 200) -> str:
    return f'"{shortened(" ".join(text.split()), limit)}"'


def _listed(arguments: Any) -> str:
    pairs = arguments.items() if isinstance(arguments, Mapping) else [("", arguments)]
    return quoted(", ".join(f"{name}={as_text(value)}" for name, value in pairs))[1:-1]


def as_message(decision: Decision, call_ids: Iterable[str]) -> Payload:
    calls = [
        {"id": call_id, "type": "function", "function": {"name": call["tool"], "arguments": as_text(call["arguments"])}}
        for call, call_id in zip(decision["calls"], call_ids, strict=True)
    ]
    if not calls:
        return {"role": "assistant", "content": decision["text"]}
    return {"role": "assistant", "content": decision["text"] or None, "tool_calls": calls}


def decision_in(reply: Any) -> Decision:
    """From an assistant's message as OpenAI has it, an SDK's object for one, or text."""
    reply = reply.model_dump() if hasattr(reply, "model_dump") else {"content": reply} if type(reply) is str else reply
    try:
        content = reply.get("content") or ""
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        functions = [call["function"] for call in reply.get("tool_calls") or ()]
        calls = [{"tool": str(each["name"]), "arguments": _arguments(each.get("arguments"))} for each in functions]
    except (AttributeError, KeyError, TypeError):
        raise PolicyError("The answer is not an assistant's message, with `content` or `tool_calls`.") from None
    if not (calls or text.strip()):
        raise PolicyError("The model answered with nothing.")
    return {"text": text, "calls": calls}


def _arguments(given: Any) -> Any:
    try:
        return parse_json(given) if isinstance(given, str) and given else given or {}
    except ValidationError:
        return given


def as_definition(tool: Payload) -> Payload:
    """A logged tool definition of any provider, as a chat completion takes it."""
    inner = tool["function"] if isinstance(tool.get("function"), dict) else tool
    schemas = (inner.get(key) for key in ("parameters", "input_schema", "inputSchema", "parameters_json_schema"))
    schema = next((each for each in schemas if isinstance(each, dict)), {"type": "object", "properties": {}})
    about = {key: inner[key] for key in ("name", "description", "strict") if inner.get(key)}
    return {"type": "function", "function": about | {"parameters": schema}}


def inferred_definitions(calls: Iterable[Call]) -> list[Payload]:
    """For a log with none: each tool that was called, with the arguments that it was given."""
    given: dict[str, list[Payload]] = defaultdict(list)
    for call in calls:
        given[call.tool] += [call.arguments] if isinstance(call.arguments, dict) else []
    return [as_definition({"name": name, "parameters": _schema_of(its or [{}])}) for name, its in sorted(given.items())]


def _schema_of(values: list[Any]) -> Payload:
    kind = next((type(value) for value in values if value is not None), str)
    schema: Payload = {"type": _JSON_TYPES.get(kind, "string")}
    alike: list[Any] = [value for value in values if type(value) is kind]
    if kind is list:
        schema["items"] = _schema_of([item for value in alike for item in value])
    elif kind is dict:
        names = list(dict.fromkeys(name for value in alike for name in value))
        schema["properties"] = {name: _schema_of([value.get(name) for value in alike]) for name in names}
        schema["required"] = [name for name in names if all(name in value for value in alike)]
    return schema
