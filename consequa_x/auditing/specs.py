"""The parts of a contracts file, once read and checked."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from consequa_x.auditing.claims.rules import ClaimRules
from consequa_x.auditing.expressions import Template
from consequa_x.records import Payload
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
    before: str | None = None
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

    @property
    def is_snapshot(self) -> bool:
        """An export or a copy, which is only as current as its `as_of` says."""
        return self.as_of is not None

    def at(self, *keys: str) -> str:
        """Where the contracts file has this source, or one of its keys."""
        return self.document.at(("sources", self.name, *keys))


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

    def deadline_after(self, started_ms: int) -> int:
        return started_ms + (OPEN_DEADLINE_MS if self.within_ms is None else self.within_ms)


class Write(Terms, frozen=True, kw_only=True, eq=False):
    """One `creates`, `updates` or `deletes` of the contracts file."""

    where: Template
    expect: Template
    link: Template
    rows_meant: Literal["counted", "all", "unstated"]
    undone_when: tuple[Payload, ...]
    columns: dict[str, str]
    """Every column that this entry names, with its place in the contracts file."""

    @property
    def terms(self) -> Terms:
        return Terms(**{name: getattr(self, name) for name in Terms.__struct_fields__})

    @property
    def literals(self) -> tuple[str, ...]:
        """The columns of `expect` whose values no call gives."""
        return tuple(column for column, paths in self.expect.expressions.items() if not paths)


class Composite(msgspec.Struct, frozen=True):
    """`all_of` or `any_of`. None stands for the tool's next write."""

    predicate: str
    parts: tuple["Composite | None", ...]


@dataclass(frozen=True, kw_only=True)
class ToolSpec:
    """One entry of `tools`."""

    name: str
    writes: tuple[Write, ...]
    composite: Composite | None
    """How several writes combine."""
    value: Template
    claims: ClaimRules
    error_text: re.Pattern[str] | None
    timeout_text: re.Pattern[str] | None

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
    updated = {column for write in writes if write.predicate == RECORD_UPDATED for column in write.written}
    return updated.intersection(column for write in writes for column in write.where.places)
