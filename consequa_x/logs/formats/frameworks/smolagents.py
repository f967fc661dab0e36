"""The memory of a smolagents agent: its steps, alone or in a `RunResult`."""

import re
from collections.abc import Iterator
from typing import Any

from consequa_x.logs.formats.frameworks.code_actions import Interpreter
from consequa_x.logs.formats.frameworks.ledger import Entry, add_entries, key
from consequa_x.logs.formats.frameworks.parts import delegated, opens_with, said
from consequa_x.logs.histories import conversation_id_in
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer, Event, call_of, timed
from consequa_x.logs.run import Call
from consequa_x.logs.times import milliseconds
from consequa_x.logs.values import as_object, first
from consequa_x.support.lenient import Json, as_text

_LISTS = ("steps", "memory", "intermediate_steps")
KEYS = frozenset((*_LISTS, "task_images", "action_output", "plan"))

_ADVICE = re.compile(r"\nPlease try again or (?:use another tool|request to another team member)$")
_MANAGED = re.compile(r"(?:final answer from your managed agent|request to team member) \\?'(\w+)")


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return opens_with(record, _is_step)
    return _is_step(record) or any(opens_with(record.get(name), _is_step) for name in _LISTS)


def read(record: Any, log: Log) -> None:
    if isinstance(record, list):
        _read_steps(record, None, log)
    elif _is_step(record):
        if "task" in record:
            log.untitled = log.place
        _read_steps([record], conversation_id_in([record]) or log.untitled, log)
    else:
        steps = next(record[name] for name in _LISTS if opens_with(record.get(name), _is_step))
        _read_steps(steps, conversation_id_in([record]), log)


def is_aside(record: Json) -> bool:
    return record.keys() == {"system_prompt"} or record.keys() == {"output"}


def _is_step(record: Json) -> bool:
    keys = record.keys()
    return (
        "task_images" in keys or keys >= {"observations", "action_output"} or keys >= {"plan", "model_output_message"}
    )


def _read_steps(steps: list[Json], session: str | None, log: Log) -> None:
    entries, links, interpreter = [], [], Interpreter(log.caution)
    log.check([])  # The prompts hold examples of calls.
    starts = [_timing(step).get("start_time") for step in steps]
    for position, step in enumerate(steps):
        if "task" in step:  # It has no time, so it is known by the step that it led to.
            start = next(filter(None, starts[position:]), None)
            entries.append(Entry(key(step["task"], start or position), said("user", step["task"]), _ms(start)))
        elif "action_output" in step or step.get("tool_calls"):
            start, calls = starts[position], step.get("tool_calls")
            name = f"smolagents {start or position} {first(step, 'step_number', 'step')} {key(as_text(calls))}"
            events = timed(list(_events(step, interpreter, log)), milliseconds(start))
            entries.append(Entry(key(name), events, _ms(start)))
            links += [name] if start and not session else []
    if len(steps) == 1 and "task" in steps[0]:
        entries[0].time = 1  # On a line of its own, it comes before all that follows.
    add_entries(log, session, entries, links=links)


def _ms(seconds: Any) -> float | None:
    return seconds * 1000 if isinstance(seconds, int | float) else None


def _timing(step: Json) -> Json:
    return as_object(step.get("timing")) or step


def _events(step: Json, interpreter: Interpreter, log: Log) -> Iterator[Event]:
    error, ended_ms = step.get("error"), milliseconds(_timing(step).get("end_time"))
    complaint = _ADVICE.sub("", str(error.get("message")) if isinstance(error, dict) else error) if error else None
    # A step that failed lists no calls, though all that the model asked for were begun.
    requests = step.get("tool_calls") or as_object(step.get("model_output_message")).get("tool_calls") or ()
    calls = [call_of(request) for request in requests]
    observed = step.get("observations")
    for agent in _MANAGED.findall(f"{observed} {complaint}"):
        delegated(log, agent, "Save its memory after each task too, or trace the agents with OpenTelemetry.")
    if len(calls) == 1 and calls[0].tool == "python_interpreter":
        code = calls[0].arguments
        calls[0].arguments = {"code": code} if isinstance(code, str) else code
        Answer(None, None, complaint or observed, "error" if complaint else None).give_to(calls[0])
        calls += interpreter.calls_in(code, observed or "", complaint) if isinstance(code, str) else []
        is_final = step.get("is_final_answer", "final_answer(" in as_text(code)) and not complaint
    else:
        if observed is not None and step.get("tool_calls"):
            _share_out(observed, calls, log)
        elif complaint:
            _blame(complaint, calls)
        elif len(calls) == 1 and calls[0].tool == "final_answer":  # Earlier versions did not observe it.
            Answer(None, None, step.get("action_output")).give_to(calls[0])
        is_final = any(call.tool == "final_answer" and call.answered and not call.marked for call in calls)
        is_final = is_final or (not calls and step.get("action_output") is not None)  # Out of steps, it answers anyway.
    for call in calls:
        call.ended_ms = ended_ms if call.answered else None
    yield from calls
    if is_final and not (complaint and calls):
        answer = first(step, "action_output", "observations")
        if answer is None and calls:
            answer = as_object(calls[-1].arguments).get("answer")
        yield from said("agent", None if answer is None else as_text(answer), ended_ms)


def _share_out(observed: Any, calls: list[Call], log: Log) -> None:
    """The results of parallel calls are joined by line breaks, in the order of the calls."""
    results = [observed] if len(calls) == 1 else str(observed).split("\n")
    if len(results) != len(calls):
        results = re.split(r"(?<=[}\]])\n(?=[{\[])", str(observed))  # JSON that was indented.
    if len(results) != len(calls):
        log.caution("smolagents joined the results of parallel calls, and they cannot be told apart. They are unknown.")
        return
    for call, result in zip(calls, results, strict=True):
        Answer(None, None, result).give_to(call)


def _blame(complaint: str, calls: list[Call]) -> None:
    """Only the first failure of a step is kept. The other calls ran too, and their results are lost."""
    for call in calls:
        _, named, reason = complaint.partition(f" '{call.tool}' with arguments {call.arguments}: ")
        if named or len(calls) == 1:
            Answer(None, None, reason or complaint, "error").give_to(call)
            return
