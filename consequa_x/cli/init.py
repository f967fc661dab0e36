"""`consequa-x init`"""

import argparse
import logging
import shlex
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from consequa_x.auditing.drafting.sampling import Sample, merged, sample_of
from consequa_x.backends import GivenLogs
from consequa_x.cli.log_options import add_logs, given_logs
from consequa_x.errors import ValidationError
from consequa_x.logs import Run
from consequa_x.logs.batches import map_runs, size_of
from consequa_x.logs.window import Window
from consequa_x.results.workplace import workplace
from consequa_x.support.files import write_new
from consequa_x.support.text import counted, printable

if TYPE_CHECKING:
    from consequa_x.auditing.drafting.draft import Draft

EXAMPLE = "consequa-x init logs/ --source sqlite:///shop.db"


def configure(parser: argparse.ArgumentParser) -> None:
    add_logs(parser)
    parser.add_argument(
        "--source", required=True, nargs="+", action="extend", metavar="URL_OR_FILE", help="a database or an export"
    )
    parser.add_argument(
        "--before",
        nargs="+",
        action="extend",
        default=[],
        type=Path,
        metavar="FILE",
        help="an export from before the runs",
    )
    parser.add_argument("--output", type=Path, default="contracts.yaml", metavar="FILE", help="default: %(default)s")


def run(args: argparse.Namespace) -> int:
    if args.output.suffix.lower() == ".json":
        raise ValidationError(f"{args.output}: a draft is YAML, for the sake of its comments. Name it .yaml.")
    logs = given_logs(args)
    sample = _sample(logs)

    from consequa_x.auditing.drafting.draft import draft_contracts  # Late, so that workers could still be forked.

    draft = draft_contracts(sample, args.source, args.before, args.output.parent)
    write_new(args.output, draft.text + (f"\n{logs.table.as_yaml()}" if logs.table else ""), shared=True)

    command = ["consequa-x", "audit", *logs.words(), "--contracts", str(args.output), "--output", "audit"]
    lines = [f"Drafted {args.output}, and audited it:", *_report(draft)]
    lines += [f"The file holds no password: set {name} in the environment." for name in draft.variables]
    lines += ["Check each line that says guess, then run:", f"  {shlex.join(command)}"]
    print(*map(printable, lines), sep="\n")
    return 0


def _sample(logs: GivenLogs) -> Sample:
    """Large logs are read as an audit reads them, in parallel, and only a few runs of each batch are kept."""
    with logs.opened() as opened:
        size = size_of(opened.paths)
        take = partial(_sample_batch, logs.window)
        with workplace(size, None, None, None) as place:
            batches = map_runs(take, opened.paths, logs.log_format, place.executor, place.spill, opened.warn)
            sample = merged(batches if opened.paths or not opened.spooled else ())
    for caution in opened.cautions:
        logging.getLogger("consequa_x").warning("%s", printable(caution))
    return sample


def _sample_batch(window: Window, _: int, runs: Iterable[Run]) -> Sample:
    return sample_of(filter(window.touches, runs) if window else runs)


def _report(draft: "Draft") -> Iterator[str]:
    sample = draft.sample
    for tool, writes in draft.writes.items():
        tally = draft.tallies[tool]
        rest = {"flagged": tally.flagged, "unknown": tally.unknown, "not checked": tally.unchecked}
        others = "".join(f", {count:,} {word}" for word, count in rest.items() if count)
        calls = counted(tally.explained + sum(rest.values()), "call")
        yield f"  {tool} {writes}: explains {tally.explained:,} of {calls}{others}"
    if not sample.is_whole:
        yield f"Those are the calls in {len(sample.runs):,} of the {sample.runs_read:,} runs."
    if draft.unchecked:
        yield "Each of these is another job of the tool, or a fault that it always has. Find out which:"
        yield from (f"  {note}" for note in draft.unchecked)
    if draft.unmatched:
        yield "These tools may write, and have no entry:"
        yield from (f"  {tool} ({counted(sample.calls[tool], 'call')}): {why}" for tool, why in draft.unmatched.items())
