"""`consequa-x audit`"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from consequa_x.cli.claim_options import add_claim_reader, claim_reader
from consequa_x.cli.log_options import add_logs, given_logs
from consequa_x.cli.options import add_workers
from consequa_x.cli.telling import Teller, add_telling
from consequa_x.means import Means
from consequa_x.support.files import require_vacant
from consequa_x.support.text import counted

if TYPE_CHECKING:
    from consequa_x.frames.collection import Collection

EXAMPLE = "consequa-x audit logs/ --contracts contracts.yaml --output week-01 --fail-on high"

_GATES = ("high", "medium", "unknown")


def configure(parser: argparse.ArgumentParser) -> None:
    add_logs(parser)
    parser.add_argument("--contracts", required=True, type=Path, metavar="FILE", help="the contracts file")
    parser.add_argument("--output", type=Path, metavar="DIR", help="a new or empty folder (default: write nothing)")
    parser.add_argument("--fail-on", choices=_GATES, help="exit 1 on a finding of this severity or a worse one")
    parser.add_argument("--include-details", action="store_true", help="show captured values in the report")
    parser.add_argument("--redact", action="append", default=[], metavar="KEY", help="blank this key in the report")
    add_telling(parser)
    add_claim_reader(parser)
    add_workers(parser)
    parser.add_argument("--scratch", type=Path, metavar="DIR", help="for working files, which all workers must reach")


def run(args: argparse.Namespace) -> int:
    from consequa_x.results.auditing import auditing

    if args.output:
        require_vacant(args.output)
    teller, given = Teller(args), given_logs(args)
    means = Means(claim_reader=claim_reader(args), workers=args.workers, scheduler=args.scheduler, scratch=args.scratch)
    if args.state is not None:
        return teller.audit_with_state(given, means)
    with auditing(given, args.contracts, means) as (result, executor):
        if args.output:
            result.save_with(executor, args.output, args.include_details, args.redact)

    from consequa_x.results.digest import digest, whereabouts

    files = whereabouts(args.output) if args.output else "Add --output DIR to keep a report."
    return teller.tell(result, f"{digest(result)}\n\n{files}", args.fail_on and _failure(result, args.fail_on))


def _failure(result: "Collection", gate: str) -> str | None:
    if gate == "unknown" and not result.size:
        return "there was nothing to check."
    if failing := int((result.open_actions["severity"] <= gate).sum()):
        return f"{counted(failing, 'action')} of severity {gate} or worse."
    if result.notes and (unasked := result.notes.unasked):
        return f"{counted(len(unasked), 'record')} changed with no call behind it."
    if result.notes and result.notes.in_doubt:
        return f"{counted(result.notes.in_doubt, 'successful action')} found no record, and may be lost."
    return None
