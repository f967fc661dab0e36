"""Finding the fragments that belong with those of other parts, from their keys alone.

Fragments are numbered through all parts. Their keys are sent to partitions by hash, and sorted there, so that each
holder of a key can be linked to its first. The links are then merged into groups, each known by its lowest number:

    part 0   0: trace a, chat x    1: trace b     2: trace b      links    2-1, 3-0, 4-3
    part 1   3: trace c, chat x    4: trace c     5: trace d      groups   {0, 3, 4}, {1, 2}, {5}

Only {0, 3, 4} lies in two parts, so only it has to move. Merging takes five bytes of memory for each fragment.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from consequa_x.logs.keys import SHARED, Keys
from consequa_x.support.partition import Numbers, Partition

_KEY = np.dtype([("hash", "u8"), ("holder", "u4"), ("role", "u1")])
_GROUPS_AT_ONCE = 16
"""Few enough to stay in the processor's cache, from being unpacked until they have been used."""
_SCATTER = 2_654_435_761  # Groups often begin at every nth fragment, which a bare remainder would pile up.


def partitioned(keys: Keys, ends: list[int], partitions: int) -> dict[int, bytes]:
    """The keys of one part, by partition. `ends` says how many keys there were after each fragment."""
    table = np.empty(len(keys.hashes), _KEY)
    table["hash"], table["role"] = np.frombuffer(keys.hashes, "u8"), np.frombuffer(keys.roles, "u1")
    table["holder"] = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
    homes = (table["hash"] % np.uint64(partitions)).astype("u2")
    order = np.argsort(homes, kind="stable")
    shares = np.split(table[order], np.searchsorted(homes[order], np.arange(1, partitions)))
    return {partition: share.tobytes() for partition, share in enumerate(shares)}


def links_in(shares: Iterable[tuple[int, bytes]]) -> Numbers:
    """Two rows of fragments that are linked, given each part's first number and its share of a partition."""
    tables = []
    for first, share in shares:
        tables.append(np.frombuffer(share, _KEY).copy())
        tables[-1]["holder"] += first
    table = np.concatenate(tables)
    tables.clear()
    if not len(table):
        return np.empty((2, 0), "u4")
    table = table[np.argsort(table["hash"])]
    hashes, holders = table["hash"], table["holder"]
    starts = np.flatnonzero(np.concatenate(([True], hashes[1:] != hashes[:-1])))
    sizes = np.diff(starts, append=len(table))
    joins = np.repeat(np.bitwise_or.reduceat(table["role"], starts) == SHARED, sizes)
    firsts = np.repeat(np.minimum.reduceat(holders, starts), sizes)
    linked = joins & (holders != firsts)
    return np.stack((holders[linked], firsts[linked]))


class Groups:
    """The groups that links make of the fragments. `bounds` has each part's first number, and then the total."""

    def __init__(self, links: Iterable[Numbers], bounds: list[int]) -> None:
        self._parts = list(pairwise(bounds))
        self._groups = Partition(bounds[-1])
        for some in links:
            self._groups.link(some)
        self._spread = np.zeros(bounds[-1], bool)
        for start, end in self._parts:
            lowest = self._lowest(start, end)
            self._spread[lowest[lowest < start]] = True

    def _lowest(self, start: int, end: int) -> Numbers:
        return self._groups.lowest(np.arange(start, end))

    def moving(self) -> list[float]:
        """The share of each part that is in a group with another part."""
        return [float(self._spread[self._lowest(start, end)].mean()) for start, end in self._parts]

    def buckets(self, count: int) -> Iterator[tuple[list[int], list[int]]]:
        """For each part, the bucket of each fragment's group, or -1 where it stays; and where no such group is open."""
        for start, end in self._parts:
            lowest = self._lowest(start, end)
            moves = self._spread[lowest]
            buckets = (lowest.astype("u8") * _SCATTER % 2**32 * count >> 32).astype("i4")
            reaches_back = np.minimum.accumulate(np.where(moves, end, lowest)[::-1])[::-1]
            cuts = np.flatnonzero(reaches_back >= np.arange(start, end))
            yield np.where(moves, buckets, -1).tolist(), cuts[::_GROUPS_AT_ONCE].tolist()
