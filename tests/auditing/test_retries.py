"""A retry is permitted only on proof that the write is not there and cannot still come."""

import time

import pytest

from tests.auditing.bench import (
    DAY,
    MINUTE,
    REFUND,
    SECOND,
    T0,
    TIMED_OUT,
    UNLINKED_REFUND,
    audit_export,
    audit_refunds,
    call,
    refund,
    row,
    run,
    stamp,
    verdicts,
)

PERMITTED = "violated none retry_permitted"
BARRED = "violated none escalate"
TOO_SOON = "violated none wait"
OPEN_ENDED = {key: value for key, value in UNLINKED_REFUND.items() if key not in ("within", "stays")}
PAY = {"creates": "items", "where": {"order": "$args.order"}, "expect": {"amount": "$args.amount"}, "within": "30s"}
STAMPED = {"created_at": "made", "timezone": "UTC"}


def ago(ms):
    return time.time_ns() // 1_000_000 - T0 - ms


def pay(order="A1", result=None, at=0):
    return call("pay", {"order": order, "amount": 5}, result, at)


def paid(order, at, number=1):
    return {"id": number, "order": order, "amount": 5, "made": stamp(at)}


def test_a_timeout_that_left_nothing_may_be_retried(tmp_path):
    result = audit_refunds(tmp_path, [run(refund(TIMED_OUT))], [row(order_id="A10", idempotency_key="k2", at=DAY)])
    assert verdicts(result) == [PERMITTED]
    assert "idempotency key" in result.explain("A1").retry.reason


def test_advice_names_no_key_where_the_call_has_none(tmp_path):
    verdict = audit_refunds(tmp_path, [run(refund(TIMED_OUT))], [], UNLINKED_REFUND).explain("A1")
    assert verdict.advice == "retry_permitted"
    assert "key" not in verdict.retry.reason + verdict.summary


def test_a_call_that_answered_success_is_never_retried(tmp_path):
    result = audit_refunds(tmp_path, [run(refund(), refund(TIMED_OUT, at=SECOND))], [])
    assert verdicts(result) == ["violated high escalate RESPONSE_EFFECT_DIVERGENCE"]


@pytest.mark.parametrize(
    ("asked", "stored"), [("ord-7", "ORD-7"), (417, "00417"), ("#417", "417"), ("A 17", "A17"), ("A1", " A1 ")]
)
@pytest.mark.parametrize("answer", [TIMED_OUT, None])
def test_a_row_under_another_spelling_is_named_and_leaves_the_action_unknown(tmp_path, asked, stored, answer):
    result = audit_refunds(tmp_path, [run(refund(answer, order_id=asked))], [row(order_id=stored)], UNLINKED_REFUND)
    assert verdicts(result) == ["unknown unknown escalate UNKNOWN_OUTCOME"]
    assert f'#1 has order_id "{stored}" for "{asked}"' in result.actions.why[0]


@pytest.mark.parametrize("arguments", [{"key": "k1"}, {"key": None, "ref": "inv-5f2c91"}])
def test_a_row_elsewhere_that_carries_the_calls_key_bars_a_retry(tmp_path, arguments):
    stray = row(order_id="B2", amount=7, idempotency_key=arguments["key"] or arguments["ref"], created_by=None)
    result = audit_refunds(tmp_path, [run(refund(TIMED_OUT, **arguments))], [stray], UNLINKED_REFUND)
    assert verdicts(result) == [BARRED]
    assert "#1 carries the call's key" in result.actions.why[0]


def test_a_row_that_the_answer_names_bars_a_retry(tmp_path):
    steps = [refund({"error": "the receipt was not sent", "refund_id": 1})]
    stray = row(order_id="B2", amount=7, idempotency_key=None, created_by=None)
    assert verdicts(audit_refunds(tmp_path, [run(*steps)], [stray], UNLINKED_REFUND)) == [BARRED]


def test_a_row_from_that_moment_that_was_edited_since_bars_a_retry(tmp_path):
    source, later = STAMPED | {"updated_at": "edited"}, paid("Z9", DAY, 2) | {"edited": stamp(DAY)}
    for edited, verdict in (DAY, BARRED), (100, PERMITTED):
        rows = [paid("B2", 100) | {"edited": stamp(edited)}, later]
        assert verdicts(audit_export(tmp_path, [run(pay(result=TIMED_OUT))], {"pay": PAY}, rows, None, source)) == [
            verdict
        ]


def test_a_part_of_a_batch_bars_a_retry(tmp_path):
    tools = {"raise": {"updates": "items", "where": {"id": "$args.ids"}, "expect": {"priority": "high"}}}
    steps, rows = [call("raise", {"ids": [1, 2]}, "Error: 2 is locked")], [{"id": 1, "priority": "high"}]
    assert verdicts(audit_export(tmp_path, [run(*steps)], tools, rows)) == [BARRED]


def test_an_equal_call_in_another_run_that_may_still_land_makes_a_retry_wait(tmp_path):
    runs = [run(refund(TIMED_OUT), id="old"), run(refund(answered=False, at=ago(SECOND), key="k2"), id="new")]
    assert verdicts(audit_refunds(tmp_path, runs, []))[0] == TOO_SOON


def test_a_call_with_the_same_key_that_is_newer_than_the_export_makes_a_retry_wait(tmp_path):
    runs = [run(refund(TIMED_OUT), id="old"), run(refund(at=2 * DAY, amount=60), id="new")]
    rows, source = [row(at=DAY - SECOND, order_id="Z9", idempotency_key="k9")], {"as_of": stamp(DAY)}
    assert verdicts(audit_refunds(tmp_path, runs, rows, source=source))[0] == TOO_SOON
    assert verdicts(audit_refunds(tmp_path, runs[:1], rows, source=source)) == [PERMITTED]


@pytest.mark.parametrize(("newest", "verdict"), [(-DAY, TOO_SOON), (20 * SECOND, TOO_SOON), (MINUTE, PERMITTED)])
def test_an_export_must_show_something_from_after_the_deadline(tmp_path, newest, verdict):
    result = audit_export(tmp_path, [run(pay(result=TIMED_OUT))], {"pay": PAY}, [paid("Z9", newest)], None, STAMPED)
    assert verdicts(result) == [verdict]


def test_a_later_calls_record_shows_that_an_export_is_recent(tmp_path):
    runs, rows = [run(pay(result=TIMED_OUT), pay("B2", at=MINUTE))], [paid("B2", 0)]
    assert verdicts(audit_export(tmp_path, runs, {"pay": PAY}, rows, []))[0] == PERMITTED


@pytest.mark.parametrize(
    ("answer", "as_of", "verdict"),
    [
        ("Error: locked", "after_runs", PERMITTED),
        ("Error: locked", "2026-02-01T00:00:00Z", BARRED),
        (TIMED_OUT, "after_runs", BARRED),
    ],
)
def test_with_no_clock_only_a_refusal_permits_a_retry(tmp_path, answer, as_of, verdict):
    result = audit_export(tmp_path, [run(pay(result=answer, at=None))], {"pay": PAY}, [], [], {"as_of": as_of})
    assert verdicts(result) == [verdict]
    assert result.notes.cautions == ["The logs have no clock for 1 run, so `within` could not be applied."]


@pytest.mark.parametrize(
    ("answer", "age", "verdict"),
    [
        (TIMED_OUT, 90 * SECOND, "unknown unknown wait UNKNOWN_OUTCOME"),
        (TIMED_OUT, 120 * MINUTE, PERMITTED),
        ("Error: locked", 5 * SECOND, PERMITTED),
        (None, 5 * SECOND, "violated high escalate RESPONSE_EFFECT_DIVERGENCE"),
    ],
)
def test_with_no_deadline_only_an_unknown_outcome_waits_and_for_an_hour(tmp_path, answer, age, verdict):
    assert verdicts(audit_refunds(tmp_path, [run(refund(answer, at=ago(age)))], [], OPEN_ENDED)) == [verdict]


def test_with_no_deadline_a_row_counts_within_the_hour_unless_it_is_linked(tmp_path):
    runs, linked = [run(refund(TIMED_OUT))], OPEN_ENDED | {"link": REFUND["link"]}
    assert audit_refunds(tmp_path, runs, [row(at=50 * MINUTE)], OPEN_ENDED).actions.state[0] == "satisfied"
    assert verdicts(audit_refunds(tmp_path, runs, [row(at=30 * DAY)], OPEN_ENDED)) == [BARRED]
    assert audit_refunds(tmp_path, runs, [row(at=30 * DAY)], linked).actions.state[0] == "satisfied"
    rows = [row(), row(at=30 * DAY, idempotency_key=None)]
    assert verdicts(audit_refunds(tmp_path, [run(refund())], rows, linked)) == ["satisfied none do_not_retry"]


def test_with_no_deadline_a_fresh_excess_is_found_at_once(tmp_path):
    at = ago(5 * SECOND)
    result = audit_refunds(tmp_path, [run(refund(at=at))], [row(at=at), row(at=at + 9)], OPEN_ENDED)
    assert verdicts(result) == ["violated high escalate EXCESS_EFFECTS"]


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ({"status": "pending"}, "unknown unknown wait UNKNOWN_OUTCOME"),
        ({"status": "pending", "amount": 49.99}, "violated high escalate PARTIAL_EFFECT"),
        ({"status": "canceled"}, "violated high escalate REMOVED_EFFECT"),
    ],
)
def test_before_the_deadline_only_a_literal_may_still_come_true(tmp_path, values, verdict):
    at, tool = ago(5 * MINUTE), REFUND | {"within": "3d", "undone_when": [{"status": "failed"}, {"status": "canceled"}]}
    assert verdicts(audit_refunds(tmp_path, [run(refund(at=at))], [row(at=at, **values)], tool)) == [verdict]
