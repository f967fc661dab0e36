"""From a source's columns to the records that the engine judges."""

from collections.abc import Sequence
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from consequa_x.auditing.keys import NOBODY, Hasher, KeyIndex
from consequa_x.auditing.sources.clock import DAY_MS, Clock
from consequa_x.auditing.sources.columns import Columns, expected_in
from consequa_x.auditing.sources.grid import Cells, text_of
from consequa_x.auditing.sources.notation import DATES
from consequa_x.auditing.sources.table import Selection
from consequa_x.auditing.specs import SourceSpec, folded
from consequa_x.records import Payload
from consequa_x.verification.layout import ACTOR, CREATED, ID, REMOVED, RUN, UPDATED
from consequa_x.verification.values import loose_key

Rows = Sequence[int] | None
"""Positions in a grid. None means all of them."""


def take(cells: Cells, rows: Rows) -> Cells:
    return cells if rows is None else [cells[row] for row in rows]


class RecordMaker:
    """Chooses the rows that a selection wants, and makes records of them."""

    def __init__(self, spec: SourceSpec, selection: Selection) -> None:
        self.spec, self.selection = spec, selection
        self.clock = Clock(spec, selection.span_ms)
        self._times: dict[str, set[Any]] = {}

    @cached_property
    def index(self) -> KeyIndex:
        return self.selection.index or KeyIndex.of(Hasher(self.spec.name, self.clock.zone), self.selection.lookups)

    def wanted(self, columns: Columns) -> set[int]:
        """The rows that some action is about, and the agent's own from the time of the runs."""
        is_sought = (self.index.owners(columns.__getitem__, columns.grid.size) != NOBODY).any(axis=0)
        ids = self.ids(columns, None) if self.selection.ids else ()
        by_id = (row for row, name in enumerate(ids) if name in self.selection.ids)
        return {*np.flatnonzero(is_sought).tolist(), *self._own_rows(columns), *by_id}

    def caseless(self, columns: Columns) -> tuple[str, ...]:
        """The columns that are compared without case, as the contracts spell them."""
        collated = set(map(folded, columns.grid.caseless))
        named = (name for name in (*self.selection.columns, self.spec.actor) if name and folded(name) in collated)
        return tuple(dict.fromkeys([*self.spec.ignore_case, *named]))

    def records(self, columns: Columns, rows: Rows) -> list[Payload]:
        spec = self.spec
        fields = {name: self.values(columns, name, rows) for name in self.selection.columns}
        added = {ID: self.ids(columns, rows)}
        for field, name in (CREATED, spec.created_at), (UPDATED, spec.updated_at), (REMOVED, spec.removed_at):
            if name:
                added[field] = self.clock.stamps(take(columns[name], rows), columns, name)
        if spec.actor:
            added[ACTOR] = self.actors(columns, rows)
        if spec.per_run:
            added[RUN] = list(map(text_of, take(columns[spec.per_run], rows)))
        patchy = {field: cells for field, cells in added.items() if None in cells}
        fields |= {field: cells for field, cells in added.items() if field not in patchy}
        names = tuple(fields)
        records = [dict(zip(names, row)) for row in zip(*fields.values())] if names else [{} for _ in added[ID]]  # noqa: B905
        for field, cells in patchy.items():
            for record, cell in zip(records, cells, strict=True):
                if cell is not None:
                    record[field] = cell
        return records

    def values(self, columns: Columns, name: str, rows: Rows) -> Cells:
        """A column's cells. A time has its zone, or lacks it, as the action that expects it does."""
        cells = take(columns[name], rows)
        if not (self.clock.zone and (expected := self._expected_times(name, cells))):
            return cells

        def as_expected(cell: Any) -> Any:
            twin = self.clock.twin_of(cell)
            return twin if twin and loose_key(twin) in expected and loose_key(cell) not in expected else cell

        return list(map(as_expected, cells))

    def ids(self, columns: Columns, rows: Rows) -> Cells:
        parts = [list(map(text_of, take(columns[name], rows))) for name in self.spec.id]
        if len(parts) == 1:
            return parts[0]
        return [None if None in each else "/".join(each) for each in zip(*parts, strict=True)]

    def actors(self, columns: Columns, rows: Rows) -> Cells:
        name = self.spec.actor or ""
        actors = list(map(text_of, take(columns[name], rows)))
        if name not in self.caseless(columns):
            return actors
        own = {actor.casefold(): actor for actor in self.spec.own_actors}
        return [actor and own.get(actor.casefold(), actor) for actor in actors]

    def _own_rows(self, columns: Columns) -> list[int]:
        spec, span_ms = self.spec, self.selection.span_ms
        if not (span_ms and spec.watched_stamps) or spec.before is not None:
            return []
        rows = None
        if not spec.only_writer:
            rows = [row for row, actor in enumerate(self.actors(columns, None)) if actor in spec.own_actors]
        # A stamp may have been cut down to its day.
        start, end = span_ms[0] - spec.skew_ms - DAY_MS, span_ms[1] + spec.skew_ms
        return [
            row
            for name in spec.watched_stamps
            for row, stamp in zip(
                rows or count(), self.clock.stamps(take(columns[name], rows), columns, name), strict=False
            )
            if type(stamp) is int and start <= stamp <= end
        ]

    def _expected_times(self, name: str, cells: Cells) -> set[Any]:
        if name not in self._times:
            if not any(type(cell) is str and cell[4:5] == "-" and DATES.is_plain(cell) for cell in cells):
                return set()
            self._times[name] = set(map(loose_key, filter(DATES.is_plain, expected_in(name, self.selection))))
        return self._times[name]
