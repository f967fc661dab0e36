"""The agent of traced_agent.py in a real Phoenix and a real MLflow. Unless live.py runs these, answers are replayed."""

import gzip
import json
import os
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import httpx
import pytest

import consequa_x as cx
from consequa_x.backends import read_runs
from consequa_x.backends.servers import connect, mlflow, phoenix
from consequa_x.backends.servers.server import Annotation
from tests.backends.live import PORTS
from tests.backends.serving import Reply, serving
from tests.backends.shop import VERDICT, contracts, verdicts

LIVE = os.environ.get("CONSEQUA_X_LIVE")
BY_NAME = {"phoenix": "/projects/shop", "mlflow": "/#/experiments/shop"}
IN_THE_BROWSER = {
    "phoenix": "/projects/UHJvamVjdDoy/spans?timeRangeKey=7d",
    "mlflow": "/#/experiments/1/traces?startTimeLabel=LAST_7_DAYS",
}
WITH_SPANS = [*VERDICT, "log_trace_id", "log_span_id"]


@pytest.fixture(params=PORTS)
def real(request, monkeypatch):
    """The server, behind a proxy that records it; or else its recording, which allows only the same requests."""
    kind = request.param
    monkeypatch.setattr(phoenix, "PAGE_SIZE", 10)
    monkeypatch.setattr(mlflow, "PAGE_SIZE", 2)
    folder = Path(LIVE or Path(__file__).with_name("recorded")) / kind
    tape = folder / f"{request.function.tape}.jsonl{'' if LIVE else '.gz'}"
    exchanges = [] if LIVE else list(map(json.loads, gzip.decompress(tape.read_bytes()).splitlines()))

    def record(asked):
        reply = httpx.request(
            asked.method, f"http://127.0.0.1:{PORTS[kind]}{asked.target}", json=asked.body, timeout=60
        )
        exchanges.append([[asked.method, asked.target, asked.body], reply.status_code, reply.text])
        return Reply(reply.content, reply.status_code)

    def replay(asked):
        for exchange in exchanges:
            if exchange[0] == [asked.method, asked.target, asked.body]:
                exchanges.remove(exchange)
                return Reply(exchange[2].encode(), exchange[1])
        return Reply(b"This request was not recorded. Run live.py with --record.", 418)

    with serving(record if LIVE else replay) as (url, requests):
        yield SimpleNamespace(
            kind=kind,
            url=url,
            project=url + BY_NAME[kind],
            requests=requests,
            export=next(folder.glob("export.jsonl*")),
            contracts=contracts(folder / "refunds.json"),
            between=(folder / "between.txt").read_text(),
        )
    if LIVE:
        tape.write_text("".join(json.dumps(each) + "\n" for each in exchanges))


def on_tape(name):
    def named(test):
        test.tape = name
        return test

    return named


def orders(runs):
    return {run.id: [call.arguments["order_id"] for call in run.calls] for run in runs}


def annotations_on(real, spans):
    """What the server has on these spans, by its own API."""
    if real.kind == "phoenix":
        listed = httpx.get(f"{real.url}/v1/projects/shop/span_annotations", params={"span_ids": sorted(spans.values())})
        return sorted((each["span_id"], each["name"], each["result"]["label"]) for each in listed.json()["data"])
    traces = [httpx.get(f"{real.url}/api/3.0/mlflow/traces/tr-{each.removeprefix('tr-')}").json() for each in spans]
    listed = [each for trace in traces for each in trace["trace"]["trace_info"].get("assessments", [])]
    return sorted((each["span_id"], each["assessment_name"], each["feedback"]["value"]) for each in listed)


@on_tape("audit")
def test_an_audit_by_url_has_the_verdicts_of_one_from_files(real):
    result = cx.audit(real.url + IN_THE_BROWSER[real.kind], real.contracts)
    later_pages = [each for each in real.requests if "cursor" in each.query or (each.body or {}).get("page_token")]
    assert len(later_pages) >= 2
    assert verdicts(result, WITH_SPANS) == verdicts(cx.audit(real.export, real.contracts), WITH_SPANS)
    assert verdicts(result, ["trace_id", "attempts", "state", "severity"]) == [
        ("ann", 1, "satisfied", "none"),
        ("ann", 1, "violated", "high"),
        ("bob's", 1, "violated", "high"),
        ("bob's", 1, "satisfied", "none"),
        ("cy", 1, "satisfied", "none"),
        ("dee", 2, "violated", "high"),
    ]
    assert result.notes.cautions == []


@on_tape("window")
def test_a_window_fetches_whole_conversations_and_reports_its_own_actions(real):
    both_turns = {"ann": ["A-1", "A-short"], "bob's": ["B-lost", "B-2"]}
    assert orders(read_runs(real.project, since=real.between)) == both_turns | {"dee": ["D-slow", "D-slow"]}
    assert orders(read_runs(real.project, until=real.between)) == both_turns | {"cy": ["C-1"]}
    result = cx.audit(real.project, real.contracts, since=real.between)
    whole = verdicts(cx.audit(real.export, real.contracts))
    assert verdicts(result) == [whole[1], whole[3], whole[5]]
    assert cx.audit(real.project, real.contracts, since="2200-01-01T00:00Z").size == 0


@on_tape("conversation")
def test_the_url_of_a_trace_or_a_session_gives_its_conversation(real):
    [run] = (run for run in read_runs(real.export) if run.id == "bob's")
    trace = run.calls[0].trace_id.removeprefix("tr-")
    pages = {
        "phoenix": [f"/spans/{trace}?selectedSpanNodeId=U3Bhbjox", "/sessions/" + quote("bob's")],
        "mlflow": [f"/traces?selectedEvaluationId=tr-{trace}", "/chat-sessions/" + quote("bob's")],
    }
    for page in pages[real.kind]:
        cautions = []
        assert orders(read_runs(real.project + page, warn=cautions.append)) == {"bob's": ["B-lost", "B-2"]}
        assert "one conversation" in cautions[0]


@on_tape("misspelt")
def test_a_misspelt_project_is_named(real, cli):
    done = cli("calls", real.project + "p")
    assert done.status == 2
    assert {"phoenix": "no project 'shopp'. Did you mean 'shop'?", "mlflow": "no experiment 'shopp'"}[
        real.kind
    ] in done.err


@pytest.mark.skipif(not LIVE, reason="needs real servers: python -m tests.backends.live ENVIRONMENTS")
@on_tape("unrecorded")
def test_the_command_annotates_each_action_once(real, cli, tmp_path):
    result = cx.audit(real.project, real.contracts, since=real.between)
    result.save(tmp_path / "audit")
    spans = dict(verdicts(result, ["log_trace_id", "log_span_id"]))
    for _ in range(2):
        assert cli("annotate", tmp_path / "audit", "--to", real.url).out == "Annotated 3 actions.\n"
        expected = sorted((span, "consequa-x", state) for span, state in verdicts(result, ["log_span_id", "state"]))
        assert annotations_on(real, spans) == expected
    assert verdicts(cx.audit(real.project, real.contracts, since=real.between)) == verdicts(result)


@on_tape("annotate")
def test_an_annotation_that_is_sent_again_replaces_the_first(real):
    runs = {run.id: run for run in read_runs(real.export)}
    spans = {runs[name].calls[0].trace_id: runs[name].calls[0].span_id for name in ("ann", "cy")}
    stranger = {"f" * 32: "f" * 16}
    for label in ("unknown", "unknown", "satisfied"):
        sent = [
            Annotation(*ids, ids[1] * 2, label, 1, "Why.", {"advice": "wait"}) for ids in (stranger | spans).items()
        ]
        with connect(real.url) as server:
            assert server.annotate(sent) == 2
        assert annotations_on(real, spans) == sorted((span, "consequa-x", label) for span in spans.values())
    if real.kind == "mlflow":
        assert [each.method for each in real.requests if each.method != "GET"] == ["POST", "POST", "PATCH", "PATCH"]
