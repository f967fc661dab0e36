"""Absence counts only where the read could see."""

import json

import pytest

from consequa_x.errors import ContractError
from tests.auditing.bench import MINUTE, UNLINKED_REFUND, audit_export, audit_refunds, call, refund, row, run, verdicts

FINE = "satisfied none do_not_retry"
LOST = "violated high escalate RESPONSE_EFFECT_DIVERGENCE"
UNKNOWN = "unknown unknown escalate UNKNOWN_OUTCOME"
CARDS = {
    "add": {"creates": "items", "where": {"id": "$args.card"}},
    "remove": {"deletes": "items", "where": {"id": "$args.card"}},
}


def adding(numbers):
    return [run(*(call("add", {"card": number}) for number in numbers))]


def cards(numbers):
    return [{"id": number} for number in numbers]


def test_four_calls_that_wrote_nothing_are_faults_and_five_put_the_source_in_doubt(tmp_path):
    assert verdicts(audit_export(tmp_path, adding(range(4)), CARDS, cards([9]), cards([9]))) == [LOST] * 4
    result = audit_export(tmp_path, adding(range(5)), CARDS, cards([9]), cards([9]))
    assert verdicts(result) == [UNKNOWN] * 5
    assert result.notes.cautions[0].startswith("None of the 5 successful calls of add finds its record in items.")


def test_an_export_in_which_the_last_calls_find_nothing_may_be_cut(tmp_path):
    result = audit_export(tmp_path, adding([2000, *range(998, 1005)]), CARDS, cards(range(1000)), cards(range(998)))
    assert verdicts(result) == [LOST, FINE, FINE, *[UNKNOWN] * 5]
    assert "the last 5 successful calls" in result.notes.cautions[0]
    assert "exactly 1,000 rows" in result.notes.cautions[0]


def test_a_live_database_is_not_cut(tmp_path):
    runs = [run(*(refund(order_id=f"A{n}", key=f"k{n}", at=n * MINUTE) for n in range(1, 8)))]
    assert verdicts(audit_refunds(tmp_path, runs, [row(at=MINUTE)])) == [FINE, *[LOST] * 6]


def test_ids_in_another_case_are_pointed_out_once(tmp_path):
    runs = [run(*(refund(order_id=f"a{n}", key=None) for n in range(6)))]
    result = audit_refunds(tmp_path, runs, [row(order_id=f"A{n}") for n in range(6)], UNLINKED_REFUND)
    assert verdicts(result) == [UNKNOWN] * 6
    [caution] = result.notes.cautions
    assert "the ids differ only in case" in caution


def test_a_source_in_doubt_permits_no_retry_and_fails_the_job(tmp_path, cli):
    steps = [("add", {"card": n}, "ok") for n in range(5)] + [("add", {"card": 7}, "Error: declined")]
    messages = [
        message
        for n, (tool, arguments, answer) in enumerate(steps)
        for message in (
            {"role": "assistant", "tool_calls": [{"id": f"c{n}", "function": {"name": tool, "arguments": arguments}}]},
            {"role": "tool", "tool_call_id": f"c{n}", "content": answer},
        )
    ]
    (tmp_path / "log.json").write_text(json.dumps({"messages": messages}))
    assert verdicts(audit_export(tmp_path, tmp_path / "log.json", CARDS, [], []))[-1] == "violated none escalate"
    source = {"file": "after.jsonl", "before": "before.jsonl", "as_of": "after_runs", "id": "id"}
    (tmp_path / "contracts.json").write_text(json.dumps({"version": 1, "sources": {"items": source}, "tools": CARDS}))
    done = cli("audit", tmp_path / "log.json", "--contracts", tmp_path / "contracts.json", "--fail-on", "high")
    assert (done.status, "5 successful actions found no record" in done.out) == (1, True)


def test_a_refused_deletion_is_not_satisfied_by_absence(tmp_path):
    runs = [run(call("remove", {"card": 1}, "Error: permission denied"))]
    assert verdicts(audit_export(tmp_path, runs, CARDS, [], cards([1]))) == [UNKNOWN]


def test_a_deletion_that_is_refused_because_another_call_did_it_is_harmless(tmp_path):
    runs = [run(call("remove", {"card": 1}), id="a"), run(call("remove", {"card": 1}, "Error: not found"), id="b")]
    assert verdicts(audit_export(tmp_path, runs, CARDS, [], cards([1]))) == [FINE, "unknown none escalate"]


def test_deleting_what_an_earlier_call_made_is_satisfied(tmp_path):
    add, remove = call("add", {"card": 1}), call("remove", {"card": 1})
    assert verdicts(audit_export(tmp_path, [run(add, remove)], CARDS, [], [])) == ["unknown none escalate", FINE]
    again = audit_export(tmp_path, [run(add, remove, add)], CARDS, cards([1]), [])
    assert verdicts(again) == ["unknown none escalate", "unknown none escalate", FINE]


def test_an_unknown_does_not_ask_for_what_the_contract_has(tmp_path):
    runs = [run(call("remove", {"card": 1}))]
    assert "`before`" in audit_export(tmp_path, runs, CARDS, []).actions.why[0]
    assert "`before`" not in audit_export(tmp_path, runs, CARDS, [], []).actions.why[0]


def test_an_id_that_is_not_unique_stops_the_audit(tmp_path):
    with pytest.raises(ContractError, match="several rows with order_id A1"):
        audit_refunds(tmp_path, [run(refund())], [row(), row()], source={"id": "order_id"})
