"""Reading systems of record: databases, exported files, and rows given from Python."""

import time
from collections.abc import Collection, Iterable

from consequa_x.auditing.sources.changes import records_with_changes
from consequa_x.auditing.sources.clock import precision_of
from consequa_x.auditing.sources.columns import Columns, named_columns
from consequa_x.auditing.sources.databases import read_database, scan_database
from consequa_x.auditing.sources.files import read_file
from consequa_x.auditing.sources.grid import Grid
from consequa_x.auditing.sources.records import RecordMaker
from consequa_x.auditing.sources.standins import read_stand_in
from consequa_x.auditing.sources.table import Selection, StandIn, Table
from consequa_x.auditing.specs import AFTER_RUNS, SourceSpec
from consequa_x.errors import ContractError, ValidationError

__all__ = ["Selection", "StandIn", "Table", "read_table"]


def read_table(spec: SourceSpec, selection: Selection, stand_in: "StandIn | None" = None) -> Table:
    """Read the rows of a source that can matter. A `stand_in` replaces its `sql` or `file`."""
    maker = RecordMaker(spec, selection)
    named = named_columns(spec, selection)
    # Taken first: what is committed while the read runs may be missing from it.
    as_of_ms: int | None = time.time_ns() // 1_000_000 - spec.lag_ms
    if spec.as_of:
        as_of_ms = None if spec.as_of == AFTER_RUNS else maker.clock.as_of_ms(spec.as_of) - spec.lag_ms

    narrowed = False
    if stand_in is not None:
        grid = read_stand_in(f"the stand-in for {spec.name}", stand_in)
    elif spec.sql:
        grid, narrowed = read_database(maker), not spec.before
    elif spec.file:
        grid = _read_export(spec, "file", named)
    else:
        raise ContractError(
            f"{spec.at()}: nothing says where the rows are. Add `sql` or `file`, or give '{spec.name}' from Python."
        )
    now = Columns(grid, spec, selection)
    if as_of_ms is not None and grid.as_of_ms is not None:
        as_of_ms = min(as_of_ms, grid.as_of_ms)

    if spec.before:
        before = Columns(_read_export(spec, "before", named), spec, selection)
        _require(named, now, before)
        _require_unique_ids(maker, before, "before")
        _require_unique_ids(maker, now, pages=stand_in is not None)
        records = records_with_changes(maker, now, before)
    else:
        _require(named, now)
        _require_unique_ids(maker, now, pages=stand_in is not None)
        records = maker.records(now, None if narrowed else sorted(maker.wanted(now, grid.text_booleans)))
    precision_ms = precision_of(now[spec.created_at]) if spec.created_at else None

    def scan() -> Iterable[Columns]:
        return (Columns(batch, spec, selection) for batch in scan_database(spec)) if narrowed else [now]

    return Table(
        records=records,
        as_of_ms=as_of_ms,
        text_booleans=grid.text_booleans,
        precision_ms=precision_ms,
        typed_text=not grid.is_sheet,
        ignore_case=maker.caseless(now),
        scan=scan,
        maker=maker,
    )


def _require_unique_ids(maker: RecordMaker, columns: Columns, key: str = "id", pages: bool = False) -> None:
    """Two rows under one id would be read as one. Only a listing's `pages` may overlap, if their copies agree."""
    ids = maker.ids(columns, None)
    if len(set(ids)) == len(ids):
        return
    first_row: dict[str, int] = {}
    for row, name in enumerate(ids):
        first = first_row.setdefault(name, row)
        cells = map(columns.grid.column, range(len(columns.grid.names)))
        if name is not None and first != row and not (pages and all(each[first] == each[row] for each in cells)):
            raise ContractError(
                f"{maker.spec.at(key)}: {columns.grid.origin} has several rows with {'/'.join(maker.spec.id)} {name}. "
                "As `id`, give the column or columns that tell rows apart, or remove rows that were exported twice."
            )


def _read_export(spec: SourceSpec, key: str, named: Collection[str]) -> Grid:
    try:
        return read_file(spec.folder / getattr(spec, key), named, spec.sheet)
    except ValidationError as error:
        raise ValidationError(f"{spec.at(key)}: {error}") from None


def _require(named: dict[str, str], *exports: Columns) -> None:
    """Every export needs every column, except that objects leave out a value that none of them has yet."""
    for name, place in named.items():
        for columns in exports:
            elsewhere = name not in columns.spec.id and any(name in other for other in exports)
            if name in columns or not columns.grid.sparse or (columns.grid.size and not elsewhere):
                columns.require(name, place)
