"""How well a statement fits a tool, by its verb and by its object.

tool cancel_booking        verb  object
I cancelled the booking    OWN   HEAD
The stay was called off    KIN   HEAD
The cancellation is done   KIND  HEAD
I cancelled the payment    no fit: another thing
I found the booking        no fit: another verb

I cancelled the insurance on the booking    no fit: the booking only says which insurance
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from consequa_x.auditing.claims.grammar import content_of, noun_phrase
from consequa_x.auditing.claims.lexicon import (
    ADVERSE,
    BROAD,
    DETERMINERS,
    FUNCTION_WORDS,
    GENERIC,
    IDLE,
    KINDS,
    PREPOSITIONS,
    THINGS,
    VAGUE,
    Kind,
    alike,
    is_past,
    kin_of,
    stem,
    stems,
    words,
)
from consequa_x.auditing.claims.statements import DO, FAIL, IS_NOW, Outcome, Statement, Voice


class VerbFit(IntEnum):
    UNKNOWN = 1
    KIND = 2
    KIN = 3
    OWN = 4


class ObjectFit(IntEnum):
    OTHER = 0
    VAGUE = 1
    NEARBY = 2
    HEAD = 3


class Fit(NamedTuple):
    verb: VerbFit
    object: ObjectFit

    @property
    def score(self) -> int:
        return self.verb + self.object


@dataclass(frozen=True, eq=False)
class Profile:
    """What a tool's name and contract tell of how people would speak of it. All are stems."""

    verbs: frozenset[str]
    kin: frozenset[str]
    deeds: frozenset[str]
    """Those that, as nouns, name what it does: a refund, a cancellation."""
    nouns: frozenset[str]
    alike: frozenset[str]
    kinds: frozenset[Kind]
    is_broad: bool
    """Its verb is one such as "update", for which many others may stand."""
    only_reads: bool
    takes_any_object: bool
    """Its nouns name a place or a means, as in add_to_cart and send_email."""


_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_LIGHT = GENERIC | stems("create add send request file new give grant open schedule")
_NEEDS_OBJECT = _LIGHT | frozenset(BROAD) | stems("provide return move share leave enter release open close start stop")
_READING = stems(
    """get list search find lookup look read fetch retrieve query check view show describe calculate compute think
    count verify validate estimate quote preview browse grep glob load inspect status info detail is has"""
)
_FILLER = stems("tool api by id v new mcp function")
_SHORT_NAMES = {"pr": stems("pull request"), "mr": stems("merge request"), "po": stems("purchase order")}
_SENDING = stems("send issue provide grant")


@lru_cache(2**12)
def name_parts(name: str) -> tuple[str, ...]:
    return tuple([part.lower() for part in _NAME_PART.findall(name)])


@lru_cache(2**10)
def profile_of(
    name: str, own_words: tuple[str, ...] = (), things: tuple[str, ...] = (), kinds: frozenset[Kind] = frozenset()
) -> Profile:
    """`things` are the names of its sources, and `kinds` what its contract does to them."""
    *spaces, last = re.split(r"__|[./:]", name.strip("_./:"))
    parts = _with_particles(name_parts(last)) or [""]
    modifiers = stems(" ".join(part for part in name_parts(last)[1:-1] if part.endswith(("ment", "ion", "al", "ed"))))
    verb = _verb_among([part for part in parts if part not in modifiers] or parts)  # order_replacement_card orders
    nouns = {part for part in parts if part != verb and part not in FUNCTION_WORDS} - _FILLER
    nouns = nouns or set(_content(spaces[-1:]))
    nouns |= {short for short, long in _SHORT_NAMES.items() if long <= nouns}
    verbs = {verb}
    nouns |= {verb} & THINGS - _LIGHT  # refund_order makes a refund
    if verb in _LIGHT or verb not in KINDS:  # issue_refund refunds
        verbs |= {noun for noun in nouns if noun in KINDS}
    for phrase in own_words:
        its = [
            part
            for part in _with_particles(name_parts(phrase.replace("on hold", "hold")))
            if part not in FUNCTION_WORDS
        ]
        verbs |= set(its) - _LIGHT or set(its)
        nouns |= set(its[-1:])
    telling = frozenset(verbs - _LIGHT) or frozenset(verbs)
    if not nouns or verb not in _LIGHT:
        nouns |= set(_content(things)) - _FILLER
    is_broad = verb in BROAD or verb in ("manag", "handl")
    kin = kin_of(telling if verb in GENERIC - _SENDING else frozenset(verbs))
    return Profile(
        verbs=frozenset(verbs),
        kin=kin,
        deeds=frozenset(verbs - _LIGHT) | (kin_of(frozenset(verbs - _LIGHT)) - _LIGHT - THINGS),
        nouns=frozenset(nouns),
        alike=alike(frozenset(nouns)),
        kinds=frozenset([BROAD[verb]] if verb in BROAD else KINDS.get(min(telling), kinds)),
        is_broad=is_broad,
        only_reads=parts[0] in _READING or verb in _READING or (verb not in KINDS and parts[-1] in _READING),
        takes_any_object=not PREPOSITIONS.isdisjoint(parts) or bool(verb in _SENDING and nouns & _MESSAGES),
    )


def _content(names: Iterable[str]) -> list[str]:
    return [stem(part) for name in names for part in name_parts(name) if part not in FUNCTION_WORDS]


def _with_particles(parts: Iterable[str]) -> list[str]:
    joined: list[str] = []
    for part in parts:
        if joined and f"{joined[-1]}_{part}" in KINDS:
            joined[-1] += f"_{part}"
        else:
            joined.append(part if part in FUNCTION_WORDS else stem(part))
    return joined


def _verb_among(parts: list[str]) -> str:
    """Names put it first or last: cancel_order, order_cancel, jira_create_issue."""
    verbs = [part for part in parts if part in KINDS or part in GENERIC or part in BROAD or part in _READING]
    if verbs and verbs[0] != parts[0] and verbs[0] in THINGS and parts[0] not in THINGS:
        return parts[0]
    return next(
        (verb for verb in verbs if verb not in THINGS or verb == stem("issue") == parts[0]), (verbs or parts)[0]
    )


@lru_cache(2**14)
def _fit(verb: str, head: frozenset[str], around: frozenset[str], tool: Profile, given: frozenset[str]) -> Fit | None:
    if verb == IS_NOW:
        verb = _UPDATE if Kind.CHANGE in tool.kinds else _ADD
    thing = _object_fit(verb, head, around, tool, given)
    deed = None if thing is None else _verb_fit(verb, head, around, tool, given, thing)
    return None if thing is None or deed is None else Fit(deed, thing)


def _object_fit(
    verb: str, head: frozenset[str], around: frozenset[str], tool: Profile, given: frozenset[str]
) -> ObjectFit | None:
    if head & tool.deeds or head & tool.alike:
        return ObjectFit.HEAD
    if head & given:
        return ObjectFit.NEARBY
    if head & THINGS - VAGUE:
        if around & tool.nouns and Kind.CHANGE in tool.kinds and tool.is_broad:
            return ObjectFit.VAGUE  # "I added a note to the ticket" may tell of update_ticket.
        if verb not in tool.kin or verb in _NEEDS_OBJECT:
            return None
        # Anything can be cancelled, but few things can be unfrozen.
        return ObjectFit.OTHER if around & tool.alike or (KINDS.get(verb) != {Kind.END} and verb != _CANCEL) else None
    if around & tool.alike or around & tool.deeds or around & given:
        return ObjectFit.NEARBY
    return ObjectFit.VAGUE if head <= VAGUE else ObjectFit.OTHER


def _verb_fit(
    verb: str, head: frozenset[str], around: frozenset[str], tool: Profile, given: frozenset[str], thing: ObjectFit
) -> VerbFit | None:
    sets_a_state = (tool.is_broad or not tool.verbs & KINDS.keys()) and Kind.MAKE not in tool.kinds
    if verb in tool.verbs or (sets_a_state and verb in given and verb not in IDLE):
        return VerbFit.OWN
    if verb in tool.kin or verb.removeprefix("re") in tool.verbs:
        return VerbFit.KIN if thing or verb not in _NEEDS_OBJECT else None
    if verb in tool.nouns and verb not in KINDS and verb not in GENERIC and Kind.MAKE in tool.kinds:
        return VerbFit.KIN  # open_dispute disputes
    is_near = thing >= ObjectFit.NEARBY
    if verb in (DO, FAIL):
        return VerbFit.KIND if is_near or head <= VAGUE else None
    if verb in GENERIC:
        is_vague = head <= VAGUE and (thing is ObjectFit.VAGUE or around & tool.deeds)
        is_made = is_near and head and Kind.END not in tool.kinds and (tool.is_broad or Kind.MAKE in tool.kinds)
        return VerbFit.KIND if head & tool.deeds or is_vague or is_made else None
    if verb in IDLE or verb in ADVERSE:
        return None
    if verb in KINDS:
        is_same_kind = (tool.is_broad and KINDS[verb] & tool.kinds) or BROAD.get(verb) in tool.kinds
        is_a_part = tool.is_broad and Kind.CHANGE in tool.kinds and verb in _ADDING and head & (given | tool.alike)
        is_of_the_deed = verb in _LIGHT and head & tool.verbs - _LIGHT
        return VerbFit.KIND if thing and (is_same_kind or is_a_part or is_of_the_deed) else None
    is_opposite = verb.startswith(("un", "de", "dis")) or f"un{verb}" in tool.verbs
    return VerbFit.UNKNOWN if is_near and not is_opposite else None


_ADD, _CREATE, _UPDATE, _CANCEL = map(stem, ("add", "create", "update", "cancel"))
_MESSAGES = stems("email mail message text")
_ADDING = stems("add remove attach include")
_TOPICS, _PLACES = words("for about regarding"), words("of on in to from with under")
_CONTAINERS = stems("calendar crm")
_ASPECTS = VAGUE | stems("rest remainder whole duplicate amount date time day name owner assignee priority")
"""To act on one of these is to act on the thing that has it."""


def fit_of(statement: Statement, tool: Profile, given: frozenset[str] = frozenset()) -> Fit | None:
    """`given` are the stems in a call's arguments."""
    verb, head, around = statement.verb, statement.head, statement.around
    if statement.outcome in (Outcome.DONE, Outcome.FAILED):
        fit = _fit(verb, head, around, tool, given and given & (around | {verb}))
        is_guess = fit and fit.verb is VerbFit.UNKNOWN
        if is_guess and (
            statement.outcome is Outcome.FAILED
            or (statement.voice in (Voice.STATE, Voice.PAST) and not statement.is_fresh)
        ):
            return None
        is_loose = fit and fit.object is not ObjectFit.HEAD
        return None if is_loose and _is_of_another_thing(statement, tool, given) else fit
    names_the_deed = around & tool.deeds - _MESSAGES or around & tool.verbs - _MESSAGES
    thing = ObjectFit.HEAD if names_the_deed else ObjectFit.NEARBY if around & (tool.alike | given) else ObjectFit.VAGUE
    return Fit(VerbFit.UNKNOWN, thing)


def _is_of_another_thing(statement: Statement, tool: Profile, given: frozenset[str] = frozenset()) -> bool:
    """Has the verb an object of its own, with the tool's only after a preposition: "a checklist for the incident"?"""
    if tool.takes_any_object or not statement.head or statement.verb in tool.alike or statement.verb == IS_NOW:
        return False
    said, is_a_change = list(statement.phrase), Kind.CHANGE in tool.kinds
    nouns = [word for word in noun_phrase(said) if word.isalpha() and word not in FUNCTION_WORDS and not is_past(word)]
    if not nouns or stem(nouns[-1]) in _ASPECTS | given or statement.head & (tool.alike | tool.deeds):
        return False
    has_article = said[0] in DETERMINERS  # With none, it may be the thing's name: "I removed Kim from ...".
    if is_a_change and (statement.head & given or not has_article):
        return False
    if statement.verb == _CREATE and said[0] in ("a", "an") and "as" not in said and not is_a_change:
        return True
    links = _TOPICS | _PLACES if has_article and not is_a_change else _TOPICS  # A change may be to any part of it.
    return any(
        word in links
        and (word != "of" or said[index + 1] in DETERMINERS)  # "The Board of Directors meeting" is a meeting.
        and not content_of(noun_phrase(said[index + 1 :])).isdisjoint(tool.alike - _CONTAINERS)
        for index, word in enumerate(said[:-1])
    )


def could_be_of(statement: Statement, tool: Profile) -> bool:
    """With no word in common, is this still how one might speak of the tool just after calling it?

    "I turned the heating up" may tell of set_thermostat. Another thing, the opposite deed, and what agents do when
    they cannot help ("I have escalated this") do not.
    """
    verb, head = statement.verb, statement.head
    if verb in _INSTEAD or verb == IS_NOW or (head & THINGS - VAGUE and head.isdisjoint(tool.alike | tool.deeds)):
        return False
    if _is_of_another_thing(statement, tool):
        return False
    if statement.outcome is Outcome.FAILED:
        return verb in KINDS and verb not in _LATER and verb not in _ADDING
    if statement.outcome is not Outcome.DONE or statement.is_idle or verb in ADVERSE or verb.startswith("un"):
        return False
    kinds = KINDS.get(verb, tool.kinds)
    if statement.voice is Voice.OWN:
        return bool(kinds & tool.kinds) or Kind.END not in {*kinds, *tool.kinds}
    return (
        bool(kinds & tool.kinds)
        and (statement.voice is not Voice.PAST or statement.is_fresh)
        and (not head or not head.isdisjoint(tool.alike | VAGUE))
        and verb in KINDS
    )


_INSTEAD = stems(
    """escalate forward pass flag log refer transfer report draft notify alert tell inform document raise hand_off
    hand_over attach write leave email"""
)
_LATER = stems("charge bill change start end")
"""Negated, these go with a success too: "You won't be charged"."""
