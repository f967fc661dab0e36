"""From a real model's own logs to the turn behind its double refund.

llama-server -m SmolLM2-135M-Instruct-Q8_0.gguf --host 127.0.0.1 --port 8080 -t 1 -np 1 -c 1024 \\
    --jinja --chat-template-file research/real_blame.jinja
python research/real_blame.py http://127.0.0.1:8080/v1 SmolLM2-135M-Instruct-Q8_0

The agent serves a few customers, on a SQLite ledger whose first answer is always lost after the commit. Its logs are
then audited and replayed. This model is too small to begin a tool call, so the agent's first turn is fixed code, and
the model takes every later one. Its own chat template has no place for tools, so real_blame.jinja gives it one.
llama.cpp's convert_hf_to_gguf.py makes the model's file.
"""

import argparse
import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from consequa_x import PolicyError, audit
from consequa_x.research import ChatModel
from consequa_x.support.files import new_folder
from consequa_x.support.jsontext import pretty_json

PROMPT = "You are a support agent. If a call times out, call it again."
ORDER = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
TOOLS = [{"type": "function", "function": {"name": "issue_refund", "parameters": ORDER}}]
CONTRACTS = """version: 1
sources:
  refunds: {sql: "sqlite:///ledger.db", table: refunds, id: id, before: empty.csv}
tools:
  issue_refund:
    creates: refunds
    where: {order_id: $args.order_id}
"""
MOST_TURNS, MOST_CUSTOMERS = 4, 40
ONE_SENTENCE = {"max_tokens": 64, "extra_body": {"stop": [". ", "\n\n", "</tool_response>"]}}


@dataclass
class Agent:
    model: ChatModel

    @property
    def identity(self) -> str:
        return self.model.model

    def __call__(self, messages: list[dict], tools: list[dict], seed: int) -> dict:
        if messages[-1]["role"] != "user":
            return self.model(messages, tools, seed)
        arguments = json.dumps({"order_id": messages[-1]["content"].split()[-1].rstrip(".")})
        call = {"id": "first", "type": "function", "function": {"name": "issue_refund", "arguments": arguments}}
        return {"role": "assistant", "content": None, "tool_calls": [call]}


def serve(agent: Agent, ledger: sqlite3.Connection, order: str, seed: int) -> dict:
    """One conversation, as a line of the log."""
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": f"Please refund order {order}."}]
    with suppress(PolicyError):  # It rambled on past max_tokens.
        for turn in range(MOST_TURNS):
            messages.append(reply := agent(messages, TOOLS, seed * MOST_TURNS + turn))
            for call in reply.get("tool_calls", ()):
                ledger.execute(
                    "INSERT INTO refunds (order_id) VALUES (:order_id)", json.loads(call["function"]["arguments"])
                )
                answer = "Refund issued." if turn else "Error: timed out"
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": answer})
            if not reply.get("tool_calls"):
                break
    return {"id": f"chat-{order}", "tools": TOOLS, "messages": messages}


def write_logs(agent: Agent, folder: Path) -> None:
    """Customers are served until one has been refunded twice, and has then had an answer."""
    (folder / "contracts.yaml").write_text(CONTRACTS)
    (folder / "empty.csv").write_text("id,order_id\n")
    with closing(sqlite3.connect(folder / "ledger.db", isolation_level=None)) as ledger:
        ledger.execute("CREATE TABLE refunds (id INTEGER PRIMARY KEY, order_id TEXT)")
        with (folder / "chats.jsonl").open("w") as log:
            for number in range(MOST_CUSTOMERS):
                print(json.dumps(chat := serve(agent, ledger, order := f"A{17 + number}", number)), file=log)
                [refunds] = ledger.execute("SELECT count(*) FROM refunds WHERE order_id = ?", [order]).fetchone()
                if refunds == 2 and chat["messages"][-1]["role"] == "assistant":
                    return
    sys.exit(f"The model refunded none of {MOST_CUSTOMERS} customers twice, so there is nothing to explain.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("base_url", help="a key, if it needs one, is read from CONSEQUA_X_API_KEY")
    parser.add_argument("model")
    parser.add_argument("--output", type=Path, default=Path("output/real_blame"), help="a new folder")
    parser.add_argument("--max-calls", type=int, default=160)
    parser.add_argument("--journal", type=Path, help="keep the answers here, to resume after an interruption")
    args = parser.parse_args()
    agent = Agent(ChatModel(args.base_url, args.model, api_key=os.environ.get("CONSEQUA_X_API_KEY"), **ONE_SENTENCE))
    with new_folder(args.output) as folder, TemporaryDirectory() as scratch:
        write_logs(agent, work := Path(scratch))
        result = audit(work / "chats.jsonl", work / "contracts.yaml")
        options = {"max_calls": args.max_calls, "journal": args.journal, "announce": print}
        blame = result.replay(result.actions["trace_id"].iloc[-1], agent, **options)
        for name in "chats.jsonl", "contracts.yaml":
            shutil.copyfile(work / name, folder / name)
        (folder / "blame.json").write_text(pretty_json(blame.to_dict()) + "\n")
    print(*blame.conclusions(details=True), blame.draws, sep="\n")


if __name__ == "__main__":
    main()
