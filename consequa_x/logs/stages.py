"""The tasks that workers run for `map_runs`. Each may be run twice, so none changes what it reads."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from heapq import merge
from itertools import count, cycle, pairwise
from math import ceil
from operator import itemgetter
from typing import Generic, NamedTuple, TypeVar

from consequa_x.logs.assembly import Assembly
from consequa_x.logs.carry import Carry, Passage
from consequa_x.logs.fragments import Fragment, RecordedRun
from consequa_x.logs.keys import Keys
from consequa_x.logs.log import Log
from consequa_x.logs.packing import packed, unpacked
from consequa_x.logs.reading import assembled
from consequa_x.logs.remarks import Remarks, Tally
from consequa_x.logs.run import Run
from consequa_x.logs.shuffle import Sent, send
from consequa_x.logs.source import LogFiles, Split
from consequa_x.support.collector import collector_paused
from consequa_x.support.spill import Slot, Spill

T = TypeVar("T")

Numbered = list[tuple[int, bytes]]
"""Packed fragments or runs, each after its number."""

_WINDOW_BYTES = 2**16
"""Fragments are packed while they are still in the processor's cache."""
_place = itemgetter(0)


class Part(NamedTuple):
    """Fragments of one section that were spilled together. The runs that they begin are one batch."""

    name: str
    section: int
    size: int
    keys: Sent


class Placed(NamedTuple):
    """A part, once all are known."""

    name: str
    first: int
    """The number of its first fragment."""
    buckets: Slot
    """Where each of its fragments moves to, and where those that stay can be cut."""
    moves: bool


class Consumed(NamedTuple, Generic[T]):
    result: T
    runs: int
    tally: Tally


@collector_paused()
def read_alone(consume: Callable[[int, Iterable[Run]], T], split: Split) -> tuple[Consumed[T], Remarks]:
    """Everything at once, for logs that are one split."""
    assembly, remarks = assembled(split)
    runs = [run for _, run in assembly.runs()]
    return Consumed(consume(0, runs), len(runs), assembly.tally), remarks


def parse(spill: Spill, size: int, partitions: int, task: tuple[str, Split, Carry]) -> tuple[list[Passage], list[Part]]:
    """Spill the fragments of a split, and their keys, in parts that stand for about `size` bytes."""
    name, split, carry = task
    window = min(size, _WINDOW_BYTES)
    writer = _PartWriter(spill, name, partitions, size // window)
    log = Log(writer.take, window)
    with collector_paused():
        passages = list(LogFiles.read(split, carry, log))
        log.flush()
        writer.flush()
    return passages, writer.parts


class _PartWriter:
    def __init__(self, spill: Spill, name: str, partitions: int, windows_to_a_part: int) -> None:
        self.parts: list[Part] = []
        self._spill, self._name, self._partitions = spill, name, partitions
        self._ends_a_part = cycle([False] * (windows_to_a_part - 1) + [True])
        self._sections: dict[int, tuple[list[bytes], Keys, list[int]]] = defaultdict(lambda: ([], Keys(), []))

    def take(self, fragments: list[Fragment]) -> None:
        for fragment in fragments:
            data, keys, ends = self._sections[fragment.section]
            data.append(packed(fragment))
            fragment.list_keys(keys)
            ends.append(len(keys.roles))
        if next(self._ends_a_part):
            self.flush()

    def flush(self) -> None:
        from consequa_x.logs.links import partitioned

        for section in sorted(self._sections):
            (data, keys, ends), part = self._sections.pop(section), f"{self._name}-{len(self.parts)}"
            self._spill.put(part, data)
            sent = send(self._spill, f"{part}-keys", partitioned(keys, ends, self._partitions))
            self.parts.append(Part(part, section, len(data), sent))


def link(spill: Spill, bounds: list[int], task: tuple[str, list[Slot]]) -> str:
    """Spill the links that one partition of the keys makes. Every part has a share in it."""
    from consequa_x.logs.links import links_in

    name, slots = task
    spill.put(name, links_in(zip(bounds, map(spill.get_at, slots), strict=False)))
    return name


def group(spill: Spill, bounds: list[int], name: str, links: list[str]) -> tuple[int, list[tuple[Slot, bool]]]:
    """Share out the groups that lie in several parts among buckets, each about as large as a part."""
    from consequa_x.logs.links import Groups

    groups = Groups(map(spill.get, links), bounds)
    moving = groups.moving()
    buckets = ceil(sum(moving))
    slots = spill.put_each(name, groups.buckets(buckets))
    return buckets, list(zip(slots, map(bool, moving), strict=True))


def move(spill: Spill, task: tuple[str, list[Placed]]) -> Sent:
    """Send the fragments that move to their buckets."""
    name, parts = task
    shares: dict[int, Numbered] = defaultdict(list)
    with collector_paused():
        for part in parts:
            buckets, _ = spill.get_at(part.buckets)
            for bucket, fragment in zip(buckets, enumerate(spill.get(part.name), part.first), strict=True):
                if bucket >= 0:
                    shares[bucket].append(fragment)
        return send(spill, name, shares)


def join(spill: Spill, bounds: list[int], task: tuple[str, list[list[Slot]]]) -> tuple[Sent, Tally]:
    """Assemble some buckets, and send each run to the part in which it began."""
    name, buckets = task
    shares: dict[int, Numbered] = defaultdict(list)
    tally = Tally()
    with collector_paused():
        for slots in buckets:
            assembly = _assembly_of(fragment for slot in slots for fragment in spill.get_at(slot))
            for at, run in assembly.runs():
                shares[bisect_right(bounds, at) - 1].append((at, packed(RecordedRun(run))))
            tally.add(assembly.tally)
        return send(spill, name, shares), tally


@collector_paused()
def finish(
    spill: Spill, consume: Callable[[int, Iterable[Run]], T], task: tuple[int, Placed, list[Slot]]
) -> Consumed[T]:
    """Assemble what stayed in a part, put the runs that were sent to it in their places, and hand them over."""
    number, part, slots = task
    fragments, (buckets, cuts) = spill.get(part.name), spill.get_at(part.buckets)
    tally = Tally()

    def stayed() -> Iterator[tuple[int, Run]]:
        for start, end in pairwise([*cuts, len(fragments)]):
            assembly = _assembly_of((part.first + at, fragments[at]) for at in range(start, end) if buckets[at] < 0)
            yield from sorted(assembly.runs(), key=_place)
            tally.add(assembly.tally)

    sent = sorted((each for slot in slots for each in spill.get_at(slot)), key=_place)
    placed = merge(stayed(), ((at, unpacked(data).run) for at, data in sent), key=_place) if sent else stayed()
    taken = count()
    result = consume(number, (run for (_, run), _ in zip(placed, taken, strict=False)))
    return Consumed(result, next(taken), tally)


def _assembly_of(fragments: Iterable[tuple[int, bytes]]) -> Assembly:
    assembly = Assembly()
    for at, data in fragments:
        unpacked(data).add_to(assembly, at)
    return assembly
