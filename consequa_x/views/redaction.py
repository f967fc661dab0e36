"""Finding the values of some keys, and blanking them wherever else they appear."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from itertools import product
from typing import Any
from urllib.parse import quote, quote_plus

from consequa_x.errors import ValidationError
from consequa_x.records.base import encode
from consequa_x.support.jsontext import parse_json

BLANK = "[redacted]"

_SHORT = 4
"""A value of fewer characters is blanked only where it stands as a word: `an` is in too many."""
_NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\d)|\d+(?:\.\d+)?")
_LONGEST_NUMBER = 200
_ANY_DIGIT = str.maketrans("0123456789", "\ue000" * 10)
_PAIR = r"""(?<![\w-])({})\\?["']?\s*[:=]\s*(?:\\?"([^"\\]+)|'([^']+)|([\w@.+-]*[\d@][\w@.+-]*(?<!\.)))"""
"""A key and its value in text that is no JSON: a Python repr, a result that was cut, or `key=value`."""
_LIST_OF_TEXTS = re.compile(rb'(?<=":)\["[ !#-\[\]-~]*"(?:,"[ !#-\[\]-~]*")+\]')
_TELLS_A_FORMAT = 3
"""This many values that differ only in their digits show a format, such as that of ORD-4042."""


class Redaction:
    """Learns the values of `keys` from documents, then blanks them in any text. Letter case is ignored."""

    def __init__(self, keys: Iterable[str]) -> None:
        self.keys = frozenset(map(_key_name, keys))
        self.unmet = set(self.keys)
        """The keys that no document has had so far."""
        self.numbers: set[Decimal] = set()
        self._anywhere: set[str] = set()
        self._as_words: set[str] = set()
        # A week of logs has too many values for one regular expression, so they are found by their first letters.
        self._lengths: dict[str, set[int]] = defaultdict(set)
        self._longest = _LONGEST_NUMBER
        self._formats: Counter[str] = Counter()
        self._pair = re.compile(_PAIR.format("|".join(map(re.escape, self.keys))), re.IGNORECASE)

    def covers(self, key: str) -> bool:
        return _key_name(key) in self.keys

    def learn_from(self, documents: Callable[[], Iterable[bytes]]) -> None:
        """Learn from JSON documents, parsing only those that may have a key or a list of texts."""
        plain = all(key.isascii() and key.isidentifier() for key in self.keys)
        hints = [key.encode() for key in self.keys] if plain else [b""]
        for line in documents():
            lowered = line.lower()
            if any(hint in lowered for hint in hints):
                self.learn(parse_json(line))
        for line in documents() if self._anywhere else ():
            for texts in _LIST_OF_TEXTS.findall(line):
                self._learn_neighbours(parse_json(texts))

    def learn(self, value: Any, secret: bool = False) -> None:
        """Note every value under one of the keys, at any depth, and inside text that is itself JSON."""
        if isinstance(value, dict):
            for key, item in value.items():
                if secret:
                    self._note(key, self._as_words)
                if covered := self.covers(key):
                    self.unmet.discard(_key_name(key))
                self.learn(item, secret or covered)
        elif isinstance(value, list | tuple):
            for item in value:
                self.learn(item, secret)
        elif value is not None:
            if secret:
                self._note_value(value)
            if isinstance(value, str):
                self._learn_from_text(value, secret)

    def without_keys(self, value: Any) -> Any:
        """A copy in which each of the keys holds only the blank."""
        if isinstance(value, dict):
            return {key: BLANK if self.covers(key) else self.without_keys(item) for key, item in value.items()}
        return [self.without_keys(item) for item in value] if isinstance(value, list) else value

    def blanked(self, text: str, limit: int) -> str:
        """The first `limit` characters without the values, of which none is left in part by the cut."""
        pieces, shown_from = [], 0
        for start, end in sorted(self._spans(text[: limit + self._longest], limit)):
            if start >= shown_from:
                pieces += [text[shown_from:start], BLANK]
            shown_from = max(shown_from, end)
        return "".join([*pieces, text[shown_from:limit]])

    def _learn_neighbours(self, texts: list[str]) -> None:
        """A list that holds a known value holds more of its kind, as `reservations` holds `reservation_id`s."""
        lengths = {len(each) for each in texts if _folded(each) in self._anywhere}
        self.learn([each for each in texts if len(each) in lengths], secret=True)

    def _learn_from_text(self, text: str, secret: bool) -> None:
        if text.lstrip()[:1] in ("{", "["):
            with suppress(ValidationError):
                return self.learn(parse_json(text), secret)
        for key, *spellings in self._pair.findall(text):
            self.learn({key: "".join(spellings)})
        return None

    def _note_value(self, value: str | float) -> None:
        text = value.strip() if isinstance(value, str) else encode(value).decode()
        folded = _folded(text)
        if folded in self._anywhere:
            return
        # A customer may quote an id that no call in the traces has under its key.
        if len(text) >= _SHORT and folded.islower() and (shape := folded.translate(_ANY_DIGIT)) != folded:
            self._formats[shape] += 1
            if self._formats[shape] == _TELLS_A_FORMAT:
                self._note(shape, self._anywhere)
        if _NUMBER.fullmatch(digits := text.removeprefix("-")):
            self.numbers.add(Decimal(digits.replace(",", "")))
        # Text may quote a value as JSON or as Python would, and be quoted again itself; or hold it in an address.
        once = _quoted(text)
        for spelling in {text, quote(text), quote_plus(text), *once, *(each for it in once for each in _quoted(it))}:
            self._note(spelling, self._anywhere if len(text) >= _SHORT else self._as_words)

    def _note(self, text: str, among: set[str]) -> None:
        if folded := _folded(text):
            among.add(folded)
            self._lengths[folded[:_SHORT]].add(len(folded))
            self._longest = max(self._longest, len(folded))

    def _spans(self, text: str, limit: int) -> Iterator[tuple[int, int]]:
        for folded in {_folded(text), _folded(text).translate(_ANY_DIGIT)}:
            for start, size in product(range(min(limit, len(text))), range(1, _SHORT + 1)):
                for length in self._lengths.get(folded[start : start + size], ()):
                    end = start + length
                    piece = folded[start:end]
                    if piece in self._anywhere or (piece in self._as_words and _is_word(text, start, end)):
                        yield start, end
        for number in _NUMBER.finditer(text) if self.numbers else ():
            if number.start() < limit and Decimal(number[0].replace(",", "")) in self.numbers:
                yield number.span()


def _quoted(text: str) -> set[str]:
    """The other spellings that text takes between quotation marks."""
    return {encode(text).decode()[1:-1], json.dumps(text)[1:-1], repr(text)[1:-1]} - {text}


@lru_cache(maxsize=4096)
def _key_name(key: str) -> str:
    """An audit keeps a row's id as `@id`, which `id` should cover."""
    return _folded(key).removeprefix("@")


def _folded(text: str) -> str:
    """Lower case, letter for letter, so that a position in one is the same position in the other."""
    return text.replace("İ", "i").lower().replace("ς", "σ")  # noqa: RUF001


def _is_word(text: str, start: int, end: int) -> bool:
    """Is no end of this piece the middle of a number, or of a word in a script that has spaces?"""
    joints = (text[start - 1 : start + 1] if start else "", text[end - 1 : end + 1])
    return not any(len(pair) == 2 and pair.isascii() and (pair.isalpha() or pair.isdigit()) for pair in joints)
