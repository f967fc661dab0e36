"""Union-find on arrays: which numbers are linked, at any remove."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[Any]

_LINKS_AT_ONCE = 2**20


class Partition:
    """The numbers below `size` in groups, each known by its lowest. It takes four bytes for each number."""

    def __init__(self, size: int) -> None:
        self._lowest = np.arange(size, dtype="u4")

    def link(self, pairs: Numbers) -> None:
        """Join the groups of the two numbers in each column."""
        for start in range(0, pairs.shape[1], _LINKS_AT_ONCE):
            links = pairs[:, start : start + _LINKS_AT_ONCE]
            while links.size:
                links = self.lowest(links)
                links = links[:, links[0] != links[1]]
                np.minimum.at(self._lowest, links.max(axis=0), links.min(axis=0))

    def lowest(self, numbers: Numbers) -> Numbers:
        """The lowest of each one's group so far. The way there is halved at each step."""
        found: Numbers = self._lowest[numbers]
        while not np.array_equal(further := self._lowest[found], found):
            self._lowest[numbers] = found = further
        return found
