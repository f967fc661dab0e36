"""Whether calls make new rows, and how a contract finds them: by their scope, and by what makes them its own."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from consequa_x.auditing.drafting.anchors import Catalog, names_the_row, names_the_table, rows_of
from consequa_x.auditing.drafting.columns import Fit
from consequa_x.auditing.drafting.constants import set_by_creation
from consequa_x.auditing.drafting.effects import Effect
from consequa_x.auditing.drafting.rules import Rule
from consequa_x.auditing.drafting.tables import Table
from consequa_x.auditing.drafting.timing import are_older, moment_in, timings_of
from consequa_x.auditing.drafting.usage import Case, Logged, Tool, Usage, presence
from consequa_x.auditing.drafting.values import MOST, NEARLY_ALL, USUAL, field_in, is_given, key_of
from consequa_x.auditing.drafting.words import REQUEST_KEY, may_identify, mentions
from consequa_x.auditing.expecting import is_named_like_a_key

_CODE = re.compile(r"\S*\d\S*")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w-]{12,}")
_ALWAYS = 0.98


def creation(usage: Usage, catalog: Catalog, tool: Tool, anchor: Rule, cases: list[Case]) -> Effect | None:
    table = anchor.table
    rows = {case: rows_of(case, table, [anchor], new_only=table.has_before) for case in cases}
    found = sum(map(bool, rows.values()))
    if found < MOST * len(cases) or (names_the_row(table, [anchor]) and _existed(usage, tool, anchor, cases)):
        return None
    timings = timings_of(table, rows, [name for name in table.units if _may_date_creation(table, name)])
    for timing in list(timings.values())[:1]:
        rows |= {case: [each.row for each in moments] for case, moments in timing.items()}
    shown = f"a row is new after {found} of {len(cases)}" if table.has_before else moment_in(timings, cases)
    if not shown and (are_older(table, rows, "created_at") or timings_of(table, rows, list(table.units))):
        return None

    fit = Fit(usage, tool, table, [anchor], rows, creates=True)
    rules = [
        rule
        for rule in (replace(anchor, caseless=set()), *fit.find())
        if rule.is_from_arguments or rule.path == "run.id"
    ]
    for rule in (each for each in rules if not each.why):
        fit.measure(rule)
        rule.rate = anchor.rate
    is_by_id = names_the_row(table, rules)
    # The one time of a row that the call names may as well be that of its last change.
    is_dated = any(table.role_of(name) or len(table.units) > 1 for name in timings)
    if is_by_id and not (table.has_before or is_dated or tool.verb == "creates"):
        return None
    link = [rule for rule in rules if _is_a_key(rule, fit, catalog)][:1]
    rules = [rule for rule in rules if rule not in link]
    where = _scope(fit, rules, catalog)
    link = link or ([] if is_by_id else _returned_id(fit, where))
    expect = [rule for rule in rules if rule not in where] + set_by_creation(fit)
    if not (where or table.world):
        where, link = link, []
    effect = Effect(tool, "creates", table, where, expect, link, shown=shown, timings=timings)
    is_named = tool.verb == "creates" and names_the_table(tool, table) and not is_by_id
    return effect if (where or link) and (shown or effect.support or is_named) else None


def _existed(usage: Usage, tool: Tool, anchor: Rule, cases: list[Case]) -> bool:
    """Had another tool already written to the rows that these calls name?"""
    in_world = bool(anchor.table.world)
    earlier = (usage.mentions(anchor.key_for(case), case.of, in_world, later=False) for case in cases)
    known = sum(any(each.call.tool != tool.name for each in some) for some in earlier)
    return known > MOST * len(cases) and tool.verb != "creates"


def _may_date_creation(table: Table, column: str) -> bool:
    """Every row has it and, where its name says nothing, no other column of times stays behind it."""
    if role := table.role_of(column):
        return role == "created_at"
    if not table.is_always_stamped(column):
        return False
    for name in (each for each in table.units if each != column and table.is_always_stamped(each)):
        lags = {row.stamps[column] - row.stamps[name] for row in table.rows}
        if table.role_of(name) == "created_at" or min(lags, default=0) == 0 < max(lags, default=0):
            return False
    return True


def _scope(fit: Fit, rules: list[Rule], catalog: Catalog) -> list[Rule]:
    """The argument that best says whose row it is: the id of something else, which every call gives."""
    shares = presence(list(fit.rows))

    def rank(rule: Rule) -> tuple[float, ...]:
        path, keys = rule.path or "", [key for case in fit.rows if (key := rule.key_for(case)) is not None]
        are_texts = all(type(key) is str for key in keys)
        is_named = may_identify(field_in(path)) or may_identify(rule.column)
        is_plain = is_named or (not rule.conversion and all(type(key) in (str, int) for key in keys))
        is_foreign = sum(map(catalog.is_an_id, keys)) > NEARLY_ALL * len(keys)
        identifies = is_named + is_foreign * (1 if are_texts else USUAL) + (rule.column in fit.table.id)
        is_reliable = shares[path] >= _ALWAYS, rule.rate >= USUAL
        return *is_reliable, is_plain, identifies, not rule.is_of_item, are_texts, len(set(keys))

    given = [rule for rule in rules if rule.is_from_arguments and not (rule.is_by_name or rule.is_offered_only)]
    ranked = sorted((rule for rule in given if shares.get(rule.path or "", 0) >= MOST), key=rank, reverse=True)
    return list(dict.fromkeys(ranked[:1] + [rule for rule in ranked if rule.is_of_item][:1]))


def _is_a_key(rule: Rule, fit: Fit, catalog: Catalog) -> bool:
    """Each action has a value of its own that means nothing else, and a retry may have a new one."""
    path, table = rule.path or "", rule.table
    values = [case.values[path] for case in fit.rows if path in case.values]
    if not rule.is_from_arguments or rule.is_of_item or rule.conversion or rule.column in (*table.id, *table.units):
        return False
    places = (catalog.places.get(key_of(value), ()) for value in values)
    foreign = sum(any(other is not table and column in other.id for other, column in each) for each in places)
    if foreign > MOST * len(values) or len(set(map(str, values))) < USUAL * len(values):
        return False
    name = field_in(path)
    if is_named_like_a_key(name) and name != "key":
        return True
    is_random = all(_RANDOM.fullmatch(str(each)) for each in values) and len(next(iter(fit.rows)).of.given) > 2
    retried = (each for each in fit.tool.calls if each.response != "success" or is_random)
    is_renewed = any(each.next and _differing(each, each.next) == {path} for each in retried)
    # An account number or a checksum looks as random. It is checked unless it always arrives and is in small letters.
    is_random = is_random and all(fit.measure(replace(rule)).values()) and not any(map(str.isupper, map(str, values)))
    are_codes = all(type(each) is str and _CODE.fullmatch(each) for each in values)
    return are_codes and (is_renewed or is_random or is_named_like_a_key(name) or mentions(name, REQUEST_KEY))


def _differing(one: Logged, other: Logged) -> set[str]:
    paths = (path for path in one.values | other.values if is_given(path) and type(one.values.get(path)) is not dict)
    return {path for path in paths if one.values.get(path) != other.values.get(path)}


def _returned_id(fit: Fit, where: list[Rule]) -> list[Rule]:
    """An id that the call got back. Where several rows share it, as an order's lines do, the scope is added."""
    table, found = fit.table, dict(_returned(fit))
    if not found:
        return []
    best = max(found, key=lambda rule: (rule.column in table.id, found[rule]))
    keys = {best.key_for(case) for case in fit.rows}
    is_of_one_row = len(keys) >= NEARLY_ALL * sum(len(table.index(best.column).get(key, ())) for key in keys)
    return [best] if is_of_one_row or table.id == [best.column] else [best, *map(replace, where)]


def _returned(fit: Fit) -> Iterator[tuple[Rule, int]]:
    """Each column that holds a new id from the answers, with the number of cases."""
    table = fit.table
    for path in (each for each in presence(list(fit.rows)) if each.startswith("result") or each == "call.id"):
        keys = {case: key_of(case.values[path]) for case in fit.rows if type(case.values.get(path)) in (str, int)}
        news = {case: key for case, key in keys.items() if key not in case.of.given}
        if len(news) <= MOST * len(fit.rows) or any(type(key) is float for key in news.values()):
            continue
        is_varied = len(set(news.values())) >= USUAL * len({case.of for case in news})
        slots = Counter(slot for case, key in news.items() for row in fit.rows[case] for slot in row.slots.get(key, ()))
        for (column, in_list, _), count in slots.items():
            if count >= USUAL * len(news) and not in_list and column not in table.units:
                is_unique = len(table.index(column)) >= USUAL * len(table.cells(column))
                is_shared = len({case.of for case in news}) < len(news)
                if column in table.id or (is_varied and (is_unique or is_shared or may_identify(column))):
                    yield Rule(table, column, path), count
