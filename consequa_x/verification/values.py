"""When a value in a record counts as the value that was expected.

Every value is reduced to a key, and equal keys are equal values. So one rule serves both to compare
one record and to index a million.
"""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from functools import lru_cache, partial
from struct import Struct
from typing import Any, NamedTuple
from unicodedata import normalize

import msgspec

from consequa_x.errors import ValidationError
from consequa_x.records.payload import Payload, exact_number
from consequa_x.support.jsontext import parse_json

Path = str | tuple[Any, ...]
"""A field, or the way from a field down to one leaf: `("flights", 0, "date")`."""
Key = tuple[Hashable, ...]

LENGTH = None
"""The last step of a path that asks for a list's length."""
IS_EMPTY = ...
"""The last step of a path that asks for an object with no keys."""

WHOLE = object()
"""The last step of a path that asks for the value itself, parsed if it is JSON text."""

CONTAINS, LACKS = "@contains", "@lacks"
"""`{"@contains": ["urgent"]}`, in place of an expected value, asks for some items of a list whatever else it holds."""
ADDS, SUBTRACTS = "@adds", "@subtracts"
"""`{"@adds": 40}` asks for a relative change. No value equals it: see verification.step."""

_BETWEEN_ITEMS = re.compile(r"[,;|\n]")
_TRUE, _FALSE, _STRUCTURE = ("true",), ("false",), ("structure",)
_BOOLEAN_KEYS: dict[Hashable, int] = {_TRUE: 1, _FALSE: 0}
_BITS = frozenset((0, 1))
"""Python takes these for false and true, and a source may not."""
_BOOLEAN_WORDS = {spell(key[0]): key for key in (_TRUE, _FALSE) for spell in (str, str.title, str.upper)}
# No leading zeros: "007" is an id, and not the number 7.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,60})(\.[0-9]{1,60})?")
_INSTANT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_WHOLE_MINUTE = re.compile(r"(\d\d:\d\d):00(?:\.0+)?")
_UUID = re.compile(r"(?:urn:uuid:|\{)?([0-9a-f]{8}(-?)(?:[0-9a-f]{4}\2){3}[0-9a-f]{12})\}?", re.IGNORECASE)
_AMOUNT = re.compile(r"amount|price|total|balance|cost|(?<![a-z])fee", re.IGNORECASE)
_LEADING_ZEROS = re.compile(r"0(?<![0-9]0)0*(?=[0-9])")
_SPELLING_NOISE = re.compile(rf"[\W_]+|{_LEADING_ZEROS.pattern}")
_WITHOUT_SIGNS = {code: None for code in range(128) if not chr(code).isalnum() and chr(code) != "\n"}
_FLOAT32 = Struct("f")


def strict_key(value: Any) -> Hashable:
    """`900.0` is `900`, but `true` is not `1` and `"900"` is not `900`."""
    kind = type(value)
    if kind is str or kind is int:
        return value  # type: ignore[no-any-return]
    if kind is bool:
        return _TRUE if value else _FALSE
    return _STRUCTURE if isinstance(value, dict | list) else value


def loose_key(value: Any) -> Hashable:
    """Also a number or a boolean is its text, an instant or a UUID is any of its spellings, and "" is absent."""
    kind = type(value)
    if kind is not str:
        return value if kind is int else _without_noise(value) if kind is float else strict_key(value)
    if len(value) >= 32 and (uuid := _UUID.fullmatch(value)):
        value = uuid[1].replace("-", "").lower()
    if value >= ":":  # Sorts after every digit: the usual case, and neither a number nor a date.
        return _BOOLEAN_WORDS.get(value, value)
    if number := _NUMBER.fullmatch(value):
        exact = exact_number(Decimal(value)) if number[1] else int(value)
        return _without_noise(exact) if type(exact) is float else exact
    if _INSTANT.match(value):
        try:
            instant = datetime.fromisoformat(value)
        except ValueError:
            return value  # type: ignore[no-any-return]
        return value[:10] if instant.tzinfo is None and instant.time() == time.min else instant
    return minute[1] if (minute := _WHOLE_MINUTE.fullmatch(value)) else value or None


def plainly(value: Any) -> Hashable:
    """A value without its letter case, spaces, signs and leading zeros. Equal ones may be one id, spelt two ways."""
    if type(value) is str and ("." not in value or type(loose_key(value)) is str):
        return _without_spelling(value)
    key = loose_key(value)
    return str(int(key)) if isinstance(key, int | float) and key == int(key) else key


def all_plainly(cells: Sequence[Any]) -> Sequence[Hashable]:
    """`plainly` of each."""
    kinds = set(map(type, cells))
    if kinds == {int}:
        return list(map(str, cells))
    return without_spelling(cells) if kinds == {str} and "." not in "".join(cells) else list(map(plainly, cells))


def without_spelling(texts: Sequence[str]) -> list[str]:
    """Simple texts are done as one, which takes a fifth of the time."""
    if (text := "\n".join(texts)).isascii() and text.count("\n") == len(texts) - 1:
        return _LEADING_ZEROS.sub("", text.lower()).translate(_WITHOUT_SIGNS).split("\n")
    return list(map(_without_spelling, texts))


def _without_spelling(text: str) -> str:
    return _SPELLING_NOISE.sub("", (text if text.isascii() else normalize("NFKC", text)).casefold())


def _without_noise(number: float) -> float:
    """3.3000000000000003 is 3.3, and 19.989999771118164 is the 19.99 that a four-byte float was given."""
    if round(number, 4) == number and abs(number) < 1e11:
        return number
    if 1e-4 < abs(number) < 1e6 and _as_float32(number) == number:
        shorter = (float(f"{number:.{digits}g}") for digits in range(1, 10))
        return next(each for each in shorter if _as_float32(each) == number)
    return number if number.is_integer() else float(f"{round(number, 11) if abs(number) > 1e-4 else number:.15g}")


def _as_float32(number: float) -> float:
    return float(_FLOAT32.unpack(_FLOAT32.pack(number))[0])


class Equality(NamedTuple):
    """Which spellings of a value one source treats as the same."""

    loose_fields: frozenset[str] | None = frozenset()
    """Fields compared by `loose_key`. None means all of them."""
    text_booleans: bool = False
    """The source has no boolean type, so 1 is true."""
    ignore_case: frozenset[str] = frozenset()
    typed_text: bool = False
    """The source tells text from numbers, so its text 3.10 is not the text 3.1."""
    amounts: frozenset[str] = frozenset()
    """Fields that hold an amount although their names do not say so. There, 3.10 is always 3.1."""

    def key_function(self, field: str) -> Callable[[Any], Hashable]:
        if self.loose_fields is not None and field not in self.loose_fields:
            return strict_key
        fold = field in self.ignore_case
        if not fold and not self.text_booleans:
            return loose_key
        bits = _BOOLEAN_KEYS if self.text_booleans else {}

        def key_of(value: Any) -> Hashable:
            key = loose_key(value)
            if type(key) is str:
                return key.casefold() if fold else key
            return bits.get(key, key)

        return key_of


@dataclass(frozen=True)
class Member:
    """The last step of a path that asks whether a list holds an item."""

    item: bytes
    """As JSON."""

    def key_function(self, field: str, equality: Equality) -> Callable[[Any], Hashable]:
        item = msgspec.json.decode(self.item)
        return partial(_holds, item, field, Pattern({field: item}, equality))


def _holds(item: Any, field: str, pattern: "Pattern", items: Any) -> Hashable:
    found = (
        item in items.get(CONTAINS, ())
        if is_membership(items)
        else any(pattern.matches({field: each}) for each in items)
    )
    return _TRUE if found else _FALSE


def is_membership(value: Any) -> bool:
    return isinstance(value, dict) and (CONTAINS in value or LACKS in value)


def items_in(cell: Any) -> list[Any]:
    """A list as a table may keep it: as such, as JSON, or as `a, b`, `a;b`, `{a,b}` and `['a', 'b']`."""
    if type(cell) is str:
        try:
            parsed = parse_json(cell)
        except ValidationError:
            inner = cell[1:-1] if cell[:1] + cell[-1:] in ("[]", "{}") else cell
            return list(
                filter(None, dict.fromkeys([*(each.strip(" '\"") for each in _BETWEEN_ITEMS.split(inner)), inner]))
            )
        cell = parsed if isinstance(parsed, dict | list | None) else cell
    return [] if cell in (None, {}) else cell if isinstance(cell, list) else [cell]


class Shape:
    """A list of paths, and how to read a record's key along them. Made only by `shape_of`."""

    __slots__ = ("_readers", "equality", "paths")

    def __init__(self, paths: tuple[Path, ...], equality: Equality) -> None:
        self.paths, self.equality = paths, equality
        self._readers = [(path, _key_function(path, equality)) for path in paths]

    def key(self, record: Payload) -> Key:
        key = []
        for path, key_of in self._readers:
            value = record.get(path) if type(path) is str else dig(record, path)
            key.append(value if type(value) is int else key_of(value))
        return tuple(key)


def _key_function(path: Path, equality: Equality) -> Callable[[Any], Hashable]:
    field, last = field_of(path), path[-1:]
    if isinstance(last, tuple) and type(last[0]) is Member:
        return last[0].key_function(field, equality)
    return equality.key_function(field)


shape_of = lru_cache(maxsize=4096)(Shape)


class Difference(msgspec.Struct, frozen=True):
    """The first place at which one field of a record departs from what was expected."""

    field: str
    path: str
    expected: Any
    found: Any

    @property
    def is_spelling(self) -> bool:
        return type(self.found) in (str, int) and plainly(self.expected) == plainly(self.found)


class Pattern:
    """Values that a record must have. An object matches on the expected keys, a list item by item."""

    __slots__ = ("key", "shape", "values", "verbatim")

    def __init__(self, values: Payload, equality: Equality) -> None:
        paths: tuple[Path, ...] = tuple(values)
        self.shape = shape_of(paths, equality)
        self.key = self.shape.key(values)
        if _STRUCTURE in self.key:
            paths = tuple(path for field, value in values.items() for path in _leaves((field,), value))
            self.shape = shape_of(paths, equality)
            self.key = self.shape.key(values)
        self.values = values
        self.verbatim = _decimal_texts(values, paths, self.key, equality) if equality.typed_text else ()
        """Texts such as 3.10, which equal the number 3.1 but not the text 3.1. No key can say that."""

    @property
    def identity(self) -> Hashable:
        """Equal for patterns that match the same records."""
        return self.shape, self.key, self.verbatim

    def matches(self, record: Payload) -> bool:
        return self.shape.key(record) == self.key and not (self.verbatim and self._respelt(record))

    def differences(self, record: Payload) -> list[Difference]:
        key = self.shape.key(record)
        respelt = self._respelt(record) if self.verbatim else ()
        if key == self.key and not respelt:
            return []
        by_field: dict[str, Difference] = {}
        for path, wanted, found in zip(self.shape.paths, self.key, key, strict=True):
            if (wanted != found or path in respelt) and (field := field_of(path)) not in by_field:
                by_field[field] = self._difference(path, record)
        return list(by_field.values())

    def _unmet(self, field: str, asked: Payload, items: list[Any]) -> Payload:
        """The part of `contains` and `lacks` that a list does not meet."""

        def is_there(item: Any) -> bool:
            return _holds(item, field, Pattern({field: item}, self.shape.equality), items) is _TRUE

        unmet = {key: [item for item in its if is_there(item) == (key == LACKS)] for key, its in asked.items()}
        return {key: its for key, its in unmet.items() if its}

    def _respelt(self, record: Payload) -> list[Path]:
        return [path for path, text in self.verbatim if type(found := _at(record, path)) is str and found != text]

    def _difference(self, path: Path, record: Payload) -> Difference:
        if isinstance(path, str):
            return Difference(path, path, self.values[path], record.get(path))
        field, *steps = [step for step in path if isinstance(step, str | int)]
        spelled = str(field) + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
        expected, found = dig(self.values, (field, *steps)), dig(record, (field, *steps))
        if is_membership(expected):
            expected = self._unmet(str(field), expected, items_in(found))
        return Difference(str(field), spelled, expected, found)


def is_copied(values: Payload, record: Payload) -> bool:
    """Does the record hold these very values? Then they match under any equality, and need no `Pattern`."""
    try:
        return values.items() <= record.items() and _BITS.isdisjoint(values.values())
    except TypeError:  # An object or a list, which may hide a bit.
        return False


def _decimal_texts(
    values: Payload, paths: tuple[Path, ...], key: Key, equality: Equality
) -> tuple[tuple[Path, str], ...]:
    found: tuple[tuple[Path, str], ...] = ()
    for path, each in zip(paths, key, strict=True):
        is_decimal_text = type(each) in (int, float) and type(text := _at(values, path)) is str and "." in text
        if is_decimal_text and field_of(path) not in equality.amounts and not _AMOUNT.search(str(path)):
            found += ((path, text),)
    return found


def _at(record: Payload, path: Path) -> Any:
    return record.get(path) if isinstance(path, str) else dig(record, path)


def field_of(path: Path) -> str:
    return path if isinstance(path, str) else path[0]


def dig(value: Any, path: Path) -> Any:
    """The value at `path`, or None. It looks inside JSON text, which is how flat tables keep structure."""
    for step in path:
        if type(step) is Member:
            return value if is_membership(value) else items_in(value)
        if type(value) is str:
            try:
                value = parse_json(value)
                value = parse_json(value) if type(value) is str else value  # Some programs encode it twice.
            except ValidationError:
                return None
        if step is WHOLE:
            continue
        if step is IS_EMPTY:
            value = value == {}
        elif isinstance(value, dict):
            value = value.get(step)
        elif not isinstance(value, list) or isinstance(step, str):
            return [] if type(path[-1]) is Member else None
        elif step is LENGTH:
            value = len(value)
        else:
            value = value[step] if step < len(value) else None
    return value


def _leaves(path: tuple[Any, ...], value: Any) -> Iterator[Path]:
    if is_membership(value):
        items = (item for key in (CONTAINS, LACKS) for item in value.get(key, ()))
        yield from ((*path, Member(msgspec.json.encode(item))) for item in items)
    elif isinstance(value, dict):
        if not value:
            yield (*path, IS_EMPTY)
        for key in sorted(value):
            yield from _leaves((*path, key), value[key])
    elif isinstance(value, list):
        yield (*path, LENGTH)
        for index, item in enumerate(value):
            yield from _leaves((*path, index), item)
    else:
        yield path if len(path) > 1 else path[0]
