"""The little that is kept of a span, whichever tracer wrote it."""

import re
from typing import Any, Literal

import msgspec

from consequa_x.answers.phrases import leaves_unknown
from consequa_x.answers.remnants import is_cut
from consequa_x.logs.messages import Answer, Event, Role, events_in, is_message, role_of
from consequa_x.logs.prompts import Prompt, either, prompt_beside, prompt_in
from consequa_x.logs.run import Call, Message
from consequa_x.logs.streams import folded
from consequa_x.logs.unread import suspects_in
from consequa_x.logs.values import as_json_text, first, is_redacted
from consequa_x.records import Labels
from consequa_x.support.lenient import parsed

_MESSAGE_HOLDERS = ("messages", "contents", "choices", "candidates", "generations", "message", "new_message")
_TEXT_HOLDERS = ("content", "output", "input", "prompt", "text", "raw", "result", "response", "final_output", "task")
_PAUSES = ("GraphInterrupt", "NodeInterrupt", "ParentCommand", "ApprovalRequired", "CallDeferred")
_TRACEBACK = "Traceback (most recent call last)"
_NOT_ASKING = ("user", "tool", "system")
_DEEPEST_WRAPPING = 8
_OF_MESSAGES = re.compile(r"""\s*[\[{].*?["'](?:role|parts|choices|tool_calls|candidates|generations)["']""").match


class Span(msgspec.Struct, array_like=True, gc=False):
    """A tool's run, a model's turn, an agent's whole task, or a span that only links those together."""

    id: str | None
    parent: str | None
    start_ns: int = 0
    """Nanoseconds since 1970, or 0 where the log has no time."""
    end_ns: int = 0
    kind: Literal["tool", "model", "agent"] | None = None
    call: Call | None = None
    heard: str | None = None
    """What the user had just said, if the input ends on that."""
    said: str | None = None
    requests: list[Call] | None = None
    """The calls that the model asked for."""
    answers: list[Answer] | None = None
    """The results that the input ends on."""
    conversation: str | None = None
    agent: str | None = None
    labels: Labels | None = None
    suspects: list[str] | None = None
    """Tools that it seems to call in a way that was not understood. Empty text for one with no name."""
    is_cut: bool = False
    """Whether the model's reply breaks off."""
    earlier: str | None = None
    """The messages of its history that may hold calls, as JSON. Only a run's first is ever read."""
    prompt: Prompt | None = None

    def ran(self, tool: str, arguments: Any, result: Any, call_id: str | None, error: str | None) -> None:
        """Make this a tool's span. `error` is not None if the tracer says that the tool failed."""
        self.kind = "tool"
        self.call = call = Call(
            tool=tool, arguments=arguments, call_id=call_id, answered=result is not None, result=result
        )
        if error is None:
            return
        error = _without_stack(error)
        if any(pause in error[:80] for pause in _PAUSES):  # Raised to wait for a person, and no failure.
            return
        call.answered, call.marked = True, "error"
        if result is None:
            call.result = error or None
        elif leaves_unknown(error):
            call.marked = "timeout"

    def spoke(self, kind: Literal["model", "agent"], prompt: Any, reply: Any) -> None:
        """Make this a model's or an agent's span. The history that its input repeats is left out."""
        self.kind = kind
        if prompt is not None:
            if text := _lone_text(prompt, "user"):
                self.heard = text
            else:
                self._hear(prompt)
        if reply is not None:
            if text := _lone_text(reply, "assistant"):
                self.said, self.requests = text, None
            else:
                self._say(reply)

    def _hear(self, prompt: Any) -> None:
        answers: list[Answer] = []
        prompt = parsed(prompt) if type(prompt) is str and prompt.startswith("{") else prompt
        messages = _messages_in(prompt)
        for message in reversed(messages):
            role = "agent" if message.get("role") == "assistant" else role_of(message)
            if role == "agent" or (role is None and "role" in message):
                break
            events = _events(message, "user")
            if events and type(events[0]) is Call:
                break
            for event in reversed(events):
                if type(event) is Message:
                    self.heard = self.heard or event.text
                elif type(event) is Answer:
                    answers.append(event)
        self.answers = answers[::-1] if answers else None
        if self.heard and not answers:
            self.prompt = either(prompt_in(messages[0]), prompt_beside(prompt) if type(prompt) is dict else None)
            asking = [each for each in messages if _may_ask(each)] if len(messages) > 2 else None
            self.earlier = as_json_text(asking) if asking else None

    def earlier_calls(self) -> list[Call]:
        """The calls in the history before what the user had just said."""
        events = (event for message in parsed(self.earlier) or () for event in _events(message, "agent"))
        return [event for event in events if type(event) is Call]

    def _say(self, reply: Any) -> None:
        if type(reply) is str and not reply.endswith(("}]", "}}")) and _OF_MESSAGES(reply) and is_cut(reply):
            self.is_cut = True
            return
        texts: list[str] = []
        requests: list[Call] = []
        for message in _messages_in(reply, structured=True):
            for event in _events(message, "agent"):
                if isinstance(event, Message):
                    if event.role == "user":  # An agent may give back its whole history.
                        texts, requests = [], []
                    else:
                        texts.append(event.text)
                    continue
                if isinstance(event, Call):
                    requests.append(event)
                elif call := next((call for call in reversed(requests) if call.call_id == event.call_id), None):
                    event.give_to(call)
                if self.kind == "agent" or isinstance(event, Answer):  # Only closing words can be placed after calls.
                    texts = []
        self.said, self.requests = "\n".join(texts) or None, requests or None
        if requests and self.kind == "model":
            for call in requests[0 if texts else 1 :]:
                call.same_turn = True
        elif self.kind == "model" and (type(reply) is not str or "ool" in reply or "unction" in reply):
            self.suspects = [each.tool for each in suspects_in(reply)] or None

    def complete_from(self, again: "Span") -> None:
        """Take what a second delivery of this span adds."""
        _fill(self, again)
        self.is_cut = self.is_cut and again.is_cut
        self.start_ns, self.end_ns = self.start_ns or again.start_ns, max(self.end_ns, again.end_ns)
        if self.call and again.call:
            fill_call(self.call, again.call)


def _may_ask(message: dict[str, Any]) -> bool:
    return message.get("role") not in _NOT_ASKING and (
        "tool_calls" in message or type(message.get("content")) is not str
    )


def fill_call(call: Call, again: Call) -> None:
    """Take what a second account of the same call adds."""
    call.answered = call.answered or again.answered
    call.arguments = call.arguments or again.arguments
    if again.result is not None and is_cut(call.result) and not is_cut(again.result):
        call.result = again.result
    _fill(call, again)


def _fill(known: msgspec.Struct, again: msgspec.Struct) -> None:
    for field in known.__struct_fields__:
        if getattr(known, field) is None:
            setattr(known, field, getattr(again, field))


def _without_stack(error: str) -> str:
    """The source lines in a traceback may hold any word, "timeout" too."""
    before, found, stack = error.partition(_TRACEBACK)
    return (before.strip() or stack.strip().rpartition("\n")[2]) if found else error


class _TextPart(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    type: Literal["text"]
    content: str


class _TextMessage(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    role: str
    parts: tuple[_TextPart]
    finish_reason: str | None = None


_decode_lone_text = msgspec.json.Decoder(tuple[_TextMessage]).decode


def _lone_text(messages: Any, role: str) -> str | None:
    """A short cut for one message of one text in OpenTelemetry's own form, as most turns open and close."""
    if type(messages) is not str or '"parts"' not in messages[:40] or "<tool_" in messages:
        return None
    try:
        [message] = _decode_lone_text(messages)
    except (ValueError, RecursionError):
        return None
    text = message.parts[0].content
    return text if message.role == role and not text.isspace() else None


def _events(message: dict[str, Any], role: Role) -> list[Event]:
    try:
        return events_in(message, role)
    except (ValueError, TypeError, AttributeError):
        # A span's input and output are whatever the traced function took and gave, and may only look like messages.
        return []


def _messages_in(value: Any, depth: int = _DEEPEST_WRAPPING, *, structured: bool = False) -> list[dict[str, Any]]:
    """The messages in a request or a response of any vendor, or plain text as one message.

    With `structured`, any other JSON is a text too: a model may be told to reply in it.
    """
    text, value = value, parsed(value)
    if not depth:
        return []
    if type(value) is list and len(value) == 1 and type(value[0]) is dict and "role" in value[0]:
        return value
    if structured and value and type(value) in (list, str) and not is_message(value[0]):
        value = folded(value) or value
    if isinstance(value, list):
        messages: list[dict[str, Any]] = []
        for item in value:
            if type(item) is dict and "role" in item:
                messages.append(item)
            else:
                messages += _messages_in(item, depth - 1)
        return messages
    if not isinstance(value, dict):
        return [{"content": value}] if isinstance(value, str) and not is_redacted(value) else []
    if is_message(value) or "tool_calls" in value or "toolCalls" in value:
        return [value]
    if "toolName" in value or "tool.name" in value:
        return [{"tool_calls": [value]}]
    if str(value.get("type")).islower() and "text" not in value:  # A part of a message.
        return [{"content": [value]}]
    if (inner := first(value, *_MESSAGE_HOLDERS)) is not None:
        alternatives = isinstance(inner, list) and ("choices" in value or "candidates" in value)
        return _messages_in(inner[:1] if alternatives else inner, depth - 1)
    if (inner := first(value, *_TEXT_HOLDERS)) is not None:
        return _messages_in(inner, depth - 1)
    return [{"content": text}] if structured and value and isinstance(text, str) else []
