"""What a table shows by itself: its rows before and after the runs, its id and its times."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import combinations, islice
from pathlib import Path
from typing import Any, NamedTuple

from consequa_x.auditing.drafting.finding import Found, telling_rows
from consequa_x.auditing.drafting.guesses import Entry, Guess
from consequa_x.auditing.drafting.usage import Logged, Usage
from consequa_x.auditing.drafting.values import MOST, NEARLY_ALL, key_of, number_in, unpacked
from consequa_x.auditing.drafting.words import TIME, TIME_ROLES, affinity, may_identify, mentions, words_of
from consequa_x.auditing.sources import Selection
from consequa_x.auditing.sources.clock import DAY_MS, PER_SECOND, Clock, unit_of
from consequa_x.auditing.sources.columns import AmbiguityError, Columns
from consequa_x.auditing.sources.databases.base import BATCH_ROWS
from consequa_x.auditing.sources.grid import Cells, Grid, positions_of
from consequa_x.auditing.sources.notation import DATES
from consequa_x.auditing.specs import SourceSpec
from consequa_x.errors import ConsequaError
from consequa_x.records import Payload
from consequa_x.support.documents import Document
from consequa_x.verification.values import items_in

_CONVENTIONS = {"date_order": ("dmy", "mdy"), "decimal": (".", ",")}
_ID_CANDIDATES = 8
_PROBED_CELLS = 300
_JOINT = re.compile(r"[,;|\n]")
_JSON_DEPTH = 3
_MOST_JSON_PATHS = 60
_NEAR_THE_RUNS_MS = 400 * DAY_MS


class Slot(NamedTuple):
    """Where a row holds a value: a column, an item of its list, or one key of such an item."""

    column: str
    in_list: bool = False
    item_key: str | None = None


@dataclass(eq=False)
class Row:
    """One record. Its cells include those inside JSON columns, under names such as `payload.to`."""

    id: Hashable
    """Unique among all tables."""
    now: Payload
    was: Payload | None = None
    """None if it is new, or nothing shows what it was."""
    is_new: bool = False
    is_gone: bool = False
    """Then `now` is what it was."""
    stamps: dict[str, int] = field(default_factory=dict)
    """Its times, in milliseconds. One with no zone is taken as UTC."""

    def changed(self, column: str) -> bool | None:
        if self.was is None:
            return None
        old, new = self.was.get(column), self.now.get(column)
        return old != new and key_of(old) != key_of(new)

    @cached_property
    def changes(self) -> list[str]:
        was = self.was
        return [] if was is None or was == self.now else [name for name in self.now | was if self.changed(name)]

    @cached_property
    def slots(self) -> dict[Hashable, list[Slot]]:
        return slots_in(self.now)


def slots_in(cells: Payload) -> dict[Hashable, list[Slot]]:
    """By the key of each value, where it is."""
    slots: dict[Hashable, list[Slot]] = defaultdict(list)
    for column, cell in cells.items():
        if type(cell) is list:
            for item in cell:
                for name, value in item.items() if type(item) is dict else [(None, item)]:
                    slots[key_of(value)].append(Slot(column, True, name))
        elif cell is not None and type(cell) is not dict:
            slots[key_of(cell)].append(Slot(column))
    return dict(slots)


class Table:
    """The rows that the studied calls may be about, and enough others to compare them with."""

    def __init__(self, found: Found, usage: Usage) -> None:
        self.name, self.found, self.settings = found.name, found, dict(found.settings)
        self.has_before = found.before is not None
        self.versions: dict[Hashable, list[tuple[int, Payload]]] = {}
        """By row, what a history table has of it, in the order of time."""
        self.history: Entry = {}
        self.history_actors: Guess | None = None
        self.history_lags_ms: dict[Logged, int] = {}
        """How long after each call its version came."""
        self.history_columns: set[str] = set()
        self._spec = SourceSpec(name=found.name, document=Document("", {}), folder=Path(), id=(), skew_ms=0)
        self._indexes: dict[str, dict[Hashable, list[Row]]] = {}

        self._settle_conventions(usage)
        sides = [Columns(grid, self._spec, Selection()) for grid in (found.grid, found.before) if grid]
        names = [name for side in sides for name in side.grid.names if side is sides[0] or found.grid.sparse]
        self.own_columns = [name for name in dict.fromkeys(names) if _is_usable(name, sides)]
        self.run_column = self._run_column(sides, usage)
        """The column that holds the id of a run."""
        self.id_is_declared = bool(found.primary_key) and set(found.primary_key) <= set(self.own_columns)
        self.id = found.primary_key if self.id_is_declared else self._unique_columns(sides)
        self.world = self.run_column if self._has_worlds(sides) else None
        """The same, if each run has rows of its own."""
        self.is_per_run = bool(self.world)
        """False once it is clear that the tools change more in a world than their entries say."""
        if self.world:
            self.id = [name for name in self.id if name != self.world] or self.id
        self._tops = {name: name for name in self.own_columns}
        self.rows = self._read_rows(sides, usage) if self.id else []
        self.columns = list(self._tops)
        self.units: dict[str, str | None] = {}
        """The columns of times, each with its `time_unit`."""
        for name in self.own_columns:
            self._read_times(name, usage)

    @property
    def shows_changes(self) -> bool:
        return self.has_before or bool(self.versions)

    def top(self, column: str) -> str:
        """The table's own column, for a path into it."""
        return self._tops.get(column, column)

    def index(self, column: str) -> dict[Hashable, list[Row]]:
        """The rows that have or had each value."""
        if column not in self._indexes:
            index = defaultdict(list)
            for row in self.rows:
                cell = row.now.get(column)
                if cell is not None and type(cell) not in (list, dict):
                    index[key_of(cell)].append(row)
                if row.was and column in row.changes and type(old := row.was.get(column)) in (str, int):
                    index[key_of(old)].append(row)
            self._indexes[column] = dict(index)
        return self._indexes[column]

    @cached_property
    def by_world(self) -> dict[Hashable, list[Row]]:
        return self.index(self.world) if self.world else {}

    def cells(self, column: str) -> list[Any]:
        """Those that are filled."""
        return [cell for row in self.rows if (cell := row.now.get(column)) is not None]

    @cached_property
    def list_columns(self) -> list[str]:
        return [name for name in self.columns if any(type(row.now.get(name)) is list for row in self.rows)]

    @cached_property
    def joined_columns(self) -> list[str]:
        """Those that keep a list as text, as in `red, large`: each item of some such cell is in another cell too."""
        joined = []
        for name in (each for each in self.columns if each not in (*self.id, *self.units, *self.list_columns)):
            cells = (side.get(name) for row in self.rows for side in (row.now, row.was or {}))
            texts = dict.fromkeys(cell for cell in cells if type(cell) is str)
            lists = [set(items_in(text)) - {text} for text in islice(filter(_JOINT.search, texts), _PROBED_CELLS)]
            counts = Counter(item for its in lists for item in its)
            if any(len(its) > 1 and all(counts[item] > 1 or item in texts for item in its) for its in lists):
                joined.append(name)
        return joined

    def role_of(self, column: str) -> str | None:
        """What a column's name says of the times in it."""
        role = next((role for role, words in TIME_ROLES.items() if mentions(column, words)), None)
        is_past = any(word.endswith("ed") or word == "delete" for word in words_of(column))
        return None if role == "removed_at" and not is_past else role  # A `release_date` removes nothing.

    def is_always_stamped(self, column: str) -> bool:
        return all(column in row.stamps for row in self.rows)

    def lacks_zone(self, column: str) -> bool:
        """Are these times written with no zone? An empty column's may be."""
        cells: Cells = list(islice((row.now[column] for row in self.rows if column in row.stamps), 20))
        strict = Clock(replace(self._spec, time_unit=self.units[column]), None)
        cells = Columns(_grid_of(column, cells), replace(self._spec, created_at=column), Selection())[column]
        try:
            strict.stamps(cells, Columns(self.found.grid, self._spec, Selection()), column)
        except ConsequaError:
            return True
        return not any(cells)

    def _settle_conventions(self, usage: Usage) -> None:
        """Where a file reads two ways, choose the way that gives more of the logs' values and days."""
        settled: dict[str, Any] = {setting: options[0] for setting, options in _CONVENTIONS.items()}
        for setting, options in _CONVENTIONS.items():
            try:
                self._sheet_cells(settled | {setting: None})
            except AmbiguityError:
                logged = _logged_to_the_day(usage)
                scores = {
                    option: sum(_to_the_day(cell) in logged for cell in self._sheet_cells(settled | {setting: option}))
                    for option in options
                }
                best = max(scores, key=scores.__getitem__)
                why = "it fits the logs better" if len(set(scores.values())) > 1 else "nothing shows which is meant"
                self.settings[setting] = Guess(best, f"the file reads two ways, and {why}")
                self._spec = replace(self._spec, **{setting: best})  # type: ignore[arg-type]

    def _sheet_cells(self, conventions: dict[str, Any]) -> list[Any]:
        cells: list[Any] = []
        for grid in filter(None, (self.found.grid, self.found.before)):
            columns = Columns(grid, replace(self._spec, **conventions), Selection())
            for name in grid.names if grid.is_sheet else ():
                try:
                    cells += columns[name][:BATCH_ROWS]
                except AmbiguityError:
                    raise
                except ConsequaError:
                    continue  # The column is mangled, or rules this convention out.
        return cells

    def _run_column(self, sides: list[Columns], usage: Usage) -> str | None:
        for name in self.own_columns:
            some = (cell for side in sides for cell in side[name][-_PROBED_CELLS:] if type(cell) in (str, int))
            if usage.run_ids.isdisjoint(map(key_of, some)):
                continue
            cells = [cell for side in sides for cell in side[name] if type(cell) in (str, int)]
            # Runs that are numbered would fit any column of numbers.
            if cells and (number_in(cells[0]) is None or "run" in words_of(name) or name not in self.own_columns[1:]):
                keys = set(map(key_of, set(cells)))
                shared = len(keys & usage.run_ids)
                if shared > MOST * min(len(keys), len(usage.run_ids)) and (
                    number_in(cells[0]) is None or (len(keys) < len(cells) / len(sides) and shared == len(keys))
                ):
                    return name
        return None

    def _has_worlds(self, sides: list[Columns]) -> bool:
        """A row that bears a run's id before the run, or that only this id tells from another, is in its world."""
        name = self.run_column
        return name is not None and ((name in self.id and len(self.id) > 1) or any(any(s[name]) for s in sides[1:]))

    def _unique_columns(self, sides: list[Columns]) -> list[str]:
        """The fewest columns that tell all rows apart, led by the one that is named like the table's id."""
        kinds = {name: set().union(*(map(type, side[name]) for side in sides)) for name in self.own_columns}
        flat = [name for name, its in kinds.items() if its <= {str, int, float} and name != self.run_column]
        ranked = sorted(flat, key=lambda name: (-affinity("id", name, self.name), not may_identify(name)))
        candidates = ranked[:_ID_CANDIDATES]
        named = bool(candidates) and affinity("id", candidates[0], self.name) == 2
        # Text and amounts may be unique by chance, so two leading columns come before a later one.
        leaders = candidates[:1] if named else flat[:1]
        sets = [list(names) for size in (1, 2, 3) for names in combinations(candidates, size)]
        sets = [each for names in sets for each in ([names, [self.run_column, *names]] if self.run_column else [names])]

        def rank(names: list[str]) -> tuple[bool, ...]:
            own = [name for name in names if name != self.run_column]
            is_led = set(leaders) <= set(own)
            return named and not is_led, not (own == leaders or all(map(may_identify, own))), not is_led

        unique = (names for names in sorted(sets, key=rank) if all(_tell_apart(names, side) for side in sides))
        first = next(unique, None)
        if first and len(sides) > 1 and not named and first != leaders:
            # A column that the runs changed would make one row seem gone and another new.
            first = max([first, *unique], key=lambda names: len(_ids(names, sides[0]) & _ids(names, sides[1])))
        return sorted(first, key=self.own_columns.index) if first else candidates or self.own_columns[:1]

    def _read_rows(self, sides: list[Columns], usage: Usage) -> list[Row]:
        names, identifying = self.own_columns, list(dict.fromkeys([*filter(None, [self.world]), *self.id]))
        columns = [[side[name] for name in names] for side in sides]
        chosen = [telling_rows(its, side.grid.size, usage) for its, side in zip(columns, sides, strict=True)]
        if len(sides) == 1:
            cells = [self._cells(columns[0], at) for at in chosen[0]]
            return [Row((self.name, *(key_of(each[name]) for name in identifying)), each) for each in cells]
        ids = [list(zip(*(map(key_of, side[name]) for name in identifying), strict=True)) for side in sides]
        now_at, was_at = ({identity: at for at, identity in enumerate(its)} for its in ids)
        rows = []
        for identity in dict.fromkeys(its[at] for its, some in zip(ids, chosen, strict=True) for at in some):
            was = self._cells(columns[1], was_at[identity]) if identity in was_at else None
            now = self._cells(columns[0], now_at[identity]) if identity in now_at else None
            rows.append(Row((self.name, *identity), now or was or {}, was, is_new=was is None, is_gone=now is None))
        return rows

    def _cells(self, columns: list[Cells], at: int) -> Payload:
        cells = {name: column[at] for name, column in zip(self.own_columns, columns, strict=True)}
        for name, cell in list(cells.items()):
            if type(cell) is dict or (type(cell) is str and cell[:1] in "[{"):
                cells[name] = cell = unpacked(cell)
                for path, inner in _json_paths(name, cell):
                    has_room = len(self._tops) < len(self.own_columns) + _MOST_JSON_PATHS
                    if path not in cells and (path in self._tops or has_room):
                        cells[path], self._tops[path] = inner, name
        return cells

    def _read_times(self, column: str, usage: Usage) -> None:
        cells = [row.now[column] for row in self.rows]
        first = next((cell for cell in cells if cell not in (None, 0, "0")), None)
        is_named = mentions(column, TIME) or self.role_of(column) is not None
        unit = None
        if first is None:
            if not (mentions(column, TIME) and self.role_of(column)):
                return
        elif (number := number_in(first)) is not None:
            unit, span = unit_of(number), usage.span_ms
            is_near = unit and span and abs(number * 1000 / PER_SECOND[unit] - span[0]) < _NEAR_THE_RUNS_MS
            if not (unit and (is_named or is_near)) or column in self.id:
                return
        elif type(first) is not str or not (DATES.is_plain(first) or DATES.readings(first)):
            return
        spec = replace(self._spec, timezone="UTC", time_unit=unit, created_at=column)
        try:
            if type(first) is str and not unit and not DATES.is_plain(first):
                cells = Columns(_grid_of(column, cells), spec, Selection())[column]  # type: ignore[assignment]
            stamps = Clock(spec, None).stamps(cells, Columns(self.found.grid, spec, Selection()), column)
        except ConsequaError:
            return
        if Counter(map(type, stamps))[int] >= NEARLY_ALL * (len(stamps) - stamps.count(None)):
            self.units[column] = unit
            for row, stamp in zip(self.rows, stamps, strict=True):
                if type(stamp) is int:
                    row.stamps[column] = stamp


def _grid_of(name: str, cells: Cells) -> Grid:
    return Grid(origin=name, names=[name], size=len(cells), column=lambda _: cells)


def _is_usable(name: str, sides: list[Columns]) -> bool:
    """Could a contract name this column without an error?"""
    grids = [side.grid for side in sides if not side.grid.sparse]
    if not name or name[0] in "@$" or any(len(positions_of(name, grid.names)) != 1 for grid in grids):
        return False
    try:
        for side in sides:
            side[name]
    except ConsequaError:
        return False
    return True


def _ids(names: Sequence[str], side: Columns) -> set[tuple[Any, ...]]:
    return set(zip(*(map(str, side[name]) for name in names), strict=True))


def _tell_apart(names: Sequence[str], side: Columns) -> bool:
    return len(_ids(names, side)) == side.grid.size


def _json_paths(path: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    for key, item in value.items() if type(value) is dict and depth < _JSON_DEPTH else ():
        if key and "." not in key:
            yield f"{path}.{key}", None if item == "" else item
            yield from _json_paths(f"{path}.{key}", item, depth + 1)


def _to_the_day(value: Any) -> Hashable:
    key = key_of(value)
    return str(key.date()) if isinstance(key, datetime) else key


def _logged_to_the_day(usage: Usage) -> set[Hashable]:
    calls = [each for tool in usage.tools.values() for each in tool.studied]
    days = {str(datetime.fromtimestamp(ms / 1000, UTC).date()) for each in calls if (ms := each.call.started_ms)}
    return {_to_the_day(value) for each in calls for value in each.values.values()} | days
