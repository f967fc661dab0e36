"""Examine many offices, and add up what was found."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from research.audit_worlds.offices import oracle, product
from research.audit_worlds.offices.office import Office
from research.audit_worlds.oracle import Fault
from research.audit_worlds.survey import Examination, Tally, added_up


def survey(seeds: Iterable[int]) -> Tally:
    return added_up(seeds, lambda seed, folder: examine(Office(seed), folder))


def examine(office: Office, folder: Path) -> Examination:
    found = Examination()
    tally, counts = found.tally, found.tally.counts
    verdicts, unexplained = product.audited(office, folder)
    counts["totals"].update(worlds=1, actions=len(office.jobs))
    for number, (job, verdict) in enumerate(zip(office.jobs, verdicts, strict=True)):
        found.verdicts[f"{number} {job.tool} {job.arguments}, {job.fate}"] = verdict
        found.faults += oracle.faults_of(office, job, verdict)
        counts["situations"].update([job.tool, job.fate, office.evidence])
        counts["verdicts"].update(
            [f"state {verdict.state}", f"severity {verdict.severity}", f"advice {verdict.advice}"]
        )
        if oracle.is_settled(office, job):
            counts["totals"]["settled"] += 1
            if verdict.state == "unknown":
                tally.note("shortfalls", "settled but unknown", office.seed)
        if oracle.retry_is_due(office, job):
            counts["totals"]["retries due"] += 1
            if verdict.advice != "retry_permitted":
                tally.note("shortfalls", "retry due but withheld", office.seed)
    stray = office.stray and office.stray.row
    if stray and (stray, office.only_writer) not in unexplained:
        found.faults.append(Fault("stray write missed", stray))
    found.faults += [
        Fault("finding on a row that a call wrote", row)
        for row, is_finding in unexplained
        if is_finding and row != stray
    ]
    tally.count_faults(found.faults, office.seed)
    return found


def describe(seed: int) -> list[str]:
    office = Office(seed)
    with TemporaryDirectory() as folder:
        found = examine(office, Path(folder))
    setup = f"{office.evidence}, clock {office.clock}, only_writer {office.only_writer}, staff {office.staff_edits}"
    return [setup, *(f"{job}\n    {verdict}" for job, verdict in found.verdicts.items()), *map(str, found.faults)]
