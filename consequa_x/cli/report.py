"""`consequa-x report`: one trace, or a whole collection, as an HTML file."""

import argparse
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from consequa_x.cli.options import deliver
from consequa_x.errors import ValidationError
from consequa_x.explanation import ActionExplanation
from consequa_x.loading import read_traces
from consequa_x.records import Trace
from consequa_x.support.files import require_new
from consequa_x.support.text import printable
from consequa_x.views.report import render_report
from consequa_x.views.words import listed

if TYPE_CHECKING:
    from consequa_x.frames.collection import Collection

EXAMPLE = "consequa-x report week-01 --output week-01.html --include-details --redact email"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="an audit's folder, a state, or traces")
    parser.add_argument("--output", required=True, type=Path, metavar="FILE", help="the new HTML file")
    parser.add_argument("--id", dest="trace_id", metavar="ID", help="report only this run, or this action (A17)")
    parser.add_argument("--include-details", action="store_true", help="show captured values and text")
    parser.add_argument(
        "--redact", action="append", default=[], metavar="KEY", help="blank this key's values everywhere"
    )


def run(args: argparse.Namespace) -> int:
    require_new(args.output)
    page = render_report(_subject(args.paths, args.trace_id), args.include_details, args.redact)
    deliver(page, args.output, "the report", shared=not args.include_details)
    return 0


def _subject(paths: list[Path], wanted: str | None) -> "Trace | ActionExplanation | Collection":
    if wanted is not None and len(paths) > 1:
        raise ValidationError("--id picks a trace from one PATH. Name only the one that holds it.")
    # One trace needs no frames, and so no pandas. What is wrong with a file is said below.
    with suppress(ValidationError):
        if wanted is None and len(paths) == 1 and paths[0].is_file():
            first = list(islice(read_traces(paths), 2))
            if len(first) == 1:
                return first[0]
    from consequa_x.results.result import load
    from consequa_x.workbench.sources import sources_in

    sources = sources_in(paths)
    if len(sources) > 1:
        print(printable(f"Pooling {listed([each.name for each in sources])}. Their aliases are numbered anew."))
    collection = load(paths if len(sources) > 1 else sources[0].paths)
    return collection if wanted is None else collection.find(wanted)
