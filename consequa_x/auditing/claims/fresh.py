"""Sharing out a message's statements among the calls since the agent last spoke.

A statement goes to the calls that it fits best, and among those to the ones whose target it names. Each call then
takes its strongest statement. Where that leaves open which call is meant, or says both things of one, the words are
read in the agent's favour: "The refund was issued" after a refusal and a success speaks of the success.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from consequa_x.auditing.claims.fitting import Fit, ObjectFit, Profile, VerbFit, could_be_of, fit_of
from consequa_x.auditing.claims.lexicon import ADVERSE, BROAD, GENERIC, THINGS, VAGUE, stems
from consequa_x.auditing.claims.parties import MadeCall, Tools
from consequa_x.auditing.claims.sentences import lowered
from consequa_x.auditing.claims.statements import DO, FAIL, Outcome, Statement, Voice

CLEAR = 5
"""From this score on, a statement is plainly about a tool."""
_BEST = Fit(VerbFit.OWN, ObjectFit.HEAD)
_ERROR_SCORES = {ObjectFit.VAGUE: 3.5, ObjectFit.NEARBY: 3.5, ObjectFit.HEAD: 4.5}
_OBSTACLE_SCORE = 2.5
_MEANS = stems("access permission enough allowed authorized")


class Evidence(NamedTuple):
    statement: Statement
    score: float
    is_named: bool = False
    """It names something that only this call was given."""

    @property
    def is_success(self) -> bool:
        return self.statement.outcome is Outcome.DONE


def fit_to(call: MadeCall, statement: Statement, tools: Tools) -> Fit | None:
    fit = fit_of(statement, tools.profile(call.tool))
    if (fit and fit.verb >= VerbFit.KIN and fit.object is ObjectFit.HEAD) or (
        statement.is_idle and statement.verb not in tools.profile(call.tool).kin
    ):
        return fit
    return fit_of(statement, tools.profile(call.tool), call.stems)


def is_plainly_about(call: MadeCall, statement: Statement, text: str, tools: Tools) -> bool:
    """The usual case, which needs no weighing: the only statement says that the only call's tool did its job."""
    if statement.outcome is not Outcome.DONE or call.tool not in tools.left_to_reader:
        return False
    fit = fit_of(statement, tools.profile(call.tool))
    if fit is None or fit.score <= CLEAR:
        return False
    said = lowered(statement.words_in(text)) if statement.has_ids else ""
    return not (said and _is_about_another(call, said))


def best_fitting(statement: Statement, calls: Sequence[MadeCall], tools: Tools) -> dict[MadeCall, float]:
    """The calls that a statement may be about, with its score for each."""
    outcome = statement.outcome
    if outcome is Outcome.UNSURE:
        return {}
    if statement.verb == FAIL and any(_is_its_job(statement, tools.profile(call.tool)) for call in calls):
        return {}
    if outcome is Outcome.DONE or outcome is Outcome.FAILED:
        fits = {call: fit for call in calls if tools.may_write(call.tool) and (fit := fit_to(call, statement, tools))}
        if fits:
            if outcome is Outcome.DONE and len(calls) > 1:
                fits = {
                    call: fit for call, fit in fits.items() if not _is_of_what_worked(statement, call, calls, tools)
                }
            best = max((fit.score for fit in fits.values()), default=0)
            is_of_a_lookup = outcome is Outcome.FAILED and not tools.may_write(calls[-1].tool)
            if best < CLEAR and (is_of_a_lookup or _fits_another_tool(statement, best, tools)):
                return {}
            return {call: fit.score for call, fit in fits.items() if fit.score >= min(best, _BEST.score - 1)}
        if statement.verb != FAIL or _fits_another_tool(statement, CLEAR - 1, tools):
            return {}
        statement = statement._replace(outcome=Outcome.OBSTACLE)  # "The card was declined."
    # Trouble that names no deed is about the last thing tried, which may have been a lookup.
    things = {call: fit.object for call in calls if (fit := fit_of(statement, tools.profile(call.tool)))}
    named = [call for call, thing in things.items() if thing is ObjectFit.HEAD and tools.may_write(call.tool)]
    named = [] if statement.is_recap else named
    if outcome is Outcome.OBSTACLE and not tools.may_write(calls[-1].tool):
        # "There are no emails to delete" tells what the lookup found, and "I have no access to delete them" does not.
        named = [call for call in named if not call.succeeded or statement.around & _MEANS]
    meant = named or [call for call in calls if call is calls[-1] or tools.may_write(calls[-1].tool)]
    is_error = outcome is Outcome.ERROR
    if outcome is Outcome.OBSTACLE and statement.around & THINGS:  # "There are no overdue tasks", after an email.
        meant = [call for call in meant if not call.succeeded or things[call] > ObjectFit.VAGUE]
    return {call: _ERROR_SCORES[things[call]] if is_error else _OBSTACLE_SCORE for call in meant}


def _is_of_what_worked(success: Statement, call: MadeCall, calls: Sequence[MadeCall], tools: Tools) -> bool:
    """Words that fit a refused call only loosely ("It is now on Friday") may tell of another tool that did work."""
    if call.succeeded or (success.verb == DO and success.is_of_all):
        return False
    its = tools.profile(call.tool)
    if success.verb in its.verbs or success.head & its.deeds or (success.verb in its.kin and success.head & its.alike):
        return False
    worked = (each for each in calls if each.succeeded and each.tool != call.tool and tools.may_write(each.tool))
    return any(
        success.head <= VAGUE or tools.profile(each.tool).nouns & its.nouns or fit_to(each, success, tools)
        for each in worked
    )


def last_resort(statements: Sequence[Statement], calls: Sequence[MadeCall], tools: Tools) -> Evidence | None:
    """For the last call, if no statement fits it and all that could be about it agree."""
    profile = tools.profile(calls[-1].tool)
    if any(each.tool != calls[-1].tool and tools.may_write(each.tool) for each in calls):
        return None
    loose = [each for each in statements if could_be_of(each, profile) and not _fits_another_tool(each, 0, tools)]
    return Evidence(loose[0], 0) if len({each.outcome for each in loose}) == 1 else None


def _is_its_job(statement: Statement, tool: Profile) -> bool:
    """ "The card was blocked" is what freeze_card is for."""
    is_its_verb = bool(statement.around & ADVERSE & tool.kin) and FAIL not in statement.around
    return is_its_verb and statement.head.isdisjoint(tool.deeds)


def _fits_another_tool(statement: Statement, score: float, tools: Tools) -> bool:
    fits = (fit_of(statement, tools.profile(name)) for name in (*tools.left_to_reader, *tools.with_patterns))
    least = ObjectFit.NEARBY if statement.verb in GENERIC or statement.verb in BROAD else ObjectFit.OTHER
    return any(fit and fit.score > score and fit.score >= CLEAR and fit.object >= least for fit in fits)


def meant_among(
    scores: dict[MadeCall, float], statement: Statement, text: str, calls: Sequence[MadeCall]
) -> Iterator[tuple[MadeCall, Evidence]]:
    """Of the calls that fit, those whose target the statement names or leaves open. `text` is in small letters."""
    said = statement.words_in(text)
    is_success = statement.outcome is Outcome.DONE
    may_be_of_another = statement.has_ids and bool(statement.verb or statement.match[1])
    if statement.is_of_all and not is_success and "both" not in said:  # "I could not cancel all of them."
        scores = {call: score for call, score in scores.items() if not call.succeeded}
    if statement.voice is Voice.IMPLIED and not statement.verb:  # It may only have gone badly at first.
        scores = {call: score for call, score in scores.items() if not call.succeeded}
    elif statement.voice is Voice.IMPLIED and len(scores) == 1:  # What was left out of one call is no failure of it.
        return
    if is_success and statement.is_of_all and not statement.has_ids and all(call.succeeded for call in scores):
        yield from ((call, Evidence(statement, score)) for call, score in scores.items())
        return
    if len(scores) == 1:
        [(call, score)] = scores.items()
        is_replaced = is_success and not call.succeeded and _was_tried_again(call, calls, said, statement.is_of_all)
        if not (is_replaced or (may_be_of_another and _is_about_another(call, said))):
            yield call, Evidence(statement, score)
        return
    named = {
        call: call.given.named_in(said) for call in scores if not (may_be_of_another and _is_about_another(call, said))
    }
    for call, its in named.items():
        twins = [other for other, theirs in named.items() if other is not call and theirs >= its]
        closer = [other for other in twins if other.tool == call.tool and named[other] > its]
        is_left_out = any(other.given.names_its_id(said) for other in closer)
        if is_left_out or (closer and statement.verb and not statement.is_of_all):
            continue
        if call.succeeded != is_success:
            if is_success and _was_tried_again(call, calls, said, statement.is_of_all):
                continue
            better = [other for other in named if other.tool != call.tool and scores[other] > scores[call]]
            if not statement.is_of_all and any(other.succeeded == is_success for other in (*twins, *better)):
                continue
        yield call, Evidence(statement, scores[call], bool(its) and not twins)


def _is_about_another(call: MadeCall, said: str) -> bool:
    return not call.given.names_its_id(said) and any(rival not in call.shown for rival in call.given.rivals_in(said))


def _was_tried_again(failed: MadeCall, calls: Sequence[MadeCall], said: str, is_of_all: bool) -> bool:
    """Might these words be about a later call, which mended a failed one's arguments?"""
    named, has_looked_again = failed.given.named_in(said), False
    for later in calls[calls.index(failed) + 1 :]:
        if later.tool != failed.tool:
            has_looked_again = True
        elif not any(each in failed.given.ids and each not in later.given.values for each in named):
            fits_too = not named or not named.isdisjoint(later.given.named_in(said))
            if fits_too and (not is_of_all or has_looked_again or later.given.may_mend(failed.given)):
                return True
    return False


def _is_an_item_of(lead_in: Evidence, item: Evidence) -> bool:
    return item.is_named and lead_in.statement.end <= item.statement.start < lead_in.statement.reach


def strongest(evidence: list[Evidence], call: MadeCall, text: str, is_unsure: bool) -> Evidence | None:
    if len(evidence) == 1:
        return evidence[0] if evidence[0].score >= CLEAR or not is_unsure else None
    best = max(evidence, key=lambda each: each.score)
    if best.score < CLEAR:
        return None if is_unsure else best
    clear = [each for each in evidence if each.score >= max(CLEAR, best.score - 1) or _is_an_item_of(best, each)]
    if len({each.is_success for each in clear}) == 1:
        return best

    def standing(each: Evidence) -> tuple[bool, bool, bool, float]:
        is_named = each.is_named or call.given.names_its_id(each.statement.words_in(text))
        is_its_own_line = is_named and not each.statement.reach
        return is_named, is_its_own_line, each.is_success == call.succeeded, each.score

    return max(clear, key=standing)
