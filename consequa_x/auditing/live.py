"""A recorder's calls under a contracts file: a log that is still being written, judged as an audit would judge it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from threading import RLock

from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.goals import scope_of
from consequa_x.auditing.grouping import Grouping
from consequa_x.auditing.pipeline import judge_runs
from consequa_x.auditing.plan import PlannedAction, PlannedAttempt, PlannedRun
from consequa_x.auditing.reads import read_sources
from consequa_x.auditing.specs import SourceSpec
from consequa_x.errors import ValidationError
from consequa_x.logs import Call
from consequa_x.records import Labels, Observation, Payload, ResponseStatus, Trace, VerificationResult
from consequa_x.support.text import suggestion
from consequa_x.verification.layout import SCOPE_NOTES
from consequa_x.verification.values import Equality, Pattern

_ANY_SPELLING = Equality(None)


class LiveRun:
    """Safe to share between threads."""

    def __init__(self, contracts: Contracts, run_id: str, agent: str, labels: Labels) -> None:
        self._contracts, self._grouping = contracts, Grouping(contracts.sources)
        self._run = PlannedRun(run_id, agent, labels, self._grouping.actions, {}, True, [(0, 0)])
        self._actions: dict[str, PlannedAction] = {}
        self._attempts: dict[str, tuple[PlannedAction, PlannedAttempt]] = {}
        self._judged: tuple[list[Observation], Trace] | None = None
        """The last judgement, which serves every action that is verified on the same readbacks."""
        self._numbers = count(1)
        self._lock = RLock()

    def action_continued_by(self, call: Call) -> str | None:
        """The id of the action that this call is another attempt of."""
        with self._lock:
            action = self._grouping.continued_by(self._proposed(call, ""))
            return action.action_id if action else None

    def dispatched(self, call: Call, action_id: str, contract_id: str, attempt_id: str) -> None:
        with self._lock:
            proposed, step = self._proposed(call, action_id), len(self._run.times)
            proposed.contract_id = contract_id
            action, attempt = self._actions.setdefault(action_id, proposed), PlannedAttempt(call, step, step, None)
            self._run.times.append((0, 0))
            self._attempts[attempt_id] = action, attempt
            self._grouping.begin(action, attempt, proposed)
            self.started(attempt_id, call.started_ms or 0)

    def started(self, attempt_id: str, time_ms: int) -> None:
        """Also for a call that goes on after waiting for approval."""
        with self._lock:
            _, attempt = self._attempts[attempt_id]
            attempt.call.started_ms, self._run.times[attempt.step], self._judged = time_ms, (time_ms, time_ms), None

    def answered(self, attempt_id: str, status: ResponseStatus, result: Payload, time_ms: int) -> None:
        with self._lock:
            action, attempt = self._attempts[attempt_id]
            call, started_ms = attempt.call, self._run.start(attempt.step)
            call.answered, call.result = True, result["value"] if result.keys() == {"value"} else result
            attempt.status, self._judged = status, None
            self._run.times[attempt.step] = started_ms, max(started_ms, time_ms)
            self._grouping.conclude(action, attempt, self._scope(call, attempt.number))

    def judge(self, action_id: str, reads: Sequence[Observation]) -> list[tuple[list[Observation], VerificationResult]]:
        """A receipt for each read of the action's sources, with the rows that it rests on."""
        with self._lock:
            by_source = _by_source(self._actions[action_id], reads)
            rounds = range(max(map(len, by_source.values())))
            chosen = ({name: its[min(n, len(its) - 1)] for name, its in by_source.items()} for n in rounds)
            return [self._receipt(action_id, each) for each in chosen]

    def _receipt(self, action_id: str, reads: dict[str, Observation]) -> tuple[list[Observation], VerificationResult]:
        given = list(reads.values())
        is_kept = self._judged and list(map(id, self._judged[0])) == list(map(id, given))
        if not (is_kept and self._judged and any(each.action_id == action_id for each in self._judged[1].actions)):
            self._judged = given, self._audited(action_id, reads)
        trace = self._judged[1]
        [receipt] = trace.verifications_for(action_id)
        cited = {evidence.observation_id for evidence in receipt.evidence}
        return [read for read in trace.observations if read.observation_id in cited], receipt

    def _audited(self, action_id: str, given: dict[str, Observation]) -> Trace:
        actions = [each for each in self._run.actions if each.action_id == action_id or _is_shown(each, given)]
        run, times = self._run, self._run.times[1:]
        run = PlannedRun(run.trace_id, run.agent, run.labels, actions, {}, True, run.times)
        specs, rows = {}, {}
        for name, read in given.items():
            specs[name], rows[name] = _as_table(self._contracts, name, read)
        contracts = Contracts(specs, {action.tool.name: action.tool for action in actions})
        reads, tables = read_sources(contracts, [run], (min(times)[0], max(end for _, end in times)), rows)
        label = f"read-{next(self._numbers)}"
        for name, read in given.items():
            traits = {"scope": read._scope, "complete": read.complete, "available": read.available}
            reads[name] = replace(reads[name], watermark_ms=read.as_of_ms, label=label, **traits)  # type: ignore[arg-type]
        [line], _, _ = judge_runs([run], contracts, reads, tables, workers=1)
        return Trace.from_json(line)

    def _proposed(self, call: Call, action_id: str) -> PlannedAction:
        scope = self._scope(call, len(self._run.times))
        return self._grouping.propose(self._contracts.tools[call.tool], action_id, scope)

    def _scope(self, call: Call, position: int) -> Payload:
        return scope_of(call, position, {"id": self._run.trace_id, "labels": self._run.labels})


def _by_source(action: PlannedAction, reads: Sequence[Observation]) -> dict[str, list[Observation]]:
    """The readbacks of each source that the action writes to. One that was not read counts as unavailable."""
    by_source: dict[str, list[Observation]] = {goal.write.source: [] for goal in action.goals}
    for read in reads:
        if read.source in by_source:
            by_source[read.source].append(read)
    if len(by_source) == 1 and not any(by_source.values()):
        return {source: list(reads) for source in by_source}
    if not any(by_source.values()):
        source = reads[0].source
        raise ValidationError(f"'{action.action_id}' writes to no source '{source}'.{suggestion(source, by_source)}")
    now = max(read.observed_at_ms for read in reads)
    unread = Observation(observation_id="-", source="-", observed_at_ms=now, as_of_ms=now, scope={}, available=False)
    return {source: its or [unread] for source, its in by_source.items()}


def _is_shown(action: PlannedAction, reads: dict[str, Observation]) -> bool:
    """Could these readbacks hold the action's records? Only then is it a rival for them."""
    for goal in action.goals:
        if goal.write.source not in reads:
            return False
        scope = reads[goal.write.source]._scope
        filters = {field: scope[field] for field in goal.where if field in scope and field not in SCOPE_NOTES}
        if filters and not Pattern(filters, _ANY_SPELLING).matches(goal.expected):
            return False
    return True


def _as_table(contracts: Contracts, name: str, read: Observation) -> tuple[SourceSpec, list[Payload]]:
    """A readback has the source's own columns, or else the fields that every built-in verifier reads."""
    spec, records = replace(contracts.sources[name], as_of=None), list(read._records)
    if read._scope.keys() - SCOPE_NOTES or not (read.complete and read.available):
        spec = replace(spec, before=None)  # Rows that such a read leaves out are not gone.
    writes = [write for tool in contracts.tools.values() for write in tool.writes if write.source == name]
    named = [spec.created_at, spec.updated_at, spec.removed_at, spec.actor, *(c for w in writes for c in w.columns)]
    absent = dict.fromkeys(filter(None, named))
    if records and spec.id[0] not in records[0] and "effect_id" in records[0]:
        fields = {"created_at": "committed_at_ms", "removed_at": "removed_at_ms", "actor": "actor", "time_unit": "ms"}
        spec = replace(spec, id=("effect_id",), updated_at=None, before=None, **fields)  # type: ignore[arg-type]
        absent |= {"removed_at_ms": None, "actor": None}
        ids = contracts.sources[name].id
        return spec, [absent | dict.fromkeys(ids[-1:], record.get("effect_id")) | record for record in records]
    return spec, [absent | record for record in records]
