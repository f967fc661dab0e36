"""Fragments and runs as bytes, for the disk. MessagePack is several times as quick as pickle at this."""

import pickle
import sys
from collections.abc import Callable
from functools import cache, reduce
from operator import or_
from typing import Any

import msgspec

from consequa_x.logs.formats import installed_formats
from consequa_x.logs.fragments import Fragment

_PICKLED = pickle.PROTO[0]
_SPARE_DEPTH = 3000

_encode = msgspec.msgpack.Encoder().encode


@cache
def _decoder() -> Callable[[bytes], Any]:
    installed_formats()  # Some have fragments of their own.
    return msgspec.msgpack.Decoder(reduce(or_, Fragment.__subclasses__())).decode


def packed(fragment: Fragment) -> bytes:
    try:
        return _encode(fragment)
    except (OverflowError, TypeError, RecursionError):  # A number past 64 bits, or a list that is still text.
        data: bytes = _with_room(pickle.dumps, fragment)
        return data


def unpacked(data: bytes) -> Any:
    try:
        return _with_room(pickle.loads, data) if data[0] == _PICKLED else _decoder()(data)
    except RecursionError:
        return _with_room(_decoder(), data)


def _with_room(convert: Callable[[Any], Any], value: Any) -> Any:
    """JSON that could only just be decoded is too deep to convert. The limit stays up, for other threads' sake."""
    try:
        return convert(value)
    except RecursionError:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _SPARE_DEPTH))
        return convert(value)
