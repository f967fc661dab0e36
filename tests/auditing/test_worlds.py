"""Generated logs, tables and contracts with known truth. `python -m research.audit_worlds` runs 100,000 of them."""

from dataclasses import replace
from pathlib import Path

import pytest

from consequa_x.verification import change, creation
from consequa_x.verification.credit import Credit
from consequa_x.verification.demand import Demand
from research.audit_worlds import product
from research.audit_worlds.generate import FATES, generate
from research.audit_worlds.oracle import Verdicts
from research.audit_worlds.show import describe
from research.audit_worlds.situations import OPTIONS
from research.audit_worlds.survey import Tally, survey
from research.audit_worlds.world import World

SITUATIONS = {
    *("creates", "updates", "deletes", "soft delete", "hard delete"),
    *("with count", "without count", "over 40 rows in scope", "no such row"),
    *("link: key", "link: id", "link: none"),
    *("source: rows", "source: sqlite", "source: jsonl", "source: csv", "OTLP log", "chat log"),
    *("cut export", "old export", "misdated export", "respelt export"),
    *("retry with the same key", "retry with a new key", "duplicate", "before the deadline"),
    *("overwritten by a call", "undone by a call", "deleted by a call", "staff edit", "overlapping runs"),
    *(f"answer {answer}, deed {deed}" for answer, deed in FATES),
    *(f"{word} {option}" for word in ("with", "without") for option in OPTIONS),
}
PROPERTIES = {
    *("recorder", "finer parts", "other order"),
    *(f"without {loss}" for loss in ("the clock", "an answer", "the end of the export", "the link", "before")),
}


@pytest.fixture(scope="module")
def tally() -> Tally:
    return survey(range(500))


def test_no_world_has_a_fault(tally: Tally) -> None:
    """To see one, run `python -m research.audit_worlds --show SEED`."""
    assert {kind: tally.seeds[kind] for kind in tally.counts["faults"]} == {}


def test_settled_cases_are_decided(tally: Tally) -> None:
    assert tally.counts["totals"]["settled"] > 400
    assert tally.settled_but_unknown < 0.02, tally.seeds["settled but unknown"]


def test_retries_that_are_proven_safe_are_permitted(tally: Tally) -> None:
    assert tally.counts["totals"]["retries due"] > 30
    assert tally.due_retries_permitted >= 0.95, tally.seeds["retry due but withheld"]


def test_every_situation_occurs_and_every_property_is_tried(tally: Tally) -> None:
    assert SITUATIONS - tally.counts["situations"].keys() == set()
    assert tally.counts["properties"].keys() == PROPERTIES


def bend(monkeypatch: pytest.MonkeyPatch, way: str, **fields: str) -> None:
    """Make one way of asking the product give the same answer for every action."""
    ask = getattr(product, way)

    def bent(world: World, folder: Path, **options: bool) -> Verdicts:
        return {name: replace(verdict, **fields) for name, verdict in ask(world, folder, **options).items()}

    monkeypatch.setattr(product, way, bent)


@pytest.mark.parametrize(
    ("way", "fields", "finding"),
    [
        ("audited", {"state": "satisfied"}, "wrong satisfied"),
        ("audited", {"state": "violated"}, "wrong violated"),
        ("audited", {"state": "unknown"}, "settled but unknown"),
        ("audited", {"severity": "high"}, "high on a healthy action"),
        ("audited", {"severity": "none"}, "hidden fault"),
        ("audited", {"advice": "retry_permitted"}, "unsafe retry"),
        ("audited", {"advice": "escalate"}, "retry due but withheld"),
        ("recorded", {"advice": "wait"}, "recorder disagrees"),
        ("audited_run_by_run", {"advice": "wait"}, "depends on the parts"),
    ],
)
def test_a_product_with_one_answer_to_everything_is_caught(
    monkeypatch: pytest.MonkeyPatch, way: str, fields: dict[str, str], finding: str
) -> None:
    bend(monkeypatch, way, **fields)
    bent = survey(range(0, 400, 8))
    assert bent.seeds[finding]
    assert not bent.passed


ROWS_IN_SCOPE = change._rows_in_scope
PLANTED = {
    "a sample decides": (change, "_rows_in_scope", lambda *given: ROWS_IN_SCOPE(*given)[:3], "wrong satisfied"),
    "no deadline is awaited": (creation, "gap_in", lambda *_: None, "wrong violated"),
    "every edit is excused": (Demand, "unexcused", lambda *_: ([], None), "hidden fault"),
    "no edit is excused": (Demand, "unexcused", lambda _, row, found: (found, None), "high on a healthy action"),
    "no change is seen": (Demand, "has_changed", lambda *_: False, "unsafe retry"),
    "late duplicates are missed": (Credit, "_credit_duplicates", lambda *_: None, "hidden fault"),
}


@pytest.mark.parametrize("fault", PLANTED)
def test_a_fault_that_is_planted_in_one_rule_is_caught(monkeypatch: pytest.MonkeyPatch, fault: str) -> None:
    owner, name, broken, finding = PLANTED[fault]
    monkeypatch.setattr(owner, name, broken)
    assert any(finding in survey([seed]).counts["faults"] for seed in range(500))


def test_a_world_can_be_shown() -> None:
    world = generate(0)
    shown = "\n".join(describe(world))
    assert all(world.name_of(job) in shown for job in world.jobs)
