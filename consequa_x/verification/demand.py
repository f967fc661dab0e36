"""What one contract asks of a source, and how a single row stands towards it."""

import math
from collections.abc import Hashable, Iterator
from datetime import datetime
from enum import IntEnum, auto

from consequa_x.errors import ContractError
from consequa_x.records import Action, OutcomeContract, Payload
from consequa_x.verification.context import Context, Doubt
from consequa_x.verification.layout import ACTOR, BEFORE, IS_GONE, IS_NEW, Layout
from consequa_x.verification.row_index import FEW, RowIndex, in_order
from consequa_x.verification.rows import EPOCH_SIZED_MS, Row
from consequa_x.verification.values import Difference, Key, Pattern, Shape, loose_key

KEY_GRACE_MS = 60_000
"""How much older than the action a record may be, when only a key links them."""

_WRONG_ZONE_MS = 600_000
_MINUTE_MS, _ZONE_STEP_MS, _DAY_MS = 60_000, 900_000, 86_400_000


class Link(IntEnum):
    ID = auto()
    KEY = auto()


class Age(IntEnum):
    NEW = auto()
    OLD = auto()
    UNDATED = auto()


# Looking a member up on its enum costs more than most rules here do.
BY_ID, BY_KEY = Link
NEW, OLD, UNDATED = Age

_Links = dict[tuple[Link, Shape], set[Key]]


class Demand:
    """An action's contract, or one part of it, ready to be held against rows."""

    __slots__ = (
        "_expected",
        "_links",
        "_where",
        "action",
        "clocked",
        "context",
        "contract",
        "horizon_ms",
        "layout",
        "needed",
        "skew_ms",
        "timed",
        "values",
        "wall_clock",
    )

    def __init__(self, action: Action, contract: OutcomeContract, layout: Layout, context: Context) -> None:
        self.action, self.contract = action, contract
        self.layout, self.context = layout, context
        self.values = values = contract._expected
        if not values.keys() >= layout.scope_set:
            raise ContractError(
                f"Contract '{contract.contract_id}' does not expect the scope field "
                f"'{min(layout.scope_set - values.keys())}'. "
                "Add it to `expected`, or take it out of the verifier's scope_fields."
            )
        self._expected: Pattern | None = None
        self._where: Pattern | None = None
        self._links: _Links | None = None
        self.horizon_ms = contract.horizon_ms
        self.needed = 1 if contract.exact_count is None else contract.exact_count

        time_base = context.time_base
        self.clocked = time_base != "steps"
        """The action's times can be compared with a source's stamps."""
        self.timed = self.clocked and layout.timed
        self.wall_clock = action.registered_at_ms >= EPOCH_SIZED_MS
        drifts = self.wall_clock if time_base is None else time_base == "unix_ms"
        self.skew_ms = layout.skew_ms if drifts else 0

    @property
    def expected(self) -> Pattern:
        if self._expected is None:
            self._expected = Pattern(self.values, self.layout.equality)
        return self._expected

    @property
    def links(self) -> _Links:
        """For each kind of link, the keys that make a record this action's own. Ids come first."""
        if self._links is None:
            self._links = {}
            self._gather_links()
        return self._links

    def _gather_links(self) -> None:
        action, layout, context = self.action, self.layout, self.context
        by_action, by_attempt, by_id, by_key = layout.link_shapes
        if not layout.table:
            self.links[BY_ID, by_action] = {(loose_key(action.action_id),)}
            if context.attempts:
                self.links[BY_ID, by_attempt] = {(loose_key(note.attempt_id),) for note in context.attempts}
            if context.returned_ids:
                self.links[BY_ID, by_id] = {(loose_key(effect_id),) for effect_id in context.returned_ids}
        for values in context.id_links:
            self._link(BY_ID, values)
        for values in context.key_links:
            self._link(BY_KEY, values)
        if action.idempotency_key and not layout.table:
            self.links.setdefault((BY_KEY, by_key), set()).add((loose_key(action.idempotency_key),))

    def _link(self, kind: Link, values: Payload) -> None:
        pattern = Pattern(values, self.layout.equality)
        self.links.setdefault((kind, pattern.shape), set()).add(pattern.key)

    @property
    def where(self) -> Pattern:
        """The expected values that say which records the action is about."""
        if self._where is None:
            expected, layout = self.values, self.layout
            values = self.context.where or {field: expected[field] for field in layout.scope_fields}
            self._where = Pattern(values, layout.equality)
        return self._where

    @property
    def since_ms(self) -> int:
        """When the action began, or an earlier one with its key."""
        key_since = self.context.key_since_ms
        return self.action.registered_at_ms if key_since is None else key_since

    @property
    def window(self) -> tuple[float, float]:
        """When a record that only its values tie to the action may have been committed."""
        if not self.timed:
            return -math.inf, math.inf
        return self.since_ms - self.skew_ms, self.contract.deadline_ms + self.skew_ms

    @property
    def standpoint(self) -> Hashable:
        """Equal for demands that agree on which rows are foreign, unclaimed and undone."""
        action = self.action
        return self.layout.name, self.clocked, action.actor, not self.context.attempts, not action.idempotency_key

    def acknowledged(self) -> bool:
        """Did the tool say success?"""
        return any(note.status == "success" for note in self.context.attempts)

    def refused(self) -> bool:
        """Was every attempt an error?"""
        return {note.status for note in self.context.attempts} == {"error"}

    def sent(self) -> int:
        """How many attempts may have gone through."""
        return sum(note.status != "error" for note in self.context.attempts)

    def lost_an_answer(self) -> bool:
        """Did an attempt time out, or go unanswered?"""
        return any(note.status in (None, "timeout") for note in self.context.attempts)

    def due_ms(self, holds: bool) -> int:
        """How far a read must reach to show that the outcome holds, or that it does not."""
        if holds and self.layout.after_runs:
            return 0
        if not self.layout.open_ended or not (holds or self.acknowledged() or self.refused()):
            return self.horizon_ms
        ended = max([note.ended_ms or note.started_ms for note in self.context.attempts], default=0)
        return ended + self.contract.stability_ms

    def each_link(self) -> Iterator[tuple[Shape, Key]]:
        return ((shape, key) for (_, shape), keys in self.links.items() for key in keys)

    def rows_in_reach(self, row_index: RowIndex) -> list[Row]:
        """The rows in scope, and those outside it that carry a link to the action."""
        rows = dict.fromkeys(row_index.where(self.where).rows)
        for shape, key in self.each_link():
            rows.update(dict.fromkeys(row_index.having(shape, key).rows))
        return in_order(list(rows))

    def is_crowded_in(self, row_index: RowIndex) -> bool:
        """Are there too many rows in reach to look at each?"""
        return len(row_index.rows) > FEW and (
            len(row_index.where(self.where).rows) > FEW
            or sum(len(row_index.having(shape, key).rows) for shape, key in self.each_link()) > FEW
        )

    def unclaimed_in(self, row_index: RowIndex) -> list[Row]:
        """The sound rows that name no action, and so could go to any whose values they have."""
        return row_index.select(("unclaimed", self.standpoint), self._is_unclaimed)

    def _is_unclaimed(self, row: Row) -> bool:
        malformed = row.fault or (self.clocked and row.time_fault)
        return not (malformed or row.values.get(IS_NEW) is False or self.is_for_another_action(row))

    def is_in_time(self, row: Row) -> bool:
        """Was one of the action's own records committed by the deadline?"""
        return not self.timed or self.layout.open_ended or (row.committed or 0) <= self.contract.deadline_ms

    def can_use(self, row: Row) -> bool:
        """Would this equal row, which is not from before the action, meet the contract?"""
        return (
            (not self.timed or (row.committed or 0) <= self.contract.deadline_ms + self.skew_ms)
            and self.undone_at(row) > self.horizon_ms
            and not self.is_for_another_action(row)
        )

    def link_to(self, row: Row) -> Link | None:
        if not self.layout.table and row.values.get(self.layout.action_field) == self.action.action_id:
            return BY_ID  # The first of the links, spelt as it was given.
        for (kind, shape), keys in self.links.items():
            if shape.key(row.values) in keys:
                return kind
        return None

    def is_foreign(self, row: Row) -> bool:
        """Does the row name someone else as its writer?"""
        if row.actor is None:
            return False
        if self.layout.own_actors:
            return row.actor not in self.layout.own_actors
        return row.actor != self.action.actor and not self.layout.table

    def shows_another_writer(self, row: Row) -> bool:
        """A name that stayed the same while the row changed is its creator's, and says nothing of this write."""
        unchanged_name = IS_GONE in row.values or (BEFORE in row.values and ACTOR not in row.before)
        return self.is_foreign(row) and not (unchanged_name or self.layout.actor_is_creator)

    def is_for_another_action(self, row: Row) -> bool:
        """Does a row that is not linked to this action say that the same actor made it for another?"""
        layout, values = self.layout, row.values
        if layout.table or self.is_foreign(row):
            return False
        return bool(
            values.get(layout.action_field) not in (None, "")
            or (self.context.attempts and values.get(layout.attempt_field))
            or (self.action.idempotency_key and values.get(layout.key_field))
        )

    def age(self, row: Row, link: Link | None) -> Age:
        """Is the row from before the action?"""
        if link is BY_ID:
            return NEW
        is_new = row.values.get(IS_NEW)
        if is_new is False:
            return OLD
        if not self.timed:
            return NEW if is_new or link else UNDATED
        return OLD if row.latest < self.since_ms - (KEY_GRACE_MS if link else self.skew_ms) else NEW

    def has_changed(self, row: Row) -> bool:
        """Was the row made, altered or removed since the action began?"""
        values = row.values
        return BEFORE in values or IS_GONE in values or bool(values.get(IS_NEW)) or self.is_stamped_since(row)

    def is_stamped_since(self, row: Row) -> bool:
        """The same by its stamps alone. `before` also shows what happened ahead of this action."""
        # These two stamps may be cut down to their whole second.
        touched = max(row.updated or 0, row.removed or 0)
        latest = max(row.latest, touched + 999 if touched >= EPOCH_SIZED_MS else touched)
        return self.clocked and latest >= self.action.registered_at_ms - self.skew_ms

    def is_stamped_during_a_call(self, row: Row) -> bool:
        stamp, slack_ms = row.removed or row.updated, self.skew_ms + 999
        spans = ((note.started_ms, note.ended_ms or note.started_ms) for note in self.context.attempts)
        return bool(self.clocked and stamp and any(start - slack_ms <= stamp <= end + slack_ms for start, end in spans))

    def undone_at(self, row: Row) -> float:
        """When the row stopped counting: infinity if it has not, and zero if no comparable time says."""
        if row.removed is not None:
            return row.removed if self.clocked else 0
        if self.layout.undoings and self.is_marked_undone(row):
            return row.updated if self.clocked and row.updated is not None else 0
        return math.inf

    def is_marked_undone(self, row: Row) -> bool:
        """Does the row match `undone_when`?"""
        undoings = self.layout.undoings
        return bool(undoings) and any(undoing.matches(row.values) for undoing in undoings)

    def respellings(self, row: Row) -> list[Difference]:
        """How a table's row departs from the scope, if it does so only in spelling."""
        if not self.layout.table:
            return []
        differences = self.where.differences(row.values)
        return differences if all(each.is_spelling for each in differences) else []

    def link_respellings(self, row: Row) -> list[Difference]:
        """How a table's row departs from a link, if it does so only in spelling."""
        for link in (*self.context.id_links, *self.context.key_links) if self.layout.table else ():
            differences = Pattern(link, self.layout.equality).differences(row.values)
            if all(each.is_spelling for each in differences):
                return differences
        return []

    def differences_in(self, row: Row) -> list[Difference]:
        """A row that an update named by its id may have left the rest of its scope, as a ticket leaves its queue."""
        if self.expected.matches(row.values):
            return []
        return [each for each in self.expected.differences(row.values) if each.field not in self.context.left_scope]

    def unexcused(self, row: Row, differences: list[Difference]) -> tuple[list[Difference], Doubt | None]:
        """The differences that no later write can account for; and why the others are in doubt, if any is."""
        if self.is_untouched(row):
            return differences, None
        rewritten = self.context.rewritten.get(row.id, ())
        maybe_rewritten = self.context.maybe_rewritten.get(row.id, {})
        left, doubt = [], None
        for difference in differences:
            if difference.field not in rewritten:
                its_doubt = maybe_rewritten.get(difference.field) or self.touched_later(row)
                left += [] if its_doubt else [difference]
                doubt = doubt or its_doubt
        return left, doubt

    def touched_later(self, row: Row) -> Doubt | None:
        return (
            "touched"
            if self.clocked and (row.updated or 0) > max(self.horizon_ms, self.context.agents_until_ms)
            else None
        )

    def is_untouched(self, row: Row) -> bool:
        """Does `updated_at` show that nobody wrote since the call? `before` alone misses a change and its reversal."""
        if not (self.clocked and row.updated) or self.has_changed(row):
            return False
        grain = _DAY_MS if row.updated % _ZONE_STEP_MS == 0 else _MINUTE_MS  # It may be a bare date, or lack seconds.
        return row.updated + grain < self.action.registered_at_ms - self.skew_ms

    def is_known_unchanged(self, row: Row) -> bool:
        return (IS_NEW in row.values or (self.clocked and row.updated is not None)) and not self.has_changed(row)

    def fault_in_times(self, row: Row, observed_at_ms: int) -> str | None:
        """Why the row's stamps cannot be held against the action's times, where they have to be."""
        if not self.clocked:
            return None
        if row.time_fault or self.layout.table:
            return row.time_fault
        fault = self._fault_in_stamp(row, self.layout.committed_field, row.committed, observed_at_ms)
        if fault or row.removed is None:
            return fault
        return self._fault_in_stamp(row, self.layout.removed_field, row.removed, observed_at_ms)

    def _fault_in_stamp(self, row: Row, field: str, stamp: int | None, observed_at_ms: int) -> str | None:
        if stamp is None:
            return None
        if (stamp >= EPOCH_SIZED_MS) != self.wall_clock or stamp >= EPOCH_SIZED_MS * 1000:
            return f"has {field} {row.values[field]}, which is not in the trace's unit of milliseconds"
        if stamp > observed_at_ms + _WRONG_ZONE_MS and _lacks_zone(row.values[field]):
            return f"has a {field} with no time zone that, taken as UTC, is after the read"
        return None


def _lacks_zone(stamp: object) -> bool:
    return isinstance(stamp, str) and ":" in stamp and datetime.fromisoformat(stamp).tzinfo is None
