"""A source's entry in the draft: its id, times and writer, in the light of the tools that write to it."""

from collections import Counter

from consequa_x.auditing.drafting.anchors import MOST
from consequa_x.auditing.drafting.guesses import Entry, Guess
from consequa_x.auditing.drafting.survey import Survey
from consequa_x.auditing.drafting.words import ACTOR, TIME_ROLES, mentions
from consequa_x.auditing.drafting.writes import GuessedWrite
from consequa_x.auditing.sources.grid import text_of


def settings_of(table: Survey, writes: list[GuessedWrite], logs_have_a_clock: bool) -> Entry:
    """`writes` are those to this table."""
    identity = table.id[0] if len(table.id) == 1 else table.id
    settings = table.settings | {"id": identity if table.id_is_declared else Guess(identity, "it tells the rows apart")}
    times = _times(table, writes, logs_have_a_clock)
    settings |= times | _how_times_are_written(table, [guess.value for guess in times.values()], writes)
    settings |= _writer(table, writes)
    if folded := [column for write in writes if write.expectations for column in write.expectations.ignore_case]:
        settings["ignore_case"] = Guess(list(dict.fromkeys(folded)), "the calls differ from the rows only in case")
    return settings


def _times(table: Survey, writes: list[GuessedWrite], logs_have_a_clock: bool) -> dict[str, Guess]:
    times = {}
    for write in writes:
        if write.removed_at:
            times["removed_at"] = Guess(write.removed_at, f"{write.pairing.tool.name} fills it")
        role = {"creates": "created_at", "updates": "updated_at", "deletes": "removed_at"}[write.kind]
        for column in write.pairing.timings:
            is_always_filled = len(table.stamps[column]) == len(table.rows)
            if table.role_of(column) == role or (
                not table.role_of(column) and is_always_filled and role != "removed_at"
            ):
                times.setdefault(role, Guess(column, f"it follows the calls of {write.pairing.tool.name}"))
    for column in table.stamps:
        named, is_rare = table.role_of(column), len(table.stamps[column]) <= MOST * len(table.rows)
        if named and (is_rare if named == "removed_at" else logs_have_a_clock):
            times.setdefault(named, Guess(column, "by its name"))
    # A source has one `time_unit`.
    unit = next((table.units[guess.value] for guess in times.values() if table.units[guess.value]), None)
    roles = [role for role in reversed(TIME_ROLES) if role in times]
    return {role: times[role] for role in roles if table.units[times[role].value] in (None, unit)}


def _how_times_are_written(table: Survey, columns: list[str], writes: list[GuessedWrite]) -> Entry:
    entry: Entry = {}
    unit = next(filter(None, map(table.units.get, columns)), None)
    if unit:
        entry["time_unit"] = Guess(unit, "only this unit gives plausible dates")
    zoneless = [column for column in columns if table.lacks_zone(column) and (table.stamps[column] or not unit)]
    offsets = [each.offset_ms for write in writes for name, each in write.pairing.timings.items() if name in zoneless]
    if offsets and offsets[0]:
        hours, minutes = divmod(abs(offsets[0]) // 60_000, 60)
        zone = f"{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}"
        entry["timezone"] = Guess(zone, "it fits the calls; name the zone, as in Europe/Berlin, for summer time")
    elif zoneless:
        entry["timezone"] = Guess("UTC", "it fits the calls" if offsets else "nothing shows the zone of these times")
    return entry


def _writer(table: Survey, writes: list[GuessedWrite]) -> Entry:
    """A column that is named like a writer's, and holds one name on most rows that the calls wrote."""
    for write in sorted(writes, key=lambda each: each.kind != "creates"):
        rows = [row for _, rows in write.pairing.targets for row in rows[-1:]]
        anchored = {anchor.column for anchor in write.pairing.where}
        for column in (name for name in table.columns if name not in anchored and name not in table.stamps):
            is_of_creation = table.role_of(column) in ("created_at", None)
            if not mentions(column, ACTOR) or column in write.expect or is_of_creation != (write.kind == "creates"):
                continue
            names = Counter(text_of(row[column]) for row in rows if type(row[column]) in (str, int))
            for name, count in names.most_common(1):
                if count > MOST * len(rows):
                    why = f"on {count} of the {len(rows)} rows of {write.pairing.tool.name}"
                    return {"actor": Guess(column, "by its name"), "own_actors": Guess([name], why)}
    return {}
