"""Handing each record of a file to the format that recognises it."""

from collections.abc import Callable
from typing import Any

from consequa_x.errors import ConsequaError, ValidationError
from consequa_x.logs.carry import PATIENCE, Passage, Stranger
from consequa_x.logs.files import Records
from consequa_x.logs.formats import Format, installed_formats
from consequa_x.logs.log import Log
from consequa_x.support.text import suggestion

_WRAPPERS = (
    *("data", "spans", "traces", "trace", "runs", "post", "patch", "conversations", "records", "results", "result"),
    *("items", "body", "payload", "log"),
)
_DEEPEST_WRAPPING = 6
_MOST_SHAPES = 1024

_Candidate = tuple[str, Callable[[Any], bool], Callable[[Any, Log], None]]


def formats_for(log_format: str | None) -> dict[str, Format]:
    """The formats to try, each once."""
    formats = installed_formats()
    if log_format is None:
        return {name: each for name, each in formats.items() if name != "anthropic"}  # Another name for the chats.
    if log_format not in formats:
        raise ValidationError(f"'{log_format}' is not a log format.{suggestion(str(log_format), formats)}")
    return {log_format: formats[log_format]}


def no_log(log_format: str | None, path: str) -> ValidationError:
    """The error for a file that had to be a log."""
    if log_format:
        return ValidationError(f"{path}: not a log in the format {log_format}. Name another format, or none.")
    return ValidationError(f"{path}: not an agent log in JSON. The formats are {', '.join(installed_formats())}.")


class RecordReader:
    """Reads one piece of a file into a log, and notes in `passage` how it went."""

    def __init__(self, log_format: str | None, log: Log, passage: Passage) -> None:
        self._formats, self._log, self._passage = formats_for(log_format), log, passage
        self._by_shape: dict[tuple[str, ...] | None, list[_Candidate]] = {}
        self._patience = PATIENCE - passage.given.strangers

    def read(self, records: Records) -> None:
        try:
            for place, record, size in records if self._patience > 0 else ():
                self._take(record, place)
                self._log.fill(size)
                if self._patience <= 0:
                    break
        except ConsequaError as error:
            self._passage.error = error
        self._log.close()

    def _take(self, record: Any, place: str, depth: int = 0) -> None:
        shape = tuple(record) if type(record) is dict else None
        try:
            for name, recognises, read in self._by_shape.get(shape) or self._candidates_for(shape):
                if recognises(record):
                    self._passage.seen.add(name)
                    self._log.records += 1
                    read(record, self._log)
                    return
        except ConsequaError as error:
            raise type(error)(f"{place}: {error}") from None
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
            # Checking the type of every field before its use would double the cost of reading.
            fault = f"it lacks {error}" if isinstance(error, KeyError) else "a field holds the wrong kind of value"
            raise ValidationError(f"{place}: not a valid {name} record: {fault}. Mend or remove it.") from None
        aside_in = frozenset(
            name for name, each in self._formats.items() if type(record) is dict and each.is_aside(record)
        )
        if self._has_seen(aside_in) or (isinstance(record, list | dict) and not record):
            return
        if depth < _DEEPEST_WRAPPING and isinstance(record, list):
            for number, item in enumerate(record, 1):
                self._take(item, f"{place}, item {number}", depth + 1)
                if self._patience <= 0:
                    break
        elif depth < _DEEPEST_WRAPPING and (inner := _wrapped_in(record)):
            for value in inner:
                self._take(value, place, depth + 1)
        else:
            self._passage.used.add("lines")
            self._passage.strangers.append(Stranger(place, aside_in))
            self._patience -= 1

    def _candidates_for(self, shape: tuple[str, ...] | None) -> list[_Candidate]:
        """The formats that an object with these keys may be in."""
        if len(self._by_shape) > _MOST_SHAPES:
            self._by_shape.clear()
        self._by_shape[shape] = found = [
            (name, each.recognises, each.read)
            for name, each in self._formats.items()
            if shape is None or not hasattr(each, "KEYS") or not each.KEYS.isdisjoint(shape)
        ]
        return found

    def _has_seen(self, formats: frozenset[str]) -> bool:
        """Has the file had a record in any of these?"""
        if not formats.isdisjoint(self._passage.seen):
            return True
        if formats:
            self._passage.used.add("seen")
        return not formats.isdisjoint(self._passage.given.seen)


def _wrapped_in(record: Any) -> list[Any]:
    """What an API's page or a collector's line holds."""
    if not isinstance(record, dict):
        return []
    return [record[key] for key in _WRAPPERS if isinstance(record.get(key), list | dict)]
