"""What the built-in claim reader adds to an audit, as a ratio of processor times within one run.

python research/claim_speed.py LOGS CONTRACTS

Each audit is the whole command in a new process, so no sentence is remembered from the one before. The two run
side by side, so that both meet the same load.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml


def start(logs: Path, contracts: Path) -> int:
    words = ["audit", logs, "--contracts", contracts, "--workers", "1", "--output", contracts.with_suffix("")]
    return subprocess.Popen([sys.executable, "-m", "consequa_x", *map(str, words)], stdout=subprocess.DEVNULL).pid


def seconds_of(process: int) -> float:
    _, status, usage = os.wait4(process, 0)
    if status:
        raise SystemExit("An audit failed.")
    return usage.ru_utime + usage.ru_stime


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
    for _ in range(args.rounds):
        with tempfile.TemporaryDirectory() as folder:
            processes = []
            for reads in False, True:
                for tool in contracts["tools"].values():
                    tool["claims"] = reads
                (path := Path(folder, f"{reads}.yaml")).write_text(yaml.safe_dump(contracts))
                processes.append(start(args.logs, path))
            off, on = map(seconds_of, processes)
        print(f"off {off:.2f} s, on {on:.2f} s: {on / off - 1:+.0%}")


if __name__ == "__main__":
    main()
