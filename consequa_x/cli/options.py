"""Options that several commands share."""

import argparse
from pathlib import Path

from consequa_x.support.files import write_new
from consequa_x.support.text import printable


def add_workers(parser: argparse.ArgumentParser) -> None:
    """Add `--workers` and `--scheduler`. Both are None unless given."""
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=_worker_count, metavar="N", help="processes to use (default: by input size)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")


def add_trace(parser: argparse.ArgumentParser) -> None:
    """Add the argument that names one trace, and `--id`."""
    parser.add_argument("trace", metavar="TRACE", help="a trace file, a journal, or a store or folder with --id")
    add_trace_id(parser)


def add_trace_id(parser: argparse.ArgumentParser) -> None:
    """Add `--id`, which picks a trace from a store or folder."""
    parser.add_argument("--id", dest="trace_id", metavar="ID", help="which of several traces, or an alias such as A17")


def add_output(parser: argparse.ArgumentParser) -> None:
    """Add `--output`, for a command that otherwise prints its result."""
    parser.add_argument("--output", type=Path, metavar="FILE", help="write to this new file instead of printing")


def add_new_trace(parser: argparse.ArgumentParser) -> None:
    """Add `--output`, for a command that makes a changed copy of a trace."""
    parser.add_argument("--output", type=Path, required=True, metavar="NEW", help="the new trace file")


def deliver(text: str, output: Path | None, what: str, *, shared: bool = False) -> None:
    """Print a result, or save it as `--output` asks. A `shared` result holds no captured values."""
    if output is None:
        print(text)
    else:
        write_new(output, text + "\n", shared=shared)
        print(printable(f"Wrote {what} to {output}"))


def _worker_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number of at least 1")
    return int(text)
