"""What the sources say, now, of calls that a guard remembers."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.sources import InMemorySource, Selection
from consequa_x.auditing.sources.databases import read_database
from consequa_x.auditing.sources.grid import Grid
from consequa_x.auditing.sources.standins import read_stand_in
from consequa_x.auditing.specs import SourceSpec
from consequa_x.auditing.stages.running import as_settled, audit_runs
from consequa_x.explanation import ActionExplanation, explain
from consequa_x.logs import Call, Run
from consequa_x.records import Payload
from consequa_x.records.plan import PlannedAction

_RIVAL_MS = 60_000
"""A call that ended this long before another began may still have made a record that looks like the other's."""


def verdict_on(
    calls: list[Call],
    recent: list[Call],
    contracts: Contracts,
    stand_ins: Mapping[str, InMemorySource],
    earlier_rows: dict[str, list[Payload]],
) -> ActionExplanation:
    """`calls` are the attempts of one action. `recent` calls may have made, changed or removed like records."""
    since_ms, own = calls[0].started_ms or 0, set(map(id, calls))
    sources = contracts.only([calls[0].tool]).sources.keys()
    writers = {tool.name for tool in contracts.tools.values() if any(each.source in sources for each in tool.writes)}
    # What a call did before the balances were read is in them already.
    margin_ms = 0 if earlier_rows else _RIVAL_MS
    others = [
        call
        for call in recent
        if call.tool in writers and id(call) not in own and (call.ended_ms or 0) > since_ms - margin_ms
    ]
    needed = contracts.only(call.tool for call in (*calls, *others))
    specs = {name: _as_live(spec, earlier_rows.get(name)) for name, spec in needed.sources.items()}
    runs = [Run(id="guarded", steps=[*calls]), *(Run(id=f"other-{n}", steps=[call]) for n, call in enumerate(others))]
    needed, given = replace(needed, sources=specs), {name: stand_ins[name] for name in specs if name in stand_ins}
    verdict = explain(audit_runs(runs, needed, given)[0]).actions[-1]
    if verdict.advice != "wait":
        return verdict
    # An audit waits for the deadline in case more comes. A record that is there already is enough to stop a repeat.
    so_far = explain(audit_runs(runs, needed, given, as_settled(needed))[0]).actions[-1]
    return so_far if so_far.state == "satisfied" else verdict


def rows_about(
    action: PlannedAction, contracts: Contracts, stand_ins: Mapping[str, InMemorySource]
) -> dict[str, list[Payload]]:
    """By source: the rows that an action is to add to, and perhaps others."""
    selections: dict[str, Selection] = defaultdict(lambda: Selection(is_whole=True))
    for write in action.writes:
        spec = contracts.tools[action.entry].writes[write.spec]
        if spec.relative and write.is_placed:
            selections[spec.source].lookups.setdefault(tuple(write.where), []).append(tuple(write.where.values()))
    rows: dict[str, list[Payload]] = {}
    for name, selection in selections.items():
        source = _as_live(contracts.sources[name], None)
        if name in stand_ins:
            rows[name] = _rows(read_stand_in(f"the stand-in for {name}", stand_ins[name]))
        elif source.sql:
            rows[name] = [row for grid, _ in read_database(source, selection) for row in _rows(grid)]
    return rows


def _as_live(spec: SourceSpec, earlier_rows: list[Payload] | None) -> SourceSpec:
    """A guard knows only its own process's latest calls. So others write too, and an old export shows nothing."""
    return replace(spec, before=earlier_rows or None, only_writer=False, is_partial=True)


def _rows(grid: Grid) -> list[Payload]:
    return [
        dict(zip(grid.names, row, strict=True)) for row in zip(*map(grid.column, range(len(grid.names))), strict=True)
    ]
