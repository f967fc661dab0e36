"""What reading needs of any database."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from consequa_x.auditing.sources.grid import Cells, Grid, grid_of_rows, positions_of
from consequa_x.auditing.specs import SourceSpec
from consequa_x.errors import ValidationError
from consequa_x.support.text import suggestion

BATCH_ROWS = 20_000
FAILED_QUERY_MEND = "A source is a table or one SELECT, and can only read."
NO_TABLES = "This account can see no tables there. Check the name of the database, and grant it SELECT."
NEARLY_WHOLE = "%.999999%"
"""A LIKE pattern for text such as 2.9999999999999996, which is 3 but for a float's noise."""

_PLAIN_KEY = re.compile(r"[\w -]+", re.ASCII)

Kind = Literal["number", "text", "time"]


class Column(NamedTuple):
    name: str
    sql: str
    """Its name as a statement has it."""
    type_code: Any
    size: int | None = None
    scale: int | None = None
    caseless: bool = False
    """The database compares it without case."""
    selected: str | None = None
    """The expression that reads it, where the driver would misread the column itself."""
    convert: Callable[[Any], Any] | None = None
    """Applied to each cell that is not NULL."""
    is_inside: bool = False
    """It is a value in a JSON column."""

    @property
    def may_be_noisy(self) -> bool:
        """Has this column of numbers room for a float's noise, as in 2.9999999999999996?"""
        return self.scale is None or not 0 <= self.scale <= 6

    def case_probe(self, relation: str) -> str:
        """A statement that is true if the column ignores case. Unlike a catalog, it sees through any query."""
        # A union compares by the collation of the column in it, even where that gives no row.
        union = f"SELECT {self.sql} FROM {relation} WHERE 1 = 0 UNION SELECT 'a' UNION SELECT 'A'"
        return f"SELECT count(*) = 1 FROM ({union}) letters"


class Keys(NamedTuple):
    """The values that are looked up in one column."""

    integers: list[int]
    texts: list[str]
    """The integers' own digits are among them."""
    uuids: list[str]
    """The 32 hex digits of those that are UUIDs, which a column may hold in any spelling."""
    ignore_case: bool


def json_path(path: tuple[str, ...]) -> str | None:
    """`'$."to"'`, for keys that need no escapes in any dialect."""
    is_plain = all(_PLAIN_KEY.fullmatch(key) for key in path)
    return "'$" + "".join(f'."{key}"' for key in path) + "'" if is_plain else None


class Database(ABC):
    """An open connection. Statements name their parameters `:p0`, and only `bind` makes one."""

    text_booleans = True
    runs_one_statement = True
    """The driver refuses a text that holds several."""

    def __init__(self) -> None:
        self.parameters: dict[str, Any] = {}

    @abstractmethod
    def tables(self, schema: str | None = None) -> list[str]:
        """The names of the tables and views."""

    @abstractmethod
    def primary_key(self, table: str) -> list[str]:
        """Empty for a view, or a table that has none."""

    @abstractmethod
    def describe(self, relation: str) -> list[Column]:
        """The columns of a table or subquery."""

    @abstractmethod
    def batches(self, statement: str) -> Iterator[list[Cells]]:
        """Run a SELECT with the parameters bound so far."""

    @abstractmethod
    def quoted(self, name: str) -> str:
        """An identifier as a statement has it."""

    @abstractmethod
    def among(self, column: Column, keys: Keys) -> str | None:
        """A condition that holds at least where the engine would find one of `keys`. None if there is no such."""

    @abstractmethod
    def viewed_as(self, column: Column, kind: Kind) -> str | None:
        """An expression by which the column can be compared with values of this kind, if it can."""

    def inside(self, column: Column, path: tuple[str, ...]) -> Column | None:
        """A value in a JSON column, as a column to filter on. None where the database cannot look inside."""
        return None

    def as_of_ms(self, spec: SourceSpec) -> int | None:
        """How far a standby has replayed. Ask before any read, so that the read sees at least that much."""
        return None

    def verbatim(self, sql: str) -> str:
        """The user's SQL, safe from whatever the driver would take for a parameter."""
        return sql

    def bind(self, value: Any) -> str:
        name = f"p{len(self.parameters)}"
        self.parameters[name] = value
        return f":{name}"

    def table(self, name: str) -> str:
        """A table's name, with or without its schema and in any case, as a statement has it."""
        schema, table = None, name
        tables = self.tables()
        if "." in name and name not in tables:
            schema, _, table = name.rpartition(".")
            tables = self.tables(schema)
        positions = positions_of(table, tables)
        if not positions:
            mend = suggestion(table, tables) if tables else f" {NO_TABLES}"
            raise ValidationError(f"there is no table '{name}'.{mend}")
        return ".".join(self.quoted(part) for part in (schema, tables[positions[0]]) if part)

    def select(self, columns: Sequence[Column], relation: str, condition: str | None) -> Iterator[list[Cells]]:
        where = f" WHERE {condition}" if condition else ""
        selected = ", ".join(column.selected or column.sql for column in columns)
        batches = self.batches(f"SELECT {selected} FROM {relation}{where}")
        if not any(column.convert for column in columns):
            return batches
        return ([_converted(row, columns) for row in batch] for batch in batches)

    def grid(self, origin: str, columns: Sequence[Column], rows: Sequence[Cells], as_of_ms: int | None = None) -> Grid:
        """The rows that `select` gave for these columns."""
        names = [column.name for column in columns]
        caseless = frozenset(column.name for column in columns if column.caseless)
        return grid_of_rows(origin, names, rows, text_booleans=self.text_booleans, caseless=caseless, as_of_ms=as_of_ms)


def _converted(row: Cells, columns: Sequence[Column]) -> Cells:
    pairs = zip(row, columns, strict=True)
    return [column.convert(cell) if column.convert and cell is not None else cell for cell, column in pairs]
