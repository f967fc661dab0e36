"""The columns of a `where`, `expect` or `link`, which each call fills in.

{status: closed, title: $args.title}    a literal, and a path
{$args.field: $args.value}              the call names the column
$args.fields                            the call gives an object of columns
"""

import re
from collections.abc import Iterator
from typing import Any

from consequa_x.auditing.expressions import Expression
from consequa_x.errors import ContractError
from consequa_x.logs.values import PLACEHOLDER_STARTS
from consequa_x.records import Payload

UNNAMED = "$"
"""In place of a column whose name the call should have given."""

_ALMOST_A_PATH = re.compile(r"(-\s*\$?|\$?\{+\s*\$?)?(?P<path>(args|result)(\.\w+)+)\s*\}*")
_NUMBERS = int, float
_LEFT_OUT = object()


class Template:
    def __init__(self) -> None:
        self.places: dict[str, str] = {}
        """Where the contracts file has each column that it names itself."""
        self.expressions: dict[str, list[Expression]] = {}
        """By column. Those of columns that a call names are under `UNNAMED`."""
        self._values: Payload = {}
        self._computed: list[tuple[str, Any, str | None]] = []
        self._named: list[tuple[Expression, Any]] = []
        self._objects: list[Expression] = []

    def add(self, column: str, value: Any, place: str) -> "Template":
        if is_path(column):
            self._named.append((self._compile(column, UNNAMED, place), self._compile(value, UNNAMED, place)))
            return self
        column = column.removeprefix("$")
        self.places[column], self.expressions[column] = place, []
        self._values[column] = value = self._compile(value, column, place)
        if self.expressions[column]:
            self._computed.append((column, value, _argument_named_by(value)))
        return self

    def add_object(self, path: str, place: str) -> "Template":
        self._objects.append(self._compile(path, UNNAMED, place))
        return self

    @property
    def is_open(self) -> bool:
        """Does the call name some of the columns?"""
        return UNNAMED in self.expressions

    def paths(self) -> Iterator[Expression]:
        return (path for paths in self.expressions.values() for path in paths)

    def columns_from(self, *roots: str) -> list[str]:
        """The columns whose values come from any of these roots."""
        return [name for name in self.places if any(each.roots.intersection(roots) for each in self.expressions[name])]

    def fill(self, scope: Payload, lacking: dict[str, str], nulled: list[str] | None = None) -> Payload:
        """The values for one call. `lacking` gains each column whose path found nothing, with that path.

        With `nulled`, arguments are optional: their columns are dropped, and listed there if they were given as null.
        """
        values = self._values.copy()
        arguments = scope.get("args")
        for column, value, name in self._computed:
            found = arguments.get(name) if type(arguments) is dict else None
            # Most paths name an argument that is a number or an ordinary text, and there is no more to check.
            if type(found) in _NUMBERS or (type(found) is str and found[:1] not in PLACEHOLDER_STARTS):
                values[column] = found
            elif (found := _fill(value, scope, column, lacking, nulled)) is _LEFT_OUT:
                del values[column]
            else:
                values[column] = found
        if self._named or self._objects:
            values |= self._called_for(scope, lacking, nulled)
            values |= {UNNAMED: None} if UNNAMED in lacking else {}
        return values

    def _called_for(self, scope: Payload, lacking: dict[str, str], nulled: list[str] | None) -> Payload:
        values = {}
        for path, value in self._named:
            column = _fill(path, scope, UNNAMED, lacking, nulled)
            if type(column) is str and column:
                values[column] = _fill(value, scope, column, lacking, nulled)
            elif column is not _LEFT_OUT:
                lacking.setdefault(UNNAMED, path.text)
        for path in self._objects:
            given = _fill(path, scope, UNNAMED, lacking, nulled)
            if isinstance(given, dict):
                values |= {column: given[column] for column in sorted(given) if given[column] is not None}
                (nulled if nulled is not None else []).extend(column for column in given if column not in values)
            elif given is not _LEFT_OUT:
                lacking.setdefault(UNNAMED, path.text)
        return {column: value for column, value in values.items() if value is not _LEFT_OUT}

    def _compile(self, value: Any, column: str, place: str) -> Any:
        if isinstance(value, dict):
            return {key: self._compile(item, column, place) for key, item in value.items()}
        if isinstance(value, list):
            return [self._compile(item, column, place) for item in value]
        if isinstance(value, str) and (slip := _ALMOST_A_PATH.fullmatch(value)):
            path = f"$scale({slip['path']}, `-1`)" if value.startswith("-") else f"${slip['path']}"
            raise ContractError(
                f"{place}: {value} would be taken as that very text. For the call's value, write {path}."
            )
        if not is_path(value):
            return value.removeprefix("$") if isinstance(value, str) else value
        self.expressions.setdefault(column, []).append(Expression(value[1:], place))
        return self.expressions[column][-1]


def is_path(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("$") and not value.startswith("$$")


def _argument_named_by(value: Any) -> str | None:
    steps = value.steps if type(value) is Expression else None
    return steps[1] if steps and len(steps) == 2 and steps[0] == "args" else None


def _fill(value: Any, scope: Payload, column: str, lacking: dict[str, str], nulled: list[str] | None) -> Any:
    if type(value) is Expression:
        found = value.evaluate(scope, partly=nulled is not None)
        if found is None and nulled is not None and (absence := value.absence_in(scope)):
            nulled += [column] * (absence == "null")
            return _LEFT_OUT
        if found is None:
            lacking.setdefault(column, value.text)
        return found
    if type(value) is dict and value:
        filled = {key: _fill(item, scope, column, lacking, nulled) for key, item in value.items()}
        return {key: item for key, item in filled.items() if item is not _LEFT_OUT} or _LEFT_OUT
    if type(value) is list and value:
        items = [_fill(item, scope, column, lacking, nulled) for item in value]
        return [item for item in items if item is not _LEFT_OUT] or _LEFT_OUT
    return value
