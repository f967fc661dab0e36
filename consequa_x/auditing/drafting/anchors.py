"""From a call to the rows that it may be about: values of its own that a column also holds."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any

from consequa_x.auditing.drafting.histories import as_seen_by
from consequa_x.auditing.drafting.rules import Rule
from consequa_x.auditing.drafting.spellings import digits_in, pattern_of
from consequa_x.auditing.drafting.tables import Row, Table
from consequa_x.auditing.drafting.usage import Case, Tool, presence
from consequa_x.auditing.drafting.values import MOST, MOSTLY, NEARLY_ALL, field_in, is_given, json_literal, key_of
from consequa_x.auditing.drafting.words import affinity, may_identify, stems_of
from consequa_x.records import Payload

_FOUND_ENOUGH = 0.3
"""The rows of refused calls and of faults are not there."""
_PROBED_CASES = 24
_MOST_TABLES_OF_A_PATH = 6
_MOST_ANCHORS_OF_A_TABLE = 5
_MOST_ROWS_A_CASE = 100


class Catalog:
    """All tables, with one index of their cells, so that not every tool is tried on every table."""

    def __init__(self, tables: list[Table]) -> None:
        self.tables = tables
        self.places: dict[Hashable, list[tuple[Table, str]]] = defaultdict(list)
        self._records: dict[frozenset[str], list[Table]] = {}
        for table in tables:
            for column in table.columns:
                if column != table.world and column not in table.units:
                    place = table, column
                    for key in table.index(column):
                        self.places[key].append(place)

    def anchors(self, tool: Tool, cases: Sequence[Case], respelt: bool = False) -> list[Rule]:
        """The best few for each table. `respelt` ones match the number in an id, whatever stands before it."""
        probed = cases[:: 1 + len(cases) // _PROBED_CASES]
        by_table: dict[Table, list[tuple[tuple[float, ...], Rule]]] = defaultdict(list)
        for path, share in presence(cases).items():
            values = [case.values[path] for case in probed if type(case.values.get(path)) in (str, int)]
            if share < MOST or not values:
                continue
            found = list(self._respelt(path, values) if respelt else self._plain(path, values))
            if not is_given(path):  # An answer that holds a whole record leads only to its id.
                found = [rule for rule in found if rule.column in (*rule.table.id, rule.table.run_column)]
            if len({rule.table for rule in found}) > _MOST_TABLES_OF_A_PATH:
                found = _likeliest(found, tool, probed)
            for rule in found:
                by_table[rule.table].append((_rank(rule, share), rule))
        best = (sorted(ranked, key=lambda each: each[0], reverse=True) for ranked in by_table.values())
        return [rule for ranked in best for _, rule in ranked[:_MOST_ANCHORS_OF_A_TABLE]]

    def is_a_record(self, answer: Payload, of: Table | None = None) -> bool:
        """Are its keys mostly the columns of this table, or of any one?"""
        keys = frozenset(answer)
        if keys not in self._records:
            least = max(3, MOSTLY * len(keys))
            self._records[keys] = [table for table in self.tables if len(keys & set(table.own_columns)) >= least]
        return of in self._records[keys] if of else bool(self._records[keys])

    def is_an_id(self, key: Hashable) -> bool:
        return any(column in table.id for table, column in self.places.get(key, ()))

    @cached_property
    def patterns(self) -> dict[tuple[Table, str], tuple[str, set[int]]]:
        """The columns whose cells are numbers behind one prefix, with its pattern and those numbers."""
        patterns = {}
        for table in self.tables:
            for column in table.own_columns:
                cells = [rows[0].now[column] for rows in table.index(column).values()]
                found = Counter(map(pattern_of, cells[:200]))
                prefixes = {each and each.rstrip("0") for each in found}
                if len(prefixes) == 1 and None not in prefixes and column not in table.units:
                    numbers = {number for cell in cells if (number := digits_in(cell)) is not None}
                    patterns[table, column] = max(filter(None, found), key=len), numbers
        return patterns

    def _plain(self, path: str, values: list[Any]) -> Iterator[Rule]:
        found = Counter(place for value in values for place in self.places.get(key_of(value), ()))
        for (table, column), count in found.items():
            if count >= _FOUND_ENOUGH * len(values):
                yield Rule(table, column, path, rate=count / len(values))

    def _respelt(self, path: str, values: list[Any]) -> Iterator[Rule]:
        numbers = [number for value in values if (number := digits_in(value)) is not None]
        letters = _letters(values[0])
        if not numbers or (letters and any(self.is_an_id(key_of(value)) for value in values)):
            return
        for (table, column), (pattern, held) in self.patterns.items():
            if letters and _letters(pattern) not in ("", letters):
                continue
            count = sum(number in held for number in numbers)
            is_plain = any(key_of(value) in table.index(column) for value in values)
            if count >= MOST * len(values) and not is_plain and len(held) > 1:
                yield Rule(table, column, path, f"numbered({path}, {json_literal(pattern)})", rate=count / len(values))


def rows_of(case: Case, table: Table, where: Sequence[Rule], new_only: bool = False) -> list[Row]:
    """The rows that had these values before the call or, where that is not known, have them now."""
    keys = [(rule.column, rule.key_for(case)) for rule in where]
    if table.world:
        keys.append((table.world, key_of(case.of.run.id)))
    rows = min((table.index(column).get(key, []) for column, key in keys), key=len, default=[])
    if new_only:
        rows = [row for row in rows if row.is_new]
    rows = rows[-_MOST_ROWS_A_CASE:]
    if table.versions and (started_ms := case.of.call.started_ms) is not None:
        rows = [as_seen_by(table, row, started_ms) for row in rows]
    return [row for row in rows if all(key_of((row.was or row.now).get(column)) == key for column, key in keys)]


def names_the_row(table: Table, where: Sequence[Rule]) -> bool:
    """Do the arguments hold the table's own id?"""
    return {rule.column for rule in where if rule.is_from_arguments}.issuperset(table.id)


def names_the_table(tool: Tool, table: Table) -> bool:
    return not stems_of(tool.name).isdisjoint(stems_of(table.name))


def likeness(path: str, table: Table, column: str) -> int:
    """2 if an argument and a column have one name, and 1 if they are alike."""
    name = field_in(path)
    last = stems_of(name.rpartition(".")[2])
    return max(affinity(name, column, table.name), 2 * (bool(last) and last == stems_of(column.rpartition(".")[2])))


def _letters(value: Any) -> str:
    return "".join(filter(str.isalpha, str(value))).casefold()


def _rank(rule: Rule, share: float) -> tuple[float, ...]:
    table, column, path = rule.table, rule.column, rule.path or ""
    variety = len(table.index(column)) / len(table.rows)
    identifies = column in table.id or may_identify(column) or may_identify(field_in(path))
    fits = 2 * rule.rate + identifies + (column in table.id) + likeness(path, table, column) / 2 + min(1, 4 * variety)
    return share >= NEARLY_ALL, fits


def _likeliest(anchors: list[Rule], tool: Tool, cases: Sequence[Case]) -> list[Rule]:
    """Where ids count up from 1, every table holds those of every tool. Its rows must then fit in some other way."""

    def fit(anchor: Rule) -> float:
        table, signs = anchor.table, 0.0
        for case in cases:
            rows, start = rows_of(case, table, [anchor])[-3:], case.of.call.started_ms or 0
            others = [key for key in case.of.given if key != anchor.key_for(case)]
            signs += max((sum(key in row.slots for key in others) for row in rows), default=0)
            signs += max((2 * row.is_gone or row.is_new or bool(row.changes) for row in rows), default=0)
            signs += any((stamp - start + 10_000) % 900_000 < 30_000 for row in rows for stamp in row.stamps.values())
        named = names_the_table(tool, table) + likeness(anchor.path or "", table, anchor.column) / 2
        return signs / len(cases) + named / 2

    cases = cases[:: 1 + len(cases) // 6]
    fits = {anchor: fit(anchor) for anchor in anchors}
    ranked = sorted(anchors, key=fits.__getitem__, reverse=True)[: 3 * _MOST_TABLES_OF_A_PATH]
    return [anchor for anchor in ranked if fits[anchor] > fits[ranked[0]] / 4]
