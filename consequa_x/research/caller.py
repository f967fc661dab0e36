"""Calling the policy: counted, concurrent, journalled, and never twice for one question."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from hashlib import blake2b
from typing import Any, NamedTuple

from consequa_x.errors import InsufficientEvidenceError, PolicyError
from consequa_x.records.payload import checked_copy, freeze
from consequa_x.research.interface import ContextItems, History, PolicyUnavailableError, StudyStoppedError
from consequa_x.research.journal import AnswerJournal, PolicyAnswer

_HOPELESS_AFTER = 50


class Question(NamedTuple):
    """One draw that a replay is waiting for."""

    key: bytes
    """The world, the context and the history. Replays that ask with one key share the answer."""
    history: History
    seed: int
    context: ContextItems | None


def as_json(value: Any, place: str) -> Any:
    """A private, read-only copy, so that no replay can change what another one sees."""
    return value if type(value) is str and value.isascii() else freeze(checked_copy(value, place))


def describe(error: Exception) -> str:
    """An exception in one short line."""
    kind = "" if isinstance(error, PolicyError) else f"{type(error).__name__}: "
    return f"{kind}{error}"[:300].encode(errors="replace").decode()


class Caller:
    """Puts questions to a policy. Only the policy runs on other threads; episodes stay on the caller's."""

    def __init__(self, policy: Callable[..., Any], workers: int, journal: AnswerJournal | None) -> None:
        self._policy, self._journal = policy, journal
        self._threads = ThreadPoolExecutor(workers) if workers > 1 else None
        self.calls = 0
        self.failures = 0
        self._doubtful: dict[str, PolicyAnswer] = {}
        """The failures since the last answer. If the study stops for them they were an outage, and are not kept."""
        self._is_stopped = False

    def ask(self, questions: Sequence[Question]) -> list[PolicyAnswer]:
        """The answers, in the order of the questions."""
        answers = list((self._threads.map if self._threads else map)(self._answer, questions))
        self.calls += len(answers)
        self.failures += sum(answer.failure is not None for answer in answers)
        if self.failures == self.calls >= _HOPELESS_AFTER:
            self._is_stopped = True
            raise InsufficientEvidenceError(
                f"The policy failed on each of its first {self.calls} calls. Mend this: {answers[-1].failure}"
            )
        return answers

    def close(self) -> None:
        """Wait for the calls under way, so that the journal keeps them, and start no more."""
        if self._threads:
            self._threads.shutdown(cancel_futures=True)
        if not self._is_stopped:
            self._keep_failures(list(self._doubtful))

    def _answer(self, question: Question) -> PolicyAnswer:
        if self._journal is None:
            return self._draw(question)[0]
        name = blake2b(b"%d %b" % (question.seed, question.key), digest_size=16).hexdigest()
        if kept := self._journal.get(name):
            return PolicyAnswer(freeze(kept.decision), kept.failure)
        earlier = list(self._doubtful)
        answer, drawn = self._draw(question)
        if answer.failure is None:
            self._journal.add(name, answer)
            self._keep_failures(earlier)
        elif drawn:
            self._doubtful[name] = answer
        return answer

    def _keep_failures(self, names: list[str]) -> None:
        for name in names:
            if self._journal and (failure := self._doubtful.pop(name, None)):
                self._journal.add(name, failure)

    def _draw(self, question: Question) -> tuple[PolicyAnswer, bool]:
        """The answer, and whether the model took the request."""
        _, history, seed, context = question
        try:
            decision = self._policy(history, seed) if context is None else self._policy(history, seed, context)
            return PolicyAnswer(as_json(decision, "the decision")), True
        except StudyStoppedError:
            self._is_stopped = True
            raise
        except Exception as error:
            return PolicyAnswer(failure=describe(error)), not isinstance(error, PolicyUnavailableError)
