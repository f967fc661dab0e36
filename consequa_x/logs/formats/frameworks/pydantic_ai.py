"""Pydantic AI's messages, as `all_messages_json()` and `new_messages_json()` write them, or one to a line."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Any

from consequa_x.logs.formats.frameworks.ledger import Entry, add_entries, key
from consequa_x.logs.formats.frameworks.parts import Mark, asked, is_plain_chat, opens_with, said
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer, Event
from consequa_x.logs.run import Message
from consequa_x.logs.times import milliseconds, nanoseconds
from consequa_x.logs.values import first, is_unique, labels_of
from consequa_x.support.lenient import Json, as_name, parsed

_HISTORY_KEYS = ("all_messages", "message_history", "messages", "new_messages", "history")
KEYS = frozenset(("parts", *_HISTORY_KEYS))

_ID_KEYS = ("conversation_id", "session_id", "thread_id")
_NOT_RUN = ("Tool not executed - ", "Output tool not used - ", "Result tool not used - ", "The tool call was denied.")
"""How a call that never ran was answered, before results had an `outcome`."""


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return opens_with(record, _is_message)
    return not is_plain_chat(record) and (_is_message(record) or bool(_history_in(record)))


def read(record: Any, log: Log) -> None:
    if isinstance(record, list):
        _read_messages(record, None, log)
    elif _is_message(record):
        _read_messages([record], as_name(record.get("conversation_id")) or log.untitled, log)
    else:
        _read_messages(_history_in(record), as_name(first(record, *_ID_KEYS, "id")), log)


def is_aside(record: Json) -> bool:
    return False


def _is_message(record: Json) -> bool:
    if not isinstance(parts := record.get("parts"), list):
        return False
    return record.get("kind") in ("request", "response") or opens_with(parts, lambda part: "part_kind" in part)


def _history_in(record: Json) -> list[Json]:
    """Applications keep the messages under a key of their own, often as text."""
    for name in _HISTORY_KEYS:
        if name in record and opens_with(history := parsed(record[name]), _is_message):
            return list(history)
    return []


def _read_messages(messages: list[Json], given_id: str | None, log: Log) -> None:
    """A history that was forked holds messages of several conversations."""
    conversations: dict[str | None, list[Json]] = defaultdict(list)
    for message in messages:
        conversations[as_name(message.get("conversation_id"))].append(message)
    for conversation_id, own in conversations.items():
        entries, links = [], [f"pydantic-ai {conversation_id}"] if conversation_id else []
        seen = Counter[Hashable]()
        for message in own:
            links += [f"pydantic-ai {run}"] if is_unique(run := as_name(message.get("run_id"))) else []
            for part in message["parts"]:
                time = part.get("timestamp") or message.get("timestamp")
                for event in _events(part, milliseconds(time), log):
                    # Requests are merged when a history is used again, so a part is not known by its position.
                    stamp = nanoseconds(time) // 1000
                    what = event.text if isinstance(event, Message) else (event.call_id, event.tool)
                    seen[name := (stamp, part["part_kind"], what, repr(part.get("args")))] += 1
                    entries.append(Entry(key(name, seen[name]), [event], stamp / 1000))
                    links += _links(stamp, event)
        model = next(filter(None, (message.get("model_name") for message in own)), None)
        add_entries(log, given_id or conversation_id, entries, labels_of({"model": model}), links)


def _links(stamp: int, event: Event) -> list[str]:
    """Test models give every run the same call ids, and some models short ones, so the time is part of the link."""
    if isinstance(event, Message) or not (is_unique(event.call_id) or stamp % 1000):
        return []
    return [f"{event.call_id} {event.tool} {stamp}"]


def _events(part: Json, time_ms: int | None, log: Log) -> list[Event]:
    kind, call_id = part["part_kind"], as_name(part.get("tool_call_id"))
    if kind.endswith("tool-call"):
        return [asked(part.get("tool_name"), _arguments(part.get("args")), call_id, time_ms)]
    if kind.endswith("tool-return") or (kind == "retry-prompt" and part.get("tool_name")):
        return [Answer(call_id, as_name(part.get("tool_name")), part.get("content"), _mark(part), time_ms)]
    if kind == "speech":
        return said("user" if part.get("speaker") == "user" else "agent", part.get("transcript"), time_ms)
    if kind in ("user-prompt", "text"):
        return said("agent" if kind == "text" else "user", part.get("content"), time_ms)
    if call_id and part.get("tool_name"):
        log.caution("Pydantic AI messages hold a kind of tool part that is not known, so calls may be missing.")
    return []


def _arguments(logged: Any) -> Any:
    match logged:
        case {"args_json": inner} | {"args_dict": inner} if len(logged) == 1:  # The earliest versions.
            return inner
    return logged


def _mark(part: Json) -> Mark:
    outcome, content = part.get("outcome") or "success", part.get("content")
    if outcome in ("failed", "denied", "retried", "skipped") or part["part_kind"] == "retry-prompt":
        return "error"
    if outcome != "success":
        return "timeout"
    return "error" if isinstance(content, str) and content.startswith(_NOT_RUN) else None
