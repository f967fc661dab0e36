"""Logs and objects as the libraries really make them. `written/write.py` wrote the files."""

import gzip
import sys
import textwrap
from pathlib import Path

import pandas as pd
import pytest

from consequa_x import audit
from consequa_x.errors import ValidationError
from consequa_x.logs import LOG_FORMATS, Call, Message, Run, formats, read_runs, response_of, runs_in
from tests.logs import samples, tellers
from tests.logs.samples import STORY, agent, answers, asks, told, user, write
from tests.logs.written import write as writer

FOLDER = Path(writer.__file__).parent
CALLS = [(tool, arguments, result) for _, tool, arguments, result in writer.CALLS]


def calls_of(runs):
    return [[(call.tool, call.arguments, call.result) for call in run.calls] for run in runs]


@pytest.mark.parametrize(
    "names",
    [
        *([path.name] for path in sorted(FOLDER.glob("*.gz"))),
        ["otel-spans.pb.gz", "otel-logs.pb.gz", "otel-logs.json.gz"],
    ],
    ids="+".join,
)
@pytest.mark.parametrize("is_packed", [True, False])
def test_what_a_library_wrote_gives_its_calls_once(names, is_packed, tmp_path):
    for name in names:
        data = (FOLDER / name).read_bytes()
        (tmp_path / name.removesuffix(".gz")).write_bytes(data if is_packed else gzip.decompress(data))
    [run] = read_runs(tmp_path, warn=pytest.fail)
    assert calls_of([run]) == [CALLS]
    assert [response_of(call) for call in run.calls] == ["success", "error"]
    if names != ["otel-spans.pb.gz"]:  # The words are in the log records.
        assert [step.text for step in run.steps if isinstance(step, Message)] == [writer.ASK, writer.DONE]
        assert run.steps[-1].text == writer.DONE


def test_an_mlflow_session_is_the_run():
    assert [run.id for run in read_runs(FOLDER / "mlflow.json.gz")] == ["ticket-7"]


def test_protobuf_that_is_cut_is_an_error(tmp_path):
    (tmp_path / "spans").write_bytes(gzip.decompress((FOLDER / "otel-spans.pb.gz").read_bytes())[:-20])
    with pytest.raises(ValidationError, match="the protobuf is cut short"):
        list(read_runs(tmp_path / "spans"))


@pytest.mark.parametrize("save", ["to_csv", "to_parquet", None])
def test_a_phoenix_frame_is_read_saved_or_as_it_is(save, tmp_path):
    frame = pd.DataFrame(samples.phoenix_rows()).set_index("context.span_id")
    frame["start_time"], frame["end_time"] = (
        pd.to_datetime(frame[key], unit="ms", utc=True) for key in ("start_time", "end_time")
    )
    if save:
        getattr(frame, save)(path := tmp_path / f"spans.{save[3:]}")
    assert [told(run) for run in (read_runs(path) if save else runs_in(frame))] == [STORY]


def test_the_chunks_of_the_openai_sdk_are_read_as_objects():
    openai = pytest.importorskip("openai")
    reply = asks("c1")
    chunks = [each | {"type": "chunk", "created": 1, "model": "m"} for each in tellers.chunks(reply, "1")]
    client = writer.client_of(openai, "OpenAI", lambda _: chunks)
    stream = client.chat.completions.create(model="m", messages=[user()], stream=True)
    [run] = runs_in({"request": {"messages": [user()]}, "response": stream})
    assert told(run) == [("user", samples.ASK), ("refund", samples.ARGS, None, None)]


def test_an_audit_takes_one_object_as_one_log_and_keeps_the_cautions():
    completion = pytest.importorskip("openai.types.chat").ChatCompletion
    contracts = {
        "version": 1,
        "sources": {"refunds": {"file": "unused.csv", "as_of": "after_runs", "id": "id"}},
        "tools": {"issue_refund": {"creates": "refunds", "where": {"order_id": "$args.order_id"}}},
    }
    sources = {"refunds": [{"id": 1, "order_id": "A1"}]}
    result = audit(completion(**writer.completion({"messages": []})), contracts, sources=sources)
    assert result.actions["tool"].tolist() == ["issue_refund"]
    result = audit([asks("c", {"order_id": "A1"}, "issue_refund"), answers("lost")], contracts, sources=sources)
    assert "Left out tool results whose call is not in the logs: 1" in result.notes.cautions


def test_runs_and_records_may_be_mixed():
    run = Run(id="a", steps=[Call(tool="refund", arguments={})])
    assert [each.id for each in runs_in([run, {"id": "b", "messages": [user(), agent()]}])] == ["b", "a"]


@pytest.fixture
def install(tmp_path, monkeypatch):
    def forget():
        formats._entry_points.cache_clear()
        formats.installed_formats.cache_clear()
        sys.modules.pop("desk_logs", None)

    def install_package(name, source):
        (tmp_path / "desk_logs.py").write_text(textwrap.dedent(source))
        (about := tmp_path / "desk_logs-1.dist-info").mkdir()
        (about / "METADATA").write_text("Name: desk-logs\nVersion: 1\n")
        (about / "entry_points.txt").write_text(f"[consequa_x.log_formats]\n{name} = desk_logs\n")
        monkeypatch.syspath_prepend(tmp_path)
        forget()

    yield install_package
    forget()


DESK = """
    from consequa_x.logs import Call, Run

    def recognises(record):
        return isinstance(record, dict) and "ticket" in record

    def read(record, log):
        calls = [Call(tool=op, arguments=given, answered=True, result=got) for op, given, got in record["ops"]]
        log.add_run(Run(id=record["ticket"], steps=calls))

    def is_aside(record):
        return False
"""


def test_a_package_adds_a_format(install, tmp_path, cli):
    log = write(tmp_path / "desk.jsonl", *[{"ticket": "t1", "ops": CALLS[:end]} for end in (1, 2)])
    with pytest.raises(ValidationError, match=r"not an agent log.*docs/log-tables\.md.*entry point"):
        list(read_runs(log))
    install("desk", DESK)
    assert "desk" in LOG_FORMATS
    assert calls_of(read_runs(log)) == [CALLS]
    assert "2 calls in 1 run" in cli("calls", log, "--log-format", "desk").out


@pytest.mark.parametrize(("name", "source"), [("otlp", DESK), ("desk", "import not_installed"), ("desk", "read = 1")])
def test_a_format_that_cannot_be_loaded_is_named(name, source, install):
    install(name, source)
    with pytest.raises(ValidationError, match=rf"The log format '{name}' \(desk_logs\) cannot be loaded"):
        runs_in([user()])
