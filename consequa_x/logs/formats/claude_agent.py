"""Claude Agent SDK and Claude Code: session transcripts, and the stream that `--output-format stream-json` prints."""

from typing import Any

from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer, events_in, timed
from consequa_x.logs.run import Call, Message
from consequa_x.logs.stored_aside import restore
from consequa_x.logs.values import as_object, first, is_unique, labels_of, milliseconds
from consequa_x.support.lenient import Json, as_name

_SESSION_KEYS = ("sessionId", "session_id")
_UNHEARD = ("isSidechain", "parent_tool_use_id", "isMeta", "isCompactSummary")
"""Marks of a text that the user neither said nor heard."""


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    if record.get("type") in ("user", "assistant") and isinstance(record.get("message"), dict):
        return True
    if record.get("type") == "progress":  # Holds a message of a subagent.
        return recognises(as_object(record.get("data")).get("message"))
    return "parent_tool_use_id" in record and "content" in record  # One of the SDK's dataclasses.


def read(record: Json, log: Log) -> None:
    session = as_name(first(record, *_SESSION_KEYS))
    if record.get("type") == "progress":
        read(record["data"]["message"] | {"sessionId": session, "isSidechain": True}, log)
        return
    known = log.conversations.aliases
    if session and session not in known and (opening := known.pop(f"{log.file}:1", None)):
        opening.id, known[session] = session, opening  # The prompt may come before the session has an id.
    log.untitled = session = session or log.untitled
    if is_unique(uuid := as_name(record.get("uuid"))):
        if earlier := known.get(("entry", uuid)):  # A resumed session copies its history under a new session id.
            known.setdefault(session, earlier)
            return
        known["entry", uuid] = log.conversations.named(session)
    conversation = log.conversations.named(session)
    message = record.get("message") or record
    events = events_in(message, "agent" if record.get("type") == "assistant" or "model" in message else "user")
    answers = [event for event in events if isinstance(event, Answer)]
    for answer in answers:
        row = record if len(answers) == 1 else {}  # What a row says of a result names no call.
        restore(answer, row, log.path)
        if row.get("toolCallEnded") == "stopped_during_run":
            answer.marked = "timeout"
    if any(map(record.get, _UNHEARD)):
        events = [event for event in events if not isinstance(event, Message)]
    for call in [event for event in events if isinstance(event, Call) and is_unique(event.call_id)]:
        if ("call", session, call.call_id) in known and (
            record.get("isSidechain") or not uuid
        ):  # A subagent's call is in its own file, and in its parent's.
            events.remove(call)
        known["call", session, call.call_id] = conversation
    conversation.transcript.add(timed(events, milliseconds(record.get("timestamp"))), new_turn=False)
    conversation.by_time = True  # Subagents have files of their own.
    facts = {"model": message.get("model"), "version": record.get("version"), "git_branch": record.get("gitBranch")}
    conversation.labels = labels_of(facts) | conversation.labels


def is_aside(record: Json) -> bool:
    return isinstance(record.get("type"), str) or "subtype" in record or "event" in record
