"""Handing each record of a file to the format that recognises it."""

from collections.abc import Callable
from typing import Any

from consequa_x.errors import ConsequaError, ValidationError
from consequa_x.logs.carry import PATIENCE, Passage, Stranger
from consequa_x.logs.files import Records, Torn
from consequa_x.logs.formats import SELF_CONTAINED, Format, formats_named, streamed
from consequa_x.logs.log import Log
from consequa_x.logs.pages import PAGING_KEYS, Page, page_of
from consequa_x.logs.remarks import OTHER_WAYS
from consequa_x.logs.values import as_object
from consequa_x.support.lenient import Json

_WRAPPERS = (
    *("data", "spans", "traces", "trace", "runs", "post", "patch", "conversations", "records", "results", "result"),
    *("items", "body", "payload", "log", "events", "logEvents"),
)
_DEEPEST_WRAPPING = 6
_MOST_SHAPES = 1024

_Candidate = tuple[str, Callable[[Any], bool], Callable[[Any, Log], None]]


def no_log(log_format: str | None, path: str) -> ValidationError:
    """The error for a file that had to be a log."""
    if log_format:
        return ValidationError(f"{path}: not a log in the format {log_format}. Name another format, or none.")
    return ValidationError(f"{path}: not an agent log in a known format (docs/logs.md). {OTHER_WAYS}")


class RecordReader:
    """Reads one piece of a file into a log, and notes in `passage` how it went."""

    def __init__(self, log_format: str | None, log: Log, passage: Passage) -> None:
        self._formats, self._log, self._passage = formats_named(log_format), log, passage
        self._by_shape: dict[tuple[str, ...] | None, tuple[list[_Candidate], bool]] = {}
        self._patience = PATIENCE - passage.given.strangers

    def read(self, records: Records, *, ends_file: bool = True) -> None:
        try:
            for place, record, size in records if self._patience > 0 else ():
                self._take(record, place)
                self._log.fill(size)
                if self._patience <= 0:
                    break
            if ends_file and self._log.streams:
                self._take(streamed.END, self._log.file)
        except ConsequaError as error:
            self._passage.error = error
        self._log.close()

    def _take(self, record: Any, place: str, depth: int = 0) -> None:
        log, shape = self._log, tuple(record) if type(record) is dict else None
        candidates, may_be_page = self._by_shape.get(shape) or self._learn(shape)
        if may_be_page and (page := page_of(record)):
            self._passage.pages.add(page)
        try:
            for name, recognises, read in candidates:
                if recognises(record):
                    self._passage.seen.add(name)
                    log.records += 1
                    log.is_checked = False
                    read(record, log)
                    if not log.is_checked:
                        log.suspect(record)
                    return
            name = "log"
            inner = self._inside(record, may_be_page) if depth < _DEEPEST_WRAPPING else None
        except ConsequaError as error:
            raise type(error)(f"{place}: {error}") from None
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
            # Checking the type of every field before its use would double the cost of reading.
            fault = f"it lacks {error}" if isinstance(error, KeyError) else "a field holds the wrong kind of value"
            raise ValidationError(f"{place}: not a valid {name} record: {fault}. {OTHER_WAYS}") from None
        if inner is None:
            self._meet_stranger(record, place)
            return
        for number, item in enumerate(inner, 1):
            self._take(item, f"{place}, item {number}" if inner is record else place, depth + 1)
            if self._patience <= 0:
                break

    def _learn(self, shape: tuple[str, ...] | None) -> tuple[list[_Candidate], bool]:
        """The formats that an object with these keys may be in, and whether it may be a page of a listing."""
        if len(self._by_shape) > _MOST_SHAPES:
            self._by_shape.clear()
        candidates: list[_Candidate] = [
            (name, each.recognises, each.read) for name, each in self._formats.items() if _may_have(each, shape)
        ]
        self._by_shape[shape] = known = candidates, not PAGING_KEYS.isdisjoint(shape or ())
        return known

    def _inside(self, record: Any, may_be_page: bool) -> list[Any] | None:
        """The records in one that no format recognises: a list, an API's page, or a collector's line."""
        if isinstance(record, list):
            return record
        if type(record) is Torn:
            self._passage.used.add("lines")
            self._log.caution(f"the last line, line {record.line}, is cut short and was left out.")
            return []
        if type(record) is not dict:
            return None
        if not record:
            self._passage.pages.add(Page("", None, False))  # An API that leaves out what is empty.
            return []
        keys = [key for key in _WRAPPERS if isinstance(record.get(key), list | dict)]
        held = [key for key, value in record.items() if self._is_self_contained(as_object(value))]
        if len(held) == 1 and set(keys) <= set(held):
            self._log.suspect({key: value for key, value in record.items() if key not in held})
            return [as_object(record[held[0]])]
        if self._has_seen(self._aside_in(record)):
            self._log.suspect(record)
            return []
        page = page_of(record)
        if page and (page.sign if may_be_page else page.items in keys):
            self._passage.pages.add(page)
            keys = keys or [page.items]
        if keys:
            self._log.suspect({key: value for key, value in record.items() if key not in keys})
        return [record[key] for key in keys] or None

    def _is_self_contained(self, record: Json) -> bool:
        """Does it say itself what run it is of, so that whatever a log store put around it can be dropped?"""
        formats = (each for name, each in self._formats.items() if name in SELF_CONTAINED)
        return bool(record) and any(each.recognises(record) or each.is_aside(record) for each in formats)

    def _meet_stranger(self, record: Any, place: str) -> None:
        self._log.suspect(record)
        self._passage.used.add("lines")
        self._passage.strangers.append(Stranger(place, self._aside_in(record)))
        self._patience -= 1

    def _aside_in(self, record: Any) -> frozenset[str]:
        return frozenset(name for name, each in self._formats.items() if type(record) is dict and each.is_aside(record))

    def _has_seen(self, formats: frozenset[str]) -> bool:
        """Has the file had a record in any of these?"""
        if not formats.isdisjoint(self._passage.seen):
            return True
        if formats:
            self._passage.used.add("seen")
        return not formats.isdisjoint(self._passage.given.seen)


def _may_have(log_format: Format, shape: tuple[str, ...] | None) -> bool:
    return shape is None or not hasattr(log_format, "KEYS") or not log_format.KEYS.isdisjoint(shape)
