"""Joining chat records into conversations.

A record may be a whole conversation, one more turn, or one request that repeats the history so far. Whatever it
repeats must count once, and whatever only looks alike must count again.
"""

from collections.abc import Hashable, Iterator

from consequa_x.answers.envelopes import unwrap_result
from consequa_x.logs.envelopes import arguments_of
from consequa_x.logs.messages import Answer
from consequa_x.logs.repeats import Endings, Steps, key_of, overlap, results_agree, shared
from consequa_x.logs.run import Call, Message, Run
from consequa_x.logs.transcript import Transcript
from consequa_x.logs.values import first, is_unique
from consequa_x.records import Labels
from consequa_x.support.lenient import as_name

_MOST_CANDIDATES = 8  # Thousands of conversations may open alike; the latest few are the ones still growing.


class Conversation:
    """One conversation, as far as the records read so far tell it."""

    __slots__ = ("_calls", "_indexed", "agent", "at", "by_time", "id", "labels", "latest", "named", "transcript")

    def __init__(self, run_id: str, at: int, *, named: bool = True) -> None:
        self.id, self.at = run_id, at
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

    def label(self, labels: Labels) -> None:
        """Add the labels that it does not have yet."""
        self.labels = labels | self.labels
        self.agent = as_name(first(self.labels, "agent", "agent_name"))

    def tell(self, steps: Steps, strays: list[Answer]) -> None:
        """Add what a record tells that is new."""
        if strays:
            self.transcript.add(strays)
        if not self.transcript.steps:
            self.transcript.add(steps)
            self.latest = steps
            return
        self._index_calls()
        repeated = max(overlap(self.latest, steps), shared(self.transcript.steps, steps, 0), key=len)
        claimed = {id(step) for step in repeated}
        history, fresh = list(repeated), []
        for step in steps[len(repeated) :]:
            earlier = self._delivered_before(step, claimed)
            history.append(earlier or step)
            fresh += [] if earlier else [step]
        for known, step in zip(history, steps, strict=True):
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
        self._by_ending: dict[int | str, list[Conversation]] = {}
        self._by_unnamed_ending: dict[int | str, list[Conversation]] = {}

    def named(self, conversation_id: str, at: int) -> Conversation:
        """The conversation with this id, which is begun if it is new."""
        if conversation_id not in self.aliases:
            self.aliases[conversation_id] = self.begin(conversation_id, at)
        return self.aliases[conversation_id]

    def begin(self, run_id: str, at: int, *, named: bool = True) -> Conversation:
        """A new conversation, whatever others have this id."""
        self._all.append(Conversation(run_id, at, named=named))
        return self._all[-1]

    def continued(self, steps: Steps, endings: Endings, run_id: str, at: int, *, named: bool) -> Conversation:
        """Without a conversation id, a record goes on from an earlier one only if it repeats that one's ending."""
        for conversation in self._candidates(endings, run_id, named):
            if _continues(conversation, steps, run_id, named):
                break
        else:
            conversation = self.begin(run_id, at, named=named)
        last = endings.stretches[-1:]
        _note(self._by_ending, conversation, *([run_id] if named else []), *endings.calls.values(), *last)
        if not named:
            _note(self._by_unnamed_ending, conversation, *last)
        return conversation

    def _candidates(self, endings: Endings, run_id: str, named: bool) -> Iterator[Conversation]:
        """Two records with ids of their own are never joined by their words alone, however many open alike."""
        known = self._by_ending
        by_stretch = self._by_unnamed_ending if named else known
        yield from known.get(run_id, [])[: -_MOST_CANDIDATES - 1 : -1]
        for place in reversed(range(len(endings.stretches))) if by_stretch or endings.calls else ():
            if found := by_stretch.get(endings.stretches[place]):
                yield from found[: -_MOST_CANDIDATES - 1 : -1]
            if place in endings.calls and (found := known.get(endings.calls[place])):
                yield from found[: -_MOST_CANDIDATES - 1 : -1]

    def runs(self) -> Iterator[tuple[int, Run]]:
        """Each conversation as a run. It is forgotten as it goes, so that parsed results do not pile up."""
        self.aliases.clear()
        self._by_ending.clear()
        self._by_unnamed_ending.clear()
        self._all.sort(key=lambda each: each.at)  # A gathering begins its conversations late.
        self._all.reverse()
        while self._all:
            conversation = self._all.pop()
            transcript = conversation.transcript
            steps = [*self._unseen_calls(transcript), *transcript.steps] if transcript.strays else transcript.steps
            if conversation.by_time and all(map(_time_of, steps)):
                steps.sort(key=_time_of)
            for step in steps:
                if isinstance(step, Call):
                    step.arguments = arguments_of(step.arguments)
                    unwrap_result(step)
            run = Run(id=conversation.id, steps=steps, labels=conversation.labels, agent=conversation.agent)
            yield conversation.at, run

    def _unseen_calls(self, transcript: Transcript) -> Iterator[Call]:
        """A result whose call was cut from the log still shows that the tool ran."""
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


def _note(index: dict[int | str, list[Conversation]], conversation: Conversation, *endings: int | str) -> None:
    for ending in endings:
        known = index.setdefault(ending, [])
        if not known or known[-1] is not conversation:
            known.append(conversation)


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
