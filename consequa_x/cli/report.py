"""`consequa-x report`: one trace, or a whole collection, as an HTML file."""

import argparse
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from consequa_x.cli.options import deliver
from consequa_x.errors import ValidationError
from consequa_x.loading import read_trace, read_traces
from consequa_x.records import Trace
from consequa_x.support.files import require_new
from consequa_x.views.report import render_report

if TYPE_CHECKING:
    from consequa_x.frames.collection import Collection

EXAMPLE = "consequa-x report week-01 --output week-01.html --include-details --redact email"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="an audit's folder; or traces or stores")
    parser.add_argument("--output", required=True, type=Path, metavar="FILE", help="the new HTML file")
    parser.add_argument("--id", dest="trace_id", metavar="TRACE_ID", help="report only this trace")
    parser.add_argument("--include-details", action="store_true", help="show captured values and text")
    parser.add_argument(
        "--redact", action="append", default=[], metavar="KEY", help="blank this key's values everywhere"
    )


def run(args: argparse.Namespace) -> int:
    require_new(args.output)
    page = render_report(_subject(args.paths, args.trace_id), args.include_details, args.redact)
    deliver(page, args.output, "the report", shared=not args.include_details)
    return 0


def _subject(paths: list[Path], trace_id: str | None) -> "Trace | Collection":
    if trace_id is not None:
        if len(paths) > 1:
            raise ValidationError("--id picks a trace from one PATH. Name only the one that holds it.")
        return read_trace(paths[0], trace_id)
    # One trace needs no frames, and so no pandas.
    if len(paths) == 1 and paths[0].is_file() and len(first := list(islice(read_traces(paths), 2))) == 1:
        return first[0]
    from consequa_x.results.result import load

    return load(paths)
