"""What is wrong with a verdict on an office's job, and when the evidence could not have shown it."""

from collections.abc import Iterator

from research.audit_worlds.offices.office import Job, Office
from research.audit_worlds.offices.tools import Step
from research.audit_worlds.oracle import Fault, Verdict


def faults_of(office: Office, job: Job, verdict: Verdict) -> Iterator[Fault]:
    is_healthy = job.held and not job.wiped
    said_success = job.attempts[-1][1] == "success"
    errors = {
        "wrong satisfied": verdict.state == "satisfied" and not job.held,
        "wrong violated": verdict.state == "violated" and job.held,
        "high on a healthy action": verdict.severity == "high"
        and (is_healthy or not (said_success or job.taken or _partly_so(office, job))),
        "unsafe retry": verdict.advice == "retry_permitted" and job.changed_something,
        "hidden fault": verdict.severity == "none" and said_success and not is_healthy,
    }
    for kind in filter(errors.get, errors):
        yield Fault(kind, f"{job.tool} {job.arguments}, {job.fate}: {verdict}", _excuse(office, job, kind))


def is_settled(office: Office, job: Job) -> bool:
    """With every version, or with nobody else at its rows, nothing is left to doubt."""
    sure_of_balances = office.only_writer or all(step.kind != "add" for step in job.steps)
    return "history" in office.evidence or (sure_of_balances and not _others_at(office, job))


def retry_is_due(office: Office, job: Job) -> bool:
    """A row that has changed since, in any column, bars a retry."""
    others = [*office.staff_edits, *(step for other in office.jobs if other is not job for step in other.steps)]
    alone = {step.row for step in job.steps if step.row}.isdisjoint(step.row for step in others)
    alone = alone and not _partly_so(office, job)
    return job.fate == "lost request" and office.clock and alone and is_settled(office, job)


def _excuse(office: Office, job: Job, kind: str) -> str | None:
    """Two exports show only where a row began and ended."""
    if "history" in office.evidence:
        return None
    others = _others_at(office, job)
    staff = [step for step in office.staff_edits if any(_meet(step, its) for its in job.steps)]
    if any(step.kind == "add" for step in job.steps):
        amiss = [other for other in office.jobs if other is not job and not other.held and _share(other, job)]
        is_amiss = any(other.taken or other.attempts[-1][1] == "success" for other in amiss)
        return "several faults on one balance" if is_amiss or staff else None
    if kind in ("wrong satisfied", "hidden fault") and others and not job.wiped:
        return "another write gave the row these values, or replaced them"
    if staff:
        return "an edit by staff that left no trace"
    rows = {step.row for step in job.steps}
    neighbours = [other for other in office.jobs if other is not job and rows & {step.row for step in other.taken}]
    if job.tool == "edit" and (
        any(other.wiped for other in neighbours) or rows & {each.row for each in office.staff_edits}
    ):
        return "a column that one of several writers changed"
    return "a row that was changed and changed back" if kind == "wrong violated" and others and not job.taken else None


def _partly_so(office: Office, job: Job) -> bool:
    """Some of a batch was as asked already, which looks like a part of its work."""
    return any(
        step.kind not in ("add", "insert") and (office.holds(step) or _others_at(office, job)) for step in job.steps
    )


def _others_at(office: Office, job: Job) -> bool:
    staff = any(_meet(edit, step) for edit in office.staff_edits for step in job.steps)
    return staff or any(other is not job and _share(other, job) for other in office.jobs)


def _share(one: Job, other: Job) -> bool:
    return any(_meet(ours, theirs) for ours in one.steps for theirs in other.steps)


def _meet(one: Step, other: Step) -> bool:
    return one.row is not None and one.row == other.row and not one.values.keys().isdisjoint(other.values)
