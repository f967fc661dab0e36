"""How the cost of each kind of entry grows, beside that of a plain update.

python research/entries.py [--calls N]
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import consequa_x as cx
from consequa_x.logs import Call, Run

START_MS, BETWEEN_MS = 1_767_600_000_250, 60_000
BY_ID = {"updates": "items", "where": {"id": "$args.id"}}
CLOSE, ADD = BY_ID | {"expect": {"status": "closed"}}, BY_ID | {"adds": {"total": "$args.amount"}}

KINDS: dict[str, tuple[Any, Callable[[int], dict[str, Any]], bool]] = {
    "a plain update": (CLOSE, lambda n: {"id": n}, False),
    "a column that the call names": (
        BY_ID | {"expect": "$args.set"},
        lambda n: {"id": n, "set": {"status": "closed"}},
        False,
    ),
    "a list of three": (
        CLOSE | {"for_each": "$args.ids", "where": {"id": "$item"}},
        lambda n: {"ids": [3 * n, 3 * n + 1, 3 * n + 2]},
        False,
    ),
    "an update, with a history": (CLOSE, lambda n: {"id": n}, True),
    "one busy balance": (ADD, lambda n: {"id": 0, "amount": n + 1}, False),
    "one busy balance, with a history": (ADD, lambda n: {"id": 0, "amount": n + 1}, True),
}
"""Each with its entry, the arguments of its nth call, and whether its source has a history."""


def cpu_seconds(kind: str, calls: int, folder: Path) -> float:
    entry, arguments, has_history = KINDS[kind]
    runs, rows, versions = [], {}, []
    for n in range(calls):
        given, at = arguments(n), START_MS + n * BETWEEN_MS
        call = Call(tool="write", arguments=given, answered=True, result={"ok": True}, started_ms=at, ended_ms=at + 400)
        runs.append(Run(id=f"run-{n}", steps=[call]))
        for name in given.get("ids") or [given["id"]]:
            rows[name] = {
                "id": name,
                "status": "closed",
                "total": rows.get(name, {}).get("total", 0) + given.get("amount", 0),
            }
            versions.append(rows[name] | {"at": at + 200})
    earlier = [{"id": name, "status": "open", "total": 0} for name in rows]
    source: dict[str, Any] = {"id": "id", "only_writer": True, "time_unit": "ms"}
    path = folder / "earlier.json"
    path.write_text(
        json.dumps([each | {"at": START_MS // 2} for each in earlier] + versions if has_history else earlier)
    )
    source |= {"history": {"file": str(path), "at": "at"}} if has_history else {"before": str(path)}
    contracts = {"version": 1, "defaults": {"within": "30s"}, "sources": {"items": source}, "tools": {"write": entry}}
    began = time.process_time()
    result = cx.audit(runs, contracts, sources={"items": list(rows.values())}, workers=1)
    took = time.process_time() - began
    assert set(result.actions.state) == {"satisfied"}
    return took


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=2_000)
    calls = parser.parse_args().calls
    with TemporaryDirectory() as folder:
        cpu_seconds("a plain update", 10, Path(folder))
        times = {kind: [cpu_seconds(kind, size, Path(folder)) for size in (calls, 5 * calls)] for kind in KINDS}
    for kind, (small, large) in times.items():
        beside_plain = large / times["a plain update"][1]
        print(f"{kind:<34}{beside_plain:5.1f} x a plain update;{large / small:5.1f} x for 5 x the calls")


if __name__ == "__main__":
    main()
