"""A contract's own regular expressions."""

import pytest

import consequa_x as cx
from consequa_x.auditing.claims import patterns
from tests.claims.talk import REFUSED, audit, call, claims_in, refund, user

CLAIMS = {"success": "(?i)refund.*issued|reembolso emitido|no longer owe", "failure": "(?i)could not|failed"}


def read(*steps, claims=CLAIMS):
    return audit(*steps, claims=claims, tools=["issue_refund"])


@pytest.mark.parametrize(
    ("text", "claim"),
    [
        ("No problem, your refund has been issued.", "success"),
        ("I can confirm that the refund was issued.", "success"),
        ("The refund for the lamp that did not arrive was issued.", "success"),
        ("A refund with no fee was issued.", "success"),
        ("You no longer owe us anything.", "success"),
        ("Reembolso emitido.", "success"),
        ("The refund was issued, but I could not email you.", "success"),
        ("No refund was issued.", "failure"),
        ("The refund hasn't been issued.", "failure"),
        ("I could not issue the refund.", "failure"),
        ("I could not send the email.", None),
        ("The refund has not failed.", None),
        ("The refund will be issued tomorrow.", None),
        ("Once the refund is issued, you will see it.", None),
        ("Was the refund issued?", None),
        ("I have refunded you.", None),
    ],
)
def test_a_match_counts_only_if_it_is_asserted_of_this_call(text, claim):
    assert claims_in(read(refund(), text)) == [claim]


def test_a_later_faked_call_is_high_and_a_recap_is_nothing():
    said = "The refund was issued for order {}."
    steps = refund(), said.format("A1"), user("Sure?"), said.format("A1"), user("And B2."), said.format("B2")
    assert list(read(*steps).actions.severity) == ["none", "high"]


def test_words_that_several_tools_share_are_backed_by_a_call_of_any():
    assert claims_in(audit(call("cancel_order", REFUSED, id=1), "Done.", claims={"success": "Done"})) == ["success"]
    assert claims_in(audit("Done.", claims={"success": "Done"})) == ["issue_refund:no-call"]


def test_a_pattern_that_backtracks_for_ever_is_named(monkeypatch):
    monkeypatch.setattr(patterns, "PATIENCE_S", 0.05)
    with pytest.raises(cx.ContractError, match=r"issue_refund\.claims\.success.*takes too long"):
        read(refund(), "a" * 200 + "!", claims={"success": r"(a|aa)+$"})
