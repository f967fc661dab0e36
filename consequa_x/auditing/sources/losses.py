"""Values that a source has lost. They stop the audit, since they would be taken for faults of the agent's."""

import re
from collections.abc import Collection
from typing import Any

from consequa_x.auditing.sources.grid import Cells, Grid
from consequa_x.auditing.sources.notation import DATES
from consequa_x.auditing.sources.stored import Lost
from consequa_x.errors import ValidationError

_SHORTENED = re.compile(
    r"[1-9](?:[.,][0-9]{1,5})?E\+1[1-5]|[1-9](?:[.,][0-9]{1,17})?[eE]\+(?:1[6-9]|[2-9][0-9])|[1-9][0-9]{16,}\.0"
).fullmatch
_DAY_NUMBER = re.compile(r"[1-6][0-9]{4}([.,][0-9]+)?").fullmatch
_ERRORS = frozenset({"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#SPILL!", "#VALUE!"})
_SHEET_DIGITS = 15
_AS_TEXT = "Export the table again, with this column as text."


def refuse_lost_cells(grid: Grid, position: int, stored: Cells) -> None:
    for row, cell in enumerate(stored):
        if type(cell) is Lost:
            raise ValidationError(f"{grid.place_at(row, position)}: {cell.problem}")


def long_numbers(grid: Grid, cells: Cells) -> list[float]:
    """The whole numbers that have more digits than their cells keep."""
    long = [cell for cell in cells if type(cell) is float and abs(cell) >= 2**53]
    if grid.is_sheet:
        # A spreadsheet keeps 15 digits and writes zeros for the rest. A library may have written them all.
        whole = [cell for cell in cells if type(cell) is int and abs(cell) >= 10**_SHEET_DIGITS]
        if all(len(str(abs(cell)).rstrip("0")) <= _SHEET_DIGITS for cell in whole):
            long += whole
    return long


def refuse_rounded(grid: Grid, position: int, long: list[float], logged: Collection[Any]) -> None:
    """Raise unless the column is of measurements, or the calls give these very numbers."""
    spelled = {str(value) for value in logged}
    if not any(len(text) > _SHEET_DIGITS and text.isdecimal() for text in spelled) and (
        float in map(type, logged) or any(type(cell) is float and cell % 1 for cell in grid.column(position))
    ):
        return
    for cell in long:
        if str(int(cell)) not in spelled and repr(cell) not in spelled:
            place = grid.place_of(cell, position)
            raise ValidationError(f"{place}: {cell} is kept as a float, which has lost its last digits. {_AS_TEXT}")


def refuse_mangled(grid: Grid, position: int, texts: Collection[str], logged: Collection[str]) -> None:
    """What a spreadsheet does to the text of a long number, to a formula that fails, and to a date."""
    if error := min(_ERRORS.intersection(texts).difference(logged), default=None):
        raise ValidationError(f"{grid.place_of(error, position)}: the cell holds the error {error}. Mend it.")
    if text := next((text for text in filter(_SHORTENED, texts) if text not in logged), None):
        raise ValidationError(
            f"{grid.place_of(text, position)}: a spreadsheet has cut the digits of {text}. {_AS_TEXT}"
        )
    first = next((cell for cell in grid.column(position) if cell is not None), None)
    if _DAY_NUMBER(str(first)) and any(map(DATES.is_plain, logged)):
        raise ValidationError(
            f"{grid.place_of(first, position)}: {first} is a spreadsheet's day number, where the calls have dates. "
            "Format the column as dates, and save it again."
        )
