"""Reading a list of messages, and the ids and metadata beside it, as a fragment."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_
from typing import Any

from consequa_x.errors import ValidationError
from consequa_x.logs.fragments import History
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer, Event, events_in, is_message, role_of, time_of, timed
from consequa_x.logs.prompts import are_wanted, mark_turns, prompt_among, prompt_beside
from consequa_x.logs.repeats import endings_of
from consequa_x.logs.transcript import Row, Transcript, told_in_order
from consequa_x.logs.values import as_object, first, labels_of
from consequa_x.records import Labels
from consequa_x.support.lenient import Json, as_name

_CONVERSATION_KEYS = ("conversation_id", "conversationId", "thread_id", "threadId", "session_id", "sessionId")
_ANY_CONVERSATION = frozenset(_CONVERSATION_KEYS)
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
    prompt = reduce(or_, map(prompt_beside, holders), told.prompt) if told.prompt else None
    if conversation_id := conversation_id_in(holders):
        return History(conversation_id, told.steps, told.strays, labels, time_ms=time_of(holders[0]), prompt=prompt)
    own_id = as_name(first(holders[0], "trace_id", "traceId", "id", "run_id"))
    named, endings = bool(own_id) and not is_request, endings_of(told.steps)
    return History(own_id or log.place, told.steps, told.strays, labels, named, endings, file=log.file, prompt=prompt)


def transcript_of(messages: Any, replies: Any = (), replied_ms: int | None = None) -> Transcript:
    """A history, and after it the model's replies to it, which need not name their role."""
    transcript = Transcript()
    for message in messages:
        if not isinstance(message, dict) or not ("role" in message or "type" in message or "from" in message):
            raise ValidationError("a message has no role. Mend it, or export the log again.")
        transcript.add(events_in(message), new_turn="role" in message or role_of(message) is not None)
    if transcript.strays or are_wanted():  # Results with no call before them: the list may be newest first.
        transcript = told_in_order(list(_rows(messages)))
        transcript.prompt = prompt_among(messages) if are_wanted() else None
    if not replies:
        return transcript
    events = [event for reply in replies for event in events_in(reply, "agent")]
    if transcript.prompt:
        mark_turns(events)
    # The time of a reply is not that of its calls if it also holds their results.
    whole_loop = any(isinstance(event, Answer) for event in events)
    transcript.add(timed(events, None if whole_loop else replied_ms))
    return transcript


def _rows(messages: Any) -> Iterator[Row]:
    last: Event | None = None
    for message in messages:
        events, new_turn = events_in(message), role_of(message) is not None
        if are_wanted():
            mark_turns(events, None if new_turn else last)
        last = events[-1] if events else last
        yield events, new_turn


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
