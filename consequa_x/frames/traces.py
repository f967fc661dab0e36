"""Many traces in little memory: each is made when it is asked for."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Protocol, TypeVar, overload

from consequa_x.records import Trace
from consequa_x.records.base import encode
from consequa_x.support.parallel import map_partitions, workers_for
from consequa_x.support.text import counted

T = TypeVar("T")

_TRACES_PER_CHUNK = 2_000
_TRACES_PER_WORKER = 10_000


class Chunk(Protocol):
    """Consecutive traces, in a form that can be sent to a worker."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Trace]: ...
    def __getitem__(self, index: int) -> Trace: ...

    def documents(self) -> Iterator[bytes]:
        """JSON that holds every captured value."""


class JsonLines:
    def __init__(self, lines: list[bytes]) -> None:
        self.lines = lines

    def __len__(self) -> int:
        return len(self.lines)

    def __iter__(self) -> Iterator[Trace]:
        return map(Trace.from_json, self.lines)

    def __getitem__(self, index: int) -> Trace:
        return Trace.from_json(self.lines[index])

    def documents(self) -> Iterator[bytes]:
        return iter(self.lines)


class Traces(Sequence[Trace]):
    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self.chunks = chunks
        self.starts = list(accumulate(map(len, chunks), initial=0))

    @classmethod
    def of(cls, traces: Iterable[Trace]) -> "Traces":
        if isinstance(traces, Traces):
            return traces
        lines = list(map(encode, traces))
        return cls([JsonLines(lines[at : at + _TRACES_PER_CHUNK]) for at in range(0, len(lines), _TRACES_PER_CHUNK)])

    def map_chunks(self, function: Callable[[Chunk], T]) -> Iterator[T]:
        """On as many workers as the number of traces is worth."""
        workers = workers_for(len(self), _TRACES_PER_WORKER)
        return map_partitions(function, self.chunks, workers=workers, description="Explaining")

    def documents(self) -> Iterator[bytes]:
        return chain.from_iterable(chunk.documents() for chunk in self.chunks)

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'trace')}>"

    def __len__(self) -> int:
        return self.starts[-1]

    def __iter__(self) -> Iterator[Trace]:
        return chain.from_iterable(self.chunks)

    @overload
    def __getitem__(self, index: int) -> Trace: ...
    @overload
    def __getitem__(self, index: slice) -> list[Trace]: ...
    def __getitem__(self, index: int | slice) -> Trace | list[Trace]:
        positions = range(len(self))[index]
        if isinstance(positions, range):
            return [self[position] for position in positions]
        number = bisect_right(self.starts, positions) - 1
        return self.chunks[number][positions - self.starts[number]]
