"""Seeded traces for timing."""

import json
import random
from pathlib import Path

import consequa_x as cx
from consequa_x.demo.scenarios import SCENARIOS, play


def write_store(path: Path, traces: int, seed: int) -> None:
    """A JSON Lines store of the twelve payment scenarios in random order, each with its own ids."""
    chance = random.Random(seed)
    with path.open("w", encoding="utf-8") as store:
        for number in range(traces):
            trace, _ = play(chance.choice(SCENARIOS), number)
            store.write(json.dumps(trace.to_dict()) + "\n")


def long_trace(actions: int) -> cx.Trace:
    """One run that makes many refunds, each read back on its own."""
    recorder = cx.TraceRecorder("long", actor="agent", clock=lambda: 5)
    for number in range(actions):
        refund = {"payment_id": f"pay_{number}", "amount_minor": 100, "currency": "EUR"}
        contract = cx.OutcomeContract(
            contract_id=f"c{number}", predicate="refund_processed", expected=refund, deadline_ms=100
        )
        capture = recorder.register(f"a{number}", "refund", refund, contract=contract)
        capture.call(dict, status="processed")
        capture.assessment("success")
        record = refund | {"effect_id": f"e{number}", "action_id": f"a{number}", "status": "processed"}
        capture.verify(
            cx.Observation(
                observation_id=f"o{number}",
                source="ledger",
                observed_at_ms=100,
                as_of_ms=100,
                scope={"payment_id": refund["payment_id"]},
                records=(record | {"committed_at_ms": 6},),
            )
        )
    return recorder.trace()
