"""The arguments that name logs, for every command that reads them."""

import argparse

from consequa_x.backends import GivenLogs
from consequa_x.logs import LOG_FORMATS


def add_logs(parser: argparse.ArgumentParser, *table_aliases: str) -> None:
    parser.add_argument(
        "logs", nargs="+", metavar="LOG", help="log files or folders, or the URL of Phoenix, MLflow or Langfuse"
    )
    parser.add_argument(
        "--log-format", metavar="NAME", help=f"one of {', '.join(LOG_FORMATS)} (default: recognised from the content)"
    )
    parser.add_argument(
        "--log-table",
        *table_aliases,
        metavar="MAPPING",
        help="for a table of calls: a file with `log_table`, or run=COLUMN,tool=COLUMN,...",
    )
    parser.add_argument(
        "--since", metavar="TIME", help="leave out what came before this time, such as 2026-01-05 or 2h"
    )
    parser.add_argument("--until", metavar="TIME", help="leave out what came at this time or later")


def given_logs(args: argparse.Namespace) -> GivenLogs:
    return GivenLogs.of(args.logs, args.log_format, args.log_table, args.since, args.until)
