import json
import sys

import pytest
from jsonschema import Draft202012Validator

from consequa_x.errors import ConsequaError, MissingExtraError, ValidationError
from consequa_x.governance import Network, Policy, Workflow, load_catalog, verify_workflow
from consequa_x.governance.artifacts import schema_of
from consequa_x.support.text import suggestion
from tests.governance.builders import capability, edit, payout, policy, saved, workflow


def test_the_schema_is_a_valid_one():
    Draft202012Validator.check_schema(schema_of("policy"))


REFUND = "capabilities/issue_refund.yaml"


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (
            "policy.yaml",
            "refund.count > 1",
            "refund.cuont > 1",
            r"line 8 .*'refund.cuont' is not a key.*'refund.count'",
        ),
        ("policy.yaml", "refund.count > 1", "false && refnd.count > 1", "'refnd.count' is not a key"),
        ("policy.yaml", "refund.count > 1", "refund.count == true", "no matching overload"),
        ("policy.yaml", "refund.count > 1", "refund.count", "is not true or false"),
        ("policy.yaml", "refund.count > 1", "1 / refund.count > 1", "has no answer when the state is"),
        ("policy.yaml", '"refund.count > 1"', "! order.checked", "line 8: YAML drops a leading `!`"),
        ("policy.yaml", "invariants:", "invariant:", "unknown key 'invariant'. Did you mean 'invariants'"),
        ("policy.yaml", "type: never", "type: nevr", r"invariants\.\d\.type"),
        ("policy.yaml", "id: one-refund", "id: ticket-ends", "'ticket-ends' is used twice"),
        ("policy.yaml", "for: refund.issue", "for: refund.isue", "Did you mean 'refund.issue'"),
        ("policy.yaml", "within: 1h", "within: 1", "a duration with its unit"),
        (REFUND, "{refund.count:", "{refund.cont:", "line 11 .*Did you mean 'refund.count'"),
        (REFUND, "from_event: refund.issued", "from_event: refund.done", "not in event_types"),
        (REFUND, "type: integer, add: 1", "type: boolean, value: true", "is of type integer"),
        (REFUND, "creates: refunds", "creates: refund", "line 15 .*there is no source 'refund'"),
        (REFUND, "table: refunds", "tabel: refunds", "line 24 .*unknown key 'tabel'"),
        (REFUND, "  sources:", "  source:", "line 14: an `outcome` needs `sources`"),
        (REFUND, "outcome:", "faults: [timeout]\noutcome:", "a fault is error, timeout_before_commit or"),
        ("capabilities/close_ticket.yaml", "requires: refund.count", "requires: refunds.count", "line 4 .*not a key"),
        ("workflow.yaml", "on_failure: retry", "on_failure: again", r"steps\.1\.on_failure"),
        ("workflow.yaml", "step_id: close", "step_id: check", "'check' is used twice"),
        ("workflow.yaml", "id: ticket.close", "id: ticket.shut", "was not supplied. Did you mean 'ticket.close'"),
        (
            "workflow.yaml",
            "steps:",
            "transitions: [{from: check, to: close, condition: ok}]\nsteps:",
            "'ok' is not a key",
        ),
    ],
)
def test_a_slip_is_an_error_that_names_its_place(shop, file, old, new, message):
    edit(shop / file, old, new)
    with pytest.raises(ConsequaError, match=message) as raised:
        verify_workflow(shop / "workflow.yaml", shop / "policy.yaml", shop / "capabilities")
    assert str(raised.value).startswith(str(shop / file))


def test_names_that_are_merely_unused_are_no_slips():
    rules, capabilities = payout()
    mail = capability("mail", {"customer.told": True})
    result = verify_workflow(workflow("check", "pay", "mail"), rules, [*capabilities[:2], mail])
    assert result.notes == ("The policy does not declare, and so cannot restrict: customer.told.",)


@pytest.mark.parametrize("name", ["money.snet", "Money.Sent", "money_sent", "mony.sent", "moneysent", "money.send"])
def test_a_slip_of_the_hand_is_known(name):
    assert suggestion(name, ["claim.paid", "money.sent"], only_slips=True) == " Did you mean 'money.sent'?"


def test_a_relative_is_not_a_slip():
    known = ["step1.done", "a.done", "result.validated"]
    assert [suggestion(name, known, only_slips=True) for name in ("step2.done", "b.done", "result.unvalidated")] == [
        ""
    ] * 3


def test_keys_of_every_type_start_blank_and_can_be_set():
    kinds = {"n": "number", "s": "string", "l": "array", "m": "object"}
    setting = capability("set", {"n": 101, "s": "paid", "l": ["a"], "m": {"value": {"k": 1}}})
    rules = policy(
        {key: {"type": kind} for key, kind in kinds.items()}, ["n > 100 && s == 'paid' && 'a' in l && m.k == 1"]
    )
    found = verify_workflow(workflow("set"), rules, [setting]).counterexample
    assert found.state_at_violation == {"n": 101.0, "s": "paid", "l": ["a"], "m": {"k": 1}}
    rules["invariants"][0]["type"] = "always"
    found = verify_workflow(workflow("set"), rules, [setting]).counterexample
    assert (found.steps, found.state_at_violation) == ([], {"n": 0.0, "s": "", "l": [], "m": {}})


def test_a_catalog_is_a_mapping_a_list_or_single_files(tmp_path):
    a, b = capability("a"), capability("b")
    files = saved(tmp_path, mapping={"a": a, "b": b}, listing=[a, b], a=a, b=b)
    assert [list(load_catalog(each)) for each in (files[0], files[1], files[2:], tmp_path)] == [["a", "b"]] * 4
    with pytest.raises(ValidationError, match="'a' is defined differently"):
        load_catalog([a, capability("a", risky=True)])
    with pytest.raises(ValidationError, match="not the id it is listed under"):
        load_catalog({"b": a})


def test_a_workflow_is_saved_as_it_was_and_replaces_nothing(tmp_path):
    plan = Workflow.load(workflow("no", "007", "1.0"))
    plan.save(tmp_path / "plan.yaml")
    plan.save(tmp_path / "plan.json")
    assert Workflow.load(tmp_path / "plan.yaml").value == json.loads((tmp_path / "plan.json").read_text()) == plan.value
    with pytest.raises(ValidationError, match="already exists"):
        plan.save(tmp_path / "plan.yaml")


def test_a_path_with_a_null_byte_is_an_error():
    with pytest.raises(ValidationError, match="give the path of a file"):
        Network.load(
            {
                "network_id": "n",
                "shared_policy": "\0",
                "agents": {"a": dict.fromkeys(("workflow", "policy", "capabilities"), "x")},
            }
        )


def test_a_path_that_is_too_long_is_an_error():
    with pytest.raises(ValidationError, match="cannot be read"):
        load_catalog("x" * 20_000)


def test_conditions_name_the_extra_that_they_need(monkeypatch):
    monkeypatch.setitem(sys.modules, "cel_expr_python", None)
    with pytest.raises(MissingExtraError, match="'governance' extra"):
        Policy.load(policy("a"))
