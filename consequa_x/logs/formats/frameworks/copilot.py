"""The events of GitHub Copilot's CLI and SDK: a session's `events.jsonl`, or what `--output-format json` prints."""

from collections.abc import Iterator
from typing import Any, Literal

from consequa_x.logs.formats.frameworks.ledger import Entry, add_entries, key
from consequa_x.logs.formats.frameworks.parts import asked, failed_if, said
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer, time_of
from consequa_x.logs.values import as_object, first, is_unique
from consequa_x.support.lenient import Json, as_name

KEYS = frozenset(("data",))

_TOLD = ("user.message", "assistant.message", "tool.execution_start", "tool.execution_complete")


def recognises(record: Any) -> bool:
    if not (isinstance(record, dict) and isinstance(data := record.get("data"), dict)):
        return False
    kind = str(record.get("type"))
    return kind in _TOLD or (kind == "session.start" and "sessionId" in data) or ("." in kind and "parentId" in record)


def read(record: Json, log: Log) -> None:
    if record["type"] == "session.start":
        log.untitled = as_name(record["data"].get("sessionId")) or log.untitled
    elif record["type"] in _TOLD:
        add_entries(log, log.untitled, list(_entries(record, record.get("id") or log.place)))


def is_aside(record: Json) -> bool:
    return "." in str(record.get("type")) or record.get("type") in ("abort", "result")


def _entries(event: Json, event_id: str) -> Iterator[Entry]:
    kind, data, time_ms = event["type"], event["data"], time_of(event)
    call_id = as_name(data.get("toolCallId"))
    if kind == "tool.execution_start":
        call = asked(data.get("toolName"), data.get("arguments"), call_id, time_ms)
        yield Entry(key(call_id if is_unique(call_id) else event_id), [call], time_ms, 1 if "arguments" in data else -1)
    elif kind == "tool.execution_complete":
        result = data.get("error") or as_object(data.get("result")).get("content")
        answer = Answer(call_id, None, result, failed_if(data.get("success") is False), time_ms)
        yield Entry(key(event_id), [answer], time_ms)
    else:
        if not (event.get("agentId") or data.get("parentToolCallId")):  # A subagent does not speak to the user.
            role: Literal["user", "agent"] = "user" if kind == "user.message" else "agent"
            yield Entry(key(event_id), said(role, first(data, "content", "transformedContent"), time_ms), time_ms)
        for request in data.get("toolRequests") or ():
            call = asked(request.get("name"), request.get("arguments"), request.get("toolCallId"), time_ms)
            if is_unique(call.call_id):  # A short id may recur, so such a call is counted when it starts.
                yield Entry(key(call.call_id), [call], time_ms)
