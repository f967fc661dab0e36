"""Time this package beside consequa-x 2.1.2, its own first release and DuckDB, and check that their states agree.

python research/benchmark.py --reference PYTHON --released FOLDER [--quick] [--output output/benchmark]

PYTHON is the interpreter of a separate environment that holds consequa-x 2.1.2. FOLDER is a checkout of release 0.1.0.
Needs Linux.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd
from pyarrow import parquet
from speed import by_hand
from speed.inputs import long_trace, write_store
from speed.process import COMMAND, Measured, best_of, machine, measure
from speed.shop import SHOPS, audit_words, require_truth

CALLS = {
    "from_json": ("`Trace.from_json`", 10),
    "to_json": ("`Trace.to_json`", 10),
    "explain": ("`explain`, without its graph", 20),
    "explain_with_graph": ("`explain`, with its graph", 2),
    "record": ("Record one action", 2),
    "verify": ("`verify`", 2),
    "render_report": ("`render_report`, one action", 2),
    "explain_long": ("`explain`, one long trace", 100),
}

_TIMED = "import time; {setup}; started = time.perf_counter(); {work}; print(time.perf_counter() - started)"
_PARSE = "[json.loads(line) and None for line in open({path!r}, 'rb')]"


class Result(NamedTuple):
    work: str
    baseline: str
    baseline_s: float
    ours_s: float
    target: float
    """The least that baseline / ours should be."""
    baseline_mb: float | None = None
    ours_mb: float | None = None


def single_calls(reference: Path, store: Path, scratch: Path, actions: int) -> Iterator[Result]:
    (scratch / "long.json").write_text(long_trace(actions).to_json())
    script = [Path(__file__).parent / "speed" / "calls.py", store, scratch / "long.json"]
    theirs, ours = (json.loads(measure([python, *script], cores=1).output) for python in (reference, sys.executable))
    _require_equal(theirs["states"], ours["states"])
    for name, (work, target) in CALLS.items():
        seconds = (side["microseconds"][name] / 1e6 for side in (theirs, ours))
        yield Result(work.replace("one long trace", f"one trace of {actions:,} actions"), "2.1.2", *seconds, target)


def commands(reference: Path, store: Path, scratch: Path, traces: int) -> Iterator[Result]:
    programs = [[python.with_name("consequa-x")] for python in (reference, Path(sys.executable))]
    summarize = [[*program, "summarize", store, "--format", "json"] for program in programs]
    for cores, target in (1, 20), (2, 35):
        [theirs], [ours] = best_of(1, summarize[:1], cores), best_of(5, summarize[1:], cores)
        _require_equal(*(json.loads(side.output)["state"] for side in (theirs, ours)))
        memory = (measure(command, cores, memory=True).peak_mb for command in summarize)
        work = f"`summarize`, {traces:,} traces, {cores} core{'s' * (cores > 1)}"
        yield Result(work, "2.1.2", theirs.seconds, ours.seconds, target, *memory)
    with store.open() as lines:
        (scratch / "one.json").write_text(lines.readline())
    theirs, ours = best_of(10, [[*program, "validate", scratch / "one.json"] for program in programs])
    yield Result("`validate`, one small file", "2.1.2", theirs.seconds, ours.seconds, 1.5)


def frames(scratch: Path, traces: int, seed: int) -> Result:
    store = str(scratch / "many.jsonl")
    write_store(Path(store), traces, seed)
    parse = _seconds("import json", _PARSE.format(path=store))
    load = _seconds("from consequa_x import load", f"assert len(load({store!r}).actions) == {traces}")
    return Result(f"Load {traces:,} traces into the actions frame", "`json.loads`", parse, load, 1 / 2)


def audits(released: Path, scratch: Path, table: str, runs: int, seed: int) -> Iterator[Result]:
    shop = scratch / table
    truth = SHOPS[table](shop, runs, 10 * runs, seed)
    parquet.write_table(by_hand.fetched(table, str(shop / "shop.db")), shop / "table.parquet")

    def audited(cores: int, checkout: Path | None = None, memory: bool = False) -> Measured:
        measured = measure([*COMMAND, *audit_words(shop)], cores, memory, checkout)
        require_truth(shop, truth)
        return measured

    def queried(*words: str) -> float:
        measured = min(measure([sys.executable, by_hand.__file__, table, *words], 2, folder=shop) for _ in range(3))
        _require_equal(truth, json.loads(measured.output))
        return measured.seconds

    work, theirs = f"`audit`, {table}, {runs:,} runs, {10 * runs:,} rows", audited(1, released).seconds
    yield Result(f"{work}, 1 core", "0.1.0 on 1 core", theirs, audited(1).seconds, 3)
    work, ours, on_two = f"{work}, 2 cores", min(audited(2), audited(2)).seconds, audited(2, released, memory=True)
    yield Result(work, "0.1.0 on 1 core", theirs, ours, 5)
    yield Result(work, "0.1.0 on 2 cores", on_two.seconds, ours, 5, on_two.peak_mb, audited(2, memory=True).peak_mb)
    yield Result(work, "DuckDB, table from SQLite", queried(), ours, 1 / 5)
    yield Result(work, "DuckDB, table from Parquet", queried("table.parquet"), ours, 1 / 5)


def _seconds(setup: str, work: str) -> float:
    program = _TIMED.format(setup=setup, work=work)
    return min(float(measure([sys.executable, "-c", program]).output) for _ in range(3))


def _require_equal(expected: object, found: object) -> None:
    if expected != found:
        raise SystemExit(f"The states differ: {expected} and {found}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--reference", type=Path, required=True, metavar="PYTHON")
    parser.add_argument("--released", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--quick", action="store_true", help="inputs a twentieth of the size")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path("output/benchmark"))
    args = parser.parse_args()
    scale = 20 if args.quick else 1
    with TemporaryDirectory() as name:
        scratch, store = Path(name), Path(name, "store.jsonl")
        write_store(store, 20_000 // scale, args.seed)
        results = [
            *commands(args.reference, store, scratch, 20_000 // scale),
            *single_calls(args.reference, store, scratch, 4_000 // scale),
            frames(scratch, 100_000 // scale, args.seed),
            *(row for table in SHOPS for row in audits(args.released, scratch, table, 100_000 // scale, args.seed)),
        ]
        trace_kb = store.stat().st_size / (20_000 // scale) / 1000
    table = pd.DataFrame(results)
    table.insert(4, "times_faster", table.baseline_s / table.ours_s)
    table.insert(6, "met", table.times_faster >= table.target)
    args.output.mkdir(parents=True, exist_ok=True)
    table.to_csv(args.output / "results.csv", index=False, float_format="%.3g")
    command = (
        f"python research/benchmark.py --reference PYTHON --released FOLDER --seed {args.seed}"
        + " --quick" * args.quick
    )
    protocol = {"command": command, "machine": machine(), "mean_trace_kb": round(trace_kb, 1)}
    (args.output / "protocol.json").write_text(json.dumps(protocol, indent=2) + "\n")
    print(table.to_string(index=False, float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
