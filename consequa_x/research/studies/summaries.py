"""Each study in three sentences. The finding is worded from its tables, so it holds for whatever folder is open."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from consequa_x.research.studies.exhibits import Tables, span


class Summary(NamedTuple):
    method: str
    finding: str
    certainty: str


def _replay(tables: Tables) -> Summary:
    context, strategies = tables["context"], tables["strategies"]
    causes = context.loc[context["low"] > 0, "event_id"].unique()
    twice = strategies[strategies["outcome"] == "refunded twice"].groupby("strategy", sort=False)
    doubling = [str(name) for name, rows in twice if (rows["low"] > 0).any()]
    never = [str(name) for name, rows in twice if not rows["rate"].any()]
    both = pd.concat([context, strategies])
    covered = int(both["exact"].between(both["low"] - 1e-9, both["high"] + 1e-9).sum())
    return Summary(
        "Scripted agents are replayed in a simulated shop whose payment service times out, with one piece of context "
        "or one retry strategy changed at a time.",
        f"The context that causes duplicates: {_quoted(list(causes))}. Strategies that refund twice: "
        f"{_quoted(doubling)}. Strategies that never did: {_quoted(never)}.",
        f"Each cause has a 95% interval above zero, and {covered} of the {len(both)} intervals hold the exact value. "
        "The agents are scripted, so this says nothing of any real model.",
    )


def _shapley(tables: Tables) -> Summary:
    savings = tables["savings"]
    errors = 100 * savings["rmse_saving_error"] / savings["rmse_saving"]
    return Summary(
        "Shapley values are estimated again and again on games whose exact values are known, once with replays that "
        "share their draws and once with every replay drawn afresh.",
        f"Shared worlds reach the same error in {span(savings['rmse_saving'])} times fewer calls, and an equally "
        f"narrow interval in {span(savings['width_saving'])} times fewer.",
        f"Each ratio rests on at least {savings['runs'].min():,} runs, and those for the error have a standard "
        f"error of {errors.min():.0f}% to {errors.max():.0f}%. The games are small and their agents are scripted.",
    )


def _calibration(tables: Tables) -> Summary:
    games = tables["games"].dropna(subset="coverage")
    typical, total = int(games["answered"].median()), games.select_dtypes("number").sum().astype(int)
    return Summary(
        "Each estimator is repeated on independent seeds, on small games whose true effects can be worked out exactly.",
        f"The 95% intervals held the true effect of each game's worst step in {span(games['coverage'] * 100)}% of "
        f"runs, and a harmless step was blamed in {total['blamed_harmless']:,} of {total['answered']:,} runs.",
        f"A typical game had {typical:,} runs, so a true coverage of 95% is measured to within "
        f"{196 * (0.95 * 0.05 / typical) ** 0.5:.0f} points, 19 times in 20. Other games may behave otherwise.",
    )


def _quoted(names: list[str]) -> str:
    return ", ".join(f"'{name}'" for name in names) or "none"


SUMMARIES: dict[str, Callable[[Tables], Summary]] = {
    "replay": _replay,
    "shapley": _shapley,
    "calibration": _calibration,
}
