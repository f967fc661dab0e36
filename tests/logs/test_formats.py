import gzip
import json
import zipfile
import zlib
from collections import Counter

import pandas as pd
import pyarrow
import pytest

from consequa_x.errors import SchemaVersionError, ValidationError
from consequa_x.logs import read_runs, response_of, runs_in
from consequa_x.records import OutcomeContract
from tests.logs import samples
from tests.logs.samples import ARGS, SAMPLES, STORY, T0, TRACE, agent, answers, asks, iso, told, user, write


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_tells_the_same_story(name, tmp_path):
    log_format, make = SAMPLES[name]
    document = make()
    indented = tmp_path / "log.json"
    indented.write_text(json.dumps(document, indent=2))
    packed = tmp_path / "log.gz"
    packed.write_bytes(
        gzip.compress(write(tmp_path / "x", *(document if isinstance(document, list) else [document])).read_bytes())
    )
    for runs in (runs_in(document), runs_in(document, log_format=log_format), read_runs(indented), read_runs(packed)):
        assert [told(run) for run in runs] == [STORY]
    assert document == make()


@pytest.mark.parametrize("name", ["otlp", "jaeger", "genai", "phoenix_rows", "langfuse", "langsmith"])
def test_spans_give_their_trace_id_and_times(name):
    [run] = runs_in(SAMPLES[name][1]())
    assert run.id == TRACE
    assert [(call.started_ms - T0, call.ended_ms - T0) for call in run.calls] == [(2000, 3000), (4000, 5000)]


@pytest.mark.parametrize("trace_id", ["CvdlGRbNQ92ESOshHIAxnA==", TRACE.upper(), int(TRACE, 16)])
def test_a_trace_id_is_given_in_hex(trace_id):
    assert runs_in({"trace_id": trace_id, "attributes": samples.tool()})[0].id == TRACE


@pytest.mark.parametrize("orient", ["records", "columns", "table"])
def test_a_phoenix_frame_is_read_as_pandas_saves_it(orient):
    [run] = runs_in(json.loads(pd.DataFrame(samples.phoenix_rows()).to_json(orient=orient)))
    assert told(run) == STORY


def test_langfuse_tables_are_joined_across_files(tmp_path):
    def snake(row):
        return {"".join(f"_{c.lower()}" if c.isupper() else c for c in key): value for key, value in row.items()}

    write(tmp_path / "observations/1.jsonl", *map(snake, samples.langfuse()["observations"]))
    trace = {"id": TRACE, "timestamp": iso(0), "tags": [], "bookmarked": False, "session_id": "s1", "release": "v2"}
    write(tmp_path / "traces/1.jsonl", trace)
    write(tmp_path / "scores/1.jsonl", {"id": "x", "trace_id": TRACE, "name": "tone", "data_type": "NUMERIC"})
    [run] = read_runs(tmp_path)
    assert (run.id, run.labels, told(run)) == ("s1", {"release": "v2"}, STORY)


@pytest.mark.parametrize("order", [1, -1])
def test_langsmith_posts_and_patches_join_in_either_order(order):
    stream = []
    for run in samples.langsmith()["child_runs"]:
        ending = {key: run.pop(key, None) for key in ("outputs", "end_time", "error")}
        stream += [run | {"trace_id": TRACE}, {"operation": "patch", "id": run["id"], **ending}]
    assert [told(run) for run in runs_in(stream[::order] * 2)] == [STORY]


def test_a_resumed_claude_session_and_its_subagent_are_one_run(tmp_path):
    entries = samples.claude_agent()[1:-1]
    write(tmp_path / "1.jsonl", *entries[:3])
    write(tmp_path / "2.jsonl", *(entry | {"sessionId": "s2"} for entry in entries[:3] + entries[5:]))
    aside = entries[5] | {"uuid": "9" * 32, "timestamp": iso(5.5), "message": agent("Telling my parent.")}
    write(tmp_path / "s1/subagents/a.jsonl", *(entry | {"isSidechain": True} for entry in (*entries[3:5], aside)))
    assert [(run.id, told(run)) for run in read_runs(tmp_path)] == [("s1", STORY)]


@pytest.mark.parametrize("zstandard", [False, True])
def test_an_inspect_archive_is_read_with_either_compression(zstandard, tmp_path):
    log = samples.inspect()
    [sample] = log.pop("samples")
    members = {"header.json": log, "samples/7_epoch_1.json": sample, "samples/7_epoch_2.json": sample | {"epoch": 2}}
    with zipfile.ZipFile(
        tmp_path / "log.eval", "w", zipfile.ZIP_STORED if zstandard else zipfile.ZIP_DEFLATED
    ) as archive:
        for name, content in members.items():
            data = json.dumps(content).encode()
            frames = (pyarrow.compress(half, "zstd", asbytes=True) for half in (data[:9], data[9:]))
            archive.writestr(name, b"".join(frames) if zstandard else data)
            if zstandard:
                member = archive.getinfo(name)
                member.compress_type, member.file_size, member.CRC = 93, len(data), zlib.crc32(data)
    runs = list(read_runs(tmp_path))
    assert [(run.id, told(run)) for run in runs] == [("7", STORY), ("7-epoch-2", STORY)]
    assert runs[0].labels == {"task": "refunds", "model": "m", "sample": 7, "epoch": 1}


def test_inspect_keeps_calls_that_the_final_messages_lost_and_not_the_examples():
    log = samples.inspect()
    log["samples"][0]["messages"][1:3] = [each | {"source": "input"} for each in (asks("example"), answers("example"))]
    assert told(runs_in(log)[0]) == STORY


def test_a_time_with_no_zone_is_not_guessed():
    times = [iso(1), T0 / 1000 + 1, T0 + 1000, "2026-01-01T00:00:01", 3]
    [run] = runs_in([user() | {"timestamp": time} for time in times])
    assert [step.time_ms for step in run.steps] == [T0 + 1000] * 3 + [None] * 2


def test_gemini_calls_have_no_ids_and_pair_by_name():
    calls = [{"functionCall": {"name": name, "args": ARGS}} for name in ("refund", "mail")]
    results = [{"functionResponse": {"name": name, "response": {"of": name}}} for name in ("mail", "refund")]
    [run] = runs_in({"contents": [{"role": "model", "parts": calls}, {"role": "user", "parts": results}]})
    assert [call.result for call in run.calls] == [{"of": "refund"}, {"of": "mail"}]


def test_a_closing_final_answer_call_is_also_what_the_agent_said():
    assert told(runs_in([asks("c1", {"answer": "Done."}, "final_answer")])[0])[-1] == ("agent", "Done.")


def test_our_own_trace_and_its_journal_give_a_call_for_each_attempt(tmp_path):
    from consequa_x.capture.recorder import TraceRecorder

    recorder = TraceRecorder("t1", actor="billing", journal=tmp_path / "t1.journal", labels={"model": "m"})
    contract = OutcomeContract(contract_id="k", predicate="record_present", expected={}, deadline_ms=2**50)
    capture = recorder.register("a1", "refund", ARGS, contract=contract)
    capture.response(capture.dispatch(), "timeout")
    capture.assessment("failure")
    capture.call(lambda: "r1")
    capture.dispatch()
    capture.assessment("success")
    [run] = runs_in([recorder.trace().to_dict()] * 2)
    assert list(read_runs(tmp_path / "t1.journal")) == [run]
    assert (run.id, run.agent, run.labels) == ("t1", "billing", {"model": "m"})
    assert [(call.arguments, response_of(call), call.result, call.claim) for call in run.calls] == [
        (ARGS, "timeout", {}, None),
        (ARGS, "success", "r1", None),
        (ARGS, None, None, "success"),
    ]
    assert all(call.started_ms > T0 // 2 for call in run.calls)


def test_an_old_trace_is_sent_to_migrate():
    with pytest.raises(SchemaVersionError, match=r"old\.json: .*migrate"):
        runs_in({"trace_id": "t", "schema_version": "0.1", "actions": []}, "old.json")


def test_a_named_format_is_the_only_one_tried():
    with pytest.raises(ValidationError, match="not a log in the format jaeger"):
        runs_in(samples.chat(), log_format="jaeger")
    with pytest.raises(ValidationError, match="Did you mean 'langfuse'"):
        runs_in(samples.chat(), log_format="langfuze")


def test_the_public_logs_give_the_calls_of_their_manifest(shared_data):
    folder = shared_data / "agent-logs"
    manifest = json.loads((folder / "manifest.json").read_text())
    assert len(manifest) == 26
    for entry in manifest:
        calls = [call for run in read_runs(folder / entry["path"]) for call in run.calls]
        assert Counter(call.tool for call in calls) == entry["tool_names"], entry["path"]
        assert sum(call.marked is not None for call in calls) == (entry["tool_errors"] or 0), entry["path"]
        for call in calls:
            assert isinstance(call.arguments, dict) or "REDACTED" in call.arguments
            assert not {"kwargs", "input", "calling"} & set(call.arguments)
            assert not (isinstance(call.result, dict) and {"content", "output", "data"} & set(call.result))
    assert sum(len(run.calls) for run in read_runs(folder)) == sum(entry["tool_calls"] for entry in manifest)


def test_the_airline_conversations_stay_apart_even_without_their_ids(shared_data):
    path = shared_data / "tau-airline" / "conversations.jsonl"
    bare = [json.loads(line)["messages"] for line in path.read_text().splitlines()]
    runs = list(read_runs(path))
    assert [len(run.calls) for run in runs] == [sum(len(each.get("tool_calls") or ()) for each in one) for one in bare]
    assert [run.steps for run in runs_in(bare)] == [run.steps for run in runs]


def test_traces_of_the_other_package_are_logs(shared_data):
    runs = list(read_runs(shared_data / "interop" / "schema-1.0"))
    assert len(runs) == 12
    assert all(run.calls[0].started_ms is None and run.calls[-1].tool == "refund" for run in runs)


def test_an_inspect_sample_with_an_empty_id_is_named_by_its_place():
    log = samples.inspect()
    log["samples"][0]["id"] = ""
    assert runs_in(log, "log.json")[0].id == "log.json:1"


def test_our_own_trace_gives_back_where_the_first_log_had_its_call():
    from consequa_x.capture.recorder import TraceRecorder

    recorder = TraceRecorder("t1", actor="billing")
    contract = OutcomeContract(contract_id="k", predicate="record_present", expected={}, deadline_ms=2**50)
    recorder.register("a1", "refund", ARGS, contract=contract).dispatch(
        data={"log_trace_id": TRACE, "log_span_id": "00f067aa0ba902b7"}
    )
    [call] = runs_in(recorder.trace().to_dict())[0].calls
    assert (call.trace_id, call.span_id) == (TRACE, "00f067aa0ba902b7")


@pytest.mark.parametrize("value", [{"intValue": "5"}, {"boolValue": False}, {"doubleValue": 0.5}, {"stringValue": ""}])
def test_a_collectors_line_is_read_the_same_in_its_own_types_as_in_plain_json(value, tmp_path):
    export = samples.otlp()
    for each in export["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        each["attributes"] += [{"key": "tier", "value": value}, {"key": "tags", "value": {"arrayValue": {}}}]
    assert list(read_runs(write(tmp_path / "log.jsonl", export))) == runs_in(export)
