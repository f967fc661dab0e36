"""The Agent Trajectory Interchange Format, which Harbor writes for many agents."""

import os
from collections.abc import Iterator
from typing import Any

from consequa_x.logs.formats.frameworks.ledger import Entry, add_entries, key, random_ids
from consequa_x.logs.formats.frameworks.parts import asked, failed_if, said
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer
from consequa_x.logs.repeats import key_of
from consequa_x.logs.run import Call
from consequa_x.logs.times import milliseconds
from consequa_x.logs.values import as_object, first, labels_of
from consequa_x.support.lenient import Json, as_name, as_text

KEYS = frozenset(("schema_version",))


def recognises(record: Any) -> bool:
    return isinstance(record, dict) and str(record.get("schema_version")).upper().startswith("ATIF")


def read(record: Json, log: Log) -> None:
    agent = as_object(record.get("agent"))
    facts = {"agent": agent.get("name"), "version": agent.get("version"), "model": agent.get("model_name")}
    entries = list(_entries(record, log, is_heard=True))
    run_id = as_name(first(record, "session_id", "trajectory_id"))
    add_entries(log, run_id, entries, labels_of(facts), () if run_id else random_ids(entries))


def is_aside(record: Json) -> bool:
    return False


def _entries(trajectory: Json, log: Log, *, is_heard: bool) -> Iterator[Entry]:
    """A subagent's calls come after the step that started it. Its words are not the agent's."""
    inner = {
        each.get("trajectory_id") or at: each for at, each in enumerate(trajectory.get("subagent_trajectories") or ())
    }
    whose = trajectory.get("trajectory_id") or as_object(trajectory.get("agent")).get("name")
    for position, step in enumerate(trajectory["steps"]):
        if step.get("is_copied_context"):  # It happened in another trajectory.
            continue
        time_ms, results = milliseconds(step.get("timestamp")), as_object(step.get("observation")).get("results") or []
        calls = _calls(step, results, time_ms, log)
        words = said(step["source"], step.get("message"), time_ms) if step["source"] in ("user", "agent") else []
        name = (
            whose,
            position,
            step.get("timestamp"),
            *(map(key_of, calls) if calls else [as_text(step.get("message"))]),
        )
        yield Entry(key(name), [*(words if is_heard else ()), *calls], time_ms)
        for reference in (each for result in results for each in result.get("subagent_trajectory_ref") or ()):
            if embedded := inner.pop(reference.get("trajectory_id"), None):
                yield from _entries(embedded, log, is_heard=False)
            else:
                _look_for(reference.get("trajectory_path"), log)
    for embedded in inner.values():
        yield from _entries(embedded, log, is_heard=False)
    _look_for(trajectory.get("continued_trajectory_ref"), log)


def _look_for(other: Any, log: Log) -> None:
    if other and not (log.path and os.path.isfile(log.path.parent / str(other))):  # noqa: PTH113 (it never raises)
        log.caution("ATIF trajectories go on in files that are not beside them, so those calls may be missing.")


def _calls(step: Json, results: list[Json], time_ms: int | None, log: Log) -> list[Call]:
    requests = step.get("tool_calls") or ()
    calls = [
        asked(each.get("function_name"), each.get("arguments"), each.get("tool_call_id"), time_ms) for each in requests
    ]
    loose = []
    for result in results:
        call_id = as_name(result.get("source_call_id"))
        if call := next((call for call in calls if call_id and call.call_id == call_id and not call.answered), None):
            _give(result, call, step if len(calls) == 1 else {})
        elif result.get("content") is not None:
            loose.append(result)
    waiting = [call for call in calls if not call.answered]
    if loose and not calls and step["source"] == "agent":
        log.caution("ATIF steps have an observation but no tool_calls. What the agent ran there is missing.")
    elif len(loose) == len(waiting):
        for call, result in zip(waiting, loose, strict=True):
            _give(result, call, step if len(calls) == 1 else {})
    elif loose and waiting:
        log.caution("ATIF steps have one observation for several calls. Each is given the whole of it.")
        for call in waiting:
            _give({"content": "\n".join(as_text(result["content"]) for result in loose)}, call, {})
    return calls


def _give(result: Json, call: Call, step: Json) -> None:
    """The format has no mark for a failure, but its writers leave one among the extras."""
    extra = as_object(step.get("extra")) | as_object(result.get("extra"))
    failed = extra.get("is_error") or extra.get("tool_result_is_error")
    failed = failed or as_object(extra.get("tool_result_metadata")).get("is_error")
    Answer(None, None, result.get("content"), failed_if(failed)).give_to(call)
