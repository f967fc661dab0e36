import json

import pytest

from tests.views.samples import chat, every_scenario, scenario, shop, words_in


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "one.json").write_text(scenario("partial_effect").to_json(indent=2))
    (tmp_path / "store.jsonl").write_text("".join(trace.to_json() + "\n" for trace in every_scenario()))
    (tmp_path / "broken.json").write_text('{"trace_id": ')
    (tmp_path / "logs.jsonl").write_text(json.dumps(chat("run", "Hello", ("move", {}, "ok"))) + "\n")
    (tmp_path / "contracts.yaml").write_text("version: 1\n")
    (tmp_path / "rows.csv").write_text("id\n1\n")
    (tmp_path / "empty").mkdir()
    return tmp_path


@pytest.mark.parametrize(
    ("words", "opening"),
    [
        (["one.json"], "✕ High A1 The agent reported success, but the refund happened with a smaller amount."),
        (["store.jsonl", "--id", "trace:1"], "✕ High A2 The agent reported failure, but the refund happened."),
        (["store.jsonl", "--id", "A2"], "✕ High A2 The agent reported failure, but the refund happened."),
        (["store.jsonl"], "Traces 6 of 12 actions need attention"),
        (["store.jsonl", "one.json"], "Traces 7 of 13 actions need attention"),
    ],
)
def test_it_reports_one_trace_or_a_collection(cli, folder, words, opening):
    done = cli("report", *words, "--output", "out.html")
    assert (done.status, done.out) == (0, "Wrote the report to out.html\n")
    assert words_in((folder / "out.html").read_text("utf-8")).startswith(opening)


def test_an_audit_folder_gives_the_report_that_the_audit_wrote(cli, folder):
    shop().save("audit")
    cli("report", "audit", "--output", "out.html")
    assert (folder / "out.html").read_text("utf-8").strip() == (folder / "audit/report.html").read_text("utf-8").strip()


def test_a_part_of_an_audit_points_to_its_folder_and_one_action_keeps_its_alias_and_names(cli, folder):
    shop().save("audit")
    assert "one part of an audit. Give its folder: audit" in cli("report", "audit/actions.csv", "--output", "x").err
    for wanted in ("A83", "conv-083"):
        cli("report", "audit", "--id", wanted, "--output", f"{wanted}.html")
        assert words_in((folder / f"{wanted}.html").read_text("utf-8")).startswith("✕ High A83 issue_refund")


def test_a_parent_folder_gives_its_one_audit_and_several_are_named(cli, folder):
    (folder / "weeks").mkdir()
    shop().save("weeks/one")
    assert cli("report", "weeks", "--output", "one.html").out == "Wrote the report to one.html\n"
    assert "Audit report" in (folder / "one.html").read_text("utf-8")
    shop().save("weeks/two")
    assert cli("report", "weeks", "--output", "two.html").out.startswith("Pooling weeks/one and weeks/two.")


def test_details_are_added_and_redacted_on_request(cli, folder):
    cli("report", "one.json", "--output", "out.html", "--include-details", "--redact", "payment_id")
    report = (folder / "out.html").read_text("utf-8")
    assert "kettle" in report
    assert "pay_42" not in report


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.json"], "missing.json: no such file"),
        (["broken.json"], "broken.json"),
        (["empty"], "no traces here"),
        (["one.json", "--id", "other"], "no trace with the id 'other'"),
        (["one.json", "store.jsonl", "--id", "trace:1"], "from one PATH"),
        (["one.json", "--id", "A2"], "The aliases run from A1 to A1"),
        (["one.json", "--include-details", "--redact", "emial"], "Nothing here has the key 'emial'"),
        (["logs.jsonl"], "these are an agent's logs, which have no verdicts yet. Audit them first"),
        (["contracts.yaml"], "this is YAML"),
        (["rows.csv"], "this is no file of traces"),
        (["one.json", "--redact", ""], "none may be empty"),
    ],
)
def test_bad_input_gives_one_message_and_no_file(cli, folder, words, message):
    done = cli("report", *words, "--output", "out.html")
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert message in done.err
    assert not (folder / "out.html").exists()


def test_it_replaces_no_file(cli, folder):
    before = (folder / "store.jsonl").read_bytes()
    assert cli("report", "one.json", "--output", "store.jsonl").status == 2
    assert (folder / "store.jsonl").read_bytes() == before
