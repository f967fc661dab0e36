"""Whether calls change or remove the rows that their arguments name."""

from collections import Counter
from dataclasses import replace

from consequa_x.auditing.drafting.anchors import Catalog, names_the_row, rows_of
from consequa_x.auditing.drafting.balances import Balances
from consequa_x.auditing.drafting.columns import Fit
from consequa_x.auditing.drafting.constants import filled_time, is_in_the_name, set_by_update
from consequa_x.auditing.drafting.effects import Effect
from consequa_x.auditing.drafting.rules import Rule
from consequa_x.auditing.drafting.timing import Rows, are_older, moment_in, timings_of
from consequa_x.auditing.drafting.usage import Case, Tool, Usage
from consequa_x.auditing.drafting.values import MOST, MOSTLY, NEARLY_ALL, SOME, USUAL
from consequa_x.auditing.drafting.words import may_identify

_ENOUGH_KEYS = 4
_UNKNOWN_IDS = 0.2
"""Agents make up ids, and rows come and go, so that share of calls may find none at no cost to the guess."""


def change(
    usage: Usage, catalog: Catalog, balances: Balances, tool: Tool, anchors: list[Rule], cases: list[Case]
) -> Effect | None:
    """By the first of one table's anchors. The others may narrow it."""
    anchor, table = anchors[0], anchors[0].table
    if not anchor.is_from_arguments:
        return None
    where, found = _narrowed(anchors, cases)
    is_by_id, rows = names_the_row(table, where), {case: its for case, its in found.items() if its}
    if is_by_id and anchor.column not in table.id:
        return None  # The id is an anchor too, and finds the rows in which this value is wrong.
    keys = {anchor.key_for(case) for case in rows}
    if len(keys) < min(len(rows) / 3, _ENOUGH_KEYS) and not all(map(catalog.is_an_id, keys)):
        return None  # A word such as `new` is in many columns.
    gone = sum(any(row.is_gone for row in its) for its in rows.values())
    if gone > MOST * len(rows):
        whole = sum(all(row.is_gone for row in its) for its in rows.values())
        shown = f"a row is gone after {gone} of {len(cases)}"
        return Effect(tool, "deletes", table, where, shown=shown, rate=(gone + whole) / 2 / len(rows))
    rows = {case: present for case, its in rows.items() if (present := [row for row in its if not row.is_gone])}
    if not rows or _written(rows) < SOME * len(rows):
        return None
    if table.has_before and not is_by_id and not any(row.changes for its in rows.values() for row in its):
        return None
    if not table.has_before and len(rows) < (SOME if is_by_id else USUAL) * len(cases):
        return None
    fit = Fit(usage, tool, table, where, rows, creates=False)
    return _update(fit, balances.rules_for(tool, where, list(rows)), cases)


def _update(fit: Fit, steps: list[Rule], cases: list[Case]) -> Effect | None:
    table, rows, tool = fit.table, fit.rows, fit.tool
    changed = sum(any(row.changes for row in its) for its in rows.values())
    timings = timings_of(table, rows, [name for name in table.units if table.role_of(name) != "created_at"])
    if not changed and not timings and are_older(table, rows, "updated_at"):
        return None
    fit.rules += steps
    rules = fit.find() + set_by_update(fit)
    if len(rules) > len(steps):
        rules = [rule for rule in rules if rule.path or rule not in steps]  # A step of 1 then counts versions.
    effect = Effect(tool, "updates", table, fit.where, rules, timings=timings)
    sound = [rule for rule in effect.applied if not rule.is_by_name]

    column = None if fit.rules or (sound and changed) else filled_time(fit, list(timings))
    if column and not any(is_in_the_name(tool, rule) for rule in sound):
        filled = sum(any(column in row.stamps for row in its) for its in rows.values())
        shown = f"it fills {column}" if changed or column in timings else None
        return replace(effect, kind="deletes", rules=[], removed_at=column, shown=shown, rate=filled / len(rows))
    is_changed = bool(steps) or any(any(fit.changes(rule, fit.measure(rule))) for rule in sound if rule not in steps)
    if not sound or (not is_changed and all(row.was is not None for its in rows.values() for row in its)):
        return None
    effect.shown = f"a row changed after {changed} of {len(cases)}" if is_changed else moment_in(timings, cases)
    asked = sum(
        bool(steps) or any(rule.holds(case, its[0]) is not None for rule in sound) for case, its in rows.items()
    )
    effect.rate = max(rule.rate for rule in sound) * min(1, MOST + asked / len(rows))
    spared = _UNKNOWN_IDS * (names_the_row(table, fit.where) + table.has_before)
    effect.rate *= min(1, len(rows) / len(cases) + spared)
    if sum(len(its) > 1 for its in rows.values()) > (1 - NEARLY_ALL) * len(rows):
        _count_rows(effect, sound, rows)
    return effect if is_changed or effect.count != "any" else None


def _narrowed(anchors: list[Rule], cases: list[Case]) -> tuple[list[Rule], Rows]:
    """Add anchors for as long as they single out fewer rows, and lose none that the calls may have written."""
    where, table = [replace(anchors[0], caseless=set())], anchors[0].table
    rows = {case: rows_of(case, table, where) for case in cases}
    for other in sorted(anchors[1:], key=lambda rule: rule.column not in table.id):
        is_an_id = other.column in table.id
        if names_the_row(table, where) or not (is_an_id or max(map(len, rows.values())) > 1):
            break
        is_free = all(other.column != rule.column and other.path != rule.path for rule in where)
        # With no `before`, a value that was written looks just like one that was gone by.
        if is_free and other.is_from_arguments and (table.shows_changes or is_an_id or may_identify(other.column)):
            fewer = {case: rows_of(case, table, [*where, other]) for case in cases}
            singles_out = is_an_id or sum(map(len, fewer.values())) < sum(map(len, rows.values()))
            if singles_out and _written(fewer) >= MOSTLY * _written(rows):
                where, rows = [*where, replace(other, caseless=set())], fewer
    return where, rows


def _written(rows: Rows) -> int:
    """How many cases may have written a row."""
    return sum(any(row.was is None or row.is_gone or row.changes for row in its) for its in rows.values())


def _count_rows(effect: Effect, rules: list[Rule], rows: Rows) -> None:
    """Where a call is about several rows: all of them, all that were in some state, or any."""

    def share(scope: Rows) -> float:
        several = [(case, its) for case, its in scope.items() if its]
        whole = sum(all(rule.holds(case, row) is not False for rule in rules for row in its) for case, its in several)
        return whole / (len(several) or 1)

    table, effect.count, unfiltered = effect.table, "all", share(rows)
    if unfiltered >= NEARLY_ALL:
        return
    pairs = [(case, row) for case, its in rows.items() for row in its if row.changes]
    written = [row.was or {} for case, row in pairs if all(rule.holds(case, row) for rule in rules)]
    for column in (name for name in table.own_columns if len(table.index(name)) < MOST * len(table.rows)):
        former = Counter(was[column] for was in written if type(was[column]) in (str, int, bool))
        for value, count in former.most_common(1):
            scope = {case: [row for row in its if (row.was or {}).get(column) == value] for case, its in rows.items()}
            if count >= NEARLY_ALL * len(written) and share(scope) > max(unfiltered + 1 - NEARLY_ALL, USUAL):
                effect.where.append(Rule(table, column, constant=value))
                return
    if unfiltered < MOSTLY:
        effect.count = "any"
