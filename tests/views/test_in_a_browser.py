from itertools import combinations

import pytest

from consequa_x import build_graph, render_report
from tests.views.chromium import faint_texts, launched, tab
from tests.views.samples import airline, every_scenario, long_run, shop

_WIDTHS = [1280, 400]
_BOXES = "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"


@pytest.fixture(scope="module")
def browser():
    with launched() as browser:
        yield browser


def bottom_of(locator):
    box = locator.bounding_box()
    return box["y"] + box["height"]


@pytest.mark.parametrize("width", _WIDTHS)
def test_verdict_next_step_and_timeline_are_on_the_first_screen(browser, width):
    with tab(browser, width) as page:
        for trace in every_scenario():
            page.set_content(render_report(trace, include_details=True))
            assert max(bottom_of(page.locator(part)) for part in ("h1", ".callout", ".timeline")) <= 900
            assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_airline_audit_tells_both_faults_on_the_first_screen(browser, shared_data):
    folder = shared_data / "tau-airline"
    report = render_report(airline(folder))
    for width in _WIDTHS:
        with tab(browser, width) as page:
            page.set_content(report)
            for sentence in (
                "47 update_reservation_flights actions reported success, but left cabin unchanged",
                "1 book_reservation action happened twice",
            ):
                assert bottom_of(page.locator(".finding.high .sentence").filter(has_text=sentence)) <= 900


def test_a_finding_opens_on_a_click_and_on_paper_and_fits_a_phone(browser):
    with tab(browser, 400) as page:
        page.set_content(render_report(shop(), include_details=True))
        assert "default-src 'none'" in page.locator("meta[http-equiv]").get_attribute("content")
        assert page.locator("script, link, img, a").count() == 0
        entry = page.locator(".entry > summary").first
        assert not entry.evaluate("node => node.checkVisibility()")
        page.emulate_media(media="print")
        assert entry.evaluate("node => node.checkVisibility()")
        page.emulate_media(media="screen")
        page.locator(".finding > summary").first.click()
        entry.click()
        assert page.locator(".timeline").first.is_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_text_can_be_read_in_a_dark_report_and_in_a_dark_jupyterlab(browser):
    lab = "<style>table, th, td { color: white } table { color: white }</style><body data-jp-theme-light=false>"
    with tab(browser, dark=True) as page:
        for html in (render_report(shop(), True), lab + shop().summary._repr_html_() + shop()._repr_html_()):
            page.set_content(html)
            page.evaluate("document.querySelectorAll('.finding, .entry:first-of-type').forEach(n => n.open = true)")
            assert page.locator(".cx").first.evaluate("n => getComputedStyle(n).colorScheme") == "dark"
            assert faint_texts(page) == []


def test_a_graph_of_200_nodes_has_no_overlap_and_no_small_or_spilling_label(browser):
    trace = long_run(23)
    assert len(build_graph(trace).nodes) >= 200
    with tab(browser) as page:
        page.set_content(render_report(trace, include_details=True))
        frames, wholes = (page.eval_on_selector_all(part, _BOXES) for part in (".node rect", ".node"))
        labels = page.eval_on_selector_all(".node text", _BOXES)
    assert len(frames) >= 200
    assert min(label["height"] for label in labels) >= 11
    assert all(whole["width"] <= frame["width"] + 1 for frame, whole in zip(frames, wholes, strict=True))
    for a, b in combinations(frames, 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]
