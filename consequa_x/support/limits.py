"""Reading lines within limits, so that a file made to fill the memory or the day is refused at once."""

from collections.abc import Iterator
from gzip import GzipFile
from typing import BinaryIO

from consequa_x.errors import ValidationError
from consequa_x.support.files import MAX_DOCUMENT_BYTES, StrPath

ALWAYS_UNPACKED_BYTES = 2**27
MAX_UNPACKING = 50
"""A larger record may be this many times the size of the whole compressed file that holds it."""
MAX_BLANK_LINES = 100_000
"""With ten more for each other line, so that a double-spaced file may have any length."""

_BLOCK_BYTES = 2**22
_BLANKS_TO_A_RECORD = 10
_BYTES_TO_A_LINE = 256  # A long blank line counts as many.
_EMPTY_LINE_BYTES = len(b"{}\r\n")


def largest_unpacked(packed_bytes: int) -> int:
    """The most bytes that one line, document or member of a compressed file may have."""
    return min(max(ALWAYS_UNPACKED_BYTES, MAX_UNPACKING * packed_bytes), MAX_DOCUMENT_BYTES)


def too_large(place: StrPath, limit: int) -> ValidationError:
    """The error for a record of more than `limit` bytes."""
    if limit >= MAX_DOCUMENT_BYTES:
        return ValidationError(f"{place}: a record is larger than 2 GiB. Split it, or save it as JSON Lines.")
    return ValidationError(
        f"{place}: a record unpacks to more than {limit >> 20:,} MiB, over {MAX_UNPACKING} times the size of the file. "
        "If it is a real log, unpack it first."
    )


class BlankAllowance:
    """How many more blank lines a file may have."""

    def __init__(self, left: int = MAX_BLANK_LINES) -> None:
        self.left = left
        self.drawn_on = False


def bounded_lines(
    file: BinaryIO, place: StrPath, limit: int = MAX_DOCUMENT_BYTES, allowance: BlankAllowance | None = None
) -> Iterator[bytes]:
    """Every line, blank ones too. It reads no further than the line that it gives."""
    allowance, readline = allowance or BlankAllowance(), file.readline
    while line := readline(_BLOCK_BYTES):
        if len(line) == _BLOCK_BYTES and not line.endswith(b"\n"):
            line = _long_line(file, line, place, limit)
        if len(line) > _EMPTY_LINE_BYTES and not line.isspace():
            allowance.left += _BLANKS_TO_A_RECORD
        else:
            allowance.left -= 1 + len(line) // _BYTES_TO_A_LINE
            allowance.drawn_on = True
            if allowance.left < 0:
                raise ValidationError(f"{place}: it holds over {MAX_BLANK_LINES:,} lines of blank space. Remove them.")
        yield line


def _long_line(file: BinaryIO, block: bytes, place: StrPath, limit: int) -> bytes:
    """A file that can be read twice cheaply is measured first, so that refusing it takes no memory."""
    start = file.tell() - len(block) if file.seekable() and not isinstance(file, GzipFile) else None
    blocks, size = [block], len(block)
    while block and not block.endswith(b"\n"):
        block = file.readline(_BLOCK_BYTES)
        size += len(block)
        if size > limit:
            raise too_large(place, limit)
        if start is None:
            blocks.append(block)
    if start is None:
        return b"".join(blocks)
    file.seek(start)
    return file.read(size)
