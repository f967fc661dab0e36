"""A source's `history`: an action is judged on the record as it then stood."""

import csv
import sqlite3
from contextlib import closing

import pytest

import consequa_x as cx
from tests.auditing.bench import DAY, MINUTE, SECOND, TIMED_OUT, call, run, stamp, verdicts

FINE = "satisfied none do_not_retry"
LOST = "violated high escalate RESPONSE_EFFECT_DIVERGENCE"
BY_ID = {"updates": "orders", "where": {"id": "$args.id"}}
TOOLS = {
    "ship": BY_ID | {"expect": {"carrier": "$args.carrier"}, "may_change": []},
    "ship_for": {"updates": "orders", "where": {"customer": "$args.customer"}, "expect": {"carrier": "$args.carrier"}},
    "hold": BY_ID | {"expect": {"carrier": "held"}, "stays": "1h"},
    "credit": BY_ID | {"adds": {"total": "$args.amount"}},
    "order": {
        "creates": "orders",
        "where": {"customer": "$args.customer"},
        "expect": {"total": "$args.total"},
        "link": {"id": "$result.id"},
        "undone_when": {"carrier": "void"},
    },
}
COLUMNS = ("id", "customer", "carrier", "total", "note")
OLD = (-9 * DAY, "web", {})


@pytest.fixture(params=["table", "file"])
def audit(request, tmp_path):
    def audit_versions(calls, *edits, now=None, **source):
        """`edits` are the time, the writer and the new values of each version of the order O1."""
        row, versions = dict(zip(COLUMNS, ("O1", "C1", "post", 100, ""), strict=True)), []
        for number, (at, actor, values) in enumerate(edits):
            row = row | values
            versions.append((number, *row.values(), stamp(at), actor))
        names = ("id", "order_id", *COLUMNS[1:], "changed_at", "changed_by")
        with (tmp_path / "versions.csv").open("w") as file:
            csv.writer(file).writerows([names, *reversed(versions)])
        with closing(sqlite3.connect(tmp_path / "shop.db")) as database, database:
            database.execute(f"CREATE TABLE orders ({', '.join(COLUMNS)})")
            database.execute(f"CREATE TABLE versions ({', '.join(names)})")
            database.executemany("INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", versions)
            if now != "gone":
                database.execute("INSERT INTO orders VALUES (?, ?, ?, ?, ?)", list((row | (now or {})).values()))
        place = {"table": "versions"} if request.param == "table" else {"file": str(tmp_path / "versions.csv")}
        history = place | {"id": "order_id", "at": "changed_at", "actor": "changed_by"}
        orders = {"sql": f"sqlite:///{tmp_path / 'shop.db'}", "table": "orders", "id": "id", "timezone": "UTC"}
        sources = {"orders": orders | {"history": history, "own_actors": ["agent"]} | source}
        contracts = {"version": 1, "defaults": {"within": "30s"}, "sources": sources, "tools": TOOLS}
        result = cx.audit([run(each, id=f"r{n}") for n, each in enumerate(calls)], contracts)
        assert [each.state for trace in result.traces for each in cx.explain(trace).actions] == list(
            result.actions.state
        )
        return result

    return audit_versions


def ship(carrier="express", answer=None, at=0):
    return call("ship", {"id": "O1", "carrier": carrier}, answer, at)


def agent(at, **values):
    return at + 200, "agent", values


def staff(at, **values):
    return at, "staff", values


@pytest.mark.parametrize(
    ("answer", "edits", "verdict"),
    [
        (None, [agent(0, carrier="express"), staff(2 * DAY, carrier="pickup", note="x")], FINE),
        (None, [agent(0, carrier="express"), staff(10 * SECOND, carrier="pickup")], FINE),
        (None, [agent(-400, carrier="express"), staff(10 * SECOND, note="x")], FINE),
        (None, [staff(2 * DAY, carrier="express")], LOST),
        (None, [staff(2 * DAY, carrier="pickup")], LOST),
        (None, [agent(0, carrier="slow")], LOST),
        (None, [staff(10 * SECOND, carrier="express")], "satisfied medium do_not_retry EXTERNAL_ACTOR_EFFECT"),
        (None, [agent(0, carrier="express", note="wiped")], "satisfied high do_not_retry UNASKED_CHANGE"),
        (TIMED_OUT, [], "violated none retry_permitted"),
        (TIMED_OUT, [staff(2 * DAY, carrier="pickup")], "violated none escalate"),
        (TIMED_OUT, [agent(5 * MINUTE, carrier="express")], "violated none escalate"),
    ],
)
def test_later_edits_neither_spoil_nor_mend_an_update(audit, answer, edits, verdict):
    assert verdicts(audit([ship(answer=answer)], OLD, *edits)) == [verdict]


def test_a_later_call_does_not_excuse_a_write_that_never_landed(audit):
    result = audit([ship(), ship("pickup", at=10 * SECOND)], OLD, agent(10 * SECOND, carrier="pickup"))
    assert verdicts(result) == [LOST, FINE]


def test_a_record_that_was_moved_or_deleted_since_is_still_found(audit):
    calls = [call("ship_for", {"customer": "C1", "carrier": "express"}, at=0)]
    result = audit(calls, OLD, agent(0, carrier="express"), staff(DAY, customer="C2"), now="gone")
    assert verdicts(result) == [FINE]
    assert list(result.unexplained.change) == ["deleted"]


@pytest.mark.parametrize(("edited_at", "state"), [(10 * MINUTE, "violated"), (DAY, "satisfied")])
def test_stays_is_held_against_every_version_through_the_horizon(audit, edited_at, state):
    edits = agent(0, carrier="held"), staff(edited_at, carrier="post"), staff(edited_at + MINUTE, carrier="held")
    assert list(audit([call("hold", {"id": "O1"}, at=0)], OLD, *edits).actions.state) == [state]


def test_a_history_that_does_not_end_in_the_record_is_not_believed(audit):
    assert verdicts(audit([ship()], OLD, now={"carrier": "express"})) == [FINE]


@pytest.mark.parametrize(
    ("edits", "verdict"),
    [
        ([agent(0), staff(DAY, total=5, customer="C2")], FINE),
        ([agent(0, total=5), staff(DAY, total=100)], "violated high escalate PARTIAL_EFFECT"),
        ([agent(0), staff(DAY, carrier="void")], "satisfied medium do_not_retry UNDONE_LATER"),
    ],
)
def test_a_new_record_is_judged_as_it_was_made(audit, edits, verdict):
    assert verdicts(audit([call("order", {"customer": "C1", "total": 100}, {"id": "O1"}, at=0)], *edits)) == [verdict]


def credit(at, amount=30, answer=None):
    return call("credit", {"id": "O1", "amount": amount}, answer, at)


def test_each_call_has_its_own_step_though_the_total_is_right(audit):
    calls = [credit(0), credit(10 * MINUTE), credit(20 * MINUTE), credit(30 * MINUTE, 7, TIMED_OUT)]
    edits = (
        agent(0, total=130),
        staff(5 * SECOND, total=1),
        agent(10 * MINUTE, total=31),
        agent(10 * MINUTE + 99, total=61),
    )
    assert verdicts(audit(calls, OLD, *edits)) == [
        FINE,
        "violated high escalate DUPLICATE_EFFECT",
        LOST,
        "violated none retry_permitted",
    ]


def test_two_equal_calls_at_once_with_one_step_are_both_unknown(audit):
    assert list(audit([credit(0), credit(100)], OLD, agent(0, total=130)).actions.state) == ["unknown"] * 2


def test_a_step_that_came_late_bars_a_retry(audit):
    assert verdicts(audit([credit(0, answer=TIMED_OUT)], OLD, agent(5 * MINUTE, total=130))) == [
        "violated none escalate"
    ]


def test_a_version_by_the_agent_with_no_call_is_listed(audit):
    calls = [call("ship", {"id": "O2", "carrier": "x"}, "Error: no such order", at) for at in (0, MINUTE)]
    result = audit(calls, OLD, agent(SECOND, note="wiped"), only_writer=True)
    assert result.unexplained[["record_id", "change", "fields", "severity"]].to_numpy().tolist() == [
        ["O1", "changed", "note", "high"]
    ]
