"""The parts of a clause: its verb groups, and the noun phrases around them.

the refund for your order   has not yet been   issued   to your card
----------                  ----------------   ------
head                        chain              main word
"""

from typing import NamedTuple

from consequa_x.auditing.claims.clauses import AUXILIARIES, TICKS
from consequa_x.auditing.claims.lexicon import (
    ADVERSE,
    DETERMINERS,
    FUNCTION_WORDS,
    IDLE,
    KINDS,
    PREPOSITIONS,
    is_past,
    stem,
    stems,
    words,
)

ADVERBS = words("now just also already still yet all both then again since therefore indeed even first once hereby")
NEGATIONS = words("not never unable")
IN_GROUP = AUXILIARIES | ADVERBS | NEGATIONS
BEFORE_TO = words("able unable failed possible allowed permitted authorized authorised manage seem seems appears")
NOTHING = words("no none nothing neither")
AFTER_TERSE = PREPOSITIONS | ADVERBS | TICKS | words(", ( ) | : - — \u2013 → and successfully back up out off ok today")
_PARTICLES = words("up in out off on back down over through away forward")
EVERY = words("all both each every everything fully")
_STATE_VERBS = words("shows reads lists includes reflects runs points contains stands")
_FINITE = words("""is are was were has have seems appears looks need needs
    shows includes indicates requires remains means recommend suggest apologize""")
_LONGEST_TERSE_SUBJECT = 9
_DRIFTING = stems("increase decrease drop shift")
_PURPOSES = words("move discuss help ask let see check review investigate track request handle look follow")
_PRONOUNS = words("i we you they he she")


class VerbGroup(NamedTuple):
    start: int
    chain: frozenset[str]
    at: int
    """Where its main word is, which may be past the clause's end."""


def finite_groups(said: list[str]) -> list[VerbGroup]:
    """The groups that have an auxiliary, or a pronoun for their subject."""
    groups, index, size = [], 0, len(said)
    while index < size:
        word = said[index]
        following = said[index + 1] if index + 1 < size else ""
        if (
            (word in AUXILIARIES and not (index and said[index - 1] == "to") and not following[:1].isdigit())
            or word in _FINITE
            or (word in ("unable", "failed") and following == "to")
            or (word in ("not", "never") and is_past(following))
            or (word == "now" and following in _STATE_VERBS)
            or (index and said[index - 1] in _PRONOUNS and _leads_to_past(said, index))
        ):
            start = index
            while index < size and _continues_group(said, index):
                index += 1
            while start and said[start - 1] in ADVERBS:
                start -= 1
            groups.append(VerbGroup(start, frozenset(said[start:index]), index))
        index += 1
    return groups


def _leads_to_past(said: list[str], index: int) -> bool:
    return is_past(next((word for word in said[index:] if word not in ADVERBS and not _is_adverb(word)), ""))


def _is_adverb(word: str) -> bool:
    return word.endswith("ly") and word not in ("apply", "reply", "supply", "july", "family")


def _continues_group(said: list[str], index: int) -> bool:
    word = said[index]
    if word == "do" and index and said[index - 1] in ("to", "not"):
        return False
    if word == "to":
        return said[index - 1] in BEFORE_TO
    return word in IN_GROUP or _is_adverb(word) or (word in BEFORE_TO and said[index + 1 : index + 2] == ["to"])


def bare_verb(said: list[str], end: int, has_finite: bool) -> int | None:
    """The past form in "Refund issued" or "Cancelled your order", but not in "the cancelled order"."""
    for index in range(end):
        word = said[index]
        if (
            word == "given"
            or not is_past(word)
            or (index and (said[index - 1] in DETERMINERS - {"this"} or said[index - 1] in PREPOSITIONS))
        ):
            continue
        following = said[index + 1] if index + 1 < len(said) else ""
        opens = all(each in ADVERBS or each in TICKS or _is_adverb(each) or each.isdigit() for each in said[:index])
        if has_finite:
            if opens and following in DETERMINERS:
                return index
        elif opens:
            if ":" not in said[index + 2 : index + 4] or following in DETERMINERS or following[-1:].isdigit():
                return index
        elif (
            index <= _LONGEST_TERSE_SUBJECT
            and word not in ("titled", "called", "named")
            and (not following or following in AFTER_TERSE or stem(word) in ADVERSE or _is_a_detail(following))
        ):
            later = (n for n in range(index + 1, end) if said[n] in ("failed", "succeeded", "cancelled", "canceled"))
            return next(later, index)
    return None


def _is_a_detail(word: str) -> bool:
    return word[0].isdigit() or (_is_adverb(word) and not word.endswith(("daily", "weekly", "monthly", "yearly")))


def verb_of(word: str, rest: list[str]) -> str:
    """With its particle, if the two are one verb: "checked you in"."""
    verb = stem(word)
    if verb == "put" and "through" in rest[:4]:
        return stem("put_through")
    for following in rest[:5]:
        if following in _PARTICLES and f"{verb}_{following}" in KINDS:
            if following is rest[0] or following not in ("in", "on") or rest[0] in ("you", "him", "her", "them", "it"):
                return f"{verb}_{following}"
            if rest[-1] is following:
                return f"{verb}_{following}"
    return verb


def is_intransitive(verb: str, rest: list[str]) -> bool:
    """ "The order has shipped" is news of the order, and "Sam has shipped it" is news of Sam."""
    if verb in _DRIFTING and rest[:1] != ["to"] and "successfully" not in rest:
        return False
    rest = rest[1:] if rest and verb.endswith(f"_{rest[0]}") else rest
    return not rest or rest[0] in AFTER_TERSE or (_is_a_detail(rest[0]) and verb not in IDLE and len(rest) == 1)


def without_purpose(rest: list[str]) -> list[str]:
    """ "A function was created to move tasks" tells of no task."""
    purposes = (n for n, word in enumerate(rest[:-2]) if word == "to" and rest[n + 1] in _PURPOSES)
    return rest[: next(purposes, None)]


def noun_phrase(said: list[str]) -> list[str]:
    """Up to the first preposition: "the refund" of "the refund for your order"."""
    if "," in said[:-1] and (said[0] in PREPOSITIONS or said.index(",") < 3) and said[-1] != ",":
        said = said[said.index(",") + 1 :] if said[0] in PREPOSITIONS | FUNCTION_WORDS - DETERMINERS else said
    for index, word in enumerate(said):
        is_part = word == "of" and index and (said[index - 1] in EVERY | NOTHING or said[index - 1] in ("one", "two"))
        if (word in PREPOSITIONS and not is_part) or (index and word in ("(", "that", "which", "who")):
            return said[:index]
    return said


def head_of(said: list[str]) -> frozenset[str]:
    return content_of(noun_phrase(said[1:] if said[:1] == ["with"] or (said and said[0] in _PARTICLES) else said))


def content_of(said: list[str]) -> frozenset[str]:
    return frozenset([stem(word) for word in said if word not in FUNCTION_WORDS and word.isalpha()])
