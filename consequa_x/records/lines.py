"""The lines of a store: how they are numbered, and whether the last was cut off."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from consequa_x.errors import ValidationError
from consequa_x.support.files import StrPath, reading
from consequa_x.support.jsontext import parse_json
from consequa_x.support.limits import bounded_lines
from consequa_x.support.text import printable


def lines_between(file: BinaryIO, name: str, start: int, stop: int) -> Iterator[tuple[int, bytes]]:
    """`lines_of`, for the lines that begin in a range of bytes."""
    offset = file.seek(start - 1) + len(file.readline(stop - start + 1)) if start else 0
    return lines_of(bounded_lines(file, name), offset, stop) if offset < stop else iter(())


def lines_of(lines: Iterable[bytes], offset: int = 0, stop: int | None = None) -> Iterator[tuple[int, bytes]]:
    """The lines, numbered from 1. Blank ones are counted and left out."""
    for number, line in enumerate(lines, 1):
        if stop is not None and offset >= stop:
            return
        if line and not line.isspace():
            yield number, line
        if not line.endswith(b"\n"):
            return  # Whatever a writer has added since is the rest of this line.
        offset += len(line)


def is_torn(line: bytes) -> bool:
    """Was this line cut off while it was written? A whole value that only lacks its newline was not."""
    if line.endswith(b"\n"):
        return False
    try:
        parse_json(line)
    except ValidationError:
        return True
    return False


def warn_of_torn_line(path: StrPath, fate: str = "is left out. The next append will set it aside") -> None:
    import logging

    logging.getLogger("consequa_x").warning("%s: the last line is unfinished, and %s.", printable(str(path)), fate)


class LineCounter:
    """Counts the lines before a range of bytes, which only errors need. Rising ranges cost one pass in all."""

    def __init__(self) -> None:
        self._path: StrPath = ""
        self._offset, self._line = 0, 1

    def lines_before(self, path: StrPath, start: int | None) -> int:
        if not start:
            return 0
        offset = start - 1
        if path != self._path or offset < self._offset:
            self._path, self._offset, self._line = path, 0, 1
        with reading(path), Path(path).open("rb") as file:
            file.seek(self._offset)
            while block := file.read(min(offset - self._offset, 2**20)):
                self._offset += len(block)
                self._line += block.count(b"\n")
        return self._line
