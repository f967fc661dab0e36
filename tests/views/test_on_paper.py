import re
import shutil
import subprocess

import pytest

from consequa_x import render_report
from tests.views import chromium, firefox
from tests.views.samples import booked_three_times, order, scenario, shop


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def printed(request, tmp_path_factory):
    """The words that reach the paper."""
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on PATH")

    def words(pdf):
        return subprocess.check_output(["pdftotext", "-raw", "-", "-"], input=pdf).decode()

    if request.param == "firefox":
        with firefox.printer(tmp_path_factory.mktemp("firefox")) as to_pdf:
            yield lambda html: words(to_pdf(html))
    else:
        with chromium.launched() as browser, chromium.tab(browser) as page:
            yield lambda html: page.set_content(html) or words(page.pdf(format="A4"))


def test_every_finding_is_open(printed):
    text = printed(render_report(shop()))
    assert set(shop().actions.query("severity != 'none'")["alias"]) <= set(re.findall(r"A\d+", text))


def test_a_long_timeline_is_whole(printed):
    for subject in (booked_three_times().explain("A2"), shop().explain("A83"), scenario("unsafe_retry")):
        assert re.search(r"Read:\s+violated", printed(render_report(subject, True)))


def test_no_id_is_broken_in_mid_word(printed):
    expected = {"order": "ORDER0123456789ABCDEF", "note": "Please leave it at the door. " * 8}
    html = render_report(order(expected, expected | {"note": "Ring twice. " * 20}), True)
    assert printed(html).count(expected["order"]) == html.count(expected["order"])
