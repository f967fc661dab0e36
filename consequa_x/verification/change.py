"""The rules for an action that should update or delete a record.

Every row in scope is sorted by how it stands towards the call, and the verdict follows from the sorted rows. For a
call that closes the tickets of customer 7:

    T1  closed                                      done
    T2  open, and a later call reopened it          superseded
    T3  open, and updated_at is two days later      in doubt
    T4  open                                        wrong

All done is satisfied, and all wrong is violated. A mixture needs `count` to say how many were meant.
"""

import math

from consequa_x.records import Observation
from consequa_x.support.text import counted
from consequa_x.verification.context import Doubt
from consequa_x.verification.coverage import gap_in
from consequa_x.verification.demand import Demand
from consequa_x.verification.layout import ACTOR, IS_GONE, IS_NEW, RECORD_UPDATED
from consequa_x.verification.rows import Row
from consequa_x.verification.values import Difference
from consequa_x.verification.verdict import SATISFIED, VIOLATED, Verdict
from consequa_x.verification.wording import (
    show_differences,
    show_duration,
    show_id,
    show_ids,
    show_spelling,
    show_values,
)


def judge_change(demand: Demand, observation: Observation, rows: list[Row]) -> Verdict:
    verdict = Verdict()
    in_scope = _rows_in_scope(demand, rows, verdict)
    if demand.acknowledged():
        verdict.details["acknowledged"] = True
    is_update = demand.contract.predicate == RECORD_UPDATED
    rules = (_Update if is_update else _Deletion)(demand, observation.source, in_scope, verdict)
    gap = gap_in(observation, demand, rules.holds)
    if gap and not (gap.cause == "stale" and rules.fails_at_once):
        verdict.leave_open(*gap)
    elif faulty := next((row for row in in_scope if row.fault), None):
        verdict.leave_open("malformed", f"record {faulty.id} of {observation.source} {faulty.fault}")
    else:
        rules.conclude()
    if verdict.status == "satisfied" and not is_update and any(IS_GONE in row.values for row in verdict.effects):
        _doubt_absence(demand, observation.source, rows, verdict)
    if verdict.status == "satisfied":
        own = set(verdict.own)
        verdict.targets = [row for row in verdict.effects if row in own]
        verdict.writer_is_known = all(_rules_the_agent_out(row, demand) for row in verdict.effects)
        verdict.left_a_trace = not all(map(demand.is_known_unchanged, verdict.effects))
    else:
        verdict.writer_is_known, verdict.left_a_trace = False, verdict.changed_as_asked
    return verdict


def _doubt_absence(demand: Demand, source: str, rows: list[Row], verdict: Verdict) -> None:
    """A row is also missing from an export that respelt its id, or that was cut."""
    absent = f"{show_ids(verdict.effects)} is no longer in {source}"
    if twin := next((row for row in rows if row.values.get(IS_NEW) and demand.respellings(row)), None):
        verdict.leave_open("spelling", f"{absent}, but the new {show_spelling(twin.id, demand.respellings(twin))}")
    elif demand.layout.seems_cut:
        verdict.leave_open("lost", f"{absent}, but neither are many records that no call named")


def _rows_in_scope(demand: Demand, rows: list[Row], verdict: Verdict) -> list[Row]:
    in_scope, unmoved = [], set(demand.context.unmoved)
    for row in rows:
        own = not demand.is_foreign(row) and demand.link_to(row) is not None
        if demand.where.matches(row.values) or row.id in unmoved:
            in_scope.append(row)
            verdict.own += [row] * own
            if own or demand.has_changed(row):  # Also by someone else, whose edit may have replaced the write.
                verdict.blocks_retry.append(row)
        elif own and demand.respellings(row):
            verdict.blocks_retry.append(row)  # The second look finds it too, and says how it is spelt.
        elif own and _is_misdirected(row, demand):
            detail = f"{show_differences(demand.where.differences(row.values))}, so {show_id(row.id)} is another target"
            verdict.find("WRONG_TARGET", [row], detail)
            verdict.own.append(row)
            verdict.blocks_retry.append(row)
    return in_scope


class _Update:
    def __init__(self, demand: Demand, source: str, in_scope: list[Row], verdict: Verdict) -> None:
        self.demand, self.source, self.verdict = demand, source, verdict
        self.done: list[Row] = []
        self.superseded: list[Row] = []
        self.in_doubt: dict[Row, tuple[Doubt, list[Difference]]] = {}
        self.wrong: dict[Row, list[Difference]] = {}
        self.undone: list[Row] = []
        """Those in doubt or wrong that match `undone_when`."""
        self.gone = [row for row in in_scope if _is_beyond_update(row, demand)]
        present = [row for row in in_scope if not _is_beyond_update(row, demand)]
        if unmoved := set(demand.context.unmoved):  # A row that always had the new name was not the one renamed.
            present = [row for row in present if row.id in unmoved or not demand.is_known_unchanged(row)]
        self.present = [row for row in present if not _made_later(row, demand)] or present
        for row in self.present:
            self._sort(row)
        counted_rows = demand.layout.rows_meant == "counted"
        self.needed = demand.needed if counted_rows else max(len(self.present), 1)
        self.altered = [row for row in self.done if row.before and demand.differences_in(row.as_it_was())]
        self.holds = len(self.done) >= self.needed
        self.fails_at_once = any(row in self.wrong and demand.has_changed(row) for row in self.undone)
        verdict.changed_as_asked = any(map(self._is_seen_to_change, self.done))
        context = demand.context
        wanted = [row for row in self.wrong if row.id in context.rewritten or row.id in context.maybe_rewritten]
        verdict.blocks_retry += [*self.superseded, *self.in_doubt, *wanted]  # A retry would overwrite the later write.

    def _is_seen_to_change(self, row: Row) -> bool:
        if self.demand.shows_another_writer(row):
            return False
        if row.values.get(IS_NEW) is False:
            return bool(self.demand.differences_in(row.as_it_was()))
        return row.updated is not None and self.demand.has_changed(row) and not self.demand.touched_later(row)

    def _sort(self, row: Row) -> None:
        demand, differences = self.demand, self.demand.differences_in(row)
        left, doubt = demand.unexcused(row, differences)
        if demand.is_marked_undone(row):
            if row.id in demand.context.undone and not left:
                self.superseded.append(row)
                return
            self.undone.append(row)
            doubt = doubt or demand.context.maybe_undone.get(row.id) or demand.touched_later(row)
            if not (left or doubt):
                self.wrong[row] = []
                return
        if left:
            self.wrong[row] = left
        elif doubt:
            self.in_doubt[row] = doubt, differences
        else:
            (self.superseded if differences else self.done).append(row)

    def conclude(self) -> None:
        demand, verdict, source, done = self.demand, self.verdict, self.source, self.done
        rows_meant, count = demand.layout.rows_meant, demand.contract.exact_count
        possible = len(done) + len(self.superseded) + len(self.in_doubt)
        if rows_meant == "counted" and count is not None and len(self.altered) > count:
            reason = f"expected {counted(count, 'record')} of {source} to change, found {show_ids(self.altered)}"
            verdict.find("EXCESS_EFFECTS", self.altered, reason)
            verdict.conclude(VIOLATED, reason)
        elif self.wrong and possible and rows_meant == "unstated":
            lacking = f"{show_ids(list(self.wrong))} in {source} does not have the expected values"
            verdict.leave_open("several", f"of {counted(len(self.present), 'record')} in scope, {lacking}")
        elif self.wrong and self.holds and rows_meant == "counted" and self._may_be_bystanders():
            self._conclude_on_bystanders()
        elif self.holds and rows_meant != "counted" and (lost := self._lost()):
            verdict.leave_open("lost", f"{show_ids(lost)} was in scope, and is no longer in {source}")
        elif self.holds:
            verdict.effects = done
            verdict.conclude(SATISFIED, f"{show_ids(done)} in {source} has the expected values")
        elif len(done) + len(self.superseded) >= self.needed:
            verdict.supersede(self.superseded, f"a later write replaced the values of {show_ids(self.superseded)}")
        elif possible >= self.needed:
            self._conclude_in_doubt()
        elif self.wrong:
            self._conclude_wrong()
        else:
            self._conclude_too_few()

    def _lost(self) -> list[Row]:
        """Rows that needed the update and are gone, though no action deleted them."""
        demand, deleted = self.demand, set(self.demand.context.deleted)
        if any(row.values.get(IS_NEW) for row in self.done):  # A record whose id is rewritten leaves under its old one.
            deleted.update(demand.context.unmoved)
        gone = [row for row in self.gone if IS_GONE in row.values and row.id not in deleted]
        return [row for row in gone if row.removed is None and demand.differences_in(row)]

    def _may_be_bystanders(self) -> bool:
        """In a table, a ticket that was closed last year is no proof that this call closed one."""
        demand = self.demand
        return demand.layout.table and not any(demand.has_changed(row) or demand.link_to(row) for row in self.done)

    def _conclude_on_bystanders(self) -> None:
        verdict, left = self.verdict, list(self.wrong)
        reason = f"{show_ids(self.done)} in {self.source} has the expected values, but {show_ids(left)} does not"
        if all(row.values.get(IS_NEW) is False for row in self.present) and not (self.superseded or self.in_doubt):
            verdict.note_differences(left[0], self.wrong[left[0]])
            verdict.conclude(VIOLATED, f"{reason}, and no record changed to them")
        else:
            verdict.leave_open("bystanders", f"{reason}, and nothing shows which the call was about")

    def _conclude_in_doubt(self) -> None:
        row, (doubt, differences) = next(iter(self.in_doubt.items()))
        if undone := [row for row in self.undone if row in self.in_doubt]:
            self.verdict.doubt_undoing(self.in_doubt[undone[0]][0], undone)
        else:
            self.verdict.note_differences(row, differences)
            self.verdict.doubt(doubt, show_differences(differences))

    def _conclude_wrong(self) -> None:
        demand, verdict = self.demand, self.verdict
        row, differences = min(self.wrong.items(), key=lambda each: len(each[1]))
        verdict.note_differences(row, differences)
        written = demand.expected.values.keys() - demand.where.values.keys()
        if self.done or len(differences) < len(written):
            verdict.details["partly"] = True
            # Values that are in place may be a part of the write, unless their rows are known not to have changed.
            verdict.blocks_retry += [each for each in (*self.done, row) if not demand.is_known_unchanged(each)]
        reason = show_differences(differences) or f"{show_id(row.id)} is undone"
        several = f", in {show_ids(list(self.wrong))}" if len(self.present) > 1 else ""
        verdict.conclude(VIOLATED, reason + several)
        if row in verdict.own and differences:
            verdict.find("PARAMETER_MISMATCH", [row], verdict.reason)

    def _conclude_too_few(self) -> None:
        demand, verdict, present = self.demand, self.verdict, self.present
        found = counted(len(present), "record") if present else "no record"
        reason = f"{self.source} has {found} with {show_values(demand.where.values)}"
        if demand.context.erased:
            verdict.supersede([], "a later action deleted or renamed the record")
            verdict.not_found = not (present or self.gone)
        elif demand.context.maybe_erased:
            verdict.doubt(demand.context.maybe_erased, reason)
        elif self.gone:
            verdict.leave_open("absent_anyway", f"{show_ids(self.gone)} has been removed from {self.source}")
        elif demand.layout.rows_meant == "all" and not present:
            verdict.leave_open("none_in_scope", f"{reason}, so there may have been nothing to change")
        else:
            verdict.not_found = not present
            verdict.blocks_retry += self.done
            verdict.conclude(VIOLATED, reason)


class _Deletion:
    fails_at_once = False

    def __init__(self, demand: Demand, source: str, in_scope: list[Row], verdict: Verdict) -> None:
        self.demand, self.source, self.verdict = demand, source, verdict
        self.ends = {row: 0 if IS_GONE in row.values else demand.undone_at(row) for row in in_scope}
        self.removed = [row for row, end in self.ends.items() if end < math.inf]
        self.standing = [row for row, end in self.ends.items() if end == math.inf]
        self.brought_back = set(demand.context.undone)
        self.left = [row for row in self.standing if not self._came_later(row)]
        self.holds = bool(self.removed or demand.context.made_earlier or demand.layout.may_find_none) and not self.left
        verdict.changed_as_asked = any(
            demand.has_changed(row) and not demand.shows_another_writer(row) for row in self.removed
        )

    def conclude(self) -> None:
        demand, verdict, source = self.demand, self.verdict, self.source
        if self.left:
            self._conclude_left()
        elif made := self._made_since():
            verdict.leave_open("made_since", f"{show_ids(made)} was made in {source} after the call, and still stands")
        elif self.removed:
            self._conclude_removed()
        elif self.standing:
            verdict.supersede(self.standing, f"a later write put {show_ids(self.standing)} in its place")
        elif demand.context.made_earlier and not demand.refused():
            verdict.conclude(SATISFIED, f"the record that an earlier call made is not in {source}")
            verdict.not_found = True
        elif demand.layout.may_find_none:
            verdict.conclude(SATISFIED, f"{source} has no record with {show_values(demand.where.values)}")
            verdict.not_found, verdict.details["matched"] = True, []
        else:
            reason = f"{source} has no record with {show_values(demand.where.values)}, and no sign that it ever had"
            verdict.leave_open("never_there" if demand.layout.has_before else "never_seen", reason)

    def _made_since(self) -> list[Row]:
        """Rows that no later call asked for, and that came by the horizon or are all that there is to see."""
        unasked = [row for row in self.standing if row.id not in self.brought_back]
        horizon = -math.inf if self.demand.layout.open_ended else self.demand.horizon_ms
        return [row for row in unasked if (row.committed or 0) <= horizon or not self.removed]

    def _came_later(self, row: Row) -> bool:
        return _made_later(row, self.demand) or row.id in self.brought_back

    def _conclude_left(self) -> None:
        demand, verdict, left = self.demand, self.verdict, self.left
        reason = f"{show_ids(left)} is still in {self.source}"
        doubts = [demand.context.maybe_undone.get(row.id) or self._may_be_restored(row) for row in left]
        undated = not demand.timed and not demand.context.made_earlier
        if all(doubts) and doubts[0]:
            verdict.doubt(doubts[0], reason)
        elif self.removed and undated and all(row.values.get(IS_NEW) for row in left):
            verdict.leave_open("reappeared", f"{show_ids(self.removed)} was removed, but the new {reason}")
        else:
            verdict.blocks_retry += [row for row in self.removed if not demand.is_known_unchanged(row)]
            verdict.conclude(VIOLATED, reason)

    def _may_be_restored(self, row: Row) -> Doubt | None:
        """Only a deletion that leaves its row in place can be taken back by an edit."""
        return self.demand.touched_later(row) if self.demand.layout.soft_deletes else None

    def _conclude_removed(self) -> None:
        demand, verdict, removed = self.demand, self.verdict, self.removed
        deadline = demand.contract.deadline_ms
        late = [row for row in removed if self.ends[row] > deadline + demand.skew_ms and not self._is_linked(row)]
        late = [row for row in late if not self._came_later(row)]
        marked = [row for row in removed if IS_GONE not in row.values]
        if stamped_late := [row for row in late if row.removed is not None]:
            delay = show_duration(self.ends[stamped_late[0]] - deadline)
            verdict.conclude(VIOLATED, f"{show_id(stamped_late[0].id)} was removed {delay} after the deadline")
            verdict.find("LATE_EFFECT", stamped_late, verdict.reason)
            verdict.details["only_late"] = True
        elif differing := next((row for row in marked if demand.differences_in(row)), None):
            self._conclude_differing(differing)
        elif demand.layout.table and demand.refused() and not marked:
            reason = f"the tool refused, yet {show_ids(removed)} is no longer in {self.source}"
            verdict.leave_open("absent_anyway", reason)
            verdict.details["deletes"] = True
        else:
            verdict.effects = removed
            verdict.conclude(SATISFIED, f"{show_ids(removed)} was removed from {self.source}")

    def _conclude_differing(self, row: Row) -> None:
        differences = self.demand.differences_in(row)
        self.verdict.note_differences(row, differences)
        self.verdict.blocks_retry.append(row)
        self.verdict.conclude(VIOLATED, show_differences(differences))

    def _is_linked(self, row: Row) -> bool:
        """With no stated deadline, a linked record counts whenever it came."""
        return self.demand.layout.open_ended and self.demand.link_to(row) is not None


def _rules_the_agent_out(row: Row, demand: Demand) -> bool:
    """Against a call that answered success, a name must be seen to have changed, and not by a later edit.

    So it must for a row that was stamped while a call ran, since the name may be that of the row's maker.
    """
    if demand.layout.table and ACTOR not in row.before and demand.is_stamped_during_a_call(row):
        return False
    if demand.layout.table and demand.acknowledged() and (ACTOR not in row.before or demand.touched_later(row)):
        return False
    return demand.shows_another_writer(row)


def _is_misdirected(row: Row, demand: Demand) -> bool:
    """A linked row outside the scope that has all the other expected values."""
    differing = {difference.field for difference in demand.expected.differences(row.values)}
    return row.id not in demand.context.elsewhere and differing <= demand.where.values.keys()


def _is_beyond_update(row: Row, demand: Demand) -> bool:
    """Gone, or marked removed before the call and left alone since."""
    was_removed = demand.clocked and row.removed is not None and not demand.is_stamped_since(row)
    return IS_GONE in row.values or (demand.layout.table and was_removed)


def _made_later(row: Row, demand: Demand) -> bool:
    """A row that was made once the call was over cannot have been in its scope."""
    if not demand.timed:
        return False
    last = demand.context.attempts[-1] if demand.context.attempts and not demand.lost_an_answer() else None
    return (row.committed or 0) > (last.ended_ms + demand.skew_ms if last and last.ended_ms else demand.horizon_ms)
