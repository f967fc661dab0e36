"""The audit, which sees only logs and tables, finds what really happened in the generated shop."""

import pytest

import consequa_x as cx
from consequa_x.demo.shop import write_shop

FINDINGS = {
    "retry_under_a_new_key": {("violated", "DUPLICATE_EFFECT", "escalate")},
    "false_success": {("violated", "RESPONSE_EFFECT_DIVERGENCE", "escalate")},
    "resolution_dropped": {("violated", "RESPONSE_EFFECT_DIVERGENCE", "escalate")},
    "hold_not_released": {("violated", "RESPONSE_EFFECT_DIVERGENCE", "escalate")},
    "timeout_after_commit": {("satisfied", "ASSESSMENT_DIVERGENCE", "do_not_retry")},
    "claim_without_a_call": {("unverified", "UNBACKED_CLAIM", "wait")},
    "partial_refund": {("violated", "PARTIAL_EFFECT", "escalate")},
    "wrong_order": {("violated", "WRONG_TARGET", "escalate")},
    "late_refund": {("violated", "LATE_EFFECT", "do_not_retry")},
    "voided_at_once": {("violated", "REMOVED_EFFECT", "escalate")},
    "voided_days_later": {("satisfied", "UNDONE_LATER", "do_not_retry")},
    "clerk_stepped_in": {("satisfied", "EXTERNAL_ACTOR_EFFECT", "do_not_retry")},
    "amount_redacted": {("unknown", "UNKNOWN_OUTCOME", "escalate")},
    "ticket_reopened_later": {("unknown", "UNKNOWN_OUTCOME", "escalate")},
    "whole_run_repeated": {("satisfied", "REPEATED_EFFECT", "do_not_retry")},
}


@pytest.mark.parametrize("seed", [0, 1])
def test_every_fault_is_found_and_nothing_else_is_flagged(tmp_path, seed):
    truth = write_shop(tmp_path, seed)
    result = cx.audit(tmp_path / "logs", tmp_path / "contracts.yaml")
    actions = result.actions.assign(way=result.actions.trace_id.map(truth))
    found = actions[actions.severity != "none"].groupby("way")
    assert {way: set(zip(rows.state, rows.cause, rows.advice, strict=True)) for way, rows in found} == FINDINGS
    assert set(truth.values()) - set(actions.way) == {"refund_outside_the_logs"}
    assert len(result.unexplained) == 1
    assert result.labels and "prompt_version" in result.labels
