"""Judging one part of an audit: credit its records, ask the engine, and write the traces."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator

import msgspec
from msgspec.structs import replace

from consequa_x.auditing.case import Case
from consequa_x.auditing.goals import assemble, part_ids
from consequa_x.auditing.later_writes import LaterWrites, UnplacedWrite, deleted_later
from consequa_x.auditing.leads import Edited, Leads
from consequa_x.auditing.partition import Part
from consequa_x.auditing.plan import PlannedAction, PlannedRun
from consequa_x.auditing.reads import SourceRead
from consequa_x.auditing.specs import Composite
from consequa_x.auditing.tracing import Judged, attempt_id, make_action, make_trace
from consequa_x.records import Action, Observation, Payload, TimeBase
from consequa_x.records.base import encode, unchecked
from consequa_x.support.collector import collector_paused
from consequa_x.verification.context import AttemptNote, Context
from consequa_x.verification.credit import Credit
from consequa_x.verification.demand import Demand
from consequa_x.verification.engine import decide
from consequa_x.verification.layout import CREATIONS, IS_GONE, IS_NEW, RECORD_DELETED
from consequa_x.verification.ledger import FEW, Ledger, in_order, read_ledger
from consequa_x.verification.rows import Row
from consequa_x.verification.values import Equality, Key, Pattern, Shape
from consequa_x.verification.verdict import Verdict

_make_observation = unchecked(Observation)


class JudgedPart(msgspec.Struct):
    traces: dict[int, bytes]
    """As JSON, by the run's position in the logs."""
    unexplained: list[tuple[str, Payload]]
    """New records that no action accounts for, each with its source."""
    leads: dict[str, Leads]
    """By source."""


@collector_paused()
def judge_part(part: Part) -> JudgedPart:
    """Runs alike in this process, a worker or a cluster."""
    cases: dict[str, list[Case]] = {source: [] for source in part.reads}
    actions = {
        position: [_open_cases(position, run, planned, part.reads, cases) for planned in run.actions]
        for position, run in sorted(part.runs.items())
    }
    judged: dict[str, dict[str, Judged]] = defaultdict(dict)
    unexplained, leads = [], {source: Leads() for source in part.reads}
    for source, read in part.reads.items():
        ledger = read_ledger(part.rows.get(source, []), read.layout)
        for case, observation, verdict in _judge_source(
            read, cases[source], ledger, part.unplaced[source], leads[source]
        ):
            receipt = verdict.receipt(case.demand, observation)
            judged[case.run.trace_id][case.demand.contract.contract_id] = observation, receipt
            leads[source].note(case, verdict, receipt)
        accounted = leads[source].accounted
        strays = [row for row in ledger.rows if row.id not in accounted and _is_unexplained(row, read)]
        unexplained += [(source, row.values) for row in strays]
    traces = {}
    for position, run in part.runs.items():
        trace = make_trace(run, actions[position], judged[run.trace_id])
        traces[position] = encode(trace)
        for receipt in trace.verifications if any(len(each.goals) > 1 for each in run.actions) else ():
            for its_leads in leads.values() if receipt.status != "violated" else ():
                its_leads.drop(position, receipt.action_id)
    return JudgedPart(traces, unexplained, leads)


def _open_cases(
    position: int, run: PlannedRun, planned: PlannedAction, reads: dict[str, SourceRead], cases: dict[str, list[Case]]
) -> Action:
    watermarks = [reads[goal.write.source].watermark_ms if run.clocked else len(run.times) for goal in planned.goals]
    contract_id = planned.contract_id or planned.action_id
    started_ms = run.start(planned.attempts[-1].step if planned.attempts else 0)
    contracts = [
        goal.contract(part_id, goal.write.deadline_after(started_ms), goal.write.stays_ms)
        if run.clocked
        else goal.contract(part_id, watermark, 0)
        for goal, part_id, watermark in zip(planned.goals, part_ids(planned.tool, contract_id), watermarks, strict=True)
    ]
    action = make_action(run, planned, assemble(planned.tool.outcome, contract_id, iter(contracts)))
    if not planned.attempts:
        return action
    attempts = tuple(
        [
            AttemptNote(
                attempt_id(planned, n), run.start(each.step), each.status, run.end(each.step) if each.status else None
            )
            for n, each in enumerate(planned.attempts, 1)
        ]
    )
    time_base = TimeBase.UNIX_MS if run.clocked else TimeBase.STEPS
    for goal, contract, watermark in zip(planned.goals, contracts, watermarks, strict=True):
        links = tuple(goal.links if len(goal.links) < 2 else {encode(link): link for link in goal.links}.values())
        if goal.write.links_by_id:
            context = Context(time_base=time_base, attempts=attempts, id_links=links)
        else:
            context = Context(time_base=time_base, attempts=attempts, key_links=links)
        if len(attempts) > 1:
            context = replace(context, differing_arguments=planned.differing_arguments)
        if any(value is not goal.expected[field] for field, value in goal.where.items()):
            context = replace(context, where=goal.where)
        demand = Demand(action, contract, reads[goal.write.source].write_layouts[goal.write], context)
        cases[goal.write.source].append(Case(position, run, planned, goal, demand, watermark))
    return action


def _judge_source(
    read: SourceRead, cases: list[Case], ledger: Ledger, unplaced: list[UnplacedWrite], leads: Leads
) -> Iterator[tuple[Case, Observation, Verdict]]:
    cases.sort(key=lambda case: case.demand.action.registered_at_ms if case.run.clocked else 0)
    sound = [case for case in cases if not case.goal.gaps]
    _date_shared_keys(sound)
    vague = {
        case.demand: Pattern(case.goal.known, read.layout.equality) if case.goal.is_placed else None
        for case in cases
        if case.goal.gaps and case.goal.write.predicate in CREATIONS
    }
    credit = Credit([case.demand for case in sound], ledger, vague, deleted_later(sound, read.layout.equality))
    rows_of = [(case, _rows_for(case, credit, ledger)) for case in cases]
    _keep_whole_repeats(sound, read.layout.equality)
    later_writes = LaterWrites(rows_of, unplaced, read.layout.equality)
    leads.made.update(row.id for row in credit.owners)
    leads.accounted |= leads.made
    leads.edited = [
        Edited(row.values, later_writes.by_row[row.id])
        for row in ledger.rows
        if row.id in later_writes.by_row and row not in credit.owners and IS_GONE not in row.values
    ]
    for case, rows in rows_of:
        if case.goal.gaps:
            links = (Pattern(link, read.layout.equality) for link in case.goal.links)
            rows = [row for link in links for row in ledger.where(link).rows[:FEW]]
            leads.accounted.update(row.id for row in rows)
        else:
            later_writes.inform(case, rows)
        observation = _observation(case, read, rows)
        yield case, observation, decide(case.demand, observation, rows)


def _rows_for(case: Case, credit: Credit, ledger: Ledger) -> list[Row]:
    demand, goal = case.demand, case.goal
    if goal.write.predicate in CREATIONS:
        return [] if goal.gaps else credit.share_of(demand)
    if not goal.is_placed:
        return []
    rows = demand.rows_in_reach(ledger) if goal.gaps else credit.share_of(demand)
    if not (moved := _rows_out_of_scope(case, ledger, any(map(case.is_about, rows)))):
        return rows
    left_scope = tuple(field for field in goal.where if field not in goal.write.expect.places)
    demand.context = replace(demand.context, unmoved=tuple(row.id for row in moved), left_scope=left_scope)
    return in_order(list(dict.fromkeys(rows + moved)))


def _rows_out_of_scope(case: Case, ledger: Ledger, found_some: bool) -> list[Row]:
    """A write may change a column of its own `where`. Its rows are then known by their id, or by what they were."""
    demand, goal, equality = case.demand, case.goal, case.demand.layout.equality
    given = Pattern(goal.former, equality) if goal.former else demand.where
    rows = list(ledger.where(given).rows) if goal.former else []
    if goal.write.id_columns and not (found_some or rows):
        by_id = ledger.where(Pattern(goal.by_id, equality)).rows
        rows += [row for row in by_id if row.values.get(IS_NEW) is not False or row.before.keys() & goal.where.keys()]
    if demand.layout.has_before and not rows:
        written = Pattern({field: goal.expected[field] for field in goal.write.expect.places}, equality)
        deletes = goal.write.predicate == RECORD_DELETED
        # Beside rows that are still in scope, one that left it without the write was never this call's.
        rows += [
            row
            for row in ledger.formerly(given)
            if not found_some or (demand.undone_at(row) < math.inf if deletes else written.matches(row.values))
        ]
    return rows


def _keep_whole_repeats(cases: list[Case], equality: Equality) -> None:
    """An action with parts repeats another only if all its parts do."""
    first_with: dict[Hashable, PlannedAction] = {}
    for case in cases:
        if isinstance(outcome := case.planned.tool.outcome, Composite) and outcome.predicate == "all_of":
            whole = tuple(Pattern(goal.expected, equality).identity for goal in case.planned.goals)
            if first_with.setdefault(whole, case.planned) is case.planned and case.demand.context.repeats:
                case.demand.context = replace(case.demand.context, repeats=None)


def _observation(case: Case, read: SourceRead, rows: list[Row]) -> Observation:
    return _make_observation(
        observation_id=f"{case.demand.contract.contract_id}:{read.label}",
        source=read.name,
        observed_at_ms=max(case.watermark_ms, case.run.end(case.planned.attempts[-1].step)),
        as_of_ms=case.watermark_ms,
        scope=case.demand.where.values | read.scope,
        records=tuple([row.values for row in rows]),
        complete=read.complete and not case.goal.gaps,
        available=read.available,
    )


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
                demand.context = replace(demand.context, key_since_ms=since)


def _is_unexplained(row: Row, read: SourceRead) -> bool:
    if IS_NEW in row.values:
        return bool(row.values[IS_NEW])
    if read.span_ms is None or row.committed is None or row.actor not in read.layout.own_actors:
        return False
    return read.span_ms[0] <= row.committed <= read.span_ms[1]
