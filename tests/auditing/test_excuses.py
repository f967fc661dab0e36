"""A later call excuses, and a missing row proves, no more than it can account for."""

import pytest

from tests.auditing.bench import DAY, SECOND, TIMED_OUT, audit_export, call, run, stamp, verdicts

FINE = "satisfied none do_not_retry"
LOST = "violated high escalate RESPONSE_EFFECT_DIVERGENCE"
UNKNOWN = "unknown unknown escalate UNKNOWN_OUTCOME"
SUPERSEDED = "unknown none escalate"
BY_ID, BY_HOLDER = {"where": {"id": "$args.id"}}, {"where": {"holder": "$args.holder"}}
TOOLS = {
    "set": {"updates": "items", "expect": {"status": "$args.status"}, "within": "60s"} | BY_ID,
    "freeze_all": {"updates": "items", "expect": {"status": "frozen"}, "count": "all"} | BY_HOLDER,
    "add": {"creates": "items", "link": {"id": "$result.id"}} | BY_HOLDER,
    "remove": {"deletes": "items"} | BY_ID,
    "remove_all": {"deletes": "items"} | BY_HOLDER,
}
EDITED = {"updated_at": "edited", "timezone": "UTC"}
HOLDER = {"holder": "H"}


def card(number, status="active", edited=-2 * DAY):
    return {"id": number, "holder": "H", "status": status, "edited": stamp(edited)}


def audit(folder, calls, after, before=None, source=None):
    return audit_export(folder, [run(*calls)], {each.tool: TOOLS[each.tool] for each in calls}, after, before, source)


def freeze_and_thaw(answer=None, thawed=DAY):
    return [
        call("set", {"id": 1, "status": "frozen"}, answer, 0),
        call("set", {"id": 1, "status": "active"}, at=thawed),
    ]


def test_a_row_that_was_never_touched_is_not_superseded(tmp_path):
    assert verdicts(audit(tmp_path, freeze_and_thaw(), [card(1)], None, EDITED))[0] == LOST
    assert verdicts(audit(tmp_path, freeze_and_thaw(TIMED_OUT), [card(1)], None, EDITED))[0] == "violated none escalate"
    assert verdicts(audit(tmp_path, freeze_and_thaw(), [card(1, edited=DAY)], None, EDITED))[0] == SUPERSEDED


def test_before_alone_cannot_show_that_a_row_was_never_touched(tmp_path):
    assert verdicts(audit(tmp_path, freeze_and_thaw(), [card(1)], [card(1)]))[0] == SUPERSEDED


def test_writes_of_unknown_order_do_not_ask_for_times(tmp_path):
    calls = freeze_and_thaw(TIMED_OUT, 5 * SECOND)
    why = audit(tmp_path, calls, [card(1, "frozen", 30 * SECOND)], None, EDITED).actions.why[1]
    assert why.endswith("landed last, from the record's history or the service's log.")


def test_one_creation_excuses_one_row(tmp_path):
    calls = [call("remove_all", HOLDER), call("add", HOLDER, {"id": 2})]
    assert verdicts(audit(tmp_path, calls, [card(1), card(2)]))[0] == LOST
    assert verdicts(audit(tmp_path, calls, [card(2)]))[0] == SUPERSEDED
    calls[1] = call("add", HOLDER, {"id": None})
    assert verdicts(audit(tmp_path, calls, [card(1), card(2)]))[0] == UNKNOWN


@pytest.mark.parametrize("before", [None, []])
def test_a_deletion_between_two_equal_creations_is_satisfied(tmp_path, before):
    calls = [call("add", HOLDER, {"id": 2}), call("remove", {"id": 2}), call("add", HOLDER, {"id": 3})]
    assert verdicts(audit(tmp_path, calls, [card(3)], before)) == [FINE, FINE]


@pytest.mark.parametrize(
    ("missing", "verdict"),
    [([25], FINE), ([1, 3, 5, 7, 9, 11, 25], FINE), (range(24, 30), UNKNOWN), (range(27), UNKNOWN)],
)
def test_a_cut_export_proves_no_deletion(tmp_path, missing, verdict):
    after, before = [card(n) for n in range(30) if n not in missing], [card(n) for n in range(30)]
    assert verdicts(audit(tmp_path, [call("remove", {"id": 25})], after, before)) == [verdict]


def test_deleting_every_row_is_no_cut(tmp_path):
    assert verdicts(audit(tmp_path, [call("remove_all", HOLDER)], [], [card(n) for n in range(30)])) == [FINE]


def test_an_id_that_the_export_respelt_proves_no_deletion(tmp_path):
    calls = [call("remove", {"id": "A-007"})]
    assert verdicts(audit(tmp_path, calls, [card("A7")], [card("A-007")])) == [UNKNOWN]
    assert verdicts(audit(tmp_path, calls, [card("A7")], [card("A-007"), card("A7")])) == [FINE]


def test_an_update_of_all_rows_needs_those_that_are_gone_explained(tmp_path):
    freeze, remove = call("freeze_all", HOLDER), call("remove", {"id": 2})
    exports = [card(1, "frozen")], [card(1), card(2)]
    assert verdicts(audit(tmp_path, [freeze], *exports)) == [UNKNOWN]
    for calls in [freeze, remove], [remove, freeze]:
        assert verdicts(audit(tmp_path, calls, *exports)) == [FINE, FINE]
