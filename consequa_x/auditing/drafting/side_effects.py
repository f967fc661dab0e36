"""`may_change`: the columns that change along with a tool's work, or that others change, and so are no fault."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from consequa_x.auditing.drafting.effects import Effect
from consequa_x.auditing.drafting.tables import Row, Table
from consequa_x.auditing.drafting.usage import Tool
from consequa_x.auditing.drafting.values import key_of

_OFTEN = 0.35
_ENOUGH = 3


def side_effects(table: Table, effects: list[Effect], unplanned: Iterable[Tool]) -> dict[Effect, list[str]]:
    """For each update of a table. `unplanned` are the tools that may write and have no entry."""
    asked: dict[Hashable, set[str]] = defaultdict(set)
    rows: dict[Effect, list[Row]] = {}
    for effect in effects:
        pairs = [(case, row) for case, its in effect.outcomes.rows.items() for row in its if not row.is_gone]
        rows[effect] = list({row: None for case, row in pairs if effect.outcomes.worked.get(case.of) and row.was})
        for case, row in pairs:
            rules = (rule for rule in effect.applied if rule.path is None or rule.path in case.values)
            asked[row.id] |= {table.top(rule.column_for(case) or "") for rule in rules} | {effect.removed_at or ""}

    def unasked(some: Iterable[Row]) -> Counter[str]:
        return Counter(name for row in some for name in {table.top(each) for each in row.changes} - asked[row.id])

    named = [row for row in table.rows if row.id in asked and row.was]
    others = [row for row in table.rows if row.id not in asked and row.was and not row.is_gone]
    in_named, in_others = unasked(named), unasked(others)
    given = {key for tool in unplanned for call in tool.answered for key in call.given}
    anywhere = {name for name in in_named if name in table.units and table.role_of(name) == "updated_at"}
    anywhere |= {
        name
        for name, count in in_others.items()
        if count >= _ENOUGH and count / len(others) >= in_named[name] / 3 / (len(named) or 1)
    }
    by_unplanned = [row for row in table.rows if key_of(row.now[table.id[-1]]) in given and row.was]
    anywhere |= {name for name, count in unasked(by_unplanned).items() if count >= _OFTEN * len(by_unplanned)}

    usual: dict[Effect, set[str]] = {}
    for effect, its in rows.items():
        # What another tool often changes is seen here too, on the rows that both wrote.
        others_rows = {row for other in rows if other is not effect for row in rows[other]}
        alone = [row for row in its if row not in others_rows]
        telling = alone if len(alone) >= 2 * _ENOUGH else its
        usual[effect] = set()
        for name, count in unasked(telling).items():
            could_show = sum(name not in asked[row.id] for row in telling)
            if count >= max(min(2, could_show), _OFTEN * could_show) or (name in table.units and count > 1):
                usual[effect].add(name)
    shared = {
        effect: anywhere.union(*(usual[other] for other in rows if not set(rows[other]).isdisjoint(its)))
        for effect, its in rows.items()
    }
    return {
        effect: [name for name in table.own_columns if name in shared[effect]]
        for effect in effects
        if effect.kind == "updates" and rows[effect]
    }
