"""Time an audit of one table of calls in each of its forms, beside a DuckDB join of the same table.

python research/log_tables.py [--calls 100000]

One call in twenty has no refund. Times are CPU seconds of whole commands, and both programs must count the same.
"""

import argparse
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from speed.process import COMMAND, machine, measure

CONTRACTS = """
version: 1
log_table: {table: calls, run: session, tool: tool, arguments: input, result: output, time: started_at}
sources:
  refunds: {sql: "sqlite:///shop.db", table: refunds, id: id, created_at: created_at}
tools:
  issue_refund: {creates: refunds, where: {order_id: $args.order_id}, expect: {amount: $args.amount}, within: 30s}
"""
BY_HAND = """
import sys, duckdb
from speed import by_hand
by_hand.COLUMNS = {"refunds": ["id", "order_id", "amount"], "calls": ["session", "input"]}
refunds, name = by_hand.fetched("refunds"), sys.argv[1]
calls = by_hand.fetched("calls", name) if name.endswith(".db") else duckdb.sql(f"FROM '{name}'")
duckdb.sql('''
    SELECT session, input, CASE count(id) WHEN 1 THEN 'satisfied' ELSE 'violated' END AS state FROM calls
    LEFT JOIN refunds ON order_id = (input->>'order_id') AND amount = (input->>'amount')::DOUBLE
    GROUP BY session, input
''').write_csv("by_hand.csv")
print(duckdb.sql("SELECT count(*) FROM 'by_hand.csv' WHERE state = 'satisfied'").fetchall()[0][0])
"""


def write_shop(folder: Path, size: int) -> None:
    numbers = pd.RangeIndex(size)
    times = (pd.Timestamp("2026-01-05") + pd.to_timedelta(numbers, "s")).strftime("%Y-%m-%dT%H:%M:%SZ")
    refunds = pd.DataFrame({"id": numbers, "order_id": "A-" + numbers.astype(str), "amount": numbers % 500 + 0.5})
    calls = pd.DataFrame({"session": "s-" + (numbers // 2).astype(str), "tool": "issue_refund", "started_at": times})
    calls["input"] = [json.dumps(each) for each in refunds[["order_id", "amount"]].to_dict("records")]
    calls["output"] = '{"status": "succeeded"}'
    calls.to_csv(folder / "calls.csv", index=False)
    calls.to_json(folder / "calls.jsonl", orient="records", lines=True)
    calls.to_parquet(folder / "calls.parquet")
    tables = {"calls.db": ("calls", calls), "shop.db": ("refunds", refunds.assign(created_at=times)[numbers % 20 > 0])}
    for file, (name, table) in tables.items():
        with closing(sqlite3.connect(folder / file)) as database:
            table.to_sql(name, database, index=False)
    (folder / "contracts.yaml").write_text(CONTRACTS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000)
    size = parser.parse_args().calls
    print(f"{size:,} calls on {machine()}\n")
    print("| Table | Audit | Peak MB | DuckDB | Ratio |\n| --- | --- | --- | --- | --- |")
    with TemporaryDirectory() as scratch:
        write_shop(folder := Path(scratch), size)
        (folder / "speed").symlink_to(Path(__file__).absolute().with_name("speed"))
        for name in ("calls.csv", "calls.jsonl", "calls.parquet", "calls.db"):
            ours = measure([*COMMAND, "audit", name, "--contracts", "contracts.yaml"], memory=True, folder=folder)
            theirs = measure([sys.executable, "-c", BY_HAND, name], folder=folder)
            if f"{int(theirs.output):,} satisfied" not in ours.output:
                sys.exit(f"DuckDB counts {theirs.output.strip()} satisfied calls, and the audit says:\n{ours.output}")
            times = ours.cpu_seconds, theirs.cpu_seconds
            print(f"| {name} | {times[0]:.1f} s | {ours.peak_mb:.0f} | {times[1]:.1f} s | {times[0] / times[1]:.1f} |")


if __name__ == "__main__":
    main()
