"""Judging the runs that were routed to one batch."""

from collections import defaultdict

import msgspec
import numpy as np
from msgspec.structs import replace

from consequa_x.auditing.evidence import Judged, Plain
from consequa_x.auditing.judging import Rows, judge_actions
from consequa_x.auditing.keys import Numbers, hashes_of
from consequa_x.auditing.later_writes import UnplacedWrite
from consequa_x.auditing.plain import PlainJudge
from consequa_x.auditing.reads import Setting, SourceRead
from consequa_x.auditing.second_look.leads import Leads
from consequa_x.auditing.stages.job import Job
from consequa_x.auditing.stages.joining import Route
from consequa_x.auditing.stages.reading import ROWS_PER_CHUNK
from consequa_x.records import Payload
from consequa_x.records.base import encode
from consequa_x.records.plan import PlannedRun, decode_run
from consequa_x.support.collector import collector_paused
from consequa_x.support.spill import Slot, Spill
from consequa_x.verification.layout import ID

_decode, _encode = msgspec.json.Decoder().decode, msgspec.json.Encoder().encode


@collector_paused()
def judge_batch(
    job: Job, setting: Setting, unplaced: dict[str, list[UnplacedWrite]], task: tuple[int, Slot]
) -> tuple[dict[int, Slot], dict[str, Slot]]:
    """Where the verdicts lie, by the batch that their runs come from; and where each source's leads do."""
    number, spill = task[0], job.spill
    route: Route = spill.get_at(task[1])
    owned: dict[str, dict[int, list[bytes]]] = {source: defaultdict(list) for source in setting.reads}
    for index, by_owner in enumerate(owned.values()):
        rows, owners = route.rows[index]
        chunk_starts = np.arange(0, rows.max(initial=0) + 1, ROWS_PER_CHUNK)
        for owner, row in zip(owners.tolist(), _gathered(spill, f"rows-{index}", rows, chunk_starts), strict=True):
            by_owner[owner].append(row)
    leads = {source: Leads() for source in setting.reads}
    judged = _judge(
        _gathered(spill, "plans", route.runs, np.array(job.first_run)), route, owned, setting, unplaced, leads
    )
    ends = np.searchsorted(route.runs, job.first_run)
    homes = {
        home: (route.runs[ends[home] : ends[home + 1]], judged[ends[home] : ends[home + 1]])
        for home in np.flatnonzero(np.diff(ends)).tolist()
    }
    passed_on = [
        (replace(each, made=[], changed=[], first_asked={}), hashes_of(each.made), hashes_of(each.changed))
        for each in leads.values()
    ]
    slots = spill.put_each(f"judged-{number}", [*homes.values(), *passed_on])
    return dict(zip(homes, slots, strict=False)), dict(zip(leads, slots[len(homes) :], strict=True))


def _judge(
    plans: list[bytes],
    route: Route,
    owned: dict[str, dict[int, list[bytes]]],
    setting: Setting,
    unplaced: dict[str, list[UnplacedWrite]],
    leads: dict[str, Leads],
) -> list[bytes]:
    """Look up what is plain, a run at a time, and judge the rest together. Gives the verdicts of each run as JSON."""
    judges, crowded = PlainJudge.for_each_entry(setting), set(route.crowded.tolist())
    done: list[bytes] = []
    waiting: dict[int, list[list[Judged]]] = {}
    rest: dict[tuple[int, int], tuple[int, PlannedRun, int]] = {}
    for position, plan, first in zip(route.runs.tolist(), plans, route.first_actions.tolist(), strict=True):
        run, its = decode_run(plan), []
        for index, action in enumerate(run.actions):
            judge, number = None if action.composite else judges[action.entry][action.writes[0].spec], first + index
            if judge and number not in crowded:
                rows = owned[judge.read.name]
                records = list(map(_decode, rows[number]))
                if plain := judge.judge(run, index, records):
                    del rows[number]
                    its.append([Judged(records, None, plain)])
                    leads[judge.read.name].note_plain(position, run, action, judge.terms, plain)
                    if len(records) > 1:
                        leads[judge.read.name].unexplained += _others(records, plain, judge.read)
                    continue
            its.append([])
            waiting[len(done)], rest[len(done), index] = its, (position, run, index)
        done.append(b"" if len(done) in waiting else _encode(its))
    left = {
        source: Rows([_decode(row) for rows in by_owner.values() for row in rows], unplaced.get(source, []))
        for source, by_owner in owned.items()
    }
    for (at, index), writes in zip(rest, judge_actions(rest.values(), left, setting, leads), strict=True):
        waiting[at][index] = writes
    for at, its in waiting.items():
        done[at] = encode(its)
    return done


def _others(records: list[Payload], plain: Plain, read: SourceRead) -> list[Payload]:
    return read.watch.changes(record for record in records if record[ID] != plain.record_id)


def _gathered(spill: Spill, name: str, numbers: Numbers, starts: Numbers) -> list[bytes]:
    """Blobs by their numbers, which are in order, from chunks that begin at `starts`."""
    chunks, first = np.unique(np.searchsorted(starts, numbers, "right") - 1, return_index=True)
    parts = zip(chunks.tolist(), np.split(numbers, first[1:]), strict=False)
    return [blob for chunk, its in parts for blob in spill.get_blobs(f"{name}-{chunk}", its - starts[chunk])]
