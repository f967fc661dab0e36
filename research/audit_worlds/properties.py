"""What must hold between two audits of one world, or between an audit and a recorder."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from research.audit_worlds import product
from research.audit_worlds.oracle import Fault, Verdicts, faults_of
from research.audit_worlds.truth import Truth
from research.audit_worlds.world import World

Check = tuple[str, list[Fault]]
"""What was tried, and what it found."""


def checks(world: World, verdicts: Verdicts, folder: Path) -> Iterator[Check]:
    """Try each property that applies to the world."""
    if len(world.runs) == 1 and world.setup.clock and not world.setup.exported:
        yield "recorder", _differences("recorder disagrees", verdicts, product.recorded(world, folder))
    if len(world.runs) > 1:
        yield "finer parts", _differences("depends on the parts", verdicts, product.audited_run_by_run(world, folder))
    if len(world.runs) > 1 and world.setup.clock:
        backwards = product.audited(world, folder, backwards=True)
        yield "other order", _differences("depends on the order", verdicts, backwards)
    landed = {world.name_of(write.job) for write in world.writes if write.job}
    barred = {name for name in landed if name in verdicts and verdicts[name].advice != "retry_permitted"}
    if barred:
        for loss, poorer in _with_less_evidence(world):
            yield f"without {loss}", list(_newly_permitted(poorer, barred, loss, folder))


def _differences(kind: str, ours: Verdicts, theirs: Verdicts) -> list[Fault]:
    names = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
    return [Fault(kind, f"{name} becomes {theirs.get(name)}") for name in names]


def _with_less_evidence(world: World) -> Iterator[tuple[str, World]]:
    setup = world.setup
    if setup.clock:
        yield "the clock", replace(world, setup=replace(setup, clock=False))
    if setup.link:
        yield "the link", replace(world, setup=replace(setup, link=None))
    if setup.before:
        yield "before", replace(world, setup=replace(setup, before=False))
    if setup.exported:
        yield "the end of the export", replace(world, reading=replace(world.reading, keeps=world.reading.keeps * 0.7))
    unanswered = deepcopy(replace(world))
    attempt = next(write.attempt for write in reversed(unanswered.writes) if write.attempt)
    attempt.answer, attempt.result, attempt.returned_id = "none", None, None
    yield "an answer", unanswered


def _newly_permitted(world: World, barred: set[str], loss: str, folder: Path) -> Iterator[Fault]:
    try:
        verdicts = product.audited(world, folder)
    except product.Stopped:
        return
    for job in world.jobs:
        name = world.name_of(job)
        if name in barred and name in verdicts:
            for fault in faults_of(Truth(world, job), verdicts[name]):
                if fault.kind == "unsafe retry":
                    yield Fault("retry on less evidence", f"{name} without {loss}", fault.exemption)
