"""Cells that JSON has no type for, and that calls may therefore spell in several ways.

Sixteen bytes may be a UUID or a short text, and the bits 101 may be "101" or 5. A grid gives the likeliest
reading. Where the calls use another, the column is read as they spell it.
"""

import re
import struct
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

_UUID = re.compile(r"(?:urn:uuid:)?\{?((?:[0-9a-f]-?){31}[0-9a-f])\}?", re.IGNORECASE).fullmatch
_FLOAT32 = struct.Struct("f")


@dataclass(frozen=True)
class Bits:
    """A cell of a BIT column."""

    digits: str


@dataclass(frozen=True)
class Lost:
    """A cell whose value its file does not hold."""

    problem: str
    """With its mend."""


def uuid_digits(text: str) -> str | None:
    """The 32 hex digits of a UUID in any spelling."""
    found = _UUID(text) if len(text) >= 32 else None
    return found[1].replace("-", "").lower() if found else None


def uuid_layouts(digits: str) -> list[bytes]:
    """A UUID's bytes as written, as MySQL's UUID_TO_BIN(id, 1) swaps them, and as .NET does."""
    raw = bytes.fromhex(digits)
    return [raw, raw[6:8] + raw[4:6] + raw[:4] + raw[8:], raw[3::-1] + raw[5:3:-1] + raw[7:5:-1] + raw[8:]]


def plain_bytes(raw: bytes) -> str:
    """The text that bytes hold, or else their hex digits."""
    is_like_a_uuid = len(raw) == 16 and raw[8] >> 6 == 2  # The variant bits, which no ASCII text has.
    with suppress(UnicodeDecodeError):
        text = raw.rstrip(b"\0").decode()  # BINARY(n) pads with zeros.
        if text and not is_like_a_uuid and "".join(text.split()).isprintable():
            return text
    return raw.hex()


def bytes_as_logged(logged: Collection[str]) -> dict[bytes, str]:
    """The cell that stands for each of the ways to store these texts."""
    cells: dict[bytes, str] = {}
    for text in logged:
        if digits := uuid_digits(text):
            cells |= dict.fromkeys(uuid_layouts(digits), digits)
        with suppress(ValueError):
            cells[bytes.fromhex(text.removeprefix("\\x").removeprefix("0x"))] = text
    return cells | {text.encode(errors="replace"): text for text in logged}


def plain_bits(cells: Sequence[Bits | None], logged: Collection[Any] = ()) -> list[Any]:
    """Digits where the calls give those, a boolean for a single bit, and otherwise a number."""
    widths = {len(cell.digits) for cell in cells if cell}
    if any(type(value) is str and len(value) in widths and not value.strip("01") for value in logged):
        return [cell and cell.digits for cell in cells]
    kind = bool if widths == {1} and int not in map(type, logged) else int
    return [cell and kind(int(cell.digits or "0", 2)) for cell in cells]


def shortest_float32(value: float) -> float:
    """A 4-byte float by the fewest digits that give it: 19.99, and not 19.9899997."""
    stored = _FLOAT32.pack(value)
    candidates = (float(f"{value:.{digits}g}") for digits in range(6, 10))
    return next((each for each in candidates if _FLOAT32.pack(each) == stored), value)


def clock_text(span: timedelta) -> str:
    """`09:30:00`. MySQL's drivers give a time of day as the time since midnight."""
    minutes, rest = divmod(abs(span), timedelta(minutes=1))
    fraction = f".{rest.microseconds:06}" if rest.microseconds else ""
    return f"{'-' if span < timedelta() else ''}{minutes // 60:02}:{minutes % 60:02}:{rest.seconds:02}{fraction}"
