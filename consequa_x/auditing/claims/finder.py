"""Giving each action of a run its claim."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence

from consequa_x.auditing.claims.rules import ClaimRules
from consequa_x.logs import Message, Run
from consequa_x.records import AssessmentStatus
from consequa_x.records.plan import Claim, PlannedAction, Said


class ClaimFinder:
    def __init__(self, rules: Mapping[str, ClaimRules]) -> None:
        self._rules = rules

    def add_claims(
        self, run: Run, actions: Sequence[PlannedAction], said: Sequence[Said]
    ) -> list[tuple[str, str, Claim]]:
        """Set each action's claim. Returns those with no call, as an action id, a tool and the claim."""
        texts = [each for each in said if not each.by_user and each.text.strip()]
        calls_of: dict[str, list[int]] = {}
        for step, item in enumerate(run.steps, 1):
            if not isinstance(item, Message):
                calls_of.setdefault(item.tool, []).append(step)
        for action in actions:
            last, calls = action.attempts[-1], calls_of[action.tool]
            following = next((each for each in texts if each.step > last.step), None)
            if recorded := getattr(run.steps[last.step - 1], "claim", None):
                action.claim = Claim(recorded, last.step, last.end)
            elif following and (
                last.status == "success" or bisect_right(calls, following.step) == bisect_right(calls, last.step)
            ):
                action.claim = _claim_in(following, self._rules[action.tool])
        accused: list[tuple[str, str, Claim]] = []
        for tool, rules in self._rules.items():
            for each in texts if rules.success else ():
                called = [other for other, steps in calls_of.items() if steps[0] < each.step and other in self._rules]
                claim = None if tool in called else _claim_in(each, rules)
                if claim and claim.status == "success":
                    others = (self._rules[other] for other in (*called, *(name for _, name, _ in accused)))
                    if not any(_share_words(rules.success, other.success, each.text) for other in others):
                        accused.append((f"{tool}:no-call", tool, claim))
                        break
        return accused


def _share_words(one: re.Pattern[str] | None, other: re.Pattern[str] | None, text: str) -> bool:
    ours, theirs = (list(each.finditer(text)) if each else [] for each in (one, other))
    return all(any(a.start() < b.end() and b.start() < a.end() for b in theirs) for a in ours)


def _claim_in(said: Said, rules: ClaimRules) -> Claim | None:
    success, failure = (each and each.search(said.text) for each in (rules.success, rules.failure))
    match = success or failure
    if not match or (success and failure):
        return None
    return Claim(AssessmentStatus.SUCCESS if success else AssessmentStatus.FAILURE, said.step, said.time, match.span())
