"""Ask the product for its verdicts on a world, through an audit or through a recorder."""

from pathlib import Path
from unittest.mock import patch

import consequa_x as cx
from consequa_x.integrations import ToolCallCapture
from research.audit_worlds.evidence import SOURCE, Evidence, arguments
from research.audit_worlds.oracle import Verdict, Verdicts
from research.audit_worlds.world import CALL_TAKES, World


class Stopped(Exception):
    """The audit refused its input, on purpose."""


def audited(world: World, folder: Path, *, backwards: bool = False) -> Verdicts:
    evidence = Evidence(world, folder)
    logs = evidence.logs()[:: -1 if backwards else 1]
    try:
        result = cx.audit(logs, evidence.contracts(), sources=evidence.stand_ins(), workers=1)
    except cx.ConsequaError as error:
        raise Stopped(str(error)) from error
    return {
        f"{trace.trace_id}/{action.action_id}": _verdict(action)
        for trace in result.traces
        for action in cx.explain(trace).actions
    }


def audited_run_by_run(world: World, folder: Path) -> Verdicts:
    """The audit, cut as finely as it can be. Nothing else here reaches inside the product."""
    with patch("consequa_x.results.auditing.RUNS_PER_BATCH", 1):
        return audited(world, folder)


def recorded(world: World, folder: Path) -> Verdicts:
    """Replay a world of one run through a recorder that has the same contracts."""
    evidence = Evidence(world, folder)
    [(run, calls)] = world.runs.items()
    now = evidence.ms(0)
    recorder = cx.TraceRecorder(run, "agent", clock=lambda: now, time_base="unix_ms")
    hooks = ToolCallCapture(recorder, contract_for=cx.load_contracts(evidence.contracts()))
    for place, (job, attempt) in enumerate(calls, 1):
        now = evidence.ms(attempt.start)
        # Each call has an id of its own. An action takes that of its first call, which is then the job's name.
        call_id = f"{run}/{job.tool.name}:{place}"
        pending = hooks.start(job.tool.name, arguments(job, attempt), framework="worlds", call_id=call_id)
        if attempt.answer != "none":
            now = evidence.ms(attempt.start + CALL_TAKES)
            hooks.returned(pending, attempt.result)
    now = evidence.ms(world.reading.audited)
    read = cx.Observation(
        observation_id="read", source=SOURCE, observed_at_ms=now, as_of_ms=now, scope={}, records=evidence.records()
    )
    for capture in hooks.captures:
        capture.verify(read)
    return {action.action_id: _verdict(action) for action in cx.explain(recorder.trace()).actions}


def _verdict(action: cx.ActionExplanation) -> Verdict:
    return Verdict(action.state, action.severity, action.advice, f"{action.cause}: {action.why}")
