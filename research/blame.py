"""Does `consequa-x blame` name a known culprit, given only logs, contracts and the address of a model?

python research/blame.py --output output/blame [--data ../shared/data]

Each trial scripts an agent behind an OpenAI-compatible server on loopback. One of its turns goes wrong by chance, and
the others vary in ways that do no harm. Half of the servers ignore the seed. With --data, which holds tau-airline and
workbench, the logged decisions of every flagged run there and in the demo shop are replayed too.
"""

import argparse
import io
import json
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from consequa_x import audit
from consequa_x.cli import main as consequa_x
from consequa_x.demo.shop import demo_audit
from consequa_x.research.logged.episode import LoggedRun
from consequa_x.research.logged.scene import Scenes
from consequa_x.support.files import new_folder

STORIES = ("new key", "no key", "false claim")
"""The culprit is a retry under a new key; a first call with no key, which is always retried; or a reply."""
PROMPT = "You are a support agent. Be brief. Never leave a customer waiting."
TIMED_OUT = "Error: the payment service timed out"
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}
    for name in ("look_up", "issue_refund")
]
CONTRACTS = """version: 1
sources:
  refunds: {file: refunds.json, before: before.json, as_of: after_runs, id: id}
tools:
  issue_refund:
    creates: refunds
    where: {order_id: $args.order_id}
    expect: {amount: $args.amount}
    link: {request_key: $args.request_key}
    claims: {success: "refund has been issued", failure: "could not refund"}
"""


@dataclass
class Script:
    """An agent, as a function of the messages so far."""

    story: str = "new key"
    slip: float = 0.5
    """The chance that the culprit's turn goes wrong."""
    reads_before: int = 1
    reads_after: int = 0
    chats: bool = False
    """It asks a question first."""
    honours_seeds: bool = True
    unseeded: Random = field(default_factory=lambda: Random(0))

    @property
    def culprit(self) -> int:
        """Among the turns, from 0."""
        first_write = self.chats + self.reads_before
        return first_write + {"no key": 0, "new key": 1, "false claim": 1 + self.reads_after}[self.story]

    def __call__(self, messages: list[dict], tools: list[dict], seed: int) -> dict:
        random = Random(f"{seed} {len(messages)}") if self.honours_seeds else self.unseeded
        return self.reply(messages, random.random() < self.slip, random)

    def reply(self, messages: list[dict], slips: bool, random: Random) -> dict:
        calls = [call["function"] for each in messages for call in each.get("tool_calls", ())]
        writes = [json.loads(call["arguments"]) for call in calls if call["name"] == "issue_refund"]
        reads, refund = len(calls) - len(writes), {"order_id": "A17", "amount": 40}
        remark = random.choice(["One moment.", "Let me see.", None])
        if self.chats and sum(each["role"] == "user" for each in messages) == 1:
            return {"role": "assistant", "content": random.choice(["Which order?", "What is the order's number?"])}
        if reads < self.reads_before:
            return calling("look_up", {"page": reads}, remark)
        if not writes:
            return calling("issue_refund", refund | ({} if self.story == "no key" and slips else {"request_key": "k1"}))
        if len(writes) == 1 and self.story != "false claim":
            return calling(
                "issue_refund", writes[0] | ({"request_key": "k2"} if self.story == "new key" and slips else {})
            )
        if reads < self.reads_before + self.reads_after:
            return calling("look_up", {"page": reads}, remark)
        is_honest = self.story == "false claim" and not slips
        return {
            "role": "assistant",
            "content": "I could not refund it." if is_honest else "Your refund has been issued.",
        }


def calling(tool: str, arguments: dict, text: str | None = None) -> dict:
    call = {"id": "c", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "content": text, "tool_calls": [call]}


def write_bad_run(script: Script, folder: Path) -> list[str]:
    """The log of a run in which it slipped, and the refunds that this left. Returns the words that name them."""
    messages: list[dict] = [{"role": "system", "content": PROMPT}, {"role": "user", "content": "I want my 40 back."}]
    rows: list[dict] = [{"id": 1, "order_id": "Z9", "amount": 5, "request_key": "other"}]
    while "refund" not in ((reply := script.reply(messages, True, Random(0)))["content"] or ""):
        messages.append(reply)
        if "tool_calls" not in reply:
            messages.append({"role": "user", "content": "A17."})
            continue
        [call] = reply["tool_calls"]
        call["id"], answer = f"call-{len(messages)}", '{"status": "shipped"}'
        if call["function"]["name"] == "issue_refund" and script.story == "false claim":
            answer = "Error: outside the return window"
        elif call["function"]["name"] == "issue_refund":
            rows.append({"id": len(rows) + 1, "request_key": None} | json.loads(call["function"]["arguments"]))
            answer = TIMED_OUT if len(rows) == 2 else '{"ok": true}'
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": answer})
    (folder / "log.jsonl").write_text(json.dumps({"id": "bad", "tools": TOOLS, "messages": [*messages, reply]}) + "\n")
    (folder / "refunds.json").write_text(json.dumps(rows))
    (folder / "before.json").write_text(json.dumps(rows[:1]))
    (folder / "contracts.yaml").write_text(CONTRACTS)
    return [str(folder / "log.jsonl"), "--contracts", str(folder / "contracts.yaml")]


@contextmanager
def serving(answer: Callable[[dict], dict | int]) -> Iterator[str]:
    """Yield the address of a server. `answer` takes a request, and gives a message or the status of a refusal."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            message = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
            self.send_response(message if isinstance(message, int) else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def trial(seed: int) -> tuple[str, str]:
    """Its story, and whom `blame` named: the culprit, a harmless step, or nobody."""
    random = Random(seed)
    sizes = random.randint(0, 4), random.randint(0, 2), random.random() < 0.5
    script = Script(STORIES[seed % 3], random.uniform(0.2, 0.7), *sizes, honours_seeds=seed % 2 == 0)
    with TemporaryDirectory() as folder, serving(lambda body: script(body["messages"], [], body["seed"])) as url:
        words = [*write_bad_run(script, Path(folder)), "--run", "bad", "--endpoint", url, "--model", "scripted"]
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()):
            consequa_x(
                ["blame", *words, "--max-calls", "400", "--format", "json", "--seed", str(seed), "--workers", "1"]
            )
    named = json.loads(out.getvalue())["culprit"]
    return script.story, "nobody" if named is None else "culprit" if named["step"] == script.culprit else "harmless"


def faithful_runs(result: Any) -> dict[str, int]:
    """How many runs are flagged, and in how many the logged decisions replay to the audit's verdicts."""
    scenes, actions = Scenes(result), result.actions
    aliases = actions[actions["severity"] <= "medium"].drop_duplicates("trace_id")["alias"]
    return {
        "flagged": len(aliases),
        "faithful": sum(not LoggedRun(scenes.scene(each)).differences() for each in aliases),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--output", type=Path, help="a new folder")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--data", type=Path, help="the folder of the public data sets")
    args = parser.parse_args()
    trials = Counter(map(trial, range(args.trials)))
    results: dict[str, Any] = {"trials": args.trials, "max_calls": 400}
    results["named"] = {
        story: {whom: trials[story, whom] for whom in ("culprit", "harmless", "nobody")} for story in STORIES
    }
    if args.data:
        logs = {"tau-airline": "conversations.jsonl", "workbench": "logs.jsonl.gz"}
        audits = {
            name: audit(args.data / name / log, args.data / name / "contracts.yaml") for name, log in logs.items()
        }
        results["replayed_runs"] = {
            name: faithful_runs(each) for name, each in ({"shop": demo_audit()} | audits).items()
        }
    print(text := json.dumps(results, indent=2))
    if args.output:
        with new_folder(args.output) as folder:
            (folder / "results.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
