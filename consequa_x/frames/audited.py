"""The last stage of an audit: the rows of one batch, straight from its plans and verdicts.

A plain action's row is a copy of the first of its kind, with its own record put in. Any other is explained as a trace
would be. The tests hold these rows against those of the same runs' traces.
"""

from collections import Counter
from collections.abc import Hashable
from operator import attrgetter
from pathlib import Path
from sys import intern
from typing import Any

import msgspec
from msgspec.structs import replace

from consequa_x.auditing.case import as_object, attempt_id
from consequa_x.auditing.evidence import Judged, Plain, decode_judged, trace_of
from consequa_x.auditing.reads import Setting
from consequa_x.auditing.stages.running import Verdicts
from consequa_x.auditing.store import Evidence, StoredEvidence
from consequa_x.explanation import explain
from consequa_x.explanation.summary import Flagged, Summary, kind_of, summary_of
from consequa_x.frames.actions import ACTIONS, amount_of, uid_of, verdict_cells
from consequa_x.frames.attempts import ATTEMPTS
from consequa_x.frames.batch import Batch, make_batch
from consequa_x.frames.kind import Row
from consequa_x.records.audit_store import EVIDENCE, TABLES, part_name, write_part
from consequa_x.records.plan import PlannedAction, PlannedRun, decode_run
from consequa_x.support.collector import collector_paused
from consequa_x.support.files import private
from consequa_x.support.spill import Spill
from consequa_x.verification.layout import ID
from consequa_x.verification.wording import show_id

_start = attrgetter("start")
_PLACEHOLDER = "\0"


class _Glance(msgspec.Struct, array_like=True, gc=False):
    """A `Judged`, with only what is plain about it decoded."""

    records: msgspec.Raw
    receipt: msgspec.Raw
    plain: Plain | None = None


_encode = msgspec.json.Encoder().encode
_glance_at = msgspec.json.Decoder(list[list[_Glance]]).decode


@collector_paused()
def write_batch(
    setting: Setting, spill: Spill, kept: Spill, verdicts: Verdicts
) -> tuple[Batch, Evidence | StoredEvidence, Summary]:
    """The batch's tables and evidence are put into the folder of `kept`, if it has one."""
    plans, judged = verdicts.load(spill, setting)
    rows = _Rows(setting)
    for plan, its in zip(plans, judged, strict=True):
        rows.add(decode_run(plan), its)
    by_kind = {ACTIONS.name: (ACTIONS, rows.actions), ATTEMPTS.name: (ATTEMPTS, rows.attempts)}
    batch = make_batch(by_kind, rows.sizes, rows.labels)
    summary = summary_of(rows.kinds, rows.flagged, len(plans))
    evidence = Evidence(setting, rows.trace_ids, plans, judged, _encode(summary))
    if kept.folder is None:
        return batch, evidence, summary
    return *stored(batch, evidence, kept, verdicts.number), summary


def stored(batch: Batch, evidence: Evidence, kept: Spill, number: int) -> tuple[Batch, StoredEvidence]:
    for kind in EVIDENCE, *TABLES:
        with kept.writing(part_name(number, kind)) as path, open(path, "wb", opener=private) as file:
            evidence.write(file) if kind == EVIDENCE else write_part(batch.tables[kind], file, "lz4")
    return part_in(kept.folder or Path(), number, batch)


def part_in(folder: Path, number: int, batch: Batch) -> tuple[Batch, StoredEvidence]:
    """A batch of that size, as it lies in a folder."""
    tables = {kind: folder / part_name(number, kind) for kind in TABLES}
    return replace(batch, tables=tables), StoredEvidence(folder / part_name(number, EVIDENCE), batch.runs)


class _Rows:
    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.actions: list[Row] = []
        self.attempts: list[Row] = []
        self.trace_ids: list[str] = []
        self.sizes: list[int] = []
        self.labels: list[bytes] = []
        self.kinds: Counter[Any] = Counter()
        self.flagged: list[Flagged] = []
        self._codes: dict[tuple[str, ...], tuple[str, ...]] = {}
        self._plain: dict[Hashable, tuple[Row, str, str, Any]] = {}
        """By kind of plain action: its cells up to `why`, the two halves of that, and what a summary counts."""

    def add(self, run: PlannedRun, judged: bytes) -> None:
        self.trace_ids.append(run.trace_id)
        self.sizes.append(len(run.actions))
        self.labels.append(_encode(run.labels))
        plain = [writes[0].plain if writes else None for writes in _glance_at(judged)]
        for index, action in enumerate(run.actions):
            if action.claim and action.claim.wrong_amount:
                plain[index] = None
        earlier: dict[str, int] = {}
        if None in plain:
            others = [index for index, each in enumerate(plain) if each is None]
            explained = iter(explain(trace_of(run, decode_judged(judged), self.setting, others)).actions)
        for index, (action, its) in enumerate(zip(run.actions, plain, strict=True)):
            if its:
                name = action.entry, action.writes[0].spec, action.claim and action.claim.status, its.is_own
                cells, before, after, kind = self._plain.get(name) or self._learn(name, run, index, judged)
                cells += f"{before}{show_id(its.record_id)}{after}", its.record_id
            else:
                verdict = next(explained)
                cells, kind = verdict_cells(verdict), kind_of(verdict)
                if verdict.severity in ("high", "medium"):
                    self.flagged.append(
                        Flagged(
                            run.trace_id, intern(action.action_id), self._codes.setdefault(verdict.codes, verdict.codes)
                        )
                    )
            self.kinds[kind] += 1
            earlier[action.tool] = ordinal = action.ordinal or earlier.get(action.tool, 0) + 1
            self._add_calls(run, action, ordinal, cells)

    def _learn(self, name: Hashable, run: PlannedRun, index: int, judged: bytes) -> tuple[Row, str, str, Any]:
        writes = decode_judged(judged)
        [its] = writes[index]
        record_id = its.plain and its.plain.record_id
        writes[index] = [Judged([each | {ID: _PLACEHOLDER} for each in its.records if each[ID] == record_id])]
        [verdict] = explain(trace_of(run, writes, self.setting, [index])).actions
        *cells, why, _ = verdict_cells(verdict)
        before, _, after = why.partition(_PLACEHOLDER)
        self._plain[name] = tuple(cells), before, after, kind_of(verdict)
        return self._plain[name]

    def _add_calls(self, run: PlannedRun, action: PlannedAction, ordinal: int, verdict: Row) -> None:
        trace_id, action_id, tool, attempts = run.trace_id, action.action_id, action.tool, action.attempts
        time_base, successes = "unix_ms" if run.clocked else "steps", 0
        for number, each in enumerate(attempts, 1):
            successes += each.status == "success"
            call = trace_id, action_id, each.number, each.call_id, each.status or "none", attempt_id(action, number)
            self.attempts.append((*call, tool, each.start, each.end if each.status else None, time_base))
        started_ms = action.start if run.clocked else None
        if attempts:
            first, last = attempts[0], attempts[0] if len(attempts) == 1 else max(reversed(attempts), key=_start)
            response, in_log = last.status or "none", (first.log_trace_id, first.log_span_id)
            uid = uid_of(trace_id, tool, ordinal, first.call_id, started_ms, as_object(first.arguments))
        else:
            response, in_log, uid = None, (None, None), uid_of(trace_id, tool, ordinal, None, started_ms, {})
        told = len(attempts), successes, response, action.claim and action.claim.status, amount_of(action.value)
        self.actions.append((trace_id, action_id, tool, *told, started_ms, uid, *in_log, *verdict))
