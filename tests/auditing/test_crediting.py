"""One record serves one action, across the whole audit."""

import random

import pytest

from consequa_x.results import auditing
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
    stamp,
    verdicts,
)

FINE = "satisfied none do_not_retry"
ADD = {"add": {"creates": "items", "where": {"list": "$args.list"}, "expect": {"text": "$args.text"}}}


def test_a_match_by_values_goes_to_the_call_that_succeeded(tmp_path):
    runs = [run(refund(TIMED_OUT), id="timed out"), run(refund(at=50), id="succeeded")]
    result = audit_refunds(tmp_path, runs, [row()], UNLINKED_REFUND)
    assert verdicts(result) == ["violated none escalate", FINE]


def test_a_tie_that_leaves_too_few_records_is_unknown(tmp_path):
    runs = [run(refund(), id="one"), run(refund(at=50), id="two")]
    assert (
        verdicts(audit_refunds(tmp_path, runs, [row()], UNLINKED_REFUND)) == ["unknown high escalate SHARED_EFFECT"] * 2
    )


def test_a_spare_record_is_blamed_on_the_action_that_called_twice(tmp_path):
    runs = [run(refund(), id="once"), run(refund(TIMED_OUT, at=50), refund(at=SECOND), id="twice")]
    result = audit_refunds(tmp_path, runs, [row(), row(at=150), row(at=1100)], UNLINKED_REFUND)
    assert verdicts(result) == [FINE, "violated high escalate DUPLICATE_EFFECT"]


def test_a_link_by_run_id_does_not_accuse_the_runs_other_records(tmp_path):
    tool = REFUND | {"link": {"idempotency_key": "$run.id"}}
    steps = (
        refund(),
        refund(order_id="B2", at=SECOND),
        refund("Error: no such order", order_id="C3", key="k3", at=2 * SECOND),
    )
    rows = [row(idempotency_key="run"), row(at=1100, order_id="B2", idempotency_key="run")]
    result = audit_refunds(tmp_path, [run(*steps)], rows, tool)
    assert verdicts(result) == [FINE, FINE, "violated none retry_permitted"]


def test_without_before_or_times_a_match_is_unknown_and_says_what_to_add(tmp_path):
    runs, rows = [run(call("add", {"list": "a", "text": "milk"}))], [{"id": 1, "list": "a", "text": "milk"}]
    result = audit_export(tmp_path, runs, ADD, rows)
    assert verdicts(result) == ["unknown unknown escalate UNKNOWN_OUTCOME"]
    assert "`before`" in result.actions.why[0]
    assert verdicts(audit_export(tmp_path, runs, ADD, rows, before=[])) == [FINE]
    assert verdicts(audit_export(tmp_path, runs, ADD, rows, before=rows))[0].startswith("violated high escalate")


def test_the_agents_new_records_that_no_action_accounts_for_are_unexplained(tmp_path):
    rows = [
        row(),
        row(order_id="stray", idempotency_key=None),
        row(order_id="by a clerk", created_by="clerk", idempotency_key=None),
        row(order_id="last week", at=-7 * DAY, idempotency_key=None),
        row(order_id="next week", at=7 * DAY, idempotency_key=None),
    ]
    unexplained = audit_refunds(tmp_path, [run(refund())], rows).unexplained
    assert unexplained[["source", "record_id", "order_id"]].to_numpy().tolist() == [["refunds", "2", "stray"]]


def test_an_export_that_is_older_than_the_call_settles_nothing(tmp_path):
    runs = [run(call("add", {"list": "a", "text": "milk"}, at=MINUTE))]
    result = audit_export(tmp_path, runs, ADD, [], before=[], source={"as_of": stamp(0), "timezone": "UTC"})
    assert verdicts(result) == ["unknown unknown wait UNKNOWN_OUTCOME"]


def test_times_are_read_in_the_sources_zone(tmp_path):
    rows = [row(at=3_600_000 + 100)]  # Berlin is an hour ahead in January.
    result = audit_refunds(tmp_path, [run(refund())], rows, source={"timezone": "Europe/Berlin"})
    assert verdicts(result) == [FINE]


@pytest.mark.parametrize("tool", [REFUND, UNLINKED_REFUND])
def test_many_actions_on_one_key_are_judged_on_a_few_rows_each(tmp_path, tool):
    runs = [run(refund(at=n * MINUTE, key=f"k{n}"), id=f"run {n}") for n in range(300)]
    rows = [row(at=n * MINUTE + 100, idempotency_key=f"k{n}") for n in range(300) if n != 150]
    rows.append(row(at=200 * MINUTE + 900, idempotency_key="k200"))
    result = audit_refunds(tmp_path, runs, rows, tool)
    faulty = result.actions[result.actions.state != "satisfied"]
    assert faulty[["trace_id", "advice"]].to_numpy().tolist() == [["run 150", "escalate"], ["run 200", "escalate"]]
    assert max(len(trace.observations[0].records) for trace in result.traces) < 20


def tangled_shop(seed):
    """Runs that meet on a few orders and keys, with records that are missing, doubled, astray or voided."""
    chance = random.Random(seed)
    runs, rows = [], []
    for number in range(60):
        at, steps = chance.randrange(20 * MINUTE), []
        for _ in range(chance.randint(1, 3)):
            at += chance.randrange(SECOND, 20 * SECOND)
            order, amount, key = f"O{chance.randrange(90)}", chance.choice([10, 20]), f"k{chance.randrange(900)}"
            steps.append(
                refund(chance.choice([None, None, TIMED_OUT, "Error"]), at, order_id=order, amount=amount, key=key)
            )
            for _ in range(chance.choice([0, 1, 1, 1, 2])):
                landed = order if chance.random() < 0.9 else f"O{chance.randrange(120)}"
                voided = stamp(at + MINUTE) if chance.random() < 0.1 else None
                linked = key if chance.random() < 0.6 else None
                values = {"order_id": landed, "amount": amount, "idempotency_key": linked, "voided_at": voided}
                rows.append(row(at + 100, id=len(rows) + 1, **values))
        runs.append(run(*steps, id=f"run {number}"))
    return runs, rows


@pytest.mark.parametrize("seed", range(6))
def test_the_cut_into_parts_changes_no_verdict(tmp_path, monkeypatch, seed):
    runs, rows = tangled_shop(seed)
    whole = audit_refunds(tmp_path, runs, rows)
    monkeypatch.setattr(auditing, "RUNS_PER_BATCH", 2)
    in_parts = audit_refunds(tmp_path, runs, rows)
    assert in_parts.actions.equals(whole.actions)
    assert in_parts.unexplained.equals(whole.unexplained)


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_runs_changes_no_verdict_and_every_receipt_can_be_checked_again(tmp_path, seed):
    runs, rows = tangled_shop(seed)
    forward, backward = (audit_refunds(tmp_path, order, rows) for order in (runs, runs[::-1]))
    columns = ["trace_id", "action_id", "state", "codes", "advice", "why"]
    assert sorted(map(tuple, forward.actions[columns].to_numpy())) == sorted(
        map(tuple, backward.actions[columns].to_numpy())
    )
    for trace in forward.traces:
        assert [Rechecker(trace).again(receipt) for receipt in trace.verifications] == list(trace.verifications)
