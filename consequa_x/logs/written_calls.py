"""Calls and results that are written into a message's text, as the templates of Hermes, Qwen and GLM have them.

<tool_call>{"name": "refund", "arguments": {"order": "A1"}}</tool_call>
<tool_call><function=refund><parameter=order>A1</parameter></function></tool_call>
<tool_call>refund<arg_key>order</arg_key><arg_value>A1</arg_value></tool_call>
<tool_response>{"name": "refund", "content": {"id": "r1"}}</tool_response>
"""

import re
from collections.abc import Iterator
from typing import Any

from consequa_x.logs.run import Call
from consequa_x.logs.values import first
from consequa_x.support.lenient import as_name, parsed

MARK = "<tool_"

# What a model only thinks of, or quotes in a line of code, is passed over.
_TAGGED = re.compile(
    r"<think>.*?(?:</think>|$)|`<tool_\w+>`|<tool_(call|response)>(.*?)(?:</tool_\1>|(?=<tool_\1>)|$)", re.DOTALL
)
_NAME = re.compile(r"""<function=([^\s>]+)>|["']name["']\s*:\s*["']([^"'\n]+)|^([\w.-]+)\s*(?:<arg_key>|$)""")
_ARGUMENT = re.compile(
    r"<parameter=([^\s>]+)>\n?(.*?)\n?(?:</parameter>|$)|<arg_key>([^<]*)</arg_key>\s*<arg_value>(.*?)(?:</arg_value>|$)",
    re.DOTALL,
)
_RESPONSE_KEYS = frozenset(("name", "content", "tool_call_id", "id"))


def pieces_of(text: str) -> Iterator[tuple[str, str]]:
    """The text in order, each piece after its kind: `text`, `call` or `response`."""
    position = 0
    for found in _TAGGED.finditer(text):
        if found[1] and (found[1] == "response" or _NAME.search(found[2].strip())):
            yield "text", text[position : found.start()]
            yield found[1], found[2].strip()
            position = found.end()
    yield "text", text[position:]


def calls_written(body: str) -> list[Call]:
    """The calls between a pair of tags. If their JSON is broken, the text stands for the arguments."""
    value = parsed(body)
    requests = value if isinstance(value, list) else [value]
    if requests and all(isinstance(each, dict) and as_name(each.get("name")) for each in requests):
        return [
            Call(
                tool=str(each["name"]),
                arguments=first(each, "arguments", "parameters", "args", "input"),
                call_id=as_name(each.get("id")),
            )
            for each in requests
        ]
    named = _NAME.search(body)
    assert named is not None
    if named[2]:
        return [Call(tool=named[2], arguments=body)]
    pairs = {each[1] or each[3]: _typed(each[2] or each[4] or "") for each in _ARGUMENT.finditer(body)}
    return [Call(tool=named[1] or named[3], arguments=pairs)]


def _typed(text: str) -> Any:
    """The template writes 5 and "5" alike. A number that would not be written back the same, such as 1.50, is text."""
    value = parsed(text)
    return text if type(value) in (int, float) and str(value) != text else value


def response_written(body: str) -> tuple[str | None, str | None, Any]:
    """The call id, the tool and the result."""
    value = parsed(body)
    if isinstance(value, dict) and "content" in value and "name" in value and _RESPONSE_KEYS.issuperset(value):
        return as_name(first(value, "tool_call_id", "id")), as_name(value["name"]), value["content"]
    return None, None, body
