"""One goal of one action, put to the matching engine."""

from collections.abc import Iterator

import msgspec

from consequa_x.auditing.goals import Goal
from consequa_x.auditing.plan import PlannedAction, PlannedRun
from consequa_x.records import Payload
from consequa_x.verification.demand import Demand
from consequa_x.verification.rows import Row


class Case(msgspec.Struct):
    position: int
    """Of the run, in the logs."""
    run: PlannedRun
    planned: PlannedAction
    goal: Goal
    demand: Demand
    watermark_ms: int

    def is_about(self, row: Row) -> bool:
        return self.demand.where.matches(row.values) or row.id in self.demand.context.unmoved

    def known_values(self) -> Iterator[Payload]:
        return known_values(self.planned, self.goal)


def known_values(planned: PlannedAction, goal: Goal) -> Iterator[Payload]:
    """What the log says of a goal's record, for when the record itself is gone."""
    yield goal.expected
    for link in goal.links:
        yield link | goal.expected
    for attempt in planned.attempts:
        if attempt.status == "success" and isinstance(attempt.call.result, dict):
            yield attempt.call.result | goal.expected
