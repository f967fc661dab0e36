"""An audit's folder holds no traces, and yet serves every command as if it did."""

import csv
import json
import shutil

import pytest

import consequa_x as cx
from consequa_x.logs import batches, read_runs
from research.speed.shop import write_desk, write_week


@pytest.fixture
def folder(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(batches, "SPLIT_BYTES", 100_000)
    write_week(tmp_path, calls=150, rows=200, seed=7)
    assert (
        cli("audit", "log.jsonl", "--contracts", "contracts.yaml", "--output", "out", "--include-details").status == 0
    )
    assert len(list(tmp_path.glob("out/store/*.evidence.parquet"))) > 2
    return tmp_path / "out"


def test_only_its_owner_can_read_any_of_it(folder):
    assert {path.stat().st_mode & 0o077 for path in folder.rglob("*")} == {0}


@pytest.mark.parametrize("words", [["summarize"], ["summarize", "--advice"], ["explain", "--id", "run-149"]])
def test_commands_say_of_it_what_they_say_of_its_traces(folder, cli, words):
    assert cli("traces", "out", "--output", "traces.jsonl").status == 0
    of_folder, of_traces = (cli(*words, path, "--format", "json") for path in ("out", "traces.jsonl"))
    assert (of_folder.status, of_traces.status) == (0, 0)
    skipped = {"skipped_non_trace_files": 0}
    assert json.loads(of_folder.out) | skipped == json.loads(of_traces.out) | skipped


def test_traces_that_are_written_into_it_count_once(folder, cli):
    cli("traces", "out", "--output", "out/traces.jsonl")
    assert json.loads(cli("summarize", "out", "--format", "json").out)["traces"] == 150
    assert cli("validate", "out").status == 0


def test_the_csv_has_the_frames_columns(folder):
    with (folder / "actions.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    actions = cx.load(folder).actions
    assert list(rows[0]) == list(actions.columns)
    assert [row["uid"] for row in rows] == list(actions.uid)
    first_line = json.loads((folder.parent / "log.jsonl").read_text().partition("\n")[0])
    span = first_line["resourceSpans"][0]["scopeSpans"][0]["spans"][2]
    assert (rows[0]["log_trace_id"], rows[0]["log_span_id"]) == (span["traceId"], span["spanId"])


@pytest.mark.parametrize("write", [write_week, write_desk])
def test_an_action_keeps_its_uid_in_any_audit(tmp_path, write):
    write(tmp_path, 40, 40, 8)
    lines = (tmp_path / "log.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "later.jsonl").write_text("".join(lines[:9:-1]))
    whole, later = (
        cx.audit(tmp_path / name, tmp_path / "contracts.yaml").actions for name in ("log.jsonl", "later.jsonl")
    )
    assert whole.uid.is_unique
    assert list(later.uid) == list(whole.uid[:9:-1])


def test_it_can_be_moved_and_read_in_part(folder):
    moved = shutil.move(folder, folder.with_name("moved"))
    result = cx.load(moved)
    flagged = result.actions[result.actions.severity != "none"]
    assert list(result.select(["alias"], only_open=True).alias) == list(flagged.alias) != []
    assert result.explain(flagged.alias.iloc[-1]).why == flagged.why.iloc[-1]


@pytest.mark.parametrize("words", [["summarize"], ["validate"], ["traces", "--output", "all.jsonl"], ["calls"]])
@pytest.mark.parametrize("is_lost", [False, True])
def test_a_damaged_or_lost_part_is_named(folder, cli, words, is_lost):
    part = folder / "store" / "000001.evidence.parquet"
    part.write_bytes(part.read_bytes()[:-100])
    if is_lost:
        part.unlink()
    done = cli(*words, "out")
    assert done.status == 2
    assert part.name in done.out + done.err
    assert not (folder.parent / "all.jsonl").exists()


@pytest.mark.parametrize("name", ["000001.actions.parquet", "000001.attempts.parquet", "000001.evidence.parquet"])
def test_one_changed_bit_is_noticed(folder, cli, name):
    content = bytearray((folder / "store" / name).read_bytes())
    content[100] ^= 1
    (folder / "store" / name).write_bytes(content)
    done = cli("validate", "out")
    assert (done.status, f"{name}: this part of the audit is damaged" in done.err) == (2, True)


def test_a_lost_store_is_no_empty_audit(folder, cli):
    shutil.rmtree(folder / "store")
    assert "missing" in cli("summarize", "out").err
    with pytest.raises(cx.ValidationError, match="missing"):
        cx.load(folder)


@pytest.mark.parametrize("write", [write_week, write_desk])
def test_it_stands_in_for_its_logs_also_beside_others(tmp_path, write):
    write(tmp_path, 60, 60, 9)
    lines = (tmp_path / "log.jsonl").read_text().splitlines(keepends=True)
    for name, its in ("first.jsonl", lines[:30]), ("second.jsonl", lines[30:]):
        (tmp_path / name).write_text("".join(its))
    contracts = tmp_path / "contracts.yaml"
    cx.audit(tmp_path / "first.jsonl", contracts).save(tmp_path / "out")
    both, whole = (
        cx.audit([tmp_path / each for each in names], contracts) for names in (["out", "second.jsonl"], ["log.jsonl"])
    )
    columns = ["uid", "trace_id", "response", "claim", "state", "codes", "why", "log_span_id"]
    assert sorted(both.actions[columns].astype(str).to_numpy().tolist()) == sorted(
        whole.actions[columns].astype(str).to_numpy().tolist()
    )
    assert len(list(read_runs(tmp_path / "out"))) == 30


def test_relative_paths_hold_after_a_change_of_directory(folder, monkeypatch):
    result, contracts = cx.load("out"), cx.load_contracts("contracts.yaml")
    monkeypatch.chdir(folder)
    assert result.explain(result.actions.uid.iloc[3]).why == result.actions.why.iloc[3]
    assert cx.audit(folder, contracts).summary.state == result.summary.state


def chat(ticket, **more):
    request = {"id": "call_1", "function": {"name": "open", "arguments": json.dumps({"ticket": ticket})}}
    messages = [{"role": "user", "content": more.pop("says", "Go")}, {"role": "assistant", "tool_calls": [request]}]
    return {"messages": [*messages, {"role": "tool", "tool_call_id": "call_1", "content": "ok"}], **more}


OPEN = {
    "version": 1,
    "sources": {"t": {"id": "id"}},
    "tools": {"open": {"creates": "t", "where": {"id": "$args.ticket"}}},
}


def test_actions_with_no_ids_and_no_clock_keep_their_own_uids(tmp_path):
    for day in "mon", "tue":
        (tmp_path / day).mkdir()
        (tmp_path / day / "log.jsonl").write_text(json.dumps(chat(day)) + "\n")
    monday, tuesday, both = (
        list(cx.audit(tmp_path / day, OPEN, sources={"t": []}).actions.uid) for day in ("mon", "tue", "")
    )
    assert both == monday + tuesday != 2 * monday


@pytest.mark.parametrize("size", [200, 10**6])
def test_runs_with_one_id_keep_their_places(tmp_path, monkeypatch, size):
    monkeypatch.setattr(batches, "SPLIT_BYTES", size)
    chats = [chat(number, id=name, says=f"Case {number}") for number, name in enumerate("smsm")]
    (tmp_path / "log.jsonl").write_text("".join(json.dumps(each) + "\n" for each in chats))
    assert list(cx.audit(tmp_path / "log.jsonl", OPEN, sources={"t": []}).actions.trace_id) == ["s", "m", "s#2", "m#2"]
