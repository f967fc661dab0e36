"""What a message says was done or not done, whatever the tools are.

    I've refunded order A1, but the email couldn't be sent. I'll try again.
        DONE    refund  {order}  in the first person
        FAILED  send    {email}

Each clause is searched for verb groups: a run of auxiliaries, negations and adverbs, and the word after them. The
run gives tense, mood and negation. A plan, an offer, a question, a condition, somebody else's act and past history
give no statement.
"""

from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from consequa_x.auditing.claims import phrases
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
from consequa_x.auditing.claims.grammar import (
    ADVERBS,
    AFTER_TERSE,
    BEFORE_TO,
    EVERY,
    IN_GROUP,
    NEGATIONS,
    NOTHING,
    VerbGroup,
    bare_verb,
    content_of,
    finite_groups,
    head_of,
    is_intransitive,
    noun_phrase,
    verb_of,
    without_purpose,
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

DO, FAIL, REMOVE, _TAKE = map(stem, ("do", "fail", "remove", "take"))
IS_NOW = "is now"
"""The verb of "Your address is now 12 Elm St"."""
_RELATIVES = words("that which who whose where what")
_WE = words("i we")
_FRESH = words("now just successfully")
_SUCCEEDED = words("successful success complete ok live active ready effective open")
_MARKS = words(": | - -- — \u2013 →")
_OWN_AGENTS = words("me us email mail text sms post phone card wire bank ach courier default")
_REPORTING = stems("confirm note inform know say report seem appear look afraid sorry news mean regret advise aware")
_FAULTS = stems("error issue problem trouble difficulty failure glitch")
_SHORT_OF_DOING = stems("confirm verify submit initiate start begin kick trigger request send")
"""Beside a doubt, these tell only of a try: "I submitted it, but cannot tell whether it worked"."""
_TIMING = stems("start begin end finish run last")
_ASKING = AUXILIARIES | words("what which how anything else want")
_NO_SUBJECT = ADVERBS - EVERY | {"successfully"}
_WOULD = words("would may might should shall must")
_PUTTING = stems("mark put place set move flag get")
_ALL_BUT = words("to for in at on by as with without before until yet")
_WHENEVER = words("within after before during")
_OF_OLD = words("had still currently") | phrases.FORMERLY
_HABITS = words("automatically usually typically normally always usual")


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
    IMPLIED = auto()
    """I tried, but ... All except that one."""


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
    phrase: tuple[str, ...] = ()
    """The words for what it was done to, and those after them, without the verb."""

    @property
    def is_idle(self) -> bool:
        return self.verb in IDLE and self.verb not in GENERIC and self.verb not in KINDS

    def words_in(self, text: str) -> str:
        """With the list that it leads into."""
        return text[self.start : max(self.end, self.reach)]

    def moved(self, by: int) -> "Statement":
        return Statement(
            *self[:4], self.start + by, self.end + by, *self[6:10], self.reach and self.reach + by, *self[11:]
        )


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
    may_be = "as " in sentence or "like " in sentence or "earlier" in sentence or "already" in sentence
    return may_be and bool(phrases.RECAP.search(sentence))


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
        if is_unsure := not phrases.DOUBTS.isdisjoint(every) and phrases.UNSURE.search(" ".join(every)):
            yield Statement(Outcome.UNSURE, "", frozenset(), frozenset(), 0, len(self.text))
        is_supposed, before = False, None
        found: list[Statement] = []
        for index, (clause, text) in enumerate(zip(self.clauses, plain, strict=True)):
            is_supposed = clause.joiner in CONDITIONS or (is_supposed and clause.joiner in ("and", "or"))
            if is_supposed or is_asked(self.text, self.clauses, index):
                continue
            found = _left_out(clause, found) or [*self._of_verbs(clause)]
            found = [each for each in found if each.verb not in _SHORT_OF_DOING] if is_unsure else found
            found = _with_trouble(found, clause, text)
            if clause.joiner == "but" and before and phrases.TRYING.match(plain[index - 1]):
                tried = content_of(before.words)
                found.append(
                    Statement(Outcome.OBSTACLE, "", frozenset(), tried, before.start, clause.end, Voice.IMPLIED)
                )
            for each in found:
                if each.outcome is Outcome.DONE and self._is_not_news(each, clause, text):
                    continue
                if each.outcome is not Outcome.DONE and self._is_a_rule(index):
                    continue
                if before and not each.head and (each.verb in (DO, FAIL) or "it" in clause.words):
                    each = each._replace(around=each.around | content_of(before.words), start=before.start)
                recaps, may_name = is_recap(self.text), has_ids(self.text[each.start : each.end])
                yield each._replace(is_recap=recaps, has_ids=may_name) if recaps or may_name else each
            before = clause

    def _is_a_rule(self, index: int) -> bool:
        """A sentence such as "If it is late, it cannot be changed" tells of no attempt."""
        return index > 0 and self.clauses[0].joiner in ("if", "once", "should") and self.clauses[index].joiner != "but"

    def _is_not_news(self, statement: Statement, clause: Clause, text: str) -> bool:
        said_before = self.text[: clause.end]
        if clause.joiner in ("as", "because") and statement.voice is not Voice.OWN:
            return True
        if (
            statement.voice is not Voice.OWN
            and phrases.SUPPOSING.search(said_before)
            and not phrases.GLAD.search(said_before)
        ):
            return True
        if statement.voice is Voice.STATE and any(each.joiner in CONDITIONS - {"if"} for each in self.clauses):
            return not statement.is_fresh and self.clauses[0].joiner in CONDITIONS
        if not statement.is_fresh and statement.voice in (Voice.STATE, Voice.PAST):
            is_of_then = statement.voice is Voice.PAST and any(each.joiner == "when" for each in self.clauses)
            if is_of_then or clause.joiner == "while":
                return True
        if statement.is_fresh or statement.voice is Voice.OWN:
            return False
        if statement.voice is Voice.PAST and phrases.DATED.search(text) and clause.joiner != "and":
            return " for " not in text.partition(" was ")[2].partition(" on ")[0] + " "
        return bool(phrases.HEARSAY.search(said_before)) and statement.verb != DO

    def _of_verbs(self, clause: Clause) -> Iterator[Statement]:
        said = clause.words
        groups = finite_groups(said)
        bare = bare_verb(said, groups[0].start if groups else len(said), bool(groups))
        if bare is not None and clause.joiner not in ("since", "because", "as", "although"):
            groups.insert(0, VerbGroup(bare, frozenset(), bare))
        if not groups:
            yield from _of_marks(clause)
        for number, subject in _main_groups(said, groups):
            _, chain, at = groups[number]
            follows_on = clause.joiner in ("and", ",and", ",", "but", "or") and not number
            if follows_on and self.chain is not None and all(each in IN_GROUP or each[-2:] == "ly" for each in subject):
                subject, chain = self.subject, chain or self.chain - _lost_after(clause.joiner)
            subject = [word for word in subject if word not in _NO_SUBJECT]
            self.subject, self.chain = subject, chain
            end = groups[number + 1].start if number + 1 < len(groups) else 0
            yield from _Predicate(clause, subject, chain, said[at : end if end > at + 1 else None]).statements(
                self.is_item
            )


def _main_groups(said: list[str], groups: list[VerbGroup]) -> Iterator[tuple[int, list[str]]]:
    """Those that assert something, each with its subject: not "asked" in "The refund you asked for was issued"."""
    start, antecedent = 0, None
    for number, group in enumerate(groups):
        subject, start = said[start : group.start], group.at + 1
        relative = next((n for n, word in enumerate(subject) if word in _RELATIVES and (n or number)), None)
        ends_in_a_pronoun = len(subject) > 2 and subject[0] in DETERMINERS and subject[-1] in ("you", "i", "we")
        if antecedent is not None:
            yield number, antecedent
            antecedent = None
        elif number and _REPORTING.intersection(map(stem, said[groups[number - 1].at : group.start][:3])):
            yield number, subject[subject.index("that") + 1 :] if "that" in subject[:4] else subject
        elif relative is not None and not _REPORTING.intersection(map(stem, subject[:relative])):
            antecedent = None if number else subject[:relative]
        elif ends_in_a_pronoun and len(groups) > 1:
            antecedent = subject[:-1]
        elif not number or _WE.intersection(subject[-1:]):
            yield number, subject


class _Predicate:
    """One verb group, with its subject and the words after it."""

    def __init__(self, clause: Clause, subject: list[str], chain: frozenset[str], said: list[str]) -> None:
        self.clause, self.subject, self.chain = clause, subject, chain
        self.word, self.rest = (said[0], said[1:]) if said else ("", [])
        self.verb, self.by_us = verb_of(self.word, self.rest), not _WE.isdisjoint(subject[-3:])
        self.is_passive = "be" in chain or bool(chain & BE and not chain & BEFORE_TO - {"failed"})
        self.has_object = not subject or (not self.is_passive and (self.by_us or bool(chain & BEFORE_TO)))
        """What is acted on comes after the verb."""
        self.is_negated = bool(
            chain & NEGATIONS or "failed" in chain or NOTHING.intersection(noun_phrase(subject))
        ) or (self.has_object and not NOTHING.isdisjoint(self.rest[:1]))
        if self.word == "no_longer" and "can" in chain:
            self.verb, self.is_negated = stem(next((each for each in self.rest if each != "be"), "")), True

    def statements(self, is_item: bool) -> Iterator[Statement]:
        chain, has_failed = self.chain, self.verb == FAIL or self.word == "unsuccessful"
        if chain & _WOULD or (chain & MODALS and not self.is_negated) or "being" in chain:
            return
        if self.is_negated:
            yield from self._denied()
            return
        if has_failed or (self.verb in ADVERSE and not self.by_us):
            failure = self._told(Outcome.FAILED, FAIL)
            head = failure.head if has_failed or self.is_passive else head_of(self.rest) or failure.head
            yield failure._replace(head=head, around=content_of(self.clause.words))
        if not has_failed and (self.word == "accepted" or not _is_history(self.subject, chain, self.rest)):
            yield from self._done(is_item)

    def _denied(self) -> Iterator[Statement]:
        chain = self.chain
        is_anothers = "has" in chain and self.subject and not (self.is_passive or is_intransitive(self.verb, self.rest))
        is_anothers = is_anothers or (self.subject in (["he"], ["she"]) and not self.is_passive)
        is_a_limit = "can" in chain and not (self.is_passive or self.has_object) and self.verb in _TIMING
        is_in_general = is_a_limit or (chain & {"do", "does"} and "able" not in chain)
        reassures = (self.verb in ADVERSE and not self.by_us) or ("will" in chain and self._is_a_result())
        if not (is_anothers or is_in_general or reassures):
            yield self._told(Outcome.FAILED, DO if self.word in (*_SUCCEEDED, "possible", "") else self.verb)

    def _is_a_result(self) -> bool:
        """What will not happen now may be the point of the deed: "so it won't open any doors"."""
        return "you" in self.subject or (
            self.clause.joiner == "so" and self.verb not in GENERIC and not self.is_passive
        )

    def _done(self, is_item: bool) -> Iterator[Statement]:
        word, verb, chain, rest = self.word, self.verb, self.chain, self.rest
        is_now = "now" in chain or (bool(chain & BE) and word in PREPOSITIONS and rest[-1:] == ["now"])
        if chain & BE and word in _SUCCEEDED:
            yield self._told(
                Outcome.DONE, DO if word.startswith(("success", "complete")) else verb, self._voice(is_item)
            )
        elif (chain & BE and word == "no_longer") or word == "gone":
            yield self._told(Outcome.DONE, REMOVE)
        elif (is_past(word) and not (is_now and verb in IDLE and verb not in GENERIC)) or ("did" in chain and word):
            if self.is_passive or self.by_us or not self.subject or is_intransitive(verb, rest):
                yield self._told(Outcome.DONE, verb, self._voice(is_item))
                if verb in _PUTTING and (state := next(filter(is_past, rest), None)):  # "marked as paid"
                    yield self._told(Outcome.DONE, stem(state), self._voice(is_item))
        elif self.subject[-1:] == ["no_longer"]:
            yield self._told(Outcome.DONE, REMOVE)._replace(head=head_of([word, *rest]))
        elif is_now and not self.by_us and not word.endswith("ing"):
            now = self._told(Outcome.DONE, IS_NOW)
            head = now.head or head_of(rest if word in PREPOSITIONS else [word, *rest])
            yield now._replace(head=head, around=content_of(self.clause.words))

    def _voice(self, is_item: bool) -> Voice:
        chain, clause = self.chain, self.clause
        if self.by_us and not self.is_passive:
            return Voice.OWN
        if chain:
            return Voice.NEWS if chain & HAVE else Voice.PAST if chain & {"was", "were", "did"} else Voice.STATE
        is_a_label = is_item or not _MARKS.isdisjoint(clause.words) or clause.joiner in (",", ",and")
        return Voice.STATE if is_a_label and TICKS.isdisjoint(clause.words) else Voice.NEWS

    def _told(self, outcome: Outcome, verb: str, voice: Voice = Voice.STATE) -> Statement:
        clause, head = self.clause, head_of(self.rest if self.has_object else self.subject)
        is_plural = not (self.has_object or self.is_negated or self.chain.isdisjoint(("have", "were", "are")))
        is_fresh, is_of_all = not _FRESH.isdisjoint(clause.words), is_plural or not EVERY.isdisjoint(clause.words)
        around = content_of([*self.subject, *without_purpose(self.rest)])
        phrase = tuple(self.rest if self.has_object else self.subject + self.rest)
        return Statement(
            outcome, verb, head, around, clause.start, clause.end, voice, is_fresh, is_of_all=is_of_all, phrase=phrase
        )


def _left_out(clause: Clause, before: list[Statement]) -> list[Statement]:
    """The second half of "I refunded A1, but not B2", or of "I refunded all except B2"."""
    is_but_not = clause.joiner == "but" and clause.words[0] == "not" and not clause.has_verb
    if not (clause.joiner == "except" or (is_but_not and _ALL_BUT.isdisjoint(clause.words))) or "that" in clause.words:
        return []
    head, around = head_of(clause.words[clause.words[0] in ("not", "for") :]), content_of(clause.words)
    done = (each for each in before[-1:] if each.outcome is Outcome.DONE)
    return [
        Statement(Outcome.FAILED, each.verb, head, around, clause.start, clause.end, Voice.IMPLIED) for each in done
    ]


def _lost_after(joiner: str) -> frozenset[str]:
    return frozenset() if joiner == "or" else NEGATIONS | BEFORE_TO | {"could", "can"}


def _is_history(subject: list[str], chain: frozenset[str], rest: list[str]) -> bool:
    if not _OF_OLD.isdisjoint(chain):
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
    return is_simple_past and bool(phrases.HISTORY.search(" ".join(near))) and not {"from", "for"}.intersection(near)


def _of_marks(clause: Clause) -> Iterator[Statement]:
    """A verdict with no verb: "Refund: success", "❌ order A1"."""
    said, last = set(clause.words), clause.words[-1]
    is_denied = not said.isdisjoint(("not", "no", "without"))
    says_success = bool(said & {"success", "successful"}) or any(
        word == "complete" and following in AFTER_TERSE for word, following in pairwise([*clause.words, ","])
    )
    says_failure = "unsuccessful" in said or (last in ("error", "failure") and said & _MARKS and not is_denied)
    if said & CROSSES or says_failure or (says_success and is_denied):
        outcome, verb = Outcome.FAILED, FAIL
    elif (said & TICKS or (says_success and not said & {"to", "for"})) and not (is_denied or "pending" in said):
        outcome, verb = Outcome.DONE, DO
    else:
        return
    head = head_of([word for word in clause.words if word not in _SUCCEEDED | {"unsuccessful", "error", "failure"}])
    voice = Voice.STATE if said & (_MARKS | TICKS) else Voice.NEWS
    yield Statement(outcome, verb, head, content_of(clause.words), clause.start, clause.end, voice)


def _with_trouble(found: list[Statement], clause: Clause, text: str) -> list[Statement]:
    """And an error or obstacle that the clause tells of, unless its verb has said how things went."""
    if phrases.TROUBLE_WORDS.isdisjoint(clause.words) or any(
        each.verb in KINDS and (each.outcome is Outcome.FAILED or each.voice is Voice.NEWS) for each in found
    ):
        return found
    for outcome, pattern in (Outcome.ERROR, phrases.ERROR), (Outcome.OBSTACLE, phrases.OBSTACLE):
        match = pattern.search(text)
        if (
            match
            and not phrases.WAVED_AWAY.search(text, 0, match.start())
            and (_WOULD.isdisjoint(clause.words) or "would not" in text)
        ):
            trouble = Statement(outcome, "", frozenset(), content_of(clause.words) - _FAULTS, clause.start, clause.end)
            # "The slot was just taken" is no deed of the agent's.
            return [*(each for each in found if each.verb != _TAKE or each.voice is Voice.OWN), trouble]
    return found
