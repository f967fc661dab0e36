"""Counts over an actions frame. The report's bars and the notebooks' charts are drawn from the same tables."""

import operator
from collections.abc import Iterable
from functools import reduce

import numpy as np
import pandas as pd

from consequa_x.frames.kind import SEVERITIES, STATES
from consequa_x.frames.rates import rate_differences, weights
from consequa_x.records.base import encode
from consequa_x.support.jsontext import parse_json
from consequa_x.views.words import cause_of

SAID = {
    "Agent: success": "success",
    "Agent: partial": "partial",
    "Agent: failure": "failure",
    "Tool: success": "success",
    "Tool: timeout": "timeout",
    "Tool: error": "error",
    "Nothing": "nothing",
}
"""The last word on an action: the agent's claim or, if it made none, the tool's answer."""

READINGS = ("right is worse", "right is better", "no clear difference")

_SAID_KEY, _FINDING_KEY = ["said", "state"], ["severity", "tool", "cause"]
_MOST_PERIODS = 60


def said(actions: pd.DataFrame) -> "pd.Series":
    """For each action, its key in `SAID`."""
    by_agent = actions["claim"].cat.rename_categories("Agent: {}".format).cat.set_categories(list(SAID))
    by_tool = actions["response"].cat.rename_categories("Tool: {}".format).cat.set_categories(list(SAID))
    return by_agent.fillna(by_tool).fillna("Nothing").rename("said")


def said_against_did(actions: pd.DataFrame) -> pd.DataFrame:
    """said, state, actions, and the tone that tells whether the two agree."""
    table = weights(actions).groupby([said(actions), actions["state"]], observed=True).sum().reset_index(name="actions")
    table["tone"] = [_agreement(*pair) for pair in zip(table["said"], table["state"], strict=True)]
    return table.assign(key=_keys(table, _SAID_KEY))


def _agreement(words: str, state: str) -> str:
    if state not in STATES[:2]:
        return "unknown"
    outcome, holds = SAID[words], state == "satisfied"
    if outcome in ("success", "failure"):
        return "none" if holds == (outcome == "success") else "high"
    return "medium" if outcome == "partial" or holds == (outcome != "nothing") else "none"


def findings(actions: pd.DataFrame) -> pd.DataFrame:
    """severity, tool, cause, finding (the cause in words), actions and value, of all that is not fine."""
    groups = actions[actions["severity"] != "none"].groupby(_FINDING_KEY, observed=True)
    table = groups.agg(actions=("alias", "size"), value=("value", "sum")).reset_index()
    table["finding"] = [cause_of(code).label for code in table["cause"]]
    table["key"] = _keys(table, _FINDING_KEY)
    return table.sort_values(["severity", "actions"], ascending=[True, False], kind="stable")


def picked(actions: pd.DataFrame, keys: Iterable[str]) -> pd.DataFrame:
    """The actions behind some rows of `said_against_did` or `findings`, by their keys. With no key, all."""
    wanted = [parse_json(key) for key in keys]
    if not wanted:
        return actions
    columns = actions[[*_FINDING_KEY, "state"]].assign(said=said(actions))
    matches = ((columns[list(each)] == list(each.values())).all(axis=1) for each in wanted)
    return actions[reduce(operator.or_, matches)]


def _keys(table: pd.DataFrame, names: list[str]) -> list[str]:
    return [encode(row).decode() for row in table[names].to_dict("records")]


def differences(left: pd.DataFrame, right: pd.DataFrame, by: str = "tool") -> pd.DataFrame:
    """`rate_differences` for all actions together and then by `by`, each with one of the `READINGS`."""
    whole = rate_differences(left.assign(**{by: "all actions"}), right.assign(**{by: "all actions"}), by)
    parts = rate_differences(left.astype({by: "string"}), right.astype({by: "string"}), by)
    table = pd.concat([whole, parts.sort_values("difference", key=abs, ascending=False)], ignore_index=True)
    return table.assign(reading=np.select([table["low"] > 0, table["high"] < 0], READINGS[:2], READINGS[2]))


def tones(actions: pd.DataFrame) -> "pd.Series[str]":
    """The severities, except that a superseded action is unknown: no cause for alarm, but not known to be fine."""
    return actions["severity"].mask((actions["severity"] == "none") & (actions["state"] >= "unknown"), "unknown")


def severities(actions: pd.DataFrame, by: "pd.Series") -> pd.DataFrame:
    """A row for each value of `by`, and a column of counts for each of the `tones`."""
    counts = weights(actions).groupby([by, tones(actions)], observed=True).sum().unstack(fill_value=0)
    return counts.set_axis([str(name) for name in counts.columns], axis=1).reindex(columns=SEVERITIES, fill_value=0)


def periods(actions: pd.DataFrame) -> tuple["pd.Series[pd.Timestamp]", str]:
    """The hour, day or longer stretch in which each action began, so that there are few; and the word for it."""
    started = actions["started_at"]
    days = 0 if started.isna().all() else (started.max() - started.min()).days
    if days < 2:
        return started.dt.floor("h").rename("period"), "hour"
    length = days // _MOST_PERIODS + 1
    first = started.min().floor("D")
    stretch = pd.Timedelta(days=length).as_unit("ms")
    return (first + (started - first) // stretch * stretch).rename(
        "period"
    ), f"{length:,} days" if length > 1 else "day"
