"""Reading claims by a contract's own regular expressions, which take the place of the built-in vocabulary.

Grammar still counts. With the pattern `refund (was|has been) issued`:

    No problem, your refund has been issued.    success
    No refund was issued.                       failure
    Once the refund has been issued, ...        nothing
"""

import re
import time
from collections.abc import Iterator
from functools import lru_cache

from consequa_x.auditing.claims.clauses import CONDITIONS, Clause, clauses_of
from consequa_x.auditing.claims.lexicon import PREPOSITIONS, stems, words
from consequa_x.auditing.claims.sentences import lowered, sentence_around, zeroed
from consequa_x.auditing.claims.statements import Outcome, Statement, has_ids, is_asked, is_recap
from consequa_x.errors import ContractError

PATIENCE_S = 2.0
"""The processor time that a pattern may take beyond its usual share."""
_USUAL_S = 0.002
_MOST_MATCHES = 200
_LOOK_AROUND = 400
_LONGEST_PLAIN = 100
_REPEATS = re.compile(r"[*+{]|\(\?[^i:]|(?:[?|].*){9}")
"""Without a repeat, a recursion or many choices, a short pattern has few ways to try."""
_NAMES_A_DIGIT = re.compile(r"\d|\(\?P=|\\[gNpP]")

_NEGATIONS = words(
    """no not never none nothing neither nor unable ningún ninguna ninguno nunca não nenhum nenhuma pas aucun aucune
    jamais non nessun nessuna nicht kein keine keinen niet geen inte ikke nie"""
)
"""Patterns also serve for other languages."""
_SUPPOSING = words("will would may might should shall can could going")
_ALL = re.compile(r"\b(?:all|both|each|every)\b")
_WORD = re.compile(r"[a-z]+")


class UserPattern:
    def __init__(self, source: str, place: str) -> None:
        import regex  # Unlike `re`, it can give up on a pattern that backtracks for ever.

        try:
            self._compiled = regex.compile(source)
        except (regex.error, RecursionError, OverflowError, ValueError) as error:
            raise ContractError(f"{place}: not a valid regular expression: {error}.") from None
        self._place, self._left_s = place, PATIENCE_S
        self._may_be_slow = len(source) > _LONGEST_PLAIN or bool(_REPEATS.search(source))
        self.tells_digits_apart = bool(_NAMES_A_DIGIT.search(source))
        spelt_out = lowered(source).replace("n't", " not").replace("cannot", "can not").replace("\\b", " ")
        self._words = frozenset(_WORD.findall(spelt_out))

    def statements_in(self, text: str, meaning: Outcome) -> Iterator[Statement]:
        """One for each match that asserts something."""
        for first, last in self._spans(text):
            start, end = sentence_around(text, first, last)
            start, end = max(start, first - _LOOK_AROUND), min(end, last + _LOOK_AROUND)
            sentence = zeroed(lowered(text[start:end])).decode()
            if statement := _read(sentence, first - start, last - start, self._words, meaning):
                yield statement.moved(start)._replace(match=(first, last))

    def _spans(self, text: str) -> list[tuple[int, int]]:
        if not self._may_be_slow:  # Watching the clock costs more than such a search.
            return [match.span() for match in self._compiled.finditer(text)][:_MOST_MATCHES]
        began = time.perf_counter()
        try:
            spans = [match.span() for match in self._compiled.finditer(text, timeout=PATIENCE_S)]
        except TimeoutError:
            self._left_s = -1
        else:
            # Being put aside by a busy machine must not count for much.
            self._left_s = min(self._left_s + _USUAL_S - min(time.perf_counter() - began, 0.25), PATIENCE_S)
        if self._left_s < 0:
            self._left_s = PATIENCE_S
            raise ContractError(
                f"{self._place}: the pattern {self._compiled.pattern!r} takes too long on the agent's words. "
                r"Look for a repeat inside a repeat, as in (\w+\s?)+, or leave `claims` out for the built-in reader."
            )
        return spans[:_MOST_MATCHES]


@lru_cache(2**12)
def _read(sentence: str, first: int, last: int, meant: frozenset[str], meaning: Outcome) -> Statement | None:
    """A negation or a plan inside the match counts unless the pattern asks for its words, which are `meant`."""
    clauses = clauses_of(sentence)
    touched = [n for n, each in enumerate(clauses) if each.end > first and each.start < last]
    start, end = first, last
    if touched:
        clause = clauses[touched[-1]]
        start, end = min(first, clauses[touched[0]].start), max(last, clause.end)
        if clause.joiner in CONDITIONS - meant or (
            is_asked(sentence, clauses, touched[0]) and "?" not in sentence[first:last]
        ):
            return None
        inside = [word for piece in clauses_of(sentence[first:last]) for word in piece.words]
        said = _words_up_to(sentence, clause, last)
        before = said[: max(len(said) - len(inside), 0)]
        if not clause.has_verb and "," in before:  # No English grammar joins "No hay problema," to what follows.
            before = before[len(before) - before[::-1].index(",") :]
            said = [*before, *inside]
        bearing = {*before, *(word for word in said if word not in meant)}
        if meaning is Outcome.DONE and bearing & _NEGATIONS:
            meaning = Outcome.FAILED
        elif bearing & _SUPPOSING if meaning is Outcome.DONE else _NEGATIONS.intersection(before[-1:]):
            return None
    matched, whole = stems(" ".join(_WORD.findall(sentence[first:last]))), sentence[start:end]
    statement = Statement(meaning, "", frozenset(), matched, start, end, is_recap=is_recap(sentence))
    return statement._replace(has_ids=has_ids(whole), is_of_all=bool(_ALL.search(whole)))


def _words_up_to(sentence: str, clause: Clause, last: int) -> list[str]:
    """Those that bear on a match: not "with no fee" nor "the order that did not arrive", nor "I can confirm that"."""
    said = [word for piece in clauses_of(sentence[clause.start : last])[-1:] for word in piece.words]
    for index in reversed(range(len(said))):
        if said[index] in ("confirm", "that", "which", "who") and "not" not in said[max(index - 3, 0) : index]:
            aside = said[index] != "confirm" and said[index + 1 : index + 3] in (["did", "not"], ["was", "not"])
            said = said[index + (3 if aside else 1) :]
            break
    return [word for n, word in enumerate(said) if not (word == "no" and n and said[n - 1] in PREPOSITIONS | {","})]
