"""Rows given from Python: a DataFrame, any iterable of rows, or a function that returns either."""

import dataclasses
from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from consequa_x.auditing.sources.grid import Cells, Grid, grid_of_objects, plain_cells
from consequa_x.auditing.sources.pages import paging_attributes, require_whole, rows_in
from consequa_x.auditing.sources.table import InMemorySource
from consequa_x.errors import ConsequaTypeError

if TYPE_CHECKING:
    import pandas as pd

# How Stripe's objects, pydantic models, named tuples and SQLAlchemy rows give their fields.
_TO_DICT = ("to_dict", "model_dump", "_asdict")
_FLOAT32 = ("float32", "float[pyarrow]")


def read_stand_in(origin: str, stand_in: InMemorySource) -> Grid:
    """Call `stand_in` if it is a function, and read all its rows."""
    rows: Any = stand_in() if callable(stand_in) else stand_in
    if hasattr(type(rows), "iloc") and rows.ndim == 2:
        return _read_frame(origin, rows)
    if hasattr(type(rows), "auto_paging_iter"):  # Iterating a Stripe listing gives only its first page.
        rows = rows.auto_paging_iter()
    elif hasattr(type(rows), "iter_pages") and hasattr(type(rows), "get_next_page"):  # As OpenAI's SDK has it.
        rows = iter(rows)
    answer = _fields_of(rows)
    listed = rows if answer is None else rows_in(origin, answer)
    if isinstance(listed, str | bytes) or not isinstance(listed, Iterable):
        raise ConsequaTypeError(
            f"{origin} is a {type(rows).__name__}. Give a DataFrame, a list of rows, or a function that returns one."
        )
    objects = [_row(row, origin) for row in listed]
    if answer is None:  # Asked last, since some pagers fetch the other pages as they are iterated.
        require_whole(origin, paging_attributes(rows), len(objects))
    return grid_of_objects(origin, objects, is_json=False)


def _row(row: Any, origin: str) -> Mapping[str, Any]:
    fields = _fields_of(row)
    if fields is None and not hasattr(row, "keys"):
        raise ConsequaTypeError(f"{origin} has a row that is a {type(row).__name__}. Give each row as a dict.")
    return dict(row) if fields is None else fields


def _fields_of(value: Any) -> Mapping[str, Any] | None:
    if type(value) is dict:
        return value
    for method in _TO_DICT:
        if hasattr(type(value), method):
            return dict(getattr(value, method)())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    return value if isinstance(value, Mapping) else None


def _read_frame(origin: str, frame: "pd.DataFrame") -> Grid:
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)

    def column(position: int) -> Cells:
        cells = frame.iloc[:, position]
        if str(cells.dtype).lower() in _FLOAT32:  # By way of its digits, 19.99 does not become 19.9899997.
            cells = cells.astype("float32").astype(str).astype(float)
        return plain_cells(cells.tolist())

    return Grid(origin=origin, names=list(map(str, frame.columns)), size=len(frame), column=cache(column))
