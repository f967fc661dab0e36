"""Exports: which reader a file needs, and the readers of JSON and Parquet."""

import re
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from consequa_x.auditing.sources.grid import Cells, Grid, grid_of_objects, plain_cells
from consequa_x.auditing.sources.pages import is_rows, rows_in
from consequa_x.auditing.sources.sheets import read_delimited, read_workbook
from consequa_x.auditing.specs import SourceSpec
from consequa_x.errors import ValidationError
from consequa_x.records import Payload
from consequa_x.support.files import read_document, reading
from consequa_x.support.jsontext import parse_json

SQLITE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")

_TEXT_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN')


def read_file(path: Path, known_names: Collection[str] = (), sheet: str | None = None) -> Grid:
    """Read an export. `known_names` are columns that it should have, which tell its header from a title."""
    with reading(path):
        path.stat()
        match path.suffix.lower():
            case ".csv" | ".tsv" | ".tab" | ".txt":
                return read_delimited(path, known_names)
            case suffix if suffix in WORKBOOK_SUFFIXES:
                return read_workbook(path, known_names, sheet)
            case ".jsonl" | ".ndjson":
                return grid_of_objects(str(path), list(_json_lines(path)), is_json=True)
            case ".json":
                return grid_of_objects(str(path), _json_rows(path), is_json=True)
            case ".parquet" | ".pq":
                return _read_parquet(path)
            case suffix if suffix in SQLITE_SUFFIXES:
                raise ValidationError(f"{path}: this is a database. Give it as `sql: sqlite:///{path.name}`.")
    raise ValidationError(
        f"{path}: not a known kind of export. Save it as .csv, .tsv, .json, .jsonl, .parquet or .xlsx."
    )


def _json_lines(path: Path) -> Iterator[Payload]:
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if line.isspace():
                continue
            try:
                row = _parsed(line)
            except ValidationError as error:
                raise ValidationError(f"{path}, line {number}: {error}") from None
            if not isinstance(row, dict):
                raise ValidationError(f"{path}, line {number}: not a JSON object. Write one row on each line.")
            yield row


def _json_rows(path: Path) -> list[Payload]:
    """A list of rows, an API's page around one, or rows by their ids."""
    data = read_document(path)
    try:
        rows = _parsed(data)
    except ValidationError as error:
        if b"}\n{" in data or b"}\r\n{" in data:
            return list(_json_lines(path))
        raise ValidationError(f"{path}: {error}") from None
    if isinstance(rows, dict):
        listed = rows_in(str(path), rows)
        rows = list(rows.values()) if listed is None else listed
    if not is_rows(rows):
        raise ValidationError(f"{path}: this does not hold one list of objects. Export the rows as such a list.")
    return list(rows)


def _parsed(data: bytes) -> Any:
    """Python's json module writes a missing number as NaN."""
    return parse_json(_TEXT_OR_NAN.sub(lambda found: found[1] or b"null", data) if b"NaN" in data else data)


def _read_parquet(path: Path) -> Grid:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        table = parquet.read_table(path)
    except pa.ArrowException as error:
        raise ValidationError(f"{path}: cannot be read as Parquet ({error}). Export it again.") from None

    def column(position: int) -> Cells:
        cells = table.column(position)
        if pa.types.is_float32(cells.type):  # By way of its digits, 19.99 does not become 19.9899997.
            cells = cells.cast(pa.string()).cast(pa.float64())
        elif pa.types.is_timestamp(cells.type):  # Ten times as fast as by way of datetime objects.
            cells = cells.cast(pa.string())
            return [cell and cell.replace(" ", "T") for cell in cells.to_pylist()]
        elif pa.types.is_map(cells.type):
            return plain_cells([pairs and dict(pairs) for pairs in cells.to_pylist()])
        return plain_cells(cells.to_pylist())

    return Grid(origin=str(path), names=table.column_names, size=table.num_rows, column=cache(column))


def read_export(spec: SourceSpec, key: str, named: Collection[str]) -> Grid:
    try:
        return read_file(spec.folder / getattr(spec, key), named, spec.sheet)
    except ValidationError as error:
        raise ValidationError(f"{spec.at(key)}: {error}") from None
