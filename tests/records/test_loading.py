import json

import pytest

from consequa_x import SchemaVersionError, TraceRecorder, TraceStore, ValidationError
from consequa_x.loading import find_files, partition, read_trace, read_traces, valid_traces
from tests.records.samples import old_wire, save, trace, wire


def ids(paths):
    return [each.trace_id for each in read_traces(paths)]


def test_a_folder_gives_its_files_stores_and_journals_in_the_order_of_names(tmp_path):
    (tmp_path / "a.json").write_text(trace("file").to_json(indent=2))
    save(tmp_path / "audit" / "traces.jsonl", trace("one"), trace("two"))
    recorder = TraceRecorder("journal", actor="agent", journal=tmp_path / "run.journal")
    recorder.register("a", "refund", {}, contract=trace().single_action.contract).dispatch()
    save(tmp_path / ".draft" / "hidden.json", trace("hidden"))
    (tmp_path / "audit" / "summary.json").write_text('{"actions": 2, "responses": {}}')
    (tmp_path / "log.jsonl").write_text('{"trace_id": "x", "role": "user"}\nnot JSON\n')
    (tmp_path / "notes.txt").write_text("not JSON")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert ids(tmp_path) == ["file", "one", "two", "journal"]


def test_a_file_that_is_named_twice_is_read_once(tmp_path):
    path = save(tmp_path / "a.json", trace())
    assert ids([path, tmp_path, str(path)]) == ["t"]


@pytest.mark.parametrize("name", ["traces.jsonl", "traces.json", "store"])
def test_a_store_may_have_any_name_a_byte_order_mark_crlf_and_blank_lines(tmp_path, name):
    (tmp_path / name).write_bytes(f"\ufeff{trace('a').to_json()}\r\n\r\n{trace('b').to_json()}".encode())
    assert ids(tmp_path / name) == ids(TraceStore(tmp_path / name)) == ["a", "b"]


def test_a_missing_path_is_an_error_before_anything_is_read(tmp_path):
    with pytest.raises(ValidationError, match=r"gone\.jsonl: no such file"):
        read_traces([tmp_path, tmp_path / "gone.jsonl"])


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (json.dumps(wire())[:-20], ValidationError),
        ("", ValidationError),
        (json.dumps(wire() | {"actions": []}), ValidationError),
        (json.dumps({"actions": wire()["actions"]}), ValidationError),
        (json.dumps([wire()]), ValidationError),
        (json.dumps(old_wire()), SchemaVersionError),
    ],
    ids=["cut short", "empty", "no actions", "no id", "list", "old"],
)
def test_a_damaged_trace_in_a_folder_is_not_taken_for_other_json(tmp_path, text, error):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(error, match=r"bad\.json: "):
        ids(tmp_path)


def test_an_indented_file_is_one_document_whatever_its_name(tmp_path):
    (tmp_path / "one.jsonl").write_text(trace().to_json(indent=2))
    (tmp_path / "list.jsonl").write_text(json.dumps([wire()], indent=2))
    assert ids(tmp_path / "one.jsonl") == ["t"]
    with pytest.raises(ValidationError, match=r"list\.jsonl: this is a list\. Save several traces one to a line"):
        ids(tmp_path / "list.jsonl")


def test_a_stray_first_line_does_not_hide_a_store(tmp_path):
    (tmp_path / "s.jsonl").write_text(f"{{}}\n{trace().to_json()}\n")
    with pytest.raises(ValidationError, match=r"s\.jsonl, line 1: "):
        ids(tmp_path)


def test_other_json_is_an_error_when_it_is_named(tmp_path):
    (tmp_path / "settings.json").write_text("{}")
    with pytest.raises(ValidationError, match=r"settings\.json: not a valid trace"):
        ids(tmp_path / "settings.json")


def test_traces_stream_until_an_invalid_line_which_is_given_by_number(tmp_path):
    (tmp_path / "s.jsonl").write_text(f"{trace().to_json()}\n\n{{}}\n")
    traces = read_traces(tmp_path / "s.jsonl")
    assert next(traces).trace_id == "t"
    with pytest.raises(ValidationError, match=r"s\.jsonl, line 3: not a valid trace"):
        next(traces)


def test_a_torn_last_line_costs_no_other_trace(tmp_path, caplog):
    (tmp_path / "s.jsonl").write_text(f"{trace().to_json()}\n{trace('b').to_json()[:50]}")
    assert ids(tmp_path / "s.jsonl") == ["t"]
    assert "s.jsonl: the last line is unfinished" in caplog.text


def test_read_trace_wants_exactly_one(tmp_path):
    store = save(tmp_path / "s.jsonl", trace("a"), trace("b"))
    assert read_trace(store, "b") == trace("b")
    with pytest.raises(ValidationError, match="holds several traces"):
        read_trace(store)
    with pytest.raises(ValidationError, match="holds no trace with the id 'c'"):
        read_trace(store, "c")


@pytest.mark.parametrize("extra", [-900, -1, 0, 1, 700, 10**6])
def test_batches_hold_each_trace_once_wherever_the_cuts_fall(tmp_path, extra):
    save(tmp_path / "s.jsonl", *(trace(str(number)) for number in range(9)))
    (tmp_path / "z.json").write_text(trace("9").to_json(indent=2))
    batches = partition(find_files(tmp_path), len(trace("0").to_json()) + 1 + extra)
    assert [each.trace_id for batch in batches for each in valid_traces(batch)] == list("0123456789")
    assert (len(batches) == 1) == (extra == 10**6)
