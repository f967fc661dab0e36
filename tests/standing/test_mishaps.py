"""Nothing is lost to a killed audit, a full disk or a second audit, and a state is opened only if it is one."""

import json
import resource
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import consequa_x as cx
from consequa_x.standing import database, is_state

ROOT = Path(__file__).parents[2]
LOSSES = ["findings lost or made up", "triage lost", "runs lost or doubled", "never printed", "never posted", "errors"]


def trial(name, size, state):
    command = [sys.executable, "-m", "research.standing", name, str(size), "--state", state]
    return json.loads(subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout)


@pytest.mark.skipif(sys.platform != "linux", reason="the trial reads another process's clock")
def test_killed_audits_lose_nothing(any_shop):
    tally = trial("kills", 5, any_shop.state)
    assert (tally["kills"], tally["triaged"] > 0) == (5, True)
    assert [name for name in LOSSES if tally[name]] == []


def test_two_audits_at_once_tell_each_finding_once(any_shop):
    tally = trial("pairs", 3, any_shop.state)
    assert tally["planted"] > 3
    assert [name for name in [*LOSSES, "printed twice", "posted twice", "torn reads"] if tally[name]] == []


@pytest.mark.parametrize("room", [0, 40_000, 250_000])
def test_a_state_that_cannot_grow_stays_as_it_was(shop, room):
    shop.log("a.jsonl", shop.refund("good", "A0"), shop.refund("first", "A1", (50, 50)))
    shop.audit()
    shop.run("findings", "accept", shop.findings()[0]["uid"], "--state", shop.state)
    shop.log("a.jsonl", *(shop.refund(f"run-{n}", f"B{n}", (50, 50)) for n in range(60)))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        done = shop.audit()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (done.status, done.err.startswith(f"consequa-x: {shop.state}: ")) == (2, True)
    assert shop.audit("--fail-on", "high", "--only-new").out.endswith("60 new findings of severity high or worse.\n")
    assert len(shop.findings("--status", "accepted")) == 1


def test_a_reader_holds_up_no_audit_and_keeps_its_view(any_shop):
    shop = any_shop
    shop.log("a.jsonl", shop.refund("first", "A1"))
    shop.audit()
    earlier, counting = cx.load(shop.state), "SELECT count(*) FROM consequa_verdicts"
    with database.opened(shop.state) as reader, reader.transaction(writes=False):
        assert reader.column(counting) == [1]
        shop.log("a.jsonl", shop.refund("lost", "A2", ()))
        assert shop.audit("--fail-on", "high").status == 1
        assert reader.column(counting) == [1]
    assert (len(earlier.traces), len(earlier.findings), cx.load(shop.state).size) == (1, 1, 2)


def test_a_newer_format_is_refused_and_left_alone(any_shop):
    shop = any_shop
    shop.audit()
    with database.opened(shop.state) as state:
        state.keep_note("format", database.FORMAT + 1)
    report = ["report", shop.state, "--output", shop.folder / "report.html"]
    for words in shop.audit_words(), ["findings", "list", "--state", shop.state], report:
        done = shop.run(*words)
        assert (done.status, "format 2, which a later release wrote" in done.err) == (2, True), done.err


@pytest.mark.parametrize("name", ["shop.db", "contracts.yaml", "logs"])
def test_another_file_is_not_taken_for_a_state(shop, name):
    path = shop.folder / name
    shop.state, content = str(path), path.is_file() and path.read_bytes()
    done = shop.audit()
    assert (done.status, done.err.startswith(f"consequa-x: {path}: ")) == (2, True)
    assert content == (path.is_file() and path.read_bytes())


def test_listing_a_state_that_is_not_there_makes_none(shop):
    for words in ["list"], ["prune", "--older-than", "1d"]:
        done = shop.run("findings", *words, "--state", shop.state)
        assert (done.status, "no such file" in done.err, Path(shop.state).exists()) == (2, True, False)


def test_a_damaged_state_is_named(shop):
    shop.log("a.jsonl", shop.refund("lost", "A1", ()))
    shop.audit()
    with closing(sqlite3.connect(shop.state)) as link, link:
        link.execute("UPDATE consequa_findings SET body = '{'")
    assert "the state is damaged" in shop.audit().err


def test_only_its_owner_can_read_a_state(shop):
    with database.opened(shop.state, to_audit=True):
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in shop.folder.glob("state.db*")}
    assert modes == {f"state.db{suffix}": 0o600 for suffix in ("", "-wal", "-shm", ".lock")}
    assert (is_state(shop.state), is_state(shop.contracts), is_state(shop.logs)) == (True, False, False)


def test_no_message_has_the_password(shop, postgres, monkeypatch):
    for url in postgres.url.replace("/postgres", "/absent").replace("absentql", "postgresql"), "mysql://u:s3cr@h/db":
        shop.state = url
        done = shop.audit()
        assert (done.status, "s3cr" in done.err) == (2, False)
    monkeypatch.setenv("PW", postgres.password)
    shop.state = f"postgresql://auditor:${{PW}}@127.0.0.1:{postgres.port}/postgres"
    assert (shop.audit().status, cx.load(Path(shop.state)).size) == (0, 0)
