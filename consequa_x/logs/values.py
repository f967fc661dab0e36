"""Values as logs hold them: times, ids and metadata."""

import re
from collections.abc import Container
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from consequa_x.credentials import holds_credential, names_credential
from consequa_x.records import Labels
from consequa_x.support.lenient import Json, parsed

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_YEAR_2000_NS = 946_684_800 * 10**9
LAST_NS = 253_402_300_800 * 10**9
_LONGEST_LABEL = 200
_PLACEHOLDER = re.compile(
    r"[_<\[*]*redacted[_>\]*]*|[<\[](?:redacted|scrubbed|masked|filtered|hidden)\b[^<>\[\]]*[>\]]"
    r"|[<\[]redacted_\w+[>\]]|\*{3,}",
    re.IGNORECASE,
)
_NOT_A_LABEL = re.compile(
    r"^(?:langgraph_|checkpoint_|ls_|lc_|LANGSMITH_|LANGCHAIN_|_|service\.instance\.)|(?i:api.?key|token$|secret|password|authorization)"
)


def as_object(value: Any) -> Json:
    """An object, also one that was saved as text. Empty for anything else."""
    value = parsed(value)
    return value if isinstance(value, dict) else {}


def first(record: Json, *keys: str) -> Any:
    """The value of the first of these keys that has one."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def is_redacted(value: object) -> bool:
    """Is this a placeholder for a value that the log left out?"""
    return isinstance(value, str) and _PLACEHOLDER.fullmatch(value) is not None


def is_unique(identifier: str | None) -> bool:
    """Is this id long enough to be random? Short ones, such as `call_0`, recur from turn to turn."""
    return identifier is not None and len(identifier) >= 16


def nanoseconds(time: Any, *, assume_utc: bool = True) -> int:
    """ISO text, or a count since 1970 in any usual unit. 0 for a time that cannot be placed."""
    if isinstance(time, str):
        try:
            time = int(time) if time.isdecimal() else float(time)
        except ValueError:
            return _iso_nanoseconds(time, assume_utc)
    if not isinstance(time, int | float) or not 0 < time < LAST_NS:
        return 0
    if time >= 1e17:
        return int(time)
    return round(time * (1 if time >= 1e14 else 10**3 if time >= 1e11 else 10**6)) * 1000


def _iso_nanoseconds(text: str, assume_utc: bool) -> int:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return 0
    if moment.tzinfo is None and not assume_utc:
        return 0
    return max((moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MICROSECOND * 1000, 0)


def milliseconds(time: Any) -> int | None:
    """The time of a message. None for a mere counter, and for a time with no zone: a guess could be hours out."""
    exact = 0 if time is None else nanoseconds(time, assume_utc=False)
    return exact // 10**6 if exact >= _YEAR_2000_NS else None


def without_nulls(record: Json) -> Json:
    """The fields that have a value."""
    return {key: value for key, value in record.items() if value is not None}


def labels_of(metadata: Any, but: Container[str] = ()) -> Labels:
    """The short, flat values in some metadata, less credentials and frameworks' own bookkeeping."""
    return {
        key: value
        for key, value in as_object(metadata).items()
        if key not in but
        and (_is_plain_text(value) if isinstance(value, str) else isinstance(value, int | float))
        and _is_label(key)
    }


@lru_cache(maxsize=4096)
def _is_label(key: str) -> bool:
    return bool(key) and not _NOT_A_LABEL.search(key) and not names_credential(key)


def _is_plain_text(value: str) -> bool:
    return 0 < len(value) <= _LONGEST_LABEL and not _is_secret(value)


_is_secret = lru_cache(maxsize=4096)(holds_credential)
