"""Vapi's calls and chats, from its API or its webhooks."""

from collections.abc import Iterator
from typing import Any

from consequa_x.logs.formats.frameworks.ledger import add_entries, entries_of, random_ids
from consequa_x.logs.formats.frameworks.parts import Mark, asked, failed_if, field, is_plain_chat, opens_with, said
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer, Event, call_of, events_in, timed
from consequa_x.logs.run import Call
from consequa_x.logs.times import milliseconds
from consequa_x.logs.values import as_object, first, labels_of
from consequa_x.support.lenient import Json, as_name

KEYS = frozenset(("orgId", "org_id", "message", "call", "artifact", "messages"))

_CALL_TYPES = ("inboundPhoneCall", "outboundPhoneCall", "webCall", "vapi.websocketCall")
_NO_RESULT = ("No result returned", "Tool call still processing")
"""Vapi's own words where the server's answer did not come or could not be used. The work may have been done."""
_REJECTED = "Your server rejected"


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return opens_with(record, _is_spoken)
    if is_plain_chat(record) and "orgId" not in record:
        return False
    record = _opened(record)
    if _is_call(record) or ("type" in record and _is_call(as_object(record.get("call")))):
        return True
    if (
        field(record, "org_id")
        and field(record, "assistant_id")
        and isinstance(first(record, "output", "messages"), list)
    ):
        return True
    return any(opens_with(holder.get("messages"), _is_spoken) for holder in (record, _artifact(record)))


def read(record: Any, log: Log) -> None:
    record = {"messages": record} if isinstance(record, list) else _opened(record)
    call = as_object(record.get("call")) or record
    holders = (_artifact(record), record, _artifact(call), call)
    tellings = [holder.get(name) for name in ("messages", "messagesOpenAIFormatted") for holder in holders]
    messages = [*max((each or [] for each in tellings), key=_tool_messages), *(record.get("output") or ())]
    if not messages and any(holder.get("transcript") for holder in holders) and record.get("type") != "transcript":
        log.caution("Vapi calls have a transcript but no messages, so their tool calls are missing.")
    events = said("user", record.get("input") if isinstance(record.get("input"), str) else None)
    events += [event for message in messages for event in _events(message)]
    told = {event.call_id for event in events if isinstance(event, Call)}
    requests = timed([*map(call_of, field(record, "tool_call_list") or ())], milliseconds(record.get("timestamp")))
    entries = entries_of(events + [each for each in requests if isinstance(each, Call) and each.call_id not in told])
    facts = {"assistant_id": field(call, "assistant_id"), "ended_reason": field(record, "ended_reason")}
    labels = labels_of(call.get("metadata")) | labels_of(facts)
    run_id = as_name(field(call, "session_id") or call.get("id") or field(record, "call_id"))
    add_entries(log, run_id, entries, labels, random_ids(entries))


def is_aside(record: Json) -> bool:
    return "type" in as_object(record.get("message"))  # A webhook that names no call.


def _opened(record: Json) -> Json:
    """A webhook holds everything under `message`."""
    return inner if isinstance(inner := record.get("message"), dict) and "role" not in record else record


def _artifact(record: Json) -> Json:
    return inner if isinstance(inner := record.get("artifact"), dict) else {}


def _is_call(record: Json) -> bool:
    return "id" in record and record.get("type") in _CALL_TYPES


def _is_spoken(message: Json) -> bool:
    return "role" in message and ("secondsFromStart" in message or "seconds_from_start" in message)


def _tool_messages(messages: list[Json]) -> tuple[bool, int, int]:
    """The messages are given up to four times, and one list may lag. Only Vapi's own have times."""
    tools = sum(str(message.get("role")).startswith("tool") for message in messages)
    return bool(messages) and "content" not in messages[-1], tools, len(messages)


def _events(message: Json) -> Iterator[Event]:
    role, time_ms = message["role"], milliseconds(message.get("time"))
    if requests := field(message, "tool_calls"):
        yield from said("agent", message.get("message") or message.get("content"), time_ms)
        yield from timed([*map(call_of, requests)], time_ms)
    elif role == "function_call":
        yield asked(message.get("name"), first(message, "args", "parameters"), None, time_ms)
    elif role in ("tool_call_result", "function_result", "tool"):
        result = message.get("error") or first(message, "result", "content")
        call_id, tool = as_name(field(message, "tool_call_id")), as_name(message.get("name"))
        yield Answer(call_id, tool, result, _mark(result) or failed_if(message.get("error")), time_ms)
    elif role in ("user", "bot", "assistant") and "message" in message:
        yield from said("user" if role == "user" else "agent", message["message"], time_ms)
    else:
        yield from events_in(message)


def _mark(result: Any) -> Mark:
    if not isinstance(result, str):
        return None
    return "timeout" if result.startswith(_NO_RESULT) else failed_if(result.startswith(_REJECTED))
