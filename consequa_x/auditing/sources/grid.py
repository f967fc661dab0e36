"""The one shape that every kind of source is read into: named columns of JSON values."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import cache
from operator import itemgetter
from typing import Any

from consequa_x.auditing.sources.stored import Bits, Lost, clock_text, plain_bits, plain_bytes, shortest_float32
from consequa_x.auditing.specs import folded
from consequa_x.errors import ConsequaTypeError, ContractError
from consequa_x.records.payload import checked_copy
from consequa_x.support.text import suggestion

Cells = Sequence[Any]

NULL_WORDS = frozenset({"NULL", "\\N", "NaN", "NaT"})
"""How sheets and text files write that a cell has no value."""

_ALWAYS_PLAIN = {str, int, bool, type(None)}


@dataclass(frozen=True, kw_only=True)
class Grid:
    """A table as its source has it, before any contract is applied."""

    origin: str
    """What messages call it."""
    names: Sequence[str]
    size: int
    column: Callable[[int], Cells]
    """The cells under one of `names`, by position. Columns are made on demand, since few are ever used."""
    stored: Callable[[int], Cells] | None = None
    """The same cells before they were made JSON, where that may have taken a guess."""
    text_booleans: bool = False
    caseless: frozenset[str] = frozenset()
    """Those of `names` that the source itself compares without case."""
    as_of_ms: int | None = None
    """How far a standby has replayed. None where the source has all that was committed."""
    sparse: bool = False
    """Rows are objects, which may leave out a column that they have no value for."""
    separator: str | None = None
    """Of a text file."""
    row_numbers: Sequence[int] | None = None
    """Of a sheet or text file, whose cells are spelled as people like them."""

    @property
    def is_sheet(self) -> bool:
        return self.row_numbers is not None

    def place_of(self, cell: Any, position: int) -> str:
        """`refunds.csv, row 7, column 'amount'`"""
        cells = self.column(position)
        return self.place_at(cells.index(cell) if cell in cells else None, position)

    def place_at(self, row: int | None, position: int) -> str:
        number = f", row {self.row_numbers[row]}" if self.row_numbers and row is not None else ""
        return f"{self.origin}{number}, column '{self.names[position]}'"


def grid_of_rows(origin: str, names: Sequence[str], rows: Sequence[Cells], **traits: Any) -> Grid:
    def stored(position: int) -> Cells:
        return list(map(itemgetter(position), rows))

    def column(position: int) -> Cells:
        cells = plain_cells(stored(position))
        if "row_numbers" in traits and not NULL_WORDS.isdisjoint(cells):
            return [None if cell in NULL_WORDS else cell for cell in cells]
        return cells

    return Grid(origin=origin, names=names, size=len(rows), column=cache(column), stored=stored, **traits)


def grid_of_objects(origin: str, rows: Sequence[Mapping[str, Any]], *, is_json: bool) -> Grid:
    keys = list({key: None for shape in dict.fromkeys(map(tuple, rows)) for key in shape})

    def column(position: int) -> Cells:
        key = keys[position]
        cells = [row.get(key) for row in rows]
        return _without_blanks(cells) if is_json else plain_cells(cells)

    return Grid(origin=origin, names=list(map(str, keys)), size=len(rows), column=cache(column), sparse=True)


def positions_of(name: str, names: Sequence[str]) -> list[int]:
    """Where a column stands. The exact spelling wins over any other."""
    exact = [position for position, each in enumerate(names) if each == name]
    return exact or [position for position, each in enumerate(names) if folded(each) == folded(name)]


def path_into(name: str, names: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """`payload.to` is the key `to` in the column `payload`, unless a column has that very name."""
    column = name
    while not positions_of(column, names) and "." in column:
        column = column.rpartition(".")[0]
    return (column, tuple(name[len(column) :].split(".")[1:])) if positions_of(column, names) else (name, ())


def position_of(name: str, place: str, names: Sequence[str], origin: str) -> int:
    """Where a column that a contract names at `place` stands."""
    positions = positions_of(name, names)
    if not positions:
        raise ContractError(f"{place}: {origin} has no column '{name}'.{suggestion(name, filter(None, names))}")
    if len(positions) > 1:
        raise ContractError(f"{place}: {origin} has {len(positions)} columns named '{name}'. Rename all but one.")
    return positions[0]


def plain_cells(cells: Cells) -> Cells:
    """A column as JSON values."""
    kinds = set(map(type, cells))
    if kinds <= _ALWAYS_PLAIN:
        return _without_blanks(cells) if str in kinds else cells
    if Bits in kinds:
        return plain_bits(cells)
    return _without_blanks([cell if type(cell) in _ALWAYS_PLAIN else _plain(cell) for cell in cells])


def text_of(cell: Any) -> str | None:
    """An id or a name as text that is the same from every format: a spreadsheet's 17.0 is 17."""
    if type(cell) is str:
        return cell[:-2] if cell.endswith(".0") and cell[:-2].isdigit() else cell
    if cell is None:
        return None
    return str(int(cell) if type(cell) is float and cell.is_integer() else cell)


def _without_blanks(cells: Cells) -> Cells:
    return [None if cell == "" else cell for cell in cells] if "" in cells else cells


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Decimal) and not value.is_finite():
        return None
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, bytes | memoryview):
        return plain_bytes(bytes(value))
    if isinstance(value, timedelta):
        return clock_text(value)
    if isinstance(value, Lost):
        return None
    if type(value).__name__ in ("NaTType", "NAType"):  # Known by name, so as not to import pandas.
        return None
    if type(value).__module__ == "numpy":
        if value.dtype == "float32":
            return _plain(list(value) if value.ndim else shortest_float32(float(value)))
        return _plain(str(value) if value.dtype.kind == "M" and not value.ndim else value.tolist())
    try:
        return checked_copy(value)
    except ConsequaTypeError:
        return str(value)  # An address, a range.
