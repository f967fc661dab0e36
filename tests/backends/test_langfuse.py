import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

import consequa_x as cx
from consequa_x.backends import read_runs
from consequa_x.backends.servers import langfuse
from tests.backends.langfuse_server import KEYS, LangfuseServer, observation
from tests.backends.serving import Reply, serving
from tests.backends.shop import contracts, verdicts

# Each turn: its session, its hour, the order, and what was paid for it.
TURNS = [
    ("ann", "06", "ORDER-1", 25.5),
    ("bob", "07", "ORDER-2", None),
    ("cy", "08", "ORDER-3", 25.5),
    (None, "11", "ORDER-4", 25.5),
    ("ann", "12", "ORDER-5", 2.55),
]
OWN_CLIENT = """
import json, sys
from langfuse import Langfuse
version, url, scores = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
api = Langfuse(base_url=url, tracing_enabled=False).api
assert api.projects.get().data[0].name == "shop"
if version == "4":
    from langfuse.api import CreateScoreRequest
    from langfuse.api.core import parse_obj_as
    assert len(api.observations.get_many(fields="core,basic,io,metadata,model").data) == 5
    assert not any(parse_obj_as(CreateScoreRequest, score).model_extra for score in scores)
else:
    from langfuse.api import IngestionEvent_ScoreCreate
    assert len(api.observations.get_many().data) == 10 and len(api.trace.list().data) == 5
    assert len(api.trace.get("t06").observations) == 2
    assert all(IngestionEvent_ScoreCreate.parse_obj(event).body.observation_id for event in scores)
"""


def turn(session, hour, order_id, _):
    at = f"2026-01-05T{hour}:00:0{{}}.000Z".format
    said = {"input": f"Please refund {order_id}.", "output": "Done.", "sessionId": session}
    call = {"input": {"order_id": order_id, "amount": 25.5}, "output": {"status": "succeeded"}}
    return [
        observation(f"t{hour}", "support", "AGENT", at(0), at(5), **said),
        observation(f"t{hour}", "issue_refund", "TOOL", at(2), at(3), "support", **call),
    ]


@pytest.fixture(params=[3, 4])
def shop(request, tmp_path, monkeypatch):
    monkeypatch.setattr(langfuse, "OLD_PAGE_SIZE", 4)
    for name, key in KEYS.items():
        monkeypatch.setenv(name, key)
    rows = [
        {"id": f"re_{hour}", "order_id": order_id, "amount": paid, "by": "agent", "at": f"2026-01-05T{hour}:00:02Z"}
        for _, hour, order_id, paid in TURNS
        if paid
    ]
    (tmp_path / "refunds.json").write_text(json.dumps(rows))
    server = LangfuseServer(request.param, [each for its in TURNS for each in turn(*its)])
    shop = SimpleNamespace(server=server, answer=server, contracts=contracts(tmp_path / "refunds.json"))
    with serving(lambda request: shop.answer(request)) as (shop.url, shop.requests):
        shop.project = f"{shop.url}/project/cm3x9/traces?dateRange=1d"
        yield shop


def orders(runs):
    return {run.id: [call.arguments["order_id"][-1] for call in run.calls] for run in runs}


def test_an_audit_by_url_has_the_verdicts_of_one_from_a_file(shop, tmp_path):
    (tmp_path / "export.json").write_text(json.dumps(shop.server.observations))
    result = cx.audit(shop.project, shop.contracts)
    assert verdicts(result) == verdicts(cx.audit(tmp_path / "export.json", shop.contracts))
    assert verdicts(result, ["trace_id", "state"]) == [
        *[("ann", "satisfied"), ("ann", "violated"), ("bob", "violated"), ("cy", "satisfied"), ("t11", "satisfied")]
    ]
    assert result.notes.cautions == []
    assert verdicts(cx.audit(shop.url, shop.contracts)) == verdicts(result)


def test_a_window_fetches_whole_conversations(shop):
    assert orders(read_runs(shop.project, since="2026-01-05T11:00:01Z")) == {"ann": ["1", "5"], "t11": ["4"]}
    assert orders(read_runs(shop.project, until="2026-01-05T07:00:01Z")) == {"ann": ["1", "5"], "bob": ["2"]}


def test_a_conversation_that_was_not_fetched_leaves_no_row_unexplained(shop):
    result = cx.audit(shop.project, shop.contracts, since="2026-01-05T11:00:00Z", until="2026-01-05T12:00:00Z")
    assert verdicts(result, ["trace_id", "state"]) == [("t11", "satisfied")]
    assert (len(result.unexplained), result.notes.runs) == (0, 1)


@pytest.mark.parametrize("page", ["traces/t12?observation=t12-support", "sessions/ann"])
def test_the_url_of_a_trace_or_a_session_gives_its_conversation(shop, page):
    assert orders(read_runs(f"{shop.url}/project/cm3x9/{page}", warn=list)) == {"ann": ["1", "5"]}


def test_the_keys_of_another_project_are_refused(shop, cli):
    done = cli("calls", f"{shop.url}/project/other/traces")
    assert (done.status, done.out) == (2, "")
    assert "the keys in the environment are for another project, shop" in done.err


def test_annotating_twice_adds_nothing_and_sends_no_captured_value(shop, cli, tmp_path):
    cx.audit(shop.project, shop.contracts).save(tmp_path / "audit")
    shop.server.observations = [each for each in shop.server.observations if each["traceId"] != "t08"]
    for _ in range(2):
        done = cli("annotate", tmp_path / "audit", "--to", shop.url)
        assert done.out == "Annotated 4 actions.\nLeft out 1 action whose span the server does not have.\n"
    scores = sorted(shop.server.scores.values(), key=lambda score: score["traceId"])
    assert [(score["observationId"], score["value"], score["environment"]) for score in scores] == [
        (f"t{hour}-issue_refund", state, "production")
        for hour, state in [("06", "satisfied"), ("07", "violated"), ("11", "satisfied"), ("12", "violated")]
    ]
    assert (scores[1]["metadata"]["severity"], scores[1]["metadata"]["advice"]) == ("high", "escalate")
    sent = json.dumps([[each.target, each.body] for each in shop.requests if each.method == "POST"])
    assert not any(value in sent for value in ("ORDER", "25.5", "2.55", "re_12", "ann"))

    cli("annotate", tmp_path / "audit", "--to", shop.url, "--include-details")
    assert len(shop.server.scores) == 4
    assert "expected 25.5, found 2.55" in json.dumps(list(shop.server.scores.values()))


def test_a_state_is_annotated_like_an_audit(shop, cli, tmp_path):
    (tmp_path / "c.json").write_text(json.dumps(shop.contracts))
    cli("audit", shop.project, "--contracts", tmp_path / "c.json", "--state", tmp_path / "state.db")
    cx.annotate(cx.audit(shop.project, shop.contracts), shop.url)
    from_the_audit = dict(shop.server.scores)
    assert cli("annotate", tmp_path / "state.db", "--to", shop.url).out == "Annotated 5 actions.\n"
    assert shop.server.scores == from_the_audit


def test_a_later_audit_replaces_the_verdict(shop, tmp_path):
    cx.annotate(cx.audit(shop.project, shop.contracts), shop.url)
    refunds = tmp_path / "refunds.json"
    refunds.write_text(refunds.read_text().replace("2.55", "25.5"))
    assert cx.annotate(cx.audit(shop.project, shop.contracts, since="2026-01-05T12:00Z"), shop.url).annotated == 1
    assert [score["value"] for score in shop.server.scores.values() if score["traceId"] == "t12"] == ["satisfied"]


def test_annotating_the_wrong_server_or_being_refused_is_an_error(shop):
    result = cx.audit(shop.project, shop.contracts)
    refusal = Reply({"accepted": 4, "rejected": 1, "errors": [{"message": "too long"}]}, 207)
    shop.answer = lambda request: refusal if request.method == "POST" else shop.server(request)
    with pytest.raises(cx.ConsequaError, match=r"refused 1 score: .*too long"):
        cx.annotate(result, shop.url)
    shop.server.observations = []
    with pytest.raises(cx.ValidationError, match="has the span of none of the 5 actions"):
        cx.annotate(result, shop.url)


@pytest.mark.skipif("CONSEQUA_X_ENVIRONMENTS" not in os.environ, reason="needs Langfuse's clients: see live.py")
def test_langfuses_own_client_accepts_the_stand_in_and_our_scores(shop):
    cx.annotate(cx.audit(shop.project, shop.contracts), shop.url)
    version, sent = shop.server.version, shop.requests[-1].body
    python = Path(os.environ["CONSEQUA_X_ENVIRONMENTS"], f"langfuse-{version}", "bin", "python")
    scores = json.dumps(sent if version == 4 else sent["batch"])
    subprocess.run([python, "-c", OWN_CLIENT, str(version), shop.url, scores], check=True)
