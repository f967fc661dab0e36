"""Tables that keep each version of another's rows. They show what a row was before a call, and just after it."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable
from functools import lru_cache
from operator import itemgetter

from consequa_x.auditing.drafting.guesses import Guess
from consequa_x.auditing.drafting.tables import Row, Table
from consequa_x.auditing.drafting.timing import LATE_MS, timing_of, zone_for
from consequa_x.auditing.drafting.usage import Usage
from consequa_x.auditing.drafting.values import MOST, NEARLY_ALL, USUAL, key_of
from consequa_x.auditing.drafting.words import ACTOR, CREATING, UPDATING, mentions
from consequa_x.auditing.sources.grid import text_of

_SECOND_MS = 1000


def without_histories(tables: list[Table], usage: Usage) -> list[Table]:
    """The other tables, each of which has been given its history."""
    histories: set[Table] = set()
    for table in (each for each in tables if len(each.id) == 1 and not each.world):
        for other in tables:
            if other is not table and {table, other}.isdisjoint(histories) and _adopt(table, other, usage):
                histories.add(other)
    return [table for table in tables if table not in histories]


@lru_cache(maxsize=2**15)
def as_seen_by(table: Table, row: Row, started_ms: int) -> Row:
    """A row as it was when a call began, and as its next version has it if that came soon."""
    versions = table.versions.get(row.id)
    if not versions or row.is_gone:
        return row
    is_rounded = all(at % _SECOND_MS == 0 for at, _ in versions)
    at = bisect_left(versions, started_ms - started_ms % _SECOND_MS * is_rounded, key=itemgetter(0))
    was = row.now | versions[at - 1][1] if at else row.was
    if at < len(versions) and versions[at][0] <= started_ms + LATE_MS:
        return Row(row.id, row.now | versions[at][1], was, is_new=row.is_new and not at, stamps=row.stamps)
    return Row(row.id, was, was, stamps=row.stamps) if was else row


def _adopt(table: Table, history: Table, usage: Usage) -> bool:
    values = [name for name in table.own_columns if name not in (*table.id, *table.units)]
    shared = [name for name in values if name in history.own_columns]
    if not shared or len(shared) < USUAL * len(values) or not history.units:
        return False
    ids = table.index(table.id[0])
    for column in (name for name in history.own_columns if name not in shared and [name] != history.id):
        groups = {key: rows for key, rows in history.index(column).items() if key in ids}
        if not groups or len(groups) < MOST * min(len(history.index(column)), len(ids)):
            continue
        times = [name for name in history.units if history.is_always_stamped(name)]
        if not times:
            return False
        at = max(times, key=lambda name: (name not in table.units, len(history.index(name))))
        for rows in groups.values():
            rows.sort(key=lambda row: row.stamps[at])
        current = sum(
            all(key_of(rows[-1].now[name]) == key_of(ids[key][0].now[name]) for name in shared)
            for key, rows in groups.items()
        )
        has_versions = any(len(rows) > 1 for rows in groups.values())
        if current > USUAL * len(groups) and (has_versions or len(shared) > 1):
            _attach(table, history, column, at, groups, usage)
            return True
    return False


def _note_actor(table: Table, history: Table, columns: list[str], written: list[Row]) -> None:
    """The column with one name in the versions that follow calls. Unless it is named so, others have other names."""
    rest = set(history.rows).difference(written)
    for column in sorted(columns, key=lambda name: not mentions(name, ACTOR)):
        [(name, count)] = Counter(text_of(row.now[column]) for row in written).most_common(1)
        strangers = {text_of(row.now[column]) for row in rest} - {name}
        is_usual = bool(name) and count >= NEARLY_ALL * len(written)
        # A column with the kind of change has one value there too, such as `U` or `update`.
        is_a_name = len(str(name)) > 2 and not mentions(str(name), CREATING | UPDATING)
        if mentions(column, ACTOR) or (is_usual and is_a_name and strangers):
            why = f"{name} in {count} of the {len(written)} versions that follow a call"
            table.history["actor"] = Guess(column, why if is_usual else "by its name")
            if is_usual:
                table.history_actors = Guess([name], why)
            return


def _attach(
    table: Table, history: Table, column: str, at: str, groups: dict[Hashable, list[Row]], usage: Usage
) -> None:
    """The audit can use a history only with a clock in the logs, and only from a file or the same database."""
    place = history.settings
    if not usage.span_ms or ("sql" in place and place["sql"] != table.settings.get("sql")) or "sheet" in place:
        return
    calls = (each for tool in usage.tools.values() if not tool.seems_to_read for each in tool.studied)
    named = defaultdict(list)
    for each in calls:
        named[each.whole] = [row for key in each.given for row in groups.get(key, ())]
    timing = timing_of(history, at, named)
    moments = [(case, each[0].offset_ms) for case, each in timing.items()]
    if not moments:
        return
    offset_ms = max((offset for _, offset in moments), key=[offset for _, offset in moments].count)
    own = {history.top(name) for name in history.own_columns if name in table.own_columns} - {*table.id, *table.units}
    own |= {name for name in table.units if name in history.own_columns and name != at}
    kept = [name for name in table.columns if table.top(name) in own]
    for key, rows in groups.items():
        table.versions[table.index(table.id[0])[key][0].id] = [
            (row.stamps[at] - offset_ms, {name: row.now.get(name) for name in kept}) for row in rows
        ]
    table.history_lags_ms = {case.of: each[0].lag_ms for case, each in timing.items()}
    table.history_columns = own | set(table.id)
    where = "table" if "sql" in place else "file"
    table.history = {where: Guess(place[where], "its last versions are the rows as they are"), "id": column, "at": at}
    others = [name for name in history.own_columns if name not in (*own, column, *history.units)]
    _note_actor(table, history, others, [each[0].row for each in timing.values()])
    if history.units[at]:
        table.settings["time_unit"] = Guess(history.units[at], "only this unit gives plausible dates")
    elif history.lacks_zone(at):
        zone = zone_for(tuple((case.of.call.started_ms or 0, offset) for case, offset in moments))
        table.settings["timezone"] = Guess(zone, "it fits the calls")
