"""Which other actions could account for the values that a record has now.

Every action that was not refused is noted against the rows that it is about: the fields that hold what it asked for,
or that it made or deleted the row. An action whose row has other values then looks up who asked for those:

    run 1, 09:00   set_status(T1, on_hold)     T1 is closed now, and run 2 asked for that later: superseded
    run 2, 09:05   set_status(T1, closed)      without times, run 2 may as well have been first: in doubt

A row that is gone or renamed cannot be looked up, so deletions and renamings are also noted by their `where`.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import product
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from consequa_x.auditing.case import Case
from consequa_x.auditing.goals import Goal
from consequa_x.auditing.plan import PlannedAction, PlannedRun
from consequa_x.records import Payload
from consequa_x.verification.context import Doubt
from consequa_x.verification.demand import OLD, Demand
from consequa_x.verification.layout import CREATIONS, ID, IS_GONE, RECORD_DELETED, RECORD_UPDATED
from consequa_x.verification.rows import Row
from consequa_x.verification.values import Equality, Key, Pattern, Shape, plainly

_DELETION, _PART_DELETION, _CREATION, _RENAMING = "@deletion", "@part of a deletion", "@creation", "@renaming "
_TRIED_DELETION = "@tried deletion"

Order = Literal["later", "unordered"]


class Moment(NamedTuple):
    """When an action may have written."""

    trace_id: str
    action_id: str
    step: int
    start_ms: int | None
    """None in a run with no clock."""
    until_ms: float
    """When it can no longer land. With no clock: infinity if an answer was lost, and else zero."""

    @classmethod
    def of(cls, run: PlannedRun, action: PlannedAction, goal: Goal, first: bool = False) -> "Moment":
        step = (action.attempts[0] if first else action.last_sent).step
        if run.clocked:
            return cls(run.trace_id, action.action_id, step, run.start(step), run.settled_ms(action, goal.write))
        return cls(run.trace_id, action.action_id, step, None, math.inf if action.lost_an_answer else 0)


class Askers:
    """The actions that asked for one thing. Only those are kept that can be the last, from someone's view."""

    __slots__ = ("_latest", "_lingering", "_open_runs", "_step_by_run", "_unclocked_runs")

    def __init__(self) -> None:
        self._step_by_run: dict[str, int] = {}
        self._latest: dict[Hashable, float] = {}
        self._lingering: dict[Hashable, float] = {}
        self._unclocked_runs: dict[Hashable, float] = {}
        self._open_runs: dict[str, set[str]] = {}

    def add(self, moment: Moment) -> None:
        trace_id = moment.trace_id
        self._step_by_run[trace_id] = max(moment.step, self._step_by_run.get(trace_id, 0))
        if moment.start_ms is None:
            _keep_two_latest(self._unclocked_runs, trace_id, 0)
            if moment.until_ms:
                self._open_runs.setdefault(trace_id, set()).add(moment.action_id)
        else:
            _keep_two_latest(self._latest, trace_id, moment.start_ms)
            _keep_two_latest(self._lingering, moment[:2], moment.until_ms)

    def later_in_run(self, moment: Moment) -> bool:
        return self._step_by_run.get(moment.trace_id, 0) > moment.step

    def order(self, moment: Moment) -> Order | None:
        """Is any of them surely later than `moment`, or perhaps?"""
        trace_id, since = moment.trace_id, moment.start_ms
        others = [start for run, start in self._latest.items() if run != trace_id]
        if self.later_in_run(moment) or (since is not None and any(start > since for start in others)):
            return "later"
        if since is None:
            maybe = bool(others or self._open_runs.get(trace_id, set()) - {moment.action_id})
        else:
            maybe = any(until > since for action, until in self._lingering.items() if action != moment[:2])
        return "unordered" if maybe or self._unclocked_runs.keys() - {trace_id} else None


def _keep_two_latest(times: dict[Hashable, float], name: Hashable, time: float) -> None:
    """Two are enough to tell whether any but a given one came later."""
    times[name] = max(time, times.get(name, time))
    if len(times) > 2:
        del times[min(times, key=times.__getitem__)]


def surest(orders: Iterable[Order | None]) -> Order | None:
    return min(filter(None, orders), default=None)


class UnplacedWrite(NamedTuple):
    """A successful update or deletion whose `where` cannot be read in full, or one whose `where` is respelt."""

    field: str
    values: Payload
    """What is known of its record, and of the value that it wrote."""
    moment: Moment


def unplaced_writes(run: PlannedRun, action: PlannedAction, goal: Goal) -> Iterator[UnplacedWrite]:
    if goal.is_placed or not action.succeeded or goal.write.predicate in CREATIONS:
        return
    known, moment = goal.known, Moment.of(run, action, goal)
    where = {field: known[field] for field in goal.where if field in known}
    for field in goal.write.expect.places if goal.write.predicate == RECORD_UPDATED else [_DELETION]:
        yield UnplacedWrite(field, where | ({field: known[field]} if field in known else {}), moment)


def respelt_writes(
    writes: Iterable[tuple[PlannedRun, PlannedAction, Goal]], rows: list[Payload], equality: Equality
) -> Iterator[UnplacedWrite]:
    """Updates and deletions that name no row, but for its spelling. Each is given with that row's id."""
    by_columns: dict[tuple[str, ...], list[tuple[PlannedRun, PlannedAction, Goal]]] = defaultdict(list)
    for run, action, goal in writes:
        if goal.write.predicate not in CREATIONS and goal.is_placed and action.attempts and not action.refused:
            by_columns[tuple(goal.where)].append((run, action, goal))
    for columns, its in by_columns.items():
        exact = {tuple(str(row.get(column)) for column in columns) for row in rows}
        its = [each for each in its if tuple(map(str, each[2].where.values())) not in exact]
        alike: dict[Hashable, list[Payload]] = defaultdict(list)
        for row in rows if its else ():
            alike[tuple(plainly(row.get(column)) for column in columns)].append(row)
        for run, action, goal in its:
            found, known = alike.get(tuple(map(plainly, goal.where.values())), ()), goal.known
            if not any(map(Pattern(goal.where, equality).matches, found)):
                fields = goal.write.expect.places if goal.write.predicate == RECORD_UPDATED else [_DELETION]
                for row, field in product(found, fields):
                    values = {ID: row.get(ID)} | ({field: known[field]} if field in known else {})
                    yield UnplacedWrite(field, values, Moment.of(run, action, goal))


class _ByValues:
    """Askers, found by what is known of a record."""

    def __init__(self, equality: Equality) -> None:
        self._equality = equality
        self._index: dict[str, dict[Shape, dict[Key, Askers]]] = defaultdict(lambda: defaultdict(dict))

    def note(self, what: str, values: Payload, moment: Moment) -> None:
        pattern = Pattern(values, self._equality)
        self._index[what][pattern.shape].setdefault(pattern.key, Askers()).add(moment)

    def askers(self, what: str, values: Payload) -> list[Askers]:
        shapes: dict[Shape, dict[Key, Any]] = self._index.get(what, {})
        return [askers for shape, by_key in shapes.items() if (askers := by_key.get(shape.key(values)))]

    def order(self, what: str, versions: Iterable[Payload], moment: Moment) -> Order | None:
        if what not in self._index:
            return None
        return surest(askers.order(moment) for values in versions for askers in self.askers(what, values))


def deleted_later(cases: list[Case], equality: Equality) -> Iterator[Demand]:
    """The creations that need no record, so that one which was made again goes to the call that did that."""
    deletions = _ByValues(equality)
    for case in cases:
        if case.goal.write.predicate == RECORD_DELETED and not case.planned.refused:
            deletions.note(_DELETION, case.goal.where, Moment.of(case.run, case.planned, case.goal))
    for case in cases:
        if case.goal.write.predicate in CREATIONS:
            moment = Moment.of(case.run, case.planned, case.goal)
            if deletions.order(_DELETION, case.known_values(), moment) == "later":
                yield case.demand


class LaterWrites:
    """An index of what the actions on one source asked for."""

    def __init__(
        self, rows_of: list[tuple[Case, list[Row]]], unplaced: list[UnplacedWrite], equality: Equality
    ) -> None:
        self.by_row: dict[str, dict[str, Askers]] = defaultdict(dict)
        """By record, and then by field or by kind of write."""
        self._by_where, self._unplaced = _ByValues(equality), _ByValues(equality)
        self._perhaps = _ByValues(equality)
        """By id: the rows that a write may have been about."""
        self._asked_in_vain: dict[tuple[str, str], Askers] = defaultdict(Askers)
        """By record and field: the updates whose value is not there in full."""
        self._unseen: dict[str, list[tuple[Moment, Payload]]] = defaultdict(list)
        """By run: successful deletions of a record that no export has."""
        self._first_made: dict[tuple[Shape, Key], list[Moment]] = defaultdict(list)
        self._equality = equality
        self._is_needed = bool(unplaced) or any(case.goal.write.predicate not in CREATIONS for case, _ in rows_of)
        if not self._is_needed:
            return
        for write in unplaced:
            (self._perhaps if ID in write.values else self._unplaced).note(*write)
        deleted = {case.demand.where.shape for case, _ in rows_of if case.goal.write.predicate == RECORD_DELETED}
        for case, rows in sorted(rows_of, key=lambda each: each[0].goal.write.predicate not in CREATIONS):
            if case.goal.is_placed and not case.planned.refused:
                self._note(case, rows, deleted)

    def _note(self, case: Case, rows: list[Row], deleted: set[Shape]) -> None:
        goal, moment = case.goal, Moment.of(case.run, case.planned, case.goal)
        if goal.write.predicate in CREATIONS:
            if deleted:
                self._note_made(case, rows, moment)
            went_elsewhere = any(case.demand.link_to(row) and not case.is_about(row) for row in rows)
            for shape in deleted if case.planned.succeeded and not went_elsewhere else ():
                for key in {shape.key(values) for values in case.known_values()}:
                    self._first_made[shape, key].append(moment)
            return
        rows = [row for row in rows if case.is_about(row)]
        if goal.write.predicate == RECORD_DELETED:
            self._note_rows(_TRIED_DELETION, rows, moment)
            gone = [row for row in rows if IS_GONE in row.values or case.demand.undone_at(row) < math.inf]
            self._note_rows(_DELETION, gone, moment)
            if all(IS_GONE in row.values or self._order(row, [_CREATION], moment) for row in rows):
                self._by_where.note(_DELETION, goal.where, moment)
            else:
                self._by_where.note(_PART_DELETION, goal.where, moment)
            layout = case.demand.layout
            hides_some = not (goal.write.id_columns or layout.has_before or layout.soft_deletes)
            if case.planned.succeeded and (hides_some or not rows):
                self._unseen[moment.trace_id].append((moment, goal.where))
            return
        known = goal.known
        for field in filter(known.__contains__, goal.write.expect.places):
            asked = Pattern({field: known[field]}, case.demand.layout.equality)
            holding = [row for row in rows if asked.matches(row.values)]
            self._note_rows(field, holding, moment)
            for row in [] if len(holding) == len(rows) else rows:
                self._asked_in_vain[row.id, field].add(moment)
            if holding or not rows:
                self._by_where.note(_RENAMING + field, goal.former or goal.where, moment)

    def _note_made(self, case: Case, rows: list[Row], moment: Moment) -> None:
        demand, elsewhere = case.demand, set(case.demand.context.elsewhere)
        rows = [row for row in rows if row.id not in elsewhere and not demand.is_foreign(row)]
        new = [row for row in rows if demand.age(row, demand.link_to(row)) is not OLD]
        made = [row for row in new if demand.expected.matches(row.values) or demand.link_to(row)]
        self._note_rows(_CREATION, made, moment)
        # A row with other values may have been edited since, unless there are more than the calls could make.
        standing = [row for row in new if row.removed is None and IS_GONE not in row.values]
        for row in standing if len(standing) <= demand.needed * len(case.planned.attempts) else ():
            self._perhaps.note(_CREATION, {ID: row.id}, moment)

    def _note_rows(self, what: str, rows: list[Row], moment: Moment) -> None:
        for row in rows:
            self.by_row[row.id].setdefault(what, Askers()).add(moment)

    def inform(self, case: Case, rows: list[Row]) -> None:
        """Add to a demand's context what other actions did to its rows."""
        if not self._is_needed:
            return
        predicate = case.goal.write.predicate
        # Any attempt may have made a record, but the last one decides an update.
        moment = Moment.of(case.run, case.planned, case.goal, first=predicate in CREATIONS)
        facts = self._rewritings(case, rows, moment) | self._undoings(case, rows, moment)
        if predicate == RECORD_DELETED:
            facts["made_earlier"] = self._was_made_earlier(case, moment)
        else:
            facts |= self._erasure(case, rows, moment)
        if predicate == RECORD_UPDATED and not case.planned.succeeded:
            cells = product([row.id for row in rows], case.goal.write.expect.places)
            if any(askers.order(moment) for askers in map(self._asked_in_vain.get, cells) if askers):
                facts["retry_bar"] = "later_call"
        if case.planned.refused and predicate not in CREATIONS:
            facts["asked_by_another"] = self._is_asked_by_another(case, rows)
        if facts := {name: fact for name, fact in facts.items() if fact}:
            case.demand.context = replace(case.demand.context, **facts)

    def _order(self, row: Row, what: Iterable[str], moment: Moment) -> Literal["later"] | Doubt | None:
        asked = self.by_row.get(row.id, {})
        order = surest(asked[each].order(moment) for each in what if each in asked)
        unplaced = (self._unplaced.order(each, [row.values], moment) for each in what)
        perhaps = (self._perhaps.order(each, [row.values], moment) for each in what)
        return order or ("unplaced" if "later" in unplaced or any(perhaps) else None)

    def _rewritings(self, case: Case, rows: list[Row], moment: Moment) -> dict[str, Any]:
        surely: dict[str, tuple[str, ...]] = defaultdict(tuple)
        maybe: dict[str, dict[str, Doubt]] = defaultdict(dict)
        for row in rows:
            for difference in case.demand.differences_in(row):
                order = self._order(row, [difference.field], moment)
                if order == "later":
                    surely[row.id] += (difference.field,)
                elif order:
                    maybe[row.id][difference.field] = order
        return {"rewritten": dict(surely), "maybe_rewritten": dict(maybe)}

    def _undoings(self, case: Case, rows: list[Row], moment: Moment) -> dict[str, Any]:
        """A record is undone by a later deletion or mark. A deletion is undone by a later creation or mark."""
        demand, deletes = case.demand, case.goal.write.predicate == RECORD_DELETED
        marks = [_CREATION if deletes else _DELETION]
        marks += demand.layout.undoing_fields if not deletes or demand.layout.soft_deletes else ()
        orders = {
            row: self._order(row, marks, moment) for row in rows if (demand.undone_at(row) == math.inf) == deletes
        }
        if deletes:  # A row that a later call made was not this one's to remove, whenever it went.
            orders |= {row: self._order(row, [_CREATION], moment) for row in rows if row not in orders}
        asked = {row: self.by_row[row.id] for row, order in orders.items() if order == "later"}
        return {
            "undone": tuple(row.id for row in asked),
            "maybe_undone": {row.id: order for row, order in orders.items() if order and order != "later"},
            "tidied": tuple(
                row.id
                for row, its in asked.items()
                if not deletes and any(its[mark].later_in_run(moment) for mark in marks if mark in its)
            ),
        }

    def _erasure(self, case: Case, rows: list[Row], moment: Moment) -> dict[str, Any]:
        """Is the record not found because another action deleted it, or rewrote a column of its `where`?"""
        demand, versions = case.demand, list(case.known_values())
        versions += [row.values for row in rows if IS_GONE in row.values and case.is_about(row)]
        found = any(IS_GONE not in row.values and (case.is_about(row) or demand.link_to(row)) for row in rows)
        ways = [_DELETION] if found else [_DELETION, *(_RENAMING + field for field in demand.where.values)]
        order = surest(self._by_where.order(way, versions, moment) for way in ways)
        if order is None and self._may_be_deleted_unseen(case, versions, moment):
            return {"maybe_erased": "unplaced"}
        return {"erased": True} if order == "later" else {"maybe_erased": order}

    def _may_be_deleted_unseen(self, case: Case, versions: list[Payload], moment: Moment) -> bool:
        if self._unplaced.order(_DELETION, versions, moment) == "later" or self._by_where.order(
            _PART_DELETION, versions, moment
        ):
            return True
        if case.planned.lost_an_answer and case.goal.write.predicate in CREATIONS:
            versions = [case.goal.expected]  # The lost answer may have named another record than the last did.
        known = {field: value for values in versions for field, value in values.items()}
        return any(
            later.step > moment.step
            and not where.keys() <= known.keys()
            and Pattern({field: where[field] for field in where if field in known}, self._equality).matches(known)
            for later, where in self._unseen.get(moment.trace_id, ())
        )

    def _was_made_earlier(self, case: Case, moment: Moment) -> bool:
        where = case.demand.where
        return any(
            made.step < moment.step
            if made.trace_id == moment.trace_id
            else (made.start_ms or math.inf) < (moment.start_ms or 0)
            for made in self._first_made.get((where.shape, where.key), ())
        )

    def _is_asked_by_another(self, case: Case, rows: list[Row]) -> bool:
        write = case.goal.write
        needed = {_TRIED_DELETION} if write.predicate == RECORD_DELETED else write.expect.places.keys()
        return all(needed <= self.by_row.get(row.id, {}).keys() for row in rows if case.is_about(row))
