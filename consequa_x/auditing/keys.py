"""Finding which actions and rows may bear on each other, by hashes that every worker computes alike.

An action is looked up by each set of values that can find its record: its `where`, and its links. A row is hashed along
the same columns. Values are first made coarse, so that all spellings of one value have one hash:

    where {order: "ORD-7", day: "2026-01-05T00:00"}   ("ord7", "202615")
    row   {order: "ord 007", day: "2026-01-05"}       the same

A hash that is equal by chance, or by coarseness, only brings a row along in vain. The rules compare the values.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, tzinfo
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from consequa_x.records import Payload
from consequa_x.verification.values import dig, loose_key, without_spelling

Hashes = NDArray[np.uint64]
Numbers = NDArray[np.int64]
Paths = tuple[tuple[str, ...], ...]
"""The columns of a lookup, each with the way into its JSON."""

NOBODY = -1

_MIX = np.uint64(0x9E3779B97F4A7C15)
_WORDS: dict[Any, str] = {None: "-", loose_key(False): "0", loose_key(True): "1"}
_TRUTHS = {"false": "0", "true": "1"}
_SHORTEST_UUID = 32


def hashes_of(texts: Iterable[str], size: int = -1) -> Hashes:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64, size)


class TextSet:
    """Millions of texts, in eight bytes each."""

    def __init__(self, hashes: Iterable[Hashes]) -> None:
        self._hashes = np.sort(np.concatenate([np.zeros(1, np.uint64), *hashes]))

    def has(self, texts: list[str]) -> NDArray[np.bool_]:
        hashes = hashes_of(texts)
        return np.asarray(self._hashes[np.searchsorted(self._hashes, hashes, "right") - 1] == hashes)


class Hasher(NamedTuple):
    """For one source."""

    source: str
    zone: tzinfo | None

    def of_lookups(self, names: tuple[str, ...], columns: Sequence[Sequence[Any]], size: int) -> Iterator["Hashed"]:
        """Lookups of the same columns, by the paths that they turn out to have."""
        if not any(issubclass(kind, dict | list) for column in columns for kind in set(map(type, column))):
            paths: Paths = tuple((name,) for name in names)
            yield Hashed(paths, np.arange(size), self._along(paths, columns, size))
            return
        by_paths: dict[Paths, dict[int, list[Any]]] = defaultdict(dict)
        for position, values in enumerate(zip(*columns, strict=True)):
            # A list has no one value to go by, so the other columns must do.
            flat = {
                path: leaf for path, leaf in leaves(dict(zip(names, values, strict=True))) if not isinstance(leaf, list)
            }
            by_paths[tuple(flat)][position] = list(flat.values())
        for paths, its in by_paths.items():
            yield Hashed(
                paths, np.array(list(its)), self._along(paths, list(zip(*its.values(), strict=True)), len(its))
            )

    def of_rows(self, paths: Paths, column: Callable[[str], Sequence[Any]], size: int) -> Hashes:
        return self._along(paths, [cells_at(column, path) for path in paths], size)

    def _along(self, paths: Paths, columns: Sequence[Sequence[Any]], size: int) -> Hashes:
        total = np.full(size, xxh3_64_intdigest(self.source.encode()), np.uint64)
        # A sum, since two tools may name the same columns in another order.
        for path, cells in zip(paths, columns, strict=True):
            mixed = (hashes_of(self._coarse(cells), size) ^ np.uint64(xxh3_64_intdigest(str(path).encode()))) * _MIX
            total += mixed ^ (mixed >> np.uint64(29))
        return total

    def _coarse(self, cells: Sequence[Any]) -> Iterable[str]:
        kinds = set(map(type, cells))
        if kinds == {int} and min(cells) >= 0:
            return map(str, cells)
        texts = [cell or "" for cell in cells] if kinds <= {str, type(None)} else []
        # Those that sort after the digits are no number or time, and whole numbers have no other spelling.
        are_simple = min(filter(None, texts), default=":") >= ":" or "".join(texts).isdecimal()
        if not (texts and are_simple and max(map(len, texts)) < _SHORTEST_UUID):
            texts = list(map(self._as_text, cells))
        texts = without_spelling(texts)
        return map(_TRUTHS.get, texts, texts)

    def _as_text(self, value: Any) -> str:
        key = loose_key(value)
        if isinstance(key, datetime) and key.tzinfo and 1 < key.year < 9999:
            key = loose_key(key.astimezone(self.zone or UTC).replace(tzinfo=None).isoformat())
        return _WORDS.get(key) or str(int(key) if type(key) is float and key.is_integer() else key)


class Hashed(NamedTuple):
    paths: Paths
    positions: Numbers
    """Which of the lookups these are."""
    hashes: Hashes


class KeyRange(NamedTuple):
    """Distinct hashes in order, each with the first action that has it."""

    hashes: Hashes
    owners: Numbers

    @classmethod
    def of(cls, hashes: Hashes, actions: Numbers) -> tuple["KeyRange", Numbers]:
        """Also the pairs of actions that share a hash, as two rows."""
        order = np.argsort(hashes)
        hashes, actions = hashes[order], actions[order]
        is_first = np.ones(len(hashes), bool)
        is_first[1:] = hashes[1:] != hashes[:-1]
        starts = np.flatnonzero(is_first)
        owners = np.minimum.reduceat(actions, starts) if len(starts) else actions
        firsts = owners[np.cumsum(is_first) - 1]
        return cls(hashes[starts], owners), np.stack([firsts[firsts != actions], actions[firsts != actions]])


class KeyIndex(NamedTuple):
    """Who looks for which rows of one source."""

    hasher: Hasher
    paths: Sequence[Paths]
    ranges: Sequence[KeyRange]

    @classmethod
    def of(cls, hasher: Hasher, lookups: dict[tuple[str, ...], list[tuple[Any, ...]]]) -> "KeyIndex":
        """For lookups that fit in memory. No columns means every row."""
        found = [
            hashed
            for names, values in lookups.items()
            if values or not names
            for hashed in hasher.of_lookups(names, list(zip(*values, strict=True)), len(values) or 1)
        ]
        ranges = [KeyRange.of(each.hashes, each.positions)[0] for each in found]
        return cls(hasher, list({each.paths: None for each in found}), ranges)

    def owners(self, column: Callable[[str], Sequence[Any]], size: int) -> Numbers:
        """For each set of paths and each row, an action that looks for it, or `NOBODY`."""
        owners = np.full((len(self.paths), size), NOBODY)
        for its, paths in zip(owners, self.paths, strict=True):
            hashes = self.hasher.of_rows(paths, column, size)
            order = np.argsort(hashes)  # A search in order stays in the processor's cache.
            hashes = hashes[order]
            for known, known_owners in self.ranges:
                if len(known):
                    inside = slice(np.searchsorted(hashes, known[0]), np.searchsorted(hashes, known[-1], "right"))
                    at = np.searchsorted(known, hashes[inside])
                    found = known[at] == hashes[inside]
                    its[order[inside][found]] = known_owners[at[found]]
        return owners


def leaves(values: Payload, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The values in nested objects, each after the way to it."""
    for name, value in values.items():
        yield from leaves(value, (*path, name)) if isinstance(value, dict) else [((*path, name), value)]


def cells_at(column: Callable[[str], Sequence[Any]], path: tuple[str, ...]) -> Sequence[Any]:
    cells = column(path[0])
    return [dig(cell, path[1:]) for cell in cells] if len(path) > 1 else cells
