from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet

from consequa_x.errors import ValidationError
from consequa_x.logs.tables.rows import is_table, rows_in


def rows(path):
    return [row for _, row, _ in rows_in(path, path)]


@pytest.mark.parametrize("separator", ",;\t")
def test_cells_of_a_csv_stay_text(tmp_path, separator):
    path = tmp_path / "spans.csv"
    path.write_text('\ufeffid,input\n007,"two\nlines"\n\n8,\n'.replace(",", separator), encoding="utf-8")
    assert is_table(path, b"id")
    assert rows(path) == [{"id": "007", "input": "two\nlines"}, {"id": "8", "input": None}]


def test_parquet_values_become_json(tmp_path):
    path, at = tmp_path / "spans.bin", datetime(2026, 1, 5, 9, tzinfo=UTC)
    columns = {"at": [at], "events": [[{"at": at}]], "cost": [Decimal("1.50")], "gap": [float("nan")]}
    parquet.write_table(pa.table(columns | {"price": pa.array([19.99], pa.float32())}), path)
    assert is_table(path, path.read_bytes())
    [row] = rows(path)
    assert datetime.fromisoformat(row.pop("at")) == at
    assert row == {"events": [{"at": at.isoformat()}], "cost": 1.5, "gap": None, "price": 19.99}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "a,b\n1,2\n3\n", "a.csv, row 3: 1 cell under a header of 2"),
        ("a.csv", 'a,b\n1,2\n3,"cut', "a.csv, row 3: unexpected end of data"),
        ("a.parquet", "PAR1 cut", "a.parquet: cannot be read as Parquet"),
    ],
)
def test_a_broken_table_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValidationError, match=message):
        rows(tmp_path / name)
