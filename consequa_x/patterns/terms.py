"""The tests that can be made of one feature, and their wording."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from consequa_x.patterns.circumstances import Feature, Size
from consequa_x.support.text import shortened
from consequa_x.verification.values import loose_key

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
Measure = Literal["value", "length", "date", "ascii", "starts", "ends"]

FEWEST_ACTIONS = 3
START = ("time", "start")
_PREVIOUS = ("calls", "previous")
_MOST_VALUES = 24
_QUANTILES = np.array([0.01, 0.03, 0.06, *np.arange(1, 10) / 10, 0.94, 0.97, 0.99])
_TIME_QUANTILES = np.arange(1, 32) / 32
_NAMES_A_THING = re.compile(r"(?i:(?:^|[_. -])(?:id|key|uuid|ref|token))$|[a-z]I[dD]$")
_MOST_AFFIXES = 8
_AFFIXES: dict[Measure, re.Pattern[str]] = {
    "starts": re.compile(r"([^\W\d_]{1,10}(?:[-_/:]|(?=\d))|\+\d\d)"),
    "ends": re.compile(r"[^\s@]*(@[\w.-]+|\.[A-Za-z]\w{1,4})\Z"),
}
"""What kind of thing a name is for: `EU-` of an order, `DE` of an IBAN, `+49`; an address's domain, `.pdf`."""
_ROUND_TIMES = (86_400_000, 3_600_000, 600_000, 60_000, 1_000, 1)
_ROUND_NUMBERS = tuple(step * 10.0**power for power in range(12, -7, -1) for step in (5, 1))
_EPOCH = datetime.fromtimestamp(0, UTC)
_YEAR_9999_MS = 253_370_764_800_000
_HIDDEN = "…"

_SUBJECTS: dict[Feature, str] = {
    ("response",): "the first call's response",
    _PREVIOUS: "the previous call",
    ("calls", "count"): "the number of earlier calls",
    START: "the start",
    ("time", "hour"): "the hour (UTC)",
    ("time", "day"): "the day (UTC)",
}
_STATEMENTS: dict[str, tuple[str, str]] = {
    "differs": ("{} differs from the row before", "{} is as in the row before"),
    "called": ("{} was called before", "{} was not called before"),
    "failed": ("an earlier write of the run had failed", "no earlier write of the run had failed"),
    "time": ("it began on a weekend (UTC)", "it began on a weekday (UTC)"),
}
_NOT_CAPTURED = ("response", "calls", "time")


class Term(NamedTuple):
    feature: Feature
    test: Literal["=", "!=", ">=", "<", "in"]
    value: Any
    measure: Measure = "value"
    """The value itself, the length of a text or list, or of a text: its date, its alphabet, how it starts or ends."""

    def fits(self, value: Any) -> bool:
        if self.measure == "ascii":
            return type(value) is str and not value.isascii()
        if self.measure in _AFFIXES:
            return type(value) is str and (value.startswith if self.measure == "starts" else value.endswith)(self.value)
        if self.test in (">=", "<"):
            number = _SCALES[self.measure](value)
            return bool(number >= self.value if self.test == ">=" else number < self.value)
        return value in self.value if self.test == "in" else bool(value == self.value) == (self.test == "=")

    def worded(self, details: bool) -> str:
        """Without `details`, it holds no captured value."""
        root, *keys = self.feature
        affirms = (self.test == "=") == bool(self.value)
        if root in _STATEMENTS and self.feature not in _SUBJECTS:
            return _STATEMENTS[root][not affirms].format(".".join(keys))
        subject = _SUBJECTS.get(self.feature) or ".".join([root, *(keys if details else _plain(keys))])
        if self.measure == "ascii":
            return f"{subject} has a character outside ASCII"
        if self.feature == _PREVIOUS and self.value is None:
            return f"it was {'' if self.test == '=' else 'not '}the run's first call"
        if self.value is None:
            return f"{subject} is {'missing' if self.test == '=' else 'there'}"
        subject = f"the length of {subject}" if self.measure == "length" else subject
        if self.feature == START and 0 <= self.value < _YEAR_9999_MS:
            return f"it began {'at or after' if self.test == '>=' else 'before'} {_instant(self.value)} UTC"
        test = f"{self.measure} with" if self.measure in _AFFIXES else self.test
        value = _instant(self.value).removesuffix(" 00:00:00") if self.measure == "date" else self.value
        return f"{subject} {test} {_spelt(value) if details or root in _NOT_CAPTURED else _HIDDEN}"


def _instant(time_ms: float) -> str:
    return (_EPOCH + timedelta(milliseconds=time_ms)).isoformat(" ").removesuffix("+00:00")


def _plain(keys: list[str]) -> list[str]:
    """An object's keys may be data too, such as ids or addresses."""
    return [key if number == 0 and key.replace("_", "").isalpha() else _HIDDEN for number, key in enumerate(keys)]


def _spelt(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_spelt, value))})"
    if isinstance(value, str):
        return shortened(value, 80) or '""'
    return str(value).lower() if isinstance(value, bool) else f"{value:.15g}" if type(value) is float else str(value)


class Column:
    """One feature of many actions."""

    def __init__(self, feature: Feature, values: Sequence[Any]) -> None:
        self.feature = feature
        places: dict[Any, int] = {}
        self._codes = np.array([places.setdefault(value, len(places)) for value in values], np.intp)
        self._places = places
        self._numbers: dict[Measure, Floats] = {}

    def holds(self, term: Term) -> Mask:
        if term.test in (">=", "<"):
            numbers = self.numbers(term.measure)
            return np.asarray(numbers >= term.value if term.test == ">=" else numbers < term.value, np.bool_)
        if term.measure != "value" or term.test == "in":
            return np.asarray(np.take([*map(term.fits, self._places)], self._codes), np.bool_)
        is_equal: Mask = self._codes == self._places.get(term.value, -1)
        return is_equal if term.test == "=" else ~is_equal

    def values_among(self, actions: Mask) -> list[Any]:
        """The commonest first."""
        distinct, counts = list(self._places), np.bincount(self._codes[actions])
        return [distinct[code] for code in np.argsort(-counts, kind="stable").tolist() if counts[code]]

    def numbers(self, measure: Measure) -> Floats:
        """NaN where there is none."""
        if measure not in self._numbers:
            self._numbers[measure] = np.array([*map(_SCALES[measure], self._places)], np.float64).take(self._codes)
        return self._numbers[measure]

    def terms(self) -> Iterator[Term]:
        """They depend on the values alone and not on the verdicts, so their number is that of the tests made."""
        feature, distinct, counts = self.feature, list(self._places), np.bincount(self._codes)
        if any(type(value) is Size for value in distinct):
            yield from self._cuts("length")
            distinct = [value if value is None else ... for value in distinct]
        commonest = np.argsort(-counts, kind="stable")[:_MOST_VALUES].tolist()
        common = [distinct[code] for code in commonest if counts[code] >= FEWEST_ACTIONS and distinct[code] is not ...]
        common = [] if feature == START else common
        yield from (Term(feature, "=", value) for value in common)
        if not _NAMES_A_THING.search(feature[-1]) and ... not in distinct:
            yield from self._cuts("value")
            yield from self._cuts("date")
        yield from (Term(feature, "!=", value) for value in common[:4] + [None] * (None in common[4:]))
        if sum(type(value) is str for value in distinct) > _MOST_VALUES:
            yield from self._affixes(counts.tolist())
            yield from self._cuts("length")
            yield Term(feature, "=", False, "ascii")

    def _affixes(self, counts: list[int]) -> Iterator[Term]:
        for measure, pattern in _AFFIXES.items():
            seen = Counter[str]()
            for value, count in zip(self._places, counts, strict=True):
                if type(value) is str and (found := pattern.match(value)):
                    seen[found[1]] += count
            for affix, count in seen.most_common(_MOST_AFFIXES):
                if FEWEST_ACTIONS <= count < len(self._codes):
                    yield Term(self.feature, "=", affix, measure)

    def _cuts(self, measure: Measure) -> Iterator[Term]:
        numbers = self.numbers(measure)
        numbers = np.sort(numbers[~np.isnan(numbers)])
        if len(numbers):
            quantiles = _TIME_QUANTILES if self.feature == START else _QUANTILES
            distinct = np.unique(numbers)
            cuts = distinct if len(distinct) <= _MOST_VALUES else numbers[(quantiles * len(numbers)).astype(int)]
            for cut in np.unique(cuts[cuts > numbers[0]]).tolist():
                yield from (Term(self.feature, ">=", cut, measure), Term(self.feature, "<", cut, measure))


def _number(value: Any) -> float:
    number: Any = loose_key(value) if type(value) is str and value < ":" else value
    return float(number) if type(number) in (int, float) and abs(number) < 1e300 else np.nan


def _length(value: Any) -> float:
    return len(value) if type(value) is str else value if type(value) is Size else np.nan


def _date(value: Any) -> float:
    """In milliseconds, by the clock that it is written in."""
    if type(value) is str and value[4:5] == "-":
        with suppress(ValueError):
            return (datetime.fromisoformat(value).replace(tzinfo=UTC) - _EPOCH) // timedelta(milliseconds=1)
    return np.nan


_SCALES = {"value": _number, "length": _length, "date": _date}


def round_cut(term: Term, below: float, above: float) -> float:
    """The roundest number that is more than `below`, and at most `above`."""
    steps = _ROUND_TIMES if term.feature == START or term.measure == "date" else _ROUND_NUMBERS
    cuts = (round(above // step * step, 9) for step in steps)
    return next((cut for cut in cuts if below < cut <= above), above)
