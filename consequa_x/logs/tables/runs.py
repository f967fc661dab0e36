"""Putting the rows of tables of calls together as runs.

Rows come in any order, a call may be logged as one row for its start and one for its end, and two exports may overlap:

    monday.csv    09:00 refund c1          tuesday.csv   09:00 refund c1
                                                         09:01        c1  ok
                                                         09:05 refund c2  ok

These are two calls, both answered. Equal rows within one table stay two calls, since a payment can be made twice in a
second, unless a random call id shows that they are one.
"""

from collections import defaultdict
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
    table: int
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
        self._rows: dict[str, tuple[int, list[Row]]] = {}

    def add(self, run_id: str, rows: list[Row], at: int) -> None:
        self._rows.setdefault(run_id, (at, []))[1].extend(rows)

    def runs(self) -> Iterator[tuple[int, Run]]:
        for run_id in list(self._rows):
            at, rows = self._rows.pop(run_id)
            rows = _in_order(rows) if len(rows) > 1 else rows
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
    """By time, and without what a later table repeats. A row with no time follows the one before it."""
    by_table: dict[int, list[Row]] = defaultdict(list)
    for row in rows:
        by_table[row.table].append(row)
    placed: list[tuple[int, Row]] = []
    earlier: dict[bytes, list[Row]] = defaultdict(list)
    for its in by_table.values():
        times = [row.order for row in its if row.order is not None]
        if times and times[0] > times[-1]:  # Newest first, and so are the rows of one second.
            its.reverse()
        its = _not_among(earlier, its) if len(by_table) > 1 else its
        placed += zip(accumulate((row.order or 0 for row in its), lambda last, own: own or last), its, strict=True)
    return [row for _, row in sorted(placed, key=itemgetter(0))]


def _not_among(earlier: dict[bytes, list[Row]], rows: list[Row]) -> list[Row]:
    """The rows that no earlier table has. Only a time or a call id can show that two are the same."""
    fresh, seen = [], defaultdict[bytes, int](int)
    for row in rows:
        calls = [step for step in row.steps if isinstance(step, Call)]
        if row.order is None and not (calls and calls[0].call_id):
            fresh.append(row)
            continue
        what = [(call.tool, call.call_id, arguments_of(call.arguments)) for call in calls] or row.steps
        name = msgspec.json.encode((row.order, what), order="sorted")
        if seen[name] == len(earlier[name]):
            earlier[name].append(row)
            fresh.append(row)
        else:  # The row may have been filled in between the two exports.
            known = earlier[name][seen[name]]
            known.steps = max(known.steps, row.steps, key=_fullness)
        seen[name] += 1
    return fresh


def _fullness(steps: list[Call | Message]) -> int:
    return len(steps) + sum(isinstance(step, Call) and step.answered for step in steps)
