import asyncio
import json

from agent_framework import Agent, BaseChatClient, ChatResponse, Content, FunctionInvocationLayer, Message, tool

from tests.logs.frameworks import live
from tests.logs.frameworks.live import FIRST, SECOND, Kept, ask


class Scripted(FunctionInvocationLayer, BaseChatClient):
    def __init__(self, turns, *, detailed=True):
        super().__init__(function_invocation_configuration={"include_detailed_errors": detailed})
        self.turns = turns

    async def _inner_get_response(self, **request):
        turn = next(self.turns)
        if isinstance(turn, str):
            return ChatResponse(messages=[Message("assistant", [turn])])
        calls = [Content.from_function_call(each.id, each.tool, arguments=json.dumps(each.arguments)) for each in turn]
        return ChatResponse(messages=[Message("assistant", calls)])


def kept(value):
    return Kept(value, json.loads(json.dumps(value, default=lambda each: each.to_dict())))


async def talk():
    agent = Agent(Scripted(live.script()), name="clerk", tools=[live.refund, live.email])
    session = agent.create_session(session_id="session-1")
    first = await agent.run(FIRST, session=session)
    await agent.run(SECOND, session=session)

    asks = [ask(6, "refund", order="A1"), ask(7, "refund", order="A2")]
    careful = Agent(Scripted(iter([asks, "Done."])), tools=[tool(live.refund, approval_mode="always_require")])
    decided = careful.create_session()
    paused = await careful.run(FIRST, session=decided)
    waiting = kept(paused)
    for_each = paused.user_input_requests
    answers = [each.to_function_approval_response(each is for_each[0]) for each in for_each]
    await careful.run(Message("user", answers), session=decided)

    terse = Agent(Scripted(iter([[ask(5, "refund", order="A3")], "Done."]), detailed=False), tools=[live.refund])
    await terse.run(FIRST, session=(hidden := terse.create_session()))
    return {
        "session": kept(session),
        "cause_hidden": kept(hidden),
        "first_response": kept(first),
        "paused": waiting,
        "approval": kept(decided),
    }


def play():
    return asyncio.run(talk())
