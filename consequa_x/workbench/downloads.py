"""The files that a page offers. Each is made of the page's selection, when it is asked for."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import marimo as mo
import pandas as pd

from consequa_x.explanation import explain
from consequa_x.frames.export import to_csv
from consequa_x.records.base import encode
from consequa_x.verification.layout import RUN
from consequa_x.views.address import STATUS
from consequa_x.views.disclosure import EVERYTHING
from consequa_x.views.repairs import Repair, repairs_of
from consequa_x.views.report import render_report
from consequa_x.views.subject import Subject
from consequa_x.views.widgets import report_button
from consequa_x.workbench.changes import TRAITS
from consequa_x.workbench.selecting import Selection

_ABOUT = ["alias", "trace_id", "tool", "severity", "cause", "advice", "uid"]


def buttons(selection: Selection) -> list[mo.download]:
    def report(details: bool) -> str:
        return render_report(selection.collection, details, selection=selection.actions.sort_index())

    return [
        report_button(lambda: to_csv(rows(selection)), "actions.csv", "These actions (CSV)"),
        report_button(lambda: to_csv(repairs(selection)), "repairs.csv", "Their repairs (CSV)"),
        report_button(lambda: report(False), "report.html", "Their report"),
        report_button(lambda: report(True), "report-details.html", "Their report, with captured text"),
    ]


def rows(selection: Selection) -> pd.DataFrame:
    listed = selection.actions.drop(columns="trace_position")
    if selection.statuses is None:
        return listed
    return listed.assign(finding_status=selection.column(STATUS).loc[listed.index])


def repairs(selection: Selection) -> pd.DataFrame:
    """One row for each step. A finding that a state has as dealt with has none, or it could be done twice."""
    flagged = selection.actions[selection.actions["severity"] <= "medium"]
    if selection.statuses is not None:
        flagged = flagged[flagged["uid"].map(selection.statuses).fillna("open") == "open"]
    explained = lru_cache(maxsize=1)(lambda position: explain(selection.collection.traces[position]))

    def steps() -> Iterator[list[Any]]:
        for action in flagged.sort_index().to_dict("records"):
            verdict = explained(action["trace_position"]).for_action(action["action_id"])
            for repair in repairs_of(Subject(verdict, EVERYTHING)):
                yield [*(action[name] for name in _ABOUT), *_cells(repair)]

    def steps_of_changes() -> Iterator[list[Any]]:
        for uid in (each for each in selection.changes if (selection.statuses or {}).get(each, "open") == "open"):
            change = selection.ranking.changes.by_uid[uid]
            about = TRAITS | {"uid": uid, "trace_id": change.record.get(RUN)}
            yield from ([*map(about.get, _ABOUT), *_cells(each)] for each in change.repairs())

    return pd.DataFrame([*steps(), *steps_of_changes()], columns=[*_ABOUT, *Repair._fields], dtype=object)


def _cells(repair: Repair) -> list[Any]:
    """A number stays one: as text, a negative one would be marked as a formula."""
    values = repair._asdict() | {"keep": ", ".join(repair.keep)}
    is_plain = (type(None), str, int, float)
    return [each if type(each) in is_plain else encode(each).decode() for each in values.values()]
