"""`consequa-x calls`: list the tool calls found in logs."""

import argparse
import csv
import io
from collections.abc import Iterator
from typing import Any

from consequa_x.cli.log_options import add_logs, given_logs
from consequa_x.cli.options import add_output, deliver
from consequa_x.logs import Run, response_of
from consequa_x.logs.window import Window
from consequa_x.support.files import require_new
from consequa_x.support.jsontext import pretty_json
from consequa_x.support.lenient import as_text
from consequa_x.support.text import counted, printable, spreadsheet_cell

EXAMPLE = "consequa-x calls logs/ --format csv --output calls.csv"

COLUMNS = ("run_id", "call", "call_id", "tool", "arguments", "result", "response")
_WIDEST_VALUE = 100

Row = tuple[Any, ...]
Runs = Iterator[tuple[str, list[Row]]]


def configure(parser: argparse.ArgumentParser) -> None:
    add_logs(parser, "--contracts")
    parser.add_argument("--format", choices=["text", "json", "csv"], default="text", help="default: text")
    add_output(parser)


def run(args: argparse.Namespace) -> int:
    if args.output:
        require_new(args.output)
    write = {"text": _as_lines, "json": _as_json, "csv": _as_csv}[args.format]
    given = given_logs(args)
    deliver(write((run.id, list(_rows(run, given.window))) for run in given.runs()), args.output, "the calls")
    return 0


def _rows(run: Run, window: Window) -> Iterator[Row]:
    for number, call in enumerate(run.calls, 1):
        if window.admits(call):
            yield run.id, number, call.call_id, call.tool, call.arguments, call.result, response_of(call)


def _as_json(runs: Runs) -> str:
    return pretty_json([dict(zip(COLUMNS, row, strict=True)) for _, rows in runs for row in rows])


def _as_csv(runs: Runs) -> str:
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(COLUMNS)
    for _, rows in runs:
        writer.writerows(["" if cell is None else spreadsheet_cell(as_text(cell)) for cell in row] for row in rows)
    return table.getvalue().removesuffix("\n")


def _as_lines(runs: Runs) -> str:
    lines = []
    run_count = call_count = 0
    for run_id, rows in runs:
        run_count, call_count = run_count + 1, call_count + len(rows)
        lines.append(printable(run_id) + ("" if rows else ": no tool calls"))
        for _, number, _, tool, arguments, result, response in rows:
            lines.append(f"{number:>4}  {printable(tool)} {_short(arguments)}")
            lines.append(f"      {response or 'no result'}" + ("" if result is None else f": {_short(result)}"))
    return "\n".join([*lines, "", f"{counted(call_count, 'call')} in {counted(run_count, 'run')}"])


def _short(value: Any) -> str:
    text = as_text(value)
    return printable(text if len(text) <= _WIDEST_VALUE else text[: _WIDEST_VALUE - 3] + "...")
