import errno

import pytest

from consequa_x.errors import ValidationError
from consequa_x.support.spill import Spill


@pytest.mark.parametrize("on_disk", [False, True])
def test_values_come_back_by_name_and_by_slot(tmp_path, on_disk):
    spill = Spill(tmp_path if on_disk else None)
    spill.put("a", [1])
    spill.put("a", [2])
    slots = spill.put_each("b", ["x", {"y": 1}])
    assert (spill.get("a"), [spill.get_at(slot) for slot in reversed(slots)]) == ([2], [{"y": 1}, "x"])
    spill.discard(["a", "b"])
    assert list(tmp_path.iterdir()) == []


def test_a_full_disk_and_a_folder_out_of_reach_are_explained(tmp_path):
    with pytest.raises(ValidationError, match="No space left on device"), Spill(tmp_path).writing("a"):
        raise OSError(errno.ENOSPC, "write failed")
    with pytest.raises(ValidationError, match="a folder that all workers share"):
        Spill(tmp_path / "elsewhere").put("a", 1)
