"""Reading logs of any format as runs."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from consequa_x.errors import ConsequaError, ValidationError
from consequa_x.logs.files import Records, find_logs, records_in
from consequa_x.logs.formats import FORMATS, Format
from consequa_x.logs.log import Log
from consequa_x.logs.run import Run
from consequa_x.support.collector import collector_paused
from consequa_x.support.files import StrPath
from consequa_x.support.lenient import storable
from consequa_x.support.text import counted, printable, suggestion

LOG_FORMATS = tuple(FORMATS)
"""The names that `log_format` takes."""

_WRAPPERS = (
    *("data", "spans", "traces", "trace", "runs", "post", "patch", "conversations", "records", "results", "result"),
    *("items", "body", "payload", "log"),
)
_DEEPEST_WRAPPING = 6
_PATIENCE = 200
"""A file is no log if this many records open it and none is known. A table in the folder is not read to its end."""
_SHOWN_FILES = 5


def _warn(message: str) -> None:
    logging.getLogger("consequa_x").warning("%s", printable(message))


def read_runs(
    paths: StrPath | Iterable[StrPath], log_format: str | None = None, *, warn: Callable[[str], None] = _warn
) -> Iterator[Run]:
    """The runs in these files and folders, in the order in which each first appears, chats before spans.

    The format of each record is recognised from its content, unless `log_format` names one of `LOG_FORMATS`.
    Raises `ValidationError`, with the file and line, for a broken record, a named file that is no log, or no runs
    at all. Other files in a folder are skipped, and `warn` is told: by default, the `consequa_x` logger.
    """
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    reader = _Reader(log_format)
    skipped = []
    with collector_paused():
        for file in find_logs(given):
            if not reader.read(records_in(file.path), file.name, file.path):
                if file.named:
                    raise reader.no_log(str(file.path))
                skipped.append(file.name)
    yield from reader.runs(", ".join(map(str, given)) or "logs", warn)
    if skipped:
        shown = ", ".join(skipped[:_SHOWN_FILES]) + (", ..." if len(skipped) > _SHOWN_FILES else "")
        warn(f"Skipped {counted(len(skipped), 'file')} with no agent log: {shown}")


def runs_in(document: Any, name: str = "document", log_format: str | None = None) -> list[Run]:
    """The runs in JSON that is already parsed: one record, or a list of them. `name` stands for the file's name."""
    reader = _Reader(log_format)
    try:
        copy = storable(document, depth=250)
    except (RecursionError, TypeError, ValueError):
        raise ValidationError(f"{name}: nested too deeply, or loops. Flatten the value.") from None
    if not reader.read(iter([(name, copy)]), name):
        raise reader.no_log(name)
    return list(reader.runs(name))


class _Reader:
    def __init__(self, log_format: str | None) -> None:
        if log_format is not None and log_format not in FORMATS:
            raise ValidationError(f"'{log_format}' is not a log format.{suggestion(str(log_format), FORMATS)}")
        self._chosen = log_format
        self._formats = [FORMATS[log_format]] if log_format else list(dict.fromkeys(FORMATS.values()))
        self._log = Log()
        self._seen: dict[Format, None] = {}
        self._strangers: list[tuple[str, Any]] = []

    def read(self, records: Records, name: str, path: Path | None = None) -> bool:
        """Take the records of one file, and say whether it is a log."""
        self._log.open(name, path)
        self._seen, self._strangers = {}, []
        for place, record in records:
            self._take(record, place)
            if len(self._strangers) >= _PATIENCE:
                break
        for place, record in self._strangers if self._seen else ():
            if not self._is_aside(record):
                raise ValidationError(f"{place}: this is not a record of an agent log, as the others are. Remove it.")
        return bool(self._seen)

    def _take(self, record: Any, place: str, depth: int = 0) -> None:
        try:
            for each in self._formats:
                if each.recognises(record):
                    self._seen[each] = None
                    self._log.position += 1
                    each.read(record, self._log)
                    return
        except ConsequaError as error:
            raise type(error)(f"{place}: {error}") from None
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
            # Checking the type of every field before its use would double the cost of reading.
            fault = f"it lacks {error}" if isinstance(error, KeyError) else "a field holds the wrong kind of value"
            name = self._chosen or next(name for name, known in FORMATS.items() if known is each)
            raise ValidationError(f"{place}: not a valid {name} record: {fault}. Mend or remove it.") from None
        if self._is_aside(record) or (isinstance(record, list | dict) and not record):
            return
        if depth < _DEEPEST_WRAPPING and isinstance(record, list):
            for number, item in enumerate(record, 1):
                self._take(item, f"{place}, item {number}", depth + 1)
                if len(self._strangers) >= _PATIENCE:
                    break
        elif depth < _DEEPEST_WRAPPING and (inner := _wrapped_in(record)):
            for value in inner:
                self._take(value, place, depth + 1)
        else:
            self._strangers.append((place, record))

    def _is_aside(self, record: Any) -> bool:
        return isinstance(record, dict) and any(each.is_aside(record) for each in self._seen)

    def no_log(self, path: str) -> ValidationError:
        """The error for a file that had to be a log."""
        if self._chosen:
            return ValidationError(f"{path}: not a log in the format {self._chosen}. Name another format, or none.")
        return ValidationError(f"{path}: not an agent log in JSON. The formats are {', '.join(FORMATS)}.")

    def runs(self, source: str, warn: Callable[[str], None] = _warn) -> Iterator[Run]:
        """The runs of all files together."""
        run = None
        for run in self._log.runs():
            yield run
        if run is None:
            raise ValidationError(
                f"{source}: no agent runs found. Give logs that hold messages, or spans of tools or models."
            )
        for what, count in (+self._log.left_out).items():
            warn(f"Left out {what}: {count:,}")


def _wrapped_in(record: Any) -> list[Any]:
    """What an API's page or a collector's line holds."""
    if not isinstance(record, dict):
        return []
    return [record[key] for key in _WRAPPERS if isinstance(record.get(key), list | dict)]
