"""The records of one read, indexed so that finding an action's rows does not grow with the table."""

from collections.abc import Callable, Hashable, Iterable
from operator import attrgetter

from consequa_x.records import Observation, Payload
from consequa_x.verification.layout import Layout
from consequa_x.verification.rows import Row
from consequa_x.verification.values import Key, Pattern, Shape

FEW = 24
"""Up to this many rows are simply scanned."""

_NOT_WORTH_AN_INDEX = 4
_time_and_id = attrgetter("latest", "id")


class RowIndex:
    """Rows that can be narrowed by their values. Each index is built when it is first needed."""

    __slots__ = ("_by_id", "_earlier", "_indexes", "_selections", "rows", "source")

    def __init__(self, rows: list[Row], source: str = "") -> None:
        self.rows, self.source = rows, source
        self._indexes: dict[Shape, dict[Key, RowIndex]] = {}
        self._selections: dict[Hashable, list[Row]] | None = None
        self._earlier: RowIndex | None = None

    def where(self, pattern: Pattern) -> "RowIndex":
        found = self.having(pattern.shape, pattern.key)
        return RowIndex([row for row in found.rows if pattern.matches(row.values)]) if pattern.verbatim else found

    def formerly(self, pattern: Pattern) -> list[Row]:
        """The rows that had these values in the export from before the runs, and no longer do."""
        if self._earlier is None:
            self._earlier = RowIndex([row.as_it_was() for row in self.rows if row.before])
            self._by_id = {row.id: row for row in self.rows if row.before}
        rows = (self._by_id[row.id] for row in self._earlier.where(pattern).rows)
        return [row for row in rows if not pattern.matches(row.values)]

    def having(self, shape: Shape, key: Key) -> "RowIndex":
        if len(self.rows) <= _NOT_WORTH_AN_INDEX:
            rows = [row for row in self.rows if shape.key(row.values) == key]
            return self if len(rows) == len(self.rows) else RowIndex(rows) if rows else _NOTHING
        index = self._indexes.get(shape)
        if index is None:
            index = {}
            for row in self.rows:
                row_key = shape.key(row.values)
                if bucket := index.get(row_key):
                    bucket.rows.append(row)
                else:
                    index[row_key] = RowIndex([row])
            self._indexes[shape] = index
        return index.get(key, _NOTHING)

    def select(self, name: Hashable, keep: Callable[[Row], bool]) -> list[Row]:
        """The rows that pass a test. A long list is made once, and kept under the test's name."""
        if len(self.rows) <= FEW:
            return [row for row in self.rows if keep(row)]
        selections = self._selections = self._selections or {}
        if name not in selections:
            selections[name] = [row for row in self.rows if keep(row)]
        return selections[name]


_NOTHING = RowIndex([])


def in_order(rows: list[Row]) -> list[Row]:
    """Sort rows into one fixed order, so that no verdict depends on the order they came in."""
    if len(rows) > 1:
        rows.sort(key=_time_and_id)
    return rows


def index_rows(records: Iterable[Payload], layout: Layout, source: str = "") -> RowIndex:
    """Parse the records of one read."""
    rows: dict[str, Row] = {}
    disputed = []
    for position, record in enumerate(records):
        row = Row(record, position, layout)
        first = rows.setdefault(row.id, row)
        # Overlapping pages repeat a row, which is harmless as long as both copies agree.
        if first is not row and first.values != record:
            first.fault = row.fault = "appears twice with different values"
            disputed.append(row)
    return RowIndex(in_order([*rows.values(), *disputed]), source)


def index_of(observation: Observation, layout: Layout) -> RowIndex:
    """The index of a readback. One with several rows is kept with it, since many actions may share the read."""
    if len(observation._records) < 2:
        return index_rows(observation._records, layout, observation.source)
    kept: dict[bytes, RowIndex] = vars(observation).setdefault("row_indexes", {})
    if layout.name not in kept:
        kept[layout.name] = index_rows(observation._records, layout, observation.source)
    return kept[layout.name]
