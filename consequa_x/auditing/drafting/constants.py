"""Values that a tool writes whatever its arguments, such as the status `closed`."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from consequa_x.auditing.drafting.columns import Fit
from consequa_x.auditing.drafting.rules import Rule
from consequa_x.auditing.drafting.tables import Row, Table
from consequa_x.auditing.drafting.usage import Tool
from consequa_x.auditing.drafting.values import (
    BY_CHANCE,
    MOST,
    MOSTLY,
    NEARLY_ALL,
    SOME,
    USUAL,
    chance_of,
    is_surprising,
    key_of,
)
from consequa_x.auditing.drafting.words import ACTOR, FAILED, STATE, mentions, stems_of

_OTHER_ROWS = 400


def set_by_update(fit: Fit) -> list[Rule]:
    """Those that the rows changed to. Where their past is unknown, the one that most sets them apart from others."""
    shown, guessed = [], []
    named = {row.id for rows in fit.rows.values() for row in rows}
    are_new = sum(rows[-1].is_new for rows in fit.rows.values()) > MOST * len(fit.rows)
    sample = fit.table.rows[:: 1 + len(fit.table.rows) // _OTHER_ROWS]
    others = [row for row in sample if row.id not in named and row.is_new == are_new and not row.is_gone]
    for rule in _candidates(fit):
        results = fit.measure(rule)
        is_named = is_in_the_name(fit.tool, rule)
        if changes := fit.changes(rule, results):
            is_shown = sum(changes) >= (0.2 if is_named else 0.4) * len(changes)
            if is_shown and rule.rate >= (MOST if is_named else USUAL) and not _is_misreported(fit, rule):
                shown.append(rule)
        elif rule.rate >= (MOST if is_named else MOSTLY) and not _is_misreported(fit, rule):
            holding = len({row.id for case, holds in results.items() if holds for row in fit.rows[case][-1:]})
            surprise = _chance_of(holding, len({rows[-1].id for rows in fit.rows.values()}), rule, others)
            is_the_state = not others and not fit.rules and mentions(rule.column, STATE) and fit.tool.verb == "updates"
            if is_named or is_the_state or (surprise < BY_CHANCE and (not fit.rules or rule.rate >= MOSTLY)):
                guessed.append(((not is_named, surprise), rule))
    found = shown or [rule for _, rule in sorted(guessed, key=lambda each: each[0])[:1]]
    own = [rule for rule in found if not mentions(rule.column, ACTOR) or rule.constant is None]
    return own if own or fit.rules or not shown else found


def set_by_creation(fit: Fit) -> list[Rule]:
    """A state that the new rows share, and values that tell them from the table's other rows."""
    rules = []
    for rule in _candidates(fit):
        column, results = rule.column, fit.measure(rule)
        if rule.constant is None or mentions(column, ACTOR) or column in (*fit.table.id, fit.table.run_column):
            continue
        others = [str(fit.rows[case][-1].now.get(column)) for case, holds in results.items() if not holds]
        if mentions(column, STATE) and rule.rate >= MOSTLY:
            # Any other state may be a later step in the row's life.
            rule.is_offered_only = rule.rate < NEARLY_ALL or not all(mentions(each, FAILED) for each in others)
            rules.append(rule)
        elif not others and len(results) >= 5 and type(rule.constant) is str and len(fit.table.index(column)) > 1:
            rules.append(rule)
    return rules


def filled_time(fit: Fit, timed: list[str]) -> str | None:
    """A column of times that the calls fill, and that is empty in other rows, as `returned_at` is."""
    table, rows = fit.table, [rows[-1] for rows in fit.rows.values()]
    named = {row.id for row in rows}
    for column in (name for name in table.units if table.role_of(name) in (None, "removed_at")):
        filled = [row for row in rows if column in row.stamps]
        known = [row for row in filled if row.was is not None]
        others = [column in row.stamps for row in table.rows if row.id not in named]
        if len(filled) < USUAL * len(rows) or (others and all(others)):
            continue
        if known:
            if sum(bool(row.changed(column)) and not (row.was or {}).get(column) for row in known) > MOST * len(known):
                return column
        elif (
            column in timed
            or _echoes(fit.tool, table, column)
            or (others and is_surprising(len(filled), len(rows), (sum(others) + 1) / (len(others) + 2)))
        ):
            return column
    return None


def _candidates(fit: Fit) -> Iterator[Rule]:
    """For each column, its usual value. The calls that had the last word on their rows know best."""
    final = [rows for case, rows in fit.rows.items() if not fit.followers(case)]
    rows = [row for its in (final if len(final) >= 2 else fit.rows.values()) for row in its]
    for column in fit.free_columns():
        changed = [row for row in rows if row.changed(column) is not False]
        counts: Counter[Any] = Counter(cell for row in changed if type(cell := row.now.get(column)) not in (list, dict))
        for rank, (value, count) in enumerate(counts.most_common(3)):
            if count < SOME * len(changed) and len(changed) > 1 / SOME:
                break
            rule = Rule(fit.table, column, constant=value)
            # A value that is seen once may be a time, a counter or an argument in another form.
            is_lone = count == 1 and (len(fit.rows) > 1 or any(each.isdigit() for each in str(value)[1:]))
            if (value is None or column not in fit.table.units) and (
                is_in_the_name(fit.tool, rule) or not (rank or is_lone)
            ):
                yield rule


def _chance_of(holding: int, rows: int, rule: Rule, others: list[Row]) -> float:
    """That so many rows would have the value, if they were like the others."""
    key = key_of(rule.constant)
    usual = (sum(key_of(row.now.get(rule.column)) == key for row in others) + 1) / (len(others) + 2)
    return chance_of(holding, rows, usual) if others and usual < USUAL * holding / rows else 1


def _is_misreported(fit: Fit, rule: Rule) -> bool:
    """A tool that answers with another value of the column has only read the row, before something else wrote it."""
    known = {key_of((row.was or {}).get(rule.column)) for rows in fit.rows.values() for row in rows}
    known = (known | fit.table.index(rule.column).keys()) - {key_of(rule.constant), None}
    path = f"result.{rule.column}"
    return sum(key_of(case.values.get(path)) in known for case in fit.rows) > MOST * len(fit.rows)


def is_in_the_name(tool: Tool, rule: Rule) -> bool:
    """As `closed` is in close_ticket, and the flag `suspended` in suspend_member."""
    if key_of(rule.constant) == 1:
        return _echoes(tool, rule.table, rule.column)
    return type(rule.constant) is str and len(rule.constant) < 24 and _echoes(tool, rule.table, rule.constant)


def _echoes(tool: Tool, table: Table, name: str) -> bool:
    return tool.verb != "reads" and bool((stems_of(tool.name) - stems_of(table.name)) & stems_of(name))
