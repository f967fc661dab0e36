"""Performing one step for real: call, read back, and retry as the step allows."""

from collections.abc import Callable, Iterator
from typing import Any

from consequa_x.capture.retry_rules import may_call_again
from consequa_x.credentials import without_credentials
from consequa_x.errors import ValidationError
from consequa_x.governance.running.bindings import bound_function, call_function
from consequa_x.governance.running.inputs import arguments_of, foreseen_arguments
from consequa_x.governance.running.monitor import FAILED, RETRIED, SUCCESS, UNKNOWN
from consequa_x.governance.running.readback import Readback, ReadbackResult
from consequa_x.governance.workflows import RETRY, Machine, Step
from consequa_x.logs import Call
from consequa_x.records import Payload, RetryAdvice

Note = tuple[Step, str, str | None, Payload]
"""An entry in the making: its step, status, event and details."""


class Performer:
    """Making one checks the inputs, the bindings and the sources, so a run does not stop halfway for those."""

    def __init__(self, machine: Machine, inputs: Payload, readback: Readback) -> None:
        arguments = foreseen_arguments(machine, inputs)
        self._functions = {step: bound_function(step.capability, names) for step, names in arguments.items()}
        readback.rehearse(arguments)
        self.values = dict(inputs)
        """The run's inputs, and the outputs of its steps so far."""
        self._readback = readback
        self._confirmed: list[tuple[Step, Call]] = []

    def perform(self, step: Step, key: str, announce: Callable[[Payload], None]) -> Iterator[Note]:
        """One note for each call. `announce` is told of a call before it is made."""
        try:
            arguments = arguments_of(step, self.values, key)
        except ValidationError as error:
            yield step, FAILED, None, {"why": str(error)}
            return
        for attempt in range(1, step.max_attempts + 1):
            call = self._readback.new_call(step, arguments)
            details: Payload = {"attempt": attempt, "call_id": call.call_id}
            announce(details)
            response = self._readback.response_to(call_function(self._functions[step], call))
            if response != "success":  # The readback sees the result as it was returned, in any envelope.
                call.marked = "error" if response == "error" else "timeout"
            details["response"] = str(response)
            if response != "success":
                details["why"] = without_credentials(f"{response}: {_complaint_in(call.result)}")
            if response != "success" and step.on_failure == RETRY and attempt < step.max_attempts:
                status = RETRIED
            elif step.capability.outcome and self._readback.contract_of(call):
                reading = self._readback.settle(call)
                again = step.on_failure != RETRY and may_call_again(reading.advice, attempt, step.max_attempts)
                status = RETRIED if again else _status_after(reading)
                details |= _details_of(reading, attempt)
                unproven = response == "timeout" and not (step.capability.outcome.has_deadline or details["effects"])
                status = UNKNOWN if status == FAILED and unproven else status  # With no deadline, it may yet land.
            else:
                status = SUCCESS if response == "success" else FAILED if response == "error" else UNKNOWN
            yield from self._concluded(step, call, status, details)
            if status != RETRIED:
                return

    def _concluded(self, step: Step, call: Call, status: str, details: Payload) -> Iterator[Note]:
        event = None
        if status == SUCCESS or details.get("effects"):
            events, result = step.capability.events, call.result
            named = result.get("event") if isinstance(result, dict) else result
            event = named if named in events else events[0] if len(events) == 1 else None
            if event is None and events:
                why = f"its binding must return one of the events {', '.join(events)}, and returned {named!r}"
                status, details = UNKNOWN, details | {"why": why, "effects": 0}
        if status == SUCCESS and details["response"] == "success":
            self.values |= _outputs_in(call.result, step)
        yield step, status, event, details
        yield from self._second_thoughts()
        if status == SUCCESS and step.capability.outcome:
            self._confirmed.append((step, call))

    def _second_thoughts(self) -> Iterator[Note]:
        """A later read sees the earlier steps too, and may show a duplicate that came late."""
        for step, call in list(self._confirmed):
            verdict = self._readback.verdict_on(call)
            if verdict and "DUPLICATE_EFFECT" in verdict.codes:
                self._confirmed.remove((step, call))
                yield (
                    step,
                    FAILED,
                    None,
                    _details_of(ReadbackResult(verdict, verdict.why), 0) | {"call_id": call.call_id},
                )


def _status_after(reading: ReadbackResult) -> str:
    verdict = reading.verdict
    if verdict and (verdict.state == "violated" or "DUPLICATE_EFFECT" in verdict.codes):
        return FAILED
    return SUCCESS if verdict and verdict.state == "satisfied" else UNKNOWN


def _details_of(reading: ReadbackResult, attempts: int) -> Payload:
    """`effects` is how many of the attempts the system of record confirms."""
    verdict = reading.verdict
    if verdict is None:
        return {"why": reading.why, "effects": 0}
    findings = verdict.consequence.findings if verdict.consequence else ()
    repeats = [len(each.effect_ids) for each in findings if each.code in ("DUPLICATE_EFFECT", "EXCESS_EFFECTS")]
    effects = min(max([verdict.advice == RetryAdvice.DO_NOT_RETRY, *repeats]), attempts)
    facts = {
        "action_id": verdict.action_id,
        "state": verdict.state,
        "cause": verdict.cause,
        "codes": list(verdict.codes),
    }
    return facts | {"advice": verdict.advice.value, "why": reading.why, "effects": int(effects)}


def _complaint_in(result: Any) -> Any:
    if isinstance(result, dict):
        return result.get("message") or result.get("error") or result.get("exception") or result
    return result


def _outputs_in(result: Any, step: Step) -> Payload:
    declared = step.capability.value.get("outputs", {})
    return {name: result[name] for name in declared if name in result} if isinstance(result, dict) else {}
