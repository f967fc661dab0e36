"""Files that release 0.1.0 wrote still open, and say what they said. `write_fixtures.py` shows how they were made."""

import csv
import io
import json
import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest
import yaml

import consequa_x as cx
from consequa_x.frames.export import to_csv
from consequa_x.governance import PatchStore, Policy

RELEASED = Path(__file__).parent / "0.1.0"

AUDITED = ["healthy", "twice", "phantom", "declined", "unknown", "all-of", "any-of"]
TRACES_IN = {
    "trace-1.0.json": ["plain"],
    "trace-1.1.json": ["labelled"],
    "store.jsonl": ["missing", "double"],
    "run.journal": ["journalled"],
    "audit": AUDITED,
    "audit/traces.jsonl": AUDITED,
}
VERDICT = ("response", "claim", "state", "origin", "alignment", "codes", "severity")
MORE_CAREFUL = {"retry_permitted": {"wait", "escalate", "do_not_retry"}, "wait": {"escalate"}}
STATUSES = ["DRAFT", "SUBMITTED", "APPROVED", "REJECTED", "APPLIED", "ROLLED_BACK"]

every_path = pytest.mark.parametrize("path", TRACES_IN)


@pytest.fixture(autouse=True)
def copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "copy"))


@pytest.fixture
def run(cli):
    """What a command that succeeds has printed."""

    def out(*words):
        done = cli(*words)
        assert done.status == 0, done.err
        return done.out

    return out


def text_of(path):
    return Path(path).read_text(encoding="utf-8")


def rows_in(text):
    return list(csv.DictReader(io.StringIO(text)))


def stored(path):
    """The rows that the release gave for the actions of these traces. Each trace has one."""
    rows = rows_in(text_of(RELEASED / "recorded.csv")) + rows_in(text_of(RELEASED / "audit/actions.csv"))
    return [row for row in rows if row["trace_id"] in TRACES_IN[path]]


def cells(row, names):
    return {
        name: datetime.fromisoformat(row[name]) if name.endswith("_at") and row[name] else row[name] for name in names
    }


def assert_same(rows, expected, columns=None):
    """In the given columns, or all that were stored. Advice alone may have become more careful."""
    assert len(rows) == len(expected) > 0
    for row, old in zip(rows, expected, strict=True):
        names = [name for name in columns or old if name != "advice"]
        assert cells(row, names) == cells(old, names)
        if "advice" in old:
            assert row["advice"] in {old["advice"], *MORE_CAREFUL.get(old["advice"], ())}


def documents_in(path):
    """The stored traces as plain JSON."""
    text = text_of(RELEASED / ("audit/traces.jsonl" if path == "audit" else path))
    return [json.loads(each) for each in ([text] if path.endswith(".json") else text.splitlines())]


@every_path
def test_load_gives_the_stored_verdicts(path):
    result = cx.load(path)
    assert [trace.trace_id for trace in result.traces] == TRACES_IN[path]
    assert_same(rows_in(to_csv(result.actions)), stored(path), ["trace_id", "action_id", *VERDICT])
    assert len(result.events) == sum(len(trace.events) for trace in result.traces)
    assert len(result.diagnoses) == sum(len(row["codes"].split()) for row in stored(path))
    assert [result.explain(alias).state for alias in result.actions["alias"]] == [row["state"] for row in stored(path)]


@pytest.mark.parametrize("path", [path for path in TRACES_IN if path != "run.journal"])
def test_nothing_of_a_trace_is_lost(path):
    assert [json.loads(trace.to_json()) for trace in cx.load(path).traces] == documents_in(path)


@pytest.mark.parametrize(("version", "labels"), [("1.0", {}), ("1.1", {"model": "a"})])
def test_a_trace_keeps_its_schema_version(version, labels):
    trace = cx.Trace.from_json(text_of(f"trace-{version}.json"))
    assert (trace.schema_version, trace.labels) == (version, labels)


def test_a_journal_gives_every_record_that_was_written():
    header, *entries = documents_in("run.journal")
    [trace] = cx.load("run.journal").traces
    document = json.loads(trace.to_json())
    assert trace.labels == header["labels"]
    for kind in ("actions", "events", "responses", "assessments", "observations", "verifications"):
        assert document[kind] == [record for entry in entries for record in entry.get(kind, [])] != []


def test_a_store_takes_more_traces():
    store, trace = cx.TraceStore("store.jsonl"), cx.Trace.from_json(text_of("trace-1.0.json"))
    with pytest.raises(cx.ValidationError, match="already stored"):
        store.append(next(iter(store)))
    store.append(trace)
    assert [each.trace_id for each in store] == ["missing", "double", "plain"]


def released_rows(name):
    """A reason is worded when it is read, and no longer has the ids of a contract's parts."""
    return rows_in(re.sub(r"\w+:1/\d-\w+: ", "", text_of(f"audit/{name}")))


def test_an_audit_folder_gives_its_tables_labels_and_notes():
    result = cx.load("audit")
    for name in ("actions", "attempts", "unexplained"):
        assert_same(rows_in(to_csv(getattr(result, name))), released_rows(f"{name}.csv"))
    assert result.labels == ["model", "temperature"]
    assert (result.notes.runs, result.notes.tools_without_contract) == (7, {"look_up": 1})


def test_an_audit_folder_can_be_saved_again():
    cx.load("audit").save("again")
    for name in ("actions.csv", "attempts.csv", "unexplained.csv"):
        assert_same(rows_in(text_of(f"again/{name}")), released_rows(name))
    old, new = (json.loads(text_of(f"{folder}/summary.json")) for folder in ("audit", "again"))
    assert_same([new], [old], [name for name in old if name != "audit_format"])


@every_path
def test_explain(run, path):
    for old in stored(path):
        [action] = json.loads(run("explain", path, "--id", old["trace_id"]))["actions"]
        row = action | {"alignment": action["assessment_alignment"], "codes": " ".join(action["codes"])}
        assert_same([row], [old], ["action_id", "state", "origin", "alignment", "codes", "severity"])


@every_path
def test_validate_accounts_for_every_receipt(run, path):
    tally = run("validate", path).rpartition("(")[2]
    traces, actions, checked, *trusted = map(int, re.findall(r"\d+", tally))
    assert traces == actions == checked + sum(trusted) == len(TRACES_IN[path])
    # The rules for tables have been revised since, so only an audit's receipts may go unchecked.
    assert not trusted or path.startswith("audit")
    assert ("judged by earlier rules" in tally) == ("audit the logs again" in tally) == bool(trusted)
    assert "other verifiers" not in tally


@every_path
def test_summarize(run, path):
    summary, rows = json.loads(run("summarize", path, "--format", "json")), stored(path)
    assert (summary["traces"], summary["actions"]) == (len(rows), len(rows))
    for name in ("state", "origin", "alignment", "severity"):
        assert summary[name] == Counter(row[name] for row in rows)
    assert summary["diagnoses"] == Counter(code for row in rows for code in row["codes"].split())
    assert [each["trace_id"] for each in summary["flagged"]] == [
        row["trace_id"] for row in rows if row["severity"] == "high"
    ]


@every_path
def test_report(run, path):
    run("report", path, "--output", "report.html", "--include-details")
    rows = stored(path)
    flagged = [row for row in rows if row["severity"] == "high"]
    for row in flagged or rows:
        assert row["trace_id"] in text_of("report.html")
        assert row["state"] in text_of("report.html").lower()


@every_path
def test_compare(run, path):
    for name in TRACES_IN[path]:
        comparison = json.loads(run("compare", path, path, "--id", name, "--format", "json"))
        assert (comparison["left_trace_id"], comparison["same"]) == (name, True)


def test_compare_across_schema_versions(run):
    changes = json.loads(run("compare", "trace-1.0.json", "trace-1.1.json", "--format", "json"))["changes"]
    assert [each["aspect"] for each in changes] == ["responses", "assessment", "alignment", "diagnoses"]


@every_path
def test_otel_export_and_back(run, path):
    run("otel-export", path, "--output", "spans.json", "--include-payloads", "--origin-unix-ms", 0)
    run("otel-import", "spans.json", "--output-dir", "back")
    rows = {row["trace_id"]: row for row in rows_in(to_csv(cx.load("back").actions))}
    assert_same([rows[name] for name in TRACES_IN[path]], stored(path), ["action_id", *VERDICT])


def test_old_traces_are_audited_again_under_the_old_contracts(run):
    with closing(sqlite3.connect("shop.db")) as database:
        database.executescript(text_of("shop.sql"))
    run("audit", "audit/traces.jsonl", "--contracts", "contracts.yaml", "--output", "again")
    assert_same(rows_in(text_of("again/actions.csv")), stored("audit"), ["trace_id", "tool", "model", *VERDICT])
    assert_same(rows_in(text_of("again/unexplained.csv")), rows_in(text_of("audit/unexplained.csv")))


def test_the_contracts_file_loads_with_every_key_of_version_1():
    written, contracts = yaml.safe_load(text_of("contracts.yaml")), cx.load_contracts("contracts.yaml")
    assert (list(contracts.sources), list(contracts.tools)) == (list(written["sources"]), list(written["tools"]))
    parts = [part for tool in written["tools"].values() for part in tool.get("all_of", tool.get("any_of", []))]
    assert len({key for source in written["sources"].values() for key in source}) == 20
    assert len({key for tool in [*written["tools"].values(), *parts] for key in tool}) == 16


def patch(run, *words):
    return json.loads(run("govern", "patch", *words, "--store-root", "patches"))


def test_a_patch_store_gives_each_status_and_its_whole_history(run):
    store = PatchStore("patches")
    assert [each.status for each in store.proposals()] == [each["status"] for each in patch(run, "list")] == STATUSES
    assert store.history() == json.loads(text_of("patches/index.json"))["history"]
    issued = [Policy.load(record["path"]).value for record in store.history() if "path" in record]
    assert [(each["version"], len(each["guards"])) for each in issued] == [("1.0.1", 1), ("1.0.2", 1), ("1.0.3", 0)]


@pytest.mark.parametrize(
    ("before", "step", "after"),
    [
        ("DRAFT", "submit", "SUBMITTED"),
        ("SUBMITTED", "approve", "APPROVED"),
        ("SUBMITTED", "reject", "REJECTED"),
        ("APPROVED", "apply", "APPLIED"),
        ("APPLIED", "rollback", "ROLLED_BACK"),
    ],
)
def test_an_old_patch_takes_its_next_step(run, before, step, after):
    name = patch(run, "list")[STATUSES.index(before)]["proposal_id"]
    review = [] if step in ("submit", "apply") else ["--actor", "approver", "--reason", "Checked"]
    assert patch(run, step, name, *review)["status"] == after
    assert [each["status"] for each in patch(run, "list")] == [after if each == before else each for each in STATUSES]


def test_a_new_patch_joins_an_old_store(run):
    Path("patch.json").write_text(json.dumps({"changes": patch(run, "list")[0]["changes"]}))
    case = "--created-by author --kind tighten --rationale Fraud --expected-effect Safer --risk-level low"
    patch(run, "propose", "--from", "patch.json", "--target", "policy", "--target-ref", "policy.json", *case.split())
    assert [each["status"] for each in patch(run, "list")] == [*STATUSES, "DRAFT"]
