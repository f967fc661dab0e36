"""PostgreSQL: its types, its collations, and how current a standby is."""

from contextlib import suppress
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from consequa_x.auditing.sources.databases.base import NEARLY_WHOLE, Column, Keys, Kind, json_path
from consequa_x.auditing.sources.databases.standard import Server
from consequa_x.auditing.sources.stored import Bits
from consequa_x.auditing.specs import SourceSpec
from consequa_x.errors import ValidationError

# Types, by the numbers that pg_type gives them.
_INTEGER_BITS = {21: 16, 23: 32, 20: 64}
_NUMERIC, _UUID, _PADDED_TEXT, _TIME_OF_DAY, _INTERVAL, _MONEY, _MONEY_ARRAY = 1700, 2950, 1042, 1083, 1186, 790, 791
_TEXT, _JSONS = 25, {114, 3802}
_TEXTS = {_TEXT, 1043, _PADDED_TEXT}
_TIMES = {1082, 1114, 1184}
_TIME_ARRAYS = {1182, 1115, 1185}
_BITS = {1560, 1562}
_FIRST_USER_TYPE = 16384

_AS_JSON = "to_jsonb({})"
_SELECTED = {
    # As text, char(n) loses its padding.
    **dict.fromkeys((_PADDED_TEXT, _TIME_OF_DAY, _INTERVAL), "CAST({} AS text)"),
    # ISO text under any DateStyle. Python's own times have no infinity.
    **dict.fromkeys(_TIMES, "to_json({}) #>> CAST(ARRAY[] AS text[])"),
    **dict.fromkeys(_TIME_ARRAYS, _AS_JSON),
    _MONEY: "CAST({} AS numeric)",
    _MONEY_ARRAY: "CAST({} AS numeric[])",
}

_REPLAYED = ("SELECT pg_last_xact_replay_timestamp()", "SELECT checkpoint_time FROM pg_control_checkpoint()")
"""The primary's time at the last commit and the last checkpoint that a standby has replayed."""
_CAUGHT_UP = """
    SELECT last_msg_send_time FROM pg_stat_wal_receiver
    WHERE status = 'streaming' AND latest_end_lsn <= pg_last_wal_replay_lsn()"""


class PostgreSQL(Server):
    """Takes any number of keys as one array of the column's own type, which it can hash or find in an index."""

    text_booleans = False

    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection)
        # psycopg declares a streaming cursor by the extended protocol, which takes a single statement.
        self.runs_one_statement = connection.dialect.driver == "psycopg"

    def begin(self) -> None:
        super().begin()
        # With row_security off, a policy is an error and not a filter, also behind a view or in a function.
        self._connection.exec_driver_sql("SET LOCAL row_security = off")
        self._connection.exec_driver_sql("SET LOCAL extra_float_digits = 3")

    def as_of_ms(self, spec: SourceSpec) -> int | None:
        if not self._connection.exec_driver_sql("SELECT pg_is_in_recovery()").scalar():
            return None
        # An idle primary sends only signs of life. So does a standby in between that has lost its own primary,
        # which is why they count only where `lag` vouches for the chain.
        times: list[datetime | None] = []
        for statement in (*_REPLAYED, _CAUGHT_UP) if spec.lag_ms else _REPLAYED:
            with suppress(DBAPIError):  # Hosted servers withhold some of these.
                times.append(self._connection.exec_driver_sql(statement).scalar())
            self.begin()  # The snapshot must be younger than these times.
        if latest := max(filter(None, times), default=None):
            return int(latest.timestamp() * 1000)
        if spec.lag_ms or spec.as_of:
            return None
        raise ValidationError("this standby does not say how far it has replayed. Read the primary, or add `lag`.")

    def describe(self, relation: str) -> list[Column]:
        columns = super().describe(relation)
        own_types = self._connection.exec_driver_sql(
            "SELECT t.oid, t.typcategory = 'A', 'citext' IN (t.typname, e.typname) FROM pg_type t "
            f"LEFT JOIN pg_type e ON e.oid = t.typelem WHERE t.oid IN ({', '.join(str(c.type_code) for c in columns)}) "
            f"AND t.oid >= {_FIRST_USER_TYPE}"
        ).all()
        selected = _SELECTED | {code: _AS_JSON for code, is_array, _ in own_types if is_array}
        citext = {code for code, _, is_citext in own_types if is_citext}
        loose = self._connection.exec_driver_sql("SELECT 1 FROM pg_collation WHERE NOT collisdeterministic").first()
        return [
            column._replace(
                selected=selected.get(column.type_code, "{}").format(column.sql),
                convert=Bits if column.type_code in _BITS else None,
                caseless=column.type_code in citext
                or bool(loose and column.type_code in _TEXTS and self._folds_case(column, relation)),
            )
            for column in columns
        ]

    def among(self, column: Column, keys: Keys) -> str | None:
        name, code = column.sql, column.type_code
        if bits := _INTEGER_BITS.get(code):
            fitting = [key for key in keys.integers if -(2 ** (bits - 1)) <= key < 2 ** (bits - 1)]
            return self._any(name, fitting, f"int{bits // 8}")
        if code == _NUMERIC:
            return self._any(f"round({name})" if column.may_be_noisy else name, keys.integers, "numeric")
        if code == _UUID:
            return self._any(name, keys.uuids, "uuid")
        if not (text := self.viewed_as(column, "text")):
            return None
        parts = []
        exact = f'{text} COLLATE "C"'  # Only ASCII is sure to be folded as Python folds it.
        if keys.integers:
            parts.append(self._any(f"split_part({exact}, '.', 1)", keys.texts, "text"))
            parts.append(f"{exact} LIKE {self.bind(NEARLY_WHOLE)}")
        if keys.uuids:
            parts.append(self._any(f"right(translate(lower({exact}), '-{{}}', ''), 32)", keys.uuids, "text"))
        if keys.ignore_case:
            parts += [self._any(f"lower({exact})", keys.texts, "text"), f"{exact} ~ '[^ -~]'"]
        else:
            parts.append(self._any(text, keys.texts, "text"))
        return " OR ".join(parts)

    def inside(self, column: Column, path: tuple[str, ...]) -> Column | None:
        if column.type_code not in _JSONS or not json_path(path):
            return None
        keys = ", ".join(f"'{key}'" for key in path)
        return Column(column.name, f"({column.sql} #>> ARRAY[{keys}])", _TEXT, is_inside=True)

    def viewed_as(self, column: Column, kind: Kind) -> str | None:
        code = column.type_code
        if kind == "text":  # Types of the user's own, such as enums, arrive as their text.
            if code not in _TEXTS and code < _FIRST_USER_TYPE:
                return None
            # A collation that ignores case supports no patterns.
            return f'(CAST({column.sql} AS text) COLLATE "C")' if column.caseless else f"CAST({column.sql} AS text)"
        return column.sql if code in (_TIMES if kind == "time" else {*_INTEGER_BITS, _NUMERIC}) else None

    def _folds_case(self, column: Column, relation: str) -> bool:
        with self._run(column.case_probe(relation), {}) as result:
            return bool(result.scalar())

    def _any(self, expression: str, values: list[int] | list[str], element: str) -> str:
        return f"{expression} = ANY(CAST({self.bind(list(map(str, values)))} AS {element}[]))"
