"""Sending values from the tasks of one stage to those of the next, through the spill.

Each sender writes one file. The caller only passes on where in it each receiver's share lies.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from consequa_x.support.spill import Slot, Spill


class Sent(NamedTuple):
    """A sender's file, with the receiver, start and size of each share, end to end. There may be a million in all."""

    name: str
    shares: "array[int]"


def send(spill: Spill, name: str, shares: Mapping[int, Any]) -> Sent:
    """Leave a value for each receiver."""
    slots = zip(shares, spill.put_each(name, shares.values()), strict=True)
    return Sent(name, array("q", [number for to, slot in slots for number in (to, slot.start, slot.size)]))


class Post:
    """What all senders of a stage have left."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._shares: dict[int, array[int]] = defaultdict(lambda: array("q"))

    def add(self, sent: Sent) -> None:
        for to, start, size in _in_threes(sent.shares):
            self._shares[to].extend((len(self.names), start, size))
        self.names.append(sent.name)

    def slots_for(self, receiver: int) -> list[Slot]:
        """Its shares, in the order in which the senders were added."""
        shares = self._shares.get(receiver, array("q"))
        return [Slot(self.names[sender], start, size) for sender, start, size in _in_threes(shares)]


def _in_threes(numbers: "array[int]") -> Iterator[tuple[int, int, int]]:
    return zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True)
