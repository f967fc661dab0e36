"""From a run to its actions, each with its attempts and claim."""

from bisect import bisect_left
from collections import Counter

from consequa_x.auditing.claims import claim_after, unbacked_claims
from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.expecting import response_to, scope_of
from consequa_x.auditing.grouping import Grouping, action_of
from consequa_x.auditing.plan import Attempt, Claim, ExpectedWrite, PlannedAction, PlannedRun, Said
from consequa_x.auditing.typos import PathWatch
from consequa_x.logs import Call, Run

_MESSAGES_AROUND = 2


class Planner:
    """Plans runs one at a time, and keeps what the audit needs to know of them all."""

    def __init__(self, contracts: Contracts) -> None:
        self.contracts = contracts
        self.paths = PathWatch(contracts.tools.values())
        self.uncovered: Counter[str] = Counter()
        """Calls of tools that have no contract."""
        self.spans: list[tuple[int, int]] = []
        """When each run that has a clock began and ended."""
        self._claiming = [tool for tool in contracts.tools.values() if tool.success_claim]
        self._trace_ids: dict[str, int] = {}

    def plan(self, run: Run) -> PlannedRun | None:
        """The actions of a run, or None if it has none."""
        tools, times = self.contracts.tools, self._times(run)
        about = {"id": run.id, "labels": run.labels}
        calls: list[PlannedAction] = []
        said: list[Said] = []
        calls_of: dict[str, list[int]] = {}
        number = 0
        for step, item in enumerate(run.steps, 1):
            start, end = times[step - 1] if times else (step, step)
            if not isinstance(item, Call):
                said.append(Said(step, item.role == "user", item.text, start))
                continue
            number += 1
            if (tool := tools.get(item.tool)) is None:
                self.uncovered[item.tool] += 1
                continue
            scope = scope_of(item, number, about)
            call = action_of(tool, f"{item.tool}:{number}", scope)
            status = response_to(tool, item, call.writes)
            call.attempts.append(
                Attempt(
                    number,
                    step,
                    status,
                    start,
                    end,
                    item.arguments,
                    item.result,
                    item.call_id,
                    item.trace_id,
                    item.span_id,
                )
            )
            self.paths.see(item.tool, scope, status == "success")
            calls_of.setdefault(item.tool, []).append(step)
            calls.append(call)
        actions = calls if len(calls) < 2 else self._grouped(calls)
        self._add_claims(run, actions, [each for each in said if not each.by_user and each.text.strip()], calls_of)
        if not actions:
            return None
        messages = said if len(said) <= _MESSAGES_AROUND else _messages_around(said, actions)
        trace_id = self._trace_id(run.id)
        return PlannedRun(trace_id, run.agent or "agent", run.labels, bool(times), len(run.steps), actions, messages)

    def _grouped(self, calls: list[PlannedAction]) -> list[PlannedAction]:
        grouping = Grouping(self.contracts)
        for call in calls:
            grouping.add(call)
        return grouping.actions

    def _add_claims(
        self, run: Run, actions: list[PlannedAction], texts: list[Said], calls_of: dict[str, list[int]]
    ) -> None:
        for action in actions:
            last = action.attempts[-1]
            if recorded := getattr(run.steps[last.step - 1], "claim", None):
                action.claim = Claim(recorded, "", last.step, last.end)
            elif texts:
                action.claim = claim_after(action, self.contracts.tools[action.tool], texts, calls_of[action.tool])
        for tool, claim in unbacked_claims(self._claiming, texts, calls_of) if texts else ():
            writes = [ExpectedWrite({}, {}, []) for _ in tool.writes]
            actions.append(PlannedAction(f"{tool.name}:no-call", tool.name, [], writes, claim=claim))

    def _trace_id(self, run_id: str) -> str:
        trace_id, taken = run_id, self._trace_ids
        while trace_id in taken:
            taken[run_id] += 1
            trace_id = f"{run_id}#{taken[run_id]}"
        taken[trace_id] = 1
        return trace_id

    def _times(self, run: Run) -> list[tuple[int, int]]:
        """When each step began and ended, where one with no time follows on the last. Empty if a write has none."""
        times: list[tuple[int, int]] = []
        untimed = first = last = 0
        for step in run.steps:
            start, end = (step.started_ms, step.ended_ms) if isinstance(step, Call) else (step.time_ms, None)
            if start is None:
                if isinstance(step, Call) and step.tool in self.contracts.tools:
                    return []
                if not times:
                    untimed += 1
                    continue
                start = times[-1][1]
            end = start if end is None or end < start else end
            first, last = start if start < first or not times else first, end if end > last else last
            times.append((start, end))
        if times:
            self.spans.append((first, last))
        return [(times[0][0], times[0][0])] * untimed + times if untimed and times else times


def _messages_around(said: list[Said], actions: list[PlannedAction]) -> list[Said]:
    steps = [each.step for each in said]
    moments = [attempt.step for action in actions for attempt in action.attempts]
    moments += [action.claim.step for action in actions if action.claim]
    around = (bisect_left(steps, moment) for moment in moments)
    kept = {index for at in around for index in range(max(at - _MESSAGES_AROUND, 0), at + _MESSAGES_AROUND)}
    return [each for index, each in enumerate(said) if index in kept]
