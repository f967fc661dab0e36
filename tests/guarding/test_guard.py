"""A guard stops the second payment."""

import asyncio
import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier

import pytest

import consequa_x as cx
from consequa_x.guarding import memory
from consequa_x.logs import Call, response_of


def state_of(withheld):
    return withheld.state


def after(bank, mishap, tool, *arguments):
    bank.mishaps.append(mishap)
    with pytest.raises((TimeoutError, ValueError)):
        tool(*arguments)
    time.sleep(0.003)


def in_openai_agents(tool):
    from agents import Agent, RunConfig, Runner, function_tool
    from agents.testing import ScriptedModel, assistant_message, function_call

    calls = [
        [function_call("refund", f'{{"order": "A1", "amount": 50, "key": "k{n}"}}', call_id=f"c{n}")] for n in (1, 2)
    ]
    agent = Agent(
        name="support", model=ScriptedModel([*calls, [assistant_message("Done.")]]), tools=[function_tool(tool)]
    )
    result = asyncio.run(Runner.run(agent, "Refund me.", run_config=RunConfig(tracing_disabled=True)))
    return [item.output for item in result.new_items if item.type == "tool_call_output_item"][-1]


def in_langgraph(tool):
    from langchain_core.messages import AIMessage
    from langgraph.graph import MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    calls = [{"name": "refund", "args": {"order": "A1", "amount": 50, "key": f"k{n}"}, "id": f"c{n}"} for n in (1, 2)]
    script = iter([*(AIMessage("", tool_calls=[each]) for each in calls), AIMessage("Done.")])
    graph = StateGraph(MessagesState).add_node("model", lambda _: {"messages": [next(script)]})
    graph.add_node("tools", ToolNode([tool], handle_tool_errors=True)).set_entry_point("model")
    graph.add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return asyncio.run(graph.compile().ainvoke({"messages": [("user", "Refund me.")]}))["messages"][-2].content


@pytest.mark.parametrize("run_agent", [in_openai_agents, in_langgraph])
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(("is_guarded", "paid"), [(True, 1), (False, 2)])
def test_a_model_that_retries_after_a_lost_answer(bank, run_agent, is_async, is_guarded, paid):
    async def refund(order: str, amount: int, key: str) -> dict:
        """Refund an order."""
        return bank.refund(order, amount, key)

    bank.mishaps.append("lost answer")
    tool = refund if is_async else bank.refund
    told = run_agent(bank.contracts(within=0, link={}).guard(tool) if is_guarded else tool)
    assert bank.paid == paid
    assert str(told).startswith("Already done") == is_guarded


@pytest.mark.parametrize("mishap", [None, "lost answer", "lost request"])
@pytest.mark.parametrize(("is_guarded", "paid"), [(True, 1), (False, 2)])
def test_two_threads_at_once(bank, mishap, is_guarded, paid):
    both = Barrier(2)

    def refund(order, amount, key):
        with suppress(Exception):
            both.wait(0.3)  # With no guard, both are inside before either pays.
        return bank.refund(order, amount, key)

    tool = bank.contracts(within=0, link={}).guard(refund) if is_guarded else refund
    if mishap:
        after(bank, mishap, tool, "A1", 50, "k0")
        both.reset()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda key: tool("A1", 50, key), ["k1", "k2"]))
    assert bank.paid == paid + (mishap == "lost answer" and not is_guarded)


def test_a_lost_request_is_withheld_until_its_deadline_and_then_runs_once(bank):
    patient = bank.contracts().guard(bank.refund, answer=state_of)
    after(bank, "lost request", patient, "A1", 50, "k1")
    assert (patient("A1", 50, "k2"), patient("A1", 51, "k3")) == ("unknown", {"ok": True})
    prompt = bank.contracts(within=0, link={}).guard(bank.refund, answer=state_of)
    after(bank, "lost request", prompt, "B2", 50)
    assert [prompt("B2", 50), prompt("B2", 50)] == [{"ok": True}, "done"]


def test_a_call_that_landed_is_done_before_its_deadline(bank):
    refund = bank.contracts().guard(bank.refund, answer=state_of)
    after(bank, "lost answer", refund, "A1", 50, "k1")
    assert (refund("A1", "50.00", "k2"), bank.paid) == ("done", 1)


def test_a_refusal_or_a_success_holds_nothing_back(bank):
    refund = bank.contracts().guard(bank.refund)
    after(bank, "refusal", refund, "A1", 50)
    assert [refund("A1", 50), refund("A1", 50)] == [{"ok": True}] * 2


def test_a_tool_that_fails_after_its_write_is_not_run_again(bank):
    contracts = bank.contracts()
    refund, deposit = (contracts.guard(each, answer=state_of) for each in (bank.refund, bank.deposit))
    after(bank, "refusal", refund, "A1", 50, "k0")
    after(bank, "no receipt", refund, "A1", 50, "k1")
    assert (refund("A1", 50, "k2"), refund("A1", 50, "k3"), bank.paid) == ("done", "done", 1)
    after(bank, "refusal", deposit, 30)
    after(bank, "no receipt", deposit, 30)
    assert (deposit(30), bank.execute("SELECT balance FROM accounts")) == ("escalate", [(130,)])


def test_a_refusal_is_not_taken_for_an_earlier_success_nor_held_up_by_an_outage(bank):
    refund = bank.contracts(link={}).guard(bank.refund)
    refund("A1", 50)
    after(bank, "refusal", refund, "A1", 50)
    assert refund("A1", 50) == {"ok": True}
    blind = bank.contracts().with_sources({"refunds": lambda: 1 / 0}).guard(bank.refund)
    after(bank, "refusal", blind, "B2", 50)
    assert blind("B2", 50) == {"ok": True}


def test_a_plain_function_that_hands_on_a_coroutine(bank):
    def refund(order, amount, key):
        return asyncio.to_thread(bank.refund, order, amount, key)

    async def main(tool):
        return await asyncio.gather(tool("A1", 50, "k1"), tool("A1", 50, "k2"), return_exceptions=True)

    bank.mishaps.append("lost answer")
    assert (asyncio.run(main(bank.contracts().guard(refund, answer=state_of)))[1], bank.paid) == ("done", 1)


def test_arguments_in_one_object_after_a_context(bank):
    def refund(context, request):
        return bank.refund(**request)

    tool = bank.contracts().guard(refund, answer=state_of)
    after(bank, "lost answer", tool, {"user": 1}, {"order": "A1", "amount": 50})
    assert [tool({}, {"order": order, "amount": 50}) for order in ("A1", "B2")] == ["done", {"ok": True}]


def test_a_contract_that_needs_what_the_tool_is_not_given_is_refused_before_it_runs(bank):
    with pytest.raises(cx.ContractError, match=r"\$args.order, which it does not take. Did you mean 'order_id'"):
        bank.contracts().guard(lambda order_id, amount: bank.refund(order_id, amount), name="refund")
    with pytest.raises(cx.ContractError, match="does not take"):
        bank.contracts().guard(lambda a, b: bank.refund(a, b), name="refund")("A1", 50)
    with pytest.raises(cx.ContractError, match=r"\$run.id"):
        bank.contracts(where={"order_id": "$args.order", "key": "$run.id"}, link={}).guard(bank.refund)
    assert bank.paid == 0


def test_an_earlier_equal_success_is_not_taken_for_the_lost_call(bank):
    refund = bank.contracts(within=0, link={}).guard(bank.refund, answer=state_of)
    refund("A1", 50)
    after(bank, "lost request", refund, "A1", 50)
    assert refund("A1", 50) == "escalate"


def test_what_a_guarded_call_undid_may_be_done_again(bank):
    contracts = bank.contracts(within=0, link={})
    refund = contracts.guard(bank.refund)
    after(bank, "lost answer", refund, "A1", 50)
    contracts.guard(bank.cancel)("A1")
    assert (refund("A1", 50), bank.paid) == ({"ok": True}, 1)


def test_later_an_equal_call_is_a_new_request(bank, monkeypatch):
    monkeypatch.setattr(memory, "DONE_FOR_MS", 0)
    refund = bank.contracts().guard(bank.refund, answer=state_of)
    after(bank, "lost answer", refund, "A1", 50, "k1")
    assert [refund("A1", 50, "k2"), refund("A1", 50, "k3")] == ["done", {"ok": True}]


@pytest.mark.parametrize(
    ("mishap", "state", "balance"), [("lost answer", "done", 160), ("lost request", "escalate", 130)]
)
def test_a_balance_is_read_before_the_call(bank, mishap, state, balance):
    deposit = bank.contracts().guard(bank.deposit, answer=state_of)
    deposit(30)
    time.sleep(0.003)
    after(bank, mishap, deposit, 30)
    assert (deposit(30), bank.execute("SELECT balance FROM accounts")) == (state, [(balance,)])


def test_a_source_that_cannot_be_read_permits_nothing(bank, caplog):
    def outage():
        raise OSError("postgresql://app:hunter2@db is down")

    refund = bank.contracts(within=0).with_sources({"refunds": outage}).guard(bank.refund, answer=state_of)
    after(bank, "lost request", refund, "A1", 50)
    assert (refund("A1", 50), bank.paid) == ("unknown", 0)
    assert "could not be read" in caplog.text
    assert "hunter2" not in caplog.text


def test_a_cancelled_call_whose_arguments_come_as_one_object(bank):
    async def refund(args):
        bank.refund(**args)
        await asyncio.sleep(60)

    async def main(tool):
        with suppress(TimeoutError):
            await asyncio.wait_for(tool({"order": "A1", "amount": 50, "key": "k1"}), 0.01)
        return await tool({"order": "A1", "amount": 50, "key": "k2"})

    assert (asyncio.run(main(bank.contracts().guard(refund, answer=state_of))), bank.paid) == ("done", 1)


@pytest.mark.parametrize(("state", "response"), [("done", "success"), ("unknown", "timeout"), ("escalate", "timeout")])
def test_an_audit_reads_the_guards_answer_for_what_it_is(state, response):
    call = Call(tool="refund", arguments={}, answered=True, result=str(cx.Withheld(state)))
    assert response_of(call, expects=lambda _: False) == response


def test_what_cannot_be_guarded_is_refused_at_once(bank):
    contracts = bank.contracts()
    with pytest.raises(cx.ContractError, match="Did you mean 'refund'"):
        contracts.guard(bank.refund, name="refunds")
    with pytest.raises(cx.ConsequaTypeError, match="beneath the framework's decorator"):
        contracts.guard(object())
    contracts.guard(bank.refund)("A1", 50)
    assert pickle.loads(pickle.dumps(contracts)).tools.keys() == contracts.tools.keys()


@pytest.mark.parametrize(("first", "second", "paid"), [(50, None, 1), (None, 50, 1), (50, 51, 2)])
def test_a_repeat_that_adds_or_drops_an_optional_argument(bank, first, second, paid):
    refund = bank.contracts().guard(bank.refund)
    after(bank, "lost answer", refund, "A1", first, "k1")
    refund("A1", second, "k2")
    assert bank.paid == paid
