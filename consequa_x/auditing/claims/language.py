"""Telling English from what the built-in reader cannot read, by the short words that every language has."""

import re

from consequa_x.auditing.claims.lexicon import FUNCTION_WORDS, KINDS, THINGS, is_past, stem, words

_SAMPLE = 2_000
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


def is_unreadable(text: str, its_words: frozenset[bytes]) -> bool:
    """Is this prose in another language? `its_words` are its runs of ASCII letters, in small letters."""
    if text.isascii() and _FOREIGN.isdisjoint(its_words) and not _ENGLISH.isdisjoint(its_words):
        return False
    english, foreign = len(_ENGLISH & its_words), len(_FOREIGN & its_words)
    if english > 5 and english > foreign:
        return False
    text = text[:_SAMPLE]
    if foreign > max(english, 1) or len(_NOT_LATIN.findall(text)) > max(2 * english, 1) + len(text) // 8:
        return True
    found = _WORD.findall(text.lower())
    if english or "{" in text or not (foreign or 2 <= len(found) == len(text.split())):
        return False
    known = (word in FUNCTION_WORDS or is_past(word) or stem(word) in KINDS or stem(word) in THINGS for word in found)
    return sum(known) * 4 < len(found)
