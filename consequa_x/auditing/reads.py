"""Reading each source once for the whole audit, and what follows from that read."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.plan import PlannedRun
from consequa_x.auditing.sources import Selection, StandIn, Table, read_table
from consequa_x.auditing.specs import SourceSpec, Write
from consequa_x.errors import ContractError
from consequa_x.records import Payload
from consequa_x.support.text import suggestion
from consequa_x.verification.layout import CREATED, OPEN_DEADLINE_MS, REMOVED, TABLE_REVISION, UPDATED, Layout

_CREATOR = re.compile(r"creat|author|made|owner|opened|inserted", re.IGNORECASE)
_LINGER_MS = 60_000
"""How long after the last run a record of the agent's may still appear, where no `within` is longer."""


@dataclass(frozen=True)
class SourceRead:
    """A source as judging needs it, without its rows."""

    name: str
    layout: Layout
    write_layouts: dict[Write, Layout]
    watermark_ms: int
    """For runs that have a clock."""
    span_ms: tuple[int, int] | None
    """When a record by the agent must be the work of the audited runs."""
    label: str = "read"
    """This and the rest are a recorder's, whose readbacks may be many, filtered, incomplete or failed."""
    scope: Payload = field(default_factory=dict)
    complete: bool = True
    available: bool = True


def read_sources(
    contracts: Contracts,
    runs: Sequence[PlannedRun],
    span_ms: tuple[int, int] | None,
    stand_ins: "Mapping[str, StandIn]",
) -> tuple[dict[str, SourceRead], dict[str, Table]]:
    """By source: what was read, and its table."""
    if stranger := next((name for name in stand_ins if name not in contracts.sources), None):
        raise ContractError(f"The contracts have no source '{stranger}'.{suggestion(stranger, contracts.sources)}")
    writes = [write for tool in contracts.tools.values() for write in tool.writes]
    selections = {name: Selection() for name in contracts.sources}
    for write in writes:
        selections[write.source].columns |= write.columns
        for column, value in (item for values in write.undone_when for item in values.items()):
            selections[write.source].expected.setdefault(column, []).append(value)
    for run in runs:
        for action in run.actions:
            for goal in action.goals if action.attempts else ():
                lookups = selections[goal.write.source].lookups
                for column, value in goal.expected.items():
                    selections[goal.write.source].expected.setdefault(column, []).append(value)
                for values in goal.lookups():
                    lookups.setdefault(tuple(values), []).append(tuple(values.values()))

    reads, tables = {}, {}
    for name, spec in contracts.sources.items():
        its_writes = [write for write in writes if write.source == name]
        if span_ms:
            linger = max([_LINGER_MS, *(write.within_ms or 0 for write in its_writes)])
            selections[name].span_ms = span_ms[0] - spec.skew_ms - 999, span_ms[1] + linger
        tables[name] = read_table(spec, selections[name], stand_ins.get(name))
        reads[name] = _source_read(contracts, spec, tables[name], selections[name].span_ms)
    return reads, tables


def _source_read(contracts: Contracts, spec: SourceSpec, table: Table, span_ms: tuple[int, int] | None) -> SourceRead:
    layout = Layout(
        table=True,
        revision=TABLE_REVISION,
        timed=spec.created_at is not None,
        skew_ms=spec.skew_ms,
        precision_ms=table.precision_ms,
        text_booleans=table.text_booleans,
        typed_text=table.typed_text,
        ignore_case=table.ignore_case,
        own_actors=spec.own_actors,
        actor_is_creator=_CREATOR.search(spec.actor or "") is not None,
        removed_field=spec.removed_at or Layout().removed_field,
        has_before=spec.before is not None,
        after_runs=table.as_of_ms is None,
    )
    layouts = {
        write: replace(
            layout,
            scope_fields=tuple(write.where.places),
            undone_when=write.undone_when or {},
            amounts=tool.amounts_of(write),
            soft_deletes=bool(spec.removed_at or write.undone_when),
            linked=bool(write.link.places),
            literals=write.literals,
            open_ended=write.within_ms is None,
            rows_meant=write.rows_meant,
        )
        for tool in contracts.tools.values()
        for write in tool.writes
        if write.source == spec.name
    }
    watermark_ms = table.as_of_ms
    if watermark_ms is None:  # The export covers every run and its deadline, unless that is still to come.
        stamps = (row.get(name) for row in table.records for name in (CREATED, UPDATED, REMOVED))
        latest = max([span_ms[1] if span_ms else 0, *(stamp for stamp in stamps if type(stamp) is int)])
        settled = latest + OPEN_DEADLINE_MS + max((write.stays_ms for write in layouts), default=0)
        now = time.time_ns() // 1_000_000
        watermark_ms = min(settled, now) if span_ms and span_ms[0] < now else settled
    return SourceRead(spec.name, layout, layouts, watermark_ms, span_ms)
