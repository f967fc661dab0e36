"""One day in an office: calls that go well or badly, edits by staff, and every version of every row."""

from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count
from random import Random
from typing import Any

from research.audit_worlds.offices.tools import TASKS, TOOLS, WORDS, Arguments, Step

START_MS, CALL_MS, BETWEEN_MS = 1_767_600_000_250, 400, 300_000
Row = dict[str, Any]

FATES = {
    "done": (12, [("success", "all")]),
    "false success": (1, [("success", "none")]),
    "half done": (1, [("success", "first")]),
    "wipes a column": (1, [("success", "more")]),
    "refused": (2, [("error", "none")]),
    "lost answer": (1, [("timeout", "all")]),
    "lost request": (1, [("timeout", "none")]),
    "broke off": (1, [("timeout", "first")]),
    "retried": (1, [("timeout", "none"), ("success", "all")]),
    "done twice": (1, [("timeout", "all"), ("success", "all")]),
}
"""How likely each is; and for each attempt, the answer and which of its steps are taken."""


@dataclass
class Job:
    """One thing that the agent set out to do. It has a run of its own."""

    tool: str
    arguments: Arguments
    fate: str
    steps: list[Step]
    attempts: list[tuple[int, str]] = field(default_factory=list)
    """The start and the answer of each."""
    taken: list[Step] = field(default_factory=list)
    changed_something: bool = False
    held: bool = False
    """What it asked for was so, no more and no less, when its last call ended."""
    wiped: bool = False


class Office:
    def __init__(self, seed: int) -> None:
        self.seed, self._rng, self._ids = seed, Random(seed), count(1)
        rng = self._rng
        self.evidence = rng.choice(("before", "before", "history", "before and history"))
        self.clock = self.evidence != "before" or rng.random() < 0.6
        self.only_writer = rng.random() < 0.6
        self.tables: dict[str, dict[str, Row]] = {"tasks": {}, "outbox": {}}
        self.history: dict[str, list[Row]] = {"tasks": [], "outbox": []}
        self.jobs: list[Job] = []
        self.staff_edits: list[Step] = []
        self.stray: Step | None = None
        """A write by the agent with no call behind it."""
        for name in TASKS:
            row = {"id": name, "title": "new", "owner": "desk", "status": "open", "tags": ["red"], "note": "keep"}
            self._write("tasks", row | {"budget": 1000, "etag": 0}, START_MS - 9 * 86_400_000, "web")
        self.before = deepcopy(self.tables)
        size = rng.randint(2, 8)
        for number in range(size):
            self._work(number, START_MS + number * BETWEEN_MS)
            if not self.only_writer and rng.random() < 0.2:
                self._staff_edit(START_MS + number * BETWEEN_MS + BETWEEN_MS // 2)
        if rng.random() < 0.15:
            self.stray = Step("set", "tasks", TASKS[-1], {"note": "gone"})
            self._take(self.stray, START_MS + 100, "agent")

    def holds(self, step: Step) -> bool:
        """Is the row as a step other than `add` leaves it?"""
        if step.kind == "insert":
            return sum(step.values.items() <= row.items() for row in self.tables[step.table].values()) == 1
        row = self.tables[step.table][step.row or ""]
        if step.kind == "set":
            return step.values.items() <= row.items()
        return (step.values["tags"] in row["tags"]) == (step.kind == "tag")

    def _work(self, number: int, at_ms: int) -> None:
        rng = self._rng
        name = rng.choice(list(TOOLS))
        arguments = TOOLS[name].arguments(rng, number)
        [fate] = rng.choices(list(FATES), [weight for weight, _ in FATES.values()])
        job = Job(name, arguments, fate, TOOLS[name].steps(arguments))
        for position, (answer, deed) in enumerate(FATES[fate][1]):
            start = at_ms + position * 5_000
            job.attempts.append((start, answer))
            for step in {"none": [], "first": job.steps[:1]}.get(deed, job.steps):
                wipes = deed == "more" and name == "edit" and self.tables["tasks"][step.row or ""]["note"] is not None
                job.changed_something |= self._take(
                    step, start + CALL_MS // 2, "agent", {"note": None} if wipes else {}
                )
                job.taken.append(step)
                job.wiped |= wipes
        job.held = all(job.taken.count(each) == 1 if each.kind == "add" else self.holds(each) for each in job.steps)
        self.jobs.append(job)

    def _staff_edit(self, at_ms: int) -> None:
        rng, row = self._rng, self._rng.choice(TASKS[:-1])
        kinds = [
            ("set", {"title": rng.choice(WORDS)}),
            ("set", {"status": "open"}),
            ("add", {"budget": -7}),
            ("tag", {"tags": "blue"}),
        ]
        kind, values = rng.choice(kinds)
        self.staff_edits.append(Step(kind, "tasks", row, values))
        self._take(self.staff_edits[-1], at_ms, "staff")

    def _take(self, step: Step, at_ms: int, actor: str, besides: Row | None = None) -> bool:
        """Whether it changed anything."""
        if step.kind == "insert":
            self._write(step.table, {"id": f"m{next(self._ids)}"} | step.values, at_ms, actor)
            return True
        earlier = self.tables[step.table][step.row or ""]
        row = earlier | (besides or {})
        if step.kind == "set":
            row |= step.values
        elif step.kind == "add":
            row["budget"] = round(row["budget"] + step.values["budget"], 2)
        else:
            others = [tag for tag in row["tags"] if tag != step.values["tags"]]
            row["tags"] = row["tags"] if self.holds(step) else others + [step.values["tags"]] * (step.kind == "tag")
        if row != earlier:
            self._write(step.table, row | {"etag": row["etag"] + 1}, at_ms, actor)
        return row != earlier

    def _write(self, table: str, row: Row, at_ms: int, actor: str) -> None:
        self.tables[table][row["id"]] = row
        self.history[table].append(row | {"at": at_ms, "by": actor})
