"""Logs with an event to a line, and the subagents whose calls a log leaves out."""

import json

import pytest

from consequa_x.logs import batches, read_runs, runs_in
from consequa_x.support.parallel import Executor
from consequa_x.support.spill import Spill
from tests.logs.frameworks.reading import brief
from tests.logs.frameworks.tellers import T0, iso
from tests.logs.mixing import keep

ARGUMENTS = {"order": "A1"}
OUTCOMES = [("call_Zq83LmT2vRb9KdW4a", "Error: timed out"), ("call_Zq83LmT2vRb9KdW4b", '{"id": "rf_1"}')]
OPEN = "call_Zq83LmT2vRb9KdW4c"
STORY = [("refund", ARGUMENTS, "timeout"), ("refund", ARGUMENTS, {"id": "rf_1"}), "agent: Done.", ("email", {}, None)]


def copilot():
    events = [("session.start", {"sessionId": "s1"}), ("system.message", {"role": "system", "content": "Help."})]
    for call_id, result in OUTCOMES:
        outcome = (
            {"success": False, "error": {"message": result}} if "Error" in result else {"result": {"content": result}}
        )
        events += [
            (
                "assistant.message",
                {"toolRequests": [{"toolCallId": call_id, "name": "refund", "arguments": ARGUMENTS}]},
            ),
            ("tool.execution_start", {"toolCallId": call_id, "toolName": "refund"}),
            ("tool.execution_complete", {"toolCallId": call_id, **outcome}),
        ]
    events += [
        ("assistant.message", {"content": "A subagent's report.", "parentToolCallId": "c"}),
        ("assistant.message", {"content": "Done.", "toolRequests": [{"toolCallId": OPEN, "name": "email"}]}),
    ]
    return [
        {"type": kind, "data": data, "id": f"e{n}", "parentId": None, "timestamp": iso(T0 + n)}
        for n, (kind, data) in enumerate(events)
    ]


def opencode():
    parts = [{"type": "step-start"}]
    for call_id, result in OUTCOMES:
        outcome = (
            {"status": "error", "error": result} if "Error" in result else {"status": "completed", "output": result}
        )
        parts.append({"type": "tool", "tool": "refund", "callID": call_id, "state": {"input": ARGUMENTS, **outcome}})
    parts += [{"type": "text", "text": "Done."}, {"type": "tool", "tool": "email", "state": {"status": "running"}}]
    return [
        {"type": part["type"], "timestamp": T0 + n, "sessionID": "s1", "part": part | {"id": f"prt_{n}"}}
        for n, part in enumerate(parts)
    ]


def codex_exec():
    """Each refund is the first item of its turn, since the thread was resumed."""
    events = []
    for _, result in OUTCOMES:
        item = {"id": "item_0", "type": "mcp_tool_call", "server": "shop", "tool": "refund", "arguments": ARGUMENTS}
        outcome = {"status": "completed", "result": {"content": [{"type": "text", "text": result}]}}
        events += [{"type": "thread.started", "thread_id": "s1"}, {"type": "turn.started"}]
        events += [{"type": "item.started", "item": item}, {"type": "item.completed", "item": item | outcome}]
    return [
        *events,
        {"type": "item.completed", "item": {"id": "item_1", "type": "agent_message", "text": "Done."}},
        {"type": "item.started", "item": {"id": "item_2", "type": "mcp_tool_call", "tool": "email", "arguments": {}}},
    ]


def assistants():
    """A page of steps, newest first, and one of messages."""

    def step(second, call_id, name, arguments, output):
        function = {"name": name, "arguments": json.dumps(arguments), "output": output}
        details = {"type": "tool_calls", "tool_calls": [{"id": call_id, "type": "function", "function": function}]}
        head = {
            "id": f"step_{second}",
            "object": "thread.run.step",
            "thread_id": "s1",
            "created_at": T0 // 1000 + second,
        }
        return head | {"status": "completed" if output else "expired", "step_details": details}

    steps = [step(n, call_id, "refund", ARGUMENTS, result) for n, (call_id, result) in enumerate(OUTCOMES)]
    message = {"id": "msg_1", "object": "thread.message", "thread_id": "s1", "created_at": T0 // 1000 + 2}
    message |= {"role": "assistant", "content": [{"type": "text", "text": {"value": "Done.", "annotations": []}}]}
    pages = [step(3, OPEN, "email", {}, None), *steps[::-1]], [message]
    return [{"object": "list", "data": data, "has_more": False} for data in pages]


EVENT_LOGS = {"copilot": copilot, "opencode": opencode, "codex-exec": codex_exec, "openai-assistants": assistants}


@pytest.mark.parametrize("name", EVENT_LOGS)
def test_events_give_each_call_once_whole_or_in_pieces(name, tmp_path, monkeypatch):
    records = EVENT_LOGS[name]() * (1 if name == "codex-exec" else 2)
    (path := tmp_path / "events.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    [run] = read_runs(path, warn=pytest.fail)
    assert (run.id, [*map(brief, run.steps)]) == ("s1", STORY)
    monkeypatch.setattr(batches, "SPLIT_BYTES", 300)
    found = batches.map_runs(keep, [path], None, Executor(), Spill(), pytest.fail)
    assert [each for _, runs in found for each in runs] == [run]


def test_an_opencode_export_and_its_events_are_one_run():
    message = {"info": {"role": "assistant", "sessionID": "s1"}, "parts": [event["part"] for event in opencode()]}
    export = {"info": {"id": "s1"}, "messages": [message]}
    for records in (export, [export, *opencode()]):
        assert [[*map(brief, run.steps)] for run in runs_in(records, warn=pytest.fail)] == [STORY]


def adk_call(tool, arguments):
    part = {"function_call": {"id": "c1", "name": tool, "args": arguments}}
    return [{"author": "clerk", "invocation_id": "e-1", "timestamp": T0 / 1000, "content": {"parts": [part]}}]


def smolagents_call(tool, observed):
    request = {"id": "c1", "function": {"name": tool, "arguments": {"task": "Refund A1"}}}
    return [{"step_number": 1, "tool_calls": [request], "observations": observed, "action_output": None}]


@pytest.mark.parametrize(
    ("log", "is_delegated"),
    [
        (adk_call("billing", {"request": "Refund A1"}), True),
        (adk_call("billing_agent", ARGUMENTS), True),
        (adk_call("billing", ARGUMENTS), False),
        (adk_call("transfer_to_agent", {"agent_name": "billing"}), False),
        (smolagents_call("billing", "Here is the final answer from your managed agent 'billing':\nDone."), True),
        (smolagents_call("billing", "Done."), False),
    ],
)
def test_a_subagent_whose_calls_are_elsewhere_is_a_caution(log, is_delegated):
    warnings = []
    assert len(runs_in(log, warn=warnings.append)[0].calls) == 1
    assert ["`billing" in each and "subagent" in each for each in warnings] == [True] * is_delegated


def test_a_grown_copy_of_a_codex_thread_counts_once(tmp_path):
    thought = {"id": "item_0", "type": "reasoning", "text": "The customer is owed two refunds, so I will make both."}
    calls = [{"id": f"item_{n}", "type": "mcp_tool_call", "tool": "refund", "arguments": {"n": n}} for n in (1, 2)]
    events = [{"type": "thread.started", "thread_id": "s1"}]
    events += [{"type": "item.completed", "item": item} for item in (thought, *calls)]
    for name, size in ("early", 3), ("late", 4):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, events[:size])))
    assert [call.arguments for run in read_runs([tmp_path]) for call in run.calls] == [{"n": 1}, {"n": 2}]
