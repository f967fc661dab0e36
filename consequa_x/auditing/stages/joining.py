"""Deciding where each run and row is judged.

Two actions are joined if they share a hash, or if one row has a hash of each. Runs that are joined, at any remove, are
judged together in the batch of one of them. So a batch finds what one audit of everything would, however it was cut.

    batch 0   run a: refund(A1)                        a and c meet on A1: c moves to batch 0, with the rows of A1
    batch 1   run b: refund(B2)   run c: refund(A1)    b is alone, and may be plain
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from consequa_x.auditing.keys import KeyRange, Numbers
from consequa_x.auditing.stages.job import Job
from consequa_x.support.partition import Partition
from consequa_x.support.spill import Slot


class Route(NamedTuple):
    """What one batch judges."""

    runs: Numbers
    """Their positions, in order."""
    first_actions: Numbers
    """The number of each one's first action."""
    crowded: Numbers
    """The actions that are joined to another."""
    rows: dict[int, tuple[Numbers, Numbers]]
    """By source: the number of each row, and an action that looks for it."""


def join_range(job: Job, number: int) -> None:
    """Index one range of the hashes of all batches."""
    width = 2**64 // len(job.ranges)
    hashes, actions = [np.empty(0, np.uint64)], [np.empty(0, np.int64)]
    for batch in job.batches:
        its_hashes, its_actions = job.spill.get_array(f"keys-{batch}")
        start = np.searchsorted(its_hashes, np.uint64(number * width))
        end = None if number == job.ranges[-1] else np.searchsorted(its_hashes, np.uint64((number + 1) * width))
        hashes.append(np.array(its_hashes[start:end]))
        actions.append(its_actions[start:end].astype(np.int64) + job.first_action[batch])
    known, pairs = KeyRange.of(np.concatenate(hashes), np.concatenate(actions))
    job.spill.put_array(f"index-{number}", np.stack([known.hashes, known.owners.astype(np.uint64)]))
    job.spill.put(f"pairs-{number}", pairs)


def key_ranges(job: Job) -> list[KeyRange]:
    arrays = (job.spill.get_array(f"index-{number}") for number in job.ranges)
    return [KeyRange(hashes, owners.view(np.int64)) for hashes, owners in arrays]


def route(job: Job, sources: int) -> list[Slot]:
    """Where the `Route` of each batch lies."""
    spill = job.spill
    sizes = np.concatenate([np.empty(0, np.int32), *(spill.get(f"sizes-{batch}") for batch in job.batches)])
    first_actions = np.cumsum(sizes, dtype=np.int64) - sizes
    run_of = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    owned = [spill.get(f"owners-{source}") for source in range(sources)]
    pairs = np.concatenate(
        [spill.get(f"pairs-{number}") for number in job.ranges] + [each[1] for each in owned], axis=1
    )
    judged_in = np.repeat(np.arange(len(job.batches), dtype=np.int32), np.diff(job.first_run))
    joined, leaders = _leaders(run_of[pairs])
    judged_in[joined] = judged_in[leaders]
    crowded = np.unique(pairs)
    runs, actions = _split(judged_in, len(job.batches)), _split(judged_in[run_of[crowded]], len(job.batches))
    rows = [_split(judged_in[run_of[owners]], len(job.batches)) for owners, _ in owned]
    routes = (
        Route(
            runs[batch],
            first_actions[runs[batch]],
            crowded[actions[batch]],
            {source: (its[batch], owned[source][0][its[batch]]) for source, its in enumerate(rows)},
        )
        for batch in job.batches
    )
    return spill.put_each("routes", routes)


def _leaders(pairs: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The runs in these pairs, and for each the run that stands for all that it is joined to."""
    runs, ends = np.unique(pairs, return_inverse=True)
    # In a shuffled order, or the first batches would be sent most of the work.
    order = np.random.default_rng(0).permutation(len(runs))
    groups = Partition(len(runs))
    groups.link(np.argsort(order)[ends.reshape(2, -1)])
    return runs[order], runs[order][groups.lowest(np.arange(len(runs)))]


def _split(batch_of: NDArray[np.int32], batches: int) -> list[Numbers]:
    """For each batch, the positions that name it."""
    return np.split(np.argsort(batch_of, kind="stable"), np.cumsum(np.bincount(batch_of, minlength=batches))[:-1])
