"""Cutting a message into sentences, and those into clauses. Every part keeps its place in the message."""

import re
from collections.abc import Iterator
from typing import NamedTuple

QUOTED = "\ufffc"
"""Stands for each character of a title, or of a text that the agent only quotes."""

_SHORT_FORMS = "".join(
    rf"(?<!\b{each})" for each in ("dr", "mr", "ms", "mrs", "st", r"[ap]\.m", r"e\.g", r"i\.e", "vs")
)
_STOP = re.compile(rf"\.(?<!\bno\.(?= \d))(?<={_SHORT_FORMS}\.)[.*_\"')]*(?:\s+|$)|[!?][!?*_\"')]*(?:\s+|$)|\n", re.I)
_ITEM = re.compile(r"\s*(?:[-*•+|]|\d{1,3}[.)]\s|[✅✔✓☑❌✗✘])(?!\*\w)")
_QUOTE = re.compile(r"""(?<!\w)(?:"[^"\n]{1,600}"|“[^”\n]{1,600}”|'(?:[^'\n]|'(?=\w)){1,300}'(?!\w))""")
_SPOKEN_FIELD = re.compile(r'"(?:action_input|(?:final_?)?(?:answer|response)|message|reply|output|text)": ?$')


class Line(NamedTuple):
    start: int
    end: int
    lead_in: "Line | None"
    """For an item of a list or a row of a table: the line above them."""
    is_item: bool


def lines_of(text: str) -> Iterator[Line]:
    start, above = 0, None
    for content in text.split("\n"):
        end = start + len(content)
        if _ITEM.match(content):
            yield Line(start, end, above, True)
        elif content.strip() and not content.lstrip().startswith(">"):
            above = Line(start, end, None, False)
            yield above
        start = end + 1


def sentences_of(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for stop in _STOP.finditer(text, start, end):
        yield start, stop.end()
        start = stop.end()
    if start < end:
        yield start, end


def sentence_around(text: str, first: int, last: int) -> tuple[int, int]:
    """The whole sentences that a stretch of the text touches."""
    line_start, line_end = text.rfind("\n", 0, first) + 1, text.find("\n", max(last - 1, first))
    spans = sentences_of(text, line_start, len(text) if line_end < 0 else line_end)
    touched = [span for span in spans if span[1] > first and span[0] < max(last, first + 1)] or [(first, last)]
    return touched[0][0], touched[-1][1]


def lowered(text: str) -> str:
    """In small letters, with each character where it was."""
    return text.replace("İ", "i").lower().replace("\u2019", "'")


def without_quotations(text: str) -> str:
    return _QUOTE.sub(_masked, text) if '"' in text or " '" in text or "“" in text else text


def _masked(quote: re.Match[str]) -> str:
    """Some agents give their answer as a field of a JSON object. One quoted word is more often a state than a title."""
    inside = quote[0][1:-1]
    if _SPOKEN_FIELD.search(quote.string, max(quote.start() - 20, 0), quote.start()):
        return f";{without_quotations(inside)};"
    ending = "." if inside[-1] in ".!" else " "
    return f" {QUOTED * len(inside)}{ending}" if " " in inside else f" {inside} "


def sentence_at(text: str, words: tuple[int, int]) -> str:
    start, end = sentence_around(text, *words)
    return text[start:end].strip()
