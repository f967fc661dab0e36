"""`consequa-x experiment`: run a replay, shapley or calibration study."""

import argparse
import sys
import textwrap
from importlib.util import find_spec
from pathlib import Path

from consequa_x.cli.options import add_workers
from consequa_x.support.parallel import workers_for
from consequa_x.support.text import printable

EXAMPLE = "consequa-x experiment calibration --quick --output calibration/"

_MOST_USEFUL_WORKERS = 16


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", choices=["replay", "shapley", "calibration"])
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="a new folder for the results")
    parser.add_argument("--quick", action="store_true", help="take seconds instead of minutes, with far fewer runs")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    parser.add_argument(
        "--shapiq-python",
        metavar="PYTHON",
        help="shapley: an interpreter with shapiq and xgboost to compare with (default: this one, if it has them)",
    )
    add_workers(parser)


def run(args: argparse.Namespace) -> int:
    from consequa_x.research.studies import Settings, run_study  # Takes a second, which --help should not.

    has_shapiq = find_spec("shapiq") and find_spec("xgboost")
    shapiq_python = args.shapiq_python or (sys.executable if has_shapiq else None)
    settings = Settings(
        quick=args.quick,
        seed=args.seed,
        workers=args.workers or (1 if args.quick else workers_for(_MOST_USEFUL_WORKERS, 1)),
        scheduler=args.scheduler,
        shapiq_python=shapiq_python if args.study == "shapley" else None,
    )
    for exhibit in run_study(args.study, settings, args.output).exhibits:
        print(exhibit.title, textwrap.indent(textwrap.fill(exhibit.finding, 100), "  "), sep="\n")
    if args.study == "shapley" and not shapiq_python:
        print("Skipped shapiq, which is not installed here. It needs Python 3.12: name one with --shapiq-python.")
    print(printable(f"Wrote the protocol, tables and figures to {args.output}. Open {args.output / 'report.html'}"))
    return 0
