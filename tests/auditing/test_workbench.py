"""3,911 recorded runs of five models from WorkBench, scored by the labels that come with them."""

import re
import shutil
import subprocess
import sys

import consequa_x as cx


def test_every_repeated_write_is_found_and_little_else(shared_data, tmp_path):
    folder = shutil.copytree(shared_data / "workbench", tmp_path / "workbench")
    result = cx.audit(folder / "logs.jsonl.gz", folder / "contracts.yaml")
    result.save(tmp_path / "audit")
    score = subprocess.check_output([sys.executable, "score", tmp_path / "audit"], cwd=folder, text=True)
    figures = {name: float(value) for name, value in re.findall(r"(\w[a-z ]*) ([\d.]+)", score.splitlines()[-1])}
    assert figures["precision"] >= 0.97
    assert (figures["recall"], figures["unsafe retries"]) == (1, 0)
    assert figures["unknown"] <= 50
    assert figures["overwritten emails listed"] == 2
    repeats = result.actions[result.actions.cause == "DUPLICATE_EFFECT"]
    by_model = {"claude-2": 69, "mistral-8x7B": 50, "gpt-3.5": 11, "llama2-70b": 10, "gpt-4": 3}
    assert repeats.model.value_counts().to_dict() == by_model
