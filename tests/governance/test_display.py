import re
import runpy
import sys
from html import unescape

import pytest

from consequa_x.cli.notebook import NOTEBOOKS
from consequa_x.governance import PatchStore, compose, run_workflow, verify_workflow
from consequa_x.governance.display.cells import notebook_blocks
from tests.governance.builders import capability, intent, payout, policy, saved, step, workflow


def text_of(html):
    return unescape(" ".join(re.sub(r"<style>.*?</style>|<[^>]*>", " ", html).split()))


@pytest.fixture
def notebook(monkeypatch):
    def shown(*arguments):
        monkeypatch.setattr(sys, "argv", ["governance.py", *map(str, arguments)])
        outputs, _ = runpy.run_path(str(NOTEBOOKS / "governance.py"))["app"].run()
        return text_of("".join(getattr(each, "text", "") for each in outputs)).partition("Open other files ")[2]

    return shown


def test_the_notebook_walks_the_loop_and_shows_the_same_when_the_extra_is_missing(notebook, monkeypatch):
    live = notebook()
    for words in ("order.check → refund.issue", "timeout after commit", "DUPLICATE_EFFECT", "APPLIED", "Satisfied."):
        assert words in live
    monkeypatch.setitem(sys.modules, "cel_expr_python", None)
    notice, _, stored = notebook().partition("1. Compose")
    assert "needs the 'governance' extra" in notice
    # If this fails after a change of wording, renew the stored results: python research/governance.py
    ids = re.compile(r"(run|patch)-[\w-]+|\b[0-9a-f]{8}\b")
    assert ids.sub("", f"1. Compose{stored}") == ids.sub("", live)


def test_the_notebook_opens_a_folder_and_calls_none_of_its_bindings(notebook, shop):
    (shop / "bindings.py").write_text("raise SystemExit")
    shown = notebook(shop)
    assert shown.startswith("Compose")
    assert "Refused." in shown


def test_a_file_that_cannot_be_read_is_a_message_on_the_page(tmp_path):
    [trace] = saved(tmp_path, trace={"workflow_id": "w", "entries": [], "metadata": {"status": {}}})
    shown = text_of(
        "".join(notebook_blocks({"workflow": "no.yaml", "policy": "no.yaml", "capabilities": ".", "trace": str(trace)}))
    )
    assert shown.count("This cannot be shown.") == 2


def test_results_draw_themselves():
    assert "check → pay 5.15" in text_of(compose(intent("paid"), *payout())._repr_html_())
    assert "guard:voucher-ok" in run_workflow(workflow("voucher"), *payout(), simulate=True)._repr_html_()
    assert "No patch has been proposed." in PatchStore()._repr_html_()


def test_names_stay_text_in_the_diagram():
    name = "<script>x</script>"
    plan = workflow(step(name, on_failure="retry"), edges=[(name, name, "'<b>' == ''"), (name, "<i>gone")])
    html = verify_workflow(plan, policy(""), [capability(name)])._repr_html_()
    assert "&lt;script&gt;" in html
    assert not re.search("<script|<i>gone|'<b>", html)


def test_the_notebook_holds_the_workflow_to_the_intent(notebook, shop):
    plan = shop / "workflow.yaml"
    plan.write_text(plan.read_text().replace("on_failure: retry", "on_failure: verify_then_retry"))
    (shop / "intent.yaml").unlink()
    assert "Verified." in notebook(shop)
    saved(shop, intent=intent("refund.count == 0", intent_id="shop.settle-complaint"))
    assert "Refused." in notebook(shop)


def test_the_notebook_shows_the_patch_and_the_mended_workflow(notebook):
    patch = notebook().partition("4. Patch")[2]
    assert re.search(r"/on_failure verify_then_retry Verified\..* verify then retry", patch)
