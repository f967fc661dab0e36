"""Run one trial of an audit with a state, and print its counts as JSON."""

import argparse
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

from research.standing.mishaps import Trial
from research.standing.month import Month
from research.standing.shop import Shop, listening
from research.standing.speed import compare


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m research.standing", description=__doc__)
    parser.add_argument("trial", choices=("month", "kills", "pairs", "full-disk", "speed"))
    parser.add_argument("size", type=int, help="how many days, mishaps or stored runs")
    parser.add_argument("--state", help="a new file or an empty PostgreSQL database (default: a temporary file)")
    parser.add_argument(
        "--folder", type=Path, help="full-disk: the small disk that holds the state; speed: for its shop"
    )
    parser.add_argument("--seed", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(_counts(args, Path(scratch)), indent=1))


def _counts(args: argparse.Namespace, scratch: Path) -> Mapping[str, float]:
    if args.trial == "speed":
        return compare(args.folder or scratch, args.size, args.seed)
    shop = Shop(scratch / "shop", args.state)
    if args.trial == "month":
        return Month(shop, args.seed).play(24 * args.size)
    with listening() as channel:
        warm = Shop(scratch / "warm")  # So that the forks have nothing left to import.
        warm.log("a.jsonl", warm.refund("a", "A", ()))
        warm.audit("--webhook", channel.url)
        trial = Trial(shop, channel, args.seed)
        if args.trial == "full-disk":
            trial.full_disks(args.size, args.folder)
        else:
            getattr(trial, args.trial)(args.size)
        return trial.conclude()


if __name__ == "__main__":
    main()
