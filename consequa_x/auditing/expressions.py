"""The values of a contract: literals, and `$` paths into a call."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import jmespath
from jmespath import functions
from jmespath.exceptions import JMESPathError, JMESPathTypeError

from consequa_x.errors import ContractError
from consequa_x.logs.values import PLACEHOLDER_STARTS, is_redacted
from consequa_x.records import Payload
from consequa_x.records.payload import checked_copy, exact_number
from consequa_x.support.text import suggestion
from consequa_x.verification.values import loose_key

_NUMBERS = int, float
ROOTS = ("args", "result", "call", "run")

_PLAIN_PATH = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", re.ASCII)
_ROOT = re.compile(rf"(?<![\w.])({'|'.join(ROOTS)})\b")


class _Conversions(functions.Functions):
    """Exact, where `19.99 * 100` in floating point is not."""

    @functions.signature({"types": []}, {"types": []})
    def _func_scale(self, amount: Any, factor: Any) -> Any:
        numbers = [loose_key(amount), loose_key(factor)]
        if not all(isinstance(number, int | float) for number in numbers):
            return None
        return exact_number(Decimal(repr(numbers[0])) * Decimal(repr(numbers[1])))

    @functions.signature({"types": []})
    def _func_cents(self, amount: Any) -> Any:
        return self._func_scale(amount, 100)

    @functions.signature({"types": []})
    def _func_dollars(self, amount: Any) -> Any:
        return self._func_scale(amount, 0.01)


_OPTIONS = jmespath.Options(custom_functions=_Conversions())


class Expression:
    """A JMESPath over `args`, `result`, `call` and `run`. `place` is where the contracts file has it."""

    def __init__(self, text: str, place: str) -> None:
        self.text, self.place = text, place
        self.roots = frozenset(_ROOT.findall(text))
        # Most paths are plain, and following those by hand is ten times as fast.
        self.steps = tuple(text.split(".")) if _PLAIN_PATH.fullmatch(text) else None
        try:
            self._parsed = jmespath.compile(text)
        except (JMESPathError, RecursionError):
            raise ContractError(f"{place}: ${text} is not a valid path. Write $$ for a literal $.") from None
        self._builds = any(node["type"].startswith("multi_select") for node in _nodes(self._parsed.parsed))
        if not self.roots:
            mend = suggestion(text.partition(".")[0], ROOTS)
            raise ContractError(f"{place}: ${text} must start from {', '.join(ROOTS)}.{mend} Write $$ for a literal $.")

    def evaluate(self, scope: Payload) -> Any:
        """The value, or None where the call lacks any of it or the log has redacted it."""
        value: Any = scope
        if self.steps:
            for step in self.steps:
                value = value.get(step) if isinstance(value, dict) else None
            if type(value) in _NUMBERS or type(value) is str:
                return None if type(value) is str and is_redacted(value) else value
        else:
            try:
                value = checked_copy(self._parsed.search(scope, _OPTIONS), "its value")
            except (JMESPathTypeError, TypeError, OverflowError):
                return None
            except (JMESPathError, ValueError) as error:
                raise ContractError(f"{self.place}: ${self.text} cannot be evaluated: {error}.") from None
        # A null that the path itself put into a structure is a missing argument; one that the call sent is a value.
        return None if holds_redacted(value) or (self._builds and None in _leaves(value)) else value

    def names(self) -> list[str]:
        """The keys that the path looks up."""
        return [node["value"] for node in _nodes(self._parsed.parsed) if node["type"] == "field"]


class Template:
    """Columns with their values, in which any text that starts with `$` is an `Expression`."""

    def __init__(self, values: Payload, places: dict[str, str]) -> None:
        self.places = places
        """Where the contracts file has each column."""
        self.expressions: dict[str, list[Expression]] = {column: [] for column in values}
        self._values = {column: self._compile(value, column) for column, value in values.items()}
        computed = ((column, self._values[column]) for column, paths in self.expressions.items() if paths)
        self._computed = [(column, value, _argument_named_by(value)) for column, value in computed]

    def fill(self, scope: Payload, lacking: dict[str, str]) -> Payload:
        """The values for one call. `lacking` gains each column whose path found nothing, with that path."""
        values = self._values.copy()
        arguments = scope.get("args")
        for column, value, name in self._computed:
            found = arguments.get(name) if type(arguments) is dict else None
            # Most paths name an argument that is a number or an ordinary text, and there is no more to check.
            is_ordinary = type(found) in _NUMBERS or (type(found) is str and found[:1] not in PLACEHOLDER_STARTS)
            values[column] = found if is_ordinary else _fill(value, scope, column, lacking)
        return values

    def columns_from(self, *roots: str) -> list[str]:
        """The columns whose values come from any of these roots."""
        return [column for column, each in self.expressions.items() if any(e.roots.intersection(roots) for e in each)]

    def _compile(self, value: Any, column: str) -> Any:
        if isinstance(value, dict):
            return {key: self._compile(item, column) for key, item in value.items()}
        if isinstance(value, list):
            return [self._compile(item, column) for item in value]
        if not isinstance(value, str) or not value.startswith("$"):
            return value
        if value.startswith("$$"):
            return value[1:]
        self.expressions[column].append(Expression(value[1:], self.places[column]))
        return self.expressions[column][-1]


def holds_redacted(value: Any) -> bool:
    return any(map(is_redacted, _leaves(value))) if isinstance(value, dict | list) else is_redacted(value)


def _argument_named_by(value: Any) -> str | None:
    steps = value.steps if type(value) is Expression else None
    return steps[1] if steps and len(steps) == 2 and steps[0] == "args" else None


def _fill(value: Any, scope: Payload, column: str, lacking: dict[str, str]) -> Any:
    if type(value) is Expression:
        found = value.evaluate(scope)
        if found is None:
            lacking.setdefault(column, value.text)
        return found
    if type(value) is dict:
        return {key: _fill(item, scope, column, lacking) for key, item in value.items()}
    return [_fill(item, scope, column, lacking) for item in value] if type(value) is list else value


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def _nodes(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
        for child in node["children"]:
            yield from _nodes(child)
