"""Claude Agent SDK and Claude Code: session transcripts, and the stream that `--output-format stream-json` prints."""

from typing import Any

from consequa_x.logs.assembly import Assembly
from consequa_x.logs.fragments import Fragment
from consequa_x.logs.keys import ENTRY, RUN, WANTED, Keys
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer, Event, events_in, timed
from consequa_x.logs.run import Call, Message
from consequa_x.logs.stored_aside import restore
from consequa_x.logs.times import milliseconds
from consequa_x.logs.unread import odd_ones
from consequa_x.logs.values import as_object, first, is_unique, labels_of
from consequa_x.records import Labels
from consequa_x.support.lenient import Json, as_name

KEYS = frozenset(("type", "parent_tool_use_id"))

_SESSION_KEYS = ("sessionId", "session_id")
_OF_CALLS = ("toolCalls", "tool_calls", "toolCall", "tool_call")
"""Other agents write rows of this kind too, with fields of their own."""
_UNHEARD = ("isSidechain", "parent_tool_use_id", "isMeta", "isCompactSummary")
"""Marks of a text that the user neither said nor heard."""


class SessionRow(Fragment):
    """One row of a session, which other sessions and files may hold too."""

    session: str
    opening: str | None
    """The conversation that holds what its file had before any session id, if this row has one."""
    uuid: str | None
    events: list[Event]
    is_copy: bool
    """Whether it says that a fork took it from another session."""
    labels: Labels
    ends_delegation: bool
    is_of_subagent: bool

    def list_keys(self, keys: Keys) -> None:
        keys.name(RUN, self.session)
        keys.name(RUN, self.opening, WANTED)
        keys.name(ENTRY, self.uuid)
        keys.calls(self.events)

    def add_to(self, assembly: Assembly, at: int) -> None:
        session, known = self.session, assembly.conversations.aliases
        if self.opening and session not in known and (opening := known.pop(self.opening, None)):
            opening.id, known[session] = session, opening  # The prompt may come before the session has an id.
        if earlier := known.get(("entry", self.uuid)):  # A resumed session copies its history under a new session id.
            known.setdefault(session, earlier)
            return
        conversation = assembly.conversations.named(session, at)
        if self.uuid:
            known["entry", self.uuid] = conversation
        # A subagent's call is in its own file and in its parent's, and a block is logged again as its message grows.
        for call in [event for event in self.events if isinstance(event, Call) and is_unique(event.call_id)]:
            if ("call", session, call.call_id) in known:
                self.events.remove(call)
            known["call", session, call.call_id] = conversation
        conversation.add_row(self.events, new_turn=False)
        conversation.is_copy |= self.is_copy
        conversation.has_delegated |= self.ends_delegation and not self.is_copy
        conversation.has_subagent_rows |= self.is_of_subagent
        conversation.by_time = True  # Subagents have files of their own.
        conversation.labels = self.labels | conversation.labels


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
    opening = f"{log.file}:1" if session else None
    log.untitled = session = session or log.untitled
    message = record.get("message") or record
    events = events_in(message, "agent" if record.get("type") == "assistant" or "model" in message else "user")
    log.check(odd_ones([message]) + [{key: value} for key, value in record.items() if key in _OF_CALLS], events)
    answers = [event for event in events if isinstance(event, Answer)]
    for answer in answers:
        row = record if len(answers) == 1 else {}  # What a row says of a result names no call.
        restore(answer, row, log.path)
        if row.get("toolCallEnded") == "stopped_during_run":
            answer.marked = "timeout"
    if any(map(record.get, _UNHEARD)):
        events = [event for event in events if not isinstance(event, Message)]
    timed(events, milliseconds(record.get("timestamp")))
    facts = {"model": message.get("model"), "version": record.get("version"), "git_branch": record.get("gitBranch")}
    uuid = as_name(record.get("uuid"))
    is_copy = "forkedFrom" in record
    outcome = first(record, "toolUseResult", "tool_use_result")
    ends_delegation = type(outcome) is dict and bool(outcome.get("totalToolUseCount"))
    is_of_subagent = bool(record.get("isSidechain") or record.get("parent_tool_use_id"))
    uuid = uuid if is_unique(uuid) else None
    log.add(SessionRow(session, opening, uuid, events, is_copy, labels_of(facts), ends_delegation, is_of_subagent))


def is_aside(record: Json) -> bool:
    return isinstance(record.get("type"), str) or "subtype" in record or "event" in record
