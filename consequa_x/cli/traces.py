"""`consequa-x traces`: the evidence of an audit, as a store of ordinary traces."""

import argparse
from pathlib import Path

from consequa_x.support.files import new_file
from consequa_x.support.text import counted, printable

EXAMPLE = "consequa-x traces week-01 --output week-01/traces.jsonl"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audit", type=Path, metavar="AUDIT", help="an audit's folder")
    parser.add_argument("--output", required=True, type=Path, metavar="FILE", help="the new JSON Lines file")


def run(args: argparse.Namespace) -> int:
    from consequa_x.results.folder import write_traces
    from consequa_x.results.result import load

    with new_file(args.output) as draft:
        traces = load(args.audit).traces
        write_traces(traces, draft)
    print(printable(f"Wrote {counted(len(traces), 'trace')} to {args.output}"))
    return 0
