import json
import runpy
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest

from consequa_x import PolicyError, ValidationError
from consequa_x.research import GAMES, EndpointPolicy, shapley
from consequa_x.research.interface import PolicyUnavailableError


def completion(content, finish_reason="stop"):
    return 200, json.dumps({"choices": [{"message": {"content": content}, "finish_reason": finish_reason}]})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        status, text = self.server.answer(body)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64
    retry_after = ""

    def handle_error(self, request, client_address):
        """A client that has timed out no longer listens."""

    def policy(self, **options):
        defaults = {"instructions": "Refund once.", "choices": ["refund", "stop"], "pause_s": 0.001}
        return EndpointPolicy(f"http://127.0.0.1:{self.server_port}/v1/", "tiny", **defaults | options)


@pytest.fixture
def server():
    with Server(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.shutdown()


def test_the_request_carries_the_context_history_seed_and_schema(server):
    server.answer = lambda body: completion('{"decision": "stop"}')
    policy = server.policy(api_key="secret", task="Go.")
    assert policy((("refund", {"error": "timeout"}),), 7, {"note": "Be careful."}) == "stop"
    [(path, authorization, body)] = server.requests
    assert (path, authorization, body["model"], body["seed"]) == ("/v1/chat/completions", "Bearer secret", "tiny", 7)
    assert [(message["role"], message["content"]) for message in body["messages"]] == [
        ("system", "Refund once."),
        ("user", "Be careful.\n\nGo."),
        ("assistant", '{"decision":"refund"}'),
        ("user", '{"error":"timeout"}'),
    ]
    assert body["response_format"]["json_schema"]["schema"]["properties"]["decision"] == {"enum": ["refund", "stop"]}
    assert "secret" not in repr(policy) + policy.identity


def test_without_choices_the_text_is_the_decision(server):
    server.answer = lambda body: completion(" refund: they asked\n")
    assert server.policy(choices=None)((), 0) == "refund: they asked"


def test_a_busy_server_is_asked_again_with_the_same_request_but_not_for_ever(server):
    answers = iter([(429, ""), (503, ""), completion('{"decision": "stop"}')])
    server.answer = lambda body: next(answers, (503, "busy"))
    assert server.policy()((), 1) == "stop"
    assert server.requests == [server.requests[0]] * 3
    with pytest.raises(PolicyUnavailableError, match="503: busy"):
        server.policy(retries=1)((), 1)
    assert len(server.requests) == 5


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (completion("I think so"), "not one of the choices"),
        (completion('{"decision": "dance"}'), "not one of the choices"),
        (completion("[]"), "not one of the choices"),
        (completion(""), "with nothing"),
        (completion(None), "not one chat completion"),
        (completion('{"dec', "length"), "cut off"),
        ((200, '{"choices": []}'), "not one chat completion"),
        ((200, "<html>"), "not one chat completion"),
        ((500, "oops"), "500: oops"),
        ((401, "secret is wrong"), r"401: \[key\] is wrong"),
        ((302, ""), "302"),
    ],
)
def test_a_bad_answer_fails_and_is_not_asked_for_again(server, answer, message):
    server.answer = lambda body: answer
    with pytest.raises(PolicyError, match=message):
        server.policy(api_key="secret")((), 0)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("retry_after", "pauses"),
    [
        ("0.75", [0.75, 1, 2]),
        ("1.5", [1.5, 1.5, 2]),
        ("3", [3, 3, 3]),
        ("86400", [30, 30, 30]),
        ("Fri, 31 Dec 2999 23:59:59 GMT", [30, 30, 30]),
        ("Fri, 31 Dec 1999 23:59:59 GMT", [0.5, 1, 2]),
        *((senseless, [0.5, 1, 2]) for senseless in ("", "soon", "nan", "-1")),
    ],
)
def test_the_pause_doubles_unless_the_server_asks_for_a_longer_one(server, monkeypatch, retry_after, pauses):
    server.answer, server.retry_after, slept = lambda body: (429, ""), retry_after, []
    monkeypatch.setattr(time, "sleep", slept.append)
    with pytest.raises(PolicyUnavailableError, match="429"):
        server.policy(pause_s=0.5)((), 0)
    assert slept == pauses


def test_a_server_that_does_not_listen_is_unavailable():
    with Server(("127.0.0.1", 0), Handler, bind_and_activate=False) as deaf:
        deaf.server_bind()
        with pytest.raises(PolicyUnavailableError, match="cannot be reached"):
            deaf.policy(timeout_s=1)((), 0)


def test_a_huge_reply_is_refused(server):
    server.answer = lambda body: (200, " " * (2**24 + 1))
    with pytest.raises(PolicyError, match="larger than 16 MiB"):
        server.policy()((), 0)


def test_a_timeout_is_not_asked_for_again(server):
    release = threading.Event()
    server.answer = lambda body: release.wait(5) and completion("late")
    with pytest.raises(PolicyError, match="no full answer") as failure:
        server.policy(timeout_s=0.2)((), 0)
    release.set()
    assert not isinstance(failure.value, PolicyUnavailableError)


def test_calls_overlap_and_their_order_changes_nothing(server):
    game, under_way, most = GAMES["retry pivot"], [], []

    def answer(body):
        under_way.append(1)
        most.append(len(under_way))
        time.sleep(body["seed"] % 10 / 1000)
        under_way.pop()
        return completion(json.dumps({"decision": "stop" if body["messages"][2:] and body["seed"] % 2 else "refund"}))

    server.answer = answer
    alone, together = (
        shapley(game.environment, server.policy(), game.factual, max_calls=60, workers=workers) for workers in (1, 4)
    )
    assert alone == together
    assert len(server.requests) == 120
    assert 1 < max(most) <= 4


@pytest.mark.parametrize("base_url", ["", "localhost:8080", "file:///tmp/x", "http://me:pw@127.0.0.1/v1"])
def test_an_endpoint_must_be_named_in_full(base_url):
    with pytest.raises(ValidationError, match="base_url must look like"):
        EndpointPolicy(base_url, "tiny", instructions="")


def test_the_real_model_study_runs_end_to_end(server, tmp_path, monkeypatch):
    server.answer = lambda body: completion(json.dumps({"decision": "refund" if body["seed"] % 4 else "stop"}))
    words = [server.policy().base_url, "tiny", "--quick", "--output", str(tmp_path)]
    monkeypatch.setattr(sys, "argv", ["real_model.py", *words])
    runpy.run_path(str(Path(__file__).parents[2] / "research" / "real_model.py"), run_name="__main__")
    assert pd.read_csv(tmp_path / "spending.csv")["calls"].sum() == len(server.requests)
    assert list(pd.read_csv(tmp_path / "steps.csv")["method"].unique()) == ["shapley", "contrastive"]
