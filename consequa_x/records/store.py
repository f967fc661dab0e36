"""An append-only file of traces, one to a line."""

import os
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from consequa_x.errors import ConsequaTypeError, ValidationError
from consequa_x.records.base import encode
from consequa_x.records.journal import is_journal
from consequa_x.records.lines import is_torn, lines_of, warn_of_torn_line
from consequa_x.records.trace import Trace
from consequa_x.support.appending import append
from consequa_x.support.files import StrPath, blaming, private, reading
from consequa_x.support.jsontext import decode_json
from consequa_x.support.limits import bounded_lines


class _Named(msgspec.Struct):
    trace_id: str


_ID_DECODER = msgspec.json.Decoder(_Named)


class TraceStore:
    """A JSON Lines file of traces with unique ids, which several processes and threads may append to.

    An append that returned is on the disk. A line that a killed writer left unfinished is moved to
    `torn_path` by the next append, with a warning on the `consequa_x` logger.
    """

    def __init__(self, path: StrPath) -> None:
        if not isinstance(path, str | os.PathLike):
            raise ConsequaTypeError(f"TraceStore takes a path, not {type(path).__name__}.")
        self.path = Path(path)
        self._index = _Index()

    def __repr__(self) -> str:
        return f"TraceStore({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def torn_path(self) -> Path:
        """Where unfinished lines are set aside."""
        return Path(f"{self.path}.torn")

    def __iter__(self) -> Iterator[Trace]:
        seen: set[str] = set()
        for number, line in self._lines():
            if is_torn(line):
                warn_of_torn_line(self.path)
                return
            with blaming(f"{self.path}, line {number}"):
                trace = Trace.from_json(line)
                if trace.trace_id in seen:
                    raise ValidationError(f"the trace id '{trace.trace_id}' is repeated. Remove one of its lines.")
            seen.add(trace.trace_id)
            yield trace

    def __len__(self) -> int:
        total = 0
        for number, line in self._lines():
            if not is_torn(line):
                with blaming(f"{self.path}, line {number}"):
                    decode_json(line, _ID_DECODER)
                total += 1
        return total

    def append(self, trace: Trace) -> None:
        """Add a trace. Raises `ValidationError` if its id is stored already, or the write fails."""
        self.extend([trace])

    def extend(self, traces: Iterable[Trace]) -> None:
        """Add several traces with one wait for the disk. After an error, none of them is stored."""
        from filelock import FileLock  # Slow to import, and readers take no lock.

        lines = _lines_by_id(traces)
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(f"{os.path.realpath(self.path)}.lock")
            with lock.acquire(poll_interval=0.002), open(self.path, "a+b", opener=private) as file:
                self._end_last_line(file)
                if stored := self._index.ids.intersection(lines):
                    raise ValidationError(f"{self.path}: the trace id '{min(stored)}' is already stored.")
                append(self.path, b"".join(lines.values()), durable=True)
        except OSError as error:
            raise ValidationError(
                f"{self.path}: cannot be written: {error.strerror or error}. Nothing was added, and nothing lost."
            ) from error

    def _end_last_line(self, file: BinaryIO) -> None:
        tail = self._index.catch_up(file)
        if len(self._index.ids) < 2 and not _begins_like_a_store(file):
            raise ValidationError(f"{self.path}: this file is not a store, with a trace on each line. Name another.")
        if not tail:
            return
        if tail.isspace() or not is_torn(tail):
            append(self.path, b"\n", durable=True)
            self._index.catch_up(file)
            return
        append(self.torn_path, tail + b"\n", durable=True)
        file.truncate(self._index.end)
        warn_of_torn_line(self.path, f"was moved to {self.torn_path.name!r}")

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        with reading(self.path), suppress(FileNotFoundError), self.path.open("rb", buffering=2**18) as file:
            yield from lines_of(bounded_lines(file, self.path))


class _Index:
    """The ids on the whole lines read so far, so that an append reads only what is new."""

    def __init__(self) -> None:
        self.ids: set[str] = set()
        self.end = 0
        self._last_line = b""

    def catch_up(self, file: BinaryIO) -> bytes:
        """Read on to the end of the file, and return what follows its last newline."""
        file.seek(self.end - len(self._last_line))
        if file.read(len(self._last_line)) != self._last_line:  # The file was replaced or edited.
            self.ids, self.end, self._last_line = set(), file.seek(0), b""
        for line in file:
            if not line.endswith(b"\n"):
                return line
            with suppress(ValidationError):  # Readers report a bad line. It is no reason to lose a new trace.
                self.ids.add(decode_json(line, _ID_DECODER).trace_id)
            self.end, self._last_line = self.end + len(line), line
        return b""


def _begins_like_a_store(file: BinaryIO) -> bool:
    file.seek(0)
    opening = file.read(64).lstrip(b"\0 \r\n" + BOM_UTF8)
    return b'{"'.startswith(opening[:2]) and not is_journal(opening)


def _lines_by_id(traces: Iterable[Trace]) -> dict[str, bytes]:
    lines: dict[str, bytes] = {}
    for trace in traces:
        if not isinstance(trace, Trace):
            raise ConsequaTypeError(f"A TraceStore holds Trace records, not {type(trace).__name__}.")
        if trace.trace_id in lines:
            raise ValidationError(f"The trace id '{trace.trace_id}' is given twice. Each must be unique.")
        lines[trace.trace_id] = encode(trace) + b"\n"
    return lines
