import csv
import gzip
import json
import sqlite3
from contextlib import closing
from datetime import datetime

import pandas as pd
import pytest
import yaml
from hypothesis import given, settings, strategies as st

import consequa_x as cx
from consequa_x.backends import GivenLogs, read_runs
from consequa_x.logs import batches, response_of
from tests.auditing.sources.conftest import postgres, postgres_server  # noqa: F401 (fixtures)
from tests.backends.shop import contracts, verdicts

MAPPING = {"run": "session", "tool": "name", "arguments": "input", "result": "output", "time": "at"}
NINE = 1_767_603_600_000


def row(session, second, order_id, output="ok", **more):
    arguments = {"order_id": order_id, "amount": 25.5}
    call = {"session": session, "name": "issue_refund", "input": arguments, "output": output}
    return call | {"at": f"2026-01-05T09:00:{second:02}Z"} | more


ROWS = [
    row("ann", 1, "A", {"status": "succeeded"}, error=None),
    row("007", 2, "B", None, error="ReadTimeout: timed out"),
    row("007", 3, "B", error=None),
    row("ann", 4, "C", None, error="No such order"),
    row("ann", 5, "D", None, error=None),
]
CALLS = {
    "ann": [("A", "success", NINE + 1000), ("C", "error", NINE + 4000), ("D", None, NINE + 5000)],
    "007": [("B", "timeout", NINE + 2000), ("B", "success", NINE + 3000)],
}


def flat(rows):
    return [{key: json.dumps(cell) if type(cell) is dict else cell for key, cell in each.items()} for each in rows]


def save(path, rows):
    match path.suffix:
        case ".csv":
            with path.open("w", newline="") as file:
                writer = csv.DictWriter(file, list({name: None for each in rows for name in each}))
                writer.writeheader()
                writer.writerows(flat(rows))
        case ".jsonl" | ".gz":
            text = "".join(json.dumps({k: v for k, v in each.items() if v is not None}) + "\n" for each in rows)
            path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
        case ".json":
            path.write_text(json.dumps(rows))
        case ".parquet":
            frame = pd.DataFrame(flat(rows))
            frame.assign(at=pd.to_datetime(frame["at"]), input=[each["input"] for each in rows]).to_parquet(path)
        case ".xlsx":
            pd.DataFrame(flat(rows)).to_excel(path, index=False)
        case ".db":
            with closing(sqlite3.connect(path)) as database:
                pd.DataFrame(flat(rows)).to_sql("calls", database)
    return path


def calls(logs, warn=pytest.fail, **changes):
    return {
        run.id: [(call.arguments.get("order_id"), response_of(call), call.started_ms) for call in run.calls]
        for run in read_runs(logs, log_table=MAPPING | changes, warn=warn)
    }


@pytest.mark.parametrize("name", ["c.csv", "c.jsonl", "c.jsonl.gz", "c.json", "c.parquet", "c.xlsx", "my 100%.db"])
def test_every_kind_of_table_gives_the_same_calls(tmp_path, name):
    assert calls(save(tmp_path / name, ROWS), table="calls") == CALLS


def test_a_query_and_a_frame_give_them_too(tmp_path, monkeypatch):
    monkeypatch.setenv("CALLS_DB", f"sqlite:///{save(tmp_path / 'c.db', ROWS)}")
    assert calls("${CALLS_DB}", query="SELECT * FROM calls ORDER BY at DESC;") == CALLS
    assert calls(pd.DataFrame(ROWS)) == CALLS


def test_postgresql_gives_them_from_its_own_types(postgres):  # noqa: F811
    postgres.execute(
        "CREATE TABLE calls (session text, name text, input jsonb, output jsonb, at timestamptz, error text)"
    )
    postgres.execute(f"INSERT INTO calls SELECT * FROM json_populate_recordset(NULL::calls, '{json.dumps(ROWS)}')")
    assert calls(postgres.url, table="calls") == CALLS


def test_a_sheet_as_people_save_it_gives_them_too(tmp_path):
    (tmp_path / "c.csv").write_text(
        "Calls of January\n\nSession;Name;Order ID;Amount;Output;At\n"
        "ann;issue_refund;007;1.025,50;ok;25.01.2026 10:00:01\n;;;;;\nann;issue_refund;12;3,10;ok;26.01.2026 10:00:02\n"
    )
    columns = MAPPING | {"arguments": ["order_id", "amount"], "timezone": "Europe/Berlin"}
    [run] = read_runs(tmp_path / "c.csv", log_table=columns)
    assert [call.arguments for call in run.calls] == [
        {"order_id": "007", "amount": 1025.5},
        {"order_id": 12, "amount": 3.1},
    ]
    assert run.calls[0].started_ms == datetime.fromisoformat("2026-01-25T09:00:01Z").timestamp() * 1000


def test_a_name_may_lead_into_a_json_column(tmp_path):
    rows = [{"ts": NINE / 1000, "event": each} for each in ROWS[:1]] + [{"ts": NINE / 1000, "event": {"kind": "start"}}]
    paths = {key: f"event.{column}" for key, column in MAPPING.items()} | {"time": "ts"}
    for name in ("c.jsonl", "c.csv"):
        assert calls(save(tmp_path / name, rows), **paths) == {"ann": [("A", "success", NINE)]}


@pytest.mark.parametrize(
    ("column", "cell", "output", "response"),
    [
        ("status", "OK", None, "success"),
        ("Status", "failed", "ok", "error"),
        ("status", "failed", "the request timed out", "timeout"),
        ("status", "Timed out", None, "timeout"),
        ("status", "running", None, None),
        ("http_status", 409, "ok", "error"),
        ("status_code", 502, "ok", "timeout"),
        ("success", False, "ok", "error"),
        ("ok", 1, None, "success"),
        ("is_error", True, "ok", "error"),
        ("is_error", 0, "ok", "success"),
        ("error", "None", "ok", "success"),
        ("exception", "ConnectionResetError", "ok", "timeout"),
    ],
)
def test_a_column_that_says_how_the_call_went_is_read_unasked(tmp_path, column, cell, output, response):
    table = save(tmp_path / "c.csv", [row("ann", 0, "A", output, **{column: cell})])
    assert calls(table) == {"ann": [("A", response, NINE)]}


def test_a_status_that_is_an_argument_or_is_waived_is_not_read(tmp_path):
    table = save(tmp_path / "c.csv", [row("ann", 0, "A", status="shipped")])
    assert calls(table, status=None) == {"ann": [("A", "success", NINE)]}
    assert calls(table, arguments={"order_id": "status"}) == {"ann": [("shipped", "success", NINE)]}


def test_a_start_and_an_end_are_one_call_and_equal_rows_are_two(tmp_path):
    rows = [
        row("ann", 0, "A", None, call_id="1"),
        row("ann", 1, "A", call_id="1") | {"name": None, "input": None},
        row("ann", 2, "B", None, call_id="call_5f1c09ab77e3d2"),
        *[row("ann", 3, "B", call_id="call_5f1c09ab77e3d2")] * 2,
        row("ann", 4, "C", None, call_id="1"),
        *[row("ann", 5, "C", call_id="1")] * 2,
        row("ann", 6, "D", call_id="9") | {"name": None, "input": None},
    ]
    found = calls(save(tmp_path / "c.csv", rows), (cautions := []).append)
    assert [(order, response, start - NINE) for order, response, start in found["ann"]] == [
        *[
            ("A", "success", 0),
            ("B", "success", 2000),
            ("C", None, 4000),
            ("C", "success", 5000),
            ("C", "success", 5000),
        ]
    ]
    assert cautions == ["Left out rows with neither a tool nor the id of an unanswered call: 1"]


@settings(max_examples=25)
@given(data=st.data(), turns=st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 4)), min_size=1, max_size=8))
def test_overlapping_exports_in_any_order_give_each_call_once(tmp_path_factory, data, turns):
    folder, rows = tmp_path_factory.mktemp("exports"), [row(run, second, f"O{second}") for run, second in turns]
    start = data.draw(st.integers(0, 4))
    end = data.draw(st.integers(start, 5))
    early, late = (lambda second: second < end), (lambda second: second >= start)
    for name, holds in (("a.csv", early), ("b.jsonl", late)):
        if some := [each for each, (_, second) in zip(rows, turns, strict=True) if holds(second)]:
            save(folder / name, data.draw(st.permutations(some)))
    assert calls(folder) == {
        run: [(f"O{second}", "success", NINE + 1000 * second) for its, second in sorted(turns) if its == run]
        for run, _ in turns
    }


def test_the_rows_of_one_second_follow_the_direction_of_their_table(tmp_path):
    rows = [row("bob", 0, "B"), row("ann", 1, "A", "Error: timed out"), row("ann", 1, "A"), row("bob", 2, "C")]
    for its in (rows, rows[::-1]):
        assert [response for _, response, _ in calls(save(tmp_path / "c.csv", its))["ann"]] == ["timeout", "success"]


def test_a_later_export_fills_in_a_result(tmp_path):
    tables = [save(tmp_path / f"{n}.csv", [row("ann", 0, "A", output)]) for n, output in enumerate([None, "ok"])]
    assert calls(tables) == calls(tables[::-1]) == {"ann": [("A", "success", NINE)]}


def test_a_folder_may_hold_copies_other_logs_and_other_files(tmp_path):
    save(tmp_path / "a.csv", ROWS), save(tmp_path / "b.csv", ROWS), save(tmp_path / "orders.csv", [{"id": 1, "n": 2}])
    (tmp_path / "README.md").write_text("# Logs")
    chat = save(tmp_path / "chat.jsonl", [{"id": "chat", "messages": [{"role": "user", "content": "Hello"}]}])
    assert calls(tmp_path, (cautions := []).append, time=None).keys() == {"ann", "007", "chat"}
    assert cautions == [
        f"{tmp_path / 'b.csv'} is a copy of {tmp_path / 'a.csv'}, and was read once.",
        "Skipped 2 files without the columns of log_table: README.md, orders.csv",
    ]
    assert calls(chat) == {"chat": []}


def test_what_is_left_out_is_told_and_an_empty_file_stops_nothing(tmp_path):
    table = save(tmp_path / "c.jsonl", [row("ann", 0, "A"), row("ann", 1, "B") | {"name": None}])
    table.write_text(table.read_text() + '{"session": "ann", "na')
    (tmp_path / "empty.csv").touch()
    assert calls(tmp_path, (cautions := []).append) == {"ann": [("A", "success", NINE)]}
    assert cautions == [
        f"{table}: the last line, line 3, is cut short and was left out.",
        f"{table}: left out 1 row with arguments or a result, but no tool.",
    ]


def test_times_without_seconds_only_order_the_calls(tmp_path):
    rows = [row("ann", 0, "B", at="2026-01-05 09:01"), row("ann", 0, "A", at="2026-01-05 09:00")]
    found = calls(save(tmp_path / "c.csv", rows), (cautions := []).append, timezone="UTC")
    assert found == {"ann": [("A", "success", None), ("B", "success", None)]}
    assert "have no seconds" in cautions[0]


def test_a_row_that_is_stamped_at_its_end_begins_by_its_duration(tmp_path):
    table = save(tmp_path / "c.csv", [row("ann", 9, "B", took=0), row("ann", 8, "A", took=7.5)])
    assert calls(table, time=None, ended="at") == {"ann": [("A", "success", None), ("B", "success", None)]}
    timed = calls(table, time=None, ended="at", duration_s="took")
    assert timed == {"ann": [("A", "success", NINE + 500), ("B", "success", NINE + 9000)]}


@pytest.mark.parametrize("name", ["c.csv", "c.jsonl", "c.parquet"])
def test_a_table_of_several_batches_loses_no_row(tmp_path, monkeypatch, name):
    monkeypatch.setattr("consequa_x.backends.tables.copying._ROWS_TO_A_BATCH", 3)
    rows = [row("ann", n // 7, "A", error="No such order" if n == 58 else None) for n in range(70)]
    expected = [("A", "error" if n == 58 else "success", NINE + n // 7 * 1000) for n in range(70)]
    assert calls(save(tmp_path / name, rows)) == {"ann": expected}


@pytest.mark.parametrize(
    ("name", "cells", "changes", "message"),
    [
        ("c.csv", {}, {"tool": "nam"}, r"\(log_table.tool\): .*c.csv has no column 'nam'. Did you mean 'name'"),
        ("c.jsonl", {}, {"tool": "nam"}, "has no column 'nam'. Did you mean 'name'"),
        ("c.jsonl", {}, {"run": "sesion"}, "has no column 'sesion'. Did you mean 'session'"),
        ("c.jsonl", {}, {"result": "answer"}, "has no column 'answer'"),
        ("c.jsonl", {"problem": "x"}, {"error": "problme"}, "Did you mean 'problem'"),
        ("c.csv", {}, {"arguments": "input.nothing"}, "has no column 'input.nothing'"),
        ("c.csv", {}, {"tim": "at"}, "unknown key 'tim'. Did you mean 'time'"),
        ("c.csv", {"session": None}, {}, "c.csv, row 2, column 'session': this row names no run"),
        ("c.csv", {"session": "1.23457E+17"}, {}, "a spreadsheet has rounded this id"),
        ("c.csv", {"at": "2026-01-05 09:00:01"}, {}, "has no time zone.*timezone: UTC"),
        ("c.csv", {"at": "01/05/2026 09:00:01"}, {"timezone": "UTC"}, "is ambiguous.*date_order"),
        ("c.csv", {"at": "yesterday"}, {}, "row 2, column 'at': 'yesterday' is not a time"),
        ("c.csv", {"status": 0}, {}, "'0' is not a status.*status: null"),
        ("c.db", {}, {}, "needs either `table` or `query`"),
    ],
)
def test_a_table_that_does_not_fit_is_refused_with_the_cause(tmp_path, name, cells, changes, message):
    with pytest.raises(cx.ConsequaError, match=message):
        calls(save(tmp_path / name, [row("ann", 0, "A") | cells]), **changes)


def test_a_database_needs_a_mapping_and_its_password_is_never_shown(cli):
    url = "postgresql://ann:hunter2@db.example/logs"
    done = cli("calls", url)
    assert (done.status, "log_table" in done.err, "hunter2" in done.err) == (2, True, False)
    assert GivenLogs([url]).words() == ["postgresql://ann:${DB_PASSWORD}@db.example/logs"]


@pytest.fixture
def shop(tmp_path):
    made = [("A", 1), ("B", 2), ("B", 3)]
    refunds = [
        {"id": f"re_{n}", "order_id": order_id, "amount": 25.5, "by": "agent", "at": f"2026-01-05T09:00:0{n}Z"}
        for order_id, n in made
    ]
    mapping = MAPPING | {"agent_said": "reply", "labels": ["model"]}
    file = contracts(save(tmp_path / "refunds.json", refunds), log_table=mapping)
    file["tools"]["issue_refund"]["claims"] = {"success": "refunded"}
    (tmp_path / "contracts.yaml").write_text(yaml.safe_dump(file))
    rows = [each | {"model": "m1"} for each in (*ROWS[:3], ROWS[3] | {"session": "cy", "reply": "I refunded it."})]
    return save(tmp_path / "calls.csv", rows), tmp_path / "contracts.yaml"


def test_an_audit_reads_a_table_by_the_mapping_in_its_contracts(shop):
    assert verdicts(cx.audit(*shop), ["trace_id", "attempts", "response", "state", "severity", "model"]) == [
        ("007", 2, "success", "violated", "high", "m1"),
        ("ann", 1, "success", "satisfied", "none", "m1"),
        ("cy", 1, "error", "violated", "high", "m1"),  # Refused, and yet the agent said that it was done.
    ]


def test_workers_give_the_same_verdicts(shop, monkeypatch):
    alone = cx.audit(*shop)
    monkeypatch.setattr(batches, "SPLIT_BYTES", 200)
    monkeypatch.setattr("consequa_x.backends.tables.copying._ROWS_TO_A_LINE", 1)
    pd.testing.assert_frame_equal(cx.audit(*shop, workers=2).actions, alone.actions)


@pytest.mark.parametrize("time", ["at", None])
@pytest.mark.parametrize("start", [lambda end: 0, lambda end: end - 2], ids=["growing", "sliding"])
def test_a_state_counts_each_row_of_a_changing_table_once(shop, cli, tmp_path, time, start):
    rows = [row("ann", second, f"O{second}") for second in range(4)]
    mapping = ",".join(f"{key}={column or ''}" for key, column in (MAPPING | {"time": time}).items())
    for end in (2, 3, 4):
        some = rows[start(end) : end]
        if time and end < 4:
            some[-1] = some[-1] | {"output": None}  # Still under way.
        save(shop[0], some)
        assert (
            cli("audit", shop[0], "--contracts", shop[1], "--log-table", mapping, "--state", tmp_path / "s").err == ""
        )
    assert verdicts(cx.load(tmp_path / "s"), ["attempts", "response"]) == [(1, "success")] * 4


def test_calls_takes_the_mapping_in_three_ways(shop, cli, tmp_path):
    (tmp_path / "columns.yaml").write_text(yaml.safe_dump(MAPPING))
    inline = ", ".join(f"{key}={column}" for key, column in MAPPING.items())
    ways = [("--contracts", shop[1]), ("--log-table", tmp_path / "columns.yaml"), ("--log-table", inline)]
    [printed] = {cli("calls", shop[0], *way).out for way in ways}
    assert printed.endswith("4 calls in 3 runs\n")


@pytest.mark.parametrize(
    ("cells", "response"),
    [
        ({"isError": True}, "error"),
        ({"Tool Status": "failed"}, "error"),
        ({"isSuccess": False}, "error"),
        ({"error": None, "timed_out": True}, "timeout"),
        ({"error_type": "ReadTimeout", "error_message": "after 5 s"}, "timeout"),
        ({"error": "nan", "error_code": 0, "timed_out": False}, "success"),
    ],
    ids=str,
)
def test_every_usual_column_of_failure_is_read(cells, response, tmp_path):
    assert calls(save(tmp_path / "calls.csv", [row("ann", 1, "A", **cells)])) == {"ann": [("A", response, NINE + 1000)]}


def test_a_column_that_may_be_about_something_else_is_a_caution(tmp_path):
    path, warnings = save(tmp_path / "calls.csv", [row("ann", 1, "A", outcome="failed", state="Ohio")]), []
    assert calls(path, warnings.append) == calls(path, status=None) == {"ann": [("A", "success", NINE + 1000)]}
    assert ["'outcome' speaks of failures" in warning for warning in warnings] == [True]
    assert calls(path, status="outcome")["ann"][0][1] == "error"
