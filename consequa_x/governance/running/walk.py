"""Walking a verified workflow, one confirmed step at a time."""

import os
from collections.abc import Iterable
from pathlib import Path

from consequa_x.errors import ValidationError
from consequa_x.governance.artifacts import now, overwrite
from consequa_x.governance.running.monitor import DENIED, SUCCESS, UNKNOWN, Monitor
from consequa_x.governance.running.performer import Note, Performer
from consequa_x.governance.running.readback import Readback
from consequa_x.governance.running.reports import (
    EXECUTION_TRACE_FILE,
    TRACE_FILE,
    ExecutionTrace,
    report_of,
)
from consequa_x.governance.running.runs import RUNS_ROOT, GovernedRun, RunOptions
from consequa_x.governance.verdicts import Verification
from consequa_x.governance.workflows import Machine, Step
from consequa_x.records import Payload
from consequa_x.records.payload import checked_copy, thaw
from consequa_x.support.text import suggestion

MAX_RUN_STEPS = 1_000


class Walk:
    """One run. Making it refuses bad options, inputs and bindings, before anything is called or written."""

    def __init__(self, machine: Machine, options: RunOptions, metadata: Payload) -> None:
        self.machine, self.metadata, self.simulate = machine, metadata, bool(options.get("simulate"))
        self.decisions, self.cues = dict(options.get("guard_decisions", {})), list(options.get("events", ()))
        self.inputs: Payload = thaw(checked_copy(dict(options.get("inputs", {})), "inputs"))
        steps = machine.steps.values()
        declared = {event for capability in machine.model.catalog.values() for event in capability.events}
        guards = [*machine.model.guards, *(guard for step in steps for guard in step.guards)]
        _refuse_misspelt("event", self.cues, declared)
        _refuse_misspelt("guard", self.decisions, {guard.name for guard in guards})
        if unclear := next((name for name, decision in self.decisions.items() if type(decision) is not bool), None):
            raise ValidationError(f"The decision of the guard '{unclear}' must be True or False.")
        self.events = [event for event in self.cues if event not in declared]

        self.id = f"run-{now()[:19].replace('-', '').replace(':', '')}-{os.urandom(4).hex()}"
        self.folder = Path(options.get("runs_root", RUNS_ROOT), self.id)
        labels = {"workflow_id": machine.workflow.id, "policy_id": machine.model.policy.id, "simulated": self.simulate}
        self.readback = Readback(steps, self.id, machine.workflow.id, labels)  # type: ignore[arg-type]
        self.performer = None if self.simulate else Performer(machine, self.inputs, self.readback)
        self.started = now()
        self.monitor = Monitor(machine, self.started, self.decisions)
        self.entries: list[Payload] = []

    def run(self, verification: Verification) -> GovernedRun:
        monitor = self.monitor
        for number in range(1, MAX_RUN_STEPS + 1):
            if not monitor.next_steps or monitor.status != "satisfied":
                break
            for note in self._notes(monitor.next_steps[0], number):
                self.entries.append(_entry(*note))
                monitor.see(self.entries[-1])
                self.events += [note[2]] if note[2] and note[1] != DENIED else []
        monitor.finish()
        execution_trace = ExecutionTrace.load(self._save(self.entries, monitor.status))
        values = self.performer.values if self.performer else self.inputs
        report = report_of(monitor, execution_trace)
        return GovernedRun(verification, execution_trace, report, self.readback.trace(), self.folder, values)

    def _notes(self, step: Step, number: int) -> Iterable[Note]:
        if guard := next((guard.name for guard in step.guards if not self.decisions.get(guard.name)), None):
            why = (
                "the decision was no" if guard in self.decisions else f"no decision. Give --guard-decision {guard}=true"
            )
            return [(step, DENIED, DENIED, {"guard": guard, "why": why})]
        if self.performer is None:
            events = step.capability.events
            cue = next((event for event in self.cues if event in events), None)
            if cue:
                self.cues.remove(cue)
            return [(step, SUCCESS, cue or next(iter(events), None), {"simulated": True})]

        def announce(details: Payload) -> None:
            # What is on the disk if the process dies during the call.
            unanswered = _entry(step, UNKNOWN, None, details | {"why": "the run was stopped during the call"})
            self._save([*self.entries, unanswered], "unknown")

        return self.performer.perform(step, f"{self.id}:{number}:{step.id}", announce)

    def _save(self, entries: list[Payload], status: str) -> Payload:
        workflow, trace = self.machine.workflow, self.readback.trace()
        metadata = {"guard_decisions": self.decisions, "events": self.events, "simulated": self.simulate}
        metadata |= {"status": status, "folder": str(self.folder), **self.metadata}
        value = {
            "trace_id": self.id,
            "run_id": self.id,
            "workflow_id": workflow.id,
            "intent_id": workflow.value.get("intent_id"),
            "timestamp": self.started,
            "entries": entries,
            "state_snapshot": self.machine.model.snapshot(self.monitor.state),
            "violations": self.monitor.violated_rules,
            "metadata": metadata,
        }
        overwrite(self.folder / EXECUTION_TRACE_FILE, value)
        if trace:
            overwrite(self.folder / TRACE_FILE, trace.to_dict())
        return value


def _entry(step: Step, status: str, event: str | None, details: Payload) -> Payload:
    details = {"capability_id": step.capability.id} | details
    return {"time": now(), "unit": step.id, "status": status, "event": event, "details": details}


def _refuse_misspelt(kind: str, names: Iterable[str], known: set[str]) -> None:
    for name in names:
        if name not in known and (hint := suggestion(name, sorted(known), only_slips=True)):
            raise ValidationError(f"There is no {kind} '{name}'.{hint}")
