"""Nothing else changed: rows and columns that no action accounts for."""

import json

import pytest

import consequa_x as cx
from consequa_x.auditing.tool_names import only_reads
from consequa_x.results.digest import digest
from tests.auditing.bench import (
    DAY,
    MINUTE,
    T0,
    TIMED_OUT,
    audit_export,
    audit_refunds,
    call,
    refund,
    row,
    run,
    verdicts,
)

BY_ID = {"where": {"id": "$args.id"}}
TOOLS = {
    "edit": BY_ID
    | {"updates": "items", "expect": {"title": "$args.title", "due": "$args.due"}, "may_change": ["Etag"]},
    "file": BY_ID | {"updates": "items", "expect": {"folder": "$args.folder"}},
    "drop": BY_ID | {"deletes": "items"},
    "make": {"creates": "items", "where": {"title": "$args.title"}},
}
ONLY = {"only_writer": True}
FINE = "satisfied none do_not_retry"


def item(name, **values):
    return {"id": name, "title": "Draft", "due": "May", "folder": "in", "etag": 1} | values


def listed(result):
    return [
        " ".join(filter(None, each))
        for each in result.unexplained[["record_id", "change", "fields", "severity"]].fillna("").to_numpy()
    ]


@pytest.mark.parametrize(("source", "severity"), [({}, "none"), (ONLY, "high")])
def test_rows_that_are_new_changed_or_gone_are_listed_and_kept(tmp_path, source, severity):
    calls = [call("edit", {"id": "A", "title": "Final"}), call("drop", {"id": "B"}), call("make", {"title": "New"})]
    after = [item("A", title="Final"), item("D", due="June", etag=2), item("E"), item("F", title="New"), item("G")]
    result = audit_export(tmp_path, [run(*calls)], TOOLS, after, list(map(item, "ABCDE")), source)
    result.save(tmp_path / "out")
    assert verdicts(result) == [FINE] * 3
    expected = [f"C deleted {severity}", f"D changed due, etag {severity}", f"G created {severity}"]
    assert listed(result) == listed(cx.load(tmp_path / "out")) == expected
    assert "No action accounts for 3 records: 1 created, 1 changed, 1 deleted." in digest(result)


@pytest.mark.parametrize(
    ("its_call", "after", "expected"),
    [
        (call("drop", {"id": "[REDACTED]"}), [item("B")], ["A deleted none"]),
        (call("drop", {"id": "A"}, "Error: locked"), [item("B")], ["A deleted none"]),
        (
            call("file", {"id": "[REDACTED]", "folder": "out"}),
            [item("A", folder="out"), item("B", folder="bin")],
            ["A changed folder none", "B changed folder high"],
        ),
        (
            call("file", {"id": "A", "folder": "out"}, "Error: locked"),
            [item("A", due="June"), item("B")],
            ["A changed due high"],
        ),
        (call("file", {"id": "A", "folder": "out"}), [item("B")], ["A deleted high"]),
        (call("make", {"title": "[REDACTED]"}), [item("A"), item("B"), item("C")], ["C created none"]),
    ],
)
def test_a_row_that_an_unsettled_call_may_have_written_is_only_listed(tmp_path, its_call, after, expected):
    assert listed(audit_export(tmp_path, [run(its_call)], TOOLS, after, [item("A"), item("B")], ONLY)) == expected


def test_with_no_earlier_export_stamps_show_what_the_only_writer_did(tmp_path):
    rows = [
        row(),
        row(order_id="B2", idempotency_key="k2", created_by="job"),
        row(-DAY, order_id="C3", idempotency_key="k3", voided_at=row()["created_at"]),
        row(MINUTE // 2, order_id="D4", idempotency_key="k4"),
        row(-DAY, order_id="E5", idempotency_key="k5"),
    ]
    assert listed(audit_refunds(tmp_path, [run(refund())], rows, source=ONLY)) == [
        "2 created high",
        "3 deleted high",
        "4 created none",
    ]


@pytest.mark.parametrize(
    ("calls", "after", "unasked"),
    [
        ([call("edit", {"id": "A", "title": "Final"})], {"etag": 2}, None),
        ([call("edit", {"id": "A", "title": "Final"})], {"due": None, "folder": "bin"}, "due, folder"),
        ([call("edit", {"id": "A", "title": "Final", "due": None})], {"due": None}, None),
        (
            [call("edit", {"id": "A", "title": "Final"}), call("file", {"id": "A", "folder": "out"})],
            {"folder": "out"},
            None,
        ),
    ],
)
def test_a_column_that_no_call_named_must_not_change(tmp_path, calls, after, unasked):
    result = audit_export(tmp_path, [run(*calls)], TOOLS, [item("A", title="Final", **after)], [item("A")])
    assert verdicts(result)[0] == ("satisfied high do_not_retry UNASKED_CHANGE" if unasked else FINE)
    assert not unasked or f"{unasked} of A changed, and no call asked for that" in result.actions.why[0]


def test_each_run_has_its_own_world_also_one_with_no_action(tmp_path):
    runs = [run(call("file", {"id": "A", "folder": "out"}), id=name) for name in ("1", "2")] + [run(id="3")]
    before = [item("A", world=world) for world in (1, 2, 3, 4)]
    result = audit_export(
        tmp_path, runs, TOOLS, [item("A", world=1, folder="out"), before[1]], before, {"per_run": "world"}
    )
    assert list(result.actions.state) == ["satisfied", "violated"]
    assert listed(result) == ["3/A deleted high"]
    assert list(result.unexplained.trace_id) == ["3"]


def test_the_gate_counts_rows_of_an_only_writer_and_the_summary_opens_with_what_was_seen(tmp_path, cli):
    messages = []
    for n, tool in enumerate(["drop", "get_item", "get_item", "reconcile"]):
        request = {"id": f"c{n}", "type": "function", "function": {"name": tool, "arguments": '{"id": "A"}'}}
        messages += [
            {"role": "assistant", "tool_calls": [request]},
            {"role": "tool", "tool_call_id": f"c{n}", "content": "ok"},
        ]
    (tmp_path / "log.json").write_text(json.dumps(messages))
    (tmp_path / "before.csv").write_text("id\nA\nB\nC\n")
    (tmp_path / "after.csv").write_text("id\nC\n")
    source = {"file": "after.csv", "before": "before.csv", "as_of": "after_runs", "id": "id"} | ONLY
    (tmp_path / "c.json").write_text(
        json.dumps({"version": 1, "sources": {"items": source}, "tools": {"drop": TOOLS["drop"]}})
    )
    done = cli("audit", tmp_path / "log.json", "--contracts", tmp_path / "c.json", "--fail-on", "high")
    assert done.status == 1
    assert done.out.splitlines()[1:3] == [
        "  contracts cover 25% of 4 calls",
        "  not checked, and may write: reconcile (1)",
    ]
    assert "B in items was deleted" in done.out


@pytest.mark.parametrize("name", ["crm.get_order", "orderSearch", "mcp__shop__list_orders", "think"])
def test_names_that_only_read(name):
    assert only_reads(name)


@pytest.mark.parametrize(
    "name", ["get_or_create_order", "reconcile", "list.add", "execute_query", "buchen", "check_in"]
)
def test_names_that_may_write(name):
    assert not only_reads(name)


def test_a_row_with_a_bare_date_is_not_passed_over(tmp_path):
    evening = 12 * 60 * MINUTE
    rows = [row(order_id="a 1", idempotency_key="k9", created_at="2026-01-05")]
    result = audit_refunds(tmp_path, [run(refund(at=evening))], rows)
    assert verdicts(result) == ["unknown unknown escalate UNKNOWN_OUTCOME"]


STAMPED = {"updated_at": "at", "time_unit": "ms"}


@pytest.mark.parametrize(("edited_at", "state"), [(2 * DAY, "violated"), (3 * DAY, "unknown")])
def test_the_only_writers_own_later_edit_is_no_excuse(tmp_path, edited_at, state):
    calls = call("file", {"id": "A", "folder": "out"}, at=0), call("edit", {"id": "A", "title": "Final"}, at=2 * DAY)
    after, before = [item("A", title="Final", at=T0 + edited_at)], [item("A", at=T0 - DAY)]
    result = audit_export(tmp_path, [run(*calls)], TOOLS, after, before, ONLY | STAMPED)
    assert result.actions.state[0] == state


@pytest.mark.parametrize(("deleted_at", "state"), [(DAY, "unknown"), (-DAY, "violated")])
def test_a_record_with_no_known_id_may_be_the_one_that_another_run_deleted(tmp_path, deleted_at, state):
    runs = [run(call("make", {"title": "New"}, at=0), id="a"), run(call("drop", {"id": "B"}, at=deleted_at), id="b")]
    assert audit_export(tmp_path, runs, TOOLS, [item("A")], [item("A")]).actions.state[0] == state


@pytest.mark.parametrize(("stamped_at", "origin"), [(200, "unknown"), (20 * MINUTE, "other_actor")])
def test_a_name_on_a_row_that_changed_during_the_call_may_be_its_makers(tmp_path, stamped_at, origin):
    source = STAMPED | {"actor": "usr", "own_actors": ["bot"]}
    after = [item("A", folder="out", usr="clerk", at=T0 + stamped_at)]
    calls = run(call("file", {"id": "A", "folder": "out"}, TIMED_OUT, at=0))
    assert list(audit_export(tmp_path, [calls], {"file": TOOLS["file"]}, after, source=source).actions.origin) == [
        origin
    ]
