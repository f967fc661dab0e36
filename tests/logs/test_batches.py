import gzip
import json
import os
import random
import subprocess
import sys

import pytest

from consequa_x.errors import ConsequaError, ValidationError
from consequa_x.logs import batches, carry, files, read_runs, records
from consequa_x.logs.batches import map_runs, size_of
from consequa_x.support.parallel import Executor
from consequa_x.support.spill import Spill
from tests.logs import samples
from tests.logs.mixing import keep, mixed_logs
from tests.logs.samples import SAMPLES, answers, asks, user, write


def outcome(read):
    """The runs and the warnings, or else the error."""
    warnings = []
    try:
        return read(warnings.append), warnings
    except ConsequaError as error:
        return type(error), str(error)


def at_once(paths):
    return outcome(lambda warn: list(read_runs(paths, warn=warn)))


@pytest.fixture
def in_pieces(monkeypatch):
    def read_in_pieces(paths, size, executor=None, spill=None):
        def read(warn):
            found = list(map_runs(keep, paths, None, executor or Executor(), spill or Spill(), warn))
            assert [number for number, _ in found] == list(range(len(found)))
            return [run for _, runs in found for run in runs]

        monkeypatch.setattr(batches, "SPLIT_BYTES", size)
        return outcome(read)

    return read_in_pieces


@pytest.mark.parametrize("seed", range(60))
def test_any_cut_gives_the_same_runs_warnings_and_errors(seed, tmp_path, in_pieces, monkeypatch):
    for module in (carry, records):
        monkeypatch.setattr(module, "PATIENCE", 4)
    seeded = random.Random(seed)
    paths = mixed_logs(tmp_path, seeded)
    expected = at_once(paths)
    for size in (seeded.randrange(100, 400), seeded.randrange(400, 8000), 2**23):
        assert in_pieces(paths, size) == expected


@pytest.mark.parametrize("name", SAMPLES)
def test_a_large_document_is_spilled_as_it_is_read(name, tmp_path, in_pieces, monkeypatch):
    monkeypatch.setattr(files, "LARGE_BYTES", 60)
    paths = [write(tmp_path / "log.json", SAMPLES[name][1]())]
    assert in_pieces(paths, 100) == at_once(paths)


@pytest.mark.parametrize("save", [json.dumps, lambda runs: "\n".join(map(json.dumps, runs))])
def test_a_gzip_file_comes_in_many_batches_and_is_sized_as_unpacked(save, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "SPLIT_BYTES", 2000)
    text = save([{"id": number, "messages": [user(f"Refund {number}.")]} for number in range(500)]).encode()
    (tmp_path / "log.gz").write_bytes(gzip.compress(text))
    sizes = [len(runs) for _, runs in map_runs(keep, [tmp_path], None, Executor(), Spill(), print)]
    assert (sum(sizes), max(sizes) < 20, size_of([tmp_path])) == (500, True, len(text))


def test_values_that_the_spill_cannot_hold_as_they_are_come_back_whole(tmp_path, in_pieces):
    deep = json.loads("[" * 700 + "]" * 700)
    chats = [[asks("c"), answers("c") | {"content": {"value": value}}] for value in (10**30, deep, -0.0)]
    paths = [write(tmp_path / "log.jsonl", *chats)]
    assert in_pieces(paths, 200) == at_once(paths)


def test_blank_lines_are_counted_through_the_whole_file(tmp_path, in_pieces):
    line = json.dumps([user()]) + "\n"
    for text in (line * 3000 + "\n" * 125_000 + line, (line + line + "\n" * 60_000) * 2):
        (tmp_path / "log.jsonl").write_text(text)
        assert in_pieces([tmp_path], 120_000) == in_pieces([tmp_path], 50_000) == at_once([tmp_path])
    assert at_once([tmp_path])[0] is ValidationError


def test_the_public_logs_are_the_same_in_pieces(shared_data, in_pieces):
    paths = [shared_data / "agent-logs", shared_data / "interop" / "schema-1.0"]
    assert in_pieces(paths, 3000) == in_pieces(paths, 100_000) == at_once(paths)


def test_the_runs_are_the_same_on_workers_and_on_dask_and_the_spill_is_left_empty(where, tmp_path, in_pieces):
    paths = mixed_logs(tmp_path / "logs", random.Random(1), damaged=False)
    (tmp_path / "spill").mkdir()
    with Executor(**where) as executor:
        assert in_pieces(paths, 3000, executor, Spill(tmp_path / "spill")) == at_once(paths)
    assert not list((tmp_path / "spill").iterdir())


def test_any_task_may_run_twice(tmp_path, in_pieces):
    class Twice(Executor):
        def map(self, function, partitions, description=""):
            return ([function(each), function(each)][1] for each in partitions)

    paths = mixed_logs(tmp_path / "logs", random.Random(1), damaged=False)
    assert in_pieces(paths, 1500, Twice(), Spill(tmp_path)) == at_once(paths)


def test_a_worker_in_another_directory_finds_the_logs_and_names_them_as_given(tmp_path, in_pieces, monkeypatch):
    class Elsewhere(Executor):
        def map(self, function, partitions, description=""):
            os.chdir(tmp_path / "elsewhere")
            return map(function, partitions)

    (tmp_path / "elsewhere").mkdir()
    write(tmp_path / "log.jsonl", *[samples.chat()] * 3, {"mesages": 1})
    monkeypatch.chdir(tmp_path)
    assert in_pieces(["log.jsonl"], 500, Elsewhere())[1].startswith("log.jsonl, line 4: this is not a record")


def test_small_logs_need_neither_the_spill_nor_numpy(tmp_path):
    script = """
import sys
from consequa_x.logs.batches import map_runs
from consequa_x.support.parallel import Executor
print(*map_runs(lambda _, runs: len([*runs]), sys.argv[1:], None, Executor(), None, print), "numpy" in sys.modules)
"""
    log = write(tmp_path / "log.jsonl", samples.chat(), samples.otlp())
    assert subprocess.check_output([sys.executable, "-c", script, log], text=True) == "2 False\n"
