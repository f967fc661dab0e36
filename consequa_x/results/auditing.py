"""`audit`: logs and contracts in, a result out."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar, cast

from msgspec import structs

from consequa_x.auditing.contracts import ContractsInput, load_contracts
from consequa_x.auditing.portable import portable
from consequa_x.backends.given import GivenLogs, Places, is_frame
from consequa_x.backends.tables.mapping import LogTableInput
from consequa_x.guarding.contracts import Contracts
from consequa_x.logs import Run, runs_in
from consequa_x.logs.batches import map_runs, size_of
from consequa_x.logs.objects import is_one_log, is_traced_frame
from consequa_x.logs.window import When
from consequa_x.means import Means
from consequa_x.results.workplace import BYTES_PER_WORKER, workplace
from consequa_x.support.files import StrPath
from consequa_x.support.parallel import Executor
from consequa_x.transcripts import Transcripts, keeping

if TYPE_CHECKING:
    from consequa_x.auditing.claims.questions import ClaimReader
    from consequa_x.auditing.sources import InMemorySource
    from consequa_x.results.result import AuditResult

T = TypeVar("T")

RUNS_PER_BATCH = 4_000
"""Of runs that are given in memory."""

Logs = object
"""A path or a URL, a `Run`, a `Trace`, parsed JSON or a library's result object; or any number of them."""


def audit(
    logs: Logs,
    contracts: ContractsInput,
    *,
    sources: "Mapping[str, InMemorySource] | None" = None,
    state: StrPath | None = None,
    log_format: str | None = None,
    log_table: LogTableInput | None = None,
    since: When = None,
    until: When = None,
    claim_reader: "ClaimReader | None" = None,
    workers: int | None = None,
    scheduler: str | None = None,
    scratch: StrPath | None = None,
) -> "AuditResult":
    """Check every action in agent logs against the systems of record that `contracts` names.

    `logs` are files, folders, URLs, or logs that are already in memory. `log_table` names the columns of a table
    of calls, if the contracts do not. `since` and `until` are times, or how long ago they were, such as `"2h"`.
    `sources` gives a DataFrame, rows, or a function that returns rows, in place of a source's `sql` or `file`.
    `state`, a SQLite file or a PostgreSQL URL, remembers earlier audits. The result then has its `findings`.
    `claim_reader` reads the agent's words in place of the built-in reader.
    `workers` is chosen by the input's size, and is 1 with a `claim_reader`, which any others would have to unpickle.
    A large audit keeps its working files under `scratch`, by default the system's temporary folder.
    """
    stand_ins = contracts.stand_ins if isinstance(contracts, Contracts) else {}
    means = Means(
        sources={**stand_ins, **(sources or {})},
        claim_reader=claim_reader,
        workers=workers,
        scheduler=scheduler,
        scratch=scratch,
    )
    places, in_memory = _places_or_logs(logs)
    given = GivenLogs.of(places, log_format, log_table, since, until)
    if state is None:
        with auditing(given, contracts, means, in_memory) as (result, _):
            return result
    from consequa_x.standing.auditing import standing_audit

    with standing_audit(state, given, contracts, means, in_memory) as standing:
        from consequa_x.results.result import StateResult

        return StateResult(state, standing.contents(), standing.new_findings)


@contextmanager
def auditing(
    given: GivenLogs, contracts: ContractsInput, means: Means, in_memory: Sequence[object] = ()
) -> Iterator[tuple["AuditResult", Executor]]:
    """`audit` with no state, and with its workers still there to write the result."""
    checked, cautions = load_contracts(contracts), list[str]()
    are_runs = all(isinstance(each, Run) for each in in_memory)
    runs = (
        cast(list[Run], in_memory) if are_runs else runs_in(in_memory, "logs", given.log_format, warn=cautions.append)
    )
    with ExitStack() as stack:
        logs = stack.enter_context(given.opened(checked, means.scratch))
        size = len(runs) * BYTES_PER_WORKER // 10_000 if runs else size_of(logs.paths)
        place = stack.enter_context(workplace(size, *means.where))
        # These load numpy and pandas, whose threads would have kept the workers from being forked.
        from consequa_x.auditing.stages.planning import plan_batch
        from consequa_x.auditing.stages.running import audit_planned
        from consequa_x.backends.windowing import counting_within, narrowed
        from consequa_x.results.result import AuditResult

        planning = partial(plan_batch, checked, place.spill, claim_reader=means.claim_reader)
        plan = partial(keeping, place.kept, partial(counting_within, given.window, planning))
        executor, transcripts = place.executor, Transcripts()
        if logs.paths:
            surveys = map_runs(plan, logs.paths, given.log_format, executor, place.spill, logs.warn)
        else:
            surveys = executor.map(partial(_spread, plan), _batches(runs), "Planning")
        audited = audit_planned(transcripts.collect(surveys), checked, means.sources, executor, place.spill)
        audited = narrowed(audited, given.window, executor, place.spill)
        audited = replace(audited, notes=replace(audited.notes, transcripts=transcripts, contracts=portable(checked)))
        audited.notes.cautions.extend([*cautions, *logs.cautions])
        yield AuditResult.of(audited, place), executor


def _places_or_logs(logs: Logs) -> tuple[Places, list[object]]:
    """Either where the logs are, or the logs themselves."""
    if is_frame(logs) and not is_traced_frame(logs):
        return logs, []
    listed = [logs] if is_one_log(logs) else list(cast(Iterable[object], logs))
    paths = [each for each in listed if isinstance(each, str | os.PathLike)]
    return (paths, []) if len(paths) == len(listed) else ([], listed)


def _spread(function: Callable[..., T], arguments: tuple[object, ...]) -> T:
    return function(*arguments)


def _batches(runs: list[Run]) -> list[tuple[int, list[Run]]]:
    """A run whose id an earlier one has is numbered, as in the logs, so that any batch can give it its suffix."""
    seen, numbered = Counter[str](), []
    for run in runs:
        numbered.append(run if run.namesakes == seen[run.id] else structs.replace(run, namesakes=seen[run.id]))
        seen[run.id] += 1
    starts = range(0, len(runs) or 1, RUNS_PER_BATCH)
    return list(enumerate(numbered[start : start + RUNS_PER_BATCH] for start in starts))
