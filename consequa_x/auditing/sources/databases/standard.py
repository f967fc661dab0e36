"""Any database that SQLAlchemy has a dialect for."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from consequa_x.auditing.sources.databases.base import BATCH_ROWS, Column, Database, Keys, Kind
from consequa_x.auditing.sources.grid import Cells

_READ_ONLY = {
    "postgresql": "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    "mysql": "START TRANSACTION READ ONLY",
    "mariadb": "START TRANSACTION READ ONLY",
    "oracle": "SET TRANSACTION READ ONLY",
}


class Server(Database):
    """Relies only on standard SQL, and on the type objects of Python's database API."""

    runs_one_statement = False
    max_parameters = 1_000
    """What every server takes in one statement. With more keys than that, rows are chosen as they arrive."""

    def __init__(self, connection: sa.Connection) -> None:
        super().__init__()
        self._connection = connection

    def begin(self) -> None:
        """Start a new transaction, which is read-only where the server has such."""
        self._connection.rollback()
        if statement := _READ_ONLY.get(self._connection.dialect.name):
            self._connection.exec_driver_sql(statement)

    def tables(self, schema: str | None = None) -> list[str]:
        inspector = sa.inspect(self._connection)
        names = inspector.get_table_names(schema) + inspector.get_view_names(schema)
        with suppress(NotImplementedError):
            names += inspector.get_materialized_view_names(schema)
        if hasattr(inspector, "get_foreign_table_names"):
            names += inspector.get_foreign_table_names(schema)
        return names

    def primary_key(self, table: str) -> list[str]:
        return sa.inspect(self._connection).get_pk_constraint(table)["constrained_columns"]

    def describe(self, relation: str) -> list[Column]:
        with self._run(f"SELECT * FROM {relation} WHERE 1 = 0", {}) as result:
            return [
                Column(name, self.quoted(name), code, size, scale)
                for name, code, _, size, _, scale, _ in result.context.cursor.description
            ]

    def batches(self, statement: str) -> Iterator[list[Cells]]:
        with self._run(statement, self.parameters) as result:
            yield from map(list, result.partitions(BATCH_ROWS))

    def quoted(self, name: str) -> str:
        dialect = self._connection.dialect
        stored = dialect.denormalize_name(name) if dialect.requires_name_normalize else name
        return self.verbatim(dialect.identifier_preparer.quote_identifier(stored).replace("%%", "%"))

    def verbatim(self, sql: str) -> str:
        return sql.replace(":", "\\:")

    def among(self, column: Column, keys: Keys) -> str | None:
        if len(self.parameters) + len(keys.texts) > self.max_parameters:
            return None
        if self.viewed_as(column, "number"):
            return self._in(f"ROUND({column.sql}, 0)" if column.may_be_noisy else column.sql, keys.integers)
        if self.viewed_as(column, "text") and not (keys.integers or keys.uuids or keys.ignore_case):
            return self._in(column.sql, keys.texts)
        return None

    def viewed_as(self, column: Column, kind: Kind) -> str | None:
        api = self._connection.dialect.loaded_dbapi
        type_object = getattr(api, {"number": "NUMBER", "text": "STRING", "time": "DATETIME"}[kind], None)
        return column.sql if type_object is not None and type_object == column.type_code else None

    def _in(self, expression: str, values: Sequence[Any]) -> str:
        return f"{expression} IN ({', '.join(map(self.bind, values))})" if values else "1 = 0"

    def _run(self, statement: str, parameters: dict[str, Any]) -> sa.CursorResult[Any]:
        return self._connection.execute(sa.text(statement), parameters, execution_options={"stream_results": True})
