"""A value that a source has lost stops the audit, and one that it merely writes oddly does not."""

import numpy as np
import pandas as pd
import pytest

from consequa_x.errors import ValidationError
from tests.auditing.sources.reading import column, make_sqlite, read, read_text

LONG = 1234567890123456789


@pytest.mark.parametrize("kind", ["frame", "parquet", "json", "csv", "xlsx", "sqlite", "indexed"])
def test_a_long_id_that_became_a_float_stops_the_audit(tmp_path, kind):
    frame = pd.DataFrame({"id": [1, 2], "x": [LONG, None]})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_json(tmp_path / "a.json", orient="records")
    frame.to_csv(tmp_path / "a.csv")
    frame.to_excel(tmp_path / "a.xlsx")
    index = "CREATE INDEX by_x ON items (x)" * (kind == "indexed")
    url = make_sqlite(tmp_path / "a.db", f"CREATE TABLE items (id, x REAL); {index}", [(1, LONG), (2, None)])
    database = {"sql": url, "table": "items"}
    source = {"frame": {"rows": frame}, "sqlite": database, "indexed": database}.get(kind, {"file": f"a.{kind}"})
    with pytest.raises(ValidationError, match=r"column 'x': .* digits.* with this column as text"):
        read(tmp_path, lookups={("x",): [(str(LONG),)]}, **source)
    assert column(read(tmp_path, **source), "@id") == ["1", "2"]


def test_a_large_measurement_or_time_is_no_lost_id():
    rows = [{"id": 1, "x": 6.02e23, "at": 1.7676036e18}, {"id": 2, "x": 0.5}]
    assert column(read(".", ["x"], rows=rows, created_at="at", time_unit="ns"), "x") == [6.02e23, 0.5]


def test_a_small_float_arrives_as_its_shortest_digits():
    frame = pd.DataFrame({"id": [1], "x": pd.array([19.99], "float32[pyarrow]")})
    for rows in frame, [{"id": 1, "x": np.float32(19.99)}]:
        assert column(read(".", ["x"], rows=rows), "x") == [19.99]


def test_null_in_a_text_file_is_a_text_where_the_calls_have_it(tmp_path):
    text = "id,x\nr1,NULL\nr2,NaN\n"
    assert column(read_text(tmp_path, text, ["x"]), "x") == [None, None]
    assert column(read_text(tmp_path, text, ["x"], expected={"x": ["NULL"]}), "x") == ["NULL", None]
    both = {"x": ["NULL", None]}
    assert column(read_text(tmp_path, text + "r3,\n", ["x"], expected=both), "x") == ["NULL", None, None]
    with pytest.raises(ValidationError, match="row 2, column 'x': NULL may be that text or no value"):
        read_text(tmp_path, text, ["x"], expected=both)
