import json

from langchain_core.load import dumpd
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from tests.logs.frameworks import live
from tests.logs.frameworks.live import FIRST, SECOND, Kept, ask

THREAD = {"configurable": {"thread_id": "thread-1"}}


def graph(turns, checkpointer=None, **options):
    def model(state):
        turn = next(turns)
        if isinstance(turn, str):
            return {"messages": [AIMessage(turn)]}
        calls = [{"id": each.id, "name": each.tool, "args": each.arguments} for each in turn]
        return {"messages": [AIMessage("", tool_calls=calls)]}

    builder = StateGraph(MessagesState).add_node("model", model)
    builder.add_node("tools", ToolNode([live.refund, live.email], handle_tool_errors=True))
    builder.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges("model", tools_condition)
    return builder.compile(checkpointer, **options)


def says(text):
    return {"messages": [("user", text)]}


def kept(value, dump=lambda each: each.model_dump(exclude={"additional_kwargs", "response_metadata"})):
    return Kept(value, json.loads(json.dumps(value, default=dump)))


def play():
    saver = InMemorySaver()
    agent = graph(live.script(), saver)
    agent.invoke(says(FIRST), THREAD)
    result = agent.invoke(says(SECOND), THREAD)
    state = agent.get_state(THREAD)

    one_refund = [[ask(6, "refund", order="A1")], "Done.", "Done again."]
    replayed = graph(iter(one_refund), InMemorySaver())
    replayed.invoke(says(FIRST), THREAD)
    replayed.invoke(None, next(s.config for s in replayed.get_state_history(THREAD) if s.next == ("tools",)))

    edited = graph(iter(one_refund), InMemorySaver(), interrupt_before=["tools"])
    request = edited.invoke(says(FIRST), THREAD)["messages"][-1].model_copy(deep=True)
    request.tool_calls[0]["args"] = {"order": "A2"}
    edited.update_state(THREAD, {"messages": [request]})
    edited.invoke(None, THREAD)

    parent = StateGraph(MessagesState).add_node("clerk", graph(iter(one_refund), interrupt_after=["tools"]))
    parent = parent.add_edge(START, "clerk").compile(InMemorySaver())
    parent.invoke(says(FIRST), THREAD)
    return {
        "result": kept(result),
        "state": kept(state),
        "state_dumpd": kept(state._asdict(), dumpd),
        "history": kept(list(agent.get_state_history(THREAD))),
        "checkpoint": kept(saver.get_tuple(THREAD)),
        "updates": kept(list(graph(iter(one_refund)).stream(says(FIRST), stream_mode="updates"))),
        "replayed": kept(list(replayed.get_state_history(THREAD))),
        "edited": kept(list(edited.get_state_history(THREAD))),
        "subgraph": kept(parent.get_state(THREAD, subgraphs=True)),
    }
