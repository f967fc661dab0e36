"""What was said and sent: around one action, or in its whole run. All of it is captured text."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from markupsafe import Markup

from consequa_x.records import Event
from consequa_x.support.text import counted
from consequa_x.views.answers import quoted
from consequa_x.views.rendering import render
from consequa_x.views.subject import Subject
from consequa_x.views.words import CONTEXT_KINDS

if TYPE_CHECKING:
    from consequa_x.logs import Run

_MOST_CALLS, _BEFORE, _AFTER = 6, 3, 2
_MOST_STEPS = 600
_GLIMPSE, _LONGEST = 600, 20_000


class Turn(NamedTuple):
    speaker: str
    text: str
    side: str
    """user, agent or tool; or gap, for what is left out."""
    is_own: bool = False
    """A call of the action, or its answer."""


def conversation(subject: Subject, more: str = "") -> Markup:
    """The calls that decide, each with the message that led to it, and the claim. `more` stands beside the title."""
    if not (subject.shown.details and subject.shown.quotes):
        return Markup()
    events, story, claim = subject.trace.events, subject.story, subject.verdict.agent_assessment
    calls = (
        story.deciding_calls(_MOST_CALLS) + [each.undone_by for each in story.records if each.undone_by][:_MOST_CALLS]
    )
    attempts = {each.attempt_id for each in calls}
    sent = [n for n, event in enumerate(events) if _is_call(event) and str(event._data.get("attempt_id")) in attempts]
    own = sent or [n for n, event in enumerate(events) if event._data.get("action_id") == subject.action.action_id]
    talk = [n for n, event in enumerate(events) if event.type in CONTEXT_KINDS]
    first, last = (bisect_left(talk, n) for n in (own[0], own[-1])) if own else (len(talk), len(talk))
    kept = {*sent, *talk[max(first - _BEFORE, 0) : first], *talk[last : last + _AFTER]}
    kept.update([n for n in talk[:first] if events[n].type == "user_input"][-1:])
    kept.update(talk[at - 1] for at in (bisect_left(talk, n) for n in sent) if at)
    rationale = claim.rationale if claim else ""
    kept.update([n for n in talk[first:] if rationale and rationale in str(events[n]._data.get("text"))][:1])
    turns = list(_excerpt(subject, kept))
    return render("conversation.html", title="Around the action", more=more, turns=turns) if turns else Markup()


def whole_conversation(subject: Subject, run: "Run | None", more: str = "") -> Markup:
    """Every step of the run or, where that was not kept, all that the trace holds."""
    if run is None:
        turns, title = list(_excerpt(subject, set(range(len(subject.trace.events))))), "All that the trace holds"
    else:
        turns, title = list(_steps(subject, run)), "The whole conversation"
    start = max(next((n for n, turn in enumerate(turns) if turn.is_own), 0) - _MOST_STEPS // 2, 0)
    before, after = _gap(start), _gap(len(turns) - start - _MOST_STEPS)
    return render(
        "conversation.html", title=title, more=more, turns=before + turns[start : start + _MOST_STEPS] + after
    )


def _is_call(event: Event) -> bool:
    return event.type in ("action_dispatch", "tool_response")


def _gap(steps: int) -> list[Turn]:
    return [Turn(f"{counted(steps, 'step')} not shown", "", "gap")] * (steps > 0)


def _excerpt(subject: Subject, kept: set[int]) -> Iterator[Turn]:
    skipped = begun = False
    for position, event in enumerate(subject.trace.events[: max(kept, default=-1) + 1]):
        if event.type in CONTEXT_KINDS or _is_call(event):
            if position in kept:
                yield from [Turn("⋯", "", "gap")] * (skipped and begun)
                yield _turn(subject, event)
                skipped, begun = False, True
            else:
                skipped = True


def _turn(subject: Subject, event: Event) -> Turn:
    shown, data, moment = subject.shown, event._data, subject.moment(event.time_ms)
    when = moment and f" · {moment}"
    if event.type in CONTEXT_KINDS:
        text = shown.message(data["text"]) if isinstance(data.get("text"), str) else shown.value(data)
        return Turn(f"{CONTEXT_KINDS[event.type]}{when}", text, "user" if event.type == "user_input" else "agent")
    verdict = subject.run.verdicts.get(str(data.get("action_id")), subject.verdict)
    action, attempt_id = verdict.records.action, str(data.get("attempt_id"))
    call, is_own = (
        f"call {subject.run.numbers.get(attempt_id, '')}".strip(),
        action.action_id == subject.action.action_id,
    )
    if event.type == "action_dispatch":
        arguments = shown.value(data.get("arguments", action._arguments), "arguments", _GLIMPSE)
        return Turn(f"{call.capitalize()}: {shown.name(action.name)}{when}", arguments, "tool", is_own)
    response = next((each for each in verdict.records.responses if each.attempt_id == attempt_id), None)
    answer = quoted(response._result, shown) if response else ""
    return Turn(f"Answer to {call}{f': {response.status}' if response else ''}{when}", answer, "tool", is_own)


def _steps(subject: Subject, run: "Run") -> Iterator[Turn]:
    from consequa_x.logs import Call

    shown, number = subject.shown, 0
    audited = {call.number: call for calls in subject.run.calls.values() for call in calls}
    for step in run.steps:
        if not isinstance(step, Call):
            yield Turn(step.role.capitalize(), shown.message(step.text, _LONGEST), step.role)
            continue
        number += 1
        call = audited.get(number)
        is_own = bool(call and call.action_id == subject.action.action_id)
        whose = subject.mention(call.action_id) if call else "no contract"
        speaker = Markup("Call {}: {} · {}").format(number, shown.name(step.tool), whose)
        yield Turn(speaker, shown.value(step.arguments, limit=_LONGEST), "tool", is_own)
        status = f": {call.status}" if call and call.status else ""
        answer = shown.value(step.result, limit=_LONGEST) if step.answered else ""
        yield Turn(f"Answer to call {number}{status}" if step.answered else "No answer", answer, "tool", is_own)
