"""Which other actions could account for the values that a record has now.

Every action that was not refused is noted against the rows that it is about: the fields that hold what it asked for,
or that it made or deleted the row. An action whose row has other values then looks up who asked for those:

    run 1, 09:00   set_status(T1, on_hold)     T1 is closed now, and run 2 asked for that later: superseded
    run 2, 09:05   set_status(T1, closed)      without times, run 2 may as well have been first: in doubt

A row that is gone or renamed cannot be looked up, so deletions and renamings are also noted by their `where`.
"""

import math
from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator
from itertools import product
from typing import Any, Literal, NamedTuple

from consequa_x.auditing.case import Case, settled_ms
from consequa_x.auditing.specs import Terms
from consequa_x.auditing.templates import UNNAMED
from consequa_x.records import Payload
from consequa_x.records.plan import ExpectedWrite, PlannedAction, PlannedRun
from consequa_x.verification.context import Doubt
from consequa_x.verification.demand import OLD, UNDATED, Demand
from consequa_x.verification.layout import CREATIONS, ID, IS_GONE, RECORD_DELETED, RECORD_UPDATED
from consequa_x.verification.row_index import RowIndex
from consequa_x.verification.rows import Row
from consequa_x.verification.values import (
    Difference,
    Equality,
    Key,
    Pattern,
    Shape,
    is_membership,
    items_in,
    plainly,
)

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
    def of(cls, run: PlannedRun, action: PlannedAction, terms: Terms, first: bool = False) -> "Moment":
        attempt = action.attempts[0] if first else action.last_sent
        if run.clocked:
            return cls(run.trace_id, action.action_id, attempt.step, attempt.start, settled_ms(action, terms))
        return cls(run.trace_id, action.action_id, attempt.step, None, math.inf if action.lost_an_answer else 0)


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


def _name_of(item: Any) -> Hashable:
    return repr(item) if isinstance(item, dict | list) else plainly(item)


def _overlap(item: Any, other: Any) -> bool:
    """An object stands for any that has its keys."""
    if not (isinstance(item, dict) and isinstance(other, dict)):
        return _name_of(item) == _name_of(other)
    shared = item.keys() & other.keys()
    return bool(shared) and all(_name_of(item[key]) == _name_of(other[key]) for key in shared)


class UnplacedWrite(NamedTuple):
    """A successful update or deletion whose `where` cannot be read in full, or that is spelt otherwise."""

    field: str
    values: Payload
    """What is known of its record, and of the value that it wrote."""
    moment: Moment


def unplaced_writes(
    run: PlannedRun, action: PlannedAction, write: ExpectedWrite, terms: Terms
) -> Iterator[UnplacedWrite]:
    if write.is_placed or not action.succeeded or terms.predicate in CREATIONS:
        return
    known, moment = write.known, Moment.of(run, action, terms)
    where = {field: known[field] for field in write.where if field in known}
    for field in terms.written if terms.predicate == RECORD_UPDATED else [_DELETION]:
        is_shown = field in known and not terms.relative
        yield UnplacedWrite(field, where | ({field: known[field]} if is_shown else {}), moment)


def spelt_alike(cases: list[Case], rows: list[Row]) -> Iterator[tuple[Case, list[Row]]]:
    """Each case, with the rows that are in its scope if spelling does not count."""
    alike: dict[tuple[str, ...], dict[Hashable, list[Row]]] = {}
    for case in cases:
        where = case.write.where
        if (columns := tuple(where)) not in alike:
            alike[columns] = defaultdict(list)
            for row in rows:
                alike[columns][tuple(plainly(row.values.get(column)) for column in columns)].append(row)
        yield case, alike[columns].get(tuple(map(plainly, where.values())), [])


def _respelt_writes(cases: list[Case], rows: list[Row]) -> Iterator[UnplacedWrite]:
    """Updates and deletions that name no row, but for its spelling. Each is given with that row's id."""
    for case, alike in spelt_alike(cases, rows):
        known = case.write.known
        fields = case.terms.written if case.terms.predicate == RECORD_UPDATED else [_DELETION]
        for row, field in product(alike, fields):
            values = {ID: row.id} | ({field: known[field]} if field in known else {})
            yield UnplacedWrite(field, values, Moment.of(case.run, case.planned, case.terms))


class ByValues:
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
    deletions = ByValues(equality)
    for case in cases:
        if case.terms.predicate == RECORD_DELETED and not case.planned.refused:
            deletions.note(_DELETION, case.write.where, Moment.of(case.run, case.planned, case.terms))
    for case in cases:
        if case.creates:
            moment = Moment.of(case.run, case.planned, case.terms)
            if deletions.order(_DELETION, case.planned.versions_of(case.write), moment) == "later":
                yield case.demand


class LaterWrites:
    """An index of what the actions on one source asked for."""

    def __init__(
        self,
        rows_of: list[tuple[Case, list[Row]]],
        unplaced: list[UnplacedWrite],
        row_index: RowIndex,
        equality: Equality,
    ) -> None:
        self.by_row: dict[str, dict[str, Askers]] = defaultdict(dict)
        """By record, and then by field or by kind of write."""
        self._by_where, self._unplaced = ByValues(equality), ByValues(equality)
        self._perhaps = ByValues(equality)
        """By id: the rows that a write may have been about."""
        self._asked_in_vain: dict[tuple[str, str], Askers] = defaultdict(Askers)
        """By record and field: the updates whose value is not there in full."""
        self._item_askers: dict[tuple[str, str], dict[Hashable, tuple[Any, Askers]]] = defaultdict(dict)
        """By record and list column: the items that are there, or not there, as someone asked."""
        self._unseen: dict[str, list[tuple[Moment, Payload]]] = defaultdict(list)
        """By run: successful deletions of a record that no export has."""
        self._first_made: dict[tuple[Shape, Key], list[Moment]] = defaultdict(list)
        self._equality = equality
        self._is_needed = bool(unplaced) or any(not case.creates for case, _ in rows_of)
        if not self._is_needed:
            return
        for write in unplaced:
            self._unplaced.note(*write)
        sent = [(case, rows) for case, rows in rows_of if case.write.is_placed and not case.planned.refused]
        astray = [case for case, rows in sent if not (case.creates or any(map(case.is_about, rows)))]
        for write in _respelt_writes(astray, row_index.rows):
            self._perhaps.note(*write)
        deleted = {case.demand.where.shape for case, _ in rows_of if case.terms.predicate == RECORD_DELETED}
        for case, rows in sorted(sent, key=lambda each: not each[0].creates):
            self._note(case, rows, deleted)

    def _note(self, case: Case, rows: list[Row], deleted: set[Shape]) -> None:
        write, moment = case.write, Moment.of(case.run, case.planned, case.terms)
        if case.creates:
            if deleted:
                self._note_made(case, rows, moment)
            went_elsewhere = any(case.demand.link_to(row) and not case.is_about(row) for row in rows)
            first = next((each for each in case.planned.attempts if each.status == "success"), None)
            if first and not went_elsewhere:
                made = moment._replace(step=first.step, start_ms=first.start if case.run.clocked else None)
                for shape in deleted:
                    for key in {shape.key(values) for values in case.planned.versions_of(case.write)}:
                        self._first_made[shape, key].append(made)
            return
        rows = [row for row in rows if case.is_about(row)]
        if case.terms.predicate == RECORD_DELETED:
            self._note_rows(_TRIED_DELETION, rows, moment)
            gone = [row for row in rows if IS_GONE in row.values or case.demand.undone_at(row) < math.inf]
            self._note_rows(_DELETION, gone, moment)
            if all(IS_GONE in row.values or self._order(row, [_CREATION], moment) for row in rows):
                self._by_where.note(_DELETION, write.where, moment)
            else:
                self._by_where.note(_PART_DELETION, write.where, moment)
            layout = case.demand.layout
            hides_some = not (case.terms.id_columns or layout.has_before or layout.soft_deletes)
            if case.planned.succeeded and (hides_some or not rows):
                self._unseen[moment.trace_id].append((moment, write.where))
            return
        known = write.known
        for field in case.terms.written:
            if case.terms.relative or field not in known:  # Whatever the column holds now may be this call's work.
                for row in rows:
                    self._perhaps.note(field, {ID: row.id}, moment)
                continue
            if is_membership(known[field]):
                self._note_items(field, known[field], rows, moment)
                continue
            asked = Pattern({field: known[field]}, case.demand.layout.equality)
            holding = [row for row in rows if asked.matches(row.values)]
            self._note_rows(field, holding, moment)
            for row in [] if len(holding) == len(rows) else rows:
                self._asked_in_vain[row.id, field].add(moment)
            if holding or not rows:
                self._by_where.note(_RENAMING + field, write.former or write.where, moment)

    def _note_items(self, field: str, asked: Payload, rows: list[Row], moment: Moment) -> None:
        for key, item in ((key, item) for key, items in asked.items() for item in items):
            alone = Pattern({field: {key: [item]}}, self._equality)
            for row in rows:
                if alone.matches(row.values):
                    self._item_askers[row.id, field].setdefault(_name_of(item), (item, Askers()))[1].add(moment)
                else:
                    self._asked_in_vain[row.id, field].add(moment)

    def _note_made(self, case: Case, rows: list[Row], moment: Moment) -> None:
        demand, elsewhere = case.demand, set(case.demand.context.elsewhere)
        rows = [row for row in rows if row.id not in elsewhere and not demand.is_foreign(row)]
        new = [row for row in rows if demand.age(row, demand.link_to(row)) is not OLD]
        made = [row for row in new if demand.expected.matches(row.values) or demand.link_to(row)]
        undated = {row: None for row in made if demand.age(row, demand.link_to(row)) is UNDATED}
        room = demand.needed * len(case.planned.attempts) - (len(made) - len(undated))
        if demand.contract.exact_count is not None and len(undated) > room:  # It cannot have made them all.
            made = [row for row in made if row not in undated]
            for row in undated if room > 0 else ():
                self._perhaps.note(_CREATION, {ID: row.id}, moment)
        self._note_rows(_CREATION, made, moment)
        # A row with other values may have been edited since, unless there are more than the calls could make.
        standing = [row for row in new if row.removed is None and IS_GONE not in row.values]
        for row in standing if len(standing) <= demand.needed * len(case.planned.attempts) else ():
            self._perhaps.note(_CREATION, {ID: row.id}, moment)

    def _note_rows(self, what: str, rows: list[Row], moment: Moment) -> None:
        for row in rows:
            self.by_row[row.id].setdefault(what, Askers()).add(moment)

    def inform(self, case: Case, rows: list[Row], settled: Container[str] = ()) -> None:
        """Add to a demand's context what other actions did to its rows. No rewriting excuses a `settled` one."""
        if not self._is_needed:
            return
        predicate = case.terms.predicate
        # Any attempt may have made a record, but the last one decides an update.
        moment = Moment.of(case.run, case.planned, case.terms, first=predicate in CREATIONS)
        excusable = [] if case.terms.relative else [row for row in rows if row.id not in settled]
        facts = self._rewritings(case, excusable, moment) | self._undoings(case, rows, moment)
        if predicate == RECORD_DELETED:
            facts["made_earlier"] = self._was_made_earlier(case, moment)
        else:
            facts |= self._erasure(case, rows, moment)
        if predicate == RECORD_UPDATED:
            gone = (row.id for row in rows if IS_GONE in row.values)
            facts["deleted"] = tuple(name for name in gone if _DELETION in self.by_row.get(name, ()))
        if predicate == RECORD_UPDATED and not (case.planned.succeeded or case.terms.relative):
            cells = product([row.id for row in rows], case.terms.written)
            if any(askers.order(moment) for askers in map(self._asked_in_vain.get, cells) if askers):
                facts["retry_bar"] = "later_call"
        if case.planned.refused and predicate not in CREATIONS and not case.terms.relative:
            facts["asked_by_another"] = self._is_asked_by_another(case, rows)
        if facts := {name: fact for name, fact in facts.items() if fact}:
            case.learn(**facts)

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
                order = self._order(row, [difference.field, UNNAMED], moment)
                order = order if order == "later" else self._order_of_items(row, difference, case, moment) or order
                if order == "later":
                    surely[row.id] += (difference.field,)
                elif order:
                    maybe[row.id][difference.field] = order
        return {"rewritten": dict(surely), "maybe_rewritten": dict(maybe)}

    def _order_of_items(self, row: Row, difference: Difference, case: Case, moment: Moment) -> Order | None:
        """A list is excused if each item in which it differs is, by a call that added or removed that item."""
        field, wanted = difference.field, case.write.expected.get(difference.field)
        if not (askers := self._item_askers.get((row.id, field))):
            return None
        if is_membership(wanted):
            disputed = [item for items in difference.expected.values() for item in items]
        else:
            sides = [{_name_of(item): item for item in items_in(each)} for each in (wanted, row.values.get(field))]
            disputed = [(sides[0] | sides[1])[name] for name in sides[0].keys() ^ sides[1].keys()]
        orders = []
        for item in disputed:
            alike = askers.values() if isinstance(item, dict) else filter(None, [askers.get(_name_of(item))])
            orders.append(surest(its.order(moment) for other, its in alike if _overlap(item, other)))
        return max(filter(None, orders)) if orders and all(orders) else None

    def _undoings(self, case: Case, rows: list[Row], moment: Moment) -> dict[str, Any]:
        """A record is undone by a later deletion or mark. A deletion is undone by a later creation or mark."""
        demand, deletes = case.demand, case.terms.predicate == RECORD_DELETED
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
        demand, versions = case.demand, case.planned.versions_of(case.write)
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
        if case.creates and any(attempt.status != "success" for attempt in case.planned.attempts):
            versions = [case.write.expected]  # That attempt may have made another record than an answer names.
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
        needed = {_TRIED_DELETION} if case.terms.predicate == RECORD_DELETED else set(case.terms.written)
        return all(needed <= self.by_row.get(row.id, {}).keys() for row in rows if case.is_about(row))
