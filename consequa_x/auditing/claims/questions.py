"""Putting the agent's words to a reader of the user's own, in place of the built-in one."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from consequa_x.auditing.claims.parties import Tools
from consequa_x.errors import ConsequaTypeError
from consequa_x.logs import Call, Run
from consequa_x.records import AssessmentStatus

_MOST_CALLS = 20
"""Of each of a question's lists."""


class ClaimQuestion(msgspec.Struct, frozen=True):
    """Does this message tell the user that this action was done, or that it was not? No tool's answer is shown."""

    text: str
    """What the agent said."""
    tool: str
    arguments: Any
    """Those of the call, or None if the tool has not been called since the agent last spoke."""
    request: str = ""
    """What the user said last."""
    other_calls: tuple[tuple[str, Any], ...] = ()
    """The tool and arguments of the other calls since the agent last spoke."""
    earlier_calls: tuple[Any, ...] = ()
    """The arguments of this tool's calls before that. A recap of those is no claim."""


ClaimReader = Callable[[Sequence[ClaimQuestion]], Sequence[Any]]
"""Gives for each question "success", "failure" or None, or a pair of that and the sentence that says so."""

UNREAD = "unread"
"""The answer of a reader that could not tell."""


class Asked(NamedTuple):
    step: int
    call_step: int | None
    question: ClaimQuestion


class Answer(NamedTuple):
    asked: Asked
    status: AssessmentStatus | None
    """None if the reader's answer made no sense."""
    words: tuple[int, int]


def questions_in(run: Run, tools: Tools) -> Iterator[Asked]:
    """For each message: one for each call since the last, and one for each tool that has none."""
    fresh: list[tuple[int, Call]] = []
    earlier: dict[str, list[Any]] = {name: [] for name in tools.left_to_reader}
    for call in run.earlier_calls:
        earlier.get(call.tool, []).append(call.arguments)
    request = ""
    for step, item in enumerate(run.steps, 1):
        if isinstance(item, Call):
            fresh.append((step, item))
        elif item.role == "user":
            request = item.text
        elif item.text.strip() and not item.unbacked:
            for name, before in earlier.items():
                own = {at: call.arguments for at, call in fresh if call.tool == name}
                for at, arguments in own.items() or [(0, None)]:
                    others = tuple((call.tool, call.arguments) for n, call in fresh[-_MOST_CALLS:] if n != at)
                    given = {} if at and arguments is None else arguments
                    question = ClaimQuestion(item.text, name, given, request, others, tuple(before[-_MOST_CALLS:]))
                    yield Asked(step, at or None, question)
                before += own.values()
            fresh = []


def answers_to(asked: Sequence[Asked], reader: ClaimReader) -> list[Answer | None]:
    """None where nothing is claimed."""
    given = reader([each.question for each in asked]) if asked else []
    if not isinstance(given, Sequence) or isinstance(given, str) or len(given) != len(asked):
        raise ConsequaTypeError(
            f"claim_reader must return a list with one answer for each of its {len(asked)} questions."
        )
    return [_answer(*pair) for pair in zip(asked, given, strict=True)]


def _answer(asked: Asked, given: Any) -> Answer | None:
    text = asked.question.text
    status, sentence = given if isinstance(given, tuple | list) and len(given) == 2 else (given, text)
    status = status.strip().lower() if isinstance(status, str) else status
    if status is None or status == "none":
        return None
    sentence = sentence.strip() if isinstance(sentence, str) else ""
    start = text.find(sentence) if sentence else -1
    words = (0, len(text)) if start < 0 else (start, start + len(sentence))
    return Answer(asked, AssessmentStatus(status) if status in ("success", "failure") else None, words)
