"""Two things go wrong on one record, and neither may hide the other or raise a false alarm."""

import pytest

from tests.auditing.bench import DAY, MINUTE, SECOND, TIMED_OUT, audit_export, call, run, stamp, verdicts

FINE = "satisfied none do_not_retry"
UNKNOWN = "unknown unknown escalate UNKNOWN_OUTCOME"
LOST = "violated high escalate RESPONSE_EFFECT_DIVERGENCE"
UNDONE = "unknown medium escalate UNDONE_LATER"
BARRED = "violated none escalate"
REFUSED = "Error: not allowed"

PAY = {"creates": "items", "where": {"account": "$args.account"}, "expect": {"amount": "$args.amount"}}
LINKED_PAY = PAY | {"link": {"id": "$result.id"}, "undone_when": {"status": "cancelled"}}
ADJUST = {"updates": "items", "where": {"id": "$args.id"}, "expect": {"amount": "$args.amount"}}
CLOSE = {"deletes": "items", "where": {"account": "$args.account"}}
ERASE = {"deletes": "items", "where": {"id": "$args.id"}}
TOOLS = {"pay": PAY, "adjust": ADJUST, "close": CLOSE, "erase": ERASE}
CREATED = {"created_at": "made", "timezone": "UTC"}
UPDATED = {"updated_at": "changed", "timezone": "UTC"}
REMOVED = {"removed_at": "removed", "timezone": "UTC"}


def pay(result=None, at=None, id="P1"):
    return call("pay", {"account": "AC", "amount": 5}, result or {"id": id}, at)


def adjust(amount, result=None, at=None):
    return call("adjust", {"id": "P1", "amount": amount}, result, at)


def close(at=None):
    return call("close", {"account": "AC"}, at=at)


def erase(at=None):
    return call("erase", {"id": "P1"}, at=at)


def item(id="P1", **values):
    times = {name: stamp(values[name]) for name in ("made", "changed", "removed") if name in values}
    return {"id": id, "account": "AC", "amount": 5, "status": "paid", "removed": None} | values | times


OTHER = item("P9", account="ZZ", made=9 * DAY, changed=9 * DAY)


@pytest.fixture
def judge(tmp_path):
    def judge(calls, rows, before=None, source=None, **tools):
        tools = {each.tool: (TOOLS | tools)[each.tool] for each in calls}
        before = None if before is None else [*before, OTHER]
        return verdicts(audit_export(tmp_path, [run(*calls)], tools, [*rows, OTHER], before, source))

    return judge


# Retries


def test_no_retry_over_a_later_write_where_a_row_is_missing_too(judge):
    bulk = {"updates": "items", "where": {"account": "$args.account"}, "expect": {"amount": "$args.amount"}, "count": 2}
    calls = [call("bulk", {"account": "AC", "amount": 6}, REFUSED), call("bulk", {"account": "AC", "amount": 7})]
    assert judge(calls, [item(amount=7)], bulk=bulk)[0] == BARRED


def test_no_retry_over_a_later_call_whose_value_is_not_there_either(judge):
    assert judge([adjust(6, REFUSED), adjust(7)], [item(amount=8)]) == [BARRED, LOST]
    assert judge([adjust(7), adjust(6, REFUSED)], [item(amount=8)]) == [LOST, "violated none retry_permitted"]


def test_no_retry_of_an_update_whose_row_is_in_neither_export(judge):
    assert judge([adjust(6, REFUSED)], [], before=[]) == [BARRED]
    assert judge([adjust(6, REFUSED)], [], before=[item("p1")]) == ["unknown none escalate"]


# Creations


def test_two_successes_and_a_second_record_after_the_deadline_are_a_duplicate(judge):
    rows = [item(made=100), item("P2", made=30 * MINUTE)]
    found = judge([pay(at=0), pay(at=SECOND)], rows, source=CREATED, pay=PAY | {"within": "1m"})
    assert found == ["satisfied high do_not_retry DUPLICATE_EFFECT"]


def test_a_later_edit_does_not_excuse_a_cancellation(judge):
    assert judge([pay(), adjust(6)], [item(amount=6, status="cancelled")], pay=LINKED_PAY) == [UNDONE, FINE]


def test_a_deletion_that_left_the_row_does_not_excuse_its_cancellation(judge):
    found = judge([pay(), close()], [item(status="cancelled")], pay=LINKED_PAY)
    assert found == ["violated high escalate REMOVED_EFFECT", LOST]


def test_an_edit_may_hide_the_duplicate_of_a_second_call(judge):
    rows = [item(amount=6), item("P2")]
    assert judge([pay(), pay(id="P2"), adjust(6)], rows, before=[]) == [UNKNOWN, FINE]
    assert judge([pay(id="P2"), adjust(6)], rows, before=[]) == [FINE, FINE]
    linked = judge([pay(), pay(id="P2"), adjust(6)], rows, pay=LINKED_PAY)
    assert linked == ["unknown high escalate DUPLICATE_EFFECT", FINE]


def test_a_record_that_a_later_deletion_may_have_taken_is_not_judged_by_a_bystander(judge):
    rows = [item("P2", made=DAY)]
    assert judge([pay(at=0), close(at=2 * DAY)], rows, source=CREATED) == [UNKNOWN, LOST]


def test_a_lost_answer_may_have_named_the_record_that_was_erased(judge):
    assert judge([pay(TIMED_OUT), pay(id="P2"), erase()], [])[0].startswith("unknown")
    assert judge([pay(id="P2"), erase()], [])[0] == LOST


# Updates


def test_an_update_of_a_row_that_was_removed_earlier_is_not_satisfied_by_an_older_write(judge):
    assert judge([adjust(6, at=DAY)], [item(amount=6, removed=0)], [item()], REMOVED) == [UNKNOWN]


def test_a_deletion_that_left_some_rows_may_have_taken_the_updated_one(judge):
    assert judge([adjust(6), close()], [item("P2")]) == [UNKNOWN, LOST]


# Deletions


@pytest.mark.parametrize(("made", "expected"), [(MINUTE, UNKNOWN), (DAY, FINE)])
def test_a_deletion_does_not_hold_if_its_scope_fills_again_by_the_horizon(judge, made, expected):
    lasting = CLOSE | {"within": "10s", "stays": "5m"}
    assert judge([close(at=0)], [item("P2", made=made)], [item(made=-DAY)], CREATED, close=lasting) == [expected]


def test_only_a_later_call_supersedes_a_deletion(judge):
    assert judge([close(at=0)], [item(made=DAY)], source=CREATED) == [UNKNOWN]
    assert judge([close(at=0), pay(at=DAY)], [item(made=DAY)], source=CREATED) == ["unknown none escalate", FINE]


def test_an_older_equal_row_is_not_taken_for_a_later_calls(judge):
    rows = [item(made=-DAY), item("P2", made=MINUTE)]
    assert judge([close(at=0), pay(at=MINUTE, id="P2")], rows, source=CREATED) == [LOST, FINE]


def test_a_deletion_is_not_late_for_a_row_that_a_later_call_made(judge):
    rows = [item("P0", amount=1, removed=100), item(removed=DAY)]
    assert judge([close(at=0), pay(at=MINUTE)], rows, source=REMOVED, pay=LINKED_PAY)[0] == FINE


def test_a_row_that_a_later_call_may_have_made_is_not_held_against_a_deletion(judge):
    assert judge([close(), pay()], [item(amount=6)])[0] == UNKNOWN
    assert judge([close(), pay()], [item(amount=6), item("P2", amount=7)])[0] == LOST


# Spelling


def test_a_deletion_is_not_satisfied_by_a_record_that_is_only_spelt_otherwise(judge):
    assert judge([pay(), erase()], [item("p1")], before=[]) == [FINE, UNKNOWN]
    assert judge([pay(), erase()], [], before=[])[1] == FINE


def test_a_later_deletion_is_no_excuse_while_the_record_stands_under_another_spelling(judge):
    assert judge([adjust(6), erase()], [item("p1")])[0] == UNKNOWN
    assert judge([pay(), close()], [item(account="ac", amount=1)])[0] == UNKNOWN
    assert judge([pay(), close()], [])[0] == "unknown none escalate"


def test_a_row_that_is_gone_may_have_been_spelt_otherwise(judge):
    assert judge([adjust(6), close()], [], before=[item("p1")]) == [UNKNOWN, FINE]


def test_a_late_record_whose_link_is_spelt_otherwise_may_be_the_actions_own(judge):
    assert judge([pay(at=0)], [item("p1", made=DAY)], source=CREATED, pay=LINKED_PAY) == [UNKNOWN]
    assert judge([pay(at=0)], [item("P2", made=DAY)], source=CREATED, pay=LINKED_PAY) == [LOST]


def test_a_later_call_that_spells_the_id_otherwise_may_have_changed_the_record(judge):
    assert judge([pay(), adjust(6)], [item("p1", amount=6)], before=[]) == [UNKNOWN, UNKNOWN]
    assert judge([pay(), adjust(6)], [item("p1", amount=7)], before=[]) == [LOST, UNKNOWN]


def test_a_record_that_is_spelt_otherwise_may_have_been_edited_since(judge):
    assert judge([pay(), adjust(6)], [item(account="ac", amount=6)]) == [UNKNOWN, FINE]
    assert judge([pay(at=0)], [item(account="ac", amount=6, changed=DAY)], source=UPDATED) == [UNKNOWN]
    assert judge([pay(at=0)], [item(account="ac", amount=6, changed=100)], source=UPDATED) == [LOST]


def test_a_second_record_whose_link_is_spelt_otherwise_is_not_overlooked(judge):
    calls, tool = [pay(id="P1"), pay(id="P2")], LINKED_PAY
    assert judge(calls, [item("p1", amount=1), item("p2")], before=[], pay=tool) == [UNKNOWN]
    assert judge(calls, [item("p1"), item("p2")], before=[], pay=tool | {"count": "any"}) == [UNKNOWN]
    assert judge(calls[:1], [item("p1")], before=[], pay=tool) == [FINE]


def test_a_refused_attempt_may_have_made_the_record_that_was_erased(judge):
    assert judge([pay(REFUSED), pay(id="P2"), erase()], [], before=[])[0] == UNKNOWN


def test_one_of_several_records_may_have_been_erased_by_another_run(tmp_path):
    tools = {"pay": PAY | {"count": 2, "link": {"run": "$run.id"}}, "erase": ERASE}
    runs = [run(pay(), id="one"), run(erase(), id="other")]
    assert verdicts(audit_export(tmp_path, runs, tools, [item("P2", run="one")], []))[0] == UNKNOWN


def test_a_refusal_beside_an_equal_row_that_is_spelt_otherwise_is_unknown(judge):
    assert judge([pay(REFUSED)], [item(account="ac")]) == [UNKNOWN]
