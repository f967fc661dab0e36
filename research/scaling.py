"""Time every log format, source kind, command and notebook at its usual size and at ten times that.

python research/scaling.py [--quick] [--postgres URL] [--output output/scaling]

URL is an empty PostgreSQL database, in which a table `refunds` is made. Needs Linux.
"""

import argparse
import json
import re
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import pandas as pd
import yaml
from speed.inputs import long_trace, write_store
from speed.process import COMMAND, machine, measure
from speed.shop import write_week

import consequa_x as cx
from consequa_x.logs import read_runs

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))  # The tests keep one story written in every log format.

from tests.logs.samples import SAMPLES, TRACE  # noqa: E402

Timings = Iterator[tuple[str, str, float]]

_SAMPLE_IDS = re.compile(r'"(s1|resp_1|[cor][0-3]|0{31}\d|A1)"')


def seconds_of(work: Callable[[], object], rounds: int = 3) -> float:
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def log_formats(scratch: Path, runs: int) -> Timings:
    for name, (_, sample) in SAMPLES.items():
        story, path = json.dumps(sample()), scratch / f"{name}.jsonl"
        copies = (_SAMPLE_IDS.sub(rf'"\1-{n}"', story).replace(TRACE, f"{n + 1:032x}") for n in range(runs))
        path.write_text("".join(copy.replace('"id": 7', f'"id": {n}') + "\n" for n, copy in enumerate(copies)))
        if (calls := sum(len(run.calls) for run in read_runs(path))) != 2 * runs:
            raise SystemExit(f"{name}: read {calls} calls of {2 * runs}")
        yield "log format", name, seconds_of(lambda path=path: list(read_runs(path)))
    write_store(scratch / "store.jsonl", runs, seed=0)
    yield "log format", "traces", seconds_of(lambda: list(read_runs(scratch / "store.jsonl")))


def source_kinds(scratch: Path, runs: int, postgres: str | None) -> Timings:
    truth = write_week(scratch, runs, rows=3 * runs, seed=0)
    with closing(sqlite3.connect(scratch / "shop.db")) as database:
        table = pd.read_sql("SELECT * FROM refunds", database)
    table.to_csv(scratch / "t.csv", index=False)
    table.to_csv(scratch / "t.tsv", index=False, sep="\t")
    table.to_json(scratch / "t.json", orient="records")
    table.to_json(scratch / "t.jsonl", orient="records", lines=True)
    table.to_parquet(scratch / "t.parquet")
    table.to_excel(scratch / "t.xlsx", index=False)
    kinds = {path.suffix[1:]: {"file": str(path), "as_of": "after_runs"} for path in sorted(scratch.glob("t.*"))}
    kinds["SQLite"] = {"sql": f"sqlite:///{scratch / 'shop.db'}", "table": "refunds"}
    if postgres:
        table.to_sql(
            "refunds", postgres.replace("postgresql:", "postgresql+psycopg:"), index=False, if_exists="replace"
        )
        kinds["PostgreSQL"] = {"sql": postgres, "table": "refunds"}
    stand_ins = {"DataFrame": table, "function": lambda: table.to_dict("records")}
    demo = yaml.safe_load((scratch / "contracts.yaml").read_text())
    common = {key: value for key, value in demo["sources"]["refunds"].items() if key not in ("sql", "table")}
    for name in [*kinds, *stand_ins]:
        sources = {"refunds": common | kinds.get(name, {})}
        contracts = {"version": 1, "sources": sources, "tools": {"issue_refund": demo["tools"]["issue_refund"]}}
        given = {"refunds": stand_ins[name]} if name in stand_ins else None
        yield "source", name, _audit_seconds(scratch, contracts, truth, given)


def audit_shapes(scratch: Path, calls: int) -> Timings:
    shapes = {
        "calls on one key": {"one_order": True},
        "calls in one run": {"one_run": True},
        "calls on one key in one run": {"one_order": True, "one_run": True},
    }
    for name, shape in shapes.items():
        truth = write_week(scratch / name, calls, rows=calls, seed=0, **shape)
        yield "audit", name, _audit_seconds(scratch / name, scratch / name / "contracts.yaml", truth)


def _audit_seconds(week: Path, contracts: object, truth: object, sources: object = None) -> float:
    def audit() -> None:
        states = cx.audit(week / "log.jsonl", contracts, sources=sources, workers=1).summary.state
        if states != truth:
            raise SystemExit(f"{week}: found {states}, and the truth is {truth}")

    return seconds_of(audit)


def commands_and_notebooks(scratch: Path, runs: int) -> Timings:
    """Whole processes. Commands on one trace get one with a tenth as many actions as there are runs."""
    write_week(scratch, runs, rows=3 * runs, seed=0)
    log, contracts, audit, trace = (scratch / name for name in ("log.jsonl", "contracts.yaml", "audit", "trace.json"))
    cx.audit(log, contracts).save(audit)
    long = long_trace(runs // 10)
    trace.write_text(long.to_json())
    (scratch / "read.json").write_text(json.dumps(long.observations[0].to_dict() | {"observation_id": "again"}))
    measure([*COMMAND, "otel-export", trace, "--output", scratch / "spans.json", *_EXPORT])
    commands = {
        "audit": [log, "--contracts", contracts, "--output", _NEW],
        "init": [log, "--source", f"sqlite:///{scratch / 'shop.db'}", "--output", _NEW],
        "calls": [log],
        "summarize": [audit],
        "validate": [audit],
        "report": [audit, "--output", _NEW],
        "explain": [trace],
        "compare": [trace, trace],
        "verify": [trace, "--readback", scratch / "read.json", "--action", "a0", "--output", _NEW],
        "migrate": [_in_schema_01(scratch, runs), "--output", _NEW],
        "otel-export": [trace, "--output", _NEW, *_EXPORT],
        "otel-import": [scratch / "spans.json", "--output-dir", _NEW],
    }
    for name, words in commands.items():
        yield "command", name, _process_seconds([*COMMAND, name, *words], scratch)
    notebooks = {
        "overview": [audit],
        "trace": [trace],
        "compare": [audit, audit],
        "contracts": [log, "--contracts", contracts],
    }
    for name, words in notebooks.items():
        yield "notebook", name, _process_seconds([sys.executable, ROOT / "notebooks" / f"{name}.py", *words], scratch)


_NEW = object()
_EXPORT = ("--include-payloads", "--origin-unix-ms", "0")


def _process_seconds(command: list[object], scratch: Path) -> float:
    fresh = ([Path(mkdtemp(dir=scratch), "new") if word is _NEW else word for word in command] for _ in range(2))
    return min(measure(each, cores=1).seconds for each in fresh)


def _in_schema_01(scratch: Path, events: int) -> Path:
    """Schema 0.1 has one action, so its size is in its events."""
    action = long_trace(1).single_action.to_dict() | {"trace_id": "t"}
    context = [{"id": f"e{n}", "type": "retrieval", "time_ms": 0, "trace_id": "t"} for n in range(events)]
    old = {"schema_version": "0.1", "trace_id": "t", "action": action, "events": context}
    old |= {"assessment": None, "responses": [], "observations": [], "verifications": []}
    (scratch / "old.json").write_text(json.dumps(old))
    return scratch / "old.json"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="inputs a tenth of the size")
    parser.add_argument("--postgres", metavar="URL")
    parser.add_argument("--output", type=Path, default=Path("output/scaling"))
    args = parser.parse_args()
    usual = 100 if args.quick else 1_000
    seconds: dict[str, dict[tuple[str, str], float]] = {}
    for column, size in ("usual_s", usual), ("ten_times_s", 10 * usual):
        with TemporaryDirectory() as scratch:
            timings = [
                *log_formats(Path(mkdtemp(dir=scratch)), size),
                *source_kinds(Path(mkdtemp(dir=scratch)), size, args.postgres),
                *audit_shapes(Path(mkdtemp(dir=scratch)), size),
                *commands_and_notebooks(Path(mkdtemp(dir=scratch)), size),
            ]
        seconds[column] = {(kind, name): taken for kind, name, taken in timings}
    table = pd.DataFrame(seconds).rename_axis(["kind", "name"]).reset_index()
    table["growth"] = table.ten_times_s / table.usual_s
    args.output.mkdir(parents=True, exist_ok=True)
    table.to_csv(args.output / "results.csv", index=False, float_format="%.3g")
    command = "python research/scaling.py" + " --quick" * args.quick + " --postgres URL" * bool(args.postgres)
    protocol = {"command": command, "machine": machine(), "usual_size": usual}
    (args.output / "protocol.json").write_text(json.dumps(protocol, indent=2) + "\n")
    print(table.to_string(index=False, float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
