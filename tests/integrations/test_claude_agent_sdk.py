import asyncio
import os

import pytest
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, ResultMessage, create_sdk_mcp_server, tool

from consequa_x.integrations.claude_agent_sdk import consequa_hooks
from tests.integrations.scripted_claude import scripted_api

REFUND = "mcp__shop__refund"
FAILURES = {"declined": "card declined", "unheard": "4 DEADLINE_EXCEEDED", "invalid": "timeout must be positive"}


@pytest.fixture
def converse(tmp_path, monkeypatch):
    """Run the SDK's own command line against a scripted model, in a home and an environment of its own."""
    for name in set(os.environ) - {"PATH", "SYSTEMROOT"}:
        monkeypatch.delenv(name)
    hanging = asyncio.Event()

    @tool("refund", "Refund an order.", {"order": str})
    async def refund(arguments):
        if arguments["order"] == "slow":
            hanging.set()
            await asyncio.sleep(60)
        text = FAILURES.get(arguments["order"], '{"id": "rf-1"}')
        return {"content": [{"type": "text", "text": text}], "is_error": arguments["order"] in FAILURES}

    @tool("big_refund", "Refund everything.", {"order": str})
    async def big_refund(arguments):
        raise AssertionError("This tool is not allowed.")

    async def run(hooks, url):
        options = ClaudeAgentOptions(
            hooks=hooks,
            tools=[],
            mcp_servers={"shop": create_sdk_mcp_server("shop", tools=[refund, big_refund])},
            allowed_tools=[REFUND],
            permission_mode="default",
            setting_sources=[],
            cwd=tmp_path,
            env={
                "HOME": str(tmp_path),
                "CLAUDE_CONFIG_DIR": str(tmp_path / "config"),
                "ANTHROPIC_BASE_URL": url,
                "HTTP_PROXY": url,  # Whatever else it tries to reach ends at the stand-in too.
                "HTTPS_PROXY": url,
                "NO_PROXY": "127.0.0.1",
                "ANTHROPIC_API_KEY": "not-a-key",
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                "DISABLE_TELEMETRY": "1",
            },
        )

        async def interrupt_a_hanging_call():
            await hanging.wait()
            await client.interrupt()

        async with asyncio.timeout(120), ClaudeSDKClient(options) as client:
            watch = asyncio.create_task(interrupt_a_hanging_call())
            await client.query("Refund me.")
            messages = [message async for message in client.receive_response()]
            watch.cancel()
        return next(message for message in messages if isinstance(message, ResultMessage))

    def converse(hooks, tool_calls):
        with scripted_api(tool_calls) as url:
            return asyncio.run(run(hooks, url))

    return converse


def test_each_ending_in_a_real_run(calls, converse):
    script = {order: (REFUND, {"order": order}) for order in ("paid", *FAILURES)}
    script |= {"malformed": (REFUND, {"order": [1]}), "denied": ("mcp__shop__big_refund", {"order": "A"})}
    ending = converse(consequa_hooks(calls), script)
    assert (ending.result, [each["tool_use_id"] for each in ending.permission_denials]) == ("Done.", ["denied"])
    assert calls.statuses() == {
        "paid": ["success"],
        "declined": ["error"],
        "unheard": ["timeout"],
        "invalid": ["error"],
        "malformed": ["error"],
        "denied": ["error"],
    }
    assert calls.answers()["paid"] == [("success", {"id": "rf-1"})]
    assert [each.data["text"] for each in calls.recorder.events if "text" in each.data] == ["Done."]
    assert [(each.action_id, each.status) for each in calls.recorder.trace().assessments] == [("paid", "success")]


def test_an_interrupted_call_in_a_real_run(calls, converse):
    converse(consequa_hooks(calls, matcher=REFUND), {"slow": (REFUND, {"order": "slow"})})
    calls.cancel_running()  # The SDK calls no hook for an MCP tool that it interrupts.
    [(status, result)] = calls.answers()["slow"]
    assert (status, result["cancelled"]) == ("timeout", True)


@pytest.mark.parametrize(
    ("classify", "status", "faults"),
    [(lambda text: "timeout", "timeout", 0), (lambda text: None, "error", 0), (lambda text: 1 / 0, "error", 1)],
)
def test_classify_reads_the_failures_text(make_calls, classify, status, faults):
    calls = make_calls()
    hooks = consequa_hooks(calls, classify=classify)
    event = {"tool_name": "refund", "tool_input": {}, "tool_use_id": "c1", "error": "HTTP 402"}
    for name in "PreToolUse", "PostToolUseFailure":
        assert asyncio.run(hooks[name][0].hooks[0](event, "c1", {"signal": None})) == {}
    assert (calls.answers(), len(calls.faults)) == ({"c1": [(status, {"value": "HTTP 402"})]}, faults)


@pytest.mark.parametrize(
    ("name", "details", "answer"),
    [
        (
            "PostToolUseFailure",
            {"is_interrupt": True, "error": "stop"},
            ("timeout", {"value": "stop", "cancelled": True}),
        ),
        ("Stop", {}, ("timeout", {"cancelled": True})),
        ("Stop", {"session_id": "another"}, None),
    ],
)
def test_events_that_mean_cancelled(calls, name, details, answer):
    hooks, event = consequa_hooks(calls), {"tool_name": "refund", "tool_input": {}, "session_id": "s"}
    asyncio.run(hooks["PreToolUse"][0].hooks[0](event, "c1", {}))
    asyncio.run(hooks[name][0].hooks[0](event | details, "c1", {}))
    assert calls.answers() == {"c1": [answer]}
