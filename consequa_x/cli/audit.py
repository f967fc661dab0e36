"""`consequa-x audit`"""

import argparse
from pathlib import Path

from consequa_x.cli.claim_options import add_claim_reader, claim_reader
from consequa_x.cli.log_options import add_logs, given_logs
from consequa_x.cli.options import add_workers
from consequa_x.support.files import require_vacant
from consequa_x.support.text import counted

EXAMPLE = "consequa-x audit logs/ --contracts contracts.yaml --output week-01 --fail-on high"

_GATES = ("high", "medium", "unknown")


def configure(parser: argparse.ArgumentParser) -> None:
    add_logs(parser)
    parser.add_argument("--contracts", required=True, type=Path, metavar="FILE", help="the contracts file")
    parser.add_argument("--output", type=Path, metavar="DIR", help="a new or empty folder (default: write nothing)")
    parser.add_argument("--fail-on", choices=_GATES, help="exit 1 if any action has this severity or a worse one")
    parser.add_argument("--include-details", action="store_true", help="show captured values in the report")
    parser.add_argument("--redact", action="append", default=[], metavar="KEY", help="blank this key in the report")
    add_claim_reader(parser)
    add_workers(parser)
    parser.add_argument("--scratch", type=Path, metavar="DIR", help="for working files, which all workers must reach")


def run(args: argparse.Namespace) -> int:
    from consequa_x.results.auditing import auditing

    if args.output:
        require_vacant(args.output)
    options = args.workers, args.scheduler, args.scratch
    with auditing(given_logs(args), args.contracts, {}, *options, claim_reader=claim_reader(args)) as (
        result,
        executor,
    ):
        if args.output:
            result.save_with(executor, args.output, args.include_details, args.redact)

    from consequa_x.results.digest import digest, whereabouts

    print(digest(result), whereabouts(args.output) if args.output else "Add --output DIR to keep a report.", sep="\n\n")
    if args.fail_on == "unknown" and not result.size:
        print("Failed: there was nothing to check.")
        return 1
    if args.fail_on and (failing := int((result.open_actions["severity"] <= args.fail_on).sum())):
        print(f"Failed: {counted(failing, 'action')} of severity {args.fail_on} or worse.")
        return 1
    if args.fail_on and result.notes and (unasked := result.notes.unasked):
        print(f"Failed: {counted(len(unasked), 'record')} changed with no call behind it.")
        return 1
    if args.fail_on and result.notes and result.notes.in_doubt:
        print(f"Failed: {counted(result.notes.in_doubt, 'successful action')} found no record, and may be lost.")
        return 1
    return 0
