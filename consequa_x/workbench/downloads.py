"""The files that a page offers. Each is made of the page's selection, when it is asked for."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import marimo as mo
import pandas as pd

from consequa_x.explanation import explain
from consequa_x.frames.export import to_csv
from consequa_x.records.base import encode
from consequa_x.views.address import STATUS
from consequa_x.views.disclosure import EVERYTHING
from consequa_x.views.repairs import Repair, repairs_of
from consequa_x.views.report import render_report
from consequa_x.views.subject import Subject
from consequa_x.views.widgets import report_button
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

    def steps() -> Iterator[list[str | None]]:
        for action in flagged.sort_index().to_dict("records"):
            verdict = explained(action["trace_position"]).for_action(action["action_id"])
            for repair in repairs_of(Subject(verdict, EVERYTHING)):
                cells = repair._replace(keep=", ".join(repair.keep))  # type: ignore[arg-type]
                yield [*(action[name] for name in _ABOUT), *map(_text, cells)]

    return pd.DataFrame(steps(), columns=[*_ABOUT, *Repair._fields], dtype="string")


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else encode(value).decode()
