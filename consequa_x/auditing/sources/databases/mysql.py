"""MySQL and MariaDB: their types, their collations, and how current a replica is."""

import time
from contextlib import suppress
from typing import Any

from sqlalchemy.exc import DBAPIError

from consequa_x.auditing.sources.databases.base import NEARLY_WHOLE, Column, Keys, Kind, json_path
from consequa_x.auditing.sources.databases.standard import Server
from consequa_x.auditing.sources.stored import Bits, shortest_float32, uuid_layouts
from consequa_x.auditing.specs import SourceSpec
from consequa_x.errors import ValidationError

# Types, by the numbers that the wire protocol gives them.
_INTEGERS = {1, 2, 3, 8, 9, 13}
_DECIMALS = {0, 246}
_FLOAT, _BIT, _JSON = 4, 16, 245
_TIMES = {7, 10, 12}
_STRINGS = {15, *range(247, 255)}
_BINARY = "binary"
"""Stands in for the type of a binary string, which the protocol does not tell from text."""

_REPLICA_STATUS = ("SHOW ALL SLAVES STATUS", "SHOW REPLICA STATUS", "SHOW SLAVE STATUS")
"""As MariaDB, MySQL 8 and MySQL 5 spell it."""


class MySQL(Server):
    max_parameters = 20_000

    def as_of_ms(self, spec: SourceSpec) -> int | None:
        if spec.as_of:
            return None
        asked_ms, delays = time.time_ns() // 1_000_000, self._delays()
        if delays is None and not spec.lag_ms and self._connection.exec_driver_sql("SELECT @@read_only").scalar():
            raise ValidationError(
                "this server is read-only, so it may be a replica, and this account may not ask how far behind it is. "
                "Grant it REPLICATION CLIENT (on MariaDB, REPLICA MONITOR), or add `lag`."
            )
        if not delays:
            return None
        if None in delays:
            raise ValidationError("this replica is not replicating. Start it, read the primary, or add `as_of`.")
        return asked_ms - 1000 * (int(max(delays)) + 1)

    def describe(self, relation: str) -> list[Column]:
        columns = super().describe(relation)
        collations = {}
        if strings := [column for column in columns if column.type_code in _STRINGS]:
            asked = ", ".join(f"COLLATION(MAX({column.sql}))" for column in strings)
            with self._run(f"SELECT {asked} FROM {relation} WHERE 1 = 0", {}) as result:
                collations = dict(zip(strings, result.one(), strict=True))
        return [_as_read(column, collations.get(column, "")) for column in columns]

    def among(self, column: Column, keys: Keys) -> str | None:
        name = column.sql
        if len(self.parameters) + 2 * len(keys.texts) + 3 * len(keys.uuids) > self.max_parameters:
            return None
        if self.viewed_as(column, "number"):
            return self._in(f"ROUND({name})" if column.may_be_noisy else name, keys.integers)
        if column.type_code == _BINARY and column.size == 16 and len(keys.uuids) == len(keys.texts):
            return self._in(name, [raw for digits in keys.uuids for raw in uuid_layouts(digits)])
        if column.type_code not in _STRINGS:
            return None
        text = f"CONVERT({name} USING utf8mb4)"  # The column's own character set may not hold the keys.
        parts = []
        if keys.integers:
            parts += [
                self._in(f"SUBSTRING_INDEX({text}, '.', 1)", keys.texts),
                f"{text} LIKE {self.bind(NEARLY_WHOLE)}",
            ]
        if keys.uuids:
            bare = f"REPLACE(REPLACE(LOWER({text}), '-', ''), '}}', '')"
            parts.append(self._in(f"RIGHT({bare}, 32)", keys.uuids))
        if keys.ignore_case:  # Only ASCII is sure to be folded as Python folds it.
            parts += [self._in(f"LOWER({text})", keys.texts), f"LENGTH({text}) > CHAR_LENGTH({text})"]
        else:
            parts.append(self._in(name if "".join(keys.texts).isascii() else text, keys.texts))
        return " OR ".join(parts)

    def inside(self, column: Column, path: tuple[str, ...]) -> Column | None:
        if not (steps := json_path(path)) or column.type_code not in (_JSON, *_STRINGS):
            return None
        value = f"JSON_UNQUOTE(JSON_EXTRACT({column.sql}, {steps}))"
        return Column(
            column.name, f"(CASE WHEN JSON_VALID({column.sql}) THEN {value} END)", min(_STRINGS), is_inside=True
        )

    def viewed_as(self, column: Column, kind: Kind) -> str | None:
        codes = {"number": _INTEGERS | _DECIMALS, "text": _STRINGS, "time": _TIMES}[kind]
        return column.sql if column.type_code in codes else None

    def _delays(self) -> list[Any] | None:
        """The seconds by which this server is behind each of its sources. None if the account may not ask."""
        for statement in _REPLICA_STATUS:
            with suppress(DBAPIError):
                channels = self._connection.exec_driver_sql(statement).mappings()
                return [each.get("Seconds_Behind_Source", each.get("Seconds_Behind_Master")) for each in channels]
        return None


def _as_read(column: Column, collation: str) -> Column:
    if column.type_code == _BIT:
        width = column.size or 1
        return column._replace(selected=f"{column.sql} + 0", convert=lambda number: Bits(f"{number:0{width}b}"))
    if column.type_code == _FLOAT:  # The server would print six digits, and 12345.67 has seven.
        return column._replace(selected=f"{column.sql} + 0e0", convert=shortest_float32)
    if collation == "binary":
        return column._replace(type_code=_BINARY)
    return column._replace(caseless=collation.endswith("_ci"))
