"""From a source's columns to the records that the engine judges."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import Any

from consequa_x.auditing.sources.clock import DAY_MS, Clock
from consequa_x.auditing.sources.columns import Columns, expected_in
from consequa_x.auditing.sources.grid import Cells, text_of
from consequa_x.auditing.sources.notation import DATES
from consequa_x.auditing.sources.table import Selection
from consequa_x.auditing.specs import SourceSpec, folded
from consequa_x.records import Payload
from consequa_x.verification.layout import ACTOR, CREATED, ID, REMOVED, UPDATED
from consequa_x.verification.values import Equality, loose_key

Rows = Sequence[int] | None
"""Positions in a grid. None means all of them."""


def take(cells: Cells, rows: Rows) -> Cells:
    return cells if rows is None else [cells[row] for row in rows]


class RecordMaker:
    """Chooses the rows that a selection wants, and makes records of them."""

    def __init__(self, spec: SourceSpec, selection: Selection) -> None:
        self.spec, self.selection = spec, selection
        self.clock = Clock(spec, selection.span_ms)

    def wanted(self, columns: Columns, text_booleans: bool) -> set[int]:
        """The rows that some action is about, and the agent's own from the time of the runs."""
        everything = range(columns.grid.size)
        equality = Equality(None, text_booleans, frozenset(self.caseless(columns)))
        rows = set(self._own_rows(columns))
        for names, lookups in self.selection.lookups.items():
            asked, found = [], []
            for name, values in zip(names, zip(*lookups, strict=True), strict=False):
                if not any(issubclass(kind, dict | list) for kind in set(map(type, values))):
                    key_of = equality.key_function(name)
                    asked.append(map(key_of, values))
                    found.append(map(key_of, self.values(columns, name, None)))
            if asked:
                keys = set(zip(*asked, strict=True))
                rows.update(compress(everything, map(keys.__contains__, zip(*found, strict=True))))
            elif lookups or not names:
                return set(everything)
        return rows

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
        if not (self.clock.zone and (expected := self._expected_times.get(name))):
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
        if not (span_ms and spec.own_actors and spec.created_at):
            return []
        rows = [row for row, actor in enumerate(self.actors(columns, None)) if actor in spec.own_actors]
        stamps = self.clock.stamps(take(columns[spec.created_at], rows), columns, spec.created_at)
        # A stamp may have been cut down to its day.
        start, end = span_ms[0] - spec.skew_ms - DAY_MS, span_ms[1] + spec.skew_ms
        return [row for row, stamp in zip(rows, stamps, strict=True) if type(stamp) is not int or start <= stamp <= end]

    @cached_property
    def _expected_times(self) -> dict[str, set[Any]]:
        return {
            name: set(map(loose_key, filter(DATES.is_plain, expected_in(name, self.selection))))
            for name in self.selection.columns
        }
