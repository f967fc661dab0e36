"""Name the situations in a world, so that a survey can show that each of them did occur."""

from research.audit_worlds.truth import Truth
from research.audit_worlds.world import World

OPTIONS = ("clock", "within", "stays", "before", "created_at", "updated_at", "removed_at", "actor", "undone_when")


def of_world(world: World) -> set[str]:
    setup, reading = world.setup, world.reading
    found = {
        "cut export": reading.keeps < 1,
        "old export": reading.dated == reading.taken < reading.audited,
        "misdated export": reading.dated != reading.taken < reading.audited,
        "respelt export": reading.respelt is not None,
        "OTLP log": setup.log == "file" and setup.clock,
        "chat log": setup.log == "file" and not setup.clock,
        f"source: {setup.source}": True,
        f"link: {setup.link or 'none'}": True,
    }
    options = {f"{'with' if getattr(setup, option) else 'without'} {option}" for option in OPTIONS}
    return options | {name for name, occurs in found.items() if occurs}


def of_job(truth: Truth) -> set[str]:
    job, setup = truth.job, truth.setup
    keys = {attempt.key for attempt in job.attempts}
    later = [write.changes for write in truth.writes if truth.explained(write) and write.changes]
    found = {
        job.tool.kind: True,
        "soft delete" if setup.removed_at else "hard delete": job.tool.kind == "deletes",
        "with count" if setup.counted else "without count": job.tool.sets == "plan" and len(truth.old) > 1,
        "over 40 rows in scope": len(truth.old) > 40,
        "no such row": job.tool.kind != "creates" and not truth.old and not truth.writes,
        "retry with the same key": len(job.attempts) > len(keys) and None not in keys,
        "retry with a new key": len(keys) > 1,
        "duplicate": truth.duplicated,
        "before the deadline": setup.timed and truth.world.reading.audited < truth.deadline,
        "overwritten by a call": any(job.tool.sets in changes for changes in later),
        "undone by a call": any(changes.get("status") == "cancelled" for changes in later),
        "deleted by a call": any("removed_at" in changes for changes in later),
        "staff edit": any(write.job is None for write in truth.writes),
        "overlapping runs": any(other.run != job.run for other in truth.others),
    }
    fates = {f"answer {attempt.answer}, deed {attempt.deed}" for attempt in job.attempts}
    return fates | {name for name, occurs in found.items() if occurs}
