"""Repairs of balances, lists, batches and unasked changes, and the records that their cards show."""

import pytest

from consequa_x import audit, render_report
from tests.views.samples import MOVES, audit_of_people, chat, words_in

PERSON = {"updates": "people", "where": {"id": "$args.id"}}
ENTRY = {"creates": "ledger", "where": {"account": "$args.account"}}
LEDGER = {"version": 1, "sources": {"ledger": {"file": "ledger.json", "as_of": "after_runs", "id": "id"}}}


def card_of(result, details=True, **options):
    return words_in(render_report(result.explain("A1"), details, **options))


def points(folder, key, now):
    tools, calls = {"award": PERSON | {key: {"points": "$args.n"}}}, [("award", {"id": "p1", "n": 30.1}, "ok")]
    return audit_of_people(folder, tools, calls, [{"id": "p1", "points": 100}], [{"id": "p1", "points": now}])


@pytest.mark.parametrize(
    ("key", "now", "repair"),
    [
        ("adds", 100, "Add 30.1 to"),
        ("adds", 190.3, "Subtract 60.2 from"),
        ("adds", 107, "Add 23.1 to"),
        ("subtracts", 100, "Subtract 30.1 from"),
        ("subtracts", 39.8, "Add 30.1 to"),
        ("subtracts", 130.1, "Subtract 60.2 from"),
    ],
)
def test_a_balance_is_repaired_by_the_amount_that_leaves_the_action_counted_once(tmp_path, key, now, repair):
    text = card_of(points(tmp_path, key, now))
    assert f"{repair} points of p1 in people ." in text
    assert "The verdict names no record" not in text


def test_an_amount_to_repair_is_no_way_round_redaction(tmp_path):
    result = points(tmp_path, "adds", 190.3)
    assert "Subtract the difference from" in card_of(result, redact=["n"])
    assert "60.2" not in card_of(result, redact=["n"]) + card_of(result, details=False)


def test_a_list_is_repaired_only_by_the_items_that_are_wrong(tmp_path):
    tool = PERSON | {"contains": {"tags": "$args.add"}, "lacks": {"tags": "$args.drop"}}
    calls, rows = [("tag", {"id": "p1", "add": ["a", "b"], "drop": "c"}, "ok")], [{"id": "p1", "tags": ["a", "c"]}]
    text = card_of(audit_of_people(tmp_path, {"tag": tool}, calls, rows, rows))
    assert "Add b to tags of p1 in people . Remove c from tags of p1 in people ." in text
    assert "Add a" not in text


def test_an_unasked_change_names_its_field(tmp_path):
    tools, calls = {"move": MOVES["tools"]["move"] | {"may_change": []}}, [("move", {"id": "p", "address": "B"}, "ok")]
    before, after = [{"id": "p", "address": "A", "plan": "gold"}], [{"id": "p", "address": "B", "plan": "free"}]
    assert "Check plan of p in people" in card_of(audit_of_people(tmp_path, tools, calls, before, after))


def test_a_card_leaves_out_the_records_of_other_actions():
    tools = {"post": ENTRY | {"expect": {"amount": "$args.amount"}}}
    first, other = (("post", {"account": "x", "amount": amount}, "ok") for amount in (5, 9))
    rows = [{"id": name, "account": "x", "amount": amount} for name, amount in [("E1", 5), ("E2", 5), ("OTHER", 9)]]
    result = audit([chat("a", first, first), chat("b", other)], LEDGER | {"tools": tools}, sources={"ledger": rows})
    assert "E2" in card_of(result)
    assert "OTHER" not in card_of(result)


def test_a_partial_batch_says_which_record_to_make_and_blames_no_sound_one():
    tools = {"post": ENTRY | {"for_each": "$args.amounts", "expect": {"amount": "$item"}}}
    logs, rows = (
        [chat("a", ("post", {"account": "x", "amounts": [5, 9]}, "ok"))],
        [{"id": "E1", "account": "x", "amount": 5}],
    )
    text = card_of(audit(logs, LEDGER | {"tools": tools}, sources={"ledger": rows}))
    assert "Make the missing record in ledger , with account x, amount 9." in text
    assert "E1 Only in part" not in text


def test_a_record_that_went_long_after_the_answer_still_has_a_next_step():
    source = LEDGER["sources"]["ledger"] | {"as_of": "2026-02-01T00:00:00Z", "removed_at": "gone"}
    tools = {"drop": {"deletes": "ledger", "where": {"id": "$args.id"}, "within": "1m"}}
    log = chat("a", ("drop", {"id": "E1"}, "ok"))
    log["messages"] = [each | {"timestamp": "2026-01-01T00:00:00Z"} for each in log["messages"]]
    rows = [{"id": "E1", "gone": "2026-01-03T00:00:00Z"}]
    result = audit([log], {"version": 1, "sources": {"ledger": source}, "tools": tools}, sources={"ledger": rows})
    assert "It happened in the end." in card_of(result)
