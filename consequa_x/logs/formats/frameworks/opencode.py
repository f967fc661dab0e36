"""OpenCode: an exported session, its messages, or the events that `opencode run --format json` prints."""

from typing import Any

from consequa_x.logs.formats.frameworks.ledger import Entry, add_entries, key
from consequa_x.logs.formats.frameworks.parts import asked, delegated, failed_if, opens_with, said
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer, Event
from consequa_x.logs.run import Call
from consequa_x.logs.times import milliseconds
from consequa_x.logs.values import as_object, first
from consequa_x.support.lenient import Json, as_name

KEYS = frozenset(("part", "info"))


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    is_event = "sessionID" in record and isinstance(record.get("part"), dict)
    return is_event or _is_message(record) or opens_with(record.get("messages"), _is_message)


def read(record: Json, log: Log) -> None:
    if "part" in record:
        entry = _entry(record["part"], "assistant", milliseconds(record.get("timestamp")), log)
        add_entries(log, as_name(record["sessionID"]), [entry])
        return
    for message in record.get("messages") or [record]:
        info = message["info"]
        time_ms = milliseconds(as_object(info.get("time")).get("created"))
        role = None if info.get("summary") is True else info.get("role")
        add_entries(log, as_name(info["sessionID"]), [_entry(part, role, time_ms, log) for part in message["parts"]])


def is_aside(record: Json) -> bool:
    return "sessionID" in record


def _is_message(record: Json) -> bool:
    return isinstance(record.get("parts"), list) and "sessionID" in as_object(record.get("info"))


def _entry(part: Json, role: str | None, time_ms: int | None, log: Log) -> Entry:
    name = key(first(part, "partID", "id") or time_ms, part.get("messageID"), part.get("callID"))
    time_ms = milliseconds(as_object(part.get("state", part).get("time")).get("start")) or time_ms
    events: list[Event] = []
    if "tool" in part:
        events = [_call(part, part["state"], log)]
    elif part.get("type") == "text" and role and not part.get("synthetic"):
        events = said("user" if role == "user" else "agent", part.get("text"), time_ms)
    return Entry(name, events, time_ms)


def _call(part: Json, state: Json, log: Log) -> Call:
    times = as_object(state.get("time"))
    call = asked(part["tool"], state.get("input"), first(part, "callID", "id"), milliseconds(times.get("start")))
    if state["status"] in ("completed", "error"):
        mark = failed_if(state["status"] == "error")
        Answer(None, None, first(state, "error", "output"), mark, milliseconds(times.get("end"))).give_to(call)
    if call.tool == "task" and (agent := as_object(call.arguments).get("subagent_type")):
        delegated(log, agent, "Export its session too.")
    return call
