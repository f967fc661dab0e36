"""What PostgreSQL hides, how current it is, and how it stores values."""

import time
from contextlib import contextmanager

import pytest

from consequa_x.errors import ValidationError
from tests.auditing.sources.reading import NINE_O_CLOCK, column, ids_found, now_ms, read, read_grid, wait_until

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"


@contextmanager
def clerk_of(postgres):
    """The URL of an account that owns nothing."""
    postgres.execute("CREATE ROLE clerk LOGIN PASSWORD 'x'")
    try:
        yield f"postgresql://clerk:x@127.0.0.1:{postgres.port}/postgres"
    finally:
        postgres.execute("DROP OWNED BY clerk; DROP ROLE clerk")


def test_a_read_that_row_level_security_would_filter_stops(tmp_path, postgres):
    with clerk_of(postgres) as url:
        postgres.execute("""
            CREATE TABLE items AS SELECT generate_series(1, 2) AS id;
            ALTER TABLE items ENABLE ROW LEVEL SECURITY; CREATE POLICY some_rows ON items USING (id = 1);
            CREATE VIEW whole AS SELECT * FROM items;
            CREATE VIEW own AS SELECT * FROM items; ALTER VIEW own OWNER TO clerk;
            CREATE FUNCTION listed() RETURNS SETOF items LANGUAGE plpgsql AS 'BEGIN RETURN QUERY TABLE items; END';
            GRANT USAGE ON SCHEMA public TO clerk; GRANT SELECT ON items, whole TO clerk""")
        for source in (
            {"table": "items"},
            {"table": "own"},
            {"query": "TABLE items"},
            {"query": "SELECT * FROM listed()"},
        ):
            with pytest.raises(ValidationError, match=r'row-level security policy for table "items".*BYPASSRLS'):
                read(tmp_path, sql=url, **source)
        assert column(read(tmp_path, sql=url, table="whole"), "@id") == ["1", "2"]
        postgres.execute("ALTER ROLE clerk BYPASSRLS")
        assert column(read(tmp_path, sql=url, table="items"), "@id") == ["1", "2"]


def test_an_account_is_told_what_it_may_not_see(tmp_path, postgres):
    postgres.execute("CREATE TABLE items (id int)")
    with clerk_of(postgres) as url:
        with pytest.raises(ValidationError, match="This account can see no tables"):
            read(tmp_path, sql=url, table="items")
        postgres.execute("GRANT USAGE ON SCHEMA public TO clerk")
        with pytest.raises(ValidationError, match=r"permission denied for table items\. Grant this account SELECT"):
            read(tmp_path, sql=url, table="items")


def test_a_standby_is_as_of_what_it_has_replayed(tmp_path, postgres, start_standby):
    postgres.execute("CREATE TABLE items (id int)")
    assert read_grid(tmp_path, sql=postgres.url, table="items").as_of_ms is None
    copied = now_ms()
    with start_standby() as standby:

        def as_of(**settings):
            return read_grid(tmp_path, sql=standby.url, table="items", **settings).as_of_ms

        started = now_ms()
        assert copied - 1000 <= as_of() <= started  # It has replayed no commit yet.

        postgres.execute("INSERT INTO items VALUES (1)")
        committed = now_ms()
        wait_until(lambda: standby.execute("TABLE items").fetchall())
        wait_until(lambda: as_of(lag="1s") > committed + 200)  # The primary is idle, and says so.
        assert started <= as_of() <= committed

        standby.execute("SELECT pg_wal_replay_pause()")
        wait_until(lambda: standby.execute("SELECT pg_get_wal_replay_pause_state()").fetchone() == ("paused",))
        paused = now_ms()
        postgres.execute("INSERT INTO items VALUES (2)")
        time.sleep(1.5)
        assert max(as_of(), as_of(lag="1s")) <= paused


@pytest.mark.parametrize(
    ("cell", "logged", "plain"),
    [
        ("1249.5::money", None, 1249.5),
        ("ARRAY[(-5)::money]", None, [-5]),
        ("19.990::numeric", None, 19.99),
        ("12345.67::real", None, 12345.67),
        ("'9:30'::time", None, "09:30:00"),
        ("'24:00'::time", None, "24:00:00"),
        ("'3 days'::interval", None, "3 days"),
        ("'{calm,\"so so\"}'::mood[]", None, ["calm", "so so"]),
        ("'infinity'::date", None, "infinity"),
        ("'-infinity'::timestamptz", None, "-infinity"),
        ("'{infinity,2026-01-05}'::date[]", None, ["infinity", "2026-01-05"]),
        ("B'1'", True, True),
        ("B'1'", 1, 1),
        ("B'0101'", 4, 5),
        ("B'0101'", "0100", "0101"),
        ("convert_to('Zoë 7', 'UTF8')", None, "Zoë 7"),
        ("'\\x00ff'::bytea", None, "00ff"),
        ("'ab'::bytea", "6162", "6162"),
        (f"uuid_send('{UUID}')", None, UUID.replace("-", "")),
    ],
)
def test_a_cell_is_read_as_calls_would_give_it(tmp_path, postgres, cell, logged, plain):
    postgres.execute(f"CREATE TYPE mood AS ENUM ('calm', 'so so'); CREATE TABLE items AS SELECT 1 id, {cell} x")
    url = f"{postgres.url}?options=-cextra_float_digits%3D0%20-cDateStyle%3DGerman"
    [found] = column(read(tmp_path, ["x"], expected={"x": [logged]}, sql=url, table="items"), "x")
    assert (found, type(found)) == (plain, type(plain))


def test_a_row_that_is_removed_at_infinity_is_not_removed(tmp_path, postgres):
    query = "SELECT 1 id, '2026-01-05T09:00Z'::timestamptz made, 'infinity'::timestamptz gone"
    table = read(tmp_path, sql=postgres.url, query=query, created_at="made", removed_at="gone")
    assert table.records == [{"@id": "1", "@created_at": NINE_O_CLOCK}]


def test_columns_that_ignore_case_are_reported_and_searched_so(tmp_path, postgres):
    postgres.execute("""
        CREATE EXTENSION citext; CREATE DOMAIN email AS citext;
        CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE COLLATION unaccented (provider = icu, locale = 'und-u-ks-level1-kc-true', deterministic = false);
        CREATE TABLE items (id int, a citext, b email, c varchar(9) COLLATE loose, d text, e text COLLATE unaccented);
        INSERT INTO items SELECT n, x, x, x, x, x FROM (VALUES (1, 'ORD-7'), (2, 'ORD-8')) each (n, x)""")
    for source in {"table": "items"}, {"query": "SELECT * FROM items ORDER BY id"}:
        assert read_grid(tmp_path, list("abcde"), sql=postgres.url, **source).caseless == set("abc")
        found = [ids_found(tmp_path, name, ["Ord-7", 7], sql=postgres.url, **source) for name in "abcde"]
        assert found == [[1], [1], [1], [], []]
