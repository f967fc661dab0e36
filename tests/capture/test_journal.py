import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from consequa_x import RecorderError, SchemaVersionError, TraceRecorder, ValidationError, explain, verify
from consequa_x.loading import read_trace
from consequa_x.records.journal import is_journal, read_journal
from tests.capture.bank import Bank, Clock, answers, registered

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.journal"


@pytest.fixture
def trace(path):
    clock = Clock()
    capture, bank = registered(clock, journal=path, labels={"model": "m-1"}), Bank(clock)
    capture.recorder.context("user_input", {"text": "zurück\n"})
    capture.postpone(2000)
    capture.call(bank.commit)
    capture.assessment("success")
    capture.verify(bank.read())
    return capture.recorder.trace()


def run_agent(code, *args):
    command = [sys.executable, "-c", "from tests.capture.bank import *\nimport sys\n" + code, *args]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def test_a_journal_is_the_recorders_trace(path, trace):
    assert read_journal(path) == read_trace(path) == trace
    assert is_journal(path.read_bytes()) and not is_journal(trace.to_json().encode())


def test_a_journal_saved_again_on_windows_opens(path, trace):
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert read_journal(path) == trace


def test_a_cut_anywhere_loses_only_the_torn_line(path, trace):
    whole = path.read_bytes()
    first_action_ends = whole.index(b"\n", whole.index(b"\n") + 1)
    for size in range(first_action_ends, len(whole), 13):
        path.write_bytes(whole[:size])
        lines = whole[: whole.rindex(b"\n", 0, size + 1)].splitlines()
        assert read_journal(path).events == trace.events[: sum(b'"events"' in line for line in lines)]


@pytest.mark.parametrize(
    ("damage", "error", "message"),
    [
        (lambda lines: [*lines[:2], b"{oops", *lines[2:]], ValidationError, "line 3: not valid JSON"),
        (lambda lines: [*lines, b'{"events": 3}'], ValidationError, "Expected `array`"),
        (lambda lines: [*lines, lines[2]], ValidationError, "'context-1' is repeated"),
        (lambda lines: lines[:1], ValidationError, "before it registered an action"),
        (lambda lines: lines[1:], ValidationError, "not a journal"),
        (lambda lines: [b'{"consequa_x_journal": 2}'], SchemaVersionError, "journal version 2"),
    ],
)
def test_other_damage_is_reported(path, trace, damage, error, message):
    path.write_bytes(b"\n".join(damage(path.read_bytes().splitlines())))
    with pytest.raises(error, match=rf"run\.journal.*{message}"):
        read_journal(path)


def test_an_earlier_journal_is_never_replaced(path, trace):
    with pytest.raises(ValidationError, match="already exists"):
        TraceRecorder("run", actor="agent", journal=path)
    assert read_journal(path) == trace


@posix_only
def test_the_effect_of_a_killed_agent_is_found_from_its_journal(path):
    agent = run_agent(
        """
import json, os
def tool():
    bank = Bank(lambda: 5)
    bank.commit(idempotency_key="key-1")
    print(json.dumps(bank.rows), flush=True)
    os.kill(os.getpid(), 9)
registered(Clock(), journal=sys.argv[1]).call(tool)
""",
        path,
    )
    assert agent.returncode == -signal.SIGKILL
    trace = read_trace(path)
    verdict = explain(trace).single_action
    assert "NO_RESPONSE" in verdict.codes and verdict.advice == "wait"
    receipt = verify(trace.single_action, Bank(lambda: 2000).read(records=json.loads(agent.stdout)))
    assert (receipt.status, receipt.origin, receipt.effect_ids) == ("satisfied", "confirmed", ("rf-1",))


def test_the_tool_does_not_run_if_its_dispatch_cannot_be_made_durable(path):
    capture, bank = registered(journal=path), Bank(Clock())
    path.unlink()
    with pytest.raises(RecorderError, match="cannot be written"):
        capture.call(bank.commit)
    [(status, result)] = answers(capture)
    assert (bank.rows, status, result["sent"]) == ([], "error", False)


@posix_only
def test_a_disk_that_fills_during_a_call_costs_neither_its_result_nor_the_journal(path):
    agent = run_agent(
        """
import os, resource
capture, usual = registered(journal=sys.argv[1]), resource.getrlimit(resource.RLIMIT_FSIZE)
def tool():
    resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(sys.argv[1]) + 40, usual[1]))
    return "paid"
print(capture.call(tool), open(sys.argv[1]).read().endswith("\\n"), "paid" in open(sys.argv[1]).read())
resource.setrlimit(resource.RLIMIT_FSIZE, usual)
capture.assessment("success")
""",
        path,
    )
    assert agent.stdout == "paid True False\n"
    trace = read_journal(path)
    assert (trace.responses[0].result, trace.assessments[0].status) == ({"value": "paid"}, "success")
