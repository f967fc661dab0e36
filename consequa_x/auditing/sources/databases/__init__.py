"""Databases, opened read-only. One statement reads all that an audit needs, so it sees one snapshot."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path

from consequa_x.auditing.sources.columns import named_columns
from consequa_x.auditing.sources.databases.base import Database
from consequa_x.auditing.sources.databases.narrowing import condition_for, made_since
from consequa_x.auditing.sources.databases.sqlite import connect_to_sqlite, is_sqlite
from consequa_x.auditing.sources.databases.urls import expanded, scrubbed
from consequa_x.auditing.sources.grid import Grid, path_into, position_of, positions_of
from consequa_x.auditing.sources.table import Selection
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


def read_database(spec: SourceSpec, selection: Selection) -> Iterator[tuple[Grid, bool]]:
    """The named columns of a source in one batch or more, each with whether the database chose its rows.

    A source that is to be compared with `before` comes in one, with all its columns.
    """
    origin = _origin(spec)
    with open_database(spec.sql or "", spec.folder, spec.at()) as database:
        as_of_ms = database.as_of_ms(spec)
        relation = _relation(spec, database)
        described = database.describe(relation)
        names = [column.name for column in described]
        places = named_columns(spec, selection)
        paths = {name: path_into(name, names) for name in (*places, *selection.call_named)}
        holders = {
            name: described[position_of(column, places.get(name, spec.at()), names, origin)]
            for name, (column, _) in paths.items()
            if name in places or positions_of(column, names)
        }
        inside = {
            name: database.inside(each, paths[name][1]) if paths[name][1] else each for name, each in holders.items()
        }
        named = {name: column for name, column in inside.items() if column}
        caseless = [name for name, column in named.items() if column.caseless]
        is_narrowed = spec.before is None or spec.is_partial
        as_it_compares = replace(spec, ignore_case=(*spec.ignore_case, *caseless))
        condition = condition_for(database, named, as_it_compares, selection) if is_narrowed else None
        if spec.before is not None:
            batches = database.select(described, relation, condition)
            yield database.grid(origin, described, list(chain.from_iterable(batches)), as_of_ms), False
            return
        read = described if selection.is_whole else list(dict.fromkeys(holders.values()))
        batches = database.select(read, relation, condition)
        for batch in chain([next(batches, [])], batches):
            yield database.grid(origin, read, batch, as_of_ms), condition is not None


def scan_database(spec: SourceSpec, made_since_ms: int | None = None) -> Iterator[Grid]:
    """Every row and column of a source, a batch at a time. Rows that are surely older may be left out."""
    with open_database(spec.sql or "", spec.folder, spec.at()) as database:
        relation = _relation(spec, database)
        columns, condition = database.describe(relation), None
        if made_since_ms and spec.created_at:
            [at, *_] = positions_of(spec.created_at, [column.name for column in columns])
            condition = made_since(database, columns[at], spec, made_since_ms)
        for batch in database.select(columns, relation, condition):
            yield database.grid(_origin(spec), columns, batch)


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
