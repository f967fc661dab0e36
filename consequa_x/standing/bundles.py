"""The logs as a state keeps them: parsed into fragments, in bundles of those that make one run, or a few.

Runs themselves are not kept, since a later log may change any of them: it may hold the result of a call, the span
that names a conversation, or its next turn. Fragments say by their keys which others they belong with
(logs/fragments.py), so a new one joins its bundle, and the bundle is put together again as in one audit of it all.

    Monday    tool span of trace t1            bundle 1, which makes the run t1
    Tuesday   root span of t1, conversation c  bundle 1, which now makes the run c

Fragments are numbered as they come, and a bundle has the number of its first.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, reduce
from itertools import groupby
from operator import attrgetter, or_
from typing import Any, NamedTuple

import msgspec

from consequa_x.logs import Run
from consequa_x.logs.assembly import Assembly
from consequa_x.logs.formats import installed_formats
from consequa_x.logs.fragments import Fragment
from consequa_x.logs.keys import OFFERED, SHARED, WANTED, Keys
from consequa_x.logs.remarks import Tally
from consequa_x.standing.database import Database

BYTES_PER_BUNDLE = 2_000
"""About so many of the logs, for choosing the number of workers."""
_HELD_BYTES = 2**25

# JSON, and not the pickles that `logs.packing` may fall back on: a team's state is not trusted to hold code.
_encode = msgspec.json.Encoder(enc_hook=attrgetter("raw")).encode
_decode_kept = msgspec.json.Decoder(list[tuple[int, msgspec.Raw]]).decode

Kept = list[tuple[int, bytes]]
"""Fragments as JSON, each after its number."""


class _Arrival(NamedTuple):
    number: int
    text: bytes
    keys: list[tuple[int, int]]
    reading: int | None
    """The number with which its log began, if that log may repeat another."""


class Bundler:
    """Puts fragments into the bundles of a state, and marks those as due. Call it within a transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._number = database.note("fragments", int, 0)
        self._arrivals: list[_Arrival] = []
        self._held = 0
        self._reading: int | None = None

    def begin(self, *, may_repeat: bool) -> None:
        """The next fragments come from another log. Lines that were appended to a known one repeat nothing."""
        self._reading = self._number + 1 if may_repeat else None

    def add(self, fragments: list[Fragment]) -> None:
        for fragment in fragments:
            self._number += 1
            text = _encode(fragment)
            self._arrivals.append(_Arrival(self._number, text, _keys_of(fragment), self._reading))
            self._held += len(text)
        if self._held > _HELD_BYTES:
            self.flush()

    def flush(self) -> None:
        database, arrivals, self._arrivals, self._held = self._database, self._arrivals, [], 0
        groups = self._grouped(arrivals)
        known = dict(stored(database, [bundle for bundles, _ in groups for bundle in bundles]))
        changed: list[tuple[int, bytes]] = []
        heirs: dict[int, int] = {}
        old_keys: list[tuple[int, int, int]] = []
        new_keys: list[tuple[int, int, int]] = []
        for bundles, its in groups:
            parts = {bundle: _kept_in(known[bundle]) for bundle in bundles}
            kept = sorted(each for part in parts.values() for each in part)
            fresh = _add_what_is_new(kept, its)
            if not fresh and len(bundles) == 1:
                continue
            heir = kept[0][0]
            changed.append((heir, _encode([(number, msgspec.Raw(text)) for number, text in kept])))
            heirs |= dict.fromkeys([heir, *bundles], heir)
            keys = {key for arrival in fresh for key in arrival.keys}
            for bundle in bundles:
                its_keys = _keys_in(known[bundle])
                old_keys += [(*key, bundle) for key in its_keys]
                keys |= its_keys
            new_keys += [(*key, heir) for key in keys]
        database.remove("consequa_bundles", "id", heirs.keys() & known.keys())
        database.insert("consequa_bundles", changed, 2)
        replace_keys(database, old_keys, new_keys)
        merged = [(heir, bundle) for bundle, heir in heirs.items() if heir != bundle]
        database.each("UPDATE consequa_due SET heir = ? WHERE heir = ?", merged)
        database.remove("consequa_due", "bundle", heirs.keys() & known.keys())
        database.insert("consequa_due", sorted(heirs.items()), 2)
        database.keep_note("fragments", self._number)

    def _grouped(self, arrivals: list[_Arrival]) -> list[tuple[list[int], list[_Arrival]]]:
        """The arrivals that keys join, with the stored bundles that they join."""
        roles: dict[int, int] = defaultdict(int)
        for arrival in arrivals:
            for key, role in arrival.keys:
                roles[key] |= role
        for lacking in OFFERED, WANTED:  # In this order, since a key that nobody offers may be wanted by every chat.
            unsure = {
                key for key, role in roles.items() if not role & lacking and (lacking == OFFERED or role & OFFERED)
            }
            known = f"SELECT DISTINCT hash FROM consequa_keys WHERE hash IN ? AND role IN ({lacking}, {SHARED})"
            for (key,) in self._database.among(known, unsure):
                roles[key] |= lacking
        joining = {key for key, role in roles.items() if role == SHARED}
        holders = f"SELECT hash, bundle FROM consequa_keys WHERE hash IN ? AND role <= {SHARED}"
        held = list(self._database.among(holders, joining))
        leader: dict[int, int] = {}

        def root(member: int) -> int:
            while (above := leader.get(member, member)) != member:
                leader[member] = leader.get(above, above)
                member = leader[member]
            return member

        first: dict[int, int] = {}
        for key, member in [*held, *((key, each.number) for each in arrivals for key, _ in each.keys)]:
            if key in joining and (other := first.setdefault(key, member)) != member:
                one, two = sorted((root(other), root(member)))
                leader[two] = one
        groups: dict[int, tuple[list[int], list[_Arrival]]] = defaultdict(lambda: ([], []))
        for bundle in {bundle for _, bundle in held}:
            groups[root(bundle)][0].append(bundle)
        for arrival in arrivals:
            groups[root(arrival.number)][1].append(arrival)
        return list(groups.values())


def stored(database: Database, bundles: Iterable[int]) -> list[tuple[int, bytes]]:
    """The fragments of these bundles, in order."""
    return sorted(database.among("SELECT id, fragments FROM consequa_bundles WHERE id IN ?", bundles))


def discard(database: Database, bundles: list[int]) -> None:
    keys = [(*key, bundle) for bundle, fragments in stored(database, bundles) for key in _keys_in(fragments)]
    replace_keys(database, keys, [])
    database.remove("consequa_bundles", "id", bundles)


def replace_keys(database: Database, old: list[tuple[int, int, int]], new: list[tuple[int, int, int]]) -> None:
    """Each is a hash, its role and its bundle."""
    known = set(old)
    database.each("DELETE FROM consequa_keys WHERE hash = ? AND role = ? AND bundle = ?", known.difference(new))
    database.insert("consequa_keys", sorted(each for each in new if each not in known), 3)


def runs_of(fragments: bytes) -> tuple[list[Run], Tally]:
    assembly = Assembly()
    for number, fragment in _decoder()(fragments):
        fragment.add_to(assembly, number)
    return [run for _, run in assembly.runs()], assembly.tally


def _add_what_is_new(kept: Kept, arrivals: list[_Arrival]) -> list[_Arrival]:
    """A log may open by repeating the end of an earlier one, or lie wholly within it."""
    fresh: list[_Arrival] = []
    for reading, group in groupby(arrivals, attrgetter("reading")):
        its = list(group)
        if kept and reading is not None:
            its = its[_repeated([text for number, text in kept if number < reading], [each.text for each in its]) :]
        kept += [(each.number, each.text) for each in its]
        fresh += its
    return fresh


def _repeated(earlier: list[bytes], later: list[bytes]) -> int:
    for start in (start for start, text in enumerate(earlier) if text == later[0]):
        size = min(len(earlier) - start, len(later))
        if earlier[start : start + size] == later[:size]:
            return size
    return 0


def _kept_in(fragments: bytes) -> Kept:
    return [(number, bytes(text)) for number, text in _decode_kept(fragments)]


def _keys_in(fragments: bytes) -> set[tuple[int, int]]:
    return {key for _, fragment in _decoder()(fragments) for key in _keys_of(fragment)}


def _keys_of(fragment: Fragment) -> list[tuple[int, int]]:
    fragment.list_keys(keys := Keys())
    return list(zip(_signed(keys.hashes), keys.roles, strict=True))


def _signed(hashes: Any) -> Iterator[int]:
    return iter(memoryview(hashes).cast("B").cast("q"))


@cache
def _decoder() -> Callable[[bytes], list[tuple[int, Fragment]]]:
    installed_formats()  # Some have fragments of their own.
    kinds: Any = reduce(or_, Fragment.__subclasses__())
    return msgspec.json.Decoder(list[tuple[int, kinds]]).decode
