import gzip
import subprocess
import sys
import zipfile

import pytest

from consequa_x.logs import read_runs

CAPPED = """
import resource, sys
from consequa_x.cli import main
resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))
sys.exit(main(sys.argv[1:]))
"""
LOG = b'{"messages": [{"role": "user", "content": "%s"}]}\n'


def refusal(*words):
    done = subprocess.run([sys.executable, "-c", CAPPED, *words], capture_output=True, text=True, timeout=30)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done
    return done.stderr


@pytest.mark.parametrize(
    ("opening", "filling", "complaint"),
    [
        (b'{"a": "', b"x", "unpack it first"),
        (b"{\n", b' "a": 1,\n', "unpack it first"),
        (b"", b"\n", "blank space"),
        (LOG, b"{}\n", "blank space"),
        (b"", b" " * 9999 + b"\n", "blank space"),
    ],
    ids=["one line", "one document", "blank lines", "empty records", "long blank lines"],
)
def test_a_small_gzip_that_unpacks_to_gigabytes_is_refused(tmp_path, opening, filling, complaint):
    block = gzip.compress(filling * (2**24 // len(filling)))
    (tmp_path / "log.jsonl.gz").write_bytes(gzip.compress(opening) + block * (3_000_000 // len(block)))
    assert complaint in refusal("calls", tmp_path / "log.jsonl.gz")


@pytest.mark.parametrize("honest", [True, False])
def test_so_is_an_eval_file_whatever_size_it_declares(tmp_path, honest):
    with zipfile.ZipFile(tmp_path / "a.eval", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("header.json", '{"eval": {"task": "t"}}')
        with archive.open("samples/1.json", "w") as member:
            for _ in range(28):
                member.write(b"\n" * 2**24)
        if not honest:
            archive.getinfo("samples/1.json").file_size = 100
    assert ("unpack it first" if honest else "damaged") in refusal("calls", tmp_path / "a.eval")


@pytest.mark.parametrize("command", ["calls", "explain"])
def test_so_is_a_plain_file_of_one_huge_line_or_of_blank_ones(tmp_path, command):
    with (tmp_path / "huge.jsonl").open("wb") as file:
        file.write(b"{")
        file.truncate(2**31 + 2**23)
    (tmp_path / "blank.jsonl").write_bytes(b"\n" * 30_000_000)
    assert "2 GiB" in refusal(command, tmp_path / "huge.jsonl")
    assert "blank space" in refusal(command, tmp_path / "blank.jsonl")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_long_line_is_read_whole(tmp_path, pack):
    (tmp_path / "log.jsonl").write_bytes(pack(LOG % (b"x" * 10**7) + b"\n\n" + LOG % b"y"))
    assert [len(run.steps[0].text) for run in read_runs(tmp_path / "log.jsonl")] == [10**7, 1]
