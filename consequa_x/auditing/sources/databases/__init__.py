"""Databases, opened read-only. One statement reads all that an audit needs, so it sees one snapshot."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from consequa_x.auditing.sources.columns import Columns, named_columns
from consequa_x.auditing.sources.databases.base import Database
from consequa_x.auditing.sources.databases.narrowing import condition_for
from consequa_x.auditing.sources.databases.sqlite import connect_to_sqlite, is_sqlite
from consequa_x.auditing.sources.databases.urls import expanded, scrubbed
from consequa_x.auditing.sources.grid import Cells, Grid, position_of
from consequa_x.auditing.sources.records import RecordMaker
from consequa_x.auditing.specs import SourceSpec
from consequa_x.errors import ValidationError

_CLOSING_SEMICOLON = re.compile(r";[;\s]*(--[^\n']*\s*)?$")


@contextmanager
def open_database(url: str, folder: Path, place: str) -> Iterator[Database]:
    """Connect. Any failure, also inside the block, names `place` and never the password."""
    try:
        url = expanded(url)
        if is_sqlite(url):
            connect = connect_to_sqlite(url, folder)
        else:
            from consequa_x.auditing.sources.databases.servers import connect_to_server  # SQLAlchemy loads slowly.

            connect = connect_to_server(url)
        with connect as database:
            yield database
    except ValidationError as error:
        raise ValidationError(f"{place}: {scrubbed(str(error), url)}") from None


def read_database(maker: RecordMaker) -> Grid:
    """The wanted rows and columns of a source, or all of it where it is to be compared with `before`."""
    spec, selection = maker.spec, maker.selection
    origin = _origin(spec)
    with open_database(spec.sql or "", spec.folder, spec.at()) as database:
        as_of_ms = database.as_of_ms(spec)
        relation = _relation(spec, database)
        described = database.describe(relation)
        names = [column.name for column in described]
        named = {
            name: described[position_of(name, place, names, origin)]
            for name, place in named_columns(spec, selection).items()
        }
        read = described if spec.before else list(dict.fromkeys(named.values()))
        condition = None if spec.before else condition_for(database, named, spec, selection)

        rows: list[Cells] = []
        for batch in database.select(read, relation, condition):
            if condition or spec.before:
                rows += batch
            else:
                columns = Columns(database.grid(origin, read, batch), spec, selection)
                rows += [batch[row] for row in sorted(maker.wanted(columns, database.text_booleans))]
        return database.grid(origin, read, rows, as_of_ms)


def scan_database(spec: SourceSpec) -> Iterator[Grid]:
    """Every row and column of a source, a batch at a time, from one snapshot."""
    with open_database(spec.sql or "", spec.folder, spec.at()) as database:
        as_of_ms = database.as_of_ms(spec)
        relation = _relation(spec, database)
        columns = database.describe(relation)
        for batch in database.select(columns, relation, None):
            yield database.grid(_origin(spec), columns, batch, as_of_ms)


def _origin(spec: SourceSpec) -> str:
    return f"the table {spec.table}" if spec.table else f"the query of {spec.name}"


def _relation(spec: SourceSpec, database: Database) -> str:
    return database.table(spec.table) if spec.table else _subquery(spec.query or "", database)


def _subquery(query: str, database: Database) -> str:
    """Inside FROM, nothing but a SELECT parses."""
    query = _CLOSING_SEMICOLON.sub("", query)
    if ";" in query and not database.runs_one_statement:
        raise ValidationError("with this driver a query may hold no semicolon. Put it in a view, and read that.")
    return f"(\n{database.verbatim(query)}\n) audited"
