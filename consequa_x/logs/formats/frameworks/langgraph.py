"""LangGraph's states, their history, checkpoints, and the updates of a stream.

A call that has a result is known by the id of its `ToolMessage`, not by its own. A thread that is replayed from a
checkpoint runs the same request again, perhaps edited, and each of those results is a call that really happened.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from consequa_x.errors import ValidationError
from consequa_x.logs.formats.frameworks.ledger import Entry, add_entries, key
from consequa_x.logs.formats.frameworks.parts import field
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer, events_in, is_message, role_of, timed
from consequa_x.logs.run import Call, Message
from consequa_x.logs.times import milliseconds, nanoseconds
from consequa_x.logs.values import as_object, first, is_random, labels_of
from consequa_x.support.lenient import Json, as_name

_SNAPSHOT = ("values", "next", "config", "metadata", "created_at", "parent_config", "tasks", "interrupts")
_CHECKPOINT = ("config", "checkpoint", "metadata", "parent_config", "pending_writes")
_TASK = ("id", "name", "path", "error", "interrupts", "state", "result")
"""The fields of named tuples, which JSON writes as lists."""
_NOT_LABELS = {"source", "step", "thread_id", "run_id", "run_attempt"}
_NOT_NODES = {
    "values",
    "runs",
    "conversations",
    "records",
    "results",
    "items",
    "input",
    "inputs",
    "output",
    "outputs",
    "request",
    "response",
    "body",
    "data",
    "result",
    "messages",
}
_DEEPEST_CHANNEL = 3
_PENDING = -1e18
"""The rank of what a task wrote: below that of any state, which also knows its time."""


def recognises(record: Any) -> bool:
    if isinstance(record, dict) and len(record) == 1:
        return _is_update(record)
    return _as_state(record) is not None


def read(record: Any, log: Log) -> None:
    if (state := _as_state(record)) is None:
        messages = list(_messages_in(record))
        add_entries(log, log.untitled, _entries(messages, len(messages), None, log.place))
    else:
        _read_state(state, None, log)


def is_aside(record: Json) -> bool:
    """The update of a node that called no tool."""
    if len(record) != 1 or not _NOT_NODES.isdisjoint(record):
        return False
    [(node, update)] = record.items()
    return node == "__interrupt__" or (isinstance(update, dict | None) and "tool_call" not in repr(update))


def _is_update(record: Json) -> bool:
    """`{"tools": {"messages": [...]}}`. What a user says comes in no node's update, but does in a whole chat."""
    [(node, update)] = record.items()
    writes = update[:1] if isinstance(update, list) else [update]
    if node in _NOT_NODES or not (writes and isinstance(writes[0], dict) and "messages" in writes[0]):
        return False
    written = list(_messages_in(writes[0]["messages"]))
    return bool(written) and all("role" not in each and role_of(each) != "user" for each in written)


def _as_state(record: Any) -> Json | None:
    if isinstance(record, list):
        match record:
            case [_, list(), {"configurable": _}, _, _, *rest] if len(rest) <= 3:
                return dict(zip(_SNAPSHOT, record, strict=False))
            case [{"configurable": _}, {"channel_values": _}, *_]:
                record = dict(zip(_CHECKPOINT, record, strict=False))
    if not isinstance(record, dict):
        return None
    if "values" in record:
        is_thread = "thread_id" in record and "status" in record
        return record if is_thread or ("next" in record and ("config" in record or "checkpoint" in record)) else None
    if "checkpoint" not in record and "channel_values" not in record:
        return None
    checkpoint = as_object(record.get("checkpoint")) or record
    if "channel_values" not in checkpoint:
        return None
    pending = [{"result": write[-1]} for write in field(record, "pending_writes") or ()]
    return record | {"values": checkpoint["channel_values"], "created_at": checkpoint.get("ts"), "tasks": pending}


def _read_state(state: Json, thread: str | None, log: Log) -> None:
    metadata, config = as_object(state.get("metadata")), as_object(as_object(state.get("config")).get("configurable"))
    where = metadata | state | as_object(state.get("checkpoint")) | config
    thread = thread or as_name(where.get("thread_id"))
    messages = list(_messages_in(state["values"]))
    kept = len(messages)
    tasks = [
        dict(zip(_TASK, task, strict=False)) if isinstance(task, list) else task for task in state.get("tasks") or ()
    ]
    messages += [each for task in tasks for each in _messages_in(task.get("result"))]
    saved = state.get("updated_at") or field(state, "created_at")
    entries = _entries(messages, kept, saved)
    if where.get("checkpoint_ns"):  # What a subgraph says reaches the user only through its parent's state.
        for entry in entries:
            if entry.events and isinstance(entry.events[0], Message):
                entry.events, entry.rank = [], -math.inf
    # A thread that was copied keeps its messages' ids.
    links = [name for each in messages if role_of(each) == "tool" and is_random(name := _id_of(each)) and name]
    add_entries(log, thread, entries, labels_of(metadata, but=_NOT_LABELS), links)
    for task in tasks:
        if inner := _as_state(task.get("state")):
            _read_state(inner, thread, log)


def _messages_in(value: Any, depth: int = 0) -> Iterator[Json]:
    """A graph may keep messages in any channel."""
    if is_message(value) and ("role" in value or role_of(value)):
        yield value
    elif isinstance(value, str) and value.startswith("content=") and " additional_kwargs=" in value:
        raise ValidationError("LangGraph's messages were saved as text. Save them with json.dumps(..., default=dumpd).")
    elif isinstance(value, dict | list) and depth <= _DEEPEST_CHANNEL:
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _messages_in(inner, depth + 1)


def _id_of(message: Json) -> str | None:
    return as_name((as_object(first(message, "kwargs", "data")) or message).get("id"))


def _entries(messages: list[Json], kept: int, saved: Any, scope: str = "") -> list[Entry]:
    """The first `kept` messages are the state's, and the rest were written by its tasks."""
    time, entries = nanoseconds(saved) / 10**6, list[Entry]()
    open_calls: dict[str | None, list[Entry]] = defaultdict(list)
    answered, seen, newest = set[str | None](), set[str | None](), _newest(messages[:kept])
    for position, message in enumerate(messages):
        own_id, is_pending = _id_of(message), position >= kept
        if (own_id in seen) if own_id else (is_pending and role_of(message) != "tool"):
            continue  # Two channels hold it; or the next state will, under an id that it does not have yet.
        seen.add(own_id)
        events = timed(events_in(message), milliseconds(saved) if newest <= position < kept else None)
        name = own_id or (scope, position, repr(events_in(message)))
        for number, event in enumerate(events):
            # A result may be shortened later, so the earliest telling counts. Only a request may be edited.
            entry = Entry(key(name, number), [event], time, _PENDING if is_pending else -time)
            if isinstance(event, Call):
                entry.key, entry.rank = key(name, event.call_id, number - len(events)), time
                open_calls[event.call_id].append(entry)
            elif isinstance(event, Answer):
                if waiting := open_calls[event.call_id]:
                    answered.add(event.call_id)
                    _close(
                        waiting.pop(0 if event.call_id is None else -1),
                        event,
                        entry,
                        has_id=bool(own_id) or not is_pending,
                    )
                    continue
                entry.rank = -math.inf  # Its call is in another record.
                if is_pending and event.call_id in answered:  # A node rewrote the result, under a new id.
                    entry = Entry(key(name, "rewritten"), [], time, replaces=entry.key)
            entries.append(entry)
    return entries


def _newest(messages: list[Json]) -> int:
    """Where the messages of the last step begin. A state's time is theirs alone."""
    start = len(messages) - 1
    while start > 0 and role_of(messages[start]) == role_of(messages[start - 1]) == "tool":
        start -= 1
    return start


def _close(request: Entry, answer: Answer, result: Entry, *, has_id: bool) -> None:
    """Turn the entry of a request into that of the call which this result ended."""
    [call] = request.events
    assert isinstance(call, Call)
    answer.give_to(call)
    if has_id:
        request.key, request.replaces, request.rank = result.key, request.key, result.rank
    else:
        request.rank = math.inf
