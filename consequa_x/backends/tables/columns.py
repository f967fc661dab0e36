"""One batch of a table, with its columns brought into the order of `MappedRow`.

Times, numbers and column names are read by the code that reads a system of record, so a table of calls may be spelt
in all the ways that an export may.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from consequa_x.auditing.sources import Selection
from consequa_x.auditing.sources.clock import Clock, precision_of, unit_of
from consequa_x.auditing.sources.columns import Columns
from consequa_x.auditing.sources.grid import Cells, Grid, position_of, positions_of, text_of
from consequa_x.auditing.specs import SourceSpec, folded
from consequa_x.backends.tables.identities import Identities
from consequa_x.backends.tables.mapping import KEY, LogTable
from consequa_x.backends.tables.outcomes import SUCCESS_FLAGS, error_in, shows_failure, status_in
from consequa_x.errors import ValidationError
from consequa_x.logs.formats.tables import MappedRow
from consequa_x.support.lenient import as_text, parsed

_DURATIONS = {"duration_ms": 1, "duration_s": 1000}
_ONE_COLUMN = ("run", "tool", "arguments", "result", "time", "ended", "call_id", "status", "error", *_DURATIONS)
_SAID = ("user_said", "agent_said")
_SETTINGS = ("table", "query", "sheet", "timezone", "time_unit", "date_order", "decimal")
# Left unread, these would turn a failure into a success, or a call's start and end into two calls.
_USUAL_NAMES = {
    "call_id": ("call_id", "tool_call_id", "tool_use_id"),
    "status": ("status", "tool_status", "result_status", *SUCCESS_FLAGS, "status_code", "http_status"),
    "error": (
        *("error_type", "exception_type", "error_code", "error", "tool_error", "error_message", "error_msg"),
        *("error_text", "exception", "exception_message", "is_error", "has_error", "failed", "timed_out"),
    ),
}
_MAY_TELL_OUTCOME = re.compile(r"status|outcome|success|(?:^|_)(?:state$|err|timed_out)").search
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d{1,9})?").fullmatch
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d\d").fullmatch
_LONGEST_CALL = 10**9
_ALWAYS = 0, 10**14


@dataclass(frozen=True, kw_only=True, repr=False)
class TableSpec(SourceSpec):
    """The mapping, as the readers of sources know one."""

    def at(self, *keys: str) -> str:
        return self.document.at((KEY, *keys))

    @classmethod
    def of(cls, table: LogTable, sql: str | None = None) -> "TableSpec":
        settings = {key: table.entry[key] for key in _SETTINGS if key in table.entry}
        return cls(name=KEY, document=table.document, folder=Path.cwd(), id=(), skew_ms=0, sql=sql, **settings)


def named_columns(table: LogTable) -> dict[str, str]:
    """Each column that the mapping names, with the key that names it."""
    named = {column: key for key in (*_ONE_COLUMN, *_SAID) if isinstance(column := table.entry.get(key), str)}
    return named | {column: key for key in ("arguments", "labels") for column in _by_name(table, key).values()}


def _by_name(table: LogTable, key: str) -> dict[str, str]:
    """Columns that are given as a list, or each under another name."""
    given = table.entry.get(key) or {}
    if isinstance(given, str):
        given = [given] if key == "labels" else []
    return given if isinstance(given, dict) else {column: column for column in given}


class MappedBatch:
    def __init__(self, grid: Grid, table: LogTable) -> None:
        named = named_columns(table)
        self.grid = grid = _with_paths(grid, list(named))
        self.absent = {column: key for column, key in named.items() if not positions_of(column, grid.names)}
        """Objects may leave out what they have no value for, so another batch may still have these."""
        for column, key in named.items():
            if not (grid.sparse and column in self.absent):
                position_of(column, table.at(key), grid.names, grid.origin)
        self._table = table
        usual, self._unread = _other_columns(grid, table)
        self._names: dict[str, Any] = {key: found[0] for key, found in usual.items() if found} | table.entry
        self._error_columns = usual.get("error") or list(filter(None, [table.entry.get("error")]))
        self._spec = replace(
            TableSpec.of(table), created_at=self._names.get("time"), updated_at=self._names.get("ended")
        )
        self._columns = Columns(grid, self._spec, Selection())
        self.is_newest_first = False
        """Known, like the next two, once rows have been taken."""
        self.is_coarse = False
        """Whether its times have no seconds."""
        self.nameless = 0
        """How many rows look like a call, but name no tool."""
        self.overlooked: set[str] = set()
        """Columns that were not read, and speak of a failure in a row where no other does."""

    def rows(self, identities: Identities) -> Iterator[tuple[Any, ...]]:
        """Those that hold a call, a result or a message, each with the fields of `MappedRow`."""
        cells = {key: self._cells(key) for key in ("result", "status", *_SAID)}
        cells |= {key: self._ids(key) for key in ("run", "tool", "call_id")}
        cells |= {key: [cell and as_text(cell) for cell in cells[key]] for key in _SAID if self._names.get(key)}
        cells["status"] = self._statuses(cells["status"], cells["tool"], cells["call_id"])
        cells["error"] = self._errors()
        self.overlooked = {name for name in self._unread if self._alone_shows_failure(name, cells)}
        cells["arguments"] = self._objects("arguments") or self._cells("arguments")
        cells["labels"] = self._objects("labels") or self._nothing()
        cells["order"], cells["started_ms"], cells["ended_ms"] = self._times()
        cells["identity"] = identities.of(_contents(cells))
        steps = [later - earlier for earlier, later in pairwise(filter(None, cells["order"]))]
        self.is_newest_first = sum(step < 0 for step in steps) > sum(step > 0 for step in steps)
        has_a_step = map(any, zip(*(cells[key] for key in ("tool", "call_id", *_SAID)), strict=True))
        rows = zip(*(cells[field] for field in MappedRow._fields), strict=True)
        for number, (row, is_step) in enumerate(zip(rows, has_a_step, strict=True)):
            if not is_step:
                self.nameless += cells["arguments"][number] is not None or cells["result"][number] is not None
            elif cells["run"][number] is None:
                raise self._fault("run", number, "this row names no run. Fill it in, or name another column")
            else:
                yield row

    def _cells(self, key: str) -> Cells:
        return self._column(self._names.get(key))

    def _column(self, name: Any) -> Cells:
        positions = positions_of(name, self.grid.names) if isinstance(name, str) else []
        return self.grid.column(positions[0]) if positions else self._nothing()

    def _nothing(self) -> Cells:
        return [None] * self.grid.size

    def _ids(self, key: str) -> Cells:
        ids = list(map(text_of, self._cells(key)))
        if self.grid.is_sheet and (rounded := next(filter(_ROUNDED_ID, filter(None, ids)), None)):
            problem = f"a spreadsheet has rounded this id to {rounded}. Export the table again"
            raise self._fault(key, ids.index(rounded), problem)
        return ids

    def _statuses(self, cells: Cells, tools: Cells, call_ids: Cells) -> Cells:
        if not self._names.get("status"):
            return cells
        meaning = cache(lambda text: status_in(text, _in_snake_case(self._names["status"]).rpartition(".")[2]))
        statuses = [None if cell is None else meaning(as_text(cell)) for cell in cells]
        for number, (cell, status) in enumerate(zip(cells, statuses, strict=True)):
            if status is None and cell is not None and (tools[number] or call_ids[number]):
                raise self._fault(
                    "status",
                    number,
                    f"'{as_text(cell)[:40]}' is not a status such as success, error, timeout or 200. "
                    "If this column does not say how the call went, write `status: null`",
                )
        return statuses

    def _errors(self) -> Cells:
        """An error may be spread over several columns, such as its type, its text and a flag."""
        errors = list(self._nothing())
        for name in self._error_columns:
            flagged = "timed out" if _in_snake_case(name) == "timed_out" else ""
            for number, cell in enumerate(self._column(name)):
                if cell is not None and (text := error_in(cell)) is not None:
                    errors[number] = ": ".join(filter(None, (errors[number], text or flagged)))
        return errors

    def _alone_shows_failure(self, name: str, cells: dict[str, Cells]) -> bool:
        rows, column = zip(self._column(name), cells["status"], cells["error"], strict=True), _in_snake_case(name)
        unexplained = {
            as_text(cell)
            for cell, status, error in rows
            if cell is not None and error is None and status in (None, "success")
        }
        return any(shows_failure(cell, column) for cell in unexplained)

    def _objects(self, key: str) -> Cells:
        """An object for each row, from several columns. Empty if the mapping lists none."""
        columns = {name: self._values(column) for name, column in _by_name(self._table, key).items()}
        rows = zip(*columns.values(), strict=True)
        return [
            {name: cell for name, cell in zip(columns, row, strict=True) if cell is not None} or None for row in rows
        ]

    def _values(self, column: str) -> Cells:
        cells = self._columns[column]
        return [_typed(cell, self.grid.is_sheet) if type(cell) is str else cell for cell in cells]

    def _times(self) -> tuple[Cells, Cells, Cells]:
        """What to order the rows by, and when each call began and ended. An end alone does not say when it began."""
        starts, ends = self._stamps("time"), self._stamps("ended")
        if key := next((key for key in _DURATIONS if self._names.get(key)), None):
            times = list(zip(starts, ends, self._durations(key), strict=True))
            starts = [end - took if end and took is not None and not start else start for start, end, took in times]
            ends = [start + took if start and took is not None and not end else end for start, end, took in times]
        order = [start or end for start, end in zip(starts, ends, strict=True)]
        return (order, self._nothing(), self._nothing()) if self.is_coarse else (order, starts, ends)

    def _durations(self, key: str) -> Cells:
        cells = list(map(parsed, self._columns[self._names[key]]))
        for number, cell in enumerate(cells):
            if cell is not None and not (type(cell) in (int, float) and 0 <= cell < _LONGEST_CALL):
                raise self._fault(key, number, f"'{as_text(cell)[:40]}' is not a duration. Name a column of numbers")
        return [None if cell is None else round(cell * _DURATIONS[key]) for cell in cells]

    def _stamps(self, key: str) -> Cells:
        if not (name := self._names.get(key)):
            return self._nothing()
        cells = self._columns[name]
        first = parsed(next((cell for cell in cells if cell is not None), None))
        unit = self._spec.time_unit or (unit_of(first) if isinstance(first, int | float) else None)
        stamps = Clock(replace(self._spec, time_unit=unit), _ALWAYS).stamps(cells, self._columns, name)
        self.is_coarse = self.is_coarse or bool(precision_of(cells))
        if str not in set(map(type, stamps)):
            return stamps
        for number, (cell, stamp) in enumerate(zip(cells, stamps, strict=True)):
            if stamp == cell and type(stamp) is str:
                raise self._fault(key, number, f"'{cell[:40]}' is not a time. Correct it, or name another column")
        # What is left lies in the hour when the clocks change, and could be either of two times.
        return [stamp if type(stamp) is int else None for stamp in stamps]

    def _fault(self, key: str, number: int, problem: str) -> ValidationError:
        positions = positions_of(self._names[key], self.grid.names)
        place = self.grid.place_at(number, positions[0]) if positions else self.grid.origin
        return ValidationError(f"{place}: {problem} at {self._table.at(key)}.")


def _contents(cells: dict[str, Cells]) -> Iterator[tuple[Any, ...]]:
    """What tells each row from others. A call's outcome may be filled in later, so it counts only as a last resort."""
    arguments = map(parsed, cells["arguments"])  # JSON is text in a CSV, and a value in JSON Lines.
    calls = zip(cells["run"], cells["order"], cells["tool"], cells["call_id"], arguments, strict=True)
    outcomes = zip(*(cells[key] for key in ("result", "status", "error", *_SAID)), strict=True)
    for call, outcome in zip(calls, outcomes, strict=True):
        _, order, tool, call_id, _ = call
        yield call if call_id or (tool and order) else (*call, *map(parsed, outcome))


def _other_columns(grid: Grid, table: LogTable) -> tuple[dict[str, list[str]], list[str]]:
    """Of those that the mapping leaves out: the ones with usual names, and the rest that may say how a call went."""
    named = set(map(folded, named_columns(table)))
    free = {_in_snake_case(name): name for name in grid.names if folded(name) not in named}
    usual: dict[str, list[str]] = {}
    for key, names in _USUAL_NAMES.items():
        present = [name for name in names if name in free]
        if key not in table.entry:
            usual[key] = [free.pop(name) for name in (present if key == "error" else present[:1])]
    if "status" in table.entry or table.entry.get("error", True) is None:  # The user has looked, and chosen.
        return usual, []
    return usual, [name for key, name in free.items() if _MAY_TELL_OUTCOME(key)]


def _in_snake_case(name: str) -> str:
    return folded(_HUMP.sub("_", name))


def _typed(text: str, is_sheet: bool) -> Any:
    """JSON in a cell is a value. So is a number in a sheet, whose cells have no types."""
    return parsed(text) if text[:1] in "{[" or (is_sheet and _NUMBER(text) and len(text) <= 16) else text


def _with_paths(grid: Grid, names: list[str]) -> Grid:
    """The grid, and a column for each name such as `payload.tool` that leads into one of its JSON columns."""
    inside = cache(lambda position: list(map(parsed, grid.column(position))))
    found: dict[str, Cells] = {}
    for name in names:
        column, *steps = name.split(".")
        if steps and not positions_of(name, grid.names) and (positions := positions_of(column, grid.names)):
            cells = inside(positions[0])
            for step in steps:
                cells = [cell.get(step) if isinstance(cell, dict) else None for cell in cells]
            found[name] = [None if cell == "" else cell for cell in cells]
    if not found:
        return grid
    added = {name: cells for name, cells in found.items() if any(cell is not None for cell in cells)}
    own, columns = len(grid.names), list(added.values())
    return replace(
        grid,
        names=[*grid.names, *added],
        column=lambda position: grid.column(position) if position < own else columns[position - own],
        stored=None,
        sparse=True,
    )
