"""Reading what the agent told the user."""

import re
from bisect import bisect_right
from collections.abc import Collection, Mapping
from operator import attrgetter

from consequa_x.auditing.specs import ToolSpec
from consequa_x.records import AssessmentStatus
from consequa_x.records.plan import Claim, PlannedAction, Said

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
) -> list[tuple[ToolSpec, Claim]]:
    """For each of the tools that have a pattern, the first claim of success that comes before any call of it."""
    accused: list[tuple[ToolSpec, Claim]] = []
    for tool in tools:
        calls = calls_of.get(tool.name)
        for said in texts:
            if calls and said.step > calls[0]:
                break
            if tool.success_claim and tool.success_claim.search(said.text) and (claim := _claim_in(said, tool)):
                others = [other for other in tools if other.name in calls_of and said.step > calls_of[other.name][0]]
                others += [other for other, _ in accused]
                if not any(_claim_the_same_words(tool, other, said.text) for other in others):
                    accused.append((tool, claim))
                    break
    return accused


def _claim_the_same_words(tool: ToolSpec, other: ToolSpec, text: str) -> bool:
    """Words such as "Done" may be the pattern of several tools, and a call of any of them backs them."""
    ours, theirs = (list(each.success_claim.finditer(text)) if each.success_claim else [] for each in (tool, other))
    return all(any(a.start() < b.end() and b.start() < a.end() for b in theirs) for a in ours)


def _claim_in(said: Said, tool: ToolSpec) -> Claim | None:
    success = tool.success_claim and tool.success_claim.search(said.text)
    failure = tool.failure_claim and tool.failure_claim.search(said.text)
    match = success or failure
    if not match or (success and failure):
        return None
    return Claim(_SUCCESS if success else _FAILURE, said.step, said.time, match.span())


def sentence_of(claim: Claim, messages: list[Said]) -> str:
    """The sentence in which a claim was made."""
    if claim.words is None:
        return ""
    (first, last), text = claim.words, messages[bisect_right(messages, claim.step, key=_step) - 1].text
    start = max((stop.end() for stop in _SENTENCE_END.finditer(text, 0, first)), default=0)
    end = _SENTENCE_END.search(text, max(last - 1, first))
    return text[start : end.end() if end else None].strip()
