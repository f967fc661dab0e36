"""Nothing else changed: rows that are new, changed or gone with no action behind them, and columns that none named."""

from collections.abc import Iterable
from typing import NamedTuple

from consequa_x.auditing.specs import Terms, folded
from consequa_x.records import Payload
from consequa_x.verification.layout import (
    ACTOR,
    CHANGED,
    CREATED,
    IS_GONE,
    IS_NEW,
    RECORD_DELETED,
    RECORD_UPDATED,
    REMOVED,
    UPDATED,
    VERSIONS,
    without_versions,
)

CHANGE = "@change"
"""Of an unexplained row: created, changed or deleted."""
IS_FINDING = "@finding"
"""Nobody but the agent writes there, and no call with an unknown verdict may have written it."""


class Watch(NamedTuple):
    """Which changes to one source some action should account for."""

    own_actors: tuple[str, ...]
    only_writer: bool
    span_ms: tuple[int, int] | None

    def changes(self, records: Iterable[Payload]) -> list[Payload]:
        """Those records, each with its `CHANGE`."""
        found = ((record, self._change_in(record)) for record in records)
        return [
            without_versions(record) | change | {IS_FINDING: self.only_writer} for record, change in found if change
        ]

    def _change_in(self, record: Payload) -> Payload | None:
        if IS_GONE in record:
            return {CHANGE: "deleted"}
        is_ours = self.only_writer or record.get(ACTOR) in self.own_actors
        if record.get(IS_NEW, is_ours and self._is_during(record.get(CREATED))):
            return {CHANGE: "created"}
        kind = "deleted" if self._is_during(record.get(REMOVED)) else "changed"
        if IS_NEW in record:  # An earlier export says more than any stamp.
            return {CHANGE: kind} if CHANGED in record else None
        if VERSIONS in record:
            versions = (each for each in record[VERSIONS] if self.only_writer or each.get(ACTOR) in self.own_actors)
            columns = {name: None for each in versions if self._is_during(each[UPDATED]) for name in each[CHANGED]}
            return {CHANGE: kind, CHANGED: list(columns)} if columns else None
        is_touched = kind == "deleted" or self._is_during(record.get(UPDATED))
        return {CHANGE: kind} if self.only_writer and is_touched else None

    def _is_during(self, stamp: object) -> bool:
        return type(stamp) is int and self.span_ms is not None and self.span_ms[0] <= stamp <= self.span_ms[1]


def change_by(terms: Terms) -> str:
    return {RECORD_UPDATED: "changed", RECORD_DELETED: "deleted"}.get(terms.predicate, "created")


def unasked_columns(record: Payload, terms: Terms, named: Iterable[str]) -> tuple[str, ...]:
    """Those that changed, although neither `may_change` nor `named` has them or a path into them."""
    if terms.may_change is None:
        return ()
    names = {*terms.may_change, *map(folded, named)}
    names |= {name.partition(".")[0] for name in names}
    return tuple(column for column in record.get(CHANGED, ()) if folded(column) not in names)
