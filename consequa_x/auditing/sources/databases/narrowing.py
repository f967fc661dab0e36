"""A selection as a WHERE clause. It may let through rows that the engine will not match, but never the reverse."""

import re
from collections.abc import Iterable
from datetime import timedelta
from itertools import product
from typing import Any

from consequa_x.auditing.sources.clock import DAY_MS, EPOCH, PER_SECOND, PLAUSIBLE_SECONDS
from consequa_x.auditing.sources.databases.base import Column, Database, Keys
from consequa_x.auditing.sources.stored import uuid_digits
from consequa_x.auditing.sources.table import Selection
from consequa_x.auditing.specs import SourceSpec
from consequa_x.verification.values import Equality

# Dates, times of day and long fractions, which a database may spell in more ways than can be listed.
_MANY_SPELLINGS = re.compile(r"^(\d{4}-\d\d-\d\d|\d\d?:\d\d[:.\d]*|-?\d+\.\d+)$", re.MULTILINE)
_WIDEST_OFFSET_MS = 14 * 3_600_000
_FALSE, _TRUE = ([*map("".join, product(*zip(word, word.upper(), strict=True)))] for word in ("false", "true"))
_OTHER_SPELLINGS = {0: ["-0", *_FALSE], 1: _TRUE}


def condition_for(database: Database, named: dict[str, Column], spec: SourceSpec, selection: Selection) -> str | None:
    """None where the database cannot tell which rows are wanted."""
    caseless = [name for name, column in named.items() if column.caseless]
    equality = Equality(None, database.text_booleans, frozenset([*spec.ignore_case, *caseless]))

    def among(name: str, values: Iterable[Any]) -> str | None:
        keys = keys_of(name, values, equality)
        condition = database.among(named[name], keys) if keys and name in named else None
        # The database does not look into JSON that was saved as a string of JSON, and the audit does.
        return f"{condition} OR {named[name].sql} IS NULL" if condition and named[name].is_inside else condition

    alternatives = [
        [among(name, values) for name, values in zip(names, zip(*lookups, strict=True), strict=False)]
        for names, lookups in selection.lookups.items()
        if lookups or not names
    ]
    for name in spec.watched_stamps if selection.span_ms else ():
        during = (
            _during(database, named[name], spec, selection.span_ms) if name in named and selection.span_ms else None
        )
        alternatives.insert(0, [during, None if spec.only_writer else among(spec.actor or "", spec.own_actors)])
    if not all(map(any, alternatives)):
        return None
    return " OR ".join(" AND ".join(f"({part})" for part in parts if part) for parts in alternatives) or "1 = 0"


def keys_of(name: str, values: Iterable[Any], equality: Equality) -> Keys | None:
    """Whole numbers and plain texts are looked up. Any other value leaves the column to the engine."""
    integers, texts = [], []
    for key in set(map(equality.key_function(name), values)):
        if type(key) is str:
            texts.append(key)
        elif type(key) is int or (type(key) is float and key.is_integer()):
            integers.append(int(key))
        else:
            return None
    if not "".join(texts).isprintable() or _MANY_SPELLINGS.search("\n".join(texts)):
        return None
    texts += map(str, integers)
    texts += [word for bit, words in _OTHER_SPELLINGS.items() if bit in integers for word in words]
    uuids = list(filter(None, map(uuid_digits, [text for text in texts if len(text) >= 32])))
    return Keys(integers, texts, uuids, name in equality.ignore_case)


def made_since(database: Database, column: Column, spec: SourceSpec, since_ms: int) -> str | None:
    during = _during(database, column, spec, (since_ms, PLAUSIBLE_SECONDS[1] // 2 * 1000 - DAY_MS))
    return during and f"({during}) OR {column.sql} IS NULL"


def _during(database: Database, column: Column, spec: SourceSpec, span_ms: tuple[int, int]) -> str | None:
    """Leaves out only what is surely from another time, so that a wrong unit or notation is still seen."""
    bind = database.bind
    start_ms, end_ms = span_ms[0] - spec.skew_ms, span_ms[1] + spec.skew_ms
    if spec.time_unit and (number := database.viewed_as(column, "number")):
        seconds = PLAUSIBLE_SECONDS[0], start_ms // 1000 - 1, end_ms // 1000 + 2, PLAUSIBLE_SECONDS[1] // 2
        earliest, start, end, latest = (bind(each * PER_SECOND[spec.time_unit]) for each in seconds)
        return f"{number} NOT BETWEEN {earliest} AND {start} AND {number} NOT BETWEEN {end} AND {latest}"
    # Whole days on either side allow for any zone.
    first, last = ((EPOCH + timedelta(milliseconds=ms)).date() for ms in (start_ms - DAY_MS, end_ms + 2 * DAY_MS))
    if instant := database.viewed_as(column, "time"):
        return f"{instant} BETWEEN {bind(first)} AND {bind(last)}"
    if text := database.viewed_as(column, "text"):
        hour = f"{EPOCH + timedelta(milliseconds=start_ms - _WIDEST_OFFSET_MS):%Y-%m-%d %H}"  # A space sorts before T.
        is_near = f"{text} BETWEEN {bind(hour)} AND {bind(str(last))} OR {text} = {bind(hour[:10])}"  # Or a bare date.
        return f"{is_near} OR {text} NOT LIKE {bind('____-__-__%')}"
    return None
