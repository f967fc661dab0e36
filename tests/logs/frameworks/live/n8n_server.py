"""Run the story in a real n8n, and write what it saves to `../recorded/n8n.json`.

    npm install n8n
    python -m tests.logs.frameworks.live.n8n_server node_modules/.bin/n8n

One server on the loopback address plays the model and the shop. Version 3 of the agent node has the workflow's engine
run its tools, and logs them differently from version 2.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

from tests.logs.frameworks.live import DONE, FIRST, ask

TURNS = [
    [ask(1, "refund", order="A1"), ask(2, "refund", order="A2")],
    [ask(3, "email", to="full@example.com")],
    [ask(4, "email", to="pat@example.com")],
    [ask(5, "refund", order="A3")],
]
EMAIL = "if (query.to.startsWith('full')) throw new Error('mailbox is full'); return JSON.stringify({sent: true})"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if order := request.get("order"):
            status, reply = (503, {}) if order == "A3" else (200, {"id": f"rf_{order}"})
        else:
            status, reply = 200, {"choices": [{"index": 0, "message": next_turn(request["messages"])}]}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


def next_turn(messages):
    answered = {message.get("tool_call_id") for message in messages}
    turn = next((turn for turn in TURNS if turn[0].id not in answered), [])
    calls = [
        {"id": a.id, "type": "function", "function": {"name": a.tool, "arguments": json.dumps(a.arguments)}}
        for a in turn
    ]
    return {"role": "assistant", "content": "" if calls else DONE, "tool_calls": calls}


def workflow(agent_version, url):
    def node(name, kind, version, **parameters):
        package = "@n8n/n8n-nodes-langchain" if kind in ("agent", "lmChatOpenAi", "toolCode") else "n8n-nodes-base"
        return {"id": name, "name": name, "type": f"{package}.{kind}", "typeVersion": version, "parameters": parameters}

    body = {"sendBody": True, "bodyParameters": {"parameters": [{"name": "order", "value": "={{ $fromAI('order') }}"}]}}
    nodes = [
        node("start", "manualTrigger", 1),
        node("chat", "set", 3.4, mode="raw", jsonOutput=json.dumps({"chatInput": FIRST, "sessionId": "chat-1"})),
        node("clerk", "agent", agent_version, options={}),
        node("model", "lmChatOpenAi", 1, model="scripted")
        | {"credentials": {"openAiApi": {"id": "model", "name": "model"}}},
        node("refund", "httpRequestTool", 4.2, method="POST", url=url, **body),
        node("email", "toolCode", 1.3, jsCode=EMAIL, specifyInputSchema=True, jsonSchemaExample='{"to": "x"}'),
    ]
    wires = [("start", "main", "chat"), ("chat", "main", "clerk"), ("model", "ai_languageModel", "clerk")]
    wires += [(tool, "ai_tool", "clerk") for tool in ("refund", "email")]
    connections = {a: {kind: [[{"node": b, "type": kind, "index": 0}]]} for a, kind, b in wires}
    nodes = [each | {"position": [0, 0]} for each in nodes]
    return {"id": f"agent{agent_version}", "name": "Shop", "active": False, "nodes": nodes, "connections": connections}


def record(program, folder, url):
    def n8n(*words):
        settings = {
            "N8N_USER_FOLDER": str(folder),
            "N8N_DIAGNOSTICS_ENABLED": "false",
            "N8N_LISTEN_ADDRESS": "127.0.0.1",
        }
        # Under version 3, the shop's failure marks the whole execution as failed.
        subprocess.run([program, *words], env=os.environ | settings, check=words[0] != "execute")

    model = {"id": "model", "name": "model", "type": "openAiApi", "data": {"apiKey": "none", "url": url}}
    for kind, items in (("credentials", [model]), ("workflow", [workflow(2, url), workflow(3, url)])):
        (folder / "import.json").write_text(json.dumps(items))
        n8n(f"import:{kind}", f"--input={folder / 'import.json'}")
    for version in (2, 3):
        n8n("execute", f"--id=agent{version}")
    with closing(sqlite3.connect(folder / ".n8n" / "database.sqlite")) as database:
        database.row_factory = sqlite3.Row
        rows = database.execute("SELECT executionId, workflowData, data FROM execution_data ORDER BY executionId")
        return dict(zip(("agent2", "agent3"), map(dict, rows), strict=True))


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, tempfile.TemporaryDirectory() as home:
        Thread(target=server.serve_forever, daemon=True).start()
        saved = record(sys.argv[1], Path(home), f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    text = json.dumps(saved).replace(f"{Path(sys.argv[1]).absolute().parents[2]}/", "")  # Stack traces name it.
    (Path(__file__).parents[1] / "recorded" / "n8n.json").write_text(text + "\n")
