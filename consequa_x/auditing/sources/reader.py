"""One source, read once for the rows that calls name, and perhaps once more as a whole."""

import time
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from consequa_x.auditing.keys import Hashes, hashes_of
from consequa_x.auditing.sources.changes import records_with_changes
from consequa_x.auditing.sources.clock import precision_of
from consequa_x.auditing.sources.columns import Columns, named_columns
from consequa_x.auditing.sources.databases import read_database, scan_database
from consequa_x.auditing.sources.files import read_export
from consequa_x.auditing.sources.grid import Grid
from consequa_x.auditing.sources.history import HistoryReader
from consequa_x.auditing.sources.records import RecordMaker
from consequa_x.auditing.sources.standins import read_stand_in
from consequa_x.auditing.sources.table import InMemorySource, Selection, Traits
from consequa_x.auditing.specs import AFTER_RUNS, SourceSpec, folded
from consequa_x.errors import ContractError
from consequa_x.records import Payload
from consequa_x.verification.layout import ID

_MEND_IDS = "As `id`, give the column or columns that tell rows apart, or remove rows that were exported twice."


class SourceReader:
    """A database is streamed. A file, rows from Python, and anything with a `before` are held in memory."""

    def __init__(self, spec: SourceSpec, selection: Selection, given: "InMemorySource | None" = None) -> None:
        self.spec, self.selection, self._given = spec, selection, given
        self.maker = RecordMaker(spec, selection)
        # Taken first: what is committed while the read runs may be missing from it.
        as_of_ms: int | None = time.time_ns() // 1_000_000 - spec.lag_ms
        if spec.as_of:
            as_of_ms = None if spec.as_of == AFTER_RUNS else self.maker.clock.as_of_ms(spec.as_of) - spec.lag_ms
        self.traits = Traits(as_of_ms=as_of_ms)
        """Complete once `records` has run to its end."""
        self._is_streamed = given is None and bool(spec.sql) and spec.before is None
        self._held: tuple[Columns, Columns | None] | None = None
        self._names: Sequence[str] = ()
        self._grains: set[int] = set()

    def records(self) -> Iterator[list[Payload]]:
        """The rows that can matter, in batches: the selected columns, and the @ fields of verification.layout."""
        yield from [self._with_history(self.spec.history)] if self.spec.history else self._current()
        self.traits.spellings = _spellings(self.selection)

    def _with_history(self, spec: SourceSpec) -> list[Payload]:
        selection, history = self.selection, HistoryReader(self.spec, spec, self.selection)
        ids = history.recently_changed()
        selection.ids, selection.is_whole = set(ids), True
        selection.lookups.setdefault(self.spec.id, []).extend(ids.values())
        added = {name: self.spec.at("id") for name in self.spec.id}
        selection.columns = added | selection.columns
        records = [record for batch in self._current() for record in batch]
        ids |= {each[ID]: tuple(each[name] for name in self.spec.id) for each in records if ID in each}
        records = history.with_versions(records, ids, self._names)
        self.traits.versioned = frozenset(history.versioned)
        return records

    def _current(self) -> Iterator[list[Payload]]:
        if self._is_streamed:
            yield from self._streamed()
            return
        now, before = self._whole()
        self._note(now)
        if before:
            self._require_unique_ids(before, "before")
        self._require_unique_ids(now, "id")
        maker = self.maker
        yield records_with_changes(maker, now, before) if before else maker.records(now, sorted(maker.wanted(now)))

    def scan(self, made_since_ms: int | None) -> Iterator[Columns]:
        """Every column of every row, in batches. A database may leave out rows that were made before that time."""
        if self._is_streamed:
            return (Columns(grid, self.spec, self.selection) for grid in scan_database(self.spec, made_since_ms))
        return iter(self._whole()[:1])

    def before_and_after(self) -> tuple[Columns, Columns] | None:
        """None unless there is an export from before the runs."""
        after, before = self._whole() if self.spec.before is not None else (None, None)
        return (before, after) if before and after else None

    def _streamed(self) -> Iterator[list[Payload]]:
        seen: list[Hashes] = []
        for grid, is_narrowed in read_database(self.spec, self.selection):
            columns = Columns(grid, self.spec, self.selection)
            self._note(columns)
            if not seen:
                _require(
                    {name: at for name, at in named_columns(self.spec, self.selection).items() if "." in name}, columns
                )
            records = self.maker.records(columns, None if is_narrowed else sorted(self.maker.wanted(columns)))
            ids = [record[ID] for record in records if ID in record]
            if len(set(ids)) < len(ids):
                self._require_unique_ids(columns, "id")
            seen.append(hashes_of(ids))
            yield records
        if len(seen) > 1 and ((hashes := np.sort(np.concatenate(seen)))[1:] == hashes[:-1]).any():
            raise ContractError(f"{self.spec.at('id')}: several rows have one {'/'.join(self.spec.id)}. {_MEND_IDS}")

    def _whole(self) -> tuple[Columns, Columns | None]:
        if self._held is None:
            spec, named = self.spec, named_columns(self.spec, self.selection)
            now = Columns(self._grid(named), spec, self.selection)
            before = None if spec.before is None else Columns(self._earlier_grid(named), spec, self.selection)
            _require(named, *filter(None, (now, before)))
            self._held = now, before
        return self._held

    def _earlier_grid(self, named: Collection[str]) -> Grid:
        if isinstance(self.spec.before, list):
            return read_stand_in(f"the earlier rows of {self.spec.name}", self.spec.before)
        return read_export(self.spec, "before", named)

    def _grid(self, named: Collection[str]) -> Grid:
        spec = self.spec
        if self._given is not None:
            return read_stand_in(f"the stand-in for {spec.name}", self._given)
        if spec.sql:
            [(grid, _)] = read_database(spec, self.selection)
            return grid
        if spec.file:
            return read_export(spec, "file", named)
        raise ContractError(
            f"{spec.at()}: nothing says where the rows are. Add `sql` or `file`, or give '{spec.name}' from Python."
        )

    def _note(self, columns: Columns) -> None:
        traits, grid, created_at = self.traits, columns.grid, self.spec.created_at
        if traits.as_of_ms is not None and grid.as_of_ms is not None:
            traits.as_of_ms = min(traits.as_of_ms, grid.as_of_ms)
        self._names = grid.names
        traits.text_booleans, traits.typed_text = grid.text_booleans, not grid.is_sheet
        traits.ignore_case = self.maker.caseless(columns)
        if created_at and grid.size:
            self._grains.add(precision_of(columns[created_at]) or 0)
            traits.precision_ms = min(self._grains) or None

    def _require_unique_ids(self, columns: Columns, key: str) -> None:
        """Two rows under one id would be read as one. Only the pages of a listing may overlap, if they agree."""
        ids = self.maker.ids(columns, None)
        if len(set(ids)) == len(ids):
            return
        grid, first_row = columns.grid, {name: row for row, name in reversed(list(enumerate(ids)))}
        for row, name in enumerate(ids):
            if name is None or (first := first_row[name]) == row:
                continue
            cells = map(grid.column, range(len(grid.names)))
            if self._given is None or key != "id" or any(each[first] != each[row] for each in cells):
                column = "/".join(self.spec.id)
                raise ContractError(
                    f"{self.spec.at(key)}: {grid.origin} has several rows with {column} {name}. {_MEND_IDS}"
                )


def _spellings(selection: Selection) -> dict[str, str | None]:
    """Of several names for one column, that of the contracts stands, or else the first."""
    standing: dict[str, str] = {}
    for name in selection.columns:
        standing.setdefault(name if "." in name else folded(name), name)
    found = {name: standing.get(name if "." in name else folded(name)) for name in selection.call_named}
    return {name: its for name, its in found.items() if its != name}


def _require(named: dict[str, str], *exports: Columns) -> None:
    """Every export needs every column, except that objects leave out a value that none of them has yet."""
    for name, place in named.items():
        for columns in exports:
            elsewhere = name not in columns.spec.id and any(name in other for other in exports)
            if name in columns or not columns.grid.sparse or (columns.grid.size and not elsewhere):
                columns.require(name, place)
