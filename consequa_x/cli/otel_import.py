"""`consequa-x otel-import`"""

import argparse
import re
from collections import Counter
from pathlib import Path

from consequa_x.errors import ValidationError
from consequa_x.otel import from_otlp
from consequa_x.support.files import new_folder, read_document, write_new
from consequa_x.support.text import counted, printable

EXAMPLE = "consequa-x otel-import spans.json --output-dir traces"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="an export with payloads, or a collector's file that holds one")
    parser.add_argument("--output-dir", type=Path, required=True, metavar="DIR", help="a new or empty folder")


def run(args: argparse.Namespace) -> int:
    document = read_document(args.file)
    try:
        traces = from_otlp(document)
    except ValidationError as error:
        raise type(error)(f"{args.file}: {error}") from None
    uses: Counter[str] = Counter()
    with new_folder(args.output_dir) as folder:
        for trace in traces:
            stem = re.sub(r"[^A-Za-z0-9_-]", "_", trace.trace_id)[:100]
            uses[stem.lower()] += 1  # Some file systems ignore case.
            name = f"{stem}.json" if uses[stem.lower()] == 1 else f"{stem}.{uses[stem.lower()]}.json"
            write_new(folder / name, trace.to_json(indent=2) + "\n", tidy=False)
    print(printable(f"Restored {counted(len(traces), 'trace')} to {args.output_dir}"))
    return 0
