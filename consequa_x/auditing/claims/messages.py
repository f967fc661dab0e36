"""The statements of a whole message.

Most of what an agent says claims nothing, and parsing is the costly part. So the words that a claim needs are looked
for first, and only their sentences are parsed:

    Here are your options. It can be changed for a fee. I have changed it. Anything else?
                                     (after "be")              ^ parsed
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from string import ascii_letters, digits

from consequa_x.auditing.claims.grammar import content_of
from consequa_x.auditing.claims.language import is_unreadable
from consequa_x.auditing.claims.lexicon import IRREGULAR_PAST, THINGS, words
from consequa_x.auditing.claims.phrases import TROUBLE_WORDS
from consequa_x.auditing.claims.sentences import QUOTED, is_item, lowered, sentence_around, without_quotations, zeroed
from consequa_x.auditing.claims.statements import Outcome, Statement, Voice, has_ids, statements_in

LONGEST_TEXT = 20_000
"""Of a longer message, the first and last halves of this many characters are read."""
_LONGEST_SENTENCE = 1_000
_LONGEST_LIST = 200

_LETTERS = bytes(ord(c.lower()) if c in ascii_letters else 48 if c in digits else 32 for c in map(chr, range(256)))


def _encoded(text: str) -> frozenset[bytes]:
    return frozenset(map(str.encode, words(text)))


_TELLING = _encoded(
    """t now none nothing neither never cannot unsuccessful unclear unsure uncertain might failure avail success
    successful complete live active ready effective open late gone went way place effect hold able"""
) | _encoded(" ".join(TROUBLE_WORDS | IRREGULAR_PAST.keys() - words("found said saw seen kept")))
_REGULAR_PAST = re.compile(rb"ed ")
_MARK = re.compile("[✅✔✓☑❌✗✘🚫⛔]")
_BEFORE_AN_ADJECTIVE = tuple(b" %s " % each for each in _encoded("be being the your a an any of for with"))
_ONLY_INVITES = re.compile(r"\W*(?:if|once|would you|could you|can you|do you|let me know|feel free|please (?!note))\b")
_IS_QUOTED = re.compile(rf">|\s*{QUOTED}+ : (?!;)")
"""A block quotation, or a line of JSON that is not the answer."""
_HEADING = re.compile(r"(?:#{1,6} .{1,60}|(?:\d{1,3}\. )?\*\*[^*\n]{1,60}\*\*:?)\s*")
_WORD = re.compile(r"[a-z]+")
_PLANNING = re.compile(
    r"\b(?:will|would|i'll|i'd|going to|plan|steps? (?:to|i would)|if|once|to (?:proceed|confirm)|please|options?"
    r"|history|previous|past|existing|current(?:ly)?|recent|upcoming|found|policy|example|draft|shows?)\b"
)


def statements_of(text: str, cues: frozenset[bytes] | None = None) -> Sequence[Statement] | None:
    """None if the message is not in English. With `cues`, only those of sentences that have one of these words."""
    if len(text) > LONGEST_TEXT:
        half = LONGEST_TEXT // 2
        head, tail = statements_of(text[:half], cues), statements_of(text[-half:], cues)
        return None if head is None else [*head, *(each.moved(len(text) - half) for each in tail or ())]
    return _statements_of(zeroed(text), cues)


@lru_cache(2**10)
def _statements_of(encoded: bytes, cues: frozenset[bytes] | None) -> tuple[Statement, ...] | None:
    text = encoded.decode()
    letters = b" %s " % (encoded if text.isascii() else text.encode("ascii", "replace")).translate(_LETTERS)
    its_words = frozenset(letters.split())
    if is_unreadable(text, its_words):
        return None
    places = _places_of(its_words & (_TELLING if cues is None else cues), letters)
    if cues is None:
        pasts = (letters.rfind(b" ", 0, past.start()) for past in _REGULAR_PAST.finditer(letters))
        places += [at for at in pasts if not letters.endswith(_BEFORE_AN_ADJECTIVE, 0, at + 1)]
        places += [] if text.isascii() else [mark.start() for mark in _MARK.finditer(text)]
    else:
        places = [at for at in places if not letters.endswith(_BEFORE_AN_ADJECTIVE, 0, at + 1)]
    if not places:
        return ()
    text, end = without_quotations(lowered(text)), 0
    found: list[Statement] = []
    for place in sorted(places):
        if place >= end and text[place] != QUOTED:
            start, end = sentence_around(text, place, place + 1)
            found += _of_sentence(text, start, end)
    return tuple(found)


def _places_of(wanted: frozenset[bytes], letters: bytes) -> list[int]:
    """`letters` is the text with a space before it, and for each mark in it."""
    places = []
    for word in wanted:
        at = letters.find(spaced := b" %s " % word)
        while at >= 0:
            places.append(at)
            at = letters.find(spaced, at + 1)
    return places


def _of_sentence(text: str, start: int, end: int) -> list[Statement]:
    sentence = text[start : min(end, start + _LONGEST_SENTENCE)]
    line_start = text.rfind("\n", 0, start) + 1
    if _IS_QUOTED.match(text, line_start) or (_ONLY_INVITES.match(sentence) and " but " not in sentence):
        return []
    in_list = is_item(text, line_start)
    found = [each.moved(start) if start else each for each in statements_in(sentence, in_list)]
    if found and in_list and _is_under_a_plan(text, line_start):
        return [each for each in found if each.voice is Voice.OWN and each.outcome is Outcome.DONE]
    if found and text[line_start] == "|" and start == line_start:  # A row's first cell says what it is about.
        return [each._replace(start=start, has_ids=has_ids(text[start : each.end])) for each in found]
    if (
        found
        and found[0].head.isdisjoint(THINGS)
        and start == line_start
        and (heading := _heading_above(text, line_start))
    ):
        first, about = found[0], content_of(_WORD.findall(heading[0]))
        found[0] = first._replace(around=first.around | about, start=heading.start(), has_ids=True)
    if found and sentence.rstrip("*_ \r\n").endswith(":") and not in_list:
        reach = _end_of_list(text, end)
        return [each._replace(reach=reach, has_ids=True) for each in found]
    return found


def _heading_above(text: str, line_start: int) -> re.Match[str] | None:
    """A line with no subject, such as "- Refunded", speaks of the heading just above it."""
    heading = _HEADING.fullmatch(text, text.rfind("\n", 0, line_start - 1) + 1, line_start) if line_start else None
    return None if heading is None or statements_in(heading[0]) else heading


def _is_under_a_plan(text: str, item_start: int) -> bool:
    """The items after "I will:" or "Your past orders:" claim nothing."""
    end = item_start - 1
    for _ in range(_LONGEST_LIST):
        if end <= 0:
            break
        start = text.rfind("\n", 0, end) + 1
        if (line := text[start:end].rstrip()) and not is_item(text, start):
            lead_in = text[sentence_around(text, start + len(line) - 1, start + len(line))[0] : end]
            return bool(_PLANNING.search(lead_in)) and not statements_in(lead_in)
        end = start - 1
    return False


def _end_of_list(text: str, start: int) -> int:
    for line in text[start:].split("\n", _LONGEST_LIST)[:_LONGEST_LIST]:
        if line.strip() and not is_item(line, 0):
            break
        start += len(line) + 1
    return start
