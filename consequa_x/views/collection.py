"""The view of many traces: the headline, the findings, the unknowns, the patterns and the gaps.

Its charts are plain HTML. Every audit writes this report, and should not wait for a chart engine to start.
"""

from typing import Any

import pandas as pd
from markupsafe import Markup

from consequa_x.frames.collection import Collection
from consequa_x.frames.kind import STATES
from consequa_x.frames.rates import weights
from consequa_x.support.text import counted
from consequa_x.views import tallies
from consequa_x.views.disclosure import Disclosure
from consequa_x.views.entries import masthead
from consequa_x.views.findings import Findings, Narrow
from consequa_x.views.gaps import coverage, gaps_view
from consequa_x.views.page import columns, join, link, section
from consequa_x.views.palette import TONES
from consequa_x.views.rendering import render
from consequa_x.views.unasked import unasked_view

SAID = "alignment.said"
"""The name of `tallies.said`, as if it were a column."""
COUNTED = "tool", "attempts", "response", "claim", "state", "severity", "started_at"
_MOST_BARS, _MOST_LABELS, _MOST_LABEL_VALUES = 20, 4, 8


def collection_view(collection: Collection, shown: Disclosure, selection: pd.DataFrame | None = None) -> Markup:
    """`selection` is some rows of `collection.actions`, to show in place of all."""
    actions = open_actions = selection
    if actions is None or open_actions is None:  # The many that are fine are only counted.
        actions = collection.counts([*COUNTED, *collection.labels * shown.details])
        open_actions = collection.open_actions
    # What the audit says of all its logs may quote runs that were not selected.
    notes = collection.notes if weights(actions).sum() == collection.size else None
    findings = Findings(collection, shown, with_patterns=notes is not None)
    lists = {
        "What went wrong": findings.flagged(open_actions),
        "What is not settled": findings.unknown(open_actions[open_actions["severity"] == "unknown"]),
        "No fault, but overwritten since": findings.unknown(open_actions[tallies.overwritten(open_actions)]),
    }
    wrong, *others = (section(title, its, note=left_out) if its else "" for title, (its, left_out) in lists.items())
    labels = collection.labels * shown.details
    return join(
        headline_view(collection, actions),
        wrong,
        unasked_view(notes, shown) if notes else "",
        *others,
        breakdowns(actions, labels, shown, findings.tools) if len(actions) else "",
        gaps_view(notes, shown) if notes else "",
    )


def headline_view(collection: Collection, actions: pd.DataFrame) -> Markup:
    """The headline over some or all of a collection's actions."""
    weight = weights(actions)
    notes, whole = collection.notes, weight.sum() == collection.size
    runs = (notes.runs if notes else len(collection.traces)) if whole else actions["trace_position"].nunique()
    calls = int((actions["attempts"] * weight).sum())
    lead = f"{counted(calls, 'call')} in {counted(runs, 'run')}"
    if not (started := actions["started_at"].dropna()).empty:
        lead += ", " + " to ".join(dict.fromkeys(str(each.date()) for each in (started.min(), started.max())))
    if not whole:
        lead += f". Selected from {counted(collection.size, 'action')}"
    overwritten = int(weight[tallies.overwritten(actions)].sum())
    seen, unasked = (coverage(notes, calls), len(notes.unasked)) if notes and whole else ("", 0)
    return masthead(
        tallies.by_severity(actions), "Audit" if notes else "Traces", f"{lead}. {seen}", overwritten, unasked
    )


def breakdowns(
    actions: pd.DataFrame, labels: list[str], shown: Disclosure, tools: dict[str, str], narrow: Narrow | None = None
) -> Markup:
    """Said against did, and the rate of what needs attention by tool, by label and over time."""
    blocks = [_said_against_did(actions, narrow), _bars("By tool", actions, "tool", tools, narrow), _trend(actions)]
    for label in [name for name in labels if 1 < actions[name].nunique() <= _MOST_LABEL_VALUES][:_MOST_LABELS]:
        names = {value: shown.value(str(value), label, 60) for value in actions[label].dropna().unique()}
        blocks.append(_bars(f"By {shown.text(label, 60)}", actions[actions[label].notna()], label, names, narrow))
    return columns(*filter(None, blocks))


def _linked(narrow: Narrow | None, text: str, **values: Any) -> str:
    return link(narrow(values), text) if narrow else text


def _said_against_did(actions: pd.DataFrame, narrow: Narrow | None) -> Markup:
    table = tallies.said_against_did(actions)
    cells = {}
    for row in table.to_dict("records"):
        text = f"{TONES[row['tone']].mark} {row['actions']:,}"
        cells[row["said"], row["state"]] = (
            row["tone"],
            _linked(narrow, text, **{SAID: row["said"], "state": row["state"]}),
        )
    matrix = render(
        "matrix.html", cells=cells, rows=table["said"].unique(), states=sorted(set(table["state"]), key=STATES.index)
    )
    note = "Actions by the agent's claim or, where it made none, the tool's last answer; and by what the source shows."
    return section("Said against did", matrix, note=note)


def _bars(title: str, actions: pd.DataFrame, by: str, names: dict[Any, str], narrow: Narrow | None) -> Markup:
    table = tallies.attention_rates(actions, actions[by])
    table = table.sort_values(["flagged", "actions"], ascending=False, kind="stable")
    counts = tallies.severities(actions, actions[by]).to_dict("index")
    rows = [
        (_linked(narrow, names[row["group"]] or "all", **{by: row["group"]}), counts[row["group"]], row)
        for row in table.head(_MOST_BARS).to_dict("records")
    ]
    note = "The share of actions that need attention, with a 95% interval."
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
