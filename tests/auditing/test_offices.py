"""Generated offices with known truth. `python -m research.audit_worlds --offices --show SEED` prints one."""

import pytest

from consequa_x.auditing import balances, unexplained, versions
from research.audit_worlds.offices.office import FATES
from research.audit_worlds.offices.survey import describe, survey
from research.audit_worlds.offices.tools import TOOLS


def test_no_office_has_a_fault_and_what_is_settled_is_decided():
    tally = survey(range(250))
    assert {kind: tally.seeds[kind] for kind in tally.counts["faults"]} == {}
    assert tally.passed
    assert tally.counts["situations"].keys() >= {*TOOLS, *FATES}


PLANTED = {
    "any balance is right": (balances, "_counts", lambda entries, *_: {each.case: 1 for each in entries}),
    "the history is ignored": (versions.Histories, "covers", lambda *_: False),
    "no stray write is seen": (unexplained.Watch, "changes", lambda *_: []),
}


@pytest.mark.parametrize("fault", PLANTED)
def test_a_fault_that_is_planted_in_one_rule_is_caught(monkeypatch, fault):
    monkeypatch.setattr(*PLANTED[fault])
    assert any(survey([seed]).counts["faults"] for seed in range(500))


def test_an_office_can_be_shown():
    assert any("satisfied none do_not_retry" in line for line in describe(0))
