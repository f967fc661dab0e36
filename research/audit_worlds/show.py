"""Print one world: its contracts, calls, rows, truth, verdicts and faults. Times are the world's own seconds."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from research.audit_worlds import oracle
from research.audit_worlds.evidence import SOURCE, Evidence, arguments
from research.audit_worlds.survey import examine
from research.audit_worlds.truth import Truth
from research.audit_worlds.world import Row, World

FACTS = ("holds", "achieved", "spoiled", "duplicated", "garbled", "healthy", "retry_is_unsafe", "misreported")
UNTOUCHED_SHOWN, WRITTEN_SHOWN = 4, 10


def describe(world: World) -> Iterator[str]:
    with TemporaryDirectory() as folder:
        contracts = Evidence(world, Path(folder)).contracts()
        found = examine(world, Path(folder))
    setup = world.setup
    yield f"world {world.seed}: {'a' if setup.clock else 'no'} clock, logs in {setup.log}, {world.reading}"
    yield f"  {setup.source}: {json.dumps(contracts['sources'][SOURCE]).replace(f'{folder}/', '')}"
    yield from (f"  {name}: {json.dumps(tool)}" for name, tool in contracts["tools"].items())
    yield "calls"
    for run, calls in world.runs.items():
        for job, each in calls:
            yield f"  {each.start:>6} {run} {job.tool.name} {arguments(job, each)} -> {each.result!r} [{each.deed}]"
    yield "staff"
    for write in [write for write in world.writes if write.job is None][:WRITTEN_SHOWN]:
        yield f"  {write.at:>6} {write.row.id} {'made' if write.changes is None else write.changes or 'touched'}"
    yield f"rows: {len(world.shown)} shown, {len(world.old)} before"
    untouched = [row for row in world.shown.values() if row.updated_at < 0]
    written = [row for row in world.shown.values() if row.updated_at >= 0]
    yield from map(_row, untouched[-UNTOUCHED_SHOWN:] + written[-WRITTEN_SHOWN:])
    yield "actions"
    for job in world.jobs:
        truth, name = Truth(world, job), world.name_of(job)
        facts = [fact for fact in FACTS if getattr(truth, fact)]
        facts += [test.__name__ for test in (oracle.settled, oracle.retry_is_due) if test(truth)]
        yield f"  {name} [{' '.join(facts)}] {found.verdicts.get(name)}"
    for fault in found.faults:
        yield f"{f'exempt ({fault.exemption})' if fault.exemption else 'FAULT'} {fault.kind}: {fault.where}"


def _row(row: Row) -> str:
    return "  " + " ".join(f"{name}={value}" for name, value in vars(row).items() if value is not None)
