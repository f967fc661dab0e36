"""The view of many traces: the headline, the findings, the unknowns, the patterns and the gaps.

Its charts are plain HTML. Every audit writes this report, and should not wait for a chart engine to start.
"""

from collections import Counter
from typing import Any

import pandas as pd
from markupsafe import Markup

from consequa_x.auditing.notes import AuditNotes
from consequa_x.frames.collection import Collection
from consequa_x.frames.kind import STATES
from consequa_x.frames.rates import rates, weights
from consequa_x.support.text import counted
from consequa_x.views import tallies
from consequa_x.views.disclosure import Disclosure
from consequa_x.views.entries import masthead
from consequa_x.views.findings import Findings
from consequa_x.views.page import code, columns, join, paragraph, section
from consequa_x.views.rendering import render

_COUNTED = "tool", "attempts", "response", "claim", "state", "severity", "started_at"
_MOST_BARS, _MOST_LABELS, _MOST_LABEL_VALUES, _MOST_NAMED = 20, 4, 8, 30


def collection_view(collection: Collection, shown: Disclosure, selection: pd.DataFrame | None = None) -> Markup:
    """`selection` is some rows of `collection.actions`, to show in place of all."""
    actions = open_actions = selection
    if actions is None or open_actions is None:  # The many that are fine are only counted.
        actions = collection.counts([*_COUNTED, *collection.labels * shown.details])
        open_actions = collection.open_actions
    findings = Findings(collection, shown)
    wrong, wrong_left_out = findings.flagged(open_actions)
    unknown, unknown_left_out = findings.unknown(open_actions)
    return join(
        headline_view(collection, actions),
        section("What went wrong", wrong, note=wrong_left_out) if wrong else "",
        section("What is not settled", unknown, note=unknown_left_out) if unknown else "",
        _patterns(collection, actions, shown, findings.tools) if len(actions) else "",
        gaps_view(collection.notes, shown) if collection.notes else "",
    )


def headline_view(collection: Collection, actions: pd.DataFrame) -> Markup:
    """The headline over some or all of a collection's actions."""
    weight = weights(actions)
    notes, whole = collection.notes, weight.sum() == collection.size
    runs = (notes.runs if notes else len(collection.traces)) if whole else actions["trace_position"].nunique()
    lead = f"{counted(int((actions['attempts'] * weight).sum()), 'call')} in {counted(runs, 'run')}"
    if not (started := actions["started_at"].dropna()).empty:
        lead += ", " + " to ".join(dict.fromkeys(str(each.date()) for each in (started.min(), started.max())))
    if not whole:
        lead += f". Selected from {counted(collection.size, 'action')}"
    counts = {str(tone): count for tone, count in weight.groupby(tallies.tones(actions), observed=False).sum().items()}
    return masthead(counts, "Audit" if notes else "Traces", f"{lead}.")


def _patterns(collection: Collection, actions: pd.DataFrame, shown: Disclosure, tools: dict[str, str]) -> Markup:
    blocks = [_said_against_did(actions), _bars("By tool", actions, "tool", tools), _trend(actions)]
    labels = [name for name in collection.labels if shown.details and 1 < actions[name].nunique() <= _MOST_LABEL_VALUES]
    for label in labels[:_MOST_LABELS]:
        names = {value: shown.text(str(value), 60) for value in actions[label].dropna().unique()}
        blocks.append(_bars(f"By {shown.text(label, 60)}", actions[actions[label].notna()], label, names))
    return columns(*filter(None, blocks))


def _said_against_did(actions: pd.DataFrame) -> Markup:
    table = tallies.said_against_did(actions)
    cells = {(row["said"], row["state"]): row for row in table.to_dict("records")}
    matrix = render(
        "matrix.html", cells=cells, rows=table["said"].unique(), states=sorted(set(table["state"]), key=STATES.index)
    )
    return section("Said against did", matrix, note="The agent's claim or, where it made none, the tool's last answer.")


def _bars(title: str, actions: pd.DataFrame, by: str, names: dict[Any, str]) -> Markup:
    table = rates(actions, by).sort_values(["flagged", "actions"], ascending=False, kind="stable")
    counts = tallies.severities(actions, actions[by]).to_dict("index")
    rows = [(names[row[by]] or "all", counts[row[by]], row) for row in table.head(_MOST_BARS).to_dict("records")]
    note = "Bars show severity. Rates have a 95% interval, and also count calls that failed openly."
    if len(table) > _MOST_BARS:
        note += f" Left out: {len(table) - _MOST_BARS:,} more, with fewer findings."
    return section(title, render("bars.html", rows=rows, largest=table["actions"].max()), note=note)


def _trend(actions: pd.DataFrame) -> Markup:
    period, unit = tallies.periods(actions)
    if period.nunique() < 2:
        return Markup()
    counts = tallies.severities(actions, period)
    spelling = "%b %d, %H:00" if unit == "hour" else "%b %d"
    stacks = [
        (start.strftime(spelling), row) for start, row in zip(counts.index, counts.to_dict("records"), strict=True)
    ]
    chart = render("trend.html", stacks=stacks, largest=counts.sum(axis=1).max())
    return section("Over time", chart, note=f"Actions per {unit} (UTC), with the number that need attention.")


def gaps_view(notes: AuditNotes, shown: Disclosure) -> Markup:
    """The tools that have no contract, and the records that no action accounts for."""
    blocks = []
    if tools := notes.tools_without_contract:
        size = f"{counted(sum(tools.values()), 'call')} went to {counted(len(tools), 'tool')} with no contract"
        if shown.details:
            named = [join(code(shown.name(name)), f" ({calls:,})") for name, calls in list(tools.items())[:_MOST_NAMED]]
            blocks += [paragraph(f"{size}: ", Markup(", ").join(named), ", …" * (len(tools) > _MOST_NAMED))]
        else:
            blocks += [paragraph(f"{size}. For their names, see summary.json or use ", code("--include-details"), ".")]
    if notes.unexplained:
        sources = Counter(source for source, _ in notes.unexplained).most_common(_MOST_NAMED)
        where = Markup(", ").join(join(code(shown.name(source)), f" ({count:,})") for source, count in sources)
        size = counted(len(notes.unexplained), "new record")
        blocks += [paragraph(f"No action accounts for {size}, listed in unexplained.csv: ", where)]
    if notes.cautions and shown.details:
        blocks += [paragraph(shown.text(caution)) for caution in notes.cautions[:_MOST_NAMED]]
    elif notes.cautions:
        blocks += [paragraph(f"summary.json has {counted(len(notes.cautions), 'caution')} on the logs and contracts.")]
    return section("What was not checked", *blocks) if blocks else Markup()
