"""Reading users' files, and writing output that is whole or absent and replaces nothing."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from consequa_x.errors import ValidationError
from consequa_x.support import drafts

StrPath = str | os.PathLike[str]

MAX_DOCUMENT_BYTES = 2**31
"""The largest file that is read in one piece. JSON Lines files are streamed, and this is the limit of one line."""

_INNER_DRAFT = "output"


@contextmanager
def reading(path: StrPath) -> Iterator[None]:
    """Turn a failure to read `path` into a message that names it."""
    if "\0" in str(path):
        raise ValidationError(f"{path}: a path cannot hold a null character.")
    try:
        yield
    except FileNotFoundError:
        raise ValidationError(f"{path}: no such file. Check the path.") from None
    except UnicodeDecodeError:
        raise ValidationError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    except MemoryError:
        raise ValidationError(f"{path}: too large for the memory that is free. Split it up.") from None
    except OSError as error:
        raise ValidationError(f"{path}: cannot be read: {error.strerror or str(error).rstrip('.')}.") from None


@contextmanager
def blaming(place: StrPath) -> Iterator[None]:
    """Put the name of a file before the message of a `ValidationError`."""
    try:
        yield
    except ValidationError as error:
        raise type(error)(f"{place}: {error}") from None


def read_document(path: StrPath) -> bytes:
    """The bytes of a file that is parsed whole."""
    with reading(path):
        if Path(path).stat().st_size > MAX_DOCUMENT_BYTES:
            raise ValidationError(f"{path}: larger than 2 GiB. Split it, or save it as JSON Lines.")
        return Path(path).read_bytes()


def require_new(path: StrPath) -> None:
    """Refuse an output file that exists. Call it before long work, so that none is wasted."""
    if os.path.lexists(path):
        raise ValidationError(f"{path} already exists. Choose another name, or remove it first.")


def private(path: StrPath, flags: int) -> int:
    """An `opener` for `open`. A file that it creates is its owner's alone, from the first byte."""
    return os.open(path, flags, 0o600)


def write_new(path: StrPath, content: str | bytes, *, shared: bool = False, tidy: bool = True) -> None:
    """Write a file that must not exist yet. Only its owner can read it, unless it is `shared`: then the umask decides.

    `tidy` clears what a killed writer of this file left, which takes a listing of the folder.
    """
    require_new(path)
    if tidy:
        drafts.clear_leftovers(Path(path))
    write_over(path, content, shared=shared)


def write_over(path: StrPath, content: str | bytes, *, shared: bool = False) -> None:
    """Write a file of our own that changes over time. A reader sees the old content or the new, never a part."""
    with _whole(Path(path), shared) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


def new_file(path: StrPath) -> AbstractContextManager[Path]:
    """Yield a private file to fill. It appears at `path` when the block ends well, and not otherwise."""
    require_new(path)
    drafts.clear_leftovers(Path(path))
    return _whole(Path(path), shared=False)


@contextmanager
def _whole(target: Path, shared: bool) -> Iterator[Path]:
    with _staged(target) as draft:
        draft.touch(0o666 if shared else 0o600, exist_ok=False)
        with drafts.held(draft):
            yield draft
            draft.replace(target)


def require_vacant(path: StrPath) -> None:
    """Refuse an output folder that already holds something, other than a killed writer's draft."""
    target = Path(path)
    inner = target / _INNER_DRAFT
    with reading(target):
        if drafts.clear_leftovers(inner):
            raise ValidationError(f"{target} is being written by another process. Wait for it, or choose a new folder.")
        taken = target.exists() and (
            not target.is_dir() or any(not drafts.is_draft_for(inner, child.name) for child in target.iterdir())
        )
    if taken:
        raise ValidationError(f"{target} already exists and is not an empty folder. Choose a new folder.")


@contextmanager
def new_folder(path: StrPath) -> Iterator[Path]:
    """Yield a folder to fill. Its files appear at `path` when the block ends well, and not otherwise."""
    require_vacant(path)
    target = Path(path).resolve()
    # An empty folder that exists may be a mount point or the working directory, so it is kept.
    keep = target.exists()
    drafts.clear_leftovers(target)
    with _staged(target / _INNER_DRAFT if keep else target) as draft:
        draft.mkdir()
        with drafts.held(draft):
            yield draft
            if keep:
                for child in list(draft.iterdir()):
                    child.rename(target / child.name)
            else:
                draft.rename(target)


@contextmanager
def _staged(target: Path) -> Iterator[Path]:
    """A scratch name beside `target`, cleared away afterwards with any parents that were made in vain."""
    missing_parents = [parent for parent in target.parents if not os.path.lexists(parent)]
    draft = drafts.draft_for(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
    except OSError as error:
        raise ValidationError(f"{target}: cannot be written: {error.strerror or error}.") from None
    finally:
        drafts.remove(draft)
        with suppress(OSError):
            for parent in missing_parents:
                parent.rmdir()
