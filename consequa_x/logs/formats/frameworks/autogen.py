"""AutoGen: results, streams and the saved state of agents and teams; and the chats of AutoGen 0.2 and AG2."""

from collections.abc import Iterator
from typing import Any

from consequa_x.logs.formats.frameworks.ledger import add_entries, entries_of, random_ids
from consequa_x.logs.formats.frameworks.parts import asked, failed_if, is_plain_chat, opens_with, said
from consequa_x.logs.histories import conversation_id_in
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer, Event, events_in, timed
from consequa_x.logs.run import Call, Message
from consequa_x.logs.times import milliseconds
from consequa_x.logs.values import as_object, first, is_random, labels_of
from consequa_x.support.lenient import Json, as_name

_LISTS = ("messages", "llm_messages", "message_thread", "inner_messages")
_STATES = ("agent_states", "llm_context", "agent_state", "inner_team_state", "task_result")
KEYS = frozenset((*_LISTS, *_STATES, "source", "chat_message", "chat_history"))

_WORDS = ("TextMessage", "MultiModalMessage", "UserMessage", "AssistantMessage")
_CONTEXT = ("SystemMessage", "UserMessage", "AssistantMessage", "FunctionExecutionResultMessage")
_OF_TOOLS = ("ToolCallRequestEvent", "ToolCallExecutionEvent")
_CODE = "code_execution"


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return _is_history(record) or _is_old_chat(record)
    if is_plain_chat(record):
        return False
    if _is_message(record) or _is_message(as_object(record.get("chat_message"))):
        return True
    if _is_old_chat(record.get("chat_history") or record.get("messages")):
        return True
    if str(record.get("type")).endswith("State") and not record.keys().isdisjoint(_STATES):
        return True
    return any(_is_history(record[name]) for name in _LISTS if name in record) or (
        "task_result" in record and recognises(record["task_result"])
    )


def read(record: Any, log: Log) -> None:
    holder = {"messages": record} if isinstance(record, list) else record
    if _is_old_chat(chat := holder.get("chat_history") or holder.get("messages") or []):
        entries = entries_of(_old_chat(chat))
        add_entries(log, conversation_id_in([holder]), entries, links=random_ids(entries))
    elif isinstance(record, list):
        _read_messages([each for each in record if not _is_result(each)], None, log)
        for each in record:  # A stream ends with its result, which tells it all again.
            if _is_result(each):
                _read_messages(next(_histories(each), []), None, log)
    elif _is_message(record):
        scope = as_name(record.get("id")) or log.place
        _read_messages([record], conversation_id_in([record]) or log.untitled, log, scope)
    else:
        _read_histories(list(_histories(record)), conversation_id_in([record]), log)


def is_aside(record: Json) -> bool:
    return False


def _is_message(record: Json) -> bool:
    if "source" not in record or "role" in record:
        return False
    return "models_usage" in record or ("content" in record and str(record.get("type")).endswith(("Message", "Event")))


def _is_history(messages: Any) -> bool:
    """A context may open with a system message or a result, which have no source."""
    return isinstance(messages, list) and any(isinstance(each, dict) and _is_message(each) for each in messages[:2])


def _is_result(record: Json) -> bool:
    return "messages" in record or "chat_message" in record


def _is_old_chat(messages: Any) -> bool:
    """One with no results of tools is an ordinary chat."""
    is_named = opens_with(messages, lambda opening: "name" in opening and "role" in opening)
    return is_named and any("tool_responses" in each for each in messages if isinstance(each, dict))


def _histories(holder: Json) -> Iterator[list[Json]]:
    for name in _LISTS:
        if messages := holder.get(name):
            yield [*messages, *filter(None, [holder.get("chat_message")])]
            return
    if "chat_message" in holder:
        yield [holder["chat_message"]]
    for name in _STATES:
        if inner := holder.get(name):
            for state in inner.values() if name == "agent_states" else [inner]:
                yield from _histories(state)


def _read_histories(histories: list[list[Json]], session: str | None, log: Log) -> None:
    """A team keeps a thread of all that happened, and each agent a context. The contexts add what the thread lacks."""
    histories.sort(key=lambda history: history[0].get("type") in _CONTEXT)
    for number, history in enumerate(histories):
        _read_messages(history, session, log, with_words=not number)


def _read_messages(
    messages: list[Json], session: str | None, log: Log, scope: str = "", *, with_words: bool = True
) -> None:
    events: list[Event] = []
    for message in messages:
        if _is_lost(message):
            log.caution("AutoGen's messages were saved without their fields, or as text. Save each one's dump().")
        # On a line of its own, a summary follows the events that it sums up.
        if scope and message.get("type") == "ToolCallSummaryMessage":
            continue
        found = timed(list(_events(message, events)), milliseconds(message.get("created_at")))
        events += found if with_words else [event for event in found if not isinstance(event, Message)]
    # Each task's result holds only what is new, so its calls are not those of another that read the same.
    entries = entries_of(events, scope or str(messages and first(messages[0], "id", "created_at")))
    links = [
        f"autogen {each['id']}"
        for each in messages
        if is_random(as_name(each.get("id"))) and each.get("source") != "user"
    ]
    agent = next((each["source"] for each in messages if each.get("source", "user") != "user"), None)
    add_entries(log, session, entries, labels_of({"agent": agent}), links + random_ids(entries))


def _is_lost(message: Json) -> bool:
    """Some versions dump a result's messages as their base class, which has no content."""
    if "content" not in message:
        return "type" not in message
    return (
        message.get("type") in _OF_TOOLS
        and not opens_with(message["content"], _is_tool_item)
        and bool(message["content"])
    )


def _is_tool_item(item: Json) -> bool:
    return "call_id" in item or "arguments" in item or item.keys() >= {"name", "content"}


def _events(message: Json, earlier: list[Event]) -> Iterator[Event]:
    kind, content = message.get("type"), message.get("content")
    if kind == "ToolCallSummaryMessage":
        # Its text is the tools' own, and no claim. Its calls are new only where the events were not kept.
        content = [] if earlier and isinstance(earlier[-1], Answer) else _summarised(message)
    if kind == "CodeGenerationEvent" and message.get("code_blocks"):
        yield asked(_CODE, {"code": "\n".join(block["code"] for block in message["code_blocks"])})
    elif kind == "CodeExecutionEvent":
        yield Answer(None, _CODE, message["result"].get("output"), failed_if(message["result"].get("exit_code")))
    elif opens_with(content, _is_tool_item):
        yield from map(_tool_event, content or ())
    elif (kind is None or kind in _WORDS) and not (kind == "UserMessage" and message["source"] != "user"):
        yield from said("user" if _is_a_person(message["source"]) else "agent", content)


def _summarised(message: Json) -> list[Json]:
    return [*(message.get("tool_calls") or ()), *(message.get("results") or ())]


def _is_a_person(source: Any) -> bool:
    """A `UserProxyAgent` is marked by nothing but the name that it was given."""
    return str(source).lower().replace("_", "") in ("user", "userproxy", "userproxyagent", "human", "customer")


def _tool_event(item: Json) -> Call | Answer:
    if "arguments" in item:
        return asked(item.get("name"), item["arguments"], item.get("id"))
    call_id, tool = as_name(item.get("call_id")), as_name(item.get("name"))
    return Answer(call_id, tool, item.get("content"), failed_if(item.get("is_error")))


def _old_chat(messages: list[Json]) -> Iterator[Event]:
    """The chat is kept by the side that began it, which calls itself the assistant. The other side is the agent."""
    user = first(messages[0], "name", "role") if messages else None
    for message in messages:
        if results := message.get("tool_responses"):  # The message's own text is all of these, joined.
            yield from (event for result in results for event in events_in(result | {"role": "tool"}))
        elif message.get("role") in ("tool", "function", "system"):
            yield from events_in(message)
        else:
            is_user = first(message, "name", "role") == user and not first(message, "tool_calls", "function_call")
            yield from events_in(message | {"role": "user" if is_user else "assistant"})
