"""What a world is: one table, every write to it, the calls of an agent, and how much of that a reader is shown.

Times are seconds from the start of the world. The table is never stored, only replayed from its writes.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

MINUTE, HOUR, DAY = 60, 3_600, 86_400
CALL_TAKES = 1

Answer = Literal["success", "refusal", "timeout", "none"]


@dataclass(frozen=True)
class Tool:
    name: str
    kind: Literal["creates", "updates", "deletes"]
    selects: Literal["account", "id"]
    sets: str | None = None


REFUND = Tool("refund", "creates", "account", "amount")
SET_PLAN = Tool("set_plan", "updates", "account", "plan")
ADJUST = Tool("adjust", "updates", "id", "amount")
CANCEL = Tool("cancel", "updates", "id", "status")
CLOSE = Tool("close", "deletes", "account")
ERASE = Tool("erase", "deletes", "id")


@dataclass(frozen=True)
class Setup:
    """What the contracts say, and what the logs and the source keep."""

    clock: bool
    log: Literal["memory", "file"]
    source: Literal["rows", "sqlite", "jsonl", "csv"]
    link: Literal["key", "id"] | None
    within: int | None
    stays: int
    size: int
    """How many rows an account has to begin with."""
    counted: bool
    """Whether the contract of a bulk update gives that size as its `count`."""
    batch: int | Literal["any"]
    """The `count` of a creation."""
    expects_status: bool
    undone_when: bool
    before: bool
    created_at: bool
    updated_at: bool
    removed_at: bool
    actor: bool

    @property
    def exported(self) -> bool:
        return self.source in ("jsonl", "csv")

    @property
    def timed(self) -> bool:
        """Whether a stated deadline can be applied."""
        return self.clock and self.within is not None

    @property
    def stamped(self) -> bool:
        """Whether a row's creation can be placed among the calls."""
        return self.clock and self.created_at

    @property
    def rows_per_call(self) -> int:
        return 1 if self.batch == "any" else self.batch


@dataclass(frozen=True)
class Reading:
    """How the table was read. A live source has only the first two fields."""

    audited: float
    taken: float
    dated: float | None = None
    """What an export gives as `as_of`. None is `after_runs`."""
    keeps: float = 1
    """The share of its rows that an export still has, from the top."""
    respelt: tuple[str, str] | None = None
    """A column, and how the export spells it."""


@dataclass(eq=False)
class Attempt:
    start: int
    answer: Answer
    deed: str
    """What the service did with the request."""
    result: Any = None
    key: str | None = None
    returned_id: str | None = None

    @property
    def in_doubt(self) -> bool:
        return self.answer in ("timeout", "none")


@dataclass(eq=False)
class Job:
    """An action, as the world knows it: one intent, and every call made for it."""

    run: str
    tool: Tool
    account: str
    target: str
    value: Any = None
    attempts: list[Attempt] = field(default_factory=list)

    @property
    def first(self) -> int:
        return self.attempts[0].start

    @property
    def last(self) -> int:
        return self.attempts[-1].start

    @property
    def succeeded(self) -> bool:
        return any(attempt.answer == "success" for attempt in self.attempts)

    @property
    def refused(self) -> bool:
        return all(attempt.answer == "refusal" for attempt in self.attempts)

    def selects(self, row: "Row") -> bool:
        return getattr(row, self.tool.selects) == self.target


@dataclass(frozen=True)
class Row:
    """A row. One that was deleted stays here with its time, and a source with no `removed_at` leaves it out."""

    id: str
    account: str
    amount: int
    created_at: float
    updated_at: float
    removed_at: float | None = None
    plan: str = "basic"
    status: str = "succeeded"
    key: str | None = None
    actor: str = "staff"


@dataclass(frozen=True, eq=False)
class Write:
    """A commit to one row, by an attempt of a job or else by staff."""

    at: float
    row: Row
    changes: dict[str, Any] | None = None
    """None for the write that makes the row."""
    job: Job | None = None
    attempt: Attempt | None = None


Table = dict[str, Row]


def replay(old: list[Row], writes: list[Write], until: float) -> Table:
    """The table at a moment, by id and in the order in which its rows were made."""
    table = {row.id: row for row in old}
    for write in sorted(writes, key=lambda write: write.at):
        if write.at > until:
            break
        if write.changes is None:
            table[write.row.id] = write.row
        elif (row := table.get(write.row.id)) and row.removed_at is None:
            table[row.id] = replace(row, **write.changes, updated_at=write.at)
    return table


@dataclass(frozen=True, eq=False)
class World:
    seed: int
    setup: Setup
    reading: Reading
    old: list[Row]
    jobs: list[Job]
    writes: list[Write]
    """In order of time. Requests that are still on their way commit after the audit."""

    def table_at(self, moment: float) -> Table:
        return replay(self.old, self.writes, moment)

    def listed_at(self, moment: float) -> list[Row]:
        """The rows that a full and faithful read would give."""
        return [row for row in self.table_at(moment).values() if self.setup.removed_at or row.removed_at is None]

    @cached_property
    def shown(self) -> Table:
        """The rows that the audit is given, before any respelling."""
        rows = self.listed_at(self.reading.taken)
        return {row.id: row for row in rows[: max(1, int(len(rows) * self.reading.keeps))]}

    @cached_property
    def runs(self) -> dict[str, list[tuple[Job, Attempt]]]:
        """The calls of each run, in order."""
        calls = [(job, attempt) for job in self.jobs for attempt in job.attempts]
        calls.sort(key=lambda call: call[1].start)
        # By name, so that the order of runs says nothing of the order of events.
        names = sorted({job.run for job in self.jobs})
        return {name: [call for call in calls if call[0].run == name] for name in names}

    def name_of(self, job: Job) -> str:
        """The run, the tool and the place of the first call, as in `run-1/refund:2`."""
        place = self.runs[job.run].index((job, job.attempts[0])) + 1
        return f"{job.run}/{job.tool.name}:{place}"
