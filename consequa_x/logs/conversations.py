"""Joining chat records into conversations.

A record may be a whole conversation, one more turn, or one request that repeats the history so far. Whatever it
repeats must count once, and whatever only looks alike must count again.
"""

from collections.abc import Hashable, Iterator
from operator import attrgetter

from consequa_x.answers.envelopes import unwrap_result
from consequa_x.logs.conversation import Conversation
from consequa_x.logs.envelopes import arguments_of
from consequa_x.logs.kin import awaited_call, cut_forks, give_strays
from consequa_x.logs.remarks import LOST_RESULTS, Tally
from consequa_x.logs.repeats import Endings, Steps, ending_in, overlap
from consequa_x.logs.run import Call, Message, Run
from consequa_x.logs.transcript import Transcript
from consequa_x.logs.twins import first_call
from consequa_x.logs.values import is_random, is_unique

_ALIKE = (
    "Runs that repeat calls of a run in another file, with no id to show that they are the same, and so count again"
)
_NO_SUBAGENTS = "Sessions whose subagents called tools that are not in the logs (give the folder `subagents` too)"
_place = attrgetter("at")
_MOST_CANDIDATES = 8  # Thousands of conversations may open alike; the latest few are the ones still growing.


class Conversations:
    """The conversations in all the records read so far."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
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

    def __bool__(self) -> bool:
        return bool(self._all)

    def continued(
        self, steps: Steps, endings: Endings, run_id: str, at: int, *, named: bool, file: str | None = None
    ) -> Conversation:
        """Without a conversation id, a record goes on from an earlier one only if it repeats that one's ending.

        From one in another file, it must also share an id or a random call id with it.
        """
        alike = False
        for conversation in self._candidates(endings, run_id, named):
            if repeated := _continues(conversation, steps, run_id, named):
                calls = [step for step in repeated if isinstance(step, Call)]
                if file == conversation.file or run_id == conversation.id or any(is_unique(c.call_id) for c in calls):
                    break
                alike = alike or bool(calls)
        else:
            conversation = self.begin(run_id, at, named=named)
            if alike:
                self._tally.count(_ALIKE)
        conversation.file = file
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
        self._all.sort(key=_place)
        self._settle()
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
            if conversation.has_delegated and not conversation.has_subagent_rows:
                self._tally.count(_NO_SUBAGENTS)
            run = Run(id=conversation.id, steps=steps, labels=conversation.labels, agent=conversation.agent)
            if conversation.prompt:
                conversation.prompt.give_to(run)
            for call in conversation.earlier_calls or ():
                run.earlier_calls.append(Call(tool=call.tool, arguments=arguments_of(call.arguments)))
            yield conversation.at, run

    def _settle(self) -> None:
        """Settle what only all the conversations together can: results far from their calls, and forks."""
        by_opening: dict[str, Conversation] = {}
        has_strays = may_share = False
        for conversation in self._all:
            conversation.settle()
            has_strays = has_strays or bool(conversation.transcript.strays)
            may_share = may_share or awaited_call(conversation) is not None
            if (call := first_call(conversation.transcript.steps)) and (call_id := call.call_id):
                is_second = by_opening.setdefault(call_id, conversation) is not conversation
                may_share = may_share or conversation.in_rows or (is_second and is_random(call_id))
        gone = give_strays(self._all) if has_strays else set()
        if may_share and len(self._all) > 1:
            gone |= cut_forks([each for each in self._all if each not in gone])
        if gone:
            self._all = [each for each in self._all if each not in gone]

    def _unseen_calls(self, transcript: Transcript) -> Iterator[Call]:
        """A result whose call was cut from the log still shows that the tool ran."""
        seen = {step.call_id or step.tool for step in transcript.steps if isinstance(step, Call)}
        for answer in transcript.strays:
            if (answer.call_id or answer.tool or "") in seen:
                continue
            seen.add(answer.call_id or answer.tool or "")
            if answer.tool is None:
                self._tally.count(LOST_RESULTS)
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


def _continues(conversation: Conversation, steps: Steps, run_id: str, named: bool) -> Steps:
    """The steps by which these show that they go on from the conversation, if they do."""
    latest = conversation.latest
    repeated = overlap(latest, steps)
    if len(repeated) < len(latest) and not (named and conversation.named) and (ending := ending_in(latest, steps)):
        return ending
    if not repeated:
        return []
    calls = [step for step in repeated if isinstance(step, Call)]
    unique_call = any(is_unique(call.call_id) for call in calls)
    extends = len(latest) == len(repeated) < len(steps)
    if named and conversation.named:
        if run_id != conversation.id:
            return repeated if extends and unique_call else []
        return repeated if calls or len(repeated) == min(len(latest), len(steps)) else []
    sent_again = len(repeated) == len(steps) and (unique_call or isinstance(steps[-1], Call))
    answered = [step for step in latest if isinstance(step, Call) and step.answered]
    repeats_last_call = not answered or any(call is answered[-1] for call in calls)
    return repeated if extends or sent_again or (unique_call and repeats_last_call) else []
