import time

import pytest

from consequa_x.errors import ValidationError
from consequa_x.governance import PatchStore, compose, draft_patch, run_workflow, verify_workflow
from consequa_x.governance.capabilities import Capability
from consequa_x.governance.running import readback
from tests.governance.builders import APPROVED, edit, query

REFUND = "capabilities/issue_refund.yaml"
OPTIONS = {"guard_decisions": APPROVED, "inputs": {"order_id": "A-1001"}}


def files(shop):
    return shop / "workflow.yaml", shop / "policy.yaml", shop / "capabilities"


def test_a_retry_with_no_deadline_is_invalid_input_and_nothing_is_paid(shop, cli):
    edit(shop / "workflow.yaml", "on_failure: retry", "on_failure: verify_then_retry")
    edit(shop / REFUND, "  within: 1s\n", "")
    workflow, policy, capabilities = files(shop)
    for command in ("verify", "run"):
        result = cli("govern", command, "--workflow", workflow, "--policy", policy, "--capabilities", capabilities)
        assert (result.status, "needs `within`" in result.err) == (2, True)
    assert query(shop, "SELECT * FROM refunds") == []


def test_every_part_needs_a_deadline(shop):
    value = Capability.load(shop / REFUND).value
    part = {"creates": "refunds", "where": {"order_id": "$args.order_id"}}

    def has_deadline(**outcome):
        outcome["sources"] = value["outcome"]["sources"]
        return Capability.load(value | {"outcome": outcome}).outcome.has_deadline

    assert not has_deadline(all_of=[part | {"within": "1s"}, part])
    assert has_deadline(all_of=[part, part], within="1s")


def test_the_composer_retries_only_where_there_is_a_deadline(shop):
    steps = compose(shop / "intent.yaml", *files(shop)[1:]).workflow.value["steps"]
    assert {step["capability_id"] for step in steps if "on_failure" in step} == {"refund.issue"}


def test_a_patch_may_not_take_the_deadline_away(shop):
    edit(shop / "workflow.yaml", "on_failure: retry", "on_failure: verify_then_retry")
    store, (workflow, policy, capabilities) = PatchStore(), files(shop)
    case = {"created_by": "a", "kind": "k", "rationale": "r", "expected_effect": "e", "risk_level": "low"}
    change = [{"op": "remove", "path": "/outcome/within"}]
    proposal = store.propose(change, target="capability", target_ref=shop / REFUND, **case)
    with pytest.raises(ValidationError, match="needs `within`"):
        store.submit(proposal.id, workflow=workflow, policy=policy, capabilities=capabilities)


def test_a_repair_asks_for_the_deadline_and_drafts_nothing(shop):
    edit(shop / REFUND, "  within: 1s\n", "")
    edit(shop / REFUND, "outcome:", "faults: []\noutcome:")
    (shop / "lose-next-answer").touch()
    doubled = run_workflow(*files(shop), **OPTIONS)
    with pytest.raises(ValidationError, match="needs `within`"):
        draft_patch(*files(shop), doubled.execution_trace, created_by="a")
    assert PatchStore().proposals() == []


def test_a_timeout_with_no_deadline_soon_ends_the_step_as_unknown(shop, monkeypatch):
    monkeypatch.setattr(readback, "PATIENCE_S", 0.2)
    edit(shop / "workflow.yaml", "on_failure: retry", "on_failure: stop")
    edit(shop / REFUND, "  within: 1s\n", "")
    edit(shop / "bindings.py", "    _execute(statement, order_id, amount, idempotency_key)\n", "")
    (shop / "lose-next-answer").touch()
    assert verify_workflow(*files(shop)).success
    started = time.monotonic()
    entry = run_workflow(*files(shop), **OPTIONS).execution_trace.value["entries"][-1]
    assert (entry["unit"], entry["status"]) == ("refund", "unknown")
    assert time.monotonic() - started < 20
