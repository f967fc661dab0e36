"""Which columns of a call's rows hold its arguments: as given, converted, through a table of words, or in a list."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from datetime import datetime
from random import Random
from typing import Any

from consequa_x.auditing.drafting.anchors import likeness
from consequa_x.auditing.drafting.rules import Rule
from consequa_x.auditing.drafting.spellings import conversions
from consequa_x.auditing.drafting.tables import Row, Slot, Table, slots_in
from consequa_x.auditing.drafting.usage import Case, Tool, Usage, presence
from consequa_x.auditing.drafting.values import (
    MOST,
    MOSTLY,
    NEARLY_ALL,
    USUAL,
    is_given,
    is_telling,
    json_literal,
    key_of,
    number_in,
    outline,
)
from consequa_x.verification.values import items_in, loose_key

_EXAMPLES = 8
_MOST_WORDS = 12
_WEIGHT_IF_FOLLOWED = 0.4
"""Of a row that lacks a value, where a later call names the row and may have overwritten it."""
_ABOVE_CHANCE = 0.2
_ENOUGH = 3


class Fit:
    """The rules for one tool's cases and their rows. Each rule that is found narrows the rows of a creation."""

    def __init__(
        self, usage: Usage, tool: Tool, table: Table, where: list[Rule], rows: dict[Case, list[Row]], creates: bool
    ) -> None:
        self.usage, self.tool, self.table, self.where, self.creates = usage, tool, table, where, creates
        self.rows = {case: its for case, its in rows.items() if its}
        self.rules: list[Rule] = []
        self.paths = [path for path in presence(list(self.rows)) if is_given(path) and path != "args"]
        self._later: dict[Case, list[Any]] = {}

    def find(self) -> list[Rule]:
        if not self.creates:
            self._take_best(self._named_by_call)
        for proposals in (self._copies, self._structures, self._conversions, self._removals, self._lookups):
            self._take_best(proposals)
        for rule in self.rules if len({each.column for each in self.rules}) > 1 else ():
            is_a_list = rule.column in self.table.list_columns
            if (
                is_a_list
                and likeness(rule.path or "", self.table, rule.column) < 2
                and not all(self.measure(rule).values())
            ):
                rule.is_offered_only, rule.why = True, f"{rule.why}, but a list under another name may be a history"
        if self.rules:
            self.rules += list(self._by_name())
        return sorted(self.rules, key=lambda rule: self.paths.index(rule.path) if rule.path in self.paths else 0)

    def followers(self, case: Case) -> list[Any]:
        """The later calls that name this case's row."""
        if case not in self._later:
            row, in_world = self.rows[case][-1], bool(self.table.world)
            keys = {self.where[0].key_for(case)} if self.where else set()
            keys = {key_of(row.now[self.table.id[-1]])} | (set() if self.creates else keys)
            later = (self.usage.mentions(key, case.of, in_world, later=True) for key in keys)
            self._later[case] = [] if row.id in self.table.versions else [each for some in later for each in some]
        return self._later[case]

    def doubt(self, case: Case, column: str | None) -> float:
        """How much it counts against a rule that this case's row lacks the value."""
        later, key = self.followers(case), key_of(self.rows[case][-1].now.get(column or ""))
        return 1 if not later else 0 if any(key in each.given for each in later) else _WEIGHT_IF_FOLLOWED

    def measure(self, rule: Rule) -> dict[Case, bool]:
        """Give the rule its rate, and say for each case that it is about whether it holds."""
        results = {}
        for case, rows in self.rows.items():
            found = [rule.holds(case, row) for row in rows]
            if found[0] is not None:
                results[case] = any(found)
        agreed = sum(results.values())
        against = sum(self.doubt(case, rule.column_for(case)) for case, holds in results.items() if not holds)
        final = [holds for case, holds in results.items() if not self.followers(case)]
        rule.rate = max(agreed / (agreed + against or 1), sum(final) / len(final) if len(final) >= _ENOUGH else 0)
        rule.why = f"so in {agreed} of {len(results)} {'items' if 'item' in next(iter(self.rows)).scope else 'calls'}"
        return results

    def changes(self, rule: Rule, results: dict[Case, bool]) -> list[bool]:
        """For each case in which it holds, and whose row's past is known, whether the column changed."""
        found = (
            [row.changed(rule.column_for(case) or "") for row in self.rows[case] if rule.holds(case, row)]
            for case, holds in results.items()
            if holds
        )
        return [any(each) for each in found if each[0] is not None]

    def free_columns(self) -> list[str]:
        """Those that no rule is about. An update may change a column that it goes by, but not the id."""
        table = self.table
        taken = [rule.column for rule in self.rules + (self.where if self.creates or not table.shows_changes else [])]
        taken += [table.world or "", *([] if self.creates else table.id)]
        return [name for name in table.columns if not any(_overlap(name, other) for other in taken)]

    def _free_paths(self) -> list[str]:
        taken = [rule.path or "" for rule in self.rules + self.where]
        taken += [rule.column for rule in self.rules if rule.is_named_by_call]
        return [path for path in self.paths if not any(_overlap(path, other) for other in taken)]

    def _take_best(self, proposals: Callable[[], Iterator[Rule]]) -> None:
        measured = [(rule, self.measure(rule)) for rule in proposals()]

        def rank(pair: tuple[Rule, dict[Case, bool]]) -> tuple[float, ...]:
            rule, results = pair
            alike = likeness(rule.path or "", self.table, rule.column)
            return round(rule.rate + alike / 10, 1), sum(results.values()), alike, rule.mode == "expect"

        for rule, _ in sorted((pair for pair in measured if pair[0].rate >= MOST), key=rank, reverse=True):
            shares_item = rule.item_key and all(each.item_key for each in self.rules if each.column == rule.column)
            is_free = rule.is_named_by_call or shares_item or rule.column in self.free_columns()
            if is_free and rule.path in self._free_paths() and self._is_sound(rule, results := self.measure(rule)):
                self._adopt(rule, results)

    def _is_sound(self, rule: Rule, results: dict[Case, bool]) -> bool:
        is_alike = likeness(rule.path or "", self.table, rule.column) == 2
        is_varied = len({rule.key_for(case) for case in results}) > max(_ENOUGH, MOST * len(results))
        if rule.rate < (MOST if is_alike or is_varied else USUAL):
            return False
        if changes := [] if self.creates else self.changes(rule, results):
            return sum(changes) >= _ABOVE_CHANCE * len(changes) or (is_alike and any(changes))
        if is_alike or rule.is_named_by_call:
            return True
        cases, keys = list(results), {rule.key_for(case) for case in results}
        if len(keys) == 1 or len(cases) < 2 * _ENOUGH:
            return rule.mode != "lacks" and any(map(is_telling, keys))
        # Held against the rows of other calls, it must do worse.
        others = zip(cases, Random(0).sample(cases, len(cases)), strict=True)
        by_chance = sum(any(rule.holds(case, row) for row in self.rows[other]) for case, other in others)
        return sum(results.values()) - by_chance >= _ABOVE_CHANCE * sum(results.values())

    def _adopt(self, rule: Rule, results: dict[Case, bool]) -> None:
        self.rules.append(rule)
        for case in (case for case, holds in results.items() if holds):
            fitting = [row for row in self.rows[case] if rule.holds(case, row)]
            note_spelling(rule, case, fitting)
            if self.creates:
                self.rows[case] = fitting

    def _named_by_call(self) -> Iterator[Rule]:
        for name in self._free_paths():
            probe = Rule(self.table, name, is_named_by_call=True)
            if sum(probe.column_for(case) is not None for case in self.rows) > MOST * len(self.rows):
                others = (path for path in self._free_paths() if path != name)
                yield from (Rule(self.table, name, path, is_named_by_call=True) for path in others)

    def _copies(self) -> Iterator[Rule]:
        votes: Counter[tuple[str, Slot]] = Counter()
        paths = self._free_paths()
        for case, rows in self.rows.items():
            for path in paths:
                value = case.values.get(path)
                if type(value) is list and value and not self.creates:
                    found = {slot for row in rows for slot in row.slots.get(key_of(value[0]), ()) if slot.in_list}
                else:
                    found = {slot for row in rows for slot in row.slots.get(key_of(value), ())}
                found |= set() if self.creates else set(_among_text(value, rows))
                votes.update((path, slot) for slot in sorted(found, key=str))
        for path, slot in votes:
            if not slot.in_list:
                yield Rule(self.table, slot.column, path)
            elif not self.creates and not self._replaces_list(path, slot.column):
                yield Rule(self.table, slot.column, path, mode="contains", item_key=slot.item_key)

    def _replaces_list(self, path: str, column: str) -> bool:
        """A tool that adds to lists looks the same wherever they were empty, but the others keep their items."""
        spellings = [Rule(self.table, column, path), *self._converted(path, column)]
        whole = max(spellings, key=lambda rule: sum(self.measure(rule).values()))
        equal, among = self.measure(whole), self.measure(Rule(self.table, column, path, mode="contains"))
        kept = sum(holds and not equal.get(case) and not self.followers(case) for case, holds in among.items())
        return whole.rate >= NEARLY_ALL - _ABOVE_CHANCE and kept <= (len(among) > 1 / _ABOVE_CHANCE**2)

    def _structures(self) -> Iterator[Rule]:
        """A list that a column holds item by item. Where calls add keys that are dropped, the others must match."""
        for path in self._free_paths():
            cases = [case for case in self.rows if type(case.values.get(path)) is list and case.values[path]]
            for column in self.table.list_columns if cases else ():
                rules = [Rule(self.table, column, path), *self._converted(path, column)]
                yield max(rules, key=lambda rule: sum(self.measure(rule).values()))
                if (
                    not self.creates
                    and type(cases[0].values[path][0]) is dict
                    and not self._replaces_list(path, column)
                ):
                    yield Rule(self.table, column, path, mode="contains")

    def _conversions(self) -> Iterator[Rule]:
        columns = self._open_columns()
        for path in self._free_paths():
            for column in columns:
                rules = self._converted(path, column)
                yield from (
                    each for each in rules if column not in self.table.id or "numbered(" in str(each.conversion)
                )

    def _converted(self, path: str, column: str) -> list[Rule]:
        cases = [case for case in self.rows if path in case.values][-_EXAMPLES:]
        votes = Counter(
            text
            for case in cases
            for text in dict.fromkeys(
                each for row in self.rows[case][-4:] for each in conversions(path, case, row.now.get(column) or "")
            )
        )
        rules = [Rule(self.table, column, path, text) for text, _ in votes.most_common(8)]
        return [rule for rule in rules if any(rule.holds(case, row) for case in cases for row in self.rows[case])]

    def _removals(self) -> Iterator[Rule]:
        """An item that is not in a list, and that was there or is in the lists of other rows."""
        for column in () if self.creates else self.table.list_columns + self.table.joined_columns:
            items = slots_in({column: [item for cell in self.table.cells(column) for item in items_in(cell)]})
            for path in self._free_paths():
                votes: Counter[Slot] = Counter()
                cases = [case for case in self.rows if case.values.get(path) not in (None, [])]
                for case in cases:
                    value, was = case.values[path], self.rows[case][-1].was
                    known = slots_in({column: items_in(was.get(column))}) if was else items
                    votes.update(set(known.get(key_of(value[0] if type(value) is list else value), ())))
                for slot, count in votes.most_common(1):
                    if count >= (_ABOVE_CHANCE if self.table.shows_changes else MOST) * len(cases):
                        yield Rule(self.table, column, path, mode="lacks", item_key=slot.item_key)

    def _lookups(self) -> Iterator[Rule]:
        """Each of an argument's few values goes with one value of the column, as `high` may with 3."""
        columns = [name for name in self._open_columns() if name not in self.table.units]
        for path in self._free_paths():
            cases = [case for case in self.rows if type(case.values.get(path)) in (str, int, bool)]
            if not 2 <= len({case.values[path] for case in cases}) <= min(_MOST_WORDS, len(cases) / 2):
                continue
            for column in columns:
                cells: dict[Any, Counter[Any]] = defaultdict(Counter)
                for case in cases:
                    weight = _WEIGHT_IF_FOLLOWED / 2 if self.followers(case) else 1
                    written = (row for row in self.rows[case] if row.changed(column) is not False)
                    for cell in {_flat(row.now.get(column)) for row in written} - {None}:
                        cells[case.values[path]][cell] += weight / len(self.rows[case])  # type: ignore[assignment]
                counts = Counter(case.values[path] for case in cases)
                words = {
                    str(value).lower() if type(value) is bool else str(value): found.most_common(1)[0][0]
                    for value, found in cells.items()
                    if counts[value] > 1 and found.most_common(1)[0][1] > MOST * found.total()
                }
                is_a_sum = all(number_in(each) is not None for each in (*words, *words.values()))
                if len(set(words.values())) > max(1, MOST * len(words)) and not is_a_sum:
                    rule = Rule(
                        self.table, column, path, f"lookup({path}, {json_literal(dict(sorted(words.items())))})"
                    )
                    results = self.measure(rule)
                    # The first call with each value agrees with itself, whatever the column.
                    spare = len(results) - len(words)
                    is_alike = likeness(path, self.table, column) > 0
                    least = USUAL if self.table.shows_changes and not self.creates else MOSTLY
                    is_of_most = len(results) >= MOSTLY * len(cases)
                    if is_of_most and rule.rate >= least and spare >= (2 if is_alike else 2 * _ENOUGH - 1):
                        yield rule

    def _open_columns(self) -> list[str]:
        """The free columns that the calls may have written."""
        rows = [row for its in self.rows.values() for row in its]
        if self.creates or any(row.was is None for row in rows):
            return self.free_columns()
        changed = {name for row in rows for name in row.changes}
        return [name for name in self.free_columns() if name in changed]

    def _by_name(self) -> Iterator[Rule]:
        """An argument under a column's own name counts although it seldom arrives, if it is of the column's kind."""
        for path in self._free_paths():
            values = [case.values[path] for case in self.rows if path in case.values]
            for column in (name for name in self.free_columns() if likeness(path, self.table, name) == 2):
                are_lists = any(type(value) is list for value in values) and column not in self.table.list_columns
                if any(type(value) is dict for value in values) or are_lists or column in self.table.id:
                    continue
                rule = Rule(self.table, column, path)
                results = self.measure(rule)
                lacking = [self.rows[case][-1] for case, holds in results.items() if not holds]
                is_untouched = (
                    not self.creates and sum(bool(row.changed(column)) for row in lacking) <= len(lacking) / 5
                )
                are_its_words = all(
                    key_of(each) in self.table.index(column) and number_in(each) is None for each in values
                )
                is_rare = len(values) < min(_ENOUGH, len(self.rows)) and outline(values[0]) in map(
                    outline, self.table.cells(column)
                )
                is_dropped = all(row.now.get(column) is None for row in lacking)
                rule.is_by_name = rule.rate < MOST
                rule.is_offered_only = rule.is_by_name and not (
                    is_dropped or (is_untouched and (is_rare or (are_its_words and any(results.values()))))
                )
                rule.why += ": a fault, or another meaning?" * rule.is_by_name
                yield rule
                break


def note_spelling(rule: Rule, case: Case, rows: list[Row]) -> None:
    """Tell the rule what the source must allow for these rows to match in an audit."""
    column, value = rule.column_for(case) or "", rule.value_for(case)
    if type(value) is str and rows and all(type(row.now.get(column)) is str for row in rows):
        asked: Hashable = loose_key(value)
        held = [loose_key(row.now[column]) for row in rows]
        if asked not in held and key_of(value) in [key_of(row.now[column]) for row in rows]:
            if isinstance(asked, datetime) or isinstance(held[0], datetime):
                rule.zone = "UTC"
            elif type(asked) is str:
                rule.caseless.add(column)


def _among_text(value: Any, rows: list[Row]) -> Iterator[Slot]:
    """The columns whose text has this value, or the first of this list, as one item of several."""
    first = value[0] if type(value) is list and value else value
    text = str(first).casefold()
    for row in rows if type(first) in (str, int) else ():
        for column, cell in row.now.items():
            may_hold = type(cell) is str and text in cell.casefold() and (cell != first or first is not value)
            if may_hold and key_of(first) in map(key_of, items_in(cell)):
                yield Slot(column, in_list=True)


def _flat(cell: Any) -> Any:
    return None if type(cell) in (list, dict) else cell


def _overlap(path: str, other: str) -> bool:
    path, other = (each.replace("json(", "").replace(")", "") + "." for each in (path, other))
    return path.startswith(other) or other.startswith(path)
