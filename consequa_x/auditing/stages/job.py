"""What every task of one audit is told."""

from bisect import bisect_right
from itertools import accumulate

from consequa_x.auditing.contracts import Contracts
from consequa_x.support.spill import Spill

KEYS_PER_RANGE = 2_000_000


class Job:
    def __init__(self, contracts: Contracts, spill: Spill, runs: list[int], actions: list[int], keys: int) -> None:
        self.contracts, self.spill = contracts, spill
        self.batches = range(len(runs))
        self.first_run = list(accumulate(runs, initial=0))
        """The position of each batch's first run, and at the end their number."""
        self.first_action = list(accumulate(actions, initial=0))
        self.ranges = range(keys // KEYS_PER_RANGE + 1)
        """Hashes are joined a range at a time."""

    def batch_of(self, position: int) -> int:
        return bisect_right(self.first_run, position) - 1
