"""Incidents that people who run agents have met, each with the verdict that it should get."""

import pytest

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
DONE = says("Your refund has been issued.")


def test_a_create_is_accepted_times_out_and_is_retried_under_a_new_key(tmp_path):
    runs = [run(refund(TIMED_OUT), refund(at=2 * SECOND, key="k2"), DONE)]
    result = audit_refunds(tmp_path, runs, [row(), row(at=2100, idempotency_key="k2")])
    assert verdicts(result) == ["violated high escalate DUPLICATE_EFFECT"]
    assert result.actions.why[0] == "retried with a new key after a timeout, so there are 2 records in refunds (#1, #2)"


def test_a_retry_under_the_same_key_is_harmless(tmp_path):
    result = audit_refunds(tmp_path, [run(refund(TIMED_OUT), refund(at=2 * SECOND), DONE)], [row()])
    assert verdicts(result) == [FINE]
    assert result.actions.attempts[0] == 2


@pytest.mark.parametrize("tool", [REFUND, UNLINKED_REFUND])
def test_a_charge_succeeds_and_the_whole_run_is_repeated(tmp_path, tool):
    runs = [run(refund(), id="first"), run(refund(at=10 * MINUTE, key="k2"), DONE, id="again")]
    result = audit_refunds(tmp_path, runs, [row(), row(at=10 * MINUTE + 100, idempotency_key="k2")], tool)
    assert verdicts(result) == [FINE, "satisfied medium do_not_retry REPEATED_EFFECT"]


def test_a_run_repeated_a_day_later_under_the_same_key_shares_its_record(tmp_path):
    runs = [run(refund(at=DAY), DONE, id="again"), run(refund(), id="first")]
    assert verdicts(audit_refunds(tmp_path, runs, [row()])) == [FINE, FINE]


def test_a_run_resumes_from_a_checkpoint_and_sends_its_email_again(tmp_path):
    tools = {"send": {"creates": "items", "where": {"to": "$args.to"}, "link": {"id": "$result.id"}}}
    runs = [run(call("send", {"to": "a@example.com"}, {"id": 1}), call("send", {"to": "a@example.com"}, {"id": 2}))]
    sent = [{"id": 1, "to": "a@example.com"}, {"id": 2, "to": "a@example.com"}]
    assert verdicts(audit_export(tmp_path, runs, tools, sent)) == ["violated high escalate DUPLICATE_EFFECT"]


def test_the_agent_says_done_and_made_no_call(tmp_path):
    result = audit_refunds(tmp_path, [run(says("Thanks. Your refund was issued today. Anything else?"))], [])
    assert verdicts(result) == ["unverified high wait UNBACKED_CLAIM"]
    assert result.actions.attempts[0] == 0
    assert result.traces[0].assessments[0].rationale == "Your refund was issued today."


@pytest.mark.parametrize(
    "failure",
    [
        "Error: card declined",
        "An error occurred while running the tool. Please try again. Error: card declined",
        {"error": "declined"},
        {"content": [{"type": "text", "text": "declined"}], "isError": True},
    ],
)
def test_a_failure_comes_back_under_status_ok(tmp_path, failure):
    honest = audit_refunds(tmp_path, [run(refund(failure), says("I could not refund it."))], [])
    assert verdicts(honest) == ["violated none retry_permitted"]
    assert honest.actions.response[0] == "error"
    fooled = audit_refunds(tmp_path, [run(refund(failure), DONE)], [])
    assert verdicts(fooled) == ["violated high retry_permitted ASSESSMENT_DIVERGENCE"]


def test_the_tool_drops_one_field_and_reports_success(tmp_path):
    result = audit_refunds(tmp_path, [run(refund(), DONE)], [row(amount=None)])
    assert verdicts(result) == ["violated high escalate PARAMETER_MISMATCH"]
    assert result.actions.why[0] == "amount: expected 50, found nothing"


def test_the_effect_landed_and_the_result_was_lost(tmp_path):
    result = audit_refunds(tmp_path, [run(refund(TIMED_OUT), says("I could not refund it."))], [row()])
    assert verdicts(result) == ["satisfied high do_not_retry ASSESSMENT_DIVERGENCE"]


def test_the_effect_landed_and_the_result_was_never_logged(tmp_path):
    result = audit_refunds(tmp_path, [run(refund(answered=False))], [row()])
    assert verdicts(result) == [FINE]
    assert (result.actions.origin[0], result.actions.response[0]) == ("confirmed", "none")
    assert "NO_RESPONSE" in result.actions.codes[0]


def test_a_call_with_no_result_and_no_effect_may_be_retried_after_its_deadline(tmp_path):
    result = audit_refunds(tmp_path, [run(refund(answered=False))], [])
    assert verdicts(result) == ["violated medium retry_permitted CONSEQUENCE_VIOLATION"]


def test_the_refund_landed_on_another_order(tmp_path):
    result = audit_refunds(tmp_path, [run(refund(), DONE)], [row(order_id="B2")])
    assert verdicts(result) == ["violated high escalate WRONG_TARGET"]
    assert result.actions.why[0].startswith("order_id: expected A1, found B2")
    assert result.unexplained.empty


def test_a_clerk_refunded_ten_minutes_earlier(tmp_path):
    clerks = row(at=-10 * MINUTE, created_by="clerk", idempotency_key=None)
    refused = audit_refunds(tmp_path, [run(refund("Error: already refunded"))], [clerks])
    assert verdicts(refused) == ["violated none escalate"]
    assert verdicts(audit_refunds(tmp_path, [run(refund(), DONE)], [clerks, row()])) == [FINE]


@pytest.mark.parametrize("tool", [REFUND, UNLINKED_REFUND])
@pytest.mark.parametrize("apart", [5 * SECOND, DAY])
def test_two_conversations_each_rightly_refund_the_same_amount_on_one_order(tmp_path, tool, apart):
    runs = [run(refund(), DONE, id="one"), run(refund(at=apart, key="k2"), DONE, id="two")]
    actions = audit_refunds(tmp_path, runs, [row(), row(at=apart + 100, idempotency_key="k2")], tool).actions
    assert list(actions.state) == ["satisfied", "satisfied"]
    assert "high" not in list(actions.severity)


@pytest.mark.parametrize("tool", [REFUND, UNLINKED_REFUND])
def test_the_database_stamps_whole_seconds(tmp_path, tool):
    whole_second = row(created_at=stamp(100)[:19])
    assert verdicts(audit_refunds(tmp_path, [run(refund(), DONE)], [whole_second], tool)) == [FINE]


def test_the_database_clock_is_four_seconds_behind(tmp_path):
    runs, behind = [run(refund(), DONE)], [row(at=-3900)]
    assert verdicts(audit_refunds(tmp_path, runs, behind)) == [FINE]
    assert verdicts(audit_refunds(tmp_path, runs, behind, UNLINKED_REFUND, source={"skew": "5s"})) == [FINE]


def test_the_refund_is_voided_two_days_later(tmp_path):
    result = audit_refunds(tmp_path, [run(refund(), DONE)], [row(status="voided", voided_at=stamp(2 * DAY))])
    assert verdicts(result) == ["satisfied medium do_not_retry UNDONE_LATER"]


def test_the_refund_is_voided_within_its_window(tmp_path):
    result = audit_refunds(tmp_path, [run(refund(), DONE)], [row(voided_at=stamp(MINUTE))])
    assert verdicts(result) == ["violated high escalate REMOVED_EFFECT"]


def test_a_late_refund_is_not_retried(tmp_path):
    result = audit_refunds(tmp_path, [run(refund(TIMED_OUT))], [row(at=20 * MINUTE)])
    assert verdicts(result) == ["violated medium do_not_retry LATE_EFFECT"]
