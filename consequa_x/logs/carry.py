"""What the earlier lines of a file mean for the later ones, when its pieces are read at the same time.

A piece is read on a guess at what the pieces before it leave, the `Carry`, and notes which parts of the guess it
used. Afterwards the pieces are gone through in order. One that used a part that was wrong is read again:

    piece 1   {"request": ...}      leaves that request
    piece 2   {"response": ...}     guessed that no request was waiting, and used the guess: read again
    piece 3   {"id": "a", ...}      guessed the same, but never looked: it stands

What a piece leaves hardly ever depends on what it was given, so the second guess is nearly always right.
"""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from consequa_x.errors import ConsequaError, ValidationError
from consequa_x.logs.pages import Page
from consequa_x.logs.remarks import OTHER_WAYS, Remarks
from consequa_x.support.limits import MAX_BLANK_LINES

PATIENCE = 200
"""A file is no log if this many records open it and none is known. A table in the folder is not read to its end."""


class Carry(msgspec.Struct, frozen=True):
    """Where a file stands, after some of its lines. The defaults are those of its start."""

    lines: int = 0
    blank_allowance: int = MAX_BLANK_LINES
    position: int | None = 0
    """How many records were recognised. None for no guess at all."""
    untitled: str | None = None
    """The conversation that a lone message belongs to, if a record has named it."""
    request: bytes | None = None
    """The latest record, as JSON, if it was a request that was logged apart from its response."""
    seen: frozenset[str] = frozenset()
    """The formats that were recognised."""
    strangers: int = 0
    streams: bytes | None = None
    """The events of streamed responses that have not ended yet, as JSON."""


class Stranger(msgspec.Struct):
    """A record of no known kind. It is a fault in a log, unless a format that turns up later owns it."""

    place: str
    aside_in: frozenset[str]


class Passage(msgspec.Struct):
    """How the reading of one piece went."""

    given: Carry
    used: set[str] = set()
    """The fields of `given` that made a difference."""
    added: dict[str, int] = {}
    replaced: dict[str, Any] = {}
    seen: set[str] = set()
    strangers: list[Stranger] = []
    cautions: dict[str, int] = {}
    """How often each was given."""
    suspects: set[tuple[str, bool]] = set()
    """Tools that seem to be called in what was not read, and whether that is sure to be no repeat."""
    pages: set[Page] = set()
    is_empty: bool = True
    """Whether no record added anything to a run."""
    error: ConsequaError | None = None

    def stands(self, carry: Carry) -> bool:
        """Would it have gone the same way, given this?"""
        gave_up = max(carry.strangers, self.given.strangers) + len(self.strangers) >= PATIENCE
        used = Carry.__struct_fields__ if self.error else (*self.used, *(["strangers"] if gave_up else []))
        return all(getattr(carry, name) == getattr(self.given, name) for name in used)

    def after(self, carry: Carry) -> Carry:
        """What it leaves for the next piece."""
        sums = {name: getattr(carry, name) + count for name, count in self.added.items()}
        strangers = carry.strangers + len(self.strangers)
        return replace(carry, seen=carry.seen | self.seen, strangers=strangers, **sums, **self.replaced)


class Relay:
    """Takes the passages that stand, in order, and raises the first fault in the logs."""

    def __init__(self, no_log: Callable[[str], ValidationError]) -> None:
        self.carry = Carry()
        self.remarks = Remarks()
        self._no_log = no_log
        self._strangers: list[Stranger] = []
        self._passages: list[Passage] = []

    def take(self, passage: Passage) -> None:
        if passage.error:
            raise passage.error
        self.carry = passage.after(self.carry)
        self._strangers += passage.strangers
        self._passages.append(passage)

    def end_file(self, name: str, asked_for_as: str | None, copies: Sequence[str] = ()) -> None:
        """A file that was asked for by name must be a log, though it may be an empty one."""
        seen, strangers, passages, remarks = self.carry.seen, self._strangers, self._passages, self.remarks
        self.carry, self._strangers, self._passages = Carry(), [], []
        remarks.files += 1
        if strangers and not seen:
            if asked_for_as is not None:
                raise self._no_log(asked_for_as)
            remarks.skipped += [name, *copies]
            return
        if place := next((each.place for each in strangers if seen.isdisjoint(each.aside_in)), None):
            raise ValidationError(
                f"{place}: this is not a record of an agent log in any known format, as the others are. {OTHER_WAYS}"
            )
        is_empty = all(passage.is_empty and not passage.suspects for passage in passages)
        remarks.empty += is_empty
        for copy in () if is_empty else copies:
            remarks.add("equal to another file to the byte, so the two are read once.", copy)
        for passage in passages:
            for caution, count in passage.cautions.items():
                remarks.add(caution, name, count)
            for tool, is_sure in passage.suspects:
                remarks.suspect(tool, name, is_sure=is_sure)
            for page in passage.pages:
                remarks.listings.add(page, name)
