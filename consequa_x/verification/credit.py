"""One record serves one action: deciding which, across many actions on one source."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from enum import IntEnum
from itertools import islice
from operator import attrgetter

from msgspec.structs import replace

from consequa_x.verification.assignment import Pool
from consequa_x.verification.demand import Age, Demand
from consequa_x.verification.layout import CREATIONS, IS_NEW
from consequa_x.verification.row_index import FEW, RowIndex, in_order
from consequa_x.verification.rows import Row
from consequa_x.verification.values import Key, Pattern, Shape

_SAMPLE = 3
_DAY_MS = 86_400_000
_time = attrgetter("latest")


class Rank(IntEnum):
    """Who gets a record that matches only by its values, first to last."""

    SUCCEEDED = 0
    IN_DOUBT = 1
    ACCOUNTED_FOR = 2
    """Each call that may have gone through has a linked record already, if not the right one."""
    REFUSED = 3
    NEVER_CALLED = 4


_SUCCEEDED, _IN_DOUBT, _ACCOUNTED_FOR, _REFUSED, _NEVER_CALLED = Rank


class Credit:
    """Credits records to demands, which are given in the order in which they were made.

    `vague` are creations that lack an argument, with the values that they do have. They cannot be judged, but
    their records are no other action's. `outlived` are creations whose record a later action asked to delete.
    """

    def __init__(
        self,
        demands: Sequence[Demand],
        row_index: RowIndex,
        vague: Mapping[Demand, Pattern | None] | None = None,
        outlived: Iterable[Demand] = (),
    ) -> None:
        self.row_index = row_index
        self.owners: dict[Row, set[Demand]] = defaultdict(set)
        """Who each record is credited to. Several own it only when they share a key."""
        self._credited: dict[Demand, dict[Row, None]] = defaultdict(dict)
        self._pools: dict[Demand, Pool] = {}
        self._pooled: set[Row] = set()
        self._repeats: dict[Demand, Row] = {}
        self._duplicates: dict[Demand, list[Row]] = {}
        self._samples: dict[tuple[RowIndex, object], list[Row]] = {}
        self._spares: dict[RowIndex, RowIndex] = {}
        self._write_of: dict[Row, Demand] = {}
        self._changes = [demand for demand in demands if demand.contract.predicate not in CREATIONS]

        creations = [demand for demand in demands if demand.contract.predicate in CREATIONS]
        self._credit_linked(creations)
        for demand in vague or ():
            linked = (row for link in demand.each_link() for row in row_index.having(*link).rows[:FEW])
            self._give_linked(demand, [row for row in linked if row not in self.owners])
        self._ranks = {demand: _rank(demand, len(self._credited.get(demand, ()))) for demand in creations}
        self._ranks |= {demand: max(self._ranks[demand], _ACCOUNTED_FOR) for demand in outlived}
        alike = self._alike(creations)
        for group in alike:
            self._credit_by_values(group)
            self._note_repeats(group)
        for demand, known in vague.items() if vague else ():
            if known and _rank(demand, len(self._credited.get(demand, ()))) <= _IN_DOUBT:
                self._credit_vague(demand, known)
        for group in alike:
            self._credit_duplicates(group)
        for scope, demand in {self._in_scope(each): each for each in self._changes if each.links}.items():
            self._write_of.update(dict.fromkeys(scope.rows, demand))

    def share_of(self, demand: Demand) -> list[Row]:
        """The rows that can bear on `demand`. Its context learns which of them are not its to use."""
        crowded = demand.contract.predicate in CREATIONS and demand.is_crowded_in(self.row_index)
        rows = self._witnesses(demand) if crowded else demand.rows_in_reach(self.row_index)
        if demand.contract.predicate in CREATIONS:
            pool = self._pools.get(demand)
            shared = set(pool.contested.get(demand, ())) if pool else set()
            elsewhere = [row for row in rows if row not in shared and self._is_anothers(row, demand, pool)]
        else:
            shared, elsewhere = set(), [r for r in rows if self._write_of.get(r, demand) is not demand]
        repeats = self._repeats.get(demand)
        considered = crowded and not demand.layout.table  # An audit keeps only these rows anyway.
        duplicates = self._duplicates.get(demand, ())
        if elsewhere or shared or repeats or considered or duplicates:
            demand.context = replace(
                demand.context,
                considered=tuple(row.id for row in rows) if considered else None,
                elsewhere=tuple(row.id for row in elsewhere),
                shared=tuple(sorted(row.id for row in shared)),
                repeats=repeats.id if repeats else None,
                duplicates=tuple(row.id for row in duplicates),
            )
        return rows

    def _is_anothers(self, row: Row, demand: Demand, pool: Pool | None) -> bool:
        if row in self.owners:
            return demand not in self.owners[row]
        # A spare record is the excess of an action that it is in time for, and not of each one before that.
        return pool is not None and (row.committed or 0) > demand.window[1] and pool.is_in_time_for_some(row)

    def _in_scope(self, demand: Demand) -> RowIndex:
        return self.row_index.where(demand.where)

    def _give(self, demand: Demand, rows: Iterable[Row]) -> None:
        for row in rows:
            self.owners[row].add(demand)
            self._credited[demand][row] = None

    def _give_linked(self, demand: Demand, rows: list[Row]) -> None:
        self._give(demand, [row for row in rows if not demand.is_foreign(row)])

    def _credit_linked(self, demands: list[Demand]) -> None:
        """A link can be wider than one action (a run's id, a composite's parts), so values settle among them."""
        linkers: dict[tuple[Shape, Key], list[Demand]] = defaultdict(list)
        for demand in demands:
            for link in demand.each_link():
                linkers[link].append(demand)
        groups = [(linked, group) for link, group in linkers.items() if (linked := self.row_index.having(*link)).rows]
        for linked, group in groups:
            for demand in group:
                self._give_linked(demand, linked.where(demand.expected).rows)
        matched_rows, matched_demands = set(self.owners), set(self._credited)
        for linked, group in groups:
            wrong = [row for row in linked.rows if row not in matched_rows]
            if len(group) == 1:
                self._give_linked(group[0], wrong)
                continue
            lacking = [demand for demand in group if demand not in matched_demands]
            self._credit_wrong_records(RowIndex(wrong), lacking or group)
            self._credit_reused_key(linked, lacking)

    def _credit_wrong_records(self, wrong: RowIndex, suspects: list[Demand]) -> None:
        for demand in suspects:
            self._give_linked(demand, wrong.where(demand.where).rows)
        astray = [row for row in wrong.rows if row not in self.owners][:FEW]
        for demand in [each for each in suspects if _rank(each, 0) < _REFUSED] or suspects:
            self._give_linked(demand, astray)

    def _credit_reused_key(self, linked: RowIndex, lacking: list[Demand]) -> None:
        """A key reused with other values: the tool answered with the first call's record."""
        for demand in lacking:
            if demand not in self._credited and demand.acknowledged():
                reused = linked.where(demand.where).rows[:_SAMPLE]
                self._give_linked(demand, [row for row in reused if not self._is_a_siblings(row, demand)])

    def _is_a_siblings(self, row: Row, demand: Demand) -> bool:
        owners = self.owners.get(row, ())
        return len(owners) <= FEW and any(owner.action is demand.action for owner in owners)

    def _alike(self, demands: list[Demand]) -> list[list[Demand]]:
        """Groups with equal values. Two groups can still want one record: the surest and most exact go first."""
        groups: dict[Hashable, list[Demand]] = defaultdict(list)
        for demand in demands:
            groups[demand.expected.identity].append(demand)
        return sorted(groups.values(), key=lambda g: (min(map(self._ranks.__getitem__, g)), -len(g[0].expected.key)))

    def _credit_by_values(self, group: list[Demand]) -> None:
        if not (free := self._free_for(group)):
            return
        group = sorted(group, key=lambda demand: (self._ranks[demand], demand.window[::-1]))
        callers = [demand for demand in group if self._ranks[demand] <= _IN_DOUBT]
        self._pooled.update(free)
        pool = Pool(free, callers)
        leaders: dict[str, Demand] = {}
        followers = self._serve(pool, callers, leaders)
        self._serve_second_calls(pool, [demand for demand in callers if demand not in followers])
        followers |= self._serve(pool, group[len(callers) :], leaders)
        for row, demand in pool.holder.items():
            self._give(demand, [row])
        for follower, leader in followers.items():
            self._give(follower, [row for row in self._credited[leader] if row in pool.holder])
            pool.contested[follower] = pool.contested.get(leader, [])
        self._pools.update(dict.fromkeys(group, pool))

    def _credit_vague(self, demand: Demand, known: Pattern) -> None:
        """It takes a spare record. With none, a success has as good a right to one that went by its values."""
        rows = demand.unclaimed_in(self._in_scope(demand).where(known))
        first = bisect_left(rows, demand.window[0], key=_time)
        fitting = [row for row in rows[first : first + FEW] if demand.can_use(row) and not demand.is_foreign(row)]
        if spare := [row for row in fitting if row not in self.owners]:
            # One that no other action could have made, so that another's duplicate stays in sight.
            self._give(demand, [min(spare, key=self._pooled.__contains__)])
        elif demand.acknowledged() and len(rows) <= FEW:
            for row in fitting:
                for owner in self.owners[row]:
                    if (pool := self._pools.get(owner)) and row in pool.holder:
                        pool.contested[owner] = [*pool.contested.get(owner, ()), row]

    def _credit_duplicates(self, group: list[Demand]) -> None:
        """A call may land long after its deadline, with no id that the log knows."""
        unsure = [demand for demand in group if demand.layout.table and demand.needed and _may_land_unlinked(demand)]
        if not unsure:
            return
        starts = [demand.window[0] for demand in unsure]
        for row in self._free_for(group):
            # The last action that began before the record. Without times, all begin at minus infinity.
            demand = unsure[bisect_right(starts, row.latest) - 1]
            first = next(iter(in_order(self._made(demand))), None)
            since = (first.committed or 0) if first else demand.contract.deadline_ms
            is_near = not demand.timed or abs((row.committed or 0) - since) <= _DAY_MS
            if is_near and demand.age(row, None) is Age.NEW and not demand.is_foreign(row):
                self._give(demand, [row])
        for demand in unsure:
            if demand.contract.exact_count is not None and len(made := self._made(demand)) > demand.needed:
                self._duplicates[demand] = made

    def _made(self, demand: Demand) -> list[Row]:
        return [row for row in self._standing(demand) if not demand.is_foreign(row)]

    def _free_for(self, group: list[Demand]) -> list[Row]:
        equal = self._in_scope(group[0]).where(group[0].expected)
        if all(row in self.owners for row in equal.rows):
            return []
        first = min(group, key=attrgetter("contract.deadline_ms"))
        viewers = {demand.standpoint: demand for demand in group}.values()
        free = {row: None for demand in viewers for row in demand.unclaimed_in(equal) if row not in self.owners}
        return in_order([row for row in free if first.undone_at(row) > first.contract.deadline_ms])

    def _serve(self, pool: Pool, demands: list[Demand], leaders: dict[str, Demand]) -> dict[Demand, Demand]:
        """Serve demands in turn. Returns those that follow a leader, which got a record under the same key."""
        followers = {}
        for demand in demands:
            lacking = demand.needed - sum(map(demand.is_in_time, self._standing(demand)))
            key = demand.action.idempotency_key
            if lacking > 0 and key in leaders and leaders[key].action is not demand.action:
                followers[demand] = leaders[key]
                continue
            while lacking > 0 and pool.serve(demand, self._ranks[demand]):
                lacking -= 1
                if key:
                    leaders[key] = demand
        return followers

    def _serve_second_calls(self, pool: Pool, callers: list[Demand]) -> None:
        """A second call that may have landed explains a spare record better than a refused call does."""
        if retried := [demand for demand in callers if len(demand.context.attempts) > 1]:
            held = Counter(pool.holder.values())
            for demand in retried:
                sent = demand.sent()
                while sent > held[demand] + len(self._credited.get(demand, ())) and pool.take_free(demand):
                    held[demand] += 1

    def _standing(self, demand: Demand) -> list[Row]:
        """The records credited to `demand` that have its values, and last."""
        return [
            row
            for row in self._credited.get(demand, ())
            if demand.expected.matches(row.values)
            and demand.age(row, demand.link_to(row)) is Age.NEW
            and demand.undone_at(row) > demand.horizon_ms
        ]

    def _note_repeats(self, group: list[Demand]) -> None:
        earlier: tuple[Demand, Row] | None = None
        for demand in group if len(group) > 1 else ():
            made = self._made(demand)
            if earlier and made and earlier[1] not in made and earlier[0].action is not demand.action:
                self._repeats[demand] = earlier[1]
            earlier = earlier or next(((demand, row) for row in made if demand.undone_at(row) == math.inf), None)

    def _witnesses(self, demand: Demand) -> list[Row]:
        """From a crowded scope, the rows that give the verdict which all of them would.

        Those are the action's own, and every spare one that could be its record. Any other row can only forbid a
        retry, or show that an equal record is older, so one of each such kind stands for the rest.
        """
        in_scope = self._in_scope(demand)
        equal = in_scope.where(demand.expected)
        rows = [*self._credited.get(demand, ()), *self._one_of_each_kind(equal, demand)]
        rows += self._one_of_each_kind(in_scope, demand)
        if pool := self._pools.get(demand):
            rows += pool.contested.get(demand, []) + pool.spare_for(demand)
        spare = self._spare(in_scope)
        rows += spare.select("malformed", lambda row: bool(row.fault or row.time_fault))
        ours = self._spare(equal).select(("ours", demand.standpoint), lambda row: _stands_as_ours(row, demand))
        older = bisect_left(ours, demand.window[0], key=_time)
        rows += ours[max(older - 1, 0) : older]
        if sum(map(demand.is_in_time, self._standing(demand))) < demand.needed:
            new = spare.select("new", lambda row: row.values.get(IS_NEW) is not False)
            earliest, latest = demand.window
            earliest -= _DAY_MS if demand.layout.literals else 0  # One that is still pending forbids a retry.
            first, last = bisect_left(new, earliest, key=_time), bisect_right(new, latest + _DAY_MS, key=_time)
            # Only in a table can a row that does not qualify have been right once, or be right later.
            rows += new[first : last if demand.layout.table else min(last, first + _SAMPLE)]
        return in_order(list(dict.fromkeys(rows)))

    def _spare(self, row_index: RowIndex) -> RowIndex:
        if row_index not in self._spares:
            self._spares[row_index] = RowIndex([row for row in row_index.rows if row not in self.owners])
        return self._spares[row_index]

    def _one_of_each_kind(self, row_index: RowIndex, demand: Demand) -> list[Row]:
        view = demand.standpoint
        if (row_index, view) not in self._samples:
            standing = row_index.select(("standing", view), lambda row: demand.undone_at(row) == math.inf)
            suspects = row_index.select(("suspect", view), lambda row: _may_be_the_agents(row, demand))
            changed = [row for row in row_index.rows if not demand.is_foreign(row) and (row.before or row.updated)]
            last_changed = sorted(changed, key=lambda row: row.updated or math.inf)[-1:]
            ends = row_index.rows[:1] + standing[:1] + standing[-1:] + suspects[-1:] + last_changed
            self._samples[row_index, view] = ends + self._few_unowned(reversed(suspects))
        return self._samples[row_index, view]

    def _few_unowned(self, rows: Iterable[Row]) -> list[Row]:
        return list(islice((row for row in rows if row not in self.owners), _SAMPLE))


def _may_land_unlinked(demand: Demand) -> bool:
    """An answer was lost, or the call succeeded more than once and nothing links its records."""
    successes = sum(note.status == "success" for note in demand.context.attempts)
    return demand.lost_an_answer() or (successes > 1 and not demand.links)


def _may_be_the_agents(row: Row, demand: Demand) -> bool:
    return not demand.is_foreign(row) and row.values.get(IS_NEW) is not False


def _stands_as_ours(row: Row, demand: Demand) -> bool:
    return row.actor in demand.layout.own_actors and demand.undone_at(row) == math.inf


def _rank(demand: Demand, linked: int) -> Rank:
    """`linked` is the number of records that are the action's own already."""
    statuses: list[str | None] = [note.status for note in demand.context.attempts]
    if sent := len(statuses) - statuses.count("error"):
        if linked >= sent * (demand.needed or 1):
            return _ACCOUNTED_FOR
        return _SUCCEEDED if "success" in statuses else _IN_DOUBT
    return _REFUSED if statuses else _NEVER_CALLED
