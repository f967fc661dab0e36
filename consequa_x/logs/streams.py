"""A streamed response, folded into the one that would have come without streaming.

    {"choices": [{"delta": {"tool_calls": [{"index": 0, "id": "c1", "function": {"name": "refund"}}]}}]}
    {"choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"arguments": "{\\"order\\": "}}]}}]}
    {"choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"arguments": "\\"A1\\"}"}}]}}]}

is a message with one call. A stream that broke off gives what it had: a call whose arguments are cut keeps their text.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from consequa_x.logs.values import as_object, first
from consequa_x.support.lenient import Json, parsed

EVENT_KEYS = frozenset(
    ("type", "choices", "messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop")
)
"""An event that can stand alone in a log has one of these."""

_ANTHROPIC = (
    *("message_start", "message_delta", "message_stop"),
    *("content_block_start", "content_block_delta", "content_block_stop"),
)
_CONVERSE = EVENT_KEYS - {"type", "choices"}
_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed")
_SERVER_SENT = re.compile(r"\s*(?::[^\n]*\n\s*)*(?:event: ?[\w.]+\s*\n(?:id:.*\n)?)?data: ?\{").match
_FIRST_FEW = 3

_Fold = Callable[[list[Json]], Json]


def folded(logged: Any) -> Json | None:
    """The response that a list of events, or their text as a server sends it, makes. None for anything else."""
    if type(logged) is str:
        logged = list(events_sent(logged.split("\n"))) if _SERVER_SENT(logged) else parsed(logged)
    if not isinstance(logged, list):
        return None
    fold = next(filter(None, (_fold_for(_event(each)) for each in logged[:_FIRST_FEW])), None)
    return fold([_event(each) for each in logged]) if fold else None


def is_server_sent(opening: str) -> bool:
    return _SERVER_SENT(opening) is not None


def events_sent(lines: Iterable[str]) -> Iterator[Json]:
    """The objects in server-sent events."""
    return (event for line in lines if line.startswith("data:") and (event := as_object(line[5:].strip())))


def is_event(record: Any) -> bool:
    """Is this one event of a stream, which means nothing without the others?"""
    return type(record) is dict and _fold_for(record) not in (None, _gemini, _ollama)


def opens_stream(event: Json) -> bool:
    return event.get("type") in ("message_start", "response.created") or "messageStart" in event


def ends_stream(event: Json) -> bool:
    reasons = (choice.get("finish_reason") for choice in _first_choice(event))
    return event.get("type") in _LAST_EVENTS or "messageStop" in event or any(reasons)


def _event(logged: Any) -> Json:
    """Clients keep an event as its text, or under `data` beside its name."""
    event = as_object(logged.removeprefix("data:").strip() if type(logged) is str else logged)
    return as_object(event["data"]) if "data" in event and "type" not in event else event


def _fold_for(event: Json) -> _Fold | None:
    if type(kind := event.get("type")) is str:
        if kind in _ANTHROPIC:
            return _anthropic
        if kind.startswith("response."):
            return _responses
    if isinstance(choices := event.get("choices"), list):
        is_delta = choices and isinstance(choices[0], dict) and choices[0].get("delta") is not None
        return _chat if (is_delta and not choices[0].get("message")) or "chunk" in str(event.get("object")) else None
    if not _CONVERSE.isdisjoint(event):
        return _converse
    return _gemini if "candidates" in event else _ollama if "done" in event and "message" in event else None


def _first_choice(chunk: Json) -> list[Json]:
    return [choice for choice in chunk.get("choices") or () if not choice.get("index")]


def _chat(chunks: list[Json]) -> Json:
    texts: list[str] = []
    calls: list[Json] = []
    open_calls: dict[Any, Json] = {}
    for delta in (choice.get("delta") or {} for chunk in chunks for choice in _first_choice(chunk)):
        texts += [text] if isinstance(text := delta.get("content"), str) else []
        legacy = [{"function": delta["function_call"]}] if delta.get("function_call") else ()
        for piece in delta.get("tool_calls") or legacy:
            body = piece.get("function") or piece.get("custom") or {}
            call = open_calls.get(piece.get("index"))
            if call is None or _is_another(call, piece.get("id"), body):
                calls.append(call := {"id": None, "name": "", "arguments": ""})
                open_calls[piece.get("index")] = call
            call["id"] = call["id"] or piece.get("id")
            if body.get("name") != call["name"]:
                call["name"] += body.get("name") or ""
            more = first(body, "arguments", "input") or ""
            call["arguments"] = call["arguments"] + more if isinstance(more, str) else more
    named = next((chunk for chunk in chunks if chunk.get("id")), {})
    message = {"role": "assistant", "content": "".join(texts), "tool_calls": calls}
    return {key: named.get(key) for key in ("id", "created", "model")} | {"choices": [{"message": message}]}


def _is_another(call: Json, call_id: Any, body: Json) -> bool:
    """Some servers give every call the index 0, or none, and some give each piece of one call a new id."""
    if not (body.get("name") and call["name"]):
        return False
    if call_id and call["id"]:
        return bool(call_id != call["id"])
    return isinstance(parsed(call["arguments"]), dict) and bool(body.get("arguments"))


def _anthropic(events: list[Json]) -> Json:
    message: Json = {}
    blocks: list[Json] = []
    open_blocks: dict[Any, Json] = {}
    for event in events:
        match event:
            case {"type": "message_start", "message": dict(message)}:
                blocks += message.get("content") or ()
            case {"type": "content_block_start", "content_block": dict(block)}:
                blocks.append(dict(block))
                open_blocks[event.get("index")] = blocks[-1]
            case {"type": "content_block_delta", "delta": dict(delta)}:
                if event.get("index") not in open_blocks:  # Its start is lost. Arguments with no name are a fault.
                    blocks.append({"type": "tool_use" if "partial_json" in delta else "text"})
                    open_blocks[event.get("index")] = blocks[-1]
                _extend(open_blocks[event.get("index")], "text", delta.get("text"))
                _extend(open_blocks[event.get("index")], "input", delta.get("partial_json"))
    return message | {"role": "assistant", "content": blocks, "stop_reason": None}


def _converse(events: list[Json]) -> Json:
    blocks: dict[Any, Json] = {}
    for event in events:
        part = first(event, "contentBlockStart", "contentBlockDelta") or {}
        piece = first(part, "start", "delta") or {}
        block = blocks.setdefault(part.get("contentBlockIndex"), {})
        _extend(block, "text", piece.get("text"))
        if use := piece.get("toolUse"):
            call = block.setdefault("toolUse", {})
            call |= {key: value for key, value in use.items() if key != "input"}
            _extend(call, "input", use.get("input"))
    return {"role": "assistant", "content": [block for block in blocks.values() if block], "stop_reason": None}


def _extend(block: Json, key: str, more: Any) -> None:
    """A block opens with an empty value, or with a whole one and no pieces."""
    if more:
        block[key] = block[key] + more if isinstance(block.get(key), str) else more


def _responses(events: list[Json]) -> Json:
    """Each item is told when it is added, in pieces, when it is done, and once more in the closing event."""
    response: Json = {}
    items: dict[Any, Json] = {}
    for event in events:
        kind, place = event.get("type"), event.get("output_index")
        if isinstance(event.get("response"), dict):
            response = event["response"]
        elif isinstance(item := event.get("item"), dict):
            items[item.get("id") if place is None else place] = dict(item)
        elif item := items.get(event.get("item_id") if place is None else place):
            if kind == "response.output_text.delta":
                _extend(item, "content", event.get("delta"))
            elif str(kind).endswith(("_arguments.delta", "_input.delta")):
                _extend(item, "input" if "input" in item else "arguments", event.get("delta"))
    return response | {"object": "response", "output": response.get("output") or list(items.values())}


def _gemini(chunks: list[Json]) -> Json:
    parts: list[Json] = []
    for candidate in (each for chunk in chunks for each in (chunk.get("candidates") or ())[:1]):
        for part in as_object(candidate.get("content")).get("parts") or ():
            if part.get("text") and parts and parts[-1].get("text") and part.get("thought") == parts[-1].get("thought"):
                parts[-1]["text"] += part["text"]
            else:
                parts.append(dict(part))
    return {"candidates": [{"content": {"role": "model", "parts": parts}}]}


def _ollama(chunks: list[Json]) -> Json:
    pieces = [as_object(chunk.get("message")) for chunk in chunks]
    calls = [call for piece in pieces for call in piece.get("tool_calls") or ()]
    return {"role": "assistant", "content": "".join(each.get("content") or "" for each in pieces), "tool_calls": calls}
