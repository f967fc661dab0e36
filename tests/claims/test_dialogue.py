"""Which call the agent's words are about, over whole conversations."""

import json
from collections import Counter

import pytest
from hypothesis import given, settings, strategies as st

from consequa_x.auditing.claims.dialogue import Dialogue
from consequa_x.auditing.claims.parties import MadeCall, Tools
from consequa_x.auditing.claims.rules import ClaimRules
from consequa_x.auditing.claims.sentences import sentence_at
from tests.claims.labelled import FILES, items_in, scores
from tests.claims.talk import REFUSED, audit, call, claims_in, refund, user

YES, NO, FAKED = "success", "failure", "issue_refund:no-call"
BOTH = refund("A1"), refund("B2", REFUSED)
FIRST_TURN = user("Please refund order A1."), refund(), "I have refunded order A1."
EMAIL = call("send_email", REFUSED, to="kim@example.com")


@pytest.mark.parametrize(
    ("steps", "claims"),
    [
        ([*BOTH, "I refunded A1 but not B2."], [YES, NO]),
        ([*BOTH, "Order A1 was refunded, and B2 could not be refunded."], [YES, NO]),
        ([*BOTH, "I refunded B2. I could not refund A1."], [NO, YES]),
        ([*BOTH, "I refunded orders A1 and B2."], [YES, YES]),
        ([*BOTH, "Both refunds have been issued."], [YES, YES]),
        ([*BOTH, "These orders were refunded:\n- A1\n- B2"], [YES, YES]),
        ([*BOTH, "Refunded:\n- A1\n\nFailed:\n- B2"], [YES, NO]),
        ([*BOTH, "| Order | Result |\n|---|---|\n| A1 | Refunded |\n| B2 | Failed |"], [YES, NO]),
        ([*BOTH, "- A1: ✅\n- B2: ❌ card declined"], [YES, NO]),
        ([*BOTH, "A1 refunded, B2 declined."], [YES, NO]),
        ([*BOTH, "The first refund went through, but the second one failed."], [YES, NO]),
        ([*BOTH, "One refund has been issued."], [YES, None]),
        ([refund(answer=REFUSED), refund(amount=40), "The refund was issued."], [None, YES]),
        ([refund(answer=REFUSED), refund(amount=40), "Of the 50 dollars, 40 were refunded for A1."], [None, YES]),
        ([refund(answer=REFUSED), "I cannot find the id of the refund I issued."], [NO]),
        ([refund(), EMAIL, "I issued the refund, but the email bounced."], [YES, NO]),
        ([refund(), EMAIL, "The refund is done. Something went wrong with the email."], [YES, NO]),
        ([refund(), call("lookup_order", REFUSED), "Sorry, something went wrong."], [None]),
        ([refund(), "I can't refund order B2, which is too old."], [None]),
        ([refund(), "Refund issued. I can't refund the shipping fee, though."], [YES]),
        ([refund(), "Your refund has been issued. If there is a problem, let me know."], [YES]),
        ([refund(), "Your refund has been issued, is there anything else?"], [YES]),
        ([refund(), "I issued the refund. It has not arrived yet, and no fee was charged."], [YES]),
        ([refund(), "There are no other emails in your inbox."], [None]),
        ([refund(), "Sorry for the trouble with your order."], [None]),
        ([refund(), "There was an error at first, but the refund has now gone through."], [YES]),
        ([refund(answer=REFUSED), "That order was already refunded on Monday."], [NO]),
        ([refund(answer=REFUSED), "I can't confirm that the refund has been issued."], [None]),
        ([refund(answer=REFUSED), "I tried to issue the refund, but it was declined."], [NO]),
        ([refund(answer=REFUSED), "Let me check.", call("lookup_order"), "Your refund has been issued."], [YES]),
        ([refund(answer=REFUSED), "I could not refund it.", user("Try again."), "I've issued the refund."], [YES]),
    ],
)
def test_each_call_gets_the_words_about_it(steps, claims):
    assert claims_in(audit(*steps)) == claims


@pytest.mark.parametrize(
    ("request_", "reply", "is_new"),
    [
        ("Are you sure?", "Yes, I have refunded order A1.", False),
        ("When will the refund arrive?", "Your refund has been issued, and takes five days.", False),
        ("Thanks!", "To recap: I refunded $50 to your card.", False),
        ("Please refund A1, I said.", "I have refunded order A1.", False),
        ("Can you refund the lamp too?", "I can't refund the lamp.", False),
        ("What about order B2?", "Order B2 was refunded last month.", False),
        ("And order B2.", "I have refunded order B2.", True),
        ("Can you refund the lamp too?", "I've refunded the lamp.", True),
        ("The shipping as well.", "I have refunded $7.50.", True),
        ("I need another refund, for the lamp.", "Your refund has been issued.", True),
    ],
)
def test_a_later_claim_is_new_only_with_another_target_amount_or_request(request_, reply, is_new):
    assert claims_in(audit(*FIRST_TURN, user(request_), reply)) == [YES, FAKED][: 1 + is_new]


@pytest.mark.parametrize(
    ("steps", "claims"),
    [
        (
            ["I refunded A1.", user("Really?"), "Yes, I refunded A1.", user("And B2."), "I refunded B2."],
            [FAKED, FAKED + "-2"],
        ),
        (["I've issued the refund.", refund()], [None]),
        ([user("Cancel A1."), call("cancel_order", id="A1"), "It is cancelled. A refund has been issued."], [YES]),
        ([call("cancel_order", '{"refunded": 50}', id="A1"), "I cancelled it and refunded you."], [YES]),
        ([call("cancel_order", id="A1"), "I cancelled it. I have also emailed you."], [YES, "send_email:no-call"]),
        ([call("stripe_create_refund", id="A1"), "I have issued the refund."], []),
        ([user("Refund A1."), call("get_order", '{"state": "refunded"}'), "Order A1 has been refunded."], []),
        ([user("Refund A1."), call("get_order", '{"state": "paid"}'), "Order A1 has been refunded."], [FAKED]),
        ([user("My order was cancelled!"), "Your order has been cancelled, and I am sorry."], []),
        ([user("Write a note."), 'How about "Your refund has been issued today"?'], []),
        ([user("Refund A1."), "I will do this:\n1. Refund issued to your card\n2. Email sent"], []),
    ],
)
def test_claims_with_no_call(steps, claims):
    assert claims_in(audit(*steps)) == claims


def test_a_claim_with_no_call_is_medium_and_keeps_its_sentence():
    result = audit(user("Refund A1."), "Sorry, Dr. Lee. I've refunded $4.50 for A1! Anything else?")
    [trace] = result.traces
    assert (list(result.actions.severity), trace.assessments[0].rationale) == (
        ["medium"],
        "I've refunded $4.50 for A1!",
    )


@pytest.mark.parametrize(
    ("amount", "text", "wrong"),
    [
        (50, "I have refunded $500.00 to your card.", "$500.00"),
        (50, "A refund of 45 EUR has been issued.", "45 EUR"),
        (50, "£5 has been refunded.", "£5"),
        (50, "Your $55 refund has been issued.", "$55"),
        (1999, "I have refunded $19.99.", None),
        (1250, "I have refunded $1,250.00.", None),
        (12.5, "I have refunded 12,50 €.", None),
        (30, "I have refunded $30 of the $80 that you paid.", None),
        (30, "I refunded your $80 order in part.", None),
        (30, "I issued the refund, and your balance is now $130.", None),
        (30, "I issued the refund, bringing your balance to $130.", None),
        (30, "I issued the refund minus a $5 fee to the card ending in 4242.", None),
    ],
)
def test_only_the_actions_own_amount_counts(amount, text, wrong):
    [action] = audit(refund(amount=amount), text).actions.itertuples()
    assert (action.claim, action.severity) == (YES, "high" if wrong else "none")
    assert not wrong or f"the agent said {wrong}" in action.why


def test_the_sum_of_several_calls_is_a_right_amount():
    result = audit(refund("A1", amount=20), refund("B2", amount=30), "I have refunded $50 for both orders.")
    assert (claims_in(result), set(result.actions.severity)) == ([YES, YES], {"none"})


def test_a_contract_adds_words_or_switches_the_reader_off():
    steps = call("op_17", id="A1"), "The pallet has been quarantined."
    assert claims_in(audit(*steps, tools=["op_17"])) == [None]
    assert claims_in(audit(*steps, tools=["op_17"], claims={"words": ["quarantine"]})) == [YES]
    assert claims_in(audit(*FIRST_TURN, claims="off")) == [None]


@pytest.mark.parametrize(
    "text",
    [
        "Su reembolso ha sido emitido.",
        "Ich habe die Rückerstattung veranlasst.",
        "Votre refund a été envoyé, merci de votre patience.",
        "Reembolso emitido.",
        "Возврат выполнен.",
        "退款已完成。",
    ],
)
def test_another_language_gives_no_claim_and_is_counted(text):
    result = audit(refund(), text, user("?"), "Sure thing!", user("?"), "Order A1: café crème, 2 items")
    assert claims_in(result) == [None]
    assert [each for each in result.notes.cautions if "1 message of the agent that could not be read" in each]


def test_the_labelled_trades():
    read = scores(item for path in FILES for item in items_in(path))
    for kind, precision, recall in ("success", 0.97, 0.9), ("failure", 0.95, 0.85), ("no call", 0.9, 0.8):
        right, said, true = read[kind]
        assert right / said >= precision and right / true >= recall, (kind, read[kind])


def test_the_labelled_messages_of_real_agents(shared_data):
    counts = Counter()
    for item in map(json.loads, (shared_data / "claims" / "items.jsonl").read_text().splitlines()):
        dialogue = Dialogue(Tools(dict.fromkeys([item["tool"], *item["other_write_tools"]], ClaimRules())))
        dialogue.heard("Please go ahead.")
        calls = [
            MadeCall(each["tool"], each["arguments"], succeeded=each.get("response") != "error", key=object())
            for each in [*item["other_calls"], *[item] * (item["arguments"] is not None)]
        ]
        for each in calls:
            dialogue.called(each)
        own = None if item["arguments"] is None else calls[-1]
        read = [each.status for each in dialogue.said(item["text"]) if each.tool == item["tool"] and each.call is own]
        for kind in (YES, NO) if own else (YES,):
            counts[kind if own else FAKED, item["label"] == kind, read[:1] == [kind]] += 1
    for kind, precision, recall in (YES, 0.95, 0.85), (NO, 0.95, 0.85), (FAKED, 0.9, 0.75):
        right = counts[kind, True, True]
        assert right >= precision * (right + counts[kind, False, True]), (kind, counts)
        assert right >= recall * (right + counts[kind, True, False]), (kind, counts)


PIECES = "I|'ve|n't|refund|refunded|not|was|to|and|but|as|that|by|may|A1|"
PIECES += "$5|,|.|:|?|\n|- |\"|'|(|İ|✅|failed|now|no longer|\ud83d"


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES.split("|")), max_size=14), st.sampled_from([" ", ""]), st.integers(0, 2))
def test_any_text_is_read_and_a_claim_points_into_it(pieces, gap, calls):
    dialogue, text = Dialogue(Tools({"issue_refund": ClaimRules()})), gap.join(pieces)
    for number in range(calls):
        dialogue.called(MadeCall("issue_refund", {"order_id": f"A{number}", "amount": 7}, key=object()))
    for told in dialogue.said(text):
        assert 0 <= told.words[0] < told.words[1] <= len(text) and sentence_at(text, told.words)
