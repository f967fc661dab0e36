"""Sharing out interchangeable records among the actions that could each have made them.

This is bipartite matching in which every action accepts one span of time. Actions are served in
order of priority; a later one may move an earlier one to another record, but never leaves it without.
"""

import math
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, islice
from operator import attrgetter

from consequa_x.verification.demand import Demand
from consequa_x.verification.row_index import FEW
from consequa_x.verification.rows import Row

_time = attrgetter("latest")
_NAMED_IN_A_TIE = 3


class Pool:
    """Equal records that no link ties to an action, in order of time."""

    def __init__(self, rows: list[Row], callers: list[Demand]) -> None:
        """`callers` are the actions whose calls may have gone through."""
        self.holder: dict[Row, Demand] = {}
        self.contested: dict[Demand, list[Row]] = {}
        """The actions in a tie that left too few records, each with some of those records."""
        self._free = rows
        self._movable: list[Row] = []
        self._rank_of: dict[Demand, int] = {}
        self._tied: dict[int, list[Row]] = defaultdict(list)
        """By rank: the records that an action of that rank could have, if another of that rank went without."""
        self._coarsest = max((row.latest - (row.committed or 0) for row in rows), default=0)
        self._rows, self._callers = set(rows), callers
        self._reach: list[tuple[float, float]] | None = None
        """The start of each caller's window, in order, with the latest end of any window up to it."""

    def serve(self, demand: Demand, rank: int) -> bool:
        """Find one more record for `demand`, by a breadth-first search over who could make room."""
        self._rank_of[demand] = rank
        makes_room_for: dict[Demand, tuple[Demand, Row] | None] = {demand: None}
        searched: list[Row] = []
        queue = [demand]
        for seeker in queue:
            if self.take_free(seeker):
                while step := makes_room_for[seeker]:
                    seeker, row = step
                    self.holder[row] = seeker
                for row in searched:
                    insort(self._movable, row, key=_time)
                return True
            for row in self._withdraw_movable(seeker):
                searched.append(row)
                if (holder := self.holder[row]) not in makes_room_for:
                    makes_room_for[holder] = seeker, row
                    queue.append(holder)
        # No later search can free these records either, so leaving them out keeps the total work linear.
        self._note_tie(demand, rank, searched)
        return False

    def take_free(self, demand: Demand) -> bool:
        """Give `demand` the earliest free record that can serve it, preferring one that names nobody else."""
        chosen = None
        for position in islice(self._usable(self._free, demand), FEW):
            if not demand.is_foreign(self._free[position]):
                chosen = position
                break
            chosen = position if chosen is None else chosen
        if chosen is None:
            return False
        row = self._free.pop(chosen)
        self.holder[row] = demand
        insort(self._movable, row, key=_time)
        return True

    def spare_for(self, demand: Demand) -> list[Row]:
        """Enough of the records that nobody needed to show whether `demand` has too many before its horizon."""
        earliest, latest = demand.window
        span = self._span(self._free, earliest, max(latest, demand.horizon_ms))
        return [self._free[position] for position in span[: demand.needed + FEW]]

    def is_in_time_for_some(self, row: Row) -> bool:
        """Is this one of the pool's records, committed within the window of a call that may have gone through?"""
        if self._reach is None:
            windows = sorted(demand.window for demand in self._callers)
            self._reach = list(accumulate(windows, lambda before, window: (window[0], max(before[1], window[1]))))
        begun = bisect_right(self._reach, (row.latest, math.inf))
        return row in self._rows and begun > 0 and (row.committed or 0) <= self._reach[begun - 1][1]

    def _withdraw_movable(self, demand: Demand) -> list[Row]:
        span = self._span(self._movable, *demand.window)
        usable: list[Row] = []
        others: list[Row] = []
        for row in self._movable[span.start : span.stop]:
            (usable if demand.can_use(row) else others).append(row)
        self._movable[span.start : span.stop] = others
        return usable

    def _note_tie(self, demand: Demand, rank: int, searched: list[Row]) -> None:
        tied, blocked, its_own = self._tied[rank], [], []
        for row in searched:
            holder = self.holder[row]
            if holder is demand:
                its_own.append(row)
            elif self._rank_of.get(holder) == rank:
                self.contested.setdefault(holder, []).append(row)
                insort(tied, row, key=_time)
            else:
                blocked.append(row)
        self._spread_tie(blocked, rank)
        if rows := self._tied_for(demand, rank):
            self.contested.setdefault(demand, []).extend(rows)
        for row in its_own:  # It is short even with these, but the next action may have had an equal right to them.
            insort(tied, row, key=_time)
        self._spread_tie(blocked, rank)

    def _spread_tie(self, blocked: list[Row], rank: int) -> None:
        """A surer action would give up its record if it could move to one that is in the tie."""
        while self._tied[rank] and (freed := {row: None for row in blocked if self._tied_for(self.holder[row], rank)}):
            for row in freed:
                insort(self._tied[rank], row, key=_time)
            blocked[:] = [row for row in blocked if row not in freed]

    def _tied_for(self, demand: Demand, rank: int) -> list[Row]:
        tied = self._tied[rank]
        return [tied[position] for position in islice(self._usable(tied, demand), _NAMED_IN_A_TIE)]

    def _usable(self, rows: list[Row], demand: Demand) -> Iterator[int]:
        return (position for position in self._span(rows, *demand.window) if demand.can_use(rows[position]))

    def _span(self, rows: list[Row], earliest: float, latest: float) -> range:
        return range(bisect_left(rows, earliest, key=_time), bisect_right(rows, latest + self._coarsest, key=_time))
