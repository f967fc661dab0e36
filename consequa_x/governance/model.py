"""Policies, capabilities and a goal, compiled over one set of state keys.

The composer, the checker, the runtime and the state report all move state and judge it through this.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from consequa_x.errors import ValidationError
from consequa_x.governance.capabilities import Capability, Catalog
from consequa_x.governance.conditions import Compiler, Condition
from consequa_x.governance.intents import Intent
from consequa_x.governance.policies import Guard, Policy, Rule
from consequa_x.governance.state import Key, State, snapshot, state_from, type_named, type_of
from consequa_x.records import Payload
from consequa_x.support.documents import Place
from consequa_x.support.text import suggestion


class UnknownGoalError(ValidationError):
    """An intent's target is a name that no policy declares and no capability produces."""


@dataclass(frozen=True, slots=True)
class Effect:
    """Sets a key to `value`, or adds `value` to it, as far as `ceiling`."""

    key: Key
    value: Any
    adds: bool
    ceiling: float | None


@dataclass(frozen=True, slots=True, eq=False)
class Ending:
    """One of the exclusive ways in which a call can take effect."""

    event: str | None
    effects: tuple[Effect, ...]

    def after(self, state: State) -> State:
        values = list(state)
        for effect in self.effects:
            slot, value = effect.key.slot, effect.value
            if effect.adds:
                value = values[slot] + value if effect.ceiling is None else min(values[slot] + value, effect.ceiling)
            values[slot] = value
        return tuple(values)


@dataclass(frozen=True, eq=False)
class Operation:
    """A capability under a policy."""

    capability: Capability
    requires: Condition | None
    endings: tuple[Ending, ...]
    guards: tuple[Guard, ...]

    @property
    def effects(self) -> list[Effect]:
        return [effect for ending in self.endings for effect in ending.effects]


class Model:
    """What may happen, and what that means. The first policy is the workflow's own."""

    def __init__(self, policies: Sequence[Policy], catalog: Catalog, intent: Intent | None = None) -> None:
        self.policies, self.policy, self.catalog, self.intent = policies, policies[0], catalog, intent
        self.declared = _declared_keys(policies)
        """The keys that conditions may read."""
        self.keys = dict(self.declared)
        """Those, and the others that capabilities set."""
        self.compiler = Compiler(self.declared)
        self.invariants = [rule for policy in policies for rule in policy.rules("invariants", self.compiler)]
        self.liveness = [rule for policy in policies for rule in policy.rules("liveness", self.compiler)]
        self.guards = [guard for policy in policies for guard in policy.guards]
        for policy in policies:
            self._refuse_misspelt_guards(policy)
        self.operations = {name: self._operation(capability) for name, capability in catalog.items()}
        self.start = state_from(self.keys, {})

        self.goal: Rule | None = None
        """Must hold at the end."""
        self.kept: Rule | None = None
        """Must go on holding, once it does."""
        if intent:
            self._adopt(intent)

    def broken(self, before: State, after: State) -> list[Rule]:
        """The rules that a move between these states breaks."""
        broken = [rule for rule in self.invariants if not rule.holds(after)]
        if self.kept and self.kept.holds(before) and not self.kept.holds(after):
            broken.append(self.kept)
        return broken

    def still_pending(self, state: State, pending: tuple[int, ...] | None = None) -> tuple[int, ...]:
        """The positions in `liveness` of the rules that have not held yet, once `state` is reached."""
        candidates = range(len(self.liveness)) if pending is None else pending
        return tuple([index for index in candidates if not self.liveness[index].holds(state)])

    def snapshot(self, state: State) -> Payload:
        return snapshot(self.keys, state)

    def state_of(self, values: Payload) -> State:
        """The state with these values. Those of keys that this model lacks are left out."""
        for name, value in values.items():
            if name in self.keys and not self.keys[name].admits(value):
                raise ValidationError(f"The state key '{name}' is of type {self.keys[name].type}, not {value!r}.")
        return state_from(self.keys, values)

    def _adopt(self, intent: Intent) -> None:
        known = [name for policy in self.policies for name in policy.rule_names]
        for index, constraint in enumerate(intent.value.get("constraints", [])):
            if (rule := constraint["rule"]) not in known:
                message = f"the policy has no rule '{rule}'.{suggestion(rule, known)}"
                raise intent.fault(("constraints", index, "rule"), message)
        target, place = intent.target, intent.document.at(("goal", "target"))
        if target in self.keys:
            reached = Condition(target, [self.keys[target]], lambda values: bool(values[target]))
        elif re.fullmatch(r"[\w.-]+", target):
            raise UnknownGoalError(f"{place}: nothing produces '{target}'.{suggestion(target, self.keys)}")
        else:
            reached = self.compiler.compile(target, place)
        if intent.goal_type == "avoid":
            self.invariants.append(Rule(f"goal:{intent.id}", None, reached.negated()))
        else:
            self.goal = Rule(f"goal:{intent.id}", None, reached)
            self.kept = self.goal if intent.goal_type == "maintain" else None

    def _refuse_misspelt_guards(self, policy: Policy) -> None:
        for index, guard in enumerate(policy.guards):
            twins = [other for other in policy.guards if other.name == guard.name]
            unguarded = [name for name in self.catalog if not any(twin.covers(name) for twin in twins)]
            for name in guard.required_for:
                if name not in self.catalog and (hint := suggestion(name, unguarded, only_slips=True)):
                    message = f"there is no capability '{name}'.{hint} If not, supply it too."
                    raise policy.fault(("guards", index, "required_for"), message)

    def _operation(self, capability: Capability) -> Operation:
        effects: dict[str, list[Effect]] = {event: [] for event in capability.events}
        for event, name, entry, place in capability.products():
            effects[event].append(self._effect(capability, name, entry, place))
        requires = None
        if "requires" in capability.value:
            requires = self.compiler.compile(capability.value["requires"], capability.document.at(("requires",)))
        endings = tuple(Ending(event, tuple(each)) for event, each in effects.items()) or (Ending(None, ()),)
        guards = {guard.name: guard for guard in self.guards if guard.covers(capability.id)}
        return Operation(capability, requires, endings, tuple(guards.values()))

    def _effect(self, capability: Capability, name: str, entry: Payload, place: Place) -> Effect:
        adds = "add" in entry
        value = entry["add"] if adds else entry.get("value", True)
        if name not in self.keys:
            if hint := suggestion(name, self.declared, only_slips=True):
                message = f"the policy has no key '{name}'.{hint} If not, declare it too."
                raise capability.fault(place, message)
            self.keys[name] = Key(name, type_named(entry.get("type") or type_of(value) or "string"), len(self.keys))
        key = self.keys[name]
        stated = type_named(entry.get("type", key.type))
        if not key.admits(value) or (stated != key.type and {stated, key.type} != {"integer", "number"}):
            raise capability.fault(place, f"'{name}' is of type {key.type}. Give that `type`, and a `value` of it.")
        ceiling = entry.get("max", key.max) if adds else None
        if ceiling is not None and not key.admits(ceiling):
            raise capability.fault(place, f"the `max` of '{name}' must be of type {key.type}.")
        return Effect(key, key.packed(value), adds, None if ceiling is None else key.packed(ceiling))


def _declared_keys(policies: Sequence[Policy]) -> dict[str, Key]:
    keys: dict[str, Key] = {}
    for policy in policies:
        for name, key in policy.keys.items():
            if keys.setdefault(name, Key(name, key.type, len(keys), key.max)).type != key.type:
                raise policy.fault(("state_schema", name), f"another policy gives '{name}' the type {keys[name].type}.")
    return keys
