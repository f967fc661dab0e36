"""The conversations of ElevenLabs' agents, from its API or its webhooks."""

from collections.abc import Iterator
from typing import Any

from consequa_x.logs.formats.frameworks.ledger import add_entries, entries_of
from consequa_x.logs.formats.frameworks.parts import Mark, after, asked, failed_if, field, opens_with, said
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer, Event
from consequa_x.logs.values import as_object, labels_of
from consequa_x.support.lenient import Json, as_name

KEYS = frozenset(("agent_id", "agentId", "transcript", "simulated_conversation"))


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return opens_with(record, _is_turn)
    if opens_with(_turns(record), _is_turn):
        return True
    is_conversation = field(record, "agent_id") and field(record, "conversation_id")
    return bool(is_conversation) and (record.get("transcript") == [] or _is_summary(record))


def read(record: Any, log: Log) -> None:
    record = {"transcript": record} if isinstance(record, list) else record
    if _is_summary(record) and field(record, "message_count") != 0 and not _turns(record):
        log.caution("ElevenLabs' list of conversations holds no tool calls. Get each conversation by its id.")
    start = field(as_object(record.get("metadata")), "start_time_unix_secs")
    events: list[Event] = []
    for turn in _turns(record):
        time_ms = after(start, field(turn, "time_in_call_secs"))
        events += said("user" if turn["role"] == "user" else "agent", turn.get("message"), time_ms)
        events += _tool_events(field(turn, "tool_calls"), field(turn, "tool_results"), time_ms)
    facts = {name: field(record, name) for name in ("agent_id", "agent_name", "user_id", "version_id")}
    add_entries(log, as_name(field(record, "conversation_id")), entries_of(events), labels_of(facts))


def is_aside(record: Json) -> bool:
    return record.get("type") in ("post_call_audio", "call_initiation_failure") or "full_audio" in record


def _turns(record: Json) -> Any:
    return record.get("transcript") or record.get("simulated_conversation") or []


def _is_turn(turn: Json) -> bool:
    return "role" in turn and ("time_in_call_secs" in turn or "timeInCallSecs" in turn)


def _is_summary(record: Json) -> bool:
    return field(record, "call_duration_secs") is not None


def _tool_events(requests: Any, results: Any, time_ms: int | None) -> Iterator[Event]:
    for request in requests or ():
        yield asked(
            field(request, "tool_name"), field(request, "params_as_json"), field(request, "request_id"), time_ms
        )
    for result in results or ():
        value = field(result, "result_value") or field(result, "raw_error_message") or result.get("result")
        yield Answer(as_name(field(result, "request_id")), field(result, "tool_name"), value, _mark(result), time_ms)
        for step in as_object(result.get("result")).get("steps") or ():  # A workflow's own nodes call tools too.
            yield from _tool_events(step.get("requests"), step.get("results"), time_ms)


def _mark(result: Json) -> Mark:
    """A call that the caller spoke over is abandoned, though its request may have gone out."""
    if field(result, "is_error"):
        reason = f"{field(result, 'error_type')} {field(result, 'result_value')}".lower()
        return "timeout" if "abandoned" in reason or "timeout" in str(field(result, "error_type")) else "error"
    return failed_if(field(result, "is_blocked") or field(result, "tool_has_been_called") is False)
