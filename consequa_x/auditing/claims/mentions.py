"""Which of a call's arguments a text names, and whether it names another target or amount instead."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal, InvalidOperation
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any

from consequa_x.auditing.claims.fitting import name_parts
from consequa_x.auditing.claims.lexicon import FUNCTION_WORDS, THINGS, stem

_MOST_VALUES = 200
_LONGEST_VALUE = 80
"""A longer value is a text that was sent, and no name."""

_TOKEN = re.compile(r"[^\W_]+(?:[-_.@+][^\W_]+)*")
_SHAPE = str.maketrans("123456789bcdefghijklmnopqrstuvwxyz", "0" * 9 + "a" * 25)
_ID_WORDS = ("id", "ids", "number", "no", "ref", "reference", "code", "key")
_NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?(?![\d,.]*\d|\s?[km%]\b)"
_CURRENCY = r"usd|eur|gbp|cad|aud|chf|inr|dollars?|euros?|pounds?"
_MONEY = re.compile(
    rf"(?:[$€£¥₹]|\b(?:{_CURRENCY}) )({_NUMBER})|(?<![\d,.])\b({_NUMBER}) ?(?:(?:{_CURRENCY})\b|[€£])", re.I
)
_A_CURRENCY = re.compile(rf"[$€£¥₹]|\d ?(?i:{_CURRENCY})|[A-Z]{{3}} \d")
_NOT_ITS_OWN = re.compile(
    r"\b(?:balance|total(?! of)|fees?|limit|price|cost|remaining|tax|original)\b[^$€£\d]{0,14}$"
    r"|\b(?:of the|of your|out of|from|about|approximately|around|roughly|to|over|under|minus|less|plus|including"
    r"|now|leaving|by|at)\W+$"
)
_OF_SOMETHING_ELSE = re.compile(r"\W{0,3}(?:\w+ )?(?:fee|balance|order|purchase|limit|each|per|in total|total|tax)\b")
_DIGIT = re.compile(r"\d")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d|\d\d?:\d\d")
_AMOUNT_NAMES = frozenset(("amount", "cents", "sum", "amt"))


class Arguments:
    """The values of one call, in small letters, each with the name that it was given under."""

    def __init__(self, arguments: Any) -> None:
        self.values: dict[str, str] = {}
        self.names: set[str] = set()
        pending: list[tuple[str, Any]] = [("", arguments)]
        while pending and len(self.values) < _MOST_VALUES:
            name, value = pending.pop()
            if isinstance(value, dict):
                pending += value.items()
                self.names.update(value)
            elif isinstance(value, list):
                pending += [(name, each) for each in value[:_MOST_VALUES]]
            elif value is not None and 0 < len(text := str(value).lower()) <= _LONGEST_VALUE:
                self.values[text] = name

    def stems(self) -> frozenset[str]:
        return frozenset().union(*map(_stems_in, (*self.values, *self.names)))

    def named_in(self, text: str) -> frozenset[str]:
        """The values that a text has in whole and, for people's names, in part."""
        _, tokens, _ = _tokens_in(text)
        found = {value for value in self.values if value in tokens or (not value.isalnum() and value in text)}
        for value in self.values.keys() - found:
            found |= _parts_of(value) & tokens
        return frozenset(found)

    def rivals_in(self, text: str) -> set[str]:
        """Ids in the text that are of the same sort as one of these values, and are none of them."""
        rivals: set[str] = set()
        tokens, _, places = _tokens_in(text)
        for n in (n for n in places if tokens[n] not in self.values):
            token, before = tokens[n], tokens[max(n - 3, 0) : n]
            is_like_one = any(_is_like(token, before, value, name) for value, name in self.ids.items())
            if is_like_one and not any(_is_same(token, value) for value in self.values):
                rivals.add(token)
        return rivals

    @cached_property
    def ids(self) -> dict[str, str]:
        return {value: name for value, name in self.values.items() if "@" in value or _is_id(value, name)}

    def names_its_id(self, text: str) -> bool:
        tokens, every, places = _tokens_in(text)
        return not every.isdisjoint(self.ids) or any(_is_same(tokens[n], value) for n in places for value in self.ids)

    def is_the_target_of(self, text: str) -> bool:
        return self.names_its_id(text) or any(not each[0].isdigit() for each in self.named_in(text))

    def may_mend(self, earlier: "Arguments") -> bool:
        """Has it the target of an earlier call, or one where that had none?"""
        return bool(self.ids) and not (earlier.ids and self.ids.keys().isdisjoint(earlier.ids))

    def amounts(self, named: str | None) -> list[Decimal]:
        """Those that the call is about. `named` is the argument that the contract gives as its `value`."""
        return list(_numbers(value for value, name in self.values.items() if is_an_amount(name, named)))

    def numbers(self) -> list[Decimal]:
        return list(_numbers(self.values))


@lru_cache(2**12)
def _stems_in(text: str) -> frozenset[str]:
    return frozenset([stem(part) for part in name_parts(text) if len(part) > 2 and part not in FUNCTION_WORDS])


@lru_cache(2**12)
def _parts_of(value: str) -> frozenset[str]:
    parts = re.split(r"[ ._-]", value.partition("@")[0])[:3]
    return frozenset([part for part in parts if len(part) > 2 and stem(part) not in THINGS]) - FUNCTION_WORDS


@lru_cache(2**8)
def _tokens_in(text: str) -> tuple[list[str], frozenset[str], list[int]]:
    """Its words in order and as a set, and which of them might be ids."""
    tokens = _TOKEN.findall(text)
    return tokens, frozenset(tokens), [n for n, each in enumerate(tokens) if not each.isalpha()]


@lru_cache(2**10)
def is_an_amount(name: str, named: str | None) -> bool:
    return name == named or not _AMOUNT_NAMES.isdisjoint(name_parts(name))


def _numbers(texts: Iterable[str]) -> Iterator[Decimal]:
    for text in texts:
        try:
            number = Decimal(text.replace(",", "").strip("$€£ "))
        except InvalidOperation:
            continue
        if number.is_finite() and abs(number.adjusted()) < 20:
            yield abs(number)


def _has_digits(value: str) -> bool:
    return " " not in value and _DIGIT.search(value) is not None


def _is_id(value: str, name: str) -> bool:
    parts = name_parts(name)
    if not _has_digits(value):
        return value.isalnum() and any(part in _ID_WORDS for part in parts)
    is_a_count = len(value) < 3 and value.isdigit() and not any(part in _ID_WORDS for part in parts)
    return not is_a_count and _AMOUNT_NAMES.isdisjoint(parts) and not _MOMENT.match(value)


def ids_in(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(_MONEY.sub("", text)) if "@" in token or _has_digits(token)]


def _is_same(token: str, value: str) -> bool:
    """People leave out a prefix or zeros: 42 for ord_0042."""
    return token == value or (not token.isalpha() and (_ends_in(value, token) or _ends_in(token, value.lstrip("#"))))


def _ends_in(whole: str, part: str) -> bool:
    return whole.endswith(part) and not whole.removesuffix(part).rstrip("0")[-1:].isdigit()


def _is_like(token: str, before: list[str], value: str, name: str) -> bool:
    if "@" in value or "@" in token:
        return "@" in value and "@" in token
    if not _has_digits(token):
        return False
    while before and before[-1] in (*_ID_WORDS, "with"):
        before = before[:-1]
    nouns = [part.removesuffix("s") for part in name_parts(name) if part not in _ID_WORDS]
    if before and before[-1].removesuffix("s") in nouns[-1:]:
        return token.isdigit() == value.lstrip("#").isdigit()
    has_its_shape = token.translate(_SHAPE) == value.lstrip("#").translate(_SHAPE)
    letters = value.lstrip("#").rstrip("0123456789")
    return has_its_shape and token[0].isalpha() and (len(letters) < 2 or token.startswith(letters))


def names_a_sum(clause: str) -> bool:
    return _A_CURRENCY.search(clause) is not None


def wrong_sum_in(clause: str, calls: list[Arguments], name: str | None, units: tuple[int, ...]) -> str | None:
    """The sum that a clause gives for the first of these calls of one tool, if it is not theirs, alone or added up."""
    if not calls[0].amounts(name) or (own := own_sum_in(clause)) is None:
        return None
    amounts = [sum(call.amounts(name), Decimal()) for call in calls]
    known = {*accumulate(amounts), *(number for call in calls for number in call.numbers())}
    spoken = list(_numbers(match[1] or match[2] for match in _MONEY.finditer(clause)))
    is_right = any(abs(each * unit - number) * 200 < unit for each in spoken for number in known for unit in units)
    return None if is_right else own[0]


def own_sum_in(clause: str) -> tuple[str, Decimal] | None:
    """The sum that a clause gives for the action itself, as written and as a number. A balance or a fee is none."""
    for match in _MONEY.finditer(clause):
        before, after = clause[: match.start()].lower(), clause[match.end() :].lower()
        if not _NOT_ITS_OWN.search(before) and not _OF_SOMETHING_ELSE.match(after):
            return next(((match[0], number) for number in _numbers([match[1] or match[2]])), None)
    return None
