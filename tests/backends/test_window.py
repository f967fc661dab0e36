import json
import time
from datetime import UTC, date, datetime, timedelta

import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import consequa_x as cx
from consequa_x.logs import Call, Run, batches
from consequa_x.logs.window import Window, iso_time
from tests.backends.shop import contracts, verdicts

NINE, MINUTE = 1_767_603_600_000, 60_000
MAPPING = {"run": "run", "tool": "tool", "arguments": "arguments", "result": "result", "time": "at"}


def at(minute):
    return iso_time(NINE + minute * MINUTE)


def refund(run, minute, order_id, result="ok"):
    arguments = {"order_id": order_id, "amount": 5}
    return {"run": run, "tool": "issue_refund", "arguments": arguments, "result": result, "at": at(minute)}


def paid(minute, order_id):
    return {"id": f"re_{order_id}_{minute}", "order_id": order_id, "amount": 5, "by": "agent", "at": at(minute)}


def audited(calls, refunds, **options):
    shop = contracts("refunds.json", log_table=MAPPING)
    return cx.audit(pd.DataFrame(calls), shop, sources={"refunds": [paid(-99, "old"), *refunds]}, **options)


@pytest.fixture
def berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Europe/Berlin")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    "when",
    [
        *("2026-01-05T09:00:00Z", "2026-01-05t09:00z", "2026-01-05 09:00 UTC", "2026-01-05T04:00-05:00"),
        *("2026-01-05 10:00", datetime(2026, 1, 5, 10), pd.Timestamp("2026-01-05T09:00Z")),
    ],
)
def test_a_time_is_local_unless_it_has_a_zone(berlin, when):
    assert Window.between(when) == (NINE, None)
    assert Window.between(until=date(2026, 1, 5)) == Window.between(until="2026-01-05") == (None, NINE - 600 * MINUTE)


@pytest.mark.parametrize("when", ["2h", "2 hours ago", "120m", "2H", timedelta(hours=2)])
def test_a_duration_counts_back_from_now(when):
    before_ms = int(datetime.now(UTC).timestamp() * 1000)
    since_ms, until_ms = Window.between(when, "now")
    assert (until_ms - since_ms, until_ms >= before_ms) == (120 * MINUTE, True)


@pytest.mark.parametrize("when", ["2", "1M", "01/05/2026", "", "999999999d", 5])
def test_anything_else_is_refused(when):
    with pytest.raises(cx.ValidationError, match=r"since: .* is not a time\. Give one such as"):
        Window.between(when)


def test_an_empty_window_is_refused():
    with pytest.raises(cx.ValidationError, match="earlier time as `since`"):
        Window.between("1h", "2h")


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from("XYZ"), st.booleans()), min_size=1, max_size=6),
    st.integers(0, 5),
    st.integers(1, 6),
)
def test_a_window_changes_no_verdict_and_no_uid(turns, since, length):
    calls = [refund(run, minute, order_id) for minute, (run, order_id, _) in enumerate(turns)]
    refunds = [paid(minute, order_id) for minute, (_, order_id, landed) in enumerate(turns) if landed]
    whole, narrow = audited(calls, refunds), audited(calls, refunds, since=at(since), until=at(since + length))
    starts = zip(whole.attempts["trace_id"], whole.attempts["action_id"], whole.attempts["call"], strict=True)
    minutes = {run: [n for n, turn in enumerate(turns) if turn[0] == run] for run in "ab"}
    inside = {(run, action) for run, action, call in starts if since <= minutes[run][call - 1] < since + length}
    assert verdicts(narrow) == [each for each in verdicts(whole) if each[:2] in inside]
    assert len(narrow.unexplained) <= len(whole.unexplained)


def test_a_retry_in_the_window_brings_its_action_in():
    calls = [refund("a", 0, "X", "Error: timed out"), refund("a", 2, "X")]
    result = audited(calls, [paid(0, "X"), paid(2, "X")], since=at(1))
    assert verdicts(result, ["attempts", "cause"]) == [(2, "DUPLICATE_EFFECT")]


def test_only_the_windows_runs_tools_and_unexplained_rows_are_counted(tmp_path):
    calls = [refund("a", 0, "X"), refund("a", 0, "X") | {"tool": "look_up"}, refund("b", 4, "Y"), refund("c", 9, "Z")]
    refunds = [paid(0, "X"), paid(4, "Y"), paid(9, "Z"), paid(1, "early"), paid(5, "inside"), paid(6, "late")]
    audited(calls, refunds, since=at(3), until=at(6)).save(tmp_path / "audit")
    result = cx.load(tmp_path / "audit")
    assert (result.notes.runs, result.notes.tools_without_contract) == (1, {})
    assert list(result.unexplained["record_id"]) == ["re_inside_5"]
    assert [trace.trace_id for trace in result.traces] == ["b"]
    assert result.notes.cautions == [f"Only the actions from {at(3)} until {at(6)} are reported."]


def test_a_doubt_about_actions_outside_fails_nothing():
    calls = [refund(f"r{minute}", minute, f"O{minute}") for minute in range(8)]
    refunds = [paid(minute, f"O{minute}") for minute in range(2)]
    doubts = [audited(calls, refunds, until=at(until)).notes.in_doubt for until in (2, 4, 8)]
    assert doubts == [0, 2, 6]


def test_a_later_write_outside_the_window_still_excuses_an_update():
    def set_status(run, minute, status):
        return Run(
            id=run, steps=[Call(tool="set", arguments={"to": status}, answered=True, started_ms=NINE + minute * MINUTE)]
        )

    tools = {"set": {"updates": "tickets", "where": {"id": 1}, "expect": {"status": "$args.to"}}}
    desk = {"version": 1, "sources": {"tickets": {"id": "id"}}, "tools": tools}
    runs, tickets = [set_status("a", 0, "open"), set_status("b", 200, "closed")], [{"id": 1, "status": "closed"}]
    result = cx.audit(runs, desk, sources={"tickets": tickets}, until=at(1))
    assert verdicts(result, ["trace_id", "severity", "cause"]) == [("a", "none", "SUPERSEDED")]


def test_a_run_with_no_clock_is_never_left_out():
    result = audited([refund("a", 0, "X") | {"at": None}, refund("b", 0, "Y")], [paid(0, "Y")], since=at(5))
    assert verdicts(result, ["trace_id"]) == [("a",)]
    assert "no clock for 1 run, so all their actions are reported" in result.notes.cautions[-1]


def test_the_commands_take_a_window_in_one_process_or_several(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(batches, "SPLIT_BYTES", 200)
    monkeypatch.setattr("consequa_x.backends.tables.copying._ROWS_TO_A_LINE", 1)
    (tmp_path / "calls.json").write_text(json.dumps([refund("ab"[n % 2], n, f"O{n}") for n in range(4)]))
    (tmp_path / "refunds.json").write_text(json.dumps([paid(n, f"O{n}") for n in (1, 2, 3)]))
    (tmp_path / "c.json").write_text(json.dumps(contracts("refunds.json", log_table=MAPPING)))
    given = "calls.json", "--contracts", "c.json"
    assert cli("audit", *given, "--fail-on", "high").status == 1
    for workers in (1, 2):
        done = cli("audit", *given, "--fail-on", "high", "--since", at(1), "--workers", workers)
        assert (done.status, done.out.splitlines()[0]) == (0, "Checked 3 actions (3 calls) in 2 runs.")
    assert cli("audit", *given, "--fail-on", "high", "--since", "1m", "--output", "quiet").status == 0
    listed = json.loads(cli("calls", *given, "--since", at(2), "--until", at(3), "--format", "json").out)
    assert [(each["run_id"], each["call"]) for each in listed] == [("a", 2)]
