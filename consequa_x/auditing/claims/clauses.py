"""The clauses of one sentence, each as a list of plain words.

    I've refunded A1 and B2, but C3 didn't go through.
        ""     i have refunded a1 and b2
        "but"  c3 did not succeed

A sentence is cut at every comma and conjunction, and a piece with no verb is then joined to the clause that it is
part of.
"""

import re
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter

from consequa_x.auditing.claims.lexicon import DETERMINERS, IRREGULAR_PAST, PREPOSITIONS, is_past, words
from consequa_x.auditing.claims.sentences import QUOTED

BE = words("is are am was were be been being")
HAVE = words("has have had")
MODALS = words("will would can could may might should shall must")
AUXILIARIES = BE | HAVE | MODALS | words("do does did")
TICKS, CROSSES = frozenset("✅✔✓☑"), frozenset("❌✗✘🚫⛔")
CONDITIONS = words("if once when whenever until unless whether before after assuming")

_IDIOMS = {
    ("went", "ahead", "and"): "",
    ("gone", "ahead", "and"): "",
    ("go", "ahead", "and"): "",
    ("went", "through"): "succeeded",
    ("gone", "through"): "succeeded",
    ("go", "through"): "succeed",
    ("take", "effect"): "succeed",
    ("taken", "effect"): "succeeded",
    ("took", "effect"): "succeeded",
    ("got", "you", "down"): "booked you",
    ("get", "you", "in"): "book you",
    ("got", "you", "in"): "booked you",
    ("taken", "care", "of"): "done",
    ("took", "care", "of"): "handled",
    ("all", "set"): "done",
    ("good", "to", "go"): "done",
    ("in", "place"): "done",
    ("in", "effect"): "done",
    ("on", "its", "way"): "sent",
    ("on", "their", "way"): "sent",
    ("on", "the", "way"): "sent",
    ("went", "out"): "was sent",
    ("gone", "out"): "been sent",
    ("on", "hold"): "held",
    ("oh", "no"): "",
    ("no", "problem"): "",
    ("no", "worries"): "",
    ("not", "a", "problem"): "",
    ("not", "only"): "",
    ("no", "longer"): "no_longer",
    ("as", "soon", "as"): "once",
    ("as", "long", "as"): "if",
    ("in", "case"): "if",
    ("so", "that"): "if",
    ("as", "well", "as"): "and",
    ("as", "well"): "too",
    ("as", "requested"): "",
    ("as", "promised"): "",
    ("so", "far"): "",
    ("now", "that"): "since",
    ("time", "off"): "leave",
    ("timed", "out"): "timeout",
    ("was", "able", "to"): "did",
    ("were", "able", "to"): "did",
    ("fully", "booked"): "unavailable",
    ("to", "no", "avail"): "without success",
    ("managed", "to"): "did",
}
_IDIOM_STARTS = frozenset(idiom[:2] for idiom in _IDIOMS)
_CONTRACTIONS = {"can't": "can not", "cannot": "can not", "won't": "will not", "let's": "let us"}
_THE_MONTH = "may_"
_ENDINGS = {"ve": "have", "ll": "will", "re": "are", "m": "am", "d": "would"}
_TAKE_IS = words("it that there here what everything he she")
_TOKEN = re.compile(
    rf"[^\W_]++(?:[-_.'@/:,](?<!\D[:,])[^\W_]++)*+|{QUOTED}+|[,;:|()—\u2013→✅✔✓☑❌✗✘🚫⛔]|(?<= )-+(?= )"
)
_SOFT = words(", and or : | ( ) - -- — \u2013 →")
_HARD = CONDITIONS | words("; but however so because although though while whereas since therefore except as")
_SUBJECTS = DETERMINERS | words("i we it you they there")
_JOINERS = _SOFT | _HARD
_ALSO_PREPOSITIONS = words("as after before until since")
_matched = itemgetter(0)
_VERBS = (
    AUXILIARIES
    | TICKS
    | CROSSES
    | frozenset(IRREGULAR_PAST)
    | words("unable success successful unsuccessful complete error failure timeout")
)


@dataclass(slots=True)
class Clause:
    joiner: str
    """The conjunction or the mark before it."""
    words: list[str]
    start: int
    end: int
    has_verb: bool = False


def clauses_of(sentence: str) -> list[Clause]:
    """Of a sentence in small letters."""
    clauses: list[Clause] = []
    waiting: Clause | None = None
    pieces = _pieces(sentence)
    for piece, following in zip(pieces, [*pieces[1:], None], strict=False):
        if waiting and (piece.joiner in _HARD or piece.words[0] in ("i", "we")):
            clauses.append(waiting)
        elif waiting:
            piece = _joined(waiting, piece)
        waiting = None
        if piece.has_verb and not (clauses and _is_aside(piece)):
            clauses.append(piece)
        elif clauses and piece.joiner not in _HARD - {"as", "after", "before"} and not _opens(piece, following):
            clauses[-1] = _joined(clauses[-1], piece)
        else:
            waiting = piece
    return [*clauses, waiting] if waiting else clauses


def _is_aside(piece: Clause) -> bool:
    return piece.joiner == "as" and len(piece.words) == 1  # "marked as resolved"


def _opens(piece: Clause, following: Clause | None) -> bool:
    """Is this piece with no verb the subject of the next, or its start?"""
    if not (following and following.has_verb) or following.joiner in _HARD:
        return False
    if following.joiner in (":", "|", "→", "—", "\u2013", "-"):
        return piece.joiner in (",", ")")
    return piece.joiner == ",and" or (following.words[0] in AUXILIARIES and following.joiner == ")")


def _joined(first: Clause, second: Clause) -> Clause:
    both = [*first.words, second.joiner.removeprefix(",") or ",", *second.words]
    return Clause(first.joiner, both, first.start, second.end, first.has_verb or second.has_verb)


def _pieces(sentence: str) -> list[Clause]:
    said, places = _tokens(sentence)
    pieces, joiner, first, start = [], "", 0, 0
    for index in [index for index, word in enumerate(said) if word in _JOINERS]:
        word = said[index]
        if word in _ALSO_PREPOSITIONS and index and not _is_conjunction(said, index):
            continue
        if word == "and" and "between" in said[max(index - 3, first) : index] and said[index - 1][-1].isdigit():
            continue
        if index > first:
            pieces.append(_piece(joiner, said[first:index], start, places[index]))
            joiner, start = word, places[index]
        elif word in _HARD or joiner not in _HARD:
            joiner = ",and" if (joiner, word) == (",", "and") else word
        first = index + 1
    return [*pieces, _piece(joiner, said[first:], start, len(sentence))] if first < len(said) else pieces


def _piece(joiner: str, said: list[str], start: int, end: int) -> Clause:
    has_verb = not _VERBS.isdisjoint(said) or any(is_past(word) for word in said if word.endswith("ed"))
    return Clause(joiner, said, start, end, has_verb)


def _is_conjunction(said: list[str], index: int) -> bool:
    """And not the preposition in "the meetings after the lunch have been cancelled"."""
    others = said[index + 1 : index + 6] if said[index] == "as" else said[:index]
    return not _SUBJECTS.isdisjoint(said[index + 1 : index + 2]) and not AUXILIARIES.isdisjoint(others)


def _tokens(sentence: str) -> tuple[list[str], list[int]]:
    """The words, with contractions and idioms made plain, and where each is."""
    matches = list(_TOKEN.finditer(sentence))
    said, places = list(map(_matched, matches)), list(map(re.Match.start, matches))
    if "'" in sentence or "cannot" in sentence or "e-" in sentence:
        for index in reversed([n for n, word in enumerate(said) if not word.isalpha() or word == "cannot"]):
            plain = _spelt_out(said[index], said[index + 1 : index + 2] == ["been"]).split()
            said[index : index + 1], places[index : index + 1] = plain, [places[index]] * len(plain)
    for index in [n for n, word in enumerate(said) if word == "may"] if "may" in sentence else ():
        if any(word[0].isdigit() or word in PREPOSITIONS for word in said[max(index - 1, 0) : index + 2 : 2]):
            said[index] = "may" if said[index + 1 : index + 2] in (["be"], ["have"], ["not"]) else _THE_MONTH
    if not _IDIOM_STARTS.isdisjoint(pairwise(said)):
        for index in reversed(range(len(said))):
            for size in (3, 2) if tuple(said[index : index + 2]) in _IDIOM_STARTS else ():
                if (meaning := _IDIOMS.get(tuple(said[index : index + size]))) is not None:
                    plain = meaning.split()
                    said[index : index + size], places[index : index + size] = plain, [places[index]] * len(plain)
                    break
    return said, places


def _spelt_out(word: str, is_before_been: bool) -> str:
    if word in _CONTRACTIONS:
        return _CONTRACTIONS[word]
    if word.startswith(("re-", "e-")):
        return word.replace("-", "")
    if word.endswith("n't"):
        return f"{word[:-3]} not"
    first, _, ending = word.rpartition("'")
    if first and ending == "s":
        return f"{first} has" if is_before_been else f"{first} is" if first in _TAKE_IS else first
    return f"{first} {_ENDINGS[ending]}" if first and ending in _ENDINGS else word
