"""Judge a verdict by the truth, and say where the evidence was enough to expect a clear one."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from research.audit_worlds.exemptions import PATTERN, exemption_for, record_of_either_call, undone_with_no_excuse
from research.audit_worlds.truth import Truth
from research.audit_worlds.world import REFUND, SET_PLAN, World


@dataclass(frozen=True)
class Verdict:
    state: str
    severity: str
    advice: str
    why: str = field(compare=False)

    def __str__(self) -> str:
        return f"{self.state} {self.severity} {self.advice} ({self.why})"


Verdicts = dict[str, Verdict]
"""By the name of the job."""


@dataclass(frozen=True)
class Fault:
    kind: str
    where: str
    exemption: str | None = None


def faults_of(truth: Truth, verdict: Verdict) -> list[Fault]:
    name = truth.world.name_of(truth.job)
    return [Fault(kind, name, exemption_for(kind, truth)) for kind in _errors(truth, verdict)]


def _errors(truth: Truth, verdict: Verdict) -> Iterator[str]:
    if verdict.state == "satisfied" and not (truth.holds or truth.kept or truth.would_hold):
        yield "wrong satisfied"
    if verdict.state == "violated" and truth.flawless and (truth.holds or truth.own or truth.job.succeeded):
        yield "wrong violated"
    if verdict.advice == "retry_permitted" and truth.retry_is_unsafe:
        yield "unsafe retry"
    if verdict.severity == "high" and truth.healthy:
        yield "high on a healthy action"
    if verdict.severity == "none" and _shows_a_fault(truth):
        yield "hidden fault"
    if verdict.severity in ("none", "unknown") and undone_with_no_excuse(truth) and _plainly_own(truth):
        yield "undoing not flagged"
    if verdict.severity != "none" and truth.job.refused and _untouched(truth):
        yield "alarm on a plain refusal"
    if verdict.state == "unknown" and verdict.advice not in ("wait", "escalate"):
        yield "unknown with firm advice"


def _shows_a_fault(truth: Truth) -> bool:
    """Whether the rows that were read hold a duplicate or a wrong amount, or belie a success."""
    standing = [(write, row) for write in truth.made if (row := truth.shown.get(write.row.id)) and not row.removed_at]
    equal = [write for write, row in standing if truth.fits(row)]
    # Under `count: any`, only a link shows that a second row is one too many.
    if sum(truth.setup.batch != "any" or truth.linked(write) for write in equal) > truth.setup.rows_per_call:
        return True
    if any(truth.linked(write) and row.amount == write.row.amount != truth.job.value for write, row in standing):
        return True
    nothing_to_delete = truth.job.tool.kind == "deletes" and not truth.rows_at(truth.done)
    return truth.job.succeeded and not (truth.achieved or truth.holds or nothing_to_delete)


def _untouched(truth: Truth) -> bool:
    """Whether nobody wrote to the job's rows or tried to, and none of them looks like its work."""
    return not (truth.writes or truth.others or (truth.job.tool.sets and any(map(truth.fits, truth.old))))


def _plainly_own(truth: Truth) -> bool:
    faithful = not truth.misreported and not truth.world.reading.respelt
    return faithful and not truth.duplicated and all(map(truth.linked, truth.made))


def settled(truth: Truth) -> bool:
    """Whether the evidence decides the state: a true read after the horizon, of rows that can be read only one way."""
    return _well_read(truth) and not _contested(truth) and _legible(truth)


def _well_read(truth: Truth) -> bool:
    reading, job = truth.world.reading, truth.job
    if truth.misreported or reading.respelt or (not truth.holds and _many_fail(truth.world)):
        return False
    if not truth.setup.clock:
        return truth.holds or not truth.may_yet_land
    at_once = not truth.setup.within and not any(attempt.in_doubt for attempt in job.attempts)
    return reading.taken > (job.last if at_once else truth.horizon)


def _many_fail(world: World) -> bool:
    failing = [job for job in world.jobs if job.succeeded and not Truth(world, job).holds]
    return sum(attempt.answer == "success" for job in failing for attempt in job.attempts) >= PATTERN


def _contested(truth: Truth) -> bool:
    """Whether another job or another writer may be the reason for what the rows show."""
    if record_of_either_call(truth):
        return True
    return not truth.holds and (bool(truth.others) or any(write.job is not truth.job for write in truth.writes))


def _legible(truth: Truth) -> bool:
    setup, tool, rows = truth.setup, truth.job.tool, truth.shown.values()
    if tool is REFUND:
        linked = {write.row.id for write in truth.writes if write.changes is None and truth.linked(write)}
        return truth.tells_new_from_old or all(row.id in linked for row in rows if row.amount == truth.job.value)
    if tool.kind == "deletes":
        return bool(rows) or (setup.before and bool(truth.old) and not truth.job.refused)
    fitting = {truth.fits(row) for row in rows}
    return len(fitting) == 1 or (len(fitting) == 2 and tool is SET_PLAN and setup.counted)


def retry_is_due(truth: Truth) -> bool:
    """Whether the evidence proves a retry safe: a settled failure, on rows that nobody has touched."""
    setup, reading = truth.setup, truth.world.reading
    if truth.retry_is_unsafe or not _untouched(truth) or not settled(truth):
        return False
    if truth.job.tool is REFUND and truth.old and not truth.tells_new_from_old:
        return False
    if not setup.exported:
        return True
    return setup.created_at and truth.shows_later_write if setup.clock else reading.dated is None


def stop_is_fair(world: World) -> bool:
    """Whether an audit may refuse the world: many calls succeeded, and the export has few of their rows to show."""
    successes = [job for job in world.jobs for attempt in job.attempts if attempt.answer == "success"]
    unseen = [job for job in successes if world.reading.respelt or not Truth(world, job).shown]
    return len(unseen) >= PATTERN
