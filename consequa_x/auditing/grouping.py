"""Which calls are attempts at the same thing. Logs and live calls are grouped alike.

refund(A1, 50, key=k1)   timed out    action 1
refund(A1, 50, key=k2)   success      action 1: a retry, although under a new key
refund(A1, 50, key=k3)   success      action 2: a new key after a success means another refund
"""

from collections import defaultdict
from collections.abc import Hashable

from consequa_x.auditing.goals import Goal, goals_of, key_of, link_of
from consequa_x.auditing.plan import PlannedAction, PlannedAttempt
from consequa_x.auditing.specs import SourceSpec, ToolSpec
from consequa_x.records import Payload
from consequa_x.verification.layout import CREATIONS, RECORD_DELETED, RECORD_UPDATED
from consequa_x.verification.values import Equality, Pattern, loose_key


class Grouping:
    """Equal calls are attempts of one action, unless the agent shows that it meant another."""

    def __init__(self, sources: dict[str, SourceSpec]) -> None:
        self.actions: list[PlannedAction] = []
        self._sources = sources
        self._latest: dict[Hashable, PlannedAction] = {}
        self._by_key: dict[Hashable, PlannedAction] = {}
        self._succeeded: set[str] = set()
        self._writers: dict[Hashable, dict[str | None, tuple[int, PlannedAction]]] = defaultdict(dict)
        """By record and field, who last wrote it and when. None stands for the record as a whole."""

    def add(self, tool: ToolSpec, attempt: PlannedAttempt, scope: Payload) -> None:
        """A call from a log, with its answer."""
        proposed = self.propose(tool, f"{tool.name}:{attempt.number}", scope)
        action = self.continued_by(proposed) or proposed
        self.begin(action, attempt, proposed)
        self.conclude(action, attempt, scope)

    def propose(self, tool: ToolSpec, action_id: str, scope: Payload) -> PlannedAction:
        """The action that a call begins, if it continues none."""
        value = loose_key(tool.value.fill(scope, [])["value"])
        amount = value if isinstance(value, int | float) else None
        action = PlannedAction(action_id, tool, [], goals_of(tool, scope), key_of(tool, scope), amount)
        if not any(goal.gaps for goal in action.goals):
            action.identity = (tool.name, *[self._key(goal, goal.expected) for goal in action.goals])
        return action

    def continued_by(self, proposed: PlannedAction) -> PlannedAction | None:
        identity, key = proposed.identity, proposed.key
        same_key = self._by_key.get((identity, key)) if key else None
        action = same_key or self._latest.get(identity)
        if action is None or (key and not same_key and action.action_id in self._succeeded):
            return None
        return None if any(self._changed_since(goal, action) for goal in action.goals) else action

    def begin(self, action: PlannedAction, attempt: PlannedAttempt, proposed: PlannedAction) -> None:
        if action is proposed:
            self.actions.append(action)
        else:
            for goal, again in zip(action.goals, proposed.goals, strict=False):
                goal.links += [link for link in again.links if link not in goal.links[-1:]]
        action.attempts.append(attempt)
        if proposed.identity:
            self._latest[proposed.identity] = self._by_key[proposed.identity, proposed.key] = action

    def conclude(self, action: PlannedAction, attempt: PlannedAttempt, scope: Payload) -> None:
        """Note how an attempt ended. `scope` has its result by now."""
        for goal in action.goals:
            if goal.write.links_by_id and (link := link_of(goal.write, scope)) and link not in goal.links[-1:]:
                goal.links.append(link)
        if attempt.status == "success":
            self._succeeded.add(action.action_id)
        for goal in action.goals if action.identity and attempt.status != "error" else ():
            self._writers[self._record(goal)].update(dict.fromkeys(_written(goal), (attempt.step, action)))

    def _changed_since(self, goal: Goal, action: PlannedAction) -> bool:
        writers = self._writers[self._record(goal)]
        deletes = goal.write.predicate == RECORD_DELETED
        for field in list(writers) if deletes else (None, *goal.write.expect.places):
            step, writer = writers.get(field, (0, action))
            if writer is not action and step > action.attempts[-1].step and not _both_create(goal, writer):
                return True
        return False

    def _record(self, goal: Goal) -> Hashable:
        return goal.write.source, self._key(goal, dict(sorted(goal.where.items())))

    def _key(self, goal: Goal, values: Payload) -> Hashable:
        ignore_case = frozenset(self._sources[goal.write.source].ignore_case)
        return Pattern(values, Equality(None, ignore_case=ignore_case)).identity


def _written(goal: Goal) -> tuple[str | None, ...]:
    return tuple(goal.write.expect.places) if goal.write.predicate == RECORD_UPDATED else (None,)


def _both_create(goal: Goal, writer: PlannedAction) -> bool:
    """Two creations in one scope make two records, and neither changes the other's."""
    same_source = (each for each in writer.goals if each.write.source == goal.write.source)
    return goal.write.predicate in CREATIONS and all(each.write.predicate in CREATIONS for each in same_source)
