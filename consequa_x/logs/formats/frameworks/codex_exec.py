"""The events that `codex exec --json` prints. Codex's rollouts are items of the Responses API, and are read as such."""

from typing import Any

from consequa_x.logs.formats.frameworks.ledger import Entry, add_entries, key
from consequa_x.logs.formats.frameworks.parts import asked, delegated, failed_if, said
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer, Event
from consequa_x.logs.values import first
from consequa_x.support.lenient import Json, as_name

KEYS = frozenset(("item", "thread_id"))

_ITEM_EVENTS = ("item.started", "item.updated", "item.completed")
_NO_CALLS = ("reasoning", "todo_list", "error")
_OUTCOME = {"id", "type", "item_type", "status", "aggregated_output", "exit_code", "result", "error", "agents_states"}
_OPENED_AT, _IS_FRESH = "opened_at", "is_fresh"
_TELLING_LENGTH = 30


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    kind = record.get("type")
    return kind == "thread.started" or (kind in _ITEM_EVENTS and isinstance(record.get("item"), dict))


def read(record: Json, log: Log) -> None:
    log.check([])
    if record["type"] == "thread.started":
        log.untitled = as_name(record["thread_id"]) or log.place
        log.request = {
            _OPENED_AT: log.place,
            _IS_FRESH: True,
        }  # A thread that is resumed numbers its items from 0 again.
        return
    item = record["item"]
    opening = log.request or {}
    if opening.pop(_IS_FRESH, False) and len(str(item.get("text") or "")) >= _TELLING_LENGTH:
        opening[_OPENED_AT] = item["text"]  # No model opens twice with the same long words, so that is a copy.
    name = key(opening.get(_OPENED_AT, log.file), item["id"])
    is_done = record["type"] == "item.completed"
    add_entries(log, log.untitled, [Entry(name, _events(item, is_done, log), rank=int(is_done))])


def is_aside(record: Json) -> bool:
    return record.get("type") in ("turn.started", "turn.completed", "turn.failed", "error")


def _events(item: Json, is_done: bool, log: Log) -> list[Event]:
    kind = first(item, "type", "item_type")
    if kind in ("agent_message", "assistant_message"):
        return said("agent", item.get("text"))
    if kind in _NO_CALLS:
        return []
    if kind == "collab_tool_call" and item.get("tool") == "spawn_agent" and is_done:
        delegated(log, "spawn_agent", "Give the rollouts instead, which Codex keeps for every thread.")
    fields = {name: value for name, value in item.items() if name not in _OUTCOME}
    call = asked(item.get("tool") or kind, item.get("arguments", fields), item["id"])
    if is_done and item.get("status") != "in_progress":
        result = item.get("error") or first(item, "result", "aggregated_output")
        Answer(None, None, result, failed_if(item.get("status") in ("failed", "declined"))).give_to(call)
    return [call]
