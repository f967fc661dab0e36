"""The stretch of time that `--since` and `--until` name."""

from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from consequa_x.errors import ValidationError
from consequa_x.logs.run import Call, Message, Run
from consequa_x.support.durations import duration_ms

When = str | datetime | date | timedelta | None
"""A time, or how long ago it was. A time with no zone is local."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


class Window(NamedTuple):
    """From `since_ms` up to, but not including, `until_ms`. None leaves that side open."""

    since_ms: int | None = None
    until_ms: int | None = None

    @classmethod
    def between(cls, since: When = None, until: When = None) -> "Window":
        now = datetime.now(UTC)
        window = cls(_instant_ms("since", since, now), _instant_ms("until", until, now))
        if window.since_ms is not None and window.until_ms is not None and window.since_ms >= window.until_ms:
            raise ValidationError(f"There is no time {window}. Give an earlier time as `since` than as `until`.")
        return window

    def __bool__(self) -> bool:
        return self != (None, None)

    def __str__(self) -> str:
        sides = zip(("from", "until"), self, strict=True)
        return " ".join(f"{word} {iso_time(time_ms)}" for word, time_ms in sides if time_ms is not None)

    def holds(self, time_ms: int) -> bool:
        since_ms, until_ms = self
        return (since_ms is None or time_ms >= since_ms) and (until_ms is None or time_ms < until_ms)

    def admits(self, step: Call | Message) -> bool:
        """A step with no time may lie anywhere, so it is never left out."""
        time_ms = _time_of(step)
        return time_ms is None or self.holds(time_ms)

    def touches(self, run: Run) -> bool:
        """May any of the run lie in the window? A message with no time lies among the steps that have one."""
        told = [step for step in run.steps if isinstance(step, Call) or step.time_ms is not None]
        return not told or any(map(self.admits, told))


def iso_time(time_ms: int) -> str:
    """`2026-01-05T09:00:00Z`, with milliseconds where there are any."""
    moment = _EPOCH + time_ms * _MILLISECOND
    return moment.isoformat(timespec="milliseconds" if time_ms % 1000 else "seconds").replace("+00:00", "Z")


def _time_of(step: Call | Message) -> int | None:
    return step.started_ms if isinstance(step, Call) else step.time_ms


def _instant_ms(name: str, when: When, now: datetime) -> int | None:
    if when is None:
        return None
    try:
        moment = _read(when) if isinstance(when, str) else when
        if isinstance(moment, timedelta):
            moment = now - abs(moment)
        elif not isinstance(moment, datetime):
            moment = datetime.combine(moment, datetime.min.time())
        return max(0, (moment.astimezone(UTC) - _EPOCH) // _MILLISECOND)
    except (ValueError, TypeError, OverflowError):
        raise ValidationError(
            f"{name}: '{when}' is not a time. Give one such as 2026-01-05 or 2026-01-05T09:00:00Z, "
            "or how long ago it was, such as 30m, 2h or 7d."
        ) from None


def _read(text: str) -> datetime | timedelta:
    text = text.strip()
    ago_ms = 0 if text.lower() == "now" else duration_ms(text.lower().removesuffix(" ago"))
    if ago_ms is None or text.endswith("M"):  # A capital M may be meant as months.
        return datetime.fromisoformat(text.upper().replace(" UTC", "Z"))
    return ago_ms * _MILLISECOND
