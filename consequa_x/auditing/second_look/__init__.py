"""A second, wider look at the few actions whose verdict rests on a record not being there.

The first look asks a source only for the rows that calls name, and judges each part of the audit alone. Absence needs
more than that, and all of it needs the whole audit in view:

    edits        a later call moved the record out of the action's scope
    lookalikes   the record is there under another spelling, or carries the call's key
    sanity       so many successful calls find nothing that the source itself is in doubt
    retries      the export is too old to show the write, or an equal call may still land

Each adds facts to an action's context, and the same rules then judge it again.
"""

from collections.abc import Sequence
from typing import NamedTuple

from consequa_x.auditing.leads import Leads
from consequa_x.auditing.plan import PlannedRun
from consequa_x.auditing.reads import SourceRead
from consequa_x.auditing.second_look.edits import note_edits
from consequa_x.auditing.second_look.lookalikes import note_lookalikes
from consequa_x.auditing.second_look.retries import Shown, note_retry_bars
from consequa_x.auditing.second_look.sanity import note_doubts
from consequa_x.auditing.second_look.suspects import Suspect, judged_again, suspects_in
from consequa_x.auditing.sources import Table
from consequa_x.records import Trace
from consequa_x.records.base import encode


class Doubts(NamedTuple):
    """Sources that may not be the right ones."""

    messages: list[str]
    actions: int
    """How many successful actions are unknown for that reason."""


def look_again(
    runs: Sequence[PlannedRun],
    lines: list[bytes],
    reads: dict[str, SourceRead],
    tables: dict[str, Table],
    leads: dict[str, Leads],
) -> Doubts:
    """Amend the traces in `lines`, which are those of `runs`."""
    messages: list[str] = []
    everyone: list[Suspect] = []
    for source, read in reads.items():
        suspects = suspects_in(leads[source], runs, read)
        everyone += suspects
        note_edits(suspects, leads[source], read.layout)
        if suspects := [each for each in suspects if not each.facts]:
            extent = note_lookalikes(suspects, tables[source], leads[source])
            suspects = [each for each in suspects if not each.inquiry.holds]
            messages += note_doubts(suspects, leads[source], tables[source], extent)
            landed = leads[source]
            shown = Shown(max(extent.newest_row_ms, landed.made_ms), max(extent.newest_ms, landed.landed_ms))
            note_retry_bars(suspects, runs, read, tables[source].maker.spec, shown)
    by_run: dict[int, list[Suspect]] = {}
    for suspect in everyone:
        if suspect.facts:
            by_run.setdefault(suspect.inquiry.position, []).append(suspect)
    for position, suspects in by_run.items():
        lines[position] = encode(judged_again(Trace.from_json(lines[position]), suspects))
    doubted = {each.inquiry[:2] for each in everyone if each.facts.get("source_in_doubt") and each.planned.succeeded}
    return Doubts(messages, len(doubted))
