"""Cutting an audit into parts that can be judged apart.

Two runs stay together if any record, present or not, could bear on both. So crediting within a part gives what
crediting across the whole audit would, and the cut does not depend on how many workers there are.
"""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from consequa_x.auditing.case import known_values
from consequa_x.auditing.later_writes import UnplacedWrite, respelt_writes, unplaced_writes
from consequa_x.auditing.plan import PlannedRun
from consequa_x.auditing.reads import SourceRead
from consequa_x.auditing.specs import naming_columns
from consequa_x.records import Payload
from consequa_x.verification.layout import BEFORE, RECORD_DELETED, RECORD_UPDATED
from consequa_x.verification.values import Key, Pattern, Shape

RUNS_PER_PART = 2_000


class Part(msgspec.Struct):
    """Some runs, each with its position in the logs, and every row that can bear on them."""

    reads: dict[str, SourceRead]
    unplaced: dict[str, list[UnplacedWrite]]
    """By source, from all runs: these may have been about any record."""
    runs: dict[int, PlannedRun] = {}
    rows: dict[str, list[Payload]] = {}


def partition(runs: Sequence[PlannedRun], reads: dict[str, SourceRead], rows: dict[str, list[Payload]]) -> list[Part]:
    """The parts of an audit. Rows that bear on no run go to the last."""
    unplaced: dict[str, list[UnplacedWrite]] = {source: [] for source in reads}
    for run in runs:
        for action in run.actions:
            for goal in action.goals:
                unplaced[goal.write.source] += unplaced_writes(run, action, goal) if goal.gaps else ()
    for source, read in reads.items():
        writes = ((run, each, goal) for run in runs for each in run.actions for goal in each.goals)
        on_source = (write for write in writes if write[2].write.source == source)
        unplaced[source] += respelt_writes(on_source, rows.get(source, []), read.layout.equality)
    if len(runs) <= RUNS_PER_PART:
        return [Part(reads, unplaced, dict(enumerate(runs)), rows)]
    groups = _Groups(runs, reads)
    homes = {source: [groups.join_on(source, row) for row in its_rows] for source, its_rows in rows.items()}
    members: dict[int, list[int]] = defaultdict(list)
    for position in range(len(runs)):
        members[groups.leader(position)].append(position)
    parts = [Part(reads, unplaced)]
    part_of: dict[int | None, Part] = {}
    for positions in members.values():
        if len(parts[-1].runs) >= RUNS_PER_PART:
            parts.append(Part(reads, unplaced))
        for position in positions:
            part_of[position] = parts[-1]
            parts[-1].runs[position] = runs[position]
    part_of[None] = parts[-1]
    for source, its_rows in rows.items():
        for home, row in zip(homes[source], its_rows, strict=True):
            part_of[home].rows.setdefault(source, []).append(row)
    return parts


class _Groups:
    """A union-find over runs, joined by the keys of their contracts."""

    def __init__(self, runs: Sequence[PlannedRun], reads: dict[str, SourceRead]) -> None:
        self._parent = list(range(len(runs)))
        self._askers: dict[str, dict[Shape, dict[Key, int]]] = {source: defaultdict(dict) for source in reads}
        goals = [(n, action, goal) for n, run in enumerate(runs) for action in run.actions for goal in action.goals]
        goals = [(n, action, goal) for n, action, goal in goals if action.attempts]
        for position, _, goal in goals:
            equality = reads[goal.write.source].layout.equality
            for values in goal.lookups():
                pattern = Pattern(values, equality)
                asker = self._askers[goal.write.source][pattern.shape].setdefault(pattern.key, position)
                if asker != position:
                    self._join(asker, position)
        # A deleted or renamed record has no row to join the run that made it to the run that did away with it.
        writes = {goal.write for _, _, goal in goals}
        updated = {(w.source, name) for w in writes if w.predicate == RECORD_UPDATED for name in w.expect.places}
        losing_rows = {write.source for write in writes if write.predicate == RECORD_DELETED}
        losing_rows.update(source for source, _ in updated & naming_columns(writes))
        for position, action, goal in goals:
            for values in known_values(action, goal) if goal.write.source in losing_rows else ():
                self.join_on(goal.write.source, values, position)

    def join_on(self, source: str, row: Payload, home: int | None = None) -> int | None:
        """Join all runs that look for this row, and return one of them."""
        for shape, askers in self._askers[source].items():
            asker = askers.get(shape.key(row))
            if home is None:
                home = asker
            elif asker is not None and asker != home:
                self._join(home, asker)
        earlier = row.get(BEFORE)
        return self.join_on(source, row | earlier | {BEFORE: None}, home) if earlier else home

    def leader(self, position: int) -> int:
        parent = self._parent
        while parent[position] != position:
            parent[position] = parent[parent[position]]
            position = parent[position]
        return position

    def _join(self, one: int, other: int) -> None:
        self._parent[self.leader(other)] = self.leader(one)
