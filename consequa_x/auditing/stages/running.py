"""The stages in order, from planned batches to the verdicts of each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from consequa_x.auditing.case import open_cases
from consequa_x.auditing.claims.finder import unread_caution
from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.evidence import decode_judged, judged_again, trace_of
from consequa_x.auditing.notes import AuditNotes
from consequa_x.auditing.reads import Setting
from consequa_x.auditing.sources import InMemorySource
from consequa_x.auditing.sources.reader import SourceReader
from consequa_x.auditing.stages.job import Job
from consequa_x.auditing.stages.joining import join_range, route
from consequa_x.auditing.stages.judging import judge_batch
from consequa_x.auditing.stages.looking import look_again
from consequa_x.auditing.stages.planning import Survey, plan_batch
from consequa_x.auditing.stages.reading import Request, read_source, reader_for
from consequa_x.auditing.typos import PathWatch
from consequa_x.errors import ContractError
from consequa_x.logs import Run
from consequa_x.records import Trace
from consequa_x.records.base import encode
from consequa_x.records.plan import decode_run
from consequa_x.support.parallel import Executor
from consequa_x.support.spill import Slot, Spill
from consequa_x.support.text import counted, suggestion

T = TypeVar("T")

_LONG_AFTER_MS = 10**13
"""The year 2286."""


class Verdicts(NamedTuple):
    """Where those of one batch lie."""

    number: int
    first_run: int
    judged: list[Slot]
    amendments: list[Slot]

    def load(self, spill: Spill, setting: Setting) -> tuple[list[bytes], list[bytes]]:
        """As JSON: the plan of each run, and its verdicts after the second look."""
        plans = spill.get_blobs(f"plans-{self.number}")
        judged = [b""] * len(plans)
        for positions, its in map(spill.get_at, self.judged):
            for at, verdicts in zip((positions - self.first_run).tolist(), its, strict=True):
                judged[at] = verdicts
        by_run = defaultdict(list)
        for amendment in (each for slot in self.amendments for each in spill.get_at(slot)):
            by_run[amendment[0].run - self.first_run].append(amendment)
        for at, amendments in by_run.items():
            run, writes = decode_run(plans[at]), decode_judged(judged[at])
            for (_, action, write), facts, records in amendments:
                case = open_cases(0, run, action, setting)[1][write]
                writes[action][write] = judged_again(case, writes[action][write], facts, records)
            judged[at] = encode(writes)
        return plans, judged


@dataclass(frozen=True)
class Audited:
    """What an audit found. The verdicts are still in its spill."""

    setting: Setting
    batches: list[Verdicts]
    """Those that have an action, in the order of the logs."""
    notes: AuditNotes

    def traces(self, spill: Spill) -> Iterator[Trace]:
        for batch in self.batches:
            for plan, judged in zip(*batch.load(spill, self.setting), strict=True):
                yield trace_of(decode_run(plan), decode_judged(judged), self.setting)


def audit_runs(
    runs: list[Run],
    contracts: Contracts,
    given: "Mapping[str, InMemorySource] | None" = None,
    vouched: Mapping[str, Mapping[str, Any]] | None = None,
) -> list[Trace]:
    """The traces of a few runs, audited in this process."""
    spill = Spill()
    with Executor() as executor:
        surveys = [plan_batch(contracts, spill, 0, runs)]
        return list(audit_planned(surveys, contracts, given or {}, executor, spill, vouched).traces(spill))


def as_settled(contracts: Contracts) -> dict[str, dict[str, Any]]:
    """Vouches that every read is past every deadline."""
    return {name: {"as_of_ms": _LONG_AFTER_MS} for name in contracts.sources}


def audit_planned(
    surveys: Iterable[Survey],
    contracts: Contracts,
    given: "Mapping[str, InMemorySource]",
    executor: Executor,
    spill: Spill,
    vouched: Mapping[str, Mapping[str, Any]] | None = None,
) -> Audited:
    """Judge batches that `plan_batch` has left in `spill`.

    `given` has rows in place of a source's `sql` or `file`, and `vouched` what a recorder says of how they were read.
    """
    if stranger := next((name for name in given if name not in contracts.sources), None):
        raise ContractError(f"The contracts have no source '{stranger}'.{suggestion(stranger, contracts.sources)}")
    survey = Survey(PathWatch(contracts.tools.values()))
    for each in surveys:
        survey.absorb(each)
    cautions = survey.paths.check(survey.uncovered) + _unapplied_times(contracts, survey)
    cautions += unread_caution(survey.unread_messages)
    job = Job(contracts, spill, survey.runs, survey.actions, survey.keys)
    list(executor.map(partial(join_range, job), job.ranges, "Joining"))

    requests = [_request(number, source, contracts, survey) for number, source in enumerate(contracts.sources)]
    # Rows from Python cannot leave this process. With no workers, a file need not be read twice either.
    here = {
        each.source: reader_for(job, each, given.get(each.source))
        for each in requests
        if executor.is_inline or each.source in given
    }
    on_sources = partial(_on_sources, executor, here)
    reads = on_sources(partial(read_source, job), {each.source: each for each in requests}, "Reading sources")
    setting = Setting.of(
        contracts, {name: replace(read, **(vouched or {}).get(name, {})) for name, read in reads.items()}
    )

    [routes] = executor.map(partial(route, job), [len(requests)])
    judged: dict[int, list[Slot]] = defaultdict(list)
    leads: dict[str, list[Slot]] = defaultdict(list)
    judge = partial(judge_batch, job, setting, dict(survey.unplaced))
    for by_home, by_source in executor.map(judge, list(enumerate(routes)), "Judging"):
        for home, slot in by_home.items():
            judged[home].append(slot)
        for source, slot in by_source.items():
            leads[source].append(slot)

    tasks = {each.source: (each, setting.reads[each.source], leads[each.source]) for each in requests}
    looks = on_sources(partial(look_again, job), tasks, "Looking again")
    batches = [
        Verdicts(n, job.first_run[n], slots, [each.amendments[n] for each in looks.values() if n in each.amendments])
        for n, slots in sorted(judged.items())
    ]
    notes = AuditNotes(
        runs=survey.runs_read,
        tools_without_contract=dict(survey.uncovered.most_common()),
        unexplained=[(source, record) for source in sorted(looks) for record in looks[source].unexplained],
        cautions=[doubt for each in looks.values() for doubt in each.doubts] + cautions,
        in_doubt=len(set().union(*(each.in_doubt for each in looks.values()))),
    )
    return Audited(setting, batches, notes)


def _on_sources(
    executor: Executor, here: dict[str, SourceReader], stage: Callable[..., T], tasks: dict[str, Any], description: str
) -> dict[str, T]:
    away = [source for source in tasks if source not in here]
    done = dict(zip(away, executor.map(stage, [tasks[source] for source in away], description), strict=True))
    return {source: stage(task, here[source]) if source in here else done[source] for source, task in tasks.items()}


def _request(number: int, source: str, contracts: Contracts, survey: Survey) -> Request:
    samples = {
        (tool, index): successes
        for (tool, index), successes in survey.samples.items()
        if contracts.tools[tool].writes[index].source == source
    }
    paths = list(survey.key_paths[source])
    lookups, values, named = survey.lookups[source], survey.values[source], survey.call_named[source]
    run_ids = survey.run_ids if contracts.sources[source].per_run else None
    vague, times = survey.vague[source], (survey.span_ms, survey.unsearched_ms)
    return Request(number, source, *times, paths, lookups, values, samples, named, vague, run_ids)


def _unapplied_times(contracts: Contracts, survey: Survey) -> list[str]:
    writes = [write for tool in survey.unclocked_tools for write in contracts.tools[tool].writes]
    stated = {
        "`within`": any(write.within_ms is not None for write in writes),
        "`stays`": any(write.stays_ms for write in writes),
        "`lag`": any(contracts.sources[write.source].lag_ms for write in writes),
    }
    keys = " and ".join(key for key, is_stated in stated.items() if is_stated)
    runs = counted(survey.unclocked_runs, "run")
    return [f"The logs have no clock for {runs}, so {keys} could not be applied."] if keys else []
