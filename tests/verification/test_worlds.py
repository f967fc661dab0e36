"""Generated worlds with known truth. research/worlds.py runs 100,000 of them."""

import math

import pytest

from consequa_x.explanation import action, advice
from consequa_x.verification import coverage, creation, credit, demand, row_index, rows
from consequa_x.verification.assignment import Pool
from consequa_x.verification.history import History
from research.worlds import examine, survey


def test_no_world_has_a_fault():
    counts, faulty = survey(range(400))
    assert faulty == {}
    assert min(counts[name] for name in ("satisfied", "violated", "unknown", "retry_permitted", "SHARED_EFFECT")) > 0


PLANTED = {
    "any read proves absence": (creation, "gap_in", lambda *_: None, "wrong state"),
    "no read proves absence": (creation, "gap_in", lambda *_: coverage.Gap("stale", ""), "needless unknown"),
    "nothing is ever undone": (demand.Demand, "undone_at", lambda *_: math.inf, "wrong state"),
    "stamps are exact": (rows, "_grain", lambda *_: 1, "wrong state"),
    "duplicates go unseen": (creation.Creation, "_peak", lambda _: [], "wrong state"),
    "actions have no rivals": (History, "_contest", lambda *_: None, "wrong state"),
    "all calls rank alike": (credit, "_rank", lambda *_: credit.Rank.REFUSED, "needless unknown"),
    "a timeout outranks a success": (credit, "_SUCCEEDED", credit.Rank.REFUSED, "wrong state"),
    "ties go to the first": (Pool, "_note_tie", lambda *_: None, "wrong state"),
    "every record is own": (demand.Demand, "link_to", lambda *_: demand.BY_ID, "wrong origin"),
    "calls do not delay advice": (advice, "_watermark_past", lambda *_: 0, "unsafe retry"),
    "records in sight are forgotten": (advice._Traced, "blocks_retry", lambda *_: None, "unsafe retry"),
    "something is always in sight": (advice._Traced, "blocks_retry", lambda *_: [], "needless caution"),
    "rows keep their order": (row_index, "_time_and_id", lambda _: 0, "depends on order"),
    "the last read decides": (action, "deciding_receipt", lambda receipts: receipts[-1], "depends on order"),
}


@pytest.mark.parametrize(("owner", "name", "broken", "fault"), PLANTED.values(), ids=PLANTED)
def test_the_oracle_catches_a_planted_fault(monkeypatch, owner, name, broken, fault):
    monkeypatch.setattr(owner, name, broken)
    assert any(examine(seed)[fault] for seed in range(1_500))
