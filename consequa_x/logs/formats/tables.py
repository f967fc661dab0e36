"""Tables of calls, once `consequa_x.backends.tables` has brought their columns into one order.

A record is some rows of one table: `{"newest_first": false, "rows_of_calls": [[identity, run, ...], ...]}`.
"""

from typing import Any, ClassVar, Literal, NamedTuple

from consequa_x.logs.assembly import Assembly
from consequa_x.logs.fragments import RECORDED, Fragment
from consequa_x.logs.keys import RUN, Keys
from consequa_x.logs.log import Log
from consequa_x.logs.run import Call, Message
from consequa_x.logs.span import Span
from consequa_x.logs.tables.runs import Row
from consequa_x.logs.values import labels_of
from consequa_x.support.lenient import Json

ROWS = "rows_of_calls"
KEYS = frozenset({ROWS})

Status = Literal["success", "error", "timeout", "pending"]


class MappedRow(NamedTuple):
    """Any but the first two may be None."""

    identity: int
    run: str
    order: int | None
    tool: str | None
    call_id: str | None
    arguments: Any
    result: Any
    status: Status | None
    error: str | None
    started_ms: int | None
    ended_ms: int | None
    user_said: str | None
    agent_said: str | None
    labels: Json | None


class TableRow(Fragment):
    """One row, so that a state knows it again however its table is cut."""

    section: ClassVar[int] = RECORDED + 1

    run_id: str
    row: Row

    def list_keys(self, keys: Keys) -> None:
        keys.name(RUN, self.run_id)

    def add_to(self, assembly: Assembly, at: int) -> None:
        assembly.tables.add(self.run_id, self.row, at)


def recognises(record: Any) -> bool:
    return isinstance(record, dict) and ROWS in record


def read(record: Json, log: Log) -> None:
    log.check([])
    for row in map(MappedRow._make, record[ROWS]):
        steps: list[Call | Message] = []
        if row.user_said:
            steps.append(Message(role="user", text=row.user_said, time_ms=row.started_ms))
        if row.tool or row.call_id:
            steps.append(_call(row))
        if row.agent_said:
            steps.append(Message(role="agent", text=row.agent_said, time_ms=row.ended_ms or row.started_ms))
        labels = row.labels and labels_of(row.labels)
        log.add(TableRow(row.run, Row(row.identity, record["newest_first"], row.order, steps, labels)))


def is_aside(record: Json) -> bool:
    return False


def _call(row: MappedRow) -> Call:
    failed = row.error is not None or row.status in ("error", "timeout")
    span = Span(None, None)  # A row says of a failure what a tool's span does.
    span.ran(row.tool or "", row.arguments, row.result, row.call_id, row.error or "" if failed else None)
    call = span.call
    assert call is not None
    call.started_ms, call.ended_ms = row.started_ms, row.ended_ms
    if row.status == "timeout":
        call.marked = "timeout"
    elif row.status == "success" and not failed:
        call.answered = True
    return call
