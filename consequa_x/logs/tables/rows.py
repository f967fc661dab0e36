"""The rows of a CSV or Parquet file that a program wrote, one at a time, as JSON objects."""

import csv
import re
from collections.abc import Iterator
from datetime import date, time
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any

from consequa_x.errors import ValidationError
from consequa_x.support.files import reading
from consequa_x.support.lenient import Json, storable
from consequa_x.support.text import counted

PARQUET = b"PAR1"
MAX_CELL_CHARACTERS = 2**27

Rows = Iterator[tuple[str, Json, int]]
"""Each row between its place, such as `spans.csv, row 12`, and about how many bytes it takes."""

_DELIMITED = (".csv", ".tsv")
_SEPARATORS = ",;\t|"
_ROWS_AT_ONCE = 2_000
_HEADER_WITHIN = 20
_PHOENIX = re.compile(r"context\.trace[ _]id", re.IGNORECASE)


def is_table(path: Path, opening: bytes) -> bool:
    """`opening` is the file's first bytes."""
    return opening.startswith(PARQUET) or path.suffix.lower() in _DELIMITED


def rows_in(location: Path, path: Path) -> Rows:
    """The rows of the file at `location`, which messages call `path`. An empty cell is None."""
    with reading(path):
        yield from (_delimited if path.suffix.lower() in _DELIMITED else _parquet)(location, path)


def _delimited(location: Path, path: Path) -> Rows:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    with location.open(encoding="utf-8-sig", newline="") as file:
        opening = list(islice(file, _HEADER_WITHIN))
        number = _lines_above_header(opening)
        header = "".join(opening[number : number + 1])
        reader = csv.reader(chain(opening[number:], file), delimiter=max(_SEPARATORS, key=header.count), strict=True)
        try:
            spelt, number = next(reader, []), number + 1
            names = list(map(_as_phoenix_spells if _PHOENIX.search(header) else str.strip, spelt))
            for cells in reader:
                number += 1
                if cells == spelt or not any(map(str.strip, cells)):  # Exports may have been put end to end.
                    continue
                if len(cells) != len(names):
                    raise ValidationError(
                        f"{path}, row {number}: {counted(len(cells), 'cell')} under a header of {len(names)}. "
                        "Export it again."
                    )
                row = {name: cell or None for name, cell in zip(names, cells, strict=True)}
                yield f"{path}, row {number}", row, sum(map(len, cells))
        except csv.Error as error:
            raise ValidationError(f"{path}, row {number + 1}: {error}. Check the quotes in that row.") from None


def _lines_above_header(opening: list[str]) -> int:
    """Blank lines, or anything above a header that is plainly Phoenix's."""
    places = range(len(opening))
    phoenix = (place for place in places if _PHOENIX.search(opening[place]) and "{" not in opening[place])
    return next(chain(phoenix, (place for place in places if opening[place].strip(_SEPARATORS + " \r\n"))), 0)


def _as_phoenix_spells(name: str) -> str:
    """`Context.Trace Id` is `context.trace_id`. An attribute that nobody respelt may have capitals of its own."""
    name = name.strip()
    return name if name.startswith("attributes.") and " " not in name else name.lower().replace(" ", "_")


def _parquet(location: Path, path: Path) -> Rows:
    import pyarrow as pa
    from pyarrow import parquet

    def cells_of(column: Any) -> list[Any]:
        kind = column.type
        if pa.types.is_timestamp(kind):  # Nanoseconds fit no datetime.
            return [cell and cell.replace(" ", "T") for cell in column.cast(pa.string()).to_pylist()]
        if pa.types.is_float32(kind):  # By way of its digits, 19.99 does not become 19.9899997.
            column = column.cast(pa.string()).cast(pa.float64())
        cells: list[Any] = column.to_pylist()
        if pa.types.is_map(kind):
            cells = [None if pairs is None else dict(pairs) for pairs in cells]
        is_plain = pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_integer(kind)
        return cells if is_plain else list(map(_as_json, cells))

    number = 0
    try:
        with parquet.ParquetFile(location) as file:
            for batch in file.iter_batches(_ROWS_AT_ONCE, use_threads=False):
                names, size = batch.schema.names, batch.nbytes // max(batch.num_rows, 1)
                for cells in zip(*map(cells_of, batch.columns), strict=True):
                    number += 1
                    yield f"{path}, row {number}", dict(zip(names, cells, strict=True)), size
    except pa.ArrowException as error:
        raise ValidationError(f"{path}: cannot be read as Parquet ({error}). Export it again.") from None


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return value.hex()
    if isinstance(value, Decimal) and Decimal(repr(float(value))) == value:
        return float(value)
    return storable(value)
