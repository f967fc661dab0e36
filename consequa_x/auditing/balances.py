"""Which calls moved a balance, from how far it moved.

    deposit 11   success        1000 before, 1081 after: 26 short
    deposit 26   success        Only the loss of this call explains that, so it is lost and the others hold.
    deposit 70   success        With a fourth call of 26, or two of 13, all would be unknown.

A call that answered success should count once, a refused one not at all, and one with an unknown outcome either way.
If no such count gives the change, one fault is looked for. It is believed only if no other call's fault, and no two
faults, give the same change. With a history, each call first takes the step that was made while it ran.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise, product
from typing import Any, NamedTuple

from consequa_x.auditing.case import Case
from consequa_x.auditing.later_writes import UnplacedWrite
from consequa_x.auditing.templates import UNNAMED
from consequa_x.records import Payload
from consequa_x.verification.context import Step
from consequa_x.verification.layout import ACTOR, IS_NEW, RECORD_DELETED, UPDATED
from consequa_x.verification.rows import Row
from consequa_x.verification.values import ADDS, loose_key

_MOST_OPEN = 10
"""Calls with an unknown outcome on one record. With more, nearly any change can be explained."""
_UNIT = 10**6
"""Amounts are reckoned as whole millionths."""
_SECOND_MS = 999


class _Entry(NamedTuple):
    """One action's part in a balance."""

    case: Case
    amount: int
    fine: tuple[int, ...]
    """How often it may count with nothing wrong."""

    @classmethod
    def of(cls, case: Case, column: str) -> "_Entry":
        action, last = case.planned, case.planned.attempts[-1]
        is_read = not case.run.clocked or case.read.as_of_ms >= last.start + (case.terms.within_ms or 0)
        is_read = is_read or (case.terms.within_ms is None and case.read.as_of_ms >= last.end)
        fine = (1,) if action.succeeded and is_read else (0,) if action.refused and not action.composite else (0, 1)
        return cls(case, _units(case.write.expected[column][ADDS]) or 0, fine)

    def faults(self, likely: bool) -> list[int]:
        """The counts that would be a fault. A lost call and a retry that counts again are the usual ones."""
        sent = self.case.demand.sent()
        if likely:
            return [*([0] if self.fine == (1,) else []), *range(2, sent + 1)]
        return [] if sent > 1 else [sent + 1]


class _Move(NamedTuple):
    """One version's change to the column."""

    at: int
    amount: int
    is_foreign: bool
    is_own: bool


def note_steps(
    rows_of: list[tuple[Case, list[Row]]], unplaced: list[UnplacedWrite], versions: dict[str, list[Payload]]
) -> None:
    """Give each relative write its `Step` on each of its rows."""
    entries: dict[tuple[Row, str], list[_Entry]] = defaultdict(list)
    for case, rows in rows_of:
        if case.terms.relative and not case.write.lacking:
            [column] = case.terms.written
            for row in filter(case.is_about, rows):
                entries[row, column].append(_Entry.of(case, column))
    if not entries:
        return
    made: dict[str, list[Payload]] = defaultdict(list)
    disturbed = {(None, write.field) for write in unplaced}
    for case, rows in rows_of:
        for row in rows if not case.planned.refused and case.terms.predicate != RECORD_DELETED else ():
            if case.creates:
                made[row.id] += [case.write.known] * (
                    case.is_about(row) and row.id not in case.demand.context.elsewhere
                )
            elif case.is_about(row) and (case.write.lacking or not case.terms.relative):
                disturbed.update((row.id, column) for column in case.terms.written)  # type: ignore[misc]
    steps: dict[Case, dict[str, Step]] = defaultdict(dict)
    for (row, column), its in entries.items():
        read = its[0].case.read
        is_disturbed = not disturbed.isdisjoint(product((row.id, None), (column, UNNAMED)))
        has_times = all(each.case.run.clocked for each in its)
        if has_times and row.id in versions and column in (read.versioned or ()):
            found = _by_history(its, versions[row.id], column, is_disturbed)
        else:
            change = _change_since_before(row, column, made[row.id])
            found = _reckon(its, change, is_disturbed or not read.only_writer)
        for case, step in found:
            steps[case][row.id] = step
    for case, by_row in steps.items():
        case.learn(steps=by_row)


def _units(value: Any) -> int | None:
    number = loose_key(value)
    return round(Decimal(repr(number)) * _UNIT) if isinstance(number, int | float) else 0 if number is None else None


def _change_since_before(row: Row, column: str, creations: list[Payload]) -> int | None:
    """A record that the runs made starts from what its call asked for."""
    if row.values.get(IS_NEW) is False:
        earlier = _units(row.as_it_was().values.get(column))
    else:
        earlier = _units(creations[0][column]) if len(creations) == 1 and column in creations[0] else None
    now = _units(row.values.get(column))
    return None if earlier is None or now is None else now - earlier


def _reckon(entries: list[_Entry], change: int | None, others_write: bool) -> Iterator[tuple[Case, Step]]:
    asked = sum(each.amount for each in entries if each.case.planned.succeeded)
    sent = [each for each in entries if each.fine != (0,)]
    times = {} if change is None else _counts(entries, change, others_write)
    if len(sent) == 1 and change and not times and not others_write and sent[0].amount:
        count, rest = divmod(change, sent[0].amount)
        times = {sent[0].case: count} if count > 1 and not rest else {}
    for each in entries:
        is_alone = len(sent) == 1 and sent[0] is each
        moved = None if change is None else change / _UNIT
        yield each.case, Step(times.get(each.case), moved, asked / _UNIT, others_write, is_alone)


def _counts(entries: list[_Entry], change: int, others_write: bool) -> dict[Case, int]:
    """How often each action counts, for those of which the change leaves no doubt."""
    still = {each.case: each.fine[-1] for each in entries if not each.amount}
    entries = [each for each in entries if each.amount]
    open_ones = [each for each in entries if len(each.fine) > 1]
    if len(open_ones) > _MOST_OPEN:
        return still
    sure = {each.case: each.fine[0] for each in entries if len(each.fine) == 1}
    gap = change - sum(each.amount * each.fine[0] for each in entries)
    ways: dict[int, list[tuple[int, ...]]] = defaultdict(list)
    for counts in product((0, 1), repeat=len(open_ones)):
        ways[sum(each.amount * count for each, count in zip(open_ones, counts, strict=True))].append(counts)

    def with_fault(likely: bool) -> list[tuple[_Entry, int, tuple[int, ...]]]:
        """Each fault that gives the change, with the counts of the open calls that go with it."""
        return [
            (each, count, counts)
            for each in entries
            for count in each.faults(likely)
            for counts in ways.get(gap - each.amount * (count - each.fine[0]), ())
            if len(each.fine) == 1 or not counts[open_ones.index(each)]
        ]

    def agreed(possible: list[tuple[int, ...]]) -> dict[Case, int]:
        columns = zip(open_ones, zip(*possible, strict=True), strict=True)
        return {each.case: counts[0] for each, counts in columns if len(set(counts)) == 1}

    faults = with_fault(likely=True)
    if gap in ways:
        # A call that timed out may have landed in place of an equal one that was lost, or of someone else's write.
        rivals = [(each.case, counts) for each, _, counts in faults if each.fine == (1,)]
        doubted, decided = dict(rivals), agreed(ways[gap] + [counts for _, counts in rivals])
        decided = {case: count for case, count in decided.items() if count or not others_write}
        return still | {case: count for case, count in sure.items() if case not in doubted} | decided
    faults = [] if others_write else faults or with_fault(likely=False)
    if len({(each.case, count) for each, count, _ in faults}) != 1:
        return still
    culprit, count, _ = faults[0]
    if _two_faults_do_too([each for each in entries if each is not culprit], gap, list(ways)):
        return still
    return still | sure | agreed([counts for _, _, counts in faults]) | {culprit.case: count}


def _two_faults_do_too(entries: list[_Entry], gap: int, sums: list[int]) -> bool:
    shifts = Counter(each.amount * (count - each.fine[0]) for each in entries for count in each.faults(likely=True))
    return any(shifts[rest] > (rest == shift) for total in sums for shift in shifts for rest in [gap - total - shift])


def _by_history(
    entries: list[_Entry], versions: list[Payload], column: str, is_disturbed: bool
) -> Iterator[tuple[Case, Step]]:
    read, levels = entries[0].case.read, [_units(each.get(column)) for each in versions]
    if None in levels:
        yield from _reckon(entries, None, True)
        return
    own = read.layout.own_actors
    moves = [
        _Move(version[UPDATED], (now or 0) - (earlier or 0), bool(own and actor and actor not in own), actor in own)
        for version, (earlier, now) in zip(versions[1:], pairwise(levels), strict=True)
        for actor in [version.get(ACTOR)]
        if now != earlier
    ]
    moves = [move for move in moves if not move.is_foreign]
    taken = _taken_while_running(entries, moves)
    credited = {index for its in taken.values() for index in its}
    left = [move for index, move in enumerate(moves) if index not in credited]
    waiting = [each for each in entries if each.case not in taken]
    times = [move.at for move in left]
    wanted = {each.amount for each in waiting if each.fine != (0,)}
    for each in entries:
        if each.case in taken:
            start, end = _window(each.case)
            again = [m for m in left[bisect_left(times, start) : bisect_right(times, end)] if m.amount == each.amount]
            spare = 0 if each.amount in wanted else max(each.case.demand.sent() - len(taken[each.case]), 0)
            count = len(taken[each.case]) + min(len(again), spare)
            is_sure = read.only_writer or all(moves[index].is_own for index in taken[each.case])
            yield each.case, Step(count, each.amount * count / _UNIT, each.amount / _UNIT, not is_sure, True)
    for group, start, end in _overlapping(waiting):
        its = left[bisect_left(times, start) : bisect_right(times, end)]
        others_write = bool(its) and (is_disturbed or not (read.only_writer or all(move.is_own for move in its)))
        later = {move.amount for move in left[bisect_right(times, end) :]}
        if not its and versions[0][UPDATED] >= start:  # The first version may hold the call's step.
            yield from _reckon(group, None, True)
            continue
        if its:
            found = list(_reckon(group, sum(move.amount for move in its), others_write))
        else:  # With no version at all, no two calls can have cancelled out.
            found = [(each.case, Step(int(not each.amount), 0, each.amount / _UNIT, False, True)) for each in group]
        for each, (case, step) in zip(group, found, strict=True):
            if step.times == 0 and each.amount in later:  # It may have landed late.
                case.learn(retry_bar="edited_since")
            yield case, step


def _taken_while_running(entries: list[_Entry], moves: list[_Move]) -> dict[Case, list[int]]:
    """The moves that were made during one call of their amount. Equal calls that ran together need one each."""
    by_amount: dict[int, list[int]] = defaultdict(list)
    for index, move in enumerate(moves):
        by_amount[move.amount].append(index)
    during: dict[Case, dict[int, None]] = defaultdict(dict)
    for each in entries:
        skew_ms, alike = each.case.demand.skew_ms, by_amount[each.amount]
        for attempt in each.case.planned.attempts if each.fine != (0,) else ():
            first = bisect_left(alike, attempt.start - skew_ms - _SECOND_MS, key=lambda index: moves[index].at)
            last = bisect_right(alike, attempt.end + skew_ms, key=lambda index: moves[index].at)
            during[each.case] |= dict.fromkeys(alike[first:last])
    claims = Counter(index for its in during.values() for index in its)
    return {case: list(its) for case, its in during.items() if its and all(claims[index] == 1 for index in its)}


def _window(case: Case) -> tuple[int, int]:
    demand, last = case.demand, case.planned.attempts[-1]
    return case.planned.start - demand.skew_ms - _SECOND_MS, max(demand.contract.deadline_ms, last.end) + demand.skew_ms


def _overlapping(entries: list[_Entry]) -> list[tuple[list[_Entry], int, int]]:
    """The calls whose times to land run into each other, with the start and end of those."""
    groups: list[tuple[list[_Entry], int, int]] = []
    for each in sorted(entries, key=lambda each: each.case.planned.start):
        start, end = _window(each.case)
        group, first, last = groups.pop() if groups and start <= groups[-1][2] else ([], start, end)
        group.append(each)
        groups.append((group, first, max(last, end)))
    return groups
