"""Values are equal as the source holds them."""

import pytest

from tests.auditing.bench import audit_export, call, run

UUID = "3f2504e0-4f89-41d3-9a0c-0305e82c3301"


def state_of(folder, column, asked, stored, **entry):
    tool = {"updates": "items", "where": {"id": "$args.id"}, "expect": {column: "$args.value"}} | entry
    runs = [run(call("set", {"id": 1, "value": asked}))]
    return audit_export(folder, runs, {"set": tool}, [{"id": 1, column: stored}]).actions.state[0]


@pytest.mark.parametrize(
    ("asked", "stored"),
    [
        (UUID, UUID.replace("-", "").upper()),
        (f"urn:uuid:{UUID}", f"{{{UUID}}}"),
        ("true", True),
        (False, "FALSE"),
        (3.3000000000000003, "3.30"),
        (19.99, 19.989999771118164),
        (100.1 - 100, 0.1),
        ("3.10", 3.1),
        ("09:30", "09:30:00"),
        ({}, "{}"),
    ],
)
def test_spellings_of_one_value(tmp_path, asked, stored):
    assert state_of(tmp_path, "setting", asked, stored) == "satisfied"


@pytest.mark.parametrize(
    ("asked", "stored"),
    [
        (UUID, UUID[:-1] + "2"),
        (3.3, 3.31),
        (123456789012.34, 123456789012.35),
        (0.00000001, 0.00000002),
        ("3.10", "3.1"),
        ({"version": "3.1"}, {"version": "3.10"}),
        ({}, {"theme": "dark"}),
        (True, 1),
    ],
)
def test_values_that_differ(tmp_path, asked, stored):
    assert state_of(tmp_path, "setting", asked, stored) == "violated"


def test_an_amount_is_a_number_even_as_text(tmp_path):
    assert state_of(tmp_path, "unit_price", "3.10", "3.1") == "satisfied"
    assert state_of(tmp_path, "owed", "3.10", "3.1", value="$args.value") == "satisfied"


@pytest.mark.parametrize(
    ("payload", "state"),
    [
        ({"to": "ana", "kind": "bill"}, "satisfied"),
        ({"to": "bo", "kind": "bill"}, "violated"),
        ({"to": "ana", "kind": "ad"}, "violated"),
    ],
)
def test_where_and_expect_may_name_one_json_column(tmp_path, payload, state):
    tool = {"creates": "items", "where": {"payload": {"to": "$args.to"}}, "expect": {"payload": {"kind": "bill"}}}
    result = audit_export(
        tmp_path, [run(call("mail", {"to": "ana"}))], {"mail": tool}, [{"id": 1, "payload": payload}], []
    )
    assert result.actions.state[0] == state
