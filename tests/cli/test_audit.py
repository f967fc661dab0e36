"""`consequa-x audit`, as a user runs it."""

import csv
import json

import pytest

import consequa_x as cx

CONTRACTS = """\
version: 1
sources:
  tickets:
    file: tickets.csv
    as_of: after_runs
    id: id
tools:
  close_ticket:
    updates: tickets
    where: {id: $args.ticket}
    expect: {status: closed}
"""


def conversation(name, ticket):
    function = {"name": "close_ticket", "arguments": json.dumps({"ticket": ticket})}
    messages = [
        {"role": "assistant", "content": None, "tool_calls": [{"id": "c1", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "c1", "content": "closed"},
    ]
    return json.dumps({"id": name, "metadata": {"model": "m1", "state": "live"}, "messages": messages}) + "\n"


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "contracts.yaml").write_text(CONTRACTS)
    (tmp_path / "tickets.csv").write_text("id,status\n007,closed\n7,open\n")
    (tmp_path / "log.jsonl").write_text(conversation("first", "007") + conversation("=cmd\x1b[2J\r", "7"))
    return tmp_path


def audit(cli, *more):
    return cli("audit", "log.jsonl", "--contracts", "contracts.yaml", *more)


def test_an_audit_writes_its_files_and_opens_again(desk, cli):
    done = audit(cli, "--output", "out")
    assert done.status == 0
    assert "status: expected closed, found open" in done.out
    assert "\x1b" not in done.out and "\r" not in done.out
    names = {"store", "actions.csv", "attempts.csv", "unexplained.csv", "summary.json", "report.html"}
    assert {path.name for path in (desk / "out").iterdir()} == names
    with (desk / "out" / "actions.csv").open(newline="") as file:
        first, second = csv.DictReader(file)
    assert (first["alias"], first["state"], first["model"], first["label_state"]) == ("A1", "satisfied", "m1", "live")
    assert second["trace_id"].startswith("'=cmd")
    loaded, fresh = cx.load("out"), cx.audit("log.jsonl", "contracts.yaml")
    assert loaded.actions.equals(fresh.actions)
    assert (loaded.notes, loaded.summary) == (fresh.notes, fresh.summary)


def test_our_own_traces_are_verified_afresh(desk, cli):
    audit(cli, "--output", "out")
    (desk / "tickets.csv").write_text("id,status\n007,closed\n7,closed\n")
    assert list(cx.audit("out/traces.jsonl", "contracts.yaml").actions.state) == ["satisfied", "satisfied"]


def test_fail_on_makes_it_a_gate(desk, cli):
    assert audit(cli, "--fail-on", "medium", "--output", "out").status == 1
    assert (desk / "out" / "report.html").exists()
    (desk / "tickets.csv").write_text("id,status\n007,closed\n7,closed\n")
    assert audit(cli, "--fail-on", "unknown").status == 0


def test_an_audit_with_nothing_to_check_says_so(desk, cli):
    (desk / "contracts.yaml").write_text(CONTRACTS.replace("close_ticket", "close_tickets"))
    done = audit(cli, "--fail-on", "unknown", "--output", "out")
    assert done.status == 1
    assert "close_ticket (2)" in done.out
    assert cx.load("out").actions.empty
    assert "summary.json has 1 caution" in (desk / "out" / "report.html").read_text("utf-8")
    assert "no call of close_tickets" in cx.render_report(cx.load("out"), include_details=True)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("contracts.yaml", "{status:", "{staus:", ["contracts.yaml, line 11", "staus", "'status'"]),
        ("contracts.yaml", "$args.ticket", "$args.tiket", ["contracts.yaml, line 10", "tiket", "'ticket'"]),
        ("contracts.yaml", "    as_of: after_runs\n", "", ["contracts.yaml, line 3", "as_of: after_runs"]),
        ("contracts.yaml", "tickets.csv", "gone.csv", ["gone.csv", "no such file"]),
        ("log.jsonl", '"id": "=cmd', '"id" "=cmd', ["log.jsonl, line 2", "JSON"]),
    ],
)
def test_bad_input_gives_one_message_and_no_output(desk, cli, file, old, new, words):
    (desk / file).write_text((desk / file).read_text().replace(old, new))
    done = audit(cli, "--output", "new/out")
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert [word for word in words if word not in done.err] == []
    assert sorted(path.name for path in desk.iterdir()) == ["contracts.yaml", "log.jsonl", "tickets.csv"]


def test_a_folder_that_holds_something_is_left_alone(desk, cli):
    done = audit(cli, "--output", ".")
    assert (done.status, "not an empty folder" in done.err) == (2, True)


def test_an_interrupt_while_writing_leaves_nothing(desk, cli, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr("consequa_x.views.report.render_report", interrupt)
    assert audit(cli, "--output", "out").status == 130
    assert sorted(path.name for path in desk.iterdir()) == ["contracts.yaml", "log.jsonl", "tickets.csv"]


def test_a_named_format_also_holds_for_logs_in_memory(desk):
    logs = [json.loads(conversation("first", "007"))]
    assert list(cx.audit(logs, "contracts.yaml", log_format="openai-chat").actions.state) == ["satisfied"]
    with pytest.raises(cx.ValidationError, match="not a log in the format otlp"):
        cx.audit(logs, "contracts.yaml", log_format="otlp")
