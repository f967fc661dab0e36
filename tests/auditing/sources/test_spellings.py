"""A database gives the rows that hold a value in another spelling, and few others."""

import pytest

from consequa_x.auditing.sources.databases import scan_database
from consequa_x.auditing.sources.databases.base import BATCH_ROWS
from tests.auditing.sources.reading import asking, column, ids_found, make_sqlite, read, read_grid

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
DIGITS = UUID.replace("-", "")
SPELLINGS = [UUID, UUID.upper(), DIGITS, DIGITS.title(), f"{{{UUID}}}", f"URN:UUID:{UUID}"]
OTHER = "b" + UUID[1:]


@pytest.fixture
def table_of(request, tmp_path):
    """Makes a table of these SQL literals, with ids from 0, and gives the settings that read it."""

    def fill(database, kind, cells):
        rows = ", ".join(f"({number}, {cell})" for number, cell in enumerate(cells))
        statements = [f"CREATE TABLE items (id int, x {kind})", f"INSERT INTO items VALUES {rows}"]
        if database.startswith("sqlite"):
            statements += ["CREATE INDEX by_x ON items (x)"] * (database == "sqlite, indexed")
            return {"sql": make_sqlite(tmp_path / "a.db", ";".join(statements)), "table": "items"}
        server = request.getfixturevalue(database)
        for statement in statements:
            server.execute(statement)
        return {"sql": server.url, "table": "items"}

    return fill


TEXT_COLUMNS = [
    ("sqlite", "text"),
    ("sqlite, indexed", "text"),
    ("postgres", "text"),
    ("postgres", "char(50)"),
    ("mariadb", "text"),
    ("mariadb", "varchar(50) COLLATE utf8mb4_bin"),
]


@pytest.mark.parametrize(("database", "kind"), TEXT_COLUMNS)
def test_text_is_found_in_any_spelling_of_a_uuid_a_boolean_or_a_number(tmp_path, table_of, database, kind):
    cells = [*SPELLINGS, OTHER, "tRuE", "2.9999999999999996", "3.0000000000000004", "3.00"]
    source = table_of(database, kind, [f"'{cell}'" for cell in cells])
    for spelling in SPELLINGS:
        assert ids_found(tmp_path, "x", [spelling], **source) == [0, 1, 2, 3, 4, 5]
    assert ids_found(tmp_path, "x", [3], **source) == [8, 9, 10]
    assert 7 in ids_found(tmp_path, "x", [1], **source)


@pytest.mark.parametrize(
    ("database", "kind", "cell"),
    [("postgres", "uuid", "'{}'"), ("mariadb", "uuid", "'{}'"), ("mariadb", "binary(16)", "x'{}'")],
)
def test_a_stored_uuid_is_found_by_any_spelling(tmp_path, table_of, database, kind, cell):
    source = table_of(database, kind, [cell.format(each.replace("-", "")) for each in (UUID, OTHER)])
    assert [ids_found(tmp_path, "x", [spelling], **source) for spelling in SPELLINGS] == [[0]] * len(SPELLINGS)


def test_sqlite_gives_a_blob_of_a_uuid_as_its_digits(tmp_path, table_of):
    source = table_of("sqlite", "blob", [f"x'{DIGITS}'"])
    assert column(read(tmp_path, lookups={("x",): [(UUID,)]}, **source), "x") == [DIGITS]


@pytest.mark.parametrize(
    ("database", "kind"),
    [("sqlite", "real"), ("sqlite, indexed", "real"), ("postgres", "numeric"), ("mariadb", "decimal(30, 20)")],
)
def test_a_whole_number_is_found_through_a_floats_noise(tmp_path, table_of, database, kind):
    source = table_of(database, kind, ["2.9999999999999996", "3.0000000000000004", "3", "4"])
    assert ids_found(tmp_path, "x", [3], **source) == [0, 1, 2]


@pytest.mark.parametrize(
    ("source", "caseless"),
    [
        ({"table": "items"}, {"x"}),
        ({"table": "listed"}, {"x"}),
        ({"query": "SELECT id, y COLLATE NOCASE AS x, x COLLATE BINARY AS y FROM listed LIMIT 5"}, {"x"}),
    ],
)
def test_sqlite_reports_nocase_also_through_views_and_queries(tmp_path, source, caseless):
    script = "CREATE TABLE items (id, x TEXT COLLATE NOCASE, y TEXT); CREATE VIEW listed AS SELECT * FROM items"
    url = make_sqlite(tmp_path / "a.db", script, [(1, "ORD-7", "ORD-7"), (2, "ORD-8", "ORD-8")])
    assert read_grid(tmp_path, ["x", "y"], sql=url, **source).caseless == caseless
    assert [ids_found(tmp_path, name, ["ord-7"], sql=url, **source) for name in "Xy"] == [[1], []]


def test_a_scan_gives_every_row_and_column_in_batches(tmp_path):
    rows = [(number, "a") for number in range(BATCH_ROWS + 1)]
    url = make_sqlite(tmp_path / "a.db", "CREATE TABLE items (id, x COLLATE NOCASE)", rows)
    grids = list(scan_database(asking(tmp_path, sql=url, table="items")[0]))
    assert [(grid.names, grid.size, grid.caseless) for grid in grids] == [
        (["id", "x"], size, {"x"}) for size in (BATCH_ROWS, 1)
    ]
