"""Worker processes that may be killed at any moment.

The pools of the standard library share one result pipe, and hang for good when a worker dies while writing to
it. Here each worker has a pipe of its own, so a death costs only the partition that it held.
"""

import multiprocessing
import pickle
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from multiprocessing.connection import Connection, wait
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Self, TypeVar

from consequa_x.errors import ConsequaTypeError, ValidationError

P = TypeVar("P")
R = TypeVar("R")

MAX_TRIES = 3

_HOW_TO_PICKLE = "Define it at the top of an importable module, or use one worker."


class _Job(NamedTuple):
    position: int
    pickled: bytes
    tries: int = 1


class Pool:
    """`size` processes, for the length of a `with` block. They run one `map` at a time."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._processes: dict[Connection, Any] = {}
        self._busy: dict[Connection, _Job] = {}

    def __enter__(self) -> Self:
        for _ in range(self._size):
            self._start_worker()
        return self

    def __exit__(self, *exception: object) -> None:
        for pipe in list(self._processes):
            self._stop_worker(pipe)

    def map(self, function: Callable[[P], R], partitions: Iterator[P]) -> Iterator[R]:
        """The results, in the order of the partitions."""
        jobs = (_Job(position, _pickled((function, partition))) for position, partition in enumerate(partitions))
        answers: dict[int, bytes] = {}
        for turn in count():
            self._collect(answers, timeout=0)
            self._hand_out(jobs, len(answers))
            while turn not in answers:
                if not self._busy:
                    return
                self._collect(answers, timeout=None)
                self._hand_out(jobs, len(answers))
            result, error, remote_traceback = pickle.loads(answers.pop(turn))
            if error is not None:
                raise error from RuntimeError(f"in a worker process:\n{remote_traceback}")
            yield result

    def _hand_out(self, jobs: Iterator[_Job], waiting: int) -> None:
        if self._busy and waiting >= 4 * self._size:
            return  # One slow partition must not let the results of all later ones pile up.
        for pipe, job in zip(self._processes.keys() - self._busy.keys(), jobs, strict=False):
            self._send(pipe, job)

    def _send(self, pipe: Connection, job: _Job) -> None:
        self._busy[pipe] = job
        with suppress(OSError):  # A dead worker is noticed when its answer is due.
            pipe.send_bytes(job.pickled)

    def _collect(self, answers: dict[int, bytes], timeout: float | None) -> None:
        ready = wait(self._busy, timeout)
        for pipe in [pipe for pipe in self._busy if pipe in ready]:
            job = self._busy.pop(pipe)
            try:
                answers[job.position] = pipe.recv_bytes()
            except (EOFError, OSError):
                self._stop_worker(pipe)
                if job.tries == MAX_TRIES:
                    raise ValidationError(
                        f"{MAX_TRIES} workers in turn died on the same part of the input. "
                        "They may have run out of memory: try fewer workers."
                    ) from None
                self._send(self._start_worker(), job._replace(tries=job.tries + 1))

    def _start_worker(self) -> Connection:
        context: Any = multiprocessing.get_context("fork" if _forking_is_safe() else "spawn")
        pipe, far_end = multiprocessing.Pipe()
        process = context.Process(target=_serve, args=(far_end, pipe), daemon=True)
        main = sys.modules["__main__"]
        if context.get_start_method() == "spawn":
            # A spawned process would run the caller's script again, and few scripts guard against that.
            sys.modules["__main__"] = ModuleType("__main__")
        try:
            process.start()
        finally:
            sys.modules["__main__"] = main
            far_end.close()
        self._processes[pipe] = process
        return pipe

    def _stop_worker(self, pipe: Connection) -> None:
        process = self._processes.pop(pipe)
        process.kill()
        process.join()
        pipe.close()


def _forking_is_safe() -> bool:
    """A fork starts at once, but would inherit any lock that another thread holds."""
    threads = Path("/proc/self/task")
    return threads.is_dir() and len(list(threads.iterdir())) == 1


def _pickled(value: object) -> bytes:
    try:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise ConsequaTypeError(f"This cannot be sent between processes: {error}. {_HOW_TO_PICKLE}") from None


def _unpickled(data: bytes) -> Any:
    try:
        return pickle.loads(data)
    except (AttributeError, ImportError) as error:
        raise ConsequaTypeError(f"A worker process cannot load its work: {error}. {_HOW_TO_PICKLE}") from None


def _serve(pipe: Connection, parents_end: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the parent ends its workers.
    parents_end.close()  # Or the pipe would stay open after the parent's death.
    with suppress(EOFError, OSError):
        while job := pipe.recv_bytes():
            try:
                function, partition = _unpickled(job)
                answer = _pickled((function(partition), None, ""))
            except Exception as error:
                answer = _pickled((None, _portable(error), traceback.format_exc()))
            pipe.send_bytes(answer)


def _portable(error: Exception) -> Exception:
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(repr(error))
    return error
