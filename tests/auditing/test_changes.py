"""Updates, deletions, later writes and composite outcomes."""

from tests.auditing.bench import (
    DAY,
    MINUTE,
    SECOND,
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
SUPERSEDED = "unknown none escalate"
LOST = "violated high escalate RESPONSE_EFFECT_DIVERGENCE"

TOOLS = {
    "open": {
        "creates": "items",
        "where": {"owner": "$args.owner"},
        "expect": {"priority": "$args.priority"},
        "link": {"id": "$result.id"},
        "undone_when": {"status": "cancelled"},
    },
    "set": {"updates": "items", "where": {"id": "$args.id"}, "expect": {"priority": "$args.priority"}},
    "cancel": {"updates": "items", "where": {"id": "$args.id"}, "expect": {"status": "cancelled"}},
    "delete": {"deletes": "items", "where": {"id": "$args.id"}},
}


def ticket(priority="low", **values):
    return {"id": 1, "owner": "ops", "priority": priority, "status": "open"} | values


def set_priority(priority, result=None, at=None):
    return call("set", {"id": 1, "priority": priority}, result, at)


def open_ticket(number=1):
    return call("open", {"owner": "ops", "priority": "low"}, {"id": number})


def judged(folder, steps, after, before, **options):
    return verdicts(audit_export(folder, [run(*steps)], TOOLS, after, before, **options))


def test_an_update_is_satisfied_when_the_record_has_the_values(tmp_path):
    assert judged(tmp_path, [set_priority("high")], [ticket("high")], [ticket()]) == [FINE]


def test_a_lost_update_says_which_field_differs(tmp_path):
    result = audit_export(tmp_path, [run(set_priority("high"))], TOOLS, [ticket()], [ticket()])
    assert verdicts(result) == [LOST]
    assert (result.actions.why[0], result.actions.differing_fields[0]) == (
        "priority: expected high, found low",
        "priority",
    )


def test_a_refused_update_may_be_retried_only_if_the_record_is_untouched(tmp_path):
    steps = [set_priority("high", "Error: locked")]
    assert judged(tmp_path, steps, [ticket()], [ticket()]) == ["violated none retry_permitted"]
    assert judged(tmp_path, steps, [ticket(status="held")], [ticket()]) == ["violated none escalate"]


def test_an_update_of_a_record_that_does_not_exist_is_violated(tmp_path):
    assert judged(tmp_path, [set_priority("high")], [ticket(id=2)], [ticket(id=2)]) == [LOST]


def test_a_later_action_supersedes_and_an_earlier_one_does_not(tmp_path):
    steps = [set_priority("high"), set_priority("urgent")]
    assert judged(tmp_path, steps, [ticket("urgent")], [ticket()]) == [SUPERSEDED, FINE]
    assert judged(tmp_path, steps, [ticket("high")], [ticket()]) == [FINE, LOST]


def test_a_value_asked_for_again_after_another_write_is_a_new_action(tmp_path):
    steps = [set_priority("high"), set_priority("low"), set_priority("high")]
    assert judged(tmp_path, steps, [ticket("high")], [ticket()]) == [FINE, SUPERSEDED, FINE]


def test_across_runs_the_clock_says_which_write_was_later(tmp_path):
    runs = [run(set_priority("urgent", at=MINUTE), id="later"), run(set_priority("high", at=0), id="earlier")]
    assert verdicts(audit_export(tmp_path, runs, TOOLS, [ticket("urgent")])) == [FINE, SUPERSEDED]
    assert verdicts(audit_export(tmp_path, runs, TOOLS, [ticket("high")])) == [LOST, FINE]


def test_a_write_past_the_horizon_leaves_a_difference_unknown(tmp_path):
    tools = {"set": TOOLS["set"] | {"within": "30s"}}
    source = {"updated_at": "updated", "timezone": "UTC"}
    for updated, verdict in (DAY, "unknown unknown escalate UNKNOWN_OUTCOME"), (SECOND, LOST):
        rows = [ticket(updated=stamp(updated))]
        assert verdicts(audit_export(tmp_path, [run(set_priority("high", at=0))], tools, rows, source=source)) == [
            verdict
        ]


def test_a_created_record_that_a_later_action_changed_undid_or_deleted_is_superseded(tmp_path):
    for later, after in [
        (set_priority("high"), [ticket("high")]),
        (call("cancel", {"id": 1}), [ticket(status="cancelled")]),
    ]:
        assert judged(tmp_path, [open_ticket(), later], after, []) == [SUPERSEDED, FINE]
    assert judged(tmp_path, [open_ticket(), call("delete", {"id": 1})], [], [])[0] == SUPERSEDED


def test_a_created_record_that_nobody_asked_to_undo_is_removed(tmp_path):
    assert judged(tmp_path, [open_ticket()], [ticket(status="cancelled")], []) == [
        "violated high escalate REMOVED_EFFECT"
    ]


def test_a_duplicate_that_the_same_run_cancelled_is_no_duplicate(tmp_path):
    steps = [open_ticket(1), open_ticket(2), call("cancel", {"id": 2})]
    assert judged(tmp_path, steps, [ticket(), ticket(id=2, status="cancelled")], []) == [FINE, FINE]


def test_a_deletion_needs_a_sign_that_the_record_existed(tmp_path):
    steps, other = [call("delete", {"id": 1})], ticket(id=2)
    assert judged(tmp_path, steps, [other], [ticket(), other]) == [FINE]
    assert judged(tmp_path, steps, [ticket()], [ticket()]) == [LOST]
    assert judged(tmp_path, steps, [other], [other]) == ["unknown unknown escalate UNKNOWN_OUTCOME"]


def test_a_deletion_is_satisfied_when_the_record_is_marked_removed(tmp_path):
    void = {"void": {"deletes": "refunds", "where": {"id": "$args.id"}, "within": "30s"}}
    runs = [run(refund(), call("void", {"id": 1}, at=10 * SECOND))]
    result = audit_refunds(tmp_path, runs, [row(voided_at=stamp(10_100))], tools=void)
    assert verdicts(result) == [SUPERSEDED, FINE]


def test_an_update_of_a_record_that_a_later_action_deleted_is_superseded(tmp_path):
    steps = [set_priority("high"), call("delete", {"id": 1})]
    assert judged(tmp_path, steps, [ticket(id=2)], [ticket(), ticket(id=2)]) == [SUPERSEDED, FINE]


def escalation(kind):
    note = {"creates": "items", "where": {"owner": "$args.to"}, "expect": {"status": "note"}}
    return {"escalate": {kind: [TOOLS["set"], note], "claims": {"success": "Done"}}}


def test_all_of_names_the_part_that_is_missing(tmp_path):
    runs = [run(call("escalate", {"id": 1, "priority": "high", "to": "lead"}), says("Done."))]
    note = ticket(id=2, owner="lead", status="note")
    assert verdicts(audit_export(tmp_path, runs, escalation("all_of"), [ticket("high"), note], [ticket()])) == [FINE]
    half = audit_export(tmp_path, runs, escalation("all_of"), [ticket("high")], [ticket()])
    assert verdicts(half) == [LOST]
    assert "items has no new record with owner lead" in half.actions.why[0]
    assert "PART_VIOLATED" in half.actions.codes[0]


def test_any_of_holds_on_one_part(tmp_path):
    runs = [run(call("escalate", {"id": 1, "priority": "high", "to": "lead"}))]
    assert verdicts(audit_export(tmp_path, runs, escalation("any_of"), [ticket("high")], [ticket()])) == [FINE]
    assert verdicts(audit_export(tmp_path, runs, escalation("any_of"), [ticket()], [ticket()])) == [LOST]
