"""Reading a source's history: one row for each version of a record.

It is read twice. The first pass finds the records that have changed since the runs began, which a later edit may have
moved out of every action's scope. The second takes the versions of those, and of the records that actions look for.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from operator import itemgetter
from typing import Any

from consequa_x.auditing.sources.changes import is_same
from consequa_x.auditing.sources.columns import Columns, named_columns
from consequa_x.auditing.sources.databases import read_database, scan_database
from consequa_x.auditing.sources.files import read_export
from consequa_x.auditing.sources.grid import Grid
from consequa_x.auditing.sources.records import RecordMaker, take
from consequa_x.auditing.sources.table import Selection
from consequa_x.auditing.specs import SourceSpec, folded
from consequa_x.records import Payload
from consequa_x.verification.layout import ACTOR, CHANGED, CREATED, ID, IS_GONE, REMOVED, UPDATED, VERSIONS

_OTHERS = "@others"
"""While it is read, a version's values in all the columns that the source has too."""


class HistoryReader:
    def __init__(self, source: SourceSpec, spec: SourceSpec, selection: Selection) -> None:
        self._source, self._spec, self._wanted = source, spec, selection
        self._selection = replace(selection, columns={}, call_named=(), lookups={}, index=None, is_whole=True)
        self._maker = RecordMaker(spec, self._selection)
        self._since_ms = selection.span_ms[0] if selection.span_ms else None
        self.versioned: set[str] = set()
        """The fields that the history has."""

    def recently_changed(self) -> dict[str, tuple[Any, ...]]:
        """By id, with the values of that id."""
        if self._since_ms is None:
            return {}
        found: dict[str, tuple[Any, ...]] = {}
        for columns in self._columns(scan_database(self._spec, self._since_ms) if self._spec.sql else self._file):
            rows = [row for row, at in enumerate(self._times(columns)) if type(at) is int and at >= self._since_ms]
            values = zip(*(take(columns[name], rows) for name in self._spec.id), strict=True)
            found |= zip(self._maker.ids(columns, rows), values, strict=True)
        return found

    def with_versions(
        self, records: list[Payload], ids: dict[str, tuple[Any, ...]], names: Collection[str]
    ) -> list[Payload]:
        """`records`, and those of `ids` that are gone. `names` are all the columns of the source."""
        by_id: dict[str, list[Payload]] = defaultdict(list)
        self._selection.lookups = {self._spec.id: list(ids.values())}
        narrowed = replace(self._spec, only_writer=False, own_actors=())
        grids = (grid for grid, _ in read_database(narrowed, self._selection)) if self._spec.sql else self._file
        for columns in self._columns(grids):
            for name, version in self._versions_in(columns, ids, names):
                by_id[name].append(version)
        present = {record.get(ID) for record in records}
        gone = [{ID: name, IS_GONE: True} for name in by_id if name not in present and not self._source.is_partial]
        return [self._completed(record, by_id.get(record.get(ID, ""), [])) for record in records + gone]

    def _versions_in(
        self, columns: Columns, ids: Collection[str], names: Collection[str]
    ) -> Iterator[tuple[str, Payload]]:
        maker, spec, source = self._maker, self._spec, self._source
        every_id = maker.ids(columns, None)
        rows = [row for row, name in enumerate(every_id) if name in ids]
        held_in = dict(zip(map(folded, source.id), spec.id, strict=True))
        own = {folded(name) for name in (*held_in, *spec.id, spec.created_at, spec.actor) if name}
        shared = [name for name in names if name in columns and folded(name) not in own]
        fields = {name: held_in.get(folded(name), name) for name in self._wanted.columns}
        cells = {name: maker.values(columns, its, rows) for name, its in fields.items() if its in columns}
        cells[UPDATED] = take(self._times(columns), rows)
        if source.removed_at and source.removed_at in columns:
            cells[REMOVED] = maker.clock.stamps(take(columns[source.removed_at], rows), columns, source.removed_at)
        if spec.actor:
            cells[ACTOR] = maker.actors(columns, rows)
        self.versioned |= cells.keys()
        others = {name: take(columns.at_best(name), rows) for name in shared}
        for at, row in enumerate(rows):
            version = {name: its[at] for name, its in cells.items() if its[at] is not None or name[0] != "@"}
            yield every_id[row], version | {_OTHERS: {name: its[at] for name, its in others.items()}}

    def _completed(self, record: Payload, versions: list[Payload]) -> Payload:
        """A history that does not end in the record as it stands is behind, or keeps old values, and is not used."""
        if not versions or any(type(each.get(UPDATED)) is not int for each in versions):
            return record
        versions.sort(key=itemgetter(UPDATED))
        clock, wholes = self._maker.clock, [each.pop(_OTHERS) for each in versions]
        for version, earlier, now in zip(versions, [wholes[0], *wholes], wholes, strict=False):
            version[CHANGED] = [name for name in now if not is_same(now[name], earlier[name], clock)]
        last = {name: value for name, value in versions[-1].items() if name[0] != "@"}
        if IS_GONE in record:
            record = record | last
        elif not all(is_same(record.get(name), value, clock) for name, value in last.items()):
            return record
        began_ms = self._wanted.began_ms or self._since_ms
        older = sum(each[UPDATED] < began_ms for each in versions) if began_ms else 0
        kept = versions[: older > 1] + versions[max(older - 1, 0) :]
        return ({} if self._source.created_at else {CREATED: versions[0][UPDATED]}) | record | {VERSIONS: kept}

    def _times(self, columns: Columns) -> list[int | str | None]:
        name = self._spec.created_at or ""
        return self._maker.clock.stamps(columns[name], columns, name)

    def _columns(self, grids: Iterator[Grid] | list[Grid]) -> Iterator[Columns]:
        for grid in grids:
            columns = Columns(grid, self._spec, self._selection)
            for name, place in named_columns(self._spec, self._selection).items() if grid.size else ():
                columns.require(name, place.replace(".created_at)", ".at)"))
            yield columns

    @cached_property
    def _file(self) -> list[Grid]:
        return [read_export(self._spec, "file", named_columns(self._spec, self._selection))]
