"""`consequa-x findings`: list what a standing audit has found, and say what was done about it."""

import argparse

from consequa_x.standing.findings import SEVERITIES, STATUSES, Findings
from consequa_x.standing.telling import lines_of
from consequa_x.support.durations import HOW_TO_SPELL, duration_ms
from consequa_x.support.jsontext import pretty_json
from consequa_x.support.text import counted, inert_json, printable

EXAMPLE = (
    "consequa-x findings list --state state.db\n"
    '  consequa-x findings resolve 3f9a61c07d52be84a1e0 --state state.db --note "Voided the second refund."'
)

_CHANGES = {
    "accept": ("accepted", "Say that findings need nothing done."),
    "resolve": ("resolved", "Say that findings have been dealt with."),
    "reopen": ("open", "Say that findings need a person after all."),
}


def configure(parser: argparse.ArgumentParser) -> None:
    verbs = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def verb(name: str, purpose: str, **defaults: object) -> argparse.ArgumentParser:
        its = verbs.add_parser(name, help=purpose, description=purpose)
        its.add_argument("--state", required=True, metavar="FILE_OR_URL", help="the state that `audit --state` keeps")
        its.set_defaults(**defaults)
        return its

    listing = verb("list", "List findings, the worst first.", act=_list)
    listing.add_argument("--status", choices=(*STATUSES, "all"), default="open", help="default: open")
    listing.add_argument("--severity", choices=SEVERITIES, default="medium", help="this or worse (default: medium)")
    listing.add_argument("--format", choices=("text", "json"), default="text")
    for name, (status, purpose) in _CHANGES.items():
        changing = verb(name, purpose, act=_change, status=status)
        changing.add_argument("uids", nargs="+", metavar="UID", help="as `findings list` shows them")
        changing.add_argument("--note", metavar="TEXT", help="why, or what was done")
        changing.add_argument("--by", metavar="NAME", help="default: your user name")
    pruning = verb("prune", "Remove old, healthy runs from the state. Findings stay.", act=_prune)
    pruning.add_argument("--older-than", required=True, type=_duration, metavar="AGE", help="such as 90d")


def run(args: argparse.Namespace) -> int:
    print(args.act(args))
    return 0


def _list(args: argparse.Namespace) -> str:
    findings = Findings(args.state).list(args.status, args.severity)
    if args.format == "json":
        return inert_json(pretty_json([each.to_dict() for each in findings]))
    lines = []
    for each in findings:
        lines += [*lines_of(each), f"  {each.status}, first seen {each.first_seen}"]
        for change in each.history:
            by, note = f" by {change.by}" * bool(change.by), f": {change.note}" * bool(change.note)
            lines.append(printable(f"  {change.at} {change.status}{by}{note}"))
        lines.append("")
    return "\n".join([*lines, counted(len(findings), f"{args.status} finding".removeprefix("all ")) + "."])


def _change(args: argparse.Namespace) -> str:
    changed = Findings(args.state).set_status(args.uids, args.status, args.note, args.by)
    return f"{counted(len(changed), 'finding is', 'findings are')} now {args.status}."


def _prune(args: argparse.Namespace) -> str:
    from consequa_x.standing.pruning import prune

    return f"Removed {counted(prune(args.state, args.older_than), 'healthy run')}."


def _duration(text: str) -> int:
    if (milliseconds := duration_ms(text)) is None:
        raise argparse.ArgumentTypeError(HOW_TO_SPELL)
    return milliseconds
