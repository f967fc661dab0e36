"""The cells of an xlsx file, at a cost that follows the values in it and not the reach of its formatting."""

import re
import warnings
from contextlib import closing
from datetime import datetime, time
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element
from zipfile import ZipFile

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser

from consequa_x.auditing.sources.stored import Lost
from consequa_x.auditing.specs import folded
from consequa_x.errors import ValidationError
from consequa_x.support.text import suggestion

MAX_UNPACKED_BYTES = 2**30
MAX_PACKING = 100
"""How many times its packed size a large part may be. Tables come to between 5 and 30."""
SMALL_PART_BYTES = 2**21
MAX_CELLS = 20_000_000
"""Rows that hold a value, times columns that do."""

_AWAITS_CALCULATION = re.compile(rb'fullCalcOnLoad="(1|true)"').search
_SAVE_AS_CSV = "Save the table as CSV."


class Sheet(NamedTuple):
    """The rows and columns that hold any value."""

    rows: list[tuple[Any, ...]]
    row_numbers: list[int]
    column_numbers: list[int]
    merged: list[tuple[int, int, int, int]]
    """The left, top, right and bottom of each merged range."""


class _Parser(WorkSheetParser):
    """openpyxl's public rows are padded out to the last styled cell, and tell of neither formulas nor merges."""

    def __init__(self, source: Any, page: Any, uncalculated: bool) -> None:
        book = page.parent
        super().__init__(source, page._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats)
        # A library that cannot calculate stores 0, and asks the spreadsheet to do so on opening.
        self._no_results = ("", "0") if uncalculated else ("",)

    def parse_cell(self, element: Element) -> Any:
        cell = super().parse_cell(element)
        if cell["data_type"] == "e":
            cell["value"] = Lost(f"the cell holds the error {cell['value']}. Mend it, and save the workbook again.")
        elif element.find(FORMULA_TAG) is not None and cell["data_type"] != "s":
            result = element.findtext(VALUE_TAG)
            if result is None or (result in self._no_results and element.get("t") != "str"):
                cell["value"] = Lost("a formula has no stored result. Open the workbook in a spreadsheet, and save it.")
        return cell


def read_sheets(path: Path, only: str | None = None) -> dict[str, Sheet]:
    """A workbook's sheets that are not empty, by title."""
    sheets: dict[str, Sheet] = {}
    try:
        with ZipFile(path) as archive:
            _check_packing(path, archive)
            settings = archive.read("xl/workbook.xml") if "xl/workbook.xml" in archive.namelist() else b""
        with warnings.catch_warnings(action="ignore"):  # Of styles and extensions, which are not read.
            book = openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)
            with closing(book):
                room = MAX_CELLS
                for page in book.worksheets:
                    if only is None or folded(page.title) == folded(only):
                        sheet = sheets[page.title] = _sheet(path, page, bool(_AWAITS_CALCULATION(settings)), room)
                        room -= len(sheet.rows) * len(sheet.column_numbers)
    except ValidationError:
        raise
    except Exception as error:  # A damaged file fails in zip, in XML or anywhere in openpyxl.
        raise ValidationError(f"{path}: cannot be read as xlsx ({error}). Save it again, with no password.") from None
    if only is not None and not sheets:
        raise ValidationError(f"{path}: there is no sheet '{only}'.{suggestion(only, book.sheetnames)}")
    return {title: sheet for title, sheet in sheets.items() if sheet.rows}


def _check_packing(path: Path, archive: ZipFile) -> None:
    """By the sizes that the archive states, beyond which `zipfile` does not read."""
    parts = archive.infolist()
    if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
        raise ValidationError(f"{path}: it unpacks to more than 1 GiB. {_SAVE_AS_CSV}")
    dense = [part for part in parts if part.file_size > MAX_PACKING * part.compress_size and ".xml" in part.filename]
    if sum(part.file_size for part in dense) > SMALL_PART_BYTES:
        raise ValidationError(f"{path}: it unpacks to more than {MAX_PACKING} times its size. {_SAVE_AS_CSV}")


def _sheet(path: Path, page: Any, uncalculated: bool, room: int) -> Sheet:
    rows: dict[int, dict[int, Any]] = {}
    used: set[int] = set()
    with page._get_source() as source:
        parser = _Parser(source, page, uncalculated)
        for number, cells in parser.parse():
            shown = ((cell["column"], _shown(page, cell)) for cell in cells if cell["value"] is not None)
            if values := {column: value for column, value in shown if value != ""}:
                rows.setdefault(number, {}).update(values)
                used.update(values)
                if len(rows) * len(used) > room:
                    raise ValidationError(f"{path}: its values span more than {MAX_CELLS:,} cells. {_SAVE_AS_CSV}")
            parser.row_dimensions.clear()
    numbers, columns = sorted(rows), sorted(used)
    merged: Any = parser.merged_cells.mergeCell if parser.merged_cells else []
    dense = [tuple(map(rows.pop(number).get, columns)) for number in numbers]
    return Sheet(dense, numbers, columns, [each.bounds for each in merged])


def _shown(page: Any, cell: Any) -> Any:
    """A cell's value as its sheet shows it."""
    value = cell["value"]
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float):
        if value.is_integer() and 10**15 <= abs(value) < 2**53:
            return int(value)
        return float(f"{value:.15g}")  # Beyond a spreadsheet's 15 digits lies only the noise of its sums.
    number_format = ReadOnlyCell(page, **cell).number_format if cell["style_id"] else ""
    if isinstance(value, datetime):
        return value.date() if value.time() == time.min and "h" not in number_format.lower() else value
    if type(value) is int and number_format.startswith("00") and not number_format.strip("0"):
        return str(value).zfill(len(number_format))
    return value
