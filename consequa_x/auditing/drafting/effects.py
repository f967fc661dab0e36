"""A guess at what a tool does to one table, and how it fares on each call."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from consequa_x.auditing.drafting.anchors import names_the_row, names_the_table, rows_of
from consequa_x.auditing.drafting.rules import Rule
from consequa_x.auditing.drafting.tables import Row, Table
from consequa_x.auditing.drafting.timing import WIDEST_ZONE_MS, Timing
from consequa_x.auditing.drafting.usage import Case, Logged, Tool, cases_of
from consequa_x.auditing.drafting.values import MOST, is_given

Kind = Literal["creates", "updates", "deletes"]

Cell = tuple[Hashable, str | None]
"""A row's id, and a column of it. None stands for the row's coming or going."""


@dataclass
class Outcomes:
    """What the rows show of some calls."""

    worked: dict[Logged, bool] = field(default_factory=dict)
    """Whether each left any trace. One that had nothing to change is left out."""
    flawed: set[Logged] = field(default_factory=set)
    """Those that left other values than they asked for, or only a part."""
    cells: dict[Logged, set[Cell]] = field(default_factory=dict)
    rows: dict[Case, list[Row]] = field(default_factory=dict)

    def add(self, case: Case, worked: bool, is_exact: bool, cells: set[Cell]) -> None:
        self.worked[case.of] = self.worked.get(case.of, False) or worked
        self.cells.setdefault(case.of, set()).update(cells)
        if not is_exact:
            self.flawed.add(case.of)


@dataclass(eq=False)
class Effect:
    tool: Tool
    kind: Kind
    table: Table
    where: list[Rule]
    rules: list[Rule] = field(default_factory=list)
    link: list[Rule] = field(default_factory=list)
    for_each: str | None = None
    removed_at: str | None = None
    """A column of times that the tool fills, and that is the only trace of its work."""
    count: str | None = None
    shown: str | None = None
    """How `before`, a history or the clock shows that the calls wrote. None if only values and names suggest it."""
    rate: float = 0
    """The share of calls that it explains."""
    timings: dict[str, Timing] = field(default_factory=dict)
    """The columns that were stamped at the moment of most calls."""
    outcomes: Outcomes = field(default_factory=Outcomes)

    @property
    def applied(self) -> list[Rule]:
        return [rule for rule in self.rules if not rule.is_offered_only]

    @property
    def paths(self) -> set[str]:
        """The paths whose values it finds in the rows."""
        return {rule.path for rule in self.where + self.applied + self.link if rule.path and not rule.is_by_name}

    @property
    def support(self) -> int:
        """How many of the call's own values, beyond the one that finds the row, are in the table."""
        return max(0, len(self.paths - {"run.id"}) - 1)

    @property
    def holds_arguments(self) -> bool:
        """Are two or more of them in one row?"""
        return sum(map(is_given, self.paths)) > 1

    @property
    def weight(self) -> float:
        """Of all the evidence for it. Names only break ties."""
        tool, by_id = self.tool, names_the_row(self.table, self.where)
        named = names_the_table(tool, self.table) + 1.5 * (tool.verb == self.kind)
        fits_its_kind = by_id == (self.kind != "creates") or (self.kind == "creates" and self.table.has_before)
        return 2 * bool(self.shown) + 3 * self.rate + min(self.support, 5) / 2 + (named + fits_its_kind) * 0.3

    @property
    def cells(self) -> set[Cell]:
        return set().union(*self.outcomes.cells.values())

    @property
    def form(self) -> Hashable:
        """Equal for effects that are written alike."""
        lines = ((rule.column, rule.mode, repr(rule.written)) for rule in self.where + self.applied)
        return self.kind, self.table.name, self.for_each, self.removed_at, frozenset(lines)

    def judge(self, calls: Sequence[Logged]) -> Outcomes:
        outcomes, cases = Outcomes(), cases_of(calls, self.for_each)
        if self.kind == "creates":
            self._judge_creations(cases, outcomes)
            return outcomes
        for case in cases:
            rows = outcomes.rows[case] = rows_of(case, self.table, self.where)
            if self.kind == "deletes":
                self._judge_deletion(case, rows, outcomes)
            elif not rows:
                outcomes.add(case, False, False, set())
            elif present := [row for row in rows if not row.is_gone]:
                self._judge_update(case, present, outcomes)
        return outcomes

    def _judge_deletion(self, case: Case, rows: list[Row], outcomes: Outcomes) -> None:
        removed = [row for row in rows if row.is_gone or self.removed_at in row.stamps]
        if rows or self.table.has_before or self.removed_at:
            cells: set[Cell] = {(row.id, self.removed_at or "") for row in removed}
            outcomes.add(case, bool(removed), len(removed) == len(rows), cells)
        else:
            outcomes.add(case, True, True, {((self.table.name, self.where[0].key_for(case)), "")})

    def _judge_update(self, case: Case, rows: list[Row], outcomes: Outcomes) -> None:
        cells: set[Cell] = set()
        is_exact = True
        for rule in self.applied:
            column, found = rule.column_for(case), [(row, rule.holds(case, row)) for row in rows]
            is_exact &= any(holds is not False for _, holds in found)
            is_step = rule.mode in ("adds", "subtracts")
            # Many calls can each have a part in one list or one balance.
            part = case.of.order if is_step else None if rule.mode == "expect" else rule.key_for(case)
            cells |= {
                (row.id, column if part is None else f"{column} {rule.mode} {part}")
                for row, holds in found
                if holds and (is_step or row.changed(column or "") is not False)
            }
        if cells or not is_exact:
            outcomes.add(case, bool(cells), is_exact, cells)

    def _judge_creations(self, cases: list[Case], outcomes: Outcomes) -> None:
        """One row serves one case. It goes to the best fit, and among equals to the later call, as after a refusal."""
        pairs = []
        for case in cases:
            for row in self._new_rows(case):
                found = [rule.holds(case, row) for rule in self.applied + self.link if rule.path]
                wrong = sum(holds is False for holds in found)
                if wrong <= max(1, MOST * len(found)):
                    pairs.append((wrong, -case.of.order, case, row))
        taken: Counter[Hashable] = Counter()
        for wrong, _, case, row in sorted(pairs, key=lambda pair: pair[:2]):
            if case not in outcomes.rows and not taken[row.id]:
                taken[row.id] += 1
                outcomes.rows[case] = [row]
                outcomes.add(case, True, not wrong, {(row.id, None)})
        for case in (case for case in cases if case not in outcomes.rows):
            outcomes.add(case, False, False, set())

    def _new_rows(self, case: Case) -> list[Row]:
        rows, start = rows_of(case, self.table, self.where, self.table.has_before), case.of.call.started_ms
        if start is None or not self.timings:
            return rows
        column, timing = next(iter(self.timings.items()))
        offset_ms = next(iter(timing.values()))[0].offset_ms
        slack_ms = WIDEST_ZONE_MS / 7
        return [row for row in rows if abs(row.stamps.get(column, 0) - offset_ms - start) <= slack_ms]
