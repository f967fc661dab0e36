"""Reading saved traces straight into rows, so that each is decoded once."""

from collections.abc import Iterable, Iterator

from consequa_x.frames.actions import ACTIONS
from consequa_x.frames.batch import Batch, read_batch
from consequa_x.frames.traces import JsonLines, Traces
from consequa_x.loading import Piece, find_files, partition, valid_traces
from consequa_x.records import Trace
from consequa_x.records.base import encode
from consequa_x.support.collector import collector_paused
from consequa_x.support.files import StrPath
from consequa_x.support.parallel import map_partitions, workers_for

_BYTES_PER_BATCH = 2**22
_BYTES_PER_WORKER = 2**25


@collector_paused()
def load_with_actions(paths: StrPath | Iterable[StrPath]) -> tuple[Traces, list[Batch]]:
    """The traces in files, stores, journals and folders, and the rows of their actions."""
    files = find_files(paths)
    workers = workers_for(sum(file.size for file in files), _BYTES_PER_WORKER)
    batches = partition(files, _BYTES_PER_BATCH)
    loaded = list(map_partitions(_load, batches, workers=workers, description="Loading traces"))
    return Traces([JsonLines(lines) for lines, _ in loaded]), [batch for _, batch in loaded]


def _load(pieces: list[Piece]) -> tuple[list[bytes], Batch]:
    lines = []

    def traces() -> Iterator[Trace]:
        for trace in valid_traces(pieces):
            lines.append(encode(trace))
            yield trace

    return lines, read_batch([ACTIONS], traces())
