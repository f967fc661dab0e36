"""Whether the times in a table follow the calls, and in which zone they are written."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from consequa_x.auditing.drafting.tables import Row, Table
from consequa_x.auditing.drafting.usage import Case
from consequa_x.auditing.drafting.values import MOST, NEARLY_ALL
from consequa_x.auditing.sources.clock import DAY_MS, MINUTE_MS

LATE_MS = 120_000
WIDEST_ZONE_MS = 14 * 3_600_000

_EARLY_MS = 10_000
_ZONE_STEP_MS, _HOUR_MS = 900_000, 3_600_000
_WELL_KNOWN_ZONES = ("Europe/Berlin", "Europe/London", "America/New_York", "America/Chicago", "America/Los_Angeles")


class Moment(NamedTuple):
    """A row that was stamped just after a call."""

    row: Row
    lag_ms: int
    offset_ms: int
    """What the column's zone adds."""


Rows = dict[Case, list[Row]]
Timing = dict[Case, list[Moment]]


def timings_of(table: Table, rows: Rows, columns: list[str]) -> dict[str, Timing]:
    """For those of these columns that were stamped at the moment of most calls."""
    if next(iter(rows)).of.call.started_ms is None:
        return {}
    timings = {column: timing_of(table, column, rows) for column in columns}
    return {column: timing for column, timing in timings.items() if len(timing) >= MOST * len(rows)}


def moment_in(timings: dict[str, Timing], cases: list[Case]) -> str | None:
    return next((f"{column} is the moment of {len(each)} of {len(cases)}" for column, each in timings.items()), None)


def are_older(table: Table, rows: Rows, role: str) -> bool:
    """Does a column with this role say of most rows that they were written long before their calls?"""
    column = next((name for name in table.units if table.role_of(name) == role), None)
    ages = (
        start - max(row.stamps.get(column, start) for row in its)
        for case, its in rows.items()
        if column and its and (start := case.of.call.started_ms) is not None
    )
    return sum(age > DAY_MS + WIDEST_ZONE_MS for age in ages) > MOST * len(rows)


def timing_of(table: Table, column: str, rows: Rows) -> Timing:
    """For each case, those of its rows whose time in this column is the moment of its call."""
    stamps = [row.stamps[column] for some in rows.values() for row in some if column in row.stamps]
    # A time with no seconds, as spreadsheets write it, may stand up to a minute before its call.
    early_ms = _EARLY_MS + MINUTE_MS * all(stamp % MINUTE_MS == 0 for stamp in stamps)
    by_offset: dict[int, Timing] = defaultdict(lambda: defaultdict(list))
    for case, some in rows.items():
        if (start := case.of.call.started_ms) is not None:
            for row in (each for each in some if column in each.stamps):
                steps, lag = divmod(row.stamps[column] - start + early_ms, _ZONE_STEP_MS)
                if lag <= early_ms + LATE_MS and abs(offset := steps * _ZONE_STEP_MS) <= WIDEST_ZONE_MS:
                    by_offset[offset][case].append(Moment(row, lag - early_ms, offset))
    best = max(by_offset, key=lambda offset: (len(by_offset[offset]), not offset), default=0)
    # Two calls can fit some zone by chance.
    if not best or len(by_offset[best]) < 3 or not table.lacks_zone(column):
        best = 0
    timing = dict(by_offset[best])
    for summer in (best - _HOUR_MS, best + _HOUR_MS):
        others = {case: moments for case, moments in by_offset[summer].items() if case not in timing}
        if len(others) >= 2 and timing and _are_apart(others, timing) and table.lacks_zone(column):
            timing |= others
    return timing


@lru_cache(maxsize=64)
def zone_for(pairs: tuple[tuple[int, int], ...]) -> str:
    """The `timezone` that gives these offsets at these times, all in milliseconds."""
    [(usual, count)] = Counter(offset for _, offset in pairs).most_common(1)
    if count < len(pairs):
        instants = [(datetime.fromtimestamp(ms / 1000, UTC), offset / 1000) for ms, offset in pairs]
        for name in (*_WELL_KNOWN_ZONES, *sorted(available_timezones())):
            found = ((at.astimezone(ZoneInfo(name)).utcoffset(), offset) for at, offset in instants)
            fitting = sum(each is not None and each.total_seconds() == offset for each, offset in found)
            if fitting > count and fitting >= NEARLY_ALL * len(pairs):
                return name
    hours, minutes = divmod(abs(usual) // MINUTE_MS, 60)
    return f"{'-' if usual < 0 else '+'}{hours:02}:{minutes:02}" if usual else "UTC"


def _are_apart(some: Timing, others: Timing) -> bool:
    """Did the calls of one come in a stretch of their own, as after the clocks change?"""
    starts = [case.of.call.started_ms or 0 for case in some]
    return not any(min(starts) < (case.of.call.started_ms or 0) < max(starts) for case in others)
