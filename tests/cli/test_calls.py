import csv
import io
import json

from tests.logs.samples import ARGS, answers, asks, chat, user, write


def test_the_text_lists_each_run_and_call(cli, tmp_path):
    log = write(tmp_path / "log.jsonl", chat() | {"id": "a"}, [asks("c", {})], [user("Hello.")])
    assert cli("calls", log).out.splitlines() == [
        "a",
        '   1  refund {"order":"A1","amount":5}',
        "      error: card declined",
        '   2  refund {"order":"A1","amount":5}',
        '      success: {"id":"r1"}',
        "log.jsonl:2",
        "   1  refund {}",
        "      no result",
        "log.jsonl:3: no tool calls",
        "",
        "3 calls in 3 runs",
    ]


def test_the_json_has_an_object_for_each_call(cli, tmp_path):
    log = write(tmp_path / "log.json", {"id": "a", "messages": [asks("c1"), answers("c1", {"id": 1}), asks(None)]})
    shared = {"run_id": "a", "tool": "refund", "arguments": ARGS}
    assert json.loads(cli("calls", log, "--format", "json").out) == [
        shared | {"call": 1, "call_id": "c1", "result": {"id": 1}, "response": "success"},
        shared | {"call": 2, "call_id": None, "result": None, "response": None},
    ]


def test_captured_text_stays_text(cli, tmp_path):
    log = write(tmp_path / "log.json", {"id": "=1+1", "messages": [asks("c", {}, "@t"), answers("c", "\x1b[2J\u202e")]})
    assert list(csv.reader(io.StringIO(cli("calls", log, "--format", "csv").out))) == [
        ["run_id", "call", "call_id", "tool", "arguments", "result", "response"],
        ["'=1+1", "1", "c", "'@t", "{}", "\\x1b[2J\\u202e", "success"],
    ]
    for name in ("text", "json"):
        assert not {"\x1b", "\u202e"} & set(cli("calls", log, "--format", name).out)


def test_a_broken_line_gives_one_message_and_no_output(cli, tmp_path):
    log = write(tmp_path / "log.jsonl", chat())
    log.write_text(log.read_text() + '{"messages": [}\n')
    done = cli("calls", log, "--output", tmp_path / "calls.txt")
    assert (done.status, done.out) == (2, "")
    assert (
        done.err
        == f"consequa-x: {log}, line 2: not valid JSON: expecting value at column 15. Mend or remove the line.\n"
    )
    assert not (tmp_path / "calls.txt").exists()


def test_the_log_format_can_be_named_and_the_output_saved_once(cli, tmp_path):
    log = write(tmp_path / "log.json", chat())
    assert cli("calls", log, "--log-format", "otlp").status == 2
    words = ("calls", log, "--log-format", "openai-chat", "--output", tmp_path / "calls.txt")
    assert [cli(*words).status, cli(*words).status] == [0, 2]
    assert (tmp_path / "calls.txt").read_text().endswith("2 calls in 1 run\n")
