"""An audit's folder or traces stand in for the logs, and their claims stay as they were read."""

import pytest

import consequa_x as cx
from tests.claims.talk import audit, contracts, refund, user


def findings(result):
    assessments = (each for trace in result.traces for each in trace.assessments)
    claims = [(each.rationale, each.inferred, each.wrong_amount) for each in assessments]
    return claims, result.actions[["action_id", "codes", "severity"]].values.tolist()


def spanish(questions):
    return ["success" if each.tool == "cancel_order" and "anulado" in each.text else None for each in questions]


@pytest.mark.parametrize(
    ("last_words", "reader", "severities"),
    [("Sure. I've cancelled order B2.", None, ["high", "medium"]), ("Pedido anulado.", spanish, ["none", "medium"])],
)
def test_claims_keep_their_sentence_amount_and_severity(last_words, reader, severities, tmp_path):
    steps = user("Refund A1."), refund(), "Hello. I refunded $70.", user("Cancel B2."), last_words
    first = latest = audit(*steps, claim_reader=reader)
    assert list(first.actions.severity) == severities
    sources = {"rows": [{"call": "c-1"}, {"call": "c1"}]}
    assert findings(cx.audit(list(first.traces), contracts(), sources=sources)) == findings(first)
    for name in "once", "twice":
        latest.save(tmp_path / name)
        latest = cx.audit(tmp_path / name, contracts(), sources=sources)
        assert findings(latest) == findings(first)
