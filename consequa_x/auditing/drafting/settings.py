"""A source's entry in the draft: its id, times and writer, in the light of the tools that write to it."""

from collections import Counter

from consequa_x.auditing.drafting.effects import Effect
from consequa_x.auditing.drafting.guesses import Entry, Guess
from consequa_x.auditing.drafting.tables import Table
from consequa_x.auditing.drafting.timing import zone_for
from consequa_x.auditing.drafting.usage import Usage
from consequa_x.auditing.drafting.values import MOST, NEARLY_ALL
from consequa_x.auditing.drafting.words import ACTOR, TIME_ROLES, mentions
from consequa_x.auditing.sources.grid import text_of
from consequa_x.auditing.specs import AFTER_RUNS

_HOUR_MS = 3_600_000


def settings_of(table: Table, effects: list[Effect], usage: Usage, everywhere: list[Effect]) -> Entry:
    """`effects` are those on this table, and `everywhere` those on all."""
    identity = table.id[0] if len(table.id) == 1 else table.id
    settings = table.settings | {"id": identity if table.id_is_declared else Guess(identity, "it tells the rows apart")}
    if table.is_per_run:
        settings["per_run"] = Guess(table.world, "each run has rows of its own")
    elif table.world:
        why = "each run has rows of its own; `per_run` would flag the many changes that no entry explains"
        settings["id"] = Guess([table.world, *table.id], why)
    if _is_misdated(table, effects):
        settings["as_of"] = Guess(AFTER_RUNS, "it shows calls from after the file's own date")
    times = _times(table, effects, usage.span_ms is not None)
    settings |= times
    rules = [rule for effect in effects for rule in effect.where + effect.applied + effect.link]
    settings = settings | _how_times_are_written(table, [guess.value for guess in times.values()], effects, everywhere)
    if any(rule.zone for rule in rules):
        settings.setdefault("timezone", Guess("UTC", "the calls and the rows then give the same times"))
    settings |= _writer(table, effects)
    if caseless := sorted({column for rule in rules for column in rule.caseless}):
        settings["ignore_case"] = Guess(caseless, "the calls differ from the rows only in case")
    if has_history(table, effects):
        settings["history"] = table.history
        if table.history_actors:
            settings.setdefault("own_actors", table.history_actors)
    return settings


def has_history(table: Table, effects: list[Effect]) -> bool:
    """Has it a history with every column that its entries name?"""
    rules = [rule for effect in effects for rule in effect.where + effect.applied + effect.link]
    named = {table.top(rule.column) for rule in rules if not rule.is_named_by_call}
    is_updated = any(effect.kind == "updates" for effect in effects)
    return (
        bool(table.history) and is_updated and named <= table.history_columns and not any(e.removed_at for e in effects)
    )


def _is_misdated(table: Table, effects: list[Effect]) -> bool:
    """A file that was saved before the first call, and shows the calls' work, has not kept its date."""
    saved_ms = table.found.saved_ms
    starts = [
        call.call.started_ms
        for effect in effects
        if effect.shown
        for call, did in effect.outcomes.worked.items()
        if did
    ]
    return saved_ms is not None and sum((start or 0) > saved_ms for start in starts) > 1


def _times(table: Table, effects: list[Effect], logs_have_a_clock: bool) -> dict[str, Guess]:
    times: dict[str, Guess] = {}
    for effect in sorted(effects, key=lambda each: each.kind != "updates"):
        if effect.removed_at:
            times["removed_at"] = Guess(effect.removed_at, f"{effect.tool.name} fills it")
        role = {"creates": "created_at", "updates": "updated_at"}.get(effect.kind, "")
        for column in effect.timings if role else ():
            is_taken = any(guess.value == column for guess in times.values())
            if table.role_of(column) == role or (
                not table.role_of(column) and table.is_always_stamped(column) and not is_taken
            ):
                times.setdefault(role, Guess(column, f"it follows the calls of {effect.tool.name}"))
    written = {rule.column for effect in effects for rule in effect.rules}
    is_updated = any(effect.kind == "updates" and not any(rule.steps for rule in effect.rules) for effect in effects)
    for column in (name for name in table.units if name not in written):
        named, stamped = table.role_of(column), sum(column in row.stamps for row in table.rows)
        if named == "removed_at":
            # The stamp of a cancellation that a tool is expected to make does not remove the row.
            if stamped <= MOST * len(table.rows) and not is_updated:
                times.setdefault(named, Guess(column, "by its name"))
        elif named and logs_have_a_clock and (stamped >= NEARLY_ALL * len(table.rows) or named == "updated_at"):
            times.setdefault(named, Guess(column, "by its name"))
    # A source has one `time_unit`.
    unit = next((table.units[guess.value] for guess in times.values() if table.units[guess.value]), None)
    roles = [role for role in reversed(TIME_ROLES) if role in times]
    return {role: times[role] for role in roles if table.units[times[role].value] in (None, unit)}


def _how_times_are_written(table: Table, columns: list[str], effects: list[Effect], everywhere: list[Effect]) -> Entry:
    entry: Entry = {}
    unit = next(filter(None, map(table.units.get, columns)), None)
    if unit:
        entry["time_unit"] = Guess(unit, "only this unit gives plausible dates")
    zoneless = [column for column in columns if table.lacks_zone(column) and (table.cells(column) or not unit)]
    # One system writes its tables in one zone, and together they may show a change of the clocks.
    offsets = _offsets(effects) if zoneless else []
    around = _offsets([each for each in everywhere if each.table.settings.get("sql") == table.settings.get("sql")])
    own, usual = ({offset for _, offset in each} for each in (offsets, around))
    if zoneless and around and own <= usual and max(usual) - min(usual) <= _HOUR_MS:
        offsets = around
    if offsets:
        zone = zone_for(tuple(offsets))
        entry["timezone"] = Guess(zone, "it fits the calls" + "; name the zone for summer time" * (zone[0] in "+-"))
    elif zoneless and "timezone" not in table.settings:
        entry["timezone"] = Guess("UTC", "nothing shows the zone of these times")
    return entry


def _offsets(effects: list[Effect]) -> list[tuple[int, int]]:
    """The times of calls, each with what a column that writes no zone adds to it."""
    timings = (its for each in effects for name, its in each.timings.items() if each.table.lacks_zone(name))
    return [(case.of.call.started_ms or 0, its[0].offset_ms) for timing in timings for case, its in timing.items()]


def _writer(table: Table, effects: list[Effect]) -> Entry:
    """A column that is named like a writer's, and holds one name on most rows that the calls wrote."""
    taken = {rule.column for effect in effects for rule in effect.where + effect.rules + effect.link}
    for column in (name for name in table.own_columns if mentions(name, ACTOR) and name not in (*taken, *table.units)):
        is_of_creation = table.role_of(column) in ("created_at", None)
        found: dict[str, str] = {}
        for effect in (each for each in effects if is_of_creation == (each.kind == "creates")):
            rows = [
                its[-1] for case, its in effect.outcomes.rows.items() if its and effect.outcomes.worked.get(case.of)
            ]
            names = Counter(text_of(row.now[column]) for row in rows if type(row.now[column]) in (str, int))
            for name, count in names.most_common(1):
                if name and count >= (NEARLY_ALL - 0.1) * len(rows):
                    found.setdefault(name, f"on {count} of the {len(rows)} rows of {effect.tool.name}")
        if found:
            return {"actor": Guess(column, "by its name"), "own_actors": Guess(list(found), next(iter(found.values())))}
    return {}
