"""Times as logs hold them."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

LAST_NS = 253_402_300_800 * 10**9

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_YEAR_2000_NS = 946_684_800 * 10**9


def nanoseconds(time: Any, zone: tzinfo | None = UTC) -> int:
    """ISO text, or a count since 1970 in any usual unit. 0 for a time that cannot be placed.

    A time with no zone is in `zone`, and with None cannot be placed. Tracers write UTC, but a chat's clock may be any.
    """
    if isinstance(time, str):
        try:
            time = int(time) if time.isdecimal() else float(time)
        except ValueError:
            try:
                moment = datetime.fromisoformat(time)
            except ValueError:
                return 0
            zone = moment.tzinfo or zone
            return max((moment.replace(tzinfo=zone) - _EPOCH) // _MICROSECOND * 1000, 0) if zone else 0
    if not isinstance(time, int | float) or not 0 < time < LAST_NS:
        return 0
    if time >= 1e17:
        return int(time)
    return round(time * (1 if time >= 1e14 else 10**3 if time >= 1e11 else 10**6)) * 1000


def milliseconds(time: Any) -> int | None:
    """The time of a message. None for a mere counter, and for a time with no zone: a guess could be hours out."""
    exact = 0 if time is None else nanoseconds(time, zone=None)
    return exact // 10**6 if exact >= _YEAR_2000_NS else None
