"""n8n's executions, from its API or its database. A call is one run of a node that is connected as a tool."""

from collections.abc import Iterator
from typing import Any

from consequa_x.errors import ValidationError
from consequa_x.logs.formats.frameworks.ledger import Entry, add_entries, key
from consequa_x.logs.formats.frameworks.parts import asked, failed_if, said
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer
from consequa_x.logs.run import Call
from consequa_x.logs.times import milliseconds
from consequa_x.logs.values import as_object, first, labels_of
from consequa_x.support.lenient import Json, as_name, parsed

KEYS = frozenset(("workflowId", "workflowData", "resultData", "data"))

_MOST_REUSE = 200
"""How many times larger than its table a flattened execution may turn out."""


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    data = record.get("data", record)
    if isinstance(data, str):
        return '"resultData":' in data[:300]
    return (isinstance(data, dict) and "resultData" in data) or record.keys() >= {"workflowId", "mode", "finished"}


def read(record: Json, log: Log) -> None:
    log.check([])  # Every tool that ran is in `runData`. The agent's notes repeat them under other names.
    data = parsed(record.get("data") or record)
    data = _unflattened(data) if isinstance(data, list) else data
    if "resultData" not in data:
        log.caution("n8n executions have no data, so their tool calls are missing. Get them with includeData=true.")
        return
    if as_object(data.get("redactionInfo")).get("isRedacted"):
        log.caution("n8n executions are redacted, so the arguments and results of their tool calls are missing.")
    workflow = as_object(record.get("workflowData"))
    nodes = {node.get("name"): node for node in workflow.get("nodes") or ()}
    run_data = data["resultData"].get("runData") or {}
    tasks = [(name, at, task) for name, own in run_data.items() for at, task in enumerate(own or ()) if task]
    tasks.sort(key=lambda each: _time_of(each[2], nodes.get(each[0])))
    execution = as_name(first(record, "id", "executionId"))
    entries = [entry for name, at, task in tasks for entry in _entries(name, at, task, nodes.get(name), execution)]
    inputs = (item for _, _, task in tasks for item in _items(task.get("data"), "main"))
    session = next(filter(None, (_chat(item).get("sessionId") for item in inputs)), None)
    workflow_id = record.get("workflowId") or workflow.get("id")
    labels = labels_of({"workflow": workflow.get("name"), "workflow_id": workflow_id})
    # A retry copies what the failed execution had done.
    links = [f"n8n {workflow_id} {each}" for each in (execution, record.get("retryOf")) if each]
    add_entries(log, as_name(session) or execution, entries, labels, links)


def is_aside(record: Json) -> bool:
    return False


def _items(data: Any, connection: str) -> list[Json]:
    return [as_object(item.get("json")) for branch in as_object(data).get(connection) or () for item in branch or ()]


def _chat(item: Json) -> Json:
    return body if "chatInput" in (body := as_object(item.get("body"))) else item


def _is_tool(task: Json, node: Json | None) -> bool:
    if any("ai_tool" in as_object(task.get(name)) for name in ("inputOverride", "data")):
        return True
    kind = str(node.get("type")) if node else ""
    return kind.endswith("Tool") or ".tool" in kind


def _time_of(task: Json, node: Json | None) -> float:
    """An agent starts before its tools and speaks after them. A call that has not started has no time."""
    start = task.get("startTime") or float("inf")
    return float(start if _is_tool(task, node) else start + (task.get("executionTime") or 0))


def _entries(name: str, at: int, task: Json, node: Json | None, execution: str | None) -> Iterator[Entry]:
    start = milliseconds(task.get("startTime"))
    end = start and start + round(task.get("executionTime") or 0)
    own = key(name, at, start or execution)
    if _is_tool(task, node):
        yield Entry(own, [_call(name, task, node, start, end)], start)
        return
    is_agent = str(node.get("type")).endswith((".agent", ".openAi", ".openAiAssistant")) if node else True
    for number, item in enumerate(_items(task.get("data"), "main")):
        if is_agent and isinstance(item.get("output"), str):
            yield Entry(key(own, number), said("agent", item["output"], end), end)
        elif isinstance(prompt := _chat(item).get("chatInput"), str):  # Node after node passes it on.
            yield Entry(key(prompt, execution), said("user", prompt, start), start, -(start or 0))


def _call(name: str, task: Json, node: Json | None, start: int | None, end: int | None) -> Call:
    arguments: Any = next(iter(_items(task.get("inputOverride"), "ai_tool")), {})
    is_toolkit = node is not None and str(node.get("type")).endswith("mcpClientTool")
    match arguments:
        case {"tool": {"name": str(name)}, "query": arguments}:  # One of an MCP server's tools.
            pass
        case {"tool": str(name)} if is_toolkit:
            arguments = {field: value for field, value in arguments.items() if field != "tool"}
        case {"query": query} if len(arguments) == 1 and isinstance(parsed(query), dict):
            arguments = query
    call = asked(name, arguments, None, start)
    items = _items(task.get("data"), "ai_tool") or _items(task.get("data"), "main")
    if error := task.get("error"):
        Answer(None, None, _complaint(error), "error", end).give_to(call)
    elif task.get("executionStatus") in ("success", "error") or (items and not task.get("executionStatus")):
        Answer(None, None, _result(items), failed_if(task.get("executionStatus") == "error"), end).give_to(call)
    return call


def _result(items: list[Json]) -> Any:
    """A node answers with a list of items, and nearly always one."""
    result = parsed(items[0]["response"]) if len(items) == 1 and items[0].keys() == {"response"} else items
    return result[0] if isinstance(result, list) and len(result) == 1 and "type" not in as_object(result[0]) else result


def _complaint(error: Any) -> str:
    """n8n words a server's failure itself, and keeps the status and the cause beside it."""
    if not isinstance(error, dict):
        return str(error)
    status = f"HTTP status {error['httpCode']}" if error.get("httpCode") else None
    return ": ".join(dict.fromkeys(map(str, filter(None, (status, error.get("message"), error.get("description"))))))


def _unflattened(table: list[Any]) -> Any:
    """The database keeps every object and text once, in a list, and points to it by its index as text."""
    room = _MOST_REUSE * len(table)

    def value_at(index: str, above: frozenset[str]) -> Any:
        nonlocal room
        if (room := room - 1) < 0:
            raise ValidationError("an n8n execution unpacks to too much. Get it from the API instead.")
        value, path = None if index in above else table[int(index)], above | {index}
        if isinstance(value, dict):
            return {name: value_at(each, path) if isinstance(each, str) else each for name, each in value.items()}
        if isinstance(value, list):
            return [value_at(each, path) if isinstance(each, str) else each for each in value]
        return value

    return value_at("0", frozenset())
