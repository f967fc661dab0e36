"""The actions that hold some text: in an id, a label or their reason, in a call's arguments or answer, or in a record.

Nothing is decoded to find it. A column's bytes are searched whole, each find is placed in its row, and only a
run that holds it is taken apart, to see in which of its actions. Text that only its messages hold finds them all.
"""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from consequa_x.auditing.store import Evidence, StoredEvidence
from consequa_x.frames.actions import ACTIONS
from consequa_x.frames.collection import Collection
from consequa_x.frames.traces import Chunk, JsonLines
from consequa_x.records import Trace
from consequa_x.records.audit_store import opened_part
from consequa_x.records.base import encode
from consequa_x.records.plan import PlannedRun

Mask = NDArray[np.bool_]

_COLUMNS = ["trace_id", "action_id", "uid", "why", "labels"]
_SAMPLE_BYTES, _CASE_BIT = 2**14, 0x20
_MOST_THREADS = 8
_ACTIONS_AT = PlannedRun.__struct_fields__.index("actions")
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


def position_of(collection: Collection, alias: str) -> int | None:
    """That of `A17` in `actions`, if there is such an action."""
    is_alias = alias[:1] in "Aa" and alias[1:].isascii() and alias[1:].isdecimal() and len(alias) < 20
    return int(alias[1:]) - 1 if is_alias and 0 < int(alias[1:]) <= collection.size else None


def search(collection: Collection, text: str) -> Mask:
    """For each action, whether it holds `text`, in any letter case. An alias finds its own action and no other."""
    found = np.zeros(collection.size, bool)
    if (position := position_of(collection, text)) is not None:
        found[position] = True
        return found
    plain, in_json = text.lower(), encode(text.lower()).decode()[1:-1]
    runs = []
    for batch, first_run, first in collection.placed_batches():
        table = batch.table(ACTIONS, [*_COLUMNS, "run"])
        runs.append(table["run"].to_numpy() + first_run)
        its = found[first : first + batch.actions]
        for name in _COLUMNS:
            its |= its.all() or _holds(table[name], plain)
    starts = np.searchsorted(np.concatenate(runs), np.arange(len(collection.traces) + 1))
    chunks, firsts = collection.traces.chunks, collection.traces.starts
    bounds = (starts[first : first + len(chunk) + 1] for chunk, first in zip(chunks, firsts, strict=False))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as threads:  # Unpacking leaves the GIL free.
        list(threads.map(partial(_search_runs, in_json, found), chunks, bounds))
    return found


def _search_runs(text: str, found: Mask, chunk: Chunk, starts: NDArray[np.intp]) -> None:
    """`starts` is where the actions of each run begin in `found`, and where the last one's end."""
    if found[starts[0] : starts[-1]].all():
        return
    columns = _documents(chunk)
    for run in np.flatnonzero(np.logical_or.reduce([_holds(each, text) for each in columns])).tolist():
        start, end = starts[run : run + 2]
        parts = _by_action(chunk, run, columns) if end - start > 1 else ()
        holding = [text in each.decode().lower() for each in parts]
        found[start:end] |= holding if any(holding) else True


def _holds(column: Any, text: str) -> Mask:
    found, first, wanted = np.zeros(len(column), bool), 0, text.encode()
    for part in (column if text.isascii() else pc.utf8_lower(column.cast(pa.large_string()))).chunks:
        _, offsets, data = part.cast(pa.large_binary()).buffers()
        starts = np.frombuffer(offsets, np.int64)[part.offset : part.offset + len(part) + 1]
        places = _places(np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]], wanted) + starts[0]
        rows = np.searchsorted(starts, places, "right") - 1
        found[first + rows[places + len(wanted) <= starts[rows + 1]]] = True
        first += len(part)
    return found


def _places(content: NDArray[np.uint8], wanted: bytes) -> NDArray[np.intp]:
    """Where `wanted` begins. Its rarest byte is looked for first, which is several times as fast as `bytes.find`."""
    room = len(content) - len(wanted) + 1
    if room <= 0:
        return np.zeros(0, np.intp)
    frequency = np.bincount(content[:_SAMPLE_BYTES], minlength=256)
    rarest, *others = sorted(range(len(wanted)), key=lambda at: frequency[wanted[at]])
    places = np.flatnonzero(_is(content[rarest : rarest + room], wanted[rarest]))
    for at in others:
        places = places[_is(content[places + at], wanted[at])]
    return places


def _is(content: NDArray[np.uint8], byte: int) -> Mask:
    """In either letter case."""
    return np.asarray((content | _CASE_BIT if bytes([byte]).islower() else content) == byte)


def _documents(chunk: Chunk) -> list[Any]:
    """Columns of JSON, with a row for each run."""
    if isinstance(chunk, StoredEvidence):
        with opened_part(chunk.path) as file:
            return list(file.read(["plans", "judged"], use_threads=False).columns)
    lists: list[Iterable[bytes]] = [chunk.lines if isinstance(chunk, JsonLines) else map(encode, chunk)]
    if isinstance(chunk, Evidence):
        lists = [chunk.plans, chunk.judged]
    return [pa.chunked_array([pa.array(list(each), pa.large_binary())]) for each in lists]


def _by_action(chunk: Chunk, run: int, columns: list[Any]) -> Iterator[bytes]:
    if not isinstance(chunk, Evidence | StoredEvidence):
        return _parts_of(chunk[run])
    plan, judged = (each[run].as_py() for each in columns)
    pairs = zip(_split(_split(plan)[_ACTIONS_AT]), _split(judged), strict=True)
    return (bytes(action) + bytes(verdicts) for action, verdicts in pairs)


def _parts_of(trace: Trace) -> Iterator[bytes]:
    return (encode(list(trace.records_of(action.action_id))) for action in trace.actions)
