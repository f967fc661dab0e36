"""Deletions with no `before`. All that shows of one is an id that belongs to a table, and is not there."""

from collections.abc import Iterator, Sequence
from typing import Any

from consequa_x.auditing.drafting.anchors import Catalog, likeness, names_the_table
from consequa_x.auditing.drafting.effects import Effect
from consequa_x.auditing.drafting.rules import Rule
from consequa_x.auditing.drafting.spellings import pattern_of
from consequa_x.auditing.drafting.tables import Table
from consequa_x.auditing.drafting.usage import Logged, Tool, cases_of, lists_in, presence
from consequa_x.auditing.drafting.values import MOST, NEARLY_ALL, is_given, is_surprising, key_of, number_in, outline

_EXAMPLES = 200


def unseen_deletions(tool: Tool, calls: Sequence[Logged], catalog: Catalog) -> Iterator[Effect]:
    tables = [table for table in catalog.tables if not table.has_before and len(table.id) == 1]
    for for_each in (None, *lists_in(calls)) if tool.verb not in ("reads", "creates") else ():
        cases = cases_of(calls, for_each)
        for path, share in presence(cases).items():
            values = [case.values[path] for case in cases if type(case.values.get(path)) in (str, int)]
            if share < NEARLY_ALL or not is_given(path) or not values or (for_each and path.startswith("args")):
                continue
            for table in tables:
                absent = [value for value in values if key_of(value) not in table.index(table.id[0])]
                name = for_each if for_each and path == "item" else path
                if len(absent) >= MOST * len(values) and _are_ids_of(table, tool, name, values, absent):
                    where = [Rule(table, table.id[0], path, why=f"{len(absent)} of {len(values)} are not there")]
                    effect = Effect(tool, "deletes", table, where, for_each=for_each, rate=len(absent) / len(values))
                    effect.outcomes = effect.judge(calls)
                    yield effect


def _are_ids_of(table: Table, tool: Tool, path: str, values: list[Any], absent: list[Any]) -> bool:
    """By a prefix, by those that are there, by the gaps in a series of numbers, or else by names."""
    [column] = table.id
    cells = [row.now[column] for row in table.rows[:_EXAMPLES]]
    if cells and set(map(outline, values)).isdisjoint(map(outline, cells)) and len(absent) == len(values):
        return False
    own, its = ({(pattern_of(each) or "").rstrip("0") for each in some} for some in (values, cells))
    is_known = any(number_in(value) is None and key_of(value) in table.index(column) for value in values)
    hints = (tool.verb == "deletes") + names_the_table(tool, table) + (likeness(path, table, column) == 2)
    return bool(own & its - {""}) or is_known or hints >= 2 or _fill_gaps(absent, len(values), table)


def _fill_gaps(absent: list[Any], tried: int, table: Table) -> bool:
    held, numbers = table.index(table.id[0]), set(map(key_of, absent))
    if not held or not all(type(key) is int for key in (*numbers, *held)):
        return False
    series = range(min(held), max(held) + 1)  # type: ignore[type-var, call-overload, operator]
    gaps = 1 - len(held) / len(series)
    return gaps < MOST and is_surprising(sum(each in series for each in numbers), tried, gaps)
