"""Counts over an actions frame. The report's bars and the notebooks' charts are drawn from the same tables."""

import numpy as np
import pandas as pd

from consequa_x.frames.kind import SEVERITIES, STATES
from consequa_x.frames.rates import WEIGHT, Measure, rate_differences, rates, weights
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
    return table


def _agreement(words: str, state: str) -> str:
    if state not in STATES[:2]:
        return "unknown"
    outcome, holds = SAID[words], state == "satisfied"
    if outcome in ("success", "failure"):
        return "none" if holds == (outcome == "success") else "high"
    return "medium" if outcome == "partial" or holds == (outcome != "nothing") else "none"


def findings(actions: pd.DataFrame) -> pd.DataFrame:
    """severity, tool, cause, finding (the cause in words), actions and value, of all that is not fine."""
    groups = actions[actions["severity"] != "none"].groupby(["severity", "tool", "cause"], observed=True)
    table = groups.agg(actions=("state", "size"), value=("value", "sum")).reset_index()
    table["finding"] = [cause_of(code).label for code in table["cause"]]
    return table.sort_values(["severity", "actions"], ascending=[True, False], kind="stable")


def attention_rates(actions: pd.DataFrame, by: "pd.Series") -> pd.DataFrame:
    """The share of actions that need attention for each value of `by`, which is the column `group`."""
    return rates(_grouped(actions, by), "group", of="flagged")


def differences(left: pd.DataFrame, right: pd.DataFrame, by: str = "tool", of: Measure = "flagged") -> pd.DataFrame:
    """`rate_differences` for all actions together and then for each `group`, each with one of the `READINGS`."""
    whole = rate_differences(_grouped(left, "all actions"), _grouped(right, "all actions"), "group", of=of)
    each_left, each_right = (_grouped(side, side[by].astype("string")) for side in (left, right))
    parts = rate_differences(each_left, each_right, "group", of=of)
    table = pd.concat([whole, parts.sort_values("difference", key=abs, ascending=False)], ignore_index=True)
    return table.assign(reading=np.select([table["low"] > 0, table["high"] < 0], READINGS[:2], READINGS[2]))


def _grouped(actions: pd.DataFrame, by: "pd.Series | str") -> pd.DataFrame:
    """Under a name of our own, since a label may have any."""
    return actions[["state", "severity"]].assign(**{WEIGHT: weights(actions), "group": by})


def by_severity(actions: pd.DataFrame) -> dict[str, int]:
    return {
        str(name): int(n) for name, n in weights(actions).groupby(actions["severity"], observed=False).sum().items()
    }


def overwritten(actions: pd.DataFrame) -> "pd.Series[bool]":
    """No cause for alarm, though not known to be right: a later write replaced the result."""
    return (actions["severity"] == "none") & (actions["state"] >= "unknown")


def severities(actions: pd.DataFrame, by: "pd.Series") -> pd.DataFrame:
    """A row for each value of `by`, and a column of counts for each severity."""
    counts = (
        weights(actions).groupby([by.rename("group"), actions["severity"]], observed=True).sum().unstack(fill_value=0)
    )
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
