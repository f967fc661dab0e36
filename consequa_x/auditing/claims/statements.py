"""What a message says was done or not done, whatever the tools are.

    I've refunded order A1, but the email couldn't be sent. I'll try again.
        DONE    refund  {order}  in the first person
        FAILED  send    {email}

Each clause is searched for verb groups: a run of auxiliaries, negations and adverbs, and the word after them. The
run gives tense, mood and negation. A plan, an offer, a question, a condition, somebody else's act and past history
give no statement.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from consequa_x.auditing.claims.clauses import (
    AUXILIARIES,
    BE,
    CONDITIONS,
    CROSSES,
    HAVE,
    MODALS,
    TICKS,
    Clause,
    clauses_of,
)
from consequa_x.auditing.claims.lexicon import (
    ADVERSE,
    DETERMINERS,
    FUNCTION_WORDS,
    GENERIC,
    IDLE,
    KINDS,
    PREPOSITIONS,
    is_past,
    stem,
    stems,
    words,
)


class Outcome(Enum):
    DONE = auto()
    FAILED = auto()
    ERROR = auto()
    """Something went wrong, and the words may not say what."""
    OBSTACLE = auto()
    """A reason why an action might fail: "there are no seats left"."""
    UNSURE = auto()


class Voice(Enum):
    OWN = auto()
    """I have cancelled it."""
    NEWS = auto()
    """It has been cancelled. Order cancelled."""
    PAST = auto()
    """It was cancelled."""
    STATE = auto()
    """It is cancelled. Status: cancelled."""


class Statement(NamedTuple):
    outcome: Outcome
    verb: str
    """Its stem, or nothing."""
    head: frozenset[str]
    """The stems of what it was done to."""
    around: frozenset[str]
    """Those of the whole clause."""
    start: int
    end: int
    voice: Voice = Voice.STATE
    is_fresh: bool = False
    """It says "now", "just" or "successfully"."""
    is_recap: bool = False
    is_of_all: bool = False
    reach: int = 0
    """Where the list ends that it leads into."""
    has_ids: bool = False
    """It may name a target or an amount."""
    match: tuple[int, int] = (0, 0)
    """Where a contract's pattern matched, if it comes from one."""

    @property
    def is_idle(self) -> bool:
        return self.verb in IDLE and self.verb not in GENERIC and self.verb not in KINDS

    def moved(self, by: int) -> "Statement":
        return Statement(
            *self[:4], self.start + by, self.end + by, *self[6:10], self.reach and self.reach + by, *self[11:]
        )


DO, FAIL, REMOVE = map(stem, ("do", "fail", "remove"))
IS_NOW = "is now"
"""The verb of "Your address is now 12 Elm St"."""

_ADVERBS = words("now just also already still yet all both then again since therefore indeed even first once hereby")
_NEGATIONS = words("not never unable")
_IN_GROUP = AUXILIARIES | _ADVERBS | _NEGATIONS
_BEFORE_TO = words("able unable failed possible allowed permitted authorized authorised manage seem seems appears")
_NOTHING = words("no none nothing neither")
_RELATIVES = words("that which who whose where what")
_WE = words("i we")
_FRESH = words("now just successfully")
_SUCCEEDED = words("successful success complete ok live active ready effective open")
_AFTER_TERSE = (
    PREPOSITIONS | _ADVERBS | TICKS | words(", ( ) | : - — \u2013 → and successfully back up out off ok today")
)
_MARKS = words(": | - -- — \u2013 →")
_PARTICLES = words("up in out off on back down over through away forward")
_OWN_AGENTS = words("me us email mail text sms post phone card wire bank ach courier default")
_REPORTING = stems("confirm note inform know say report seem appear look afraid sorry news mean regret advise aware")
_FAULTS = stems("error issue problem trouble difficulty failure glitch")

_HISTORY = re.compile(
    r"\b(?:already|previously|originally|initially|earlier|formerly|recently|typically|usually|normally|always"
    r"|ago|yesterday|last (?:week|month|year|night|time|\w+day)|in the past|back in)\b"
)
_DATED = re.compile(
    r"\b(?:on|in) (?:the )?(?:\d\S* (?:of )?)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|\d+[-/]\d|\d{4}\b)"
)
_HEARSAY = re.compile(
    r"\b(?:(?:records?|system|history|logs?|notes?|it) (?:shows?|indicates?|says?)|according to|i (?:can )?see"
    r"|i (?:understand|found|noticed?)|you (?:said|say|mentioned|believe)|sorry (?:to hear|that your)"
    r"|(?:looks|seems|appears) (?:like|that|as)|it (?:seems|appears))\b"
)
_SUPPOSING = re.compile(
    r"\b(?:ensure|make sure|making sure|(?:to|me|please|you|will) (?:confirm|verify|check)(?! ?[,:])"
    r"|assum(?:e|ing)|suppose|imagine|pretend|hope(?:fully)?|would (?:say|be|have)|for example"
    r"|(?:\w+n't|not|cannot|unable to) (?:\w+ ){0,3}(?:confirm|verify|sure|certain|know|say|tell|guarantee)"
    r"|should have|(?:incorrectly|mistakenly|wrongly) (?:said|stated|told)|not (?:mean|think|true|say))\b"
)
_GLAD = re.compile(r"\b(?:happy|pleased|glad|delighted|writing|just|this is) to confirm")
_RECAP = re.compile(
    r"\b(?:(?:as|like) (?:i |we )?(?:previously )?(?:said|mentioned|noted|stated|confirmed|discussed|explained|told)"
    r"|as a reminder|earlier|already)\b"
)
_DOUBTS = words("sure certain clear know tell say unclear unsure uncertain confirm verify may might")
_CHECKING = stems("confirm verify")
_UNSURE = re.compile(
    r"\b(?:not|unable to) (?:\w+ ){0,3}(?:sure|certain|clear|know|tell|say)\b(?! you)|\b(?:unclear|unsure|uncertain)\b"
    r"|\b(?:not|unable to) (?:\w+ ){0,3}(?:confirm|verify) (?:if|whether|that)\b"
    r"|\b(?:may|might) (?:or may )?(?:not )?have\b"
)
TROUBLE_WORDS = words(
    """not no no_longer unable error errors wrong glitch snag hiccup issue issues problem problems trouble difficulty
    difficulties insufficient unavailable invalid ineligible incorrect expired exceeds exceeded locked missing overlap
    overlaps stock sold conflict conflicts denied forbidden unauthorized unauthorised discrepancy mismatch down
    full offline unreachable already late jammed stuck"""
)
"""The next two patterns match nothing without one of these."""
_ERROR = re.compile(
    r"\b(?:errors?|went wrong|glitch|snag|hiccup|no luck|(?:an?|technical|some|persistent|same) (?:\w+ )?"
    r"(?:issue|problem|difficult\w+)s?|(?:issue|problem)s? (?:with|persists)|trouble)\b"
)
_OBSTACLE = re.compile(
    r"\b(?:insufficient|unavailable|invalid|ineligible|incorrect|expired|exceed(?:s|ed)|locked|missing"
    r"|overlaps?"
    r"|out of stock|too late|sold out|conflicts?|denied|forbidden|unauthori[sz]ed|discrepancy|mismatch"
    r"|(?:is|are|was) (?:\w+ )?(?:down|full|offline|unreachable|jammed|stuck)|already (?:been )?(?:\w+ed|taken|exists?|in use)"
    r"|(?:not|no_longer(?! has)) (?:\w+ ){0,2}(?:accept|rights?|let|any|enough|available|valid|eligible|allowed|permitted"
    r"|possible|found|exist"
    r"|recogni[sz]ed|support(?:ed)?|access|permissions?|sufficient|accepted|match|authori[sz]ed|responding|used|allow)"
    r"|(?:not|unable to) (?:\w+ ){0,3}(?:find|locate|reach|connect)|(?:there (?:is|are|were|was)|found|has|have) no"
    r"|no (?:\w+ ){1,3}(?:found|available|left))\b"
)
_WAVED_AWAY = re.compile(
    r"\b(?:no|any|without|not an?|resolved?|fix(?:ed)?|corrected|avoid|sorry for|apologi\w+ for)\b"
)


class _Group(NamedTuple):
    start: int
    chain: frozenset[str]
    at: int
    """Where its main word is, which may be past the clause's end."""


@lru_cache(2**12)
def statements_in(sentence: str, is_item: bool = False) -> tuple[Statement, ...]:
    """Of one sentence in small letters, which may be an item of a list."""
    return tuple(_Sentence(sentence, is_item).statements())


def is_asked(sentence: str, clauses: list[Clause], index: int) -> bool:
    """In "It is cancelled, is there anything else?", only the second clause asks."""
    if not sentence.rstrip(" *_\"')\n").endswith("?"):
        return False
    return index >= next((n for n, each in enumerate(clauses) if each.words[0] in _ASKING or "else" in each.words), 0)


def is_recap(sentence: str) -> bool:
    return bool(_RECAP.search(sentence))


def has_ids(clause: str) -> bool:
    """Its digits have all been made zeros."""
    return "0" in clause or "@" in clause


class _Sentence:
    def __init__(self, text: str, is_item: bool) -> None:
        self.text, self.is_item = text, is_item
        self.clauses = clauses_of(text)
        self.subject: list[str] = []
        self.chain: frozenset[str] | None = None
        """Those of the last verb group, which a verb after "and" shares."""

    def statements(self) -> Iterator[Statement]:
        plain = [" ".join(clause.words) for clause in self.clauses]
        every = [word for clause in self.clauses for word in (clause.joiner, *clause.words)]
        if is_unsure := not _DOUBTS.isdisjoint(every) and _UNSURE.search(" ".join(every)):
            yield Statement(Outcome.UNSURE, "", frozenset(), frozenset(), 0, len(self.text))
        is_supposed, before = False, None
        for index, (clause, text) in enumerate(zip(self.clauses, plain, strict=True)):
            is_supposed = clause.joiner in CONDITIONS or (is_supposed and clause.joiner in ("and", "or"))
            if is_supposed or is_asked(self.text, self.clauses, index):
                continue
            found = list(self._of_verbs(clause, text))
            found = [each for each in found if each.verb not in _CHECKING] if is_unsure else found
            if not any(
                each.verb in KINDS and (each.outcome is Outcome.FAILED or each.voice is Voice.NEWS) for each in found
            ):
                found += _troubles(clause, text)
            for each in found:
                if each.outcome is Outcome.DONE and self._is_not_news(each, clause, text):
                    continue
                if each.outcome is not Outcome.DONE and self._is_a_rule(index):
                    continue
                if before and not each.head and (each.verb in (DO, FAIL) or "it" in clause.words):
                    each = each._replace(around=each.around | _content(before.words), start=before.start)
                yield each._replace(is_recap=is_recap(self.text), has_ids=has_ids(self.text[each.start : each.end]))
            before = clause

    def _is_a_rule(self, index: int) -> bool:
        """ "If it is late, it cannot be changed" and "I cannot book it until you pay" tell of no attempt."""
        return index > 0 and self.clauses[0].joiner in ("if", "once", "should") and self.clauses[index].joiner != "but"

    def _is_not_news(self, statement: Statement, clause: Clause, text: str) -> bool:
        said_before = self.text[: clause.end]
        if statement.voice is not Voice.OWN and _SUPPOSING.search(said_before) and not _GLAD.search(said_before):
            return True
        if statement.voice is Voice.STATE and any(each.joiner in CONDITIONS - {"if"} for each in self.clauses):
            return not statement.is_fresh and self.clauses[0].joiner in CONDITIONS
        if not statement.is_fresh and statement.voice in (Voice.STATE, Voice.PAST):
            is_of_then = statement.voice is Voice.PAST and any(each.joiner == "when" for each in self.clauses)
            if is_of_then or clause.joiner == "while":
                return True
        if statement.is_fresh or statement.voice is Voice.OWN:
            return False
        if statement.voice is Voice.PAST and _DATED.search(text) and clause.joiner != "and":
            return " for " not in text.partition(" was ")[2].partition(" on ")[0] + " "
        return bool(_HEARSAY.search(said_before)) and statement.verb != DO

    def _of_verbs(self, clause: Clause, text: str) -> Iterator[Statement]:
        said, start, antecedent = clause.words, 0, None
        groups = _finite_groups(said)
        bare = _bare_verb(said, groups[0].start if groups else len(said), bool(groups))
        if bare is not None and clause.joiner not in ("since", "because", "as", "although"):
            groups.insert(0, _Group(bare, frozenset(), bare))
        if not groups:
            yield from _of_marks(clause)
        for number, group in enumerate(groups):
            subject, chain = said[start : group.start], group.chain
            end = groups[number + 1].start if number + 1 < len(groups) else len(said)
            start = group.at + 1
            relative = next((n for n, word in enumerate(subject) if word in _RELATIVES and (n or number)), None)
            if antecedent is not None:
                subject, antecedent = antecedent, None
            elif number and _REPORTING.intersection(map(stem, said[groups[number - 1].at : group.start][:3])):
                subject = subject[subject.index("that") + 1 :] if "that" in subject[:4] else subject
            elif relative is not None and not _REPORTING.intersection(map(stem, subject[:relative])):
                antecedent = subject[:relative] if not number else None
                continue
            elif subject[-1:] in (["you"], ["i"], ["we"]) and len(subject) > 2 and subject[0] in DETERMINERS:
                if number or len(groups) > 1:  # "The refund you asked for has been issued."
                    antecedent = subject[:-1]
                    continue
            elif number and not _WE.intersection(subject[-1:]):
                continue
            shares = clause.joiner in ("and", ",and", ",", "but", "or") and self.chain is not None and not number
            if shares and all(word in _IN_GROUP or word.endswith("ly") for word in subject):
                subject, chain = self.subject, chain or (self.chain or chain) - _lost_after(clause.joiner)
            subject = [word for word in subject if word not in _ADVERBS - _EVERY and word != "successfully"]
            self.subject, self.chain = subject, chain
            yield from self._of_group(clause, subject, chain, said[group.at : end if end > group.at + 1 else None])

    def _of_group(
        self, clause: Clause, subject: list[str], chain: frozenset[str], predicate: list[str]
    ) -> Iterator[Statement]:
        word, rest = (predicate[0], predicate[1:]) if predicate else ("", [])
        verb, by_us = _verb_of(word, rest), bool(_WE.intersection(subject[-3:]))
        is_passive = (bool(chain & BE) and chain.isdisjoint(_BEFORE_TO - {"failed"})) or "be" in chain
        acts = (by_us and not is_passive) or not subject or (not is_passive and bool(chain & _BEFORE_TO))
        head = _head_of(rest if acts else subject)
        negated = bool(chain & _NEGATIONS or "failed" in chain or _NOTHING.intersection(_noun_phrase(subject)))
        negated = negated or (acts and not _NOTHING.isdisjoint(rest[:1]))

        def told(outcome: Outcome, verb: str, voice: Voice = Voice.STATE) -> Statement:
            is_fresh = not _FRESH.isdisjoint(clause.words)
            of_all = not _EVERY.isdisjoint(clause.words) or (
                not (acts or negated) and bool(chain & {"have", "were", "are"})
            )
            around = _content([*subject, *_without_purpose(rest)])
            return Statement(outcome, verb, head, around, clause.start, clause.end, voice, is_fresh, is_of_all=of_all)

        if word == "no_longer" and "can" in chain:
            verb, negated = stem(next((each for each in rest if each != "be"), "")), True
        if chain & _WOULD or (chain & MODALS and not negated) or "being" in chain:
            return
        if negated:
            is_anothers = "has" in chain and subject and not is_passive and not _is_intransitive(verb, rest)
            if (verb not in ADVERSE or by_us) and not is_anothers:
                if word in _SUCCEEDED or word == "possible" or not word:
                    verb = DO
                if not (chain & {"do", "does"} and "able" not in chain) and not ("will" in chain and "you" in subject):
                    yield told(Outcome.FAILED, verb)
            return
        if verb in ADVERSE or word == "unsuccessful":
            if not by_us or verb == FAIL:
                head = head if verb == FAIL or is_passive or not _content(rest) else _head_of(rest) or head
                yield told(Outcome.FAILED, FAIL)._replace(around=_content(clause.words))
            if verb == FAIL or word == "unsuccessful":
                return
        if _is_history(subject, chain, rest) and not (word == "accepted" and "by" in rest):
            return
        voice = _voice_of(chain, by_us and not is_passive)
        if chain & BE and word in _SUCCEEDED:
            yield told(Outcome.DONE, DO if word.startswith(("success", "complete")) else stem(word), voice)
        elif (chain & BE and word == "no_longer") or word == "gone":
            yield told(Outcome.DONE, REMOVE)
        elif (is_past(word) and not (verb in IDLE - GENERIC and "now" in chain)) or ("did" in chain and word):
            if is_passive or by_us or _is_intransitive(verb, rest) or not subject:
                if not chain and not by_us:
                    voice = Voice.STATE if self.is_item or _MARKS.intersection(clause.words) else Voice.NEWS
                    voice = Voice.STATE if clause.start and clause.joiner in (",", ",and") else voice
                    voice = Voice.NEWS if TICKS.intersection(clause.words) else voice
                yield told(Outcome.DONE, verb, voice)
                if verb in _PUTTING and (state := next((each for each in rest if is_past(each)), None)):
                    yield told(Outcome.DONE, stem(state), voice)  # "marked as paid", "put on hold"
        elif "no_longer" in subject[-1:]:
            yield told(Outcome.DONE, REMOVE)._replace(head=_head_of(predicate))
        elif (
            ("now" in chain or (chain & BE and word in PREPOSITIONS and rest[-1:] == ["now"]))
            and not by_us
            and not word.endswith("ing")
        ):
            head = head or _head_of(predicate[word in PREPOSITIONS :])
            yield told(Outcome.DONE, IS_NOW)._replace(around=_content(clause.words))


_ASKING = AUXILIARIES | words("what which how anything else want")
_EVERY = words("all both each every fully")
_WOULD = words("would may might should shall must")
_PUTTING = stems("mark put place set move flag get")
_STATE_VERBS = words("shows reads lists includes reflects runs points contains stands")


def _lost_after(joiner: str) -> frozenset[str]:
    return frozenset() if joiner == "or" else _NEGATIONS | _BEFORE_TO | {"could", "can"}


def _finite_groups(said: list[str]) -> list[_Group]:
    """The groups that have an auxiliary, or a pronoun for their subject."""
    groups, index, size = [], 0, len(said)
    while index < size:
        word = said[index]
        following = said[index + 1] if index + 1 < size else ""
        if (
            (word in AUXILIARIES and not (index and said[index - 1] == "to") and not following[:1].isdigit())
            or word in _FINITE
            or (word in ("unable", "failed") and following == "to")
            or (word == "not" and is_past(following))
            or (word == "now" and following in _STATE_VERBS)
            or (index and said[index - 1] in _PRONOUNS and _leads_to_past(said, index))
        ):
            start = index
            while index < size and _continues_group(said, index):
                index += 1
            while start and said[start - 1] in _ADVERBS:
                start -= 1
            groups.append(_Group(start, frozenset(said[start:index]), index))
        index += 1
    return groups


_FINITE = words("""is are was were has have seems appears looks need needs
    shows includes indicates requires remains means recommend suggest apologize""")
_LONGEST_TERSE_SUBJECT = 9
_DRIFTING = stems("increase decrease drop shift")
_PURPOSES = words("move discuss help ask let see check review investigate track request handle look follow")
_WHENEVER = words("within after before during")
_HABITS = words("automatically usually typically normally always usual")
_PRONOUNS = words("i we you they he she")


def _leads_to_past(said: list[str], index: int) -> bool:
    return is_past(next((word for word in said[index:] if word not in _ADVERBS and not _is_adverb(word)), ""))


def _is_adverb(word: str) -> bool:
    return word.endswith("ly") and word not in ("apply", "reply", "supply", "july", "family")


def _continues_group(said: list[str], index: int) -> bool:
    word = said[index]
    if word == "do" and index and said[index - 1] in ("to", "not"):
        return False
    if word == "to":
        return said[index - 1] in _BEFORE_TO
    return word in _IN_GROUP or _is_adverb(word) or (word in _BEFORE_TO and said[index + 1 : index + 2] == ["to"])


def _bare_verb(said: list[str], end: int, has_finite: bool) -> int | None:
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
        opens = all(each in _ADVERBS or each in TICKS or _is_adverb(each) or each.isdigit() for each in said[:index])
        if has_finite:
            if opens and following in DETERMINERS:
                return index
        elif opens:
            if ":" not in said[index + 2 : index + 4] or following in DETERMINERS or following[-1:].isdigit():
                return index
        elif (
            index <= _LONGEST_TERSE_SUBJECT
            and word not in ("titled", "called", "named")
            and (not following or following in _AFTER_TERSE or stem(word) in ADVERSE or following[0].isdigit())
        ):
            later = (n for n in range(index + 1, end) if said[n] in ("failed", "succeeded", "cancelled", "canceled"))
            return next(later, index)
    return None


def _verb_of(word: str, rest: list[str]) -> str:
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


def _is_intransitive(verb: str, rest: list[str]) -> bool:
    """ "The order has shipped" is news of the order, and "Sam has shipped it" is news of Sam."""
    if verb in _DRIFTING and rest[:1] != ["to"] and "successfully" not in rest:
        return False
    rest = rest[1:] if rest and verb.endswith(f"_{rest[0]}") else rest
    return not rest or rest[0] in _AFTER_TERSE or (rest[0][0].isdigit() and verb not in IDLE and len(rest) == 1)


def _without_purpose(rest: list[str]) -> list[str]:
    """ "A function was created to move tasks" tells of no task."""
    purposes = (n for n, word in enumerate(rest[:-2]) if word == "to" and rest[n + 1] in _PURPOSES)
    return rest[: next(purposes, None)]


def _voice_of(chain: frozenset[str], by_us: bool) -> Voice:
    if by_us:
        return Voice.OWN
    return Voice.NEWS if chain & HAVE else Voice.PAST if chain & {"was", "were", "did"} else Voice.STATE


def _is_history(subject: list[str], chain: frozenset[str], rest: list[str]) -> bool:
    if "had" in chain or "still" in chain or "currently" in chain or _HISTORY.search(" ".join(chain)):
        return True
    is_of_any = (
        subject
        and subject[0] not in FUNCTION_WORDS
        and any(each.isalpha() and each.endswith("s") for each in subject[:2])
    )
    is_habit = "are" in chain or (not chain and not _WHENEVER.isdisjoint(rest[:1]))
    if _HABITS.intersection((*chain, *rest)) and not chain & {"has", "have", "was", "were"}:
        return True
    if is_of_any and is_habit and not chain & _FRESH and "0" not in "".join(subject[:2]):
        return True  # "Refunds are paid weekly."
    if subject[-1:] in (["you"], ["they"], ["he"], ["she"]) and not chain & BE:
        return True
    if chain & BE and "by" in rest[:-1]:
        agent = [word for word in rest[rest.index("by") + 1 :][:2] if word not in DETERMINERS]
        if (
            agent
            and agent[0] not in _OWN_AGENTS
            and agent[0].isalpha()
            and not agent[0].endswith("ing")
            and rest.index("by") < 2
        ):
            return True
    is_simple_past = not chain & (HAVE | _FRESH) and "successfully" not in rest
    near = rest if chain else rest[:3]
    return is_simple_past and bool(_HISTORY.search(" ".join(near))) and not {"from", "for"}.intersection(near)


def _of_marks(clause: Clause) -> Iterator[Statement]:
    """A verdict with no verb: "Refund: success", "❌ order A1"."""
    said, last = set(clause.words), clause.words[-1]
    is_denied = not said.isdisjoint(("not", "no", "without"))
    says_success = bool(said & {"success", "successful"}) or any(
        word == "complete" and following in _AFTER_TERSE for word, following in pairwise([*clause.words, ","])
    )
    says_failure = "unsuccessful" in said or (last in ("error", "failure") and said & _MARKS and not is_denied)
    if said & CROSSES or says_failure or (says_success and is_denied):
        outcome, verb = Outcome.FAILED, FAIL
    elif (said & TICKS or (says_success and not said & {"to", "for"})) and not (is_denied or "pending" in said):
        outcome, verb = Outcome.DONE, DO
    else:
        return
    head = _head_of([word for word in clause.words if word not in _SUCCEEDED | {"unsuccessful", "error", "failure"}])
    voice = Voice.STATE if said & (_MARKS | TICKS) else Voice.NEWS
    yield Statement(outcome, verb, head, _content(clause.words), clause.start, clause.end, voice)


def _troubles(clause: Clause, text: str) -> Iterator[Statement]:
    if TROUBLE_WORDS.isdisjoint(clause.words):
        return
    for outcome, pattern in (Outcome.ERROR, _ERROR), (Outcome.OBSTACLE, _OBSTACLE):
        found = pattern.search(text)
        if (
            found
            and not _WAVED_AWAY.search(text, 0, found.start())
            and (_WOULD.isdisjoint(clause.words) or "would not" in text)
        ):
            yield Statement(outcome, "", frozenset(), _content(clause.words) - _FAULTS, clause.start, clause.end)
            return


def _noun_phrase(said: list[str]) -> list[str]:
    """Up to the first preposition: "the refund" of "the refund for your order"."""
    if "," in said[:-1] and (said[0] in PREPOSITIONS or said.index(",") < 3) and said[-1] != ",":
        said = said[said.index(",") + 1 :] if said[0] in PREPOSITIONS | FUNCTION_WORDS - DETERMINERS else said
    for index, word in enumerate(said):
        is_part = word == "of" and index and (said[index - 1] in _EVERY | _NOTHING or said[index - 1] in ("one", "two"))
        if (word in PREPOSITIONS and not is_part) or (index and word in ("(", "that", "which", "who")):
            return said[:index]
    return said


def _head_of(said: list[str]) -> frozenset[str]:
    return _content(_noun_phrase(said[1:] if said[:1] == ["with"] or (said and said[0] in _PARTICLES) else said))


def _content(said: list[str]) -> frozenset[str]:
    return frozenset([stem(word) for word in said if word not in FUNCTION_WORDS and word.isalpha()])
