"""An audit gives the same files wherever it runs, and however its logs are cut."""

import resource
import subprocess
import sys
from functools import partial

import pytest

import consequa_x as cx
from consequa_x.auditing.stages import running
from consequa_x.auditing.stages.judging import judge_batch
from consequa_x.logs import batches
from research.speed.shop import write_week
from tests.support import jobs

FILES = ("actions.csv", "attempts.csv", "unexplained.csv", "summary.json", "report.html")


def judge_or_die_once(marker, job, setting, unplaced, task):
    jobs.die_once(marker, task[0])
    return judge_batch(job, setting, unplaced, task)


def test_workers_and_a_cluster_write_what_one_process_does_although_a_worker_is_killed(where, tmp_path, monkeypatch):
    truth = write_week(tmp_path, calls=400, rows=1_000, seed=1)
    inputs = tmp_path / "log.jsonl", tmp_path / "contracts.yaml"
    alone = cx.audit(*inputs, workers=1)
    alone.save(tmp_path / "alone")
    assert alone.summary.state == truth

    monkeypatch.setattr(batches, "SPLIT_BYTES", 100_000)
    monkeypatch.setattr(running, "judge_batch", partial(judge_or_die_once, tmp_path / "killed"))
    shared = cx.audit(*inputs, **where)
    shared.save(tmp_path / "shared")
    assert (tmp_path / "killed").exists()
    for name in FILES:
        assert (tmp_path / "shared" / name).read_bytes() == (tmp_path / "alone" / name).read_bytes()
    assert list(cx.load(tmp_path / "shared").traces) == list(shared.traces)


def test_the_output_is_smaller_than_the_logs(tmp_path):
    write_week(tmp_path, calls=2_000, rows=2_000, seed=2)
    cx.audit(tmp_path / "log.jsonl", tmp_path / "contracts.yaml").save(tmp_path / "out")
    written = sum(path.stat().st_size for path in (tmp_path / "out").rglob("*"))
    assert written < (tmp_path / "log.jsonl").stat().st_size / 2


def test_working_files_last_as_long_as_the_result(tmp_path):
    write_week(tmp_path, calls=50, rows=50, seed=3)
    (scratch := tmp_path / "scratch").mkdir()
    result = cx.audit(tmp_path / "log.jsonl", tmp_path / "contracts.yaml", workers=2, scratch=scratch)
    [folder] = scratch.iterdir()
    assert folder.stat().st_mode & 0o777 == 0o700
    assert len(result.actions) == 50
    del result
    assert not folder.exists()


@pytest.mark.parametrize("room", [2_000, 100_000])
def test_a_disk_that_fills_up_gives_a_clear_error_and_leaves_nothing(tmp_path, room):
    write_week(tmp_path, calls=400, rows=400, seed=4)
    (tmp_path / "scratch").mkdir()
    before = set(tmp_path.rglob("*"))
    words = "audit log.jsonl --contracts contracts.yaml --output out --scratch scratch --workers 2"
    done = subprocess.run(
        [sys.executable, "-B", "-m", "consequa_x", *words.split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert done.returncode == 2
    assert "cannot keep the audit's working files" in done.stderr
    assert "--scratch" in done.stderr
    assert set(tmp_path.rglob("*")) == before
