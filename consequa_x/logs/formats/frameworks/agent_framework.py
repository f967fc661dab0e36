"""Microsoft Agent Framework, in Python and .NET: sessions, threads, responses and their messages."""

from collections.abc import Iterator
from typing import Any

from consequa_x.logs.formats.frameworks.ledger import add_entries, entries_of, random_ids
from consequa_x.logs.formats.frameworks.parts import Mark, asked, failed_if, field, is_plain_chat, opens_with, said
from consequa_x.logs.histories import conversation_id_in
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer, Event
from consequa_x.logs.run import Call
from consequa_x.logs.times import milliseconds
from consequa_x.logs.values import first, labels_of
from consequa_x.support.lenient import Json, as_name, as_text

_STORES = (
    *("messages", "state", "chat_message_store_state"),
    *("storeState", "chatHistoryProviderState", "stateBag", "conversationHistory"),  # .NET
)
KEYS = frozenset((*_STORES, "contents", "service_thread_id"))

_SESSIONS = ("session", "agent_thread_state")
_DEEPEST_STORE = 4
_FAILED, _HIDDEN = "Error: Function failed.", "FunctionInvocationError"
_CAUSE_HIDDEN = (
    "Agent Framework hid why tools failed, so an audit takes the outcome of those calls as unknown. "
    "Set include_detailed_errors in the client's function invocation configuration."
)
_NOT_ARGUMENTS = {"type", "call_id", "id", "additional_properties", "status", "hosted"}


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return opens_with(record, _is_message)
    if is_plain_chat(record):
        return False
    if _is_message(record) or (record.get("type") in _SESSIONS and _service_id(record)):
        return True
    return any(next(_histories(record[name]), None) for name in _STORES if name in record)


def read(record: Any, log: Log) -> None:
    if isinstance(record, list):
        _read_messages(record, None, log)
    elif _is_message(record):
        _read_messages([record], conversation_id_in([record]) or log.untitled, log, log.place)
    else:
        session = conversation_id_in([record]) or _service_id(record)
        histories = [history for name in _STORES if name in record for history in _histories(record[name])]
        if not histories:
            log.caution("Agent Framework sessions are kept by the model's service. Save each run's response instead.")
        # A response holds only what is new, so its messages are not those of another that read the same.
        scope = "" if "messages" not in record else str(field(record, "response_id") or "")
        if "conversationHistory" in record:
            histories = [[message for history in histories for message in history]]
        for history in histories:
            _read_messages(history, session, log, scope)


def is_aside(record: Json) -> bool:
    return record.get("type") in _SESSIONS


def _service_id(record: Json) -> str | None:
    return as_name(first(record, "service_session_id", "service_thread_id"))


def _is_message(record: Json) -> bool:
    contents = record.get("contents")
    return "role" in record and isinstance(contents, list) and all(map(_kind_of, contents[:1]))


def _kind_of(content: Any) -> str:
    """.NET's `functionCall` and Python's `function_call` alike."""
    kind = first(content, "$type", "type") if isinstance(content, dict) else None
    return kind.replace("_", "").lower() if isinstance(kind, str) else ""


def _histories(store: Any, depth: int = 0) -> Iterator[list[Json]]:
    """Each provider of history keeps its messages under a name of its own."""
    if opens_with(store, _is_message):
        yield store
    elif depth < _DEEPEST_STORE and (isinstance(store, dict) or opens_with(store, lambda turn: "$type" in turn)):
        for inner in store.values() if isinstance(store, dict) else store:
            yield from _histories(inner, depth + 1)


def _read_messages(messages: list[Json], session: str | None, log: Log, scope: str = "") -> None:
    events: list[Event] = []
    waiting: dict[str | None, Call] = {}
    for event in (event for message in messages for event in _events(message, log)):
        if isinstance(event, Answer):
            waiting.pop(event.call_id, None)
        elif isinstance(event, Call) and event.call_id:
            if (twin := waiting.get(event.call_id)) and (twin.tool, twin.arguments) == (event.tool, event.arguments):
                continue  # A call that needs approval is told again with the question, and with the answer.
            waiting[event.call_id] = event
        events.append(event)
    entries = entries_of(events, scope)
    agent = next(filter(None, (field(message, "author_name") for message in messages)), None)
    add_entries(log, session, entries, labels_of({"agent": agent}), random_ids(entries))


def _events(message: Json, log: Log) -> Iterator[Event]:
    role = message["role"]["value"] if isinstance(message["role"], dict) else message["role"]
    time_ms = milliseconds(field(message, "created_at"))
    for content in message.get("contents") or ():
        if (kind := _kind_of(content)).endswith("approvalrequest"):
            content = field(content, "function_call") or content.get("toolCall") or {}
            kind = "functioncall" if content else ""
        call_id = as_name(field(content, "call_id"))
        if kind == "text" and role in ("user", "assistant"):
            yield from said("user" if role == "user" else "agent", content.get("text"), time_ms)
        elif kind in ("functioncall", "mcpservertoolcall"):
            yield asked(content.get("name") or field(content, "tool_name"), content.get("arguments"), call_id, time_ms)
        elif kind.endswith("toolcall"):  # A tool that the model's service runs.
            arguments = {name: value for name, value in content.items() if name not in _NOT_ARGUMENTS}
            tool = field(content, "tool_name") or str(first(content, "$type", "type")).removesuffix("_tool_call")
            yield asked(tool, content.get("arguments") or arguments, call_id, time_ms)
        elif kind == "functionresult" or kind.endswith("toolresult"):
            yield Answer(call_id, None, *_outcome(content), time_ms)
            if content.get("result") == _FAILED and content.get("exception") in (None, _HIDDEN):
                log.caution(_CAUSE_HIDDEN)
        elif call_id:
            log.caution("Agent Framework messages hold a kind of call that is not known, so calls may be missing.")


def _outcome(content: Json) -> tuple[Any, Mark]:
    result, exception = first(content, "result", "output", "outputs", "items"), content.get("exception")
    if exception and as_text(exception) not in as_text(result) and not (result and exception == _HIDDEN):
        result = f"{as_text(result)} ({as_text(exception)})" if result else exception
    return result, failed_if(exception or content.get("status") == "failed")
