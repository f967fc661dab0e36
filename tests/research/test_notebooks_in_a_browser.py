"""The study notebooks, as the one server shows them."""

import shutil
from pathlib import Path

from playwright.sync_api import expect

from consequa_x import audit
from research.blame import Script, write_bad_run
from tests.notebooks.serving import served
from tests.views.chromium import launched, tab

expect.set_options(timeout=90_000)


def test_they_open_on_a_blame_name_their_seed_and_say_what_is_damaged(tmp_path):
    log, _, contracts = write_bad_run(Script(), tmp_path)
    result = audit(log, contracts)
    result.replay("A1", Script(), max_calls=120)
    result.save(tmp_path / "audit")
    study = shutil.copytree(Path(__file__).parents[2] / "output" / "calibration", tmp_path / "study")
    (study / "protocol.json").write_text((study / "protocol.json").read_text().replace('"seed": 0', '"seed": 7'))
    with launched() as browser, served(tmp_path, "audit") as address, tab(browser, 1280, 720, False) as page:
        page.goto(address.replace("overview.py", "shapley.py"))
        expect(page.get_by_text("Culprit: call 3, issue_refund(")).to_be_in_viewport()
        page.goto(f"{address.replace('overview.py', 'calibration.py')}&calibration={study}")
        expect(page.get_by_text("calibration study, seed 7")).to_be_in_viewport()
        expect(page.get_by_text("How sure.")).to_be_in_viewport()
        (study / "games.csv").unlink()
        page.reload()
        expect(page.get_by_text("this study is damaged: 'games' is missing")).to_be_visible()
