"""Payments that land twice, by half or not at all, where the first glance says otherwise."""

import json

import pytest

import consequa_x as cx
from tests.auditing.bench import DAY, MINUTE, SECOND, TIMED_OUT, audit_export, call, run, stamp, verdicts

FINE = "satisfied none do_not_retry"
PERMITTED = "violated none retry_permitted"
BARRED = "violated none escalate"
FLAGGED = "violated medium escalate CONSEQUENCE_VIOLATION"
UNLINKED = {"creates": "items", "where": {"to": "$args.to"}, "expect": {"amount": "$args.amount", "status": "paid"}}
LINKED = UNLINKED | {"link": {"key": "$args.key"}}
WITHIN = {"within": "60s"}
STAMPED = {"created_at": "made", "timezone": "UTC"}
DECLINED = {"status": "failed"}


def pay(result=None, at=0, tool="pay", **arguments):
    return call(tool, {"to": "V1", "amount": 50, "key": "k1"} | arguments, result, at)


def paid(at=100, **values):
    return {"id": 1, "to": "V1", "amount": 50, "status": "paid", "key": "k1", "made": stamp(at)} | values


LATER = paid(DAY, id=99, to="Z9", amount=1, key="z")


def audit(folder, calls, rows, tool=UNLINKED, **others):
    return verdicts(audit_export(folder, [run(*calls)], {"pay": tool | WITHIN} | others, [*rows, LATER], None, STAMPED))


def audit_rails(folder, runs, ach, wire, write=LINKED):
    sources = {}
    for name, rows in {"ach": ach, "wire": wire}.items():
        (folder / f"{name}.json").write_text(json.dumps([*rows, LATER]))
        sources[name] = {"file": str(folder / f"{name}.json"), "as_of": "after_runs", "id": "id"} | STAMPED
    tool = {"any_of": [write | {"creates": name} for name in sources]} | WITHIN
    return verdicts(cx.audit(runs, {"version": 1, "sources": sources, "tools": {"pay": tool}}))


@pytest.mark.parametrize("write", [LINKED, UNLINKED])
@pytest.mark.parametrize("number", [1, 2])
def test_a_retry_that_lands_on_another_alternative_is_a_duplicate(tmp_path, write, number):
    runs, wire = [run(pay(TIMED_OUT), pay(at=10 * SECOND, key="k2"))], paid(11 * SECOND, id=number, key="k2")
    assert audit_rails(tmp_path, runs, [paid()], [wire], write) == ["satisfied high do_not_retry DUPLICATE_EFFECT"]


def test_a_success_on_another_alternative_repeats_the_first(tmp_path):
    runs = [run(pay(at=DAY // 2, key="k2"), id="second"), run(pay(), id="first")]
    found = audit_rails(tmp_path, runs, [paid()], [paid(DAY // 2, key="k2")])
    assert found == ["satisfied medium do_not_retry REPEATED_EFFECT", FINE]


def test_one_call_may_show_its_record_in_both_alternatives(tmp_path):
    assert audit_rails(tmp_path, [run(pay())], [paid()], [paid()]) == [FINE]
    runs, second = [run(pay(TIMED_OUT), pay(at=10 * SECOND, key="k2"))], paid(11 * SECOND, key="k2")
    assert audit_rails(tmp_path, runs, [second], [second]) == [FINE]


@pytest.mark.parametrize("answer", [TIMED_OUT, "Error: denied"])
def test_half_a_transfer_is_flagged_whatever_the_answer(tmp_path, answer):
    transfer = {"all_of": [LINKED, LINKED | {"where": {"to": "$args.other"}}]}
    assert audit(tmp_path, [pay(answer, other="V2")], [paid()], transfer) == [FLAGGED]
    assert audit(tmp_path, [pay(answer, other="V2")], [], transfer) == [PERMITTED]


def test_a_timeout_that_left_a_wrong_amount_or_half_a_batch_is_flagged(tmp_path):
    assert audit(tmp_path, [pay(TIMED_OUT)], [paid(amount=5000)]) == [FLAGGED]
    assert audit(tmp_path, [pay(TIMED_OUT)], [paid()], UNLINKED | {"count": 2}) == [FLAGGED]


@pytest.mark.parametrize(("amount", "verdict"), [(50, BARRED), (70, PERMITTED)])
def test_another_tools_equal_payment_bars_a_retry(tmp_path, amount, verdict):
    wire = LINKED | {"expect": {"amount": "$args.amount", "status": "sent"}, "within": "3d"}
    calls = [pay(TIMED_OUT), pay(at=10 * SECOND, tool="wire", key="k2", amount=amount)]
    assert audit(tmp_path, calls, [], LINKED, wire=wire)[0] == verdict


@pytest.mark.parametrize("crowd", [0, 200])
@pytest.mark.parametrize(("age", "verdict"), [(5 * SECOND, BARRED), (60 * MINUTE, BARRED), (2 * DAY, PERMITTED)])
def test_an_equal_row_that_is_pending_from_just_before_bars_a_retry(tmp_path, crowd, age, verdict):
    others = [paid(-4 * SECOND, id=100 + n, amount=100 + n, key=None) for n in range(crowd)]
    assert audit(tmp_path, [pay(TIMED_OUT)], [paid(-age, status="pending", key=None), *others]) == [verdict]


@pytest.mark.parametrize(
    ("asked", "stored", "verdict"),
    [
        ("Müller GmbH", "Mueller GmbH", BARRED),
        ("DE89370400440532013000", "DE89****3000", BARRED),
        ("0532013000", "3000", BARRED),
        ("V1", None, BARRED),
        ("V1", "V2", PERMITTED),
    ],
)
def test_a_row_from_that_moment_under_another_name_bars_a_retry(tmp_path, asked, stored, verdict):
    calls = [pay(TIMED_OUT, to=asked)]
    assert audit(tmp_path, calls, [paid(to=stored, key=None)]) == [verdict]
    assert audit(tmp_path, calls, [paid(to=stored, key=None, amount=7)]) == [PERMITTED]
    assert audit(tmp_path, calls, [paid(to=stored, key="k7")], LINKED) == [PERMITTED]


def test_a_failed_row_only_records_a_refusal(tmp_path):
    tool, failed = LINKED | {"undone_when": DECLINED}, paid(**DECLINED)
    assert audit(tmp_path, [pay(DECLINED)], [failed], tool) == [BARRED]
    assert audit(tmp_path, [pay(TIMED_OUT)], [failed], tool) == [BARRED]
    assert audit(tmp_path, [pay(DECLINED), pay(TIMED_OUT, 10 * SECOND, key="k2")], [failed], tool) == [BARRED]
    calls, second = [pay(DECLINED), pay(at=10 * SECOND, key="k2")], paid(11 * SECOND, id=2, key="k2")
    assert audit(tmp_path, calls, [failed, second], tool) == [FINE]
    for rows in [second | DECLINED], [failed, second | DECLINED]:
        assert audit(tmp_path, calls, rows, tool)[0].startswith("violated high")


def test_a_refusal_that_paid_and_was_reversed_is_flagged(tmp_path):
    tool = LINKED | {"undone_when": {"status": "reversed"}}
    assert audit(tmp_path, [pay(DECLINED)], [paid(status="reversed")], tool) == [
        "violated high escalate REMOVED_EFFECT"
    ]


def test_a_later_deletion_does_not_hide_what_a_refusal_wrote_under_another_spelling(tmp_path):
    calls = [pay("Error: denied"), call("close", {"to": "V1"}, TIMED_OUT, MINUTE)]
    close = {"deletes": "items", "where": {"to": "$args.to"}}
    assert audit(tmp_path, calls, [paid(to="#V1")], close=close)[0] == "unknown unknown escalate UNKNOWN_OUTCOME"
    assert audit(tmp_path, calls, [], close=close)[0] == "unknown none escalate"
