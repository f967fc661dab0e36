"""The actions of one run so far: where a built-in verifier's context comes from."""

from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from typing import Any, NamedTuple

from msgspec.structs import replace

from consequa_x.records import Action, OutcomeContract, Payload, TimeBase, ToolResponse, Trace
from consequa_x.records.trace import ActionRecords
from consequa_x.verification.context import AttemptNote, Context
from consequa_x.verification.contracts import COMPOSITES, leaves_of
from consequa_x.verification.credit import Credit
from consequa_x.verification.demand import Demand
from consequa_x.verification.layout import Layout
from consequa_x.verification.rivals import PartId, Rivals
from consequa_x.verification.row_index import FEW, RowIndex
from consequa_x.verification.rows import Row

_Kind = tuple[str, int]
"""A tool, and a position among the parts of its contracts. Parts of one kind write to the same source."""

_A_FEW = 4


class _Entry:
    """One action, and how its calls went."""

    __slots__ = ("action", "attempts", "order", "parts", "results")

    def __init__(self, action: Action, order: int) -> None:
        self.action, self.order = action, order
        contract = action.contract
        self.parts: tuple[OutcomeContract, ...] = (
            tuple(leaves_of(contract)) if contract.predicate in COMPOSITES else (contract,)
        )
        self.attempts: dict[str, AttemptNote] = {}
        self.results: list[Payload] = []

    def kind_of(self, contract_id: str) -> _Kind:
        return self.action.name, next((n for n, part in enumerate(self.parts) if part.contract_id == contract_id), 0)


class _Contest(NamedTuple):
    credit: Credit
    demands: dict[PartId, Demand]


class History:
    """Knows every action's attempts, so that one record is never credited to two. Not thread-safe."""

    def __init__(self, time_base: TimeBase | None = None) -> None:
        self.time_base = time_base
        self._entries: dict[str, _Entry] = {}
        self._by_key: dict[str, list[_Entry]] = defaultdict(list)
        self._changes: dict[str, list[_Entry]] = defaultdict(list)
        """By tool: the entry that each registration, dispatch or answer changed."""
        self._kinds: dict[str, tuple[_Kind, ...]] = defaultdict(tuple)
        """By source: the kinds that have been read from it."""
        self._rivals: dict[tuple[_Kind, bytes], Rivals] = defaultdict(Rivals)
        self._contests: dict[object, _Contest] = {}

    @classmethod
    def of(cls, trace: Trace) -> "History":
        """The history of a finished trace."""
        history = cls(trace.time_base)
        for action in trace.actions:
            history.registered(action)
            records = trace.records_of(action.action_id)
            for note in attempts_of(records):
                history.dispatched(action.action_id, note.attempt_id, note.started_ms)
            for response in records.responses:
                history.answered(response)
        return history

    def registered(self, action: Action) -> None:
        """Note a new action."""
        entry = self._entries[action.action_id] = _Entry(action, len(self._entries))
        if action.idempotency_key:
            self._by_key[action.idempotency_key].append(entry)
        self._changed(entry)

    def postponed(self, action: Action) -> None:
        """Note that a registered action has a later deadline now."""
        entry = self._entries[action.action_id]
        entry.action, entry.parts = action, tuple(leaves_of(action.contract))
        self._changed(entry)

    def dispatched(self, action_id: str, attempt_id: str, time_ms: int) -> None:
        """Note that a registered action's tool was called."""
        entry = self._entries[action_id]
        entry.attempts[attempt_id] = AttemptNote(attempt_id, time_ms)
        self._changed(entry)

    def answered(self, response: ToolResponse) -> None:
        """Note the answer to a dispatched attempt."""
        entry, attempt_id = self._entries[response.action_id], response.attempt_id
        started_ms = entry.attempts[attempt_id].started_ms
        entry.attempts[attempt_id] = AttemptNote(attempt_id, started_ms, response.status, response.time_ms)
        if response.status == "success":
            entry.results.append(response._result)
        self._changed(entry)

    def read_from(self, action_id: str, contract_id: str, source: str) -> None:
        """Note the source of an action's records, or one part's. Only those on one source can be rivals."""
        if entry := self._entries.get(action_id):
            kind = entry.kind_of(contract_id)
            if kind not in self._kinds[source]:
                # Replaced and not changed, since a composite verifier gets here without the recorder's lock.
                self._kinds[source] += (kind,)
                self._contests = {}

    def demand_for(self, action: Action, layout: Layout, row_index: RowIndex) -> Demand:
        """The demand of `action`, or of the part that it stands for, knowing what is credited elsewhere."""
        demand = Demand(action, action.contract, layout, self.context_of(action, layout))
        part_id = action.action_id, action.contract.contract_id
        self.read_from(*part_id, row_index.source)
        entry = self._entries.get(action.action_id)
        if entry is None or not row_index.rows or len(self._entries) == len(entry.parts) == 1:
            return demand
        if contest := self._contest(part_id, demand, row_index):
            demand = contest.demands.get(part_id, demand)
            contest.credit.share_of(demand)
            return copy(demand)
        return demand

    def context_of(self, action: Action, layout: Layout) -> Context:
        """What the run knows of `action`, or of the part that it stands for, before any record is credited."""
        entry = self._entries.get(action.action_id) or _Entry(action, 0)
        return self._context(entry, action.contract, layout)

    def _changed(self, entry: _Entry) -> None:
        self._changes[entry.action.name].append(entry)
        self._contests.clear()

    def _contest(self, part_id: PartId, demand: Demand, row_index: RowIndex) -> _Contest | None:
        """Credit the records near `demand` among all who could have made them. None if nobody else could."""
        linked = [row for link in demand.each_link() for row in row_index.having(*link).rows[:FEW]]
        # Actions with equal values share one contest, so that a crowd of them is credited once.
        name = row_index, demand.standpoint, demand.expected.identity
        contest = self._contests.get(name)
        if contest and part_id in contest.demands and all(row in contest.credit.owners for row in linked):
            return contest
        rivals = self._rivals_near(demand, row_index, linked) | {part_id}
        entries = {self._entries[action_id] for action_id, _ in rivals}
        if sum(len(entry.parts) for entry in entries) == 1:
            return None
        demands = self._demands(entries, demand.layout, row_index.source)
        if len(self._contests) > FEW:  # Small ones are cheap to hold again.
            self._contests = {key: kept for key, kept in self._contests.items() if len(kept.demands) > FEW}
        contest = self._contests[name] = _Contest(Credit(list(demands.values()), row_index), demands)
        return contest

    def _rivals_near(self, demand: Demand, row_index: RowIndex, linked: list[Row]) -> set[PartId]:
        """All who could have made a record that `demand` might use, and a few who made the others around it."""
        in_scope = row_index.where(demand.where)
        equal = in_scope.where(demand.expected)
        nearby = linked + (in_scope.rows if len(in_scope.rows) <= FEW else equal.rows[:1])
        unclaimed = [row for row in demand.unclaimed_in(equal) if not demand.link_to(row)]
        found: set[PartId] = set()
        for kind in self._kinds[row_index.source]:
            rivals = self._rivals_of(kind, demand.layout)
            found |= rivals.of(nearby, _A_FEW) | rivals.of(unclaimed, None)
        return found

    def _demands(self, entries: Iterable[_Entry], layout: Layout, source: str) -> dict[PartId, Demand]:
        kinds = self._kinds[source]
        return {
            (entry.action.action_id, part.contract_id): self._demand(entry, part, layout)
            for entry in sorted(entries, key=lambda entry: (entry.action.registered_at_ms, entry.order))
            for position, part in enumerate(entry.parts)
            if (entry.action.name, position) in kinds
        }

    def _rivals_of(self, kind: _Kind, layout: Layout) -> Rivals:
        (tool, position), rivals = kind, self._rivals[kind, layout.name]
        changes = self._changes[tool]
        for entry in dict.fromkeys(changes[rivals.seen :]):
            for part in entry.parts[position : position + 1]:
                rivals.add((entry.action.action_id, part.contract_id), self._demand(entry, part, layout))
        rivals.seen = len(changes)
        return rivals

    def _demand(self, entry: _Entry, contract: OutcomeContract, layout: Layout) -> Demand:
        layout = _narrowed(layout, contract)
        return Demand(entry.action, contract, layout, self._context(entry, contract, layout))

    def _context(self, entry: _Entry, contract: OutcomeContract, layout: Layout) -> Context:
        returned, links = _ids_in_results(entry, contract, layout) if entry.results else ([], [])
        action, key_since = entry.action, None
        if action.idempotency_key and len(mates := self._by_key[action.idempotency_key]) > 1:
            first_use = mates[0].action.registered_at_ms
            key_since = first_use if first_use < action.registered_at_ms else None
            for mate in dict.fromkeys([*mates[:_A_FEW], *mates[-_A_FEW:]]):
                if mate is not entry and any(part._expected == contract._expected for part in mate.parts):
                    links += _links_of(mate, contract, layout)
        return Context(
            time_base=self.time_base,
            attempts=tuple(entry.attempts.values()),
            returned_ids=tuple(returned),
            key_links=tuple(links),
            key_since_ms=key_since,
        )


def attempts_of(records: ActionRecords) -> list[AttemptNote]:
    """An action's attempts, from its dispatch events and its responses."""
    notes = {}
    for event in records.dispatches:
        if type(attempt_id := event._data.get("attempt_id")) is str:
            notes[attempt_id] = AttemptNote(attempt_id, event.time_ms)
    for response in records.responses:
        started = notes.get(response.attempt_id)
        started_ms = started.started_ms if started else response.time_ms
        notes[response.attempt_id] = AttemptNote(response.attempt_id, started_ms, response.status, response.time_ms)
    return list(notes.values())


def _ids_in_results(entry: _Entry, contract: OutcomeContract, layout: Layout) -> tuple[list[str], list[Payload]]:
    """The record ids that the tool returned. Any other id may be another table's, and links only within the scope."""
    returned: dict[str, None] = {}
    mentioned: dict[str, None] = {}
    for result in entry.results:
        for name, value in result.items():
            if type(value) not in (str, int) or value == "" or name in contract._expected:
                continue
            if _names_the_record(name, value, layout, entry):
                returned[str(value)] = None
            elif name in ("id", "value") or (name.endswith(("_id", "Id")) and name not in entry.action._arguments):
                mentioned[str(value)] = None
    where = {field: contract._expected.get(field) for field in layout.scope_fields} if mentioned else {}
    return list(returned), [{layout.effect_id_field: value, **where} for value in mentioned]


def _names_the_record(name: str, value: Any, layout: Layout, entry: _Entry) -> bool:
    if name == "id":  # A tool may as well answer with the thing that it was asked about, or with another part's id.
        return len(entry.parts) == 1 and value not in entry.action._arguments.values()
    return name in (layout.effect_id_field, "effect_id") or (layout.refunds and name == "refund_id")


def _links_of(mate: _Entry, contract: OutcomeContract, layout: Layout) -> list[Payload]:
    """What marks the record of an action with the same key, which a source need not store."""
    returned, _ = _ids_in_results(mate, contract, layout)
    return [
        {layout.action_field: mate.action.action_id},
        *({layout.attempt_field: attempt_id} for attempt_id in list(mate.attempts)[:FEW]),
        *({layout.effect_id_field: effect_id} for effect_id in returned[:FEW]),
    ]


def _narrowed(layout: Layout, part: OutcomeContract) -> Layout:
    """The layout for a rival, which need not expect the same scope fields."""
    if layout.scope_set <= part._expected.keys():
        return layout
    return replace(layout, scope_fields=tuple(field for field in layout.scope_fields if field in part._expected))
