import json

import pytest

from consequa_x.errors import ContractError
from tests.auditing.sources.reading import make_sqlite, read, read_text


def test_rows_are_new_changed_unchanged_or_gone(tmp_path):
    (tmp_path / "old.csv").write_text("id,x,note,by\n1,a,,ann\n2,a,,ann\n3,a,,ann\n4,a,,ann\n5,z,,ann\n6,z,,ann\n")
    text = "id,x,note,by\n1,a,,ann\n2,b,,bot\n3,a,late,ann\n5,z,late,ann\n7,z,,bot\n"
    table = read_text(tmp_path, text, before="old.csv", actor="by", lookups={("x",): [("a",)]})
    assert table.records == [
        {"x": "a", "@id": "1", "@actor": "ann", "@new": False},
        {
            "x": "b",
            "@id": "2",
            "@actor": "bot",
            "@new": False,
            "@before": {"x": "a", "@actor": "ann"},
            "@changed": ["x", "by"],
        },
        {"x": "a", "@id": "3", "@actor": "ann", "@new": False, "@before": {}, "@changed": ["note"]},
        {"x": "z", "@id": "5", "@actor": "ann", "@new": False, "@before": {}, "@changed": ["note"]},
        {"x": "z", "@id": "7", "@actor": "bot", "@new": True},
        {"x": "a", "@id": "4", "@actor": "ann", "@new": False, "@gone": True},
        {"x": "z", "@id": "6", "@actor": "ann", "@new": False, "@gone": True},
    ]


def test_a_spreadsheet_can_be_the_before_of_a_database(tmp_path):
    rows = [(1, 12.5, 1, "2026-01-31T09:00:00Z", '{"a": 1}', "only here"), (2, 13, 0, None, None, None)]
    url = make_sqlite(tmp_path / "a.db", "CREATE TABLE items (id, amount, paid, at, tags, extra)", rows)
    old = 'ID;Amount;Paid;At;Tags\n1.0;12,50;TRUE;31.01.2026 10:00;{"a":1}\n2;12,00;FALSE;;\n'
    (tmp_path / "old.csv").write_text(old)
    table = read(tmp_path, ["amount"], sql=url, table="items", before="old.csv", timezone="Europe/Berlin")
    assert table.records == [
        {"amount": 12.5, "@id": "1", "@new": False},
        {"amount": 13, "@id": "2", "@new": False, "@before": {"amount": "12.00"}, "@changed": ["amount"]},
    ]


def test_a_field_that_only_the_later_objects_have_was_empty(tmp_path):
    (tmp_path / "old.json").write_text(json.dumps([{"id": 1}]))
    table = read_text(tmp_path, '[{"id": 1, "status": "shut"}]', ["status"], "new.json", before="old.json")
    assert table.records == [
        {"status": "shut", "@id": "1", "@new": False, "@before": {"status": None}, "@changed": ["status"]}
    ]


def test_an_earlier_sheet_needs_every_named_column(tmp_path):
    (tmp_path / "old.csv").write_text("id,y\n1,a\n")
    with pytest.raises(ContractError, match=r"old\.csv has no column 'x'"):
        read_text(tmp_path, "id,x\n1,a\n", ["x"], before="old.csv")


def test_a_row_with_part_of_its_id_missing_has_none(tmp_path):
    (tmp_path / "old.csv").write_text("a,b,x\n1,,old\n")
    table = read_text(tmp_path, "a,b,x\n1,,old\n1,,new\n1,007,new\n", ["x"], id=["a", "b"], before="old.csv")
    assert table.records == [
        {"x": "old", "@new": False},
        {"x": "new", "@new": True},
        {"x": "new", "@id": "1/007", "@new": True},
    ]
