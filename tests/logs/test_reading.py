import gzip
import json
import random
import zipfile
from collections import Counter

import pytest

from consequa_x.errors import ValidationError
from consequa_x.logs import files, read_runs, runs_in
from tests.logs import samples
from tests.logs.fuzzing import outcome_of, reshaped, scrambled
from tests.logs.samples import SAMPLES, STORY, answers, asks, told, write

LINE = json.dumps(samples.chat()).encode()


def test_a_folder_gives_its_logs_and_names_what_it_skipped(tmp_path, caplog):
    log = write(tmp_path / "monday/log", samples.chat())
    (tmp_path / "README.md").write_text("[![badge](x)](y)")
    (tmp_path / "shop.db").write_bytes(b"SQLite format 3\0\xff")
    write(tmp_path / "calls.jsonl", *[{"type": "phone_call", "status": "done", "role": "clerk"}] * 300)
    write(tmp_path / "contracts.json", {"version": 1, "tools": {}})
    (tmp_path / "emails.csv").write_text("role,content\nuser,Hello\n1,2,3\n")
    zipfile.ZipFile(tmp_path / "table.xlsx", "w").close()
    for name in (".cache/log.json", "audit/actions.csv", "audit/summary.json"):
        write(tmp_path / name, samples.tau2())
    assert [run.id for run in read_runs([tmp_path, log])] == ["log:1"]
    assert [run.id for run in read_runs(tmp_path)] == ["monday/log:1"]
    assert caplog.messages[-1] == (
        "Skipped 6 files with no agent log: README.md, calls.jsonl, contracts.json, emails.csv, shop.db, ..."
    )


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (LINE[:50] + b"\n" + LINE, "line 1: not valid JSON"),
        (LINE + b"\n\n" + LINE[:-1] + b"\n" + LINE, "line 3: not valid JSON"),
        (LINE + b"\n" + LINE + b"]", "line 2: not valid JSON"),
        (LINE + b"\noops", "line 2: not valid JSON"),
        (LINE + b"\noops\n" + LINE, "line 2: not valid JSON"),
        (b'{\n "messages": [\n  oops\n ]\n}', "line 3: not valid JSON: expecting value at column 3"),
        (LINE + b'\n{"a": "\xe9"}', "line 2: this is not UTF-8"),
        (LINE.decode().encode("utf-16"), "line 1: this is not UTF-8"),
        (LINE + b'\n{"mesages": 1}', "line 2: this is not a record of an agent log"),
        (b"[" + LINE + b", 7]", "line 1, item 2: this is not a record of an agent log"),
        (LINE + b"\n" + LINE.replace(b'"name"', b'"nom"'), "line 2: a tool call has no name"),
        (LINE + b'\n{"resourceSpans": [7]}', "line 2: not a valid otlp record"),
        (LINE + b"\n" + b"[" * 10**5, "line 2: JSON is nested"),
        (gzip.compress(LINE)[:-9], "the gzip file is cut short"),
        (b"PK\x03\x04", "the archive is cut short"),
        (b'{"order": 1}', "not an agent log"),
        (json.dumps(samples.span(1, 0, 1, {"http.method": "GET"})).encode(), "no agent runs found"),
        (b"\n\x40\n\x01", "the protobuf is cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_place(content, complaint, tmp_path):
    (tmp_path / "log.jsonl").write_bytes(content)
    with pytest.raises(ValidationError, match=rf"log\.jsonl[,:] {complaint}"):
        list(read_runs(tmp_path / "log.jsonl"))


def test_a_broken_log_in_a_folder_an_empty_folder_and_a_missing_file_are_errors(tmp_path):
    with pytest.raises(ValidationError, match="no agent runs found"):
        list(read_runs(tmp_path))
    with pytest.raises(ValidationError, match=r"gone\.json: no such file"):
        list(read_runs(tmp_path / "gone.json"))
    write(tmp_path / "a.jsonl", samples.chat())
    (tmp_path / "b.jsonl").write_bytes(LINE[:30] + b"\n" + LINE)
    with pytest.raises(ValidationError, match=r"b\.jsonl, line 1: not valid JSON"):
        list(read_runs(tmp_path))


@pytest.mark.parametrize(
    "save",
    [
        lambda spans: "\ufeff" + "\r\n\r\n".join(map(json.dumps, spans)),
        lambda spans: "".join(json.dumps(each, indent=4) + "\n" for each in spans),
        lambda spans: "[\n" + ",\n".join(map(json.dumps, spans)) + "\n]",
        lambda spans: "[" + ",\n".join(map(json.dumps, spans)) + "]",
        lambda spans: "\n" * 300 + json.dumps({"data": spans, "cursor": None}, indent=0),
    ],
)
def test_the_ways_that_json_is_saved(save, tmp_path):
    (tmp_path / "log.txt").write_bytes(save(samples.genai()).encode())
    assert [told(run) for run in read_runs(tmp_path / "log.txt")] == [STORY]


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("large", [60, 600])
def test_a_large_document_is_read_piece_by_piece_to_the_same_runs(name, large, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LARGE_BYTES", large)
    document = SAMPLES[name][1]()
    assert list(read_runs(write(tmp_path / "log.json", document))) == runs_in(document, "log.json")


def test_nan_and_lone_surrogates_are_accepted(tmp_path):
    record = {
        "id": "a\ud83d",
        "reward": float("nan"),
        "messages": [asks("c", {"note": "\udc00", "rate": float("nan")})],
    }
    for [run] in (runs_in(record), read_runs(write(tmp_path / "log.json", record))):
        assert (run.id, run.labels, run.calls[0].arguments) == ("a\ufffd", {}, {"note": "\ufffd", "rate": None})


@pytest.mark.parametrize("as_text", [False, True])
def test_what_is_nested_too_deeply_is_kept_as_text(as_text):
    deep = "[" * 150 + "]" * 150
    value = runs_in([asks("c"), answers("c") | {"content": deep if as_text else json.loads(deep)}])[0].calls[0].result
    for _ in range(100):
        [value] = value
    assert value == "[" * 50 + "]" * 50


def test_arguments_that_are_no_object_stay_the_models_text():
    calls = runs_in([asks("c", text) for text in ('{"order": ', "4.10", "", json.dumps('{"a": 1}'))])[0].calls
    assert [call.arguments for call in calls] == ['{"order": ', "4.10", {}, {"a": 1}]


def test_damaged_logs_give_runs_or_one_of_our_errors(tmp_path):
    seeded, outcomes, path = random.Random(1), Counter(), tmp_path / "log.json"
    for _, make in SAMPLES.values():
        document = make()
        for _ in range(30):
            outcomes[outcome_of(write(path, reshaped(document, seeded)))] += 1
            path.write_bytes(scrambled(json.dumps(document, indent=1).encode(), seeded))
            outcomes[outcome_of(path)] += 1
    assert min(outcomes["runs"], outcomes["refused"]) > 250
