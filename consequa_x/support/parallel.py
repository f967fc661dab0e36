"""The one executor: a function mapped over partitions, in this process, on worker processes or on Dask."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from operator import length_hint
from typing import Any, Self, TypeVar

from consequa_x.errors import ValidationError
from consequa_x.support.extras import needs_extra
from consequa_x.support.progress import tracked

P = TypeVar("P")
R = TypeVar("R")

SCHEDULER_TIMEOUT_S = 15


class Executor:
    """Where work runs, for the length of a `with` block. Workers start once, and serve every `map`."""

    def __init__(self, workers: int = 1, scheduler: str | None = None) -> None:
        if type(workers) is not int or workers < 1:
            raise ValidationError(f"workers must be a whole number of at least 1, not {workers!r}.")
        self._workers, self._scheduler = workers, scheduler
        self._map: Callable[[Callable[[Any], Any], Iterator[Any]], Iterator[Any]] = map
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        if self._scheduler is not None:
            self._map = partial(_on_cluster, self._stack.enter_context(_connect(self._scheduler)))
        elif self._workers > 1 and _may_have_children():
            from consequa_x.support.pool import Pool

            self._map = self._stack.enter_context(Pool(self._workers)).map
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """End the workers. Any later `map` runs in this process."""
        self._stack.close()
        self._map = map

    @property
    def is_inline(self) -> bool:
        """Does the work run in this process?"""
        return self._map is map

    def map(self, function: Callable[[P], R], partitions: Iterable[P], description: str = "Working") -> Iterator[R]:
        """Yield `function(partition)` for each partition, in order, wherever it ran.

        `function` is an importable function or a `partial` of one; it, the partitions and the results must pickle.
        A partition whose worker is killed runs again, so `function` must be safe to repeat. What it raises is
        raised here, when its turn comes. Only a few partitions are in flight at once, so memory stays flat.
        """
        total = length_hint(partitions) or None
        results = self._map(function, iter(partitions))
        yield from results if total == 1 else tracked(results, description, total)


def map_partitions(
    function: Callable[[P], R],
    partitions: Iterable[P],
    *,
    workers: int = 1,
    scheduler: str | None = None,
    description: str = "Working",
) -> Iterator[R]:
    """One `Executor.map`, on no more workers than there are partitions."""
    with Executor(min(workers, length_hint(partitions, workers) or 1), scheduler) as executor:
        yield from executor.map(function, partitions, description)


def workers_for(size: int, size_per_worker: int) -> int:
    """As many workers as `size` keeps busy, up to the cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, size // size_per_worker))


def _may_have_children() -> bool:
    from multiprocessing import current_process

    return not current_process().daemon


def _connect(address: str) -> Any:
    with needs_extra("dask", "Running on a cluster"):
        from distributed import Client
    connect: Any = Client
    try:
        return connect(address, timeout=SCHEDULER_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValidationError(
            f"No Dask scheduler answers at '{address}' ({error}). Give an address such as tcp://127.0.0.1:8786."
        ) from None


def _on_cluster(client: Any, function: Callable[[P], R], partitions: Iterator[P]) -> Iterator[R]:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker
    from distributed.comm.core import CommClosedError

    in_flight: deque[Any] = deque()
    window = max(16, 4 * sum(client.nthreads().values()))
    try:
        for partition in partitions:
            in_flight.append(client.submit(_Task(function, partition), pure=False))
            if len(in_flight) == window:
                yield in_flight.popleft().result()
        while in_flight:
            yield in_flight.popleft().result()
    except (KilledWorker, CancelledError, CommClosedError) as error:
        raise ValidationError(f"The Dask cluster could not finish the work: {error}") from None


class _Task:
    """Hides a partition from Dask, which would search its lists and tuples for other tasks."""

    def __init__(self, function: Callable[[Any], Any], partition: object) -> None:
        self.function, self.partition = function, partition

    def __call__(self) -> Any:
        return self.function(self.partition)
