"""Write a world down as a user would have it: logs, a table and a contracts file."""

import csv
import json
import sqlite3
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from consequa_x.logs import Call, Message, Run
from research.audit_worlds.world import CALL_TAKES, CANCEL, REFUND, SET_PLAN, Attempt, Job, Row, Setup, Tool, World

Json = dict[str, Any]

SOURCE = "items"
TIMES = ("created_at", "updated_at", "removed_at")
SPELLINGS: dict[str, Callable[[str], str]] = {
    "case": str.lower,
    "spaces": lambda text: f" {text} ",
    "zeros": lambda text: text.lstrip("0"),
    "sign": lambda text: f"#{text}",
}


class Evidence:
    """A world, placed on the wall clock so that its audit happens now: a live source is as of the read."""

    def __init__(self, world: World, folder: Path) -> None:
        self.world = world
        self.setup = world.setup
        self.folder = folder
        # Off the whole second, since a stamp on one stands for any moment of that second.
        self.origin_ms = (int(time.time()) - 1) * 1000 + 250 - round(world.reading.audited * 1000)

    def ms(self, moment: float) -> int:
        return self.origin_ms + round(moment * 1000)

    def iso(self, moment: float) -> str:
        return datetime.fromtimestamp(self.ms(moment) / 1000, UTC).isoformat(timespec="milliseconds")

    def logs(self) -> list[Run] | list[Path]:
        runs = [self._run(name, calls) for name, calls in self.world.runs.items()]
        if self.setup.log == "memory":
            return runs
        return [
            _write_jsonl(self.folder / f"{run.id}.json", [(_otlp if self.setup.clock else _chat)(run)]) for run in runs
        ]

    def records(self) -> list[Json]:
        return self._records(self.world.shown.values())

    def stand_ins(self) -> dict[str, list[Json]] | None:
        return {SOURCE: self.records()} if self.setup.source == "rows" else None

    def contracts(self) -> Json:
        """The contracts, with the files that they name written into the folder."""
        tools = {job.tool.name: _contract(job.tool, self.setup) for job in self.world.jobs}
        return {"version": 1, "sources": {SOURCE: self._source()}, "tools": tools}

    def _source(self) -> Json:
        setup, dated = self.setup, self.world.reading.dated
        write, suffix = (_write_csv, "csv") if setup.source == "csv" else (_write_jsonl, "jsonl")
        source: Json = {"id": "id"} | {name: name for name in TIMES if getattr(setup, name)}
        if setup.actor:
            source |= {"actor": "actor", "own_actors": ["agent"]}
        if setup.before:
            source["before"] = str(write(self.folder / f"before.{suffix}", self._records(self.world.old)))
        if setup.exported:
            source["file"] = str(write(self.folder / f"after.{suffix}", self.records()))
            source["as_of"] = "after_runs" if dated is None else self.iso(dated)
        if setup.source == "sqlite":
            source |= {"sql": f"sqlite:///{_write_sqlite(self.folder / 'shop.db', self.records())}", "table": SOURCE}
        return source

    def _records(self, rows: Iterable[Row]) -> list[Json]:
        optional = {"key": self.setup.link == "key", "actor": self.setup.actor}
        columns = ["id", "account", "amount", "plan", "status", *(name for name, kept in optional.items() if kept)]
        times = [name for name in TIMES if getattr(self.setup, name)]
        records = []
        for row in rows:
            record = {name: getattr(row, name) for name in columns}
            record |= {name: None if (at := getattr(row, name)) is None else self.iso(at) for name in times}
            if self.world.reading.respelt:
                column, how = self.world.reading.respelt
                record[column] = SPELLINGS[how](record[column])
            records.append(record)
        return records

    def _run(self, name: str, calls: list[tuple[Job, Attempt]]) -> Run:
        steps: list[Call | Message] = [Message(role="user", text=f"Please see to ticket {name}.")]
        for job, attempt in calls:
            call = Call(tool=job.tool.name, arguments=arguments(job, attempt), call_id=f"call-{attempt.start}")
            call.answered, call.result = attempt.answer != "none", attempt.result
            if self.setup.clock:
                call.started_ms = self.ms(attempt.start)
                call.ended_ms = self.ms(attempt.start + CALL_TAKES) if call.answered else None
            steps.append(call)
        return Run(id=name, steps=steps)


def arguments(job: Job, attempt: Attempt) -> Json:
    given = {job.tool.selects: job.target}
    if job.tool.sets and job.tool is not CANCEL:
        given[job.tool.sets] = job.value
    return given | ({"key": attempt.key} if attempt.key else {})


def _contract(tool: Tool, setup: Setup) -> Json:
    contract: Json = {tool.kind: SOURCE, "where": {tool.selects: f"$args.{tool.selects}"}}
    if tool.sets:
        contract["expect"] = {tool.sets: "cancelled" if tool is CANCEL else f"$args.{tool.sets}"}
    if setup.within:
        contract["within"] = f"{setup.within}s"
    if setup.stays:
        contract["stays"] = f"{setup.stays}s"
    if tool is SET_PLAN and setup.counted:
        contract["count"] = setup.size
    if tool is REFUND:
        contract["value"] = "$args.amount"
        if setup.batch != 1:
            contract["count"] = setup.batch
        if setup.expects_status:
            contract["expect"]["status"] = "succeeded"
        if setup.undone_when:
            contract["undone_when"] = {"status": "cancelled"}
        if setup.link:
            contract["link"] = {"key": "$args.key"} if setup.link == "key" else {"id": "$result.id"}
    return contract


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _chat(run: Run) -> Json:
    messages: list[Json] = []
    for step in run.steps:
        if isinstance(step, Message):
            messages.append({"role": "user", "content": step.text})
            continue
        request = {"id": step.call_id, "function": {"name": step.tool, "arguments": _text(step.arguments)}}
        messages.append({"role": "assistant", "tool_calls": [request]})
        if step.answered:
            messages.append({"role": "tool", "tool_call_id": step.call_id, "content": _text(step.result)})
    return {"id": run.id, "messages": messages}


def _otlp(run: Run) -> Json:
    spans = []
    for call in run.calls:
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.conversation.id": run.id,
            "gen_ai.tool.name": call.tool,
            "gen_ai.tool.call.id": call.call_id,
            "gen_ai.tool.call.arguments": call.arguments,
        } | ({"gen_ai.tool.call.result": call.result} if call.answered else {})
        span = {
            "traceId": run.id.encode().hex().zfill(32),
            "spanId": f"{call.started_ms:016x}",
            "startTimeUnixNano": f"{call.started_ms}000000",
            "endTimeUnixNano": f"{call.ended_ms or call.started_ms}000000",
            "attributes": [{"key": key, "value": {"stringValue": _text(value)}} for key, value in attributes.items()],
        }
        spans.append(span)
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def _write_jsonl(path: Path, records: list[Json]) -> Path:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def _write_csv(path: Path, records: list[Json]) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
    return path


def _write_sqlite(path: Path, records: list[Json]) -> Path:
    path.unlink(missing_ok=True)
    columns = ", ".join(f"{name} {'INTEGER' if name == 'amount' else 'TEXT'}" for name in records[0])
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        database.execute(f"CREATE TABLE {SOURCE} ({columns})")
        database.executemany(f"INSERT INTO {SOURCE} VALUES (:{', :'.join(records[0])})", records)
    return path
