from collections import namedtuple
from dataclasses import make_dataclass
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from consequa_x.errors import ConsequaTypeError, ContractError
from tests.auditing.sources.reading import NINE_O_CLOCK, read


def test_a_frames_types_become_json():
    frame = pd.DataFrame(
        {
            "id": [17.0, 18.0],
            "amount": np.array([19.99, np.nan], "float32"),
            "count": pd.array([1, None], "Int64"),
            "exact": [Decimal("0.10"), Decimal("NaN")],
            "legs": [np.array([1, 2]), timedelta(hours=1)],
            "at": pd.to_datetime(["2026-01-05T09:00:00Z", None]),
        }
    ).set_index("id")
    assert read(".", ["amount", "count", "exact", "legs"], rows=frame, created_at="at").records == [
        {"amount": 19.99, "count": 1, "exact": 0.1, "legs": [1, 2], "@id": "17", "@created_at": NINE_O_CLOCK},
        {"amount": None, "count": None, "exact": None, "legs": "01:00:00", "@id": "18"},
    ]


@pytest.mark.parametrize("make", [dict, namedtuple("Row", "id x"), make_dataclass("Row", ["id", "x"])])
def test_a_function_may_yield_rows_of_any_usual_kind_in_place_of_a_file(make):
    table = read(".", ["x"], rows=lambda: iter([make(id=1, x=np.int8(2))]), file="absent.csv")
    assert (table.records, table.as_of_ms) == ([{"x": 2, "@id": "1"}], None)


@pytest.mark.parametrize("rows", ["items.csv", {"id": [1]}, lambda: None, [(1, 2)]])
def test_anything_else_is_refused(rows):
    with pytest.raises(ConsequaTypeError, match=r"the stand-in for items .* Give "):
        read(".", rows=rows)


def test_a_source_must_have_rows_from_somewhere():
    with pytest.raises(ContractError, match=r"\(sources.items\): nothing says where the rows are"):
        read(".")
