import os

import pytest

from consequa_x.support.appending import append


def test_lines_go_after_the_last_whole_one(tmp_path):
    path = tmp_path / "lines"
    end = append(path, b"one\n", durable=True)
    append(path, b"a long line that was cut o")
    assert append(path, b"two\n", after=end) == 8
    assert path.read_bytes() == b"one\ntwo\n"


def test_a_failed_append_leaves_the_file_as_it_was(tmp_path, monkeypatch):
    def refuse(descriptor):
        raise OSError("No space left on device")

    path = tmp_path / "lines"
    append(path, b"one\n")
    monkeypatch.setattr(os, "fsync", refuse)
    with pytest.raises(OSError, match="No space"):
        append(path, b"two\n", durable=True)
    assert path.read_bytes() == b"one\n"


def test_a_file_that_has_gone_is_not_made_again_without_its_start(tmp_path):
    with pytest.raises(FileNotFoundError):
        append(tmp_path / "lines", b"two\n", after=4)
    assert list(tmp_path.iterdir()) == []
