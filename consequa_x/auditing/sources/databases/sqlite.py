"""SQLite, through the standard library, which spares a small audit the import of SQLAlchemy."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path

import msgspec

from consequa_x.auditing.sources.databases.base import (
    BATCH_ROWS,
    FAILED_QUERY_MEND,
    NEARLY_WHOLE,
    Column,
    Database,
    Keys,
    Kind,
    json_path,
)
from consequa_x.auditing.sources.grid import Cells
from consequa_x.errors import ValidationError
from consequa_x.support.files import reading

_WAIT_FOR_WRITERS_S = 30


def is_sqlite(url: str) -> bool:
    return url.startswith(("sqlite:", "sqlite+pysqlite:"))


def path_in(url: str) -> Path:
    """The file that a SQLite URL names."""
    _, slashes, rest = url.partition(":///")
    if not (slashes and rest):
        raise ValidationError("a SQLite URL is sqlite:///relative.db, or sqlite:////absolute.db. Count the slashes.")
    return Path(rest.partition("?")[0].removeprefix("file:"))


@contextmanager
def connect_to_sqlite(url: str, folder: Path) -> Iterator[Database]:
    path = folder / path_in(url)
    with reading(path):
        uri = f"{path.resolve(strict=True).as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(uri, uri=True, timeout=_WAIT_FOR_WRITERS_S)) as connection:
            connection.executescript("PRAGMA query_only = ON; PRAGMA temp_store = MEMORY; BEGIN")
            yield SQLite(connection)
    except sqlite3.Error as error:
        of_the_query = getattr(error, "sqlite_errorname", "SQLITE_ERROR") == "SQLITE_ERROR"
        mend = FAILED_QUERY_MEND if of_the_query else "Check that it is a SQLite database which this user can read."
        raise ValidationError(f"{path}: {str(error).rstrip('.')}. {mend}") from None


class SQLite(Database):
    """Any column may hold any type, so each condition allows for all of them."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__()
        self._connection = connection
        self._relation = ""
        """The one that was last described."""
        self._indexed: set[Column] = set()
        self._function_numbers = count()

    def tables(self, schema: str | None = None) -> list[str]:
        listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        return [name for (name,) in self._connection.execute(listing)]

    def primary_key(self, table: str) -> list[str]:
        listing = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk"
        return [name for (name,) in self._connection.execute(listing, [table])]

    def describe(self, relation: str) -> list[Column]:
        cursor = self._connection.execute(f"SELECT * FROM {relation} LIMIT 0")
        columns = [Column(name, self.quoted(name), None) for name, *_ in cursor.description]
        columns = [column._replace(caseless=self._folds_case(column, relation)) for column in columns]
        self._relation = relation
        self._indexed = {column for column in columns if self._has_index(column, relation)}
        return columns

    def batches(self, statement: str) -> Iterator[list[Cells]]:
        cursor = self._connection.execute(statement, self.parameters)
        while batch := cursor.fetchmany(BATCH_ROWS):
            yield batch

    def quoted(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def among(self, column: Column, keys: Keys) -> str:
        # Numbers sort before all text, and blobs after it. Unlike typeof(), such a range can use an index,
        # provided that the planner is told how rare it is.
        name = column.sql
        is_in = self._is_in_list if column in self._indexed else self._is_in_set
        parts = [f"likelihood({name} >= x'', 0.00001)"]
        if keys.integers:
            parts.append(is_in(name, keys.integers))
            parts.append(self._is_float_near(column, keys.integers))
            as_text = f"{is_in(f'CAST({name} AS INTEGER)', keys.integers)} OR {name} LIKE {self.bind(NEARLY_WHOLE)}"
            parts.append(f"likelihood({name} >= '', 0.00001) AND ({as_text})")
        if keys.uuids:
            parts.append(self._is_in_set(f"substr(lower(replace(rtrim({name}, '}}'), '-', '')), -32)", keys.uuids))
        if keys.ignore_case:  # lower() knows only ASCII.
            parts += [is_in(f"lower({name})", keys.texts), f"length({name}) < length(CAST({name} AS BLOB))"]
        elif len(keys.texts) > len(keys.integers) or max(map(abs, keys.integers)) >= 2**63:  # Past what CAST reaches.
            parts.append(is_in(name, keys.texts))
        return " OR ".join(parts)

    def inside(self, column: Column, path: tuple[str, ...]) -> Column | None:
        name = column.sql
        if not (steps := json_path(path)):
            return None
        value = f"CASE WHEN typeof({name}) = 'text' AND json_valid({name}) THEN json_extract({name}, {steps}) END"
        return Column(column.name, f"({value})", None, is_inside=True)

    def viewed_as(self, column: Column, kind: Kind) -> str | None:
        return {"number": f"{column.sql} + 0", "text": column.sql}.get(kind)

    def _folds_case(self, column: Column, relation: str) -> bool:
        with suppress(sqlite3.OperationalError):  # A collation that only its own application has.
            return bool(self._connection.execute(column.case_probe(relation)).fetchone()[0])
        return False

    def _has_index(self, column: Column, relation: str) -> bool:
        with suppress(sqlite3.OperationalError):
            plan = self._connection.execute(f"EXPLAIN QUERY PLAN SELECT 1 FROM {relation} WHERE {column.sql} = 1")
            return not any(step.startswith("SCAN") for *_, step in plan)
        return False

    def _is_float_near(self, column: Column, integers: list[int]) -> str:
        """Floats that may be one of these but for noise, or for digits that they have lost."""
        name = column.sql
        if column not in self._indexed:
            is_near = self._is_in_set(f"CAST(round({name}) AS INTEGER)", integers)
            is_long = f" OR abs({name}) >= {2**53}" if max(map(abs, integers)) >= 2**53 else ""
            return f"typeof({name}) = 'real' AND ({is_near}{is_long})"
        listed = self.bind(msgspec.json.encode(sorted(integers)).decode())
        margin = "(0.5 + abs(wanted.value * 4e-16))"
        return (
            f"{name} IN (SELECT near.cell FROM json_each({listed}) wanted "
            f"CROSS JOIN (SELECT {name} AS cell FROM {self._relation}) near "
            f"WHERE near.cell BETWEEN wanted.value - {margin} AND wanted.value + {margin} "
            "AND typeof(near.cell) = 'real')"
        )

    def _is_in_list(self, expression: str, values: list[int] | list[str]) -> str:
        listed = self.bind(msgspec.json.encode(sorted(values)).decode())
        return f"{expression} IN (SELECT value FROM json_each({listed}))"

    def _is_in_set(self, expression: str, values: list[int] | list[str]) -> str:
        """Where every row is visited anyway, a Python set answers twice as fast as SQLite's own b-tree of many keys."""
        function = f"is_wanted_{next(self._function_numbers)}"
        self._connection.create_function(function, 1, set(values).__contains__)
        if type(values[0] if values else 0) is int:
            return f"{function}({expression})"
        # Ids tend to rise with time, so most older rows are passed over without a call.
        least, most = self.bind(min(values)), self.bind(max(values))
        return f"(+{expression} COLLATE BINARY BETWEEN {least} AND {most} AND {function}({expression}))"
