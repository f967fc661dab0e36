import asyncio
import json

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.teams import Swarm
from autogen_core import FunctionCall
from autogen_core.models import ChatCompletionClient, CreateResult, RequestUsage

from tests.logs.frameworks import live
from tests.logs.frameworks.live import FIRST, SECOND, Kept, ask


class Scripted(ChatCompletionClient):
    model_info = capabilities = {"function_calling": True, "vision": False}  # noqa: RUF012
    create_stream = close = actual_usage = total_usage = count_tokens = remaining_tokens = None

    def __init__(self, turns):
        self.turns = turns

    async def create(self, messages, **options):
        turn = next(self.turns)
        if not isinstance(turn, str):
            turn = [FunctionCall(each.id, json.dumps(each.arguments), each.tool) for each in turn]
        return CreateResult(finish_reason="stop", content=turn, usage=RequestUsage(1, 1), cached=False)


def clerk(turns, iterations=5):
    return AssistantAgent("clerk", Scripted(turns), tools=[live.refund, live.email], max_tool_iterations=iterations)


def kept(value):
    def dump(each):
        return each.model_dump(mode="json") if hasattr(each, "model_dump") else str(each)

    return Kept(value, json.loads(json.dumps(value, default=dump)))


async def talk():
    agent = clerk(live.script())
    first = await agent.run(task=FIRST)
    await agent.run(task=SECOND)

    def one_refund():
        return iter([[ask(6, "refund", order="A1")], "Done."])

    desk = AssistantAgent("desk", Scripted(iter([[ask(0, "transfer_to_clerk")]])), handoffs=["clerk"])
    team = Swarm([desk, clerk(one_refund())], termination_condition=TextMentionTermination("Done."))
    handed = await team.run(task=FIRST)
    return {
        "state": kept(await agent.save_state()),
        "first_result": kept(first),
        "handoff": kept(handed),
        "handoff_state": kept(await team.save_state()),
        "summary": kept(await clerk(one_refund(), iterations=1).run(task=FIRST)),
        "stream": kept([each async for each in clerk(one_refund()).run_stream(task=FIRST)]),
    }


def play():
    return asyncio.run(talk())
