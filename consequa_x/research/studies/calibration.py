"""Are the estimates unbiased, do the intervals cover, and is the right step blamed?"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom

from consequa_x.frames.rates import wilson_interval
from consequa_x.research.games import GAMES
from consequa_x.research.intervals import Floats, clopper_pearson
from consequa_x.research.studies.settings import Protocol, Settings, StudyCell

_CALLS = {2: 159, 3: 300, 6: 500, 8: 800, 12: 1500}
_ROUNDING = 1e-9


def protocol(settings: Settings) -> Protocol:
    """The cells to measure, and the method."""
    if settings.quick:
        cells = [StudyCell(name, 60, 5) for name in ("protective stop", "idempotent", "lagged readback", "no readback")]
        cells += [StudyCell("pivot 6", 300, 5), StudyCell("majority 6", 14, 10)]
    else:
        cells = [
            StudyCell(name, _CALLS[len(game.factual)], 1000 if name == "protective stop" else 200)
            for name, game in GAMES.items()
        ]
        cells += [
            StudyCell("majority 8", 800, 200, free_text=True, honours_seeds=False),
            StudyCell("majority 6", 14, 200),
        ]
    cells += [cell._replace(method="contrastive", runs=min(cell.runs, 200)) for cell in cells]
    return {
        "question": "Do the intervals cover, and is the right step blamed?",
        "method": [
            "Each cell repeats an estimator on independent seeds at 95% confidence, and compares it with exact values. "
            "A refused run raised InsufficientEvidenceError; every other figure is over the runs that answered.",
            "Coverage is that of the worst step; joint coverage needs all joint intervals to hold at once. "
            "A false flag is a run in which a joint interval excludes zero for a step whose effect is zero.",
            "An unknown outcome counts as one half in an estimate, so games with unknowns show bias; their intervals "
            "must still cover the simulator's truth. At 14 calls the budget is often spent before one world ends, so "
            "only cheap worlds answer, and they are biased too.",
            "Coverage of the three intervals for a rate is summed exactly over the binomial distribution. The "
            "bootstrap is the percentile one, with unlimited resamples.",
        ],
        "cells": [cell._asdict() for cell in cells],
        "trials": [10, 30, 100],
    }


def tables(plan: Protocol, settings: Settings) -> dict[str, pd.DataFrame]:
    """`games` has a row for each cell, `steps` for each of its steps, and `rate_intervals` for each true rate."""
    cells = [StudyCell(**cell) for cell in plan["cells"]]
    measured = list(settings.map(partial(_measure, settings.seed), cells, "Calibration"))
    return {
        "games": pd.DataFrame([game for game, _ in measured]),
        "steps": pd.concat([steps for _, steps in measured if steps is not None], ignore_index=True),
        "rate_intervals": rate_coverage(plan["trials"]),
    }


def rate_coverage(sizes: list[int]) -> pd.DataFrame:
    """The exact chance that each 95% interval for a rate holds the true rate."""
    rates, frames = np.arange(1, 100) / 100, []
    methods: dict[str, Callable[..., tuple[Floats, Floats]]]
    methods = {"bootstrap": _bootstrap, "Wilson": wilson_interval, "Clopper-Pearson": clopper_pearson}
    for trials, (name, interval) in product(sizes, methods.items()):
        hits = np.arange(trials + 1)
        low, high = interval(hits, trials)
        holds = (low <= rates[:, None] + _ROUNDING) & (rates[:, None] - _ROUNDING <= high)
        coverage = (binom.pmf(hits, trials, rates[:, None]) * holds).sum(axis=1)
        frames.append(pd.DataFrame({"interval": name, "trials": trials, "rate": rates, "coverage": coverage}))
    return pd.concat(frames, ignore_index=True)


def _bootstrap(hits: Any, trials: int) -> tuple[Floats, Floats]:
    low, high = binom.interval(0.95, trials, hits / trials)
    return low / trials, high / trials


def _measure(seed: int, cell: StudyCell) -> tuple[dict[str, Any], pd.DataFrame | None]:
    results, exact = cell.repeat(seed), cell.exact
    name = {"game": cell.game + (", free text" if cell.free_text else ""), "method": cell.method}
    name["game"] += ", exhausted budget" if cell.max_calls < 3 * len(exact) else ""
    row = {**name, "max_calls": cell.max_calls, "runs": cell.runs, "refused": cell.runs - len(results)}
    if not results:
        return row, None
    errors = np.array([result.effects for result in results]) - exact
    low, high = np.moveaxis(np.array([result.intervals for result in results]), 2, 0)
    joint_low, joint_high = np.moveaxis(np.array([result.joint_intervals for result in results]), 2, 0)
    steps = pd.DataFrame(
        {
            **name,
            "step": range(len(exact)),
            "exact": exact.round(12),
            "bias": errors.mean(axis=0),
            "bias_error": errors.std(axis=0) / np.sqrt(len(results)),
            "rmse": np.sqrt((errors**2).mean(axis=0)),
            "coverage": _holds(low, exact, high).mean(axis=0),
            "width": (high - low).mean(axis=0),
            "sign_found": (((low > 0) & (exact > 0)) | ((high < 0) & (exact < 0))).mean(axis=0),
        }
    )
    harmful = np.flatnonzero(exact > _ROUNDING)
    worst = harmful[-1:] if cell.method == "contrastive" else harmful[exact[harmful] > exact.max() - _ROUNDING]
    blamed = [result.culprit for result in results if result.culprit is not None]
    draws = pd.DataFrame([result.draws for result in results]).sum()
    row |= {
        "answered": len(results),
        "most_calls": max(result.calls for result in results),
        "unusable_draws": 1 - (draws["good"] + draws["bad"]) / draws.sum(),
        "largest_bias": steps["bias"].abs().max(),
        "rmse": np.sqrt((errors**2).mean()),
        "coverage": steps["coverage"].min(),
        "joint_coverage": _holds(joint_low, exact, joint_high).all(axis=1).mean(),
        "width": steps["width"].mean(),
        "false_flags": ((joint_low > 0) | (joint_high < 0))[:, abs(exact) < _ROUNDING].any(axis=1).sum(),
        "blamed": len(blamed),
        "blamed_right": sum(step in worst for step in blamed),
        "blamed_harmless": sum(step not in harmful for step in blamed),
    }
    return row, steps


def _holds(low: Floats, exact: Floats, high: Floats) -> np.ndarray:
    return (low <= exact + _ROUNDING) & (exact - _ROUNDING <= high)
