"""Reading logs of any size as batches of whole runs, in parallel and out of core.

1. Parse. Each split of the logs becomes parts: fragments on disk, with the keys that may join them to others.
2. Link. From the keys alone, find the groups of fragments that lie in more than one part.
3. Join. Move each such group to one worker, which assembles its runs and sends them to the parts where they began.
4. Finish. A part's batch is the runs of the fragments that stayed, with those that were sent to it.

With a letter for each run and a digit for each of its fragments:

    parts      a1 b1 b2 c1  |  d1 a2 e1  |  e2
    moved      a1 a2 e1 e2
    batches    a b c        |  d e       |  (empty)

The caller holds a few numbers for each part, and never a fragment or a run.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import accumulate
from operator import attrgetter
from typing import TypeVar

from consequa_x.logs import stages
from consequa_x.logs.carry import Carry, Passage, Relay
from consequa_x.logs.files import find_logs
from consequa_x.logs.reading import conclude, pass_on
from consequa_x.logs.records import no_log
from consequa_x.logs.remarks import Tally
from consequa_x.logs.run import Run
from consequa_x.logs.shuffle import Post
from consequa_x.logs.source import LogFiles, Split, text_size
from consequa_x.logs.stages import Part, Placed
from consequa_x.support.files import StrPath
from consequa_x.support.parallel import Executor
from consequa_x.support.spill import Spill

T = TypeVar("T")

SPLIT_BYTES = 2**23
_SPLITS_TO_A_PARTITION = 32
"""Their keys are sorted in one worker's memory."""
_MOST_PARTS_TO_A_SENDER = 12
"""Every sender may have a share for every receiver, so senders are few."""
_ENOUGH_SENDERS = 32


def size_of(paths: Iterable[StrPath]) -> int:
    """About how many bytes of JSON these files and folders hold, once unpacked."""
    return sum(map(text_size, find_logs(paths)))


def map_runs(
    consume: Callable[[int, Iterable[Run]], T],
    paths: Iterable[StrPath],
    log_format: str | None,
    executor: Executor,
    spill: Spill,
    warn: Callable[[str], None],
) -> Iterator[T]:
    """Yield `consume(number, runs)`, called in the workers, for the batches 0, 1, 2... A batch may be empty.

    `consume` must take every run. Each is made as it is taken, and is best let go of soon.

    End to end, the batches are the runs of `read_runs`, with its warnings and errors.
    """
    source = LogFiles(paths, log_format)
    splits = list(source.splits(SPLIT_BYTES))
    if sum(split.size for split in splits) <= SPLIT_BYTES:
        [(only, remarks)] = executor.map(partial(stages.read_alone, consume), [source.whole()])
        if only.runs:
            yield only.result
        conclude(source.name, only.runs > 0, only.tally, remarks, warn)
        return
    job = _Job(executor, spill, splits)
    relay = Relay(partial(no_log, log_format))
    parts = job.parse(relay)
    runs = 0
    if parts:
        placed, joined = job.join(parts)
        tasks = _Counted(((number, part, joined.slots_for(number)) for number, part in enumerate(placed)), len(placed))
        batches = executor.map(partial(stages.finish, spill, consume), tasks, "Reading runs")
        for part, batch in zip(placed, batches, strict=True):
            spill.discard([part.name])
            runs += batch.runs
            job.tally.add(batch.tally)
            yield batch.result
        spill.discard([*joined.names, job.name("buckets")])
    conclude(source.name, runs > 0, job.tally, relay.remarks, warn)


class _Job:
    """The caller's side of the stages before the last."""

    def __init__(self, executor: Executor, spill: Spill, splits: list[Split]) -> None:
        self.tally = Tally()
        self._executor, self._spill, self._splits = executor, spill, splits
        self._partitions = 1 + sum(split.size for split in splits) // (_SPLITS_TO_A_PARTITION * SPLIT_BYTES)
        self._prefix = f"logs-{os.urandom(4).hex()}"

    def name(self, *words: object) -> str:
        return "-".join(map(str, (self._prefix, *words)))

    def parse(self, relay: Relay) -> list[Part]:
        """The parts, in the order of their runs. A split is read until it has been read on a guess that stands."""
        splits, spill = self._splits, self._spill
        # Twice the size, since bytes and steps both count, and a split should be one part.
        parse = partial(stages.parse, spill, 2 * SPLIT_BYTES, self._partitions)
        passages: dict[int, list[Passage]] = {}
        parts: dict[int, list[Part]] = {}
        guesses = dict.fromkeys(range(len(splits)), Carry(position=None))
        settled = 0
        while guesses:
            spill.discard(name for n in guesses for part in parts.get(n, ()) for name in (part.name, part.keys.name))
            tasks = [(self.name(n), splits[n], carry) for n, carry in guesses.items()]
            for number, result in zip(guesses, self._executor.map(parse, tasks, "Parsing logs"), strict=True):
                passages[number], parts[number] = result
                while settled in passages and passages[settled][0].stands(relay.carry):
                    pass_on(relay, splits[settled].pieces, passages.pop(settled))
                    settled += 1
            guesses, carry = {}, relay.carry
            for number in range(settled, len(splits)):
                if not passages[number][0].stands(carry):
                    guesses[number] = carry
                carry = Carry() if splits[number].pieces[0].is_last else passages[number][0].after(carry)
            for number in guesses:
                del passages[number]
        return sorted((part for some in parts.values() for part in some), key=attrgetter("section"))

    def join(self, parts: list[Part]) -> tuple[list[Placed], Post]:
        """Assemble the runs that lie in several parts, and send them home."""
        run, spill = self._executor.map, self._spill
        bounds = [0, *accumulate(part.size for part in parts)]
        keys, moved, joined = Post(), Post(), Post()
        for part in parts:
            keys.add(part.keys)
        partitions = _Counted(
            ((self.name("links", n), keys.slots_for(n)) for n in range(self._partitions)), self._partitions
        )
        links = list(run(partial(stages.link, spill, bounds), partitions, "Linking runs"))
        [(buckets, slots)] = run(partial(stages.group, spill, bounds, self.name("buckets")), [links])
        spill.discard([*keys.names, *links])
        placed = [Placed(part.name, first, *slot) for part, first, slot in zip(parts, bounds, slots, strict=False)]
        senders = [(self.name("moved", n), some) for n, some in enumerate(_shared_out([p for p in placed if p.moves]))]
        for sent in run(partial(stages.move, spill), senders, "Moving parts of runs"):
            moved.add(sent)
        shares = _shared_out(list(range(buckets)))
        joiners = ((self.name("joined", n), list(map(moved.slots_for, some))) for n, some in enumerate(shares))
        for sent, tally in run(partial(stages.join, spill, bounds), _Counted(joiners, len(shares)), "Joining runs"):
            joined.add(sent)
            self.tally.add(tally)
        spill.discard(moved.names)
        return placed, joined


def _shared_out(items: list[T]) -> list[list[T]]:
    size = min(1 + len(items) // _ENOUGH_SENDERS, _MOST_PARTS_TO_A_SENDER)
    return [items[start : start + size] for start in range(0, len(items), size)]


class _Counted(Iterable[T]):
    """Tasks that are made as they are needed, with their number for the progress bar."""

    def __init__(self, tasks: Iterator[T], count: int) -> None:
        self._tasks, self._count = tasks, count

    def __iter__(self) -> Iterator[T]:
        return self._tasks

    def __len__(self) -> int:
        return self._count
