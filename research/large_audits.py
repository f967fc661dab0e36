"""Audit ever larger shops once each, for their time, memory and output; and one on Dask, for the caller's share.

python research/large_audits.py --inputs FOLDER [--shop refunds] [--runs 100000 500000] [--output output/large_audits]

A shop that is in FOLDER already is used again. Ten million runs need 60 GB of disk. Needs Linux.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import pandas as pd
import psutil
from speed.process import COMMAND, machine, measure
from speed.shop import SHOPS, audit_words, require_truth

SEED = 2


def shop_of(inputs: Path, table: str, runs: int) -> tuple[Path, Counter[str]]:
    folder = inputs / f"{table}-{runs}"
    if not (folder / "truth.json").exists():
        truth = SHOPS[table](folder, runs, rows_for(runs), SEED)
        (folder / "truth.json").write_text(json.dumps(truth))
    return folder, Counter(json.loads((folder / "truth.json").read_text()))


def rows_for(runs: int) -> int:
    return max(1_000_000, runs + runs // 10)


def audited(folder: Path, truth: Counter[str], *options: str) -> dict[str, float]:
    measured = measure([*COMMAND, *audit_words(folder), *options], memory=True)
    require_truth(folder, truth)
    return {
        "seconds": measured.seconds,
        "cpu_seconds": measured.cpu_seconds,
        "peak_mb": measured.peak_mb,
        "logs_mb": (folder / "log.jsonl").stat().st_size / 1e6,
        "output_mb": sum(path.stat().st_size for path in (folder / "out").rglob("*")) / 1e6,
    }


def on_dask(folder: Path, truth: Counter[str]) -> dict[str, float]:
    """Memory is the caller's alone."""
    from distributed import LocalCluster

    def cpu_of_workers() -> float:
        return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        before = cpu_of_workers()
        row = audited(folder, truth, "--scheduler", cluster.scheduler_address)
        total = row["cpu_seconds"] + cpu_of_workers() - before
    return row | {"cpu_seconds": total, "callers_share": row["cpu_seconds"] / total}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--inputs", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--shop", choices=SHOPS, default="refunds")
    parser.add_argument("--runs", type=int, nargs="+", default=[500_000, 1_000_000, 10_000_000])
    parser.add_argument("--dask-runs", type=int, nargs="*", default=[100_000])
    parser.add_argument("--output", type=Path, default=Path("output/large_audits"))
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    (args.output / "protocol.json").write_text(json.dumps({"machine": machine(), "seed": SEED}, indent=2) + "\n")
    rows = []
    for where, run, sizes in ("dask", on_dask, args.dask_runs), ("workers", audited, args.runs):
        for runs in sizes:
            figures = run(*shop_of(args.inputs, args.shop, runs))
            rows.append({"where": where, "runs": runs, "rows": rows_for(runs)} | figures)
            pd.DataFrame(rows).to_csv(args.output / f"{args.shop}.csv", index=False, float_format="%.4g")
            print(rows[-1], flush=True)


if __name__ == "__main__":
    main()
