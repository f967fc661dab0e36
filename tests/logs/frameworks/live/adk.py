import asyncio
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool
from google.genai.types import Content, FunctionCall, FunctionResponse, Part

from tests.logs.frameworks import live
from tests.logs.frameworks.live import FIRST, SECOND, Kept, ask


class Scripted(BaseLlm):
    model: str = "scripted"
    turns: Any

    async def generate_content_async(self, llm_request, stream=False):
        turn = next(self.turns)
        if isinstance(turn, str):
            yield LlmResponse(content=Content(role="model", parts=[Part(text=turn[:5])]), partial=True)
            parts = [Part(text="Let me think.", thought=True), Part(text=turn)]
        else:
            parts = [Part(function_call=FunctionCall(name=each.tool, args=each.arguments)) for each in turn]
        yield LlmResponse(content=Content(role="model", parts=parts))


def clerk(turns, tools=(live.refund, live.email)):
    def report(tool, args, tool_context, error):
        return {"error": str(error)}

    return LlmAgent(name="clerk", model=Scripted(turns=turns), tools=list(tools), on_tool_error_callback=report)


async def talk(agent, *prompts):
    """A prompt is a text, or a function of the events so far."""
    runner, events = InMemoryRunner(agent, app_name="shop"), []
    ids = {"user_id": "pat", "session_id": "session-1"}
    await runner.session_service.create_session(app_name="shop", **ids)
    for prompt in prompts:
        message = Content(role="user", parts=[Part(text=prompt)] if isinstance(prompt, str) else prompt(events))
        events += [event async for event in runner.run_async(new_message=message, **ids)]
    return await runner.session_service.get_session(app_name="shop", **ids), events


def confirm_only_the_first(events):
    asked = [call for event in events for call in event.get_function_calls() if call.name.startswith("adk_")]
    return [
        Part(function_response=FunctionResponse(id=call.id, name=call.name, response={"confirmed": call is asked[0]}))
        for call in asked
    ]


def saved(model, **options):
    return model.model_dump(mode="json", exclude_none=True, **options)


def play():
    session, _ = asyncio.run(talk(clerk(live.script()), FIRST, SECOND))
    desk = Scripted(turns=iter([[ask(0, "transfer_to_agent", agent_name="clerk")]]))
    team = LlmAgent(name="desk", model=desk, sub_agents=[clerk(iter([[ask(6, "refund", order="A1")], "Done."]))])
    handed, events = asyncio.run(talk(team, FIRST))

    def careful():
        asks = [ask(6, "refund", order="A1"), ask(7, "refund", order="A2")]
        return clerk(iter([asks, "Done."]), [FunctionTool(live.refund, require_confirmation=True)])

    paused, _ = asyncio.run(talk(careful(), FIRST))
    decided, _ = asyncio.run(talk(careful(), FIRST, confirm_only_the_first))
    return {
        "session": Kept(session, saved(session)),
        "session_from_api": Kept(session, saved(session, by_alias=True)),
        "handoff": Kept(handed, saved(handed)),
        "handoff_events": Kept(events, [saved(event, by_alias=True) for event in events]),
        "paused": Kept(paused, saved(paused)),
        "approval": Kept(decided, saved(decided)),
    }
