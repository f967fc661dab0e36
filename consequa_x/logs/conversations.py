"""Joining chat records into conversations.

A record may be a whole conversation, one more turn, or one request that repeats the history so far. Whatever it
repeats must count once, and whatever only looks alike must count again.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from consequa_x.answers.envelopes import unwrap_result
from consequa_x.errors import ValidationError
from consequa_x.logs.envelopes import arguments_of
from consequa_x.logs.messages import Answer, events_in, is_message, role_of, timed
from consequa_x.logs.repeats import Steps, endings_of, key_of, overlap, results_agree, shared
from consequa_x.logs.run import Call, Message, Run
from consequa_x.logs.transcript import Transcript
from consequa_x.logs.values import as_object, first, is_unique, labels_of
from consequa_x.records import Labels
from consequa_x.support.lenient import Json, as_name

_CONVERSATION_KEYS = ("conversation_id", "conversationId", "thread_id", "threadId", "session_id", "sessionId")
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
    *_CONVERSATION_KEYS,
}
_MOST_CANDIDATES = 8  # Thousands of conversations may open alike; the latest few are the ones still growing.


class Conversation:
    """One conversation, as far as the records read so far tell it."""

    __slots__ = ("_calls", "_indexed", "agent", "by_time", "id", "labels", "latest", "named", "transcript")

    def __init__(self, run_id: str, *, named: bool = True) -> None:
        self.id = run_id
        self.named = named
        """Whether the id is the conversation's own, not that of a request or a place in a file."""
        self.labels: Labels = {}
        self.agent: str | None = None
        self.by_time = False
        """Whether its parts may have been read out of order."""
        self.transcript = Transcript()
        self.latest: Steps = []
        """The history as the latest record told it."""
        self._calls: dict[Hashable, list[Call]] = {}
        self._indexed = 0

    def tell(self, told: Transcript) -> None:
        """Add what a record tells that is new."""
        self.transcript.add(told.strays)
        if not self.transcript.steps:
            self.transcript.add(told.steps)
            self.latest = told.steps
            return
        self._index_calls()
        repeated = max(overlap(self.latest, told.steps), shared(self.transcript.steps, told.steps, 0), key=len)
        claimed = {id(step) for step in repeated}
        history, fresh = list(repeated), []
        for step in told.steps[len(repeated) :]:
            earlier = self._delivered_before(step, claimed)
            history.append(earlier or step)
            fresh += [] if earlier else [step]
        for known, step in zip(history, told.steps, strict=True):
            if isinstance(known, Call) and isinstance(step, Call) and step.answered and not known.answered:
                Answer(step.call_id, step.tool, step.result, step.marked, step.ended_ms).give_to(known)
        self.transcript.add(fresh)
        if fresh:
            self.latest = history

    def _index_calls(self) -> None:
        new, self._indexed = self.transcript.steps[self._indexed :], len(self.transcript.steps)
        for step in new:
            if isinstance(step, Call) and is_unique(step.call_id):
                self._calls.setdefault(key_of(step), []).append(step)

    def _delivered_before(self, step: Call | Message, claimed: set[int]) -> Call | None:
        """A history that was trimmed or summarised no longer lines up, but its calls keep their ids."""
        if isinstance(step, Call):
            for call in self._calls.get(key_of(step), [])[-_MOST_CANDIDATES:]:
                if id(call) not in claimed and results_agree(call, step):
                    claimed.add(id(call))
                    return call
        return None


class Conversations:
    """The conversations in all the records read so far."""

    def __init__(self) -> None:
        self.lost_results = 0
        """Results that name neither a call in the log nor a tool."""
        self.aliases: dict[Hashable, Conversation] = {}
        """Conversations by anything that a later record may know them by."""
        self._all: list[Conversation] = []
        self._by_ending: dict[Hashable, list[Conversation]] = {}

    def named(self, conversation_id: str) -> Conversation:
        """The conversation with this id, which is begun if it is new."""
        if conversation_id not in self.aliases:
            self.aliases[conversation_id] = self.begin(conversation_id)
        return self.aliases[conversation_id]

    def begin(self, run_id: str, *, named: bool = True) -> Conversation:
        """A new conversation, whatever others have this id."""
        self._all.append(Conversation(run_id, named=named))
        return self._all[-1]

    def add(self, told: Transcript, holders: Sequence[Json], place: str, *, is_request: bool = False) -> Conversation:
        """Take a record. `holders` are the objects that may hold its ids and metadata, outermost first."""
        conversation_id = conversation_id_in(holders)
        if conversation_id:
            conversation = self.named(conversation_id)
            conversation.tell(told)
        else:
            own_id = as_name(first(holders[0], "trace_id", "traceId", "id", "run_id"))
            conversation = self._continued(told, own_id or place, named=bool(own_id) and not is_request)
        for holder in holders:
            flat = {key: value for key, value in labels_of(holder).items() if key not in _NOT_LABELS}
            conversation.labels = flat | labels_of(holder.get("metadata")) | conversation.labels
        conversation.agent = as_name(first(conversation.labels, "agent", "agent_name"))
        return conversation

    def _continued(self, told: Transcript, run_id: str, *, named: bool) -> Conversation:
        """Without a conversation id, a record goes on from an earlier one only if it repeats that one's ending."""
        endings = list(endings_of(told.steps))
        candidates = (
            conversation
            for ending in (("id", run_id), *reversed(endings))
            for conversation in reversed(self._by_ending.get(ending, [])[-_MOST_CANDIDATES:])
        )
        found = next((each for each in candidates if _continues(each, told.steps, run_id, named)), None)
        conversation = found or self.begin(run_id, named=named)
        conversation.tell(told)
        calls = [ending for ending in endings if isinstance(ending, tuple)]
        for ending in (*([("id", run_id)] if named else []), *calls, *endings[-1:]):
            known = self._by_ending.setdefault(ending, [])
            known += [] if conversation in known[-1:] else [conversation]
        return conversation

    def runs(self) -> Iterator[Run]:
        """Each conversation as a run. It is forgotten as it goes, so that parsed results do not pile up."""
        self.aliases.clear()
        self._by_ending.clear()
        self._all.reverse()
        while self._all:
            conversation = self._all.pop()
            steps = [*self._unseen_calls(conversation.transcript), *conversation.transcript.steps]
            if conversation.by_time and all(map(_time_of, steps)):
                steps.sort(key=_time_of)
            for step in steps:
                if isinstance(step, Call):
                    step.arguments = arguments_of(step.arguments)
                    unwrap_result(step)
            yield Run(id=conversation.id, steps=steps, labels=conversation.labels, agent=conversation.agent)

    def _unseen_calls(self, transcript: Transcript) -> Iterator[Call]:
        """A result whose call was cut from the log still shows that the tool ran."""
        if not transcript.strays:
            return
        seen = {step.call_id or step.tool for step in transcript.steps if isinstance(step, Call)}
        for answer in transcript.strays:
            if (answer.call_id or answer.tool or "") in seen:
                continue
            seen.add(answer.call_id or answer.tool or "")
            if answer.tool is None:
                self.lost_results += 1
            else:
                call = Call(tool=answer.tool, arguments={}, call_id=answer.call_id)
                answer.give_to(call)
                yield call


def transcript_of(messages: Any, replies: Any = (), replied_ms: int | None = None) -> Transcript:
    """A history, and after it the model's replies to it, which need not name their role."""
    transcript = Transcript()
    for message in messages:
        if not isinstance(message, dict) or not ("role" in message or "type" in message):
            raise ValidationError("a message has no role. Mend it, or export the log again.")
        transcript.add(events_in(message), new_turn="role" in message or role_of(message) is not None)
    events = [event for reply in replies for event in events_in(reply, "agent")]
    # The time of a reply is not that of its calls if it also holds their results.
    whole_loop = any(isinstance(event, Answer) for event in events)
    transcript.add(timed(events, None if whole_loop else replied_ms))
    return transcript


def is_history(value: Any) -> bool:
    """Is this a list of messages?"""
    return isinstance(value, list) and any(map(is_message, value[:3]))


def conversation_id_in(holders: Sequence[Json]) -> str | None:
    """The conversation id in these objects or in their metadata."""
    for holder in holders:
        if found := as_name(first(holder, *_CONVERSATION_KEYS)):
            return found
        if (metadata := holder.get("metadata")) and (found := as_name(first(as_object(metadata), *_CONVERSATION_KEYS))):
            return found
    return None


def _time_of(step: Call | Message) -> int:
    return (step.started_ms if isinstance(step, Call) else step.time_ms) or 0


def _continues(conversation: Conversation, steps: Steps, run_id: str, named: bool) -> bool:
    latest = conversation.latest
    repeated = overlap(latest, steps)
    if not repeated:
        return False
    calls = [step for step in repeated if isinstance(step, Call)]
    unique_call = any(is_unique(call.call_id) for call in calls)
    extends = len(latest) == len(repeated) < len(steps)
    if named and conversation.named:
        if run_id != conversation.id:
            return extends and unique_call
        return bool(calls) or len(repeated) == min(len(latest), len(steps))
    sent_again = len(repeated) == len(steps) and (unique_call or isinstance(steps[-1], Call))
    answered = [step for step in latest if isinstance(step, Call) and step.answered]
    repeats_last_call = not answered or any(call is answered[-1] for call in calls)
    return extends or sent_again or (unique_call and repeats_last_call)
