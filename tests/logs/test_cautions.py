"""A count that may be wrong is never given in silence, and a log that is whole gives no caution."""

import gzip
import json
from collections import Counter

import pytest

from consequa_x.errors import ValidationError
from consequa_x.logs import read_runs, runs_in
from tests.logs import samples
from tests.logs.samples import ARGS, SAMPLES, agent, answers, asks, model, span, tool, user, write

ONE = "call_Qm3VtK8dLw2ZpX7aRb5NcE1u"
READ = [user(), asks("c1"), answers("c1")]


def cautions_of(log):
    """An error counts as one."""
    found = []
    try:
        runs_in(log, warn=found.append)
    except ValidationError as error:
        found.append(str(error))
    return " ".join(found)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_log_that_is_whole_gives_no_caution(name):
    assert cautions_of(SAMPLES[name][1]()) == ""


@pytest.mark.parametrize(
    "log",
    [
        [*READ, agent() | {"actions": [{"tool": "refund", "input": ARGS, "id": "c2"}]}],
        [*READ, agent() | {"toolRequests": [{"toolCallId": "c2", "name": "refund", "arguments": "{}"}]}],
        [*READ, agent([{"type": "tool", "tool": "void", "callID": "c2", "state": {"input": ARGS}}])],
        [*READ, agent([{"type": "ToolInvocation", "name": "void", "input": ARGS}])],
        [*READ, {"role": "executor", "content": {"function_name": "void", "params": ARGS}}],
        {"messages": READ, "intermediate_steps": [[{"tool": "void", "tool_input": ARGS}, "ok"]]},
        {"messages": [user(), agent()], "steps": [{"action": "void(A1)", "observation": "ok"}]},
        [*READ, asks("c2") | user()],
        {"messages": READ, "trace": json.dumps([{"name": "void", "arguments": ARGS}])},
        {"request": {"messages": READ}, "response": {"reply": {"toolCalls": [{"name": "void", "input": ARGS}]}}},
        {"request": {"messages": READ}, "response": json.dumps({"calls": [{"name": "void", "args": ARGS}]})},
        {"data": [{"messages": READ}], "included": [{"tool_name": "void", "tool_input": ARGS}]},
        [*samples.claude_agent(), {"type": "tool_call", "call_id": "c3", "tool_call": {"readToolCall": {"args": {}}}}],
        [span(1, 0, 1, tool()), span(2, 2, 3, {"app.tool_name": "void"}, 1)],
        [span(1, 0, 1, model([user()], [agent()])), span(2, 2, 3, {}, 1, name="tool.void")],
        [span(1, 0, 1, model([], [agent() | {"invocations": [{"name": "void", "input": ARGS}], "x": "tool"}]))],
    ],
)
def test_a_call_in_an_unknown_dialect_is_reported(log):
    assert "what looks like tool calls" in cautions_of(log)


@pytest.mark.parametrize(
    "log",
    [
        {"messages": READ, "tools": [{"name": "void", "description": "Voids.", "parameters": {"order": "str"}}]},
        {"messages": READ, "available": [{"function": {"name": "void", "parameters": {"type": "object"}}}]},
        {"messages": READ, "expected_calls": [{"name": "void", "arguments": ARGS}]},
        {"messages": READ, "raw_request": {"messages": READ}},
        [asks("c1"), answers("c1") | {"content": {"tool": "void", "arguments": ARGS}, "status": "success"}],
        [user("Use <tool_call> tags."), agent("I will write `<tool_call>` and then {your} JSON.")],
        [user("How do I list files?"), agent("```bash\nls\n```"), user("Thanks.")],
    ],
)
def test_what_only_resembles_a_call_is_not(log):
    assert cautions_of(log) == ""


@pytest.mark.parametrize(
    ("said", "heard"),
    [
        ("```bash\nls\n```", "<returncode>0</returncode>"),
        ("Thought: pay.\nAction: refund\nAction Input: A1", "ok"),
        ("<function=refund><parameter=order>A1</parameter></function>", "ok"),
        ('[TOOL_CALLS] [{"name": "refund"}]', "ok"),
        ('{"name": "refund", "parameters": {"order": "A1"}}', "ok"),
        ("refund('A1')", "Observation: ok"),
    ],
)
def test_actions_in_prose_are_reported(said, heard):
    assert "wrote its actions" in cautions_of([user(), agent(said), user(heard), agent()])


def test_spans_that_were_cut_or_lost_are_reported():
    export = samples.otlp()
    export["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["droppedAttributesCount"] = 3
    assert "attributes were dropped" in cautions_of(export)
    assert "cut short" in cautions_of(
        span(1, 0, 1, model() | {"gen_ai.output.messages": json.dumps([asks(ONE)])[:-30]})
    )
    assert "results whose call is not" in cautions_of(span(1, 0, 1, model([asks(ONE), answers(ONE)], [agent()])))


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ({"next_cursor": "x"}, {"next_cursor": None}),
        ({"has_more": True}, {"has_more": False}),
        ({"next_page_token": "x"}, {}),
        ({"meta": {"cursor": "x"}}, {"meta": {}}),
        ({"cursors": {"next": "x"}}, {"cursors": {"next": None}}),
        ({"meta": {"page": 1, "totalPages": 2}}, {"meta": {"page": 2, "totalPages": 2}}),
    ],
)
def test_a_listing_needs_its_last_page(first, last):
    assert "lack a page" in cautions_of({"data": samples.genai()} | first)
    assert cautions_of([{"data": []} | last, {"data": samples.genai()} | first]) == ""


def test_a_numbered_page_is_missed():
    pages = [{"data": samples.genai(), "meta": {"page": page, "totalPages": 3}} for page in (1, 3)]
    assert "lack a page" in cautions_of(pages)


@pytest.mark.parametrize(
    "content", ["", "\n", "[]", "{}", '{"data": [], "next_cursor": null}', '{"resourceSpans": []}']
)
def test_an_empty_log_stops_nothing(content, tmp_path):
    (path := tmp_path / "log.json").write_text(content)
    cautions = []
    assert (list(read_runs(path, warn=cautions.append)), cautions) == ([], [f"{path}: the logs are empty."])
    assert len(list(read_runs([path, write(tmp_path / "b.jsonl", READ)], warn=pytest.fail))) == 1


def test_a_last_line_may_be_torn_anywhere(tmp_path):
    line = json.dumps(
        {"id": "é€", "n": -1.5e3, "ok": True, "x": None, "e": "\x01", "messages": READ}, ensure_ascii=False
    )
    data, path = line.encode(), tmp_path / "log.jsonl"
    for end in range(1, len(data)):
        path.write_bytes(data + b"\n" + data[:end])
        cautions = []
        assert len(list(read_runs(path, warn=cautions.append))) == 1
        assert cautions == ["log.jsonl: the last line, line 2, is cut short and was left out."]


def test_a_bedrock_body_that_is_stored_aside_is_read_or_missed(tmp_path):
    halves = {"input": {"inputBodyS3Path": "s3://logs/data/r1_input.json.gz"}, "output": {"outputBodyJson": agent()}}
    log, cautions = write(tmp_path / "log.jsonl", {"schemaType": "ModelInvocationLog", **halves}), []
    assert [run.calls for run in read_runs(log, warn=cautions.append)] == [[]]
    assert "stored aside in S3" in cautions[0]
    (tmp_path / "data").mkdir()
    body = {"messages": [user(), asks(ONE), answers(ONE)]}
    (tmp_path / "data/r1_input.json.gz").write_bytes(gzip.compress(json.dumps(body).encode()))
    for given in (log, tmp_path):
        assert [len(run.calls) for run in read_runs(given, warn=pytest.fail)] == [1]


def test_more_public_logs_give_their_calls_or_a_caution(shared_data):
    folder = shared_data / "more-logs"
    for entry in json.loads((folder / "manifest.json").read_text()):
        cautions = []
        calls = [call for run in read_runs(folder / entry["path"], warn=cautions.append) for call in run.calls]
        if "text actions" in entry["format"]:
            assert "wrote its actions" in cautions[0]
            continue
        assert Counter(call.tool for call in calls) == entry["tool_names"], entry["path"]
        assert all(call.arguments and call.answered for call in calls if call.tool != "finish"), entry["path"]
