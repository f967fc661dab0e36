"""From the sources on a command line to tables, each with the settings that name it in a contracts file."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path
from typing import Any

from consequa_x.auditing.drafting.guesses import Entry, Guess
from consequa_x.auditing.drafting.tools import Usage, field_in
from consequa_x.auditing.drafting.words import IDENTIFYING, REQUEST_KEY, mentions
from consequa_x.auditing.sources.databases import open_database
from consequa_x.auditing.sources.databases.base import BATCH_ROWS, NO_TABLES, Database, Keys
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


@dataclass
class Found:
    """A table of a source."""

    name: str
    settings: Entry
    grid: Grid
    primary_key: list[str] = field(default_factory=list)
    before: Grid | None = None


class Finder:
    """Reads sources. Paths in the settings start from `folder`, where the contracts file will be."""

    def __init__(self, usage: Usage, folder: Path) -> None:
        self._usage, self._folder = usage, folder
        self.variables: list[str] = []
        """The environment variables that stand for passwords."""
        self.unreadable: list[str] = []
        self.identifiers = _identifiers(usage)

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
            table.settings["before"] = Guess(self._relative(path), "it has the same columns")
            table.settings |= {"sheet": sheet} if sheet else {}

    def _file(self, path: Path) -> Iterator[Found]:
        for sheet in _sheets(path):
            grid = read_file(path, sheet=sheet)
            as_of = Guess(AFTER_RUNS, "if it was exported before the last run ended, give that time")
            if self._usage.last_ms is not None:
                saved = datetime.fromtimestamp(path.stat().st_mtime, UTC).isoformat(timespec="milliseconds")
                as_of = Guess(saved, "when the file was saved; if it was exported earlier, give that time")
            settings = {"file": self._relative(path), **({"sheet": sheet} if sheet else {}), "as_of": as_of}
            yield Found(_table_name(sheet or path.stem), settings, grid)

    def _database(self, url: str) -> Iterator[Found]:
        shown, variables = without_secrets(url, self.variables)
        self.variables += variables
        with open_database(url, Path(), "--source") as database:
            if not (tables := database.tables()):
                self.unreadable.append(f"{shown}: {NO_TABLES}")
        if is_sqlite(url) and "${" not in url and not path_in(url).is_absolute():
            shown = f"sqlite:///{self._relative(path_in(url))}"
        for table in tables:
            try:
                # A connection each, since one table that may not be read would end the transaction for all.
                with open_database(url, Path(), table) as database:
                    key = database.primary_key(table)
                    yield Found(table, {"sql": shown, "table": table}, self._sample(database, table, key), key)
            except ValidationError as error:
                self.unreadable.append(str(error))

    def _sample(self, database: Database, table: str, key: list[str]) -> Grid:
        """All of a small table. Of a large one, its first rows and those that hold an id from the logs."""
        relation = database.table(table)
        columns = database.describe(relation)
        rows: list[Cells] = next(database.select(columns, relation, None), [])
        if len(rows) == BATCH_ROWS and (keys := self._keys):
            searched = [column for column in columns if column.name in key or may_identify(column.name)]
            if condition := " OR ".join(filter(None, (database.among(column, keys) for column in searched))):
                logged = next(database.select(columns, relation, condition), [])
                rows = list({repr(row): row for row in rows + logged}.values())
        return database.grid(table, columns, rows)

    @cached_property
    def _keys(self) -> Keys | None:
        return keys_of("", self.identifiers, Equality(None)) if self.identifiers else None

    def _relative(self, path: Path) -> str:
        return (
            path if path.is_absolute() else Path(os.path.relpath(path.resolve(), self._folder.resolve()))
        ).as_posix()


def may_identify(name: str) -> bool:
    return mentions(name, IDENTIFYING | REQUEST_KEY)


def _identifiers(usage: Usage) -> list[Any]:
    """The values by which the rows that calls are about can be found in a large table."""
    values = [value for path, each in usage.values().items() if may_identify(field_in(path)) for value in each]
    return [value for value in dict.fromkeys(values) if keys_of("", [value], Equality(None))]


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
