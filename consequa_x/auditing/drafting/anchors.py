"""Which rows of a table each call of a tool is about, and what happened to them at that moment."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from consequa_x.auditing.drafting.finding import may_identify
from consequa_x.auditing.drafting.survey import Survey
from consequa_x.auditing.drafting.tools import SampledCall, Tool, field_in
from consequa_x.auditing.drafting.words import REQUEST_KEY, affinity, mentions, stems_of, words_of
from consequa_x.auditing.sources.clock import MINUTE_MS
from consequa_x.records import Payload
from consequa_x.verification.layout import BEFORE, IS_GONE, IS_NEW

MOST = 0.5
NEARLY_ALL = 0.9

_EARLY_MS, _LATE_MS = 10_000, 120_000
_ZONE_STEP_MS = 900_000
_WIDEST_ZONE_MS = 14 * 3_600_000
_MAX_ROWS_A_CALL = 200
_MARKS = {"creates": (IS_NEW, "new"), "deletes": (IS_GONE, "gone"), "updates": (BEFORE, "changed")}


class Anchor(NamedTuple):
    """A path of the calls whose values identify rows by one column."""

    path: str
    column: str
    found: int
    """In how many calls the value is in the column."""
    rank: tuple[float, ...]


class Timing(NamedTuple):
    """How a column of times follows the calls."""

    offset_ms: int
    """What the column's zone adds."""
    lags_ms: list[int]
    """For each call that one of its rows was stamped after, how soon."""


@dataclass
class Pairing:
    """One tool against one table."""

    tool: Tool
    table: Survey
    where: list[Anchor]
    link: list[Anchor]

    @cached_property
    def targets(self) -> list[tuple[SampledCall, list[Payload]]]:
        """Each call with the rows that it may be about: those that it links to, or else those in its scope."""
        return [(each, self._rows(each, self.link) or self._rows(each, self.where)) for each in self.tool.samples]

    @property
    def names_the_row(self) -> bool:
        """Do the arguments hold the table's own id?"""
        return {anchor.column for anchor in self.where}.issuperset(self.table.id)

    @property
    def names_the_table(self) -> bool:
        return _names_the_table(self.tool, self.table)

    @cached_property
    def timings(self) -> dict[str, Timing]:
        """The columns of times that were stamped at the moment of most calls."""
        timings = {column: self._timing(column) for column in self.table.stamps}
        return {column: each for column, each in timings.items() if len(each.lags_ms) >= MOST * len(self.targets)}

    @cached_property
    def signs(self) -> dict[str, str]:
        """What the rows show to have happened in most calls, each with the evidence. The surest comes first."""
        signs = {}
        for kind, (field, what) in _MARKS.items():
            count = sum(any(row.get(field) not in (None, False) for row in rows) for _, rows in self.targets)
            if count >= MOST * len(self.targets):
                signs[kind] = f"a row is {what} after {self.of_calls(count)}"
        for column, timing in self.timings.items():
            kind = {"created_at": "creates", "removed_at": "deletes"}.get(self.table.role_of(column) or "", "updates")
            if not self.table.role_of(column) and not self.names_the_row:
                kind = "creates"
            signs.setdefault(kind, f"{column} is the moment of {self.of_calls(len(timing.lags_ms))}")
        return {kind: signs[kind] for kind in _MARKS if kind in signs}

    @property
    def would_show_a_write(self) -> bool:
        """Are there `before` rows, or times on both sides, so that an absence of signs means something?"""
        is_clocked = self.tool.samples[0].call.started_ms is not None
        return self.table.has_before or (is_clocked and any(map(self.table.role_of, self.table.stamps)))

    @property
    def lags_ms(self) -> list[int]:
        """How soon rows were stamped after their calls, in order."""
        return sorted(max(lag, 0) for timing in self.timings.values() for lag in timing.lags_ms)

    def echoes(self, name: str) -> bool:
        """Does a column or a value repeat what the tool's name says, other than the table?"""
        return bool((stems_of(self.tool.name) - stems_of(self.table.name)) & stems_of(name))

    def of_calls(self, count: int) -> str:
        return f"{count} of {len(self.targets)} calls"

    def _rows(self, sample: SampledCall, anchors: list[Anchor]) -> list[Payload]:
        table = self.table
        keys = {anchor.column: table.key_of(sample.values.get(anchor.path)) for anchor in anchors}
        fewest = min((table.index(column).get(key, []) for column, key in keys.items()), key=len, default=[])
        rows = [row for row in fewest if all(table.key_of(row[column]) == key for column, key in keys.items())]
        return rows[-_MAX_ROWS_A_CALL:]

    def _timing(self, column: str) -> Timing:
        stamps = self.table.stamps[column]
        # A time with no seconds, as spreadsheets write it, may stand up to a minute before its call.
        early_ms = _EARLY_MS + MINUTE_MS * all(stamp % MINUTE_MS == 0 for stamp in stamps.values())
        lags_by_offset: dict[int, dict[int, int]] = {0: {}}
        for number, (sample, rows) in enumerate(self.targets):
            start = sample.call.started_ms
            for stamp in (stamps[id(row)] for row in rows if id(row) in stamps) if start is not None else ():
                steps, lag = divmod(stamp - (start or 0) + early_ms, _ZONE_STEP_MS)
                if lag <= early_ms + _LATE_MS and abs(steps * _ZONE_STEP_MS) <= _WIDEST_ZONE_MS:
                    lags_by_offset.setdefault(steps * _ZONE_STEP_MS, {})[number] = lag - early_ms
        offset = max(lags_by_offset, key=lambda each: len(lags_by_offset[each]))
        # Two calls can fit some zone by chance.
        if len(lags_by_offset[offset]) < 3 or not self.table.lacks_zone(column):
            offset = 0
        return Timing(offset, list(lags_by_offset[offset].values()))


def pair(tool: Tool, table: Survey) -> Pairing | None:
    """None if nothing in the tool's calls leads to this table."""
    anchors = sorted(_anchors(tool, table), key=lambda anchor: anchor.rank, reverse=True)
    of_run = _one_a_column([anchor for anchor in anchors if anchor.path.startswith("run.")])[:1]
    of_arguments = _one_a_column([anchor for anchor in anchors if anchor.path.startswith("args.")])
    keys = [each for each in of_arguments if mentions(field_in(each.path), REQUEST_KEY) and _is_key(each, table)]
    keys += [anchor for anchor in anchors if anchor.path == "call.id"]
    subjects = [each for each in of_arguments if each not in keys and tool.paths[each.path] >= NEARLY_ALL]

    in_id = [anchor for anchor in subjects if anchor.column in table.id]
    where = _one_a_column(of_run + (in_id or subjects[:1]))
    scoped = {anchor.column for anchor in where}
    returned = [
        anchor
        for anchor in anchors
        if anchor.path.startswith("result") and anchor.column in table.id and anchor.column not in scoped
    ]
    link = keys[:1] or ([anchor for anchor in where if anchor.column in table.id] + returned[:1] if returned else [])
    return Pairing(tool, table, where, link) if subjects or link else None


def _anchors(tool: Tool, table: Survey) -> list[Anchor]:
    anchors = []
    for path, presence in tool.paths.items():
        values = tool.values_at(path)
        if presence < MOST or not all(type(value) in (str, int) for value in values):
            continue
        keys = Counter(map(table.key_of, values))
        field, are_numbers = field_in(path), all(isinstance(key, int | float) for key in keys)
        for column in table.columns:
            index = table.index(column)
            found = sum(count for key, count in keys.items() if key in index)
            likeness = 2 if path == "result" and column in table.id else affinity(field, column, table.name)
            identifies = may_identify(field) or may_identify(column) or column in table.id
            if found < MOST * len(values):
                # The rows of a tool that deletes them, or that never works, are not there to be matched.
                is_meant = tool.verb is not None and _names_the_table(tool, table)
                fits = is_meant and likeness == 2 and identifies and path.startswith("args.")
            elif are_numbers:  # Any small number is some row's id.
                are_long = all(len(str(key)) >= 4 for key in keys)
                fits = identifies and (likeness > 0 or (may_identify(field) and are_long))
            else:
                fits = identifies or (len(index) >= 0.2 * len(table.rows) and (len(keys) > 1 or likeness == 2))
            if fits and column not in table.stamps:
                rank = found >= MOST * len(values), identifies, column in table.id, likeness, len(index), found
                anchors.append(Anchor(path, column, found, rank))
    return anchors


def _names_the_table(tool: Tool, table: Survey) -> bool:
    return not stems_of(tool.name).isdisjoint(stems_of(table.name))


def _is_key(anchor: Anchor, table: Survey) -> bool:
    """`request_id` names a row of a table of requests, and only elsewhere is it a key."""
    return "idempotency" in words_of(anchor.path) or (
        anchor.column not in table.id and len(table.index(anchor.column)) >= MOST * anchor.found
    )


def _one_a_column(anchors: list[Anchor]) -> list[Anchor]:
    """The first for each column and each path."""
    chosen: list[Anchor] = []
    for anchor in anchors:
        if all(anchor.column != each.column and anchor.path != each.path for each in chosen):
            chosen.append(anchor)
    return chosen
