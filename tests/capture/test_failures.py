import socket
import subprocess
import sys
import threading
import urllib.error
import urllib.request

import httpx
import pytest
import requests

from tests.capture.bank import answers, registered

BRIEFLY = 0.05


def status_after(tool, *args):
    capture = registered()
    with pytest.raises(Exception) as raised:
        capture.call(tool, *args)
    [(status, result)] = answers(capture)
    assert result["exception"] == raised.type.__name__
    return status


def with_requests(url):
    with requests.Session() as session:
        session.trust_env = False
        session.get(url, timeout=BRIEFLY)


CLIENTS = {
    "httpx": lambda url: httpx.get(url, timeout=BRIEFLY, trust_env=False),
    "requests": with_requests,
    "urllib": lambda url: (
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=BRIEFLY).read()
    ),
}


@pytest.fixture
def port():
    """Bound on loopback, and refusing connections until it listens."""
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        yield server, f"http://127.0.0.1:{server.getsockname()[1]}/"


@pytest.mark.parametrize("client", CLIENTS)
def test_a_refused_connection_is_an_error_and_silence_is_a_timeout(client, port):
    server, url = port
    assert status_after(CLIENTS[client], url) == "error"
    server.listen()
    assert status_after(CLIENTS[client], url) == "timeout"


@pytest.mark.parametrize("client", CLIENTS)
def test_a_body_that_stops_halfway_is_a_timeout(client, port):
    server, url = port
    server.listen()
    finished = threading.Event()

    def answer_halfway():
        with server.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")
            finished.wait(10)

    threading.Thread(target=answer_halfway).start()
    assert status_after(CLIENTS[client], url) == "timeout"
    finished.set()


def raising_for_status(client, url):
    if client == "urllib":
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10)
    with requests.Session() if client == "requests" else httpx.Client(trust_env=False) as session:
        if client == "requests":
            session.trust_env = False
        return session.get(url, timeout=10).raise_for_status()


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize(("code", "status"), [(500, "timeout"), (503, "timeout"), (None, "timeout"), (402, "error")])
def test_a_server_that_fails_or_hangs_up_may_have_done_the_work(client, port, code, status):
    server, url = port
    server.listen()

    def answer():
        with server.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"HTTP/1.1 %d No\r\nContent-Length: 0\r\n\r\n" % code if code else b"")

    threading.Thread(target=answer).start()
    assert status_after(raising_for_status, client, url + "?timeout") == status


def test_a_subprocess_timeout():
    assert status_after(lambda: subprocess.run([sys.executable, "-c", "while 1: pass"], timeout=BRIEFLY)) == "timeout"


def chained(link):
    error = RuntimeError("refund failed")
    setattr(error, link, TimeoutError())
    return error


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (urllib.error.URLError(TimeoutError()), "timeout"),
        (ExceptionGroup("tasks", [TimeoutError()]), "timeout"),
        (chained("__cause__"), "timeout"),
        (chained("__context__"), "error"),
        (RuntimeError("the gateway returned HTTP 503"), "timeout"),
        (ConnectionResetError(), "timeout"),
        (ConnectionError("down"), "timeout"),
        (ConnectionError("Connection refused"), "error"),
        (type("APIError", (Exception,), {"http_status": 500})("try again"), "timeout"),
        (type("CardError", (Exception,), {"http_status": 402, "code": "declined"})("issuer timeout"), "error"),
        (ValueError("the amount 500 is too high"), "error"),
        (ValueError("timeout must be positive"), "error"),
    ],
)
def test_only_a_timeout_that_is_wrapped_on_purpose_counts(error, status):
    def tool():
        raise error

    assert status_after(tool) == status
