"""Putting the rows of tables of calls together as runs.

Rows come in any order, a call may be logged as one row for its start and one for its end, and two exports may overlap:

    monday.csv    09:00 refund c1          tuesday.csv   09:00 refund c1
                                                         09:01        c1  ok
                                                         09:05 refund c2  ok

These are two calls, both answered.
"""

from collections.abc import Iterator
from itertools import accumulate
from operator import itemgetter

import msgspec

from consequa_x.answers.envelopes import unwrap_result
from consequa_x.logs.envelopes import arguments_of
from consequa_x.logs.run import Call, Message, Run
from consequa_x.logs.span import fill_call
from consequa_x.logs.values import is_unique
from consequa_x.records import Labels
from consequa_x.support.lenient import as_name


class Row(msgspec.Struct, array_like=True, gc=False):
    identity: int
    """The same for this row in any export of its table."""
    newest_first: bool
    """Whether its table runs backwards, and with it the rows of one second."""
    order: int | None
    """Its time, even one that is too coarse to judge by."""
    steps: list[Call | Message]
    """At most one is a call. Its tool is empty, and its arguments None, where the row has none."""
    labels: Labels | None = None


class TableRuns:
    """The rows read so far."""

    def __init__(self) -> None:
        self.lost_results = 0
        """Rows that name neither a tool nor a call in the tables."""
        self._rows: dict[str, tuple[int, dict[int, Row]]] = {}

    def add(self, run_id: str, row: Row, at: int) -> None:
        _, rows = self._rows.setdefault(run_id, (at, {}))
        known = rows.setdefault(row.identity, row)
        if known is not row and _fullness(row) >= _fullness(known):  # It may have been filled in since.
            rows[row.identity] = row

    def runs(self) -> Iterator[tuple[int, Run]]:
        for run_id in list(self._rows):
            at, by_identity = self._rows.pop(run_id)
            rows = _in_order(list(by_identity.values()))
            labels: Labels = {}
            for row in rows:
                labels = row.labels | labels if row.labels else labels
            yield at, Run(id=run_id, steps=self._steps(rows), labels=labels, agent=as_name(labels.get("agent")))

    def _steps(self, rows: list[Row]) -> list[Call | Message]:
        steps: list[Call | Message] = []
        by_id: dict[str | None, Call] = {}
        for step in (step for row in rows for step in row.steps):
            if not isinstance(step, Call):
                steps.append(step)
            elif step.call_id and (begun := by_id.get(step.call_id)) and _is_same_call(begun, step):
                if step.answered and not begun.answered:
                    step.ended_ms = step.ended_ms or step.started_ms
                fill_call(begun, step)
            elif step.tool:
                steps.append(step)
                by_id[step.call_id] = step
            else:
                self.lost_results += 1
        for step in steps:
            if isinstance(step, Call):
                step.arguments = arguments_of(step.arguments)
                unwrap_result(step)
        return steps


def _is_same_call(begun: Call, later: Call) -> bool:
    """These two have one id. But a short one recurs, and a retry may be logged under the id of the first attempt."""
    if later.tool not in ("", begun.tool):
        return False
    is_random = is_unique(later.call_id)
    if not begun.answered and (later.arguments is None or (is_random and later.answered)):
        return True
    agrees = not later.answered or later.result == begun.result
    return is_random and agrees and later.started_ms in (begun.started_ms, begun.ended_ms or begun.started_ms)


def _in_order(rows: list[Row]) -> list[Row]:
    """By time. A row with no time follows the one before it."""
    rows = [row for row in rows[::-1] if row.newest_first] + [row for row in rows if not row.newest_first]
    own_times = [row.order or 0 for row in rows]
    times: Iterator[int] = accumulate(own_times, lambda last, own: own or last)
    return [row for _, row in sorted(zip(times, rows, strict=True), key=itemgetter(0))]


def _fullness(row: Row) -> int:
    return len(row.steps) + sum(isinstance(step, Call) and step.answered for step in row.steps)
