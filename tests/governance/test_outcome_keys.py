"""A governed step's outcome takes the keys of a contracts file."""

import pytest

from consequa_x.governance import run_workflow
from tests.governance.builders import APPROVED, edit, query

REFUND = "capabilities/issue_refund.yaml"


def refund_step(shop):
    edit(shop / "workflow.yaml", "on_failure: retry", "on_failure: verify_then_retry")
    files = shop / "workflow.yaml", shop / "policy.yaml", shop / "capabilities"
    return run_workflow(*files, guard_decisions=APPROVED, inputs={"order_id": "A-1001"})


def test_a_call_that_its_outcome_is_not_about_goes_by_its_answer(shop):
    edit(shop / REFUND, "  creates: refunds\n", '  when: "$args.amount > `1000000`"\n  creates: refunds\n')
    run = refund_step(shop)
    assert run.status == "satisfied"
    assert "refund.issue" not in [action.name for action in run.trace.actions]


@pytest.mark.parametrize(
    ("orders", "status"), [("[args.order_id]", "satisfied"), ("[args.order_id, 'B-2']", "violated")]
)
def test_a_step_that_does_a_part_of_its_list_fails_and_is_not_retried(shop, orders, status):
    edit(
        shop / REFUND,
        "  where: {order_id: $args.order_id}\n",
        f'  for_each: "${orders}"\n  where: {{order_id: $item}}\n',
    )
    assert refund_step(shop).status == status
    assert len(query(shop, "SELECT * FROM refunds")) == 1
