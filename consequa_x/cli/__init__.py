"""The `consequa-x` command.

Each command is a module here with `EXAMPLE`, `configure(parser)` and `run(args) -> exit status`. Only the one
that was asked for is imported, and argparse loads in a tenth of the time of its rivals, so small jobs start fast.
"""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from consequa_x.cli.exits import BAD_INPUT, INTERRUPTED, PIPE_CLOSED
from consequa_x.credentials import without_credentials
from consequa_x.errors import ConsequaError
from consequa_x.support.text import printable
from consequa_x.version import __version__

COMMANDS = {
    "demo": "Generate a shop with a faulty agent, and audit it.",
    "init": "Draft a contracts file from logs and a source.",
    "calls": "List the tool calls found in logs.",
    "audit": "Check agent logs against the system of record.",
    "annotate": "Put verdicts on their spans in Phoenix, MLflow or Langfuse.",
    "findings": "List and close the findings of an audit with a state.",
    "blame": "Replay a finding's run on a model, to find the decision behind it.",
    "notebook": "Open a marimo notebook on an audit or on traces.",
    "report": "Write an HTML report of one trace or a collection.",
    "traces": "Write an audit's traces as JSON Lines.",
    "summarize": "Count outcomes and findings across traces.",
    "explain": "Explain each action of a trace.",
    "compare": "Compare two traces, action by action.",
    "verify": "Add a receipt to a trace, from readback files.",
    "validate": "Check trace files, and that their receipts still hold.",
    "migrate": "Convert a trace from schema 0.1.",
    "otel-export": "Write a trace as OpenTelemetry spans.",
    "otel-import": "Restore traces from an OpenTelemetry export.",
    "experiment": "Run a replay, shapley or calibration study.",
    "govern": "Compose, verify, run and patch governed workflows.",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Exit 0: done. Exit 1: a check that was asked for failed. Exit 2: bad input."""
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For consoles that lack a character of a user's text.
    try:
        args = _parser(words[0] if words else None).parse_args(words)
        status: int = args.run(args)
        sys.stdout.flush()
    except ConsequaError as error:
        print(f"consequa-x: {printable(str(error))}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("consequa-x: interrupted.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again on the way out.
        return PIPE_CLOSED
    return status


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(without_credentials(message))


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="consequa-x",
        description="Check what AI agents said they did against the system of record.",
        epilog="example: consequa-x demo",
    )
    parser.add_argument("--version", action="version", version=f"consequa-x-kit {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in [chosen] if chosen in COMMANDS else COMMANDS:  # The others are needed only to be listed.
        purpose = COMMANDS[name]
        command = commands.add_parser(
            name, help=purpose, description=purpose, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if name == chosen:
            module = import_module(f"{__name__}.{name.replace('-', '_')}")
            command.epilog = f"example:\n  {module.EXAMPLE}"
            command.set_defaults(run=module.run)
            module.configure(command)
    return parser
