"""Frames as CSV that is safe to open in a spreadsheet."""

import re
from typing import Any

import pandas as pd

from consequa_x.support.text import spreadsheet_cell

_FORMULA_IN_LINES = re.compile(r"\n *[=+\-@]")


def to_csv(frame: pd.DataFrame, header: bool = True) -> str:
    """A frame as CSV text. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    names = [",".join(_quoted(_inert([str(name) for name in frame.columns])))] * header
    lines = [*names, *map(",".join, zip(*[_cells(column) for _, column in frame.items()], strict=True))]
    if len(frame.columns) == 1:  # An empty line would be no row at all.
        lines = [line or '""' for line in lines]
    return "\n".join([*lines, ""])


def _cells(column: "pd.Series[Any]") -> list[str]:
    distinct: Any
    codes, distinct = column.factorize()
    if isinstance(column.dtype, pd.DatetimeTZDtype) and str(column.dtype.tz) == "UTC":
        cells = [f"{each}+00:00" for each in distinct.tz_localize(None).to_numpy().astype(str).tolist()]
    elif set(map(type, values := distinct.tolist())) <= {str}:
        cells = _quoted(_inert(values))
    else:
        cells = _quoted([_cell(value) for value in values])
    return list(map([*cells, ""].__getitem__, codes.tolist()))  # A missing value has the code -1.


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return spreadsheet_cell(value)
    return value.isoformat() if isinstance(value, pd.Timestamp) else str(value).removesuffix(".0")


def _inert(texts: list[str]) -> list[str]:
    """Few columns have anything to escape, which shows in all their texts together."""
    if "".join(texts).isprintable() and not _FORMULA_IN_LINES.search("\n" + "\n".join(texts)):
        return texts
    return list(map(spreadsheet_cell, texts))


def _quoted(cells: list[str]) -> list[str]:
    if "," not in (joined := "".join(cells)) and '"' not in joined:
        return cells
    return ['"' + cell.replace('"', '""') + '"' if "," in cell or '"' in cell else cell for cell in cells]
