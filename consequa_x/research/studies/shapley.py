"""How many calls do shared worlds save, against fresh antithetic walks and against shapiq?"""

import json
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from consequa_x.errors import ValidationError
from consequa_x.research.exact import ExactValues
from consequa_x.research.games import GAMES
from consequa_x.research.intervals import hoeffding_width
from consequa_x.research.studies.settings import Protocol, Settings, StudyCell

_CALLS = {2: 159, 3: 300, 6: 1000, 8: 1000, 12: 2000}
_RUNS = {2: 1000, 3: 400, 6: 300, 8: 200, 12: 150}
_CURVE_GAMES = ("pivot 8", "majority 8")


def protocol(settings: Settings) -> Protocol:
    """The cells to measure, and the method."""
    if settings.quick:
        savings = [
            StudyCell("protective stop", 159, 8),
            StudyCell("pivot 6", 300, 8),
            StudyCell("pivot 6", 300, 8, free_text=True),
        ]
        curves = [StudyCell("pivot 6", calls, 6) for calls in (100, 200, 400)]
    else:
        games = ["protective stop", "interaction", "stale check", *(name for name in GAMES if name[-1].isdigit())]
        savings = [
            StudyCell(name, _CALLS[steps], _RUNS[steps], free_text=free_text, honours_seeds=honours_seeds)
            for name, steps in ((name, len(GAMES[name].factual)) for name in games)
            for free_text in ((False, True) if steps == 8 else (False,))
            for honours_seeds in ((True, False) if steps > 2 else (True,))
        ]
        curves = [StudyCell(name, calls, 100) for name in _CURVE_GAMES for calls in (250, 500, 1000, 2000)]
    return {
        "question": "How many policy calls do shared worlds save?",
        "method": [
            "Each cell repeats shapley() on independent seeds, and compares it with the game's exact values. "
            "RMSE is over steps and runs; width is the mean over steps of the 95% interval.",
            "Fresh walks replay every coalition along a permutation and its reverse, with Hoeffding's interval. "
            "Their outcomes are drawn from the exact bad rates, and they are charged the exact expected calls.",
            "shapiq gets the same oracle. Its approximator, pairing and repeats for each coalition are tuned for "
            "each game against the exact values, free of charge, and the best three are measured again on new seeds."
            if settings.shapiq_python
            else "shapiq was skipped: it needs Python 3.12, and no interpreter was named with --shapiq-python.",
            "A saving is the rival's calls for the same RMSE or width, divided by ours, given that squared error and "
            "squared width fall as 1 / calls.",
        ],
        "fresh_pairs": 2000 if settings.quick else 200_000,
        "shapiq_runs": {"tuning": 2, "final": 4} if settings.quick else {"tuning": 12, "final": 200},
        "savings": [cell._asdict() for cell in savings],
        "curves": [cell._asdict() for cell in curves],
    }


def tables(plan: Protocol, settings: Settings) -> dict[str, pd.DataFrame]:
    """`savings` has a row for each game and kind of agent; `curves` a row for each game and budget."""
    cells = [StudyCell(**cell) for cell in plan["savings"] + plan["curves"]]
    rival = _tuned_shapiq(cells, plan, settings) if settings.shapiq_python else {}
    rows = list(settings.map(partial(_measure, plan["fresh_pairs"], settings.seed), cells, "Attribution"))
    for cell, row in zip(cells, rows, strict=True):
        best = rival.get((cell.game, cell.max_calls), {})
        rmse = np.sqrt(best.get("error_by_calls", np.nan) / row["calls"])
        row |= {"shapiq_rmse": rmse, "shapiq_saving": (rmse / row["rmse"]) ** 2, "shapiq_best": best.get("name")}
    savings = len(plan["savings"])
    return {"savings": pd.DataFrame(rows[:savings]), "curves": pd.DataFrame(rows[savings:])}


def fresh_walks(exact: ExactValues, pairs: int, seed: int) -> tuple[np.ndarray, float]:
    """The marginals of independent antithetic pairs of walks, and the calls that one pair is expected to take."""
    random, steps = np.random.default_rng(seed), exact.bad_rates.ndim
    orders = np.argsort(random.random((pairs, steps)), axis=1)
    heads = np.pad(np.cumsum(1 << (steps - 1 - orders), axis=1), ((0, 0), (1, 0)))
    coalitions = np.stack([heads, 2**steps - 1 - heads])
    forward, backward = (random.random(coalitions.shape) < exact.bad_rates.ravel()[coalitions]).astype(float)
    marginals = np.take_along_axis(np.diff(forward - backward) / 2, np.argsort(orders, axis=1), axis=1)
    return marginals, float(exact.calls.ravel()[coalitions].sum() / pairs)


def _measure(fresh_pairs: int, seed: int, cell: StudyCell) -> dict[str, Any]:
    results, exact = cell.repeat(seed), cell.exact
    errors = ((np.array([result.effects for result in results]) - exact) ** 2).mean(axis=1)
    low, high = np.array([result.intervals for result in results]).T
    width, calls = (high - low).mean(), np.mean([result.calls for result in results])
    marginals, calls_per_pair = fresh_walks(GAMES[cell.game].exact, fresh_pairs, seed)
    pairs = calls / calls_per_pair
    fresh_error = marginals.var(axis=0).mean() / pairs
    saving = fresh_error / errors.mean()
    return {
        "game": cell.game,
        "steps": len(exact),
        "decisions": "free text" if cell.free_text else "discrete",
        "seeds": "honoured" if cell.honours_seeds else "ignored",
        "runs": len(results),
        "calls": calls,
        "rmse": np.sqrt(errors.mean()),
        "width": width,
        "coverage": ((exact + 1e-9 >= low.T) & (exact - 1e-9 <= high.T)).mean(axis=0).min(),
        "fresh_rmse": np.sqrt(fresh_error),
        "fresh_width": hoeffding_width(pairs),
        "rmse_saving": saving,
        "rmse_saving_error": saving * errors.std(ddof=1) / errors.mean() / np.sqrt(len(errors)),
        "width_saving": (hoeffding_width(pairs) / width) ** 2,
    }


def _tuned_shapiq(cells: list[StudyCell], plan: Protocol, settings: Settings) -> dict[tuple[str, int], dict[str, Any]]:
    contests = list(dict.fromkeys((cell.game, cell.max_calls) for cell in cells))
    jobs = [
        {
            "bad_rates": GAMES[name].exact.bad_rates.tolist(),
            "calls": GAMES[name].exact.calls.tolist(),
            "exact": GAMES[name].exact.shapley.tolist(),
            "max_calls": max_calls,
            "seed": settings.seed,
            **plan["shapiq_runs"],
        }
        for name, max_calls in contests
    ]
    return dict(zip(contests, settings.map(partial(_ask_shapiq, settings.shapiq_python), jobs, "shapiq"), strict=True))


def _ask_shapiq(python: Any, job: dict[str, Any]) -> dict[str, Any]:
    command = [python, "-I", str(Path(__file__).with_name("shapiq_rival.py"))]
    try:
        done = subprocess.run(command, input=json.dumps(job), capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        reason = (getattr(error, "stderr", None) or str(error)).strip().splitlines()[-1]
        raise ValidationError(f"{python} cannot run shapiq: {reason}. Install shapiq and xgboost there.") from None
    return dict(json.loads(done.stdout.splitlines()[-1]))
