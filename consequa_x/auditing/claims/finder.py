"""Giving each action of a run its claim."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice

from consequa_x.answers.call import Wording
from consequa_x.auditing.claims.dialogue import Dialogue
from consequa_x.auditing.claims.parties import MadeCall, Told, Tools, no_call_id
from consequa_x.auditing.claims.questions import Answer, ClaimReader, answers_to, questions_in
from consequa_x.auditing.claims.rules import ClaimRules
from consequa_x.auditing.claims.sentences import sentence_at, zeroed
from consequa_x.logs import Call, Message, Run, response_of
from consequa_x.records import AssessmentStatus
from consequa_x.records.plan import Claim, PlannedAction, Said
from consequa_x.support.text import counted

_QUESTIONS_AT_ONCE = 5_000
_MOST_OUTLINES, _LONGEST_OUTLINE, _LONGEST_TEMPLATE = 2_000, 10, 300


class ClaimFinder:
    def __init__(self, rules: Mapping[str, ClaimRules]) -> None:
        self._tools = Tools(rules)
        self._answers: dict[int, list[Answer]] | None = None
        """By step: what a reader of the user's own made of the run that is next."""
        patterns = [pattern for its in rules.values() for pattern in (its.success, its.failure) if pattern]
        self._may_remember = not any(pattern.tells_digits_apart for pattern in patterns)
        self._known: dict[Hashable, tuple[int, AssessmentStatus, tuple[int, int] | None, bool]] = {}
        """By a run's outline: which message has its claim, and that claim."""
        self.unread = 0
        """How many of the agent's messages could not be read."""

    def read_by(self, reader: ClaimReader | None, runs: Iterable[Run]) -> Iterable[Run]:
        """The same runs. A reader is asked about many at once, and its answers wait for `add_claims`."""
        return runs if reader is None else self._read_ahead(reader, iter(runs))

    def _read_ahead(self, reader: ClaimReader, runs: Iterator[Run]) -> Iterator[Run]:
        for first in runs:
            ahead, asked = [], []
            for run in chain([first], runs):
                its = list(questions_in(run, self._tools))
                ahead.append((run, len(its)))
                asked += its
                if len(asked) + len(ahead) >= _QUESTIONS_AT_ONCE:
                    break
            answers = iter(answers_to(asked, reader))
            for run, count in ahead:
                self._answers = defaultdict(list)
                for answer in filter(None, islice(answers, count)):
                    self._answers[answer.asked.step].append(answer)
                yield run

    def add_claims(
        self, run: Run, actions: Sequence[PlannedAction], said: Sequence[Said]
    ) -> list[tuple[str, str, Claim]]:
        """Set each action's claim. Returns those with no call, as an action id, a tool and the claim."""
        outline = self._outline(run, actions) if self._may_remember and self._answers is None else None
        if outline and (known := self._known.get(outline)):
            index, status, words, inferred = known
            actions[0].claim = Claim(status, said[index].step, said[index].time, words, inferred)
            return []
        unread, made = self.unread, _calls_of(actions)
        unbacked = self._read(run, actions, said, made)
        claim = actions[0].claim if outline and not unbacked and unread == self.unread else None
        if claim and not any(call.was_opened for call in made.values()):
            if len(self._known) >= _MOST_OUTLINES:
                self._known.clear()
            index = next(n for n, each in enumerate(said) if each.step == claim.step)
            self._known[outline] = index, claim.status, claim.words, claim.inferred
        return unbacked

    def _outline(self, run: Run, actions: Sequence[PlannedAction]) -> Hashable:
        """All that is read of a short run with one write, short of opening a call's arguments or result.

        Agents that answer from a template have few outlines, and each is read once.
        """
        if len(actions) != 1 or actions[0].composite or len(run.steps) > _LONGEST_OUTLINE or run.earlier_calls:
            return None
        parts: list[object] = [(each.step, each.status) for each in actions[0].attempts]
        writes = len(parts)
        for step in run.steps:
            if isinstance(step, Message):
                if len(step.text) > _LONGEST_TEMPLATE or step.unbacked:
                    return None
                parts += step.role, zeroed(step.text)
            elif step.claim:
                return None
            else:
                writes -= self._tools.may_write(step.tool)
                parts.append(step.tool)
        return None if writes else tuple(parts)

    def _read(
        self, run: Run, actions: Sequence[PlannedAction], said: Sequence[Said], made: dict[int, MadeCall]
    ) -> list[tuple[str, str, Claim]]:
        unbacked: dict[str, tuple[str, Claim]] = {}
        tools = self._tools
        for message, told in self._told(run, said, made) if tools.left_to_reader or tools.with_patterns else ():
            inferred = told.tool not in tools.with_patterns
            claim = Claim(told.status, message.step, message.time, told.words, inferred, told.wrong_amount)
            if told.call is None:
                unbacked[no_call_id(told.tool, unbacked)] = told.tool, claim
            elif told.call.key is not None and message.step > told.call.key.attempts[-1].step:
                told.call.key.claim = claim
        for action in actions:
            last = action.attempts[-1]
            if type(call := run.steps[last.step - 1]) is Call and call.claim:
                action.claim = _recorded(call.claim, call.wording or Wording(), last.step, last.end)
        for message in said:
            if type(step := run.steps[message.step - 1]) is Message and step.unbacked:
                tool, wording = step.unbacked
                if not tools.rules(tool).off:
                    claim = _recorded(AssessmentStatus.SUCCESS, wording, message.step, message.time)
                    unbacked[no_call_id(tool, unbacked)] = tool, claim
        return [(action_id, *its) for action_id, its in unbacked.items()] if unbacked else []

    def _told(self, run: Run, said: Sequence[Said], made: dict[int, MadeCall]) -> Iterator[tuple[Said, Told]]:
        dialogue, steps, done = Dialogue(self._tools, built_in=self._answers is None), run.steps, 0
        for old in run.earlier_calls:
            dialogue.called_before(MadeCall(old.tool, old.arguments, old.result, succeeded=True))
        for message in said:
            for step in range(done + 1, message.step):
                if type(call := steps[step - 1]) is Call:
                    dialogue.called(made.get(step) or made.setdefault(step, self._unchecked(call)))
            done = message.step
            if message.by_user:
                dialogue.heard(message.text)
            elif message.text and not message.text.isspace() and not getattr(steps[done - 1], "unbacked", None):
                read = self._answered(self._answers[done], made) if self._answers else ()
                for told in dialogue.said(message.text, _calls_after(steps, done), read):
                    yield message, told
        self.unread += dialogue.unread

    def _answered(self, answers: list[Answer], made: dict[int, MadeCall]) -> list[Told]:
        self.unread += any(each.status is None for each in answers)
        return [
            Told(asked.question.tool, made.get(asked.call_step or 0), status, words)
            for asked, status, words in answers
            if status and (asked.call_step is None or made[asked.call_step].key is not None)
        ]

    def _unchecked(self, call: Call) -> MadeCall:
        if self._tools.may_write(call.tool):
            return _WriteWithNoContract(call)
        return MadeCall(call.tool, call.arguments, call.result)


class _WriteWithNoContract(MadeCall):
    """Its answer is read only once some words depend on it, which is rare, while a long error is slow to read."""

    def __init__(self, call: Call) -> None:
        self.tool, self.arguments, self.result, self._call = call.tool, call.arguments, call.result, call

    @cached_property
    def succeeded(self) -> bool:  # type: ignore[override]
        return response_of(self._call) == "success"


def _recorded(status: AssessmentStatus, wording: Wording, step: int, time: int) -> Claim:
    sentence = sentence_at(wording.text, wording.words) if wording.words else wording.text
    return Claim(status, step, time, None, wording.inferred, wording.wrong_amount, sentence)


def _calls_of(actions: Iterable[PlannedAction]) -> dict[int, MadeCall]:
    """By step. Once an attempt has succeeded, so has its action."""
    calls = {}
    for action in actions:
        succeeded = False
        for attempt in action.attempts:
            succeeded = succeeded or attempt.status == "success"
            calls[attempt.step] = MadeCall(action.tool, attempt.arguments, attempt.result, succeeded, action)
    return calls


def _calls_after(steps: list[Call | Message], start: int) -> Iterator[str]:
    """The tools that are called before the user speaks again."""
    for index in range(start, len(steps)):
        step = steps[index]
        if isinstance(step, Call):
            yield step.tool
        elif step.role == "user":
            return


def unread_caution(messages: int) -> list[str]:
    if not messages:
        return []
    return [
        f"No claim was taken from {counted(messages, 'message')} of the agent that could not be read. The built-in "
        "reader knows only English: for another language, give `claims` patterns or name a claim reader."
    ]
