"""`consequa-x compare`: what differs between two traces, or which findings differ between two audits."""

import argparse
from pathlib import Path

from consequa_x.cli.options import add_output, add_trace_id, deliver
from consequa_x.cli.picking import picked
from consequa_x.explanation.comparison import compare
from consequa_x.support.jsontext import pretty_json
from consequa_x.support.text import printable
from consequa_x.workbench.hints import is_audit_folder

EXAMPLE = "consequa-x compare before.json after.json --fail-on-difference\n  consequa-x compare week-01 week-01-again"

_MOST_LINES = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("left", metavar="A", help="a trace file, a journal, or an audit's folder")
    parser.add_argument("right", metavar="B", help="what to hold against it; actions are paired by id, or by uid")
    parser.add_argument("--format", choices=["text", "json"], default="text", help="default: text")
    parser.add_argument("--fail-on-difference", action="store_true", help="exit 1 if anything differs")
    add_trace_id(parser)
    add_output(parser)


def run(args: argparse.Namespace) -> int:
    if args.trace_id is None and all(is_audit_folder(Path(each)) for each in (args.left, args.right)):
        text, same = _of_audits(args.left, args.right, args.format == "json")
    else:
        comparison = compare(picked(args.left, args.trace_id)[0], picked(args.right, args.trace_id)[0])
        text, same = comparison.to_json() if args.format == "json" else comparison.to_text(), comparison.same
    deliver(text, args.output, "the comparison")
    return int(args.fail_on_difference and not same)


def _of_audits(left: str, right: str, as_json: bool) -> tuple[str, bool]:
    from consequa_x.results.result import load  # These load pandas.
    from consequa_x.workbench.pairing import COLUMNS, MOVES, Pairing

    pairing = Pairing(load(left).select(COLUMNS), load(right).select(COLUMNS))
    moves, same = pairing.to_dict(), not pairing.moved["differs"].any()
    if as_json:
        return pretty_json({"shared_actions": pairing.shared, **moves}), same
    lines = [f"{pairing.sentence()}."]
    for move, pairs in moves.items():
        lines += ["", f"{MOVES[move].title} ({len(pairs):,})"] if pairs else []
        for pair in pairs[:_MOST_LINES]:
            sides = [each for each in (pair["left"], pair["right"]) if each]
            verdicts = " -> ".join(f"{each['alias']} {each['severity']} {each['cause']}" for each in sides)
            lines.append(f"  {sides[0]['tool']} in {sides[0]['trace_id']}: {verdicts}")
        lines += [f"  and {len(pairs) - _MOST_LINES:,} more, in --format json"] * (len(pairs) > _MOST_LINES)
    return "\n".join(map(printable, lines)), same
