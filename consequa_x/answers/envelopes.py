"""Taking results out of the wrappers that frameworks put around them."""

import re
from typing import Any

from consequa_x.answers.call import Call
from consequa_x.support.lenient import Json, as_name, as_text, literal, parsed, within_depth

_TEXT_BLOCKS = ("text", "input_text", "output_text")
_BLOCK_KEYS = {"type", "text", "annotations", "_meta", "meta", "id", "cache_control", "citations", "internal"}
_CONTENT_KEYS = {
    *("content", "isError", "is_error", "structuredContent", "structured_content", "_meta", "meta"),  # MCP
    *("resultType", "result_type"),
    *("status", "toolUseId"),  # Bedrock and Strands
}
_TYPED_OUTPUTS = ("text", "json", "content", "error-text", "error-json")
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_MESSAGE_REPR = re.compile(rf"content=({_QUOTED}) .*?\btool_call_id='([^']*)'(.*)")
_MCP_REPR = re.compile(rf"TextContent\(type='text', text=({_QUOTED})")
_REPR_OPENINGS = ("content=", "meta=", "CallToolResult(", "[TextContent(")
# Patterns are slow, so a value is tried against them only if it has one of these keys.
_RESULT_WRAPPERS = frozenset(("content", "type", "lc", "response", "raw_output", "output", "goto", "jsonrpc"))
_OF_A_BLOCK = frozenset(("text", "json", "type"))
_LAYERS = range(8)


def unwrap_result(call: Call) -> None:
    """Replace a call's logged result with the tool's own, keeping the failure or the id that a wrapper held."""
    value = logged = call.result
    for _ in _LAYERS:
        value = parsed(value)
        if isinstance(value, dict):
            inner = value if _RESULT_WRAPPERS.isdisjoint(value) else _inside_object(value, call)
        elif isinstance(value, list):
            inner = _inside_blocks(value)
        elif isinstance(value, str):
            inner = _inside_repr(value, call) if value.startswith(_REPR_OPENINGS) else value
        else:
            break
        if inner is value:
            break
        value = inner
    call.result = within_depth(value, logged)


def _inside_object(wrapper: Json, call: Call) -> Any:
    match wrapper:
        case {"content": content} if "tool_call_id" in wrapper or wrapper.get("role") == "tool":
            call.call_id = call.call_id or as_name(wrapper.get("tool_call_id"))
            return _marking(call, wrapper.get("status") == "error", content)
        case {"content": list(blocks)} if wrapper.keys() <= _CONTENT_KEYS and _is_tool_result(wrapper, blocks):
            failed = wrapper.get("isError") or wrapper.get("is_error") or wrapper.get("status") == "error"
            structured = wrapper.get("structuredContent") or wrapper.get("structured_content")
            # MCP servers wrap a plain value as {"result": ...}, and send the value itself as text.
            prefer = isinstance(structured, dict) and not (blocks and (failed or structured.keys() == {"result"}))
            return _marking(call, failed, structured if prefer else blocks)
        case {"type": "tool", "data": dict(inner)} | {"lc": 1, "kwargs": dict(inner)} if "tool_call_id" in inner:
            return inner
        case {"type": "text", "text": str(text)} if wrapper.keys() <= _BLOCK_KEYS and "id" not in wrapper:
            return text
        case {"type": str(kind), "value": inner} if kind in _TYPED_OUTPUTS and len(wrapper) == 2:  # Vercel
            return _marking(call, kind.startswith("error"), inner)
        case {"type": "execution-denied"}:  # Vercel
            return _marking(call, True, wrapper)
        case {"response": inner, "name": call.tool} if wrapper.keys() <= {"id", "name", "response"}:  # Gemini
            return inner
        case {"raw_output": inner, "tool_name": _}:  # LlamaIndex
            return _marking(call, wrapper.get("is_error"), inner)
        case {"output": inner} if len(wrapper) == 1 or wrapper.keys() == {"output", "kwargs"}:
            return inner
        case {"jsonrpc": _, "result": inner}:
            return inner
        case {"update": {"messages": [*_, dict(inner)]}, "goto": _}:  # A LangGraph Command
            return inner
    return wrapper


def _is_tool_result(wrapper: Json, blocks: list[Any]) -> bool:
    """A page of rows may also be called `content`."""
    flagged = "isError" in wrapper or "is_error" in wrapper or "structuredContent" in wrapper
    return wrapper.get("status") in (None, "success", "error") and (flagged or _inside_blocks(blocks) is not blocks)


def _inside_blocks(blocks: list[Any]) -> Any:
    if blocks and type(blocks[0]) is dict and _OF_A_BLOCK.isdisjoint(blocks[0]):
        return blocks
    contents = []
    for block in blocks:
        match block:
            case {"text": str(text), "type": kind} if kind in _TEXT_BLOCKS and block.keys() <= _BLOCK_KEYS:
                contents.append(text)
            case {"text": inner} | {"json": inner} if len(block) == 1:
                contents.append(inner)
            case {"type": "document", "document": {"data": inner}} if len(block) == 2:  # Cohere
                contents.append(inner)
            case {"type": "image" | "input_image" | "audio" | "resource" | "resource_link"}:
                pass
            case _:
                return blocks
    if len(contents) < 2:
        return contents[0] if contents else blocks
    values = [parsed(content) for content in contents]
    return values if all(isinstance(value, dict | list) for value in values) else "\n".join(map(as_text, contents))


def _inside_repr(text: str, call: Call) -> Any:
    """Code that knows nothing of a LangChain ToolMessage or an MCP result prints it."""
    if message := _MESSAGE_REPR.match(text):
        call.call_id = call.call_id or message[2] or None
        return _marking(call, "status='error'" in message[3], literal(message[1]))
    if blocks := [{"text": literal(quoted)} for quoted in _MCP_REPR.findall(text)]:
        return _marking(call, re.search(r" is_?[eE]rror=True(,? \w+=\S+)*\)?$", text[-200:]), blocks)
    return text


def _marking(call: Call, failed: object, content: Any) -> Any:
    if failed and not call.marked:
        call.marked = "error"
    return content
