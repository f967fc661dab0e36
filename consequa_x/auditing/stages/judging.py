"""Judging the runs that were routed to one batch."""

from collections import defaultdict
from itertools import groupby

import msgspec
import numpy as np
from msgspec.structs import replace

from consequa_x.auditing.evidence import Judged
from consequa_x.auditing.judging import Rows, judge_actions
from consequa_x.auditing.keys import Numbers, hashes_of
from consequa_x.auditing.later_writes import UnplacedWrite
from consequa_x.auditing.plain import PlainJudge
from consequa_x.auditing.plan import PlannedRun, decode_run
from consequa_x.auditing.reads import Setting, is_the_agents
from consequa_x.auditing.second_look.leads import Leads
from consequa_x.auditing.stages.job import Job
from consequa_x.auditing.stages.joining import Route
from consequa_x.auditing.stages.reading import ROWS_PER_CHUNK
from consequa_x.records import Payload
from consequa_x.records.base import encode
from consequa_x.support.collector import collector_paused
from consequa_x.support.spill import Slot, Spill
from consequa_x.verification.layout import CREATIONS, ID


@collector_paused()
def judge_batch(
    job: Job, setting: Setting, unplaced: dict[str, list[UnplacedWrite]], task: tuple[int, Slot]
) -> tuple[dict[int, Slot], dict[str, Slot]]:
    """Where the verdicts lie, by the batch that their runs come from; and where each source's leads do."""
    number, spill = task[0], job.spill
    route: Route = spill.get_at(task[1])
    positions, starts = route.runs.tolist(), np.array(job.first_run)
    runs = list(map(decode_run, _gathered(spill, "plans", route.runs, starts)))
    owned: dict[str, dict[int, list[Payload]]] = {}
    for index, source in enumerate(setting.reads):
        rows, owners = route.rows[index]
        by_owner = owned.setdefault(source, defaultdict(list))
        chunk_starts = np.arange(0, rows.max(initial=0) + 1, ROWS_PER_CHUNK)
        for owner, row in zip(owners.tolist(), _gathered(spill, f"rows-{index}", rows, chunk_starts), strict=True):
            by_owner[owner].append(msgspec.json.decode(row))
    leads = {source: Leads() for source in setting.reads}
    judged = _judge(
        list(zip(positions, runs, route.first_actions.tolist(), strict=True)), route, owned, setting, unplaced, leads
    )
    homes = {
        home: [(position, encode(verdicts)) for position, verdicts in its]
        for home, its in groupby(zip(positions, judged, strict=True), lambda each: job.batch_of(each[0]))
    }
    passed_on = [
        (replace(each, made=[], changed=[], first_asked={}), hashes_of(each.made), hashes_of(each.changed))
        for each in leads.values()
    ]
    slots = spill.put_each(f"judged-{number}", [*homes.values(), *passed_on])
    return dict(zip(homes, slots, strict=False)), dict(zip(leads, slots[len(homes) :], strict=True))


def _judge(
    runs: list[tuple[int, PlannedRun, int]],
    route: Route,
    owned: dict[str, dict[int, list[Payload]]],
    setting: Setting,
    unplaced: dict[str, list[UnplacedWrite]],
    leads: dict[str, Leads],
) -> list[list[list[Judged]]]:
    """Look up what is plain, and judge the rest together. Takes the rows of plain actions out of `owned`."""
    judges, crowded = PlainJudge.for_each_tool(setting), set(route.crowded.tolist())
    judged: list[list[list[Judged]]] = []
    rest: list[tuple[int, PlannedRun, int]] = []
    blanks: list[list[Judged]] = []
    for position, run, first in runs:
        judged.append(its := [])
        for index, action in enumerate(run.actions):
            judge, number = judges.get(action.tool), first + index
            if judge and number not in crowded:
                terms, read = judge.terms, judge.read
                records = owned[read.name][number]
                if plain := judge.judge(run, index, records):
                    del owned[read.name][number]
                    its.append([Judged(records, None, plain)])
                    its_leads = leads[read.name]
                    its_leads.note_found(position, run, action, terms, action.start * plain.shows_the_write)
                    if terms.predicate in CREATIONS:
                        its_leads.made.append(plain.record_id)
                    for record in records if len(records) > 1 else ():
                        if record[ID] != plain.record_id and is_the_agents(
                            record, read.layout.own_actors, read.span_ms
                        ):
                            its_leads.unexplained.append(record)
                    continue
            rest.append((position, run, index))
            its.append([])
            blanks.append(its[-1])
    rows = {
        source: Rows([record for records in by_owner.values() for record in records], unplaced.get(source, []))
        for source, by_owner in owned.items()
    }
    for blank, writes in zip(blanks, judge_actions(rest, rows, setting, leads), strict=True):
        blank += writes
    return judged


def _gathered(spill: Spill, name: str, numbers: Numbers, starts: Numbers) -> list[bytes]:
    """Blobs by their numbers, which are in order, from chunks that begin at `starts`."""
    chunks, first = np.unique(np.searchsorted(starts, numbers, "right") - 1, return_index=True)
    parts = zip(chunks.tolist(), np.split(numbers, first[1:]), strict=False)
    return [blob for chunk, its in parts for blob in spill.get_blobs(f"{name}-{chunk}", its - starts[chunk])]
