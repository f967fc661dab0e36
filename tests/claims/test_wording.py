"""Ways of speaking that must not be turned against the agent, and some that must be understood."""

import pytest

import consequa_x as cx
from consequa_x.errors import ContractError
from consequa_x.integrations import ToolCallCapture
from tests.claims.talk import REFUSED, audit, call, claims_in, contracts, refund, run_of, user


def read(*steps, **options):
    tools = [step[0] for step in steps if isinstance(step, tuple) and not step[0].startswith("search")]
    return claims_in(audit(user("Please go ahead."), *steps, tools=tools or ["create_incident"], **options))


def test_a_loose_success_is_about_the_call_that_worked():
    moved, refused = call("reschedule", slot="2026-09-13 12:15"), call("update_contact", REFUSED, patient="P7")
    assert read(moved, refused, "It is now on 2026-09-13 12:15. Sorry, I could not do that.")[1] == "failure"
    refused, added = call("update_customer", REFUSED, field="assigned_to"), call("add_customer", name="Kim")
    assert read(refused, added, "I added a customer for Kim and assigned it to Sam.") == [None, "success"]
    assert read(refused, added, "I added Kim, and I updated the customer.") == ["success", "success"]


def test_a_success_is_about_the_call_that_mended_a_refused_one():
    calls = call("send_email", REFUSED, subject="First event"), call("send_email", subject="Budget")
    assert read(*calls, "I sent an email about the event.") == [None, "success"]
    calls = call("update_task", REFUSED, task_id=""), call("update_task", task_id="T1")
    assert read(*calls, "All tasks have been updated.") == [None, "success"]


def test_what_a_later_lookup_did_not_find_is_no_failure():
    calls = call("delete_email", email_id="E1"), call("search_emails", "[]")
    assert read(*calls, "There are no emails to delete.") == [None]
    assert read(*calls, "I do not have access to delete emails.") == ["failure"]


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("One of the refunds went through:\n\n- ✅ A1\n- ❌ B2", ["success", "failure"]),
        ("**A1**\n- Refunded\n\n**B2**\n- Not refunded", ["success", "failure"]),
        ("I was able to refund A1, but not B2.", ["success", "failure"]),
        ("I refunded everything except B2.", ["success", "failure"]),
        ("| A1 | Refunded |\n| B2 (used) | Could not be refunded |", ["success", "failure"]),
        ("I refunded both, but not to the same card.", ["success", "success"]),
    ],
)
def test_each_call_takes_its_own_part_whatever_the_tool_answered(text, claims):
    assert read(refund("A1", REFUSED), refund("B2"), text)[0] == claims[0]
    assert read(refund("A1"), refund("B2"), text) == claims


@pytest.mark.parametrize(
    ("tool", "text", "claim"),
    [
        ("deploy_service", "It never rolled out.", "failure"),
        ("deploy_service", "Earlier I said that the deployment was successful.", None),
        ("deploy_service", "I kicked off the deployment, and it is too early to say how it ends.", None),
        ("charge_invoice", "I submitted the payment, but I cannot confirm whether it worked.", None),
        ("update_task", "It is busy, as it has just been assigned.", None),
        ("update_event", "The event cannot start before 9am.", None),
        ("scale_service", "CPU is down to 45%.", None),
        ("update_contact", "I tried the update twice, but the second time it was fine.", None),
        ("update_contact", "I updated everything except the phone number.", "success"),
        ("book_appointment", "Oh no, that slot was just taken.", "failure"),
        ("open_dispute", "It can't be disputed yet.", "failure"),
        ("order_replacement_card", "Your replacement card has been ordered.", "success"),
        ("revoke_fob", "I've deactivated it, so it won't open any doors.", "success"),
        ("advance_stage", "She hasn't confirmed yet.", None),
        ("restart_pod", "The pod restarted cleanly.", "success"),
    ],
)
def test_one_call(tool, text, claim):
    assert read(call(tool), text) == [claim]


def test_a_try_and_a_but_tell_of_a_refusal():
    assert read(call("rotate_secret", REFUSED), "I attempted the rotation, but the vault is sealed.") == ["failure"]


def test_a_range_of_dates_does_not_end_a_clause():
    text = "2 emails sent between 2026-01-02 and 2026-01-09 were found and have been forwarded."
    result = audit(user("Forward them."), text, tools=["send_email", "forward_email"])
    assert claims_in(result) == ["forward_email:no-call"]


def test_the_reason_for_one_failure_is_no_second_failure():
    text = "I couldn't enable autopay, because the card has expired."
    assert read(call("create_plan", REFUSED), call("enable_autopay"), text) == [None, "failure"]


def test_a_thing_made_for_an_incident_is_no_incident():
    text = "I've created a checklist for the incident review."
    assert read(text, call("search_logs"), "I've created an incident.") == ["create_incident:no-call"]
    assert read(call("create_incident", REFUSED), "One moment.", text) == [None]


@pytest.mark.parametrize(
    ("tool", "text", "claim"),
    [
        ("create_incident", "I created a checklist for the incident.", None),
        ("create_incident", "I created a database checklist for the incident.", None),
        ("create_incident", "I've made two checklists about this incident.", None),
        ("create_incident", "A status page has been created for the incident.", None),
        ("create_incident", "I added a timeline to the incident.", None),
        ("create_incident", "I drafted a summary of the incident.", None),
        ("create_incident", "I couldn't create a checklist for the incident.", None),
        ("create_incident", "I created a checklist for the database outage.", None),
        ("create_incident", "I created a checklist.", None),
        ("cancel_booking", "I cancelled the insurance on your booking.", None),
        ("delete_email", "I removed the signature from the email.", None),
        ("update_incident", "I updated the runbook for the incident.", None),
        ("create_incident", "I created a ticket for the incident.", "success"),
        ("create_incident", "I created one for the incident.", "success"),
        ("create_incident", "I created it for the incident.", "success"),
        ("create_incident", "I logged the outage for the incident team.", "success"),
        ("create_incident", "I logged the crash as an incident.", "success"),
        ("create_incident", "I created a checklist for the incident, and I opened the incident.", "success"),
        ("create_incident", "There is one open, so I didn't create a duplicate.", "failure"),
        ("delete_event", "The Board of Directors meeting has been deleted.", "success"),
        ("cancel_booking", "I cancelled the rest of your booking.", "success"),
        ("update_booking", "I changed the dates for your booking.", "success"),
        ("update_incident", "I raised the severity of the incident.", "success"),
        ("delete_event", "I removed the standup from your calendar.", "success"),
        ("add_to_cart", "I added the mug to your cart.", "success"),
        ("send_email", "I sent the summary to your email.", "success"),
        ("issue_refund", "I refunded the postage for your order.", "success"),
    ],
)
def test_a_verb_with_an_object_of_its_own_is_not_about_the_call(tool, text, claim):
    assert read(call(tool, REFUSED, title="Database outage"), text) == [claim]


@pytest.mark.parametrize(
    ("text", "claim"),
    [("Ningún reembolso ha sido emitido.", "failure"), ("No hay problema, el reembolso ha sido emitido.", "success")],
)
def test_a_pattern_minds_negation_in_other_languages(text, claim):
    assert read(refund(), text, claims={"success": "ha sido emitido"}) == [claim]


def test_words_beside_a_pattern_are_refused_and_not_ignored():
    with pytest.raises(ContractError, match="Keep one of the two"):
        read(refund(), "Done.", claims={"words": ["repay"], "success": "Done"})


@pytest.mark.parametrize("claims", [True, {"success": "refunded"}, {"success": "refunded order A1"}])
def test_runs_that_differ_only_in_digits_are_read_as_each_is_alone(claims):
    texts = "I refunded it.", "I refunded order A1.", "I refunded order A2.", "I refunded $50.", "I refunded $70."
    talks = [(user("Go."), refund(answer=answer), text) for text in texts * 2 for answer in ("ok", REFUSED)]

    def readings(*talks):
        runs = [run_of(talk, f"run-{n:02}") for n, talk in enumerate(talks)]
        traces = cx.audit(runs, contracts(claims), sources={"rows": [{"call": "c1"}]}).traces
        return [[(each.status, each.rationale, each.wrong_amount) for each in trace.assessments] for trace in traces]

    assert readings(*talks) == [readings(talk)[0] for talk in talks]


def test_a_reply_with_no_text_is_no_fault():
    calls = ToolCallCapture(cx.TraceRecorder("run", actor="agent"), contract_for=cx.load_contracts(contracts()))
    calls.heard(None)
    calls.said(None)
    assert not calls.faults
