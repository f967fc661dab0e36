"""Holding an action's verdict against its last one.

One audit sees a source once. A standing audit has seen it before, and that is evidence too:

    last time    the records now           so
    healthy      edited by staff since     it stays healthy: its write was seen to land
    a finding    edited, and still wrong   the finding stays, though one audit could only say unknown now
    a finding    show the outcome          it is fixed, by whoever wrote them
    anything     as they were              the new verdict stands, since only the logs or the contracts can differ
"""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from operator import or_
from typing import Any

import msgspec
from msgspec.structs import replace

from consequa_x.auditing.case import Case, open_cases
from consequa_x.auditing.evidence import Judged, decode_judged, judged_again
from consequa_x.auditing.reads import Setting
from consequa_x.explanation.codes import USUAL_SEVERITY
from consequa_x.records import Payload, VerificationResult
from consequa_x.records.base import encode
from consequa_x.records.plan import PlannedRun, decode_run
from consequa_x.standing.findings import AUDIT, RANK, Finding
from consequa_x.standing.verdicts import JudgedRun, KeptRun, Outcome
from consequa_x.verification.combination import combine
from consequa_x.verification.context import Context
from consequa_x.verification.demand import Demand
from consequa_x.verification.engine import judge
from consequa_x.verification.layout import (
    ACTOR,
    CREATED,
    ID,
    IS_GONE,
    IS_NEW,
    REMOVED,
    UPDATED,
    VERSIONS,
    without_versions,
)
from consequa_x.verification.row_index import index_rows
from consequa_x.verification.rows import Row

Latest = Callable[[str], dict[Any, Payload]]
"""Gives the records of a source by id, as they are now."""

EXPLAINED = "By later logs or changed contracts, this is no fault."


class Seen:
    """One action, as one audit found it."""

    def __init__(self, run: PlannedRun, index: int, writes: list[Judged], outcome: Outcome, setting: Setting) -> None:
        self.run, self.index, self.writes, self.outcome, self.setting = run, index, writes, outcome, setting
        self.action = run.actions[index]

    @cached_property
    def cases(self) -> list[tuple[Case, Judged]]:
        return self.with_fresh_cases()

    def with_fresh_cases(self) -> list[tuple[Case, Judged]]:
        """Judging a case again changes it."""
        return list(zip(open_cases(0, self.run, self.index, self.setting)[1], self.writes, strict=True))

    @cached_property
    def records(self) -> dict[tuple[str, Any], Payload]:
        return {(case.read.name, each.get(ID)): each for case, its in self.cases for each in its.records}

    @property
    def own_records(self) -> dict[tuple[str, Any], Payload]:
        """Those that the verdict rests on, where it names any."""
        named = {name for its in self.writes for name in (its.receipt.effect_ids if its.receipt else its.plain or ())}
        return {key: record for key, record in self.records.items() if key[1] in named} or self.records

    @property
    def story(self) -> Any:
        """What the logs say of it, less its place among the steps, which a late span may shift."""
        action = self.action
        attempts = [(each.status, each.arguments, each.result) for each in action.attempts]
        return attempts, action.claim and action.claim.status, self.run.clocked

    @property
    def calls(self) -> list[bytes]:
        """What it is known by if its run has got another name."""
        ids = ((each.call_id, each.log_span_id, each.arguments) for each in self.action.attempts)
        return [encode([self.action.tool, call_id or span_id, arguments]) for call_id, span_id, arguments in ids]


def revise(
    earlier: list[tuple[KeptRun, Setting]],
    runs: list[JudgedRun],
    findings: dict[str, Finding],
    setting: Setting,
    latest: Latest,
) -> tuple[list[KeptRun], list[Finding]]:
    """The runs of one bundle as they are to be kept, and all its findings. Those that are given are changed."""
    olds = {each.outcome.uid: each for run, its in earlier for each in _seen_in(run, its)}
    uids = {outcome.uid for run in runs for outcome in run.outcomes}
    renamed = {call: uid for uid, each in olds.items() if uid not in uids for call in each.calls}
    kept, standing = [], list[Finding]()
    for run in runs:
        news, is_mixed = _seen_in(run, setting), False
        for new in news:
            uid = new.outcome.uid
            former = uid if uid in olds else next(filter(None, map(renamed.get, new.calls)), uid)
            old, known, found = olds.pop(former, None), findings.pop(former, None), run.findings.get(new.index)
            if old and _Revision(old, new, latest).keeps_the_old(known, found):
                new.writes = [_as_it_was(case, *was) for (case, _), was in zip(new.cases, old.cases, strict=True)]
                new.outcome, is_mixed, found = replace(old.outcome, uid=uid), True, None
            elif known and found and not old:
                _worsen(known, found)
            if known:
                known.uid, known.trace_id, known.action_id = uid, run.trace_id, new.action.action_id
            standing += filter(None, [known or found])
        judged = encode([each.writes for each in news]) if is_mixed else run.judged
        kept.append(KeptRun(msgspec.Raw(run.plan), msgspec.Raw(judged), [each.outcome for each in news]))
    for orphan in findings.values():
        if orphan.status == "open":
            orphan.become("resolved", AUDIT, "By later logs or changed contracts, this is no action of its own.")
    return kept, [*standing, *findings.values()]


def _as_it_was(case: Case, old_case: Case, old: Judged) -> Judged:
    """A write's verdict on the rows of an earlier read, for the run as it is now."""
    as_of_ms = old_case.read.as_of_ms if old.as_of_ms is None else old.as_of_ms
    case.read = replace(case.read, as_of_ms=as_of_ms)
    return replace(judged_again(case, old, {}), as_of_ms=as_of_ms)


def _seen_in(run: KeptRun | JudgedRun, setting: Setting) -> list[Seen]:
    plan, pairs = decode_run(run.plan), zip(decode_judged(run.judged), run.outcomes, strict=True)
    return [Seen(plan, index, writes, outcome, setting) for index, (writes, outcome) in enumerate(pairs)]


class _Revision:
    def __init__(self, old: Seen, new: Seen, latest: Latest) -> None:
        self.old, self.new, self._latest = old, new, latest
        self.is_same = old.story == new.story and old.action.writes == new.action.writes
        self.added = new.records.keys() - old.records.keys()
        self.touched = {key for key, record in old.records.items() if _differs(record, new.records.get(key))}
        self.has_changed = bool(self.added or self.touched)

    def keeps_the_old(self, known: Finding | None, found: Finding | None) -> bool:
        """Also brings the finding that is `known` up to date, with what this audit has `found`."""
        if self._was_healthy_before_an_edit(found):
            return True
        if known is None:
            return False
        if self._has_come_right() and not (found and found.in_doubt):
            if known.status in ("open", "accepted"):
                known.become("fixed", self._writer(), "The source now shows the outcome.")
                known.advice = "do_not_retry"
            return False
        was_explained = known.status == "resolved" and known.history[-1].by == AUDIT
        if found and was_explained:
            _worsen(known, found, anyway=True)
            return False
        if found and known.status != "fixed" and self._has_only_changed_hands(found):
            return True
        if found and RANK[found.severity] <= RANK[known.severity]:
            self._at_least_as_bad(known, found)
            return False
        return self._milder(known, found)

    def _was_healthy_before_an_edit(self, found: Finding | None) -> bool:
        old = self.old
        if not (self.has_changed and old.outcome.severity == "none" and old.outcome.is_settled):
            return False
        if old.outcome.advice == "retry_permitted" or (self.added and found and found.cause == "DUPLICATE_EFFECT"):
            return False
        # A further record in the scope of a creation may be its own. In that of a change, it is somebody's later work.
        was_edited = not self.touched.isdisjoint(old.own_records) or not all(case.creates for case, _ in old.cases)
        return was_edited and (self.is_same or self._met_the_new_contract())

    def _met_the_new_contract(self) -> bool:
        """By its records as they were seen, which gain the columns that only this contract reads."""
        old, new = self.old, self.new
        sources = [[case.read.name for case, _ in each.cases] for each in (old, new)]
        if old.story != new.story or old.outcome.state != "satisfied" or sources[0] != sources[1]:
            return False
        wider = []
        for (case, _), (old_case, its) in zip(new.with_fresh_cases(), old.cases, strict=True):
            now = (new.records.get((case.read.name, each.get(ID)), {}) for each in its.records)
            columns = ({name: value for name, value in each.items() if name[:1] != "@"} for each in now)
            wider.append((old_case, replace(its, records=list(map(or_, columns, its.records)))))
            receipt = _as_it_was(case, *wider[-1]).receipt
            if receipt is None or receipt.status != "satisfied":
                return False
        old.cases = wider
        return True

    def _has_only_changed_hands(self, found: Finding) -> bool:
        """Whoever edits a wrong record may become its writer, so that it no longer looks like the action's."""
        old, new = self.old, self.new
        is_disowned = any(
            key in new.records and new.records[key].get(ACTOR) != record.get(ACTOR)
            for key, record in old.own_records.items()
        )
        is_same_fault = self.is_same and not self.added and old.outcome.severity == found.severity
        seems_lost = found.cause == "RESPONSE_EFFECT_DIVERGENCE" and old.outcome.advice != "retry_permitted"
        return is_disowned and is_same_fault and seems_lost

    def _at_least_as_bad(self, known: Finding, found: Finding) -> None:
        if known.status == "resolved" and self.is_same and self.touched:  # Whoever resolved it has been at work.
            return
        has_more = not self.added.isdisjoint(self.new.own_records)
        did_it_again = has_more and (found.cause == "DUPLICATE_EFFECT" or not self.is_same)
        came_undone = known.status == "fixed" and bool(self.touched)
        _worsen(known, found, anyway=did_it_again or came_undone)

    def _milder(self, known: Finding, found: Finding | None) -> bool:
        old, new = self.old.outcome, self.new.outcome
        is_waiting = new.severity == "unknown" and (not found or found.in_doubt)
        was_hidden = RANK[old.severity] > RANK[known.severity] and old.advice != "wait"
        if is_waiting or (known.severity != "unknown" and (self.has_changed or was_hidden)):
            # Old evidence must never go on saying that a retry is safe.
            keeps = self.is_same and old.severity == known.severity != "unknown" and old.advice != "retry_permitted"
            known.advice = known.advice if keeps or known.status == "fixed" else new.advice
            return keeps
        if found and known.status in ("open", "accepted"):
            known.become(known.status, AUDIT, f"By later logs or changed contracts, its severity is {found.severity}.")
            _describe(known, found)
        elif not found and known.status == "open":
            known.become("resolved", AUDIT, EXPLAINED)
            known.advice = new.advice
        return False

    @cached_property
    def _rewritten(self) -> dict[tuple[str, Any], Payload]:
        """With a history, a verdict rests on a past version. These records have a new one since the last audit."""
        reads, earlier = self.new.setting.reads, self.old.setting.reads
        keys = (key for key in self.new.records if reads[key[0]].versioned is not None and key[0] in earlier)
        now = {key: self._latest(key[0]).get(key[1], {}) for key in keys}
        return {
            key: without_versions(record) | record[VERSIONS][-1]
            for key, record in now.items()
            if record.get(VERSIONS) and record[VERSIONS][-1][UPDATED] > earlier[key[0]].as_of_ms
        }

    def _has_come_right(self) -> bool:
        old, new = self.old, self.new
        if not ((self.has_changed or self._rewritten) and new.cases) or self._is_an_older_read():
            return False
        if old.outcome.state == "satisfied":  # Its fault may have been that the same thing was there twice.
            is_healthy = new.outcome.state == "satisfied" and new.outcome.severity == "none"
            return is_healthy or 0 < _matches(new.cases) < _matches(old.cases)
        receipts = {case.demand.contract.contract_id: self._as_of_now(case, its) for case, its in new.cases}
        whole = combine(new.cases[0][0].demand.action.contract, receipts)
        faults = (USUAL_SEVERITY.get(each.code) == "high" for each in (whole.findings if whole else ()))
        return whole is not None and whole.status == "satisfied" and not any(faults)

    def _is_an_older_read(self) -> bool:
        """Last week's export lacks the second payment too."""
        earlier = {case.read.name: its.as_of_ms or case.read.as_of_ms for case, its in self.old.cases}
        reads = (case.read for case, _ in self.new.cases if not case.read.layout.after_runs)
        return any(read.as_of_ms < earlier.get(read.name, 0) for read in reads)

    def _as_of_now(self, case: Case, judged: Judged) -> VerificationResult:
        """The usual rules, had the deadline been the moment of this read."""
        demand, receipt = case.demand, judged.receipt
        context = msgspec.convert(receipt.evidence[0]._details["context"], Context) if receipt else demand.context
        judged = Judged([self._as_it_is(case, each) for each in judged.records])
        rows = _standing(case, judged) if case.creates else index_rows(judged.records, demand.layout).rows
        observation, there = case.observation([row.values for row in rows]), {row.id for row in rows}
        # The agent may have put it right itself, in a later run.
        elsewhere = tuple(name for name in context.elsewhere if (case.read.name, name) not in self.added)
        duplicates = tuple(name for name in context.duplicates if name in there and len(there) > 1)
        context = replace(context, elsewhere=elsewhere, duplicates=duplicates, repeats=None)
        contract = replace(demand.contract, deadline_ms=max(observation.as_of_ms, demand.contract.deadline_ms))
        contract = replace(contract, stability_ms=0)
        layout = replace(demand.layout, open_ended=False)
        return judge(Demand(demand.action, contract, layout, context), observation, rows)

    def _as_it_is(self, case: Case, record: Payload) -> Payload:
        """A record that the last read lacked is new, though nothing in it may say so."""
        key = case.read.name, record.get(ID)
        is_new = case.creates and self.is_same and key in self.added and not (case.run.clocked and CREATED in record)
        return ({IS_NEW: True} if is_new else {}) | self._rewritten.get(key, record)

    def _writer(self) -> str | None:
        """A column such as `created_by` says nothing of who changed a record."""
        reads, records = self.new.setting.reads, self.new.records
        edited = (key for key in self.touched if key in records and not reads[key[0]].layout.actor_is_creator)
        written = [
            *(records[key] for key in (*self.added, *edited) if key not in self._rewritten),
            *self._rewritten.values(),
        ]
        return ", ".join(sorted({str(each[ACTOR]) for each in written if ACTOR in each})) or None


def _differs(old: Payload, new: Payload | None) -> bool:
    """Changed contracts may read other columns."""
    if new is None:
        return True
    return any(old[name] != new[name] for name in old.keys() & new.keys()) or any(
        (name in old) != (name in new) for name in (REMOVED, IS_GONE)
    )


def _standing(case: Case, judged: Judged) -> list[Row]:
    rows = index_rows(judged.records, case.demand.layout).rows
    return [row for row in rows if case.demand.undone_at(row) == math.inf and IS_GONE not in row.values]


def _matches(cases: Iterable[tuple[Case, Judged]]) -> int:
    return sum(case.demand.expected.matches(row.values) for case, its in cases for row in _standing(case, its))


def _worsen(known: Finding, found: Finding, *, anyway: bool = False) -> None:
    is_worse = anyway or RANK[found.severity] < RANK[known.severity] or found.in_doubt > known.in_doubt
    if is_worse:
        known.become("open", AUDIT, f"It is now {found.severity}: {found.cause}.")
        known.is_new = True
    if is_worse or known.status in ("open", "accepted"):
        _describe(known, found)


def _describe(known: Finding, found: Finding) -> None:
    for name in "cause", "severity", "why", "advice", "value", "records", "in_doubt":
        setattr(known, name, getattr(found, name))
