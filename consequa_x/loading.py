"""Reading traces from trace files, stores, journals, audits and folders."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import BinaryIO, NamedTuple

from consequa_x.errors import ConsequaError, ValidationError
from consequa_x.records.audit_store import EVIDENCE_SUFFIX, PACKING, STORE, TRACES, as_given, evidence_files, has_store
from consequa_x.records.journal import is_journal, read_journal
from consequa_x.records.lines import LineCounter, is_torn, lines_between, lines_of, warn_of_torn_line
from consequa_x.records.trace import Trace
from consequa_x.support.files import MAX_DOCUMENT_BYTES, StrPath, reading
from consequa_x.support.jsontext import parse_json
from consequa_x.support.limits import bounded_lines

_LINE_SUFFIXES = (".jsonl", ".ndjson")
_SUFFIXES = (".json", ".journal", EVIDENCE_SUFFIX, *_LINE_SUFFIXES)
_SMALL_FILE_BYTES = 2**16
_BUFFER_BYTES = 2**18


class Piece(NamedTuple):
    """A file or, of a large store, the lines that begin in a range of bytes."""

    name: str
    """The path as messages show it."""
    path: str
    named: bool
    """Asked for by name, so it must hold traces. Other JSON that a folder holds is skipped."""
    size: int
    start: int | None = None
    trace_id: str | None = None
    """Only this trace is wanted, so others may be left out."""


class Entry(NamedTuple):
    """What stands in one file, or on one line of a store. With no trace and no error, it is other JSON."""

    piece: Piece
    trace: Trace | None = None
    error: ConsequaError | None = None
    number: int | None = None
    """Which line of the piece it is."""
    text: bytes = b""

    @property
    def is_torn(self) -> bool:
        """Is this the unfinished last line of a store that holds more?"""
        return self.number is not None and (self.number > 1 or bool(self.piece.start)) and is_torn(self.text)

    def line(self, counter: LineCounter) -> int | None:
        """The number of the line, in a store."""
        return self.number and self.number + counter.lines_before(self.piece.path, self.piece.start)

    def place(self, counter: LineCounter) -> str:
        """`traces.jsonl, line 12`"""
        return self.piece.name if self.number is None else f"{self.piece.name}, line {self.line(counter)}"

    def complaint(self, counter: LineCounter) -> str:
        """The error, with its place."""
        names_its_file = str(self.error).startswith((f"{self.piece.name}:", self.piece.path))
        return str(self.error) if names_its_file else f"{self.place(counter)}: {self.error}"


def read_traces(paths: StrPath | Iterable[StrPath]) -> Iterator[Trace]:
    """Stream the traces in files, stores, journals and folders. The first invalid one raises, naming its place.

    Folders are searched at any depth, in the order of names; JSON in them that is not a trace is skipped.
    """
    return valid_traces(find_files(paths))


def valid_traces(pieces: Iterable[Piece]) -> Iterator[Trace]:
    """`read_traces`, for files that were found already or for one batch of them."""
    for piece in pieces:
        for entry in scan(piece):
            if entry.trace is not None:
                yield entry.trace
            elif entry.is_torn:
                warn_of_torn_line(piece.name)
            elif entry.error is not None:
                raise type(entry.error)(entry.complaint(LineCounter()))


def read_trace(path: StrPath, trace_id: str | None = None) -> Trace:
    """The one trace in a file, store, journal or folder; or, among several, the one with `trace_id`."""
    candidates = valid_traces(piece._replace(trace_id=trace_id) for piece in find_files(path))
    traces = list(islice((each for each in candidates if trace_id in (None, each.trace_id)), 2))
    if len(traces) != 1:
        held = "several traces" if traces else "no trace"
        which = "" if trace_id is None else f" with the id '{trace_id}'"
        hint = " Choose one with --id, or save it by itself." if traces and not which else ""
        raise ValidationError(f"{path}: holds {held}{which}, where exactly one is needed.{hint}")
    return traces[0]


def find_files(paths: StrPath | Iterable[StrPath]) -> list[Piece]:
    """Each file once, however often it is named. A path that does not exist is an error."""
    found: dict[str, Piece] = {}
    here = Path.cwd().as_posix()
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        # Plain text, not Path: a shell's wildcard may name a hundred thousand files.
        name = as_given(given)
        path = os.path.join(here, name)  # noqa: PTH118
        with reading(name):
            status = os.stat(name)  # noqa: PTH116
        if not S_ISDIR(status.st_mode):
            found[os.path.normpath(path)] = Piece(name, path, True, status.st_size)
            continue
        shown, folder, key = (each.rstrip(os.sep) + os.sep for each in (name, path, os.path.normpath(path)))
        for inner, size in _files_under(shown):
            found.setdefault(key + inner, Piece(shown + inner, folder + inner, False, size))
    return list(found.values())


def partition(files: Iterable[Piece], size: int) -> list[list[Piece]]:
    """Batches of about `size` bytes, in order: large stores are cut up, and small files put together."""
    batches: list[list[Piece]] = []
    room = 0
    for file in files:
        pieces = [file]
        if file.size > size and not file.path.endswith(EVIDENCE_SUFFIX) and _is_store(file):
            pieces = [file._replace(start=at, size=min(size, file.size - at)) for at in range(0, file.size, size)]
        for piece in pieces:
            if room <= 0:
                batches.append([])
                room = size
            batches[-1].append(piece)
            room -= piece.size
    return batches


def scan(piece: Piece) -> Iterable[Entry]:
    """Everything in a piece, valid or not. Raises nothing for bad input."""
    if 0 < piece.size < _SMALL_FILE_BYTES and piece.start is None and piece.name.endswith(".json"):
        # Telling what kind of file this is costs half as much as the trace in it, so try the usual kind first.
        try:
            descriptor = os.open(piece.path, os.O_RDONLY)
            try:
                text = os.read(descriptor, _SMALL_FILE_BYTES)
            finally:
                os.close(descriptor)
            if len(text) == piece.size:
                return [Entry(piece, Trace.from_json(text), None, None, text)]
        except (OSError, ConsequaError):
            pass
    return _scan_evidence(piece) if piece.path.endswith(EVIDENCE_SUFFIX) else _scan_any(piece)


def _scan_evidence(piece: Piece) -> Iterator[Entry]:
    from consequa_x.auditing.store import StoredEvidence  # Most trace commands never need the audit.

    evidence = StoredEvidence(Path(piece.path))
    try:
        for trace in evidence if piece.trace_id is None else evidence.with_id(piece.trace_id):
            yield Entry(piece, trace)
    except ConsequaError as error:
        yield Entry(piece, error=error)


def _scan_any(piece: Piece) -> Iterator[Entry]:
    try:
        with reading(piece.name), _opened(piece) as file:
            if piece.start is not None:
                yield from _scan_lines(piece, lines_between(file, piece.name, piece.start, piece.start + piece.size))
                return
            lines = bounded_lines(file, piece.name)
            head = _head_of(lines)
            if is_journal(head[0]):
                yield Entry(piece, read_journal(piece.path))
            elif not _has_lines(piece, head):
                if piece.size > MAX_DOCUMENT_BYTES:
                    raise ValidationError("larger than 2 GiB. Split it, or save it as JSON Lines.")
                yield _entry(piece, b"".join(head) + file.read(), None)
            elif _has_other_lines(piece, head):
                yield Entry(piece)
            else:
                yield from _scan_lines(piece, lines_of(chain(head, lines)))
    except ConsequaError as error:
        yield Entry(piece, error=error)


def _scan_lines(piece: Piece, lines: Iterable[tuple[int, bytes]]) -> Iterator[Entry]:
    return (_entry(piece, line, number) for number, line in lines)


def _entry(piece: Piece, text: bytes, number: int | None) -> Entry:
    try:
        return Entry(piece, Trace.from_json(text), None, number, text)
    except ConsequaError as error:
        skipped = number is None and not piece.named and _is_other_json(text)
        return Entry(piece) if skipped else Entry(piece, None, error, number, text)


def _files_under(folder: str, inner: str = "") -> Iterator[tuple[str, int]]:
    # Not Path.rglob, which takes as long for a file as decoding the trace in it.
    with reading(folder + inner), os.scandir(folder + inner) as listing:
        children = {child.name: child for child in listing if not child.name.startswith(".")}
    if has_store(Path(folder, inner), children):
        for path in evidence_files(Path(folder, inner)):
            yield inner + os.path.join(STORE, path.name), path.stat().st_size * PACKING  # noqa: PTH118
        # Traces beside a store are a copy of it, which `consequa-x traces` wrote.
        children = {name: child for name, child in children.items() if name not in (STORE, TRACES)}
    for name in sorted(children):
        child = children[name]
        if child.is_dir(follow_symlinks=False):
            yield from _files_under(folder, inner + name + os.sep)
        elif name.lower().endswith(_SUFFIXES):
            try:
                if S_ISREG((status := child.stat()).st_mode):
                    yield inner + name, status.st_size
            except OSError:
                yield inner + name, 0  # Reported when it is read.


def _opened(piece: Piece) -> BinaryIO:
    return Path(piece.path).open("rb", buffering=_BUFFER_BYTES)


def _head_of(lines: Iterator[bytes]) -> list[bytes]:
    """The lines up to the second that holds anything."""
    head, filled = [], 0
    for line in lines:
        head.append(line)
        filled += not line.isspace()
        if filled == 2:
            break
    return head or [b""]


def _first_text(head: list[bytes]) -> bytes:
    return next((line for line in head if not line.isspace()), b"")


def _has_lines(piece: Piece, head: list[bytes]) -> bool:
    """Is the file JSON Lines? A store may have any name."""
    first = _first_text(head)
    if piece.name.lower().endswith(_LINE_SUFFIXES):
        return first.strip() not in (b"{", b"[") or head[-1] is first
    return head[-1] is not first and head[-1].startswith(b"{") and first.rstrip().endswith(b"}")


def _has_other_lines(piece: Piece, head: list[bytes]) -> bool:
    """Is this a log or an export that a folder also holds? One stray line does not hide a store."""
    return not piece.named and _is_other_json(_first_text(head)) and b'"time_base"' not in head[-1]


def _is_store(piece: Piece) -> bool:
    with suppress(OSError, MemoryError, ValidationError), _opened(piece) as file:
        head = _head_of(bounded_lines(file, piece.name))
        return _has_lines(piece, head) and not is_journal(head[0]) and not _has_other_lines(piece, head)
    return False


def _is_other_json(text: bytes) -> bool:
    """Is this well-formed, and never meant as a trace? What is malformed may be a trace that was cut short."""
    try:
        return not _resembles_a_trace(parse_json(text))
    except ValidationError:
        return False


def _resembles_a_trace(value: object) -> bool:
    match value:
        case {"trace_id": _, "time_base": _} | {"actions": [{"contract": _}, *_]} | {"action": {"contract": _}}:
            return True
        case {"trace_id": _, "schema_version": _, **others}:
            return "graph" not in others  # An explanation has one.
        case [first, *_]:
            return _resembles_a_trace(first)
    return False
