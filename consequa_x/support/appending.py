"""Adding lines to a file that only grows: a store of traces, a recorder's journal, a policy's answers."""

import os
from contextlib import suppress
from pathlib import Path

from consequa_x.support.files import private


def append(path: Path, lines: bytes, *, after: int | None = None, durable: bool = False) -> int:
    """Add all of `lines` or none, and return the file's new size. Raises `OSError`.

    A file's only writer passes `after`, the end of its last whole line. What a kill left beyond that is dropped, and
    a file that has gone is not made again. With `durable`, the whole file would survive a power cut on return.
    """
    with open(path, "ab" if after is None else "r+b", buffering=0, opener=private) as file:
        start = file.seek(0, os.SEEK_END)
        if after is not None and after != start:
            start = file.seek(file.truncate(after))
        try:
            rest = memoryview(lines)
            while rest:
                rest = rest[file.write(rest) :]
            if durable:
                os.fsync(file.fileno())
        except BaseException:
            file.truncate(start)
            raise
    if durable and start == 0:
        sync_folder(path.parent)
    return start + len(lines)


def sync(path: Path) -> None:
    """Return once what was appended would survive a power cut."""
    with path.open("r+b", buffering=0) as file:
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """A new file's name is durable only once its folder is. Windows cannot open a folder, and need not."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
