"""CSV, TSV and xlsx files as people save them: finding the table among titles, notes and empty rows."""

import csv
import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from consequa_x.auditing.sources.grid import NULL_WORDS, Grid, grid_of_rows
from consequa_x.auditing.sources.stored import Lost
from consequa_x.auditing.specs import folded
from consequa_x.errors import ValidationError
from consequa_x.support.text import counted

if TYPE_CHECKING:
    from consequa_x.auditing.sources.workbooks import Sheet

HEADER_WITHIN_ROWS = 50
MAX_CELL_CHARACTERS = 2**27

Row = tuple[Any, ...]

_SEPARATORS = ",;\t|"
_SEPARATOR_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_NO_VALUES = NULL_WORDS | {None}
_UNIT = re.compile(r"[$€£¥₹%]|\(\D+\)|\[\D+\]")
_TOTAL = re.compile(
    r"(grand )?(totals?|sum|summe|gesamt(summe)?|totale|totaal|suma|somme|soma|razem|合計|合计)\s*:?", re.IGNORECASE
)


def read_delimited(path: Path, known_names: Collection[str]) -> Grid:
    """Every cell stays text, so that leading zeros survive."""
    [grid] = delimited_batches(path, known_names, None)
    return grid


def delimited_batches(path: Path, known_names: Collection[str], size: int | None) -> Iterator[Grid]:
    """The same, in batches of about `size` rows."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    with path.open(encoding="utf-8-sig", newline="") as file:
        opening = list(islice(file, HEADER_WITHIN_ROWS))
        if any("\0" in line for line in opening[:1]):
            raise ValidationError(f"{path}: this is not UTF-8 text. Save it as UTF-8.")
        if opening and (hint := _SEPARATOR_HINT.fullmatch(opening[0])):
            separator, opening[0] = hint[1], "\n"
        else:
            separator = max(_SEPARATORS, key=lambda each: _fit(_split(opening, each), known_names))
        reader = csv.reader(chain(opening, file), delimiter=separator, skipinitialspace=True, strict=True)
        rows = _next_rows(path, reader, 0, size and size + HEADER_WITHIN_ROWS)
        names, body = _table_in(str(path), rows, range(1, len(rows) + 1), known_names)
        yield _grid(path, names, body, separator)
        header, done = rows[_header_index(rows[:HEADER_WITHIN_ROWS], known_names)], len(rows)
        while rows := _next_rows(path, reader, done, size):
            body = dict(_body(str(path), [header, *rows], range(done, done + len(rows) + 1), 0, len(names), False))
            yield _grid(path, names, body, separator)
            done += len(rows)


def _next_rows(path: Path, reader: Iterator[list[str]], done: int, most: int | None) -> list[Row]:
    rows: list[Row] = []
    try:
        rows.extend(map(_tidy, islice(reader, most)))
    except csv.Error as error:
        raise ValidationError(f"{path}, row {done + len(rows) + 1}: {error}. Check the quotes in that row.") from None
    return rows


def read_workbook(path: Path, known_names: Collection[str], sheet: str | None) -> Grid:
    """Read the named sheet, or else the only one that can be meant."""
    from consequa_x.auditing.sources.workbooks import Sheet, read_sheets  # openpyxl loads slowly.

    sheets = read_sheets(path, sheet)
    if sheet is None and len(sheets) > 1:
        hits = {title: _fit(each.rows[:HEADER_WITHIN_ROWS], known_names)[0] for title, each in sheets.items()}
        sheets = {title: each for title, each in sheets.items() if hits[title] == max(hits.values())}
        if len(sheets) > 1:
            raise ValidationError(f"{path}: the table could be on {' or '.join(sheets)}. Say which with `sheet`.")
    chosen = next(iter(sheets.values()), Sheet([], [], [], []))
    names, body = _table_in(str(path), chosen.rows, chosen.row_numbers, known_names, ragged=True)
    _fill_merged(path, body, chosen)
    return _grid(path, names, body, None)


def _grid(path: Path, names: list[str], body: dict[int, Row], separator: str | None) -> Grid:
    rows = list(body.values())
    return grid_of_rows(str(path), names, rows, text_booleans=True, separator=separator, row_numbers=list(body))


def _fill_merged(path: Path, body: dict[int, Row], sheet: "Sheet") -> None:
    """Give a merged cell's value to all that it covers. Only in the body: a merged title would pass for a header."""
    numbers, columns = list(body), sheet.column_numbers
    room = len(numbers) * len(columns)
    for left, top, right, bottom in sheet.merged:
        start, end = bisect_left(columns, left), bisect_right(columns, right)
        if top not in body or start == end or columns[start] != left:
            continue
        covered = numbers[bisect_left(numbers, top) : bisect_right(numbers, bottom)]
        filling = (body[top][start],) * (end - start)
        if (room := room - len(covered) * len(filling)) < 0:
            raise ValidationError(f"{path}: its merged cells overlap. Unmerge them, and save it again.")
        for number in covered:
            body[number] = body[number][:start] + filling + body[number][end:]


def _tidy(cells: Iterable[str]) -> Row:
    return tuple([cell or None for cell in map(str.strip, cells)])


def _split(lines: list[str], separator: str) -> list[Row]:
    return list(map(_tidy, csv.reader(lines, delimiter=separator, skipinitialspace=True)))


def _filled(row: Row) -> int:
    return len(row) - row.count(None)


def _hits(row: Row, known_names: Collection[str]) -> int:
    return len({folded(cell) for cell in row if isinstance(cell, str)}.intersection(map(folded, known_names)))


def _fit(rows: list[Row], known_names: Collection[str]) -> tuple[int, int, int]:
    """How well these rows read as a table: by the names in the header, and then by an even width."""
    if not rows:
        return 0, 0, 0
    start = _header_index(rows, known_names)
    width = len(rows[start])
    return _hits(rows[start], known_names), sum(len(row) == width > 1 for row in rows[start:]), width


def _header_index(rows: list[Row], known_names: Collection[str]) -> int:
    """The first row with the most known names. Failing that, the first that is as wide as any."""
    # A frame's index is saved under an empty name, which still counts as one.
    scores = [(_hits(row, known_names), _filled(row) + (row[:1] == (None,))) for row in rows]
    return scores.index(max(scores))


def _table_in(
    origin: str, rows: list[Row], numbers: Sequence[int], known_names: Collection[str], *, ragged: bool = False
) -> tuple[list[str], dict[int, Row]]:
    """The header, and the rows of data by their numbers. `ragged` rows may hold notes beside the table."""
    if not any(map(_filled, rows[:HEADER_WITHIN_ROWS])):
        raise ValidationError(f"{origin}: there is no header in its first {HEADER_WITHIN_ROWS} rows. Export it again.")
    start = _header_index(rows[:HEADER_WITHIN_ROWS], known_names)
    names = ["" if cell is None else str(cell) for cell in rows[start]]
    while names and not names[-1]:
        names.pop()
    return names, dict(_body(origin, rows, numbers, start, len(names), ragged))


def _body(
    origin: str, rows: list[Row], numbers: Sequence[int], start: int, width: int, ragged: bool
) -> Iterator[tuple[int, Row]]:
    end = len(rows)
    while end > start + 1 and _is_footer(rows[end - 1], width):
        end -= 1
    header = rows[start]
    if start + 1 < end and all(cell is None or _UNIT.fullmatch(str(cell)) for cell in rows[start + 1]):
        start += 1
    for number, row in zip(numbers[start + 1 : end], rows[start + 1 : end], strict=True):
        if _NO_VALUES.issuperset(row) or row == header:
            continue
        if len(row) != width:
            if not ragged and (len(row) < width or _filled(row[width:])):
                raise ValidationError(
                    f"{origin}, row {number}: {counted(len(row), 'cell')} under a header of {width}. "
                    "Give each row one cell for each column, and put quotes around a value that holds the separator."
                )
            row += (None,) * (width - len(row))
        yield number, row


def _is_footer(row: Row, width: int) -> bool:
    first = next((cell for cell in row if cell is not None), None)
    if isinstance(first, Lost):  # A sum with no label.
        return _filled(row) == 1 and width > 2
    if not isinstance(first, str):
        return first is None
    if _TOTAL.fullmatch(first):
        return _filled(row) < width or width == 2
    return _filled(row) == 1 < width and " " in first
