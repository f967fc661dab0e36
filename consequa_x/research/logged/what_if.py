"""The rate of a finding under the logged system prompt and under another, over the runs that have it."""

from collections.abc import Callable
from dataclasses import replace
from itertools import cycle
from random import Random
from typing import Any, Unpack

import msgspec
import numpy as np

from consequa_x.errors import InsufficientEvidenceError, ValidationError
from consequa_x.frames.collection import Collection
from consequa_x.research.differences import Differences, clopper_pearson_bounds
from consequa_x.research.interface import ContextItems, History
from consequa_x.research.intervals import Floats, clopper_pearson
from consequa_x.research.logged.agent import Agent, Asking, as_chat_policy, name_of
from consequa_x.research.logged.blaming import MAX_CALLS, Options, check_options, notes_on, passed_on
from consequa_x.research.logged.episode import LoggedEpisode, LoggedRun
from consequa_x.research.logged.scene import Scenes
from consequa_x.research.logged.turns import Decision
from consequa_x.research.worlds import Branch, Replayer
from consequa_x.support.display import Displayed
from consequa_x.support.text import counted

_CONFIDENCE = 0.95


class Rate(msgspec.Struct, frozen=True):
    """An unknown outcome counts as one half in `rate`. The interval covers either value."""

    rate: float
    low: float
    high: float


class WhatIf(msgspec.Struct, Displayed, frozen=True, kw_only=True):
    """Whole runs, drawn afresh under each prompt on paired seeds."""

    alias: str
    tool: str
    cause: str
    model: str
    before: Rate
    after: Rate
    change: Rate
    """After less before."""
    any_before: Rate
    any_after: Rate
    """The same for any finding of that severity or a worse one, since a prompt may trade one fault for another."""
    runs_with_finding: int
    runs: list[str]
    """Those that were replayed."""
    unfaithful: list[str]
    """Left out, since their logged decisions do not replay to their logged verdict."""
    worlds: int
    calls: int
    max_calls: int
    seed: int
    draws: dict[str, int]
    problems: dict[str, int]
    notes: list[str]

    def conclusions(self) -> list[str]:
        """The finding in sentences."""
        change = self.change
        reading = "lowers it" if change.high < 0 else "raises it" if change.low > 0 else "is not shown to change it"
        lines = [
            f"This finding: {_shown(self.before)} with the logged prompt, {_shown(self.after)} with the new one.",
            f"The new prompt {reading}: {100 * change.rate:+.0f} points "
            f"(95% interval {100 * change.low:+.0f} to {100 * change.high:+.0f}).",
            f"Any finding as severe: {_shown(self.any_before)} before, {_shown(self.any_after)} after.",
            f"From {counted(self.worlds, 'pair')} of replays, on {len(self.runs):,} of the "
            f"{counted(self.runs_with_finding, 'run')} with this finding.",
        ]
        left_out = f"Left out, as their replay does not give the logged verdict: {', '.join(self.unfaithful)}."
        return lines + [left_out] * bool(self.unfaithful)

    def to_dict(self) -> dict[str, Any]:
        """As JSON values."""
        return dict(msgspec.to_builtins(self))


def what_if(
    result: Collection, name: str, policy: object, prompt: str | Callable[[str], str], **options: Unpack[Options]
) -> WhatIf:
    """`prompt` is the new system prompt, or a function that makes it from a run's logged one."""
    if not (isinstance(prompt, str) or callable(prompt)):
        raise ValidationError("prompt must be the new system prompt, or a function that makes it from the logged one.")
    check_options(options)
    scenes, chat, max_calls = Scenes(result), as_chat_policy(policy), options.get("max_calls", MAX_CALLS)
    alias = scenes.alias_of(name)
    aliases = scenes.alike(alias)
    Random(0).shuffle(aliases)
    worlds: list[LoggedRun] = []
    unfaithful, least_calls = [], 0
    for each in aliases:
        if least_calls < max_calls:  # The budget would not reach the others.
            world = LoggedRun(scenes.scene(each), options.get("reads"))
            if world.differences():
                unfaithful.append(world.scene.own.plan.trace_id)
            else:
                worlds.append(world)
                least_calls += 2
    if not worlds:
        raise InsufficientEvidenceError("In no run with this finding do the logged decisions replay to its verdict.")
    agents = []
    for world in worlds:
        run = world.scene.run
        logged = Agent(chat, run.system or "", [each.text for each in world.opening], scenes.definitions(run))
        agents.append((logged, replace(logged, prompt=prompt if isinstance(prompt, str) else prompt(logged.prompt))))
    if announce := options.get("announce"):
        announce(
            f"Replaying the logged decisions gives the logged verdict in {counted(len(worlds), 'run')}. "
            f"Budget: at most {counted(max_calls, 'call')} of {name_of(chat)}."
        )

    def ask(history: History, seed: int, context: ContextItems) -> Decision:
        return agents[context["run"]][context["changed"]](history, seed)

    shown = [(each.prompt, each.opening, each.tools) for pair in agents for each in pair]
    asked = Asking(chat, shown, options.get("on_call")).through(ask)
    passed, pairs = passed_on(options), _Pairs(worlds)
    sample = Replayer(worlds[0], asked, (), max_calls, passed.pop("seed", 0), max_steps=10_000, **passed).sample(
        pairs.plan, pairs.learn
    )
    change = Differences.between(sample.scores[:, 1:], sample.scores[:, :1])
    bounds, scene = clopper_pearson_bounds(change, _CONFIDENCE), worlds[0].scene
    any_scores = np.array(pairs.any_finding)
    return WhatIf(
        alias=alias,
        tool=scene.action.tool,
        cause=scene.finding.cause,
        model=name_of(chat),
        before=_rate(sample.scores[:, 0]),
        after=_rate(sample.scores[:, 1]),
        change=Rate(*(round(float(each[0]), 4) for each in (change.mean, bounds.low, bounds.high))),
        any_before=_rate(any_scores[:, 0]),
        any_after=_rate(any_scores[:, 1]),
        runs_with_finding=len(aliases),
        runs=sorted(world.scene.own.plan.trace_id for world in worlds[: len(sample.scores)]),
        unfaithful=sorted(unfaithful),
        worlds=len(sample.scores),
        calls=sample.calls,
        max_calls=max_calls,
        seed=options.get("seed", 0),
        draws=sample.draws,
        problems=sample.problems,
        notes=list(dict.fromkeys(note for world in worlds for note in notes_on(world))),
    )


class _Pairs:
    """The runs in turn, each under both prompts. Each episode is also asked whether it has any finding."""

    def __init__(self, worlds: list[LoggedRun]) -> None:
        self._worlds = cycle(enumerate(worlds))
        self._open: list[list[LoggedEpisode]] = []
        self.any_finding: list[list[float]] = []

    def plan(self, _: Random) -> list[Branch]:
        number, world = next(self._worlds)
        logged, changed = world(), world()
        self._open.append([logged, changed])
        return [
            Branch(context={"run": number, "changed": 0}, environment=lambda _: logged),
            Branch(context={"run": number, "changed": 1}, environment=lambda _: changed),
        ]

    def learn(self, scores: list[float], _: Any) -> None:
        pairs = zip(scores, self._open.pop(0), strict=True)
        self.any_finding.append([score if score != 0 else float(episode.is_as_bad()) for score, episode in pairs])


def _rate(scores: Floats) -> Rate:
    low, high = clopper_pearson([(scores == 1).sum(), (scores != 0).sum()], len(scores), _CONFIDENCE)
    return Rate(*(round(float(each), 4) for each in (np.nan_to_num(scores, nan=0.5).mean(), low[0], high[1])))


def _shown(rate: Rate) -> str:
    return f"{rate.rate:.0%} ({rate.low:.0%} to {rate.high:.0%})"
