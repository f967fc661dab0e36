"""Reading what the agent told the user."""

import math
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping
from operator import attrgetter

from consequa_x.auditing.plan import Claim, PlannedAction, Said
from consequa_x.auditing.specs import ToolSpec
from consequa_x.records import AssessmentStatus

_SENTENCE_END = re.compile(r"[.!?](?=\s|$)|\n")
_SUCCESS, _FAILURE = AssessmentStatus.SUCCESS, AssessmentStatus.FAILURE
_step = attrgetter("step")


def claim_after(action: PlannedAction, tool: ToolSpec, texts: list[Said], calls_of_tool: list[int]) -> Claim | None:
    """The claim in the agent's first text after the last attempt. `calls_of_tool` are steps, in order."""
    last = action.attempts[-1]
    following = bisect_right(texts, last.step, key=_step)
    if following == len(texts):
        return None
    said = texts[following]
    if last.status != "success" and bisect_right(calls_of_tool, said.step) > bisect_right(calls_of_tool, last.step):
        return None  # The text is about that later call.
    return _claim_in(said, tool)


def unbacked_claims(
    tools: Collection[ToolSpec], texts: list[Said], calls_of: Mapping[str, list[int]]
) -> Iterator[tuple[ToolSpec, Claim]]:
    """For each of the tools that have a pattern, the first claim of success that comes before any call of it."""
    accused: list[ToolSpec] = []
    for tool in tools:
        first_call = calls_of[tool.name][0] if tool.name in calls_of else math.inf
        for said in texts:
            if said.step > first_call:
                break
            if tool.success_claim and not tool.success_claim.search(said.text):
                continue
            if claim := _claim_in(said, tool):
                called = [other for other in tools if other.name in calls_of and said.step > calls_of[other.name][0]]
                if not any(_claim_the_same_words(tool, other, said.text) for other in called + accused):
                    accused.append(tool)
                    yield tool, claim
                    break


def _claim_the_same_words(tool: ToolSpec, other: ToolSpec, text: str) -> bool:
    """Words such as "Done" may be the pattern of several tools, and a call of any of them backs them."""
    ours, theirs = (list(each.success_claim.finditer(text)) if each.success_claim else [] for each in (tool, other))
    return all(any(a.start() < b.end() and b.start() < a.end() for b in theirs) for a in ours)


def _claim_in(said: Said, tool: ToolSpec) -> Claim | None:
    text = said.text
    success = tool.success_claim.search(text) if tool.success_claim else None
    failure = tool.failure_claim.search(text) if tool.failure_claim else None
    match = success or failure
    if match is None or (success and failure):
        return None
    start = 0
    for stop in _SENTENCE_END.finditer(text, 0, match.start()):
        start = stop.end()
    end = _SENTENCE_END.search(text, max(match.end() - 1, match.start()))
    sentence = text[start : end.end() if end else None].strip()
    return Claim(_SUCCESS if success else _FAILURE, sentence, said.step, said.time)
