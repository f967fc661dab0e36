"""The demo's shop, with an agent whose calls and writes are made one at a time, and a webhook to listen on."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.resources import files
from io import StringIO
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from consequa_x.cli import main
from consequa_x.demo.shop_database import AGENT_ACCOUNT, create_shop

SECOND, MINUTE, HOUR, DAY = 1_000, 60_000, 3_600_000, 86_400_000
START_MS = 1_767_571_200_250

Json = dict[str, Any]


class Done(NamedTuple):
    status: int
    out: str
    err: str


class Shop:
    def __init__(self, folder: Path, state: str | None = None) -> None:
        self.folder, self.logs, self.contracts = folder, folder / "logs", folder / "contracts.yaml"
        self.state = state or str(folder / "state.db")
        self.now_ms = START_MS
        self._numbers = count(1)
        self.logs.mkdir(parents=True)
        create_shop(folder / "shop.db")
        self.contracts.write_text(files("consequa_x.demo").joinpath("contracts.yaml").read_text())

    def sql(self, statement: str, *values: object) -> None:
        with closing(sqlite3.connect(self.folder / "shop.db")) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute(statement, values)

    def stamp(self, after_ms: int = 0) -> str:
        moment = datetime.fromtimestamp((self.now_ms + after_ms) / 1000, UTC)
        return moment.replace(tzinfo=None).isoformat(" ", "milliseconds")

    def pay(self, order: str, amount: float = 50, key: str | None = None, by: str = AGENT_ACCOUNT) -> None:
        columns = "order_id, amount, idempotency_key, created_by, created_at"
        self.sql(f"INSERT INTO refunds ({columns}) VALUES (?, ?, ?, ?, ?)", order, amount, key, by, self.stamp(100))

    def set_ticket(self, ticket: str, status: str, resolution: str | None = None) -> None:
        self.sql("REPLACE INTO tickets VALUES (?, 'ORD', ?, ?, ?)", ticket, status, resolution, self.stamp(100))

    def refund(
        self, run: str, order: str, paid: tuple[float, ...] = (50,), answer: str = "Done", key: str = ""
    ) -> Json:
        """The span of a refund of 50, which makes one row for each amount that is `paid`."""
        key = key or f"key-{next(self._numbers):06}"
        for amount in paid:
            self.pay(order, amount, key)
        return self.span(run, "issue_refund", {"order_id": order, "amount": 50, "idempotency_key": key}, answer)

    def close(self, run: str, ticket: str, *, works: bool = True) -> Json:
        self.set_ticket(ticket, *(("closed", "answered") if works else ("open", None)))
        return self.span(run, "close_ticket", {"ticket_id": ticket, "resolution": "answered"}, '{"ok": true}')

    def span(self, run: str, tool: str, arguments: Json, answer: str) -> Json:
        """A call, which takes a second of the shop's time."""
        number, start, self.now_ms = next(self._numbers), self.now_ms, self.now_ms + SECOND
        attributes = {"operation.name": "execute_tool", "conversation.id": run, "tool.name": tool}
        attributes |= {"tool.call.id": f"call_{number:016}", "tool.call.arguments": json.dumps(arguments)}
        attributes |= {"tool.call.result": answer}
        return {
            "traceId": f"{number:032x}",
            "spanId": f"{number:016x}",
            "startTimeUnixNano": f"{start}000000",
            "endTimeUnixNano": f"{start + 500}000000",
            "attributes": [{"key": f"gen_ai.{k}", "value": {"stringValue": v}} for k, v in attributes.items()],
        }

    def log(self, name: str, *spans: Json) -> None:
        with (self.logs / name).open("a") as file:
            file.writelines(
                json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [each]}]}]}) + "\n" for each in spans
            )

    def audit_words(self, *options: object) -> list[str]:
        return list(map(str, ["audit", self.logs, "--contracts", self.contracts, "--state", self.state, *options]))

    def audit(self, *options: object, after_ms: int = HOUR) -> Done:
        self.now_ms += after_ms
        return self.run(*self.audit_words(*options))

    def findings(self, *options: object) -> list[Json]:
        done = self.run("findings", "list", "--state", self.state, "--format", "json", *options)
        return list(json.loads(done.out or done.err))

    def run(self, *words: object) -> Done:
        """A command in this process, at the shop's time."""
        out, err = StringIO(), StringIO()
        with patch("time.time_ns", lambda: self.now_ms * 10**6), redirect_stdout(out), redirect_stderr(err):
            return Done(main(list(map(str, words))), out.getvalue(), err.getvalue())


@dataclass
class Channel:
    url: str = ""
    status: int = 200
    """What it answers."""
    messages: list[Json] = field(default_factory=list)
    """Those that it took."""

    def times(self, text: str) -> int:
        return sum(each["text"].count(text) for each in self.messages)


@contextmanager
def listening() -> Iterator[Channel]:
    channel = Channel()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            channel.messages += [json.loads(body)] * (channel.status == 200)
            self.send_response(channel.status)
            self.end_headers()
            self.wfile.write(self.path.encode())

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # type: ignore[method-assign]  # A killed audit hangs up.
        channel.url = f"http://127.0.0.1:{server.server_port}/services/T01/B02/hush-hush"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield channel
        finally:
            server.shutdown()
