"""`adds` and `subtracts`: what a balance says of each call."""

import random

import pytest

from tests.auditing.bench import DAY, MINUTE, SECOND, T0, TIMED_OUT, audit_export, call, run, verdicts

DEPOSIT = {"updates": "items", "where": {"id": "$args.id"}, "adds": {"balance": "$args.amount"}, "within": "30s"}
TRANSFER = {
    "all_of": [
        {"updates": "items", "where": {"id": "$args.from"}, "subtracts": {"balance": "$args.amount"}},
        {"updates": "items", "where": {"id": "$args.to"}, "adds": {"balance": "$args.amount"}},
    ],
    "within": "30s",
}
ANSWERS = {"ok": None, "timeout": TIMED_OUT, "refused": "Error: limit reached"}

FINE = "satisfied none do_not_retry"
LOST = "violated high escalate RESPONSE_EFFECT_DIVERGENCE"
TWICE = "violated high escalate DUPLICATE_EFFECT"
UNKNOWN = "unknown unknown escalate UNKNOWN_OUTCOME"
LANDED = "satisfied medium do_not_retry ACKNOWLEDGEMENT_EFFECT_DIVERGENCE"
RETRY = "violated none retry_permitted"


def deposits(folder, actions, change, only_writer=True):
    """Each action is an amount followed by the answers to its attempts, and has a run of its own."""
    runs = [
        run(
            *(
                call("deposit", {"id": "A", "amount": amount}, ANSWERS[each], n * MINUTE + i * SECOND)
                for i, each in enumerate(answers)
            ),
            id=f"r{n}",
        )
        for n, (amount, *answers) in enumerate(actions)
    ]
    after = [{"id": "A", "balance": round(100.1 + change, 2), "at": T0 + DAY}]
    source = {"only_writer": only_writer, "updated_at": "at", "time_unit": "ms"}
    return audit_export(
        folder, runs, {"deposit": DEPOSIT}, after, [{"id": "A", "balance": "100.10", "at": T0 - DAY}], source
    )


@pytest.mark.parametrize(
    ("actions", "change", "expected"),
    [
        ([(0.1, "ok"), ("0.20", "ok"), (-5, "ok")], -4.7, [FINE, FINE, FINE]),
        ([(40, "ok")], 0, [LOST]),
        ([(40, "ok")], 120, [TWICE]),
        ([(40, "ok")], 4, ["violated high escalate PARAMETER_MISMATCH"]),
        ([(11, "ok"), (26, "ok"), (70, "ok")], 81, [FINE, LOST, FINE]),
        ([(10, "ok"), (20, "ok"), (30, "ok")], 30, [UNKNOWN] * 3),
        ([(20, "ok"), (20, "ok")], 20, [UNKNOWN] * 2),
        ([(20, "timeout", "ok"), (20, "ok")], 60, [TWICE, FINE]),
        ([(20, "timeout", "ok"), (7, "ok")], 27, [FINE, FINE]),
        ([(20, "timeout"), (7, "ok")], 27, [LANDED, FINE]),
        ([(20, "timeout"), (7, "ok")], 7, [RETRY, FINE]),
        ([(20, "timeout"), (20, "ok")], 20, [UNKNOWN, UNKNOWN]),
        ([(20, "timeout"), (20, "timeout")], 20, [UNKNOWN, UNKNOWN]),
        ([(20, "refused"), (7, "ok")], 7, [RETRY, FINE]),
        ([(20, "refused"), (7, "ok")], 27, [LANDED, FINE]),
        ([("[REDACTED]", "ok"), (7, "ok")], 27, [UNKNOWN, UNKNOWN]),
    ],
)
def test_a_difference_flags_only_what_it_singles_out(tmp_path, actions, change, expected):
    assert verdicts(deposits(tmp_path, actions, change)) == expected


@pytest.mark.parametrize(
    ("actions", "change", "expected"),
    [([(40, "ok")], 40, [FINE]), ([(40, "ok")], 0, [UNKNOWN]), ([(40, "timeout")], 0, [UNKNOWN])],
)
def test_where_others_write_a_difference_is_only_unknown(tmp_path, actions, change, expected):
    assert verdicts(deposits(tmp_path, actions, change, only_writer=False)) == expected


def test_an_unknown_says_the_difference_and_its_row_is_only_listed(tmp_path):
    result = deposits(tmp_path, [(115, "ok"), (240, "ok")], 318)
    assert result.actions.why[0].startswith(
        "balance of A in items changed by +318, where successful calls asked for +355, a difference of -37."
    )
    assert list(result.unexplained.severity) == ["none"]


def test_a_balance_that_a_call_set_or_opened_is_reckoned_with_care(tmp_path):
    tools = {
        "deposit": DEPOSIT,
        "open": {"creates": "items", "where": {"id": "$args.id"}, "expect": {"balance": "$args.amount"}},
        "reset": {"updates": "items", "where": {"id": "$args.id"}, "expect": {"balance": 0}},
    }
    calls = [
        *(call("open", {"id": "B", "amount": 5}), call("deposit", {"id": "B", "amount": 7})),
        *(call("reset", {"id": "A"}), call("deposit", {"id": "A", "amount": 7})),
    ]
    after = [{"id": "A", "balance": 7}, {"id": "B", "balance": 12}]
    result = audit_export(tmp_path, [run(*calls)], tools, after, [{"id": "A", "balance": 90}], {"only_writer": True})
    assert not (result.actions.severity <= "medium").any()
    assert verdicts(result)[1] == FINE
    assert not result.notes.unasked


@pytest.mark.parametrize("seed", range(30))
def test_one_fault_among_transfers_is_never_laid_at_another_door(tmp_path, seed):
    rng = random.Random(seed)
    balances, runs, landed = dict.fromkeys("ABCD", 1000), [], []
    faulty = rng.randrange(8)
    for n in range(8):
        (sender, receiver), amount = rng.sample("ABCD", 2), rng.choice([10, 20, rng.randrange(1, 400)])
        answer = "ok" if n == faulty else rng.choice(["ok", "ok", "ok", "timeout", "refused"])
        times = 0 if n == faulty or answer == "refused" else 1 if answer == "ok" else rng.randrange(2)
        balances[sender] -= amount * times
        balances[receiver] += amount * times
        landed.append(times)
        runs.append(
            run(
                call("transfer", {"from": sender, "to": receiver, "amount": amount}, ANSWERS[answer], n * MINUTE),
                id=f"r{n}",
            )
        )
    after = [{"id": name, "balance": balance, "at": T0 + DAY} for name, balance in balances.items()]
    before = [each | {"balance": 1000} for each in after]
    source = {"only_writer": True, "updated_at": "at", "time_unit": "ms"}
    actions = audit_export(tmp_path, runs, {"transfer": TRANSFER}, after, before, source).actions
    for n, (each, times) in enumerate(zip(actions.itertuples(), landed, strict=True)):
        assert each.state in ("unknown", "satisfied" if times else "violated")
        assert each.severity != "high" or n == faulty
        assert each.advice != "retry_permitted" or not times
