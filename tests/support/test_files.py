import subprocess
import sys

import pytest

from consequa_x import ValidationError
from consequa_x.support.files import new_folder, read_document, write_new


def test_nothing_is_replaced(tmp_path):
    write_new(tmp_path / "deep" / "a.txt", "first")
    (tmp_path / "link").symlink_to(tmp_path / "nowhere")
    for path in (tmp_path / "deep" / "a.txt", tmp_path / "link", tmp_path / "deep"):
        with pytest.raises(ValidationError, match="already exists"):
            write_new(path, "second")
    with pytest.raises(ValidationError, match="not an empty folder"), new_folder(tmp_path / "deep"):
        pass
    assert read_document(tmp_path / "deep" / "a.txt") == b"first"


@pytest.mark.parametrize("inner", [".", "new/folder"])
def test_a_folder_appears_whole_or_not_at_all(tmp_path, inner):
    with pytest.raises(KeyboardInterrupt), new_folder(tmp_path / inner) as draft:
        (draft / "a.txt").write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []
    with new_folder(tmp_path / inner) as draft:
        (draft / "a.txt").write_text("whole")
    assert [path.name for path in (tmp_path / inner).iterdir()] == ["a.txt"]


@pytest.mark.parametrize("inner", ["file/below", "x" * 300, "x" * 300 + "/below"], ids=["file", "long", "long parent"])
def test_a_path_that_cannot_be_used_gives_a_message(tmp_path, inner):
    (tmp_path / "file").touch()
    with pytest.raises(ValidationError, match="cannot be written"):
        write_new(tmp_path / inner, "text")
    with pytest.raises(ValidationError, match="cannot be"), new_folder(tmp_path / inner):
        pass
    with pytest.raises(ValidationError, match="cannot be read"):
        read_document(tmp_path / inner)


WRITER = """
import sys
from consequa_x.support.files import new_folder
with new_folder(sys.argv[1]) as draft:
    (draft / "traces.jsonl").write_text("captured")
    print(flush=True)
    input()
"""


@pytest.mark.parametrize("exists", [True, False])
def test_a_draft_is_cleared_once_its_writer_is_dead_and_not_before(tmp_path, exists):
    out = tmp_path / "out"
    if exists:
        out.mkdir()
    with subprocess.Popen([sys.executable, "-c", WRITER, out], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with pytest.raises(ValidationError, match="another process" if exists else "gave up"), new_folder(out):
            raise ValidationError("gave up")
        assert len(list(tmp_path.rglob("traces.jsonl"))) == 1
        writer.kill()
    with new_folder(out) as draft:
        (draft / "a.txt").touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.txt", "out"]
