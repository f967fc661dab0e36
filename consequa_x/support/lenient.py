"""Values as tools and loggers write them: JSON that is not quite valid, and Python reprs."""

import ast
import json
import math
import re
import string
import warnings
from contextlib import suppress
from typing import Any

import msgspec

Json = dict[str, Any]

MAX_DEPTH = 100
"""Arguments and results keep what lies deeper than this as text, so that a trace can hold them."""
SHALLOW_TEXT = 2 * MAX_DEPTH
"""A shorter text has too few brackets to be too deep."""

_decode = msgspec.json.Decoder().decode
_SURROGATE = re.compile("[\ud800-\udfff]")
_JSON_OPENING = re.compile(r'\s*(?:[{\["]|-?\d[\d.eE+-]*\s*$|(?:true|false|null)\s*$)')
_PROSE = frozenset(string.ascii_letters) - set("tfn")
"""Letters with which no JSON opens."""
_REPR_OPENING = re.compile(r"[{\[]+'")
_CONTAINERS = {dict, list}
_LONGEST_REPR = 1_000_000  # Python's parser needs a hundred times the memory of its input.


def decoded(text: str | bytes | bytearray | msgspec.Raw) -> Any:
    """The value of JSON text, which may hold NaN and lone surrogates. Raises ValueError or RecursionError."""
    try:
        return _decode(text)
    except msgspec.DecodeError:
        return _decoded_leniently(text if isinstance(text, str) else bytes(text).decode())


def parsed(value: Any) -> Any:
    """What a text spells, if that is JSON or the repr of a Python dict or list. Anything else, as it is."""
    if type(value) is not str or not (
        (opening := value[:1]) in "{[" or (opening not in _PROSE and _JSON_OPENING.match(value))
    ):
        return value
    try:
        try:
            return _decode(value)
        except msgspec.DecodeError:
            return _decoded_leniently(value)
    except (ValueError, RecursionError):
        return literal(value) if _REPR_OPENING.match(value) else value


def _decoded_leniently(text: str) -> Any:
    return storable(json.loads(text, strict=False), math.inf)


def literal(text: str) -> Any:
    """The value of a Python literal, or the text if it is none."""
    if len(text) <= _LONGEST_REPR:
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About escapes in the text, which is not our code.
            return storable(ast.literal_eval(text))
    return text


def storable(value: Any, depth: float = MAX_DEPTH) -> Any:
    """A copy that is strict JSON. NaN, which tables write for a missing value, becomes null."""
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if isinstance(value, dict | list | tuple):
        if depth <= 0:
            with suppress(RecursionError):
                return msgspec.json.encode(value, enc_hook=str).decode()
            return "(nested too deeply to keep)"
        if isinstance(value, dict):
            return {storable(str(key)): storable(item, depth - 1) for key, item in value.items()}
        return [storable(item, depth - 1) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else json.dumps(value)
    if isinstance(value, int) and value.bit_length() > 10_000:  # Python refuses to print these in decimal.
        return hex(value)
    return value if value is None or isinstance(value, int | float) else storable(str(value))


def as_text(value: Any) -> str:
    """A text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def as_name(value: Any) -> str | None:
    """An id or a name as text. None if it is empty, or is no such thing."""
    if type(value) is str:
        return value or None
    return str(value) if type(value) is int else None


def within_depth(value: Any, logged: Any) -> Any:
    """Walking a value costs more than decoding it, so only one that may be too deep is walked."""
    if type(logged) is str:
        shallow = len(logged) < SHALLOW_TEXT or logged.count("{") + logged.count("[") < MAX_DEPTH
    else:
        shallow = type(value) is dict and _CONTAINERS.isdisjoint(map(type, value.values()))
    return value if shallow else storable(value)
