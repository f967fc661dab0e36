import dataclasses
import datetime
from collections import namedtuple
from decimal import Decimal
from http import HTTPStatus
from pathlib import PurePosixPath
from uuid import UUID

import numpy as np
import pydantic
import pytest
from hypothesis import given, strategies as st

from consequa_x import Trace
from tests.capture.bank import answers, registered


@dataclasses.dataclass
class Receipt:
    amount: Decimal
    handle: object


class Model(pydantic.BaseModel):
    amount: Decimal


class Explosive:
    def model_dump(self):
        raise RuntimeError


@pytest.mark.parametrize(
    ("value", "kept"),
    [
        (Decimal("19.99"), 19.99),
        (Decimal("0.1234567890123456789012"), "0.1234567890123456789012"),
        (Decimal("NaN"), "NaN"),
        (float("inf"), "inf"),
        (datetime.datetime(2026, 1, 5, tzinfo=datetime.UTC), "2026-01-05T00:00:00+00:00"),
        (UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (HTTPStatus.OK, 200),
        (PurePosixPath("out/a.txt"), "out/a.txt"),
        ([np.int64(3), np.float32(0.5), np.bool_(True), np.array([[1, 2]])], [3, 0.5, True, [[1, 2]]]),
        (np.datetime64("2026-01-05T00:00:00.000000001"), "2026-01-05T00:00:00.000000001"),
        (Receipt(Decimal(5), object()), {"amount": 5, "handle": {"type": "object"}}),
        (Model(amount=Decimal("1.5")), {"amount": 1.5}),
        (namedtuple("Row", "id")(7), {"id": 7}),
        ({2: {"b", "a"}}, {"2": ["a", "b"]}),
        ({"\ud800": "é\udfff"}, {"\\ud800": "é\\udfff"}),
        (Explosive(), {"type": "Explosive"}),
        (b"\xff", {"type": "bytes"}),
        pytest.param(10**5000, {"type": "int"}, id="huge"),
    ],
)
def test_an_odd_value_costs_only_itself(value, kept):
    capture, result = registered(), {"id": "rf-1", "odd": value}
    assert capture.call(lambda: result) is result
    assert Trace.from_json(capture.recorder.trace().to_json()).responses[0].result == {"id": "rf-1", "odd": kept}


def test_a_loop_is_cut_and_a_generator_is_not_consumed():
    capture, looped = registered(), {"numbers": iter([1, 2])}
    looped["self"] = looped
    assert list(capture.call(lambda: looped)["numbers"]) == [1, 2]
    assert answers(capture) == [("success", {"numbers": {"type": "list_iterator"}, "self": {"type": "dict"}})]


def test_very_deep_nesting_still_gives_a_trace_that_loads():
    capture, deep = registered(), []
    for _ in range(5000):
        deep = [deep]
    capture.call(lambda: {"id": "rf-1", "deep": deep})
    assert Trace.from_dict(capture.recorder.trace().to_dict()).responses[0].result["id"] == "rf-1"


_LEAVES = st.one_of(
    st.none(), st.integers(), st.floats(), st.decimals(), st.text(st.characters()), st.binary(), st.datetimes()
)


@given(
    st.recursive(
        _LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.integers() | st.text(), inner), max_leaves=8
    )
)
def test_any_result_survives_saving(value):
    capture = registered()
    capture.call(lambda: value)
    trace = capture.recorder.trace()
    assert len(trace.responses) == 1
    assert Trace.from_json(trace.to_json()) == trace
