"""Naming each row of a table, so that it is known again in another export, or when the table has grown.

A row's identity is a hash of what it tells, plus the number of equal rows before it in its table:

    monday    A  A          h(A)  h(A)+1
    tuesday   A  A  A  B    h(A)  h(A)+1  h(A)+2  h(B)

So equal rows of one table stay apart, since a payment can be made twice in a second, and those of two tables are one.
"""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

_encode = msgspec.json.Encoder(order="sorted").encode


class Identities:
    """Those of one table, a batch at a time. It holds eight bytes for each row."""

    def __init__(self) -> None:
        self._seen: list[NDArray[np.uint64]] = []
        """Sorted, and each longer than the next."""

    def of(self, contents: Iterable[tuple[Any, ...]]) -> list[int]:
        hashes = np.fromiter(map(xxh3_64_intdigest, map(_encode, contents)), np.uint64)
        order = np.argsort(hashes, kind="stable")
        ranked = hashes[order]
        equal_before = np.arange(len(ranked)) - np.searchsorted(ranked, ranked)
        for seen in self._seen:
            equal_before += np.searchsorted(seen, ranked, "right") - np.searchsorted(seen, ranked)
        hashes[order] += equal_before.astype(np.uint64)
        while self._seen and len(self._seen[-1]) <= len(ranked):
            ranked = np.sort(np.concatenate([self._seen.pop(), ranked]), kind="stable")
        self._seen.append(ranked)
        identities: list[int] = hashes.tolist()
        return identities
