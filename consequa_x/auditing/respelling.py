"""Conversions for a value that a source spells in another way. Each gives None for what it cannot read."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

_NUMBERED = re.compile(r"\D*(\d{1,30})\D*")
_PER_SECOND = {"s": 1, "ms": 1000}


def lookup(value: Any, table: dict[str, Any]) -> Any:
    """`high` is 3 in `{"high": 3}`. A flag is looked up as `true` or `false`."""
    return table.get(str(value).lower() if type(value) is bool else str(value))


def numbered(value: Any, pattern: str) -> str | None:
    """The number in an id, spelt like the pattern: `#17` is `INV-0017` by `INV-0000`, and `17` by `0`."""
    found = _NUMBERED.fullmatch(str(value)) if type(value) in (str, int) else None
    prefix = pattern.rstrip("0")
    return found and prefix + str(int(found[1])).zfill(len(pattern) - len(prefix))


def redated(value: Any, given: str, wanted: str) -> Any:
    """A date in another format: one of `strftime`, `iso`, or `s` or `ms` since 1970. With no zone it is in UTC."""
    with suppress(ValueError, OverflowError, OSError, re.error):
        if given in _PER_SECOND:
            when = datetime.fromtimestamp(float(str(value)) / _PER_SECOND[given], UTC)
        else:
            when = datetime.fromisoformat(str(value)) if given == "iso" else datetime.strptime(str(value), given)
        if wanted in _PER_SECOND:
            return round(when.replace(tzinfo=when.tzinfo or UTC).timestamp() * _PER_SECOND[wanted])
        return when.isoformat() if wanted == "iso" else when.strftime(wanted)
    return None
