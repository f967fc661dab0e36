"""One table, from every kind of source, audited against the same runs."""

import csv
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

import consequa_x as cx
from consequa_x.logs import Call, Run
from tests.auditing.sources.reading import NINE_O_CLOCK, make_sqlite

BERLIN = ZoneInfo("Europe/Berlin")
NAMES = ["id", "order_id", "amount", "gift", "due", "pickup", "created_by", "created_at", "voided_at"]
PICKUP = datetime(2026, 1, 20, 14, 30, tzinfo=UTC)


def at(seconds):
    return datetime(2026, 1, 5, 9, tzinfo=UTC) + timedelta(seconds=seconds)


def refund(id, order_id, amount="1249.50", gift=True, by="bot", created=1, voided=None):
    amount = amount and Decimal(amount)
    return id, order_id, amount, gift, date(2026, 2, 1), PICKUP, by, at(created), voided and at(voided)


ROWS = [
    refund(1, "001"),
    refund(2, "2"),
    refund(3, "003"),
    refund(4, "003", created=5),
    refund(5, "004", amount="1249.49"),
    refund(6, "005", amount=None),
    refund(7, "006", gift=False),
    refund(8, "007", voided=60),
    refund(9, "008", by="clerk", created=-600),
    refund(10, "009", created=1_200),
]
VERDICTS = {
    "001": ("satisfied", "none"),
    "002": ("unknown", "unknown"),
    **dict.fromkeys(["003", "004", "005", "006", "007", "008", "009"], ("violated", "high")),
}


def local(cell):
    return cell.astimezone(BERLIN).replace(tzinfo=None) if isinstance(cell, datetime) else cell


def frame(convert=lambda cell: cell):
    return pd.DataFrame([list(map(convert, row)) for row in ROWS], columns=NAMES)


def as_text(cell):
    return cell.isoformat() if isinstance(cell, date) else str(cell) if isinstance(cell, Decimal) else cell


def as_in_german(cell):
    if isinstance(cell, date):
        return local(cell).strftime("%d.%m.%Y %H:%M:%S" if isinstance(cell, datetime) else "%d.%m.%Y")
    if isinstance(cell, Decimal):
        return f"{cell:,}".translate(str.maketrans(",.", ".,"))
    return str(cell).upper() if isinstance(cell, bool) else cell


def put_into(kind, folder, request):
    path = folder / f"items.{kind.split()[-1]}"
    match kind:
        case "postgresql":
            postgres = request.getfixturevalue("postgres")
            types = "int", "text", "numeric", "bool", "date", "timestamptz", "text", "timestamptz", "timestamptz"
            cursor = postgres.execute(
                f"CREATE TABLE items ({', '.join(map(' '.join, zip(NAMES, types, strict=True)))})"
            )
            cursor.executemany(f"INSERT INTO items VALUES ({', '.join(['%s'] * len(NAMES))})", ROWS)
            return {"sql": postgres.url, "table": "items"}
        case "sqlite":
            make_sqlite(path, f"CREATE TABLE items ({', '.join(NAMES)})", [list(map(as_text, row)) for row in ROWS])
            return {"sql": f"sqlite:///{path}", "table": "items"}
        case "frame":
            return {}
        case "parquet":
            frame().to_parquet(path)
        case "xlsx":
            frame(lambda cell: float(cell) if isinstance(cell, Decimal) else local(cell)).to_excel(path, index=False)
        case "jsonl":
            frame(as_text).to_json(path, orient="records", lines=True)
        case "csv":
            frame().to_csv(path)
        case "spreadsheet csv":
            with path.open("w", encoding="utf-8-sig", newline="") as file:
                rows = [["Erstattungen"], [], map(str.upper, NAMES), *(map(as_in_german, row) for row in ROWS)]
                csv.writer(file, delimiter=";").writerows(rows)
    return {"file": str(path), "as_of": "2026-01-06T00:00:00Z"}


def audited(source, stand_ins):
    asked = {"amount": 1249.5, "gift": True, "due": "2026-02-01"}
    calls = {
        order: Call(
            tool="refund",
            arguments={"order_id": order, **asked, "pickup": "2026-01-20T15:30:00"},
            answered=True,
            result="ok",
            started_ms=NINE_O_CLOCK,
        )
        for order in VERDICTS
    }
    source |= {"id": "id", "created_at": "created_at", "removed_at": "voided_at", "timezone": "Europe/Berlin"}
    source |= {"actor": "created_by", "own_actors": "bot"}
    expect = {name: f"$args.{name}" for name in [*asked, "pickup"]}
    tool = {
        "creates": "items",
        "where": {"order_id": "$args.order_id"},
        "expect": expect,
        "within": "30s",
        "stays": "5m",
    }
    contracts = {"version": 1, "sources": {"items": source}, "tools": {"refund": tool}}
    return cx.audit([Run(id=order, steps=[call]) for order, call in calls.items()], contracts, sources=stand_ins)


@pytest.mark.parametrize(
    "kind", ["postgresql", "sqlite", "parquet", "xlsx", "jsonl", "csv", "spreadsheet csv", "frame"]
)
def test_a_table_gives_the_same_verdicts_from_every_source(tmp_path, request, kind):
    result = audited(put_into(kind, tmp_path, request), {"items": frame()} if kind == "frame" else None)
    reference = audited({}, {"items": [dict(zip(NAMES, row, strict=True)) for row in ROWS]})
    assert {each.trace_id: (each.state, each.severity) for each in result.actions.itertuples()} == VERDICTS
    compared = ["state", "origin", "codes", "advice"]
    assert result.actions[compared].values.tolist() == reference.actions[compared].values.tolist()
    assert len(result.unexplained) == len(reference.unexplained) > 0
