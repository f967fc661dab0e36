"""The run steps of OpenAI's Assistants API. A thread's messages are read as any chat's, and join them by their time."""

from typing import Any

from consequa_x.logs.formats.frameworks.parts import asked
from consequa_x.logs.fragments import LoneMessage
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer, Event, time_of
from consequa_x.logs.run import Call
from consequa_x.logs.times import milliseconds
from consequa_x.logs.values import as_object, first
from consequa_x.support.lenient import Json, as_name

KEYS = frozenset(("step_details",))


def recognises(record: Any) -> bool:
    return isinstance(record, dict) and "step_details" in record and "thread_id" in record


def read(record: Json, log: Log) -> None:
    calls: list[Event] = [_call(each, record) for each in record["step_details"].get("tool_calls") or ()]
    log.add(LoneMessage(as_name(record["thread_id"]) or log.untitled, calls, True, as_name(record.get("id"))))


def is_aside(record: Json) -> bool:
    return record.get("object") in ("thread", "thread.run", "assistant")


def _call(request: Json, step: Json) -> Call:
    """A step that failed or expired says nothing of its functions, which the client ran."""
    body = as_object(request.get(request["type"]))
    arguments = body.get("arguments", {"code": body["input"]} if "input" in body else {})
    call = asked(body.get("name") or request["type"], arguments, request.get("id"), time_of(step))
    if body.get("output") is not None or step.get("status") == "completed":
        result = first(body, "output", "outputs", "results")
        Answer(None, None, result, None, milliseconds(step.get("completed_at"))).give_to(call)
    return call
