import json

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelRetry, Tool
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from tests.logs.frameworks import live
from tests.logs.frameworks.live import FIRST, SECOND, Kept, ask


def model(turns):
    def reply(messages, info):
        turn = next(turns)
        if isinstance(turn, str):
            return ModelResponse([TextPart(turn)])
        return ModelResponse([ToolCallPart(each.tool, each.arguments, each.id) for each in turn])

    return FunctionModel(reply)


def refund(order: str):
    return retried(live.refund, order)


def email(to: str):
    return retried(live.email, to)


def retried(tool, value):
    try:
        return tool(value)
    except (RuntimeError, TimeoutError) as error:
        raise ModelRetry(str(error)) from error


def whole(result):
    return Kept(result, json.loads(result.all_messages_json()))


def play():
    agent = Agent(model(live.script()), tools=[refund, email], system_prompt="Be brief.")
    first = agent.run_sync(FIRST)
    second = agent.run_sync(SECOND, message_history=first.all_messages())
    turns = [first, second]

    asks = [ask(6, "refund", order="A1"), ask(7, "refund", order="A2")]
    tools = [Tool(refund, requires_approval=True)]
    careful = Agent(model(iter([asks, "Done."])), tools=tools, output_type=[str, DeferredToolRequests])
    paused = careful.run_sync(FIRST)
    decided = DeferredToolResults(approvals={asks[0].id: True, asks[1].id: False})
    resumed = careful.run_sync(message_history=paused.all_messages(), deferred_tool_results=decided)

    asks = [ask(8, "final_result", response=1), ask(9, "refund", order="A1")]
    early = Agent(model(iter([asks])), tools=[refund], output_type=int, end_strategy="early").run_sync(FIRST)
    return {
        "result": whole(second),
        "each_turn": Kept(turns, [whole(turn).saved for turn in turns]),
        "new_messages": Kept([t.new_messages() for t in turns], [json.loads(t.new_messages_json()) for t in turns]),
        "paused": whole(paused),
        "approval": whole(resumed),
        "skipped": whole(early),
    }
