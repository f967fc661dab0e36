import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.seen = self.path, self.headers["Authorization"]
        answer = self.server.answer(body)
        if isinstance(answer, str):
            answer = 200, json.dumps({"choices": [{"message": {"content": answer}, "finish_reason": "stop"}]})
        self.send_response(answer[0])
        self.end_headers()
        self.wfile.write(answer[1].encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def model():
    """A chat endpoint. Its `answer` gives the model's text for a request, or a status and a body."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.shutdown()
