"""The actions that two sides share, and what became of each finding from the left to the right.

A finding is gone only if its action is on the right too, and has no fault there. One whose action is now unknown, or
is not among the right's at all, is told apart: nothing shows that it was mended.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from consequa_x.support.text import counted
from consequa_x.views.words import listed

COLUMNS = ["uid", "trace_id", "action_id", "tool", "severity", "state", "cause"]
"""What pairing needs of each side's `actions`."""


class Move(NamedTuple):
    title: str
    tone: str


MOVES = {
    "new": Move("New", "high"),
    "gone": Move("Gone", "none"),
    "unsettled": Move("No longer settled", "unknown"),
    "still": Move("Still there", "medium"),
    "only_right": Move("Only on the right", "high"),
    "only_left": Move("Only on the left", "unknown"),
    "other": Move("Changed, with no finding", "none"),
}


class Pairing:
    def __init__(self, left: pd.DataFrame, right: pd.DataFrame, keys: Sequence[str] = ("uid",)) -> None:
        self.left, self.right = left, right
        sides = (
            side[COLUMNS].astype("string").assign(position=side.index, twin=side.groupby(list(keys)).cumcount())
            for side in (left, right)
        )
        pairs = next(sides).merge(next(sides), "outer", on=[*keys, "twin"], suffixes=("_left", "_right"))
        shared = pairs["position_left"].notna() & pairs["position_right"].notna()
        was, now = (pairs[f"severity_{side}"].isin(["high", "medium"]) for side in ("left", "right"))
        judged = [pairs[f"{name}_left"].fillna("") != pairs[f"{name}_right"].fillna("") for name in COLUMNS[-3:]]
        pairs["differs"] = np.logical_or.reduce(judged)
        conditions = {
            "only_right": ~shared & now,
            "only_left": ~shared & was,
            "still": was & now,
            "new": now,
            "unsettled": was & pairs["state_right"].isin(["unknown", "unverified"]),
            "gone": was,
            "other": pairs["differs"],
        }
        moves = np.select([each.to_numpy(bool) for each in conditions.values()], list(conditions), "")
        pairs = pairs.assign(move=pd.Categorical(np.where(moves == "", None, moves), list(MOVES)), shared=shared)  # type: ignore[call-overload]
        self.shared = int(shared.sum())
        alone = pairs[~shared]
        self.unshared = left.loc[alone["position_left"].dropna()], right.loc[alone["position_right"].dropna()]
        self.moved = pairs[pairs["move"].notna()].sort_values(["move", "position_right", "position_left"])
        """Each pair with a finding on either side, or with another verdict, in the order of `MOVES`."""

    @property
    def sides(self) -> dict[str, pd.DataFrame]:
        return {"left": self.left, "right": self.right}

    @property
    def findings(self) -> pd.DataFrame:
        return self.moved[self.moved["move"] != "other"]

    def to_dict(self) -> dict[str, list[dict[str, Any]]]:
        """By move: each pair's `left` and `right` action, of which one may be None."""
        moves: dict[str, list[dict[str, Any]]] = {move: [] for move in MOVES}
        for pair in self.moved.to_dict("records"):
            moves[pair["move"]].append({end: _side_of(pair, end) for end in self.sides})
        return moves

    def sentence(self) -> str:
        """`7 findings are gone, 2 are new and 39 are still there`"""
        counts = self.findings["move"].value_counts()
        moves = ["gone", "new", "still", *(each for each in ("unsettled", "only_right", "only_left") if counts[each])]
        sizes = [counted(counts["gone"], "finding"), *(f"{counts[each]:,}" for each in moves[1:])]
        return listed(
            [
                f"{n} {'is' if counts[m] == 1 else 'are'} {MOVES[m].title.lower()}"
                for n, m in zip(sizes, moves, strict=True)
            ]
        )


def _side_of(pair: dict[Any, Any], end: str) -> dict[str, str] | None:
    if pd.isna(position := pair[f"position_{end}"]):
        return None
    return {"alias": f"A{int(position) + 1}"} | {name: pair.get(name) or pair[f"{name}_{end}"] for name in COLUMNS}
