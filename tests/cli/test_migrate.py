import json

from consequa_x import migrate_trace
from consequa_x.loading import read_trace
from tests.records.samples import old_wire


def test_an_old_trace_is_refused_until_it_is_migrated(cli, tmp_path):
    old, new = tmp_path / "old.json", tmp_path / "new.json"
    old.write_text(json.dumps(old_wire()))
    assert "consequa-x migrate" in cli("explain", old).err
    assert "Reproduced 1 of 1 receipt." in cli("migrate", old, "--output", new).out
    assert read_trace(new) == migrate_trace(old_wire())
    assert cli("migrate", old, "--output", new).status == 2
    assert "already" in cli("migrate", new, "--output", tmp_path / "again.json").out
