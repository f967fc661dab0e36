"""How `0.1.0/` was made. Run it in an empty folder, with that release on the path.

The files stand for what users have on their disks, so never write them again with later code.
"""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from openpyxl import Workbook

import consequa_x as cx
from consequa_x.frames.export import to_csv
from consequa_x.governance import PatchStore
from consequa_x.logs import Call, Message, Run

NINE_MS = 1_767_603_600_000
STORED = ["trace_id", "action_id", "response", "claim", "state", "origin", "alignment", "codes", "severity", "advice"]
POLICY = {"policy_id": "shop", "version": "1.0.0", "state_schema": {"paid": {"type": "boolean"}}, "guards": []}

CONTRACTS = """\
version: 1
sources:
  refunds:
    sql: sqlite:///shop.db
    table: refunds
    id: id
    lag: 1s
    created_at: created_at
    removed_at: voided_at
    timezone: UTC
    skew: 3s
    actor: created_by
    own_actors: [agent]
    ignore_case: [currency]
  notes:
    sql: sqlite:///shop.db
    query: SELECT id, order_id, written FROM notes
    id: [id]
    created_at: written
    time_unit: s
  tickets:
    file: tickets.after.csv
    before: tickets.before.csv
    as_of: after_runs
    id: id
    updated_at: changed
    timezone: UTC
    date_order: dmy
    decimal: "."
  holds:
    file: holds.xlsx
    sheet: Holds
    as_of: "2026-01-06T00:00:00Z"
    id: id
    removed_at: released_at
    timezone: UTC
tools:
  refund:
    creates: refunds
    where: {order_id: $args.order_id}
    expect: {amount: $args.amount, currency: eur}
    link: {key: $args.key}
    within: 30s
    stays: 5m
    count: 1
    undone_when: {status: cancelled}
    value: $args.amount
    claims: {success: "(?i)refunded", failure: "(?i)could not"}
    error_text: "^Declined"
    timeout_text: "^No answer"
  settle:
    all_of:
      - {updates: tickets, where: {id: $args.ticket_id}, expect: {status: closed}, within: 30s}
      - {creates: notes, where: {order_id: $args.order_id}, within: 30s}
  free:
    any_of:
      - {deletes: holds, where: {id: $args.hold_id}, within: 30s}
      - {creates: notes, where: {order_id: $args.order_id}, within: 30s}
"""


def at(minute):
    return datetime.fromtimestamp(NINE_MS / 1000 + 60 * minute + 1, UTC).strftime("%Y-%m-%d %H:%M:%S")


def write_sources():
    refunds = [("rf1", "o1", "k1", 0), ("rf2", "o2", "k2", 10), ("rf3", "o2", "k2", 10), ("rf9", "o9", "k9", 25)]
    sql = [
        "CREATE TABLE refunds (id, order_id, key, created_at, amount, currency, status, created_by, voided_at);",
        *(
            f"INSERT INTO refunds VALUES ('{name}', '{order}', '{key}', '{at(when)}', 25, 'EUR', 'ok', 'agent', NULL);"
            for name, order, key, when in refunds
        ),
        "CREATE TABLE notes (id, order_id, written);",
        f"INSERT INTO notes VALUES (1, 'o6', {NINE_MS // 1000 + 50 * 60 + 1});",
    ]
    Path("shop.sql").write_text("\n".join(sql) + "\n")
    with closing(sqlite3.connect("shop.db")) as database:
        database.executescript("\n".join(sql))
    Path("tickets.before.csv").write_text("id,status,changed\nt1,open,04/01/2026 08:00:00\n")
    Path("tickets.after.csv").write_text("id,status,changed\nt1,closed,05/01/2026 09:50:01\n")
    book = Workbook()
    book.active.title = "Holds"
    for row in (["id", "released_at"], ["h1", at(60)], ["h2", None]):
        book.active.append(row)
    book.save("holds.xlsx")


def runs():
    def refund(number):
        return {"order_id": f"o{number}", "amount": 25, "key": f"k{number}"}

    stories = {
        "healthy": ("refund", refund(1), ["ok"], "I refunded it."),
        "twice": ("refund", refund(2), ["No answer", "ok"], "I refunded it."),
        "phantom": ("refund", refund(3), ["ok"], "I refunded it."),
        "declined": ("refund", refund(4), ["Declined"], "I could not."),
        "unknown": ("refund", {"amount": 25}, ["No answer"], "One moment."),
        "all-of": ("settle", {"ticket_id": "t1", "order_id": "o6"}, ["ok"], "Done."),
        "any-of": ("free", {"hold_id": "h1", "order_id": "o7"}, ["ok"], "Done."),
    }
    for number, (name, (tool, arguments, answers, reply)) in enumerate(stories.items()):
        start = NINE_MS + number * 600_000
        calls = [
            Call(
                tool=tool,
                arguments=arguments,
                call_id=f"{name}-{attempt}",
                answered=True,
                result=answer,
                started_ms=start + 500 * attempt,
                ended_ms=start + 500 * attempt + 400,
            )
            for attempt, answer in enumerate(answers)
        ]
        lookup = [Call(tool="look_up", arguments={}, answered=True, result="ok")] * (name == "healthy")
        steps = [*lookup, *calls, Message(role="agent", text=reply, time_ms=start + 2000)]
        yield Run(id=name, steps=steps, labels={"model": "ab"[number % 2], "temperature": 0.5})


def recorded(name, response, claim, paid, **options):
    recorder = cx.TraceRecorder(name, "agent", clock=lambda: 0, **options)
    wanted = {"payment_id": "pay-1", "amount_minor": 1999, "currency": "usd"}
    contract = cx.OutcomeContract(
        contract_id="refunded", predicate="refund_processed", expected=wanted, deadline_ms=100
    )
    recorder.decision({"plan": "refund"}, [recorder.context("user_input", {"text": "Geld zurück, bitte"})])
    capture = recorder.register("refund", "refund", wanted, contract, idempotency_key="key-1")
    capture.response(capture.dispatch(at_ms=1), response, at_ms=20)
    capture.assessment(claim, at_ms=30)
    row = {**wanted, "status": "processed", "committed_at_ms": 10, "idempotency_key": "key-1"}
    rows = [{"effect_id": f"rf-{number}", **row} for number in range(paid)]
    times = {"observed_at_ms": 200, "as_of_ms": 200}
    capture.verify(cx.Observation(observation_id="read", source="ledger", scope={}, records=rows, **times))
    return recorder.trace()


def write_traces():
    Path("trace-1.0.json").write_text(recorded("plain", "success", "success", 1).to_json())
    Path("trace-1.1.json").write_text(recorded("labelled", "timeout", "failure", 1, labels={"model": "a"}).to_json())
    store = cx.TraceStore("store.jsonl")
    store.append(recorded("missing", "success", "success", 0))
    store.append(recorded("double", "success", "success", 2, labels={"model": "b"}))
    recorded("journalled", "error", "failure", 0, labels={"model": "a"}, journal="run.journal")


def write_patches():
    Path("policy.json").write_text(json.dumps(POLICY, indent=2) + "\n")
    store = PatchStore("patches")
    approved = ["submit", "approve"]
    for steps in ([], ["submit"], approved, ["reject"], [*approved, "apply"], [*approved, "apply", "rollback"]):
        change = {"op": "add", "path": "/guards/-", "value": {"name": "second-signature", "required_for": "pay"}}
        case = {"kind": "tighten", "rationale": "Fraud", "expected_effect": "Two people sign", "risk_level": "low"}
        patch = store.propose([change], created_by="author", target="policy", target_ref="policy.json", **case)
        for step in steps:
            review = {} if step in ("submit", "apply") else {"actor": "approver", "reason": "Checked"}
            getattr(store, step)(patch.id, **review)


if __name__ == "__main__":
    write_sources()
    Path("contracts.yaml").write_text(CONTRACTS)
    cx.audit(list(runs()), "contracts.yaml").save("audit")
    write_traces()
    write_patches()
    recordings = ["trace-1.0.json", "trace-1.1.json", "store.jsonl", "run.journal"]
    Path("recorded.csv").write_text(to_csv(cx.load(recordings).actions[STORED]))
    for scratch in ("shop.db", "store.jsonl.lock", "patches/.lock"):
        Path(scratch).unlink(missing_ok=True)
