"""The actions that hold some text: in an id, a label or their reason, in a call's arguments or answer, or in a record.

Nothing is decoded to find it. A column's bytes are searched whole, then row by row if they hold the text, and only a
run that holds it is taken apart, to see in which of its actions. Text that only its messages hold finds them all.
"""

from collections.abc import Iterable, Iterator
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
        for name in _COLUMNS:
            found[first : first + batch.actions] |= _holds(table[name], plain)
    starts = np.searchsorted(np.concatenate(runs), np.arange(len(collection.traces) + 1))
    for chunk, first_run in zip(collection.traces.chunks, collection.traces.starts, strict=False):
        columns = _documents(chunk)
        for run in np.flatnonzero(np.logical_or.reduce([_holds(each, in_json) for each in columns])).tolist():
            start, end = starts[first_run + run : first_run + run + 2]
            parts = _by_action(chunk, run, columns) if end - start > 1 else ()
            holding = [in_json in each.decode().lower() for each in parts]
            found[start:end] |= holding if any(holding) else True
    return found


def _holds(column: Any, text: str) -> Mask:
    contents = (each.buffers()[2] for each in column.chunks)
    if text.isascii() and not any(each and text.encode() in _folded(each, text) for each in contents):
        return np.zeros(len(column), bool)
    lowered = (pc.ascii_lower if text.isascii() else pc.utf8_lower)(column.cast(pa.large_string()))
    return np.asarray(pc.match_substring(lowered, text).fill_null(False))


def _folded(content: Any, text: str) -> bytes:
    raw: bytes = content.to_pybytes()
    return raw.lower() if text.islower() else raw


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
