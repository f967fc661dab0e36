"""The time of `init` against that of the audit which its draft gives, on many runs and many tables.

python -m research.init_speed [RUNS] [TABLES]
"""

import json
import random
import resource
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

OLD_ROWS = 8_000
"""Of each table, besides those of the runs."""


def write_business(folder: Path, runs: int, tables: int) -> None:
    """Each table has a tool that makes rows and one that closes them. One call in a hundred is a false success."""
    chance = random.Random(0)
    names = ["".join(chance.choices("bdfgklmnprstvz", k=7)) for _ in range(tables)]

    def new_row(number: int) -> list:
        return [number, f"C-{chance.randrange(10**6)}", chance.randrange(100, 10**6), "open"]

    rows = {name: [new_row(number) for number in range(1, OLD_ROWS + 1)] for name in names}
    with (folder / "logs.jsonl").open("w") as log:
        for number in range(runs):
            name, works = chance.choice(names), chance.random() > 0.01
            if chance.random() < 0.7:
                row = new_row(len(rows[name]) + 1)
                tool, arguments, result = f"new_{name}", {"customer": row[1], "amount": row[2] / 100}, {"id": row[0]}
                rows[name] += [row] * works
            else:
                row = rows[name][chance.randrange(OLD_ROWS)]
                tool, arguments, result = f"close_{name}", {"id": row[0]}, {"ok": True}
                row[3] = "closed" if works else row[3]
            messages = [{"role": "user", "content": f"Please see to the case of {row[1]}."}]
            messages += _exchange("a", "get_customer", {"customer": row[1]}, {"standing": "good"})
            messages += [*_exchange("b", tool, arguments, result), {"role": "assistant", "content": "That is done."}]
            log.write(json.dumps({"id": f"run-{number}", "messages": messages}) + "\n")
    with closing(sqlite3.connect(folder / "business.db")) as database, database:
        for name, its in rows.items():
            database.execute(f"CREATE TABLE {name} (id INTEGER PRIMARY KEY, customer TEXT, cents INTEGER, state TEXT)")
            database.executemany(f"INSERT INTO {name} VALUES (?, ?, ?, ?)", its)


def _exchange(call_id: str, tool: str, arguments: object, result: object) -> list[dict]:
    call = {"id": call_id, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    answer = {"role": "tool", "tool_call_id": call_id, "content": json.dumps(result)}
    return [{"role": "assistant", "tool_calls": [call]}, answer]


def cpu_seconds(folder: Path, *words: str) -> tuple[float, str]:
    """Of a command and its workers, with what it printed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([sys.executable, "-m", "consequa_x", *words], cwd=folder, check=True, stdout=subprocess.PIPE)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout.decode()


def main(runs: int = 100_000, tables: int = 50) -> None:
    with tempfile.TemporaryDirectory() as name:
        write_business(folder := Path(name), runs, tables)
        drafting, printed = cpu_seconds(folder, "init", "logs.jsonl", "--source", "business.db")
        auditing, _ = cpu_seconds(folder, "audit", "logs.jsonl", "--contracts", "contracts.yaml", "--output", "audit")
    print(f"{runs:,} runs and {tables} tables; {printed.count(': explains ')} of {2 * tables} tools drafted")
    print(f"init {drafting:.1f} s, audit {auditing:.1f} s of processor time: a ratio of {drafting / auditing:.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
