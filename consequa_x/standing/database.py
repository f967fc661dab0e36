"""The tables of a state, and the little that differs between SQLite and PostgreSQL.

Audits take turns, by a lock that ends with their process. Every change is one transaction, and a reader sees the
state before it or after it, so a killed audit or a full disk loses nothing.
"""

import os
import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from consequa_x.errors import SchemaVersionError, ValidationError
from consequa_x.support.extras import needs_extra
from consequa_x.support.files import StrPath, private, reading

T = TypeVar("T")

FORMAT = 1
PATIENCE_S = 3_600
"""How long to wait for another audit."""

_SQLITE_HEADER = b"SQLite format 3\0"
_POSTGRESQL = re.compile(r"^postgres(?:ql)?(?:\+psycopg)?://")
_VALUES_AT_ONCE = 50_000
_AUDIT_LOCK, _WRITE_LOCK = 0x43580001, 0x43580002

_TABLES = (
    "consequa_notes (name TEXT PRIMARY KEY, body {blob} NOT NULL)",
    "consequa_logs (name TEXT PRIMARY KEY, body {blob} NOT NULL)",
    "consequa_bundles (id {id} PRIMARY KEY, fragments {blob} NOT NULL)",
    "consequa_keys (hash BIGINT, role SMALLINT, bundle BIGINT, PRIMARY KEY (hash, role, bundle)){clustered}",
    "consequa_due (bundle {id} PRIMARY KEY, heir BIGINT NOT NULL)",
    "consequa_audits (id {id} PRIMARY KEY, body {blob} NOT NULL)",
    "consequa_verdicts (bundle {id} PRIMARY KEY, audit BIGINT NOT NULL, ended BIGINT NOT NULL, runs BIGINT NOT NULL,"
    " calls {blob} NOT NULL, hashes {blob} NOT NULL, body {blob} NOT NULL)",
    "consequa_unexplained (hash BIGINT PRIMARY KEY, body {blob} NOT NULL)",
    "consequa_findings (uid TEXT PRIMARY KEY, bundle BIGINT NOT NULL, status TEXT NOT NULL, checked BIGINT NOT NULL,"
    " untold SMALLINT NOT NULL, unsent SMALLINT NOT NULL, body {blob} NOT NULL)",
)
_INDEXES = ("consequa_findings_by_bundle ON consequa_findings (bundle)",)


class Database(ABC):
    """An open state. Statements mark their parameters with `?`."""

    _types: dict[str, str]

    def __init__(self, connection: Any, name: str, files: Collection[str] = ()) -> None:
        self._connection, self.name = connection, name
        self.files = files
        """A process loses its locks on these if it opens and closes one in any other way."""

    @abstractmethod
    def rows(self, statement: str, *parameters: Any) -> list[Any]:
        """Run a statement."""

    @abstractmethod
    def each(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        """Run a statement for each set of parameters."""

    @abstractmethod
    def insert(self, table: str, rows: Iterable[Sequence[Any]], width: int) -> None:
        """Add many rows, none of which is there."""

    @abstractmethod
    def _tables(self) -> list[str]:
        """Those that only a state may have."""

    @abstractmethod
    def _among(self, statement: str, values: list[Any]) -> list[Any]: ...

    @abstractmethod
    def _begin(self, writes: bool) -> None: ...

    def among(self, statement: str, values: Iterable[Any]) -> Iterator[Any]:
        """The rows of a statement that has `IN ?`, for these values."""
        upcoming = iter(sorted(values))
        while some := list(islice(upcoming, _VALUES_AT_ONCE)):
            yield from self._among(statement, some)

    def column(self, statement: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self.rows(statement, *parameters)]

    def remove(self, table: str, column: str, values: Iterable[Any]) -> None:
        list(self.among(f"DELETE FROM {table} WHERE {column} IN ?", values))

    def note(self, name: str, kind: type[T], default: T) -> T:
        found = self.column("SELECT body FROM consequa_notes WHERE name = ?", name)
        return msgspec.json.decode(found[0], type=kind) if found else default

    def keep_note(self, name: str, value: object) -> None:
        statement = "INSERT INTO consequa_notes VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET body = excluded.body"
        self.rows(statement, name, msgspec.json.encode(value))

    @contextmanager
    def transaction(self, *, writes: bool = True) -> Iterator[None]:
        """Writers take turns. A reader sees one moment, and holds nobody up."""
        self._begin(writes)
        try:
            yield
        except BaseException:
            with suppress(Exception):  # A full disk or a lost server has ended it already.
                self.rows("ROLLBACK")
            raise
        self.rows("COMMIT")

    def require_state(self, *, create: bool) -> None:
        tables = self._tables()
        if "consequa_notes" in tables:
            if (version := self.note("format", int, 0)) > FORMAT:
                raise SchemaVersionError(
                    f"{self.name}: this state is in format {version}, which a later release wrote. Upgrade the package."
                )
        elif tables:
            raise ValidationError(f"{self.name}: this database is not an audit's state.{' Name a new file.' * create}")
        elif create:
            self._create()
        else:
            raise ValidationError(f"{self.name}: no audit has kept its state here yet. Run `audit --state` first.")

    def _create(self) -> None:
        with self.transaction():
            for table in _TABLES:
                self.rows(f"CREATE TABLE {table.format_map(self._types)}")
            for index in _INDEXES:
                self.rows(f"CREATE INDEX {index}")
            self.keep_note("format", FORMAT)


class _SQLite(Database):
    _types = {"blob": "BLOB", "id": "INTEGER", "clustered": " WITHOUT ROWID"}  # noqa: RUF012

    def rows(self, statement: str, *parameters: Any) -> list[Any]:
        return list(self._connection.execute(statement, parameters))

    def each(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        self._connection.executemany(statement, rows)

    def insert(self, table: str, rows: Iterable[Sequence[Any]], width: int) -> None:
        self.each(f"INSERT INTO {table} VALUES ({', '.join('?' * width)})", rows)

    def _tables(self) -> list[str]:
        return self.column("SELECT name FROM sqlite_master")

    def _among(self, statement: str, values: list[Any]) -> list[Any]:
        listed = statement.replace("IN ?", "IN (SELECT value FROM json_each(?))")
        return self.rows(listed, msgspec.json.encode(values).decode())

    def _begin(self, writes: bool) -> None:
        self.rows("BEGIN IMMEDIATE" if writes else "BEGIN")

    def _create(self) -> None:
        self.rows("PRAGMA page_size = 16384")
        self.rows("PRAGMA journal_mode = WAL")
        super()._create()


class _PostgreSQL(Database):
    _types = {"blob": "BYTEA", "id": "BIGINT", "clustered": ""}  # noqa: RUF012

    def rows(self, statement: str, *parameters: Any) -> list[Any]:
        cursor = self._connection.execute(statement.replace("?", "%s"), parameters or None, binary=True)
        return list(cursor) if cursor.description else []

    def each(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        self._connection.cursor().executemany(statement.replace("?", "%s"), rows)

    def insert(self, table: str, rows: Iterable[Sequence[Any]], width: int) -> None:
        with self._connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def _tables(self) -> list[str]:
        return self.column("SELECT 'consequa_notes' WHERE to_regclass('consequa_notes') IS NOT NULL")

    def _among(self, statement: str, values: list[Any]) -> list[Any]:
        return self.rows(statement.replace("IN ?", f"= ANY(?{'::bigint[]' * (type(values[0]) is int)})"), values)

    def _begin(self, writes: bool) -> None:
        self.rows("BEGIN" if writes else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        if writes:
            self.rows(f"SELECT pg_advisory_xact_lock({_WRITE_LOCK}, hashtext(current_schema()))")


def is_state(place: StrPath) -> bool:
    """Is this a database's URL or a SQLite file, and so neither an audit's folder nor traces?"""
    if _is_url(os.fspath(place)):
        return True
    with suppress(OSError, ValueError):
        if Path(f"{os.fspath(place)}-wal").exists():  # It is open, perhaps in this process: see `Database.files`.
            return True
        if Path(place).is_file():
            with Path(place).open("rb") as file:
                return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
    return False


@contextmanager
def opened(place: StrPath, *, to_audit: bool = False) -> Iterator[Database]:
    """`to_audit` waits until no other audit has the state, and makes it if it is new."""
    with _connected(os.fspath(place), to_audit) as database:
        try:
            database.require_state(create=to_audit)
            yield database
        except msgspec.DecodeError as error:
            raise ValidationError(f"{database.name}: the state is damaged ({error}). Restore it from a copy.") from None


def _is_url(given: str) -> bool:
    if not re.search("[:$=]", given) or os.path.lexists(given):
        return False
    from consequa_x.auditing.sources.databases.urls import is_url  # It loads numpy, which a file can do without.

    return is_url(given) or re.match(r"\w\w[\w+]*:/", given) is not None


def _connected(given: str, to_audit: bool) -> AbstractContextManager[Database]:
    if not given.strip():
        raise ValidationError("The state has no name. Give a file's path or a PostgreSQL URL.")
    if not _is_url(given):
        return _sqlite(Path(given), to_audit)
    from consequa_x.auditing.sources.databases.urls import expanded

    url = expanded(re.sub(r"^(\w[\w+]*):/(?!/)", r"\1://", given))  # A `Path` drops one of the slashes.
    if _POSTGRESQL.match(url):
        return _postgresql(_POSTGRESQL.sub("postgresql://", url), to_audit)
    if url.startswith("sqlite:///") or not _is_url(url):
        return _sqlite(Path(url.removeprefix("sqlite:///")), to_audit)
    raise ValidationError("A state is a file's path, or a URL such as postgresql://user@host/name.")


@contextmanager
def _sqlite(path: Path, to_audit: bool) -> Iterator[Database]:
    with reading(path):
        file = path.resolve(strict=not to_audit)
    try:
        with (
            _turn_at(file, path, to_audit),
            closing(sqlite3.connect(f"{file.as_uri()}?mode=rw", PATIENCE_S, isolation_level=None, uri=True)) as link,
        ):
            link.executescript(f"PRAGMA cache_size = -{2**17}; PRAGMA journal_size_limit = {2**26}")
            yield _SQLite(link, str(path), [f"{file}{suffix}" for suffix in ("", "-wal", "-shm", ".lock")])
    except sqlite3.Error as error:
        is_foreign = getattr(error, "sqlite_errorname", "") == "SQLITE_NOTADB"
        mend = "It is not an audit's state." if is_foreign else "The state is as it was before this step."
        raise ValidationError(f"{path}: {str(error).rstrip('.')}. {mend}") from None


@contextmanager
def _turn_at(file: Path, shown: Path, to_audit: bool) -> Iterator[None]:
    if not to_audit:
        yield
        return
    from filelock import FileLock, Timeout

    lock = FileLock(f"{file}.lock", PATIENCE_S, mode=0o600)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        if not file.is_file():  # SQLite would let the umask decide. Its other files get the mode of this one.
            os.close(private(file, os.O_CREAT | os.O_WRONLY))
        lock.acquire()
    except Timeout:
        raise ValidationError(f"{shown}: another audit has had this state for an hour. End it, or wait.") from None
    except OSError as error:
        raise ValidationError(f"{shown}: cannot be written: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _postgresql(url: str, to_audit: bool) -> Iterator[Database]:
    with needs_extra("postgres", "A state in PostgreSQL"):
        import psycopg

    from consequa_x.auditing.sources.databases.urls import scrubbed, without_secrets

    name = without_secrets(url)[0].replace(":${DB_PASSWORD}", "")
    mend = "Check the URL, and that the server is running."
    try:
        with closing(psycopg.connect(url, autocommit=True, connect_timeout=15, prepare_threshold=None)) as link:
            mend = "The state is as it was before this step."
            database = _PostgreSQL(link, name)
            database.rows(f"SET lock_timeout = '{PATIENCE_S}s'")
            if to_audit:
                database.rows(f"SELECT pg_advisory_lock({_AUDIT_LOCK}, hashtext(current_schema()))")
            yield database
    except psycopg.Error as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise ValidationError(scrubbed(f"{name}: {cause}. {mend}", url)) from None
