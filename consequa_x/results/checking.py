"""`check`: an audit of one conversation, for an agent's own tests."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from consequa_x.auditing.contracts import Contracts, ContractsInput
from consequa_x.auditing.stages.planning import plan_batch
from consequa_x.auditing.stages.running import as_settled, audit_planned
from consequa_x.backends import GivenLogs
from consequa_x.guarding.contracts import load_contracts
from consequa_x.logs import Run, runs_in
from consequa_x.results.result import AuditResult
from consequa_x.results.workplace import workplace

if TYPE_CHECKING:
    from consequa_x.auditing.sources import InMemorySource


def check(
    messages: Any,
    contracts: ContractsInput,
    *,
    sources: "Mapping[str, InMemorySource] | None" = None,
    before: Mapping[str, Iterable[Mapping[str, Any]]] | None = None,
) -> AuditResult:
    """Audit a run that is over and has settled, so that no deadline is waited for. Follow it with `assert_clean()`.

    `messages` is a conversation, a framework's result or a log's path or URL. `sources` gives rows in place of a
    source's `sql` or `file`, and `before` the rows that it had when the run began.
    """
    loaded = load_contracts(contracts).with_sources(sources or {})
    loaded.with_sources(before or {})  # Only to refuse a name that is no source.
    earlier = {
        name: replace(loaded.sources[name], before=list(map(dict, rows))) for name, rows in (before or {}).items()
    }
    checked = replace(loaded, sources=loaded.sources | earlier)
    with workplace(0, 1, None, None) as place:
        surveys = [plan_batch(checked, place.spill, 0, _runs_in(messages, checked))]
        audited = audit_planned(surveys, checked, loaded.stand_ins, place.executor, place.spill, as_settled(checked))
        return AuditResult.of(audited, place)


def _runs_in(messages: Any, contracts: Contracts) -> list[Run]:
    if isinstance(messages, str | os.PathLike):
        return list(GivenLogs([messages]).runs(contracts=contracts))
    return [messages] if isinstance(messages, Run) else runs_in(messages, "messages") if messages else []
