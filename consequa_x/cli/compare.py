"""`consequa-x compare`: what differs between two traces."""

import argparse

from consequa_x.cli.options import add_output, add_trace_id, deliver
from consequa_x.explanation.comparison import compare
from consequa_x.loading import read_trace

EXAMPLE = "consequa-x compare before.json after.json --fail-on-difference"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("left", metavar="A", help="a trace file or a journal")
    parser.add_argument("right", metavar="B", help="the trace to hold against it; actions are paired by id")
    parser.add_argument("--format", choices=["text", "json"], default="text", help="default: text")
    parser.add_argument("--fail-on-difference", action="store_true", help="exit 1 if anything differs")
    add_trace_id(parser)
    add_output(parser)


def run(args: argparse.Namespace) -> int:
    comparison = compare(read_trace(args.left, args.trace_id), read_trace(args.right, args.trace_id))
    deliver(comparison.to_json() if args.format == "json" else comparison.to_text(), args.output, "the comparison")
    return int(args.fail_on_difference and not comparison.same)
