"""What is new, changed or gone since the export that was taken before the runs."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any

from consequa_x.auditing.sources.clock import Clock
from consequa_x.auditing.sources.columns import Columns, named_columns
from consequa_x.auditing.sources.records import RecordMaker, take
from consequa_x.auditing.specs import folded
from consequa_x.errors import ValidationError
from consequa_x.records import Payload
from consequa_x.support.jsontext import parse_json
from consequa_x.verification.layout import ACTOR, BEFORE, IS_GONE, IS_NEW
from consequa_x.verification.values import Equality, loose_key

_FLAT_KEY = Equality(None, text_booleans=True).key_function("")


def records_with_changes(maker: RecordMaker, now: Columns, before: Columns) -> list[Payload]:
    """The wanted rows of both exports, and every new one."""
    ids, earlier_ids = _identities(maker, now), _identities(maker, before)
    earlier_row = {identity: row for row, identity in enumerate(earlier_ids)}
    present = set(ids)
    wanted, wanted_earlier = maker.wanted(now), maker.wanted(before)
    rows = [
        row
        for row, identity in enumerate(ids)
        if row in wanted or identity not in earlier_row or earlier_row[identity] in wanted_earlier
    ]
    records = maker.records(now, rows)
    for row, record in zip(rows, records, strict=True):
        record[IS_NEW] = ids[row] not in earlier_row

    kept = [
        (record, row, earlier_row[ids[row]]) for record, row in zip(records, rows, strict=True) if not record[IS_NEW]
    ]
    if kept:
        _note_changes(maker, now, before, *zip(*kept, strict=True))
    gone = [row for row in sorted(wanted_earlier) if earlier_ids[row] not in present]
    return records + [record | {IS_NEW: False, IS_GONE: True} for record in maker.records(before, gone)]


def _identities(maker: RecordMaker, columns: Columns) -> list[Hashable]:
    """Each row's id. A row that has none is known by its values."""
    return [
        identity or tuple(str(loose_key(columns[name][row])) for name in maker.selection.columns)
        for row, identity in enumerate(maker.ids(columns, None))
    ]


def _note_changes(
    maker: RecordMaker,
    now: Columns,
    before: Columns,
    records: Sequence[Payload],
    rows: Sequence[int],
    earlier_rows: Sequence[int],
) -> None:
    """Give `BEFORE` to each record whose row differs from its earlier self in any column."""
    named = named_columns(maker.spec, maker.selection)
    others = {folded(name): name for name in (*before.grid.names, *now.grid.names) if name}
    for name in named:
        others.pop(folded(name), None)
    # A column that only one export has says nothing, unless rows leave out what they have no value for.
    comparable = [name for name in others.values() if all(name in side or side.grid.sparse for side in (now, before))]
    for name in (*named, *comparable):
        new, old = (side[name] if name in named else side.at_best(name) for side in (now, before))
        pairs = enumerate(zip(take(new, rows), take(old, earlier_rows), strict=True))
        changed = [index for index, (a, b) in pairs if a != b and not _same(a, b, maker.clock)]
        changed_rows = [earlier_rows[index] for index in changed]
        earlier = {name: maker.values(before, name, changed_rows)} if name in maker.selection.columns else {}
        if name == maker.spec.actor:
            earlier[ACTOR] = maker.actors(before, changed_rows)
        for position, index in enumerate(changed):
            records[index].setdefault(BEFORE, {}).update({field: cells[position] for field, cells in earlier.items()})


def _same(new: Any, old: Any, clock: Clock) -> bool:
    """Are these one value, as two formats spell it?"""
    new, old = _unpacked(new), _unpacked(old)
    if isinstance(new, dict | list) or isinstance(old, dict | list):
        return bool(new == old)
    twin = clock.twin_of(new)
    return _FLAT_KEY(new) == _FLAT_KEY(old) or (twin is not None and loose_key(twin) == loose_key(old))


def _unpacked(cell: Any) -> Any:
    if type(cell) is str and cell[0] in "[{":
        with suppress(ValidationError):
            return parse_json(cell)
    return cell
