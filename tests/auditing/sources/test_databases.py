import socket
import sqlite3
import subprocess
import sys
import traceback

import pytest

from consequa_x.auditing.sources.databases import servers
from consequa_x.errors import ContractError, MissingExtraError, ValidationError
from tests.auditing.sources.reading import column, make_sqlite, read

ITEMS = "CREATE TABLE items (id int PRIMARY KEY, amount numeric); INSERT INTO items VALUES (1, 12.5)"
WRITES = [
    "DELETE FROM items",
    "DELETE FROM items RETURNING id",
    "SELECT id FROM items; DELETE FROM items",
    "WITH gone AS (DELETE FROM items RETURNING id) SELECT id FROM gone",
    "SELECT 1 AS id) a; COMMIT; DELETE FROM items; COMMIT; SELECT * FROM (SELECT 1 AS id",
    "SELECT id INTO copied FROM items",
    "DROP TABLE items",
]


@pytest.fixture
def sqlite_url(tmp_path):
    return make_sqlite(tmp_path / "a #1%.db", ITEMS)


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    if request.param == "sqlite":
        return request.getfixturevalue("sqlite_url")
    postgres = request.getfixturevalue("postgres")
    postgres.execute(ITEMS)
    return postgres.url


def test_names_resolve_in_any_case(tmp_path, url):
    assert read(tmp_path, ["Amount"], sql=url, table="ITEMS").records == [{"Amount": 12.5, "@id": "1"}]


def test_a_misspelt_name_gets_the_nearest_real_one(tmp_path, url):
    with pytest.raises(ValidationError, match=r"\(sources.items\): there is no table 'item'. Did you mean 'items'"):
        read(tmp_path, sql=url, table="item")
    with pytest.raises(ContractError, match=r"^line 9: the table items has no column 'amont'. Did you mean 'amount'"):
        read(tmp_path, ["amont"], sql=url, table="items")


def test_a_query_is_taken_as_written(tmp_path, url):
    query = """WITH a AS (SELECT * FROM items) SELECT id, ':p0; 5%' AS "x "":y%" FROM a -- why\n; -- done"""
    table = read(tmp_path, ['x ":y%'], lookups={("id",): [(1,)]}, sql=url, query=query)
    assert column(table, 'x ":y%') == [":p0; 5%"]


@pytest.mark.parametrize(
    "query", [*WRITES, "ATTACH '{}/b.db' AS b", "VACUUM INTO '{}/b.db'", "PRAGMA user_version = 7", "SELECT :x AS id"]
)
def test_a_query_cannot_write_to_sqlite(tmp_path, sqlite_url, query):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ValidationError, match="one SELECT, and can only read"):
        read(tmp_path, sql=sqlite_url, query=query.format(tmp_path))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "query",
    [
        *WRITES,
        "SELECT wipe() AS id",
        "SELECT nextval('numbers') AS id",
        "SELECT set_config('transaction_read_only', 'off', false) || wipe() AS id",
        "SELECT 1 AS id) a; COMMIT; BEGIN READ WRITE; SELECT wipe(); COMMIT; SELECT * FROM (SELECT 1 AS id",
    ],
)
def test_a_query_cannot_write_to_postgresql(tmp_path, postgres, query):
    postgres.execute(f"{ITEMS}; CREATE SEQUENCE numbers")
    postgres.execute("CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM items RETURNING id'")
    with pytest.raises(ValidationError, match="one SELECT, and can only read"):
        read(tmp_path, sql=postgres.url, query=query)
    assert postgres.execute("SELECT count(*), nextval('numbers'), to_regclass('copied') FROM items").fetchall() == [
        (1, 1, None)
    ]


def test_a_driver_that_may_run_several_statements_is_given_no_semicolon(tmp_path, postgres, monkeypatch):
    monkeypatch.setattr(servers, "PostgreSQL", servers.Server)
    assert column(read(tmp_path, sql=postgres.url, query="SELECT '7'::int AS id;"), "@id") == ["7"]
    with pytest.raises(ValidationError, match="may hold no semicolon"):
        read(tmp_path, sql=postgres.url, query=WRITES[2])


def test_a_table_may_name_its_schema(tmp_path, postgres):
    postgres.execute('CREATE MATERIALIZED VIEW "Paid Items" AS SELECT 1 AS id')
    assert column(read(tmp_path, sql=postgres.url, table="public.paid items"), "@id") == ["1"]


def test_sqlite_is_read_while_another_process_writes(tmp_path):
    url = make_sqlite(tmp_path / "a.db", f"PRAGMA journal_mode = WAL; {ITEMS}")
    writer = sqlite3.connect(tmp_path / "a.db")
    writer.executescript("INSERT INTO items VALUES (2, 1); BEGIN; INSERT INTO items VALUES (3, 1)")
    assert column(read(tmp_path, sql=url, table="items"), "@id") == ["1", "2"]
    writer.close()


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("sqlite:///absent.db", "absent.db: no such file"),
        ("sqlite://absent.db", "Count the slashes"),
        ("sqlite:///notes.txt", "not a database"),
        ("${NO_SUCH_VARIABLE}", "NO_SUCH_VARIABLE is not set"),
        ("shop.db", "not a database URL"),
        ("nosuch://user:hunter2@127.0.0.1/db", "no driver for nosuch"),
        ("postgresql://user:hunter2@127.0.0.1:port/db", "not a database URL"),
    ],
)
def test_a_source_that_cannot_be_opened_says_why_and_creates_nothing(tmp_path, url, message):
    (tmp_path / "notes.txt").write_text("not a database, " * 20)
    with pytest.raises(ValidationError, match=rf"\(sources.items\): .*{message}") as raised:
        read(tmp_path, sql=url, table="items")
    assert "hunter2" not in str(raised.value)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_password_from_the_environment_needs_no_escaping(tmp_path, postgres, monkeypatch):
    monkeypatch.setenv("PASSWORD", postgres.password)
    monkeypatch.setenv("PORT", str(postgres.port))
    url = "postgres://auditor:${PASSWORD}@127.0.0.1:${PORT}/postgres"
    assert column(read(tmp_path, sql=url, query="SELECT 1 AS id"), "@id") == ["1"]


@pytest.mark.parametrize("login", ["auditor:hunter2@", "auditor:my@hunter2@", "hunter2:hunter2@", ""])
def test_a_password_is_never_in_an_error(tmp_path, postgres, login):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        for port in postgres.port, unheard.getsockname()[1]:
            url = f"postgresql://{login}127.0.0.1:{port}/postgres" + ("" if login else "?password=hunter2")
            with pytest.raises(ValidationError, match="Check the URL") as raised:
                read(tmp_path, sql=url, table="items")
            assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def test_postgresql_without_its_driver_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(MissingExtraError, match="'postgres' extra"):
        read(tmp_path, sql="postgresql://127.0.0.1/db", table="items")


def test_a_small_audit_loads_no_heavy_library(tmp_path, sqlite_url):
    (tmp_path / "old.csv").write_text("id\n")
    script = (
        "import sys; from tests.auditing.sources.reading import read; "
        f"read({str(tmp_path)!r}, sql={sqlite_url!r}, table='items', before='old.csv'); "
        "print({'sqlalchemy', 'pandas', 'pyarrow', 'openpyxl'} & set(sys.modules))"
    )
    root = __file__.rpartition("tests")[0]
    assert subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True).stdout == "set()\n"
