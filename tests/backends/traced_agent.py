"""A LangGraph refund agent with a scripted model, traced by Phoenix's or MLflow's own instrumentation.

    python traced_agent.py phoenix|mlflow SERVER FOLDER

It runs in the environment of that server, and leaves in FOLDER the shop's rows (`refunds.json`), the traces as the
tracer's own client exports them (`export.jsonl`), and the time between the two rounds of turns (`between.txt`).
"""

import json
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

PROJECT = "shop"
# Each turn: its conversation, the order, and how many calls the model makes.
FIRST_ROUND = [("ann", "A-1", 1), ("bob's", "B-lost", 1), ("cy", "C-1", 1)]
SECOND_ROUND = [("bob's", "B-2", 1), ("dee", "D-slow", 2), ("ann", "A-short", 1)]

rows = []


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


@tool
def issue_refund(order_id: str, amount: float) -> str:
    """Refund an order."""
    is_first = all(row["order_id"] != order_id for row in rows)
    if not order_id.endswith("lost"):
        paid = amount / 10 if order_id.endswith("short") else amount
        rows.append({"id": f"re_{len(rows) + 1}", "order_id": order_id, "amount": paid, "by": "agent", "at": now()})
    return "Error: the request timed out" if order_id.endswith("slow") and is_first else '{"status": "succeeded"}'


def now():
    return datetime.now(UTC).isoformat()


def take_turn(conversation, order_id, calls):
    call = {"name": "issue_refund", "args": {"order_id": order_id, "amount": 25.5}}
    script = [AIMessage("", tool_calls=[call | {"id": f"call_{order_id}_{n}_5f1c09ab77"}]) for n in range(calls)]
    model = ScriptedModel(messages=iter([*script, AIMessage("Your refund has been issued.")]))
    question = {"messages": [{"role": "user", "content": f"Please refund {order_id}."}]}
    create_agent(model, [issue_refund]).invoke(question, {"configurable": {"thread_id": conversation}})


def take_turns(folder):
    for turn in FIRST_ROUND:
        take_turn(*turn)
    time.sleep(0.05)
    (folder / "between.txt").write_text(now())
    for turn in SECOND_ROUND:
        take_turn(*turn)
    (folder / "refunds.json").write_text(json.dumps(rows, indent=1))


def with_phoenix(server, folder):
    from openinference.instrumentation.langchain import LangChainInstrumentor
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    from phoenix.client import Client
    from phoenix.otel import register

    provider, sent = (
        register(endpoint=f"{server}/v1/traces", project_name=PROJECT, verbose=False),
        InMemorySpanExporter(),
    )
    provider.add_span_processor(SimpleSpanProcessor(sent), replace_default_processor=False)
    LangChainInstrumentor().instrument(tracer_provider=provider)
    take_turns(folder)
    spans, client = sent.get_finished_spans(), Client(base_url=server)
    while len(client.spans.get_spans(project_identifier=PROJECT, limit=1000)) < len(spans):  # It stores in batches.
        time.sleep(0.5)
    return [span.to_json(indent=None) for span in spans]


def with_mlflow(server, folder):
    import mlflow

    mlflow.set_tracking_uri(server)
    mlflow.set_experiment(PROJECT)
    mlflow.langchain.autolog()
    take_turns(folder)
    mlflow.flush_trace_async_logging()
    return [trace.to_json() for trace in mlflow.search_traces(return_type="list")]


if __name__ == "__main__":
    kind, server, folder = *sys.argv[1:3], Path(sys.argv[3])
    exported = {"phoenix": with_phoenix, "mlflow": with_mlflow}[kind](server, folder)
    (folder / "export.jsonl").write_text("\n".join(exported) + "\n")
