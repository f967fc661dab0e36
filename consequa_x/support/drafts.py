"""The scratch files and folders in which output is made, and those that a killed process left behind.

A writer holds a lock on its draft, which the system frees however the writer ends. A process id would prove less:
ids are reused, and each container has its own.
"""

import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_DRAFT = re.compile(r"\.(.*)\.[0-9a-f]{8}\.partial")
_TIME_TO_LOCK_S = 60


def draft_for(target: Path) -> Path:
    """A new scratch name beside `target`."""
    return target.with_name(f".{target.name}.{os.urandom(4).hex()}.partial")


def is_draft_for(target: Path, name: str) -> bool:
    return (found := _DRAFT.fullmatch(name)) is not None and found[1] == target.name


@contextmanager
def held(draft: Path) -> Iterator[None]:
    """Mark a draft as in use. Enter this before putting anything in it."""
    with ExitStack() as stack:
        with suppress(OSError):  # Where there are no locks, nobody clears a draft either.
            stack.enter_context(_locked(draft, wait=True))
        yield


def clear_leftovers(target: Path) -> bool:
    """Remove the drafts of `target` whose writers are surely dead. Says whether any has a writer that lives."""
    in_use = False
    with suppress(OSError, ValueError), os.scandir(target.parent) as listing:
        for draft in [Path(each) for each in listing if is_draft_for(target, each.name)]:
            try:
                with _locked(draft, wait=False):
                    if not _may_be_new(draft):
                        remove(draft)
            except OSError as error:
                in_use = in_use or isinstance(error, BlockingIOError)
    return in_use


def remove(draft: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)
    with suppress(OSError):
        draft.unlink(missing_ok=True)


def _may_be_new(draft: Path) -> bool:
    """Was it made a moment ago, and not yet locked?"""
    status = draft.stat()
    is_empty = not any(draft.iterdir()) if draft.is_dir() else not status.st_size
    return is_empty and time.time() - status.st_mtime < _TIME_TO_LOCK_S


@contextmanager
def _locked(draft: Path, *, wait: bool) -> Iterator[None]:
    if sys.platform == "win32":
        raise OSError("a folder cannot be locked")
    import fcntl

    descriptor = os.open(draft, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)
