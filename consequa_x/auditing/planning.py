"""From a run to its actions, each with its attempts and claim."""

from bisect import bisect_left

from consequa_x.auditing.claims.finder import ClaimFinder
from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.expecting import outcome_without_a_call, response_to, scope_of
from consequa_x.auditing.grouping import Grouping, action_of
from consequa_x.auditing.typos import PathWatch
from consequa_x.logs import Call, Message, Run
from consequa_x.records.plan import Attempt, PlannedAction, PlannedRun, Said

_MESSAGES_AROUND = 2


class Planner:
    """Plans runs one at a time, and keeps what the audit needs to know of them all."""

    def __init__(self, contracts: Contracts) -> None:
        self.contracts = contracts
        self.paths = PathWatch(contracts.tools.values())
        self.uncovered: list[str] = []
        """The tool of each call that no entry is about."""
        self.run_ids: list[str] = []
        self.times: list[tuple[int, int]] = []
        """When each step that has a clock began and ended."""
        self.claims = ClaimFinder({tool.name: tool.claims for tool in contracts.tools.values()})
        self._trace_ids: dict[str, int] = {}

    def plan(self, run: Run) -> PlannedRun | None:
        """The actions of a run, or None if it has none."""
        self.run_ids.append(run.id)
        tools, times = self.contracts.tools, self._times(run)
        calls: list[PlannedAction] = []
        said: list[Said] = []
        step = number = 0
        for item in run.steps:
            start, end = times[step] if times else (step + 1, step + 1)
            step += 1
            if type(item) is Message:
                said.append(Said(step, item.role == "user", item.text, start))
            elif type(item) is Call:
                number += 1
                if item.tool not in tools:
                    self.uncovered.append(item.tool)
                elif action := self._action(item, run, (number, step, start, end)):
                    calls.append(action)
        actions = calls if len(calls) < 2 else self._grouped(calls)
        for action_id, name, claim in self.claims.add_claims(run, actions, said):
            composite, writes = outcome_without_a_call(tools[name])
            actions.append(PlannedAction(action_id, name, [], writes, claim=claim, composite=composite))
        if not actions:
            return None
        messages = said if len(said) <= _MESSAGES_AROUND else _messages_around(said, actions)
        return PlannedRun(
            self._trace_id(f"{run.id}#{run.namesakes + 1}" if run.namesakes else run.id),
            run.agent or "agent",
            run.labels,
            bool(times),
            step,
            actions,
            messages,
            [each.tool for each in run.steps if type(each) is Call] if number > 1 else [],
        )

    def _action(self, call: Call, run: Run, place: tuple[int, int, int, int]) -> PlannedAction | None:
        """None for a call that fits no entry, or whose list is empty."""
        number, step, start, end = place
        scope = scope_of(call, number, {"id": run.id, "labels": run.labels})
        tool = self.contracts.entry_for(call.tool, scope)
        self.paths.see_choice(call.tool, scope)
        if tool is None:
            self.uncovered.append(call.tool)
            return None
        action = action_of(tool, f"{call.tool}:{number}", scope)
        status, ids = response_to(tool, call, action.writes), (call.call_id, call.trace_id, call.span_id)
        action.attempts.append(Attempt(number, step, status, start, end, call.arguments, call.result, *ids))
        self.paths.see(tool, scope, status == "success")
        return action if action.writes else None

    def _grouped(self, calls: list[PlannedAction]) -> list[PlannedAction]:
        grouping = Grouping(self.contracts)
        for call in calls:
            grouping.add(call)
        return grouping.actions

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
        untimed = 0
        for step in run.steps:
            start, end = (step.time_ms, None) if isinstance(step, Message) else (step.started_ms, step.ended_ms)
            if start is not None:
                times.append((start, start if end is None or end < start else end))
            elif isinstance(step, Call) and step.tool in self.contracts.tools:
                return []
            elif times:
                times.append((times[-1][1], max(times[-1][1], end or 0)))
            else:
                untimed += 1
        self.times += times
        return [(times[0][0], times[0][0])] * untimed + times if untimed and times else times


def _messages_around(said: list[Said], actions: list[PlannedAction]) -> list[Said]:
    steps = [each.step for each in said]
    moments = [attempt.step for action in actions for attempt in action.attempts]
    moments += [action.claim.step for action in actions if action.claim]
    around = (bisect_left(steps, moment) for moment in moments)
    kept = {index for at in around for index in range(max(at - _MESSAGES_AROUND, 0), at + _MESSAGES_AROUND)}
    return [each for index, each in enumerate(said) if index in kept]
