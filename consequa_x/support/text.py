"""Keeping captured text inert, and wording small things."""

import re
from collections.abc import Iterable

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff]")
_FORMULA = re.compile(r"\s*[=+\-@]")
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$!#@]|(?<=www)\.|:(?=//)")
_WORD = re.compile(r"[^\W\d_]+|\d+")


def printable(text: str) -> str:
    """Spell out escapes, line breaks and bidi controls, which would otherwise steer a terminal."""
    if text.isprintable():
        return text
    return _CONTROLS.sub(lambda control: control[0].encode("unicode_escape").decode(), text)


def spreadsheet_cell(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return "'" + printable(text) if _FORMULA.match(text) else printable(text)


def markdown_text(text: str) -> str:
    """Text that Markdown shows as it is, in a sentence or a table cell."""
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def inert_json(text: str) -> str:
    """The same JSON value, with the controls that JSON allows in a string spelt as escapes."""
    if text.isascii() and "\x7f" not in text:
        return text
    return _CONTROLS.sub(lambda control: control[0] if control[0] < " " else f"\\u{ord(control[0]):04x}", text)


def shortened(text: str, limit: int) -> str:
    """Its first `limit` characters, with an ellipsis if there were more."""
    return text[:limit] + "…" * (len(text) > limit)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 record`, `2,000 records`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def suggestion(name: str, known: Iterable[str], *, only_slips: bool = False) -> str:
    """A sentence that offers the nearest real name, or nothing when there are none.

    Where an unknown name may be merely unused, `only_slips` offers just a name that differs in case, in punctuation,
    or by a slip of the hand in one word. A suggestion then means that the name is an error.
    """
    from difflib import get_close_matches

    by_folded = {each.casefold(): each for each in known if not only_slips or _is_misspelling(name, each)}
    nearest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0)
    return f" Did you mean '{by_folded[nearest[0]]}'?" if nearest else ""


def _is_misspelling(name: str, other: str) -> bool:
    words, its_words = _WORD.findall(name.casefold()), _WORD.findall(other.casefold())
    if "".join(words) == "".join(its_words):
        return True
    differing = [pair for pair in zip(words, its_words, strict=False) if pair[0] != pair[1]]
    return len(words) == len(its_words) and len(differing) == 1 and _is_slip(*differing[0])


def _is_slip(word: str, other: str) -> bool:
    from difflib import SequenceMatcher

    if word.isdigit() or max(len(word), len(other)) < 3 or abs(len(word) - len(other)) > 1:
        return False
    return sorted(word) == sorted(other) or SequenceMatcher(None, word, other).ratio() >= 0.75
