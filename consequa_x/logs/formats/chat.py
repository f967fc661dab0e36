"""OpenAI chat completions and Anthropic messages: a list of messages, alone or in a request, or one to a line."""

from collections.abc import Iterator
from typing import Any

from consequa_x.logs.fragments import LoneMessage
from consequa_x.logs.histories import conversation_id_in, history_of, is_history, transcript_of
from consequa_x.logs.log import Log
from consequa_x.logs.messages import events_in, is_message, time_of, timed
from consequa_x.logs.times import milliseconds
from consequa_x.logs.values import as_object, first
from consequa_x.support.lenient import Json, as_name, parsed

_REQUEST_KEYS = ("request", "request_body", "requestBody", "body", "params", "kwargs", "responses_create_params")
_RESPONSE_KEYS = ("response", "response_body", "responseBody", "response_obj")
_HALF_KEYS = frozenset(_REQUEST_KEYS + _RESPONSE_KEYS)
_REPLY_KEYS = frozenset((*_RESPONSE_KEYS, "choices", "output", "outputs"))
_HISTORY_KEYS = ("messages", "traj", "history", "conversation", "trajectory", "chat_history", "transcript", "contents")
_STATE_KEYS = ("values", "inputs", "input")
_REQUEST_IDS = ("chatcmpl", "msg_", "req_", "req-")


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return is_history(record)
    return bool(_history_in(record)[1] or _replies_in(record) or _lone_message(record))


def read(record: Any, log: Log) -> None:
    if isinstance(record, list):
        if isinstance(record[0], dict) and conversation_id_in([record[0]]):
            for message in record:
                read_lone(message, message, log)
        else:
            log.add(history_of(transcript_of(record), [{}], log), len(record))
        return
    holder, history = _history_in(record)
    replies = _replies_in(record)
    if ((replies and not history) or ("stop_reason" in record and is_message(record))) and log.request:
        record = with_request(record, log.request)
        (holder, history), replies = _history_in(record), _replies_in(record)
    if not history and (message := _lone_message(record)):
        read_lone(message, record, log)
        return
    if not replies and isinstance(record.get("response"), str):
        replies = [{"content": record["response"]}]
    log.request = None if replies else record
    replied_ms = milliseconds(halves(record)[1].get("created")) or time_of(record) if replies else None
    is_request = bool(replies) or holder is not record or str(record.get("id")).startswith(_REQUEST_IDS)
    holders = [record] if holder is record else [record, holder]
    log.add(history_of(transcript_of(history, replies, replied_ms), holders, log, is_request=is_request), len(history))


def is_aside(record: Json) -> bool:
    return record.get("messages") == []


def halves(record: Json) -> tuple[Json, Json]:
    """The request and the response in a record. The record stands for either if it does not hold it apart."""
    if _HALF_KEYS.isdisjoint(record):
        return record, record
    request, response = as_object(first(record, *_REQUEST_KEYS)), as_object(first(record, *_RESPONSE_KEYS))
    return as_object(request.get("body")) or request or record, as_object(response.get("body")) or response or record


def with_request(record: Json, request: Json) -> Json:
    """A response that was logged on a line of its own, put together with the request before it."""
    return request | {"response": halves(record)[1]}


def read_lone(message: Json, record: Json, log: Log) -> None:
    """Add the message that a record holds to the conversation that it names, or else to that of its file."""
    named = conversation_id_in([record]) or as_name(first(record, "trace_id", "run_id"))
    events = timed(events_in(message), time_of(record))
    log.add(LoneMessage(named or log.untitled, events, "role" in message))


def _history_in(record: Json) -> tuple[Json, list[Any]]:
    """The object that holds the history, and the history."""
    for holder in _holders_in(record):
        for key in _HISTORY_KEYS:
            if key in holder and is_history(history := parsed(holder[key])):
                return holder, history
    return record, []


def _holders_in(record: Json) -> Iterator[Json]:
    yield record
    yield halves(record)[0]
    yield as_object(first(record, *_STATE_KEYS))


def _replies_in(record: Json) -> list[Json]:
    if _REPLY_KEYS.isdisjoint(record):
        return []
    for response in (halves(record)[1], as_object(first(record, "output", "outputs"))):
        if isinstance(choices := response.get("choices"), list):
            return [choice["message"] for choice in choices[:1] if isinstance(choice, dict) and choice.get("message")]
        if response is not record and is_message(response):
            return [response]
    return []


def _lone_message(record: Json) -> Json | None:
    return next(filter(is_message, (record, record.get("message"))), None)
