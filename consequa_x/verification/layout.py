"""How to read one source's records."""

from functools import cached_property
from typing import Annotated, Any, Literal

import msgspec

from consequa_x.records.payload import Payload, freeze
from consequa_x.verification.values import Equality, Pattern, Shape, shape_of

RECORD_PRESENT = "record_present"
REFUND_PROCESSED = "refund_processed"
RECORD_UPDATED = "record_updated"
RECORD_DELETED = "record_deleted"

CREATIONS = frozenset({RECORD_PRESENT, REFUND_PROCESSED})
PREDICATES = CREATIONS | {RECORD_UPDATED, RECORD_DELETED}
"""What the matching engine can judge."""

MISSING = "@missing"
"""In a contract's expected values: an argument that the call lacked, so that no record can confirm or refute it."""
NO_COLUMN = "@no_column"
"""The same, for a column that the call named and the source does not have."""

DEFAULT_SKEW_MS = 2_000
OPEN_DEADLINE_MS = 3_600_000
"""How long a call may take effect, where its contract has no `within`."""
TABLE_REVISION = 2

SCOPE_NOTES = frozenset({"lag_ms"})
"""Keys of a read's scope that filter nothing."""

# What an audit adds to each row of a table. The @ keeps these apart from the table's own columns.
ID = "@id"
CREATED = "@created_at"
UPDATED = "@updated_at"
REMOVED = "@removed_at"
ACTOR = "@actor"
IS_NEW = "@new"
"""Whether the row is absent from the export taken before the runs. Missing without such an export."""
BEFORE = "@before"
"""The earlier values of the columns that have changed since that export."""
IS_GONE = "@gone"
"""The row was in that export, and is no longer there."""
CHANGED = "@changed"
"""The names of all columns that have changed, also those that no contract names."""
CATEGORIES = "@categories"
"""Its earlier values in the columns that no contract names and that sort rows into a few kinds. For patterns."""
VERSIONS = "@versions"
"""From the source's history, oldest first. Each has its time as `UPDATED`, its `ACTOR`, and what it `CHANGED`."""
RUN = "@run"
"""The run whose world the row is in."""


def without_versions(record: Payload) -> Payload:
    return {name: value for name, value in record.items() if name != VERSIONS} if VERSIONS in record else record


class Layout(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, dict=True):
    """The meaning of a source's fields. Every receipt keeps its layout, so that it can be checked again."""

    scope_fields: tuple[str, ...] = ()
    """The expected fields that say which records an action is about."""
    identifying_fields: tuple[str, ...] | None = None
    """The fields that a read may filter on without hiding a wrong record. By default, the scope fields."""
    effect_id_field: str = "effect_id"
    committed_field: str = "committed_at_ms"
    removed_field: str = "removed_at_ms"
    action_field: str = "action_id"
    actor_field: str = "actor"
    attempt_field: str = "attempt_id"
    key_field: str = "idempotency_key"
    skew_ms: Annotated[int, msgspec.Meta(ge=0)] = DEFAULT_SKEW_MS
    precision_ms: Annotated[int, msgspec.Meta(ge=1)] | None = None
    """The grain of the source's stamps. By default, a stamp on a whole second may be any time in it."""
    refunds: bool = False
    table: bool = False
    """The records are rows of an audited table: they carry the @ fields, and numbers match their text."""
    timed: bool = True
    """The records say when they were committed."""
    text_booleans: bool = False
    ignore_case: tuple[str, ...] = ()
    own_actors: tuple[str, ...] = ()
    """The names that mean the agent. By default, the action's actor."""
    undone_when: Payload | tuple[Payload, ...] = {}
    """Values that mean a record no longer counts, or several alternatives."""
    typed_text: bool = False
    amounts: tuple[str, ...] = ()
    has_before: bool = False
    """The source has an export from before the runs."""
    seems_cut: bool = False
    """So many rows of that export are missing now, for no reason, that absence shows no deletion."""
    after_runs: bool = False
    """The user vouches that the export was taken once the runs had settled."""
    actor_is_creator: bool = False
    """The actor's column names who made a row, and not who last changed it."""
    soft_deletes: bool = False
    """A deleted row stays, with `removed_at` or `undone_when` as its mark."""
    linked: bool = False
    """The contract has a `link`."""
    literals: tuple[str, ...] = ()
    """Expected fields that no argument gives, such as a status. They may come true until the deadline."""
    open_ended: bool = False
    """The contract states no deadline, and an hour stands in for one."""
    rows_meant: Literal["counted", "all", "unstated"] = "counted"
    """How many of the rows in scope an update is about."""
    relative: bool = False
    """The update adds to a column."""
    may_find_none: bool = False
    """The deletion is of another record's children."""
    severities: dict[str, str] = {}
    """By code, where the tool's entry gives another than the usual."""
    revision: int = 1
    """Of the rules that judged a table. A receipt can be reached again only by the same rules."""

    @cached_property
    def row_fields(self) -> tuple[str, str, str, str]:
        """Where a record has its id, its commit, its removal and its writer."""
        if self.table:
            return ID, CREATED, REMOVED, ACTOR
        return self.effect_id_field, self.committed_field, self.removed_field, self.actor_field

    @cached_property
    def link_fields(self) -> tuple[str, str, str, str]:
        return self.action_field, self.attempt_field, self.effect_id_field, self.key_field

    @cached_property
    def equality(self) -> Equality:
        # Ids are often numbers on one side and text on the other, so they are never compared strictly.
        loose = None if self.table else frozenset((*self.scope_fields, *self.link_fields))
        return Equality(
            loose, self.text_booleans, frozenset(self.ignore_case), self.typed_text, frozenset(self.amounts)
        )

    @cached_property
    def undoings(self) -> tuple[Pattern, ...]:
        alternatives = self.undone_when if isinstance(self.undone_when, tuple) else (self.undone_when,)
        return tuple(Pattern(values, self.equality) for values in alternatives if values)

    @cached_property
    def undoing_fields(self) -> frozenset[str]:
        """The fields that undoing a record rewrites."""
        return frozenset({"status", "state"}).union(*(each.values for each in self.undoings))

    @cached_property
    def link_shapes(self) -> tuple[Shape, ...]:
        return tuple(shape_of((field,), self.equality) for field in self.link_fields)

    @cached_property
    def scope_set(self) -> frozenset[str]:
        return frozenset(self.scope_fields)

    @cached_property
    def harmless_filters(self) -> frozenset[str]:
        """What a read's scope may hold without hiding a wrong record."""
        return SCOPE_NOTES.union(self.scope_fields if self.identifying_fields is None else self.identifying_fields)

    @cached_property
    def name(self) -> bytes:
        """Equal for equal layouts, and hashable."""
        return msgspec.json.encode(self)

    @cached_property
    def wire(self) -> Any:
        return freeze(msgspec.json.decode(self.name))


REFUND_LAYOUT = Layout(
    scope_fields=("payment_id",),
    identifying_fields=("payment_id", "currency"),
    removed_field="reversed_at_ms",
    refunds=True,
)
