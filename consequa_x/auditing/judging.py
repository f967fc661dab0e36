"""Judging actions that may bear on each other: share out their rows, gather the facts, and ask the rules.

1. Each record is credited to at most one creation (verification.credit).
2. Each write is noted against its rows, so that others learn who changed them later (later_writes).
3. Calls that add to one balance are reckoned together (balances).
4. The rules decide each write, on the record as it then stood if the source has a history (versions).
5. A verdict that rests on a record not being there is marked for a second look.
"""

import math
from collections.abc import Hashable, Iterable, Iterator

import msgspec

from consequa_x.auditing.accounting import Accounts, note_unasked_columns
from consequa_x.auditing.balances import note_steps
from consequa_x.auditing.case import Case, open_cases
from consequa_x.auditing.evidence import Judged
from consequa_x.auditing.later_writes import LaterWrites, UnplacedWrite, deleted_later, spelt_alike
from consequa_x.auditing.reads import Setting, SourceRead
from consequa_x.auditing.second_look.leads import Edited, Leads
from consequa_x.auditing.second_look.retries import bar_retries
from consequa_x.auditing.versions import Histories
from consequa_x.records import Action, Observation, OutcomeContract, Payload
from consequa_x.records.plan import PlannedAction, PlannedRun
from consequa_x.verification.combination import combine
from consequa_x.verification.contracts import contract_parts, leaves_of
from consequa_x.verification.credit import Credit
from consequa_x.verification.engine import decide
from consequa_x.verification.layout import IS_GONE, IS_NEW, RECORD_DELETED
from consequa_x.verification.row_index import FEW, RowIndex, in_order, index_rows
from consequa_x.verification.rows import Row
from consequa_x.verification.values import Equality, Key, Pattern, Shape
from consequa_x.verification.verdict import Verdict
from consequa_x.verification.wording import show_id


class Rows(msgspec.Struct):
    """What one source has for some actions."""

    records: list[Payload] = []
    unplaced: list[UnplacedWrite] = []
    """From all runs, since these may have been about any record."""


def judge_actions(
    actions: Iterable[tuple[int, PlannedRun, int]], rows: dict[str, Rows], setting: Setting, leads: dict[str, Leads]
) -> list[list[Judged]]:
    """The writes of each action, which is given by its run's position, the run and its index there."""
    opened = [open_cases(position, run, index, setting) for position, run, index in actions]
    by_source: dict[str, list[Case]] = {source: [] for source in setting.reads}
    for _, cases in opened:
        for case in cases:
            by_source[case.read.name].append(case)
    decided: dict[Case, tuple[Observation, Verdict]] = {}
    for source, cases in by_source.items():
        if cases:
            decided |= _decide_on(setting.reads[source], cases, rows[source], leads[source])
    _note_repeats_among_alternatives(opened, decided)
    return [_concluded(action, cases, decided, leads) for action, cases in opened]


def _decide_on(
    read: SourceRead, cases: list[Case], given: Rows, leads: Leads
) -> dict[Case, tuple[Observation, Verdict]]:
    histories, equality = Histories(given.records, read.layout), read.layout.equality
    row_index = index_rows(histories.records, read.layout)
    cases.sort(key=lambda case: case.planned.start if case.run.clocked else 0)
    sound = [case for case in cases if not case.write.lacking]
    _date_shared_keys(sound)
    rows_of, made = _share_out(cases, row_index, histories)
    twins = _respelt_twins(sound, row_index) if read.layout.has_before else {}
    _keep_whole_repeats(sound, equality)
    later_writes, accounts = LaterWrites(rows_of, given.unplaced, row_index, equality), Accounts(made)
    note_steps(rows_of, given.unplaced, histories.versions)
    note_unasked_columns(rows_of)
    leads.made += made
    decided = {}
    for case, in_scope in rows_of:
        if case.write.lacking:
            rows = [row for link in case.write.links for row in row_index.where(Pattern(link, equality)).rows[:FEW]]
        else:
            later_writes.inform(case, in_scope, histories.settled.get(case, ()))
            rows = list(dict.fromkeys(in_scope + twins[case])) if case in twins else in_scope
        if read.agents_until_ms and any(map(case.demand.touched_later, rows)):
            case.learn(agents_until_ms=read.agents_until_ms)
        observation = case.observation([row.values for row in rows])
        verdict = decide(case.demand, observation, rows)
        accounts.note(case, rows if case.creates else in_scope + rows, verdict)
        leads.note(case, verdict)
        decided[case] = observation, verdict
    bar_retries({case: verdict for case, (_, verdict) in decided.items()})
    for row in row_index.rows:
        askers = later_writes.by_row.get(row.id, {})
        if askers and not (row.id in made or IS_GONE in row.values):
            leads.changed.append(row.id)
            if not read.renamed.isdisjoint(askers):
                leads.edited.append(Edited(row.values, askers))
    leads.unexplained += accounts.left_among(read.watch.changes(given.records))
    return decided


def _share_out(
    cases: list[Case], row_index: RowIndex, histories: Histories
) -> tuple[list[tuple[Case, list[Row]]], set[str]]:
    """The rows of each case, and the ids of those that some creation is credited with."""
    layout = cases[0].read.layout
    sound = [case for case in cases if not case.write.lacking]
    vague = {
        case.demand: Pattern(case.write.known, layout.equality) if case.write.is_placed else None
        for case in cases
        if case.write.lacking and case.creates
    }
    needing_none = list(deleted_later(sound, layout.equality))
    if not histories.versions:
        of_changes = of_creations = Credit([case.demand for case in sound], row_index, vague, needing_none)
    else:
        creations = [case for case in sound if case.creates]
        deletions = [case for case in sound if case.terms.predicate == RECORD_DELETED]
        as_made = index_rows(histories.as_made(creations, deletions), layout)
        of_creations = Credit([case.demand for case in creations], as_made, vague, needing_none)
        of_changes = Credit([case.demand for case in sound if not case.creates], row_index)
    rows_of = [(case, _rows_for(case, of_creations if case.creates else of_changes, row_index)) for case in cases]
    for number, (case, rows) in enumerate(rows_of) if histories.versions else ():
        if not case.creates and histories.covers(case):
            rows_of[number] = case, in_order(histories.rows_for(case, rows))
    return rows_of, {row.id for row in of_creations.owners}


def _concluded(
    action: Action, cases: list[Case], decided: dict[Case, tuple[Observation, Verdict]], leads: dict[str, Leads]
) -> list[Judged]:
    receipts = {case: decided[case][1].receipt(case.demand, decided[case][0]) for case in cases}
    whole = combine(action.contract, {receipt.contract_id: receipt for receipt in receipts.values()})
    for case in cases:
        verdict = decided[case][1]
        # An action that holds by another of its parts needs no second look at those that fail.
        if verdict.status != "violated" or (whole and whole.status == "violated"):
            leads[case.read.name].suspect(case, verdict)
    return [Judged(list(decided[case][0]._records), receipt) for case, receipt in receipts.items()]


def _rows_for(case: Case, credit: Credit, row_index: RowIndex) -> list[Row]:
    demand, write = case.demand, case.write
    if case.creates:
        return [] if write.lacking else credit.share_of(demand)
    if not write.is_placed:
        return []
    rows = demand.rows_in_reach(row_index) if write.lacking else credit.share_of(demand)
    if not (moved := _rows_out_of_scope(case, row_index, any(map(case.is_about, rows)))):
        return rows
    left_scope = tuple(field for field in write.where if field not in case.terms.written)
    case.learn(unmoved=tuple(row.id for row in moved), left_scope=left_scope)
    return in_order(list(dict.fromkeys(rows + moved)))


def _rows_out_of_scope(case: Case, row_index: RowIndex, found_some: bool) -> list[Row]:
    """A write may change a column of its own `where`. Its rows are then known by their id, or by what they were."""
    demand, write, equality = case.demand, case.write, case.demand.layout.equality
    given = Pattern(write.former, equality) if write.former else demand.where
    rows = list(row_index.where(given).rows) if write.former else []
    if write.by_id and not (found_some or rows):
        by_id = row_index.where(Pattern(write.by_id, equality)).rows
        rows += [row for row in by_id if row.values.get(IS_NEW) is not False or row.before.keys() & write.where.keys()]
    if demand.layout.has_before and not rows:
        written = Pattern({field: write.expected[field] for field in case.terms.written}, equality)
        deletes = case.terms.predicate == RECORD_DELETED
        # Beside rows that are still in scope, one that left it without the write was never this call's.
        rows += [
            row
            for row in row_index.formerly(given)
            if not found_some or (demand.undone_at(row) < math.inf if deletes else written.matches(row.values))
        ]
    return rows


def _respelt_twins(cases: list[Case], row_index: RowIndex) -> dict[Case, list[Row]]:
    """For each deletion, the new rows that may be its own under another spelling: 007 is gone, and 7 has come."""
    deletions = [case for case in cases if case.terms.predicate == RECORD_DELETED]
    new = [row for row in row_index.rows if row.values.get(IS_NEW)] if deletions else []
    return {
        case: its for case, alike in spelt_alike(deletions, new) if (its := [*filter(case.demand.respellings, alike)])
    }


def _keep_whole_repeats(cases: list[Case], equality: Equality) -> None:
    """An action with parts repeats another only if all its parts do."""
    first_with: dict[Hashable, PlannedAction] = {}
    for case in cases:
        if case.demand.action.contract.predicate == "all_of":
            whole = tuple(Pattern(write.expected, equality).identity for write in case.planned.writes)
            if first_with.setdefault(whole, case.planned) is case.planned and case.demand.context.repeats:
                case.learn(repeats=None)


def _note_repeats_among_alternatives(
    opened: list[tuple[Action, list[Case]]], decided: dict[Case, tuple[Observation, Verdict]]
) -> None:
    """A payment by wire repeats an equal one by ACH, where `any_of` allows either."""
    first_made: dict[Hashable, tuple[str, str]] = {}
    choices = [choice for action, cases in opened if len(cases) > 1 for choice in _choices(action.contract, cases)]
    for choice in sorted(choices, key=lambda cases: cases[0].planned.start if cases[0].run.clocked else 0):
        purpose = tuple((case.read.name, case.demand.expected.identity) for case in choice)
        made = {
            (case.read.name, row.id): case
            for case in choice
            if case.creates and decided[case][1].status == "satisfied"
            for row in decided[case][1].effects
            if case.demand.undone_at(row) == math.inf and not case.demand.is_foreign(row)
        }
        if not made or (first := first_made.setdefault(purpose, next(iter(made)))) in made:
            continue
        for case in made.values():
            if not case.demand.context.repeats:
                case.learn(repeats=f"{show_id(first[1])} in {first[0]}")
                observation = decided[case][0]
                rows = index_rows(list(observation._records), case.demand.layout).rows
                decided[case] = observation, decide(case.demand, observation, rows)


def _choices(contract: OutcomeContract, cases: list[Case]) -> Iterator[list[Case]]:
    """The cases of each `any_of`."""
    if contract.predicate == "any_of":
        names = {leaf.contract_id for leaf in leaves_of(contract)}
        yield [case for case in cases if case.demand.contract.contract_id in names]
    elif contract.predicate == "all_of":
        for part in contract_parts(contract):
            yield from _choices(part, cases)


def _date_shared_keys(cases: list[Case]) -> None:
    """Actions with one key share their record, however long ago the first of them made it."""
    first_use: dict[tuple[Shape, Key], int] = {}
    for case in cases:
        demand = case.demand
        if demand.context.key_links and case.run.clocked:
            registered = demand.action.registered_at_ms
            keys = ((shape, key) for (_, shape), keys in demand.links.items() for key in keys)
            since = min([first_use.setdefault(key, registered) for key in keys])
            if since < registered:
                case.learn(key_since_ms=since)
