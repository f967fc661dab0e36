"""Google's Agent Development Kit: sessions and their events, from Python, the API server or the database."""

from collections.abc import Iterator
from typing import Any

from consequa_x.logs.formats.frameworks.ledger import Entry, add_entries, key
from consequa_x.logs.formats.frameworks.parts import asked, delegated, failed_if, field, opens_with, said
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer, Event
from consequa_x.logs.run import Call, Message
from consequa_x.logs.times import milliseconds, nanoseconds
from consequa_x.logs.values import as_object, first, is_random, is_unique, labels_of
from consequa_x.support.lenient import Json, as_name

KEYS = frozenset(("events", "sessionEvents", "author", "event_data"))

_OWN_REQUESTS = "adk_request_"
"""The kit asks the client for a confirmation or a credential by a call that no model made."""
_CODE = "code_execution"


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return opens_with(record, _is_event)
    events = record.get("events")
    if isinstance(events, list) and field(record, "app_name"):
        return not events or opens_with(events, lambda event: "author" in event)
    return _is_event(record) or opens_with(events or record.get("sessionEvents"), _is_event)


def read(record: Any, log: Log) -> None:
    if isinstance(record, dict) and _is_event(record):
        _read_events([record], _session_of(record) or log.untitled, record, log)
    elif isinstance(record, dict) and "sessionEvents" in record:
        read(record["sessionEvents"], log)
    elif isinstance(record, dict):
        if not record["events"] and field(record, "last_update_time"):
            log.caution("ADK sessions have no events. A listing leaves them out, so get each session by its id.")
        _read_events(record["events"], as_name(record.get("id") or field(record, "session_id")), record, log)
    elif _session_of(record[0]):
        for row in record:
            read(row, log)
    else:
        _read_events(record, None, {}, log)


def is_aside(record: Json) -> bool:
    return False


def _is_event(record: Json) -> bool:
    return ("author" in record or "event_data" in record) and ("invocation_id" in record or "invocationId" in record)


def _session_of(event: Json) -> str | None:
    """A row of the database has it in a column, and an event of Vertex AI in its resource's name."""
    named = str(event.get("name")).partition("/sessions/")[2].partition("/")[0]
    return as_name(field(event, "session_id") or named)


def _read_events(events: list[Json], session: str | None, holder: Json, log: Log) -> None:
    entries, links, agent = [], [], None
    log.check([])  # The kit's own requests look like calls.
    for row in events:
        event = as_object(row.get("event_data")) or row
        if event.get("partial"):  # The whole follows.
            continue
        invocation, time = as_name(field(event, "invocation_id")), nanoseconds(event.get("timestamp"))
        agent = agent or (event["author"] != "user" and event["author"])
        name = (invocation, event.get("id") or (time, repr(event.get("content"))))
        for number, each in enumerate(_events(event)):
            entry = Entry(key(name, number), [each], time / 10**6)
            if isinstance(each, Answer) and is_unique(each.call_id):  # A long-running tool answers more than once.
                entry.key, entry.rank = key(each.call_id), time / 10**6
            entries.append(entry)
            if not isinstance(each, Message) and event.get("id"):
                links.append(f"{invocation} {event['id']} {time // 10**6}")
        links += [invocation] if invocation and is_random(invocation) else []
    authors = {(as_object(row.get("event_data")) or row).get("author") for row in events}
    for call in (each for entry in entries for each in entry.events if isinstance(each, Call)):
        if _may_be_agent(call) and call.tool not in authors:
            delegated(log, call.tool, "If it is an AgentTool, trace the agents with OpenTelemetry.")
    facts = {"agent": agent or None, "app": field(holder, "app_name"), "user": field(holder, "user_id")}
    add_entries(log, session, entries, labels_of(facts), dict.fromkeys(links))


def _may_be_agent(call: Call) -> bool:
    """A session does not say what kind a tool is. But an agent with no input schema takes one text, `request`."""
    arguments = as_object(call.arguments)
    takes_request = arguments.keys() == {"request"} and isinstance(arguments["request"], str)
    return takes_request or (call.tool.endswith(("_agent", "Agent")) and call.tool != "transfer_to_agent")


def _events(event: Json) -> Iterator[Event]:
    time_ms = milliseconds(event.get("timestamp"))
    unconfirmed = field(as_object(event.get("actions")), "requested_tool_confirmations") or ()
    words = []
    for part in as_object(event.get("content")).get("parts") or ():
        if (found := _tool_event(part, time_ms)) is None:
            words += [part["text"]] if part.get("text") and not part.get("thought") else []
        elif not (found.tool or "").startswith(_OWN_REQUESTS) and found.call_id not in unconfirmed:
            yield from _said(event, words, time_ms)
            yield found
    for name in ("input_transcription", "output_transcription"):  # Of a live session's audio.
        words += filter(None, [as_object(field(event, name)).get("text")])
    yield from _said(event, words, time_ms)


def _said(event: Json, words: list[str], time_ms: int | None) -> list[Event]:
    """The words so far, which are then forgotten."""
    text, words[:] = "\n".join(words), []
    return said("user" if event["author"] == "user" else "agent", text, time_ms)


def _tool_event(part: Json, time_ms: int | None) -> Call | Answer | None:
    if call := field(part, "function_call"):
        return asked(call.get("name"), call.get("args"), call.get("id"), time_ms)
    if result := field(part, "function_response"):
        return Answer(as_name(result.get("id")), as_name(result.get("name")), result.get("response"), None, time_ms)
    if code := field(part, "executable_code"):
        return asked(_CODE, {"code": code.get("code")}, None, time_ms)
    if ran := field(part, "code_execution_result"):
        outcome = str(ran.get("outcome"))
        mark = "timeout" if "DEADLINE" in outcome else failed_if("FAILED" in outcome)
        return Answer(None, _CODE, first(ran, "output", "outcome"), mark, time_ms)
    return None
