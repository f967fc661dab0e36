"""Reading a record's id, times and writer, however the source spells them."""

from copy import copy
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any

from consequa_x.records.payload import Payload
from consequa_x.verification.layout import BEFORE, UPDATED, Layout
from consequa_x.verification.values import loose_key

EPOCH_SIZED_MS = 10**11
"""1973 in milliseconds, and the year 5138 in seconds: a larger time counts milliseconds since 1970."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NUMBERS = int, float
_DAY_MS = 86_400_000
_MILLISECOND = timedelta(milliseconds=1)

id_of = attrgetter("id")


class Row:
    """One record of a readback."""

    __slots__ = ("actor", "committed", "fault", "id", "latest", "removed", "time_fault", "updated", "values")

    def __init__(self, values: Payload, position: int, layout: Layout) -> None:
        self.values = values
        self.fault: str | None = None
        """What is malformed about the record, apart from its times."""
        self.time_fault: str | None = None
        id_field, committed_field, removed_field, actor_field = layout.row_fields

        identifier = values.get(id_field)
        if type(identifier) is str and identifier:
            self.id = identifier
        elif type(identifier) is int:
            self.id = str(identifier)
        else:
            self.id = f"row {position + 1}"
            self.fault = f"has no usable {id_field.lstrip('@')}"
        actor = values.get(actor_field)
        self.actor = (actor or None) if actor is None or type(actor) is str else str(actor)

        stamp = values.get(committed_field)
        self.committed = committed = stamp if type(stamp) is int and stamp >= 0 else self._time(committed_field)
        self.removed = self._removal(removed_field) if removed_field in values else None
        self.updated = self._time(UPDATED) if UPDATED in values else None
        self.latest = 0
        """The last instant that the commit stamp can stand for."""
        if committed is not None:
            grain = layout.precision_ms or (1 if committed < EPOCH_SIZED_MS or committed % 1000 else _grain(stamp))
            self.latest = committed + grain - 1
            if self.removed is not None and self.removed + 1000 * (self.removed >= EPOCH_SIZED_MS) < committed:
                self.time_fault = f"has a {removed_field.lstrip('@')} before its commit"
        elif layout.timed and self.time_fault is None:
            self.time_fault = f"has no {committed_field.lstrip('@')}"
        if layout.refunds and not self.fault:
            self.fault = self._refund_fault()

    @property
    def before(self) -> Payload:
        """The earlier values of the fields that are known to have changed."""
        earlier = self.values.get(BEFORE)
        return earlier if isinstance(earlier, dict) else {}

    def as_it_was(self) -> "Row":
        earlier = copy(self)
        earlier.values = self.values | self.before
        return earlier

    def _time(self, field: str) -> int | None:
        value = self.values.get(field)
        if (type(value) is int and value >= 0) or value is None:
            return value
        instant = to_ms(value)
        if instant is None and value != "":
            self.time_fault = f"has a {field.lstrip('@')} that is not a time ({value!r})"
        return instant

    def _removal(self, field: str) -> int | None:
        """A removal matters even where its time does not, so one that cannot be read is a fault of the record."""
        instant = self._time(field)
        if instant is None and self.values[field] not in (None, ""):
            self.fault = self.fault or self.time_fault
        return instant

    def _refund_fault(self) -> str | None:
        values = self.values
        status = values.get("status")
        if type(values.get("amount_minor")) not in _NUMBERS:
            return "has no numeric amount_minor"
        if type(values.get("currency")) is not str:
            return "has no currency"
        if status == "reversed":
            return "is reversed but has no reversed_at_ms" if self.removed is None else None
        return None if status == "processed" else f"has the status {status!r}, not processed or reversed"


def _grain(stamp: Any) -> int:
    """How coarse a stamp on a whole second may be: it stands for that second, and a bare date for its day."""
    return _DAY_MS if type(stamp) is str and len(stamp) == len("2026-01-31") else 1000


def to_ms(value: Any) -> int | None:
    """A number or ISO text as milliseconds, or None. Text with no zone is UTC, as SQLite writes it."""
    number = loose_key(value)
    if isinstance(number, int | float):
        return int(number) if number >= 0 else None
    try:
        instant = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    return (instant.replace(tzinfo=instant.tzinfo or UTC) - _EPOCH) // _MILLISECOND
