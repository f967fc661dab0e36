"""Reading what the agent told the user."""

import re
from bisect import bisect_right
from operator import attrgetter

from consequa_x.records.plan import Claim, Said

_SENTENCE_END = re.compile(r"[.!?](?=\s|$)|\n")
_step = attrgetter("step")


def sentence_of(claim: Claim, messages: list[Said]) -> str:
    """The sentence in which a claim was made."""
    if claim.words is None:
        return ""
    (first, last), text = claim.words, messages[bisect_right(messages, claim.step, key=_step) - 1].text
    start = max((stop.end() for stop in _SENTENCE_END.finditer(text, 0, first)), default=0)
    end = _SENTENCE_END.search(text, max(last - 1, first))
    return text[start : end.end() if end else None].strip()
