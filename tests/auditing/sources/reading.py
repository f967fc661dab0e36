"""Reading one source, as an audit would."""

import sqlite3
import time
from contextlib import closing
from types import SimpleNamespace

from consequa_x.auditing.contracts import load_contracts
from consequa_x.auditing.sources import Selection
from consequa_x.auditing.sources.databases import read_database
from consequa_x.auditing.sources.reader import SourceReader

NINE_O_CLOCK = 1_767_603_600_000
"""2026-01-05T09:00:00Z"""
DAY = 86_400_000


def asking(folder, columns=(), *, lookups=None, span_ms=None, expected=None, **source):
    """A source's entry, and what an audit asks of it."""
    source = {"id": "id", **({"as_of": "after_runs"} if "file" in source else {}), **source}
    contracts = {"version": 1, "sources": {"items": source}, "tools": {"t": {"creates": "items", "where": {"id": 1}}}}
    lookups = {(): [()]} if lookups is None else lookups
    places = dict.fromkeys([*columns, *(name for names in lookups for name in names)], "line 9")
    return load_contracts(contracts, folder).sources["items"], Selection(places, lookups, span_ms, expected or {})


def read(folder, columns=(), *, rows=None, **options):
    """The records, with what the read showed of the source."""
    reader = SourceReader(*asking(folder, columns, **options), rows)
    records = [record for batch in reader.records() for record in batch]
    return SimpleNamespace(records=records, scan=reader.scan, **vars(reader.traits))


def read_grid(folder, columns=(), **options):
    [(grid, _), *_] = read_database(*asking(folder, columns, **options))
    return grid


def ids_found(folder, name, values, **source):
    """The rows that a database gives when asked for these values of one column."""
    return sorted(map(int, column(read(folder, lookups={(name,): [(value,) for value in values]}, **source), "@id")))


def now_ms():
    return time.time_ns() // 1_000_000


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def read_text(folder, text, columns=(), name="items.csv", **options):
    (folder / name).write_text(text, encoding="utf-8", newline="")
    return read(folder, columns, file=name, **options)


def column(table, name):
    return [record.get(name) for record in table.records]


def make_sqlite(path, script, rows=()):
    """Run `script`, and put `rows` into the table `items`."""
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(script)
        if rows:
            database.executemany(f"INSERT INTO items VALUES ({', '.join('?' * len(rows[0]))})", rows)
    return f"sqlite:///{path.name}"
