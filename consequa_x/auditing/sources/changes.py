"""What is new, changed or gone since the export that was taken before the runs."""

from collections.abc import Hashable
from contextlib import suppress
from itertools import compress
from operator import ne
from typing import Any

from consequa_x.auditing.sources.clock import Clock
from consequa_x.auditing.sources.columns import Columns, named_columns
from consequa_x.auditing.sources.grid import Cells
from consequa_x.auditing.sources.records import RecordMaker, take
from consequa_x.auditing.specs import folded
from consequa_x.errors import ValidationError
from consequa_x.records import Payload
from consequa_x.support.jsontext import parse_json
from consequa_x.verification.layout import ACTOR, BEFORE, CATEGORIES, CHANGED, IS_GONE, IS_NEW
from consequa_x.verification.values import Equality, loose_key

_MOST_CATEGORIES, _ROWS_PER_CATEGORY = 24, 10
_FLAT_KEY = Equality(None, text_booleans=True).key_function("")


def records_with_changes(maker: RecordMaker, now: Columns, before: Columns) -> list[Payload]:
    """The wanted rows of both exports, and every one that is new, changed or gone."""
    ids, earlier_ids = _identities(maker, now), _identities(maker, before)
    earlier_row = {identity: row for row, identity in enumerate(earlier_ids)}
    kept = {row: earlier_row[identity] for row, identity in enumerate(ids) if identity in earlier_row}
    changes = _changes(maker, now, before, kept)
    wanted, wanted_earlier = maker.wanted(now) | changes.keys(), maker.wanted(before)
    rows = [row for row in range(len(ids)) if row in wanted or row not in kept or kept[row] in wanted_earlier]
    is_sample = maker.spec.is_partial and isinstance(maker.spec.before, list)  # It lacks old rows too.
    records = [
        record | ({} if row not in kept and is_sample else {IS_NEW: row not in kept}) | changes.get(row, {})
        for row, record in zip(rows, maker.records(now, rows), strict=True)
    ]
    gone = [] if maker.spec.is_partial else sorted(set(range(len(earlier_ids))).difference(kept.values()))
    records += [record | {IS_NEW: False, IS_GONE: True} for record in maker.records(before, gone)]
    if categories := _categories(maker, before):
        for record, row in zip(records, [*map(kept.get, rows), *gone], strict=True):
            record |= {} if row is None else {CATEGORIES: {name: cells[row] for name, cells in categories.items()}}
    return records


def _categories(maker: RecordMaker, before: Columns) -> dict[str, Cells]:
    """The columns that no contract names and that have a few values, each shared by many rows, such as a tier."""
    named = set(map(folded, named_columns(maker.spec, maker.selection)))
    columns = {name: before.at_best(name) for name in before.grid.names if name and folded(name) not in named}
    most = min(_MOST_CATEGORIES, before.grid.size // _ROWS_PER_CATEGORY)
    flat = {name: cells for name, cells in columns.items() if set(map(type, cells)).isdisjoint((dict, list))}
    return {name: cells for name, cells in flat.items() if 1 < len(set(cells)) <= most}


def _identities(maker: RecordMaker, columns: Columns) -> list[Hashable]:
    """Each row's id. A row that has none is known by its values."""
    return [
        identity or tuple(str(loose_key(columns[name][row])) for name in maker.selection.columns)
        for row, identity in enumerate(maker.ids(columns, None))
    ]


def _changes(maker: RecordMaker, now: Columns, before: Columns, kept: dict[int, int]) -> dict[int, Payload]:
    """`BEFORE` and `CHANGED`, for each row that differs from its earlier self in any column."""
    named = named_columns(maker.spec, maker.selection) | maker.selection.columns
    own_names = {folded(name): name for name in (*before.grid.names, *now.grid.names) if name}
    others = {key: name for key, name in own_names.items() if key not in set(map(folded, named))}
    # A column that only one export has says nothing, unless rows leave out what they have no value for.
    comparable = [name for name in (*named, *others.values()) if all(name in e or e.grid.sparse for e in (now, before))]
    rows, earlier_rows = list(kept), list(kept.values())
    changes: dict[int, Payload] = {}
    for name in comparable if kept else ():
        new, old = (side[name] if name in named or name not in side else side.at_best(name) for side in (now, before))
        unequal = compress(rows, map(ne, take(new, rows), take(old, earlier_rows)))
        changed = [row for row in unequal if not is_same(new[row], old[kept[row]], maker.clock)]
        were = [kept[row] for row in changed]
        earlier = {name: maker.values(before, name, were)} if name in maker.selection.columns else {}
        if name == maker.spec.actor:
            earlier[ACTOR] = maker.actors(before, were)
        own_name = own_names.get(folded(name))
        for position, row in enumerate(changed):
            its = changes.setdefault(row, {BEFORE: {}, CHANGED: []})
            its[BEFORE] |= {field: cells[position] for field, cells in earlier.items()}
            its[CHANGED] += [own_name] if own_name and own_name not in its[CHANGED] else []
    return changes


def is_same(new: Any, old: Any, clock: Clock) -> bool:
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
