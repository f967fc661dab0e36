"""What a state remembers from one audit to the next."""

import csv
import json
import sqlite3

import pytest

import consequa_x as cx
from consequa_x.logs import Call, Message, Run
from consequa_x.standing import Findings, choosing
from research.standing.month import Month
from research.standing.shop import DAY, HOUR, SECOND

TIMEOUT = "Error: the request timed out"


def brief(shop, *options):
    return [(each["trace_id"], each["cause"], each["status"]) for each in shop.findings("--status", "all", *options)]


def verdicts(shop):
    return cx.load(shop.state).actions.sort_values("started_at")[["trace_id", "state", "severity"]].to_numpy().tolist()


def busy_days(shop):
    """After these, earlier healthy runs are judged only if something bears on them."""
    for day in range(2):
        names = [f"busy-{shop.now_ms}-{number}" for number in range(3)]
        shop.log(f"busy-{day}.jsonl", *(call(name, name) for name in names for call in (shop.refund, shop.close)))
        assert shop.audit(after_ms=DAY).status == 0


def rewrite(shop, old, new):
    text = shop.contracts.read_text()
    assert old in text
    shop.contracts.write_text(text.replace(old, new, 1))


def test_days_of_hourly_audits_find_and_announce_each_planted_fault_once(shop):
    tally = Month(shop, seed=1).play(hours=16)
    assert tally["planted"] > 10 and tally["fixed by staff"] > 2
    faults = "missed or mistaken", "other findings", "other flagged actions", "not announced once", "errors"
    assert [tally[each] for each in faults] == [0] * len(faults)


def test_a_finding_fails_the_job_until_it_is_dealt_with(any_shop):
    shop = any_shop
    shop.log("a.jsonl", shop.refund("good", "A1"), shop.refund("lost", "A2", ()))
    assert shop.audit("--fail-on", "high", "--only-new").status == 1
    assert shop.audit("--fail-on", "high", "--only-new").status == 0
    assert shop.audit("--fail-on", "high").out.endswith("Failed: 1 open finding of severity high or worse.\n")
    [finding] = shop.findings()
    assert finding.keys() >= {"uid", "trace_id", "tool", "cause", "severity", "status", "first_seen"}
    assert finding["uid"] in list(cx.load(shop.state).actions["uid"])

    for verb, status, exit_status in ("accept", "accepted", 0), ("reopen", "open", 1), ("resolve", "resolved", 0):
        done = shop.run("findings", verb, finding["uid"].upper(), "--state", shop.state, "--note", verb, "--by", "ops")
        assert done.out == f"1 finding is now {status}.\n"
        assert shop.audit("--fail-on", "high").status == exit_status
    [finding] = shop.findings("--status", "resolved")
    assert [(each["by"], each["note"]) for each in finding["history"]] == [
        ("ops", verb) for verb in ("accept", "reopen", "resolve")
    ]
    assert cx.load(shop.state).findings[["status", "by"]].to_numpy().tolist() == [["resolved", "ops"]]


def test_one_unknown_uid_changes_nothing(shop):
    shop.log("a.jsonl", shop.refund("lost", "A2", ()))
    shop.audit()
    done = shop.run("findings", "accept", shop.findings()[0]["uid"], "f00", "--state", shop.state)
    assert (done.status, "no finding 'f00'" in done.err, len(shop.findings())) == (2, True, 1)


def test_a_night_with_no_logs_is_quiet(any_shop):
    assert any_shop.audit("--fail-on", "high").status == 0
    assert any_shop.audit("--fail-on", "unknown").out.endswith("Failed: there has been nothing to check.\n")
    assert (any_shop.findings(), cx.load(any_shop.state).size) == ([], 0)


def test_an_action_that_waits_is_judged_later_without_its_log(shop):
    shop.log("a.jsonl", shop.refund("lands", "A1", (), key="k-lands"), shop.refund("lost", "A2", ()))
    assert "waiting:  2 actions" in shop.audit("--fail-on", "unknown", after_ms=SECOND).out
    assert brief(shop, "--severity", "unknown") == []
    (shop.logs / "a.jsonl").unlink()
    shop.pay("A1", key="k-lands")
    assert shop.audit("--fail-on", "high").status == 1
    assert verdicts(shop) == [["lands", "satisfied", "none"], ["lost", "violated", "high"]]


def test_a_second_record_that_comes_hours_after_a_timeout_is_a_duplicate(shop):
    shop.log("a.jsonl", shop.refund("slow", "A1", (), TIMEOUT, key="k-1"), shop.refund("slow", "A1", key="k-2"))
    shop.log("a.jsonl", *(shop.refund(name, name) for name in ("B1", "B2", "B3")))
    assert shop.audit("--fail-on", "medium").status == 0
    shop.now_ms += 5 * HOUR
    shop.pay("A1", key="k-1")
    shop.audit()
    assert brief(shop) == [("slow", "DUPLICATE_EFFECT", "open")]


def test_a_repeat_across_nights_is_found_also_where_the_source_names_no_writer(any_shop):
    shop = any_shop
    rewrite(shop, "    actor: created_by\n    own_actors: [svc_billing]\n", "")
    shop.log("monday.jsonl", shop.refund("monday", "A1"))
    busy_days(shop)
    (shop.logs / "monday.jsonl").unlink()
    shop.log("thursday.jsonl", shop.refund("thursday", "A1"))
    shop.audit()
    assert brief(shop) == [("thursday", "REPEATED_EFFECT", "open")]


def test_a_late_log_makes_a_repeat_of_an_action_that_was_healthy(shop):
    rewrite(shop, "    actor: created_by\n    own_actors: [svc_billing]\n", "")
    first, shop.now_ms = shop.refund("first", "A1"), shop.now_ms + HOUR
    shop.log("a.jsonl", shop.refund("second", "A1"))
    busy_days(shop)
    assert brief(shop) == []
    shop.log("late.jsonl", first)
    shop.audit()
    assert brief(shop) == [("second", "REPEATED_EFFECT", "open")]


def test_a_fault_stays_when_its_row_is_touched(shop):
    shop.log("a.jsonl", shop.close("lost", "T1", works=False))
    shop.audit()
    shop.set_ticket("T1", "pending")
    for _ in range(2):
        assert shop.audit("--fail-on", "high").status == 1
    assert verdicts(shop) == [["lost", "violated", "high"]]
    alone = shop.run("audit", shop.logs, "--contracts", shop.contracts, "--fail-on", "high")
    assert alone.status == 0, "One audit can no longer tell."


def test_a_healthy_action_stays_so_when_staff_or_the_agent_go_on_with_its_row(shop):
    shop.log("a.jsonl", shop.close("talk", "T1"))
    shop.audit()
    shop.set_ticket("T1", "open")
    shop.audit()
    shop.log("b.jsonl", shop.close("talk", "T2"))
    shop.audit()
    assert verdicts(shop) == [["talk", "satisfied", "none"]] * 2
    assert brief(shop, "--severity", "unknown") == []
    cx.load(shop.state).save(shop.folder / "saved")
    assert shop.run("validate", shop.folder / "saved").status == 0


@pytest.mark.parametrize(
    ("paid", "mend", "by"),
    [
        ((), lambda shop: shop.pay("A1", by="back_office"), "back_office"),
        ((), lambda shop: shop.log("b.jsonl", shop.refund("redo", "A1")), "svc_billing"),
        ((50, 50), lambda shop: shop.sql("UPDATE refunds SET voided_at = ? WHERE id = 2", shop.stamp()), None),
        ((50, 50), lambda shop: shop.sql("DELETE FROM refunds WHERE id = 1"), None),
        ((25,), lambda shop: shop.sql("UPDATE refunds SET amount = 50"), None),
    ],
)
def test_a_finding_is_fixed_once_the_source_has_come_right(shop, paid, mend, by):
    shop.log("a.jsonl", shop.refund("faulty", "A1", paid))
    shop.audit(after_ms=3 * DAY)
    mend(shop)
    assert "1 fixed" in shop.audit().out
    assert shop.audit("--fail-on", "medium").status == 0
    assert [(each["status"], each["by"]) for each in shop.findings("--status", "all")] == [("fixed", by)]


@pytest.mark.parametrize(
    ("paid", "change"),
    [
        ((), lambda shop: shop.pay("A1", 49, by="back_office")),
        ((), lambda shop: [shop.pay("A1", by="back_office") for _ in range(2)]),
        ((50, 50), lambda shop: shop.sql("DELETE FROM refunds")),
        ((50, 50, 50), lambda shop: shop.sql("DELETE FROM refunds WHERE id = 1")),
        ((25,), lambda shop: shop.pay("A1", by="back_office")),
    ],
)
def test_a_change_that_leaves_the_source_wrong_fixes_nothing(shop, paid, change):
    shop.log("a.jsonl", shop.refund("faulty", "A1", paid))
    shop.audit(after_ms=3 * DAY)
    change(shop)
    assert [shop.audit("--fail-on", "high").status for _ in range(2)] == [1, 1]


def test_an_older_read_fixes_nothing(shop):
    shop.log("a.jsonl", shop.refund("twice", "A1"))
    shop.now_ms += DAY
    older = shop.stamp()
    shop.now_ms += HOUR
    shop.pay("A1", key="key-000001")
    assert shop.audit("--fail-on", "high").status == 1
    shop.sql("DELETE FROM refunds WHERE id = 2")
    rewrite(shop, "    table: refunds\n", f"    table: refunds\n    as_of: '{older}Z'\n")
    assert [shop.audit("--fail-on", "high").status for _ in range(2)] == [1, 1]


def test_another_refund_on_the_order_does_not_reopen_an_accepted_duplicate(shop):
    shop.log("a.jsonl", shop.refund("twice", "A1", (50, 50)))
    shop.audit()
    Findings(shop.state).accept(shop.findings()[0]["uid"])
    shop.pay("A1", 7, by="back_office")
    assert shop.audit("--fail-on", "medium").status == 0


def test_a_repeat_is_fixed_by_voiding_either_record(shop):
    for order, record in ("A1", 1), ("A2", 4):
        for run in "first", "again":
            shop.log("a.jsonl", shop.refund(f"{run}-{order}", order))
            shop.audit()
        shop.sql("UPDATE refunds SET voided_at = ? WHERE id = ?", shop.stamp(), record)
        shop.audit()
    assert brief(shop) == [(f"again-{order}", "REPEATED_EFFECT", "fixed") for order in ("A1", "A2")]


def test_a_history_names_who_fixed_it(shop):
    shop.sql("CREATE TABLE versions (ticket, status, resolution, at, editor)")
    rewrite(
        shop,
        "    table: tickets\n",
        "    table: tickets\n    history: {table: versions, id: ticket, at: at, actor: editor}\n",
    )
    shop.sql("INSERT INTO versions VALUES ('T1', 'open', NULL, ?, 'import')", shop.stamp(-DAY))
    shop.log("a.jsonl", shop.close("lost", "T1", works=False))
    assert shop.audit("--fail-on", "high").status == 1
    shop.set_ticket("T1", "closed", "answered")
    shop.sql("INSERT INTO versions VALUES ('T1', 'closed', 'answered', ?, 'desk')", shop.stamp(100))
    shop.audit()
    assert [(each["status"], each["by"]) for each in shop.findings("--status", "all")] == [("fixed", "desk")]


def test_an_accepted_finding_opens_again_when_it_gets_worse(shop, channel):
    shop.log("a.jsonl", shop.refund("slow", "A1", (50,), TIMEOUT, key="k-1"))
    shop.audit("--webhook", channel.url, after_ms=2 * DAY)
    [finding] = Findings(shop.state).accept(shop.findings()[0]["uid"])
    assert finding.severity == "medium"
    shop.pay("A1", key="k-1")
    done = shop.audit("--webhook", channel.url, "--fail-on", "high", "--only-new")
    assert (done.status, "WORSE HIGH" in done.out, channel.times(finding.uid)) == (1, True, 2)


def test_leave_to_retry_is_withdrawn_when_the_source_changes(shop):
    shop.log("a.jsonl", shop.refund("slow", "A1", (), TIMEOUT, key="key-of-slow"))
    shop.audit()
    assert list(cx.load(shop.state).actions["advice"]) == ["retry_permitted"]
    shop.pay("A1", by="back_office")
    shop.audit()
    assert list(cx.load(shop.state).actions["advice"]) == ["escalate"]


def test_many_open_findings_do_not_put_the_source_in_doubt(shop):
    shop.log("a.jsonl", shop.refund("good", "A0"), *(shop.refund(f"lost-{n}", f"B{n}", ()) for n in range(6)))
    shop.audit()
    shop.log("b.jsonl", shop.refund("lost-6", "B6", ()))
    assert "None of the" not in shop.audit().out
    assert [each["severity"] for each in shop.findings()] == ["high"] * 7


def test_actions_in_doubt_fail_the_job_until_the_source_is_whole(shop):
    shop.log("a.jsonl", *(shop.refund(f"run-{n}", f"B{n}") for n in range(5)))
    shop.sql("UPDATE refunds SET order_id = 'x' || id, idempotency_key = NULL, created_by = 'x', amount = 1")
    assert shop.audit("--fail-on", "high").status == 1
    assert [each["in_doubt"] for each in shop.findings()] == [True] * 5
    shop.sql("UPDATE refunds SET order_id = 'B' || (id - 1), created_by = 'svc_billing', amount = 50")
    assert shop.audit("--fail-on", "unknown").status == 0


def test_a_row_that_is_spelt_otherwise_is_still_seen_weeks_later(shop):
    span = shop.refund("respelt", "ORD-7", ())
    shop.pay("ord 7")
    shop.log("a.jsonl", span, shop.refund("lost", "B1", ()))
    for _ in range(4):
        busy_days(shop)
    assert {each["trace_id"]: each["severity"] for each in shop.findings("--severity", "unknown") if each["tool"]} == {
        "respelt": "unknown",
        "lost": "high",
    }


def test_a_backlog_is_read_again_in_turns(shop, monkeypatch):
    monkeypatch.setitem(choosing.MOST_FINDINGS_REREAD, "open", 2)
    shop.log("a.jsonl", *(shop.refund(f"lost-{n}", f"B{n}", ()) for n in range(4)))
    shop.audit()
    shop.pay("B0", by="back_office")
    assert [(shop.audit(), len(shop.findings()))[1] for _ in range(2)] == [4, 3]


def test_changed_contracts_are_noticed_and_judge_their_tools_again(shop):
    rewrite(shop, "status: succeeded", "status: done")
    shop.log("a.jsonl", shop.refund("refund", "A1"), shop.close("ticket", "T1"))
    assert shop.audit("--fail-on", "high").status == 1
    (shop.logs / "a.jsonl").unlink()
    rewrite(shop, "status: done", "status: succeeded")
    rewrite(shop, "sqlite:///shop.db", "sqlite:///./shop.db")
    done = shop.audit("--fail-on", "high")
    assert (done.status, "The contracts of issue_refund changed: 1 run judged again." in done.out) == (0, True)
    assert [(each["status"], each["by"]) for each in shop.findings("--status", "all")] == [("resolved", "audit")]
    assert "contracts of" not in shop.audit().out
    rewrite(shop, "status: succeeded", "status: done")
    assert shop.audit("--fail-on", "high", "--only-new").status == 1


def test_a_new_contract_is_applied_to_calls_whose_logs_are_gone(shop):
    rewrite(shop, "  close_ticket:", "  shut:")
    shop.log("a.jsonl", shop.close("lost", "T1", works=False), shop.refund("good", "A1"))
    assert "may write: close_ticket" in shop.audit().out
    (shop.logs / "a.jsonl").unlink()
    rewrite(shop, "  shut:", "  close_ticket:")
    shop.audit()
    assert brief(shop) == [("lost", "RESPONSE_EFFECT_DIVERGENCE", "open")]


def test_a_record_is_unexplained_only_until_its_log_comes(any_shop):
    shop = any_shop
    rewrite(shop, "    table: refunds\n", "    table: refunds\n    only_writer: true\n")
    shop.log("a.jsonl", shop.refund("first", "A1"))
    late = shop.refund("late", "A2")
    shop.pay("A3")
    shop.now_ms += HOUR
    busy_days(shop)
    assert {each["records"]: each["cause"] for each in shop.findings()} == dict.fromkeys("23", "UNASKED_CHANGE")
    shop.log("late.jsonl", late)
    assert shop.audit("--fail-on", "high", "--only-new").status == 0
    assert [each["records"] for each in shop.findings()] == list(cx.load(shop.state).unexplained["record_id"]) == ["3"]


def test_an_unasked_change_stays_when_the_agent_later_writes_to_the_record(shop):
    rewrite(shop, "    table: tickets\n", "    table: tickets\n    only_writer: true\n")
    shop.log("a.jsonl", shop.close("first", "T1"))
    shop.set_ticket("T9", "deleted by mistake")
    shop.now_ms += 60 * SECOND
    shop.log("a.jsonl", shop.close("second", "T2"))
    shop.audit(after_ms=60 * SECOND)
    shop.log("b.jsonl", shop.close("third", "T9"))
    shop.audit()
    assert brief(shop) == [(None, "UNASKED_CHANGE", "open")]


def test_each_nights_before_does_not_replace_the_first(tmp_path):
    source = {"file": "now.csv", "before": "before.csv", "as_of": "after_runs", "id": "id", "only_writer": True}
    tool = {"updates": "accounts", "where": {"id": "$args.id"}, "adds": {"balance": "$args.amount"}}
    contracts = cx.load_contracts({"version": 1, "sources": {"accounts": source}, "tools": {"top_up": tool}}, tmp_path)
    for night, (before, now) in enumerate([(0, 10), (10, 20), (20, 30)]):
        for name, balance in ("before.csv", before), ("now.csv", now):
            with (tmp_path / name).open("w", newline="") as file:
                csv.writer(file).writerows([["id", "balance"], ["acc", balance]])
        call = {"id": "c1", "function": {"name": "top_up", "arguments": json.dumps({"id": "acc", "amount": 10})}}
        messages = [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": "ok"},
        ]
        result = cx.audit([{"id": f"night-{night}", "messages": messages}], contracts, state=tmp_path / "state.db")
        assert any("first `before`" in each for each in result.notes.cautions) == (night > 0)
    assert list(cx.load(tmp_path / "state.db").actions["state"]) == ["satisfied"] * 3


def test_pruning_removes_old_healthy_runs_and_nothing_else(any_shop):
    shop = any_shop
    rewrite(shop, "    table: refunds\n", "    table: refunds\n    only_writer: true\n")
    shop.log("a.jsonl", shop.refund("old", "A1"), shop.refund("lost", "A2", ()), shop.refund("first", "A3"))
    shop.now_ms += HOUR
    shop.log("a.jsonl", shop.refund("again", "A3"))
    busy_days(shop)
    before = shop.findings()
    assert (
        shop.run("findings", "prune", "--state", shop.state, "--older-than", "30d").out == "Removed 0 healthy runs.\n"
    )
    assert shop.run("findings", "prune", "--state", shop.state, "--older-than", "1h").out == "Removed 4 healthy runs.\n"
    rewrite(shop, "within: 30s", "within: 31s")  # The whole past is searched again.
    assert shop.audit("--fail-on", "medium", "--only-new").status == 0
    assert (shop.findings(), len(before)) == (before, 2)
    assert {each[0] for each in verdicts(shop) if not each[0].startswith("busy")} == {"lost", "first", "again"}
    if shop.state.endswith(".db"):
        assert sqlite3.connect(shop.state).execute("SELECT count(*) FROM consequa_bundles").fetchone() == (6,)


def with_accounts(shop, source, contract):
    """Gives a call that adds 10 to a column of an account."""
    shop.sql("CREATE TABLE accounts (id, balance, points)")
    shop.sql("CREATE TABLE steps (id, balance, at)")
    for name in "ABCDE":
        shop.sql("INSERT INTO accounts VALUES (?, 0, 0)", name)
        shop.sql("INSERT INTO steps VALUES (?, 0, ?)", name, shop.stamp(-DAY))
    (shop.folder / "before.csv").write_text("id,balance,points\n" + "".join(f"{name},0,0\n" for name in "ABCDE"))
    source |= {"sql": "sqlite:///shop.db", "table": "accounts", "id": "id", "timezone": "UTC", "only_writer": True}
    contract |= {"updates": "accounts", "where": {"id": "$args.id"}, "within": "30s"}
    shop.contracts.write_text(json.dumps({"version": 1, "sources": {"accounts": source}, "tools": {"top": contract}}))

    def top(name, column="balance"):
        shop.sql(f"UPDATE accounts SET {column} = {column} + 10 WHERE id = ?", name)
        shop.sql("INSERT INTO steps SELECT id, balance, ? FROM accounts WHERE id = ?", shop.stamp(100), name)
        return shop.span(f"{name}-{shop.now_ms}", "top", {"id": name, "column": column, "amount": 10}, "Done")

    return top


def test_each_step_of_a_history_stays_its_own_when_old_runs_are_judged_again(shop):
    top = with_accounts(shop, {"history": {"table": "steps", "at": "at"}}, {"adds": {"balance": "$args.amount"}})
    for _ in range(5):
        shop.log("a.jsonl", top("A"))
        assert shop.audit("--fail-on", "unknown", after_ms=DAY).status == 0
    assert list(cx.load(shop.state).actions["state"]) == ["satisfied"] * 5


@pytest.mark.parametrize(
    ("contract", "column"),
    [
        ({"adds": {"balance": "$args.amount"}}, "balance"),
        ({"expect": {"$args.column": "$args.amount"}, "may_change": []}, "points"),
    ],
)
def test_pruning_keeps_the_calls_that_lead_from_before_to_now(shop, contract, column):
    top = with_accounts(shop, {"before": "before.csv"}, contract)
    shop.log("a.jsonl", *map(top, "ABCDE"))
    shop.audit(after_ms=DAY)
    shop.run("findings", "prune", "--state", shop.state, "--older-than", "1h")
    shop.log("a.jsonl", top("A", column))
    assert shop.audit("--fail-on", "unknown").status == 0


@pytest.mark.parametrize("source", [{"before": "before.csv"}, {"history": {"table": "steps", "at": "at"}}])
def test_a_change_of_just_now_waits_for_its_log(shop, source):
    top = with_accounts(shop, source, {"adds": {"balance": "$args.amount"}})
    shop.log("a.jsonl", top("A"))
    late, _ = top("B"), top("C")
    assert shop.audit("--fail-on", "high", after_ms=60 * SECOND).status == 0
    shop.log("a.jsonl", late)
    shop.audit()
    assert [(each["records"], each["status"]) for each in shop.findings("--status", "all")] == [("C", "open")]
    rewrite(shop, '"only_writer": true', '"only_writer": false')
    assert shop.audit("--fail-on", "high").status == 0


def test_a_wrong_record_stays_the_actions_when_its_editor_becomes_its_writer(shop):
    shop.sql("ALTER TABLE refunds ADD COLUMN written_by DEFAULT 'svc_billing'")
    rewrite(shop, "actor: created_by", "actor: written_by")
    shop.log("a.jsonl", shop.refund("wrong", "A1", (55,)))
    shop.audit()
    shop.sql("UPDATE refunds SET written_by = 'desk'")
    for _ in range(2):
        shop.audit()
        assert brief(shop) == [("wrong", "PARAMETER_MISMATCH", "open")]


@pytest.mark.parametrize(("writer", "status"), [("svc_billing", 0), ("nobody", 1)])
def test_a_stricter_contract_is_held_against_an_edited_row_as_it_was_seen(shop, writer, status):
    shop.log("a.jsonl", shop.refund("good", "A1"))
    shop.audit()
    shop.sql("UPDATE refunds SET amount = 1")
    rewrite(shop, "status: succeeded", f"status: succeeded, created_by: {writer}")
    assert [shop.audit("--fail-on", "high").status for _ in range(2)] == [status] * 2


def test_python_is_given_the_new_findings_once(shop):
    shop.log("a.jsonl", shop.refund("good", "A1"), shop.refund("lost", "A2", ()))
    result = cx.audit(shop.logs, shop.contracts, state=shop.state)
    assert ([each.trace_id for each in result.new_findings], result.size) == (["lost"], 2)
    assert cx.audit(shop.logs, shop.contracts, state=shop.state).new_findings == []


def test_logs_rows_and_a_claim_reader_may_all_come_from_python(tmp_path):
    tool = {"creates": "refunds", "where": {"order": "$args.order"}}
    contracts = cx.load_contracts({"version": 1, "sources": {"refunds": {"id": "id"}}, "tools": {"refund": tool}})
    rows, state = [], tmp_path / "state.db"
    steps = [Call(tool="refund", arguments={"order": "A1"}, answered=True), Message(role="agent", text="Erledigt.")]
    for _ in range(2):
        stand_in = contracts.with_sources({"refunds": lambda: [{"id": 0, "order": "A0"}, *rows]})
        result = cx.audit(
            Run(id="talk", steps=steps), stand_in, state=state, claim_reader=lambda asked: ["success"] * len(asked)
        )
        assert (result.size, list(result.actions["claim"])) == (1, ["success"])
        rows.append({"id": 1, "order": "A1"})
    assert list(result.findings["status"]) == ["fixed"]
