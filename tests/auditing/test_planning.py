"""From calls to actions, claims and values."""

import pytest

import consequa_x as cx
from tests.auditing.bench import (
    REFUND,
    SECOND,
    TIMED_OUT,
    audit_export,
    audit_refunds,
    call,
    refund,
    row,
    run,
    says,
    verdicts,
)


def test_a_new_key_after_a_success_is_a_new_action_and_after_a_timeout_is_not(tmp_path):
    steps = refund(TIMED_OUT), refund(key="k2"), refund(key="k3"), refund(key="k2")
    attempts = audit_refunds(tmp_path, [run(call("look", {}), *steps)], []).attempts
    assert dict(zip(attempts.call, attempts.action_id, strict=True)) == {
        2: "refund:2",
        3: "refund:2",
        4: "refund:4",
        5: "refund:2",
    }


def test_a_number_and_its_text_are_the_same_call(tmp_path):
    result = audit_refunds(tmp_path, [run(refund(TIMED_OUT), refund(amount="50.00"))], [row()])
    assert list(result.actions.attempts) == [2]


@pytest.mark.parametrize(
    ("steps", "claims"),
    [
        ([refund(), says("One moment."), says("The refund was issued.")], ["success"]),
        ([refund(), says("The refund was issued, but I could not email you.")], ["success"]),
        ([refund(), call("look", {}), says("The refund was issued.")], ["success"]),
        ([refund("Error"), says("I could not do it.")], ["failure"]),
        ([refund("Error"), refund(amount=40), says("The refund was issued.")], [None, "success"]),
        ([refund(), refund(order_id="B2"), says("The refund was issued.")], ["success", "success"]),
    ],
)
def test_the_claim_is_in_the_words_after_the_last_attempt(tmp_path, steps, claims):
    found = audit_refunds(tmp_path, [run(*steps)], []).actions.claim
    assert list(found.astype(object).where(found.notna(), None)) == claims


@pytest.mark.parametrize("arguments", [{"amount": 50}, {"order_id": "B2", "amount": "[REDACTED]"}, "{not json"])
def test_a_single_call_that_lacks_an_argument_is_unknown(tmp_path, arguments):
    result = audit_refunds(tmp_path, [run(refund(), call("refund", arguments, at=SECOND))], [row()])
    assert verdicts(result) == ["satisfied none do_not_retry", "unknown unknown escalate UNKNOWN_OUTCOME"]
    assert result.actions.why[1].startswith("the call has no $args.")


def test_redacted_calls_are_never_equal_and_are_no_misspelling(tmp_path):
    hidden = [refund(order_id="__REDACTED__"), refund(order_id="__REDACTED__")]
    assert list(audit_refunds(tmp_path, [run(*hidden)], [row()]).actions.state) == ["unknown", "unknown"]


@pytest.mark.parametrize(
    ("path", "nearest"),
    [
        ("$args.amont", "amount"),
        ("$cents(args.amuont)", "amount"),
        ("$args.lines[].{sku: skuu}", "sku"),
        ("$args.lines[].skuu", "sku"),
        ("$args.line[].sku", "lines"),
    ],
)
def test_a_path_that_finds_nothing_in_any_call_is_an_error(tmp_path, path, nearest):
    tool = REFUND | {"expect": {"amount": path}}
    with pytest.raises(cx.ContractError, match=rf"tools.refund.expect.amount.*Did you mean '{nearest}'\?"):
        audit_refunds(tmp_path, [run(refund(lines=[{"sku": "a"}]))], [row()], tool)


def test_an_empty_list_is_a_value(tmp_path):
    tools = {"tag": {"updates": "items", "where": {"id": "$args.id"}, "expect": {"tags": "$args.tags[].name"}}}
    result = audit_export(tmp_path, [run(call("tag", {"id": 1, "tags": []}))], tools, [{"id": 1, "tags": []}])
    assert list(result.actions.state) == ["satisfied"]


@pytest.mark.parametrize(
    ("path", "sent", "stored"),
    [
        ("$cents(args.amount)", 19.99, 1999),
        ("$cents(args.amount)", "1.15", 115),
        ("$dollars(args.amount)", 1999, 19.99),
        ("$scale(args.amount, `1000`)", 1.005, 1005),
    ],
)
def test_units_convert_exactly(tmp_path, path, sent, stored):
    tool = REFUND | {"expect": {"amount": path}}
    assert list(audit_refunds(tmp_path, [run(refund(amount=sent))], [row(amount=stored)], tool).actions.state) == [
        "satisfied"
    ]


def test_two_dollar_signs_are_a_literal_one(tmp_path):
    tool = REFUND | {"expect": {"status": "$$5 off"}}
    assert list(audit_refunds(tmp_path, [run(refund())], [row(status="$5 off")], tool).actions.state) == ["satisfied"]


def test_patterns_replace_the_default_error_and_timeout_texts(tmp_path):
    tool = REFUND | {"error_text": "^Nope", "timeout_text": "too slow"}
    steps = [refund(text, order_id=text) for text in ("Nope.", "too slow", "Error rate is low")]
    assert list(audit_refunds(tmp_path, [run(*steps)], [], tool).actions.response) == ["error", "timeout", "success"]


def test_tools_without_a_contract_are_counted_and_equal_run_ids_stay_apart(tmp_path):
    runs = [run(call("look", {}), refund()), run(call("look", {}), refund(order_id="B2")), run(call("think", {}))]
    result = audit_refunds(tmp_path, runs, [])
    assert list(result.actions.trace_id) == ["run", "run#2"]
    assert (result.notes.runs, result.notes.tools_without_contract) == (3, {"look": 2, "think": 1})


@pytest.mark.parametrize("path", ["$args && &args", "$sum([args.amount, `1e308`, `1e308`])"])
def test_a_path_whose_value_is_not_json_is_an_error(tmp_path, path):
    with pytest.raises(cx.ContractError, match=r"tools\.refund\.expect\.amount"):
        audit_refunds(tmp_path, [run(refund())], [row()], REFUND | {"expect": {"amount": path}})


def test_a_list_in_where_needs_a_column_of_lists(tmp_path):
    tools = {"close": {"updates": "items", "where": {"ref": "$args.refs"}, "expect": {"open": False}}}
    runs = [run(call("close", {"refs": [1, 2]}))]
    with pytest.raises(cx.ContractError, match=r"tools\.close\.where\.ref.*the calls give a list"):
        audit_export(tmp_path, runs, tools, [{"id": 1, "ref": 1, "open": False}, {"id": 2, "ref": 2, "open": False}])
    result = audit_export(tmp_path, runs, tools, [{"id": 1, "ref": [1, 2], "open": False}])
    assert list(result.actions.state) == ["satisfied"]
