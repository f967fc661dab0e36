"""`payload.to` as a key: a path into a JSON column, on which a database filters."""

import json
import sqlite3
from contextlib import closing

import pytest

import consequa_x as cx
from consequa_x.auditing.sources import Selection
from consequa_x.auditing.sources.databases import read_database
from tests.auditing.bench import call, run

PAYLOADS = [
    {"to": "a@x.org", "n": 1},
    {"to": 17, "n": 2},
    {"to": "b@x.org", "n": 3},
    [],
    None,
    '{"to": "c@x.org", "n": 5}',
]
SEND = {"updates": "outbox", "where": {"payload.to": "$args.to"}, "expect": {"payload.n": "$args.n"}}


@pytest.fixture(params=["sqlite", "json", "jsonb", "mariadb"])
def contracts(request, tmp_path):
    texts = ["NULL" if each is None else f"'{json.dumps(each)}'" for each in PAYLOADS]
    values = ", ".join(f"({n}, {text})" for n, text in enumerate(texts))
    values = values.replace("\\", "\\\\") if request.param == "mariadb" else values
    kind = {"sqlite": "text", "mariadb": "json"}.get(request.param, request.param)
    statements = f"CREATE TABLE outbox (id int, payload {kind})", f"INSERT INTO outbox VALUES {values}"
    if request.param == "sqlite":
        with closing(sqlite3.connect(tmp_path / "mail.db")) as database:
            database.executescript(";".join(statements))
        url = f"sqlite:///{tmp_path / 'mail.db'}"
    else:
        server = request.getfixturevalue("mariadb" if request.param == "mariadb" else "postgres")
        for statement in statements:
            server.execute(statement)
        url = server.url
    return {"version": 1, "sources": {"outbox": {"sql": url, "table": "outbox", "id": "id"}}, "tools": {"send": SEND}}


def test_a_path_finds_and_checks_its_row(contracts):
    calls = [call("send", {"to": to, "n": n}) for to, n in [("a@x.org", 1), ("17", 2), ("b@x.org", 4), ("c@x.org", 5)]]
    actions = cx.audit([run(*calls)], contracts).actions
    assert list(actions.state) == ["satisfied", "satisfied", "violated", "satisfied"]
    assert actions.why[2] == "payload.n: expected 4, found 3"


def test_the_database_leaves_out_other_rows(contracts):
    selection = Selection(columns={"payload.to": ""}, lookups={("payload.to",): [("a@x.org",)]})
    [(grid, is_narrowed)] = read_database(cx.load_contracts(contracts).sources["outbox"], selection)
    assert is_narrowed
    assert {1, 2}.isdisjoint(grid.column(list(grid.names).index("id")))


@pytest.mark.parametrize(
    ("path", "message"), [("payload.subjet", "Did you mean 'payload.subject'"), ("to.name", "holds no JSON")]
)
def test_a_path_that_no_row_has_is_named(path, message):
    entry = {"updates": "outbox", "where": {"id": "$args.id"}, "expect": {path: "Hello"}}
    contracts = {"version": 1, "sources": {"outbox": {"id": "id"}}, "tools": {"send": entry}}
    rows = [{"id": 1, "to": "a@x.org", "payload": {"subject": "Hello"}}]
    with pytest.raises(cx.ContractError, match=message):
        cx.audit([run(call("send", {"id": 1}))], contracts, sources={"outbox": rows})
