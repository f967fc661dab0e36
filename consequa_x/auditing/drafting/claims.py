"""Patterns for what the agent tells the user, from the words that it uses after each tool."""

import re
from collections import Counter

from consequa_x.auditing.drafting.guesses import Entry, Guess
from consequa_x.auditing.drafting.tools import MAX_CALLS, Tool, Usage
from consequa_x.auditing.drafting.words import CREATING, stem, stems_of

_PHRASE_WORDS = range(2, 6)
_CLAUSE = re.compile(r"[a-z']+(?: [a-z']+)+")
_DONE = re.compile(r"\w{2,}ed|sent|paid|made|set|done|put|sold|lent")
_ASSERTING = frozenset({"been", "was", "were", "is", "are", "successfully", "i've", "have", "now"})
_HEDGING = frozenset({"not", "no", "be", "will", "would", "if", "once", "when", "already", "can", "cannot"})
_ARTICLES = frozenset({"a", "an", "the", "your", "this", "that"})
_FAILURES = ("could not", "couldn't", "unable to", "not able to", "failed", "did not go through")
_STRAY_SHARE, _MANY = 0.05, 10


def claims_of(tool: Tool, usage: Usage) -> Entry:
    success = _success(tool, usage)
    return ({"success": success} if success else {}) | _failure(tool)


def _success(tool: Tool, usage: Usage) -> Guess | None:
    """The commonest phrase that says that the deed is done, and that the agent seldom uses without a call."""
    replies, topic = tool.replies[True][:MAX_CALLS], stems_of(tool.name)
    if tool.verb == "creates":
        topic |= CREATING  # After `create_event`, a meeting "is booked".
    counts = Counter(phrase for reply in replies for phrase in _assertions(reply.lower(), topic))
    others = [each for each in usage.tools.values() if each is not tool and each.verb != "reads"]
    ranked = sorted(counts.items(), key=lambda item: (-item[1], -len(item[0]), item[0]))
    for phrase, count in ranked[:30]:
        if count < max(2, 0.3 * len(replies)):
            break
        strays = [text for text, called in usage.texts if phrase in text and tool.name not in called]
        of_others = (reply.lower() for each in others for reply in each.replies[True])
        # One stray among many is the very false claim that the pattern is there to find.
        if len(strays) <= max(_STRAY_SHARE * count, count >= _MANY) and (
            not strays or set(strays).isdisjoint(of_others)
        ):
            return Guess(f"(?i){phrase}", f"said after {count} of {len(replies)} calls that succeeded")
    return None


def _assertions(text: str, topic: frozenset[str]) -> set[str]:
    phrases = set()
    for words in map(str.split, _CLAUSE.findall(text)):
        for end in (index + 1 for index, word in enumerate(words) if _DONE.fullmatch(word)):
            for phrase in (words[end - size : end] for size in _PHRASE_WORDS if size <= end):
                asserts = _ASSERTING.intersection(phrase) and _HEDGING.isdisjoint(phrase)
                if asserts and phrase[0] not in _ARTICLES and not topic.isdisjoint(map(stem, phrase)):
                    phrases.add(" ".join(phrase))
    return phrases


def _failure(tool: Tool) -> Entry:
    def uses(phrase: str, succeeded: bool) -> bool:
        return any(phrase in reply.lower() for reply in tool.replies[succeeded])

    phrases = [phrase for phrase in _FAILURES if uses(phrase, False) and not uses(phrase, True)]
    return {"failure": Guess(f"(?i){'|'.join(phrases)}", "said only after calls that failed")} if phrases else {}
