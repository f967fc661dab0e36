"""Draw a world from a seed.

A world is a few stories, each about one account. A story opens with a job, which may be retried; other jobs may
then repeat, overwrite or undo it, and staff may edit its rows. Last, the table is read, well or badly.

Every call starts on a tick of its own, and everything else happens at a fixed offset from a tick. The offsets keep
every write and every read well clear of every deadline, so no verdict hangs on clock skew or on a slow machine.
"""

import random
from itertools import count
from typing import Any, TypeVar

from research.audit_worlds.world import (
    ADJUST,
    CANCEL,
    CLOSE,
    DAY,
    ERASE,
    MINUTE,
    REFUND,
    SET_PLAN,
    Answer,
    Attempt,
    Job,
    Reading,
    Row,
    Setup,
    Tool,
    World,
    Write,
    replay,
)

T = TypeVar("T")

TICK = 70
COMMIT, STAFF, DELAYED, READ = 0.4, 10, 15, 55
TWO_DAYS = 2 * DAY // TICK * TICK

# What can become of a call: its answer, and what the service does.
FATES: dict[tuple[Answer, str], float] = {
    ("success", "right"): 30,
    ("success", "nothing"): 6,
    ("success", "wrong"): 5,
    ("success", "half"): 5,
    ("success", "slow"): 2,
    ("success", "late"): 2,
    ("success", "pending"): 3,
    ("success", "stuck"): 2,
    ("refusal", "nothing"): 14,
    ("refusal", "right"): 1,
    ("timeout", "nothing"): 10,
    ("timeout", "right"): 9,
    ("timeout", "slow"): 3,
    ("timeout", "late"): 2,
    ("timeout", "wrong"): 1,
    ("timeout", "half"): 2,
    ("none", "nothing"): 2,
    ("none", "right"): 2,
}
HONEST: tuple[Answer, str] = ("success", "right")

REFUSALS = (
    "Error: the account is locked",
    "Refund failed: the card has expired",
    "Acme API Error: not allowed",
    {"error": "not allowed"},
    {"success": False},
    {"ok": False, "reason": "over the limit"},
    {"errors": [{"message": "not allowed"}]},
    {"status": "declined"},
    {"status_code": 422, "body": "not allowed"},
)
TIMEOUTS = (
    "Error: the request timed out",
    "Error: 503 Service Unavailable",
    "ConnectionResetError: connection reset by peer",
    {"error": "DEADLINE_EXCEEDED"},
    {"status_code": 500, "body": "Internal Server Error"},
    {"error": {"status": 502, "message": "Bad Gateway"}},
)
RESPELLINGS = (*[("account", how) for how in ("case", "spaces", "zeros", "sign")], ("id", "case"))


def generate(seed: int) -> World:
    return _Author(seed).world()


class _Author:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.random = random.Random(seed)
        self.setup = self.draw_setup()
        self.respelt = self.random.choice(RESPELLINGS) if self.setup.exported and self.chance(0.2) else None
        self.runs = [f"run-{number + 1}" for number in range(self.pick({1: 4, 2: 4, 3: 2}))]
        self.serial = count(1)
        self.amounts = count(4250, 100)
        self.ticks: set[int] = set()
        self.old: list[Row] = []
        self.jobs: list[Job] = []
        self.writes: list[Write] = []

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, weights: dict[T, float]) -> T:
        return self.random.choices(list(weights), list(weights.values()))[0]

    def draw_setup(self) -> Setup:
        link = self.pick({"key": 4, "id": 3, None: 3})
        within = self.pick({2 * MINUTE: 4, 10 * MINUTE: 2, None: 4})
        fewest, most = self.pick({(1, 1): 50, (2, 5): 42, (6, 40): 6, (41, 200): 2})
        return Setup(
            clock=self.chance(0.7),
            log=self.pick({"memory": 9, "file": 1}),
            source=self.pick({"rows": 58, "sqlite": 6, "jsonl": 24, "csv": 12}),
            link=link,
            within=within,
            stays=15 * MINUTE if within and self.chance(0.3) else 0,
            size=self.random.randint(fewest, most),
            counted=self.chance(0.5),
            # One returned id cannot link a batch.
            batch=self.pick({1: 8, "any": 1, 3: link != "id"}),
            expects_status=self.chance(0.6),
            undone_when=self.chance(0.4),
            before=self.chance(0.4),
            created_at=self.chance(0.8),
            updated_at=self.chance(0.5),
            removed_at=self.chance(0.5),
            actor=self.chance(0.5),
        )

    def world(self) -> World:
        # A row that no call is about, so that the table is never empty.
        self.old.append(self.new_row("ELSEWHERE", -60 * DAY))
        openings = {REFUND: 10, SET_PLAN: 5, CLOSE: 3, ADJUST: 1, ERASE: 1}
        if self.setup.size <= 5 and self.chance(0.15 if self.setup.exported else 0.02):
            self.routine(self.pick(openings))
        else:
            for _ in range(self.pick({1: 6, 2: 3, 3: 1})):
                self.story(self.pick(openings))
        reading = self.draw_reading()
        writes = [write for write in self.writes if write.job or write.at <= reading.audited]
        return World(self.seed, self.setup, reading, self.old, self.jobs, sorted(writes, key=lambda write: write.at))

    # Stories

    def routine(self, tool: Tool) -> None:
        """Enough plain successes that a bad export shows as a pattern."""
        for _ in range(self.random.randint(6, 9)):
            self.perform(self.opening(tool), max(self.ticks, default=0), HONEST if self.chance(0.9) else None)

    def story(self, tool: Tool) -> None:
        job = self.opening(tool)
        self.perform(job, self.random.randrange(6) * TICK)
        if len(self.runs) > 1 and self.chance(0.15):
            rival = self.random.choice([run for run in self.runs if run != job.run])
            value = job.value if self.chance(0.7) else self.new_value(tool)
            self.perform(Job(rival, tool, job.account, job.target, value), job.first + self.pause())
        elif tool.kind != "deletes" and self.chance(0.25):
            self.sequel(job)
        if self.chance(0.2):
            self.staff_edit(job)

    def opening(self, tool: Tool) -> Job:
        number = next(self.serial)
        account = f"00{7000 + number}" if self.respelt == ("account", "zeros") else f"AC-{number}"
        # A refund may be the account's first. For any other tool, an empty account is a mistyped one.
        empty = self.chance(0.5 if tool is REFUND else 0.04)
        rows = [self.new_row(account, -30 * DAY) for _ in range(0 if empty else self.setup.size)]
        self.old += rows
        value = self.new_value(tool)
        if rows and tool.sets and self.chance(0.08):
            value = getattr(rows[-1], tool.sets)
        target = account if tool.selects == "account" else rows[-1].id if rows else f"IT-NONE{number}"
        return Job(self.random.choice(self.runs), tool, account, target, value)

    def sequel(self, job: Job) -> None:
        """A later job overwrites, undoes or deletes what `job` was about, and the agent may then start over."""
        run = job.run if self.chance(0.6) else self.random.choice(self.runs)
        made = [write.row.id for write in self.writes if write.job is job and write.at < job.last + 1]
        if job.tool is REFUND:
            tool = self.random.choice((ADJUST, CANCEL, ERASE, CLOSE)) if made and job.succeeded else CLOSE
        else:
            tool = job.tool if self.chance(0.7) else CLOSE
        target = job.account if tool.selects == "account" else made[0] if job.tool is REFUND else job.target
        value = "basic" if tool is SET_PLAN and job.value != "basic" and self.chance(0.3) else self.new_value(tool)
        later = Job(run, tool, job.account, target, value)
        starts_over = run == job.run and (tool is job.tool or (job.tool, tool) == (REFUND, CLOSE)) and self.chance(0.3)
        self.perform(later, job.last + self.pause(), HONEST if starts_over or self.chance(0.5) else None)
        if starts_over and made and job.succeeded:
            self.perform(Job(run, job.tool, job.account, job.target, job.value), later.last, HONEST)

    def staff_edit(self, job: Job) -> None:
        at = job.last + self.random.choice((0, TWO_DAYS)) + STAFF
        rows = self.live_rows(job, at)
        if job.tool is REFUND and self.chance(0.25):
            amount = job.value if self.chance(0.6) else next(self.amounts)
            self.writes.append(Write(at, self.new_row(job.account, at, amount=amount)))
        elif rows:
            edits: list[dict[str, Any]] = [{}, {"removed_at": at}, {"status": "cancelled"}]
            if job.tool.sets:
                edits += [{job.tool.sets: self.new_value(job.tool)}] * 2
            changes = self.random.choice(edits)
            whole = job.tool is not REFUND and self.chance(0.6)
            self.writes += [Write(at, row, changes) for row in (rows if whole else rows[-1:])]

    def pause(self) -> int:
        return self.pick({0: 6, 30 * TICK: 2, TWO_DAYS: 2})

    # Calls

    def perform(self, job: Job, after: int, fate: tuple[Answer, str] | None = None) -> None:
        """Call the tool, and perhaps again. A job whose fate is given is called once."""
        self.jobs.append(job)
        self.attempt(job, after, fate or self.draw_fate(job))
        while not fate and len(job.attempts) < 3 and self.chance(0.05 if job.succeeded else 0.35):
            self.attempt(job, job.last, HONEST if self.chance(0.6) else self.draw_fate(job))

    def draw_fate(self, job: Job) -> tuple[Answer, str]:
        several = self.setup.rows_per_call > 1 if job.tool is REFUND else self.setup.size > 1
        possible = {
            "wrong": job.tool.sets in ("amount", "plan"),
            "half": several and job.tool.selects == "account",
            "pending": job.tool is REFUND,
            "stuck": job.tool is REFUND,
        }
        return self.pick({fate: weight for fate, weight in FATES.items() if possible.get(fate[1], True)})

    def attempt(self, job: Job, after: int, fate: tuple[Answer, str]) -> None:
        start = next(tick for tick in count(after + self.random.randint(1, 2) * TICK, TICK) if tick not in self.ticks)
        self.ticks.add(start)
        attempt = Attempt(start, *fate, key=self.draw_key(job))
        job.attempts.append(attempt)
        same_key = [write for write in self.writes if attempt.key and write.row.key == attempt.key and write.job is job]
        if same_key and self.chance(0.7):
            attempt.deed, made = "replayed", [same_key[0].row]
        else:
            made = self.commit(job, attempt)
        if attempt.answer == "success":
            attempt.result = {"ok": True}
            if job.tool is REFUND:
                attempt.returned_id = made[0].id if made else f"IT-{next(self.serial)}"
                status = "pending" if attempt.deed in ("pending", "stuck") else "succeeded"
                attempt.result = {"id": attempt.returned_id, "status": status}
        elif attempt.answer != "none":
            attempt.result = self.random.choice(REFUSALS if attempt.answer == "refusal" else TIMEOUTS)

    def draw_key(self, job: Job) -> str | None:
        if job.tool is not REFUND or self.setup.link != "key":
            return None
        # After a success, a new key would be a new action.
        if job.attempts and (job.succeeded or self.chance(0.6)):
            return job.attempts[-1].key
        return f"key-{next(self.serial)}"

    def commit(self, job: Job, attempt: Attempt) -> list[Row]:
        """Do what the attempt's deed says, and return the rows that it writes."""
        if attempt.deed == "nothing":
            return []
        late = (self.random.choice((10, 30)) if self.setup.within else 60) * TICK + DELAYED
        at = attempt.start + {"slow": TICK + DELAYED, "late": late}.get(attempt.deed, COMMIT)
        value = job.value
        if attempt.deed == "wrong":
            value = job.value // 100 if job.tool.sets == "amount" else "garbled"
        if job.tool is REFUND:
            status = "pending" if attempt.deed in ("pending", "stuck") else "succeeded"
            values = {"amount": value, "status": status, "key": attempt.key, "actor": "agent"}
            rows = [self.new_row(job.account, at, **values) for _ in range(self.setup.rows_per_call)]
            changes = None
        else:
            rows = self.live_rows(job, at)
            changes = {job.tool.sets: value} if job.tool.sets else {"removed_at": at}
        if attempt.deed == "half" and len(rows) > 1:
            # Often all but one, which is the case that a sample of the rows would miss.
            done = self.random.choice((len(rows) - 1, self.random.randrange(1, len(rows))))
            rows = self.random.sample(rows, done)
        self.writes += [Write(at, row, changes, job, attempt) for row in rows]
        if attempt.deed == "pending":
            settled = attempt.start + TICK + DELAYED
            self.writes += [Write(settled, row, {"status": "succeeded"}, job, attempt) for row in rows]
        return rows

    # The table

    def new_row(self, account: str, at: float, **values: Any) -> Row:
        usual = {"amount": next(self.amounts), "created_at": at, "updated_at": at}
        return Row(f"IT-{next(self.serial)}", account, **usual | values)

    def new_value(self, tool: Tool) -> Any:
        values = {"amount": next(self.amounts), "plan": f"plan-{next(self.serial)}", "status": "cancelled"}
        return values.get(tool.sets or "")

    def live_rows(self, job: Job, at: float) -> list[Row]:
        rows = replay(self.old, self.writes, at).values()
        return [row for row in rows if job.selects(row) and row.removed_at is None]

    def draw_reading(self) -> Reading:
        if self.chance(0.15):
            audited = max(self.ticks) + READ
        else:
            quiet = int(max([*self.ticks, *(write.at for write in self.writes)]) // TICK + 120) * TICK
            audited = quiet + READ
            if self.chance(0.6):
                self.writes.append(Write(quiet + STAFF, self.new_row("ELSEWHERE", quiet + STAFF)))
        if not self.setup.exported:
            return Reading(audited, audited)
        flaw = None if self.respelt else self.pick({None: 5, "cut": 2, "old": 1, "misdated": 2})
        taken = audited
        if flaw in ("old", "misdated"):
            taken = self.random.choice(sorted(self.ticks)) - TICK + READ
        dated = taken if flaw == "old" else self.random.choice((audited, None))
        return Reading(audited, taken, dated, self.random.random() if flaw == "cut" else 1, self.respelt)
