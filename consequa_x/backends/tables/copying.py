"""Copying tables of calls, from files and databases, into the spool."""

import filecmp
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from consequa_x.auditing.sources import InMemorySource
from consequa_x.auditing.sources.databases import scan_database
from consequa_x.auditing.sources.files import SQLITE_SUFFIXES, WORKBOOK_SUFFIXES, read_file
from consequa_x.auditing.sources.grid import Grid, grid_of_objects
from consequa_x.auditing.sources.pages import is_rows
from consequa_x.auditing.sources.sheets import delimited_batches
from consequa_x.auditing.sources.standins import read_stand_in
from consequa_x.backends.spool import Spool
from consequa_x.backends.tables.columns import MappedBatch, TableSpec, named_columns
from consequa_x.backends.tables.identities import Identities
from consequa_x.backends.tables.mapping import LogTable
from consequa_x.errors import ConsequaError, ContractError, ValidationError
from consequa_x.logs.carry import Carry
from consequa_x.logs.files import NO_RECORD, LogFile, Records, Torn, find_logs, records_in
from consequa_x.logs.formats.tables import ROWS
from consequa_x.logs.log import Log
from consequa_x.logs.records import RecordReader
from consequa_x.logs.tables.rows import rows_in
from consequa_x.support.collector import collector_paused
from consequa_x.support.files import StrPath, reading
from consequa_x.support.lenient import Json
from consequa_x.support.text import counted, suggestion

_DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_READ_WHOLE = (".json", *WORKBOOK_SUFFIXES)
_LINES = (".jsonl", ".ndjson", ".log", ".gz", ".zst")
_PARQUET = (".parquet", ".pq")
_SUFFIXES = (*_DELIMITED, *_READ_WHOLE, *_LINES, *_PARQUET)
_NO_TABLE = "{}: not a table. Save it as .csv, .tsv, .json, .jsonl, .parquet or .xlsx."
_SHOWN_FILES = 5
_RECORDS_TRIED = 100
_ROWS_TO_A_BATCH = 20_000
_ROWS_TO_A_LINE = 200
_ESSENTIAL = ("run", "tool", "arguments", "result", "time")


class _OtherColumnsError(ContractError):
    """The file is no table with the columns that the mapping names."""


class TableCopier:
    def __init__(self, table: LogTable, spool: Spool, warn: Callable[[str], None]) -> None:
        self._table, self._spool, self._warn = table, spool, warn
        self._by_size: dict[int, list[Path]] = defaultdict(list)

    def files(self, places: Sequence[StrPath]) -> list[StrPath]:
        """What to read in place of these files and folders. Logs in a format of their own stay as they are."""
        paths: list[StrPath] = []
        for place in places:
            copies: list[Path] = []
            others: dict[Path, ConsequaError] = {}
            found = find_logs([place])
            for file in found:
                try:
                    copies += self._file(file)
                except _OtherColumnsError as error:
                    others[file.path] = error
                except ValidationError as error:  # A chat is no list of rows.
                    if file.path.suffix.lower() in _PARQUET or not _is_agent_log(file):
                        raise
                    others[file.path] = error
            other_logs = [file.path for file in found if file.path in others and _is_agent_log(file)]
            if len(others) < len(found):
                paths += [*copies, *other_logs]
                if skipped := [path.name for path in others.keys() - other_logs]:
                    shown = ", ".join(sorted(skipped)[:_SHOWN_FILES])
                    self._warn(f"Skipped {counted(len(skipped), 'file')} without the columns of log_table: {shown}")
            elif other_logs or not found:
                paths.append(place)
            else:
                raise others[max(others, key=lambda path: path.suffix.lower() in _SUFFIXES)]
        return paths

    def database(self, url: str, name: str) -> list[Path]:
        if ("table" in self._table.entry) == ("query" in self._table.entry):
            raise ValidationError(f"{self._table.at()}: a database needs either `table` or `query`. Give exactly one.")
        return self._copy(name, scan_database(TableSpec.of(self._table, url)))

    def frame(self, frame: "InMemorySource") -> list[Path]:
        return self._copy("the DataFrame", [read_stand_in("the DataFrame", frame)])

    def _file(self, file: LogFile) -> list[Path]:
        path = file.path
        if path.suffix.lower() in SQLITE_SUFFIXES and file.named:
            return self.database(f"sqlite:///{path}", str(path))
        if not path.is_file():  # A pipe can be read only once.
            return self._copy(str(path), self._grids(file))
        if not (size := path.stat().st_size):
            return self._copy(str(path), [])
        same_size = self._by_size[size]
        if twin := next((each for each in same_size if filecmp.cmp(each, path, shallow=False)), None):
            self._warn(f"{path} is a copy of {twin}, and was read once.")
            return []
        copies = self._copy(str(path), self._grids(file))
        same_size += [path] if copies else []
        return copies

    def _grids(self, file: LogFile) -> Iterator[Grid]:
        path, suffix = file.path, file.path.suffix.lower()
        if suffix in _DELIMITED:
            with reading(path):
                yield from delimited_batches(path, named_columns(self._table), _ROWS_TO_A_BATCH)
        elif suffix in _READ_WHOLE:
            yield read_file(path, named_columns(self._table), self._table.entry.get("sheet"))
        elif suffix in _PARQUET:
            yield from self._batches_of(path, rows_in(file.location, path))
        elif suffix in _LINES or file.named:
            yield from self._batches_of(path, records_in(file))
        else:
            raise _OtherColumnsError(_NO_TABLE.format(path))

    def _batches_of(self, path: Path, records: Records) -> Iterator[Grid]:
        rows = self._objects_in(path, records)
        while some := list(islice(rows, _ROWS_TO_A_BATCH)):
            yield grid_of_objects(str(path), some, is_json=True)

    def _objects_in(self, path: Path, records: Records) -> Iterator[Json]:
        for place, record, _ in records:
            if type(record) is dict:
                yield record
            elif type(record) is Torn:
                self._warn(f"{path}: the last line, line {record.line}, is cut short and was left out.")
            elif isinstance(record, list) and is_rows(record):
                yield from record
            elif record is NO_RECORD:
                raise _OtherColumnsError(_NO_TABLE.format(path))
            else:
                raise ValidationError(f"{place}: not a JSON object. Write one row on each line.")

    @collector_paused()
    def _copy(self, name: str, grids: Iterable[Grid]) -> list[Path]:
        return self._spool.write(name, self._lines(name, grids))

    def _lines(self, name: str, grids: Iterable[Grid]) -> Iterator[Json]:
        identities, absent, is_coarse, nameless = Identities(), None, False, 0
        seen: set[str] = set()
        overlooked: set[str] = set()
        for grid in grids:
            if grid.sparse and not grid.size:
                continue
            try:
                batch = MappedBatch(grid, self._table)
                seen.update(batch.grid.names)
                if absent is None:
                    lacking = {column: key for column, key in batch.absent.items() if key in ("run", "tool")}
                    self._require(lacking, seen, name)
            except ContractError as error:
                raise _OtherColumnsError(str(error)) if absent is None else error from None
            absent = {column: key for column, key in batch.absent.items() if absent is None or column in absent}
            rows = batch.rows(identities)
            while some := list(islice(rows, _ROWS_TO_A_LINE)):
                yield {"newest_first": batch.is_newest_first, ROWS: some}
            is_coarse, nameless = is_coarse or batch.is_coarse, nameless + batch.nameless
            overlooked |= batch.overlooked
        self._require(absent or {}, seen, name)
        if nameless:
            self._warn(f"{name}: left out {counted(nameless, 'row')} with arguments or a result, but no tool.")
        for column in sorted(overlooked):
            self._warn(
                f"{name}: the column '{column}' speaks of failures, and was not read. If it says how a call went, "
                "name it as `status` or `error` in the mapping. If not, write `status: null`."
            )
        if is_coarse:
            self._warn(f"The times in {name} have no seconds, so they only put its calls in order.")

    def _require(self, absent: dict[str, str], seen: set[str], name: str) -> None:
        """Objects leave out an error that none of them had. Only a near name shows that such a column is misspelt."""
        for column, key in absent.items():
            is_essential = key in _ESSENTIAL and self._table.entry[key] == column
            if (mend := suggestion(column, seen, only_slips=not is_essential)) or is_essential:
                raise ContractError(f"{self._table.at(key)}: {name} has no column '{column}'.{mend}")


def _is_agent_log(file: LogFile) -> bool:
    """Does one of the built-in formats recognise any of its first records?"""
    log = Log(lambda fragments: None, _ROWS_TO_A_BATCH)
    passage = log.open(file.name, file.location, Carry())
    RecordReader(None, log, passage).read(islice(records_in(file), _RECORDS_TRIED))
    return bool(passage.seen)
