"""Which turn of a logged run, and which piece of its context, made a finding likely?"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace as changed
from typing import Any, Literal, TypedDict, Unpack

from msgspec.structs import replace

from consequa_x.blames import Blame, Estimate
from consequa_x.errors import ValidationError
from consequa_x.frames.collection import Collection
from consequa_x.records import thaw
from consequa_x.research.context import Intervention, context_pivot, context_shapley
from consequa_x.research.decisions import pivot, shapley
from consequa_x.research.interface import ContextItems, History, NothingKnownError
from consequa_x.research.logged.agent import Agent, Asking, as_chat_policy, name_of, sentences_of
from consequa_x.research.logged.episode import LoggedEpisode, LoggedRun, Reads
from consequa_x.research.logged.scene import Scenes
from consequa_x.research.logged.turns import Decision, Turn, as_text, described, quoted
from consequa_x.research.results import Attribution
from consequa_x.support.files import StrPath
from consequa_x.support.text import counted

MAX_CALLS = 400
METHODS = ("pivot", "shapley")


class Options(TypedDict, total=False):
    """What `replay` and `what_if` both take."""

    max_calls: int
    """Calls of the policy, in all (default 400)."""
    reads: Reads | None
    """`reads(tool, arguments)` answers a call that has no contract and that the log lacks."""
    seed: int
    workers: int
    """Calls under way at once. The result does not depend on it."""
    journal: StrPath | None
    """A file that keeps every answer. Run again with the same file to resume."""
    announce: Callable[[str], None] | None
    """Is told the budget, before any of it is spent."""
    on_call: Callable[[int], None] | None
    """Is told how many calls the policy has had, after each."""


def blame(
    result: Collection,
    name: str,
    policy: object,
    *,
    context: bool = False,
    method: Literal["pivot", "shapley"] = "pivot",
    **options: Unpack[Options],
) -> Blame:
    """Replay the run of a flagged action, which is given by its alias, or by the run's id for its worst finding."""
    if method not in METHODS:
        raise ValidationError(f"method must be {' or '.join(METHODS)}, not {method!r}.")
    check_options(options)
    scenes, chat = Scenes(result), as_chat_policy(policy)
    scene = scenes.scene(scenes.alias_of(name))
    world, max_calls = LoggedRun(scene, options.get("reads")), options.get("max_calls", MAX_CALLS)
    differences = world.differences()
    found = Blame(
        alias=scene.alias,
        run=scene.own.plan.trace_id,
        tool=scene.action.tool,
        cause=scene.finding.cause,
        model=name_of(chat),
        faithful=not differences,
        differences=differences,
        max_calls=max_calls,
        seed=options.get("seed", 0),
        notes=notes_on(world),
    )
    if differences:
        return found
    if announce := options.get("announce"):
        announce(
            f"Replaying the logged decisions gives the logged verdict. Budget: at most {counted(max_calls, 'call')} "
            f"of {found.model}, on {counted(len(world.turns), 'turn')} of {found.run}."
        )
    agent = Agent(chat, scene.run.system or "", [each.text for each in world.opening], scenes.definitions(scene.run))
    asking = Asking(chat, [agent.prompt, agent.opening, agent.tools], options.get("on_call"))
    study = _Study(world, agent, asking, method, passed_on(options))
    try:
        found = study.of_steps(found, max(max_calls // 2, 1) if context else max_calls)
        found = study.of_context(found, max_calls - found.calls) if context else found
    except NothingKnownError as refusal:
        if refusal.spent["draws"]["failed"] > refusal.spent["draws"]["unknown"]:
            raise
        found = _with_spending(found, **refusal.spent)
    return found


def check_options(options: Options) -> None:
    if strangers := options.keys() - Options.__annotations__.keys():
        raise ValidationError(f"There is no option {min(strangers)}. These are: {', '.join(Options.__annotations__)}.")
    max_calls = options.get("max_calls", MAX_CALLS)
    if type(max_calls) is not int or max_calls < 1:
        raise ValidationError(f"max_calls must be a whole number, 1 or more, not {max_calls!r}.")


def passed_on(options: Options) -> dict[str, Any]:
    """Those that an estimator takes as they are."""
    return {name: value for name, value in options.items() if name in ("seed", "workers", "journal")}


def notes_on(world: LoggedRun) -> list[str]:
    run = world.scene.run
    lacks = {
        "The log has no system prompt, so the model is shown none.": not run.system,
        "The log has no tool definitions, so they are inferred from the logged calls.": not run.tools,
        "The run began with an earlier history, which the model is not shown.": bool(run.earlier_calls),
        "The log does not have what the user first said.": not world.opening,
    }
    return [note for note, applies in lacks.items() if applies]


class _Study:
    def __init__(self, world: LoggedRun, agent: Agent, asking: Asking, method: str, options: dict[str, Any]) -> None:
        self._world, self._agent, self._asking, self._method, self._options = world, agent, asking, method, options
        scene = world.scene
        self._events = {event.id for event in scene.finding.trace.events}
        self._calls = [attempt.number for attempt in scene.action.attempts]
        moments = [attempt.step for attempt in scene.action.attempts]
        moments += [scene.action.claim.step] if scene.action.claim else []
        self._suspects = {max(n for n, turn in enumerate(world.turns) if turn.first_step <= at) for at in moments}
        """The turns that the finding itself names."""

    def of_steps(self, found: Blame, max_calls: int) -> Blame:
        world, policy = self._world, self._asking.through(self._agent)
        if self._method == "pivot":
            result = pivot(world, policy, world.factual, suspects=self._suspects, max_calls=max_calls, **self._options)
        else:
            result = shapley(world, policy, world.factual, max_calls=max_calls, **self._options)
        steps = [self._estimate(result, n, **self._about(turn, n, result)) for n, turn in enumerate(world.turns)]
        culprit = steps[result.culprit] if isinstance(result.culprit, int) else None
        return _with_spending(replace(found, steps=steps, culprit=culprit), result.calls, result.draws, result.problems)

    def of_context(self, found: Blame, max_calls: int) -> Blame:
        """The turns before the culprit are held. With no culprit, the whole run is drawn afresh."""
        world, agent, start = self._world, self._agent, (found.culprit and found.culprit.step) or 0
        sentences = {f"sentence {n} of the prompt": text for n, text in enumerate(sentences_of(agent.prompt), 1)}
        seen = world.calls[: world.turns[start if found.culprit else max(self._suspects)].first_call - 1]
        answers = {f"the result of call {each.number}": each for each in seen if each.call.answered}
        if not (names := [*sentences, *answers]):
            return replace(found, notes=[*found.notes, "There is no sentence and no earlier tool result to leave out."])

        def begun(seed: int = 0) -> tuple[LoggedEpisode, History]:
            episode = world()
            return episode, tuple((decision, episode.step(decision)) for decision in world.factual[:start])

        def shown(history: History, seed: int, items: ContextItems) -> Decision:
            prompt = "".join(text for name, text in sentences.items() if name in items)
            withheld = [each.number for name, each in answers.items() if name not in items]
            return changed(agent, prompt=prompt)(held + history, seed, withheld)

        held = begun()[1]
        estimator = context_pivot if self._method == "pivot" else context_shapley
        items = dict.fromkeys([*names, f"from turn {start}"], True)  # The last keeps a journal's answers apart.
        changes, policy = list(map(Intervention, names)), self._asking.through(shown)
        result = estimator(lambda _: begun()[0], policy, items, changes, max_calls=max_calls, **self._options)
        about: list[dict[str, Any]] = [{"text": quoted(text)} for text in sentences.values()]
        about += [
            {
                "text": quoted(as_text(each.call.result)),
                "call": each.number,
                "event_id": self._event(f"result-{each.number}"),
            }
            for each in answers.values()
        ]
        estimates = {name: self._estimate(result, n, name=name, **about[n]) for n, name in enumerate(names)}
        tried = sorted((each for each in estimates.values() if each.worlds), key=lambda each: -each.low)
        found = replace(found, context=tried, context_culprit=estimates.get(str(result.culprit)))
        return _with_spending(found, result.calls, result.draws, result.problems)

    def _about(self, turn: Turn, step: int, result: Attribution) -> dict[str, Any]:
        """A turn of several calls is known by the last that the finding names, or else by its first."""
        numbers = range(turn.first_call, turn.first_call + len(turn.calls))
        call = max(set(numbers).intersection(self._calls), default=next(iter(numbers), None))
        rescue = result.rescues[step] if result.rescues else None
        return {
            "name": f"call {call}" if call else f"the reply in turn {step + 1}",
            "text": described(turn.decision),
            "call": call,
            "step": step,
            "instead": rescue and described(thaw(rescue)),
            "event_id": self._event(f"call-{call}" if call else f"message-{turn.first_step}"),
        }

    def _event(self, event_id: str) -> str | None:
        return event_id if event_id in self._events else None

    def _estimate(self, result: Attribution, place: int, **about: Any) -> Estimate:
        low, high = result.intervals[place]
        return Estimate(
            effect=round(result.effects[place], 4),
            low=round(low, 4),
            high=round(high, 4),
            worlds=result.tries[place] if result.tries else result.worlds,
            method=result.method,
            confidence=result.confidence,
            action_id=self._world.scene.finding.action_id,
            **about,
        )


def _with_spending(found: Blame, calls: int, draws: dict[str, int], problems: dict[str, int]) -> Blame:
    draws = {status: count + found.draws.get(status, 0) for status, count in draws.items()}
    problems = dict((Counter(found.problems) + Counter(problems)).most_common())
    return replace(found, calls=found.calls + calls, draws=draws, problems=problems)
