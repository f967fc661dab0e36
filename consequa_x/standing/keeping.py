"""Writing a round's verdicts and findings into the state, in the caller's transaction."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import msgspec

from consequa_x.auditing.reads import Setting
from consequa_x.errors import ValidationError
from consequa_x.records.base import encode
from consequa_x.standing.bundles import replace_keys
from consequa_x.standing.choosing import Hashes, Memory, decode_hashes
from consequa_x.standing.database import Database
from consequa_x.standing.findings import AUDIT, NO_BUNDLE, Finding, decoded
from consequa_x.standing.revising import EXPLAINED, revise
from consequa_x.standing.rounds import PlannedBundle, Round, hashes_by_run, records_read
from consequa_x.standing.unexplained import Unexplained
from consequa_x.standing.verdicts import JudgedRun, KeptRun, decode_kept
from consequa_x.support.collector import collector_paused
from consequa_x.support.spill import Spill

_encode = msgspec.json.Encoder().encode
_KEYS_AT_ONCE = 500_000
"""An index takes many keys in order faster than a few at a time."""


@dataclass
class Tally:
    """What one audit did."""

    runs: int = 0
    """New or grown."""
    actions: int = 0
    """Of those runs."""
    again: int = 0
    """Earlier actions that were judged again."""
    waiting: int = 0
    unexplained: int = 0
    closed: list[Finding] = field(default_factory=list)
    bundles: list[int] = field(default_factory=list)
    """Those that were judged for their own sake, or whose verdicts have changed."""


class Keeper:
    def __init__(self, database: Database, memory: Memory, found: Round, spill: Spill, *, announces: bool) -> None:
        self._database, self._memory, self._found, self._announces = database, memory, found, announces
        self._setting, self._audit = found.audited.setting, memory.audits + 1
        self._spill, self._latest = spill, cache(partial(records_read, spill, self._setting))
        self._setting_of = cache(lambda audit: setting_of(database, audit))
        self._heirs: dict[int, int] = dict(database.rows("SELECT bundle, heir FROM consequa_due"))
        self._merged: dict[int, list[int]] = defaultdict(list)
        for bundle, heir in self._heirs.items():
            if heir not in (bundle, 0):
                self._merged[heir].append(bundle)
        self._unexplained = Unexplained(database, found.unexplained, self._setting)
        self._old_keys: list[tuple[int, int, int]] = []
        self._new_keys: list[tuple[int, int, int]] = []
        self._tally = Tally()

    def keep(self, asked: set[int]) -> Tally:
        """`asked` are the bundles that were judged for their own sake."""
        database, memory, found, spill = self._database, self._memory, self._found, self._spill
        database.rows("DELETE FROM consequa_due")
        with_actions = {each.number for each in found.audited.batches}
        for number in range(found.batches):
            runs = spill.get(f"concluded-{number}") if number in with_actions else []
            self._keep_batch(spill.get(f"bundles-{number}"), runs, hashes_by_run(spill, number), asked)
            if len(self._new_keys) > _KEYS_AT_ONCE or number == found.batches - 1:
                replace_keys(database, self._old_keys, self._new_keys)
                self._old_keys, self._new_keys = [], []
        self._keep_unexplained()
        memory.audits, memory.span_ms = self._audit, found.span_ms
        memory.has_checked |= bool(with_actions)
        if found.span_ms:
            memory.searched_ms = min([found.span_ms[1], *(read.as_of_ms for read in self._setting.reads.values())])
        database.keep_note("memory", memory)
        database.insert("consequa_audits", [(self._audit, encode(self._setting))], 2)
        return self._tally

    @collector_paused()
    def _keep_batch(
        self, bundles: dict[int, PlannedBundle], runs: list[JudgedRun], hashes: list[list[int]], asked: set[int]
    ) -> None:
        database, now_ms = self._database, time.time_ns() // 1_000_000
        formers = [each for bundle in bundles for each in (bundle, *self._merged.get(bundle, ()))]
        earlier, known = self._take_out(formers if self._audit > 1 else [])
        verdicts, findings, due = [], [], []
        for bundle, planned, its, its_hashes in _by_bundle(bundles, runs, hashes):
            olds = [run for each in (bundle, *self._merged.get(bundle, ())) for run in earlier.get(each, ())]
            rows = [row for each in (bundle, *self._merged.get(bundle, ())) for row in known.get(each, ())]
            if olds or rows:
                kept, its_findings = self._revised(bundle, olds, its, rows)
            else:
                kept = [KeptRun(msgspec.Raw(run.plan), msgspec.Raw(run.judged), run.outcomes) for run in its]
                its_findings = [self._row(each, bundle) for run in its for each in run.findings.values()]
            findings += its_findings
            due += [(bundle, 0)] * any(run.is_due for run in its)
            self._new_keys += its_hashes.keys(bundle)
            self._note(bundle, planned, its)
            if bundle in asked or [run.outcomes for run, _ in olds] != [run.outcomes for run in kept]:
                self._tally.bundles.append(bundle)
            ended_ms = max((run.ended_ms or now_ms for run in its), default=now_ms)
            packed = _encode(planned.calls), _encode(its_hashes), _encode(kept)
            verdicts.append((bundle, self._audit, ended_ms, len(planned.runs), *packed))
        database.insert("consequa_verdicts", verdicts, 7)
        database.insert("consequa_due", due, 2)
        self._insert_findings(findings)

    def _take_out(self, bundles: list[int]) -> tuple[dict[int, list[tuple[KeptRun, Setting]]], dict[int, list[Any]]]:
        """Their verdicts and the rows of their findings."""
        database, earlier, findings = self._database, {}, defaultdict(list)
        taken = "DELETE FROM consequa_verdicts WHERE bundle IN ? RETURNING bundle, audit, hashes, body"
        for bundle, audit, hashes, body in database.among(taken, bundles):
            earlier[bundle] = [(run, self._setting_of(audit)) for run in decode_kept(body)]
            self._old_keys += decode_hashes(hashes).keys(bundle)
        taken = "DELETE FROM consequa_findings WHERE bundle IN ? RETURNING bundle, body, untold, unsent"
        for bundle, *row in database.among(taken, bundles):
            findings[bundle].append(row)
        return earlier, findings

    def _revised(
        self, bundle: int, olds: list[tuple[KeptRun, Setting]], runs: list[JudgedRun], rows: list[Any]
    ) -> tuple[list[KeptRun], list[Any]]:
        known = [decoded(body, 0) for body, _, _ in rows]
        was: dict[int, Any] = {id(each): (each.status, *row[1:]) for each, row in zip(known, rows, strict=True)}
        kept, findings = revise(olds, runs, {each.uid: each for each in known}, self._setting, self._latest)
        return kept, [self._row(each, bundle, *was.get(id(each), ())) for each in findings]

    def _row(self, finding: Finding, bundle: int, was: str = "open", untold: int = 0, unsent: int = 0) -> Any:
        if finding.status not in (was, "open"):
            self._tally.closed.append(finding)
        untold, unsent = int(untold or finding.is_new), int(unsent or (finding.is_new and self._announces))
        return finding.uid, bundle, finding.status, self._audit, untold, unsent, _encode(finding)

    def _insert_findings(self, rows: list[Any]) -> None:
        self._database.each("INSERT INTO consequa_findings VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", rows)

    def _note(self, bundle: int, planned: PlannedBundle, runs: list[JudgedRun]) -> None:
        tally, actions = self._tally, sum(len(run.outcomes) for run in runs)
        if self._heirs.get(bundle):
            tally.runs, tally.actions = tally.runs + len(planned.runs), tally.actions + actions
        else:
            tally.again += actions
        for run in runs:
            tally.waiting += run.waits
            for tool, started_ms in run.healthy.items():
                self._memory.note_healthy(tool, started_ms, bundle)
            if run.is_unplaced:
                self._memory.note_unplaced(bundle)
            if bundle in self._heirs:
                self._unexplained.hold_against(run)

    def _keep_unexplained(self) -> None:
        self._tally.unexplained = self._unexplained.keep()
        findings = [self._row(each, NO_BUNDLE) for each in self._unexplained.findings()]
        taken = "DELETE FROM consequa_findings WHERE uid IN ? AND status = 'open' RETURNING body"
        for (body,) in self._database.among(taken, self._unexplained.explained()):
            (finding := decoded(body, 0)).become("resolved", AUDIT, EXPLAINED)
            findings.append(self._row(finding, NO_BUNDLE))
        self._insert_findings(findings)


def setting_of(database: Database, audit: int) -> Setting:
    [body] = database.column("SELECT body FROM consequa_audits WHERE id = ?", audit)
    return msgspec.json.decode(body, type=Setting)


def _by_bundle(
    bundles: dict[int, PlannedBundle], runs: list[JudgedRun], hashes: list[list[int]]
) -> Iterator[tuple[int, PlannedBundle, list[JudgedRun], Hashes]]:
    """The judged runs are in the order of the bundles, less those with no action."""
    at = 0
    for bundle, planned in bundles.items():
        start = at
        for name in planned.runs:
            at += at < len(runs) and runs[at].trace_id == name
        some = runs[start:at]
        kinds = hashes[start:at], [run.rows for run in some], [run.made for run in some]
        yield bundle, planned, some, Hashes(*(list(set().union(*each)) for each in kinds))
    if at < len(runs):
        raise ValidationError(f"Two runs in the logs come to be named {runs[at].trace_id}. Give one another id.")
