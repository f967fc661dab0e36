import sqlite3
import time
from contextlib import closing

import pytest

import consequa_x as cx

REFUND = {
    "creates": "refunds",
    "where": {"order_id": "$args.order"},
    "expect": {"amount": "$args.amount"},
    "link": {"key": "$args.key"},
    "within": "30s",
}


class Bank:
    """A real database, behind a gateway that loses the answers, or the requests, that it is told to."""

    def __init__(self, folder):
        self.path, self.mishaps = folder / "bank.db", []
        self.execute("CREATE TABLE refunds (id INTEGER PRIMARY KEY, order_id, amount, key, at)")
        self.execute("CREATE TABLE accounts AS SELECT 'A' AS id, 100 AS balance")

    def execute(self, statement, *values):
        with closing(sqlite3.connect(self.path)) as database, database:
            return database.execute(statement, values).fetchall()

    def write(self, statement, *values):
        mishap = self.mishaps.pop(0) if self.mishaps else None
        if mishap == "refusal":
            raise ValueError("card declined")
        if mishap != "lost request":
            self.execute(statement, *values)
        if mishap == "no receipt":
            raise ValueError("the receipt has no address")
        if mishap:
            raise TimeoutError("the gateway did not answer")
        return {"ok": True}

    def refund(self, order: str, amount: int, key: str = "") -> dict:
        """Refund an order."""
        return self.write("INSERT INTO refunds VALUES (NULL, ?, ?, ?, ?)", order, amount, key, time.time_ns() // 10**6)

    def deposit(self, amount):
        return self.write("UPDATE accounts SET balance = balance + ?", amount)

    def cancel(self, order):
        return self.write("DELETE FROM refunds WHERE order_id = ?", order)

    @property
    def paid(self):
        return len(self.execute("SELECT * FROM refunds"))

    def contracts(self, **refund):
        url = f"sqlite:///{self.path}"
        sources = {
            "refunds": {"sql": url, "table": "refunds", "id": "id", "created_at": "at", "time_unit": "ms"},
            "accounts": {"sql": url, "table": "accounts", "id": "id", "before": "nightly.csv", "only_writer": True},
        }
        tools = {
            "refund": REFUND | refund,
            "cancel": {"deletes": "refunds", "where": {"order_id": "$args.order"}},
            "deposit": {"updates": "accounts", "where": {"id": "A"}, "adds": {"balance": "$args.amount"}, "within": 0},
        }
        return cx.load_contracts({"version": 1, "sources": sources, "tools": tools})


@pytest.fixture
def bank(tmp_path):
    return Bank(tmp_path)
