"""OpenAI chat completions and Anthropic messages: a list of messages, alone or in a request, or one to a line."""

import re
from collections.abc import Iterator
from typing import Any

from consequa_x.logs.fragments import LoneMessage
from consequa_x.logs.histories import conversation_id_in, history_of, is_history, transcript_of
from consequa_x.logs.log import Log
from consequa_x.logs.messages import events_in, is_message, time_of, timed
from consequa_x.logs.streams import folded
from consequa_x.logs.times import milliseconds
from consequa_x.logs.unread import odd_ones
from consequa_x.logs.values import as_object, first
from consequa_x.support.lenient import Json, as_name, parsed

_REQUEST_KEYS = (
    "request",
    "request_body",
    "requestBody",
    "body",
    "params",
    "kwargs",
    "responses_create_params",
    "modelInput",
)
_RESPONSE_KEYS = ("response", "response_body", "responseBody", "response_obj", "modelOutput")
_STREAM_KEYS = ("chunks", "events", "stream", "stream_events", "response_chunks")
HALF_KEYS = frozenset(_REQUEST_KEYS + _RESPONSE_KEYS)
_REPLY_KEYS = frozenset((*_RESPONSE_KEYS, "choices", "candidates", "output", "outputs"))
_MAY_STREAM = frozenset(_RESPONSE_KEYS + _STREAM_KEYS)
_HISTORY_KEYS = (
    *("messages", "traj", "history", "conversation", "trajectory", "chat_history", "transcript", "contents"),
    "conversations",
)
_DEFINITIONS = ("tools", "functions", "toolConfig", "tool_choice", "system", "usage")
_OF_AN_AGENT = re.compile(r'tool|function|call|"role"|"content"', re.IGNORECASE)
_STATE_KEYS = ("values", "inputs", "input")
_REQUEST_IDS = ("chatcmpl", "msg_", "req_", "req-")


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return is_history(record)
    return bool(history_in(record)[1] or replies_in(unstreamed(record)) or _lone_message(record))


def read(record: Any, log: Log) -> None:
    if isinstance(record, list):
        if isinstance(record[0], dict) and conversation_id_in([record[0]]):
            for message in record:
                read_lone(message, message, log)
        else:
            told = transcript_of(record)
            log.check(told.odd, told.events)
            log.add(history_of(told, [{}], log), len(record))
        return
    record = unstreamed(record)
    holder, history = history_in(record)
    replies = replies_in(record)
    if ((replies and not history) or ("stop_reason" in record and is_message(record))) and log.request:
        record = with_request(record, log.request)
        (holder, history), replies = history_in(record), replies_in(record)
    if not history and (message := _lone_message(record)):
        read_lone(message, record, log)
        return
    rest = unused_in(record, history, replies)
    if not replies and isinstance(record.get("response"), str):
        replies = [{"content": record["response"]}]
    log.request = None if replies else record
    replied_ms = milliseconds(halves(record)[1].get("created")) or time_of(record) if replies else None
    is_request = bool(replies) or holder is not record or str(record.get("id")).startswith(_REQUEST_IDS)
    holders = [record] if holder is record else [record, holder]
    told = transcript_of(history, replies, replied_ms)
    log.check(rest := rest + told.odd, told.events if rest else ())
    log.add(history_of(told, holders, log, is_request=is_request), len(history))


def is_aside(record: Json) -> bool:
    """A chat with no message, or a line of an agent's session that is no message, such as its header."""
    if record.get("messages") == [] or "projectHash" in record or "$set" in record:  # The others are Gemini CLI's.
        return True
    return isinstance(record.get("type"), str) and not _OF_AN_AGENT.search(str(record))


def unused_in(record: Json, history: list[Any], replies: list[Json]) -> list[Any]:
    """The fields beside a history and its replies that may hold calls, each under its key."""
    rest: list[Any] = []
    for key, value in record.items():
        if value is history or not value or key in _DEFINITIONS:
            continue
        if type(value) is dict and key in HALF_KEYS:
            rest += unused_in(value, history, []) if not (replies and "choices" in value) else []
        elif isinstance(value, list | dict) or (type(value) is str and value[0] in "{["):
            rest.append({key: value})
    return rest


def unstreamed(record: Json) -> Json:
    """The record, with a response that was logged as its events put together."""
    if _MAY_STREAM.isdisjoint(record) or (type(whole := record.get("response")) is dict and "choices" in whole):
        return record
    for key in (*_RESPONSE_KEYS, *_STREAM_KEYS):
        if logged := record.get(key):
            events = first(logged, "body", *_STREAM_KEYS) if type(logged) is dict else logged
            if events and (response := folded(events)):
                return {name: value for name, value in record.items() if name != key} | {"response": response}
    return record


def halves(record: Json) -> tuple[Json, Json]:
    """The request and the response in a record. The record stands for either if it does not hold it apart."""
    if HALF_KEYS.isdisjoint(record):
        return record, record
    request, response = record.get("request"), record.get("response")
    if type(request) is dict and type(response) is dict and "body" not in request and "body" not in response:
        return request or record, response or record
    request, response = as_object(first(record, *_REQUEST_KEYS)), as_object(first(record, *_RESPONSE_KEYS))
    return as_object(request.get("body")) or request or record, as_object(response.get("body")) or response or record


def with_request(record: Json, request: Json) -> Json:
    """A response that was logged on a line of its own, put together with the request before it."""
    return request | {"response": halves(record)[1]}


def read_lone(message: Json, record: Json, log: Log) -> None:
    """Add the message that a record holds to the conversation that it names, or else to that of its file."""
    named = conversation_id_in([record]) or as_name(first(record, "trace_id", "run_id"))
    events = timed(events_in(message), time_of(record))
    rest = odd_ones([message])
    if record is not message:
        rest += unused_in({key: value for key, value in record.items() if key not in ("message", "payload")}, [], [])
    log.check(rest, events)
    run_id, row_id = named or log.untitled, as_name(first(record, "uuid", "id") or message.get("id"))
    is_named = bool(named) or not run_id.startswith(f"{log.file}:")
    log.add(LoneMessage(run_id, events, "role" in message, row_id, is_named))


def history_in(record: Json) -> tuple[Json, list[Any]]:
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


def replies_in(record: Json) -> list[Json]:
    """The messages of the response in a record. Of several choices, the first."""
    if _REPLY_KEYS.isdisjoint(record):
        return []
    for response in (halves(record)[1], as_object(first(record, "output", "outputs"))):
        if isinstance(choices := first(response, "choices", "candidates"), list):
            replies = [first(choice, "message", "content") for choice in choices[:1] if isinstance(choice, dict)]
            return [reply for reply in replies if reply and isinstance(reply, dict)]
        if response is not record:
            output = response.get("output")
            for reply in (response, response.get("message"), as_object(output).get("message")):
                if reply and is_message(reply):
                    return [reply]
            if isinstance(output, list) and is_history(output):
                return output
    return list(record["response"]) if is_history(record.get("response")) else []


def _lone_message(record: Json) -> Json | None:
    inner = record.get("message")
    if isinstance(inner, dict) and "role" in record and "content" not in record:
        inner = {"role": record["role"]} | inner
    return next(filter(is_message, (record, inner)), None)
