"""Dify: a conversation's messages, the events of a streamed answer, and the node executions of a workflow."""

import re
from collections.abc import Iterator
from typing import Any

from consequa_x.logs.formats.frameworks.ledger import Entry, add_entries, key
from consequa_x.logs.formats.frameworks.parts import Mark, after, asked, failed_if, said
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer, Event
from consequa_x.logs.times import milliseconds
from consequa_x.logs.values import as_object, first
from consequa_x.support.lenient import Json, as_name, parsed

KEYS = frozenset(("agent_thoughts", "task_id", "node_type", "tool_input"))

_FAILURE = re.compile(
    r"tool invoke error: |tool parameters validation error: |unknown error: |there is not a tool named "
    r"|Please check your tool provider credentials"
)
_JSON_RESPONSE = re.compile(r"tool response: (.*)\.", re.DOTALL)
_EVENTS = ("agent_", "message", "workflow_", "node_", "tts_", "iteration_", "loop_", "parallel_", "text_", "error")


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    if "agent_thoughts" in record or record.keys() >= {"tool_input", "observation", "message_id"}:
        return True
    if "task_id" in record and str(record.get("event")).startswith(_EVENTS):
        return "workflow_run_id" in record or ("conversation_id" in record and "message_id" in record)
    return record.keys() >= {"node_type", "node_id", "inputs", "outputs"}


def read(record: Json, log: Log) -> None:
    event, data = record.get("event"), as_object(record.get("data"))
    if "agent_thoughts" in record:
        entries = list(_message(record, log))
    elif "tool_input" in record:
        entries = [_thought(record, log)]
    elif event == "agent_log":
        entries = list(_agent_log(data, None))
    elif event in ("node_started", "node_finished", "node_retry") or "node_type" in record:
        entries = list(_node(data or record, event))
    else:
        entries = []  # The words of a stream come in pieces, and again whole in a thought or a node.
    run_id = as_name(first(record, "conversation_id", "workflow_run_id", "message_id")) or log.untitled
    # A node's execution is in the stream and in the console's list, which names no conversation.
    add_entries(log, run_id, entries, links=[f"dify {entry.key}" for entry in entries])


def is_aside(record: Json) -> bool:
    return record.get("event") == "ping"


def _message(message: Json, log: Log) -> Iterator[Entry]:
    name, time_ms = message.get("id") or log.place, milliseconds(message.get("created_at"))
    thoughts = sorted(message["agent_thoughts"] or (), key=lambda thought: thought.get("position") or 0)
    if message.get("workflow_run_id") and not thoughts:
        log.caution("Dify's messages leave out the tools that a chatflow ran. Give its node executions or its stream.")
    yield Entry(key(name, "query"), said("user", message.get("query"), time_ms), time_ms)
    entries = [_thought({"message_id": name, "position": at} | each, log) for at, each in enumerate(thoughts)]
    yield from entries
    # An agent's answer is all its thoughts joined, with those from before a call.
    if not (thoughts and thoughts[-1].get("thought") and not _tools(thoughts[-1])):
        yield Entry(key(name, "answer"), said("agent", message.get("answer")))


def _tools(thought: Json) -> list[str]:
    return [tool for tool in (thought.get("tool") or "").split(";") if tool and tool.lower() != "final answer"]


def _thought(thought: Json, log: Log) -> Entry:
    """Arguments and results are kept by the tool's name, so of two calls to one tool only the last has them."""
    tools, time_ms = _tools(thought), milliseconds(thought.get("created_at"))
    events: list[Event] = said("agent", thought.get("thought"), time_ms)
    for position, tool in enumerate(tools):
        if tool in tools[position + 1 :]:
            log.caution("Dify kept the arguments and result of only the last of several parallel calls to one tool.")
            events.append(asked(tool, "(not kept by Dify)", None, time_ms))
            continue
        events.append(call := asked(tool, _for_tool(tool, thought.get("tool_input"), tools), None, time_ms))
        if thought.get("observation") and (result := _for_tool(tool, thought["observation"], tools)) is not None:
            Answer(None, tool, *_outcome(result)).give_to(call)
    return Entry(key(thought["message_id"], thought.get("id") or thought.get("position")), events, time_ms)


def _for_tool(tool: str, logged: Any, tools: list[str]) -> Any:
    """Early versions kept one tool's value bare."""
    value = parsed(logged)
    return value[tool] if isinstance(value, dict) and tool in value else value if len(tools) == 1 else None


def _outcome(result: Any) -> tuple[Any, Mark]:
    if not isinstance(result, str):
        return result, None
    if wrapped := _JSON_RESPONSE.fullmatch(result):
        return wrapped[1], None
    half = len(result) // 2  # A tool that answers in text and in JSON is quoted twice.
    is_doubled = result.startswith("{") and result[:half] == result[half:]
    return result[:half] if is_doubled else result, failed_if(_FAILURE.match(result))


def _node(node: Json, event: Any) -> Iterator[Entry]:
    name, time_ms = node["id"], milliseconds(node.get("created_at"))
    inputs, outputs = as_object(node.get("inputs")), as_object(node.get("outputs"))
    kind, status = node.get("node_type"), node.get("status")
    if kind == "start":
        yield Entry(key(name), said("user", (inputs | outputs).get("sys.query"), time_ms), time_ms)
    elif kind == "answer":
        yield Entry(key(name), said("agent", outputs.get("answer"), time_ms), time_ms)
    elif kind == "agent":
        for line in as_object(node.get("execution_metadata")).get("agent_log") or ():
            yield from _agent_log(line, time_ms)
    elif kind == "tool":
        call = asked(node.get("title"), inputs, None, time_ms)
        if status not in (None, "running"):
            items = [item for item in outputs.get("json") or () if item != {"data": []}]
            result = node.get("error") or (items[0] if len(items) == 1 else items or outputs.get("text"))
            ended_ms = after(node.get("created_at"), node.get("elapsed_time"))
            Answer(None, None, result, failed_if(status != "succeeded"), ended_ms).give_to(call)
        yield Entry(key(name, node.get("retry_index") if event == "node_retry" else None), [call], time_ms)


def _agent_log(line: Json, time_ms: int | None) -> Iterator[Entry]:
    """An agent node logs each call as it starts, and again as it ends."""
    if not (label := str(line.get("label"))).startswith("CALL "):
        return
    data = as_object(line.get("data"))
    done = data["output"] if "tool_response" in as_object(data.get("output")) else data
    arguments = first(done, "tool_call_input", "tool_call_args")
    call = asked(label.removeprefix("CALL "), arguments, done.get("tool_call_id"))
    if (result := line.get("error") or first(done, "tool_response", "output")) is not None:
        result, mark = _outcome(result)
        Answer(None, None, result, mark or failed_if(line.get("error"))).give_to(call)
    yield Entry(key(first(line, "id", "message_id")), [call], time_ms)
