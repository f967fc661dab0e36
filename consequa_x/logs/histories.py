"""Reading a list of messages, and the ids and metadata beside it, as a fragment."""

from collections.abc import Sequence
from typing import Any, Literal

from consequa_x.errors import ValidationError
from consequa_x.logs.fragments import History
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer, events_in, in_one_turn, is_message, requests_in, role_of, time_of, timed
from consequa_x.logs.prompts import either, prompt_beside, prompt_in
from consequa_x.logs.repeats import endings_of
from consequa_x.logs.run import Message
from consequa_x.logs.transcript import Transcript, told_in_order
from consequa_x.logs.unread import odd_ones
from consequa_x.logs.values import as_object, first, labels_of
from consequa_x.logs.written_calls import MARK
from consequa_x.records import Labels
from consequa_x.support.lenient import Json, as_name

_CONVERSATION_KEYS = ("conversation_id", "conversationId", "thread_id", "threadId", "session_id", "sessionId")
_ANY_CONVERSATION = frozenset(_CONVERSATION_KEYS)
_SPEAKERS: dict[Any, Literal["user", "agent"]] = {"user": "user", "assistant": "agent"}
_NO_ROLE = "a message has no role. Mend it, or export the log again."
_NOT_LABELS = {
    "id",
    "system",
    "instructions",
    "input",
    "output",
    "output_text",
    "object",
    "type",
    "response",
    "prompt",
    "custom_id",
    *_CONVERSATION_KEYS,
}


def history_of(told: Transcript, holders: Sequence[Json], log: Log, *, is_request: bool = False) -> History:
    """`holders` are the objects that may hold the record's ids and metadata, outermost first."""
    labels: Labels = {}
    for holder in holders:
        labels = labels_of(holder, but=_NOT_LABELS) | labels_of(holder.get("metadata")) | labels
    prompt = None
    if not is_request or told.begins_turn:
        prompt = told.prompt
        for holder in holders:
            prompt = either(prompt, prompt_beside(holder))
    if conversation_id := conversation_id_in(holders):
        return History(conversation_id, told.steps, told.strays, labels, time_ms=time_of(holders[0]), prompt=prompt)
    own_id = as_name(first(holders[0], "trace_id", "traceId", "id", "run_id"))
    named, endings = bool(own_id) and not is_request, endings_of(told.steps)
    return History(own_id or log.place, told.steps, told.strays, labels, named, endings, file=log.file, prompt=prompt)


def transcript_of(messages: Any, replies: Any = (), replied_ms: int | None = None) -> Transcript:
    """A history, and after it the model's replies to it, which need not name their role."""
    transcript = Transcript()
    steps = transcript.steps
    for message in messages:
        if not isinstance(message, dict):
            raise ValidationError(_NO_ROLE)
        # Most messages are one of three plain kinds, which need none of the looking that the others do.
        role, content, size = message.get("role"), message.get("content"), len(message)
        if type(content) is str and MARK not in content:
            if size == 2 and (speaker := _SPEAKERS.get(role)):
                steps += [Message(role=speaker, text=content)] if content and not content.isspace() else ()
                continue
            if (
                role == "tool"
                and size == 3 + ("name" in message)
                and type(call_id := message.get("tool_call_id")) is str
            ):
                transcript.answer(Answer(call_id or None, as_name(message.get("name")), content))
                continue
        elif content is None and role == "assistant" and size == 2 + ("content" in message) and "tool_calls" in message:
            transcript.add(in_one_turn(requests_in(message)))
            continue
        _add_message(message, transcript)
    if transcript.strays:  # They may be listed newest first.
        reordered = told_in_order([(events_in(each), role_of(each) is not None) for each in messages])
        reordered.prompt, reordered.odd, transcript = transcript.prompt, transcript.odd, reordered
    if replies:
        transcript.begins_turn = not steps or type(steps[-1]) is Message
        transcript.odd += odd_ones(replies)
        events = in_one_turn([event for reply in replies for event in events_in(reply, "agent")])
        # The time of a reply is not that of its calls if it also holds their results.
        whole_loop = any(isinstance(event, Answer) for event in events)
        transcript.add(timed(events, None if whole_loop else replied_ms))
    return transcript


def _add_message(message: Json, transcript: Transcript) -> None:
    if not ("role" in message or "type" in message or "from" in message):
        raise ValidationError(_NO_ROLE)
    events, new_turn = events_in(message), "role" in message or role_of(message) is not None
    if not events:
        transcript.prompt = transcript.prompt or prompt_in(message)
    elif len(events) > 1 or not new_turn:
        in_one_turn(events, None if new_turn or not transcript.steps else transcript.steps[-1])
    transcript.add(events, new_turn=new_turn)
    transcript.odd += odd_ones((message,))


def is_history(value: Any) -> bool:
    """Is this a list of messages?"""
    return isinstance(value, list) and any(map(is_message, value[:3]))


def conversation_id_in(holders: Sequence[Json]) -> str | None:
    """The conversation id in these objects or in their metadata."""
    for holder in holders:
        for each in (holder, as_object(holder.get("metadata"))):
            if not _ANY_CONVERSATION.isdisjoint(each) and (found := as_name(first(each, *_CONVERSATION_KEYS))):
                return found
    return None
