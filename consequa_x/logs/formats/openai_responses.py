"""OpenAI's Responses API: a request with its input items, a response with its output items, or both."""

from typing import Any

from consequa_x.logs.formats import chat
from consequa_x.logs.histories import history_of, is_history, transcript_of
from consequa_x.logs.log import Log
from consequa_x.logs.messages import is_tool_item, role_of
from consequa_x.logs.times import milliseconds
from consequa_x.logs.values import first
from consequa_x.support.lenient import Json, as_name

KEYS = frozenset(("type", "object", "input", "items", "output", *chat.HALF_KEYS))

_CODEX_RECORDS = ("session_meta", "response_item")


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return is_history(record) and any(map(is_tool_item, record))
    if "messages" in record:
        return False
    if _is_page(record) or is_tool_item(record) or (record.get("type") in _CODEX_RECORDS and "payload" in record):
        return True
    request, response = chat.halves(record)
    if isinstance(request.get("input"), str) and "model" in request:
        return True
    return is_history(first(request, "input", "items")) or is_history(response.get("output"))


def read(record: Any, log: Log) -> None:
    if isinstance(record, list) or is_tool_item(record):
        chat.read(record, log)
    elif _is_page(record):
        _read_page(record, log)
    elif record.get("type") == "session_meta":
        log.check([])
        log.untitled = as_name(record["payload"].get("id")) or log.untitled
    elif record.get("type") == "response_item":
        chat.read_lone(record["payload"], record, log)
    else:
        _read_exchange(record, log)


def is_aside(record: Json) -> bool:
    return "type" in record and "payload" in record  # Codex's events repeat its items.


def _is_page(record: Json) -> bool:
    return record.get("object") == "list" and is_history(record.get("data"))


def _read_page(page: Json, log: Log) -> None:
    """The items of a conversation or a thread. Its next page, if it has one, is the file's next."""
    items = page["data"]
    is_newest_first = role_of(items[-1]) == "user" != role_of(items[0])
    is_whole = not page.get("has_more") and log.untitled == log.place
    for item in reversed(items) if is_whole and is_newest_first else items:
        chat.read_lone(item, item, log)
    if not page.get("has_more"):
        log.untitled = f"{log.file}:{log.position + 1}"


def _read_exchange(record: Json, log: Log) -> None:
    record = chat.unstreamed(record)
    if first(chat.halves(record)[0], "input", "items") is None and log.request:
        record = chat.with_request(record, log.request)
    request, response = chat.halves(record)
    log.request = None if "output" in response or "choices" in response else record
    history, output = first(request, "input", "items") or [], response.get("output") or []
    if isinstance(history, str):
        history = [{"role": "user", "content": history}]
    replies = [{"content": output}] if isinstance(output, str) else [output] if isinstance(output, dict) else output
    if response.get("choices"):
        replies = [response["choices"][0]["message"]]
    told = transcript_of(history, replies, milliseconds(response.get("created_at")) if "object" in response else None)
    rest = told.odd + chat.unused_in(record, history, [])
    log.check(rest, told.events if rest else ())
    stored = first(request, "conversation") or response.get("conversation")
    stored_id = as_name(stored.get("id") if isinstance(stored, dict) else stored)
    holders = [record, request, {"conversation_id": stored_id}]
    fragment = history_of(told, holders, log, is_request=response is not record or "object" in record)
    # With previous_response_id, the server keeps the history and a request holds only what is new.
    fragment.previous = as_name(request.get("previous_response_id") or response.get("previous_response_id"))
    response_id = as_name(response.get("id")) if "output" in response else None
    fragment.response = response_id if response_id and response_id.startswith("resp") else None
    log.add(fragment, len(told.steps))
