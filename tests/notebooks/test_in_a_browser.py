"""One server and one browser for all: what is open is in the address."""

import csv
import re
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from consequa_x import TraceStore, audit, governance
from consequa_x.cli.notebook import NOTEBOOKS
from consequa_x.demo.shop import write_shop
from consequa_x.standing import Findings
from consequa_x.views import address
from tests.notebooks.serving import served
from tests.views.chromium import faint_texts, launched, tab
from tests.views.samples import booked_three_times, moves, order, shop

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    shop().save(folder / "007")
    return folder


@pytest.fixture(scope="module")
def notebook(folder):
    """Opens a page on the address that the command printed or, given keys, on those."""
    with launched() as browser, served(folder, "007") as printed:
        root, token = printed.partition("?")[0], printed.rpartition("access_token=")[2]

        @contextmanager
        def opened(name=None, width=1280, dark=False, **keys):
            query = urlencode({"file": f"{name}.py", **keys, "access_token": token}, doseq=True)
            with tab(browser, width, 720, dark) as page:
                page.goto(f"{root}?{query}" if name else printed)
                page.locator(".notebooks").wait_for()
                yield page

        yield opened


def chosen(page):
    return page.locator(".detail > .card .meta > b")


def downloaded(page, label):
    with page.expect_download() as download:
        page.get_by_text(label, exact=True).click()
    return Path(download.value.path()).read_text("utf-8")


def test_the_list_of_notebooks_is_that_of_the_files():
    assert set(address.NOTEBOOKS) == {path.stem for path in NOTEBOOKS.glob("*.py")}


def test_findings_are_worked_through_and_a_reload_or_the_back_button_keeps_the_place(notebook):
    duplicates = shop().actions.query("cause == 'DUPLICATE_EFFECT'").sort_values("value", ascending=False)["alias"]
    with notebook() as page:
        expect(page.locator(".notebooks")).to_contain_text("007: audit of")
        listed, card = (page.locator(each).bounding_box() for each in (".worklist", ".detail .callout"))
        assert listed["x"] + listed["width"] < card["x"]
        assert card["y"] + card["height"] < 400

        page.get_by_text("Finding ▾").click()
        page.get_by_text("Happened more than once (4)").click()
        expect(page.locator("h1")).to_contain_text("4 of 4 actions")
        page.get_by_text("Next →").click()
        expect(chosen(page)).to_have_text(duplicates.iloc[1])
        page.keyboard.press("j")
        expect(chosen(page)).to_have_text(duplicates.iloc[2])
        page.go_back()
        expect(chosen(page)).to_have_text(duplicates.iloc[1])
        page.reload()
        expect(page.locator(".pager")).to_contain_text("2 of 4")

        page.get_by_text("Its run in depth").click()
        expect(page.get_by_role("heading", name="All that was recorded")).to_be_visible()
        expect(chosen(page)).to_have_text(duplicates.iloc[1])


def test_the_links_lead_to_each_study_and_back_to_the_same_audit(notebook):
    with notebook() as page:
        for title in ("Replay", "Shapley", "Calibration", "Findings"):
            page.locator(".notebooks").get_by_role("link", name=title).click()
            expect(page.locator(".notebooks [aria-current]")).to_have_text(title)
            expect(page.locator("h1").first).to_be_visible()
        expect(page.locator(".notebooks")).to_contain_text("007: audit of")


def test_what_is_downloaded_is_what_is_shown(notebook):
    with notebook() as page:
        page.get_by_placeholder("Search ids").press_sequentially("ORD-4083")
        expect(page.locator("h1")).to_contain_text("1 of 1 action needs attention")
        page.get_by_text("Download ▾").click()
        for label in ("These actions (CSV)", "Their repairs (CSV)"):
            assert [row["alias"] for row in csv.DictReader(downloaded(page, label).splitlines())] == ["A83"]
        report = downloaded(page, "Their report, with captured text")
        assert set(re.findall(r"ORD-\d+|conv-\d+", report)) == {"ORD-4083", "conv-083"}


def test_the_story_fits_a_phone_can_be_read_in_the_dark_and_opens_whole(notebook, folder):
    booked_three_times().save(folder / "trip")
    with notebook("overview", 400, dark=True, path="trip") as page:
        expect(page.locator(".records")).to_contain_text("Undone by call 6")
        assert page.locator(".cx").first.evaluate("node => getComputedStyle(node).colorScheme") == "dark"
        assert faint_texts(page) == []
        assert page.locator("#App").evaluate("node => node.scrollWidth") <= 400
        page.get_by_text("Open the whole conversation").click()
        expect(page.locator(".talk")).to_contain_text("A gold member")
        page.locator(".records").get_by_text("A3").click()
        expect(chosen(page)).to_have_text("A3")


def test_captured_text_stays_text(notebook, folder):
    texts = ["<img class=planted src=x> **planted**", "# planted", "see http://localhost/planted.png", "$planted$"]
    for text in texts:
        TraceStore(folder / "odd.jsonl").append(order({text: "a"}, {text: "b"}, said=text, name=text, trace_id=text))
    with notebook("trace", path="odd.jsonl") as page:
        page.locator(".detail").get_by_text(texts[0]).first.wait_for()
        page.locator("marimo-table").get_by_text("planted").first.wait_for()
        assert page.locator("img.planted, img[src*=planted], a[href^=http][href*=planted]").count() == 0
        assert page.locator("h1, strong").filter(has_text="planted").count() == 0


def test_a_finding_of_a_state_is_resolved_with_a_note_and_then_has_no_repair(notebook, folder):
    write_shop(folder / "shop")
    audit(folder / "shop/logs", folder / "shop/contracts.yaml", state=folder / "state.db")
    with notebook("overview", path="state.db", menu="download", **{"is.@status": "open"}) as page:
        expect(page.locator("h1")).to_contain_text(f"of {shop().size} actions still need attention")
        first = chosen(page).inner_text()
        page.get_by_placeholder("Note").fill("Voided by hand")
        page.get_by_role("button", name="Resolve").click()
        expect(page.locator("h1")).to_contain_text("1 resolved")
        expect(chosen(page)).not_to_have_text(first)
        [finding] = Findings(folder / "state.db").list("resolved")
        assert finding.history[-1].note == "Voided by hand"
        assert finding.uid not in downloaded(page, "Their repairs (CSV)")

        page.goto(f"{page.url}&action={finding.uid}")
        expect(page.locator(".detail")).to_contain_text("Voided by hand")
        page.get_by_role("button", name="Reopen").click()
        expect(page.get_by_role("button", name="Accept")).to_be_visible()
        assert Findings(folder / "state.db").list("resolved") == []


def test_compare_opens_each_finding_and_swaps_its_sides(notebook, folder):
    moves(range(9)).save(folder / "before")
    moves({7, 8, 10, 11}).save(folder / "after")
    with notebook("compare", path=["before", "after"]) as page:
        expect(page.locator("h1")).to_have_text("7 findings are gone, 2 are new and 2 are still there")
        page.locator(".group").get_by_text("Gone").click()
        expect(page.locator(".detail > .card .meta")).to_contain_text("No fault")
        page.get_by_text("Swap").click()
        expect(page.locator("h1")).to_contain_text("2 findings are gone, 7 are new")


def test_an_edit_lists_the_actions_that_it_changes_and_outlasts_a_reload(notebook):
    contracts = (NOTEBOOKS.parent / "consequa_x/demo/contracts.yaml").read_text()
    with notebook("contracts") as page:
        page.get_by_role("heading", name="No verdict has changed").wait_for()
        page.locator(".cm-content").click()
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text(contracts.replace("within: 30s", "within: 1h", 1))
        expect(page.locator(".worklist")).to_contain_text("A85Late → Failed, yet happened")
        page.reload()
        expect(page.locator(".worklist")).to_contain_text("A85")
        page.get_by_text("Discard the edit").click()
        page.get_by_role("heading", name="No verdict has changed").wait_for()


def test_governance_follows_its_files_and_names_a_store_that_is_not_there(notebook, folder):
    workflow = governance.create_example(folder / "project") / "workflow.yaml"
    retrying = workflow.read_text()
    workflow.write_text(retrying.replace("on_failure: retry", "on_failure: verify_then_retry"))
    with notebook("governance", project="project", store_root="mistyped") as page:
        expect(page.get_by_text("Verified.")).to_be_visible()
        expect(page.get_by_text("there is no patch store here")).to_be_visible()
        workflow.write_text(retrying)
        expect(page.get_by_text("Refused.")).to_be_visible()
        expect(page.get_by_text("Verified.")).to_have_count(0)
