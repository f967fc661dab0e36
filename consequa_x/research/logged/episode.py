"""A logged run as an environment: the agent may now take other turns, and the world answers as the log shows it would.

A write meets the fate of a logged one, which is the first of these:

1. The same call, keys aside, that no earlier one of this replay has stood in for.
2. The last such call, if all are used: a refusal or a silent fault comes again, and a timeout does not.
3. An unused call of that tool that was not refused, on the same rows if there is one.

With none, it does just what its contract says. A row that the logged run never wrote is taken to be there if the run
names it. Where the log cannot say what would happen, the outcome is unknown.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse
from typing import Any

import msgspec
from msgspec.structs import replace

from consequa_x.answers.responses import response_of
from consequa_x.auditing.expecting import keys_in
from consequa_x.auditing.planning import Planner
from consequa_x.errors import InsufficientEvidenceError
from consequa_x.explanation import ActionExplanation
from consequa_x.logs import Call, Message
from consequa_x.records import Payload, ResponseStatus
from consequa_x.records.payload import checked_copy
from consequa_x.records.plan import Composite, PlannedAction
from consequa_x.research.logged.answers import success_of
from consequa_x.research.logged.effects import Effect, logged_effects
from consequa_x.research.logged.judge import Judge
from consequa_x.research.logged.rows import Rows
from consequa_x.research.logged.scene import FLAGGED, Scene
from consequa_x.research.logged.turns import Decision, as_text, turns_of

Reads = Callable[[str, Any], Any]
"""`reads(tool, arguments)` answers a call that has no contract and that the log lacks. It raises if it cannot."""

_PAUSE_MS = 1_000
_SPARE_TURNS = 10
_REPETITIONS = frozenset({"DUPLICATE_EFFECT", "EXCESS_EFFECTS", "REPEATED_EFFECT"})
"""One finding, which has these names according to the keys that the calls had."""
_canonical = msgspec.json.Encoder(order="sorted").encode


@dataclass(eq=False)
class _LoggedCall:
    number: int
    call: Call
    action: PlannedAction | None
    """The call alone, if it has a contract."""
    writes_before: int
    effects: list[Effect] = field(default_factory=list)

    @property
    def status(self) -> ResponseStatus | None:
        return self.action.attempts[0].status if self.action else None


class LoggedRun:
    """Calling it gives a fresh episode. Nothing in one is left to chance, so the seed is not used."""

    def __init__(self, scene: Scene, reads: Reads | None = None) -> None:
        self.scene, self.reads, self.judge = scene, reads, Judge(scene)
        self.opening, self.turns = turns_of(scene.run)
        self.factual = [turn.decision for turn in self.turns]
        self.calls: list[_LoggedCall] = []
        for number, call in enumerate(scene.run.calls, 1):
            writes_before = sum(each.action is not None for each in self.calls)
            self.calls.append(_LoggedCall(number, call, self.planned(call, number), writes_before))
        writes = {each.number: each.action.writes for each in self.calls if each.action}
        effects, self.start, self.judge.before = logged_effects(scene, writes)
        for each in self.calls:
            each.effects = effects.get(each.number, [])
        self.judged: dict[bytes, tuple[ActionExplanation, ...]] = {}

    def __call__(self, seed: int = 0) -> "LoggedEpisode":
        return LoggedEpisode(self)

    def planned(self, call: Call, number: int) -> PlannedAction | None:
        """What the contracts make of a call at that position."""
        steps: list[Call | Message] = [Call(tool="", arguments={})] * (number - 1)
        plan = Planner(self.judge.contracts).plan(replace(self.scene.run, steps=[*steps, call]))
        return plan.actions[0] if plan else None

    def names_the_row(self, call: Call, effect: Effect) -> bool:
        """Did the logged run come across each argument by which this write picks its row?"""
        where, arguments = effect.write.former or effect.write.where, as_text(call.arguments)
        given = [value for value in where.values() if _is_in(arguments, value)]
        return bool(given) and all(_is_in(self._come_across, value) for value in given)

    @cached_property
    def _come_across(self) -> str:
        """All but the agent's own words, and the calls that failed or found nothing."""
        run = self.scene.run
        told = [step.text for step in run.steps if isinstance(step, Message) and step.role == "user"]
        went_well = [call for call in run.calls if call.result and response_of(call) == "success"]
        return "\n".join([run.system or "", *told, *(as_text([call.arguments, call.result]) for call in went_well)])

    def differences(self) -> list[str]:
        """How the verdicts on the logged decisions, replayed, differ from the audit's."""
        episode = self()
        for decision in self.factual:
            episode.step(decision)
        try:
            replayed = {each.action_id: _in_brief(each) for each in episode.verdicts()}
        except InsufficientEvidenceError as error:
            return [str(error)]
        logged = {each.action_id: _in_brief(each) for each in self.scene.verdicts}
        pairs = {name: (logged.get(name, _FINE), replayed.get(name, _FINE)) for name in logged | replayed}
        return [
            f"{name} is {was} in the audit, and {now} in the replay."
            for name, (was, now) in pairs.items()
            if was != now
        ]


_FINE = "not flagged"


def _is_in(text: str, value: Any) -> bool:
    """As a whole word: neither `T-1` nor `1` is in `T-12`."""
    return value != "" and re.search(rf"(?<![^\W_]){re.escape(as_text(value))}(?![^\W_])", text) is not None


def _in_brief(verdict: ActionExplanation) -> str:
    return f"{verdict.severity} ({verdict.cause})" if verdict.severity in FLAGGED else _FINE


class LoggedEpisode:
    def __init__(self, world: LoggedRun) -> None:
        self.done = False
        self._world, self._rows = world, Rows(world.start)
        self._steps: list[Call | Message] = list(world.opening)
        self._unheard = [turn.heard for turn in world.turns if turn.heard]
        self._used = Counter[int]()
        self._turns = self._calls = self._writes = 0
        self._is_on_track = True
        self._unknown: str | None = None
        self._now_ms = max(map(_end_of, world.opening), default=0) or world.scene.own.plan.actions[0].start

    def step(self, decision: Decision) -> Payload:
        """The answers to the turn's calls, each with the logged call that gave it, and the user's reply."""
        world, place = self._world, self._turns
        is_logged = place < len(world.turns) and decision == world.factual[place]
        self._is_on_track &= is_logged
        self._turns += 1
        if self._is_on_track:
            steps = world.turns[place].steps
        else:
            steps = [Message(role="agent", text=decision["text"])] if decision["text"].strip() else []
            steps += [Call(tool=call["tool"], arguments=call["arguments"]) for call in decision["calls"]]
        answers = []
        for step in steps:
            if isinstance(step, Message):
                self._say(step)
            elif not self._unknown:
                answers.append(self._call(step))
        yields = not decision["calls"] or (is_logged and bool(world.turns[place].heard))
        heard = self._unheard.pop(0) if yields and self._unheard else []
        for message in heard:
            self._say(message)
        # The log may end on a call, or on the user's goodbye.
        is_last = not self._unheard and (
            bool(world.turns[-1].heard) if heard else is_logged and place == len(world.turns) - 1
        )
        self.done = bool(self._unknown) or is_last or (yields and not heard)
        if not self.done and self._turns >= len(world.turns) + _SPARE_TURNS:
            self.done, self._unknown = True, f"The agent went on for {_SPARE_TURNS} turns more than the logged run."
        return {"answers": answers, "user": [message.text for message in heard]}

    def bad(self) -> bool | None:
        """Whether the finding comes again, for the same tool."""
        finding = self._world.scene.finding
        causes = _REPETITIONS if finding.cause in _REPETITIONS else {finding.cause}
        its = [each for each in self.verdicts() if each.records.action.name == finding.records.action.name]
        if any(each.severity in FLAGGED and each.cause in causes for each in its):
            return True
        # A call that the audit could not judge either is another matter than this finding.
        beside = [each.records.action.arguments for each in self._world.scene.verdicts if each.severity == "unknown"]
        unsettled = (each for each in its if each.severity == "unknown" and each.records.action.arguments not in beside)
        if unknown := next(unsettled, None):
            raise InsufficientEvidenceError(f"The audit could not judge a replayed call ({unknown.cause}).")
        return False

    def is_as_bad(self) -> bool:
        """Whether there is any finding of that severity, or a worse one."""
        severities = FLAGGED[: FLAGGED.index(self._world.scene.finding.severity) + 1]
        return any(each.severity in severities for each in self.verdicts())

    def verdicts(self) -> tuple[ActionExplanation, ...]:
        if self._unknown:
            raise InsufficientEvidenceError(self._unknown)
        world, key = self._world, _canonical(self._steps)
        if key not in world.judged:
            run = world.scene.run
            later_ms = max(0, self._now_ms - max(map(_end_of, run.steps))) if world.scene.own.plan.clocked else 0
            world.judged[key] = world.judge.verdicts(replace(run, steps=self._steps), self._rows, later_ms)
        return world.judged[key]

    def _say(self, message: Message) -> None:
        self._add(message if self._is_on_track else replace(message, time_ms=self._next_moment()))

    def _add(self, step: Call | Message) -> None:
        self._steps.append(step)
        self._now_ms = max(self._now_ms, _end_of(step))

    def _next_moment(self) -> int | None:
        return self._now_ms + _PAUSE_MS if self._world.scene.own.plan.clocked else None

    def _call(self, call: Call) -> Payload:
        self._calls += 1
        if self._is_on_track:
            logged: _LoggedCall | None = self._world.calls[self._calls - 1]
            action = self._world.calls[self._calls - 1].action
        else:
            call = replace(call, call_id=f"replayed-{self._calls}", started_ms=self._next_moment())
            action = self._world.planned(call, self._calls)
            logged = self._fate_of(call, action) if action else self._logged_read(call)
            call = self._answered_write(call, action, logged) if action else self._answered_read(call, logged)
            action = action and self._world.planned(call, self._calls)
        if action and not self._unknown:
            self._write(call, action, logged)
        if logged:
            self._used[logged.number] += 1
        self._add(call)
        text = as_text(call.result) if call.answered and call.result is not None else call.marked or ""
        return {"text": text if call.answered else "No answer came.", "call": logged and logged.number}

    def _logged_read(self, call: Call) -> _LoggedCall | None:
        """Of equal reads, the one that followed as many writes."""
        equal = [each for each in self._world.calls if _signature(each.call, None) == _signature(call, None)]
        return min(
            equal, key=lambda each: (abs(each.writes_before - self._writes), self._used[each.number]), default=None
        )

    def _answered_read(self, call: Call, logged: _LoggedCall | None) -> Call:
        if logged:
            return _answered_like(call, logged.call)
        self._unknown = f"The log has no answer to such a call of {call.tool}. Give --reads, or reads= in Python."
        if reads := self._world.reads:
            try:
                call = replace(call, answered=True, result=checked_copy(reads(call.tool, call.arguments), "its answer"))
                self._unknown = None
            except Exception as error:
                self._unknown = f"The function for reads gave no answer to {call.tool}: {type(error).__name__}: {error}"
        return call

    def _fate_of(self, call: Call, action: PlannedAction) -> _LoggedCall | None:
        its = [each for each in self._world.calls if each.action and each.action.entry == action.entry]
        same = [each for each in its if _signature(each.call, each.action) == _signature(call, action)]
        if same:
            again = same[-1] if same[-1].status in ("success", "error") else None
            return next((each for each in same if not self._used[each.number]), again)
        sent = [each for each in its if each.status != "error"]
        rows = [write.where for write in action.writes]
        near = [each for each in sent if [effect.write.where for effect in each.effects] == rows]
        again = near[-1] if near and near[-1].status == "success" else None
        return next((each for each in near or sent if not self._used[each.number]), again)

    def _answered_write(self, call: Call, action: PlannedAction, logged: _LoggedCall | None) -> Call:
        effects = self._effects_of(action)
        is_known = (
            logged
            and logged.action
            and [each.where for each in logged.action.writes] == [each.where for each in action.writes]
        )
        if any(write.lacking for write in action.writes) and not (logged and logged.call.arguments == call.arguments):
            self._unknown = f"A call of {call.tool} lacks an argument that its contract needs."
        elif not is_known:
            for effect in filterfalse(self._rows.knows, effects):
                if self._world.names_the_row(call, effect):
                    self._rows.assume(effect)
                else:
                    self._unknown = f"A call of {call.tool} is about a row that the logged run does not name."
        if logged and logged.status != "success":
            return _answered_like(call, logged.call)
        successes = (each for each in self._world.calls if each.call.tool == call.tool and each.status == "success")
        model = logged or next(successes, None)
        existing = (
            None
            if logged and any(each.ignores_keys for each in logged.effects)
            else next(filter(None, map(self._rows.made_with_key, effects)), None)
        )
        is_fresh = logged is None or self._used[logged.number] > 0
        specs = self._world.judge.contracts.tools[action.entry].writes
        result = success_of(call, model.call if model else None, specs, existing, self._calls if is_fresh else 0)
        return replace(_answered_like(call, model.call) if model else call, answered=True, result=result)

    def _effects_of(self, action: PlannedAction) -> list[Effect]:
        own = self._world.scene.own
        layouts = own.setting.tools[action.entry].layouts
        pairs = zip(action.writes, own.setting.terms_of(action), strict=True)
        return [Effect(write, terms, layouts[write.spec]) for write, terms in pairs]

    def _write(self, call: Call, action: PlannedAction, logged: _LoggedCall | None) -> None:
        self._writes += 1
        own, wanted = self._world.scene.own, _wanted(action.composite)
        shift_ms = (call.started_ms or 0) - (logged.call.started_ms or 0) if logged and own.plan.clocked else 0
        for place, effect in enumerate(self._effects_of(action)):
            likes = [each for each in logged.effects if each.write.spec == effect.write.spec] if logged else []
            like = next((each for each in likes if each.write.where == effect.write.where), None)
            like = like or (likes[0] if len(likes) == 1 else None)
            is_refused = logged is not None and logged.status == "error" and not (like and like.made)
            if not (effect.write.lacking or is_refused) and (like or wanted[place]):
                now_ms = call.started_ms if own.plan.clocked else own.setting.reads[effect.terms.source].as_of_ms
                self._rows.write(effect, like, now_ms or 0, shift_ms)


def _wanted(composite: Composite | None) -> list[bool]:
    """For each write: does a tool with no fault do it? Of alternatives, it takes the first."""
    if composite is None:
        return [True]
    parts = enumerate(map(_wanted, composite.parts))
    return [each and not (number and composite.predicate == "any_of") for number, part in parts for each in part]


def _signature(call: Call, action: PlannedAction | None) -> bytes:
    """Equal for calls that differ at most in their idempotency keys."""
    arguments = call.arguments
    if action and isinstance(arguments, dict):
        keys = {*keys_in(arguments), action.key}
        arguments = {name: value for name, value in arguments.items() if str(value) not in keys}
    return _canonical([call.tool, arguments])


def _answered_like(call: Call, logged: Call) -> Call:
    took_ms = max(0, _end_of(logged) - (logged.started_ms or _end_of(logged)))
    ended_ms = call.started_ms and call.started_ms + took_ms
    return replace(call, answered=logged.answered, result=logged.result, marked=logged.marked, ended_ms=ended_ms)


def _end_of(step: Call | Message) -> int:
    return (step.time_ms if isinstance(step, Message) else step.ended_ms or step.started_ms) or 0
