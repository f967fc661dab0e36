"""A recorder's action, judged on a fresh read of the contracts' own sources."""

import time
from collections.abc import Mapping
from dataclasses import replace

from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.expecting import scope_of
from consequa_x.auditing.grouping import Grouping, action_of
from consequa_x.auditing.live import receipt_in, trace_of_plan
from consequa_x.auditing.sources import InMemorySource
from consequa_x.errors import ContractError
from consequa_x.logs import Call
from consequa_x.records import Action, Observation, Trace, VerificationResult
from consequa_x.records.plan import Attempt, PlannedAction, PlannedRun
from consequa_x.verification.contracts import leaves_of
from consequa_x.verification.history import attempts_of
from consequa_x.verification.rows import EPOCH_SIZED_MS


def receipt_for(
    contracts: Contracts, stand_ins: Mapping[str, InMemorySource], trace: Trace, action_id: str
) -> tuple[list[Observation], VerificationResult]:
    asked = trace.get_action(action_id)
    _require_its_contract(contracts, trace, asked)
    # The trace's other actions may have made, or changed, like records.
    rivals = (each for each in trace.actions if each.name in contracts.tools and not _is_retried_by(each, asked))
    planned = (_planned(contracts, trace, action) for action in rivals)
    actions = [action for action in planned if action]
    if all(action.action_id != action_id for action in actions):
        raise ContractError(f"'{action_id}' has not been called yet, so there is nothing to read back.")
    calls = sorted((each for action in actions for each in action.attempts), key=lambda each: each.start)
    for number, attempt in enumerate(calls, 1):
        attempt.number = attempt.step = number
    needed = contracts.only(action.tool for action in actions)
    # One run is not all that the agent does.
    needed = replace(needed, sources={name: replace(spec, only_writer=False) for name, spec in needed.sources.items()})
    run = PlannedRun(trace.trace_id, asked.actor, trace.labels, True, len(calls), actions, [])
    given = {name: stand_ins[name] for name in needed.sources if name in stand_ins}
    labelled = {name: {"label": f"read-{time.time_ns()}"} for name in needed.sources}
    return receipt_in(trace_of_plan(run, needed, given, labelled), action_id)


def _is_retried_by(action: Action, retry: Action) -> bool:
    """`safe_retry` has seen such an action come to nothing. A record does the job, whichever of them made it."""
    first, mark, _ = retry.action_id.rpartition(":retry-")
    is_of_its_line = action.action_id == first or action.action_id.startswith(first + mark)
    return bool(mark) and is_of_its_line and action.registered_at_ms < retry.registered_at_ms


def _require_its_contract(contracts: Contracts, trace: Trace, action: Action) -> None:
    if action.registered_at_ms < EPOCH_SIZED_MS:
        raise ContractError(f"'{action.action_id}' is not on the wall clock, so its source's times say nothing of it.")
    in_file = contracts.contract_for(
        action.name,
        action.arguments,
        contract_id=action.contract.contract_id,
        started_at_ms=0,
        run_id=trace.trace_id,
        labels=trace.labels,
    )
    ours, theirs = (
        [(each.predicate, each.expected) for each in leaves_of(its)] if its else []
        for its in (action.contract, in_file)
    )
    if ours != theirs:
        raise ContractError(
            f"The contract of '{action.action_id}' is not the one that the contracts file has for {action.name}. "
            "Register it with contracts.contract_for(...), or give a readback of your own."
        )


def _planned(contracts: Contracts, trace: Trace, action: Action) -> PlannedAction | None:
    records, grouping = trace.records_of(action.action_id), Grouping(contracts)
    results = {each.attempt_id: each._result for each in records.responses}
    arguments = {each._data.get("attempt_id"): each._data.get("arguments") for each in records.dispatches}
    for attempt_id, started_ms, status, ended_ms in attempts_of(records):
        result = results.get(attempt_id)
        result = result["value"] if result and result.keys() == {"value"} else result
        call = Call(tool=action.name, arguments=arguments.get(attempt_id) or action._arguments, result=result)
        scope = scope_of(call, 0, {"id": trace.trace_id, "labels": trace.labels})
        tool = contracts.entry_for(action.name, scope)
        if tool and (alone := action_of(tool, action.action_id, scope)).writes:
            alone.contract_id = action.contract.contract_id
            alone.attempts.append(Attempt(0, 0, status, started_ms, ended_ms or started_ms, call.arguments, result))
            grouping.begin(next(iter(grouping.actions), alone), alone)
    return next(iter(grouping.actions), None)
