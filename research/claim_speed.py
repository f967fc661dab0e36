"""What the built-in claim reader adds to an audit, as a ratio of processor times within one run.

python research/claim_speed.py LOGS CONTRACTS

Each audit is the whole command in a new process, so no sentence is remembered from the one before.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml


def seconds(logs: Path, contracts: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        before = os.times()
        words = ["audit", logs, "--contracts", contracts, "--workers", "1", "--output", Path(folder, "out")]
        subprocess.run([sys.executable, "-m", "consequa_x", *map(str, words)], check=True, stdout=subprocess.DEVNULL)
        after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path)
    parser.add_argument("contracts", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    contracts, home = yaml.safe_load(args.contracts.read_text()), args.contracts.parent.absolute()
    for source in contracts["sources"].values():
        source |= {key: str(home / source[key]) for key in ("file", "before") if key in source}
        source |= {"sql": source["sql"].replace("sqlite:///", f"sqlite:///{home}/")} if "sql" in source else {}
    times: dict[bool, list[float]] = {False: [], True: []}
    with tempfile.TemporaryDirectory() as folder:
        for reads in [False, True] * args.rounds:
            for tool in contracts["tools"].values():
                tool["claims"] = reads
            (path := Path(folder, "contracts.yaml")).write_text(yaml.safe_dump(contracts))
            times[reads].append(seconds(args.logs, path))
    off, on = min(times[False]), min(times[True])
    print(f"off {off:.2f} s, on {on:.2f} s: {on / off - 1:+.0%}")


if __name__ == "__main__":
    main()
