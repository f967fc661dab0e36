"""Telling a source that does not fit the logs from an agent that failed every time."""

from collections import defaultdict
from collections.abc import Sequence

from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.goals import Goal
from consequa_x.auditing.plan import PlannedRun
from consequa_x.auditing.reads import SourceRead
from consequa_x.auditing.second_look.sanity import ENOUGH_TO_DOUBT
from consequa_x.auditing.specs import SourceSpec, Write
from consequa_x.errors import ContractError
from consequa_x.records import Payload
from consequa_x.verification.layout import CREATED, CREATIONS, RECORD_DELETED, RECORD_UPDATED
from consequa_x.verification.values import LENGTH, Key, Pattern, Shape, dig
from consequa_x.verification.wording import show_values

_ZONE_STEP_MS, _WIDEST_ZONE_MS, _LATENCY_MS = 900_000, 26 * 3_600_000, 30_000

_Success = tuple[Goal, int | None]
"""A goal whose call answered success, and when that call began."""


def raise_for_misfits(
    contracts: Contracts, runs: Sequence[PlannedRun], reads: dict[str, SourceRead], rows: dict[str, list[Payload]]
) -> None:
    """Stop at the wrong export or time zone, which would make a false alarm of every action."""
    successes: dict[Write, list[_Success]] = defaultdict(list)
    for run in runs:
        for action in run.actions:
            if action.attempts and (last := action.attempts[-1]).status == "success":
                for goal in action.goals:
                    if not goal.gaps:
                        successes[goal.write].append((goal, last.call.started_ms))
    losing_rows = {write.source for write in successes if write.predicate == RECORD_DELETED}
    required = {tool.outcome for tool in contracts.tools.values()}  # A part of `any_of` may never be the one.
    for write, its in successes.items():
        spec, read = contracts.sources[write.source], reads[write.source]
        _require_single_values(spec, its, rows[write.source])
        if write.predicate == RECORD_UPDATED and write in required and write.source not in losing_rows:
            _require_shared_records(spec, read, its, rows[write.source])
        elif write.predicate in CREATIONS and spec.timezone and spec.created_at:
            _require_same_zone(spec, read, its, rows[write.source])


def _require_single_values(spec: SourceSpec, successes: list[_Success], rows: list[Payload]) -> None:
    for column, place in successes[0][0].write.where.places.items():
        if all(isinstance(goal.expected[column], list) for goal, _ in successes):
            filled = [row for row in rows if row.get(column) is not None]
            if filled and all(dig(row, (column, LENGTH)) is None for row in filled):
                raise ContractError(
                    f"{place}: the calls give a list, but each row of {spec.name} has one {column}. "
                    "`where` does not follow a list to its rows: name one item, or a column that the rows share."
                )


def _require_shared_records(spec: SourceSpec, read: SourceRead, successes: list[_Success], rows: list[Payload]) -> None:
    first = successes[0][0]
    sought: dict[Shape, set[Key]] = defaultdict(set)
    for goal, _ in successes:
        for values in goal.lookups():
            pattern = Pattern(values, read.layout.equality)
            if goal is first and any(pattern.matches(row) for row in rows):
                return
            sought[pattern.shape].add(pattern.key)
    if len({str(goal.where) for goal, _ in successes}) < ENOUGH_TO_DOUBT:
        return
    if not any(shape.key(row) in keys for row in rows for shape, keys in sought.items()):
        raise ContractError(
            f"{next(iter(first.write.where.places.values()))}: {spec.name} has none of the records that "
            f"{len(successes):,} successful calls updated, such as {show_values(first.where)}. "
            "Check that it is the right export or database, and that the column spells ids as the calls do."
        )


def _require_same_zone(spec: SourceSpec, read: SourceRead, successes: list[_Success], rows: list[Payload]) -> None:
    timed = [(Pattern(goal.expected, read.layout.equality), at) for goal, at in successes[:100] if at is not None]
    slack_ms = _LATENCY_MS + (read.layout.precision_ms or 0)
    if len({at for _, at in timed}) < ENOUGH_TO_DOUBT or slack_ms > _ZONE_STEP_MS / 2:
        return
    shape, within_ms = timed[0][0].shape, successes[0][0].write.within_ms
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
