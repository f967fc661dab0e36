"""The command line: survey many worlds, or show one. Exits with 1 if the product does not pass."""

import argparse
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from consequa_x.support.files import new_folder
from consequa_x.support.progress import tracked
from research import audit_worlds
from research.audit_worlds.generate import generate
from research.audit_worlds.offices import survey as offices
from research.audit_worlds.show import describe
from research.audit_worlds.survey import Tally, survey

WORLDS_PER_TASK = 250


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m research.audit_worlds",
        description=audit_worlds.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--offices", action="store_true", help="the worlds with lists, balances and histories")
    parser.add_argument("--worlds", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first world")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--output", type=Path, default=Path("output/audit_worlds"), help="a new folder for counts.json")
    parser.add_argument("--show", type=int, metavar="SEED", help="print one world, and write nothing")
    args = parser.parse_args()
    if args.show is not None:
        print(*(offices.describe(args.show) if args.offices else describe(generate(args.show))), sep="\n")
        return 0

    seeds = range(args.seed, args.seed + args.worlds)
    tasks = [seeds[start : start + WORLDS_PER_TASK] for start in range(0, len(seeds), WORLDS_PER_TASK)]
    total = Tally()
    with new_folder(args.output) as folder, ProcessPoolExecutor(args.workers) as pool:
        for tally in tracked(pool.map(offices.survey if args.offices else survey, tasks), "Worlds", len(tasks)):
            total.add(tally)
        report = {
            "command": f"{parser.prog}{' --offices' * args.offices} --worlds {args.worlds} --seed {args.seed}",
            **total.report(),
        }
        (folder / "counts.json").write_text(json.dumps(report, indent=2) + "\n")

    totals = total.counts["totals"]
    print(f"{totals['worlds']:,} worlds, {totals['actions']:,} actions, {total.counts['exemptions'].total():,} exempt")
    print(f"{total.settled_but_unknown:.1%} of {totals['settled']:,} settled actions came out unknown")
    print(f"{total.due_retries_permitted:.1%} of {totals['retries due']:,} retries that were due were permitted")
    for kind, count in total.counts["faults"].most_common():
        print(f"{count:>7,} {kind}, as in seeds {', '.join(map(str, total.seeds[kind]))}")
    return 0 if total.passed else 1


if __name__ == "__main__":
    sys.exit(main())
