"""An audit of 1,000 new runs on a large state, beside one DuckDB query over all the runs."""

import json
import shutil
import sys
from itertools import islice
from pathlib import Path

from research.speed import by_hand
from research.speed.process import COMMAND, measure
from research.speed.shop import write_week

NEW_RUNS = 1_000


def compare(folder: Path, runs: int, seed: int) -> dict[str, float]:
    """In CPU seconds. The shop and its state are made in `folder`, unless they are there."""
    audit = [*COMMAND, "audit", "logs", "--contracts", "contracts.yaml", "--format", "json", "--only-new", "--state"]
    found = {}
    if not (folder / "state.db").exists():
        write_week(folder, runs + NEW_RUNS, runs + NEW_RUNS, seed)
        (folder / "logs").mkdir()
        with (folder / "log.jsonl").open("rb") as log:
            for name, size in ("logs/old.jsonl", runs), ("new.jsonl", NEW_RUNS):
                with (folder / name).open("wb") as part:
                    part.writelines(islice(log, size))
        found["first audit"] = measure([*audit, "state.db"], folder=folder).cpu_seconds
    shutil.copy(folder / "state.db", folder / "copy.db")
    ours = measure([*audit[:5], "new.jsonl", *audit[5:], "copy.db"], folder=folder)
    (folder / "copy.db").unlink()
    theirs = measure([sys.executable, Path(by_hand.__file__).resolve(), "refunds"], folder=folder)
    told, states = json.loads(ours.output), json.loads(theirs.output)
    if (told["runs"], told["open"]) != (NEW_RUNS, states["violated"]):
        raise SystemExit(f"The audit has {told['open']} open findings, and the query gives {states}")
    found |= {
        "new runs": ours.cpu_seconds,
        "DuckDB": theirs.cpu_seconds,
        "ratio": ours.cpu_seconds / theirs.cpu_seconds,
    }
    return {name: round(each, 2) for name, each in found.items()} | {
        "state, MB": (folder / "state.db").stat().st_size // 10**6
    }
