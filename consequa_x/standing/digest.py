"""An audit with a state in a few lines of text."""

from collections import Counter

from consequa_x.standing.auditing import Standing
from consequa_x.standing.findings import SEVERITIES, Finding
from consequa_x.standing.telling import lines_of
from consequa_x.support.text import counted, printable

_MOST_SHOWN = 8


def digest(standing: Standing, listed: list[Finding]) -> str:
    """The counts, then the findings that are new and those that were closed. `listed` are open and bad enough."""
    tally, new = standing.tally, [each for each in listed if each.is_new]
    closed = [each for each in tally.closed if each.reaches("medium")]
    again = f", and {counted(tally.again, 'earlier one')} again" if tally.again else ""
    by_severity, by_status = Counter(each.severity for each in listed), Counter(each.status for each in closed)
    severities = ", ".join(f"{by_severity[each]:,} {each}" for each in SEVERITIES if by_severity[each])
    changes = [f"{len(new):,} new or worse", *(f"{number:,} {status}" for status, number in by_status.items())]
    lines = [
        f"Checked {counted(tally.actions, 'action')} in {counted(tally.runs, 'new or longer run')}{again}.",
        f"  findings: {', '.join(changes)}, {len(listed):,} open{f' ({severities})' * bool(listed)}",
        *[f"  waiting:  {counted(tally.waiting, 'action')}, for a later audit"] * bool(tally.waiting),
    ]
    for each in new[:_MOST_SHOWN]:
        lines += ["", *lines_of(each, "WORSE " if each.history else "NEW ")]
    lines += [""] * bool(closed)
    for each in closed[:_MOST_SHOWN]:
        by = each.history[-1].by
        lines.append(f"{each.status.upper()} {each.uid}{f' by {by}' * bool(by)}: {each.history[-1].note}")
    notes = list(standing.cautions)
    if unknown := len(standing.findings) - len(listed):
        notes.append(f"Time will not settle {counted(unknown, 'unknown action')}: `findings list --severity unknown`.")
    if tally.unexplained:
        notes.append(f"No action accounts for {counted(tally.unexplained, 'further record')}.")
    if tools := standing.uncovered:
        named = ", ".join(tools[:_MOST_SHOWN] + ["..."] * (len(tools) > _MOST_SHOWN))
        notes.append(f"Not checked, and may write: {named}.")
    if len(listed) > min(len(new), _MOST_SHOWN):
        notes.append("`consequa-x findings list` shows all that are open.")
    return "\n".join(map(printable, [*lines, "", *notes])).rstrip()
