"""What a chat message says, asks and answers, in any vendor's spelling.

Every log format embeds messages, and any format may embed any vendor's, so they are all read here.
"""

import re
from typing import Any, Literal

import msgspec

from consequa_x.errors import ValidationError
from consequa_x.logs.run import Call, Message
from consequa_x.logs.times import milliseconds
from consequa_x.logs.values import first
from consequa_x.logs.written_calls import MARK, calls_written, pieces_of, response_written
from consequa_x.support.lenient import Json, as_name, parsed

Role = Literal["user", "agent", "tool", "system"]


class Answer(msgspec.Struct, tag=True, gc=False):
    """A tool's result, not yet paired with its call."""

    call_id: str | None
    tool: str | None
    result: Any
    marked: Literal["error", "timeout"] | None = None
    time_ms: int | None = None

    def give_to(self, call: Call) -> None:
        """Make this the call's result."""
        call.answered, call.result, call.marked = True, self.result, self.marked
        call.ended_ms = call.ended_ms or self.time_ms


Event = Message | Call | Answer

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("user", "human", "humanmessage"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "aimessage", "aimessagechunk"), "agent"),
    **dict.fromkeys(("gpt", "gemini", "bot", "chatbot"), "agent"),
    **dict.fromkeys(("tool", "function", "ipython", "toolmessage", "functionmessage", "toolresult"), "tool"),
    **dict.fromkeys(("observation", "tool_result", "tool_response", "function_response"), "tool"),
    **dict.fromkeys(("system", "developer", "systemmessage"), "system"),
}
_TEXT_PARTS = ("text", None, "input_text", "output_text", "refusal")
_CALL_PARTS = {
    *("tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "tool-call", "toolCall", "server_tool_call"),
    "function_call",
}
_ANSWER_ENDINGS = ("tool_result", "tool-result", "tool_call_response")
_RESULT_KEYS = ("content", "response", "result", "output")
_RESULTS = ("result", "output", "response", "tool_results", "message", "text")
"""Where a tool's message that has no content may hold its result."""
_PART_LISTS = ("blocks", "items")  # LlamaIndex and Semantic Kernel
_ANSWER_IDS = ("tool_use_id", "toolCallId", "toolUseId", "toolUseID", "tool_call_id", "call_id", "id")
_ARGUMENT_KEYS = ("input", "args", "tool.args", "parameters", "params", "tool_kwargs")
_TOOL_KEYS = ("name", "function", "toolName", "tool_name")
_OUTCOME_KEYS = frozenset(("result", "output", "response", "error"))
_FAILED = ("error", "failed", "rejected-by-user")
_BARE_ITEMS = ("reasoning", "item_reference", "compaction", "mcp_list_tools", "mcp_approval_request")
_TOOL_ITEM = re.compile(
    "(function|custom_tool|mcp|computer|(local_)?shell|apply_patch|(web|file|tool)_search|code_interpreter"
    "|image_generation)_call(_output|_result)?"
)
_TIME_KEYS = ("timestamp", "created_at", "time", "ts")
_ANY_TIME = frozenset(_TIME_KEYS)
_REQUEST_KEYS = frozenset(
    ("tool_calls", "toolCalls", "toolInvocations", "function_call", "invalid_tool_calls", "additional_kwargs")
)
_ONLY_RESULT = frozenset(("role", "content", "name", "tool_call_id"))
_ITEM_FIELDS = {"id", "call_id", "type", "status", "results", "result", "outputs", "output", "error"}


def is_message(value: Any) -> bool:
    """Is this a chat message, or an item of OpenAI's Responses API?"""
    if not isinstance(value, dict):
        return False
    if "role" in value:  # So has a table of staff.
        if "content" in value or "parts" in value or "tool_calls" in value or "function_call" in value:
            return True
        return role_of(value) is not None and isinstance(first(value, *_PART_LISTS), list)
    kind = value.get("type")
    if not isinstance(kind, str):
        return "value" in value and isinstance(value.get("from"), str) and value["from"].lower() in _ROLES
    if kind.lower() in _ROLES:
        return "content" in value or (isinstance(value.get("data"), dict) and "content" in value["data"])
    return is_tool_item(value) or kind in _BARE_ITEMS or (kind == "constructor" and role_of(value) is not None)


def is_tool_item(value: Any) -> bool:
    """Is this a call or a result in OpenAI's Responses API?"""
    return isinstance(value, dict) and _TOOL_ITEM.fullmatch(str(value.get("type"))) is not None


def role_of(message: Json) -> Role | None:
    """Whose message this is. None for an item that is not a message, such as a function call."""
    role = message.get("role") or message.get("type") or message.get("from")
    if role == "constructor" and isinstance(path := message.get("id"), list) and path:  # A LangChain class.
        role = path[-1]
    return _ROLES.get(role) or _ROLES.get(role.lower()) if isinstance(role, str) else None


def events_in(message: Json, role: Role | None = None) -> list[Event]:
    """The texts, calls and results in a message, in order. `role` is for a message that names none."""
    if "role" in message:
        is_result = message["role"] == "tool" and _ONLY_RESULT.issuperset(message)
        if is_result and type(text := message.get("content")) is str and not text.startswith(MARK):
            return [Answer(as_name(message.get("tool_call_id")), as_name(message.get("name")), text)]
        role = "tool" if message.get("tool_call_id") and "tool_calls" not in message else role_of(message)
    elif isinstance(kind := message.get("type"), str):
        role = role_of(message) or role
        if kind.endswith(("_call", "_call_output", "_call_result")):
            return timed(_item(message, kind), time_of(message))
        if kind in _BARE_ITEMS:
            return []
        if isinstance(inner := message.get("kwargs") or message.get("data"), dict):  # LangChain
            message = inner
    elif "from" in message:
        return _shared_turn(message)
    if role == "system" or message.get("requestor") == "user":  # tau2's simulated user has tools of its own.
        return []
    content = message.get("content")
    if content is None:
        results = _RESULTS if role == "tool" else ()
        content = message.get("parts") or first(message, "contents", "refusal", *results, *_PART_LISTS)
    elif type(content) is str and type(message.get("parts")) is list:  # The text only sums the parts up.
        content = message["parts"] or content
    if role == "tool":
        is_plain = type(content) is str and not content.startswith(MARK)
        answers = [] if is_plain else [each for each in _parts(content, role) if type(each) is Answer]
        events: list[Event] = [*answers]
        if len(answers) == 1 and type(content) is str:  # The message may know more than the tags around its text.
            events = _tool_message({"name": answers[0].tool, "id": answers[0].call_id} | message, answers[0].result)
        events = events or _tool_message(message, content)
    else:
        events = _parts(content, role) if content else []
        if role != "user" and not _REQUEST_KEYS.isdisjoint(message) and (requests := requests_in(message)):
            # LangChain repeats a vendor's own blocks as tool_calls.
            events = [*_besides(requests, events), *requests] if events else requests
    return events if _ANY_TIME.isdisjoint(message) else timed(events, time_of(message))


def _besides(requests: list[Event], events: list[Event]) -> list[Event]:
    """Tools that the vendor ran are only in the blocks, with their results."""
    listed = {name for each in requests if type(each) is Call for name in (each.call_id, each.tool)}
    answered = {event.call_id for event in events if type(event) is Answer}
    return [
        event
        for event in events
        if type(event) is not Call
        or (event.call_id not in listed and (event.call_id in answered or event.tool not in listed))
    ]


def _shared_turn(turn: Json) -> list[Event]:
    """A turn in ShareGPT's form, in which most data sets of `<tool_call>` text are kept."""
    if turn["from"] == "function_call":
        requests = parsed(turn.get("value"))
        return [*map(call_of, requests if isinstance(requests, list) else [requests])]
    return events_in(turn | {"role": turn["from"], "content": turn.get("value")})


def time_of(record: Json) -> int | None:
    """When a message, or the line of a log that holds it, was written."""
    return None if _ANY_TIME.isdisjoint(record) else milliseconds(first(record, *_TIME_KEYS))


def timed(events: list[Event], time_ms: int | None) -> list[Event]:
    """Give these events a time, where they have none."""
    for event in events if time_ms else ():
        if isinstance(event, Call):
            event.started_ms = event.started_ms or time_ms
        else:
            event.time_ms = event.time_ms or time_ms
    return events


def in_one_turn(events: list[Event], before: Event | None = None) -> list[Event]:
    """Mark the calls of a reply that follow its text or another of its calls. `before` may be part of it too."""
    for event in events:
        if before is not None and type(event) is Call:
            event.same_turn = (
                before.role == "agent" if type(before) is Message else type(before) is Call and not before.answered
            )
        before = event
    return events


def requests_in(message: Json) -> list[Event]:
    """The calls that a message lists apart from its content."""
    listed = message.get("tool_calls") or first(message, "toolCalls", "toolInvocations")
    if not listed:
        if message.get("function_call"):
            return [call_of(message["function_call"])]
        if not message.get("invalid_tool_calls"):
            return requests_in(extra) if (extra := message.get("additional_kwargs")) else []
    if invalid := message.get("invalid_tool_calls"):
        listed = (*(listed or ()), *invalid)
    events: list[Event] = []
    listed = parsed(listed) if type(listed) is str else listed  # A table holds the list as text.
    for request in [listed] if type(listed) is dict else listed or ():
        events.append(call_of(request) if len(request) < 4 and "function" in request else _with_outcome(request))
    return events


def _with_outcome(request: Json) -> Call:
    """Some logs, Gemini CLI's among them, keep the outcome in the call."""
    call = call_of(request)
    if _OUTCOME_KEYS.isdisjoint(request) or request.get("type") == "invalid_tool_call":
        return call
    result, error = first(request, "result", "output", "response"), request.get("error")
    if isinstance(result, list) and (inner := [each for each in _parts(result, "tool") if type(each) is Answer]):
        result = inner[0].result
    if error or result not in (None, ""):
        call.answered, call.result = True, result or error or result
        call.marked = "timeout" if request.get("status") == "cancelled" else _mark(request)
    return call


def _mark(part: Json) -> Literal["error"] | None:
    failed = part.get("is_error") or part.get("isError") or part.get("error") or part.get("status") in _FAILED
    return "error" if failed else None


def call_of(request: Json) -> Call:
    """The call that a model asked for."""
    body = request.get("function") or request.get("custom")
    if type(body) is dict and len(request) == 3 and len(body) == 2:  # OpenAI's, as nearly all are.
        tool, arguments, call_id = body.get("name"), body.get("arguments"), request.get("id")
        if type(tool) is type(arguments) is type(call_id) is str and tool and call_id:
            return Call(tool=tool, arguments=arguments, call_id=call_id)
    if not isinstance(body, dict):
        body = request
    tool = as_name(body.get("name") or first(body, "toolName", "tool_name", "function", "tool.name", "tool"))
    if tool is None:
        raise ValidationError("a tool call has no name. Mend it, or export the log again.")
    arguments = body.get("arguments")
    return Call(
        tool=tool,
        arguments=first(body, *_ARGUMENT_KEYS) if arguments is None else arguments,
        call_id=as_name(request.get("call_id") or request.get("id") or first(request, *_ANSWER_IDS)),
    )


def _tool_message(message: Json, content: Any) -> list[Event]:
    if "tool_messages" in message:  # tau2
        return [event for each in message["tool_messages"] for event in events_in(each, "tool")]
    if isinstance(extra := message.get("additional_kwargs"), dict) and "tool_call_id" in extra:  # LlamaIndex
        message = extra | message
        content = "\n".join(part.get("text") or "" for part in content) if "blocks" in message else content
    ids = message.get("tool_call_ids") or [first(message, "tool_call_id", "toolCallId", "call_id", "id")]
    error = first(message, "error", "is_error", "isError") or message.get("status") == "error"
    marked: Literal["error", "timeout"] | None = "error" if error else None
    if isinstance(error, dict):  # Inspect
        content = content or error.get("message")
        marked = "timeout" if error.get("type") in ("timeout", "cancelled") else "error"
    elif isinstance(error, str):
        content = content or error
    tool = as_name(first(message, *_TOOL_KEYS))
    return [Answer(as_name(call_id), tool, content, marked) for call_id in ids]


def _parts(content: Any, role: Role | None) -> list[Event]:
    if type(content) is str and (role == "user" or role == "agent") and MARK not in content:
        return [Message(role=role, text=content)] if content and not content.isspace() else []
    events: list[Event] = []
    for part in content if isinstance(content, list) else (content,):
        text = part
        if isinstance(part, dict):
            kind = part.get("type") or part.get("block_type")
            if kind != "text" and (found := _tool_part(part, kind)):
                events += found
                continue
            is_text = kind in _TEXT_PARTS and not part.get("thought")
            text = part.get("text") or part.get("content") or part.get("refusal") if is_text else None
            text = text.get("value") if type(text) is dict else text  # OpenAI's Assistants
        if isinstance(text, str):
            (_add_written if MARK in text else _add_text)(text, role, events)
    return events


def _add_text(text: str, role: Role | None, events: list[Event]) -> None:
    if text and not text.isspace() and (role == "user" or role == "agent"):
        if events and type(earlier := events[-1]) is Message:
            earlier.text += "\n" + text
        else:
            events.append(Message(role=role, text=text))


def _add_written(text: str, role: Role | None, events: list[Event]) -> None:
    """Only the agent makes calls, and a response in its own text is one that it made up."""
    for kind, body in pieces_of(text):
        if kind == "call" and role == "agent":
            events += calls_written(body)
        elif kind == "response" and role != "agent":
            events.append(Answer(*response_written(body)))
        elif kind != "response":
            _add_text(body.strip(), role, events)


def _tool_part(part: Json, kind: Any) -> list[Event]:
    if isinstance(kind, str):
        if kind in _CALL_PARTS:
            return [_with_outcome(part if len(part) == 4 and "input" in part else _opened(part, kind))]
        if kind.endswith(_ANSWER_ENDINGS):
            return [_answer_of(part if "content" in part else _opened(part, kind))]
        if isinstance(inner := part.get("toolInvocation"), dict):  # The Vercel AI SDK, before version 5.
            return [_with_outcome(inner)]
        if "toolCallId" in part and "state" in part:  # A Vercel UI message holds a call with its outcome.
            call = call_of({"toolName": kind.removeprefix("tool-"), **part})
            failed = part.get("errorText") or (part["state"] == "output-denied" and "Tool execution was not approved.")
            outcome = Answer(call.call_id, call.tool, failed or part.get("output"), "error" if failed else None)
            return [call, outcome] if failed or ("output" in part and not part.get("preliminary")) else [call]
        return []
    # Gemini, Bedrock and Haystack name a part by its key, and the Claude Agent SDK's dataclasses not at all.
    if request := first(part, "function_call", "functionCall", "toolUse", "tool_call"):
        return [call_of(request)]
    if result := first(part, "function_response", "functionResponse", "toolResult", "tool_call_result"):
        return [_answer_of(result["origin"] | result if "origin" in result else result)]
    if "tool_use_id" in part or part.get("content_type") == "function_result":
        return [_answer_of(part)]
    is_call = part.keys() >= {"id", "name", "input"} or part.get("content_type") == "function_call"
    return [call_of(part)] if is_call else []


def _opened(part: Json, kind: str) -> Json:
    """A part may hold its fields one level down, as OpenTelemetry's does for a tool that the provider runs."""
    inner = first(part, kind, "data", "run")
    if not isinstance(inner, dict):
        return part
    fields = {key: value for key, value in inner.items() if key != "type"}
    if kind == "server_tool_call":
        return {"arguments": fields} | fields | part
    is_bare_result = kind not in _CALL_PARTS and fields.keys().isdisjoint(_RESULT_KEYS)
    return fields | part | ({"response": fields} if is_bare_result else {})


def _answer_of(part: Json) -> Answer:
    result = first(part, *_RESULT_KEYS, "error")
    failed = bool(_mark(part))
    if isinstance(result, dict) and str(result.get("type")).endswith("tool_result_error"):
        failed = True
    call_id = as_name(first(part, *_ANSWER_IDS))
    return Answer(call_id, as_name(first(part, *_TOOL_KEYS)), result, "error" if failed else None)


def _item(item: Json, kind: str) -> list[Event]:
    """An item of the Responses API. Tools that the vendor runs hold their result in the call's own item."""
    call_id = as_name(first(item, "call_id", "callId", "id"))
    failed: Literal["error"] | None = "error" if item.get("error") or item.get("status") == "failed" else None
    result = item.get("error") or first(item, "output", "outputs", "results", "result")
    if not kind.endswith("_call"):
        return [Answer(call_id, as_name(item.get("name")), result, failed)]
    if "name" in item or kind == "function_call":
        call = call_of(item)
    else:
        arguments = first(item, "action", "operation") or {key: item[key] for key in item if key not in _ITEM_FIELDS}
        call = Call(tool=kind.removesuffix("_call") or kind, arguments=arguments)
    call.call_id = call_id
    hosted = "call_id" not in item and kind != "function_call"
    done = result is not None or (hosted and item.get("status") in ("completed", "failed"))
    return [call, Answer(call_id, call.tool, result, failed)] if done else [call]
