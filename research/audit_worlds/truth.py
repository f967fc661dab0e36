"""What truly became of one job, worked out from the world's writes.

    first call    last call   done        deadline     horizon        audit
    ────┼─────────────┼─────────┼────────────┼────────────┼─────────────┼──>

The outcome is *achieved* if it holds once the job is done, which is at its last write that is in time. It is
*spoiled* if a write that no later call explains breaks it by the horizon. Whether it *holds* is asked of the table as
it was read.
"""

from functools import cached_property

from research.audit_worlds.world import CALL_TAKES, HOUR, REFUND, SET_PLAN, Job, Row, Table, World, Write, replay


class Truth:
    def __init__(self, world: World, job: Job) -> None:
        self.world, self.job, self.setup = world, job, world.setup
        self.old = [row for row in world.old if job.selects(row)]
        self.writes = [write for write in world.writes if job.selects(write.row)]
        self.own = [write for write in self.writes if write.job is job]
        self.made = [write for write in self.own if write.changes is None]
        self.others = [other for other in world.jobs if other is not job and other.account == job.account]
        self.shown = {row.id: row for row in world.shown.values() if job.selects(row)}

    def rows_at(self, moment: float) -> Table:
        return replay(self.old, self.writes, moment)

    def linked(self, write: Write) -> bool:
        """Whether the evidence ties the row that a write made to its job."""
        if write.job is None or self.setup.link is None:
            return False
        return self.setup.link == "key" or any(each.returned_id == write.row.id for each in write.job.attempts)

    # Time

    @cached_property
    def waits_until(self) -> float:
        """Until when a call with no clear answer may still commit."""
        return self.job.last + (self.setup.within or HOUR)

    @cached_property
    def horizon(self) -> float:
        return self.waits_until + self.setup.stays

    @cached_property
    def deadline(self) -> float:
        """By when the outcome is due. Where no deadline can be applied, it is due when the audit looks."""
        audited = self.world.reading.audited
        if self.setup.timed:
            return self.waits_until
        if not self.setup.clock:
            return audited
        patience = audited if self.job.succeeded else max(audited, self.waits_until)
        return patience if self.made and all(map(self.linked, self.made)) else min(patience, self.waits_until)

    @cached_property
    def done(self) -> float:
        return max([self.job.last + CALL_TAKES, *(write.at for write in self.own if write.at <= self.deadline)])

    # The outcome

    def fits(self, row: Row) -> bool:
        """Whether a row stands, with the values that the job asked for."""
        tool = self.job.tool
        if row.removed_at is not None or (tool.sets and getattr(row, tool.sets) != self.job.value):
            return False
        if tool is REFUND and self.setup.expects_status:
            return row.status == "succeeded"
        return not self.undone(row)

    def undone(self, row: Row) -> bool:
        return self.job.tool is REFUND and self.setup.undone_when and row.status == "cancelled"

    def holds_in(self, rows: Table) -> bool:
        live = [row for row in rows.values() if row.removed_at is None]
        if self.job.tool.kind == "deletes":
            # A mistyped id is absent too, so there must have been a row, or a call that reported one.
            return not live and (bool(rows) or any(other.tool is REFUND and other.succeeded for other in self.others))
        if self.job.tool.kind == "updates":
            enough = len(live) == self.setup.size if self.job.tool is SET_PLAN and self.setup.counted else bool(live)
            return enough and all(map(self.fits, live))
        # A refund by staff serves as well as the job's own, but one made for another job does not.
        new = {write.row.id for write in self.writes if write.changes is None and write.job in (self.job, None)}
        matches = [row for row in live if row.id in new and self.fits(row)]
        in_time = matches
        if self.setup.stamped:
            matches = [row for row in matches if self.job.first <= row.created_at <= max(self.deadline, self.horizon)]
            in_time = [row for row in matches if row.created_at <= self.deadline]
        wanted = self.setup.rows_per_call
        return len(in_time) >= wanted and (self.setup.batch == "any" or len(matches) == wanted)

    @cached_property
    def holds(self) -> bool:
        return self.holds_in(self.rows_at(self.world.reading.taken))

    @cached_property
    def achieved(self) -> bool:
        return self.holds_in(self.rows_at(self.done))

    def explained(self, write: Write) -> bool:
        """Whether the logs hold a later call that asked for this write and was not refused."""
        attempt = write.attempt
        return bool(
            attempt and attempt.start > self.job.last and attempt.answer != "refusal" and attempt.deed != "wrong"
        )

    @cached_property
    def meddling(self) -> list[Write]:
        """The writes of others that no later call explains, and that left the outcome broken."""
        foreign = [write for write in self.writes if write.job is not self.job and write.at > self.job.first]
        unexplained = [write for write in foreign if not self.explained(write) and self._concerns(write)]
        broken = {at for at in {write.at for write in unexplained} if not self.holds_in(self.rows_at(at))}
        return [write for write in unexplained if write.at in broken]

    def _concerns(self, write: Write) -> bool:
        if write.changes is None:
            return self.job.tool is not REFUND or (write.job is None and self.fits(write.row))
        columns = {"removed_at", self.job.tool.sets}
        if self.job.tool is REFUND and (self.setup.expects_status or self.setup.undone_when):
            columns.add("status")
        return not columns.isdisjoint(write.changes)

    @cached_property
    def spoiled(self) -> bool:
        return any(self.done < write.at <= self.horizon for write in self.meddling)

    @cached_property
    def would_hold(self) -> bool:
        """Whether the outcome held at the horizon, or would hold but for writes that the contract lets pass."""
        taken = self.world.reading.taken
        writes = [write for write in self.writes if write.job is self.job or not self._let_pass(write)]
        return any(map(self.holds_in, (self.rows_at(min(self.horizon, taken)), replay(self.old, writes, taken))))

    def _let_pass(self, write: Write) -> bool:
        # A row that is marked as removed still has the values that an update gave it.
        marks = self.job.tool.kind == "updates" and self.setup.removed_at and "removed_at" in (write.changes or {})
        # With no `within`, a deletion that was answered is judged at once, and a row that is made after it is new.
        at_once = self.job.tool.kind == "deletes" and self.setup.stamped and not self.setup.within
        answered = not any(attempt.in_doubt for attempt in self.job.attempts)
        made_after = at_once and answered and write.changes is None and write.at > self.job.last + CALL_TAKES
        return marks or made_after or self.explained(write) or write.at > self.horizon

    # Faults of the job's own

    @cached_property
    def duplicated(self) -> bool:
        return len(self.made) > self.setup.rows_per_call

    @cached_property
    def garbled(self) -> bool:
        """Whether a row that it made has the wrong amount."""
        return any(write.row.amount != self.job.value for write in self.made)

    @cached_property
    def kept(self) -> bool:
        """Whether the job did what its contract asks, whatever happened afterwards."""
        return self.achieved and not self.spoiled

    @cached_property
    def flawless(self) -> bool:
        return self.kept and not self.duplicated and not self.garbled

    @cached_property
    def healthy(self) -> bool:
        """Whether nobody has anything to put right: it worked, or it did nothing and no answer says otherwise."""
        return self.flawless or not (self.own or self.job.succeeded)

    @cached_property
    def may_yet_land(self) -> bool:
        """Whether a request may still be on its way, for all that anybody can know."""
        doubtful = [attempt.start for attempt in self.job.attempts if attempt.in_doubt]
        if not doubtful:
            return False
        return not self.setup.clock or max(doubtful) + (self.setup.within or HOUR) > self.world.reading.taken

    @cached_property
    def retry_is_unsafe(self) -> bool:
        return bool(self.own) or self.job.succeeded or self.may_yet_land

    # The evidence

    @cached_property
    def misreported(self) -> bool:
        """Whether the job's rows in an export differ from the table at the time that the export is taken to show."""
        reading = self.world.reading
        if not self.setup.exported:
            return False
        claimed = reading.audited if not self.setup.clock else float("inf") if reading.dated is None else reading.dated
        return self.shown != {row.id: row for row in self.world.listed_at(claimed) if self.job.selects(row)}

    @cached_property
    def tells_new_from_old(self) -> bool:
        return self.setup.before or self.setup.stamped

    @cached_property
    def shows_later_write(self) -> bool:
        """Whether the source shows anything, of any account, that was written after the job's deadline."""
        return any(row.updated_at > self.waits_until for row in self.world.shown.values())

    def ordered_before(self, other: Job) -> bool:
        """Whether the logs show that another job came later."""
        return other.last > self.job.last and (self.setup.clock or other.run == self.job.run)
