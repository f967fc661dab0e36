from consequa_x.views.report import render_report
from tests.records.samples import save
from tests.views.samples import order, words_in


def held(result):
    return order({"sku": "A"}, {"sku": "B"}, result=result)


def test_a_finding_quotes_the_answer_only_with_details():
    trace = held({"lines": ["x"] * 900, "note": "Held in queue Q7731"})
    assert "Q7731" in words_in(render_report(trace, include_details=True))
    assert "Q7731" not in render_report(trace)
    assert "Q7731" not in render_report(trace, include_details=True, redact=["note"])


def test_explain_quotes_the_answer(cli, tmp_path):
    out = cli("explain", save(tmp_path / "t.json", held("Held in\x1b queue Q7731")), "--format", "text").out
    assert "  Answer    success: Held in\\x1b queue Q7731\n" in out
