"""Each tool three times over: its contract, how a call of it is made up, and the steps that it should take."""

from collections.abc import Callable
from random import Random
from typing import Any, NamedTuple

Arguments = dict[str, Any]
TASKS = ("T1", "T2", "T3", "T4", "T5", "T6")
"""Calls name the first five. The last is there for writes that no call asked for."""
WORDS, TAGS = ("amber", "birch", "cedar", "dune"), ("red", "blue", "green")


class Step(NamedTuple):
    """One write to one row."""

    kind: str
    """set, tag, untag, add, insert or delete."""
    table: str
    row: str | None
    values: dict[str, Any]


class Tool(NamedTuple):
    entry: Any
    arguments: Callable[[Random, int], Arguments]
    """From the chance and the call's number."""
    steps: Callable[[Arguments], list[Step]]


def _task(rng: Random) -> str:
    return rng.choice(TASKS[:-1])


def _some(rng: Random) -> Arguments:
    return {column: rng.choice(WORDS) for column in rng.sample(("title", "owner"), rng.randint(1, 2))}


def _amount(rng: Random) -> float:
    return rng.choice((10, 20, rng.randrange(1, 40_000) / 100))


def _set(row: str, values: Arguments) -> Step:
    return Step("set", "tasks", row, {column: value for column, value in values.items() if value is not None})


_BY_ID = {"updates": "tasks", "where": {"id": "$args.id"}}

TOOLS = {
    "edit": Tool(
        _BY_ID | {"expect": {"title": "$args.title", "owner": "$args.owner"}, "may_change": ["etag"]},
        lambda rng, _: {"id": _task(rng)} | ({"title": None} if rng.random() < 0.2 else {}) | _some(rng),
        lambda given: [_set(given["id"], {name: given.get(name) for name in ("title", "owner")})],
    ),
    "set_field": Tool(
        _BY_ID | {"expect": {"$args.field": "$args.value"}},
        lambda rng, _: {"id": _task(rng), "field": rng.choice(("title", "Owner")), "value": rng.choice(WORDS)},
        lambda given: [_set(given["id"], {given["field"].lower(): given["value"]})],
    ),
    "patch": Tool(
        _BY_ID | {"expect": "$args.fields"},
        lambda rng, _: {"id": _task(rng), "fields": _some(rng)},
        lambda given: [_set(given["id"], given["fields"])],
    ),
    "close": Tool(
        {"for_each": "$args.ids", "updates": "tasks", "where": {"id": "$item"}, "expect": {"status": "closed"}},
        lambda rng, _: {"ids": rng.sample(TASKS[:-1], rng.randint(1, 3))},
        lambda given: [_set(name, {"status": "closed"}) for name in given["ids"]],
    ),
    "manage": Tool(
        [
            _BY_ID | {"when": "$args.job == 'reopen'", "expect": {"status": "open"}},
            _BY_ID | {"when": "$args.job == 'tag'", "contains": {"tags": "$args.tag"}},
            _BY_ID | {"when": "$args.job == 'untag'", "lacks": {"tags": "$args.tag"}},
        ],
        lambda rng, _: {
            "id": _task(rng),
            "job": rng.choice(("reopen", "tag", "tag", "untag")),
            "tag": rng.choice(TAGS),
        },
        lambda given: [
            _set(given["id"], {"status": "open"})
            if given["job"] == "reopen"
            else Step(given["job"], "tasks", given["id"], {"tags": given["tag"]})
        ],
    ),
    "grant": Tool(
        _BY_ID | {"adds": {"budget": "$args.amount"}},
        lambda rng, _: {"id": _task(rng), "amount": _amount(rng)},
        lambda given: [Step("add", "tasks", given["id"], {"budget": given["amount"]})],
    ),
    "move": Tool(
        {
            "all_of": [
                {"updates": "tasks", "where": {"id": "$args.from"}, "subtracts": {"budget": "$args.amount"}},
                {"updates": "tasks", "where": {"id": "$args.to"}, "adds": {"budget": "$args.amount"}},
            ]
        },
        lambda rng, _: dict(zip(("from", "to"), rng.sample(TASKS[:-1], 2), strict=True)) | {"amount": _amount(rng)},
        lambda given: [
            Step("add", "tasks", given[side], {"budget": sign * given["amount"]})
            for side, sign in (("from", -1), ("to", 1))
        ],
    ),
    "notify": Tool(
        {
            "for_each": "$args.to",
            "creates": "outbox",
            "where": {"payload.to": "$lower(item)", "payload.ref": "$args.ref"},
            "expect": {"payload.text": "$args.text"},
        },
        lambda rng, n: {
            "to": rng.sample(("Ops", "Desk", "Lead"), rng.randint(1, 3)),
            "ref": f"n{n}",
            "text": rng.choice(WORDS),
        },
        lambda given: [
            Step("insert", "outbox", None, {"payload": {"to": to.lower(), "ref": given["ref"], "text": given["text"]}})
            for to in given["to"]
        ],
    ),
}
