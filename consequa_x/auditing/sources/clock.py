"""A source's times as milliseconds since 1970."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import numpy as np

from consequa_x.auditing.sources.columns import Columns
from consequa_x.auditing.sources.grid import Cells
from consequa_x.auditing.sources.notation import DATES
from consequa_x.auditing.specs import SourceSpec
from consequa_x.errors import ContractError
from consequa_x.support.text import suggestion
from consequa_x.verification.values import loose_key

MINUTE_MS = 60_000
DAY_MS = 86_400_000
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
PLAUSIBLE_SECONDS = 10**8, 10**10
"""From 1973 to 2286. No number lies in this range under two units."""

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ZONELESS_EPOCH = datetime(1970, 1, 1)
_MILLISECOND = timedelta(milliseconds=1)
_NEVER_MS = 10**14
"""Past the year 5000. Some tables write 9999-12-31 for what has not happened."""
_MANY = 500
_TEXT_OR_NONE = frozenset({str, type(None)})
_NO_TIME = frozenset({"false", "False", "FALSE", "f", "0000-00-00", "0000-00-00 00:00:00", "infinity", "-infinity"})
_MIDNIGHT = re.compile(r".{10}([T ]00:00(:00(\.0+)?)?)?").fullmatch
_TO_THE_MINUTE = re.compile(r".{10}([T ]\d\d:\d\d([-+Z].*)?)?").fullmatch


def unit_of(number: float) -> str | None:
    """The unit in which this is a plausible time."""
    earliest, latest = PLAUSIBLE_SECONDS
    return next((unit for unit, scale in PER_SECOND.items() if earliest <= number / scale < latest), None)


def precision_of(cells: Cells) -> int | None:
    """The grain of a column of times, where they are written with no seconds or no time of day."""
    first = next((cell for cell in cells if cell is not None), None)
    if type(first) is not str or not (_MIDNIGHT(first) or _TO_THE_MINUTE(first)):
        return None
    times = [cell for cell in cells if type(cell) is str and DATES.is_plain(cell)]
    if times and all(map(_MIDNIGHT, times)):
        return DAY_MS
    return MINUTE_MS if times and all(map(_TO_THE_MINUTE, times)) else None


class Clock:
    """Reads times by one source's `timezone` and `time_unit`."""

    def __init__(self, spec: SourceSpec, span_ms: tuple[int, int] | None) -> None:
        self._spec, self._span_ms = spec, span_ms
        self.zone = zone_of(spec)

    def as_of_ms(self, text: str) -> int:
        """The time of an export."""
        spellings = set(DATES.readings(text).values())
        try:
            instant = datetime.fromisoformat(spellings.pop() if len(spellings) == 1 else text)
        except ValueError:
            mend = "Write it as 2026-01-05T09:00:00Z, or as after_runs."
            raise ContractError(f"{self._spec.at('as_of')}: '{text}' is not a clear time. {mend}") from None
        if not (instant.tzinfo or self.zone):
            raise ContractError(f"{self._spec.at('as_of')}: {text} has no time zone. End it in Z, or add `timezone`.")
        return (instant.replace(tzinfo=instant.tzinfo or self.zone) - EPOCH) // _MILLISECOND

    def stamps(self, cells: Cells, columns: Columns, name: str) -> list[int | str | None]:
        """Milliseconds for each time, None where there is none, and text for a cell that cannot be read."""
        if len(cells) >= _MANY and (usual := self._all_at_once(cells)):
            return usual
        stamps: list[int | str | None] = []
        for cell in cells:
            try:
                stamp = None if cell is None else self._stamp(cell)
            except _MissingSettingError as error:
                problem, mend = error.args
                place = columns.place_of(cell, name)
                raise ContractError(f"{place}: {cell} {problem}. At {self._spec.at()}, {mend}.") from None
            stamps.append(None if type(stamp) is int and not DAY_MS < stamp < _NEVER_MS else stamp)
        return stamps

    def _all_at_once(self, cells: Cells) -> list[int | str | None] | None:
        """A column of ISO times that all have a zone, or are all in UTC. None for any other."""
        if not _TEXT_OR_NONE.issuperset(map(type, cells)):
            return None
        import pyarrow as pa

        texts = pa.array(cells, pa.string())
        for zone in (None, "UTC") if self.zone is UTC else ("UTC",):
            with suppress(pa.ArrowInvalid):
                stamps = texts.cast(pa.timestamp("us", zone)).cast(pa.int64()).fill_null(0).to_numpy() // 1000
                return list(np.ma.masked_outside(stamps, DAY_MS + 1, _NEVER_MS - 1).tolist())
        return None

    def twin_of(self, cell: Any) -> str | None:
        """The same time without its zone if it has one, and with the source's if it has none."""
        if not (self.zone and type(cell) is str and DATES.is_plain(cell)):
            return None
        try:
            instant = datetime.fromisoformat(cell)
            if instant.tzinfo:
                return instant.astimezone(self.zone).replace(tzinfo=None).isoformat()
        except (ValueError, OverflowError):
            return None
        return instant.replace(tzinfo=self.zone).isoformat()

    def _stamp(self, cell: Any) -> int | str | None:
        if type(cell) is str:
            if cell[4:5] == "-":
                try:
                    instant = datetime.fromisoformat(cell)
                except ValueError:
                    return None if cell in _NO_TIME else cell
                return (instant - EPOCH) // _MILLISECOND if instant.tzinfo else self._local(instant)
            number = loose_key(cell.strip())
            if isinstance(number, int | float):
                return self._counted(number)
            return None if cell in _NO_TIME or number is None else self._unusual(cell)
        return self._counted(cell) if isinstance(cell, int | float) else str(cell)

    def _unusual(self, text: str) -> int | str:
        """ISO's compact form, or else no time at all."""
        try:
            return self._stamp(datetime.fromisoformat(text.strip()).isoformat()) or text
        except ValueError:
            return text

    def _local(self, instant: datetime) -> int | str:
        zone = self.zone
        if zone is None:
            raise _MissingSettingError("has no time zone", "add the zone of such times, as in `timezone: UTC`")
        wall_ms = (instant - _ZONELESS_EPOCH) // _MILLISECOND
        if zone is UTC:
            return wall_ms
        first, second = zone.utcoffset(instant), zone.utcoffset(instant.replace(fold=1))
        stamp = wall_ms - (first or timedelta()) // _MILLISECOND
        # Which of two hours is meant matters only near the runs.
        if first != second and self._span_ms and self._span_ms[0] - DAY_MS < stamp < self._span_ms[1] + DAY_MS:
            return f"{instant}, when the clocks change in {zone}"
        return stamp

    def _counted(self, number: float) -> int | None:
        if number <= 0:
            return None
        unit, (earliest, latest) = self._spec.time_unit, PLAUSIBLE_SECONDS
        if unit and earliest <= number / PER_SECOND[unit] < latest:
            return int(round(number * 1000, 3) // PER_SECOND[unit])
        if likely := unit_of(number):
            problem = f"is not a plausible time in {unit}" if unit else "is a number with no unit"
            raise _MissingSettingError(problem, f"write `time_unit: {likely}`")
        raise _MissingSettingError(
            "is neither a date nor a count since 1970 in any `time_unit`",
            "name a column of times. Save a spreadsheet's day numbers as dates; for a flag, use `undone_when`",
        )


class _MissingSettingError(Exception):
    """What is the matter with a cell, and the mend."""


def zone_of(spec: SourceSpec) -> tzinfo | None:
    name = spec.timezone
    if name is None:
        return None
    if name.upper() in ("UTC", "Z"):
        return UTC
    try:
        return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        mend = suggestion(name, available_timezones())
        raise ContractError(f"{spec.at('timezone')}: there is no time zone '{name}'.{mend}") from None
