"""Loading the sources of an address, once for each page."""

import logging
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from markupsafe import Markup

from consequa_x.errors import ValidationError
from consequa_x.frames.collection import Collection
from consequa_x.results.result import load
from consequa_x.support.text import counted, printable
from consequa_x.views.address import Address
from consequa_x.views.controls import chip, row
from consequa_x.views.page import callout, join
from consequa_x.views.words import listed
from consequa_x.workbench.hints import hinting
from consequa_x.workbench.selecting import Ranking
from consequa_x.workbench.sources import BUNDLED, Source, sources_in


class Opened:
    """One source, loaded."""

    def __init__(self, source: Source) -> None:
        self.source = source
        with _warnings() as self.warnings, hinting(source.paths):
            if source.paths:
                self.collection: Collection = load(source.paths)
            else:
                from consequa_x.demo.shop import demo_audit

                self.collection = demo_audit()

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.collection)

    @property
    def title(self) -> str:
        """`week-01: audit of 200 runs`"""
        notes, source = self.collection.notes, self.source
        size = (
            f"{source.kind} of {counted(notes.runs, 'run')}" if notes else counted(len(self.collection.traces), "trace")
        )
        name = source.name if len(source.name) <= 48 else f"…{source.name[-47:]}"
        return printable(f"{name}: {size}")

    def cautions(self) -> Markup:
        """What could not be read."""
        return join(*(callout("Not all of it is here.", each, tone="medium") for each in self.warnings[:5]))


_AHEAD: dict[Source, Future[Opened]] = {}


def open_ahead(source: Source) -> None:
    """Begin to load an audit's folder, which never changes, for the first page that asks for it."""

    def ranked() -> Opened:
        opened = Opened(source)
        opened.ranking  # noqa: B018
        return opened

    _AHEAD[source] = ThreadPoolExecutor(1).submit(ranked)


class Shelf:
    """What one page has opened so far. A reload starts afresh, and so sees what has changed on disk."""

    def __init__(self) -> None:
        self._sources: dict[tuple[tuple[Path, ...], bool], list[Source]] = {}
        self._opened: dict[Source, Opened] = {}

    def sources(self, address: Address, pooled: bool = True) -> list[Source]:
        key = tuple(address.paths), pooled
        if key not in self._sources:
            self._sources[key] = sources_in(*key) or [BUNDLED]
        return self._sources[key]

    def load(self, source: Source) -> Opened:
        if source not in self._opened:
            ahead = _AHEAD.pop(source, None)
            self._opened[source] = ahead.result() if ahead else Opened(source)
        return self._opened[source]

    def open(self, address: Address) -> Opened:
        """The source that the address names under `open`, or else the first."""
        sources = self.sources(address)
        return self.load(named(sources, address.get("open")) or sources[0])

    def switch(self, address: Address) -> Markup:
        """The choice among several sources, and what could not be read of the open one."""
        sources, opened = self.sources(address), self.open(address)
        options = (chip(address.bare().link(open=each.name), each.name, each == opened.source) for each in sources)
        return join(row(*options, label="Open one of") if len(sources) > 1 else "", opened.cautions())


def named(sources: Sequence[Source], name: str) -> Source | None:
    """None for no name. A wrong one is an error, or a link would show another audit than its writer saw."""
    found = next((each for each in sources if each.name == name), None)
    if name and not found:
        raise ValidationError(f"'{name}' is not open here. These are: {listed([each.name for each in sources])}.")
    return found


@contextmanager
def _warnings() -> Iterator[list[str]]:
    """Those that this thread logs in the block."""
    messages: list[str] = []
    thread = threading.get_ident()

    def note(record: logging.LogRecord) -> bool:
        messages.extend([record.getMessage()] * (record.thread == thread))
        return True

    logger = logging.getLogger("consequa_x")
    logger.addFilter(note)
    try:
        yield messages
    finally:
        logger.removeFilter(note)
