"""From logs as a user gives them to the files that are read."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeGuard, cast

from consequa_x import logs
from consequa_x.backends.spool import Spool
from consequa_x.backends.tables.mapping import LogTable, LogTableInput, load_log_table
from consequa_x.errors import ValidationError
from consequa_x.logs.window import When, Window, iso_time
from consequa_x.support.files import StrPath
from consequa_x.support.progress import tracked
from consequa_x.support.text import printable
from consequa_x.verification.layout import OPEN_DEADLINE_MS

if TYPE_CHECKING:
    import pandas as pd

    from consequa_x.auditing.contracts import Contracts

Places: TypeAlias = "StrPath | Iterable[StrPath] | pd.DataFrame"

# `Path` leaves only one of a URL's two slashes.
_SERVER = re.compile(r"\s*(\w+\+)?https?:/", re.IGNORECASE)
_HOST = re.compile(r"[\w.-]+:\d+/|[\w-]+\.[\w.-]+/(#|projects?)/")
_DATABASE = re.compile(r"[\w+]{2,}://|\$\{\w+\}$")


def is_server(place: StrPath) -> bool:
    """Is this the address of a tracing server?"""
    return _SERVER.match(str(place)) is not None


def is_frame(logs: object) -> "TypeGuard[pd.DataFrame]":
    return hasattr(type(logs), "iloc") and hasattr(logs, "columns")


def _is_database(place: StrPath) -> bool:
    return not is_server(place) and _DATABASE.match(str(place)) is not None


def _warn(message: str) -> None:
    logging.getLogger("consequa_x").warning("%s", printable(message))


@dataclass
class OpenedLogs:
    """Files and folders for `consequa_x.logs`. There are none where a window held nothing."""

    spool: Spool
    paths: list[StrPath] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)

    @property
    def spooled(self) -> dict[Path, str]:
        """Those of `paths` that are temporary, each with the address or the table that it stands for."""
        return self.spool.names

    def warn(self, message: str) -> None:
        self.cautions.append(self.spool.renamed(message))


@dataclass(frozen=True, repr=False)  # No repr: a database's URL may hold a password.
class GivenLogs:
    """Files, folders, tracing servers and databases, with how to read them."""

    places: Sequence[StrPath]
    log_format: str | None = None
    table: LogTable | None = None
    """Takes the place of the one in the contracts."""
    window: Window = field(default_factory=Window)
    frame: "pd.DataFrame | None" = None
    """A table of calls that is already in memory."""

    @classmethod
    def of(
        cls,
        places: Places,
        log_format: str | None = None,
        log_table: LogTableInput | None = None,
        since: When = None,
        until: When = None,
    ) -> "GivenLogs":
        table, window = None if log_table is None else load_log_table(log_table), Window.between(since, until)
        if is_frame(places):
            return cls([], log_format, table, window, places)
        listed = [places] if isinstance(places, str | os.PathLike) else list(cast(Iterable[StrPath], places))
        return cls(listed, log_format, table, window)

    @contextmanager
    def opened(self, contracts: "Contracts | None" = None, scratch: StrPath | None = None) -> Iterator[OpenedLogs]:
        """Fetch and convert. With `contracts`, that takes in whatever may bear on the window's verdicts."""
        table = self.table or (LogTable(contracts.log_table) if contracts and contracts.log_table else None)
        reach = _bearing_on(self.window, contracts) if contracts else self.window
        with closing(Spool(scratch)) as spool:
            opened = OpenedLogs(spool)
            self._copy(opened, table, reach)
            if spool.names and not opened.paths and not self.window:
                raise ValidationError(f"{', '.join(spool.names.values())}: there are no logs here yet.")
            try:
                yield opened
            except ValidationError as error:
                error.args = (spool.renamed(str(error)),)
                raise

    def runs(self, warn: Callable[[str], None] = _warn, contracts: "Contracts | None" = None) -> Iterator[logs.Run]:
        """The whole runs that have a step in the window. `contracts` may name the columns of a table."""
        with self.opened(contracts) as opened:
            if opened.paths or not opened.spooled:
                runs = logs.read_runs(opened.paths, self.log_format, warn=opened.warn)
                yield from filter(self.window.touches, runs) if self.window else runs
        for caution in opened.cautions:
            warn(caution)

    def words(self) -> list[str]:
        """The same logs as a command's arguments, less the table's columns and any password."""
        words = [_without_password(place) if _is_database(place) else str(place) for place in self.places]
        words += ["--log-format", self.log_format] if self.log_format else []
        for option, time_ms in zip(("--since", "--until"), self.window, strict=True):
            words += [] if time_ms is None else [option, iso_time(time_ms)]
        return words

    def _copy(self, opened: OpenedLogs, table: LogTable | None, reach: Window) -> None:
        # Each is imported only when it is needed: httpx and numpy load slowly.
        files = [place for place in self.places if not (is_server(place) or _is_database(place))]
        databases = [str(place) for place in dict.fromkeys(self.places) if _is_database(place)]
        if bare := next((str(each) for each in files if _HOST.match(str(each)) and not Path(each).exists()), None):
            raise ValidationError(f"{bare}: no such file. If it is a server, begin it with http:// or https://.")
        if table is None and (databases or self.frame is not None or self.log_format == "table"):
            raise ValidationError(
                "Nothing says which columns hold the calls. Add `log_table` to the contracts file, or give --log-table."
                + (" Logs at a URL that is no database must be downloaded first." if databases else "")
            )
        if table and self.log_format in (None, "table"):
            from consequa_x.backends.tables.copying import TableCopier

            copier = TableCopier(table, opened.spool, opened.warn)
            opened.paths += copier.files(files) if self.frame is None else copier.frame(self.frame)
            opened.paths += [path for url in databases for path in copier.database(url, _without_password(url))]
        else:
            opened.paths += [*files, *map(_without_password, databases)]
        for url in dict.fromkeys(str(place) for place in self.places if is_server(place)):
            from consequa_x.backends.servers import connect

            with connect(url) as server:
                records = tracked(server.records(reach, opened.warn), f"Fetching from {server.title}")
                opened.paths += opened.spool.write(server.address.name, records)


def read_runs(
    places: Places,
    log_format: str | None = None,
    *,
    log_table: LogTableInput | None = None,
    since: When = None,
    until: When = None,
    warn: Callable[[str], None] = _warn,
) -> Iterator[logs.Run]:
    """The runs in files, folders, tracing servers and tables of calls. With a window, those that have a step in it.

    `log_table` names a table's columns: a dict, or a file that has the key `log_table`. `since` and `until` are times,
    or how long ago they were, such as `"2h"`.
    """
    return GivenLogs.of(places, log_format, log_table, since, until).runs(warn)


def _bearing_on(window: Window, contracts: "Contracts") -> Window:
    """When the calls were made that may account for what the window's actions find in the sources.

    An earlier call's record may land in the window until its deadline. Any later call may have changed a record, since
    a source is read as it is now. And a change since a `before` export has no time at all.
    """
    sources = contracts.sources.values()
    if window.since_ms is None or any(source.before for source in sources):
        return Window()
    deadlines = [write.within_ms or 0 for tool in contracts.tools.values() for write in tool.writes]
    margin_ms = max([OPEN_DEADLINE_MS, *deadlines]) + max(source.skew_ms for source in sources)
    return Window(max(0, window.since_ms - margin_ms))


def _without_password(url: StrPath) -> str:
    from consequa_x.auditing.sources.databases.urls import without_secrets

    return without_secrets(str(url))[0]
