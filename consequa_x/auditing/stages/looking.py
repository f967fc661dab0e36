"""The second look at one source, with the leads of all batches."""

import time
from collections import defaultdict
from itertools import compress
from typing import NamedTuple

from consequa_x.auditing.case import Address
from consequa_x.auditing.keys import TextSet
from consequa_x.auditing.reads import SourceRead
from consequa_x.auditing.sanity_checks import require_updated_records
from consequa_x.auditing.second_look.doubts import note_doubts
from consequa_x.auditing.second_look.edits import note_edits, note_unseen_deletions
from consequa_x.auditing.second_look.leads import Leads
from consequa_x.auditing.second_look.lookalikes import Known, note_lookalikes
from consequa_x.auditing.sources.reader import SourceReader
from consequa_x.auditing.stages.job import Job
from consequa_x.auditing.stages.reading import Request, reader_for
from consequa_x.auditing.unexplained import CHANGE, IS_FINDING, change_by
from consequa_x.records import Payload
from consequa_x.support.collector import collector_paused
from consequa_x.support.spill import Slot
from consequa_x.verification.layout import CHANGED, CREATED, ID, IS_NEW, REMOVED, RUN, UPDATED
from consequa_x.verification.values import Key, Pattern, Shape

Amendment = tuple[Address, Payload, list[Payload]]
"""Further facts for one write, and the records that they name."""


class Looked(NamedTuple):
    amendments: dict[int, Slot]
    """By batch."""
    doubts: list[str]
    in_doubt: set[tuple[int, ...]]
    """The successful actions that are unknown for that reason."""
    unexplained: list[Payload]


@collector_paused()
def look_again(job: Job, task: tuple[Request, SourceRead, list[Slot]], reader: SourceReader | None = None) -> Looked:
    (request, read, slots), leads = task, Leads()
    made, changed = [], []
    for slot in slots:
        its_leads, its_made, its_changed = job.spill.get_at(slot)
        leads.absorb(its_leads)
        made.append(its_made)
        changed.append(its_changed)
    leads.suspects.sort(key=lambda each: (each.place, each.address))
    explained = note_edits(leads, read.layout)
    note_unseen_deletions(leads, read.layout)
    require_updated_records(job.contracts, read.name, leads)
    doubts = []
    if suspects := [each for each in leads.suspects if not each.facts]:
        known = Known(TextSet(made), TextSet(changed))
        reader = reader or reader_for(job, request)
        read_ms = time.time_ns() // 1_000_000 if read.layout.after_runs else read.as_of_ms
        extent = note_lookalikes(suspects, reader, read_ms, known, read.looked_ms)
        suspects = [each for each in suspects if not each.taken_as_deleted]
        doubts = note_doubts(suspects, leads, reader.spec, extent)
        new_row_ms, anything_ms = max(extent.newest_row_ms, leads.made_ms), max(extent.newest_ms, leads.landed_ms)
        for each in suspects:
            if each.needs_ms is not None and (new_row_ms if each.creates else anything_ms) <= each.needs_ms:
                each.facts["retry_bar"] = "early_export"
    by_batch: dict[int, list[Amendment]] = defaultdict(list)
    for each in leads.suspects:
        if each.facts:
            by_batch[job.batch_of(each.address.run)].append((each.address, each.facts, each.records))
    unexplained = leads.unexplained + job.spill.get(f"unowned-{request.number}")
    unexplained = _weighed([each for each in unexplained if each.get(ID) not in explained], request, read, leads)
    return Looked(
        dict(zip(by_batch, job.spill.put_each(f"amendments-{request.number}", by_batch.values()), strict=True)),
        doubts,
        {
            each.address[:2]
            for each in suspects
            if each.succeeded and each.not_found and "source_in_doubt" in each.facts
        },
        sorted(unexplained, key=lambda each: str(each.get(ID))),
    )


def _weighed(changes: list[Payload], request: Request, read: SourceRead, leads: Leads) -> list[Payload]:
    """Leave out the worlds of other runs. A change that a call may have made in some other way is no finding."""
    if request.run_ids is not None:
        changes = list(compress(changes, TextSet(request.run_ids).has([each.get(RUN, "") for each in changes])))
    if not read.only_writer:
        return changes
    named = {record.get(ID) for each in leads.suspects for record in each.records}
    doubted = {change_by(each.terms) for each in leads.suspects if "source_in_doubt" in each.facts}
    possible: dict[tuple[str, Shape], set[Key]] = defaultdict(set)
    for kind, known in [*request.vague, *((kind, {}) for kind in doubted)]:
        pattern = Pattern(known, read.layout.equality)
        possible[kind, pattern.shape].add(pattern.key)
    last_ms = request.runs_ms[1] + read.layout.skew_ms if request.runs_ms else 0
    for each in changes:
        is_a_calls = any(kind == each[CHANGE] and shape.key(each) in keys for (kind, shape), keys in possible.items())
        # Where only its stamp shows a change, one just after the logs may be the work of the next run.
        stamp = each.get({"created": CREATED, "changed": UPDATED, "deleted": REMOVED}[each[CHANGE]])
        is_after = IS_NEW not in each and CHANGED not in each and type(stamp) is int and stamp > last_ms
        each[IS_FINDING] &= not (is_a_calls or is_after or each.get(ID) in named)
    return changes
