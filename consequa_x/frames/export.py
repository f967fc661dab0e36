"""Frames as CSV that is safe to open in a spreadsheet."""

from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from consequa_x.support.text import spreadsheet_cell

_NEEDS_CARE = r"^ *[=+\-@]|[^ !#-+\--~]"
"""What may start a formula, or is anything but printable ASCII without a comma and a quote."""
_TEXT = pa.large_string()


def to_csv(frame: pd.DataFrame, header: bool = True) -> str:
    """A frame as CSV text. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    names = [",".join(_cell(str(name)) for name in frame.columns)] * header
    columns = [_cells(column).cast(_TEXT).fill_null("") for _, column in frame.items()]
    lines = names + (pc.binary_join_element_wise(*columns, pa.scalar(",", _TEXT)).to_pylist() if columns else [])
    if len(columns) == 1:  # An empty line would be no row at all.
        lines = [line or '""' for line in lines]
    return "\n".join([*lines, ""])


def _cells(column: "pd.Series[Any]") -> Any:
    """Arrow writes the usual kinds of column, but for the few texts that need care."""
    if isinstance(column.dtype, pd.StringDtype):
        texts = pa.table([column], [""]).column(0).combine_chunks().cast(_TEXT)
        needs_care = pc.match_substring_regex(texts, _NEEDS_CARE).fill_null(False)
        return pc.replace_with_mask(
            texts, needs_care, pa.array(map(_cell, texts.filter(needs_care).to_pylist()), _TEXT)
        )
    if column.dtype == "datetime64[ms, UTC]":
        texts = pa.array(column).cast(pa.timestamp("ms")).cast(pa.string())
        return pc.binary_join_element_wise(pc.replace_substring(texts, " ", "T"), "+00:00", "")
    if column.dtype.kind in "if":
        return pa.array(column)
    codes, distinct = column.factorize()
    return pa.array(map(_cell, distinct), _TEXT).take(pa.array(codes, mask=codes < 0))


def _cell(value: Any) -> str:
    if isinstance(value, str):
        text = spreadsheet_cell(value)
    else:
        text = value.isoformat() if isinstance(value, pd.Timestamp) else str(value).removesuffix(".0")
    return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text
