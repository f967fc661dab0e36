"""From a run to its actions, each with its attempts and claim."""

from bisect import bisect_left
from collections import Counter, defaultdict

from consequa_x.auditing.claims import Texts, claim_after, unbacked_claims
from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.goals import Goal, response_to, scope_of
from consequa_x.auditing.grouping import Grouping
from consequa_x.auditing.plan import PlannedAction, PlannedAttempt, PlannedRun
from consequa_x.auditing.typos import PathWatch
from consequa_x.logs import Call, Message, Run

_MESSAGES_AROUND = 2


class Planner:
    """Plans runs one at a time, and keeps what the audit needs to know of them all."""

    def __init__(self, contracts: Contracts) -> None:
        self.tools = contracts.tools
        self.paths = PathWatch(self.tools.values())
        self.runs = 0
        self.uncovered: Counter[str] = Counter()
        """Calls of tools that have no contract."""
        self.span_ms: tuple[int, int] | None = None
        self._sources = contracts.sources
        self._trace_ids: Counter[str] = Counter()

    def plan(self, run: Run) -> PlannedRun | None:
        """The actions of a run, or None if it has none."""
        self.runs += 1
        grouping = Grouping(self._sources)
        texts: Texts = []
        calls_of: dict[str, list[int]] = defaultdict(list)
        facts = {"id": run.id, "labels": run.labels}
        number = 0
        for step, item in enumerate(run.steps, 1):
            if isinstance(item, Message):
                texts += [(step, item.text)] if item.role == "agent" and item.text.strip() else []
                continue
            number += 1
            if tool := self.tools.get(item.tool):
                calls_of[tool.name].append(step)
                scope = scope_of(item, number, facts)
                status = response_to(tool, item, scope)
                self.paths.see(tool.name, scope, status == "success")
                grouping.add(tool, PlannedAttempt(item, number, step, status), scope)
            else:
                self.uncovered[item.tool] += 1

        actions = grouping.actions
        for action in actions:
            action.identity = None
            action.claim = claim_after(action, texts, calls_of[action.tool.name])
        for tool, claim in unbacked_claims(self.tools.values(), texts, calls_of):
            goals = [Goal(write, {}, {}, [], []) for write in tool.writes]
            actions.append(PlannedAction(f"{tool.name}:no-call", tool, [], goals, claim=claim))
        clocked, times = self._timeline(run, actions)
        if not actions:
            return None
        messages = _messages_around(run, actions)
        return PlannedRun(self._trace_id(run), run.agent or "agent", run.labels, actions, messages, clocked, times)

    def _trace_id(self, run: Run) -> str:
        trace_id = run.id
        while self._trace_ids[trace_id]:
            self._trace_ids[run.id] += 1
            trace_id = f"{run.id}#{self._trace_ids[run.id]}"
        self._trace_ids[trace_id] += 1
        return trace_id

    def _timeline(self, run: Run, actions: list[PlannedAction]) -> tuple[bool, list[tuple[int, int]]]:
        """Real times if every attempt has one, where a step without any takes those of the step before."""
        stamps = [(s.started_ms, s.ended_ms) if isinstance(s, Call) else (s.time_ms, None) for s in run.steps]
        known = [start for start, _ in stamps if start is not None]
        if not known or any(attempt.call.started_ms is None for each in actions for attempt in each.attempts):
            return False, [(step, step) for step in range(len(stamps) + 1)]
        times = [(known[0], known[0])]
        for start, end in stamps:
            start = times[-1][1] if start is None else start
            times.append((start, max(start, end or 0)))
        first, last = self.span_ms or times[0]
        self.span_ms = min(first, *known), max(last, *[end for _, end in times])
        return True, times


def _messages_around(run: Run, actions: list[PlannedAction]) -> dict[int, Message]:
    said = [(step, item) for step, item in enumerate(run.steps, 1) if isinstance(item, Message)]
    steps = [step for step, _ in said]
    moments = [attempt.step for action in actions for attempt in action.attempts]
    moments += [action.claim.step for action in actions if action.claim]
    positions = {bisect_left(steps, moment) for moment in moments}
    return dict(
        each for at in sorted(positions) for each in said[max(at - _MESSAGES_AROUND, 0) : at + _MESSAGES_AROUND]
    )
