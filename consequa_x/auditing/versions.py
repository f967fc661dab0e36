"""A record as it stood for one action, from the source's history.

    08:00   carrier post      in force at the call
    09:10   carrier express   written by the call at 09:10: it is judged on this
    14:00   carrier pickup    a later edit, which neither spoils nor mends anything

The rules then judge that version like any row. A record with no versions, or a column that the history lacks, is left
to the rules for records that may have changed since.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from operator import itemgetter

from consequa_x.auditing.case import Case
from consequa_x.records import Payload
from consequa_x.verification.layout import (
    ACTOR,
    BEFORE,
    CHANGED,
    CREATED,
    ID,
    IS_GONE,
    IS_NEW,
    RECORD_DELETED,
    REMOVED,
    UPDATED,
    VERSIONS,
    Layout,
    without_versions,
)
from consequa_x.verification.rows import Row
from consequa_x.verification.values import Key, Pattern, Shape

_SECOND_MS = 999
_TRANSIENT = frozenset({BEFORE, CHANGED, IS_GONE, REMOVED, UPDATED})
_time = itemgetter(UPDATED)


class Histories:
    """The versions of the rows of one source that a batch has."""

    def __init__(self, records: list[Payload], layout: Layout) -> None:
        self.versions: dict[str, list[Payload]] = {each[ID]: each[VERSIONS] for each in records if VERSIONS in each}
        self.records = list(map(without_versions, records)) if self.versions else records
        """As they are now."""
        self.settled: dict[Case, set[str]] = defaultdict(set)
        """The records that a case sees as they were, so that no later write excuses them."""
        self._now, self._layout = {each[ID]: each for each in self.records if self.versions and ID in each}, layout
        self._ever_having: dict[Shape, dict[Key, dict[str, None]]] = {}

    def covers(self, case: Case) -> bool:
        layout, write = case.demand.layout, case.write
        needed = {*write.expected, *(field for each in layout.undoings for field in each.values)}
        if case.terms.predicate == RECORD_DELETED and not layout.undoings:
            needed.add(REMOVED)
        is_sound = case.run.clocked and not write.lacking and not case.terms.relative
        return is_sound and needed <= (case.read.versioned or frozenset())

    def as_made(self, creations: list[Case], deletions: list[Case]) -> list[Payload]:
        """All records; those that a creation is about as that left them."""
        made = dict(self._now)
        deleted = {name for case in deletions if not case.planned.refused for name in self._ever(case.demand.where)}
        met: set[str] = set()
        for case in filter(self.covers, creations):
            links = (Pattern(link, self._layout.equality) for link in case.write.links)
            for name in {name: None for pattern in (case.demand.where, *links) for name in self._ever(pattern)}:
                now = self._now[name]
                if self._shows_its_making(name, case) and not (
                    IS_GONE in now and (name in deleted or case.terms.stays_ms)
                ):
                    record, holds = self._as_made(name, case)
                    made[name] = made[name] if name in met else record
                    met.update([name] if holds else ())
                    self.settled[case].update([name] if not (holds and case.terms.stays_ms) else ())
        return [*made.values(), *(each for each in self.records if ID not in each)]

    def rows_for(self, case: Case, rows: list[Row]) -> list[Row]:
        """The rows of an update or a deletion. `rows` are those that it would have with no history."""
        demand = case.demand
        given = Pattern(case.write.former, self._layout.equality) if case.write.former else demand.where
        by_id = {row.id: row for row in rows}
        moved = set(demand.context.unmoved)
        for name in self._ever(given) | {row.id: None for row in rows if row.id in self.versions}:
            if case.terms.predicate == RECORD_DELETED and IS_GONE in self._now[name]:
                continue
            is_sure, record = self._as_seen(name, case, given)
            if is_sure and record is None and (name not in by_id or case.is_about(by_id[name])):
                by_id.pop(name, None)
            elif record is not None:
                by_id[name] = Row(record, 0, demand.layout)
                (moved.discard if demand.where.matches(record) else moved.add)(name)
        left_scope = tuple(field for field in case.write.where if moved and field not in case.terms.written)
        case.learn(unmoved=tuple(sorted(moved)), left_scope=left_scope)
        return list(by_id.values())

    def _as_seen(self, name: str, case: Case, given: Pattern) -> tuple[bool, Payload | None]:
        """Whether the history settles it; and the version to judge, unless the record was not in scope."""
        demand, versions = case.demand, self.versions[name]
        start, end = case.planned.start, max(demand.contract.deadline_ms, case.planned.attempts[-1].end)
        first, last = bisect_left(versions, start, key=_time), bisect_right(versions, end + demand.skew_ms, key=_time)
        in_force = max(first - 1, 0)
        answered = bisect_right(versions, case.planned.attempts[-1].end + demand.skew_ms, key=_time)
        near = bisect_left(versions, start - demand.skew_ms - _SECOND_MS, key=_time)
        if not any(given.matches(versions[at]) for at in range(max(near - 1, 0), answered)):
            return True, None
        # A version that the call wrote tells more than an equal one that it found, and a later edit tells less.
        in_turn = (*range(first, answered), *range(in_force, first), *range(max(first, answered), last))
        landed = next((at for at in in_turn if self._holds(name, at, case)), None)
        if landed is not None and (landed >= first or not self._is_overwritten(versions, first, answered, case)):
            broken = self._first_breach(name, landed, case)
            self.settled[case].update([name] if broken is None else ())
            return True, self._version(name, landed if broken is None else broken, case, in_force)
        if any(self._holds(name, at, case) for at in range(near, in_force + 1 if landed is not None else in_force)):
            return False, None  # The clocks may be that far apart.
        self.settled[case].add(name)
        if first < len(versions) or IS_GONE in self._now[name]:
            case.learn(retry_bar="edited_since")
        is_written = first < last and given.matches(versions[first])
        return True, self._version(name, first if is_written else in_force, case, in_force)

    def _is_overwritten(self, versions: list[Payload], first: int, answered: int, case: Case) -> bool:
        """The record had the values already, and was given others while the call ran."""
        return any(not set(case.terms.written).isdisjoint(each[CHANGED]) for each in versions[first:answered])

    def _holds(self, name: str, at: int, case: Case) -> bool:
        demand, row = case.demand, Row(self.versions[name][at] | {ID: name}, 0, case.demand.layout)
        if case.terms.predicate == RECORD_DELETED:
            return demand.undone_at(row) < math.inf
        written = demand.expected.differences(row.values)
        return all(each.field not in case.terms.written for each in written) and not demand.is_marked_undone(row)

    def _first_breach(self, name: str, landed: int, case: Case) -> int | None:
        """The first version within `stays` that no longer has what the call wrote."""
        versions = self.versions[name]
        last = bisect_right(versions, case.demand.horizon_ms, key=_time) if case.terms.stays_ms else 0
        return next((at for at in range(landed + 1, last) if not self._holds(name, at, case)), None)

    def _version(self, name: str, at: int, case: Case, in_force: int) -> Payload:
        versions = self.versions[name]
        version, earlier = versions[at], versions[max(at - 1, 0)]
        record = {k: v for k, v in self._now[name].items() if k not in _TRANSIENT} | version
        record[UPDATED], record[IS_NEW] = min(version[UPDATED], case.demand.horizon_ms), False
        if at == in_force and version[UPDATED] < case.planned.start - case.demand.skew_ms - _SECOND_MS:
            del record[CHANGED]
        else:
            changed = {k: v for k, v in earlier.items() if k not in _TRANSIENT and v != version.get(k)}
            record[BEFORE] = changed | ({ACTOR: earlier.get(ACTOR)} if ACTOR in version else {})
        return record

    def _shows_its_making(self, name: str, case: Case) -> bool:
        """Some histories begin with a record's first edit."""
        first, made = self.versions[name][0][UPDATED], self._now[name].get(CREATED)
        slack_ms = case.demand.skew_ms + (self._layout.precision_ms or 1000)
        return type(made) is int and abs(first - made) <= slack_ms and first >= case.demand.since_ms - slack_ms

    def _as_made(self, name: str, case: Case) -> tuple[Payload, bool]:
        """The first version with the expected values, if one came in time, and else the first of all."""
        demand, versions, now = case.demand, self.versions[name], self._now[name]
        last = max(bisect_right(versions, demand.contract.deadline_ms + demand.skew_ms, key=_time), 1)
        landed = next((at for at in range(last) if demand.expected.matches(versions[at])), None)
        shown = landed or 0
        if landed is not None and case.terms.stays_ms:
            lasting = range(landed, bisect_right(versions, demand.horizon_ms, key=_time))
            breaches = (
                at for at in lasting if not (demand.expected.matches(versions[at]) or self._is_undone(name, at, case))
            )
            shown = next(breaches, landed)
        record = {k: v for k, v in now.items() if k not in _TRANSIENT} | versions[shown]
        record[UPDATED] = min(record[UPDATED], demand.horizon_ms)
        record |= {ACTOR: versions[0][ACTOR]} if ACTOR in versions[0] else {}
        del record[CHANGED]
        if REMOVED in now:
            record[REMOVED] = now[REMOVED]
        elif self._is_undone(name, len(versions) - 1, case) and not self._is_undone(name, shown, case):
            since = max(at for at in range(len(versions)) if not self._is_undone(name, at, case)) + 1
            record[REMOVED] = versions[since][UPDATED]
        return record, landed is not None

    def _is_undone(self, name: str, at: int, case: Case) -> bool:
        return any(each.matches(self.versions[name][at]) for each in case.demand.layout.undoings)

    def _ever(self, pattern: Pattern) -> dict[str, None]:
        """The records that have had these values in any version."""
        if (index := self._ever_having.get(pattern.shape)) is None:
            index = self._ever_having[pattern.shape] = defaultdict(dict)
            for name, versions in self.versions.items():
                for version in versions:
                    index[pattern.shape.key(self._now[name] | version)][name] = None
        return index.get(pattern.key, {})
