"""What judging knows of the contracts and of the sources, apart from their rows. An audit's folder keeps it."""

import re
import time

import msgspec
from msgspec.structs import replace

from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.sources import Traits
from consequa_x.auditing.specs import Composite, SourceSpec, Terms, ToolSpec, Write, renamed_columns
from consequa_x.records import Payload
from consequa_x.verification.layout import ACTOR, CREATED, IS_NEW, OPEN_DEADLINE_MS, TABLE_REVISION, Layout

_CREATOR = re.compile(r"creat|author|made|owner|opened|inserted", re.IGNORECASE)
_LINGER_MS = 60_000
"""How long after the last run a record of the agent's may still appear, where no `within` is longer."""


class SourceRead(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One read of a source."""

    name: str
    layout: Layout
    as_of_ms: int
    """For runs that have a clock."""
    span_ms: tuple[int, int] | None
    """When a record by the agent must be the work of the audited runs."""
    is_snapshot: bool
    renamed: frozenset[str] = frozenset()
    """The columns that one tool updates and another goes by."""
    label: str = "read"
    """This and the rest are a recorder's, whose reads may be many, filtered, incomplete or failed."""
    scope: Payload = {}
    complete: bool = True
    available: bool = True


class ToolTerms(msgspec.Struct):
    composite: Composite | None
    writes: list[Terms]
    layouts: list[Layout]
    """How the rows of each write are read."""


class Setting(msgspec.Struct):
    tools: dict[str, ToolTerms]
    reads: dict[str, SourceRead]

    @classmethod
    def of(cls, contracts: Contracts, reads: dict[str, SourceRead]) -> "Setting":
        tools = {
            name: ToolTerms(
                tool.composite,
                [write.terms for write in tool.writes],
                [_layout(tool, write, contracts.sources[write.source], reads[write.source]) for write in tool.writes],
            )
            for name, tool in contracts.tools.items()
        }
        return cls(tools, reads)


def span_of(spec: SourceSpec, writes: list[Write], runs_ms: tuple[int, int] | None) -> tuple[int, int] | None:
    linger = max([_LINGER_MS, *(write.within_ms or 0 for write in writes)])
    return runs_ms and (runs_ms[0] - spec.skew_ms - 999, runs_ms[1] + linger)


def source_read(
    spec: SourceSpec, writes: list[Write], traits: Traits, span_ms: tuple[int, int] | None, newest_ms: int
) -> SourceRead:
    """`newest_ms` is the latest stamp on a row that was read."""
    layout = Layout(
        table=True,
        revision=TABLE_REVISION,
        timed=spec.created_at is not None,
        skew_ms=spec.skew_ms,
        precision_ms=traits.precision_ms,
        text_booleans=traits.text_booleans,
        typed_text=traits.typed_text,
        ignore_case=traits.ignore_case,
        own_actors=spec.own_actors,
        actor_is_creator=_CREATOR.search(spec.actor or "") is not None,
        removed_field=spec.removed_at or Layout().removed_field,
        has_before=spec.before is not None,
        after_runs=traits.as_of_ms is None,
    )
    as_of_ms = traits.as_of_ms
    if as_of_ms is None:  # The export covers every run and its deadline, unless that is still to come.
        settled = max(span_ms[1] if span_ms else 0, newest_ms) + OPEN_DEADLINE_MS
        settled += max((write.stays_ms for write in writes), default=0)
        now = time.time_ns() // 1_000_000
        as_of_ms = min(settled, now) if span_ms and span_ms[0] < now else settled
    renamed = frozenset(renamed_columns(writes))
    return SourceRead(
        name=spec.name, layout=layout, as_of_ms=as_of_ms, span_ms=span_ms, is_snapshot=spec.is_snapshot, renamed=renamed
    )


def is_the_agents(record: Payload, own_actors: tuple[str, ...], span_ms: tuple[int, int] | None) -> bool:
    """Should some action account for this record?"""
    if IS_NEW in record:
        return bool(record[IS_NEW])
    made = record.get(CREATED)
    return record.get(ACTOR) in own_actors and type(made) is int and bool(span_ms and span_ms[0] <= made <= span_ms[1])


def _layout(tool: ToolSpec, write: Write, spec: SourceSpec, read: SourceRead) -> Layout:
    return replace(
        read.layout,
        scope_fields=tuple(write.where.places),
        undone_when=write.undone_when or {},
        amounts=tool.amounts_of(write),
        soft_deletes=bool(spec.removed_at or write.undone_when),
        linked=bool(write.link.places),
        literals=write.literals,
        open_ended=write.within_ms is None,
        rows_meant=write.rows_meant,
    )
