"""The clauses of one sentence, each as a list of plain words.

    I've refunded A1 and B2, but C3 didn't go through.
        ""     i have refunded a1 and b2
        "but"  c3 did not succeed

A sentence is cut at every comma and conjunction, and a piece with no verb is then joined to the clause that it is
part of.
"""

import re
from dataclasses import dataclass

from consequa_x.auditing.claims.lexicon import DETERMINERS, is_past, words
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
    ("managed", "to"): "did",
}
_IDIOM_STARTS = frozenset(idiom[0] for idiom in _IDIOMS)
_CONTRACTIONS = {"can't": "can not", "cannot": "can not", "won't": "will not", "let's": "let us"}
_ENDINGS = {"ve": "have", "ll": "will", "re": "are", "m": "am", "d": "would"}
_TAKE_IS = words("it that there here what everything he she")
_TOKEN = re.compile(rf"[^\W_]+(?:[-_.'@/:,](?<!\D[:,])[^\W_]+)*|{QUOTED}+|[,;:|()—\u2013→✅✔✓☑❌✗✘🚫⛔]|(?<= )-+(?= )")
_SOFT = words(", and or : | ( ) - -- — \u2013 →")
_HARD = CONDITIONS | words("; but however so because although though while whereas since therefore except as")
_SUBJECTS = DETERMINERS | words("i we it you they there")
_VERDICTS = TICKS | CROSSES | words("unable success successful unsuccessful complete error failure timeout")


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
    tokens = _tokens(sentence)
    pieces = [Clause("", [], 0, len(sentence))]
    for index, (word, at) in enumerate(tokens):
        piece = pieces[-1]
        if word in _SOFT or (word in _HARD and _is_conjunction(word, tokens, index)):
            if piece.words:
                piece.end = at
                pieces.append(Clause(word, [], at, len(sentence)))
            elif word in _HARD or piece.joiner not in _HARD:
                piece.joiner = ",and" if (piece.joiner, word) == (",", "and") else word
        else:
            piece.words.append(word)
            piece.has_verb = piece.has_verb or word in AUXILIARIES or word in _VERDICTS or is_past(word)
    return [piece for piece in pieces if piece.words]


def _is_conjunction(word: str, tokens: list[tuple[str, int]], index: int) -> bool:
    """Some are also prepositions: "the meetings after Monday have been cancelled"."""
    if word not in ("as", "after", "before", "until", "since") or index == 0:
        return True
    following = [each for each, _ in tokens[index + 1 : index + 6]]
    if word == "as":
        return bool(following) and following[0] in _SUBJECTS and not AUXILIARIES.isdisjoint(following)
    before = (each for each, _ in tokens[:index])
    return bool(following) and following[0] in _SUBJECTS and not AUXILIARIES.isdisjoint(before)


def _tokens(sentence: str) -> list[tuple[str, int]]:
    tokens: list[tuple[str, int]] = []
    for match in _TOKEN.finditer(sentence):
        word = match[0]
        if "'" in word or word == "cannot":
            tokens += [(each, match.start()) for each in _spelt_out(word, sentence[match.end() :]).split()]
        elif "-" in word and word.startswith(("re-", "e-", "un-")):
            tokens.append((word.replace("-", ""), match.start()))
        else:
            tokens.append((word, match.start()))
    plain = [word for word, _ in tokens]
    for index in reversed([index for index, word in enumerate(plain) if word in _IDIOM_STARTS]):
        for size in 3, 2:
            if (meaning := _IDIOMS.get(tuple(plain[index : index + size]))) is not None:
                tokens[index : index + size] = [(word, tokens[index][1]) for word in meaning.split()]
                plain[index : index + size] = meaning.split()
                break
    return tokens


def _spelt_out(word: str, rest: str) -> str:
    if word in _CONTRACTIONS:
        return _CONTRACTIONS[word]
    if word.endswith("n't"):
        return f"{word[:-3]} not"
    first, _, ending = word.rpartition("'")
    if ending == "s":
        return f"{first} has" if rest.startswith(" been") else f"{first} is" if first in _TAKE_IS else first
    return f"{first} {_ENDINGS[ending]}" if ending in _ENDINGS else word
