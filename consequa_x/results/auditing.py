"""`audit`: logs and contracts in, a result out."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar, cast

from consequa_x.auditing.contracts import ContractsInput, load_contracts
from consequa_x.auditing.portable import portable
from consequa_x.logs import Run, runs_in
from consequa_x.logs.batches import map_runs, size_of
from consequa_x.records import Trace
from consequa_x.results.workplace import BYTES_PER_WORKER, workplace
from consequa_x.support.files import StrPath
from consequa_x.support.parallel import Executor
from consequa_x.transcripts import Transcripts, keeping

if TYPE_CHECKING:
    from consequa_x.auditing.sources import InMemorySource
    from consequa_x.results.result import AuditResult

T = TypeVar("T")

RUNS_PER_BATCH = 4_000
"""Of runs that are given in memory."""

Logs = StrPath | Iterable[StrPath | Run | Trace | Mapping[str, object]]


def audit(
    logs: Logs,
    contracts: ContractsInput,
    *,
    sources: "Mapping[str, InMemorySource] | None" = None,
    log_format: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    scratch: StrPath | None = None,
) -> "AuditResult":
    """Check every action in agent logs against the systems of record that `contracts` names.

    `logs` are files or folders, or logs that are already in memory. `sources` gives a DataFrame, rows, or a
    function that returns rows, in place of a source's `sql` or `file`. `workers` is chosen by the input's size.
    A large audit keeps its working files under `scratch`, by default the system's temporary folder.
    """
    with auditing(logs, contracts, sources or {}, log_format, workers, scheduler, scratch) as (result, _):
        return result


@contextmanager
def auditing(
    logs: Logs,
    contracts: ContractsInput,
    sources: "Mapping[str, InMemorySource]",
    log_format: str | None,
    workers: int | None,
    scheduler: str | None,
    scratch: StrPath | None,
) -> Iterator[tuple["AuditResult", Executor]]:
    """`audit`, with its workers still there to write the result."""
    checked = load_contracts(contracts)
    given = [logs] if isinstance(logs, str | os.PathLike | Run | Trace | Mapping) else list(logs)
    paths = [each for each in given if isinstance(each, str | os.PathLike)]
    if paths and len(paths) == len(given):
        size, runs = size_of(paths), None
    else:
        runs = _runs_in_memory(given, log_format)
        size = len(runs) * BYTES_PER_WORKER // 10_000
    with workplace(size, workers, scheduler, scratch) as place:
        # These load numpy and pandas, whose threads would have kept the workers from being forked.
        from consequa_x.auditing.stages.planning import plan_batch
        from consequa_x.auditing.stages.running import audit_planned
        from consequa_x.results.result import AuditResult

        plan = partial(keeping, place.kept, partial(plan_batch, checked, place.spill))
        executor, left_out, transcripts = place.executor, list[str](), Transcripts()
        if runs is None:
            surveys = map_runs(plan, paths, log_format, executor, place.spill, left_out.append)
        else:
            surveys = executor.map(partial(_spread, plan), _batches(runs), "Planning")
        audited = audit_planned(transcripts.collect(surveys), checked, sources, executor, place.spill)
        audited = replace(audited, notes=replace(audited.notes, transcripts=transcripts, contracts=portable(checked)))
        audited.notes.cautions.extend(left_out)
        yield AuditResult.of(audited, place), executor


def _spread(function: Callable[..., T], arguments: tuple[object, ...]) -> T:
    return function(*arguments)


def _batches(runs: list[Run]) -> list[tuple[int, list[Run]]]:
    """A run whose id an earlier one has gets a suffix from the planner, so the two must be in one batch."""
    size = RUNS_PER_BATCH if len({run.id for run in runs}) == len(runs) else len(runs)
    return list(enumerate(runs[start : start + size] for start in range(0, len(runs), size)))


def _runs_in_memory(logs: Sequence[object], log_format: str | None) -> list[Run]:
    if all(isinstance(each, Run) for each in logs):
        return cast(list[Run], logs)
    return runs_in([each.to_dict() if isinstance(each, Trace) else each for each in logs], "logs", log_format)
