"""What is known about an action beyond its contract."""

from typing import Literal, NamedTuple

import msgspec

from consequa_x.records import Payload, ResponseStatus, TimeBase

Doubt = Literal["touched", "unordered", "unplaced"]
"""Why a record may have changed since: its `updated_at`, a call of unknown order, or a call on an unknown record."""

RetryBar = Literal[
    "no_clock",
    "undated_export",
    "early_export",
    "newer_call",
    "call_in_flight",
    "other_success",
    "record_missing",
    "later_call",
    "edited_since",
]
"""Why an empty read does not prove that a retry is safe."""


class Lookalike(NamedTuple):
    """A record outside an action's scope that may be its write all the same."""

    record_id: str
    resemblance: Literal["spelling", "key", "returned_id", "batch", "moment"]
    probable: bool = False
    """It is so like the write that the action cannot be called violated."""


class Step(NamedTuple):
    """What became of a relative change to one record."""

    times: int | None
    """How often it was applied. None if the change does not say."""
    change: float | None = None
    """Of the column, over all the calls that are reckoned together. None if its earlier value is not known."""
    asked: float = 0
    """By those of them that answered success."""
    others_write: bool = False
    """Some of the change may be none of these calls' work."""
    is_alone: bool = False
    """No other call can account for the change."""


class AttemptNote(NamedTuple):
    """One call of the tool. It has no status while it is unanswered."""

    attempt_id: str
    started_ms: int
    status: ResponseStatus | None = None
    ended_ms: int | None = None


class Context(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Supplied by the recorder or by an audit. Every receipt keeps it, so that it can be checked again."""

    time_base: TimeBase | None = None
    """If missing, times as large as today's are taken for a wall clock."""
    attempts: tuple[AttemptNote, ...] = ()

    returned_ids: tuple[str, ...] = ()
    """Record ids that the tool returned."""
    id_links: tuple[Payload, ...] = ()
    """Sets of values that each make a record the action's own."""
    key_links: tuple[Payload, ...] = ()
    """The same, but an older record may carry them too, as it may an idempotency key."""
    key_since_ms: int | None = None
    """When an earlier action first used this action's key."""

    considered: tuple[str, ...] | None = None
    """Where a scope holds very many records: the few that can bear on this action."""
    elsewhere: tuple[str, ...] = ()
    """Records credited to other actions."""
    shared: tuple[str, ...] = ()
    """Records that this action and another have an equal right to."""
    repeats: str | None = None
    """An equal record that an earlier action made."""

    duplicates: tuple[str, ...] = ()
    """Equal records that no link ties to the action, and that an attempt with an unknown outcome accounts for."""
    differing_arguments: tuple[str, ...] = ()
    """The arguments in which its attempts differ."""
    where: Payload | None = None
    """Which records it is about, where that is less than the expected values of the scope fields."""
    rewritten: dict[str, tuple[str, ...]] = {}
    """By record: the fields whose present value a later action asked for."""
    maybe_rewritten: dict[str, dict[str, Doubt]] = {}
    """The same, where the other action may not have been later, or may have been about another record."""
    undone: tuple[str, ...] = ()
    """Records that a later action undid, or brought back after a deletion."""
    maybe_undone: dict[str, Doubt] = {}
    tidied: tuple[str, ...] = ()
    """Records that the same run undid."""
    deleted: tuple[str, ...] = ()
    """Records in an update's scope that are gone, and that some action asked to delete."""
    unmoved: tuple[str, ...] = ()
    """Records that an update named, although they do not have the values of its scope now."""
    left_scope: tuple[str, ...] = ()
    """The scope fields that those records need not have any more."""
    erased: bool = False
    """A later action deleted or renamed the record that this one is about."""
    maybe_erased: Doubt | None = None
    made_earlier: bool = False
    """An earlier action made the record that this one deletes."""
    asked_by_another: bool = False
    """This action was refused, and one that was not asked for the same."""
    agents_until_ms: int = 0
    """Nobody but the agent wrote to the source up to this time, so no stamp until then hints at someone's edit."""
    steps: dict[str, Step] = {}
    """By record."""
    unasked: dict[str, tuple[str, ...]] = {}
    """By record: the columns that changed although no call named them, and `may_change` does not."""
    lookalikes: tuple[Lookalike, ...] = ()
    source_in_doubt: bool = False
    """So many successful calls find no record that the source may not be the right one."""
    retry_bar: RetryBar | None = None


NO_CONTEXT = Context()
