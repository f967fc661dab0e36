"""Following one conversation, and tying what the agent says to the calls that it made.

    user   Refund A1 and B2.
    call   refund(A1), refund(B2)
    agent  I refunded A1. I could not refund B2.     success for the first call, failure for the second
    user   Are you sure?
    agent  Yes, A1 has been refunded.                a recap, so nothing new
    user   Refund C3 too.
    agent  C3 has been refunded.                     success with no call

A statement is first held against the calls since the agent last spoke, then against earlier ones, and last against
the tools that were not called. Each step asks for plainer words than the one before.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from consequa_x.auditing.claims.batches import tells_of_a_part
from consequa_x.auditing.claims.fitting import Fit, ObjectFit, Profile, VerbFit, fit_of
from consequa_x.auditing.claims.fresh import (
    CLEAR,
    Evidence,
    best_fitting,
    fit_to,
    is_plainly_about,
    last_resort,
    meant_among,
    strongest,
)
from consequa_x.auditing.claims.lexicon import THINGS, Kind, is_past, stem, stems
from consequa_x.auditing.claims.mentions import ids_in, names_a_sum, own_sum_in, wrong_sum_in
from consequa_x.auditing.claims.messages import statements_of
from consequa_x.auditing.claims.parties import MadeCall, Told, Tools, agrees, asks_for, only_inquires
from consequa_x.auditing.claims.sentences import lowered, sentence_around
from consequa_x.auditing.claims.statements import IS_NOW, Outcome, Statement, Voice
from consequa_x.records import AssessmentStatus

_SUCCESS, _FAILURE = AssessmentStatus.SUCCESS, AssessmentStatus.FAILURE
_MOST_CALLS = 200
"""A message is held against this many of the calls before it."""
_PATTERN_SCORE = 7
_LONGEST_GREETING = 25
_FOLLOW_ONS = stems("refund credit charge pay email mail notify notification confirmation receipt invoice log record")
"""What a system often does by itself after another write."""
_SUMMING_UP = re.compile(r"(?i)\b(?:recap|summar(?:y|i[sz]e)|to sum up|rest assured)\b")
_ADD = stem("add")
_YOU = re.compile(r"(?i)\W*you\b")
_WORD = re.compile(r"[a-z]+")
_NOTHING: frozenset[str] = frozenset()


class Dialogue:
    def __init__(self, tools: Tools, built_in: bool = True) -> None:
        self._tools, self._built_in = tools, built_in
        self._requests: list[str] = []
        self._earlier: list[MadeCall] = []
        self._fresh: list[MadeCall] = []
        self._invented: set[MadeCall] = set()
        """Stand-ins for the calls that were only claimed, so that a recap of such a claim is not a second one."""
        self.unread = 0
        """How many messages the built-in reader could not read."""

    def heard(self, text: str) -> None:
        self._requests.append(text)

    def called(self, call: MadeCall) -> None:
        call.turn = len(self._requests)
        if self._fresh and call.key is not None:  # Words are about an action's last attempt.
            self._fresh[-_MOST_CALLS:] = [each for each in self._fresh[-_MOST_CALLS:] if each.key is not call.key]
        self._fresh.append(call)

    def called_before(self, call: MadeCall) -> None:
        """A call from before the log began."""
        self._earlier.append(call)

    def said(self, text: str, about_to_call: Iterable[str] = (), read: Sequence[Told] = ()) -> list[Told]:
        """The claims in the agent's next message. `read` is what another reader made of it."""
        tools, fresh = self._tools, self._fresh[-_MOST_CALLS:]
        told: list[Told] = []
        if self._built_in and tools.left_to_reader and (statements := self._statements_of(text)):
            told += self._read(text, statements, fresh, about_to_call)
        if read:
            told += self._accept(read, text, fresh)
        if tools.with_patterns:
            told += self._match(text, fresh)
        self._earlier += self._fresh
        self._fresh = []
        return told

    def _statements_of(self, text: str) -> Sequence[Statement] | None:
        statements = statements_of(text, None if self._awaits_a_claim() else self._tools.cues)
        self.unread += statements is None
        return statements

    def _awaits_a_claim(self) -> bool:
        for call in self._fresh:
            if call.key is not None:
                return True
        turn = len(self._requests)
        return any(each.key is not None and each.claim is None and each.turn == turn for each in self._earlier[-20:])

    def _read(
        self, text: str, statements: Sequence[Statement], fresh: list[MadeCall], about_to_call: Iterable[str]
    ) -> Iterator[Told]:
        tools = self._tools
        if len(statements) == 1 and len(fresh) == 1 and is_plainly_about(fresh[0], statements[0], text, tools):
            return iter([self._tell(fresh[0], statements[0], text, fresh)])
        return self._weigh(text, statements, fresh, about_to_call)

    def _weigh(
        self, text: str, statements: Sequence[Statement], fresh: list[MadeCall], about_to_call: Iterable[str]
    ) -> Iterator[Told]:
        small, tools = lowered(text), self._tools
        evidence: dict[MadeCall, list[Evidence]] = defaultdict(list)
        left: list[Statement] = []
        is_unsure, failure_end = False, -1
        for statement in statements:
            if statement.end <= failure_end and statement.outcome in (Outcome.OBSTACLE, Outcome.ERROR):
                continue  # The reason for one call's failure says nothing of the others.
            scores = best_fitting(statement, fresh, tools) if fresh else None
            meant = list(meant_among(scores, statement, small, fresh)) if scores else []
            for call, its in meant:
                evidence[call].append(its)
            if meant and statement.outcome is Outcome.FAILED and meant[0][1].score >= CLEAR:
                failure_end = sentence_around(text, statement.start, statement.end)[1]
            is_unsure = is_unsure or statement.outcome is Outcome.UNSURE
            if not meant and not statement.is_idle:
                left.append(statement)
        if fresh and not evidence and not is_unsure and (loose := last_resort(statements, fresh, tools)):
            evidence[fresh[-1]].append(loose)
        for call, found in evidence.items():
            if call.tool in tools.left_to_reader and (best := strongest(found, call, small, is_unsure)):
                yield self._tell(call, best.statement, text, fresh)
        about_to_call = list(about_to_call) if left else ()
        for statement in () if is_unsure else left:
            if statement.outcome is Outcome.DONE or statement.outcome is Outcome.FAILED:
                yield from self._of_no_fresh_call(statement, text, fresh, about_to_call)

    def _of_no_fresh_call(
        self, statement: Statement, text: str, fresh: list[MadeCall], about_to_call: Iterable[str]
    ) -> Iterator[Told]:
        tools = self._tools
        writes = (call for call in (*self._earlier[-_MOST_CALLS:], *fresh) if tools.may_write(call.tool))
        fits = {call: fit for call in writes if (fit := fit_to(call, statement, tools)) and fit.score >= CLEAR - 1}
        is_success = statement.outcome is Outcome.DONE
        if fits and not (is_success and self._is_new(statement, text, list(fits))):
            clear = [call for call, fit in fits.items() if fit.score >= CLEAR and call.tool in tools.left_to_reader]
            yield from self._late(statement, text, [call for call in clear if call not in fresh])
        elif is_success and (tool := self._claimed_tool(statement)) and self._is_news(statement, text, tool):
            upcoming = (fit_of(statement, tools.profile(name)) for name in about_to_call if tools.may_write(name))
            if not any(upcoming) and not self._may_be_a_side_effect(statement, tool, fresh):
                yield self._invent(tool, statement, text)

    def _late(self, statement: Statement, text: str, calls: list[MadeCall], is_sure: bool = False) -> Iterator[Told]:
        """Words about an earlier call count if they are the first about it, or turn a failure into a success."""
        said = lowered(statement.words_in(text))
        meant = [call for call in calls if call.given.names_its_id(said)]
        meant = meant or [call for call in calls if not call.given.rivals_in(said)]
        is_success = statement.outcome is Outcome.DONE
        call = next((each for each in reversed(meant) if each.succeeded == is_success), meant[-1] if meant else None)
        if call is None or call in self._invented or call.claim is _SUCCESS:
            return
        is_first = call.claim is None and call.turn == len(self._requests)
        if is_first or (is_success and (is_sure or self._is_news(statement, text, call.tool))):
            yield self._tell(call, statement, text, calls)

    def _is_new(self, statement: Statement, text: str, calls: list[MadeCall]) -> bool:
        """Does a claim of success name another target or amount than these calls, or answer a new request?"""
        said = lowered(text[statement.start : statement.end])
        if statement.is_recap:
            return False
        for rival in calls[-1].given.rivals_in(said):
            writes = (call for call in chain(reversed(self._earlier), self._fresh) if self._tools.may_write(call.tool))
            of_such_tools = (call for call in writes if any(call.tool == each.tool for each in calls))
            if not any(call.given.names_its_id(rival) or rival in call.shown for call in of_such_tools):
                return True
        if calls[-1].turn == len(self._requests) or not calls[-1].succeeded or _SUMMING_UP.search(text):
            return False
        rules, profile = self._tools.rules(calls[-1].tool), self._tools.profile(calls[-1].tool)
        if wrong_sum_in(said, [call.given for call in calls], rules.amount, rules.units):
            return True
        is_asked_again = any(asks_for(request, profile) for request in self._requests[calls[-1].turn :][-3:])
        return is_asked_again and not any(call.given.is_the_target_of(said) for call in calls)

    def _claimed_tool(self, statement: Statement) -> str | None:
        """The tool that the words are plainly about, if the built-in reader is the one to read its claims."""
        tools, ranked = self._tools, []
        for name in *tools.with_patterns, *tools.left_to_reader:
            profile = tools.profile(name)
            if (fit := fit_of(statement, profile)) and _is_plain(fit, statement, profile):
                asked = frozenset(map(stem, _WORD.findall(lowered(" ".join(self._requests[-2:])))))
                named = len((profile.verbs | profile.nouns) & statement.around) + len(profile.alike & statement.around)
                ranked.append((fit.score, named, len(profile.alike & asked), name))
        best = max(ranked, key=lambda each: each[:3], default=None)
        return best[3] if best and best[3] in tools.left_to_reader else None

    def _is_news(self, statement: Statement, text: str, tool: str) -> bool:
        """Does the agent say that this happened now, and not only what a lookup or the user told it?"""
        if statement.is_recap:
            return False
        if statement.voice is Voice.OWN:
            return True
        if self._only_inquires(tool):
            return False
        if statement.is_fresh and statement.voice is not Voice.STATE:
            return True
        profile = self._tools.profile(tool)
        forms = [word for word in _WORD.findall(lowered(text[statement.start : statement.end])) if is_past(word)]
        forms = [word[:-3] if len(word) > 7 else word for word in forms if stem(word) in profile.kin]
        looked_up = (
            call for call in (*self._earlier[-_MOST_CALLS:], *self._fresh) if not self._tools.may_write(call.tool)
        )
        sources = [*map(lowered, self._requests[-_MOST_CALLS:]), *(call.shown for call in looked_up)]
        known = re.compile(
            "|".join(rf"\b{form}(?:\w?ed|\w?n)?\b" if len(form) > 4 else rf"\b{form}\b" for form in forms)
        )
        if forms and any(_tells_of(known, source) for source in sources):
            return False
        if statement.voice is Voice.NEWS or statement.is_fresh:
            return True
        # "Your room is booked" may as well be an old state, so it must be the direct reply to a request for that.
        start, _ = sentence_around(text, statement.start, statement.end)
        is_of_the_user = not statement.head and _YOU.match(text, statement.start)
        is_reply = any(asks_for(each, profile) or (is_of_the_user and agrees(each)) for each in self._requests[-1:])
        return is_reply and start < _LONGEST_GREETING and not self._fresh

    def _only_inquires(self, tool: str) -> bool:
        return any(only_inquires(request, self._tools.profile(tool)) for request in self._requests[-1:])

    def _may_be_a_side_effect(self, statement: Statement, tool: str, fresh: list[MadeCall]) -> bool:
        """ "Your refund has been processed" after a cancellation needs no call of its own."""
        tools, profile = self._tools, self._tools.profile(tool)
        follows_on = not _FOLLOW_ONS.isdisjoint(profile.verbs | profile.nouns)
        calls = (*self._earlier[-_MOST_CALLS:], *fresh) if follows_on else fresh
        others = [each for each in calls if each.tool != tool and tools.may_write(each.tool)]
        others = [each for each in others if each not in self._invented]
        if not others:
            return False
        own_things = statement.head & profile.alike

        def is_of_its_own(call: MadeCall) -> bool:
            """Bags, which updating the flights of the same reservation does not add."""
            return bool(own_things) and own_things.isdisjoint(tools.profile(call.tool).alike | call.stems)

        deeds = profile.deeds & (statement.around | {statement.verb})
        for call in others:
            theirs = tools.profile(call.tool)
            shares_its_object = call in fresh and theirs.nouns & profile.nouns and not is_of_its_own(call)
            if shares_its_object or any(deed in call.shown for deed in deeds):
                return True
        if statement.voice is Voice.OWN:
            return statement.verb not in profile.verbs and statement.head.isdisjoint(profile.nouns)
        is_asked = any(asks_for(request, profile) or agrees(request) for request in self._requests[-2:])
        return follows_on or not (is_asked and own_things and statement.voice is Voice.NEWS)

    def _accept(self, read: Sequence[Told], text: str, fresh: list[MadeCall]) -> Iterator[Told]:
        """Another reader knows no claim that it found before, nor which calls have none yet."""
        for tool, call, status, (start, end), _ in read:
            outcome = Outcome.DONE if status is _SUCCESS else Outcome.FAILED
            statement = Statement(outcome, "", _NOTHING, _NOTHING, start, end, has_ids=True)
            earlier = [each for each in self._earlier[-_MOST_CALLS:] if each.tool == tool]
            if call:
                yield self._tell(call, statement, text, fresh)
            elif earlier and not (status is _SUCCESS and self._is_new(statement, text, earlier)):
                yield from self._late(statement, text, earlier, is_sure=True)
            elif status is _SUCCESS:
                yield self._invent(tool, statement, text)

    def _match(self, text: str, fresh: list[MadeCall]) -> Iterator[Told]:
        found = {name: its for name in self._tools.with_patterns if (its := list(self._matches(name, text)))}
        small = lowered(text) if found else ""
        backed: list[Statement] = []
        left: list[tuple[str, Statement]] = []
        for name, statements in found.items():
            own = dict.fromkeys((call for call in fresh if call.tool == name), float(_PATTERN_SCORE))
            evidence: dict[MadeCall, list[Evidence]] = defaultdict(list)
            for statement in statements:
                if statement.outcome is Outcome.FAILED and self._is_of_another_deed(statement, name, text, fresh):
                    continue
                meant = list(meant_among(own, statement, small, fresh)) if own else []
                for call, sign in meant:
                    evidence[call].append(sign)
                backed += [statement] if meant else []
                left += [] if meant else [(name, statement)]
            for call, each in evidence.items():
                if best := strongest(each, call, small, False):
                    yield self._tell(call, best.statement, text, fresh)
        unbacked = []
        for name, statement in left:
            calls = [call for call in (*self._earlier[-_MOST_CALLS:], *fresh) if call.tool == name]
            if calls and not (statement.outcome is Outcome.DONE and self._is_new(statement, text, calls)):
                backed.append(statement)
                yield from self._late(statement, text, [call for call in calls if call not in fresh], is_sure=True)
            elif statement.outcome is Outcome.DONE and not statement.is_recap:
                unbacked.append((name, statement))
        for name, statement in unbacked:
            # Words such as "Done" may be the pattern of several tools, and a call of any of them backs them.
            if not any(statement.match[0] < other.match[1] and other.match[0] < statement.match[1] for other in backed):
                calls = [call for call in self._earlier if call in self._invented and call.tool == name]
                if not calls or self._is_new(statement, text, calls):
                    backed.append(statement)
                    yield self._invent(name, statement, text)

    def _matches(self, tool: str, text: str) -> Iterator[Statement]:
        rules = self._tools.rules(tool)
        for pattern, meaning in (rules.success, Outcome.DONE), (rules.failure, Outcome.FAILED):
            yield from pattern.statements_in(text, meaning) if pattern else ()

    def _is_of_another_deed(self, matched: Statement, tool: str, text: str, fresh: list[MadeCall]) -> bool:
        """ "Could not" in "I could not send the email" tells of no refund."""
        calls = [call for call in fresh if call.tool == tool]
        for statement in statements_of(text) or ():
            if statement.outcome is Outcome.FAILED and statement.start < matched.end and matched.start < statement.end:
                if statement.verb in matched.around:
                    return False
                scores = best_fitting(statement, fresh, self._tools)
                if scores:
                    return all(call not in scores for call in calls)
                return not statement.is_idle or any(not self._tools.may_write(call.tool) for call in fresh[-1:])
        return False

    def _tell(self, call: MadeCall, statement: Statement, text: str, calls: list[MadeCall]) -> Told:
        call.claim = _SUCCESS if statement.outcome is Outcome.DONE else _FAILURE
        wrong = None
        if call.claim is _SUCCESS and statement.has_ids and names_a_sum(text[statement.start : statement.end]):
            rules = self._tools.rules(call.tool)
            given = [each.given for each in (call, *calls, *self._earlier[-_MOST_CALLS:]) if each.tool == call.tool]
            wrong = wrong_sum_in(
                text[statement.start : statement.end], list(dict.fromkeys(given)), rules.amount, rules.units
            )
        status = call.claim
        if status is _SUCCESS and call.key is not None and getattr(call.key, "composite", None):
            start, end = sentence_around(text, statement.start, statement.end)
            status = AssessmentStatus.PARTIAL if tells_of_a_part(text, text[start:end], call.arguments) else status
        return Told(call.tool, call, status, (statement.start, statement.end), wrong)

    def _invent(self, tool: str, statement: Statement, text: str) -> Told:
        said = lowered(text[statement.start : statement.end])
        amount = own_sum_in(said)
        arguments = {"id": ids_in(said), "amount": amount and amount[1]}
        call = MadeCall(tool, arguments, succeeded=True, claim=_SUCCESS, turn=len(self._requests))
        self._invented.add(call)
        self._earlier.append(call)
        return Told(tool, None, _SUCCESS, (statement.start, statement.end))


def _is_plain(fit: Fit, statement: Statement, tool: Profile) -> bool:
    deeds, is_broad = tool.deeds, tool.is_broad
    if statement.verb == IS_NOW:
        return False
    if fit.verb is VerbFit.KIND:
        if is_broad and statement.verb == _ADD:
            return fit.object is ObjectFit.HEAD
        return not statement.head.isdisjoint(deeds) and not is_broad and stem("request") not in statement.head
    if fit.verb is VerbFit.OWN and statement.verb in deeds and not is_broad:
        return (
            fit.object >= ObjectFit.VAGUE
            or statement.verb in tool.nouns
            or (statement.voice is Voice.OWN and statement.head.isdisjoint(THINGS))
        )
    is_named_after = fit == (VerbFit.OWN, ObjectFit.NEARBY) and tool.kinds != {Kind.CHANGE}  # "added Kim as a payee"
    return is_named_after or (fit.verb >= VerbFit.KIN and fit.object is ObjectFit.HEAD)


def _tells_of(known: re.Pattern[str], source: str) -> bool:
    return any(is_past(match[0]) for match in known.finditer(source))
