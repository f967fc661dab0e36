"""Which calls are attempts at the same thing. Logs and live calls are grouped alike.

refund(A1, 50, key=k1)   timed out    action 1
refund(A1, 50, key=k2)   success      action 1: a retry, although under a new key
refund(A1, 50, key=k3)   success      action 2: a new key after a success means another refund
"""

from collections import defaultdict
from collections.abc import Hashable

from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.expecting import key_of, outcome_of
from consequa_x.auditing.specs import ToolSpec, Write
from consequa_x.records import Payload
from consequa_x.records.plan import ExpectedWrite, PlannedAction
from consequa_x.verification.layout import CREATIONS, RECORD_DELETED, RECORD_UPDATED
from consequa_x.verification.values import Equality, Pattern, loose_key

_AMOUNTS = int, float, type(None)


def action_of(tool: ToolSpec, action_id: str, scope: Payload) -> PlannedAction:
    """The action that a call begins, if it continues none. The call is yet to be added as its attempt."""
    (composite, writes), value = outcome_of(tool, scope), tool.value.fill(scope, {})["value"]
    if type(value) not in _AMOUNTS and type(value := loose_key(value)) not in _AMOUNTS:
        value = None
    key, entry = key_of(tool, scope, writes), None if tool.key == tool.name else tool.key
    return PlannedAction(action_id, tool.name, [], writes, key, value, None, None, composite, entry)


class Grouping:
    """Equal calls are attempts of one action, unless the agent shows that it meant another.

    Each call arrives as an action of its own, with one attempt.
    """

    def __init__(self, contracts: Contracts) -> None:
        self.actions: list[PlannedAction] = []
        self._contracts = contracts
        self._latest: dict[Hashable, PlannedAction] = {}
        self._by_key: dict[Hashable, PlannedAction] = {}
        self._succeeded: set[str] = set()
        self._writers: dict[Hashable, dict[str | None, tuple[int, PlannedAction]]] = defaultdict(dict)
        """By record and field, who last wrote it and when. None stands for the record as a whole."""

    def add(self, call: PlannedAction) -> None:
        """A call from a log, with its answer."""
        identity = self.identity(call)
        action = self._continued(identity, call.key) or call
        self.begin(action, call, identity)
        self.conclude(action, call.attempts[0].step, call.attempts[0].status)

    def continued_by(self, call: PlannedAction) -> PlannedAction | None:
        return self._continued(self.identity(call), call.key)

    def begin(self, action: PlannedAction, call: PlannedAction, identity: Hashable = None) -> None:
        if action is call:
            self.actions.append(action)
        else:
            action.attempts += call.attempts
            for write, again in zip(action.writes, call.writes, strict=False):
                write.links += [link for link in again.links if link not in write.links[-1:]]
        if identity := identity or self.identity(call):
            self._latest[identity] = self._by_key[identity, call.key] = action

    def conclude(self, action: PlannedAction, step: int, status: str | None) -> None:
        """Note how an attempt ended."""
        if status == "success":
            self._succeeded.add(action.action_id)
        for spec, write in self._writes(action) if status != "error" else ():
            fields = spec.written if spec.predicate == RECORD_UPDATED else [None]
            if not write.lacking:
                self._writers[self._record(spec, write)].update(dict.fromkeys(fields, (step, action)))

    def identity(self, call: PlannedAction) -> Hashable:
        """Equal for calls that ask for the same. None if one lacks an argument."""
        if any(write.lacking for write in call.writes):
            return None
        return call.entry, *[self._key(spec, write.expected) for spec, write in self._writes(call)]

    def _continued(self, identity: Hashable, key: str | None) -> PlannedAction | None:
        same_key = self._by_key.get((identity, key)) if key else None
        action = same_key or self._latest.get(identity)
        if action is None or (key and not same_key and action.action_id in self._succeeded):
            return None
        return None if any(self._changed_since(*each, action) for each in self._writes(action)) else action

    def _changed_since(self, spec: Write, write: ExpectedWrite, action: PlannedAction) -> bool:
        if spec.relative and action.action_id not in self._succeeded:
            return False  # Another step on the same balance does not make up for this one.
        writers = self._writers[self._record(spec, write)]
        for field in list(writers) if spec.predicate == RECORD_DELETED else (None, *spec.written):
            step, writer = writers.get(field, (0, action))
            if writer is not action and step > action.attempts[-1].step and not self._both_create(spec, writer):
                return True
        return False

    def _both_create(self, spec: Write, writer: PlannedAction) -> bool:
        """Two creations in one scope make two records, and neither changes the other's."""
        same_source = (each for each, _ in self._writes(writer) if each.source == spec.source)
        return spec.predicate in CREATIONS and all(each.predicate in CREATIONS for each in same_source)

    def _writes(self, action: PlannedAction) -> list[tuple[Write, ExpectedWrite]]:
        specs = self._contracts.tools[action.entry].writes
        return [(specs[write.spec].of(write), write) for write in action.writes]

    def _record(self, spec: Write, write: ExpectedWrite) -> Hashable:
        return spec.source, self._key(spec, dict(sorted(write.where.items())))

    def _key(self, spec: Write, values: Payload) -> Hashable:
        ignore_case = frozenset(self._contracts.sources[spec.source].ignore_case)
        return Pattern(values, Equality(None, ignore_case=ignore_case)).identity
