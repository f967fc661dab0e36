"""How MariaDB stores values, and how current a replica of it is."""

import pytest

from consequa_x.errors import ValidationError
from tests.auditing.sources.reading import NINE_O_CLOCK, column, ids_found, now_ms, read, read_grid, wait_until

DIGITS = "a0eebc999c0b4ef8bb6d6bb9bd380a11"


@pytest.mark.parametrize(
    ("kind", "cell", "logged", "plain"),
    [
        ("BINARY(16)", f"x'{DIGITS}'", None, DIGITS),
        ("BINARY(16)", "x'4ef89c0ba0eebc99bb6d6bb9bd380a11'", DIGITS.upper(), DIGITS),
        ("BINARY(16)", f"x'{'4' * 32}'", "44444444-4444-4444-4444-444444444444", "4" * 32),
        ("BINARY(16)", "'ORD-7'", None, "ORD-7"),
        ("VARBINARY(40)", "'sixteen letters!'", None, "sixteen letters!"),
        ("BLOB", "'Zoë'", None, "Zoë"),
        ("BIT(1)", "1", True, True),
        ("BIT(1)", "0", 1, 0),
        ("BIT(8)", "65", None, 65),
        ("BIT(4)", "5", "0101", "0101"),
        ("TIME", "'9:30'", None, "09:30:00"),
        ("TIME(3)", "'-30:00:00.5'", None, "-30:00:00.500000"),
        ("DECIMAL(10, 2)", "19.9", None, 19.9),
        ("FLOAT", "19.99", None, 19.99),
        ("FLOAT", "12345.67", None, 12345.67),
    ],
)
def test_a_cell_is_read_as_calls_would_give_it(tmp_path, mariadb, kind, cell, logged, plain):
    mariadb.execute(f"CREATE TABLE items (id int, x {kind})", f"INSERT INTO items VALUES (1, {cell}), (2, NULL)")
    found = column(read(tmp_path, ["x"], expected={"x": [logged]}, sql=mariadb.url, table="items"), "x")
    assert (found, type(found[0])) == ([plain, None], type(plain))


def test_the_default_collation_ignores_case(tmp_path, mariadb):
    mariadb.execute(
        "CREATE TABLE items (id int, a varchar(9), b text CHARSET latin1, c enum('ORD-7', 'ORD-8'), "
        "d varchar(9) COLLATE utf8mb4_bin, e varbinary(9), f json)",
        "INSERT INTO items VALUES (1, 'ORD-7', a, a, a, a, '1'), (2, 'ORD-8', a, a, a, a, '2')",
    )
    for source in {"table": "items"}, {"query": "SELECT * FROM items LIMIT 5"}:
        assert read_grid(tmp_path, list("abcdef"), sql=mariadb.url, **source).caseless == set("abc")
        found = [ids_found(tmp_path, name, ["Ord-7", "日本"], sql=mariadb.url, **source) for name in "abc"]
        assert found == [[1], [1], [1]]
    assert ids_found(tmp_path, "a", ["Ord-7", 0.5], sql=mariadb.url, table="items") == [1]


def test_the_agents_own_rows_are_found_by_their_time(tmp_path, mariadb):
    mariadb.execute(
        "CREATE TABLE items (id int, who text, at datetime)",
        "INSERT INTO items VALUES (1, 'Bot', '2026-01-05 09:00'), (2, 'bot', '2025-01-05'), (3, 'ann', '2026-01-05')",
    )
    source = {"sql": mariadb.url, "table": "items", "created_at": "at", "timezone": "UTC", "actor": "who"}
    table = read(tmp_path, lookups={}, span_ms=(NINE_O_CLOCK, NINE_O_CLOCK), own_actors="bot", **source)
    assert column(table, "@id") == ["1"]


def test_a_replica_is_as_of_what_it_has_replayed(tmp_path, mariadb, mariadb_replica):
    mariadb.execute("CREATE TABLE items (id int)")
    assert read_grid(tmp_path, sql=mariadb.url, table="items").as_of_ms is None
    wait_until(lambda: mariadb_replica.execute("SHOW TABLES FROM shop"))
    source = {"sql": mariadb_replica.url, "table": "items"}
    assert now_ms() - 10_000 < read_grid(tmp_path, **source).as_of_ms < now_ms()

    mariadb_replica.execute("STOP SLAVE")
    with pytest.raises(ValidationError, match="not replicating"):
        read(tmp_path, **source, lag="5s")

    mariadb_replica.execute("SET GLOBAL read_only = ON", "CREATE USER clerk")
    source["sql"] = source["sql"].replace("root", "clerk")
    with pytest.raises(ValidationError, match="This account can see no tables"):
        read(tmp_path, **source)
    mariadb_replica.execute("GRANT SELECT ON shop.* TO clerk")
    with pytest.raises(ValidationError, match=r"may be a replica.*REPLICA MONITOR"):
        read(tmp_path, **source)
