"""The `$` paths of a contract, and their conversions."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import jmespath
from jmespath import functions
from jmespath.exceptions import JMESPathError, JMESPathTypeError

from consequa_x.auditing.respelling import lookup, numbered, redated
from consequa_x.errors import ContractError, ValidationError
from consequa_x.logs.values import is_redacted
from consequa_x.records import Payload
from consequa_x.records.payload import checked_copy, exact_number
from consequa_x.support.jsontext import parse_json
from consequa_x.support.text import suggestion
from consequa_x.verification.values import loose_key

_NUMBERS = int, float
ROOTS = ("args", "result", "call", "run", "item")

_PLAIN_PATH = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", re.ASCII)
_ROOT = re.compile(rf"(?<![\w.'])({'|'.join(ROOTS)})\b")
_ANY: Any = {"types": []}
_TEXT: Any = {"types": ["string"]}


class _Conversions(functions.Functions):
    """Each gives null for what it cannot convert."""

    @functions.signature(_ANY, _ANY)
    def _func_scale(self, amount: Any, factor: Any) -> Any:
        """Exact, where `19.99 * 100` in floating point is not."""
        numbers = [loose_key(amount), loose_key(factor)]
        if not all(isinstance(number, int | float) for number in numbers):
            return None
        return exact_number(Decimal(repr(numbers[0])) * Decimal(repr(numbers[1])))

    @functions.signature(_ANY)
    def _func_cents(self, amount: Any) -> Any:
        return self._func_scale(amount, 100)

    @functions.signature(_ANY)
    def _func_dollars(self, amount: Any) -> Any:
        return self._func_scale(amount, 0.01)

    @functions.signature(_ANY)
    def _func_lower(self, text: Any) -> Any:
        return text.lower() if type(text) is str and not is_redacted(text) else text

    @functions.signature(_ANY)
    def _func_upper(self, text: Any) -> Any:
        return text.upper() if type(text) is str and not is_redacted(text) else text

    @functions.signature(_TEXT, _TEXT)
    def _func_split(self, text: str, separator: str) -> Any:
        return [item for each in text.split(separator) if (item := each.strip())]

    @functions.signature(_ANY)
    def _func_json(self, text: Any) -> Any:
        with suppress(ValidationError):
            return parse_json(text) if type(text) is str else text
        return None

    @functions.signature(_ANY, {"types": ["object"]})
    def _func_lookup(self, value: Any, table: dict[str, Any]) -> Any:
        return lookup(value, table)

    @functions.signature(_ANY, _TEXT)
    def _func_numbered(self, value: Any, pattern: str) -> Any:
        return numbered(value, pattern)

    @functions.signature(_ANY, _TEXT, _TEXT)
    def _func_date(self, value: Any, given: str, wanted: str) -> Any:
        return redated(value, given, wanted)

    @functions.signature(_TEXT, _ANY)
    def _func_instant(self, text: str, zone: Any) -> Any:
        """A local time that a change of the clocks repeats or skips is no one instant."""
        with suppress(ValueError, OverflowError, OSError, ZoneInfoNotFoundError):
            given = datetime.fromisoformat(text)
            readings = [given] if given.tzinfo else [given.replace(tzinfo=_zone(zone), fold=n) for n in (0, 1)]
            [instant] = {each.astimezone(UTC).isoformat() for each in readings}
            return instant
        return None


def _zone(name: str) -> tzinfo | None:
    return datetime.strptime(name, "%z").tzinfo if name[:1] in ("+", "-", "Z") and "/" not in name else ZoneInfo(name)


_OPTIONS = jmespath.Options(custom_functions=_Conversions())


class Expression:
    """A JMESPath over a call. `place` is where the contracts file has it."""

    def __init__(self, text: str, place: str) -> None:
        self.text, self.place = text, place
        self.roots = frozenset(_ROOT.findall(text))
        # Most paths are plain, and following those by hand is ten times as fast.
        self.steps = tuple(text.split(".")) if _PLAIN_PATH.fullmatch(text) else None
        try:
            self._parsed = jmespath.compile(text)
        except (JMESPathError, RecursionError):
            raise ContractError(f"{place}: ${text} is not a valid path. {_mend_for(text)}") from None
        tree = self._parsed.parsed
        self._builds = any(node["type"].startswith("multi_select") for node in _nodes(tree))
        self.inputs = list(_inputs(tree))
        """The plain paths that it starts from: `args.start` and `args.zone` in `instant(args.start, args.zone)`."""
        if not self.roots:
            mend = suggestion(text.partition(".")[0], ROOTS)
            raise ContractError(f"{place}: ${text} must start from {', '.join(ROOTS)}.{mend} Write $$ for a literal $.")
        for name in (node["value"] for node in _nodes(tree) if node["type"] == "function_expression"):
            if name not in _Conversions.FUNCTION_TABLE:
                raise ContractError(f"{place}: there is no {name}().{suggestion(name, _Conversions.FUNCTION_TABLE)}")
        if word := next((path[0] for path in self.inputs if path[0] not in ROOTS), None):
            literal = f"`{word.lower()}`, with backticks" if word.lower() in ("true", "false", "null") else f"'{word}'"
            raise ContractError(f"{place}: in ${text}, {word} is read as a path. For that value, write {literal}.")

    def evaluate(self, scope: Payload, *, partly: bool = False) -> Any:
        """The value, or None where the call lacks any of it or the log has redacted it.

        With `partly`, an object that the path builds goes without the keys that the call left out.
        """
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
        if self._builds and partly:
            value = _without_nulls(value)
        # A null that the path itself put into a structure is a missing argument; one that the call sent is a value.
        return None if holds_redacted(value) or (self._builds and None in _leaves(value)) else value

    def absence_in(self, scope: Payload) -> str | None:
        """`left out` or `null` if the call chose not to give this. None if it did, or if the log may have lost it."""
        root, *steps = self.inputs[0] if self.inputs else ("",)
        value = scope.get(root) if root in ("args", "item") else None
        for step in steps:
            if not isinstance(value, dict):
                return None
            if (found := value.get(step)) is None:
                return "null" if step in value else "left out"
            value = found
        return None

    def is_hidden_in(self, scope: Payload) -> bool:
        """Has the log lost or redacted something that the path reads?"""
        for root, *steps in self.inputs:
            value = scope.get(root)
            if root == "args" and not isinstance(value, dict):
                return True
            for step in steps:
                value = value.get(step) if isinstance(value, dict) else value
            if holds_redacted(value):
                return True
        return False

    def names(self) -> list[str]:
        """The keys that the path looks up."""
        return [node["value"] for node in _nodes(self._parsed.parsed) if node["type"] == "field"]


def _mend_for(text: str) -> str:
    if text.count("(") > text.count(")"):
        return "Inside {...}, YAML splits at a comma: put the whole value in quotes."
    if re.search(r"[=<>]\s*-?\d", text):
        return "A number in a test needs backticks, as in `5`."
    return "Only the first path has a $." if "$" in text else "Write $$ for a literal $."


def _inputs(node: Any) -> Iterator[tuple[str, ...]]:
    kind, children = node["type"], [each for each in node["children"] if isinstance(each, dict)]
    if kind == "field":
        yield (node["value"],)
    elif kind == "subexpression":
        paths = list(_inputs(children[0]))
        for child in children[1:] if children[0]["type"] in ("field", "subexpression") else ():
            if child["type"] != "field":
                break
            paths = [(*path, child["value"]) for path in paths]
        yield from paths
    elif kind != "expref":
        # What follows a projection or a pipe starts from its left side, and not from the call.
        for child in children[:1] if kind.endswith(("projection", "pipe", "index_expression")) else children:
            yield from _inputs(child)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None} or None
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def holds_redacted(value: Any) -> bool:
    return any(map(is_redacted, _leaves(value))) if isinstance(value, dict | list) else is_redacted(value)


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
