import pytest

from consequa_x.explanation.part_ids import without_part_ids


@pytest.mark.parametrize(
    ("reason", "told"),
    [
        ("Off (all):2/2-access: role: expected none", "in access, role: expected none"),
        ("Off (all):2/1-staff list: #4 is still in staff list", "#4 is still in staff list"),
        ("Off (all):2/1: Off (all):2/1/2-keys: keys has no record; Off (all):2/2-a: x", "keys has no record; in a, x"),
        ("refund: amount: expected 1", "refund: amount: expected 1"),
    ],
)
def test_a_reason_names_a_part_by_its_source(reason, told):
    assert without_part_ids(reason, "Off (all):2") == told
