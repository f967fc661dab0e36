"""Logs of hosted platforms, in the shapes that their SDKs' types and their source give."""

import json
from pathlib import Path

import pytest

from consequa_x.errors import ValidationError
from consequa_x.logs import read_runs, runs_in
from tests.logs.frameworks.reading import brief, told
from tests.logs.frameworks.tellers import T0

ARGS, MADE = {"order": "A1"}, {"id": "rf_1"}
REFUNDED = ("refund", ARGS, MADE)
PUBLIC = Path(__file__).parents[3] / "../shared/data/more-logs"


def vapi(*messages):
    return {"id": "c1", "type": "webCall", "artifact": {"messages": [m | {"secondsFromStart": 1} for m in messages]}}


VAPI_ASKS = {"role": "tool_calls", "toolCalls": [{"id": "t1", "function": {"name": "refund", "arguments": ARGS}}]}


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ({"result": json.dumps(MADE)}, MADE),
        ({"result": "No result returned. If this is unexpected, see troubleshooting tips"}, "timeout"),
        ({"result": "Your server rejected `tool-calls` webhook. Error: timeout of 20000ms exceeded"}, "timeout"),
        ({"result": "Your server rejected `tool-calls` webhook. Error: Request failed with status code 404"}, "error"),
        ({"error": "Card closed"}, "error"),
    ],
)
def test_vapi_s_own_words_are_no_success(answer, outcome):
    assert told(vapi(VAPI_ASKS, {"role": "tool_call_result", "toolCallId": "t1"} | answer)) == [
        ("refund", ARGS, outcome)
    ]


def test_vapi_s_older_function_calls_and_its_sdk_s_spelling_are_read():
    old = vapi(
        {"role": "function_call", "name": "refund", "args": json.dumps(ARGS)},
        {"role": "function_result", "name": "refund", "result": MADE},
    )
    asks = {"role": "tool_calls", "tool_calls": VAPI_ASKS["toolCalls"], "seconds_from_start": 1}
    dumped = {
        "id": "c1",
        "org_id": "o",
        "messages": [asks, {"role": "tool_call_result", "tool_call_id": "t1", "result": MADE}],
    }
    assert told(old) == told(dumped) == [REFUNDED]


def test_a_vapi_chat_has_its_input_and_its_output():
    output = [
        {"role": "assistant", "tool_calls": VAPI_ASKS["toolCalls"]},
        {"role": "tool", "tool_call_id": "t1", "content": MADE},
    ]
    assert told({"id": "c1", "orgId": "o", "assistantId": "a", "input": "Hi", "output": output}) == [
        "user: Hi",
        REFUNDED,
    ]


def retell(call_id, **answer):
    ask = {"role": "tool_call_invocation", "tool_call_id": call_id, "name": "refund", "arguments": json.dumps(ARGS)}
    return [ask, {"role": "tool_call_result", "tool_call_id": call_id, "content": json.dumps(MADE)} | answer]


def test_retell_s_calls_before_and_after_the_session_count_and_the_scrubbed_copy_does_not():
    call = {
        "call_id": "c1",
        "pre_session_transcript_with_tool_calls": retell("t0", successful=False),
        "transcript_with_tool_calls": [
            {"role": "dtmf", "digit": "1"},
            {"role": "transfer_target", "content": "Hi"},
            *retell("t1"),
        ],
        "scrubbed_transcript_with_tool_calls": retell("t1", content="[redacted]"),
        "scrubbed_post_session_transcript_with_tool_calls": retell("t2"),
    }
    assert told(call) == [("refund", ARGS, "error"), REFUNDED, REFUNDED]


def test_a_retell_chat_has_its_times():
    [run] = runs_in(
        {"chat": {"chat_id": "c1", "message_with_tool_calls": [m | {"created_timestamp": T0} for m in retell("t1")]}}
    )
    assert (run.id, run.calls[0].started_ms, run.calls[0].ended_ms) == ("c1", T0, T0)


def elevenlabs(tool="refund", call_id="r1", **answer):
    ids = {"request_id": call_id, "tool_name": tool, "tool_has_been_called": True}
    return [ids | {"params_as_json": json.dumps(ARGS)}], [
        ids | {"result_value": json.dumps(MADE), "is_error": False} | answer
    ]


def conversation(calls, results):
    turn = {"role": "agent", "time_in_call_secs": 3, "tool_calls": calls, "tool_results": results}
    return {"conversation_id": "c1", "transcript": [turn]}


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ({"is_error": True, "result_value": "", "raw_error_message": "Card closed"}, "error"),
        ({"is_error": True, "result_value": "Tool execution was abandoned due to user input"}, "timeout"),
        ({"tool_has_been_called": False, "result_value": "Skipping tool call in test mode"}, "error"),
    ],
)
def test_an_elevenlabs_call_that_was_skipped_or_abandoned_is_no_success(answer, outcome):
    assert told(conversation(*elevenlabs(**answer))) == [("refund", ARGS, outcome)]


def test_the_calls_inside_an_elevenlabs_workflow_step_count():
    requests, results = elevenlabs()
    nested = {"steps": [{"type": "edge"}, {"type": "nested_tools", "requests": requests, "results": results}]}
    assert told(conversation(*elevenlabs("notify", "r0", result=nested))) == [("notify", ARGS, MADE), REFUNDED]


def thought(tool="refund", result=MADE, **fields):
    names = tool.split(";")
    logged = {
        "tool_input": json.dumps(dict.fromkeys(names, ARGS)),
        "observation": json.dumps(dict.fromkeys(names, result)),
    }
    return {"id": "t1", "message_id": "m1", "conversation_id": "c1", "tool": tool} | logged | fields


def dify(*thoughts, **fields):
    return {"id": "m1", "conversation_id": "c1", "agent_thoughts": list(thoughts)} | fields


@pytest.mark.parametrize(
    ("result", "outcome"),
    [
        (f"tool response: {json.dumps(MADE)}.", MADE),
        (json.dumps(MADE) * 2, MADE),
        ("tool invoke error: Card closed", "error"),
        ("tool invoke error: Read timed out", "timeout"),
        ("Please check your tool provider credentials", "error"),
        ("there is not a tool named refund", "error"),
    ],
)
def test_dify_s_wordings_of_a_result(result, outcome):
    assert told(dify(thought(result=result))) == [("refund", ARGS, outcome)]


def test_dify_s_parallel_calls_each_count_though_it_keeps_one_to_a_tool(caplog):
    assert told(dify(thought("refund;email;refund"), thought("Final Answer", id="t2"), answer="Done.")) == [
        ("refund", "(not kept by Dify)", None),
        ("email", ARGS, MADE),
        REFUNDED,
        "agent: Done.",
    ]
    assert "only the last of several parallel calls" in caplog.text


def test_a_dify_stream_and_its_message_tell_a_call_once():
    ids = {"task_id": "k", "conversation_id": "c1", "message_id": "m1"}
    stream = [
        thought(event="agent_thought", observation="") | ids,
        thought(event="agent_thought") | ids,
        {"event": "ping"},
        {"event": "agent_message", "answer": "Do"} | ids,
        {"event": "message_end"} | ids,
    ]
    assert told(stream) == told([*stream, dify(thought())]) == [REFUNDED]


def test_a_dify_workflow_s_tool_nodes_and_agent_nodes():
    def event(kind, **data):
        return {"event": kind, "task_id": "k", "workflow_run_id": "w1", "data": data}

    tool = {"id": "n1", "node_id": "1", "node_type": "tool", "title": "refund", "inputs": ARGS}
    line = {"id": "l1", "label": "CALL email"}
    ended = line | {"data": {"output": {"tool_call_input": ARGS, "tool_response": "tool invoke error: full"}}}
    assert told(
        [
            event("node_started", **tool | {"inputs": None}),
            event("node_finished", **tool, status="succeeded", outputs={"text": "", "json": [MADE]}),
            event("agent_log", **line, status="start", data={}),
            event("agent_log", **ended, status="success"),
            event("node_finished", id="n2", node_type="agent", execution_metadata={"agent_log": [ended]}),
            event("node_finished", id="n3", node_type="answer", outputs={"answer": "Done."}),
        ]
    ) == [REFUNDED, ("email", ARGS, "error"), "agent: Done."]


def n8n(arguments=ARGS, execution="1", **task):
    task = {"startTime": T0, "inputOverride": {"ai_tool": [[{"json": arguments}]]}} | task
    return {"id": execution, "workflowId": "w", "data": {"resultData": {"runData": {"refund": [task]}}}}


def gave(*items):
    return {"executionStatus": "success", "data": {"ai_tool": [[{"json": item} for item in items]]}}


@pytest.mark.parametrize(
    ("execution", "call"),
    [
        (n8n(**gave(MADE)), REFUNDED),
        (n8n(**gave(MADE, MADE)), ("refund", ARGS, [MADE, MADE])),
        (n8n({"query": ARGS}, **gave({"response": json.dumps([MADE])})), REFUNDED),
        (n8n({"query": ARGS, "tool": {"name": "pay"}}, **gave({"response": MADE})), ("pay", ARGS, MADE)),
        (
            n8n(error={"message": "The service was not able to process your request", "httpCode": "500"}),
            ("refund", ARGS, "timeout"),
        ),
        (n8n(error={"message": "Bad request", "httpCode": "400"}), ("refund", ARGS, "error")),
        (n8n(executionStatus="running"), ("refund", ARGS, None)),
        (n8n(startTime=0), ("refund", ARGS, None)),
    ],
)
def test_the_shapes_of_an_n8n_tool_s_run(execution, call):
    assert told(execution) == [call]


def test_a_retried_n8n_execution_repeats_no_call_that_it_copied():
    assert told([n8n(execution="2", **gave(MADE)) | {"retryOf": "1"}, n8n(**gave(MADE))]) == [REFUNDED]


def test_flattened_n8n_data_that_grows_without_end_is_refused():
    table = [{"resultData": "1"}, *([str(at + 1)] * 2 for at in range(1, 60)), "x"]
    with pytest.raises(ValidationError, match="unpacks to too much"):
        runs_in({"id": "1", "data": json.dumps(table)})


def atif(*steps, **fields):
    return {"schema_version": "ATIF-v1.7", "session_id": "s1", "agent": {"name": "a"}, "steps": list(steps)} | fields


def acts(*results, tools=("refund",), **fields):
    calls = [{"tool_call_id": f"c{at}", "function_name": tool, "arguments": ARGS} for at, tool in enumerate(tools)]
    return {"source": "agent", "tool_calls": calls, "observation": {"results": list(results)}} | fields


def test_an_atif_subagent_s_calls_count_but_not_its_words_or_what_it_copied():
    done = acts({"content": json.dumps(MADE)})
    child = atif(done | {"is_copied_context": True}, done | {"message": "Told my parent."}, trajectory_id="child")
    handed = {"source_call_id": "c0", "content": "ok", "subagent_trajectory_ref": [{"trajectory_id": "child"}]}
    failed = acts({"source_call_id": "c0", "content": "full", "extra": {"is_error": True}}, tools=["email"])
    parent = atif(acts(handed, tools=["delegate"]), failed, subagent_trajectories=[child])
    assert told(parent) == [("delegate", ARGS, "ok"), REFUNDED, ("email", ARGS, "error")]


def test_a_dotnet_agent_framework_session():
    ask = {"$type": "functionCall", "callId": "c1", "name": "refund", "arguments": ARGS}
    messages = [
        {"role": "assistant", "contents": [ask]},
        {"role": "tool", "contents": [{"$type": "functionResult", "callId": "c1", "result": MADE}]},
    ]
    old_python = [each | {"role": {"type": "role", "value": each["role"]}} for each in messages]
    assert told({"stateBag": {"InMemoryChatHistoryProvider": {"messages": messages}}}) == [REFUNDED]
    assert told({"type": "agent_thread_state", "chat_message_store_state": {"messages": old_python}}) == [REFUNDED]


def test_a_page_of_adk_events_from_vertex_ai():
    event = {"name": "projects/p/reasoningEngines/1/sessions/42/events/7", "invocationId": "i", "author": "clerk"}
    parts = [
        {"functionCall": {"name": "refund", "args": ARGS}},
        {"functionResponse": {"name": "refund", "response": MADE}},
    ]
    [run] = runs_in({"sessionEvents": [event | {"content": {"parts": parts}}]})
    assert (run.id, [*map(brief, run.steps)]) == ("42", [REFUNDED])


def test_an_autogen_0_2_chat_has_each_parallel_result_and_the_right_speakers():
    asks = [{"id": each, "function": {"name": "refund", "arguments": json.dumps(ARGS)}} for each in "ab"]
    results = [{"tool_call_id": "a", "content": json.dumps(MADE)}, {"tool_call_id": "b", "content": "Error: no"}]
    chat = [
        {"role": "assistant", "name": "proxy", "content": "Hi"},
        {"role": "assistant", "content": None, "tool_calls": asks},
        {"role": "tool", "name": "proxy", "content": "both, joined", "tool_responses": results},
        {"role": "user", "name": "clerk", "content": "Done."},
    ]
    expected = ["user: Hi", REFUNDED, ("refund", ARGS, "error"), "agent: Done."]
    assert told({"chat_history": chat, "summary": ""}) == told(chat) == expected


@pytest.mark.parametrize(
    ("record", "caution"),
    [
        ({"id": "c2", "type": "webCall", "orgId": "o", "transcript": "AI: Hi"}, "no messages"),
        (
            {"call_id": "c2", "agent_id": "a", "call_status": "ended", "duration_ms": 9000},
            "no transcript_with_tool_calls",
        ),
        (
            {"name": "refund", "args": ARGS, "call": {"call_id": "c2", "transcript_with_tool_calls": []}},
            "Give the ended",
        ),
        ({"conversations": [{"agent_id": "a", "conversation_id": "c2", "call_duration_secs": 9}]}, "by its id"),
        ({"id": "2", "workflowId": "w", "mode": "webhook", "finished": True}, "includeData=true"),
        (dify(workflow_run_id="w1"), "tools that a chatflow ran"),
        ({"id": "s2", "appName": "shop", "events": [], "lastUpdateTime": 1}, "A listing leaves them out"),
        ({"type": "session", "service_session_id": "s2", "state": {}}, "kept by the model's service"),
        (atif(acts({"content": "$ ls"}, tools=())), "no tool_calls"),
        (atif(acts({"content": "$ ls"}, tools="ab")), "one observation for several calls"),
        ({"messages": [{"source": "clerk", "models_usage": None}], "stop_reason": None}, "without their fields"),
        (atif(continued_trajectory_ref="more.json"), "not beside them"),
    ],
)
def test_a_log_that_cannot_show_its_calls_says_so(record, caution, caplog):
    runs_in([vapi(VAPI_ASKS), record])
    assert caution in caplog.text


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="needs ../shared/data/more-logs")
@pytest.mark.parametrize(
    ("name", "tools"), [("adk_session.json", ["update_fc"]), ("atif_openhands.json", ["str_replace_editor", "finish"])]
)
def test_public_logs(name, tools):
    [run] = read_runs(PUBLIC / name, warn=pytest.fail)
    assert [call.tool for call in run.calls] == tools
    assert run.calls[0].answered
    assert brief(run.steps[0]).startswith("user: ")
