import json
import runpy
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from consequa_x import ValidationError
from consequa_x.research import GAMES, shapley
from consequa_x.research.studies import STUDIES, Settings, load_study, run_study
from consequa_x.research.studies.calibration import rate_coverage
from consequa_x.research.studies.shapley import fresh_walks

ROOT = Path(__file__).parents[2]


def run_script(monkeypatch, path, *words):
    monkeypatch.setattr(sys, "argv", [path, *map(str, words)])
    runpy.run_path(str(ROOT / path), run_name="__main__")


@pytest.mark.parametrize("name", STUDIES)
def test_a_quick_study_writes_its_protocol_tables_figures_and_report(name, tmp_path, monkeypatch):
    with pytest.raises(SystemExit, match=r"^0$"):
        run_script(monkeypatch, f"research/{name}.py", "--quick", "--seed", 3, "--output", tmp_path)
    study, stored = load_study(name, tmp_path), load_study(name)
    assert (study.protocol["seed"], study.protocol["quick"]) == (3, True)
    assert {name: list(table) for name, table in study.tables.items()} == {
        name: list(table) for name, table in stored.tables.items()
    }
    assert {path.stem for path in tmp_path.glob("*.svg")} == {each.name for each in study.exhibits if each.chart}
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "too few runs" in report
    assert "<svg" in report
    assert "<script" not in report


@pytest.mark.parametrize("name", STUDIES)
def test_the_stored_results_follow_todays_protocol(name):
    protocol = json.loads(json.dumps(STUDIES[name].protocol(Settings(shapiq_python="python"))))
    assert load_study(name).protocol.items() >= protocol.items()


def test_a_study_depends_on_its_seed_and_not_on_its_workers():
    alone, spread, other = (
        run_study("shapley", Settings(quick=True, **options)).tables["savings"]
        for options in ({}, {"workers": 2}, {"seed": 1})
    )
    pd.testing.assert_frame_equal(alone, spread)
    assert not alone.equals(other)


def test_a_full_folder_or_a_missing_interpreter_is_one_clear_error(cli, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "not an empty folder" in cli("experiment", "replay", "--output", tmp_path).err
    done = cli("experiment", "shapley", "--quick", "--shapiq-python", tmp_path / "none", "--output", tmp_path / "a")
    assert (done.status, "cannot run shapiq" in done.err) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]


def test_the_results_of_another_study_are_refused():
    with pytest.raises(ValidationError, match="does not hold the replay study"):
        load_study("replay", ROOT / "output" / "calibration")


def test_the_baseline_is_unbiased_and_is_charged_what_fresh_walks_cost():
    marginals, calls = fresh_walks(GAMES["protective stop"].exact, 20_000, seed=0)
    assert calls == 6
    assert marginals.var(axis=0) == pytest.approx([1 / 8, 1 / 8], rel=0.05)
    exact = GAMES["stale check"].exact
    assert fresh_walks(exact, 20_000, seed=0)[0].mean(axis=0) == pytest.approx(exact.shapley, abs=0.01)


def test_only_clopper_pearson_always_covers():
    coverage = rate_coverage([10]).set_index(["interval", "rate"])["coverage"]
    assert coverage["Clopper-Pearson"].min() >= 0.95
    # At a rate of 1%, Wilson covers only after no success, and the bootstrap never does after none.
    assert coverage["Wilson", 0.01] == pytest.approx(0.99**10)
    assert coverage["bootstrap", 0.01] == pytest.approx(1 - 0.99**10, abs=1e-4)


@pytest.mark.parametrize("name", STUDIES)
def test_a_notebook_as_a_script_states_the_study_in_its_folder_and_exports(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    protocol = Path(shutil.copytree(ROOT / "output" / name, "mine"), "protocol.json")
    protocol.write_text(json.dumps(json.loads(protocol.read_text()) | {"seed": 7}))
    run_script(monkeypatch, f"notebooks/{name}.py", "mine", "--report", "report.html")
    study = load_study(name)
    assert capsys.readouterr().out.splitlines()[:5] == [
        f"{name} study, seed 7",
        study.protocol["question"],
        *study.summary,
    ]
    assert all(words in (tmp_path / "report.html").read_text(encoding="utf-8") for words in ("seed 7", "How sure"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("context.csv", None),
        ("context.csv", ""),
        ("context.csv", "a,b\n1,2\n"),
        ("strategies.csv", "strategy,ra"),
        ("protocol.json", None),
        ("protocol.json", '{"study": "replay"}'),
    ],
)
def test_a_damaged_folder_is_one_message(name, content, tmp_path, monkeypatch, capsys):
    folder = shutil.copytree(ROOT / "output" / "replay", tmp_path / "mine")
    (folder / name).unlink() if content is None else (folder / name).write_text(content)
    with pytest.raises(SystemExit, match=r"^2$"):
        run_script(monkeypatch, "notebooks/replay.py", folder)
    assert "Make it with `consequa-x experiment replay" in capsys.readouterr().err


def test_a_folder_under_the_former_name_of_the_shapley_study_opens(tmp_path):
    protocol = shutil.copytree(ROOT / "output" / "shapley", tmp_path / "old") / "protocol.json"
    protocol.write_text(protocol.read_text().replace('"shapley"', '"attribution"', 1))
    assert load_study("shapley", protocol.parent).origin == "shapley study, seed 0"


def test_a_result_draws_itself_and_a_decision_stays_text():
    game = GAMES["pivot 3"]
    result = shapley(game.environment, game.policy, ["care <script>", "haste", "care"], max_calls=300)
    html = result._repr_html_()
    assert "Step 1 made a bad outcome likelier." in html
    assert "<svg" in html
    assert "<script" not in html
