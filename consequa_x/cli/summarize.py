"""`consequa-x summarize`: count outcomes and findings across any number of traces."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from consequa_x.cli.exits import BAD_INPUT
from consequa_x.cli.options import add_output, add_workers, deliver
from consequa_x.errors import SchemaVersionError, ValidationError
from consequa_x.explanation.summary import Summary, summarize
from consequa_x.loading import Entry, Piece, find_files, partition, scan
from consequa_x.records import Trace
from consequa_x.records.audit_store import EVIDENCE_SUFFIX
from consequa_x.records.lines import LineCounter
from consequa_x.support.files import require_new
from consequa_x.support.jsontext import parse_json, pretty_json
from consequa_x.support.parallel import map_partitions, workers_for
from consequa_x.support.text import counted, markdown_text, printable

EXAMPLE = "consequa-x summarize traces/ week-01 --format markdown"

BATCH_BYTES = 2**21
BYTES_PER_WORKER = 2**22


class _Batch(NamedTuple):
    summary: Summary
    invalid: list[Entry]
    skipped: int


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="trace files, stores, journals or folders")
    parser.add_argument("--format", choices=["text", "markdown", "json"], default="text", help="default: text")
    parser.add_argument("--advice", action="store_true", help="also count the retry advice, which takes longer")
    add_output(parser)
    add_workers(parser)


def run(args: argparse.Namespace) -> int:
    if args.output:
        require_new(args.output)
    files = find_files(args.paths)
    batches = list(
        map_partitions(
            partial(_summarize_batch, advice=args.advice),
            partition(files, BATCH_BYTES),
            workers=args.workers or workers_for(sum(file.size for file in files), BYTES_PER_WORKER),
            scheduler=args.scheduler,
            description="Summarizing",
        )
    )
    summary = Summary.merge(batch.summary for batch in batches)
    skipped = sum(batch.skipped for batch in batches)
    lines = LineCounter()
    invalid = [_listed(entry, lines) for batch in batches for entry in batch.invalid]

    text = _rendered(summary, invalid, skipped, args.format)
    deliver(text, args.output, f"the summary of {counted(summary.traces, 'trace')}")
    if invalid:
        hint = f"`consequa-x validate {invalid[0]['path']}` says why"
        print(printable(f"consequa-x: left out {counted(len(invalid), 'invalid input')}. {hint}."), file=sys.stderr)
    return BAD_INPUT if invalid else 0


def _summarize_batch(pieces: list[Piece], advice: bool) -> _Batch:
    others: list[Entry] = []
    kept = [None if advice else _kept_summary(piece) for piece in pieces]

    def traces(some: Iterable[Piece]) -> Iterator[Trace]:
        for piece in some:
            for entry in scan(piece):
                if entry.trace is not None:
                    yield entry.trace
                else:
                    others.append(_without_content(entry))

    summaries: list[Summary] = []
    for is_kept, its in groupby(zip(kept, pieces, strict=True), lambda each: each[0] is not None):
        known, some = zip(*its, strict=True)
        summaries += known if is_kept else [summarize(traces(some), advice=advice)]
    invalid = [entry for entry in others if entry.error]
    return _Batch(Summary.merge(summaries), invalid, len(others) - len(invalid))


def _kept_summary(piece: Piece) -> Summary | None:
    """An audit's evidence has its own. If that is damaged, reading its traces says so."""
    if piece.path.endswith(EVIDENCE_SUFFIX):
        from consequa_x.auditing.store import StoredEvidence

        with suppress(ValidationError):
            return StoredEvidence(Path(piece.path)).summary(Summary)
    return None


def _without_content(entry: Entry) -> Entry:
    """A summary is made to be shared, and an error's message may quote the trace."""
    if entry.error is None:
        return entry
    reason = "in another schema version" if isinstance(entry.error, SchemaVersionError) else "not a valid trace"
    try:
        parse_json(entry.text or b"{}")
    except ValidationError as malformed:
        reason = str(malformed)  # It gives only the position.
    return Entry(entry.piece, error=type(entry.error)(reason), number=entry.number)


def _listed(entry: Entry, lines: LineCounter) -> dict[str, Any]:
    line = {} if entry.number is None else {"line": entry.line(lines)}
    return {
        "path": printable(entry.piece.name),
        **line,
        "error": type(entry.error).__name__,
        "reason": str(entry.error),
    }


def _rendered(summary: Summary, invalid: list[dict[str, Any]], skipped: int, form: str) -> str:
    if form == "json":
        return pretty_json({**summary.to_dict(), "invalid": invalid, "skipped_non_trace_files": skipped})
    markdown = form == "markdown"
    lines = [summary.to_markdown() if markdown else summary.to_text()]
    if skipped:
        lines += ["", f"Skipped {counted(skipped, 'JSON file that is not a trace', 'JSON files that are not traces')}."]
    if invalid:
        lines += ["", f"Invalid, and not counted ({len(invalid):,}):"]
    for each in invalid:
        place = each["path"] + (f", line {each['line']}" if "line" in each else "")
        lines.append(f"- {markdown_text(place) if markdown else place}: {each['reason']}")
    return "\n".join(lines)
