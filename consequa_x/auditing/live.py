"""A recorder's calls under a contracts file: a log that is still being written, judged as an audit would judge it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from threading import RLock
from typing import Any

from msgspec import structs

from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.expecting import outcome_of, scope_of
from consequa_x.auditing.grouping import Grouping, action_of
from consequa_x.auditing.sources import InMemorySource
from consequa_x.auditing.specs import SourceSpec
from consequa_x.auditing.stages.planning import Survey, spill_batch
from consequa_x.auditing.stages.running import audit_planned
from consequa_x.auditing.typos import PathWatch
from consequa_x.errors import ValidationError
from consequa_x.logs import Call
from consequa_x.records import Labels, Observation, Payload, ResponseStatus, Trace, VerificationResult
from consequa_x.records.plan import Attempt, PlannedAction, PlannedRun
from consequa_x.support.parallel import Executor
from consequa_x.support.spill import Spill
from consequa_x.support.text import suggestion
from consequa_x.verification.layout import SCOPE_NOTES
from consequa_x.verification.values import Equality, Pattern

_ANY_SPELLING = Equality(None)


class LiveRun:
    """Safe to share between threads."""

    def __init__(self, contracts: Contracts, run_id: str, agent: str, labels: Labels) -> None:
        self._contracts, self._grouping = contracts, Grouping(contracts)
        self._run = PlannedRun(run_id, agent, labels, True, 0, self._grouping.actions, [])
        self._actions: dict[str, PlannedAction] = {}
        self._attempts: dict[str, tuple[PlannedAction, Attempt, Call]] = {}
        self._judged: tuple[list[Observation], Trace] | None = None
        """The last judgement, which serves every action that is verified on the same reads."""
        self._numbers = count(1)
        self._lock = RLock()

    def action_continued_by(self, call: Call) -> str | None:
        """The id of the action that this call is another attempt of."""
        with self._lock:
            action = self._grouping.continued_by(self._alone(call, ""))
            return action.action_id if action else None

    def dispatched(self, call: Call, action_id: str, contract_id: str, attempt_id: str) -> None:
        with self._lock:
            alone = self._alone(call, action_id)
            alone.contract_id = contract_id
            action = self._actions.setdefault(action_id, alone)
            self._attempts[attempt_id] = action, alone.attempts[0], call
            self._grouping.begin(action, alone)
            self._judged = None

    def started(self, attempt_id: str, time_ms: int) -> None:
        """A call goes on after waiting for approval."""
        with self._lock:
            _, attempt, _ = self._attempts[attempt_id]
            attempt.start, attempt.end, self._judged = time_ms, time_ms, None

    def answered(self, attempt_id: str, status: ResponseStatus, result: Payload, time_ms: int) -> None:
        with self._lock:
            action, attempt, call = self._attempts[attempt_id]
            attempt.result = call.result = result["value"] if result.keys() == {"value"} else result
            attempt.status, attempt.end, self._judged = status, max(attempt.start, time_ms), None
            _, answered = outcome_of(self._contracts.tools[action.entry], self._scope(call, attempt.number))
            for write, again in zip(action.writes, answered, strict=False):
                write.links += [link for link in again.links if link not in write.links and write.spec == again.spec]
            self._grouping.conclude(action, attempt.step, status)

    def judge(self, action_id: str, reads: Sequence[Observation]) -> list[tuple[list[Observation], VerificationResult]]:
        """A receipt for each read of the action's sources, with the rows that it rests on."""
        with self._lock:
            by_source = _by_source(action_id, self._sources(self._actions[action_id]), reads)
            rounds = range(max(map(len, by_source.values())))
            chosen = ({name: its[min(n, len(its) - 1)] for name, its in by_source.items()} for n in rounds)
            return [self._receipt(action_id, each) for each in chosen]

    def _receipt(self, action_id: str, reads: dict[str, Observation]) -> tuple[list[Observation], VerificationResult]:
        given = list(reads.values())
        is_kept = self._judged and list(map(id, self._judged[0])) == list(map(id, given))
        if not (is_kept and self._judged and any(each.action_id == action_id for each in self._judged[1].actions)):
            self._judged = given, self._audited(action_id, reads)
        return receipt_in(self._judged[1], action_id)

    def _audited(self, action_id: str, reads: dict[str, Observation]) -> Trace:
        actions = [each for each in self._run.actions if each.action_id == action_id or self._is_shown(each, reads)]
        specs, rows, label = {}, {}, f"read-{next(self._numbers)}"
        for name, read in reads.items():
            specs[name], rows[name] = _as_table(self._contracts, name, read)
        vouched = {
            name: {"as_of_ms": read.as_of_ms, "label": label, "scope": read._scope}
            | {"complete": read.complete, "available": read.available}
            for name, read in reads.items()
        }
        contracts = Contracts(specs, {action.entry: self._contracts.tools[action.entry] for action in actions})
        return trace_of_plan(structs.replace(self._run, actions=actions), contracts, rows, vouched)

    def _is_shown(self, action: PlannedAction, reads: dict[str, Observation]) -> bool:
        """Could these reads hold the action's records? Only then is it a rival for them."""
        for source, write in zip(self._sources(action), action.writes, strict=True):
            if source not in reads:
                return False
            filters = {field: value for field, value in reads[source]._scope.items() if field in write.where}
            if filters and not Pattern(filters, _ANY_SPELLING).matches(write.expected):
                return False
        return True

    def _sources(self, action: PlannedAction) -> list[str]:
        return [self._contracts.tools[action.entry].writes[write.spec].source for write in action.writes]

    def _alone(self, call: Call, action_id: str) -> PlannedAction:
        """The next call, as an action of its own."""
        number, started_ms = len(self._attempts) + 1, call.started_ms or 0
        scope = self._scope(call, number)
        action = action_of(
            self._contracts.entry_for(call.tool, scope) or self._contracts.tools[call.tool], action_id, scope
        )
        action.attempts.append(Attempt(number, number, None, started_ms, started_ms, call.arguments, None))
        return action

    def _scope(self, call: Call, position: int) -> Payload:
        return scope_of(call, position, {"id": self._run.trace_id, "labels": self._run.labels})


def trace_of_plan(
    run: PlannedRun, contracts: Contracts, given: Mapping[str, InMemorySource], vouched: Mapping[str, Mapping[str, Any]]
) -> Trace:
    """Audit one run that is planned already."""
    attempts = [attempt for action in run.actions for attempt in action.attempts]
    span_ms = min(each.start for each in attempts), max(each.end for each in attempts)
    survey, spill = Survey(PathWatch(contracts.tools.values()), span_ms=span_ms), Spill()
    spill_batch(contracts, spill, 0, [run], survey)
    with Executor() as executor:
        [trace] = audit_planned([survey], contracts, given, executor, spill, vouched).traces(spill)
    return trace


def receipt_in(trace: Trace, action_id: str) -> tuple[list[Observation], VerificationResult]:
    """With the reads that it cites."""
    [receipt] = trace.verifications_for(action_id)
    cited = {evidence.observation_id for evidence in receipt.evidence}
    return [read for read in trace.observations if read.observation_id in cited], receipt


def _by_source(action_id: str, sources: list[str], reads: Sequence[Observation]) -> dict[str, list[Observation]]:
    """The readbacks of each source that the action writes to. One that was not read counts as unavailable."""
    by_source: dict[str, list[Observation]] = {source: [] for source in sources}
    for read in reads:
        if read.source in by_source:
            by_source[read.source].append(read)
    if len(by_source) == 1 and not any(by_source.values()):
        return {source: list(reads) for source in by_source}
    if not any(by_source.values()):
        source = reads[0].source
        raise ValidationError(f"'{action_id}' writes to no source '{source}'.{suggestion(source, by_source)}")
    now = max(read.observed_at_ms for read in reads)
    unread = Observation(observation_id="-", source="-", observed_at_ms=now, as_of_ms=now, scope={}, available=False)
    return {source: its or [unread] for source, its in by_source.items()}


def _as_table(contracts: Contracts, name: str, read: Observation) -> tuple[SourceSpec, list[Payload]]:
    """A readback has the source's own columns, or else the fields that every built-in verifier reads."""
    spec, records = replace(contracts.sources[name], as_of=None), list(read._records)
    writes = contracts.writes_to(name)
    if read._scope.keys() - SCOPE_NOTES or not (read.complete and read.available):
        needs_before = any(write.relative or write.may_change is not None for write in writes)
        spec = replace(spec, before=spec.before if needs_before else None, is_partial=True)
    named = [
        spec.created_at,
        spec.updated_at,
        spec.removed_at,
        spec.actor,
        *(c for w in writes for c in w.columns if "." not in c),
    ]
    absent = dict.fromkeys(filter(None, named))
    if records and spec.id[0] not in records[0] and "effect_id" in records[0]:
        fields = {"created_at": "committed_at_ms", "removed_at": "removed_at_ms", "actor": "actor", "time_unit": "ms"}
        spec = replace(spec, id=("effect_id",), updated_at=None, before=None, **fields)  # type: ignore[arg-type]
        absent |= {"removed_at_ms": None, "actor": None}
        ids = contracts.sources[name].id
        return spec, [absent | dict.fromkeys(ids[-1:], record.get("effect_id")) | record for record in records]
    return spec, [absent | record for record in records]
