"""Reading only what is new in the logs.

A file is known by its content, so it may be renamed, copied, compressed or appended to between audits:

    its size and time are as they were      it is not opened
    its bytes have been read before         it is passed over
    it opens with bytes that were read      JSON Lines is read on from there; anything else is read again
    otherwise                               it is read. What its records repeat counts once (bundles.py)
"""

import gzip
import os
import zlib
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import IO, Any

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_128, xxh3_128_hexdigest

from consequa_x.logs.carry import Carry, Relay
from consequa_x.logs.files import GZIP, LogFile, find_logs, is_plain_lines
from consequa_x.logs.formats import formats_named
from consequa_x.logs.log import Log
from consequa_x.logs.objects import as_json
from consequa_x.logs.reading import read_document_into
from consequa_x.logs.records import no_log
from consequa_x.logs.remarks import Remarks
from consequa_x.logs.source import LogFiles, Piece, Split
from consequa_x.standing.bundles import Bundler
from consequa_x.standing.database import Database
from consequa_x.support.collector import collector_paused
from consequa_x.support.files import StrPath, reading
from consequa_x.support.lenient import decoded
from consequa_x.support.limits import largest_unpacked

_BLOCK_BYTES = 2**20
_OPENING_LINES = 3


class Mark(msgspec.Struct):
    """How far one log has been read."""

    name: str
    """What its runs are named after, if they have no id."""
    size: int
    digest: str
    opening: str | None = None
    """That of its first lines, if more may be appended."""
    stamp: str | None = None
    carry: Carry = Carry()


class Intake:
    """Use it within a transaction, and end with `finish`."""

    def __init__(self, database: Database, log_format: str | None) -> None:
        formats_named(log_format)
        self._database, self._log_format = database, log_format
        self._bundler, self._relay = Bundler(database), Relay(partial(no_log, log_format))
        self._log = Log(self._bundler.add, _BLOCK_BYTES)
        self._by_digest: dict[str, Mark] = {}
        self._sizes: dict[str | None, set[int]] = defaultdict(set)
        self._stamps: set[str | None] = set()
        self._names: set[str] = set()
        self._made: dict[str, bytes] = {}
        for body in database.column("SELECT body FROM consequa_logs"):
            self._know(msgspec.json.decode(body, type=Mark))

    @collector_paused()
    def read_files(self, paths: Iterable[StrPath], copies: Mapping[Path, str]) -> None:
        """`copies` are made anew for each audit. Each comes with the name of what it stands for."""
        for file in find_logs(paths):
            if str(file.path.resolve()) in self._database.files:
                continue
            with reading(file.path):
                if file.path.is_file():
                    self._read_on(file, os.fsencode(copies.get(file.path) or file.path.resolve()))
                else:  # A pipe can be read only once.
                    self._read(Piece(file), Carry())

    def read_given(self, logs: Sequence[object]) -> None:
        """Runs, or JSON that is already parsed."""
        self._bundler.begin(may_repeat=True)
        document = as_json(list(logs))
        digest = xxh3_128_hexdigest(msgspec.json.encode(document))
        if digest not in self._by_digest:
            name = self._free_name("logs")
            read_document_into(self._log, self._relay, document, name, self._log_format)
            self._keep(digest, Mark(name, 0, digest))

    def finish(self) -> Remarks:
        self._bundler.flush()
        self._database.remove("consequa_logs", "name", self._made)
        self._database.insert("consequa_logs", self._made.items(), 2)
        return self._relay.remarks

    def _read_on(self, file: LogFile, place: bytes) -> None:
        status = file.path.stat()
        stamp = xxh3_128_hexdigest(place + f" {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode())
        if stamp in self._stamps or not status.st_size:
            return
        has_lines = is_plain_lines(file)
        may_grow = has_lines or file.path.suffix.lower() in (".jsonl", ".ndjson")
        end = _end_of_whole_lines(file.path, status.st_size) if has_lines else status.st_size
        if end < status.st_size:
            self._relay.remarks.add("its last line is unfinished, and will be read once it is whole", file.name)
        size, digest, openings, known = self._recognised(file.path, end)
        may_grow = may_grow or openings[0] in self._sizes
        name = known.name if known else self._free_name(file.name) if may_grow else file.name
        mark = Mark(name, size, digest, openings[-1] if may_grow or len(openings) == 1 else None, stamp)
        if known and known.size == size and not (known.carry.streams and has_lines):
            mark.carry = known.carry
        elif has_lines:
            start, carry = (known.size, known.carry) if known else (0, Carry())
            # A streamed response may go on in the next lines. It has ended once the file has stopped growing.
            mark.carry = self._read(Piece(file._replace(name=name), start, end, is_last=start == end), carry)
            mark.stamp = None if mark.carry.streams else stamp
        else:
            mark.carry = self._read(Piece(file._replace(name=name)), Carry())
        if mark.carry.seen:  # One that is no log must be named as such each time.
            self._keep(xxh3_128_hexdigest(place + openings[-1].encode()), mark)

    def _read(self, piece: Piece, carry: Carry) -> Carry:
        self._bundler.begin(may_repeat=not piece.start)
        self._relay.carry = carry
        [passage] = LogFiles.read(Split([piece], self._log_format, 0), carry, self._log)
        self._relay.take(passage)
        self._relay.end_file(piece.file.name, str(piece.file.path) if piece.file.named else None)
        self._log.flush()
        return replace(passage.after(carry), strangers=0)

    def _recognised(self, path: Path, end: int) -> tuple[int, str, list[str], Mark | None]:
        """The size and digest of its content, its openings, and the longest start of it that has been read."""
        hasher, size, known, openings = xxh3_128(), 0, None, [""]
        with suppress(EOFError, zlib.error, gzip.BadGzipFile), _content(path, end) as (file, most):  # For its reader.
            lines = [
                line.strip()
                for _ in range(_OPENING_LINES)
                if (line := file.readline(min(_BLOCK_BYTES, most - file.tell())))
            ]
            openings = [xxh3_128_hexdigest(b"\n".join(lines[: n + 1])) for n in range(len(lines))] or openings
            file.seek(0)
            for stop in sorted({most, *(n for each in openings for n in self._sizes.get(each, ()) if n < most)}):
                while size < stop and (block := file.read(min(_BLOCK_BYTES, stop - size))):
                    hasher.update(block)
                    size += len(block)
                known = self._by_digest.get(hasher.hexdigest(), known)
        return size, hasher.hexdigest(), openings, known

    def _free_name(self, name: str) -> str:
        """Line 1 of tonight's `agent.jsonl` is not the run that line 1 of last night's was."""
        return next(each for n in count(1) if (each := name if n == 1 else f"{name}~{n}") not in self._names)

    def _keep(self, key: str, mark: Mark) -> None:
        self._made[key] = msgspec.json.encode(mark)
        self._know(mark)

    def _know(self, mark: Mark) -> None:
        self._by_digest[mark.digest] = mark
        self._sizes[mark.opening].add(mark.size)
        self._stamps.add(mark.stamp)
        self._names.add(mark.name)


@contextmanager
def _content(path: Path, end: int) -> Iterator[tuple[Any, int]]:
    """A file's bytes as they were logged, and how many of them to take."""
    with path.open("rb") as file:
        if file.peek(len(GZIP)).startswith(GZIP):
            with gzip.open(file) as unpacked:
                yield unpacked, largest_unpacked(end)
        else:
            yield file, end


def _end_of_whole_lines(path: Path, size: int) -> int:
    """A logger may be in the middle of the last line."""
    with path.open("rb") as file:
        start = _start_of_last_line(file, size)
        file.seek(start)
        tail = file.read(size - start).removeprefix(BOM_UTF8)
    try:
        if tail.strip():
            decoded(tail.partition(b" ")[2] if tail[:1].isdigit() else tail)  # Some loggers put the time first.
    except (ValueError, RecursionError):
        return start
    return size


def _start_of_last_line(file: IO[bytes], size: int) -> int:
    for end in range(size, 0, -_BLOCK_BYTES):
        start = file.seek(max(end - _BLOCK_BYTES, 0))
        if (found := file.read(end - start).rfind(b"\n")) >= 0:
            return start + found + 1
    return 0
