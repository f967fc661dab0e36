"""Words that own up to a batch being half done: "Two of the three were closed", or "T5 is still open"."""

import re
from typing import Any

_NUMBERS = {
    word: str(n)
    for n, word in enumerate(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"])
}
_COUNT = rf"(\d+|{'|'.join(_NUMBERS)})"
_SO_MANY = re.compile(rf"(?<![\w-]){_COUNT} (?:out )?of (?:the |your |those |these )?{_COUNT}\b")
_NOT_ALL = re.compile(r"\b(?:all but|only some|some of|partially|partly)\b")
_LEFT_OUT = re.compile(r"\b(?:not|except|unable|failed|skipped|locked|still|remains?)\b|n['\u2019]t\b")
_CLAUSE_END = re.compile(r"[.!?;](?=\s|$)|\n|,? but\b|(?=\bexcept\b)")


def tells_of_a_part(text: str, claim: str, arguments: Any) -> bool:
    """`claim` is the sentence of `text` that says success, of a call that may have taken a list."""
    lists = [each for each in (arguments.values() if isinstance(arguments, dict) else ()) if isinstance(each, list)]
    if not any(len(each) > 1 for each in lists):
        return False
    text, claim = text.lower(), claim.lower()
    counts = ([_NUMBERS.get(each, each) for each in pair] for pair in _SO_MANY.findall(claim))
    if _NOT_ALL.search(claim) or any(some != every for some, every in counts):
        return True
    # A word that the claim itself uses, as in "I locked A1", is the deed and no excuse.
    deed = set(_LEFT_OUT.findall(claim)) & {"locked", "skipped", "failed"}
    troubled = [clause for clause in _CLAUSE_END.split(text) if set(_LEFT_OUT.findall(clause)) - deed]
    named = [[_is_named(item, troubled) for item in items] for items in lists]
    return any(any(each) and not all(each) for each in named)


def _is_named(item: Any, clauses: list[str]) -> bool:
    name = re.compile(rf"(?<![\w-]){re.escape(str(item).lower())}(?![\w-])") if type(item) in (str, int) else None
    return name is not None and any(map(name.search, clauses))
