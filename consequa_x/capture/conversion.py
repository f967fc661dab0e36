"""Turning whatever an application hands over into JSON. One odd value costs only itself."""

import dataclasses
import math
from collections import deque
from collections.abc import Mapping, Set
from datetime import timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any

from consequa_x.errors import ConsequaTypeError
from consequa_x.records.payload import MAX_PAYLOAD_NESTING, Payload, checked_copy

_DEEPEST = MAX_PAYLOAD_NESTING - 8  # Leaves room for the events that wrap a payload.
_LONGEST_INT = 10**1000  # Python refuses to print much longer ones.
_CONVERTERS = ("model_dump", "tolist", "to_dict")  # pydantic, numpy, and SDK objects such as Stripe's


def as_json(value: Any, outer: tuple[int, ...] = ()) -> Any:
    """A private JSON copy of any value. What has no JSON form, or holds itself, becomes `{"type": "Socket"}`."""
    kind = type(value)
    if kind is str:
        return value if value.isascii() else as_text(value)
    if value is None or kind is bool or (kind is int and abs(value) < _LONGEST_INT):
        return value
    if kind is float:
        return value if math.isfinite(value) else str(value)
    if kind is int or id(value) in outer or len(outer) >= _DEEPEST:
        return {"type": kind.__name__}
    outer += (id(value),)
    try:
        if kind is dict:
            return {
                key if type(key) is str and key.isascii() else as_text(key): as_json(item, outer)
                for key, item in value.items()
            }
        if kind is list or kind is tuple:
            return [as_json(item, outer) for item in value]
        return as_json(_one_step_plainer(value), outer)
    except Exception:  # Converting runs the application's own code.
        return {"type": kind.__name__}


def as_text(value: object) -> str:
    """`str(value)`, with lone surrogates spelled out, since JSON cannot carry them."""
    return str(value).encode(errors="backslashreplace").decode()


def as_result(value: Any) -> Payload:
    """What a tool returned, as an object. Anything else is kept under `value`."""
    converted = as_json(value)
    return converted if type(converted) is dict else {"value": converted}


def as_object(value: Any, name: str) -> Payload:
    """An argument that has to be a JSON object, or None for an empty one."""
    if value is None:
        return {}
    converted = as_json(value)
    if type(converted) is not dict:
        raise ConsequaTypeError(f"{name} must be a dict, not {type(value).__name__}.")
    return converted


def _one_step_plainer(value: Any) -> Any:
    match value:
        case Mapping():
            return dict(value)
        case tuple() if hasattr(value, "_fields"):
            return dict(zip(value._fields, value, strict=True))
        case list() | tuple() | deque():
            return list(value)
        case Set():
            return sorted(value, key=str)
        case PurePath() | timedelta():
            return str(value)
        case Decimal() if not value.is_finite():
            return str(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if getattr(getattr(value, "dtype", None), "kind", None) in ("M", "m"):  # `tolist` gives bare nanoseconds.
        value = value.astype(str)
    for converter in _CONVERTERS:
        if hasattr(type(value), converter):
            return getattr(value, converter)()
    return checked_copy(value)
