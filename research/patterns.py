"""How often patterns find a planted cause, how often they see one in noise, and what they cost.

python research/patterns.py --output output/patterns

Each world is a log and two exports, audited as a user's would be. Its runs differ in how often they fail, whatever
their circumstances, so actions that share a run are alike also where nothing is planted.
"""

import argparse
import json
import operator
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from consequa_x import audit
from consequa_x.logs import Call, Run
from consequa_x.support.files import new_folder

START_MS, DAY_MS = 1_767_571_200_000, 86_400_000
CONTRACTS = {
    "version": 1,
    "tools": {
        "update_order": {
            "updates": "orders",
            "where": {"id": "$args.order_id"},
            "expect": {"speed": "$args.speed", "amount": "$args.amount"},
        }
    },
}


class Cause(NamedTuple):
    fact: str
    test: Any
    value: Any
    words: str
    """What a condition that has found it says."""


CAUSES = [
    Cause("currency", operator.eq, "EUR", "args.currency = EUR"),
    Cause("amount", operator.ge, 700, "args.amount >= "),
    Cause("amount", operator.lt, 250, "args.amount < "),
    Cause("model", operator.eq, "small", "labels.model = small"),
    Cause("region", operator.eq, "west", "labels.region = west"),
    Cause("old_speed", operator.eq, "freight", "before.speed = freight"),
    Cause("changes_speed", operator.eq, True, "speed differs from the row before"),
    Cause("node", operator.eq, "n2", "result.node = n2"),
    Cause("previous", operator.eq, "search", "the previous call = search"),
    Cause("start", operator.ge, START_MS + 5 * DAY_MS + DAY_MS // 2, "it began at or after"),
    Cause("hour", operator.lt, 8, "the hour (UTC) < "),
    Cause("items", operator.ge, 4, "the length of args.items >= 4"),
]


def world(seed: int, terms: int, folder: Path, runs: int = 400) -> tuple[list[Run], dict[str, Any], list[Cause]]:
    """Runs, their contracts, and the cause of that many terms that was planted."""
    random = Random(seed)
    causes = random.sample(CAUSES, terms)
    while len({cause.fact for cause in causes}) < terms:
        causes = random.sample(CAUSES, terms)
    usual, raised, most_calls = random.uniform(0.01, 0.08), random.uniform(0.5, 0.95), random.choice([1, 3, 8])
    logs, before, after = [], [], []
    for number in range(runs):
        labels = {"model": random.choice(["small", "large", "huge"]), "region": random.choice(["east", "west", "far"])}
        own_rate = random.betavariate(usual * 2, (1 - usual) * 2)
        now, steps = START_MS + random.randrange(9 * DAY_MS), []
        for _ in range(random.randint(1, most_calls)):
            now += 5_000
            arguments = {
                "order_id": f"ORD-{random.getrandbits(48):x}",
                "speed": random.choice(["post", "air", "freight"]),
                "amount": random.randrange(100, 100_000) / 100,
                "currency": random.choice(["EUR", "USD", "GBP"]),
                "items": ["item"] * random.randint(1, 5),
                "note": "x" * random.randrange(60),
            }
            old_speed = random.choice([arguments["speed"], random.choice(["post", "air", "freight"])])
            facts = arguments | labels | {"items": len(arguments["items"]), "start": now, "hour": now // 3_600_000 % 24}
            facts |= {"old_speed": old_speed, "changes_speed": old_speed != arguments["speed"]}
            facts |= {"node": random.choice(["n1", "n2", "n3"]), "previous": random.choice(["search", "get", "list"])}
            inside = bool(causes) and all(cause.test(facts[cause.fact], cause.value) for cause in causes)
            row = {"id": arguments["order_id"], "speed": old_speed, "amount": 0}
            fails = random.random() < (raised if inside else own_rate)
            before.append(row)
            after.append(row if fails else row | {"speed": arguments["speed"], "amount": arguments["amount"]})
            answer = {"ok": True, "node": facts["node"]}
            steps.append(Call(tool=facts["previous"], arguments={}, answered=True, result=[], started_ms=now - 1_000))
            steps.append(Call(tool="update_order", arguments=arguments, answered=True, result=answer, started_ms=now))
        logs.append(Run(id=f"run-{number}", steps=steps, labels=labels))
    source = {"id": "id", "as_of": "after_runs"}
    for key, rows in ("file", after), ("before", before):
        source[key] = str(folder / f"{key}.jsonl")
        Path(source[key]).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return logs, CONTRACTS | {"sources": {"orders": source}}, causes


def is_right(seed: int, terms: int) -> bool:
    """The planted cause comes first, with no other term; or nothing was planted and nothing is shown."""
    with TemporaryDirectory() as folder:
        runs, contracts, causes = world(seed, terms, Path(folder))
        conditions = list(audit(runs, contracts).patterns["condition"])
    if not (causes and conditions):
        return not (causes or conditions)
    return conditions[0].count(" and ") == terms - 1 and all(cause.words in conditions[0] for cause in causes)


def cost(actions: int) -> dict[str, Any]:
    """CPU time in one process. The logs are given in memory, so the audit is as short as it can be."""
    with TemporaryDirectory() as folder:
        # This world has two actions a run, and its cause is the dearest to count: it rests on the row before.
        runs, contracts, _ = world(0, 2, Path(folder), actions // 2)
        started = time.process_time()
        result = audit(runs, contracts, workers=1)
        audited = time.process_time()
        found = len(result.patterns)
        share = (time.process_time() - audited) / (audited - started)
    return {"actions": result.size, "audit_s": round(audited - started, 2), "found": found, "added": round(share, 3)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--output", type=Path, help="a new folder")
    parser.add_argument("--worlds", type=int, default=200, help="with a cause, and as many with none")
    parser.add_argument("--actions", type=int, default=100_000, help="of the audit that is timed")
    args = parser.parse_args()
    seeds = range(args.worlds)
    results = {
        "worlds": args.worlds,
        "planted_cause_first": sum(is_right(seed, 1 + seed % 2) for seed in seeds),
        "pattern_in_noise": sum(not is_right(args.worlds + seed, 0) for seed in seeds),
        "cost": cost(args.actions),
    }
    print(text := json.dumps(results, indent=2))
    if args.output:
        with new_folder(args.output) as folder:
            (folder / "results.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
