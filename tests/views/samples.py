"""Traces to draw."""

import json
import re
from functools import cache
from html import unescape
from types import SimpleNamespace

from consequa_x import Observation, OutcomeContract, RecordVerifier, TraceRecorder, audit
from consequa_x.demo.scenarios import SCENARIOS, play
from consequa_x.demo.shop import demo_audit

shop = cache(demo_audit)

MOVES = {
    "version": 1,
    "sources": {"people": {"file": "people.json", "as_of": "after_runs", "id": "id"}},
    "tools": {"move": {"updates": "people", "where": {"id": "$args.id"}, "expect": {"address": "$args.address"}}},
}


@cache
def airline(folder):
    return audit(folder / "conversations.jsonl", folder / "contracts.yaml")


def chat(name, *steps, **labels):
    """A log of one run. A step is a user's message, or a tool with its arguments and answer."""
    messages = []
    for number, step in enumerate(steps):
        if isinstance(step, str):
            messages.append({"role": "user", "content": step})
            continue
        tool, arguments, answer = step
        call = {"id": f"c{number}", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        content = answer if isinstance(answer, str) else json.dumps(answer)
        messages += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": content},
        ]
    return {"id": name, "metadata": labels, "messages": messages}


def moves(wrong, size=12, **labels):
    """An audit of `size` people who move house. The record of those in `wrong` stays as it was."""
    logs = [chat(f"run-{n}", ("move", {"id": f"p{n}", "address": "Hill"}, "ok"), **labels) for n in range(size)]
    rows = [{"id": f"p{n}", "address": "Dale" if n in wrong else "Hill"} for n in range(size)]
    return audit(logs, MOVES, sources={"people": rows})


def audit_of_people(folder, tools, calls, before, after):
    """An audit of one run on a table that only the agent writes to."""
    for name, rows in (("before", before), ("after", after)):
        (folder / f"{name}.json").write_text(json.dumps(rows))
    files = {"file": str(folder / "after.json"), "before": str(folder / "before.json"), "only_writer": True}
    contracts = {"version": 1, "sources": {"people": MOVES["sources"]["people"] | files}, "tools": tools}
    return audit([chat("run", *calls)], contracts)


@cache
def booked_three_times():
    """A trip that is booked, refused twice, booked, cancelled, refused twice and booked. Two bookings stand."""

    def book(card, answer):
        return "book", {"user": "mia", "trip": "SEA", "card": card}, answer

    refused = [book(card, "Error: declined") for card in "bcef"]
    steps = [
        *("Book my trip.", ("look_up", {"user": "mia"}, "A gold member"), book("a", {"code": "AAA"}), *refused[:2]),
        *(book("d", {"code": "BBB"}), "Not that card!", ("cancel", {"code": "BBB"}, "ok"), *refused[2:]),
        book("g", {"code": "CCC"}),
    ]
    booking = {"creates": "trips", "where": {"user": "$args.user"}, "expect": {"trip": "$args.trip"}}
    contracts = {
        "version": 1,
        "sources": {"trips": {"file": "trips.json", "as_of": "after_runs", "id": "code"}},
        "tools": {
            "book": booking | {"link": {"code": "$result.code"}, "undone_when": {"status": "cancelled"}},
            "cancel": {"updates": "trips", "where": {"code": "$args.code"}, "expect": {"status": "cancelled"}},
        },
    }
    statuses = {"AAA": "live", "BBB": "cancelled", "CCC": "live", "DDD": "live"}
    rows = [
        {"code": code, "user": "ben" if code == "DDD" else "mia", "trip": "SEA", "status": status}
        for code, status in statuses.items()
    ]
    first = chat("ben", ("book", {"user": "ben", "trip": "SEA"}, {"code": "DDD"}))
    return audit([first, chat("mia", *steps)], contracts, sources={"trips": rows})


def scenario(name):
    [(number, found)] = [(number, each) for number, each in enumerate(SCENARIOS) if each.name == name]
    return play(found, number)[0]


def every_scenario():
    return [scenario(each.name) for each in SCENARIOS]


def order(expected, found, *, said="Please order it.", result=None, name="order", trace_id="run"):
    """One action that should make a record with `expected`, and made one with `found`."""
    recorder = TraceRecorder(trace_id, actor="agent", clock=lambda: 10)
    recorder.context("user_input", {"text": said}, at_ms=0)
    contract = OutcomeContract(contract_id="c", predicate="record_present", expected=expected, deadline_ms=100)
    action = recorder.register("a", name, expected, contract=contract)
    action.response(action.dispatch(), "success", result=result or {})
    action.assessment("success", rationale=f"Done: {said}")
    row = {**found, "effect_id": "row-1", "committed_at_ms": 11, "action_id": "a"}
    read = Observation(observation_id="o", source="orders", observed_at_ms=100, as_of_ms=100, scope={}, records=[row])
    action.verify(read, RecordVerifier(scope_fields=tuple(expected)[:1]))
    return recorder.trace()


def long_run(actions):
    """Refunds in a row, each decided on the last answer and checked by one shared read. Every third is lost."""
    recorder = TraceRecorder("long", actor="agent", clock=lambda: 0)
    inputs, captures, rows = [recorder.context("system_instruction", {"text": "Refund them all."})], [], []
    for n in range(actions):
        at, expected = 10 * n + 1, {"payment_id": f"pay_{n}", "amount_minor": 100, "currency": "EUR"}
        asked = recorder.context("user_input", {"text": f"Refund payment {n}."}, at_ms=at)
        decision = recorder.decision({"refund": n}, inputs=[*inputs, asked], at_ms=at)
        contract = OutcomeContract(
            contract_id=f"c{n}", predicate="refund_processed", expected=expected, deadline_ms=at + 5
        )
        capture = recorder.register(f"a{n}", "refund", expected, contract=contract, at_ms=at, decision=decision)
        capture.response(capture.dispatch(at_ms=at), "success", at_ms=at + 2)
        capture.assessment("success", at_ms=at + 3)
        inputs[1:] = [recorder.events[-1].id]
        captures.append(capture)
        own = {"effect_id": f"r{n}", "action_id": f"a{n}", "committed_at_ms": at + 1, "status": "processed"}
        rows += [expected | own] * (n % 3 != 2)
    end = 10 * actions
    read = Observation(observation_id="o", source="ledger", observed_at_ms=end, as_of_ms=end, scope={}, records=rows)
    for capture in captures:
        capture.verify(read)
    return recorder.trace()


def estimate(event_id, action_id=None):
    values = {"event_id": event_id, "action_id": action_id, "effect": 0.5, "low": 0.2, "high": 0.8, "method": "replay"}
    return SimpleNamespace(**values, to_dict=lambda: values)


def words_in(html):
    """The text that a reader would see with everything opened, on one line."""
    body = re.sub(r"<(style|title)>.*?</\1>", "", html, flags=re.DOTALL)
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", body)).split())
