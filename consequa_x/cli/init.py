"""`consequa-x init`"""

import argparse
import shlex
from pathlib import Path

from consequa_x.errors import ValidationError
from consequa_x.logs import LOG_FORMATS, read_runs
from consequa_x.support.files import write_new
from consequa_x.support.progress import tracked
from consequa_x.support.text import printable

EXAMPLE = "consequa-x init logs/ --source sqlite:///shop.db"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logs", nargs="+", type=Path, metavar="LOG", help="log files or folders")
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
    parser.add_argument("--log-format", choices=LOG_FORMATS, help="default: recognised from the content")


def run(args: argparse.Namespace) -> int:
    from consequa_x.auditing.drafting import draft_contracts

    if args.output.suffix.lower() == ".json":
        raise ValidationError(f"{args.output}: a draft is YAML, for the sake of its comments. Name it .yaml.")
    runs = tracked(read_runs(args.logs, args.log_format), "Reading logs")
    draft = draft_contracts(runs, args.source, args.before, args.output.parent)
    write_new(args.output, draft.text, shared=True)

    lines = [f"Drafted {args.output}:", *(f"  {tool} {write}" for tool, write in draft.writes.items())]
    if draft.unmatched:
        lines.append(f"No rows were found for {', '.join(draft.unmatched)}.")
    lines += [f"The file holds no password: set {name} in the environment." for name in draft.variables]
    log_format = ["--log-format", args.log_format] if args.log_format else []
    command = ["consequa-x", "audit", *map(str, args.logs), *log_format, "--contracts", str(args.output)]
    lines += ["Check each line that says guess, then run:", f"  {shlex.join(command)} --output audit"]
    print(*map(printable, lines), sep="\n")
    return 0
