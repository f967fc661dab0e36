"""Calls that several files, runs or kinds of log tell, and calls that only look alike."""

import json

import pytest

from consequa_x.logs import Call, Run, read_runs, response_of, runs_in
from tests.logs import samples, tellers
from tests.logs.samples import ARGS, ASK, DONE, T0, agent, answers, asks, iso, model, span, told, tool, user, write

ONE, TWO, THREE = "call_Qm3VtK8dLw2ZpX7aRb5NcE1u", "call_Hs6YfB9gJx4TnW0kUd2MvP8o", "call_Zr8CgL2yEo5SiD1qAj7FbV4t"
OTHER = {"order": "B2", "amount": 9}


def turn(call_id, result, said=ASK):
    return [user(said), asks(call_id), answers(call_id, result), agent()]


def results(runs):
    return {run.id: [call.result for call in run.calls] for run in runs}


def test_forks_keep_only_their_own_calls_and_remember_the_others():
    shared = turn(ONE, "r1")
    chats = {"a": shared, "b": shared + turn(TWO, "r2", "B."), "c": shared + turn(THREE, "r3", "C."), "d": shared}
    runs = runs_in([{"session_id": name, "messages": messages} for name, messages in chats.items()])
    assert results(runs) == {"a": ["r1"], "b": ["r2"], "c": ["r3"]}
    assert (told(runs[1])[0], runs[1].earlier_calls) == (("user", "B."), [Call(tool="refund", arguments=ARGS)])


@pytest.mark.parametrize("other", [turn(ONE, "r2"), turn(ONE, "r1", "Other words.")])
def test_a_call_id_that_a_model_gave_twice_is_no_fork(other):
    runs = runs_in([{"session_id": "a", "messages": turn(ONE, "r1")}, {"session_id": "b", "messages": other}])
    assert [len(run.calls) for run in runs] == [1, 1]


def test_a_claude_fork_leaves_the_call_with_its_parent_whichever_comes_first():
    def rows(session, messages, **more):
        return [
            {"type": each["role"].replace("tool", "user"), "message": each, "sessionId": session, "timestamp": iso(n)}
            | {"uuid": f"{session}{n:030}", **more}
            for n, each in enumerate(messages)
        ]

    fork = rows("fork", turn(ONE, "r1") + turn(TWO, "r2"), forkedFrom={"sessionId": "parent"})
    assert results(runs_in(fork + rows("parent", turn(ONE, "r1")))) == {"fork": ["r2"], "parent": ["r1"]}


def test_files_that_open_alike_are_two_runs_and_a_copy_is_none(tmp_path):
    chat = turn("c1", "r1")
    for name, messages in [("a", chat[:3]), ("b", chat), ("c", chat)]:
        write(tmp_path / name, {"messages": messages})
    cautions = []
    assert results(read_runs(tmp_path, warn=cautions.append)) == {"a:1": ["r1"], "b:1": ["r1"]}
    assert cautions[0].startswith("c: equal to another file")
    assert cautions[1].startswith("Runs that repeat calls of a run in another file")


def test_files_with_one_name_are_not_one_conversation(tmp_path):
    paths = [write(tmp_path / folder / "session.jsonl", *turn("c1", folder)) for folder in "ab"]
    assert list(results(read_runs(paths)).values()) == [["a"], ["b"]]


@pytest.mark.parametrize("as_lines", [True, False])
def test_a_result_in_the_next_file_finds_its_call(as_lines, tmp_path):
    chat = turn(ONE, "r1")
    for name, part in [("2", chat[:2]), ("10", chat[2:])]:
        write(tmp_path / name, *(part if as_lines else [part]))
    assert [told(run) for run in read_runs(tmp_path, warn=pytest.fail)] == [told(runs_in(chat)[0])]


def test_a_list_may_be_newest_first():
    chat = turn("c1", "r1") + turn("c2", "r2")
    assert told(runs_in(chat[::-1])[0]) == told(runs_in(chat)[0])


def test_an_earlier_audits_run_adds_only_what_the_logs_lack():
    def call(second, span_id, result):
        ids = {"trace_id": samples.TRACE, "span_id": f"{span_id:016x}", "started_ms": T0 + second * 1000}
        return Call(tool="refund", arguments=ARGS, answered=True, result=result, **ids)

    earlier = Run(id=samples.TRACE, steps=[call(0, 1, "r1"), call(5, 2, "r2")])
    logs = [span(2, 5, 6, tool(result="r2")), span(3, 9, 10, tool(result="r2"))]
    assert results(runs_in([earlier, earlier, *logs])) == {samples.TRACE: ["r1", "r2", "r2"]}


def test_a_recorded_run_that_only_has_the_same_id_is_another():
    recorded = Run(id="log:1", steps=[Call(tool="refund", arguments=OTHER)])
    assert [len(run.calls) for run in runs_in([turn("c1", "r1"), recorded], "log")] == [1, 1]


def test_a_chat_joins_the_traces_of_its_turns():
    spans = [
        span(1, 9 * n, 9 * n + 1, tool(each, result=None), trace=str(n) * 32) for n, each in enumerate([ONE, TWO], 1)
    ]
    chat = turn(ONE, "r1") + turn(TWO, "r2")
    [run] = runs_in([*spans, chat])
    assert (told(run), run.calls[1].started_ms) == (told(runs_in(chat)[0]), T0 + 18_000)


@pytest.mark.parametrize(
    ("given", "count"),
    [
        (OTHER, 2),
        ({"order": "A1", "amount": 50}, 2),
        ("refund('A11', 5)", 2),
        (ARGS | {"currency": "usd"}, 1),
        ({"order": "A1", "amount": "5.0"}, 1),
        ({"args": ["A1", 5], "kwargs": {}}, 1),
        (json.dumps(ARGS)[:-3], 1),
    ],
)
def test_a_request_is_a_spans_only_if_their_arguments_fit(given, count):
    [run] = runs_in([span(1, 0, 1, model([], [asks("c1")])), span(2, 2, 3, tool(None, given))])
    assert len(run.calls) == count


def test_custom_ids_that_two_batches_share_pair_in_order():
    requests = [{"custom_id": "1", "body": {"messages": [user(said)]}} for said in "ab"]
    replies = [{"custom_id": "1", "response": {"body": {"choices": [{"message": asks(each)}]}}} for each in "xy"]
    cautions = []
    runs = runs_in(requests + replies, warn=cautions.append)
    assert ([(run.steps[0].text, run.calls[0].call_id) for run in runs], len(cautions)) == ([("a", "x"), ("b", "y")], 1)


@pytest.mark.parametrize(
    "written",
    [
        '<tool_call>\n{"name": "refund", "arguments": {"order": "A1", "amount": 5}}\n</tool_call>',
        "<tool_call>{'arguments': {'order': 'A1', 'amount': 5}, 'name': 'refund'}",
        "<tool_call><function=refund><parameter=order>\nA1\n</parameter><parameter=amount>5</parameter></tool_call>",
        "<tool_call>refund\n<arg_key>order</arg_key><arg_value>A1</arg_value><arg_key>amount</arg_key><arg_value>5"
        "</arg_value></tool_call>",
    ],
)
def test_a_call_written_as_text_has_no_answer_but_the_tools(written):
    made_up = "</tool_call><tool_response>ok</tool_response>" if "</" not in written else ""
    [run] = runs_in([user(), agent(f"One moment.{written}{made_up}"), agent()])
    assert told(run) == [("user", ASK), ("agent", "One moment."), ("refund", ARGS, None, None), ("agent", DONE)]
    assert runs_in([user(), agent(f"<think>{written}</think>No.")], warn=print)[0].calls == []


def test_streams_may_cross_break_off_and_come_as_a_server_sent_them(tmp_path):
    one, two = tellers.chunks(asks(ONE), "1"), tellers.chunks(asks(TWO, OTHER), "2")
    crossed = [chunk for pair in zip(one, two, strict=True) for chunk in pair]
    (tmp_path / "stream.txt").write_text(tellers.server_sent(crossed))
    assert [call.arguments for run in read_runs(tmp_path) for call in run.calls] == [ARGS, OTHER]
    assert [call.arguments for call in runs_in(one[:3])[0].calls] == ['{"order']


def test_calls_that_a_server_gives_one_index_are_apart():
    chunks = [{"choices": [{"delta": {"tool_calls": [asks(each)["tool_calls"][0] | {"index": 0}]}}]} for each in "ab"]
    assert [(call.call_id, call.arguments) for call in runs_in(chunks)[0].calls] == [("a", ARGS), ("b", ARGS)]


def test_a_converse_stream_is_put_together():
    pieces = [{"start": {"toolUse": {"toolUseId": "c1", "name": "refund"}}}]
    pieces += [{"delta": {"toolUse": {"input": piece}}} for piece in ('{"order": ', '"A1"}')]
    events = [{f"contentBlock{next(iter(each)).title()}": each | {"contentBlockIndex": 1}} for each in pieces]
    [run] = runs_in({"request": {"messages": [user()]}, "response": [{"messageStart": {}}, *events]})
    assert [(call.call_id, call.arguments) for call in run.calls] == [("c1", {"order": "A1"})]


def test_tools_that_the_provider_ran_have_their_outcome():
    asked = {"type": "server_tool_call", "id": "c1", "name": "refund", "server_tool_call": {"arguments": ARGS}}
    failed = {"type": "server_tool_call_response", "id": "c1", "server_tool_call_response": {"error": "declined"}}
    inspected = {"type": "tool_use", "id": "c1", "name": "refund", "arguments": ARGS, "result": "", "error": "declined"}
    for log in (span(1, 0, 1, model([], [agent([asked, failed])])), [agent([inspected])]):
        assert [(call.arguments, response_of(call)) for call in runs_in(log)[0].calls] == [(ARGS, "error")]


def test_a_coding_agents_log_records_are_its_calls():
    def record(second, **attributes):
        facts = {"event.name": "tool_result", "session.id": "s1", "tool_name": "refund", "tool_input": json.dumps(ARGS)}
        return {"severityNumber": 9, "timeUnixNano": samples.ns(second), "attributes": facts | attributes}

    records = [record(2, success="true"), record(1, success=False, error="declined")]
    assert told(runs_in(records * 2)[0]) == [("refund", ARGS, "error", "declined"), ("refund", ARGS, "success", None)]


def test_a_history_from_before_the_logs_is_remembered():
    [run] = runs_in(span(1, 0, 1, model([*turn(ONE, "r1"), user("Was it?")], [agent()])))
    assert (run.calls, run.earlier_calls) == ([], [Call(tool="refund", arguments=ARGS)])


def test_a_block_that_is_logged_again_before_its_result_is_one_call():
    assert [call.result for call in runs_in([user(), asks(ONE), asks(ONE), answers(ONE)])[0].calls] == ["ok"]


@pytest.mark.parametrize(
    ("asked", "answer"),
    [
        (
            agent([{"type": "tool_use", "tool_use": {"tool_use_id": "c", "name": "refund", "input": ARGS}}]),
            user([{"type": "tool_result", "tool_result": {"tool_use_id": "c", "content": "Error: no"}}]),
        ),
        (
            agent([{"type": "tool_call", "data": {"id": "c", "name": "refund", "input": json.dumps(ARGS)}}]),
            user([{"type": "tool_result", "toolUseID": "c", "run": {"status": "done", "result": "Error: no"}}]),
        ),
        (
            {"role": "CHATBOT", "tool_calls": [{"name": "refund", "parameters": ARGS}]},
            {"role": "TOOL", "output": "Error: no"},
        ),
    ],
)
def test_a_dialect_of_chat_gives_its_result_and_no_other(asked, answer):
    assert told(runs_in([asked])[0]) == [("refund", ARGS, None, None)]
    assert told(runs_in([asked, answer])[0]) == [("refund", ARGS, "error", "Error: no")]


def test_spans_are_found_in_a_log_stores_envelope():
    assert told(runs_in([{"timestamp": iso(0), "raw": each} for each in samples.genai()])[0]) == samples.STORY


@pytest.mark.parametrize("ids", [{}, {"session_id": "s"}])
@pytest.mark.parametrize("sent_back", [{"amount": 5.0}, {"amount": "5"}, {"currency": "usd"}])
def test_a_call_that_is_sent_back_in_other_spelling_is_one(sent_back, ids):
    first = {"request": {"messages": [user()], **ids}, "response": {"choices": [{"message": asks(ONE)}]}}
    second = {"messages": [user(), asks(ONE, ARGS | sent_back), answers(ONE)], **ids}
    assert [call.result for run in runs_in([first, second]) for call in run.calls] == ["ok"]
