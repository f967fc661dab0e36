"""Rates with their denominators and intervals. What is unknown is never counted as either outcome."""

from statistics import NormalDist
from typing import Any, Literal

import numpy as np
import pandas as pd

from consequa_x.errors import ValidationError
from consequa_x.support.text import suggestion

WEIGHT = "@actions"
"""In a frame of `Collection.counts`: how many actions a row stands for."""

Measure = Literal["violated", "flagged"]
_OUT_OF = {"violated": "settled", "flagged": "actions"}
_COLUMNS = {"actions", "satisfied", "violated", "unknown", "flagged", "settled", "rate", "low", "high", "difference"}


def weights(actions: pd.DataFrame) -> "pd.Series[int]":
    return actions[WEIGHT] if WEIGHT in actions else pd.Series(1, actions.index)


def rates(
    actions: pd.DataFrame, by: str | list[str] = "tool", confidence: float = 0.95, *, of: Measure = "violated"
) -> pd.DataFrame:
    """How often actions were violated, or flagged, by any column of `actions` or by `"day"`.

    `rate` is violated / settled or, with `of="flagged"`, flagged / actions; `low` to `high` is its Wilson interval.
    `unknown` counts the actions that are unknown or unverified. A label named like one of these gets `label_` in front.
    """
    if of not in _OUT_OF:
        raise ValidationError(f"There is no rate of '{of}'.{suggestion(of, _OUT_OF)}")
    names = [by] if isinstance(by, str) else by
    if "day" in names and "day" not in actions:
        actions = actions.assign(day=actions["started_at"].dt.floor("D"))
    if missing := next((name for name in names if name not in actions), None):
        raise ValidationError(f"There is no column '{missing}'.{suggestion(missing, [*actions.columns, 'day'])}")
    counts = pd.DataFrame(
        {
            "actions": 1,
            "satisfied": actions["state"] == "satisfied",
            "violated": actions["state"] == "violated",
            "unknown": actions["state"].isin(["unknown", "unverified"]),
            "flagged": actions["severity"].isin(["high", "medium"]),
        }
    )
    counts = counts.mul(weights(actions), axis=0)
    table = counts.groupby([actions[name].rename(_key(name)) for name in names], observed=True, dropna=False).sum()
    table["settled"] = table["satisfied"] + table["violated"]
    table["rate"] = table[of] / table[_OUT_OF[of]]
    table["low"], table["high"] = wilson_interval(table[of], table[_OUT_OF[of]], confidence)
    return table.reset_index()


def rate_differences(
    left: pd.DataFrame,
    right: pd.DataFrame,
    by: str | list[str] = "tool",
    confidence: float = 0.95,
    *,
    of: Measure = "violated",
) -> pd.DataFrame:
    """The `rates` of two sets of actions side by side, and right less left with Newcombe's interval."""
    keys = [_key(name) for name in ([by] if isinstance(by, str) else by)]
    table = rates(left, by, confidence, of=of).merge(
        rates(right, by, confidence, of=of), on=keys, how="outer", suffixes=("_left", "_right")
    )
    room_below = {side: table[f"rate_{side}"] - table[f"low_{side}"] for side in ("left", "right")}
    room_above = {side: table[f"high_{side}"] - table[f"rate_{side}"] for side in ("left", "right")}
    table["difference"] = table["rate_right"] - table["rate_left"]
    table["low"] = table["difference"] - np.hypot(room_below["right"], room_above["left"])
    table["high"] = table["difference"] + np.hypot(room_above["right"], room_below["left"])
    return table


def _key(name: str) -> str:
    return f"label_{name}" if name.removesuffix("_left").removesuffix("_right") in _COLUMNS else name


def wilson_interval(hits: Any, trials: Any, confidence: float = 0.95) -> tuple[Any, Any]:
    """The bounds for each of `hits` out of `trials`; NaN where there are no trials."""
    hits, trials = np.asarray(hits, dtype=float), np.asarray(trials, dtype=float)
    trials = np.where(trials > 0, trials, np.nan)
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    centre = (hits + z * z / 2) / (trials + z * z)
    margin = z * np.sqrt(hits * (trials - hits) / trials + z * z / 4) / (trials + z * z)
    return np.where(hits == 0, trials * 0, centre - margin), np.where(hits == trials, 1.0, centre + margin)
