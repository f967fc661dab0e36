"""The parts of a contracts file, once read and checked."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self

import msgspec

from consequa_x.answers.call import Call
from consequa_x.answers.fields import Expects
from consequa_x.answers.responses import response_of
from consequa_x.auditing.claims.rules import ClaimRules
from consequa_x.auditing.expressions import Expression
from consequa_x.auditing.templates import Template
from consequa_x.records import Payload, ResponseStatus
from consequa_x.records.plan import ExpectedWrite
from consequa_x.support.documents import Document
from consequa_x.verification.layout import OPEN_DEADLINE_MS, RECORD_UPDATED

AFTER_RUNS = "after_runs"


@dataclass(frozen=True, kw_only=True, repr=False)  # No repr: the URL may hold a password.
class SourceSpec:
    """One entry of `sources`. docs/contracts.md says what each key means."""

    name: str
    document: Document
    folder: Path
    """What relative paths start from."""
    id: tuple[str, ...]
    sql: str | None = None
    table: str | None = None
    query: str | None = None
    file: str | None = None
    sheet: str | None = None
    before: str | list[Payload] | None = None
    """A file; or rows, which a guard or a test has read itself."""
    as_of: str | None = None
    lag_ms: int = 0
    skew_ms: int
    created_at: str | None = None
    updated_at: str | None = None
    removed_at: str | None = None
    timezone: str | None = None
    time_unit: str | None = None
    date_order: str | None = None
    decimal: str | None = None
    actor: str | None = None
    own_actors: tuple[str, ...] = ()
    ignore_case: tuple[str, ...] = ()
    only_writer: bool = False
    per_run: str | None = None
    history: "SourceSpec | None" = None
    """Its `id` names the columns that hold this source's, and its `created_at` the time of each version."""
    place: tuple[str, ...] = ()
    """Under the source's name, for its history."""
    is_partial: bool = False
    """A recorder's read, which may leave out rows that are still there."""

    @property
    def is_snapshot(self) -> bool:
        """An export or a copy, which is only as current as its `as_of` says."""
        return self.as_of is not None

    @property
    def watched_stamps(self) -> list[str]:
        """The columns whose times show a change that should be the agent's."""
        if self.only_writer:
            return list(filter(None, (self.created_at, self.updated_at, self.removed_at)))
        return [self.created_at] if self.created_at and self.actor and self.own_actors else []

    def at(self, *keys: str) -> str:
        """Where the contracts file has this source, or one of its keys."""
        return self.document.at(("sources", self.name, *self.place, *keys))


class Terms(msgspec.Struct, frozen=True, kw_only=True, eq=False):
    """What a tool should do to one source, less the paths that fill in its values. An audit's folder keeps these."""

    predicate: str
    source: str
    within_ms: int | None
    stays_ms: int
    count: int | None
    written: tuple[str, ...]
    """The columns of `expect`."""
    key_columns: tuple[str, ...]
    """The link columns whose values come from the arguments: the idempotency key."""
    links_by_id: bool
    """The link holds something that only this call has, and no older record can."""
    id_columns: tuple[str, ...]
    """The source's id, where an update or a deletion names it in `where` along with other columns."""
    names_columns: bool = False
    """Each call names columns of its own."""
    relative: bool = False
    """It adds to its one column."""
    may_change: frozenset[str] | None = None
    """Folded. None if any column may."""

    def of(self, write: ExpectedWrite) -> Self:
        """As they stand for one call."""
        terms = self if write.written is None else msgspec.structs.replace(self, written=write.written)
        return (
            msgspec.structs.replace(terms, count=self.count * write.times) if write.times > 1 and self.count else terms
        )

    def deadline_after(self, started_ms: int) -> int:
        return started_ms + (OPEN_DEADLINE_MS if self.within_ms is None else self.within_ms)


class Write(Terms, frozen=True, kw_only=True, eq=False):
    """One `creates`, `updates` or `deletes` of the contracts file."""

    number: int
    """Its position among the writes of its entry."""
    where: Template
    expect: Template
    link: Template
    rows_meant: Literal["counted", "all", "unstated"]
    undone_when: tuple[Payload, ...]
    columns: dict[str, str]
    """Every column that this entry names, with its place in the contracts file."""
    lists: tuple[str, ...] = ()
    """The columns of `contains` and `lacks`."""
    may_find_none: bool = False
    """It deletes the children of another part's record."""

    @property
    def terms(self) -> Terms:
        return Terms(**{name: getattr(self, name) for name in Terms.__struct_fields__})

    def paths(self) -> list[Expression]:
        return [path for template in (self.where, self.expect, self.link) for path in template.paths()]

    @property
    def literals(self) -> tuple[str, ...]:
        """The columns of `expect` whose values no call gives."""
        return tuple(column for column in self.expect.places if not self.expect.expressions[column])


class Group(NamedTuple):
    """`all_of` or `any_of`; or `for_each`, with its list and its one part."""

    predicate: str
    parts: tuple["Group | Write", ...]
    items: Expression | None = None


class AnswerPatterns(NamedTuple):
    error_text: re.Pattern[str] | None = None
    timeout_text: re.Pattern[str] | None = None


@dataclass(frozen=True, kw_only=True)
class ToolSpec:
    """One entry of `tools`. A tool with a list of entries has one for each."""

    name: str
    key: str
    """Among the contracts' tools: the name, for a tool's first entry."""
    when: Expression | None = None
    otherwise: str | None = None
    """The key of the tool's next entry."""
    outcome: Group | Write
    writes: tuple[Write, ...]
    value: Template
    claims: ClaimRules
    severities: dict[str, str]
    own_patterns: AnswerPatterns
    """These replace the usual reading of an answer."""
    default_patterns: AnswerPatterns | None
    """These add to it. Where the tool has one of its own, that stands here too."""

    def response_to(self, call: Call, expects: Expects) -> ResponseStatus | None:
        status = response_of(call, *self.own_patterns, expects)
        if self.default_patterns is None or status not in ("success", "error"):
            return status
        by_default = response_of(call, *self.default_patterns, expects)
        return status if by_default == "success" else by_default

    def paths(self) -> list[Expression]:
        """All but `when`."""
        return [*self.lists(), *(path for write in self.writes for path in write.paths()), *self.value.paths()]

    def lists(self) -> list[Expression]:
        """The paths of `for_each`."""
        groups = [self.outcome]
        for group in groups:
            groups += group.parts if isinstance(group, Group) else ()
        return [group.items for group in groups if isinstance(group, Group) and group.items]

    def amounts_of(self, write: Write) -> tuple[str, ...]:
        """The columns that are filled from the argument which `value` names."""
        names = [path.names() for path in self.value.expressions["value"]]
        paths = write.where.expressions | write.expect.expressions
        return tuple(column for column, its in paths.items() if any(path.names() in names for path in its))


def folded(name: str) -> str:
    """A column's name, whether it is written `order_id` or `Order ID`."""
    return name.strip().casefold().replace(" ", "_")


def renamed_columns(writes: Collection[Write]) -> set[str]:
    """Of these writes to one source: the columns that one updates, and that some `where` goes by."""
    scoping = {column for write in writes for column in write.where.places}
    updates = [write for write in writes if write.predicate == RECORD_UPDATED]
    if any(write.expect.is_open for write in updates):
        return scoping
    return scoping.intersection(column for write in updates for column in write.written)
