"""Stopping at a source that does not fit the logs, which would make a false alarm of every action."""

from collections import defaultdict

from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.second_look.doubts import ENOUGH_TO_DOUBT
from consequa_x.auditing.second_look.leads import Leads
from consequa_x.auditing.specs import SourceSpec, Write
from consequa_x.errors import ContractError
from consequa_x.records import Payload
from consequa_x.records.plan import ExpectedWrite
from consequa_x.verification.layout import CREATED, CREATIONS, RECORD_DELETED, RECORD_UPDATED, Layout
from consequa_x.verification.values import LENGTH, Key, Pattern, dig
from consequa_x.verification.wording import show_values

SAMPLE_CALLS = 100
"""Of each write, so many of the first successful calls are held against their rows."""

_ZONE_STEP_MS, _WIDEST_ZONE_MS, _LATENCY_MS = 900_000, 26 * 3_600_000, 30_000

Success = tuple[ExpectedWrite, int | None]
"""What a call that answered success should have written, and when it began."""


def check_sample(spec: SourceSpec, layout: Layout, write: Write, successes: list[Success], rows: list[Payload]) -> None:
    """Stop at a list in `where` that no row can equal, or at the wrong time zone."""
    for column, place in write.where.places.items():
        if all(isinstance(each.where[column], list) for each, _ in successes):
            filled = [row for row in rows if row.get(column) is not None]
            if filled and all(dig(row, (column, LENGTH)) is None for row in filled):
                raise ContractError(
                    f"{place}: the calls give a list, but each row of {spec.name} has one {column}. "
                    "`where` does not follow a list to its rows: name one item, or a column that the rows share."
                )
    if write.predicate in CREATIONS and spec.timezone and spec.created_at:
        _require_same_zone(spec, layout, write, successes, rows)


def require_updated_records(contracts: Contracts, source: str, leads: Leads) -> None:
    """Stop where a source that loses no rows has none of those that a tool updated."""
    if any(write.predicate == RECORD_DELETED for write in contracts.writes_to(source)):
        return
    missing: dict[str, list[Payload]] = defaultdict(list)
    for suspect in leads.suspects:
        if suspect.succeeded and suspect.terms.predicate == RECORD_UPDATED and suspect.tool not in leads.last_found:
            missing[suspect.tool].append(suspect.write.where)
    for name, sought in missing.items():
        tool = contracts.tools[name]
        if (
            len(tool.writes) == 1
            and not tool.otherwise
            and tool.writes[0].where.places
            and len(set(map(str, sought))) >= ENOUGH_TO_DOUBT
        ):
            raise ContractError(
                f"{next(iter(tool.writes[0].where.places.values()))}: {source} has none of the records that "
                f"{len(sought):,} successful calls updated, such as {show_values(sought[0])}. "
                "Check that it is the right export or database, and that the column spells ids as the calls do."
            )


def _require_same_zone(
    spec: SourceSpec, layout: Layout, write: Write, successes: list[Success], rows: list[Payload]
) -> None:
    timed = [(Pattern(each.expected, layout.equality), at) for each, at in successes if at is not None]
    slack_ms = _LATENCY_MS + (layout.precision_ms or 0)
    if len({at for _, at in timed}) < ENOUGH_TO_DOUBT or slack_ms > _ZONE_STEP_MS / 2:
        return
    shape, within_ms = timed[0][0].shape, write.within_ms
    timed = [each for each in timed if each[0].shape is shape]
    starts: dict[Key, list[int]] = defaultdict(list)
    for pattern, at in timed:
        starts[pattern.key].append(at)
    calls_by_shift: dict[int, set[int]] = defaultdict(set)
    for row in rows:
        for at in starts.get(shape.key(row), ()) if type(row.get(CREATED)) is int else ():
            delay = row[CREATED] - at
            if -slack_ms <= delay <= (_WIDEST_ZONE_MS if within_ms is None else within_ms + slack_ms):
                return
            shift = round(delay / _ZONE_STEP_MS) * _ZONE_STEP_MS
            if abs(delay - shift) <= slack_ms and abs(shift) <= _WIDEST_ZONE_MS:
                calls_by_shift[shift].add(at)
    for shift, calls in calls_by_shift.items():
        if len(calls) >= max(ENOUGH_TO_DOUBT, len(timed) / 2):
            raise ContractError(
                f"{spec.at('timezone')}: read as {spec.timezone}, the records of {len(calls)} calls were made "
                f"{abs(shift) / 3_600_000:g} h {'after' if shift > 0 else 'before'} them, and none in time. "
                f"Give the zone that {spec.created_at} is written in{', or a longer `within`' * (shift > 0)}."
            )
