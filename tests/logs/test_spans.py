import json
import random

import pytest

from consequa_x.logs import read_runs, response_of, runs_in
from tests.logs import samples
from tests.logs.samples import ARGS, ASK, DONE, STORY, TRACE, agent, answers, asks, model, span, told, tool, user, write

ONE, TWO = (f"call_{letter * 24}" for letter in "ab")
CALL, SAID = ("refund", ARGS, "success", "ok"), ("agent", DONE)


def story(*spans):
    [run] = runs_in(list(spans))
    return told(run)


@pytest.mark.parametrize("seed", range(5))
def test_spans_may_come_in_any_order_in_any_file_and_twice(seed, tmp_path):
    spans = samples.genai() * 2
    random.Random(seed).shuffle(spans)
    write(tmp_path / "a.jsonl", *(samples.otlp([each]) for each in spans[:4]))
    write(tmp_path / "b.jsonl", *spans[4:])
    assert [told(run) for run in read_runs(tmp_path)] == [STORY]


def test_a_resumed_conversation_is_one_run_over_several_traces():
    root = {"gen_ai.conversation.id": "c1"}
    spans = [
        each
        for start, trace in [(10, "b" * 32), (0, "a" * 32)]
        for each in (
            span(2, start + 1, start + 2, tool("c1", result=trace[0]), 1, trace),
            span(1, start, start + 3, root, trace=trace),
        )
    ]
    [run] = runs_in(spans)
    assert (run.id, [call.result for call in run.calls]) == ("c1", ["a", "b"])


def test_a_batch_is_split_by_conversation_but_an_inner_agent_is_not():
    spans = [
        span(1, 0, 9, {}),
        span(2, 1, 4, {"session.id": "a"}, 1),
        span(3, 2, 3, tool(**{"session.id": "inner"}), 2),
        span(4, 5, 6, tool(**{"session.id": "b"}), 1),
    ]
    assert {run.id: len(run.calls) for run in runs_in(spans)} == {"a": 1, "b": 1}


def test_a_request_whose_span_was_never_exported_is_a_call_with_no_result():
    other = {"order": "B2", "amount": 1}
    assert story(
        span(1, 0, 1, model([], [asks(ONE), asks(TWO, other)])),
        span(2, 2, 3, tool(result=None), error="busy"),
        span(3, 4, 5, tool(ONE)),
    ) == [("refund", other, None, None), ("refund", ARGS, "error", "busy"), CALL]


@pytest.mark.parametrize("second_trace", [samples.TRACE, "b" * 32])
def test_with_only_the_model_traced_calls_come_from_its_messages(second_trace):
    later = model([user(), asks(ONE), answers(ONE)], [agent()])
    assert story(span(1, 0, 1, model([user()], [asks(ONE)])), span(2, 2, 3, later, trace=second_trace)) == [
        ("user", ASK),
        CALL,
        SAID,
    ]


def test_history_in_a_prompt_is_not_read_again():
    earlier = [user("Before."), asks(TWO), answers(TWO), agent("Refunded before.")]
    assert story(span(1, 0, 1, model([*earlier, user()], [agent()]))) == [("user", ASK), SAID]


@pytest.mark.parametrize("given", [None, "A1", {"input": "A1"}, "__REDACTED__"])
def test_a_span_that_lacks_arguments_or_a_result_takes_them_from_the_model(given):
    assert story(
        span(1, 0, 1, model([], [asks("c1", {"order": "A1"})])),
        span(2, 2, 3, tool(None, given, None)),
        span(3, 4, 5, model([answers("c1")])),
    ) == [("refund", {"order": "A1"}, "success", "ok")]


def test_what_the_tool_was_given_outranks_what_the_model_asked_for():
    asked = model([], [asks("c1", {"order": "A1", "amount": 500})])
    assert story(span(1, 0, 1, asked), span(2, 2, 3, tool("c1"))) == [CALL]


def test_nested_spans_tell_each_thing_once():
    announced = [asks(ONE) | {"content": "One moment."}]
    assert story(
        span(1, 0, 9, model([user()], [agent()], "invoke_agent")),
        span(2, 1, 5, model([user()], announced), 1),
        span(3, 1.5, 2, model([user()], announced), 2),
        span(4, 3, 4, tool(ONE), 2),
        span(5, 3.1, 3.9, tool(result=None), 4),
        span(6, 3.2, 3.8, tool(ONE), 1),
        span(7, 6, 7, model([], [agent()]), 1),
    ) == [("user", ASK), ("agent", "One moment."), CALL, SAID]


def test_what_a_model_says_inside_a_tool_is_not_the_agents_claim():
    assert story(
        span(1, 0, 9, model([], [agent()], "invoke_agent")),
        span(2, 1, 5, tool(), 1),
        span(3, 2, 3, model([user("Draft it.")], [agent("Dear customer")]), 2),
    ) == [CALL, SAID]


def test_parallel_calls_that_are_equal_are_still_two():
    assert story(span(1, 0, 2, tool()), span(2, 0, 2, tool())) == [CALL, CALL]


@pytest.mark.parametrize(
    ("attributes", "error", "response"),
    [
        (tool(result=None), None, None),
        (tool(result=None), "", "error"),
        (tool(result=None, **{"error.type": "TimeoutError"}), "", "timeout"),
        (tool(result="try later"), "ReadTimeout", "timeout"),
        (tool(result=None), "KeyError('a')\n\nTraceback (most recent call last):\n  get(timeout)", "error"),
        (tool(result=None), "GraphInterrupt((Interrupt(value='ok?'),))", None),
    ],
)
def test_what_a_tool_span_says_of_the_outcome(attributes, error, response):
    assert response_of(runs_in(span(1, 0, 1, attributes, error=error))[0].calls[0]) == response


def test_spans_without_times_keep_their_order():
    [run] = runs_in([each | {"start_time": None, "end_time": None} for each in samples.genai()])
    assert told(run) == STORY
    assert {(call.started_ms, call.ended_ms) for call in run.calls} == {(None, None)}


def test_parents_that_form_a_loop_lose_no_call():
    assert story(span(1, 0, 1, tool("a"), 2), span(2, 2, 3, tool("b"), 1), span(3, 4, 5, tool("c"), 3)) == [CALL] * 3


def test_labels_come_from_the_service_the_metadata_and_the_users_own_attributes():
    own = {"tenant": "acme", "metadata": json.dumps({"prompt": "v2", "langgraph_step": 3}), "http.method": "POST"}
    turn = model() | {"gen_ai.request.model": "m", "gen_ai.agent.name": "billing"}
    [run] = runs_in(samples.otlp([span(1, 0, 3, own), span(2, 1, 2, turn, 1)]))
    assert (run.agent, run.labels) == (
        "billing",
        {"service.name": "shop", "tenant": "acme", "prompt": "v2", "model": "m"},
    )


def test_a_trace_with_nothing_of_an_agent_is_no_run():
    assert len(runs_in([span(1, 0, 1, {"http.method": "GET"}, trace="b" * 32), span(1, 0, 1, tool())])) == 1


def test_an_mcp_call_traced_at_both_ends_is_one_call_as_the_agent_saw_it():
    mcp = {"mcp.method.name": "tools/call"}
    assert story(
        span(3, 1.2, 9, mcp | {"gen_ai.tool.call.result": "r1"}, 2, name="tools/call refund"),
        span(2, 1.1, 4, mcp, 1, name="tools/call refund"),
        span(1, 1, 4, tool(result=None, name="mcp__shop__refund"), error="Request timed out"),
    ) == [("mcp__shop__refund", ARGS, "timeout", "Request timed out")]


def test_a_resumed_agent_that_gives_back_its_whole_history_repeats_no_call():
    state = [user(), asks("c1"), answers("c1")]
    turns = [model([], each, "invoke_agent") | {"session.id": "s"} for each in (state, [*state, agent()])]
    assert story(span(1, 0, 3, turns[0]), span(2, 1, 2, tool("c1"), 1), span(1, 5, 6, turns[1], trace="b" * 32)) == [
        CALL,
        SAID,
    ]


@pytest.mark.parametrize("write_spans", [samples.otlp, samples.jaeger, samples.genai])
def test_a_call_has_the_ids_of_its_span(write_spans):
    assert [(call.trace_id, call.span_id) for call in runs_in(write_spans())[0].calls] == [
        (TRACE, f"{span_id:016x}") for span_id in (2, 3)
    ]


def test_a_call_with_no_span_has_those_of_the_span_that_asked_and_no_trace_id_is_made_up():
    [call] = runs_in(span(7, 0, 1, model([user()], [asks("c1")])))[0].calls
    assert (call.trace_id, call.span_id) == (TRACE, f"{7:016x}")
    [call] = runs_in({"span_id": "s", "attributes": tool()})[0].calls
    assert (call.trace_id, call.span_id) == (None, "s")
