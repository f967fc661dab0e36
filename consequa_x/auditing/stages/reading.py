"""Reading one source for the rows that some action looks for."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from consequa_x.auditing.keys import NOBODY, Hasher, Hashes, KeyIndex, Numbers, Paths
from consequa_x.auditing.reads import SourceRead, source_read, span_of
from consequa_x.auditing.sanity_checks import Success, check_sample
from consequa_x.auditing.second_look.doubts import seems_cut
from consequa_x.auditing.sources import InMemorySource, Selection
from consequa_x.auditing.sources.clock import zone_of
from consequa_x.auditing.sources.reader import SourceReader
from consequa_x.auditing.stages.job import Job
from consequa_x.auditing.stages.joining import key_ranges
from consequa_x.auditing.unexplained import Watch
from consequa_x.records import Payload
from consequa_x.records.base import encode_each
from consequa_x.support.collector import collector_paused
from consequa_x.support.spill import Slot, Spill
from consequa_x.verification.layout import BEFORE, CREATED, ID, IS_GONE, REMOVED, UPDATED, VERSIONS

ROWS_PER_CHUNK = 50_000
MOST_LOOKUPS_SENT = 500_000
"""With more than this, a database sends all its rows, and the hashes choose among them."""

_SAMPLE_ROWS = 5_000


class Request(NamedTuple):
    """What the plans ask of one source."""

    number: int
    source: str
    runs_ms: tuple[int, int] | None
    unsearched_ms: int
    key_paths: list[Paths]
    lookups: int
    values: list[tuple[Slot, Slot]]
    samples: dict[tuple[str, int], dict[int, Success]]
    call_named: set[str]
    vague: list[tuple[str, Payload]]
    run_ids: list[Hashes] | None


def reader_for(job: Job, request: Request, given: "InMemorySource | None" = None) -> SourceReader:
    spec, writes = job.contracts.sources[request.source], job.contracts.writes_to(request.source)
    whole = span_of(spec, writes, request.runs_ms)
    selection = Selection(
        columns={column: place for write in writes for column, place in write.columns.items()},
        call_named=request.call_named,
        lists=frozenset(column for write in writes for column in write.lists),
        span_ms=whole and (max(whole[0], request.unsearched_ms), whole[1]),
        began_ms=whole and whole[0],
        expected=_Logged(job.spill, request.values, [values for write in writes for values in write.undone_when]),
    )
    return SourceReader(spec, selection, given)


@collector_paused()
def read_source(job: Job, request: Request, reader: SourceReader | None = None) -> SourceRead:
    """Spill the rows that have an owner, in chunks, and the changes that nobody looks for."""
    reader = reader or reader_for(job, request)
    spec, selection, spill = reader.spec, reader.selection, job.spill
    index = selection.index = KeyIndex(Hasher(spec.name, zone_of(spec)), request.key_paths, key_ranges(job))
    selection.lookups = _lookups(spill, request) if request.lookups <= MOST_LOOKUPS_SENT else {(): []}
    sampled = np.array([action for successes in request.samples.values() for action in successes], np.int64)
    owners, pairs = [np.empty(0, np.int64)], [np.empty((2, 0), np.int64)]
    sample: list[Payload] = []
    unexplained: list[Payload] = []
    chunk: list[bytes] = []
    gone: set[str] = set()
    chunks = newest_ms = 0
    for records in reader.records():
        its_owners, its_pairs = _owners(index, records)
        is_owned = its_owners != NOBODY
        owners.append(its_owners[is_owned])
        pairs.append(its_pairs)
        chunk += encode_each(list(compress(records, is_owned.tolist())))
        while len(chunk) >= ROWS_PER_CHUNK:
            spill.put_blobs(f"rows-{request.number}-{chunks}", chunk[:ROWS_PER_CHUNK])
            chunk, chunks = chunk[ROWS_PER_CHUNK:], chunks + 1
        unowned = (records[row] for row in np.flatnonzero(~is_owned).tolist())
        unexplained += Watch(spec.own_actors, spec.only_writer, selection.span_ms).changes(unowned)
        if spec.before is not None:
            gone.update(record.get(ID, "") for record in compress(records, is_owned) if IS_GONE in record)
        sample += [records[row] for row in np.flatnonzero(np.isin(its_owners, sampled))[: _SAMPLE_ROWS - len(sample)]]
        if reader.traits.as_of_ms is None:
            stamps = (record.get(name) for record in records for name in (CREATED, UPDATED, REMOVED))
            newest_ms = max([newest_ms, *(stamp for stamp in stamps if type(stamp) is int)])
    spill.put_blobs(f"rows-{request.number}-{chunks}", chunk)
    spill.put(f"owners-{request.number}", (np.concatenate(owners), np.concatenate(pairs, axis=1)))
    spill.put(f"unowned-{request.number}", unexplained)
    selection.lookups, selection.index = {}, None
    read = source_read(spec, job.contracts.writes_to(spec.name), reader.traits, selection.span_ms, newest_ms)
    if seems_cut(reader, gone):
        read.layout = replace(read.layout, seems_cut=True)
    for (tool, number), successes in request.samples.items():
        if successes:
            check_sample(spec, read.layout, job.contracts.tools[tool].writes[number], list(successes.values()), sample)
    return read


def _lookups(spill: Spill, request: Request) -> dict[tuple[str, ...], list[tuple[Any, ...]]]:
    lookups: dict[tuple[str, ...], list[tuple[Any, ...]]] = {}
    for slot, _ in request.values:
        for names, columns in spill.get_at(slot):
            lookups.setdefault(names, []).extend(zip(*columns, strict=True))
    return lookups


def _owners(index: KeyIndex, records: list[Payload]) -> tuple[Numbers, Numbers]:
    """An action that looks for each record, as it is or as it was; and the pairs of actions that meet on one."""
    versions = [records]
    if any(record.get(BEFORE) for record in records):
        versions.append([record | record.get(BEFORE, {}) for record in records])
    forms, of_record = list(chain(*versions)), np.tile(np.arange(len(records)), len(versions))
    if earlier := [(row, each | version) for row, each in enumerate(records) for version in each.get(VERSIONS, ())]:
        forms, of_record = forms + [form for _, form in earlier], np.append(of_record, [row for row, _ in earlier])
    found = index.owners(partial(_column, forms), len(forms))
    owners = np.full(len(records), NOBODY)
    np.maximum.at(owners, of_record, found.max(axis=0, initial=NOBODY))
    way, form = np.nonzero((found != NOBODY) & (found != owners[of_record]))
    return owners, np.stack([owners[of_record[form]], found[way, form]])


def _column(records: list[Payload], name: str) -> list[Any]:
    return [record.get(name) for record in records]


class _Logged(Mapping[str, Sequence[Any]]):
    """The values that calls give for each column. Few columns ever need them, so each is loaded when one does."""

    def __init__(self, spill: Spill, slots: list[tuple[Slot, Slot]], literals: list[Payload]) -> None:
        self._spill, self._slots, self._literals = spill, slots, literals
        self._loaded: dict[str, list[Any]] = {}

    def __getitem__(self, name: str) -> Sequence[Any]:
        if name not in self._loaded:
            values = self._loaded[name] = [each[name] for each in self._literals if name in each]
            for lookups, expected in self._slots:
                looked_up = (
                    pair for names, columns in self._spill.get_at(lookups) for pair in zip(names, columns, strict=True)
                )
                for column, cells in (*looked_up, *self._spill.get_at(expected)):
                    values += cells if column == name else ()
        return self._loaded[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaded)

    def __len__(self) -> int:
        return len(self._loaded)
