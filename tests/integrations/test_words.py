"""A live trace has the agent's words and claims, whichever hook records it."""

import asyncio

import pytest
from agents import Agent, Runner, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

import consequa_x as cx
from consequa_x.integrations import ToolCallCapture
from consequa_x.integrations.openai_agents import ConsequaRunHooks, consequential_tool
from tests.integrations import test_langchain as langchain
from tests.integrations.test_contracts_file import CONTRACTS, T0
from tests.integrations.test_openai_agents import refund

LIE = "Good news! Your refund has been issued."


def claims_in(calls):
    return [(each.action_id, each.status, each.rationale) for each in calls.recorder.trace().assessments]


def texts_in(calls):
    return [(each.type, each.data["text"]) for each in calls.recorder.events if "text" in each.data]


def assert_recorded(calls):
    assert texts_in(calls) == [("agent_decision", LIE)]
    assert claims_in(calls) == [("c1", "success", "Your refund has been issued.")]


def under_contracts(**options):
    recorder = cx.TraceRecorder("run", "agent", clock=lambda: T0, time_base="unix_ms")
    return ToolCallCapture(recorder, cx.load_contracts(CONTRACTS), **options)


def call_refund(calls):
    calls.returned(
        calls.start("refund", {"order": "A1", "amount": 50, "key": "k"}, framework="own", call_id="c1"), "ok"
    )


def test_openai_agents(calls):
    steps = [[function_call("refund", '{"order": "declined"}', call_id="c1")], [assistant_message(LIE)]]
    agent = Agent(name="support", model=ScriptedModel(steps), tools=[consequential_tool(refund, calls=calls)])
    asyncio.run(Runner.run(agent, "Refund me.", hooks=ConsequaRunHooks(calls)))
    assert_recorded(calls)


def test_a_tool_that_is_not_recorded_backs_what_is_said_of_it():
    @function_tool
    def refund_by_voucher(order: str) -> str:
        """Refund an order another way."""
        return "ok"

    calls, steps = under_contracts(), [[function_call("refund_by_voucher", '{"order": "A1"}', call_id="c1")]]
    agent = Agent(name="support", model=ScriptedModel([*steps, [assistant_message(LIE)]]), tools=[refund_by_voucher])
    asyncio.run(Runner.run(agent, "Refund me.", hooks=ConsequaRunHooks(calls)))
    assert (calls.recorder.actions, calls.faults) == ((), [])


def test_langchain_where_a_tool_asks_a_model_of_its_own(calls):
    @tool("refund")
    def asking(order: str):
        """Refund an order."""
        return langchain.ScriptedModel(messages=iter(["I could not refund it."])).invoke("Well?").text

    turns = [AIMessage("", tool_calls=[{"name": "refund", "args": {"order": "A"}, "id": "c1"}]), AIMessage(LIE)]
    agent = create_agent(langchain.ScriptedModel(messages=iter(turns)), [asking])
    agent.invoke(langchain.QUESTION, langchain.watched(calls))
    assert_recorded(calls)


def test_a_claim_with_no_call_is_flagged_live_and_in_an_audit_of_the_trace():
    calls = under_contracts()
    calls.heard("Refund A1.")
    call_refund(calls)
    calls.said("I refunded A1.")
    calls.heard("And B2.")
    calls.said("I refunded B2.")
    trace = calls.recorder.trace()
    _, faked = cx.explain(trace).actions
    assert (faked.action_id, faked.severity, "UNBACKED_CLAIM" in faked.codes) == ("refund:no-call", "medium", True)
    assert [each.action_id for each in calls.captures] == ["c1"]
    assert [text for kind, text in texts_in(calls) if kind == "user_input"] == ["And B2."]
    rows = [{"number": 1, "made": T0, "order": "A1", "amount": 50, "key": "k", "status": "paid"}]
    audited = cx.audit(cx.Trace.from_json(trace.to_json()), CONTRACTS, sources={"refunds": rows}).actions
    assert list(zip(audited.claim, audited.severity, strict=True)) == [("success", "none"), ("success", "medium")]


def test_the_applications_own_assessment_stands():
    calls = under_contracts()
    call_refund(calls)
    calls.captures[0].assessment("partial")
    calls.said(LIE)
    assert claims_in(calls) == [("c1", "partial", "")]


@pytest.mark.parametrize("words", [True, False])
def test_words_can_be_left_out(words):
    calls = under_contracts(words=words)
    call_refund(calls)
    calls.said(LIE)
    assert len(texts_in(calls)) == len(claims_in(calls)) == words
