"""One row for each condition that sets a tool's flagged actions apart."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from consequa_x.frames.actions import ACTIONS
from consequa_x.frames.batch import Batch
from consequa_x.frames.rates import wilson_interval
from consequa_x.patterns.survey import IN_THE_CLAIM, IN_THE_RECORDS, NO_CALL, Tally, Verdicts, find_patterns

_OF_CLAIMS = ("ASSESSMENT_DIVERGENCE", "CLAIM_STATE_MISMATCH", "UNBACKED_CLAIM")
_SIDE = {"actions": "int64", "flagged": "int64", "rate": "float64", "low": "float64", "high": "float64"}
COLUMNS = {
    **dict.fromkeys(("tool", "condition"), "string"),
    **{f"{name}_{side}": dtype for side in ("inside", "outside") for name, dtype in _SIDE.items()},
    **dict.fromkeys(("cause", "outline"), "string"),
}
"""`outline` is `condition` with no captured value. `cause` is the commonest among the flagged actions inside."""
PatternRow = tuple[str, str, int, int, float, float, float, int, int, float, float, float, str, str]


def patterns_of(batches: Iterable[tuple[Batch, int, int]], chunks: Sequence[Any]) -> pd.DataFrame:
    tools: dict[str, int] = {}
    causes: dict[str, int] = {}
    parts = [_verdicts(batch, first_run, tools, causes) for batch, first_run, _ in batches]
    found = find_patterns(Verdicts(*map(np.concatenate, zip(*parts, strict=True))), chunks)
    tool_names, cause_names = list(tools), list(causes)
    return pattern_frame(
        (
            tool_names[each.tool],
            " and ".join(term.worded(details=True) for term in each.condition),
            *_side(each.inside),
            *_side(each.outside),
            cause_names[each.cause],
            " and ".join(term.worded(details=False) for term in each.condition),
        )
        for each in found
    )


def pattern_frame(rows: Iterable[Sequence[Any]]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=list(COLUMNS)).astype(COLUMNS)


def pattern_sentences(patterns: pd.DataFrame, tool: str, cause: str, *, details: bool) -> list[str]:
    """What to say under one finding. Without `details`, they hold no captured value."""
    rows = patterns[(patterns["tool"] == tool) & (patterns["cause"] == cause)].to_dict("records")
    return [
        f"Associated with: {row['condition' if details else 'outline']}. "
        f"Flagged there: {_share(row, 'inside')}; elsewhere: {_share(row, 'outside')}."
        for row in rows
    ]


def _share(row: dict[Any, Any], side: str) -> str:
    rate = row[f"rate_{side}"]
    return f"{row[f'flagged_{side}']:,} of {row[f'actions_{side}']:,} ({rate:.{0 if rate == 0 or rate >= 0.1 else 1}%})"


def _side(tally: Tally) -> tuple[int, int, float, float, float]:
    rate = tally.flagged / max(tally.actions, 1)
    low, high = wilson_interval(rate * tally.worth, tally.worth)
    return tally.actions, tally.flagged, rate, float(low), float(high)


def _verdicts(batch: Batch, first_run: int, tools: dict[str, int], causes: dict[str, int]) -> Verdicts:
    table = batch.table(
        ACTIONS, ["run", "tool", "cause", "severity", "state", "response", "attempts", "successful_calls"]
    )

    def among(column: str, *values: str) -> Any:
        return pc.is_in(table[column], pa.array(values)).to_numpy()

    def numbered(column: str, numbers: dict[str, int]) -> Any:
        encoded = table[column].combine_chunks().dictionary_encode()
        known = [numbers.setdefault(name, len(numbers)) for name in encoded.dictionary.to_pylist()]
        return np.array(known, np.int32)[encoded.indices.to_numpy()]

    return Verdicts(
        run=table["run"].to_numpy() + first_run,
        tool=numbered("tool", tools),
        cause=numbered("cause", causes),
        kind=np.where(
            table["attempts"].to_numpy() == 0,
            NO_CALL,
            np.where(among("cause", *_OF_CLAIMS), IN_THE_CLAIM, IN_THE_RECORDS),
        ),
        flagged=among("severity", "high", "medium"),
        settled=among("state", "satisfied", "violated"),
        refused=among("response", "error") & (table["successful_calls"].to_numpy() == 0),
    )
