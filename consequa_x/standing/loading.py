"""A state as an audit's result, for frames, reports and notebooks."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from consequa_x.auditing.notes import AuditNotes
from consequa_x.auditing.reads import Setting
from consequa_x.auditing.stages.running import Verdicts
from consequa_x.explanation.summary import Summary
from consequa_x.frames.audited import write_batch
from consequa_x.frames.batch import Batch
from consequa_x.frames.traces import Traces
from consequa_x.records import Payload
from consequa_x.results.workplace import ScratchFolder, Workplace, workplace
from consequa_x.standing.bundles import BYTES_PER_BUNDLE, runs_of, stored
from consequa_x.standing.database import Database, opened
from consequa_x.standing.findings import findings_in
from consequa_x.standing.keeping import setting_of
from consequa_x.standing.rounds import BUNDLES_PER_BATCH
from consequa_x.standing.unexplained import stored_changes
from consequa_x.standing.verdicts import decode_kept
from consequa_x.support.files import StrPath
from consequa_x.support.spill import Spill
from consequa_x.transcripts import Transcripts, keeping
from consequa_x.verification.layout import ID

_Task = tuple[int, Setting, list[bytes], list[bytes]]
"""The number and the setting of a batch, with the verdicts and the fragments of its bundles."""


class Contents(NamedTuple):
    """What makes a result."""

    traces: Traces
    notes: AuditNotes
    batches: list[Batch]
    summary: Summary
    files: ScratchFolder | None


def read_state(state: StrPath) -> Contents:
    with opened(state) as database, database.transaction(writes=False):
        [size] = database.column("SELECT count(*) FROM consequa_verdicts")
        with workplace(size * BYTES_PER_BUNDLE, None, None, None) as place:
            return contents_of(database, place, None, [])


def contents_of(database: Database, place: Workplace, bundles: list[int] | None, cautions: list[str]) -> Contents:
    """Of these bundles, or of all."""
    listing = "SELECT audit, bundle, runs, calls FROM consequa_verdicts"
    listed = sorted(
        database.rows(listing) if bundles is None else database.among(f"{listing} WHERE bundle IN ?", bundles)
    )
    parts = list(place.executor.map(partial(_write, place.kept), _tasks(database, listed), "Explaining"))
    transcripts = Transcripts()
    written = [each for each in transcripts.collect(parts) if each]
    calls: Counter[str] = Counter()
    for text, times in Counter(bytes(row[3]) for row in listed).items():
        calls.update({tool: number * times for tool, number in msgspec.json.decode(text).items()})
    covered = database.note("digests", dict[str, str], {})
    notes = AuditNotes(
        runs=sum(row[2] for row in listed),
        tools_without_contract={tool: number for tool, number in calls.most_common() if tool not in covered},
        unexplained=sorted(stored_changes(database).values(), key=lambda each: (each[0], str(each[1].get(ID)))),
        cautions=cautions,
        in_doubt=sum(each.in_doubt for each in findings_in(database, "open")),
        transcripts=transcripts,
        contracts=database.note("contracts", Payload, {}),
    )
    traces, summary = Traces([each[1] for each in written]), Summary.merge(each[2] for each in written)
    return Contents(traces, notes, [each[0] for each in written], summary, place.folder)


def _tasks(database: Database, listed: list[Any]) -> Iterator[_Task]:
    """The runs of a batch were all last judged by one audit, whose reads their traces show."""
    number = 0
    for audit, rows in groupby(listed, itemgetter(0)):
        setting = setting_of(database, audit)
        while some := [row[1] for row in islice(rows, BUNDLES_PER_BATCH)]:
            bodies = sorted(database.among("SELECT bundle, body FROM consequa_verdicts WHERE bundle IN ?", some))
            yield number, setting, [body for _, body in bodies], [each for _, each in stored(database, some)]
            number += 1


def _write(kept: Spill, task: _Task) -> Any:
    number, setting, bodies, fragments = task
    _, part = keeping(kept, lambda _, runs: list(runs), number, (run for each in fragments for run in runs_of(each)[0]))
    runs, spill = [run for body in bodies for run in decode_kept(body)], Spill()
    spill.put_blobs(f"plans-{number}", [bytes(run.plan) for run in runs])
    slots = spill.put_each("judged", [(np.arange(len(runs)), [bytes(run.judged) for run in runs])])
    return write_batch(setting, spill, kept, Verdicts(number, 0, slots, [])) if runs else None, part
