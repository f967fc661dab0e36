"""The audit from end to end: plan the runs, read the sources, judge the parts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.judging import judge_part
from consequa_x.auditing.leads import Leads
from consequa_x.auditing.misfits import raise_for_misfits
from consequa_x.auditing.packed import PackedTraces
from consequa_x.auditing.partition import partition
from consequa_x.auditing.plan import PlannedRun
from consequa_x.auditing.planning import Planner
from consequa_x.auditing.reads import SourceRead, read_sources
from consequa_x.auditing.second_look import Doubts, look_again
from consequa_x.auditing.sources import StandIn, Table
from consequa_x.logs import Run
from consequa_x.records import Payload
from consequa_x.support.parallel import map_partitions, workers_for
from consequa_x.support.progress import tracked
from consequa_x.support.text import counted
from consequa_x.verification.layout import ID

_RUNS_PER_WORKER = 5_000


@dataclass(frozen=True)
class AuditNotes:
    """What an audit knows beyond its traces."""

    runs: int
    """All runs read, also those with no action."""
    tools_without_contract: dict[str, int]
    """How often each was called."""
    unexplained: list[tuple[str, Payload]]
    """New records that no action accounts for, each with its source."""
    cautions: list[str] = field(default_factory=list)
    """What may have kept the audit from seeing everything: skipped files, and names that may be misspelt."""
    in_doubt: int = 0
    """Successful actions that are unknown because their source may be cut, stale or the wrong one."""


@dataclass(frozen=True)
class Audited:
    """What an audit found, before it is put into frames."""

    traces: PackedTraces
    """One for each run that has an action, in the order of the logs."""
    notes: AuditNotes


def audit_runs(
    runs: Iterable[Run],
    contracts: Contracts,
    *,
    sources: "Mapping[str, StandIn] | None" = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Audited:
    """Judge every action in `runs`. `sources` gives rows in place of a source's `sql` or `file`."""
    planner = Planner(contracts)
    planned = [plan for run in tracked(runs, "Reading logs") if (plan := planner.plan(run))]
    cautions = planner.paths.check(planner.uncovered)
    cautions += _unapplied_times(contracts, planned)
    reads, tables = read_sources(contracts, planned, planner.span_ms, sources or {})
    lines, unexplained, doubts = judge_runs(planned, contracts, reads, tables, workers, scheduler)
    uncovered = dict(planner.uncovered.most_common())
    notes = AuditNotes(planner.runs, uncovered, unexplained, doubts.messages + cautions, doubts.actions)
    return Audited(PackedTraces(lines), notes)


def judge_runs(
    runs: list[PlannedRun],
    contracts: Contracts,
    reads: dict[str, SourceRead],
    tables: dict[str, Table],
    workers: int | None = None,
    scheduler: str | None = None,
) -> tuple[list[bytes], list[tuple[str, Payload]], Doubts]:
    """The trace of each run, the unexplained records, and the doubts about sources."""
    rows = {source: table.records for source, table in tables.items()}
    raise_for_misfits(contracts, runs, reads, rows)
    parts = partition(runs, reads, rows)
    lines = [b""] * len(runs)
    unexplained, leads = [], {source: Leads() for source in reads}
    workers = workers_for(len(runs), _RUNS_PER_WORKER) if workers is None else workers
    for judged in map_partitions(judge_part, parts, workers=workers, scheduler=scheduler, description="Judging"):
        unexplained += judged.unexplained
        for position, line in judged.traces.items():
            lines[position] = line
        for source, its_leads in judged.leads.items():
            leads[source].absorb(its_leads)
    doubts = look_again(runs, lines, reads, tables, leads)
    unexplained = [(source, row) for source, row in unexplained if row.get(ID) not in leads[source].accounted]
    return lines, sorted(unexplained, key=lambda entry: (entry[0], str(entry[1].get(ID)))), doubts


def _unapplied_times(contracts: Contracts, runs: list[PlannedRun]) -> list[str]:
    unclocked = [run for run in runs if not run.clocked and any(action.attempts for action in run.actions)]
    writes = {goal.write for run in unclocked for action in run.actions for goal in action.goals}
    stated = {
        "`within`": any(write.within_ms is not None for write in writes),
        "`stays`": any(write.stays_ms for write in writes),
        "`lag`": any(contracts.sources[write.source].lag_ms for write in writes),
    }
    keys = " and ".join(key for key, is_stated in stated.items() if is_stated)
    return [f"The logs have no clock for {counted(len(unclocked), 'run')}, so {keys} could not be applied."] * bool(
        keys
    )
