"""From Arrow tables to pandas frames with fixed columns and dtypes."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from consequa_x.auditing.unexplained import CHANGE, IS_FINDING
from consequa_x.frames.actions import ACTIONS, SHOWN
from consequa_x.frames.batch import Batch, dtype_of, joint_dtypes
from consequa_x.frames.kind import COUNT, FLAG, INSTANT, NAME, TEXT, Dtype, Kind
from consequa_x.frames.rates import WEIGHT
from consequa_x.records import Payload
from consequa_x.records.base import encode
from consequa_x.verification.layout import ACTOR, CHANGED, CREATED, ID, RUN

_LAST_INSTANT_MS = 253_402_300_799_999
_HOUR_MS = 3_600_000
_NULLABLE = {
    COUNT: pd.Int64Dtype(),
    FLAG: pd.BooleanDtype(),
    TEXT: pd.StringDtype("pyarrow"),
    "Float64": pd.Float64Dtype(),
}
_ARROW_TYPES = {COUNT: pa.int64(), FLAG: pa.bool_(), TEXT: pa.string(), "Float64": pa.float64()}
_PLACED: dict[str, Dtype] = {"alias": TEXT, "trace_position": "int64"}


class Labels:
    """The label columns of some batches. A name that the frame has already gets a prefix."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self.columns: dict[str, tuple[str, str]] = {}
        """Each column's label and dtype."""
        for name, dtype in joint_dtypes(batch.labels for batch in batches).items():
            self.columns[_free_name(name, {*SHOWN, WEIGHT, *self.columns}, "label_")] = name, dtype

    @property
    def dtypes(self) -> dict[str, Dtype]:
        """Of every column of the actions frame, in order."""
        fixed = ACTIONS.columns | _PLACED
        return {name: fixed[name] for name in SHOWN} | {name: dtype for name, (_, dtype) in self.columns.items()}


def actions_table(
    batch: Batch, first_run: int, first_action: int, columns: Sequence[str], labels: Labels, only_open: bool = False
) -> pa.Table:
    """Some columns of a batch's actions. `only_open` leaves out those that are settled and harmless."""
    stored = [name for name in columns if name in ACTIONS.columns] + ["run"]
    stored += ["labels"] * any(name in labels.columns for name in columns) + ["state", "severity"] * only_open
    table = batch.table(ACTIONS, list(dict.fromkeys(stored)))
    table = table.append_column("number", pa.array(np.arange(first_action + 1, first_action + len(table) + 1)))
    if only_open:
        is_unsettled = pc.is_in(table["state"], pa.array(["unknown", "unverified"]))
        table = table.filter(pc.or_(is_unsettled, pc.not_equal(table["severity"], "none")))
    if "labels" in stored:
        encoded = table["labels"].combine_chunks().dictionary_encode()
        distinct = list(map(msgspec.json.decode, encoded.dictionary.to_pylist()))

    def column(name: str) -> Any:
        if name == "alias":
            return pc.binary_join_element_wise("A", table["number"].cast(pa.string()), "")
        if name == "trace_position":
            return pc.add(table["run"].cast(pa.int64()), first_run)
        if name not in labels.columns:
            return table[name]
        label, dtype = labels.columns[name]
        return _users_values([each.get(label) for each in distinct], dtype).take(encoded.indices)

    return pa.table(list(map(column, columns)), list(columns))


def tallied(table: pa.Table) -> pa.Table:
    names = table.column_names
    if "started_at" in names:
        hours = pc.multiply(pc.divide(table["started_at"], _HOUR_MS), _HOUR_MS)
        table = table.set_column(names.index("started_at"), "started_at", hours)
    # Under other names, since a label may have any.
    keys = [f"c{number}" for number in range(len(names))]
    counts = table.rename_columns(keys).group_by(keys, use_threads=False).aggregate([([], "count_all")])
    return counts.select([*keys, "count_all"]).rename_columns([*names, WEIGHT])


def frame_of(tables: Iterable[pa.Table], dtypes: dict[str, Dtype]) -> pd.DataFrame:
    """There must be a table. Each is made small before the next is read, since words such as states repeat."""
    parts = [[_compact(table[name], dtype) for name, dtype in dtypes.items()] for table in tables]
    columns = (
        pa.chunked_array([chunk for part in its for chunk in part.chunks], its[0].type)
        for its in zip(*parts, strict=True)
    )
    return pd.DataFrame(dict(zip(dtypes, map(_typed, columns, dtypes.values()), strict=True)), copy=False)


def frame_of_kind(kind: Kind, batches: Iterable[Batch]) -> pd.DataFrame:
    return frame_of((batch.table(kind, list(kind.columns)) for batch in batches), kind.columns)


def build_unexplained(records: Sequence[tuple[str, Payload]]) -> pd.DataFrame:
    """One row for each record that no action accounts for, with the columns that contracts name."""
    stamps = [record.get(CREATED) for _, record in records]
    columns: dict[str, tuple[Any, Dtype]] = {
        "source": (pa.array([source for source, _ in records], pa.string()), TEXT),
        "record_id": (pa.array([record.get(ID) for _, record in records], pa.string()), TEXT),
        "change": (pa.array([record.get(CHANGE, "created") for _, record in records], pa.string()), TEXT),
        "fields": (pa.array([", ".join(record.get(CHANGED, ())) or None for _, record in records], pa.string()), TEXT),
        "trace_id": (pa.array([record.get(RUN) for _, record in records], pa.string()), TEXT),
        "severity": (pa.array(["high" if each.get(IS_FINDING) else "none" for _, each in records], pa.string()), TEXT),
        "created_at": (pa.array([each if type(each) is int else None for each in stamps], pa.int64()), INSTANT),
        "actor": (pa.array([record.get(ACTOR) for _, record in records], pa.string()), TEXT),
    }
    named = dict.fromkeys(name for _, record in records for name in record if not name.startswith("@"))
    dtypes = joint_dtypes({k: dtype_of(v) for k, v in record.items() if v is not None} for _, record in records)
    for name in named:
        dtype = dtypes.get(name, TEXT)
        values = _users_values([record.get(name) for _, record in records], dtype)
        columns[_free_name(name, columns, "record_")] = values, dtype
    table = pa.table({name: values for name, (values, _) in columns.items()})
    return frame_of([table], {name: dtype for name, (_, dtype) in columns.items()})


def _free_name(name: str, taken: Collection[str], prefix: str) -> str:
    while name in taken:
        name = prefix + name
    return name


def _users_values(values: list[Any], dtype: str) -> Any:
    if dtype == TEXT:
        values = [value if value is None or isinstance(value, str) else encode(value).decode() for value in values]
    return pa.array(values, _ARROW_TYPES[dtype])


def _compact(column: Any, dtype: Dtype) -> Any:
    if isinstance(dtype, str):
        return column.dictionary_encode() if dtype == NAME else column
    return pc.index_in(column, pa.array(dtype, pa.string())).fill_null(-1).cast(pa.int8())


def _typed(column: Any, dtype: Dtype) -> Any:
    if not isinstance(dtype, str):
        return pd.Categorical.from_codes(column.to_numpy(), pd.Index(list(map(str, dtype))), ordered=True)
    if dtype == NAME:
        names = column.to_pandas().array
        return names.reorder_categories(names.categories.sort_values())
    if dtype == INSTANT:
        plausible = pc.if_else(pc.less_equal(pc.abs(column), _LAST_INSTANT_MS), column, None)
        return plausible.cast(pa.timestamp("ms", "UTC")).to_pandas().array
    return _NULLABLE[dtype].__from_arrow__(column) if dtype in _NULLABLE else column.to_numpy()  # type: ignore[attr-defined]
