"""The logs' runs, kept whole beside an audit's verdicts.

A plan holds only the calls under contract and the messages around them. Redaction must know every value in the logs,
and a reader or a replay needs every step. So each batch of runs is also packed into one Parquet file as it passes
on to be planned, and is not touched again until someone asks for it.
"""

import io
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from consequa_x.logs import Run
from consequa_x.records.audit_store import faults_in, opened_part, part_name, write_part
from consequa_x.records.base import encode
from consequa_x.support.files import private, read_document, write_new
from consequa_x.support.spill import Spill

T = TypeVar("T")

Part = Path | bytes
"""A Parquet file or, in a small audit, its content."""

_KIND, _LISTING = "runs", "runs.json"
_RUNS_PER_GROUP = 500
_decode_run = msgspec.json.Decoder(Run).decode


class Transcripts:
    """Every run of the logs in order, also those with no action."""

    def __init__(self, parts: Iterable[Part] = ()) -> None:
        self.parts = list(parts)

    def __iter__(self) -> Iterator[Run]:
        return map(_decode_run, self.documents())

    def documents(self) -> Iterator[bytes]:
        """Each run as JSON."""
        for part in self.parts:
            with _opened(part) as file:
                for number in range(file.num_row_groups):
                    yield from file.read_row_group(number, ["run"]).column(0).to_pylist()

    def get(self, trace_id: str) -> Run | None:
        """The run behind a trace. None unless exactly one has this id."""
        import pyarrow.compute as pc

        found = []
        for part in self.parts:
            with _opened(part) as file:
                is_it = pc.equal(file.read(["id"], use_threads=False).column(0), trace_id)
                for position in pc.indices_nonzero(is_it).to_pylist():
                    group, row = divmod(position, _RUNS_PER_GROUP)
                    found.append(_decode_run(file.read_row_group(group, ["run"]).column(0)[row].as_py()))
        return found[0] if len(found) == 1 else None

    def collect(self, results: Iterable[tuple[T, Part | None]]) -> Iterator[T]:
        """Take the parts out of what `keeping` gave, and pass on the rest."""
        for result, part in results:
            self.parts += [part] if part else []
            yield result

    def save(self, store: Path) -> None:
        for number, part in enumerate(self.parts):
            path = store / part_name(number, _KIND)
            shutil.copy(part, path) if isinstance(part, Path) else write_new(path, part, tidy=False)
        write_new(store / _LISTING, encode({"parts": len(self.parts)}))

    @classmethod
    def load(cls, store: Path) -> "Transcripts | None":
        """None if the audit kept none. A part that has gone missing is an error when it is read."""
        listing = store.absolute() / _LISTING
        if not listing.is_file():
            return None
        with faults_in(listing):
            size = msgspec.json.decode(read_document(listing), type=dict[str, int])["parts"]
        return cls(listing.with_name(part_name(number, _KIND)) for number in range(size))


def keeping(
    kept: Spill, consume: Callable[[int, Iterable[Run]], T], number: int, runs: Iterable[Run]
) -> tuple[T, Part | None]:
    """`consume(number, runs)`, and the part that holds those runs. It lies in the folder of `kept`, if there is one."""
    ids: list[str] = []
    documents: list[bytes] = []

    def passing() -> Iterator[Run]:
        for run in runs:
            ids.append(f"{run.id}#{run.namesakes + 1}" if run.namesakes else run.id)
            documents.append(encode(run))
            yield run

    result = consume(number, passing())
    if not ids:
        return result, None
    content, name = _packed(ids, documents), part_name(number, _KIND)
    if kept.folder is None:
        return result, content
    with kept.writing(name) as path, open(path, "wb", opener=private) as file:
        file.write(content)
    return result, kept.folder / name


def _packed(ids: list[str], documents: list[bytes]) -> bytes:
    import pyarrow as pa

    table = pa.table({"id": pa.array(ids, pa.string()), "run": pa.array(documents, pa.large_binary())})
    write_part(table, content := io.BytesIO(), "zstd", compression_level=1, row_group_size=_RUNS_PER_GROUP)
    return content.getvalue()


@contextmanager
def _opened(part: Part) -> Iterator[Any]:
    if isinstance(part, Path):
        with opened_part(part) as file:
            yield file
    else:
        from pyarrow import parquet

        yield parquet.ParquetFile(io.BytesIO(part))
