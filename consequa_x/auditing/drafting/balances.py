"""Columns that calls add to and subtract from.

No one call explains such a column, so all are solved together. Each row gives an equation:

    change of A  =  x * (amounts of transfers from A)  +  y * (amounts of transfers to A)  +  z * (deposits on A)

Faults spoil some rows, so the factors are those that make the most rows exact. Calls with another answer get a factor
of their own, which comes out as 0 if that answer is a refusal.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from consequa_x.auditing.drafting.anchors import Catalog, rows_of
from consequa_x.auditing.drafting.answers import wording_of
from consequa_x.auditing.drafting.rules import Rule
from consequa_x.auditing.drafting.spellings import FACTORS, scaled
from consequa_x.auditing.drafting.tables import Row, Table
from consequa_x.auditing.drafting.usage import Case, Logged, Tool, Usage, cases_of, choices_in, lists_in, presence
from consequa_x.auditing.drafting.values import MOST, USUAL, is_given, number_in

Numbers = NDArray[np.float64]

_FACTORS = np.array([0, *(sign * each for each in FACTORS[:6] for sign in (1, -1))])
_MOST_ANSWERS = 4
_MOST_CHOICES = 4
_MOST_ROWS = 2_000
_CENT = 0.004


class Step(NamedTuple):
    """One call's possible part in one row's change."""

    tool: Tool
    anchor: Hashable
    path: str | None
    """Of the amount. None for a step of 1."""
    call: Logged
    row: Row
    amount: float


class Balances:
    def __init__(self, usage: Usage, catalog: Catalog) -> None:
        self._catalog = catalog
        self._found: dict[Hashable, dict[tuple[str, str | None], dict[int, tuple[float, bool | None]]]] = {}
        """By tool and anchor, then by column and amount, then by call: its factor, and whether the row shows it."""
        steps: dict[tuple[Table, str], list[Step]] = defaultdict(list)
        if any(table.shows_changes for table in catalog.tables):
            for tool in (each for each in usage.tools.values() if each.verb != "reads" and each.studied):
                for table, column, step in self._steps(tool):
                    steps[table, column].append(step)
        for (_, column), its in steps.items():
            by_amount, by_one = [each for each in its if each.path], [each for each in its if not each.path]
            readers = [each for each in by_one if each.tool.seems_to_read]
            by_one = by_one if len(readers) == len(by_one) else [each for each in by_one if not each.tool.seems_to_read]
            without = {(each.tool, each.anchor) for each in by_one} - {(each.tool, each.anchor) for each in by_amount}
            mixed = by_amount + [each for each in by_one if (each.tool, each.anchor) in without]
            solutions = [self._solved(column, some) for some in (by_amount, by_one, mixed) if some]
            self._note(column, *max(solutions, key=lambda each: each[0])[1:])

    def rules_for(self, tool: Tool, where: Sequence[Rule], cases: Sequence[Case]) -> list[Rule]:
        """The relative changes that most of these cases make to the rows that `where` finds."""
        rules: list[Rule] = []
        for (column, path), by_call in self._found.get((tool, _name_of(where[0])), {}).items():
            own = [by_call[case.of.order] for case in cases if case.of.order in by_call]
            if not own or (path and path not in cases[0].values and path.startswith("item")):
                continue
            [(factor, count)] = Counter(factor for factor, _ in own).most_common(1)
            if (
                factor
                and (path or abs(factor) == 1)
                and count >= USUAL * len(own)
                and all(rule.column != column for rule in rules)
            ):
                rule = Rule(
                    where[0].table, column, path, mode="adds" if factor > 0 else "subtracts", rate=count / len(own)
                )
                size = int(abs(factor)) if abs(factor) >= 1 else abs(factor)
                rule.conversion, rule.constant = (scaled(path, size), None) if path else (None, size)
                rule.steps = {order: each == factor and is_shown for order, (each, is_shown) in by_call.items()}
                rule.why = f"the sums fit for {sum(bool(is_shown) for _, is_shown in own)} of {len(own)} calls"
                rules.append(rule)
        return rules

    def _steps(self, tool: Tool) -> Iterator[tuple[Table, str, Step]]:
        calls = [each for each in tool.calls if each.response != "error" and type(each.call.arguments) is dict]
        for for_each in (None, *lists_in(tool.studied)):
            studied = cases_of(tool.studied, for_each)
            if not studied:
                continue
            anchors = self._catalog.anchors(tool, studied)
            anchors += [each for each in self._catalog.anchors(tool, studied, True) if each.column in each.table.id]
            amounts = [
                path
                for path, share in presence(studied).items()
                if is_given(path) and share >= MOST / 2
                if all(number_in(case.values[path]) is not None for case in studied if path in case.values)
            ]
            for anchor in (each for each in anchors if each.table.shows_changes and is_given(each.path or "")):
                table = anchor.table
                rest = [each for each in anchors if each.table is table and each.column in table.id]
                where = [anchor, *(each for each in rest if anchor.column in table.id and each.column != anchor.column)]
                if anchor.column in table.id[1:] and len(where) > 1:
                    continue
                paths = [path for path in (*amounts, None) if all(path != each.path for each in where)]
                if for_each and not any((each.path or "").startswith("item") for each in where):
                    continue
                for column in _moving_columns(where, studied, amounts):
                    for case in cases_of(calls, for_each):
                        rows = rows_of(case, table, where)
                        for path in paths if len(rows) == 1 and _change(rows[0], column) is not None else ():
                            if amount := number_in(case.values.get(path)) if path else 1:
                                yield table, column, Step(tool, _name_of(anchor), path, case.of, rows[0], amount)

    def _solved(self, column: str, steps: list[Step]) -> tuple[tuple[float, ...], list[Step], list[float], set[Row]]:
        """How good the best solution is, the factor of each step, and the rows that it makes exact."""
        answers = {each.call: wording_of(each.call, self._catalog) for each in steps}
        groups: dict[Logged, Hashable] = {}
        tools = list(dict.fromkeys(each.tool for each in steps))
        for tool in tools:
            usual = dict(Counter(answers[each] for each in tool.calls if each in answers).most_common(_MOST_ANSWERS))
            for each in (each for each in tool.calls if each in answers):
                groups[each] = answers[each] if each.response == "success" and answers[each] in usual else each.response
        best = _solve(column, steps, groups)
        for tool in tools:
            for path, choices in list(choices_in([each for each in tool.calls if each in answers]).items())[:3]:
                if len(choices) <= _MOST_CHOICES:
                    finer = groups | {
                        each: (groups[each], each.values.get(path)) for each in tool.calls if each in groups
                    }
                    other = _solve(column, steps, finer)
                    if other[0][0] >= best[0][0] + max(2, len({each.row for each in steps if each.tool is tool}) / 10):
                        best, groups = other, finer
        # A tool that is called before each payment, with its amount, fits as well as the payment.
        for tool in sorted(tools, key=lambda each: (not each.seems_to_read, each.calls[0].order)):
            if fewer := [each for each in best[1] if each.tool is not tool]:
                other = _solve(column, fewer, groups)
                best = other if other[0][0] >= best[0][0] else best
        return best

    def _note(self, column: str, steps: list[Step], factors: list[float], exact: set[Row]) -> None:
        moved = {each.row for each, factor in zip(steps, factors, strict=True) if factor}
        proofs = sum(bool(_change(row, column)) for row in moved & exact)
        by_one = not any(each.path for each, factor in zip(steps, factors, strict=True) if factor)
        if not (proofs >= max(1 + by_one, USUAL * len(moved)) or (not by_one and proofs >= max(3, len(moved) / 6))):
            return
        for step, factor in zip(steps, factors, strict=True):
            is_shown = True if step.row in exact else None if _change(step.row, column) else False
            by_call = self._found.setdefault((step.tool, step.anchor), {}).setdefault((column, step.path), {})
            by_call[step.call.order] = factor, is_shown


def _name_of(anchor: Rule) -> Hashable:
    return anchor.table, anchor.column, anchor.path


def _change(row: Row, column: str) -> float | None:
    old, new = number_in((row.was or {}).get(column)), number_in(row.now.get(column))
    return None if old is None or new is None or row.is_gone else new - old


def _moving_columns(where: list[Rule], cases: Sequence[Case], amounts: list[str]) -> list[str]:
    """Columns of numbers that changed in the rows of these cases, and not to the value of an argument."""
    table = where[0].table
    pairs = [(case, rows[0]) for case in cases if len(rows := rows_of(case, table, where)) == 1]
    changed = Counter(name for _, row in pairs for name in row.changes if _change(row, name))
    columns = []
    for name in (name for name, count in changed.items() if count >= 0.3 * len(cases) and name not in table.units):
        last = {row: case for case, row in pairs if row.changed(name)}
        # From 0, to add is to set.
        telling = {row: case for row, case in last.items() if number_in((row.was or {}).get(name))}
        last = telling if len(telling) > 1 else last
        now = {row: number_in(row.now.get(name)) for row in last}
        copies = (
            sum(
                abs((number_in(case.values.get(path)) or np.inf) * factor - (now[row] or 0)) < _CENT
                for row, case in last.items()
            )
            for path in amounts
            for factor in FACTORS
        )
        is_a_flag = set(table.index(name)) <= {0, 1} or (len(last) > 2 and len(set(now.values())) == 1)
        if max(copies, default=0) < MOST * len(last) and not is_a_flag:
            columns.append(name)
    return columns


def _solve(
    column: str, steps: list[Step], groups: dict[Logged, Hashable]
) -> tuple[tuple[float, ...], list[Step], list[float], set[Row]]:
    terms = [(each.tool, each.anchor, each.path, groups[each.call]) for each in steps]
    term_at = {term: at for at, term in enumerate(dict.fromkeys(terms))}
    row_at = {row: at for at, row in enumerate(dict.fromkeys(each.row for each in steps))}
    amounts = np.zeros((len(row_at), len(term_at)))
    for step, term in zip(steps, terms, strict=True):
        amounts[row_at[step.row], term_at[term]] += step.amount
    changes = np.array([_change(row, column) or 0 for row in row_at], dtype=float)
    factors = _factors(amounts[:_MOST_ROWS], changes[:_MOST_ROWS])
    fits = np.abs(amounts @ factors - changes) < _CENT
    exact = {row for row, at in row_at.items() if fits[at]}
    quality = float(np.sum(fits & (changes != 0))), -float(np.count_nonzero(factors))
    return quality, steps, [float(factors[term_at[term]]) for term in terms], exact


def _factors(amounts: Numbers, changes: Numbers) -> Numbers:
    """Start from the least absolute error, which a few wrong rows do not move, and improve one factor at a time."""
    weights = np.ones(len(changes))
    for _ in range(25):
        estimate = np.linalg.lstsq(amounts * weights[:, None], changes * weights, rcond=None)[0]
        weights = 1 / np.sqrt(np.abs(amounts @ estimate - changes) + _CENT)
    distances = np.abs(estimate[:, None] - _FACTORS) / (np.abs(estimate[:, None]) + np.abs(_FACTORS) + 1e-4)

    def quality(factors: Numbers) -> tuple[int, int, float]:
        errors = np.abs(amounts @ factors - changes)
        return int(np.sum(errors < _CENT)), -round(float(np.log1p(errors).sum())), -int(np.count_nonzero(factors))

    def improved(factors: Numbers) -> Numbers:
        for at in [*range(len(factors))] * 2:
            factors = max((np.where(np.arange(len(factors)) == at, each, factors) for each in _FACTORS), key=quality)
        return factors

    return max(improved(_FACTORS[distances.argmin(axis=1)]), improved(np.zeros(len(estimate))), key=quality)
