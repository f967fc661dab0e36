"""What a table shows by itself: its id, its times and how its cells are written."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

from consequa_x.auditing.drafting.finding import Found, may_identify
from consequa_x.auditing.drafting.guesses import Entry, Guess
from consequa_x.auditing.drafting.tools import Usage, to_the_day
from consequa_x.auditing.drafting.words import TIME, TIME_ROLES, affinity, mentions, words_of
from consequa_x.auditing.sources import Selection
from consequa_x.auditing.sources.changes import records_with_changes
from consequa_x.auditing.sources.clock import Clock, unit_of
from consequa_x.auditing.sources.columns import AmbiguityError, Columns
from consequa_x.auditing.sources.databases.base import BATCH_ROWS
from consequa_x.auditing.sources.grid import Cells, positions_of
from consequa_x.auditing.sources.records import RecordMaker
from consequa_x.auditing.specs import SourceSpec
from consequa_x.errors import ConsequaError
from consequa_x.records import Payload
from consequa_x.support.documents import Document
from consequa_x.verification.values import Equality, loose_key

_CONVENTIONS = {"date_order": ("dmy", "mdy"), "decimal": (".", ",")}
_ID_CANDIDATES = 8


class Survey:
    """One table's rows, indexed on demand, and the guesses that do not depend on any tool."""

    def __init__(self, found: Found, usage: Usage, identifiers: list[Any]) -> None:
        self.name, self.has_before = found.name, found.before is not None
        self.equality = Equality(None, found.grid.text_booleans)
        self.key_of = self.equality.key_function("")
        self.settings: Entry = dict(found.settings)
        self._found = found
        self._spec = SourceSpec(name=found.name, document=Document("", {}), folder=Path(), id=(), skew_ms=0)
        self._indexes: dict[str, dict[Hashable, list[Payload]]] = {}

        self._settle_conventions(usage)
        cells = Columns(found.grid, self._spec, Selection())
        self.columns = [name for name in found.grid.names if self._is_usable(name, cells)]
        self.id_is_declared = bool(found.primary_key) and set(found.primary_key) <= set(self.columns)
        self.id = found.primary_key if self.id_is_declared else self._unique_columns(cells)
        self.rows = self._read_rows(identifiers) if self.id else []
        self.stamps: dict[str, dict[int, int]] = {}
        """For each column of times, by the `id()` of a row, its time. One with no zone is taken as UTC."""
        self.units: dict[str, str | None] = {}
        for name in self.columns:
            self._read_times(name)

    def index(self, column: str) -> dict[Hashable, list[Payload]]:
        if column not in self._indexes:
            index = defaultdict(list)
            for row in self.rows:
                if row[column] is not None:
                    index[self.key_of(row[column])].append(row)
            self._indexes[column] = dict(index)
        return self._indexes[column]

    def role_of(self, column: str) -> str | None:
        """What a column's name says of the times in it."""
        role = next((role for role, words in TIME_ROLES.items() if mentions(column, words)), None)
        is_past = any(word.endswith("ed") or word == "delete" for word in words_of(column))
        return None if role == "removed_at" and not is_past else role  # A `release_date` removes nothing.

    def lacks_zone(self, column: str) -> bool:
        """Are these times written with no zone? An empty column's may be."""
        strict = Clock(replace(self._spec, time_unit=self.units[column]), None)
        cells = self._time_cells(column)
        try:
            strict.stamps(cells, Columns(self._found.grid, self._spec, Selection()), column)
        except ConsequaError:
            return True
        return not any(cells)

    def _settle_conventions(self, usage: Usage) -> None:
        """Where a file reads two ways, choose the way that gives more of the logs' values and days."""
        settled: dict[str, Any] = {setting: options[0] for setting, options in _CONVENTIONS.items()}
        for setting, options in _CONVENTIONS.items():
            try:
                self._all_cells(settled | {setting: None})
            except AmbiguityError:
                scores = {
                    option: sum(
                        to_the_day(cell) in usage.logged for cell in self._all_cells(settled | {setting: option})
                    )
                    for option in options
                }
                best = max(scores, key=scores.__getitem__)
                why = "it fits the logs better" if len(set(scores.values())) > 1 else "nothing shows which is meant"
                self.settings[setting] = Guess(best, f"the file reads two ways, and {why}")
                self._spec = replace(self._spec, **{setting: best})  # type: ignore[arg-type]

    def _all_cells(self, conventions: dict[str, Any]) -> list[Any]:
        cells: list[Any] = []
        for grid in filter(None, (self._found.grid, self._found.before)):
            columns = Columns(grid, replace(self._spec, **conventions), Selection())
            for name in grid.names if grid.is_sheet else ():
                try:
                    cells += columns[name][:BATCH_ROWS]
                except AmbiguityError:
                    raise
                except ConsequaError:
                    continue  # The column is mangled, or rules this convention out.
        return cells

    def _is_usable(self, name: str, cells: Columns) -> bool:
        """Could a contract name this column without an error?"""
        grids = [grid for grid in (self._found.grid, self._found.before) if grid and not grid.sparse]
        if not name or name.startswith("@") or any(len(positions_of(name, grid.names)) != 1 for grid in grids):
            return False
        try:
            cells[name]
        except ConsequaError:
            return False
        return True

    def _unique_columns(self, cells: Columns) -> list[str]:
        """The fewest columns that tell all rows apart, led by the one that is named like the table's id."""
        flat = [name for name in self.columns if all(type(cell) in (str, int, float) for cell in cells[name])]
        ranked = sorted(flat, key=lambda name: (-affinity("id", name, self.name), not may_identify(name)))
        candidates = ranked[:_ID_CANDIDATES]
        sets = [list(names) for size in (1, 2, 3) for names in combinations(candidates, size)]
        leader = candidates[0] if candidates and affinity("id", candidates[0], self.name) == 2 else None
        sets.sort(key=lambda names: (leader not in names, not all(map(may_identify, names))))
        for names in sets:
            if len(set(zip(*(cells[name] for name in names), strict=True))) == cells.grid.size:
                return sorted(names, key=self.columns.index)
        return candidates or self.columns[:1]

    def _read_rows(self, identifiers: list[Any]) -> list[Payload]:
        found, spec = self._found, replace(self._spec, id=tuple(self.id))
        selection = Selection(columns=dict.fromkeys(self.columns, ""), lookups={(): []})
        if found.grid.size > 2 * BATCH_ROWS or (found.before and found.before.size > BATCH_ROWS):
            searched = [name for name in self.columns if name in self.id or may_identify(name)]
            selection.lookups = {(name,): [(value,) for value in identifiers] for name in searched}
        maker, now = RecordMaker(spec, selection), Columns(found.grid, spec, selection)
        if found.before:
            return records_with_changes(maker, now, Columns(found.before, spec, selection))
        return maker.records(now, sorted(maker.wanted(now)))

    def _time_cells(self, column: str) -> Cells:
        return [row[column] for row in self.rows]

    def _read_times(self, column: str) -> None:
        cells = self._time_cells(column)
        filled: Sequence[Any] = [cell for cell in cells if cell not in (None, 0, "0")]
        named_like_a_time = mentions(column, TIME) or self.role_of(column) is not None
        first = loose_key(filled[0]) if filled else None
        unit = unit_of(first) if isinstance(first, int | float) and named_like_a_time else None
        if not filled and not (mentions(column, TIME) and self.role_of(column)):
            return
        spec = replace(self._spec, timezone="UTC", time_unit=unit)
        try:
            stamps = Clock(spec, None).stamps(cells, Columns(self._found.grid, spec, Selection()), column)
        except ConsequaError:
            return
        times = {id(row): stamp for row, stamp in zip(self.rows, stamps, strict=True) if type(stamp) is int}
        if len(times) >= 0.9 * (len(stamps) - stamps.count(None)):
            self.stamps[column], self.units[column] = times, unit
