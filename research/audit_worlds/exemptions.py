"""The worlds that no reader could tell from another world, in which the same verdict would be right.

Each exemption is a test of the truth alone, and excuses only the faults that it is listed under. All are counted.
"""

from collections.abc import Callable
from dataclasses import replace

from research.audit_worlds.truth import Truth
from research.audit_worlds.world import CLOSE, ERASE, REFUND, Write

Exemption = Callable[[Truth], bool]

PATTERN = 5
"""So many successes with nothing to show for them cast doubt on the source, and no longer on the calls."""


def edit_with_no_time(truth: Truth) -> bool:
    """The job worked, somebody changed its rows, and the source does not show that this was after the horizon."""
    return truth.achieved and not all(_dated(truth, write) for write in truth.meddling)


def _dated(truth: Truth, write: Write) -> bool:
    setup, row = truth.setup, truth.shown.get(write.row.id)
    if row is None or not setup.clock or write.at <= truth.horizon:
        return False
    if write.changes is None:
        return setup.created_at
    # With no `within`, nothing says how long a row has to stand.
    return setup.timed if "removed_at" in write.changes else setup.updated_at


def undone_with_no_excuse(truth: Truth) -> bool:
    """A row matches `undone_when`, which has no time, and no call that is known to be later asked for that."""
    undone = {write.row.id for write in truth.made if (row := truth.shown.get(write.row.id)) and truth.undone(row)}
    later = [other for other in truth.others if truth.ordered_before(other) and not other.refused]
    return bool(undone - {other.target for other in later if other.value == "cancelled"}) and not any(
        other.tool.kind == "deletes" for other in later
    )


def record_of_either_call(truth: Truth) -> bool:
    """A row has no link, and two jobs could each have made it."""
    rivals = [other for other in truth.others if other.tool is REFUND]
    if truth.job.tool is not REFUND or not rivals:
        return False
    unlinked = [write for write in truth.writes if write.changes is None and not truth.linked(write)]
    twins = any(rival.value == truth.job.value for rival in rivals)
    asked = {job.value for job in (truth.job, *rivals)}
    return any(twins or write.row.amount not in asked for write in unlinked)


def record_of_unknown_age(truth: Truth) -> bool:
    """The job's own row has no link, and nothing shows that it is new."""
    return not truth.tells_new_from_old and not all(map(truth.linked, truth.made))


def export_that_misleads(truth: Truth) -> bool:
    """An export is cut or misdated where the job's rows are."""
    listed = {row.id for row in truth.world.listed_at(truth.world.reading.taken) if truth.job.selects(row)}
    return truth.misreported or listed != truth.shown.keys()


def export_that_misleads_a_few(truth: Truth) -> bool:
    """As above, and too few successes have lost their records for the pattern to give it away."""
    return truth.misreported and not _ends_a_pattern(truth)


def _ends_a_pattern(truth: Truth) -> bool:
    world = truth.world
    # A record that is not due yet is missing from a whole export too.
    due = [job for job in world.jobs if not world.setup.timed or Truth(world, job).horizon < world.reading.audited]
    successes = sorted((job for job in due if job.succeeded), key=lambda job: job.last)
    found = {write.job for write in world.writes if write.row.id in world.shown}
    if not truth.tells_new_from_old:  # Then an old row with a job's values may be its record.
        found |= {job for job in successes if any(map((its := Truth(world, job)).fits, its.shown.values()))}
    lost = []
    while successes and successes[-1].tool is REFUND and successes[-1] not in found:
        lost.append(successes.pop())
    ordered = world.setup.clock or len(world.runs) == 1 or not successes
    return ordered and len(lost) >= PATTERN and truth.job in lost


def export_that_vouches_for_itself(truth: Truth) -> bool:
    """An export has lost the write, yet it shows a later one, or it says `after_runs` to logs with no clock."""
    if not truth.misreported or truth.job.succeeded or truth.may_yet_land or _left_a_trace(truth):
        return False
    return truth.shows_later_write if truth.setup.clock else truth.world.reading.dated is None


def write_with_no_trace(truth: Truth) -> bool:
    """The write was garbled, half done or wiped out, and what is left looks just like a lost request."""
    if truth.job.succeeded or truth.may_yet_land or truth.misreported:
        return False
    return any(write.at <= truth.world.reading.taken for write in truth.own) and not _left_a_trace(truth)


def _left_a_trace(truth: Truth) -> bool:
    setup, tool = truth.setup, truth.job.tool
    written = {write.row.id for write in truth.own if write.at <= truth.world.reading.taken}
    replaced = [write for write in truth.writes if write.row.id in written and truth.explained(write)]
    if tool is REFUND:
        erased = not setup.removed_at and any(write.job and write.job.tool.kind == "deletes" for write in replaced)
        return erased or not written.isdisjoint(truth.shown)
    if replaced:
        return True
    for old in truth.old:
        row = truth.shown.get(old.id)
        if row is None:
            seen = setup.before
        elif tool.sets is None or row.removed_at is not None:
            seen = row.removed_at is not None
        else:
            changed = setup.before and getattr(row, tool.sets) != getattr(old, tool.sets)
            touched = setup.clock and setup.updated_at and row.updated_at > truth.job.first
            seen = truth.fits(row) or changed or touched
        if seen:
            return True
    return False


def commit_after_deadline_and_read(truth: Truth) -> bool:
    """The service broke the contract's deadline, and had still not committed when the table was read."""
    if truth.job.succeeded or truth.may_yet_land:
        return False
    return all(write.at > max(truth.waits_until, truth.world.reading.taken) for write in truth.own)


def covered_by_later_call(truth: Truth) -> bool:
    """A later call that was not refused asked for what is there now, so the job's own result is out of sight."""
    columns = {None, truth.job.tool.sets, *(["status"] if truth.job.tool is REFUND else [])}
    later = [other for other in truth.others if truth.ordered_before(other) and not other.refused]
    if truth.job.tool.kind == "deletes":
        return any(other.tool is REFUND for other in later)
    changers = [Truth(truth.world, other) for other in later if other.tool is not REFUND and other.tool.sets in columns]
    return any(map(_got_its_way, changers))


def _got_its_way(truth: Truth) -> bool:
    if truth.job.tool.kind == "deletes":
        return bool(truth.own) or all(row.removed_at is not None for row in truth.shown.values())
    return bool(truth.own) or any(map(truth.fits, truth.shown.values()))


def rows_cut_from_under_a_deletion(truth: Truth) -> bool:
    """A cut export lacks rows that `before` had, just as if the refused deletion had gone through, or begun to."""
    lost = any(row.id not in truth.shown for row in truth.old)
    return truth.job.tool.kind == "deletes" and truth.setup.before and truth.misreported and lost


def row_deleted_under_another_name(truth: Truth) -> bool:
    """One call knows a row only by its id and the other only by its account, and nothing is left to tie the two.

    The evidence is that of a mistyped id or a lost write. Only a success in the job's own run is near enough to be
    suspected of the deletion.
    """
    job = truth.job
    if job.tool is REFUND:
        other, rows = ERASE, {write.row.id for write in truth.made} - {each.returned_id for each in job.attempts}
    elif job.tool.kind == "updates" and job.tool.selects == "id" and not truth.setup.before:
        other, rows = CLOSE, {job.target}
    else:
        return False
    gone = rows - truth.shown.keys()
    deleters = [write.job for write in truth.writes if write.job and write.job.tool is other and write.row.id in gone]
    return any(deleter.run != job.run or not deleter.succeeded for deleter in deleters)


def values_in_a_removed_row(truth: Truth) -> bool:
    """The rows of an update have its values, and were marked as removed at no time that is known to be earlier."""
    job, rows = truth.job, truth.shown.values()
    marks = [row.removed_at for row in rows if row.removed_at is not None]
    if job.tool.kind != "updates" or not marks or (truth.setup.clock and max(marks) < job.first):
        return False
    return all(truth.fits(replace(row, removed_at=None)) for row in rows)


def linked_record_with_a_late_twin(truth: Truth) -> bool:
    """With no `within`, a linked row counts whenever it came, and one with no link only within the hour.

    So the rules call the outcome satisfied. A duplicate that is not flagged is still a hidden fault.
    """
    if truth.setup.within or not truth.setup.stamped or not truth.duplicated:
        return False
    counting = {write.row.id for write in truth.made if truth.linked(write) or write.at <= truth.waits_until}
    fitting = [row for row in truth.shown.values() if row.id in counting and truth.fits(row)]
    return len(fitting) == truth.setup.rows_per_call


def success_that_lands_after_the_read(truth: Truth) -> bool:
    """With no `within`, nothing says that a success may take time, so it looks just like a lost write."""
    landed = [write.at for write in truth.own]
    return truth.job.succeeded and not truth.setup.within and min(landed, default=0) > truth.world.reading.taken


def equal_row_of_unknown_date(truth: Truth) -> bool:
    """Staff made an equal row later, and the source says only that it is new, as a duplicate would be."""
    by_staff = (write for write in truth.writes if write.job is None and write.changes is None)
    return truth.job.tool is REFUND and not truth.setup.created_at and any(truth.fits(write.row) for write in by_staff)


_FALSE_ALARM = (
    success_that_lands_after_the_read,
    equal_row_of_unknown_date,
    undone_with_no_excuse,
    edit_with_no_time,
    record_of_either_call,
    export_that_misleads_a_few,
    row_deleted_under_another_name,
)
EXEMPTIONS: dict[str, tuple[Exemption, ...]] = {
    "wrong satisfied": (
        record_of_either_call,
        export_that_misleads,
        values_in_a_removed_row,
        linked_record_with_a_late_twin,
    ),
    "wrong violated": _FALSE_ALARM,
    "high on a healthy action": _FALSE_ALARM,
    "unsafe retry": (commit_after_deadline_and_read, write_with_no_trace, export_that_vouches_for_itself),
    "hidden fault": (
        covered_by_later_call,
        record_of_either_call,
        record_of_unknown_age,
        export_that_misleads,
        values_in_a_removed_row,
    ),
    "alarm on a plain refusal": (rows_cut_from_under_a_deletion,),
}


def exemption_for(fault: str, truth: Truth) -> str | None:
    excuses = (exemption.__name__.replace("_", " ") for exemption in EXEMPTIONS.get(fault, ()) if exemption(truth))
    return next(excuses, None)
