"""Histories, dialects and files as other people's programs leave them."""

import json
from itertools import permutations

import pyarrow as pa
import pytest

from consequa_x.errors import ValidationError
from consequa_x.logs import read_runs, response_of, runs_in

USER, DONE = {"role": "user", "content": "Refund A1"}, {"role": "assistant", "content": "Done."}


def exchange(number, result):
    call_id = f"call_{number}Zq83LmT2vRb9KdW4"
    request = {"id": call_id, "type": "function", "function": {"name": "refund", "arguments": "{}"}}
    return [
        {"role": "assistant", "tool_calls": [request]},
        {"role": "tool", "tool_call_id": call_id, "content": result},
    ]


FIRST, SECOND = exchange(1, "Error: timed out"), exchange(2, "ok")


def responses(runs):
    return [[response_of(call) for call in run.calls] for run in runs]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


@pytest.mark.parametrize("opening", [USER, {"role": "user", "content": "So far: a refund timed out."}])
def test_a_history_that_lost_its_middle_repeats_no_call(opening):
    asked = [([USER], FIRST[0]), ([USER, *FIRST], SECOND[0]), ([opening, *SECOND], DONE)]
    records = [{"request": {"messages": past}, "response": {"choices": [{"message": new}]}} for past, new in asked]
    assert responses(runs_in(records)) == [["timeout", "success"]]
    for shuffled in permutations(records):
        assert sorted(each for run in responses(runs_in(list(shuffled))) for each in run) == ["success", "timeout"]


def two_calls(call, result, key="content"):
    """`pay` fails and `tell` succeeds. Their results come in the other order."""
    return [
        {"role": "assistant", key: [call("pay"), call("tell")]},
        *({"role": "tool", **result(tool, text)} for tool, text in (("tell", "Sent"), ("pay", "Error: declined"))),
    ]


DIALECTS = {
    "Ollama": two_calls(
        lambda tool: {"function": {"name": tool, "arguments": {"n": 1}}},
        lambda tool, text: {"tool_name": tool, "content": text},
        "tool_calls",
    ),
    "Haystack": two_calls(
        lambda tool: {"tool_call": {"tool_name": tool, "arguments": {"n": 1}, "id": tool}},
        lambda tool, text: {"content": [{"tool_call_result": {"result": text, "origin": {"id": tool}}}]},
    ),
    "LlamaIndex": two_calls(
        lambda tool: {"block_type": "tool_call", "tool_call_id": tool, "tool_name": tool, "tool_kwargs": {"n": 1}},
        lambda tool, text: {
            "additional_kwargs": {"tool_call_id": tool},
            "blocks": [{"block_type": "text", "text": text}],
        },
        "blocks",
    ),
    "Semantic Kernel": two_calls(
        lambda tool: {"content_type": "function_call", "id": tool, "name": tool, "arguments": '{"n": 1}'},
        lambda tool, text: {"items": [{"content_type": "function_result", "id": tool, "result": text}]},
        "items",
    ),
}


@pytest.mark.parametrize("name", DIALECTS)
def test_each_result_finds_its_call(name):
    [run] = runs_in(DIALECTS[name], warn=pytest.fail)
    found = [(call.tool, call.arguments, call.result) for call in run.calls]
    assert found == [("pay", {"n": 1}, "Error: declined"), ("tell", {"n": 1}, "Sent")]


def test_a_preliminary_output_is_no_answer():
    part = {"type": "tool-pay", "toolCallId": "c", "state": "output-available", "output": "...", "preliminary": True}
    assert responses(runs_in([{"role": "assistant", "parts": [part]}])) == [[None]]


@pytest.mark.parametrize("endings", [(".2", ".1", ""), (".2026-01-04", ".2026-01-05", "")])
def test_rotated_files_are_read_oldest_first(endings, tmp_path):
    for ending, messages in zip(endings, ([USER], FIRST, SECOND), strict=True):
        (tmp_path / f"agent.log{ending}").write_bytes(lines(each | {"session_id": "s"} for each in messages))
    for given in (tmp_path, sorted(tmp_path.iterdir())):
        assert responses(read_runs(given)) == [["timeout", "success"]]


@pytest.mark.parametrize("with_lengths", [False, True])
def test_zstandard_is_read_unless_it_is_cut(with_lengths, tmp_path):
    frames = [
        pa.compress(lines([{"id": name, "messages": each}]), "zstd", asbytes=True)
        for name, each in (("a", FIRST), ("b", SECOND))
    ]
    packed = b"".join(len(frame).to_bytes(4) * with_lengths + frame for frame in frames)
    (path := tmp_path / "log.zst").write_bytes(packed)
    assert responses(read_runs(path, warn=pytest.fail)) == [["timeout"], ["success"]]
    path.write_bytes(packed[:-9])
    with pytest.raises(ValidationError, match="cut short"):
        list(read_runs(path))


HEADER = "name,span_kind,context.trace_id,context.span_id,attributes.input.value,attributes.output.value\n"
ROW = f"refund,TOOL,{'a' * 32},{'b' * 16},A1,Error: declined\n"


@pytest.mark.parametrize(
    "text",
    [
        HEADER.upper() + ROW,
        HEADER.title().replace("_", " ").replace(",", " , ") + ROW,
        HEADER + "   \n" + ROW + " , ,\n",
        "Spans of Monday\n\n" + HEADER + ROW,
        (HEADER + ROW) * 2,
    ],
)
def test_a_phoenix_table_may_have_been_through_a_spreadsheet(text, tmp_path):
    (tmp_path / "spans.csv").write_text(text)
    assert responses(read_runs(tmp_path, warn=pytest.fail)) == [["error"]]


@pytest.mark.parametrize("has_subagent", [False, True])
def test_a_claude_session_without_its_subagents_is_a_caution(has_subagent):
    def row(role, block, **fields):
        return {"type": role, "sessionId": "s", "message": {"role": role, "content": [block]}, **fields}

    rows = [
        row("assistant", {"type": "tool_use", "id": "t1", "name": "Task", "input": {}}),
        row(
            "user",
            {"type": "tool_result", "tool_use_id": "t1", "content": "ok"},
            toolUseResult={"totalToolUseCount": 1},
        ),
        row("assistant", {"type": "tool_use", "id": "t2", "name": "refund", "input": {}}, isSidechain=True),
    ]
    warnings = []
    runs_in(rows[: 2 + has_subagent], warn=warnings.append)
    assert ["subagents" in each for each in warnings] == [True] * (not has_subagent)
