"""What a state keeps of a judged run, and how that is taken from the stages."""

from collections.abc import Iterator
from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest

from consequa_x.auditing.evidence import Plain
from consequa_x.auditing.reads import Setting
from consequa_x.auditing.specs import Terms
from consequa_x.auditing.stages.running import Verdicts
from consequa_x.frames.actions import ACTIONS
from consequa_x.frames.audited import write_batch
from consequa_x.records.plan import PlannedAction, PlannedRun, decode_run
from consequa_x.standing.findings import FINDING_COLUMNS, Finding, finding_of
from consequa_x.support.collector import collector_paused
from consequa_x.support.spill import Spill
from consequa_x.verification.layout import CREATIONS, ID

DUPLICATE_WATCH_MS = 86_400_000
"""After a lost answer, a second record within this time is a duplicate."""

_IN_DOUBT = b'"cause":"source_in_doubt"'


class Outcome(msgspec.Struct, array_like=True, gc=False):
    """An action's verdict in brief. As with a plan, a new field goes last."""

    uid: str
    state: str
    severity: str
    advice: str
    is_settled: bool
    """Its horizon had passed, so what becomes of its records afterwards is not its doing."""


class KeptRun(msgspec.Struct, array_like=True, gc=False):
    plan: msgspec.Raw
    judged: msgspec.Raw
    outcomes: list[Outcome]


decode_kept = msgspec.json.Decoder(list[KeptRun]).decode


class JudgedRun(msgspec.Struct, gc=False):
    """A run as this audit found it."""

    trace_id: str
    plan: bytes
    judged: bytes
    ended_ms: int | None
    outcomes: list[Outcome] = []
    findings: dict[int, Finding] = {}
    """By action."""
    rows: list[int] = []
    """The hashes of the records that its verdicts have looked at."""
    made: list[int] = []
    """Those that it is credited with making."""
    healthy: dict[str, int] = {}
    """By tool: when its last call began that did just what it should."""
    waits: int = 0
    """How many of its actions have no verdict yet."""
    is_due: bool = False
    """Time alone may change a verdict."""
    is_unplaced: bool = False
    """It changed a record without saying which, so it may bear on any run."""


class _Named(msgspec.Struct, gc=False):
    id: Any = msgspec.field(default=None, name=ID)


class _Receipt(msgspec.Struct, gc=False):
    effect_ids: list[str] = []


class _Glance(msgspec.Struct, array_like=True, gc=False):
    """A `Judged`, with only the ids decoded."""

    records: list[_Named]
    receipt: msgspec.Raw
    plain: Plain | None = None

    @property
    def effects(self) -> list[str]:
        return [self.plain.record_id] if self.plain else msgspec.json.decode(self.receipt, type=_Receipt).effect_ids


_glance_at = msgspec.json.Decoder(list[list[_Glance]]).decode


def row_hash(source: str, record_id: object) -> int:
    return xxh3_64_intdigest(f"{source}\n{record_id}".encode()) - 2**63


@collector_paused()
def conclude_batch(setting: Setting, spill: Spill, verdicts: Verdicts) -> list[int]:
    """Leave the batch's `JudgedRun`s in the spill. Gives the hashes of their rows."""
    batch, evidence, _ = write_batch(setting, spill, Spill(), verdicts)
    table = batch.table(ACTIONS, [*FINDING_COLUMNS, "state"])
    cells = (dict(zip(table.column_names, row, strict=True)) for row in zip(*table.to_pydict().values(), strict=True))
    runs = [
        _judged_run(plan, judged, cells, setting)
        for plan, judged in zip(evidence.plans, evidence.judged, strict=True)  # type: ignore[union-attr]
    ]
    spill.put(f"concluded-{verdicts.number}", runs)
    return [row for run in runs for row in run.rows]


def _judged_run(plan: bytes, judged: bytes, cells: Iterator[dict[str, Any]], setting: Setting) -> JudgedRun:
    run = decode_run(plan)
    ended_ms = max(each.attempts[-1].end if each.attempts else each.start for each in run.actions)
    found = JudgedRun(run.trace_id, plan, judged, ended_ms if run.clocked else None)
    for action, writes, row in zip(run.actions, _glance_at(judged), cells, strict=False):
        in_doubt, every_terms = False, setting.terms_of(action)
        for terms, write, its in zip(every_terms, action.writes, writes, strict=False):
            hashes = {each.id: row_hash(terms.source, each.id) for each in its.records}
            found.rows += hashes.values()
            if terms.predicate in CREATIONS:
                found.made += (hashes[name] for name in its.effects if name in hashes)
            else:
                found.is_unplaced |= action.succeeded and not write.is_placed
            in_doubt |= row["severity"] == "unknown" and action.succeeded and _IN_DOUBT in bytes(its.receipt)
        is_settled, is_watched = _ripeness(run, action, every_terms, setting)
        is_waiting = row["advice"] == "wait" and not in_doubt
        if row["severity"] == "none":
            if row["state"] == "satisfied" and action.succeeded:
                found.healthy[action.entry] = action.start if run.clocked else 0
        elif is_waiting and row["severity"] == "unknown":
            found.waits += 1
        else:
            found.findings[len(found.outcomes)] = finding_of(row, in_doubt)
        found.outcomes.append(Outcome(row["uid"], row["state"], row["severity"], row["advice"], is_settled))
        found.is_due |= is_waiting or is_watched or in_doubt
    return found


def _ripeness(run: PlannedRun, action: PlannedAction, every_terms: list[Terms], setting: Setting) -> tuple[bool, bool]:
    """Whether the action is settled, and whether a record that counts for it may still come."""
    is_settled, is_watched = True, False
    for terms in every_terms if run.clocked and action.attempts else ():
        as_of_ms = setting.reads[terms.source].as_of_ms
        horizon_ms = terms.deadline_after(action.attempts[-1].start) + terms.stays_ms
        is_settled &= terms.within_ms is None or as_of_ms >= horizon_ms
        may_double = terms.predicate in CREATIONS and (len(action.attempts) > 1 or action.lost_an_answer)
        is_watched |= as_of_ms < horizon_ms + DUPLICATE_WATCH_MS * may_double
    return is_settled, is_watched
