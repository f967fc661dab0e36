"""Addresses, keys, and servers that are busy or broken."""

import re
import stat
import tempfile
import time
from base64 import b64encode
from pathlib import Path

import pytest

from consequa_x.backends import GivenLogs, read_runs
from consequa_x.backends.servers.address import Address, address_of
from consequa_x.backends.servers.keys import keys_for
from consequa_x.errors import ConsequaError, ValidationError
from consequa_x.support import http_client
from tests.backends.serving import Reply, serving

HOST = "https://traces.example"
KEY = "px-hunter2"


def span(number, **attributes):
    return {
        "name": "issue_refund",
        "span_kind": "TOOL",
        "context": {"trace_id": f"{number + 1:032x}", "span_id": f"{number + 1:016x}"},
        "start_time": f"2026-01-05T09:0{number}:00Z",
        "attributes": {"tool.name": "issue_refund", "input.value": f'{{"n": {number}}}', "output.value": "ok"}
        | attributes,
    }


def phoenix(*faults, spans=None):
    """Two spans to a page. The second page meets each of `faults` before it is given."""
    faults, spans = list(faults), spans or [span(number) for number in range(5)]

    def answer(request):
        if request.path == "/v1/projects":
            return {"data": [{"name": "shop", "id": "UHJvamVjdDoy"}], "next_cursor": None}
        if "cursor" in request.query and faults:
            return faults.pop(0)
        start = int(request.query.get("cursor", 0))
        end = start + min(2, int(request.query["limit"]))
        return {"data": spans[start:end], "next_cursor": str(end) if end < len(spans) else None}

    return answer


def numbers(url, **options):
    return sorted(call.arguments["n"] for run in read_runs(f"{url}/projects/shop", **options) for call in run.calls)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("/projects/my%20shop", ("phoenix", "", "my shop")),
        ("/projects/UHJvamVjdDox/traces?timeRange=7d", ("phoenix", "", "UHJvamVjdDox")),
        ("/s/team/projects/UHJvamVjdDo0Mg%3D%3D/spans/ab12", ("phoenix", "/s/team", "UHJvamVjdDo0Mg==", "ab12")),
        ("/projects/experiments/sessions/U2Vz/", ("phoenix", "", "experiments", None, "U2Vz")),
        ("/v1/projects/shop/spans", ("phoenix", "", "shop")),
        ("/v1/traces", ("phoenix", "")),
        ("/#/experiments/12", ("mlflow", "", "12")),
        ("/projects/ml/#/experiments/12/traces?workspace=eu", ("mlflow", "/projects/ml", "12", None, None, "eu")),
        ("#/experiments/0?compareRunsMode=TRACES&selectedTraceId=tr-1", ("mlflow", "", "0", "tr-1")),
        ("/project/cm3x9/traces?peek=t1", ("langfuse", "", "cm3x9")),
        ("/lf/project/cm3x9/sessions/a%2Fb", ("langfuse", "/lf", "cm3x9", None, "a/b")),
        ("/", (None, "")),
        ("/mlflow/#/", (None, "/mlflow")),
    ],
)
def test_a_url_from_the_browser_is_understood(url, expected):
    kind, mount, *rest = expected
    assert address_of(HOST + url) == Address(kind, HOST + mount, *rest)


def test_a_url_may_name_its_kind_or_have_been_a_path():
    assert address_of(f" MLflow+{HOST}/ ") == Address("mlflow", HOST)
    assert address_of(str(Path(f"{HOST}/projects/shop"))) == Address("phoenix", HOST, "shop")


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("https://ann:hunter2@traces.example/projects/shop", "may hold no login"),
        ("jaeger+https://traces.example", "names no kind of server"),
        ("http://", "not the URL of a server"),
        ("http://[::1/projects/shop", "not the URL of a server"),
    ],
)
def test_a_url_that_cannot_be_used_is_refused(url, message):
    with pytest.raises(ValidationError, match=message) as caught:
        address_of(url)
    assert "hunter2" not in str(caught.value)


def test_a_url_without_its_scheme_is_pointed_out(cli):
    assert "begin it with http://" in cli("calls", "localhost:6006/projects/shop").err


def test_keys_come_from_each_clients_own_variables(monkeypatch):
    monkeypatch.setenv("PHOENIX_CLIENT_HEADERS", "api_key=a%20b")
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "t0ken\n")
    assert keys_for("phoenix", HOST).headers == {"Api_Key": "a b"}
    assert keys_for("mlflow", HOST).headers == {"Authorization": "Bearer t0ken"}
    assert keys_for("langfuse", HOST).headers == {}
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "ann")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "pä")
    assert keys_for("mlflow", HOST).headers == {"Authorization": "Basic " + b64encode("ann:pä".encode()).decode()}


@pytest.mark.parametrize(
    ("home", "given", "is_sent"),
    [
        (f"{HOST}:4317/v1/traces", HOST, True),
        ("http://localhost:6006", "http://127.0.0.1:6006", True),
        (HOST, "https://other.example", False),
        (HOST, "http://traces.example", False),
    ],
)
def test_keys_go_only_to_the_server_that_the_environment_names(monkeypatch, home, given, is_sent):
    monkeypatch.setenv("PHOENIX_API_KEY", KEY)
    monkeypatch.setenv("PHOENIX_COLLECTOR_ENDPOINT", home)
    keys = keys_for("phoenix", given)
    assert bool(keys.headers) is is_sent
    assert ("PHOENIX_COLLECTOR_ENDPOINT names another server" in keys.mend) is not is_sent


def test_a_refusal_names_the_variable_and_not_the_key(monkeypatch, cli):
    monkeypatch.setenv("PHOENIX_API_KEY", KEY)
    with serving(lambda request: Reply({"detail": f"{KEY} has expired"}, 401)) as (url, requests):
        done = cli("calls", f"{url}/projects/shop")
    assert [each.headers["Authorization"] for each in requests] == [f"Bearer {KEY}"]
    assert done.status == 2
    assert "Check PHOENIX_API_KEY" in done.err
    assert KEY not in done.err


def test_a_redirect_is_not_followed(monkeypatch):
    monkeypatch.setenv("PHOENIX_API_KEY", KEY)
    with (
        serving(phoenix()) as (elsewhere, followed),
        serving(lambda request: Reply(b"", 307, [("Location", elsewhere + request.target)])) as (url, _),
        pytest.raises(ConsequaError, match="answered with a redirect"),
    ):
        numbers(url)
    assert followed == []


def test_a_server_of_unknown_kind_gets_no_key(monkeypatch, cli):
    for name in ("PHOENIX_API_KEY", "MLFLOW_TRACKING_TOKEN"):
        monkeypatch.setenv(name, KEY)
    with serving(lambda request: Reply(b"<html>Welcome</html>")) as (url, requests):
        assert "does not say that it is Phoenix, MLflow or Langfuse" in cli("calls", url).err
    assert {each.headers["Authorization"] for each in requests} == {None}


def test_a_rate_limit_is_honoured_and_a_passing_fault_retried(monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    faults = Reply({}, 429, [("Retry-After", "58")]), Reply({}, 500), Reply({"data": []}, breaks_off=True)
    with serving(phoenix(*faults)) as (url, _):
        assert numbers(url) == [0, 1, 2, 3, 4]
    assert pauses == [58, 0, 0]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Reply({}, 503), "answered 503"),
        (Reply({}, 404), "answered 404"),
        (Reply({"data": []}, breaks_off=True), "gave no full answer"),
        (Reply(b'{"data": [{"name"'), "did not answer with whole JSON"),
        (Reply(b"<html>Sign in</html>"), "no login page"),
        ({"data": [span(2)]}, "it lacks 'next_cursor'"),
        ({"data": None, "next_cursor": None}, "wrong kind of value"),
        ({"data": [span(2)], "next_cursor": "2"}, "goes round in a circle"),
    ],
)
def test_a_listing_that_breaks_off_is_an_error_and_leaves_nothing(fault, message, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with serving(phoenix(*[fault] * 10)) as (url, _):
        done = cli("calls", f"{url}/projects/shop")
    assert (done.status, done.out) == (2, "")
    assert message in done.err
    assert list(tmp_path.iterdir()) == []


def test_a_page_that_is_too_large_is_asked_for_in_smaller_ones(monkeypatch):
    monkeypatch.setattr(http_client, "MAX_REPLY_BYTES", 1500)
    with serving(phoenix(spans=[span(number, note="x" * 700) for number in range(3)])) as (url, _):
        assert numbers(url) == [0, 1, 2]
    with serving(phoenix(spans=[span(0, note="x" * 2000)])) as (url, _), pytest.raises(ConsequaError, match="larger"):
        numbers(url)


def test_the_copy_is_private_and_messages_name_the_server():
    with serving(phoenix()) as (url, _), GivenLogs([f"{url}/projects/shop"]).opened() as logs:
        assert stat.S_IMODE(logs.paths[0].parent.stat().st_mode) == 0o700
    assert not logs.paths[0].parent.exists()
    with (
        serving(phoenix(spans=[span(0) | {"span_kind": "UNKNOWN", "attributes": {}}])) as (url, _),
        pytest.raises(ValidationError, match=f"^{re.escape(url)}/projects/shop: no agent runs"),
    ):
        numbers(url)


def test_phoenix_turns_are_found_by_a_conversation_id_that_is_no_session():
    spans = [span(number, **{"metadata.thread_id": "7"}) for number in range(2)]

    def answer(request):
        if request.query.get("attribute") == 'metadata.thread_id:"7"':
            return {"data": spans, "next_cursor": None}
        if "trace_id" in request.query:
            return {"data": [] if "end_time" in request.query else spans[:1], "next_cursor": None}
        return phoenix(spans=spans[1:])(request)

    with serving(answer) as (url, _):
        assert numbers(url, since="2026-01-05T09:01Z") == [0, 1]


def test_mlflow_spans_are_fetched_wherever_they_lie_and_missing_ones_are_told():
    places = ["TRACKING_STORE", "TRACKING_STORE", "ARTIFACT_REPO", "ARTIFACT_REPO"]
    infos = [
        {"trace_id": f"tr-{n + 1:032x}", "tags": {"mlflow.trace.spansLocation": at}} for n, at in enumerate(places)
    ]

    def spans_of(trace_id):
        number = int(trace_id[3:], 16)
        ids = {"trace_id": b64encode(number.to_bytes(16)).decode(), "span_id": b64encode(number.to_bytes(8)).decode()}
        attributes = {"mlflow.spanType": '"TOOL"', "mlflow.spanInputs": f'{{"n": {number}}}'}
        return [ids | {"name": "issue_refund", "start_time_unix_nano": 1767603600 * 10**9, "attributes": attributes}]

    def answer(request):
        if request.query.get("request_id") == infos[3]["trace_id"]:
            return Reply({"error_code": "NOT_FOUND", "message": "Trace data not found for path=traces.json"}, 404)
        return {
            "get": lambda: {"experiment": {"experiment_id": "1"}},
            "search": lambda: {"traces": infos},
            "batchGet": lambda: {"traces": [{"trace_info": infos[0], "spans": spans_of(infos[0]["trace_id"])}]},
            "get-trace-artifact": lambda: {"spans": spans_of(request.query["request_id"])},
        }[request.path.rpartition("/")[2]]()

    with serving(answer) as (url, _):
        runs = read_runs(f"{url}/#/experiments/1", warn=(cautions := []).append)
        assert [call.arguments["n"] for run in runs for call in run.calls] == [1, 2, 3]
    assert cautions == [f"{url}/#/experiments/1 does not have all the spans of 2 traces."]
