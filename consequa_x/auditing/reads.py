"""What judging knows of the contracts and of the sources, apart from their rows. An audit's folder keeps it."""

import re
import time

import msgspec
from msgspec.structs import replace

from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.sources import Traits
from consequa_x.auditing.specs import SourceSpec, Terms, ToolSpec, Write, renamed_columns
from consequa_x.auditing.unexplained import Watch
from consequa_x.records import Payload
from consequa_x.records.plan import PlannedAction
from consequa_x.verification.layout import OPEN_DEADLINE_MS, TABLE_REVISION, Layout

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
    only_writer: bool = False
    versioned: frozenset[str] | None = None
    """The fields that its history has, if it has one."""
    spellings: dict[str, str | None] = {}
    """The columns that calls name otherwise than the audit does. None for one that the source lacks."""
    looked_ms: int = 0
    """A standing audit has had its second look at the rows from before this, and found nothing."""
    label: str = "read"
    """This and the rest are a recorder's, whose reads may be many, filtered, incomplete or failed."""
    scope: Payload = {}
    complete: bool = True
    available: bool = True

    @property
    def agents_until_ms(self) -> int:
        return self.span_ms[1] if self.only_writer and self.span_ms else 0

    @property
    def watch(self) -> Watch:
        return Watch(self.layout.own_actors, self.only_writer, self.span_ms)


class ToolTerms(msgspec.Struct):
    writes: list[Terms]
    layouts: list[Layout]
    """How the rows of each write are read."""


class Setting(msgspec.Struct):
    tools: dict[str, ToolTerms]
    """By entry."""
    reads: dict[str, SourceRead]

    def terms_of(self, action: PlannedAction) -> list[Terms]:
        """Those of each of its writes."""
        terms = self.tools[action.entry].writes
        return [terms[write.spec].of(write) for write in action.writes]

    @classmethod
    def of(cls, contracts: Contracts, reads: dict[str, SourceRead]) -> "Setting":
        tools = {
            name: ToolTerms(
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
        timed=bool(spec.created_at or spec.history),
        skew_ms=spec.skew_ms,
        precision_ms=traits.precision_ms,
        text_booleans=traits.text_booleans,
        typed_text=traits.typed_text,
        ignore_case=traits.ignore_case,
        own_actors=spec.own_actors,
        actor_is_creator=_CREATOR.search(spec.actor or "") is not None,
        removed_field=spec.removed_at or Layout().removed_field,
        has_before=spec.before is not None and not spec.is_partial,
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
        name=spec.name,
        layout=layout,
        as_of_ms=as_of_ms,
        span_ms=span_ms,
        is_snapshot=spec.is_snapshot,
        renamed=renamed,
        only_writer=spec.only_writer,
        versioned=traits.versioned,
        spellings=traits.spellings,
    )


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
        relative=write.relative,
        may_find_none=write.may_find_none,
        severities=tool.severities,
    )
