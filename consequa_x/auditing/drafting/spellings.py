"""Conversions that would turn an argument into a cell. Each is proposed from one example, and tested on the rest.

12.5          1250            cents(args.amount)
17            INV-00017       numbered(args.invoice, 'INV-00000')
31/01/2026    2026-01-31      date(args.day, '%d/%m/%Y', '%Y-%m-%d')
"""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

from consequa_x.auditing.drafting.usage import Case
from consequa_x.auditing.drafting.values import is_given, json_literal, key_of, number_in, path_step

FACTORS = (1, 100, 0.01, 1000, 0.001, 60, 3600, 10**4, 10**6)

_NUMBERED = re.compile(r"(\D{0,12})(\d{1,18})")
_ZONE = re.compile(r"[A-Z]\w+/[\w/+-]+|UTC")
_DAYS = ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d", "%Y%m%d")
_DAYS_IN_WORDS = ("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%d-%b-%Y")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p")
_FORMATS = ("iso", "s", "ms", *(day + time for day in _DAYS + _DAYS_IN_WORDS for time in _TIMES))
_YEAR = re.compile(r"(19|20)\d\d")
_SHORTEST_CORE = 3
_LONGEST_AFFIX = 40


def scaled(path: str, factor: float) -> str | None:
    """The expression for a multiple of a path. None for the path itself."""
    named = {1: None, 100: f"cents({path})", 0.01: f"dollars({path})"}
    return named.get(factor, f"scale({path}, `{factor}`)")


def pattern_of(cell: Any) -> str | None:
    """The second argument of `numbered` that spells numbers as this cell is spelt."""
    found = _NUMBERED.fullmatch(str(cell)) if type(cell) in (str, int) else None
    return found and found[1] + "0" * (len(found[2]) if found[2][0] == "0" else 1)


def digits_in(value: Any) -> int | None:
    found = _NUMBERED.fullmatch(str(value)) if type(value) in (str, int) else None
    return int(found[2]) if found else None


def conversions(path: str, case: Case, cell: Any) -> Iterator[str]:
    """Expressions that may give `cell` for this case."""
    value = case.values[path]
    if type(value) is list:
        yield from _projections(path, value, cell)
        return
    if type(cell) in (list, dict, bool) or type(value) in (dict, bool) or key_of(value) == key_of(cell):
        return
    given, held = number_in(value), number_in(cell)
    if given and held:
        factors = (sign * each for each in FACTORS for sign in (1, -1))
        yield from (text for each in factors if math.isclose(given * each, held) and (text := scaled(path, each)))
    if (digits := digits_in(value)) is not None and digits == digits_in(cell):
        yield f"numbered({path}, {json_literal(pattern_of(cell))})"
    elif type(cell) is str and type(value) is str and len(value) >= _SHORTEST_CORE and value in cell:
        before, _, after = cell.partition(value)
        if len(before + after) <= _LONGEST_AFFIX:
            parts = [json_literal(before)] * bool(before) + [path] + [json_literal(after)] * bool(after)
            yield f"join('', [{', '.join(parts)}])"
    if read := _formats_of(value):
        yield from (f"date({path}, '{one}', '{other}')" for one in read for other in _formats_of(cell) if one != other)
        zones = [name for name, each in case.values.items() if is_given(name) and _ZONE.fullmatch(str(each))]
        yield from (f"instant({path}, {zone})" for zone in zones)
        start, end = key_of(value), key_of(cell)
        if isinstance(start, datetime) and isinstance(end, datetime):
            quarters, rest = divmod((start - end).total_seconds(), 900)
            if not rest and abs(quarters) <= 56:
                hours, minutes = divmod(abs(int(quarters)) * 15, 60)
                yield f"instant({path}, '{'-' if quarters < 0 else '+'}{hours:02}:{minutes:02}')"


def _projections(path: str, items: list[Any], cell: Any) -> Iterator[str]:
    """A model adds keys of its own to a list's items, which the tool then ignores."""
    if type(cell) is str and all(type(item) is str for item in items):
        yield from (f"join('{each}', {path})" for each in (",", ", ", ";", "; ", "|", " ") if each.join(items) == cell)
    elif type(cell) is list and items and cell and type(items[0]) is dict and type(cell[0]) is dict:
        keys = [path_step(key) for key, item in items[0].items() if key_of(cell[0].get(key)) == key_of(item)]
        if keys:
            yield f"{path}[].{{{', '.join(f'{key}: {key}' for key in sorted(keys))}}}"


@lru_cache(maxsize=4096)
def _formats_of(value: Any) -> list[str]:
    """Those in which this is a date."""
    number = number_in(value)
    if number is not None and not (19_000_101 <= number <= 21_000_101):
        return ["s"] if 10**9 < number < 5 * 10**9 else ["ms"] if 10**12 < number < 5 * 10**12 else []
    text = str(value)
    if not (8 <= len(text) <= 40 and _YEAR.search(text)):
        return []
    if isinstance(key_of(text), datetime):
        return ["iso"]
    fitting = []
    for each in _FORMATS[3:]:
        with suppress(ValueError):
            datetime.strptime(text, each)
            fitting.append(each)
    return fitting
