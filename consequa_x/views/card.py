"""The verdict card: one sentence and the next step, then the evidence."""

from collections import Counter
from typing import NamedTuple

from markupsafe import Markup

from consequa_x.explanation import CORE_DIAGNOSES, ActionExplanation
from consequa_x.explanation.codes import SEVERITY_RANK
from consequa_x.explanation.sentences import NEXT_STEP
from consequa_x.provenance import provenance_of
from consequa_x.support.text import printable
from consequa_x.views.answers import quoted_answers
from consequa_x.views.conversation import conversation
from consequa_x.views.fields import expected_against_found
from consequa_x.views.palette import STATE_TONES
from consequa_x.views.records import records_table
from consequa_x.views.rendering import render
from consequa_x.views.repairs import repair_sentences
from consequa_x.views.subject import Subject
from consequa_x.views.timeline import timeline
from consequa_x.views.words import CUSTOM, ORIGINS, brief

_MOST_ANSWERS, _MOST_DIAGNOSES = 3, 12


class Fact(NamedTuple):
    question: str
    answer: str
    tone: str = "plain"


def card(subject: Subject, level: str = "h2", talk: Markup | None = None, with_repair: bool = True) -> Markup:
    """`level` is the element of the opening sentence: h1 where the card is the whole page, p in a list.

    `talk` takes the place of what was said around the action.
    """
    verdict, shown, retry = subject.verdict, subject.shown, subject.verdict.retry
    diagnoses = sorted(verdict.diagnoses, key=lambda each: (SEVERITY_RANK[each.severity], each.code != verdict.cause))
    claim = verdict.agent_assessment
    return render(
        "card.html",
        level=level,
        tone=subject.tone,
        alias=subject.alias,
        tool=shown.name(subject.action.name),
        place=[each for each in (shown.text(subject.trace.trace_id, 60), subject.began) if each],
        headline=headline(verdict),
        why=reason_of(subject, 800),
        repairs=repair_sentences(subject) if with_repair else [],
        next_step=NEXT_STEP[retry.advice],
        reason=_without_repeats(retry.reason, NEXT_STEP[retry.advice]),
        settle=verdict.settle,
        replayed=_replayed(subject),
        records=records_table(subject),
        facts=_facts(verdict),
        claimed=shown.message(claim.rationale, 400) if claim and claim.rationale else "",
        answers=dict(quoted_answers(verdict, shown)).items() if verdict.severity != "none" else [],
        timeline=timeline(subject),
        fields=expected_against_found(subject),
        diagnoses=[
            (
                each.severity.value,
                shown.code(each.code),
                CORE_DIAGNOSES.get(each.code) or shown.text(each.message) or f"{CUSTOM.label}.",
            )
            for each in diagnoses[:_MOST_DIAGNOSES]
        ],
        conversation=conversation(subject) if talk is None else talk,
    )


def headline(verdict: ActionExplanation) -> str:
    """What happened, without the next step."""
    return verdict.summary.removesuffix(NEXT_STEP[verdict.advice]).rstrip()


def reason_of(subject: Subject, limit: int) -> str:
    """The verdict's `why`, less what the card says elsewhere."""
    why = subject.verdict.why.replace(subject.verdict.settle or "\0", "")
    return brief(subject.shown.text(why, 20 * limit), subject.shown.text(subject.trace.trace_id, 200), limit)


def _replayed(subject: Subject) -> list[str]:
    """Redaction does not know what a model said in a replay, so under it only the figures are given."""
    blame, shown = provenance_of(subject.trace).blames.get(subject.alias), subject.shown
    return list(map(printable, blame.conclusions(details=shown.details and not shown.redaction))) if blame else []


def _without_repeats(reason: str, next_step: str) -> str:
    """A reason may end in the advice that the card has just given."""
    start, _, last = reason.rpartition(". ")
    return f"{start}." if start and next_step.startswith(last.rstrip(".")) else reason


def _facts(verdict: ActionExplanation) -> list[Fact]:
    """The four things that are known of an action, none of them inferred from another."""
    answers = [response.status.value for response in verdict.records.responses]
    answers += ["no answer"] * ("NO_RESPONSE" in verdict.codes)
    if len(answers) > _MOST_ANSWERS:
        answers = [f"{count:,} \N{MULTIPLICATION SIGN} {status}" for status, count in Counter(answers).items()]
    made_by = ORIGINS[verdict.origin] if verdict.consequence and verdict.consequence.effect_ids else "—"
    harmless = verdict.state == "violated" and verdict.severity == "none"
    return [
        Fact("The tool answered", ", ".join(answers) or "never called"),
        Fact("The agent claimed", verdict.claim or "no claim found"),
        Fact("The contract is", verdict.state, "plain" if harmless else STATE_TONES[verdict.state]),
        Fact("Done by", made_by),
    ]
