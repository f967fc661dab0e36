import json

import pytest

from consequa_x.logs import runs_in
from tests.logs.samples import ARGS, agent, answers, asks, model, span, tool, user

SYSTEM = {"role": "system", "content": "Be kind."}
TOOLS = [{"name": "refund", "description": "Pays back.", "parameters": {"type": "object", "properties": {}}}]
BOTH = {"role": "assistant", "content": "One moment.", "tool_calls": asks("a")["tool_calls"] + asks("b")["tool_calls"]}
CHAT = [user(), BOTH, answers("a"), answers("b"), asks("c"), answers("c"), agent()]


def item(call_id):
    return {"type": "function_call", "call_id": call_id, "name": "refund", "arguments": ARGS}


def output(call_id):
    return {"type": "function_call_output", "call_id": call_id, "output": "ok"}


def spans(attributes, opening):
    ran = [span(n, n, n + 0.5, tool(call_id)) for n, call_id in [(2, "a"), (3, "b"), (5, "c")]]
    return [span(1, 0, 1, model(opening, [BOTH]) | attributes), span(4, 4, 4.5, model([], [asks("c")])), *ran]


@pytest.mark.parametrize(
    "log",
    [
        {"messages": [SYSTEM, *CHAT], "tools": TOOLS},
        [
            {
                "request": {"system": [{"type": "text", "text": "Be kind."}], "tools": TOOLS, "messages": CHAT[:end]},
                "response": {"choices": [{"message": CHAT[end]}]},
            }
            for end in (1, 4, 6)
        ],
        {
            "instructions": "Be kind.",
            "tools": TOOLS,
            "input": [user(), agent("One moment."), item("a"), item("b"), output("a"), output("b"), item("c")],
        },
        spans({"llm.tools.0.tool.json_schema": json.dumps(TOOLS[0])}, [SYSTEM, user()]),
        spans(
            {
                "gen_ai.system_instructions": json.dumps([{"type": "text", "content": "Be kind."}]),
                "gen_ai.tool.definitions": json.dumps(TOOLS),
            },
            [user()],
        ),
    ],
)
def test_a_run_has_its_prompt_and_tools_and_its_calls_know_their_turn(log):
    [run] = runs_in(log)
    assert (run.system, run.tools, [call.same_turn for call in run.calls]) == ("Be kind.", TOOLS, [True, True, False])
