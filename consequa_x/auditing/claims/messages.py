"""The statements of a whole message, and whether it is in English at all.

Most of what an agent says claims nothing, and parsing is the costly part. So a sentence is parsed only if it has one
of the words that the caller cares about.
"""

import re
from collections.abc import Iterator
from string import ascii_lowercase, digits

from consequa_x.auditing.claims.lexicon import FUNCTION_WORDS, KINDS, THINGS, is_past, stem, words
from consequa_x.auditing.claims.sentences import Line, lines_of, lowered, sentences_of, without_quotations
from consequa_x.auditing.claims.statements import Outcome, Statement, Voice, statements_in

LONGEST_TEXT = 20_000
"""Of a longer message, the first and last halves of this many characters are read."""
_LONGEST_SENTENCE = 1_000

_ONLY_LETTERS = bytes(ord(c) if c in ascii_lowercase + digits or c > "\x7f" else 32 for c in map(chr, range(256)))
_ONLY_LETTERS = bytes(_ONLY_LETTERS[ord(chr(n).lower()) if n < 128 else n] for n in range(256))
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_ENGLISH = frozenset(
    word.encode() for word in FUNCTION_WORDS - words("a i in an no me so was will also do per via on am to he as is of")
)
_FOREIGN = frozenset(
    word.encode()
    for word in words(
        """el la los las del una su sus ha sido fue se que por para con está es de le les des du été votre vous est
        je pas une et avec der die das und ist wurde ihre ihr ich nicht habe sie ein eine il è stato stata che non
        di ho foi seu sua não um uma com het een uw niet ik van zijn och är har inte din og er ikke nie został
        została się jest ve bir için telah anda dan yang đã của"""
    )
)
_WORD = re.compile(r"[^\W\d_]+")
_NOT_LATIN = re.compile(r"[^\W\d_a-zA-Z\u00c0-\u024f\u1e00-\u1eff]")
_TELLING = re.compile(
    r"ed\b|n't|[✅✔✓☑❌✗✘🚫⛔]|not?\b|no(?:w|ne|thing)\b|un(?:a|s|c)|success|complete|error|issue|problem|trouble"
    r"|wrong|in(?:val|suff|elig|corr)|sent|paid|made|set\b|put\b|held|hold|done|gone|went|way\b|frozen?|g[ia]ven?"
    r"|took|taken|wrote|written|withdr|built|ran\b|run\b|shut|spun|sold|left|live|active|in place|out of|diffic"
    r"|down|full|offline|conflict|missing|failure|bought|snag|undid|hidden|split|good to go"
)
_PLANNING = re.compile(
    r"\b(?:will|would|i'll|i'd|going to|plan|steps? (?:to|i would)|if|once|to (?:proceed|confirm)|please|options?"
    r"|history|previous|past|existing|current(?:ly)?|recent|upcoming|found|policy|example|draft|shows?)\b"
)


def plain_words(text: str) -> list[bytes]:
    """The quickest way to a text's words, in small letters."""
    return text.encode(errors="replace").translate(_ONLY_LETTERS).split()


def is_unreadable(text: str, its_words: list[bytes]) -> bool:
    """Is this prose in another language?"""
    if text.isascii() and _FOREIGN.isdisjoint(its_words) and not _ENGLISH.isdisjoint(its_words):
        return False
    english = len(_ENGLISH.intersection(its_words))
    if english > 5 and english * 12 > len(its_words):
        return False
    text = text[:LONGEST_TEXT]
    if len(_NOT_LATIN.findall(text)) > max(2 * english, 1) + len(text) // 8:
        return True
    if len(_FOREIGN.intersection(its_words)) > max(english, 1):
        return True
    found = _WORD.findall(text.lower())
    is_known = (
        word in FUNCTION_WORDS or is_past(word) or stem(word) in KINDS or stem(word) in THINGS for word in found
    )
    is_prose = 2 <= len(found) == len(text.split()) or not _FOREIGN.isdisjoint(its_words)
    return not english and is_prose and sum(is_known) * 4 < len(found) and "{" not in text


def statements_of(text: str, cues: frozenset[bytes] | None = None) -> list[Statement]:
    """With `cues`, only those of sentences that have one of these words."""
    if len(text) > LONGEST_TEXT:
        half = LONGEST_TEXT // 2
        tail = (each.moved(len(text) - half) for each in statements_of(text[-half:], cues))
        return [*statements_of(text[:half], cues), *tail]
    # Sentences that differ only in their digits are parsed once.
    text = without_quotations(lowered(text.encode(errors="replace").translate(_ZEROS).decode()))
    if "\n" not in text:
        return list(_of_line(text, next(lines_of(text), Line(0, 0, None, False)), cues))
    found: list[Statement] = []
    leading: list[int] = []
    for line in lines_of(text):
        its = list(_of_line(text, line, cues))
        if line.lead_in is None or not line.is_item:
            ends_open = text[line.start : line.end].rstrip("*_ \r").endswith(":")
            last_start = max(start for start, _ in sentences_of(text, line.start, line.end))
            leading = [len(found) + n for n, each in enumerate(its) if ends_open and each.start >= last_start]
        elif its and _PLANNING.search(text, _last_sentence(text, line.lead_in), line.lead_in.end) and not leading:
            its = [each for each in its if each.voice is Voice.OWN and each.outcome is Outcome.DONE]
        for index in leading if line.is_item else ():
            found[index] = found[index]._replace(reach=line.end, has_ids=True)
        found += its
    return found


def _last_sentence(text: str, line: Line) -> int:
    return max(start for start, _ in sentences_of(text, line.start, line.end))


def _of_line(text: str, line: Line, cues: frozenset[bytes] | None) -> Iterator[Statement]:
    if cues is not None and cues.isdisjoint(plain_words(text[line.start : line.end])):
        return
    for start, end in sentences_of(text, line.start, line.end):
        sentence = text[start : min(end, start + _LONGEST_SENTENCE)]
        if _TELLING.search(sentence) if cues is None else not cues.isdisjoint(plain_words(sentence)):
            for each in statements_in(sentence, line.is_item):
                yield each.moved(start) if start else each
