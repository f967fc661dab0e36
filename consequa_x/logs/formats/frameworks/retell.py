"""Retell's calls and chats, from its API or its webhooks."""

from collections.abc import Iterator
from typing import Any

from consequa_x.logs.formats.frameworks.ledger import add_entries, entries_of
from consequa_x.logs.formats.frameworks.parts import after, asked, failed_if, said
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer, Event
from consequa_x.logs.run import Call
from consequa_x.logs.times import milliseconds
from consequa_x.logs.values import as_object, first, labels_of
from consequa_x.support.lenient import Json, as_name

_TRANSCRIPTS = ("transcript_with_tool_calls", "message_with_tool_calls")
_SIGNS = frozenset((*_TRANSCRIPTS, "scrubbed_transcript_with_tool_calls", "transcript_object"))
KEYS = _SIGNS | {"call", "chat", "call_status", "chat_status"}


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    call = _call_in(record)
    return not _SIGNS.isdisjoint(call) or ("agent_id" in call and ("call_status" in call or "chat_status" in call))


def read(record: Json, log: Log) -> None:
    call = _call_in(record)
    before, during, later = (_transcript(record | call, phase) for phase in ("pre_session_", "", "post_session_"))
    if during is None:
        during = call.get("transcript_object") or []
        if during or call.get("transcript") or (call.get("duration_ms") and "transcript" not in call):
            log.caution("Retell calls have no transcript_with_tool_calls, so their tool calls are missing.")
    start = call.get("start_timestamp")
    events = [event for item in (*(before or ()), *during) for event in _events(item, start)]
    events += [event for item in later or () for event in _events(item, None)]
    if "args" in record and not any(isinstance(each, Call) and each.tool == record.get("name") for each in events):
        log.caution("Retell's requests to a function name calls that their transcripts lack. Give the ended calls too.")
    facts = {name: call.get(name) for name in ("agent_id", "agent_name", "agent_version", "disconnection_reason")}
    labels = labels_of(call.get("metadata")) | labels_of(facts)
    add_entries(log, as_name(first(call, "call_id", "chat_id")), entries_of(events), labels)


def is_aside(record: Json) -> bool:
    return str(record.get("event")).endswith("_inbound")


def _call_in(record: Json) -> Json:
    return inner if isinstance(inner := first(record, "call", "chat"), dict) else record


def _transcript(call: Json, phase: str) -> Any:
    """An account that keeps no personal data has only the scrubbed copy."""
    return first(call, *(f"{copy}{phase}{name}" for copy in ("", "scrubbed_") for name in _TRANSCRIPTS))


def _events(item: Json, start: Any) -> Iterator[Event]:
    role, call_id = item["role"], as_name(item.get("tool_call_id"))
    seconds = item.get("time_sec", as_object(next(iter(item.get("words") or ()), None)).get("start"))
    time_ms = milliseconds(item.get("created_timestamp")) or after(start, seconds)
    if role == "tool_call_invocation":
        yield asked(item.get("name"), item.get("arguments"), call_id, time_ms)
    elif role == "tool_call_result":
        yield Answer(call_id, None, item.get("content"), failed_if(item.get("successful") is False), time_ms)
    elif role in ("agent", "user"):
        yield from said(role, item.get("content"), time_ms)
