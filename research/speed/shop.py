"""A seeded shop for timing: an agent's log, and the database that it wrote to.

Of the actions, 95 in 100 are healthy. Nothing is held in memory, so a shop may have ten million runs.
"""

import json
import random
import shutil
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime, timedelta
from importlib.resources import files
from pathlib import Path

from consequa_x.demo.shop_database import AGENT_ACCOUNT, create_shop

START_MS = 1_767_571_200_000
WEEK_MS = 7 * 86_400_000

_BATCH = (
    '{"resourceSpans":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"support-agent"}},'
    '{"key":"model","value":{"stringValue":"m1"}}]},"scopeSpans":[{"spans":[%s]}]}]}\n'
)
_RESOLUTIONS = ("refunded", "replaced", "answered", "duplicate")


def audit_words(folder: Path) -> list[object]:
    """The command that audits a shop into its folder `out`, which this clears."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    return ["audit", folder / "log.jsonl", "--contracts", folder / "contracts.yaml", "--output", folder / "out"]


def require_truth(folder: Path, truth: Counter[str]) -> None:
    if (found := json.loads((folder / "out" / "summary.json").read_text())["state"]) != truth:
        raise SystemExit(f"{folder}: found {found}, and the truth is {truth}")


def write_week(
    folder: Path, calls: int, rows: int, seed: int, *, talk: bool = True, one_order: bool = False, one_run: bool = False
) -> Counter[str]:
    """Refunds, logged as OTLP. Writes `log.jsonl`, `shop.db` and `contracts.yaml`, and counts the true states.

    Without `talk` a run is a single tool span, which leaves an audit the least parsing to hide behind.
    """
    chance, truth = random.Random(seed), Counter[str]()
    spans: list[str] = []

    def refunds() -> Iterator[tuple[object, ...]]:
        for number in range(older := max(rows - calls, 0)):
            writer, made = (
                chance.choice([AGENT_ACCOUNT, "back_office"]),
                START_MS - WEEK_MS * (50 - 49 * number / older),
            )
            yield f"OLD-{number}", chance.randrange(100, 50_000) / 100, f"old-{number}", writer, _stamp(int(made))
        with (folder / "log.jsonl").open("w", encoding="utf-8") as log:
            for number in range(calls):
                order, amount = "ORD-0" if one_order else f"ORD-{number}", chance.randrange(100, 50_000) / 100
                run, at = 0 if one_run else number, START_MS + number * max(WEEK_MS // calls, 4_000 * one_run)
                spans.extend(_refund_spans(run, number, at, order, amount, talk))
                if not one_run or number == calls - 1:
                    log.write(_BATCH % ",".join(spans))
                    spans.clear()
                [amounts] = chance.choices([[amount], [], [amount, amount], [amount + 10]], [95, 2, 2, 1])
                truth["satisfied" if amounts == [amount] else "violated"] += 1
                yield from ((order, each, f"key-{number}", AGENT_ACCOUNT, _stamp(at + 1_600)) for each in amounts)

    _write_shop(folder, "refunds (order_id, amount, idempotency_key, created_by, created_at)", refunds())
    return truth


def write_desk(folder: Path, calls: int, rows: int, seed: int) -> Counter[str]:
    """As `write_week`, with updates of tickets that are logged as chat messages."""
    chance, truth = random.Random(seed), Counter[str]()

    def tickets() -> Iterator[tuple[object, ...]]:
        conversation, left = json.dumps(_conversation()) + "\n", calls
        with (folder / "log.jsonl").open("w", encoding="utf-8") as log:
            for number in range(rows):
                ticket, resolution = f"T-{number}", chance.choice(_RESOLUTIONS)
                values: tuple[str, str | None] = "closed", resolution
                if chance.random() * (rows - number) < left:
                    left -= 1
                    ids = {"look": _scrambled(2 * number, 64), "close": _scrambled(2 * number + 1, 64)}
                    log.write(conversation % {"number": number, "ticket": ticket, "resolution": resolution, **ids})
                    [values] = chance.choices([values, ("open", None), ("closed", None)], [95, 3, 2])
                    truth["satisfied" if values[1] else "violated"] += 1
                yield ticket, f"ORD-{number}", *values, _stamp(START_MS + number * (WEEK_MS // rows))

    _write_shop(folder, "tickets", tickets())
    return truth


SHOPS = {"refunds": write_week, "tickets": write_desk}
"""By the table that each writes to."""


def _write_shop(folder: Path, table: str, rows: Iterable[tuple[object, ...]]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    create_shop(folder / "shop.db")
    with closing(sqlite3.connect(folder / "shop.db")) as database, database:
        database.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?)", rows)
    shutil.copyfile(str(files("consequa_x.demo").joinpath("contracts.yaml")), folder / "contracts.yaml")


def _refund_spans(run: int, number: int, at: int, order: str, amount: float, talk: bool) -> Iterator[str]:
    def span(step: int, name: str, start: int, end: int, attributes: dict[str, str]) -> str:
        attributes = {"conversation.id": f"run-{run}", "operation.name": name.partition(" ")[0]} | attributes
        pairs = ",".join([f'{{"key":"gen_ai.{k}","value":{{"stringValue":"{v}"}}}}' for k, v in attributes.items()])
        return (
            f'{{"traceId":"{_scrambled(run, 128):032x}","spanId":"{_scrambled(4 * number + step, 64):016x}",'
            f'"name":"{name}","startTimeUnixNano":"{at + start}000000","endTimeUnixNano":"{at + end}000000",'
            f'"attributes":[{pairs}]}}'
        )

    def chat(step: int, start: int, way: str, role: str, text: str) -> str:
        messages = f'[{{"role": "{role}", "parts": [{{"type": "text", "content": "{text}"}}]}}]'
        return span(step, "chat", start, start + 1_200, {f"{way}.messages": _quoted(messages)})

    def call(step: int, start: int, end: int, tool: str, arguments: str, result: str) -> str:
        attributes = {"tool.name": tool, "tool.call.id": f"call_{_scrambled(4 * number + step, 64):016x}"}
        attributes |= {"tool.call.arguments": _quoted(arguments), "tool.call.result": _quoted(result)}
        return span(step, f"execute_tool {tool}", start, end, attributes)

    if talk:
        yield chat(0, 0, "input", "user", f"Order {order} arrived damaged. Please refund {amount:.2f}.")
        yield call(1, 1_220, 1_370, "get_order", f'{{"order_id": "{order}"}}', f'{{"id": "{order}", "status": "sent"}}')
    arguments = f'{{"order_id": "{order}", "amount": {amount}, "idempotency_key": "key-{number}"}}'
    yield call(2, 1_390, 1_990, "issue_refund", arguments, '{"status": "succeeded"}')
    if talk:
        yield chat(3, 2_010, "output", "assistant", f"Sorry about {order}. Your refund has been issued.")


def _conversation() -> dict[str, object]:
    """With blanks for the % operator."""
    ticket, resolution = "%(ticket)s", "%(resolution)s"

    def call(step: str, tool: str, arguments: dict[str, str], result: dict[str, str]) -> list[dict[str, object]]:
        call_id = f"call_%({step})016x"
        request = {"id": call_id, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        return [
            {"role": "assistant", "content": None, "tool_calls": [request]},
            {"role": "tool", "tool_call_id": call_id, "content": json.dumps(result)},
        ]

    messages = [
        {"role": "system", "content": "You are the support agent of a shop. Close a ticket once it is resolved."},
        {"role": "user", "content": f"Thanks, {ticket} is sorted out."},
        *call("look", "get_ticket", {"ticket_id": ticket}, {"id": ticket, "status": "open"}),
        *call(
            "close", "close_ticket", {"ticket_id": ticket, "resolution": resolution}, {"id": ticket, "status": "closed"}
        ),
        {"role": "assistant", "content": f"Glad to hear it about {ticket}. Your ticket is closed."},
    ]
    return {"id": "chat-%(number)d", "messages": messages}


def _quoted(text: str) -> str:
    return text.replace('"', '\\"')


def _scrambled(number: int, bits: int) -> int:
    """Distinct, and as hard to compress as a real id."""
    return int((number + 1) * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**bits)


def _stamp(ms: int) -> str:
    return (datetime(1970, 1, 1) + timedelta(milliseconds=ms)).isoformat(" ", "milliseconds")
