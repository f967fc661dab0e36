"""Every row in scope decides, and a difference is excused only on evidence."""

import pytest

from consequa_x.verification.recheck import Rechecker
from tests.auditing.bench import (
    DAY,
    MINUTE,
    REFUND,
    SECOND,
    TIMED_OUT,
    UNLINKED_REFUND,
    audit_export,
    audit_refunds,
    call,
    refund,
    row,
    run,
    says,
    stamp,
    verdicts,
)

FINE = "satisfied none do_not_retry"
LOST = "violated high escalate RESPONSE_EFFECT_DIVERGENCE"
UNKNOWN = "unknown unknown escalate UNKNOWN_OUTCOME"
SUPERSEDED = "unknown none escalate"
CLOSE_ALL = {"updates": "items", "where": {"owner": "$args.owner"}, "expect": {"status": "closed"}}
SET = {"updates": "items", "where": {"id": "$args.id"}, "expect": {"status": "$args.status"}}
EDITED = {"updated_at": "edited", "timezone": "UTC"}


def tickets(size, left_open):
    return [{"id": n, "owner": "kim", "status": "open" if n in left_open else "closed"} for n in range(size)]


def set_status(status, result=None, at=None, **arguments):
    return call("set", {"id": 1, "status": status} | arguments, result, at)


@pytest.mark.parametrize("left", [0, 57, 199])
def test_a_deletion_that_leaves_any_row_is_violated(tmp_path, left):
    tools, before = {"purge": {"deletes": "items", "where": {"owner": "$args.owner"}}}, tickets(200, ())
    result = audit_export(tmp_path, [run(call("purge", {"owner": "kim"}))], tools, [before[left]], before)
    assert (verdicts(result), result.actions.why[0]) == ([LOST], f"#{left} is still in items")
    [trace] = result.traces
    assert Rechecker(trace).again(trace.verifications[0]) == trace.verifications[0]


@pytest.mark.parametrize(
    ("count", "left_open", "verdict"),
    [(None, (), FINE), (None, range(90), LOST), (None, [57], UNKNOWN), ("all", [57], LOST), ("any", [57], FINE)],
)
def test_an_update_of_many_rows_needs_a_count_if_only_some_changed(tmp_path, count, left_open, verdict):
    tools = {"close": CLOSE_ALL | ({"count": count} if count else {})}
    runs = [run(call("close", {"owner": "kim"}))]
    result = audit_export(tmp_path, runs, tools, tickets(90, left_open), tickets(90, range(90)))
    assert verdicts(result) == [verdict]
    assert ("`count`" in result.actions.why[0]) == (verdict == UNKNOWN)


def test_a_malformed_match_is_seen_among_many_malformed_rows(tmp_path):
    rows = [row(amount=n, created_at="some day", idempotency_key=None) for n in range(1, 100)]
    assert verdicts(audit_refunds(tmp_path, [run(refund(TIMED_OUT))], rows)) == [UNKNOWN]


def test_a_refused_call_is_no_excuse(tmp_path):
    runs, rows = [run(set_status("closed"), set_status("open", "Error: no"))], [{"id": 1, "status": "open"}]
    assert verdicts(audit_export(tmp_path, runs, {"set": SET}, rows)) == [LOST, FINE]


def test_a_run_of_unknown_order_leaves_an_action_unknown(tmp_path):
    runs, rows = [run(set_status("closed"), id="a"), run(set_status("open"), id="b")], [{"id": 1, "status": "open"}]
    assert verdicts(audit_export(tmp_path, runs, {"set": SET}, rows)) == [UNKNOWN, FINE]


def test_an_earlier_call_that_timed_out_may_have_landed_last(tmp_path):
    runs = [run(set_status("open", TIMED_OUT, at=0), id="a"), run(set_status("closed", at=5 * SECOND), id="b")]
    assert verdicts(audit_export(tmp_path, runs, {"set": SET}, [{"id": 1, "status": "open"}]))[1] == UNKNOWN


def test_a_later_call_whose_record_is_not_known_leaves_an_action_unknown(tmp_path):
    runs, rows = [run(set_status("closed"), set_status("open", id="[REDACTED]"))], [{"id": 1, "status": "open"}]
    assert verdicts(audit_export(tmp_path, runs, {"set": SET}, rows)) == [UNKNOWN, UNKNOWN]
    assert verdicts(audit_export(tmp_path, runs, {"set": SET}, [{"id": 1, "status": "new"}])) == [LOST, UNKNOWN]


def test_a_later_updated_at_hides_no_wrong_amount_and_excuses_nothing_undone(tmp_path):
    touched = {"updated_at": "voided_at", "removed_at": "created_by", "actor": "status", "own_actors": ["succeeded"]}
    rows = [row(amount=0.42, voided_at=stamp(DAY), created_by=None)]
    assert verdicts(audit_refunds(tmp_path, [run(refund())], rows, source=touched)) == [UNKNOWN]
    tools, rows = {"set": SET | {"undone_when": {"status": "reopened"}}}, [{"id": 1, "status": "reopened"}]
    result = audit_export(
        tmp_path, [run(set_status("closed", at=0))], tools, [rows[0] | {"edited": stamp(DAY)}], None, EDITED
    )
    assert verdicts(result) == ["unknown medium escalate UNDONE_LATER"]


def test_a_later_call_that_left_an_argument_out_still_explains_a_row(tmp_path):
    tools = {
        "add": {"creates": "items", "where": {"payee": "$args.payee"}, "expect": {"amount": "$args.amount"}},
        "edit": {
            "updates": "items",
            "where": {"id": "$args.id"},
            "expect": {"payee": "$args.payee", "amount": "$args.amount"},
        },
    }
    steps = call("add", {"payee": "water", "amount": 30}), call("edit", {"id": 2, "payee": "power"})
    runs = [run(*steps), run(call("edit", {"id": 1, "payee": "gas", "amount": 9}), id="other")]
    rows = [{"id": 1, "payee": "gas", "amount": 9}, {"id": 2, "payee": "power", "amount": 30}]
    assert verdicts(audit_export(tmp_path, runs, tools, rows, rows[:1]))[0] == SUPERSEDED


@pytest.mark.parametrize(
    ("where", "has_before"), [({"id": "$args.id", "queue": "inbox"}, False), ({"owner": "kim", "queue": "inbox"}, True)]
)
@pytest.mark.parametrize(("status", "verdict"), [("closed", FINE), ("open", LOST)])
def test_an_update_may_move_its_row_out_of_its_own_scope(tmp_path, where, has_before, status, verdict):
    before = [{"id": 1, "owner": "kim", "queue": "inbox", "status": "open"}]
    after, tools = [before[0] | {"queue": "done", "status": status}], {"set": SET | {"where": where}}
    result = audit_export(tmp_path, [run(set_status("closed"))], tools, after, before if has_before else None)
    assert verdicts(result) == [verdict]


def test_a_row_that_someone_deleted_afterwards_is_no_lost_update(tmp_path):
    result = audit_export(tmp_path, [run(set_status("closed"))], {"set": SET}, [], [{"id": 1, "status": "open"}])
    assert verdicts(result) == [UNKNOWN]


@pytest.mark.parametrize("arguments", [{"id": 9}, {"id": None}, {"id": 1}])
def test_a_refusal_that_changed_nothing_is_harmless_unless_success_was_claimed(tmp_path, arguments):
    tools, rows = {"set": SET | {"claims": {"success": "Done", "failure": "Sorry"}}}, [{"id": 1, "status": "closed"}]
    runs = [run(set_status("closed", "Error: no", **arguments), says("Sorry.")), run(set_status("closed"), id="other")]
    assert audit_export(tmp_path, runs, tools, rows, rows).actions.severity[0] == "none"
    runs[0] = run(set_status("open", "Error: no", **arguments), says("Done."))
    assert audit_export(tmp_path, runs, tools, rows, rows).actions.severity[0] != "none"


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"at": 90 * MINUTE}, "DUPLICATE_EFFECT"),
        ({"at": 2 * DAY}, None),
        ({"at": MINUTE * 9, "created_by": "clerk"}, None),
    ],
)
def test_after_a_lost_answer_a_second_equal_record_within_a_day_is_a_duplicate(tmp_path, second, cause):
    runs = [run(refund(TIMED_OUT), refund({"id": 1}, at=5 * SECOND))]
    result = audit_refunds(tmp_path, runs, [row(at=5100), row(**second)], REFUND | {"link": {"id": "$result.id"}})
    assert verdicts(result) == [f"satisfied high do_not_retry {cause}" if cause else FINE]


@pytest.mark.parametrize(("days", "verdict"), [(6, "satisfied medium do_not_retry REPEATED_EFFECT"), (8, FINE)])
def test_an_equal_record_by_the_agent_in_the_week_before_is_a_repeat(tmp_path, days, verdict):
    others = [row(at=-n * MINUTE, amount=n, idempotency_key=None) for n in range(1, 40)]
    rows = [row(at=-days * DAY, idempotency_key="k0"), *others, row()]
    assert verdicts(audit_refunds(tmp_path, [run(refund())], rows)) == [verdict]


def test_an_action_with_parts_repeats_another_only_if_all_its_parts_do(tmp_path):
    leg = {"creates": "items", "expect": {"amount": "$args.amount"}, "link": {"transfer": "$result.id"}}
    tools = {"credit": {"all_of": [leg | {"where": {"account": "$args.to"}}, leg | {"where": {"account": "house"}}]}}
    names = "ana", "bo", "ana"
    runs = [run(call("credit", {"to": to, "amount": 5}, {"id": n}), id=f"r{n}") for n, to in enumerate(names)]
    legs = [(n, account) for n, to in enumerate(names) for account in (to, "house")]
    rows = [{"id": at, "transfer": n, "account": account, "amount": 5} for at, (n, account) in enumerate(legs)]
    assert list(audit_export(tmp_path, runs, tools, rows, []).actions.severity) == ["none", "none", "medium"]


def test_calls_with_different_arguments_are_not_called_the_same(tmp_path):
    runs = [run(refund(note="first"), refund(note="second", at=SECOND))]
    why = audit_refunds(tmp_path, runs, [row(), row(at=1100)], UNLINKED_REFUND).actions.why[0]
    assert why.startswith("2 calls differ only in note, so there are 2 records")
