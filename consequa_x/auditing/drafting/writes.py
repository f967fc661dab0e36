"""The effects that some calls may have: for each anchor, whether its rows are new, changed or gone as they predict."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from consequa_x.auditing.drafting.absences import unseen_deletions
from consequa_x.auditing.drafting.anchors import Catalog, names_the_row, names_the_table, rows_of
from consequa_x.auditing.drafting.balances import Balances
from consequa_x.auditing.drafting.columns import Fit, note_spelling
from consequa_x.auditing.drafting.constants import filled_time, is_in_the_name, set_by_creation, set_by_update
from consequa_x.auditing.drafting.effects import Effect, is_from_arguments
from consequa_x.auditing.drafting.rules import Rule
from consequa_x.auditing.drafting.tables import Row, Table
from consequa_x.auditing.drafting.timing import WIDEST_ZONE_MS, Timing, timing_of
from consequa_x.auditing.drafting.usage import Case, Logged, Tool, Usage, cases_of, lists_in, presence
from consequa_x.auditing.drafting.values import (
    MOST,
    NEARLY_ALL,
    USUAL,
    field_in,
    is_given,
    key_of,
    path_step,
)
from consequa_x.auditing.drafting.words import REQUEST_KEY, may_identify, mentions
from consequa_x.auditing.expecting import is_named_like_a_key

Rows = dict[Case, list[Row]]

_ENOUGH_KEYS = 4
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w-]{12,}")


@dataclass
class Search:
    """One tool's calls, against every table that holds their values."""

    usage: Usage
    catalog: Catalog
    balances: Balances
    tool: Tool
    calls: Sequence[Logged]

    def effects(self) -> list[Effect]:
        found = list(self._effects(respelt=False))
        if not any(effect.shown and effect.rate >= USUAL for effect in found) and self.tool.verb != "reads":
            found += [
                each
                for each in self._effects(respelt=True)
                if each.shown or each.holds_arguments or (not found and each.kind != "creates")
            ]
        is_settled = any(effect.rate >= USUAL and (effect.shown or effect.support) for effect in found)
        return found if is_settled else found + list(unseen_deletions(self.tool, self.calls, self.catalog))

    def _effects(self, respelt: bool) -> Iterator[Effect]:
        for for_each in (None, *lists_in(self.calls)):
            cases = cases_of(self.calls, for_each)
            anchors = self.catalog.anchors(self.tool, cases, respelt) if cases else []
            for anchor in anchors:
                siblings = [each for each in anchors if each.table is anchor.table and each is not anchor]
                for effect in (self._creation(anchor, cases), *self._changes(anchor, siblings, cases)):
                    if effect and (not for_each or any((rule.path or "").startswith("item") for rule in effect.where)):
                        effect.for_each = for_each
                        if self._holds_up(effect):
                            yield effect

    def _holds_up(self, effect: Effect) -> bool:
        outcomes = effect.outcomes = effect.judge(self.calls)
        worked = sum(outcomes.worked.values())
        if effect.kind == "creates":
            effect.rate = worked / len(self.calls)
        cases, unit = cases_of(self.calls, effect.for_each), "items" if effect.for_each else "calls"
        for rule in effect.where + effect.link:
            pairs = outcomes.rows.items()
            found = sum(any(rule.holds(case, row) or row.changed(rule.column) for row in rows) for case, rows in pairs)
            rule.why = f"found for {found} of {len(cases)} {unit}"
            for case, rows in outcomes.rows.items():
                note_spelling(rule, case, rows)
        # A look-up comes just before a write, so that the clock alone does not tell them apart.
        is_proven = effect.shown and (effect.table.shows_changes or effect.holds_arguments or effect.removed_at)
        is_likely = self.tool.verb is None and (effect.holds_arguments or _is_answered_with(effect))
        if self.tool.seems_to_read and not (is_proven or is_likely):
            return False
        return worked > 0 and effect.rate >= (MOST if effect.support else USUAL)

    def _creation(self, anchor: Rule, cases: list[Case]) -> Effect | None:
        table = anchor.table
        rows = {case: rows_of(case, table, [anchor], table.has_before) for case in cases}
        found = sum(map(bool, rows.values()))
        if found < MOST * len(cases) or (names_the_row(table, [anchor]) and self._existed(anchor, cases)):
            return None
        timings = _timings(table, rows, [name for name in table.units if _may_date_creation(table, name)])
        for timing in list(timings.values())[:1]:
            rows |= {case: [each.row for each in moments] for case, moments in timing.items()}
        shown = f"a row is new after {found} of {len(cases)}" if table.has_before else _moment(timings, cases)
        if not shown and (_are_older(table, rows, "created_at") or _timings(table, rows, list(table.units))):
            return None
        fit = Fit(self.usage, self.tool, table, [anchor], rows, creates=True)
        rules = [replace(anchor, caseless=set()), *fit.find()]
        fit.measure(rules[0])
        rules[0].rate = anchor.rate
        rules = [rule for rule in rules if is_from_arguments(rule) or rule.path == "run.id"]
        is_by_id = names_the_row(table, rules)
        link = self._link(fit, rules, is_by_id)
        rules = [rule for rule in rules if all(rule.column != each.column for each in link) or len(link) > 1]
        where = self._scope(fit, rules)
        effect = Effect(self.tool, "creates", table, where, link=link, shown=shown, timings=timings)
        effect.rules = [rule for rule in rules if rule not in where] + set_by_creation(fit)
        if not where:
            effect.where, effect.link = ([], link) if table.world else (link, [])
        if not (effect.where or effect.link):
            return None
        if is_by_id and not table.has_before and self.tool.verb != "creates":
            # The one time of a row that the call names may as well be that of its last change.
            is_dated = any(table.role_of(name) or len(table.units) > 1 for name in timings)
            if not is_dated:
                return None
        is_named = self.tool.verb == "creates" and names_the_table(self.tool, table)
        return effect if shown or effect.support or (is_named and not is_by_id) else None

    def _existed(self, anchor: Rule, cases: list[Case]) -> bool:
        """Had another tool already written to the rows that these calls name?"""
        in_world = bool(anchor.table.world)
        earlier = (self.usage.mentions(anchor.key_for(case), case.of, in_world, later=False) for case in cases)
        known = sum(any(each.call.tool != self.tool.name for each in some) for some in earlier)
        return known > MOST * len(cases) and self.tool.verb != "creates"

    def _link(self, fit: Fit, rules: list[Rule], is_by_id: bool) -> list[Rule]:
        """What makes a row one call's own: a key that it sent, or else an id that it got back."""
        table = fit.table
        keys = [rule for rule in rules if not rule.conversion and self._is_key(rule, list(fit.rows))]
        if keys or is_by_id:
            return keys[:1]
        returned = []
        for path in presence(list(fit.rows)):
            if path.startswith("result") or path == "call.id":
                values = {case: case.values[path] for case in fit.rows if type(case.values.get(path)) in (str, int)}
                news = {case: key for case, value in values.items() if (key := key_of(value)) not in case.of.given}
                if len(news) > MOST * len(fit.rows):
                    slots = (
                        slot for case, key in news.items() for row in fit.rows[case] for slot in row.slots.get(key, ())
                    )
                    for slot, count in Counter(slots).items():
                        is_unique = len(table.index(slot.column)) >= USUAL * len(table.cells(slot.column))
                        is_varied = len(set(news.values())) >= USUAL * len({case.of for case in news})
                        is_an_id = slot.column in table.id or (is_varied and (is_unique or may_identify(slot.column)))
                        is_number = any(type(key) is float for key in news.values()) or slot.column in table.units
                        if count >= USUAL * len(news) and is_an_id and not (slot.in_list or is_number):
                            returned.append(((slot.column in table.id, count), Rule(table, slot.column, path)))
        if not returned:
            return []
        best = max(returned, key=lambda each: each[0])[1]
        if table.id == [best.column] or len({case.of for case in fit.rows}) == len(fit.rows) == len(
            {best.key_for(case) for case in fit.rows}
        ) >= NEARLY_ALL * sum(len(table.index(best.column).get(best.key_for(case), ())) for case in fit.rows):
            return [best]
        # Several rows share it, as the lines of an order do.
        return [
            best,
            *(replace(rule) for rule in self._scope(fit, [each for each in rules if each.column != best.column])),
        ]

    def _is_key(self, rule: Rule, cases: list[Case]) -> bool:
        """Each action has a value of its own that means nothing else, and a retry may have a new one."""
        path, table = rule.path or "", rule.table
        values = [case.values[path] for case in cases if path in case.values]
        if not is_given(path) or path.startswith("item") or len(set(map(str, values))) < USUAL * len(values):
            return False
        elsewhere = sum(
            any(
                other is not table and column in other.id for other, column in self.catalog.places.get(key_of(each), ())
            )
            for each in values
        )
        if elsewhere > MOST * len(values) or rule.column in table.id:
            return False
        name = field_in(path)
        is_renewed = any(
            each.next and each.response != "success" and _differing(each, each.next) == {path}
            for each in self.tool.calls
        )
        is_random = all(_RANDOM.fullmatch(str(each)) for each in values) and len(self.calls[0].given) > 2
        is_a_code = all(type(each) is str and " " not in each and any(map(str.isdigit, each)) for each in values)
        is_named = is_named_like_a_key(name) or mentions(name, REQUEST_KEY)
        return (is_a_code and (is_named or ((is_renewed or is_random) and rule.column not in table.units))) or (
            is_named_like_a_key(name) and name != "key"
        )

    def _scope(self, fit: Fit, rules: list[Rule]) -> list[Rule]:
        """The argument that best says whose row it is: the id of something else, which every call gives."""
        shares = presence(list(fit.rows))

        def rank(rule: Rule) -> tuple[float, ...]:
            path, keys = rule.path or "", [rule.key_for(case) for case in fit.rows]
            are_texts = all(type(key) is str for key in keys if key is not None)
            is_named = may_identify(field_in(path)) or may_identify(rule.column)
            is_foreign = sum(map(self.catalog.is_an_id, keys)) > NEARLY_ALL * len(keys)
            is_whole = all(type(key) in (str, int) for key in keys if key is not None)
            identifies = is_named + is_foreign * (1 if are_texts else 0.6) + (rule.column in fit.table.id)
            is_of_item = path.startswith("item")
            return (
                shares[path] >= 0.98,
                rule.rate >= USUAL,
                (is_whole and not rule.conversion) or is_named,
                identifies,
                not is_of_item,
                are_texts,
                len(set(keys)),
            )

        given = [rule for rule in rules if is_from_arguments(rule) and rule.mode == "expect" and not rule.is_by_name]
        ranked = sorted((rule for rule in given if shares[rule.path or ""] >= MOST), key=rank, reverse=True)
        of_item = [rule for rule in ranked if (rule.path or "").startswith("item")]
        return list(dict.fromkeys(ranked[:1] + of_item[:1]))

    def _changes(self, anchor: Rule, siblings: list[Rule], cases: list[Case]) -> Iterator[Effect | None]:
        """A deletion and an update of the rows that the arguments name."""
        if not is_from_arguments(anchor):
            return
        table = anchor.table
        where, rows = _narrowed([replace(anchor, caseless=set())], siblings, cases)
        if names_the_row(table, where) and anchor.column not in table.id:
            return  # The id is an anchor too, and finds the rows in which this value is wrong.
        rows = {case: its for case, its in rows.items() if its}
        keys = {anchor.key_for(case) for case in rows}
        if len(keys) < min(len(rows) / 3, _ENOUGH_KEYS) and not all(map(self.catalog.is_an_id, keys)):
            return  # A word such as `new` is in many columns.
        gone = sum(any(row.is_gone for row in its) for its in rows.values())
        if gone > MOST * len(rows):
            whole = sum(all(row.is_gone for row in its) for its in rows.values())
            shown = f"a row is gone after {gone} of {len(cases)}"
            yield Effect(self.tool, "deletes", table, where, shown=shown, rate=(gone + whole) / 2 / len(rows))
            return
        rows = {case: present for case, its in rows.items() if (present := [row for row in its if not row.is_gone])}
        is_by_id = names_the_row(table, where)
        changed = sum(any(row.changes for row in its) for its in rows.values())
        unknown = sum(any(row.was is None for row in its) for its in rows.values())
        if not rows or (changed + unknown < 0.3 * len(rows)) or (table.has_before and not is_by_id and not changed):
            return
        if len(rows) >= (0.3 if is_by_id else USUAL) * len(cases) or table.has_before:
            yield self._update(where, rows, cases, changed)

    def _update(self, where: list[Rule], rows: Rows, cases: list[Case], changed: int) -> Effect | None:
        table = where[0].table
        timings = _timings(table, rows, [name for name in table.units if table.role_of(name) != "created_at"])
        if not changed and not timings and _are_older(table, rows, "updated_at"):
            return None
        fit = Fit(self.usage, self.tool, table, where, rows, creates=False)
        fit.rules += (steps := self.balances.rules_for(self.tool, where, list(rows)))
        fit.rules = fit.find()
        rules = fit.rules + set_by_update(fit)
        if len(rules) > len(steps):
            rules = [rule for rule in rules if rule.path or rule not in steps]  # A counter of versions.
        effect = Effect(self.tool, "updates", table, where, rules, timings=timings)
        sound = [rule for rule in effect.applied if not rule.is_by_name]
        column = None if fit.rules or (sound and changed) else filled_time(fit, list(timings))
        if not sound and not column:
            return None
        if column and not any(is_in_the_name(self.tool, rule) for rule in sound):
            filled = sum(any(column in row.stamps for row in its) for its in rows.values())
            shown = f"it fills {column}" if changed or column in timings else None
            return replace(effect, kind="deletes", rules=[], removed_at=column, shown=shown, rate=filled / len(rows))
        is_changed = bool(steps) or any(any(fit.changes(rule, fit.measure(rule))) for rule in sound)
        if changed and not is_changed and all(row.was is not None for its in rows.values() for row in its):
            return None
        effect.shown = f"a row changed after {changed} of {len(cases)}" if is_changed else _moment(timings, cases)
        asked = sum(
            any(rule.holds(case, its[0]) is not None for rule in sound if rule not in steps)
            for case, its in rows.items()
        )
        effect.rate = max(rule.rate for rule in sound) * (1 if steps else min(1, MOST + asked / len(rows)))
        if not table.has_before:
            effect.rate *= min(1, len(rows) / len(cases) + 0.2 * names_the_row(table, where))
        if sum(len(its) > 1 for its in rows.values()) > len(rows) / 10:
            _count_rows(effect, rows)
        return effect if is_changed or effect.count != "any" else None


def _is_answered_with(effect: Effect) -> bool:
    """Do the answers already show the update? A look-up before it would not."""
    shown = 0
    for case, rows in effect.outcomes.rows.items() if effect.kind == "updates" or effect.removed_at else ():
        for column in {rule.column for rule in effect.applied} or {effect.removed_at or ""}:
            paths = (
                path for path in case.values if path.startswith("result") and path.endswith(f".{path_step(column)}")
            )
            if any(key_of(case.values[path]) == key_of(row.now.get(column)) for path in paths for row in rows):
                shown += 1
                break
    return shown >= (NEARLY_ALL - 0.1) * len(effect.outcomes.rows)


def _narrowed(where: list[Rule], others: list[Rule], cases: list[Case]) -> tuple[list[Rule], Rows]:
    """Add anchors for as long as they single out fewer rows, and lose none that the calls may have written."""
    table = where[0].table
    rows = {case: rows_of(case, table, where) for case in cases}
    for other in sorted(others, key=lambda rule: rule.column not in table.id):
        if names_the_row(table, where) or (other.column not in table.id and max(map(len, rows.values())) <= 1):
            break
        is_free = all(other.column != rule.column and other.path != rule.path for rule in where)
        if (
            is_free
            and is_from_arguments(other)
            and (table.shows_changes or other.column in table.id or may_identify(other.column))
        ):
            fewer = {case: rows_of(case, table, [*where, other]) for case in cases}
            if _written(fewer) >= 0.8 * _written(rows) and (
                other.column in table.id or sum(map(len, fewer.values())) < sum(map(len, rows.values()))
            ):
                where, rows = [*where, replace(other, caseless=set())], fewer
    return where, rows


def _written(rows: Rows) -> int:
    return sum(any(row.was is None or row.is_gone or row.changes for row in its) for its in rows.values())


def _count_rows(effect: Effect, rows: Rows) -> None:
    """Where a call is about several rows: all of them, all that were in some state, or any."""
    rules = [rule for rule in effect.applied if not rule.is_by_name]

    def share(scope: Rows) -> float:
        several = [(case, its) for case, its in scope.items() if its]
        whole = sum(all(rule.holds(case, row) is not False for rule in rules for row in its) for case, its in several)
        return whole / (len(several) or 1)

    effect.count, best = "all", share(rows)
    if best >= NEARLY_ALL:
        return
    written = [
        row for case, its in rows.items() for row in its if row.changes and all(rule.holds(case, row) for rule in rules)
    ]
    for column in (
        name for name in effect.table.own_columns if len(effect.table.index(name)) < len(effect.table.rows) / 2
    ):
        former = Counter(cell for row in written if type(cell := (row.was or {}).get(column)) in (str, int, bool))
        for value, count in former.most_common(1):
            scope = {case: [row for row in its if (row.was or {}).get(column) == value] for case, its in rows.items()}
            if count >= NEARLY_ALL * len(written) and share(scope) > max(best + 0.1, USUAL):
                effect.where.append(Rule(effect.table, column, constant=value))
                return
    if best < NEARLY_ALL - 0.2:
        effect.count = "any"


def _timings(table: Table, rows: Rows, columns: list[str]) -> dict[str, Timing]:
    if next(iter(rows)).of.call.started_ms is None:
        return {}
    timings = {column: timing_of(table, column, rows) for column in columns}
    return {column: timing for column, timing in timings.items() if len(timing) >= MOST * len(rows)}


def _moment(timings: dict[str, Timing], cases: list[Case]) -> str | None:
    return next((f"{column} is the moment of {len(each)} of {len(cases)}" for column, each in timings.items()), None)


def _may_date_creation(table: Table, column: str) -> bool:
    """Every row has it, and where its name says nothing, no column of times is always earlier."""
    if role := table.role_of(column):
        return role == "created_at"
    rows = table.rows[-200:]
    rivals = [name for name in table.units if name != column and table.is_always_stamped(name)]
    return table.is_always_stamped(column) and not any(
        table.role_of(name) == "created_at"
        or (
            all(row.stamps[name] <= row.stamps[column] for row in rows)
            and any(row.stamps[name] < row.stamps[column] for row in rows)
            and any(row.stamps[name] == row.stamps[column] for row in rows)
        )
        for name in rivals
    )


def _are_older(table: Table, rows: Rows, role: str) -> bool:
    """Does a column with this role say of most rows that they were written long before their calls?"""
    columns = [name for name in table.units if table.role_of(name) == role]
    ages = [
        start - max(row.stamps.get(columns[0], start) for row in its)
        for case, its in rows.items()
        if columns and its and (start := case.of.call.started_ms) is not None
    ]
    return sum(age > 3 * WIDEST_ZONE_MS for age in ages) > MOST * len(rows)


def _differing(one: Logged, other: Logged) -> set[str]:
    paths = (path for path in one.values | other.values if is_given(path) and type(one.values.get(path)) is not dict)
    return {path for path in paths if one.values.get(path) != other.values.get(path)}
