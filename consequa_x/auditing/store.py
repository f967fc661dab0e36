"""The evidence of one batch of runs, as a Parquet file in an audit's folder. Each row makes one trace on request."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from consequa_x.auditing.evidence import decode_judged, trace_of
from consequa_x.auditing.reads import Setting
from consequa_x.records import Trace
from consequa_x.records.audit_store import faults_in, opened_part, write_part
from consequa_x.records.base import encode
from consequa_x.records.plan import decode_run

T = TypeVar("T")

_RUNS_PER_GROUP = 500
"""Reading one trace takes reading so many."""


class Evidence(msgspec.Struct):
    """Plans and verdicts as JSON, a run at a time."""

    setting: Setting
    trace_ids: list[str]
    plans: list[bytes]
    judged: list[bytes]
    summary: bytes = b""
    """That of all its traces as JSON, which saves making them."""

    def __len__(self) -> int:
        return len(self.plans)

    def __getitem__(self, index: int) -> Trace:
        return trace_of(decode_run(self.plans[index]), decode_judged(self.judged[index]), self.setting)

    def __iter__(self) -> Iterator[Trace]:
        return map(self.__getitem__, range(len(self)))

    def documents(self) -> Iterator[bytes]:
        """JSON that holds every captured value."""
        return iter(self.plans + self.judged)

    def write(self, file: IO[bytes]) -> None:
        import pyarrow as pa

        columns = {"trace_id": pa.array(self.trace_ids, pa.string())}
        columns |= {name: pa.array(getattr(self, name), pa.large_binary()) for name in ("plans", "judged")}
        table = pa.table(columns, metadata={"setting": encode(self.setting), "summary": self.summary})
        write_part(table, file, "zstd", compression_level=1, row_group_size=_RUNS_PER_GROUP)


class StoredEvidence:
    """The same, read from its file as far as it is asked for."""

    def __init__(self, path: Path, size: int | None = None) -> None:
        self.path, self._size = path, size

    def __len__(self) -> int:
        return self._starts[-1] if self._size is None else self._size

    def __getitem__(self, index: int) -> Trace:
        number = bisect_right(self._starts, index) - 1
        with faults_in(self.path):
            return _recently_read(self, number)[index - self._starts[number]]

    def __iter__(self) -> Iterator[Trace]:
        with faults_in(self.path):
            for number in range(len(self._starts) - 1):
                yield from self._read(number)

    def documents(self) -> Iterator[bytes]:
        return (each for number in range(len(self._starts) - 1) for each in self._read(number).documents())

    def groups(self) -> Iterator[Evidence]:
        return map(self._read, range(len(self._starts) - 1))

    def summary(self, kind: type[T]) -> T:
        with opened_part(self.path) as file:
            return msgspec.json.decode(file.schema_arrow.metadata[b"summary"], type=kind)

    def with_id(self, trace_id: str) -> list[Trace]:
        with opened_part(self.path) as file:
            trace_ids = file.read(["trace_id"]).column(0).to_pylist()
        return [self[index] for index, each in enumerate(trace_ids) if each == trace_id]

    @cached_property
    def _starts(self) -> list[int]:
        with opened_part(self.path) as file:
            starts = [0]
            for number in range(file.num_row_groups):
                starts.append(starts[-1] + file.metadata.row_group(number).num_rows)
            return starts

    def _read(self, number: int) -> Evidence:
        with opened_part(self.path) as file:
            setting = msgspec.json.decode(file.schema_arrow.metadata[b"setting"], type=Setting)
            return Evidence(setting, *file.read_row_group(number).to_pydict().values())


_recently_read = lru_cache(maxsize=8)(StoredEvidence._read)
