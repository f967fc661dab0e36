"""Shared worlds: the replay engine under every estimator.

A world is one environment seed, one policy seed for each step, and a memo from history to draw. Its branches
differ in what they hold or are shown, and share a draw wherever their histories agree. Each branch alone is an
ordinary episode, so its outcome is unbiased; together they are cheap and their differences have little noise.
Worlds share nothing, so they are independent samples.
"""

from collections import Counter
from collections.abc import Callable, Container, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b
from numbers import Integral
from operator import eq, itemgetter
from random import Random
from typing import Any, Literal, NamedTuple, TypedDict

import msgspec
import numpy as np

from consequa_x.errors import ConsequaTypeError, InsufficientEvidenceError, ValidationError
from consequa_x.records.payload import thaw
from consequa_x.research.caller import Caller, Question, as_json, describe
from consequa_x.research.interface import ContextItems, Environment, Episode, History, NothingKnownError
from consequa_x.research.intervals import Floats
from consequa_x.research.journal import AnswerJournal, PolicyAnswer
from consequa_x.support.files import StrPath
from consequa_x.support.progress import tracked
from consequa_x.support.text import counted

Status = Literal["good", "bad", "unknown", "invalid", "failed"]

Learner = Callable[[list[float], Any], None]
"""Takes a world's scores, and the first decision that was drawn in it."""

_OPEN_EPISODES, _ADAPTING_EPISODES = 64, 8
_SCORES = {"good": 0.0, "bad": 1.0}
_canonical = msgspec.json.Encoder(order="sorted").encode


class ReplayOptions(TypedDict, total=False):
    """Keyword arguments that every estimator takes."""

    workers: int
    """Policy calls under way at once (default 1). The result does not depend on it."""
    journal: StrPath | None
    """A file that keeps every answer. Run again with the same file and seed to resume."""
    max_steps: int
    """An episode that has not ended after this many steps is invalid (default 100 more than the factual run)."""
    progress: bool
    """Draw a progress bar on a terminal (default True)."""


class Branch(NamedTuple):
    """One way to replay a world."""

    held: Container[int] = ()
    """The steps at which the factual decision is played."""
    context: ContextItems | None = None
    required_steps: int = 0
    """An episode that ends in fewer steps is invalid."""
    environment: Environment | None = None
    """In place of the study's own."""


class BranchEnd(NamedTuple):
    """How one branch ended."""

    status: Status
    problem: str | None = None
    drew: bool = True
    """Whether any of its decisions came from the policy."""
    as_factual: tuple[bool, ...] = ()
    """For each factual step that it reached, whether it made the factual decision."""


@dataclass(frozen=True)
class Sample:
    """The worlds that a budget bought."""

    scores: Floats
    """By world and branch: 1 for bad, 0 for good, NaN for anything else."""
    costs: Floats
    """The calls that each world took."""
    as_factual: list[tuple[bool, ...]]
    """By world: where its first branch made the factual decision."""
    calls: int
    max_calls: int
    draws: dict[str, int]
    problems: dict[str, int]

    @property
    def worlds_left(self) -> Floats:
        """How many worlds the budget was expected to buy, before each world and knowing only the earlier ones."""
        spent = np.cumsum(self.costs)[:-1]
        mean_cost = np.maximum(spent / np.arange(1, len(self.costs)), 1)
        later = np.maximum(np.floor((self.max_calls - spent) / mean_cost), 1)
        return np.concatenate([[max(self.max_calls / self.scores.shape[1], 1)], later])


@dataclass
class _World:
    number: int
    seed: int
    memo: dict[bytes, PolicyAnswer] = field(default_factory=dict)
    outcomes: dict[int, BranchEnd] = field(default_factory=dict)
    running: dict[int, Generator[Question, None, BranchEnd]] = field(default_factory=dict)

    def advance(self) -> list[Question]:
        """Play every branch until it ends or needs a draw that the memo lacks."""
        questions = {}
        for place, replay in list(self.running.items()):
            try:
                question = next(replay)
                questions[question.key] = question
            except StopIteration as end:
                self.outcomes[place] = end.value
                del self.running[place]
        return list(questions.values())

    def close(self) -> None:
        for replay in self.running.values():
            replay.close()


class Replayer:
    """Spends a budget of policy calls on worlds."""

    def __init__(
        self,
        environment: Environment,
        policy: Callable[..., Any],
        factual: Sequence[Any],
        max_calls: int,
        seed: int,
        *,
        workers: int = 1,
        journal: StrPath | None = None,
        max_steps: int | None = None,
        progress: bool = True,
    ) -> None:
        if not (callable(environment) and callable(policy)):
            raise ConsequaTypeError("Pass functions: environment(seed) and policy(history, seed).")
        self._environment, self._policy, self._factual = environment, policy, factual
        self._max_calls = _whole_number("max_calls", max_calls, 1)
        self._max_steps = _whole_number("max_steps", len(factual) + 100 if max_steps is None else max_steps, 1)
        self._workers = _whole_number("workers", workers, 1)
        self._random = Random(_whole_number("seed", seed, 0))
        self._journal = None if journal is None else AnswerJournal(journal, policy)
        self._progress = progress

    def sample(self, plan: Callable[[Random], Sequence[Branch]], learn: Learner | None = None) -> Sample:
        """Play worlds, each with the branches that `plan` gives, until the budget cuts one short.

        That world is dropped. The others are exchangeable given their number, so their mean stays unbiased.
        A plan that adapts is told of each finished world through `learn`, and is then asked for only a few at once.
        """
        outcomes: list[list[BranchEnd]] = []
        costs: list[int] = []
        with closing(Caller(self._policy, self._workers, self._journal)) as caller:
            ticks = range(self._max_calls)
            bar = iter(tracked(ticks, "Replaying", self._max_calls) if self._progress else ticks)
            for world in self._finished_worlds(plan, caller, bar, _ADAPTING_EPISODES if learn else _OPEN_EPISODES):
                outcomes.append([outcome for _, outcome in sorted(world.outcomes.items())])
                costs.append(len(world.memo))
                if learn:
                    scores = [_SCORES.get(outcome.status, np.nan) for outcome in outcomes[-1]]
                    learn(scores, next(iter(world.memo.values()), PolicyAnswer()).decision)
        if not outcomes:
            raise InsufficientEvidenceError(
                f"{counted(self._max_calls, 'call')} did not pay for one full round of replays. Raise max_calls."
            )
        return _tally(outcomes, costs, caller.calls, self._max_calls)

    def _finished_worlds(
        self, plan: Callable[[Random], Sequence[Branch]], caller: Caller, bar: Iterator[int], episodes: int
    ) -> Iterator[_World]:
        """Worlds run in waves, so that there are calls to overlap. No wave's size depends on `workers`."""
        started, size, dearest = 0, 1, 1
        while started < self._max_calls:
            wave = [self._start(started + place, plan(self._random)) for place in range(size)]
            started += size
            finished = self._play(wave, caller, bar)
            yield from finished
            if len(finished) < size:
                return
            dearest = max(dearest, *(len(world.memo) for world in wave))
            affordable = (self._max_calls - caller.calls) // (2 * dearest)
            size = max(1, min(started, affordable, episodes // len(wave[0].outcomes)))

    def _start(self, number: int, branches: Sequence[Branch]) -> _World:
        world = _World(number, self._random.getrandbits(31))
        world.running = {place: self._replay(world, branch) for place, branch in enumerate(branches)}
        return world

    def _play(self, wave: list[_World], caller: Caller, bar: Iterator[int]) -> list[_World]:
        """The leading worlds of a wave that the budget lets finish."""
        kept = list(wave)
        try:
            while True:
                asked = [world.advance() for world in kept]
                while sum(map(len, asked)) > self._max_calls - caller.calls:
                    del kept[-1], asked[-1]
                pending = [(world, question) for world, each in zip(kept, asked, strict=True) for question in each]
                if not pending:
                    return kept
                answers = caller.ask([question for _, question in pending])
                for (world, question), answer in zip(pending, answers, strict=True):
                    world.memo[question.key] = answer
                    next(bar)
        finally:
            for world in wave:
                world.close()

    def _replay(self, world: _World, branch: Branch) -> Generator[Question, None, BranchEnd]:
        episode = (branch.environment or self._environment)(world.seed)
        history: History = ()
        key, drew = b"%d %b" % (world.number, _canonical(branch.context)), False
        try:
            while not episode.done:
                step = len(history)
                if step == self._max_steps:
                    return BranchEnd("invalid", f"The episode had not ended after {step} steps (max_steps).")
                if step in branch.held:
                    decision = self._factual[step]
                else:
                    if key not in world.memo:
                        yield Question(key, history, _policy_seed(world.seed, step), branch.context)
                    answer, drew = world.memo[key], True
                    if answer.failure is not None:
                        return BranchEnd("failed", answer.failure)
                    decision = answer.decision
                try:
                    observation = episode.step(decision if type(decision) is str else thaw(decision))
                except Exception as error:
                    return BranchEnd("invalid", describe(error))
                turn = (decision, as_json(observation, "the observation"))
                history += (turn,)
                key += _canonical(turn)
            if len(history) < branch.required_steps:
                return BranchEnd("invalid", "The episode ended before a held step.")
            return _judge(episode, drew, tuple(map(eq, map(itemgetter(0), history), self._factual)))
        finally:
            if close := getattr(episode, "close", None):
                close()


@lru_cache(maxsize=1024)
def _policy_seed(world_seed: int, step: int) -> int:
    """The same for every branch, so that a model that honours seeds answers similar histories alike."""
    return int.from_bytes(blake2b(b"%d %d" % (world_seed, step), digest_size=4).digest()) >> 1


def _judge(episode: Episode, drew: bool, as_factual: tuple[bool, ...]) -> BranchEnd:
    try:
        bad = episode.bad()
    except InsufficientEvidenceError as reason:
        return BranchEnd("unknown", str(reason)[:300])
    except Exception as error:
        return BranchEnd("unknown", describe(error))
    if bad is None:
        return BranchEnd("unknown")
    if bad not in (True, False):
        raise ConsequaTypeError(f"episode.bad() must return True, False or None, not {bad!r}.")
    return BranchEnd("bad" if bad else "good", None, drew, as_factual)


def _tally(outcomes: list[list[BranchEnd]], costs: list[int], calls: int, max_calls: int) -> Sample:
    everything = [outcome for world in outcomes for outcome in world]
    draws = dict.fromkeys(("good", "bad", "unknown", "invalid", "failed"), 0)
    draws.update(Counter(outcome.status for outcome in everything))
    problems = dict(Counter(outcome.problem for outcome in everything if outcome.problem).most_common(10))
    # A replay that holds everything needs no policy, and alone it says nothing about any alternative.
    if not any(outcome.status in _SCORES and (outcome.drew or not calls) for outcome in everything):
        counts = ", ".join(f"{draws[status]:,} {status}" for status in ("unknown", "invalid", "failed"))
        remedy = f"Most often: {next(iter(problems))}" if problems else "Give the environment evidence to judge by."
        refusal = NothingKnownError(f"No replay with a fresh decision had a known outcome ({counts}). {remedy}")
        refusal.spent = {"calls": calls, "draws": draws, "problems": problems}
        raise refusal
    scores = np.array([[_SCORES.get(outcome.status, np.nan) for outcome in world] for world in outcomes])
    as_factual = [world[0].as_factual for world in outcomes]
    return Sample(scores, np.array(costs, dtype=float), as_factual, calls, max_calls, draws, problems)


def _whole_number(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValidationError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)
