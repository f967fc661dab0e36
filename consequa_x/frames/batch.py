"""The rows of consecutive traces, as Arrow tables in memory or in Parquet files."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from consequa_x.explanation import explain
from consequa_x.frames.actions import ACTIONS
from consequa_x.frames.kind import COUNT, FLAG, INSTANT, NUMBER, TEXT, Dtype, Kind, Row
from consequa_x.records import Trace
from consequa_x.records.audit_store import opened_part
from consequa_x.records.base import encode
from consequa_x.support.collector import collector_paused

_ARROW_TYPES: dict[Dtype, Any] = {COUNT: pa.int64(), NUMBER: pa.float64(), FLAG: pa.bool_(), INSTANT: pa.int64()}


class Batch(msgspec.Struct):
    tables: dict[str, Any]
    """By kind: a table, or the path of one. That of the actions also has `run`, from 0, and `labels` as JSON."""
    runs: int
    actions: int
    labels: dict[str, str]
    """The dtype of each."""

    def table(self, kind: Kind, columns: Sequence[str]) -> pa.Table:
        kept = self.tables[kind.name]
        if not isinstance(kept, Path):
            return kept.select(columns)
        with opened_part(kept) as file:
            return file.read(columns, use_threads=False).select(columns)


def make_batch(rows: dict[str, tuple[Kind, list[Row]]], sizes: list[int], labels: list[bytes]) -> Batch:
    """`sizes` is the number of actions of each run, and `labels` are its own as JSON."""
    tables = {name: _table_of(kind, its) for name, (kind, its) in rows.items()}
    if ACTIONS.name in tables:
        runs = pa.array([run for run, size in enumerate(sizes) for _ in range(size)], pa.int32())
        of_actions = pa.array(labels, pa.binary()).take(runs)
        tables[ACTIONS.name] = tables[ACTIONS.name].append_column("run", runs).append_column("labels", of_actions)
    distinct = map(msgspec.json.decode, dict.fromkeys(labels))
    kinds = ({name: dtype_of(value) for name, value in each.items()} for each in distinct)
    return Batch(tables, len(sizes), sum(sizes), joint_dtypes(kinds))


@collector_paused()
def read_batch(kinds: Sequence[Kind], traces: Iterable[Trace]) -> Batch:
    """Explain each trace once, for all these kinds of row."""
    rows: dict[str, tuple[Kind, list[Row]]] = {kind.name: (kind, []) for kind in kinds}
    sizes, labels = [], []
    for trace in traces:
        explanation = explain(trace)
        for kind, its in rows.values():
            its.extend(kind.rows_of(explanation))
        sizes.append(len(trace.actions))
        labels.append(encode(trace._labels or {}))
    return make_batch(rows, sizes, labels)


def dtype_of(value: object) -> str:
    """Of one of the users' own values."""
    if type(value) is bool:
        return FLAG
    if isinstance(value, int | float) and abs(value) < 2**53:
        return COUNT if type(value) is int else "Float64"
    return TEXT


def joint_dtypes(dtypes: Iterable[dict[str, str]]) -> dict[str, str]:
    """By name: numbers or booleans where all are, and otherwise text."""
    joint: dict[str, str] = {}
    for each in dtypes:
        for name, dtype in each.items():
            if joint.setdefault(name, dtype) != dtype:
                joint[name] = "Float64" if {joint[name], dtype} == {COUNT, "Float64"} else TEXT
    return joint


def _table_of(kind: Kind, rows: list[Row]) -> pa.Table:
    columns = zip(*rows, strict=True) if rows else [()] * len(kind.columns)
    types = (_ARROW_TYPES.get(dtype, pa.string()) for dtype in kind.columns.values())
    return pa.table(list(map(pa.array, columns, types)), list(kind.columns))
