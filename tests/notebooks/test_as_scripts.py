import runpy
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient

from consequa_x.cli.notebook import NOTEBOOKS
from consequa_x.demo.shop import write_shop
from consequa_x.results.result import AuditResult
from tests.views.samples import scenario, shop, words_in


@pytest.fixture
def script(tmp_path, monkeypatch):
    """Run a notebook from another folder. An error in any cell is raised. Returns the words of its outputs."""
    monkeypatch.chdir(tmp_path)

    def run(name, *words):
        path = str(NOTEBOOKS / f"{name}.py")
        monkeypatch.setattr(sys, "argv", [path, *words])
        outputs, _ = runpy.run_path(path)["app"].run()
        return words_in(" ".join(getattr(output, "text", "") for output in outputs))

    return run


@pytest.mark.parametrize("name", sorted(path.stem for path in NOTEBOOKS.glob("*.py")))
def test_each_notebook_runs_on_bundled_data_and_leaves_nothing_behind(script, tmp_path, name):
    assert script(name)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "of_one", "of_none"),
    [
        ("overview", "did not happen as asked", "There was no action to check"),
        ("trace", "did not happen as asked", "no run with an action"),
        ("compare", "One side has no action", "One side has no action"),
    ],
)
def test_a_notebook_opens_one_trace_and_an_audit_with_no_action(script, tmp_path, name, of_one, of_none):
    (tmp_path / "one.json").write_text(scenario("false_success").to_json())
    assert of_one in script(name, "one.json")
    AuditResult([], shop().notes).save("nothing")
    assert of_none in script(name, "nothing")


def test_compare_takes_two_traces_or_two_audits(script, tmp_path):
    for name in ("unsafe_retry", "safe_retry"):
        (tmp_path / f"{name}.json").write_text(scenario(name).to_json())
    assert "happened more than once" in script("compare", "unsafe_retry.json", "safe_retry.json")
    shop().save("all")
    sound = shop().actions.query("state == 'satisfied'")["trace_position"]
    AuditResult([shop().traces[position] for position in sound.unique()], shop().notes).save("sound")
    assert "findings are gone, 0 are new" in script("compare", "all", "sound")


def test_contracts_takes_logs_and_a_contracts_file(script, tmp_path):
    write_shop(tmp_path / "shop")
    assert "No verdict has changed" in script("contracts", "shop/logs", "--contracts", "shop/contracts.yaml")


def test_as_a_plain_script_a_missing_path_is_one_message(tmp_path):
    command = [sys.executable, NOTEBOOKS / "trace.py", "missing"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (2, "missing: no such file. Check the path.\n")


def test_the_tour_runs_in_jupyter_and_its_results_draw_themselves(tmp_path):
    tour = nbformat.read(NOTEBOOKS / "tour.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in tour.cells)
    NotebookClient(tour, timeout=180, startup_timeout=180, resources={"metadata": {"path": tmp_path}}).execute()
    *drawn, last = (cell.outputs[-1].data for cell in tour.cells if cell.cell_type == "code")
    assert all("text/html" in output for output in drawn)
    assert "actions need attention" in drawn[0]["text/html"]
    assert last["text/plain"].endswith("with 0 keys'")
