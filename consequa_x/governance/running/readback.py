"""Reading back what a run's calls did. The verdicts are the audit's: a run is a log that is still being written."""

import sys
import time
from collections.abc import Iterable
from typing import NamedTuple

from consequa_x.answers.responses import expected_by
from consequa_x.auditing.stages.running import audit_runs
from consequa_x.capture.retry_rules import must_read_again
from consequa_x.errors import ConsequaError, ContractError
from consequa_x.explanation import ActionExplanation, explain
from consequa_x.governance.outcomes import joint_contracts
from consequa_x.governance.workflows import Step
from consequa_x.logs import Call, Run, response_of
from consequa_x.records import Action, Labels, OutcomeContract, ResponseStatus, RetryAdvice, TimeBase, Trace
from consequa_x.support.text import printable, suggestion

PATIENCE_S = 5.0
"""How long past a contract's horizon the source may take to give a verdict."""
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 5.0


class ReadbackResult(NamedTuple):
    """What the system of record says of a call. With no verdict, `why` says what kept it from being read."""

    verdict: ActionExplanation | None
    why: str

    @property
    def advice(self) -> RetryAdvice | None:
        return self.verdict.advice if self.verdict else None


class Readback:
    """The calls of one run, and the latest trace that was made of them."""

    def __init__(self, steps: Iterable[Step], run_id: str, agent: str, labels: Labels) -> None:
        self._steps = [step for step in steps if step.capability.outcome]
        self._contracts = joint_contracts(
            filter(None, {s.capability.id: s.capability.outcome for s in self._steps}.values())
        )
        self._run = Run(id=run_id, steps=[], labels=labels, agent=agent)
        self._verdicts: dict[str | None, ActionExplanation] = {}
        self._trace: Trace | None = None

    def rehearse(self, arguments: dict[Step, list[str]]) -> None:
        """Find a source that cannot be read, or a misspelt column or argument, while nothing has been paid."""
        for step in self._steps:
            for write in self._contracts.tools[step.capability.id].writes:
                for path in write.paths():
                    root, name, *_ = (*(path.steps or ()), "", "")
                    if root == "args" and name and name not in (*arguments[step], *step.capability.inputs):
                        mend = suggestion(name, arguments[step]) or " Declare it under `inputs`."
                        raise ContractError(f"{path.place}: the step '{step.id}' has no input '{name}'.{mend}")
        if self._steps:
            audit_runs([], self._contracts)

    def new_call(self, step: Step, arguments: object) -> Call:
        call = Call(tool=step.capability.id, arguments=arguments, call_id=f"{step.id}#{len(self._run.steps) + 1}")
        self._run.steps.append(call)
        return call

    def contract_of(self, call: Call) -> OutcomeContract | None:
        """None if its capability has no outcome, `when` does not fit it, or its list is empty."""
        run = self._run
        return self._contracts.contract_for(
            call.tool, call.arguments, contract_id=call.tool, started_at_ms=0, run_id=run.id, labels=run.labels
        )

    def response_to(self, call: Call) -> ResponseStatus | None:
        contract = self.contract_of(call)
        return (
            self._contracts.tools[call.tool].response_to(call, expected_by(contract)) if contract else response_of(call)
        )

    def settle(self, call: Call) -> ReadbackResult:
        """Read until the advice is no longer to wait, which takes the contract's `within` and `stays`.

        With no `within`, the advice on an unknown outcome stays `wait` far longer than a run can, so it ends unknown.
        """
        writes, sources = self._contracts.tools[call.tool].writes, self._contracts.sources
        span_ms = max((write.within_ms or 0) + write.stays_ms + sources[write.source].lag_ms for write in writes)
        horizon = ((call.started_ms or 0) + span_ms) / 1000
        give_up = max(horizon, time.time()) + PATIENCE_S
        if horizon > time.time() + _LONGEST_PAUSE_S and sys.stderr.isatty():
            print(printable(f"Reading back {call.tool}, for {horizon - time.time():.0f} s."), file=sys.stderr)
        while True:
            reading = self._read(call)
            if not must_read_again(reading.advice) or time.time() > give_up:
                return reading
            time.sleep(min(max(abs(horizon - time.time()), _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S, PATIENCE_S))

    def verdict_on(self, call: Call) -> ActionExplanation | None:
        """As of the latest read, which may have been made for a later call."""
        return self._verdicts.get(call.call_id)

    def trace(self) -> Trace | None:
        """The ordinary trace. If nothing was read back, its actions are registered and unverified."""
        if self._trace or not self._steps:
            return self._trace
        at_ms, sent = time.time_ns() // 10**6, {call.tool: call.arguments for call in self._run.calls}
        registered = (self._registered(step, sent.get(step.capability.id, {}), at_ms) for step in self._steps)
        if not (actions := list(filter(None, registered))):
            return None
        return Trace(trace_id=self._run.id, time_base=TimeBase.UNIX_MS, actions=tuple(actions), labels=self._run.labels)

    def _registered(self, step: Step, arguments: object, at_ms: int) -> Action | None:
        name = step.capability.id
        contract = self._contracts.contract_for(name, arguments, contract_id=step.id, started_at_ms=at_ms)
        if contract is None:
            return None
        fields = {"actor": self._run.agent, "arguments": arguments, "contract": contract}
        return Action(action_id=step.id, name=name, registered_at_ms=at_ms, **fields)  # type: ignore[arg-type]

    def _read(self, call: Call) -> ReadbackResult:
        try:
            [self._trace] = audit_runs([self._run], self._contracts.only(each.tool for each in self._run.calls))
        except ConsequaError as error:  # The call has been made, so an outage must not lose its record.
            return ReadbackResult(None, str(error))
        self._verdicts = {
            dispatch.data["call_id"]: verdict
            for verdict in explain(self._trace).actions
            for dispatch in verdict.records.dispatches
        }
        return ReadbackResult(self._verdicts[call.call_id], self._verdicts[call.call_id].why)
