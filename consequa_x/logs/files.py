"""Finding log files, and the records in them."""

import gzip
import json
import os
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from io import BufferedReader, BytesIO
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, SupportsIndex, cast

import msgspec

from consequa_x.errors import ValidationError
from consequa_x.logs.archives import eval_members
from consequa_x.logs.carry import Passage
from consequa_x.logs.formats import typed_record
from consequa_x.logs.protobuf import batches_in, is_protobuf
from consequa_x.logs.stored_aside import FOLDER as STORED_RESULTS
from consequa_x.logs.streams import is_server_sent
from consequa_x.logs.tables.rows import is_table, rows_in
from consequa_x.logs.values import as_object
from consequa_x.records.audit_store import (
    EVIDENCE_SUFFIX,
    as_given,
    evidence_files,
    faults_in,
    has_store,
    is_audit,
    opened_part,
)
from consequa_x.records.journal import EmptyJournalError, is_journal, read_journal
from consequa_x.records.plan import decode_run
from consequa_x.support.files import MAX_DOCUMENT_BYTES, StrPath, reading
from consequa_x.support.lenient import decoded, storable
from consequa_x.support.limits import BlankAllowance, bounded_lines, largest_unpacked, too_large

Records = Iterator[tuple[str, Any, int]]
"""Each record between its place, such as `log.jsonl, line 12`, and its size in bytes."""

GZIP, ZIP, ZSTANDARD = b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd"

LARGE_BYTES = 2**24
"""A larger array is decoded item by item, since decoded JSON takes ten times the room of its text."""

_LINE_SUFFIXES = (".jsonl", ".ndjson")
_JSON_SUFFIXES = (".json", *_LINE_SUFFIXES)
_JSON_OPENING = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*"|\[\s*[{\[]|[{\[]?\s*$)')
_LOG_COLUMNS = frozenset(("context.trace_id", "trace", "messages", "conversations", "tool_calls"))
_DIGITS = re.compile(r"[0-9]+")
_ROTATED = re.compile(r"(?P<current>.+?)(?:\.(?P<age>\d{1,3})|[.-]\d{4}-?\d\d-?\d\d[\d_-]*)(?:\.gz|\.zst)?")
_STAMP = re.compile(rb"\d{4}-\d\d-\d\dT[\d:.]+Z (?=\{)")
"""CloudWatch exports a log group with the time before each line."""
_BLOCK_BYTES = 2**20
_BETWEEN_DOCUMENTS = re.compile(rb"\n[}\]]\s*(?=[{\[])")
_PIECES = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw] | str)


class Torn(NamedTuple):
    """Stands for a last line that was still being written."""

    line: int


NO_RECORD = object()
"""Stands for the content of a file that is in no known form."""


class LogFile(NamedTuple):
    """A file that may hold a log."""

    path: Path
    name: str
    """Its name, or its path within the folder that was given."""
    named: bool
    """Asked for by name, so it must be a log."""
    base: str
    """The working directory that the path starts from. A worker may have another."""
    copies: tuple[str, ...] = ()
    """The names of the files that are equal to it."""

    @property
    def location(self) -> Path:
        """The path by which this process can open it."""
        return self.path if self.path.is_absolute() or str(Path.cwd()) == self.base else self.base / self.path


def find_logs(paths: Iterable[StrPath]) -> list[LogFile]:
    """Each file once. Folders are searched at any depth, but for hidden files and the output of earlier audits."""
    found: dict[str, LogFile] = {}
    for given in map(as_given, paths):
        path = Path(given)
        with reading(given):
            os.stat(given)  # noqa: PTH116 (Path("") is a folder)
            base = "" if path.is_absolute() else str(Path.cwd())
            if not path.is_dir():
                found[os.path.realpath(path)] = LogFile(path, storable(path.name), True, base)
                continue
            for inner in _files_under(path):
                name = storable(inner.relative_to(path).as_posix())
                found.setdefault(os.path.realpath(inner), LogFile(inner, name, False, base))
    names: set[str] = set()
    for real_path, file in found.items():
        if file.name in names:  # Runs with no id are known by their file's name.
            found[real_path] = file = file._replace(name=storable(file.path.as_posix()))
        names.add(file.name)
    return _oldest_first(list(found.values()))


def _oldest_first(files: list[LogFile]) -> list[LogFile]:
    """A log that was rotated comes after what was rotated out of it: `agent.log.2`, `agent.log.1`, `agent.log`."""
    places = {str(file.path): place for place, file in enumerate(files)}

    def order(file: LogFile) -> tuple[int, int, int]:
        if (rotated := _ROTATED.fullmatch(str(file.path))) and rotated["current"] in places:
            return places[rotated["current"]], 0, -int(rotated["age"] or 0)
        return places[str(file.path)], 1, 0

    return sorted(files, key=order)


def _in_counting_order(name: str) -> tuple[str, str]:
    """`page2` comes before `page10`."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), name), name


def _files_under(folder: Path, *, given: bool = True) -> Iterator[Path]:
    with reading(folder), os.scandir(folder) as listing:
        children = {child.name: child for child in listing if not child.name.startswith(".")}
    if given and has_store(folder, children):
        yield from evidence_files(folder)
    elif given or not is_audit(children):
        for name, child in sorted(children.items(), key=lambda each: _in_counting_order(each[0])):
            if child.is_dir(follow_symlinks=False):
                if not (name == STORED_RESULTS and Path(f"{folder.absolute()}.jsonl").is_file()):
                    yield from _files_under(folder / name, given=False)
            elif child.is_file() and not name.endswith(".torn"):  # What a store set aside after a crash.
                yield folder / name


def records_in(log: LogFile) -> Records:
    """The records of a file. Raises `ValidationError` at a broken one."""
    path = log.path
    with reading(path), _opened(log) as file:
        opening = file.peek(64)[:64]
        if opening.startswith(ZIP):
            members = ((f"{path}, {name}", data) for name, data in eval_members(log.location, path))
            place, header = next(members, ("", b"null"))
            spec = as_object(_record(header, place)).get("eval")
            if not place:
                yield str(path), NO_RECORD, 0
            for place, data in members:
                yield place, {"eval": spec, "samples": [_record(data, place)]}, len(data)
        elif path.name.endswith(EVIDENCE_SUFFIX):
            with opened_part(log.location) as part:
                plans = part.read(["plans"], use_threads=False).column(0).to_pylist()
            with faults_in(path):
                yield from ((str(path), decode_run(plan), len(plan)) for plan in plans)
        elif is_journal(opening):
            with suppress(EmptyJournalError):
                yield str(path), read_journal(log.location).to_dict(), 0
        elif is_zstandard(opening):
            yield from _zstandard_records(file, path)
        elif is_table(path, opening) and not _JSON_OPENING.match(opening):
            yield from _rows(log)
        else:
            try:
                size = os.fstat(file.fileno()).st_size
                if opening.startswith(GZIP):
                    with gzip.open(file) as unpacked:
                        yield from _json_records(cast(BufferedReader, unpacked), path, largest_unpacked(size))
                else:
                    yield from _json_records(file, path, MAX_DOCUMENT_BYTES, size)
            except (EOFError, zlib.error, gzip.BadGzipFile):
                raise ValidationError(f"{path}: the gzip file is cut short or damaged. Export it again.") from None


def is_zstandard(opening: bytes) -> bool:
    """A stream, or OpenTelemetry's collector's frames, each after four bytes of length."""
    return ZSTANDARD in (opening[:4], opening[4:8])


def _zstandard_records(file: BufferedReader, path: Path) -> Records:
    import pyarrow  # Python has Zstandard only from 3.14.

    limit = largest_unpacked(os.fstat(file.fileno()).st_size)
    frames = (BytesIO(file.read(min(int.from_bytes(length), limit))) for length in iter(partial(file.read, 4), b""))
    try:
        for packed in [file] if file.peek(4).startswith(ZSTANDARD) else frames:
            with BufferedReader(pyarrow.CompressedInputStream(packed, "zstd")) as unpacked:
                yield from _json_records(unpacked, path, limit)
    except OSError:
        raise ValidationError(f"{path}: the Zstandard file is cut short or damaged. Export it again.") from None


def _rows(log: LogFile) -> Records:
    """A folder's other tables, such as the system of record, are no logs however they are written."""
    rows = rows_in(log.location, log.path)
    if not log.named:
        opening = []
        with suppress(ValidationError):
            opening = list(islice(rows, 1))
        if not opening or _LOG_COLUMNS.isdisjoint(opening[0][1]):
            yield str(log.path), NO_RECORD, 0
            return
        yield from opening
    yield from rows


def is_plain_lines(log: LogFile) -> bool:
    """Is this JSON Lines that can be read from any line on? Not if its first lines are too long to look at."""
    with suppress(ValidationError), reading(log.path), _opened(log) as file:
        opening = file.peek(256)[:256]
        is_packed = opening.startswith((ZIP, GZIP)) or is_zstandard(opening)
        is_framed = is_packed or is_protobuf(opening) or _is_sent(opening) or _STAMP.match(opening)
        if not (is_framed or is_journal(opening)) and _opens_as_json(file, log.path):
            _, filled = _head(bounded_lines(file, log.path, LARGE_BYTES))
            return len(filled) == 2 and _is_json_lines(filled, log.path)
    return False


def records_between(log: LogFile, start: int, end: int, passage: Passage) -> Records:
    """The records of the lines that start in this range of a plain JSON Lines file."""
    given, allowance = passage.given, BlankAllowance(passage.given.blank_allowance)

    def lines(file: BufferedReader) -> Iterator[bytes]:
        at, count = _go_to_line(file, start, end), 0
        all_lines = bounded_lines(file, log.path, MAX_DOCUMENT_BYTES, allowance)
        while at < end and (line := next(all_lines, b"")):
            at, count = at + len(line), count + 1
            yield line
        passage.added |= {"lines": count, "blank_allowance": allowance.left - given.blank_allowance}
        passage.used |= {"blank_allowance"} if allowance.drawn_on else set()

    with reading(log.path), _opened(log) as file:
        yield from _line_records(lines(file), log.path, given.lines + 1, file)


def count_lines(log: LogFile, start: int, end: int) -> int:
    """How many lines start in this range."""
    with reading(log.path), _opened(log) as file:
        at = _go_to_line(file, start, end)
        return 1 + file.read(end - at - 1).count(b"\n") if at < end else 0


def _opened(log: LogFile) -> BufferedReader:
    return cast(BufferedReader, log.location.open("rb", buffering=2**18))


def _go_to_line(file: BufferedReader, start: int, end: int) -> int:
    """Seek the first line that starts in the range, or else the range's end."""
    if start:
        file.seek(start - 1)
        file.readline(end - start + 1)
    elif file.peek(len(BOM_UTF8)).startswith(BOM_UTF8):
        file.read(len(BOM_UTF8))
    return file.tell()


def _opens_as_json(file: BufferedReader, path: Path) -> bool:
    """It also steps over a byte order mark."""
    opening = file.peek(256)[:256]
    if opening.startswith(BOM_UTF8):
        file.read(len(BOM_UTF8))
    name = path.name.lower().removesuffix(".gz").removesuffix(".zst")
    return name.endswith(_JSON_SUFFIXES) or _JSON_OPENING.match(opening) is not None


def _is_sent(opening: bytes) -> bool:
    return is_server_sent(opening.decode(errors="replace"))


def _head(lines: Iterator[bytes]) -> tuple[list[bytes], list[bytes]]:
    """The lines up to the second that is not blank, and those that are not."""
    head, filled = [], []
    for line in lines:
        head.append(line)
        filled += [] if line.isspace() else [line]
        if len(filled) == 2:
            break
    return head, filled


def _json_records(file: BufferedReader, path: Path, limit: int, size: int = 0) -> Records:
    """`limit` is the most bytes in a record, and `size` is that of the text where it is known."""
    opening = file.peek(256)[:256]
    lines = bounded_lines(file, path, limit)
    if is_protobuf(opening):
        yield from batches_in(file, path, limit)
        return
    if _is_sent(opening):
        events = (line[5:] if line.startswith(b"data:") and b"{" in line else b"\n" for line in lines)
        yield from _line_records(events, path, 1, file)
        return
    if _STAMP.match(opening):
        yield from _line_records((line[line.find(b"{") :] for line in lines), path, 1, file)
        return
    if not _opens_as_json(file, path):
        yield str(path), NO_RECORD, 0
        return
    head, filled = _head(lines)
    if _is_json_lines(filled, path):
        yield from _line_records(chain(head, lines), path, 1, file, len(head))
    elif size > limit:
        raise too_large(path, limit)
    else:
        filled.clear()
        yield from _documents(_rest_of(file, head, path, limit), path)


def _line_records(lines: Iterable[bytes], path: Path, first: int, file: BufferedReader, read_ahead: int = 0) -> Records:
    """`read_ahead` is how many of the lines were taken from the file before."""
    name = str(path)
    for number, line in enumerate(lines, first):
        if not line.isspace():
            try:
                record = _record(line, name, number)
            except ValidationError:
                is_last = number >= read_ahead and not file.read(_BLOCK_BYTES).strip()
                if not (is_last and _breaks_off(line)):
                    raise
                yield name, Torn(number), 0
                return
            yield f"{name}, line {number}", record, len(line)


def _breaks_off(line: bytes) -> bool:
    """Is this the start of a JSON object or array? A crash may leave zero bytes after it."""
    try:
        msgspec.json.decode(line.rstrip(b"\r\n\0-+.eE"), type=msgspec.Raw)
    except (ValueError, RecursionError) as error:
        return line.lstrip().startswith((b"{", b"[")) and "truncated" in str(error)
    return False


def _is_json_lines(filled: list[bytes], path: Path) -> bool:
    """Judged by the first two lines, either of which may be broken."""
    if len(filled) < 2:
        return path.name.lower().endswith(_LINE_SUFFIXES)
    ending, following = filled[0][-64:].rstrip()[-1:], filled[1][:64]
    if ending in b"[{,:" or following.lstrip().startswith((b",", b"}", b"]")):
        return False
    return ending in b"}]" or following.startswith(b"{")


def _rest_of(file: BufferedReader, head: list[bytes], path: Path, limit: int) -> bytearray:
    data = bytearray().join(head)
    head.clear()
    while block := file.read(_BLOCK_BYTES):
        data += block
        if len(data) > limit:
            raise too_large(path, limit)
    return data


def _documents(data: bytearray, path: Path) -> Records:
    """One document, or indented ones end to end, as OpenTelemetry's console exporter prints them."""
    start, line = 0, 1
    for gap in _BETWEEN_DOCUMENTS.finditer(data):
        yield f"{path}, line {line}", _record(data[start : gap.end()], path, line), gap.end() - start
        line += data.count(b"\n", start, gap.end())
        start = gap.end()
    if data and not data.isspace():
        yield f"{path}, line {line}" if start else str(path), _record(data[start:] if start else data, path, line), 0


def _record(data: bytes | bytearray, place: Path | str, line: int = 1) -> Any:
    try:
        return (typed_record(data) or decoded(data)) if len(data) < LARGE_BYTES else _lazily(data)
    except json.JSONDecodeError as error:
        # A record that was cut short is at fault where it ends, not on the empty line after it.
        position = min(error.pos, len(error.doc.rstrip()))
        line += error.doc.count("\n", 0, position)
        column = position - error.doc.rfind("\n", 0, position)
        fault = f"not valid JSON: {error.msg.removesuffix(' at').lower()} at column {column}. Mend or remove the line"
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        fault = "this is not UTF-8 text. Save it as UTF-8"
    except (ValueError, RecursionError):
        fault = "JSON is nested hundreds of levels deep, or a number has thousands of digits. Remove that value"
    raise ValidationError(f"{place}, line {line}: {fault}.")


def _lazily(data: bytes | bytearray | msgspec.Raw) -> Any:
    if len(data) < LARGE_BYTES:
        return decoded(data)
    try:
        pieces = _PIECES.decode(data)
    except msgspec.DecodeError:
        return decoded(data)
    if isinstance(pieces, dict):
        return {key: _lazily(piece) for key, piece in pieces.items()}
    return _LazyList(map(_Text, pieces)) if isinstance(pieces, list) else pieces


class _Text:
    """An item that is not decoded yet. A bare `Raw` would be copied into MessagePack as it is."""

    __slots__ = ("raw",)

    def __init__(self, raw: msgspec.Raw) -> None:
        self.raw = raw

    def decoded(self) -> Any:
        return _lazily(self.raw)


class _LazyList(list[Any]):
    """Items that stay text until they are looked at."""

    def __iter__(self) -> Iterator[Any]:
        return map(_Text.decoded, super().__iter__())

    def __reversed__(self) -> Iterator[Any]:
        return map(_Text.decoded, super().__reversed__())

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        found: Any = super().__getitem__(index)
        return list(map(_Text.decoded, found)) if isinstance(index, slice) else found.decoded()

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)
