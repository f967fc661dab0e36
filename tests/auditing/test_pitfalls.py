"""Contracts and logs as a first user writes them, where the obvious verdict would be wrong."""

import json

import pytest

import consequa_x as cx
from consequa_x.errors import ContractError
from consequa_x.results import auditing
from consequa_x.results.digest import digest
from consequa_x.verification.recheck import Rechecker
from tests.auditing.bench import (
    MINUTE,
    REFUND,
    UNLINKED_REFUND,
    audit_export,
    audit_refunds,
    call,
    refund,
    row,
    run,
    says,
)

HOUR = 60 * MINUTE
CLOSE = {"updates": "items", "where": {"owner": "$args.owner"}, "expect": {"status": "closed"}}
RENAME = {"updates": "items", "where": {"title": "$args.old"}, "expect": {"title": "$args.new"}}
MAKE = {"creates": "items", "where": {"title": "$args.title"}, "expect": {"size": "$args.size"}}


def states(result):
    return list(result.actions.state)


def tickets(*statuses):
    return [{"id": n, "owner": "kim", "status": status} for n, status in enumerate(statuses, 1)]


def items(*sizes):
    return [{"id": n, "title": "A", "size": size} for n, size in enumerate(sizes, 1)]


def make(result=None, **arguments):
    return call("make", {"title": "A"} | arguments, result)


@pytest.mark.parametrize(
    ("before", "after", "state"),
    [
        (tickets("closed", "open"), tickets("closed", "open"), "violated"),
        (None, tickets("closed", "open"), "unknown"),
        (tickets("open", "open"), tickets("closed", "open"), "satisfied"),
        (None, tickets("closed", "closed"), "satisfied"),
        (tickets(*["closed"] * 30, "open", "open"), tickets(*["closed"] * 31, "open"), "satisfied"),
    ],
)
def test_a_row_that_always_had_the_values_proves_no_update(tmp_path, before, after, state):
    result = audit_export(
        tmp_path, [run(call("close", {"owner": "kim"}))], {"close": CLOSE | {"count": 1}}, after, before
    )
    assert states(result) == [state]


def test_only_a_creation_can_be_counted_as_zero(tmp_path):
    with pytest.raises(ContractError, match="only `creates` takes 0"):
        audit_export(tmp_path, [run()], {"close": CLOSE | {"count": 0}}, [])


def test_a_rename_is_not_satisfied_by_a_namesake(tmp_path):
    rows = [{"id": 1, "title": "A"}, {"id": 2, "title": "B"}]
    result = audit_export(tmp_path, [run(call("rename", {"old": "A", "new": "B"}))], {"rename": RENAME}, rows, rows)
    assert states(result) == ["violated"]
    [trace] = result.traces
    assert Rechecker(trace).again(trace.verifications[0]) == trace.verifications[0]


@pytest.mark.parametrize("runs_per_part", [1, 100])
def test_a_record_that_was_renamed_later_is_not_missing(tmp_path, monkeypatch, runs_per_part):
    monkeypatch.setattr(auditing, "RUNS_PER_BATCH", runs_per_part)
    make_it, rename = call("make", {"title": "A", "size": 5}, at=0), call("rename", {"old": "A", "new": "B"}, at=9_000)
    runs = [run(make_it, id="a"), run(rename, id="b")]
    result = audit_export(tmp_path, runs, {"make": MAKE, "rename": RENAME}, [{"id": 1, "title": "B", "size": 5}], [])
    assert states(result) == ["unknown", "satisfied"]
    assert "SUPERSEDED" in result.actions.codes[0]


def test_a_rewritten_row_is_found_in_a_crowded_scope(tmp_path):
    resize = {"updates": "items", "where": {"id": "$args.id"}, "expect": {"size": "$args.size"}}
    runs = [run(make(size=5), call("resize", {"id": 35, "size": 134}))]
    result = audit_export(tmp_path, runs, {"make": MAKE, "resize": resize}, items(*range(100, 160)), [])
    assert "SUPERSEDED" in result.actions.codes[0]


@pytest.mark.parametrize(("sizes", "state"), [((5, 5), "satisfied"), ((5,), "unknown"), ((5, 5, None), "violated")])
def test_a_call_that_lacks_an_argument_may_have_made_a_record(tmp_path, sizes, state):
    result = audit_export(tmp_path, [run(make(size=5), make(size="[REDACTED]"))], {"make": MAKE}, items(*sizes), [])
    assert states(result) == [state, "unknown"]
    assert result.unexplained.empty


def test_its_linked_record_is_credited_to_no_other_action(tmp_path):
    runs = [run(make({"id": 9}, size=5), make({"id": 1}, size="[REDACTED]"))]
    result = audit_export(tmp_path, runs, {"make": MAKE | {"link": {"id": "$result.id"}}}, items(5), [])
    assert states(result) == ["violated", "unknown"]


def test_its_other_values_excuse_an_earlier_update(tmp_path):
    edit = {"updates": "items", "where": {"id": "$args.id"}, "expect": {"title": "$args.title", "size": "$args.size"}}
    runs = [run(call("edit", {"id": 1, "title": "A", "size": 5}), call("edit", {"id": 1, "size": 6}))]
    assert "SUPERSEDED" in audit_export(tmp_path, runs, {"edit": edit}, items(6)).actions.codes[0]


@pytest.mark.parametrize(
    ("steps", "unbacked"),
    [
        ([make(size=5), says("Done.")], []),
        ([says("Done.")], ["make"]),
        ([make(size=5), says("Done, and I closed it.")], ["close"]),
    ],
)
def test_words_that_two_tools_share_are_backed_by_either(tmp_path, steps, unbacked):
    tools = {"make": MAKE | {"claims": {"success": "Done"}}, "close": CLOSE | {"claims": {"success": "Done|closed"}}}
    actions = audit_export(tmp_path, [run(*steps)], tools, [items(5)[0] | tickets("open")[0]], []).actions
    assert list(actions.tool[actions.attempts == 0]) == unbacked


def test_a_caseless_column_may_be_spelt_another_way(tmp_path):
    runs = [run(make(title="a", size=5))]
    result = audit_export(tmp_path, runs, {"make": MAKE}, items(5), [], source={"ignore_case": ["Title"]})
    assert states(result) == ["satisfied"]


def test_a_sheet_may_spell_space_accents_and_booleans_its_own_way(tmp_path):
    (tmp_path / "items.csv").write_text('id,title,size\n1,"A\n",Yes\n2,e\u0308,no\n3,C,no\n', encoding="utf-8")
    runs = [run(make(title="A\n", size=True), make(title="ë", size=False), make(title="C", size=True))]
    result = audit_export(tmp_path, runs, {"make": MAKE}, [], [], source={"file": str(tmp_path / "items.csv")})
    assert states(result) == ["satisfied", "satisfied", "violated"]


def test_a_database_is_searched_for_text_that_ends_in_space(tmp_path):
    result = audit_refunds(
        tmp_path, [run(refund(order_id="A1 "))], [row(order_id="A1 ", created_by=None)], UNLINKED_REFUND
    )
    assert states(result) == ["satisfied"]


def test_misspelt_names_and_skipped_files_are_pointed_out_and_kept(tmp_path):
    calls = [
        {"id": name, "function": {"name": name, "arguments": '{"title": "A", "size": 5}'}} for name in ("make", "close")
    ]
    (logs := tmp_path / "logs").mkdir()
    (logs / "chat.json").write_text(json.dumps([{"role": "assistant", "tool_calls": calls}]))
    (logs / "notes.txt").write_text("no log")
    tools = {"make": MAKE | {"link": {"title": "$args.titel"}, "value": "$args.sise"}, "cloze": CLOSE}
    audit_export(tmp_path, logs, tools, []).save(tmp_path / "audit")
    text = digest(cx.load(tmp_path / "audit"))
    for hint in "Did you mean 'title'?", "Did you mean 'size'?", "no call of cloze. Did you mean 'close'?", "notes.txt":
        assert hint in text


def test_an_export_with_none_of_the_updated_records_stops_the_audit(tmp_path):
    runs = [run(call("close", {"owner": f"user-{n}"}), id=str(n)) for n in range(5)]
    with pytest.raises(ContractError, match="items has none of the records that 5 successful calls updated"):
        audit_export(tmp_path, runs, {"close": CLOSE}, tickets("open"))
    result = audit_export(tmp_path, runs, {"close": CLOSE}, [{"id": 1, "owner": "user-4", "status": "closed"}])
    assert states(result) == ["violated"] * 4 + ["satisfied"]


@pytest.mark.parametrize(("shift", "said"), [(HOUR, "1 h after"), (-11 * HOUR // 2, "5.5 h before")])
def test_a_wrong_time_zone_stops_the_audit(tmp_path, shift, said):
    runs = [run(refund(at=n * MINUTE, order_id=f"A{n}", key=f"k{n}"), id=str(n)) for n in range(6)]
    rows = [row(n * MINUTE + shift, order_id=f"A{n}", idempotency_key=f"k{n}") for n in range(6)]
    with pytest.raises(ContractError, match=f"timezone.*{said} them"):
        audit_refunds(tmp_path, runs, rows, REFUND)
    rows[0] = row(order_id="A0", idempotency_key="k0")
    assert states(audit_refunds(tmp_path, runs, rows, REFUND)) == ["satisfied"] + ["violated"] * 5
