"""The net under all formats: finding tool calls in what a format did not read.

No reader can know every dialect, but a call looks much the same in all of them: a name beside arguments, in a place
that speaks of tools. What has that shape and is not among the calls that were read is reported:

    {"role": "assistant", "content": "Done.", "actions": [{"tool": "refund", "input": {"order": "A1"}}]}
                                               ^ read by no format, so: a caution that names `refund`

Looking through a record costs more than reading it, so formats leave out the parts that they know to be plain.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from consequa_x.logs.run import Call, Message
from consequa_x.logs.values import first
from consequa_x.support.lenient import Json, as_name, parsed

TOOL_KEYS = (
    *("tool_name", "toolName", "tool.name", "gen_ai.tool.name", "function_name", "functionName"),
    *("tool", "tool_used", "function", "func_name"),
)
_NAME_KEYS = frozenset((*TOOL_KEYS, "name", "action"))
_SURE_ARGUMENTS = frozenset(
    "arguments args tool_input toolInput tool_args toolArgs tool_arguments function_args action_input".split()  # noqa: SIM905
)
_ARGUMENTS = _SURE_ARGUMENTS | {"input", "inputs", "parameters", "params", "kwargs", "tool_kwargs", "tool_parameters"}
_CALL_IDS = ("tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "call_id", "callId", "callID")
_KIND_KEYS = ("type", "kind", "event", "event_type", "part_kind", "role")
_OF_TOOLS = re.compile(r"tool|function|call|action|invocation", re.IGNORECASE).search
_IS_A_CALL = re.compile(r"(?:tool|function)[ _.-]?(?:call|use|invocation|request)s?", re.IGNORECASE).fullmatch
_NEVER_RAN = re.compile(
    r"expect|truth|gold|reference|target|example|schema|definition|choice$|criteria|reward|rejected|^tasks?$|^answers?$",
    re.IGNORECASE,
).search
_TOOL_NAME = re.compile(r"\w[\w .:/-]{0,99}").fullmatch
_DEEPEST = 24

_PLAIN_KEYS = frozenset(
    "role content name tool_calls tool_call_id refusal annotations id timestamp created_at reasoning_content".split()  # noqa: SIM905
) | {"type", "model", "usage", "stop_reason", "stop_sequence", "status", "call_id", "arguments", "output"}
_PLAIN_ROLES = ("assistant", "user", "tool", "system", "developer")
_PLAIN_PARTS = ("text", "tool_use", "tool_result", "thinking", "image", "image_url", "input_text", "output_text")

_WRITTEN_CALL = re.compile(
    r"""(?<!`)<(?:function[= _>]|invoke\ |execute_\w+>|use_mcp_tool>
        |tool(?:_call|_use|_code|_name|call)\b|\|python_tag\|>)
      | \[TOOL_CALLS\] | ```tool_ | \nAction\ Input\ ?: | ^Action\ ?\d*:\ *\w+[\[(]
      | "(?:name|tool|tool_name|function|action)"\s*:\s*"[\w.-]+"\s*,\s*
        "(?:arguments|args|parameters|params|input|tool_input|action_input)"\s*:""",
    re.VERBOSE | re.MULTILINE,
).search
_WRITTEN_RESULT = re.compile(
    r"<(?:returncode|output|observation|tool_res|function_res)|Observation ?\d*:|OBSERVATION:|EXECUTION RESULT"
    r"|exitcode: |Execution (?:logs|result):|Tool (?:output|result|response):|\[\w+[^\n]{0,200}\] Result:"
).match


class Suspect(NamedTuple):
    """Something with the shape of a tool call."""

    tool: str
    """Empty if it has no name where names usually are."""
    call_id: str | None


def suspects_in(value: Any, place: str = "", depth: int = _DEEPEST) -> Iterator[Suspect]:
    """What is shaped like a call, at any depth and in JSON that was saved as text. `place` is the key it is under."""
    if type(value) is str and value.startswith(("{", "[")):
        value = parsed(value)
    if not depth:
        return
    if isinstance(value, list):
        for item in value:
            yield from suspects_in(item, place, depth - 1)
    elif isinstance(value, dict):
        if isinstance(function := value.get("function"), dict) and "id" in value:
            value = value | function
        if not _NAME_KEYS.isdisjoint(value) and (tool := _tool_called(value, place)):
            yield Suspect(tool, as_name(first(value, *_CALL_IDS, "id")))
            return
        kind = first(value, *_KIND_KEYS)
        kind = kind if type(kind) is str else ""
        found = False
        for key, item in value.items():
            if item and (type(item) is not str or item[0] in "{[") and _may_have_run(key):
                for suspect in suspects_in(item, f"{kind} {key}", depth - 1):
                    found = True
                    yield suspect
        if not found and ((_IS_A_CALL(kind) and len(value) > 1) or (value.get("action") and "observation" in value)):
            yield Suspect("", as_name(first(value, *_CALL_IDS, "id")))


@lru_cache(maxsize=4096)
def _may_have_run(key: str) -> bool:
    return not _NEVER_RAN(key)


def _tool_called(value: Json, place: str) -> str | None:
    own = next((value[key] for key in TOOL_KEYS if type(value.get(key)) is str), None)
    name = own or first(value, "name", "action")
    if type(name) is not str or not _TOOL_NAME(name):
        return None
    given = _ARGUMENTS.intersection(value)
    if not given:
        return name if own and first(value, *_CALL_IDS, "result", "output", "success", "state") is not None else None
    if given <= {"parameters", "inputs", "args"} and ("description" in value or _is_schema(first(value, *given))):
        return None  # A tool's definition.
    if own or not given.isdisjoint(_SURE_ARGUMENTS) or _OF_TOOLS(f"{place} {first(value, *_KIND_KEYS)}"):
        return name
    return None


def _is_schema(parameters: Any) -> bool:
    parameters = parsed(parameters)
    return isinstance(parameters, dict) and ("properties" in parameters or parameters.get("type") == "object")


def unread_in(parts: list[Any], read: object) -> Iterator[str]:
    """The tools of the suspects in these parts of a record that are nowhere in what was `read` from it."""
    texts = None
    for tool, call_id in suspects_in(parts):
        texts = texts or _texts_in(msgspec.to_builtins(read, enc_hook=str))
        known = {name for name in (tool, call_id) if name}
        if not (texts and known <= texts):  # One with no name or id may be any call that was read.
            yield tool


def _texts_in(value: Any) -> set[str]:
    """With those of results, since a tool may well answer with something that looks like a call."""
    texts, pending = set(), [value]
    while pending:
        value = parsed(item := pending.pop())
        if isinstance(value, dict | list | tuple):
            pending += value.values() if isinstance(value, dict) else value
        elif name := as_name(item):
            texts.add(name)
    return texts


def odd_ones(messages: Iterable[Json]) -> list[Any]:
    """The messages that have a role, a field or a part that may hide a call."""
    odd = []
    for message in messages:
        role = message.get("role", "assistant")
        if (
            not _PLAIN_KEYS.issuperset(message)
            or role not in _PLAIN_ROLES
            or (role == "user" and "tool_calls" in message)
        ):
            odd.append(message)
        elif (content := message.get("content")) and type(content) is not str:
            parts = content if isinstance(content, list) else [content]
            odd += [part for part in parts if type(part) is not dict or part.get("type") not in _PLAIN_PARTS]
        elif "role" not in message:
            odd.append(message)
    return odd


def acts_in_text(steps: Sequence[Call | Message]) -> bool:
    """Do these messages look like those of an agent that writes its actions, and is told their results, in prose?"""
    for before, step in enumerate(steps):
        if type(step) is Message:
            text = step.text
            if step.role == "user":
                if before and _WRITTEN_RESULT(text):
                    return True
            elif ("<" in text or "{" in text or "[" in text or "Action" in text or "`" in text) and _WRITTEN_CALL(text):
                return True
    return False
