"""From the sources on a command line to tables, each with the settings that name it in a contracts file."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from difflib import SequenceMatcher
from functools import cached_property, lru_cache, partial
from itertools import compress
from pathlib import Path
from typing import Any

from consequa_x.auditing.drafting.guesses import Entry, Guess
from consequa_x.auditing.drafting.usage import Usage
from consequa_x.auditing.drafting.values import outline
from consequa_x.auditing.sources.databases import open_database
from consequa_x.auditing.sources.databases.base import BATCH_ROWS, NO_TABLES, Database
from consequa_x.auditing.sources.databases.narrowing import keys_of
from consequa_x.auditing.sources.databases.sqlite import is_sqlite, path_in
from consequa_x.auditing.sources.databases.urls import is_url, without_secrets
from consequa_x.auditing.sources.files import SQLITE_SUFFIXES, WORKBOOK_SUFFIXES, read_file
from consequa_x.auditing.sources.grid import Cells, Grid
from consequa_x.auditing.specs import AFTER_RUNS, folded
from consequa_x.errors import ValidationError
from consequa_x.support.files import reading
from consequa_x.verification.values import Equality

_STAGE_WORDS = {"after", "before", "export", "now", "current"}
_SMALL_TABLE = 4_000
_OTHER_ROWS = 300
"""Of a larger table, so many are kept that no call is about."""
_VARIED = 0.05
"""A column with fewer distinct values for each row identifies nothing."""


@dataclass
class Found:
    """A table of a source."""

    name: str
    settings: Entry
    grid: Grid
    primary_key: list[str] = field(default_factory=list)
    before: Grid | None = None
    read_whole: Callable[[], Grid] | None = None
    """Set if `grid` may be only a sample."""
    saved_ms: int | None = None
    """Of a file."""


class Finder:
    """Reads sources. Paths in the settings start from `folder`, where the contracts file will be."""

    def __init__(self, usage: Usage, folder: Path) -> None:
        self._usage, self._folder = usage, folder
        self.variables: list[str] = []
        """The environment variables that stand for passwords."""
        self.unreadable: list[str] = []
        self.places: dict[str, str] = {}
        """For each URL and path as the draft has it, one that can be opened now."""

    def tables_in(self, source: str) -> Iterator[Found]:
        if is_url(source):
            yield from self._database(source)
        elif Path(source).suffix.lower() in SQLITE_SUFFIXES:
            yield from self._database(f"sqlite:///{source}")
        else:
            yield from self._file(Path(source))

    def attach(self, path: Path, tables: Sequence[Found]) -> None:
        """Give an earlier export to the table that has its columns and, among several, its name."""
        for sheet in _sheets(path):
            grid = read_file(path, sheet=sheet)
            names = set(map(folded, grid.names))

            def likeness(table: Found, names: set[str] = names, title: str = sheet or path.stem) -> tuple[float, float]:
                own = set(map(folded, table.grid.names))
                shared = len(own & names) / len(own | names) if names else 1
                return round(shared, 1), SequenceMatcher(None, table.name, _table_name(title)).ratio()

            table = max((each for each in tables if each.before is None), key=likeness, default=None)
            if table is None or likeness(table)[0] < 0.5:
                raise ValidationError(f"{path}: no source has these columns. Give its later export with --source.")
            table.before = grid
            if table.read_whole:  # Or every row outside the sample would seem gone.
                table.grid = table.read_whole()
            table.settings["before"] = Guess(self._relative(path), "it has the same columns")
            table.settings |= {"sheet": sheet} if sheet else {}

    def _file(self, path: Path) -> Iterator[Found]:
        for sheet in _sheets(path):
            grid = read_file(path, sheet=sheet)
            as_of = Guess(AFTER_RUNS, "if it was exported before the last run ended, give that time")
            if self._usage.span_ms:
                saved = datetime.fromtimestamp(path.stat().st_mtime, UTC).isoformat(timespec="milliseconds")
                as_of = Guess(saved, "when the file was saved; if it was exported earlier, give that time")
            settings = {"file": self._relative(path), **({"sheet": sheet} if sheet else {}), "as_of": as_of}
            yield Found(_table_name(sheet or path.stem), settings, grid, saved_ms=path.stat().st_mtime_ns // 10**6)

    def _database(self, url: str) -> Iterator[Found]:
        shown, variables = without_secrets(url, self.variables)
        self.variables += variables
        with open_database(url, Path(), "--source") as database:
            if not (tables := database.tables()):
                self.unreadable.append(f"{shown}: {NO_TABLES}")
        if is_sqlite(url) and "${" not in url and not path_in(url).is_absolute():
            shown = f"sqlite:///{self._relative(path_in(url))}"
        self.places[shown] = url
        for table in tables:
            try:
                # A connection each, since one table that may not be read would end the transaction for all.
                with open_database(url, Path(), table) as database:
                    key, grid = database.primary_key(table), self._sample(database, table)
                yield Found(table, {"sql": shown, "table": table}, grid, key, None, partial(_whole, url, table))
            except ValidationError as error:
                self.unreadable.append(str(error))

    def _sample(self, database: Database, table: str) -> Grid:
        """All of a small table. Of a large one, some rows and those that hold a value from the logs."""
        relation = database.table(table)
        columns = database.describe(relation)
        rows: list[Cells] = next(database.select(columns, relation, None), [])
        if len(rows) < BATCH_ROWS:
            chosen = telling_rows(list(zip(*rows, strict=True)), len(rows), self._usage)
            return database.grid(table, columns, [rows[at] for at in chosen])
        rows = rows[:: BATCH_ROWS // _OTHER_ROWS]
        conditions = []
        for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
            if _is_varied(cells):
                values = [value for each in set(map(outline, cells)) for value in self._by_outline.get(each, ())]
                keys = keys_of("", values, Equality(None)) if values else None
                conditions += [keys and database.among(column, keys)]
        if condition := " OR ".join(filter(None, conditions)):
            logged = next(database.select(columns, relation, condition), [])
            rows = list({repr(row): row for row in rows + logged}.values())
        return database.grid(table, columns, rows)

    @cached_property
    def _by_outline(self) -> dict[str, list[Any]]:
        """The logs' values that a database can look up, by how they are spelt."""
        values = defaultdict(list)
        for value in self._usage.values:
            if keys_of("", [value], Equality(None)):
                values[outline(value)].append(value)
        return values

    def _relative(self, path: Path) -> str:
        shown = path if path.is_absolute() else Path(os.path.relpath(path.resolve(), self._folder.resolve()))
        self.places[shown.as_posix()] = str(path)
        return shown.as_posix()


def telling_rows(columns: Sequence[Cells], size: int, usage: Usage) -> Sequence[int]:
    """The places of all rows of a small table. Of a large one, some and those that hold a value from the logs."""
    if size <= _SMALL_TABLE:
        return range(size)
    step, logged = size // _OTHER_ROWS, _spellings(usage)
    chosen = set(range(0, size, step))
    for cells in columns:
        if _is_varied(cells[::step]) and {dict, list, bytearray}.isdisjoint(map(type, cells)):
            chosen.update(list(compress(range(size), map(logged.__contains__, cells)))[-BATCH_ROWS:])
    return sorted(chosen)


@lru_cache(maxsize=1)
def _spellings(usage: Usage) -> set[Any]:
    texts = set(map(str, usage.values))
    numbers = {int(text) for text in texts if text.isdecimal() and len(text) < 20}
    return {spell(text) for text in texts for spell in (str, str.lower, str.upper)} | numbers


def _is_varied(cells: Cells) -> bool:
    return float not in map(type, cells) and len(set(map(str, cells))) >= _VARIED * len(cells)


def _whole(url: str, table: str) -> Grid:
    with open_database(url, Path(), table) as database:
        relation = database.table(table)
        columns = database.describe(relation)
        rows = [row for batch in database.select(columns, relation, None) for row in batch]
        return database.grid(table, columns, rows)


def _sheets(path: Path) -> Sequence[str | None]:
    """The titles of a workbook that has several sheets."""
    with reading(path):
        path.stat()
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        return [None]
    from consequa_x.auditing.sources.workbooks import read_sheets  # openpyxl loads slowly.

    titles = list(read_sheets(path))
    return titles if len(titles) > 1 else [None]


def _table_name(stem: str) -> str:
    """`Refunds.after` and `refunds-2026-01-05` are `refunds`."""
    parts = "".join(each if each.isalnum() else " " for each in stem.lower()).split()
    return "_".join([part for part in parts if part not in _STAGE_WORDS and not part.isdigit()] or parts) or "rows"
