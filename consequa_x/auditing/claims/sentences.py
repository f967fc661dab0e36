"""Cutting a message into sentences, and those into clauses. Every part keeps its place in the message."""

import re
from bisect import bisect_right
from operator import attrgetter

from consequa_x.records.plan import Claim, Said

QUOTED = "\ufffc"
"""Stands for each character of a title, or of a text that the agent only quotes."""

_SHORT_FORMS = "".join(
    rf"(?<!\b{each}\.)" for each in ("dr", "mr", "ms", "mrs", "st", r"[ap]\.m", r"e\.g", r"i\.e", "vs")
)
_STOP = re.compile(
    rf"""[.!?\n](?:(?<=\n)|(?i:{_SHORT_FORMS}(?<!\bno\.(?= \d)))[.!?*_"')]{{0,9}}(?:[^\S\n]+\n?|\n|$))"""
)
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_FARTHEST = 2_000
_ITEM = re.compile(r"[ \t]*(?:[-*•+|]|\d{1,3}[.)]\s|[✅✔✓☑❌✗✘])(?!\*\w)")
_QUOTE = re.compile(
    r"""["“'](?<!\w.)(?:(?<=")[^"\n]{1,600}"|(?<=“)[^”\n]{1,600}”|(?<=')(?:[^'\n]|'(?=\w)){1,300}'(?!\w))"""
)
_SPOKEN_FIELD = re.compile(r'"(?:action_input|(?:final_?)?(?:answer|response)|message|reply|output|text)": ?$')


def is_item(text: str, line_start: int) -> bool:
    """Is this line an item of a list, or a row of a table?"""
    return bool(_ITEM.match(text, line_start))


def sentence_around(text: str, first: int, last: int) -> tuple[int, int]:
    """The whole sentences that a stretch of the text touches."""
    start = max(text.rfind("\n", 0, first) + 1, first - _FARTHEST)
    for stop in _STOP.finditer(text, start):
        if stop.end() <= first:
            start = stop.end()
        elif stop.end() >= last:
            return start, stop.end()
    return start, len(text)


def lowered(text: str) -> str:
    """In small letters, with each character where it was."""
    return text.replace("İ", "i").lower().replace("\u2019", "'")


def zeroed(text: str) -> bytes:
    """With a zero for each digit, so that texts that differ only in those are read once."""
    return text.encode(errors="replace").translate(_ZEROS)


def without_quotations(text: str) -> str:
    return _QUOTE.sub(_masked, text) if '"' in text or " '" in text or "“" in text else text


def _masked(quote: re.Match[str]) -> str:
    """Some agents give their answer as a field of a JSON object. A quoted word may be a state, and no title."""
    inside = quote[0][1:-1]
    if _SPOKEN_FIELD.search(quote.string, max(quote.start() - 20, 0), quote.start()):
        return f";{without_quotations(inside)};"
    ending = "." if inside[-1] in ".!" else " "
    is_a_state = " " not in inside and quote.string.endswith((" as ", " to ", " is ", " now ", ": "), 0, quote.start())
    return f" {inside} " if is_a_state else f" {QUOTED * len(inside)}{ending}"


def sentence_at(text: str, words: tuple[int, int]) -> str:
    start, end = sentence_around(text, *words)
    return text[start:end].strip()


def sentence_of(claim: Claim, messages: list[Said]) -> str:
    """The sentence in which a claim was made."""
    if claim.words is None:
        return claim.sentence
    return sentence_at(messages[bisect_right(messages, claim.step, key=attrgetter("step")) - 1].text, claim.words)
