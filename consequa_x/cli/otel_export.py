"""`consequa-x otel-export`"""

import argparse
from pathlib import Path

from consequa_x.errors import ValidationError
from consequa_x.loading import read_traces
from consequa_x.otel import to_otlp
from consequa_x.records.base import encode
from consequa_x.support.files import write_new
from consequa_x.support.text import counted, printable

EXAMPLE = "consequa-x otel-export trace.json --output spans.json --service-name refund-agent"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("trace", metavar="TRACE", help="a trace file, journal, store or folder")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE", help="the new OTLP/JSON file")
    parser.add_argument("--service-name", default="consequa-x", metavar="NAME", help="default: %(default)s")
    parser.add_argument(
        "--include-payloads", action="store_true", help="add arguments, results and readbacks, which otel-import needs"
    )
    parser.add_argument(
        "--origin-unix-ms", type=int, metavar="MS", help="when a trace that is not on the wall clock began"
    )


def run(args: argparse.Namespace) -> int:
    resources = [
        resource
        for trace in read_traces(args.trace)
        for resource in to_otlp(trace, args.service_name, args.include_payloads, args.origin_unix_ms)["resourceSpans"]
    ]
    if not resources:
        raise ValidationError(f"{args.trace}: holds no trace.")
    write_new(args.output, encode({"resourceSpans": resources}) + b"\n", shared=not args.include_payloads)
    spans = sum(len(scope["spans"]) for resource in resources for scope in resource["scopeSpans"])
    caution = ". They hold every captured value" if args.include_payloads else ""
    print(printable(f"Wrote {counted(spans, 'span')} to {args.output}{caution}"))
    return 0
