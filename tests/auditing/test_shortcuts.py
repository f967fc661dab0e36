"""Verdicts and rows that are looked up by their shape are those that the rules give one at a time."""

import time

import pandas as pd
import pytest
from hypothesis import given, strategies as st

import consequa_x as cx
from consequa_x.auditing.keys import Hasher
from consequa_x.auditing.plain import PlainJudge
from consequa_x.demo.shop import write_shop
from consequa_x.verification.values import Equality, Pattern, all_plainly, plainly
from research.audit_worlds.evidence import Evidence
from research.audit_worlds.generate import generate
from tests.auditing.sources.reading import column, read

TEXTS = st.text("0017 -_.aAßé\n", max_size=6) | st.sampled_from(["true", "TRUE", "False", "2026-01-05", "1e3", "٣"])
CELLS = TEXTS | st.integers(-20, 20) | st.booleans() | st.none() | st.sampled_from([0.1, 1.0, 7.1, 1000.0])


def assert_same_without_shortcuts(monkeypatch, audit):
    """Returns how many actions were plain."""
    now = time.time_ns()
    monkeypatch.setattr(time, "time_ns", lambda: now)  # A live source is read at a time, which sentences name.
    result = audit()
    pd.testing.assert_frame_equal(cx.load(list(result.traces)).actions, result.actions)
    with monkeypatch.context() as patch:
        patch.setattr(PlainJudge, "judge", lambda *_: None)
        in_full = audit()
    pd.testing.assert_frame_equal(in_full.actions, result.actions)
    assert (in_full.notes, in_full.summary) == (result.notes, result.summary)
    return sum(each.count(b",null,[") for each in result.traces.documents())


def test_in_the_shop(tmp_path, monkeypatch):
    write_shop(tmp_path, 5)
    assert (
        assert_same_without_shortcuts(monkeypatch, lambda: cx.audit(tmp_path / "logs", tmp_path / "contracts.yaml"))
        > 50
    )


@pytest.mark.parametrize("first", [1_000_000, 2_000_000])
def test_in_generated_worlds(tmp_path_factory, monkeypatch, first):
    plain = 0
    for seed in range(first, first + 100):
        evidence = Evidence(generate(seed), tmp_path_factory.mktemp("world"))
        inputs = {"logs": evidence.logs(), "contracts": evidence.contracts(), "sources": evidence.stand_ins()}
        try:
            plain += assert_same_without_shortcuts(monkeypatch, lambda inputs=inputs: cx.audit(**inputs))
        except cx.ContractError:
            continue
    assert plain > 10


@given(st.lists(TEXTS) | st.lists(st.integers()) | st.lists(CELLS))
def test_a_column_loses_its_spelling_as_each_cell_does(cells):
    assert list(all_plainly(cells)) == list(map(plainly, cells))


@given(st.lists(CELLS, min_size=2, max_size=12))
def test_values_that_a_source_may_call_equal_have_one_hash_whatever_their_neighbours(cells):
    def hashes(column):
        return Hasher("items", None).of_rows((("a",),), lambda name: column, len(column)).tolist()

    together = hashes(cells)
    assert together == [hashes([cell])[0] for cell in cells]
    loosest = Equality(None, text_booleans=True, ignore_case=frozenset("a"))
    for one, its_hash in zip(cells, together, strict=True):
        equal = (
            each
            for cell, each in zip(cells, together, strict=True)
            if Pattern({"a": one}, loosest).matches({"a": cell})
        )
        assert set(equal) == {its_hash}


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin"])
@pytest.mark.parametrize("odd", [None, "", "f", "2026-01-05", "0001-01-01 00:00", "9999-12-31", "2026-02-30", "soon"])
@pytest.mark.parametrize("usual", ["2026-01-05 09:00:00.123456", "2026-01-05T09:00:00+05:30", "2026-01-05T09:00Z"])
def test_a_long_column_of_times_reads_as_each_cell_does(tmp_path, zone, odd, usual):
    def stamps(cells):
        rows = [{"id": number, "at": cell} for number, cell in enumerate(cells)]
        return column(read(tmp_path, rows=rows, created_at="at", timezone=zone), "@created_at")

    assert stamps([usual] * 600 + [odd])[-2:] == stamps([usual, odd])
