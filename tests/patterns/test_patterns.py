"""Patterns name what sets flagged actions apart, and nothing where nothing does."""

import json
from random import Random

import numpy as np
import pytest
from scipy.stats import fisher_exact

import consequa_x as cx
from consequa_x.frames.patterns import COLUMNS, pattern_sentences
from consequa_x.logs import Call, Run
from consequa_x.patterns.search import conditions_in
from consequa_x.patterns.significance import chance_of
from consequa_x.results.digest import digest
from research.patterns import is_right

CONTRACTS = {
    "version": 1,
    "sources": {"notes": {"id": "id"}},
    "tools": {"save_note": {"updates": "notes", "where": {"id": "$args.id"}, "expect": {"saved": "yes"}}},
}


def audited(calls, per_run=1):
    """`calls` are (arguments, whether it was lost). A call whose arguments are None is refused."""
    steps = [
        Call(tool="save_note", arguments={"id": f"N{n}"} | (given or {}), answered=True, result="ok")
        for n, (given, _) in enumerate(calls)
    ]
    for step, (given, _) in zip(steps, calls, strict=True):
        step.marked = "error" if given is None else None
    runs = [Run(id=f"r{at}", steps=steps[at : at + per_run]) for at in range(0, len(steps), per_run)]
    rows = [{"id": f"N{n}", "saved": "no" if lost else "yes"} for n, (_, lost) in enumerate(calls)]
    return cx.audit(runs, CONTRACTS, sources={"notes": rows})


def test_a_threshold_is_found_at_a_round_number_with_its_counts():
    result = audited([({"amount": 7 * n + 3}, 7 * n + 3 > 500) for n in range(100)][::-1] + [(None, True)] * 30)
    [row] = result.patterns.to_dict("records")
    assert (row["tool"], row["condition"], row["outline"]) == ("save_note", "args.amount >= 505", "args.amount >= …")
    assert [row[f"{name}_{side}"] for side in ("inside", "outside") for name in ("flagged", "actions")] == [
        28,
        28,
        0,
        72,
    ]
    assert row["low_inside"] == pytest.approx(0.879, abs=1e-3)
    assert row["high_outside"] == pytest.approx(0.051, abs=1e-3)


def test_two_causes_are_two_rows_and_values_are_shown_only_with_details():
    random = Random(0)
    given = [
        {"to": random.choice(["ann", "bo", "cy", "di", "ed"]), "text": f"{n}" + "é" * (n % 9 == 0)} for n in range(300)
    ]
    patterns = audited([(each, each["to"] == "ann" or "é" in each["text"]) for each in given]).patterns
    assert list(patterns["condition"]) == ["args.to = ann", "args.text has a character outside ASCII"]
    shown, hidden = (pattern_sentences(patterns, "save_note", patterns["cause"][0], details=on) for on in (True, False))
    assert shown[0].startswith("Associated with: args.to = ann. Flagged there: ")
    assert "ann" not in " ".join(hidden)


@pytest.mark.parametrize(
    ("value", "is_lost", "condition", "outline"),
    [
        (lambda n: f"2026-01-{n % 28 + 1:02}", lambda n: n % 28 >= 20, ">= 2026-01-21", ">= …"),
        (lambda n: f"2026-03-01T{n % 24:02}:30:00+02:00", lambda n: n % 24 < 6, "< 2026-03-01 06:00:00", "< …"),
        (lambda n: f"{[1, 9999][n % 2]:04}-12-{n % 28 + 1:02}", lambda n: n % 2, ">= 9999-12-02", ">= …"),
        (lambda n: f"u{n}@{['a.com', 'b.org', 'c.de'][n % 3]}", lambda n: n % 3 == 2, "ends with @c.de", "ends with …"),
        (lambda n: f"a/{n}.{['pdf', 'png', 'txt'][n % 3]}", lambda n: n % 3 == 0, "ends with .pdf", "ends with …"),
        (lambda n: f"{['DE', 'FR', 'GB'][n % 3]}{n:09}", lambda n: n % 3 == 1, "starts with FR", "starts with …"),
    ],
)
def test_a_text_is_read_as_a_date_and_by_how_it_starts_or_ends(value, is_lost, condition, outline):
    [row] = audited([({"x": value(n)}, is_lost(n)) for n in range(168)]).patterns.to_dict("records")
    assert (row["rate_inside"], row["rate_outside"]) == (1, 0)
    assert (row["condition"], row["outline"]) == (f"args.x {condition}", f"args.x {outline}")


def test_a_key_that_is_data_stays_out_of_the_outline():
    patterns = audited([({"shares": {"ann@x.org": 1} if n % 5 == 0 else {}}, n % 5 == 0) for n in range(100)]).patterns
    assert "ann@x.org" in patterns["condition"][0]
    assert "ann" not in patterns["outline"][0]


def test_one_bad_run_is_no_pattern_although_as_many_runs_would_be():
    calls = [({"shop": f"s{n // 30}"}, n < 30) for n in range(180)]
    assert audited(calls, per_run=30).patterns.empty
    assert list(audited(calls).patterns["condition"]) == ["args.shop = s0"]


def test_a_condition_is_found_within_one_long_run():
    calls = [({"kind": "abcd"[n % 4]}, n % 4 == 1) for n in range(120)]
    assert list(audited(calls, per_run=120).patterns["condition"]) == ["args.kind = b"]


def test_with_nothing_flagged_the_frame_is_empty_and_has_its_columns():
    for calls in [({}, False)] * 5, []:
        patterns = audited(calls).patterns
        assert patterns.empty
        assert list(patterns) == list(COLUMNS)


def test_traces_give_the_patterns_that_their_audit_gives():
    result = audited([({"kind": "abcd"[n % 4]}, n % 4 == 1) for n in range(60)])
    assert len(result.patterns) == 1
    assert cx.load(list(result.traces)).patterns.equals(result.patterns)


def test_they_are_printed_under_their_finding_and_kept_in_the_folder(tmp_path):
    result = audited([({"kind": "abcd"[n % 4]}, n % 4 == 1) for n in range(60)])
    said = "  Associated with: args.kind = b. Flagged there: 15 of 15 (100%); elsewhere: 0 of 45 (0%)."
    assert said in digest(result).splitlines()
    result.save(tmp_path / "audit")
    for part in (tmp_path / "audit" / "store").glob("*.evidence.parquet"):
        part.unlink()
    assert cx.load(tmp_path / "audit").patterns.equals(result.patterns)


def test_noise_rarely_gives_a_condition_although_runs_fail_together():
    random, shown = np.random.default_rng(0), 0
    for _ in range(100):
        runs = np.repeat(np.arange(40), 8)
        flagged = random.random(320) < random.beta(0.3, 1.2, 40)[runs]
        of_runs, of_calls = random.integers(4, size=(40, 3))[runs], random.integers(50, size=320)
        actions = [
            {("labels", str(n)): str(value) for n, value in enumerate(labels)} | {("args", "n"): number}
            for labels, number in zip(of_runs.tolist(), of_calls.tolist(), strict=True)
        ]
        shown += bool(conditions_in(actions, flagged, runs, 0.05))
    assert shown <= 5


@pytest.mark.parametrize("table", [[[9, 3], [4, 40]], [[5, 0], [1, 300]], [[30, 70], [10, 190]]])
def test_for_separate_runs_the_chance_is_just_above_twice_fishers(table):
    counts = np.ravel(table)
    inside, flagged = np.repeat([True, True, False, False], counts), np.repeat([True, False, True, False], counts)
    exact = fisher_exact(table, alternative="greater").pvalue
    assert 0.999 <= chance_of(inside, flagged, np.arange(len(inside))) / (2 * exact) < 1.05


@pytest.mark.parametrize(("seed", "terms"), [(0, 1), (1, 2), (3, 2), (4, 1), (5, 0)])
def test_a_planted_cause_comes_first(seed, terms):
    assert is_right(seed, terms)


def test_the_airlines_updates_fail_where_the_cabin_changes(shared_data):
    folder = shared_data / "tau-airline"
    [row] = cx.audit(folder / "conversations.jsonl", folder / "contracts.yaml").patterns.to_dict("records")
    assert (row["tool"], row["condition"]) == ("update_reservation_flights", "cabin differs from the row before")
    assert (row["rate_inside"], row["rate_outside"]) == (1, 0)


def test_workbench_shows_which_models_repeat_writes(shared_data):
    folder = shared_data / "workbench"
    patterns = cx.audit(folder / "logs.jsonl.gz", folder / "contracts.yaml").patterns
    by_tool = patterns.groupby("tool")["condition"].first()
    assert by_tool["email.send_email"] == "labels.model in (claude-2, mistral-8x7B, llama2-70b)"
    assert by_tool["customer_relationship_manager.add_customer"] == "labels.model = claude-2"


def test_a_column_of_the_row_before_that_no_contract_names_is_seen_if_it_is_a_category(tmp_path):
    rows = [{"id": f"N{n}", "tier": "abc"[n % 3], "pin": f"pin{n}", "saved": "no"} for n in range(60)]
    (tmp_path / "before.json").write_text(json.dumps(rows))
    contracts = CONTRACTS | {"sources": {"notes": {"id": "id", "before": str(tmp_path / "before.json")}}}
    calls = [Call(tool="save_note", arguments={"id": row["id"]}, answered=True, result="ok") for row in rows]
    after = [row if row["tier"] == "b" else row | {"saved": "yes"} for row in rows]
    result = cx.audit(
        [Run(id=f"r{n}", steps=[call]) for n, call in enumerate(calls)], contracts, sources={"notes": after}
    )
    assert list(result.patterns["condition"]) == ["before.tier = b"]
    assert not any(b"pin" in each for each in result.traces.documents())
