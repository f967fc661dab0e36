"""Where logs come from, in splits that can be read apart from each other."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from consequa_x.errors import ValidationError
from consequa_x.logs.carry import Carry, Passage
from consequa_x.logs.copies import without_copies
from consequa_x.logs.files import (
    GZIP,
    ZIP,
    LogFile,
    count_lines,
    find_logs,
    is_plain_lines,
    is_zstandard,
    records_between,
    records_in,
)
from consequa_x.logs.formats import formats_named
from consequa_x.logs.log import Log, PlaceUnknownError
from consequa_x.logs.records import RecordReader
from consequa_x.records.audit_store import EVIDENCE_SUFFIX, PACKING
from consequa_x.support.files import StrPath, reading

_SAMPLE_BYTES = 2**16
_MOST_SAMPLED = 2**22
_USUAL_PACKING = 10
_COST_OF_A_FILE = 2**11
"""Opening a file takes as long as parsing this many bytes."""


class Piece(NamedTuple):
    """A whole file, or those lines of one that start in a range of its bytes."""

    file: LogFile
    start: int = 0
    end: int | None = None
    is_last: bool = True


class Split(NamedTuple):
    """One worker's task: a range of one file, or several whole ones."""

    pieces: list[Piece]
    log_format: str | None
    size: int


class LogFiles:
    """The logs in some files and folders. A source has `splits`, for the caller, and `read`, for the workers."""

    def __init__(self, paths: Iterable[StrPath], log_format: str | None = None) -> None:
        formats_named(log_format)
        given = list(paths)
        self.log_format = log_format
        self.name = ", ".join(map(str, given)) or "logs"
        self.files = without_copies(find_logs(given))

    def splits(self, size: int) -> Iterator[Split]:
        """Splits of about this many bytes, in order. A file that is not plain JSON Lines cannot be cut."""
        small: list[Piece] = []
        filled = 0
        for file in self.files:
            total = text_size(file)
            if small and filled + total > size:
                yield Split(small, self.log_format, filled)
                small, filled = [], 0
            if total > size and is_plain_lines(file):
                count = -(-total // size)
                for number in range(count):
                    start, end = total * number // count, total * (number + 1) // count
                    yield Split([Piece(file, start, end, end == total)], self.log_format, end - start)
            else:
                small.append(Piece(file))
                filled += max(total, min(_COST_OF_A_FILE, size))
        if small:
            yield Split(small, self.log_format, filled)

    def whole(self) -> Split:
        """All of it as one split."""
        return Split([Piece(file) for file in self.files], self.log_format, 0)

    @staticmethod
    def read(split: Split, carry: Carry, log: Log) -> Iterator[Passage]:
        """Put each piece into the log, up to the first fault. `carry` is for a range that is not its file's first."""
        for file, start, end, is_last in split.pieces:
            passage = log.open(file.name, file.location, carry if start else Carry())
            records = records_in(file) if end is None else records_between(file, start, end, passage)
            try:
                RecordReader(split.log_format, log, passage).read(records, ends_file=is_last)
            except PlaceUnknownError:
                lines = count_lines(file, start, end or 0)
                passage.added, passage.replaced = {"lines": lines, "position": lines}, {}  # The usual: a record a line.
            yield passage
            if passage.error:
                return


def text_size(file: LogFile) -> int:
    """About how many bytes of JSON a file holds. A fault in it is left for its reader to report."""
    with suppress(ValidationError), reading(file.path):
        if not file.path.is_file():  # A pipe can be read only once.
            return 0
        size = file.path.stat().st_size
        if file.path.name.endswith(EVIDENCE_SUFFIX):
            return size * PACKING
        with file.path.open("rb", buffering=0) as opened:
            opening = opened.read(8)
            if opening.startswith(GZIP):
                return round(size * _packing(opening + opened.read(_SAMPLE_BYTES)))
        is_packed = is_zstandard(opening) or (opening.startswith(ZIP) and file.path.suffix == ".eval")
        return size * _USUAL_PACKING if is_packed else size
    return 0


def _packing(sample: bytes) -> float:
    """The size in a gzip file's trailer wraps at 4 GiB and counts only its last member, so its start is unpacked."""
    unpacker = zlib.decompressobj(wbits=31)
    try:
        unpacked = len(unpacker.decompress(sample, _MOST_SAMPLED))
    except zlib.error:
        return 1
    return max(1, unpacked / max(1, len(sample) - len(unpacker.unconsumed_tail) - len(unpacker.unused_data)))
