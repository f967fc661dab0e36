"""Where an audit's work runs, and where its working files lie."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from consequa_x.errors import ValidationError
from consequa_x.support.files import StrPath
from consequa_x.support.parallel import Executor, workers_for
from consequa_x.support.spill import Spill

BYTES_PER_WORKER = 2**23
MOST_BYTES_IN_MEMORY = 2**24
"""Of logs. A larger audit keeps its work on disk."""


class ScratchFolder:
    """A private folder that is removed with the last reference to it, or when the program ends."""

    def __init__(self, parent: StrPath | None) -> None:
        try:
            self.path = Path(tempfile.mkdtemp(prefix="consequa-x-", dir=parent)).resolve()
        except OSError as error:
            raise ValidationError(
                f"{parent or tempfile.gettempdir()}: cannot hold working files: {error.strerror}."
            ) from None
        self.remove = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


class Workplace(NamedTuple):
    executor: Executor
    spill: Spill
    """Between stages."""
    kept: Spill
    """For the result."""
    folder: ScratchFolder | None
    """Holds both, for as long as the result refers to it."""


@contextmanager
def workplace(size: int, workers: int | None, scheduler: str | None, scratch: StrPath | None) -> Iterator[Workplace]:
    """`size` is that of the logs, in bytes. Enter it before pandas is loaded, while a worker can still be forked."""
    if scratch is not None and not Path(scratch).is_dir():
        raise ValidationError(f"{scratch}: no such folder, so it cannot hold working files. Make it first.")
    with Executor(workers_for(size, BYTES_PER_WORKER) if workers is None else workers, scheduler) as executor:
        if executor.is_inline and size <= MOST_BYTES_IN_MEMORY:
            yield Workplace(executor, Spill(), Spill(), None)
            return
        folder = ScratchFolder(scratch)
        try:
            (folder.path / "work").mkdir()
            yield Workplace(executor, Spill(folder.path / "work"), Spill(folder.path), folder)
            shutil.rmtree(folder.path / "work")
        except BaseException:
            executor.close()  # Or a worker could still write there.
            folder.remove()
            raise
