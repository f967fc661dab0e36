"""Values as the drafter compares them, and the paths that lead to them."""

import json
import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from consequa_x.auditing.expressions import Expression
from consequa_x.errors import ValidationError
from consequa_x.logs import is_redacted
from consequa_x.support.jsontext import parse_json
from consequa_x.verification.values import Equality

SOME = 0.3
MOST = 0.5
USUAL = 0.6
MOSTLY = 0.75
NEARLY_ALL = 0.9
"""Shares of calls or rows. None is 1, since the faults that are to be found are among them."""
BY_CHANCE = 0.002

_DEPTH = 4
_MOST_KEYS = 100
_PLAIN_KEY = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_WRAPPING = re.compile(r"^(json\()?(args|result|item|run\.labels)\.?|\)")
_DIGITS, _LETTERS = re.compile(r"\d+"), re.compile(r"[^\W\d]+")
_audit_key = Equality(None, text_booleans=True, ignore_case=frozenset([""])).key_function("")


def key_of(value: Any) -> Hashable:
    """Equal for values that some setting of a source makes equal: case is ignored, and a time with no zone is UTC."""
    kind = type(value)
    if kind is int or value is None:
        return value  # type: ignore[no-any-return]
    if kind is str:
        return _text_key(value)
    if kind is list:
        return ("list", *map(key_of, value))
    if kind is dict:
        return frozenset((name, key_of(item)) for name, item in value.items())
    return _audit_key(value)


@lru_cache(maxsize=2**17)
def _text_key(text: str) -> Hashable:
    key = _audit_key(text)
    if isinstance(key, datetime) and key.tzinfo:
        with suppress(OverflowError):
            return _audit_key(key.astimezone(UTC).replace(tzinfo=None).isoformat())
    return key


def number_in(value: Any) -> float | None:
    key = key_of(value)
    return key if isinstance(key, int | float) and type(value) is not bool and abs(key) < 1e18 else None


def is_telling(key: Hashable) -> bool:
    """By chance, a flag or a small number is equal to some column."""
    return key not in range(10) if isinstance(key, int | float) else key is not None


def chance_of(count: int, tries: int, usual: float) -> float:
    """That `count` or more of these tries would hit, if each did with the usual chance."""
    from scipy.special import bdtrc  # It loads slowly, and is not needed where there is a `before`.

    return float(bdtrc(count - 1, tries, usual)) if 0 < count <= tries else 1


def is_surprising(count: int, tries: int, usual: float) -> bool:
    return chance_of(count, tries, usual) < BY_CHANCE


def outline(value: Any) -> str:
    """How a value is spelt, whatever it says: `ORD-17` and `TKT-4` are both `a-9`."""
    return _DIGITS.sub("9", _LETTERS.sub("a", str(value)[:40]))


def unpacked(value: Any) -> Any:
    """The list or object in JSON text. Any other value stays as it is."""
    if type(value) is str and value[:1] in ("[", "{"):
        with suppress(ValidationError):
            return parse_json(value)
    return value


def paths_in(path: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Every value that is given, under the JMESPath that leads to it."""
    if value is None or value == "" or is_redacted(value):
        return
    yield path, value
    if type(value) is str and (inner := unpacked(value)) is not value:
        yield from paths_in(f"json({path})", inner, depth)
    elif type(value) is dict and depth < _DEPTH and len(value) <= _MOST_KEYS:
        for key, item in value.items():
            yield from paths_in(f"{path}.{path_step(key)}", item, depth + 1)


@lru_cache(maxsize=4096)
def path_step(key: str) -> str:
    """A key as JMESPath spells it."""
    return key if _PLAIN_KEY.fullmatch(key) else json.dumps(key)


@lru_cache(maxsize=1024)
def compiled(path: str) -> Expression:
    return Expression(path, "")


def is_given(path: str) -> bool:
    """Did the agent choose this value, and not the tool or the log?"""
    return path.removeprefix("json(").startswith(("args", "item"))


def field_in(path: str) -> str:
    """The name that a path gives its value: `args.customer.id` is `customer.id`."""
    return _WRAPPING.sub("", path)


def json_literal(value: Any) -> str:
    """A value as JMESPath spells it."""
    if type(value) is str and "'" not in value and "\\" not in value:
        return f"'{value}'"
    return "`" + json.dumps(value, ensure_ascii=False).replace("`", "\\u0060") + "`"
