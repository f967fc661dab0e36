"""A recorder, `safe_retry` and a test read the contracts' own sources."""

import json
import time

import pytest

import consequa_x as cx
from consequa_x.integrations import ToolCallCapture
from consequa_x.verification.recheck import Rechecker

ARGUMENTS = {"order": "A1", "amount": 50, "key": "k1"}


def registered(contracts, **arguments):
    recorder = cx.TraceRecorder("run", "agent")
    contract = contracts.contract_for("refund", ARGUMENTS, contract_id="paid", started_at_ms=recorder.now())
    return recorder.register("pay", "refund", ARGUMENTS | arguments, contract=contract, idempotency_key="k1")


@pytest.mark.parametrize(("mishap", "calls"), [("lost answer", 1), ("lost request", 2)])
def test_safe_retry_needs_no_query(bank, mishap, calls):
    contracts = bank.contracts(within="200ms")
    bank.mishaps.append(mishap)
    capture = registered(contracts)
    outcome = cx.safe_retry(capture, lambda _: bank.refund(**ARGUMENTS), contracts, interval_ms=20)
    assert (outcome.done, len(outcome.captures), bank.paid) == (True, calls, 1)
    trace = cx.Trace.from_json(capture.recorder.trace().to_json())
    assert Rechecker(trace).again(trace.verifications[-1]).status == trace.verifications[-1].status


def test_a_retry_that_lands_and_loses_its_answer_is_done_though_nothing_links_its_record(bank):
    contracts = bank.contracts(within="100ms", link={})
    bank.mishaps += ["lost request", "lost answer"]
    outcome = cx.safe_retry(registered(contracts), lambda _: bank.refund(**ARGUMENTS), contracts, interval_ms=50)
    assert (outcome.done, len(outcome.captures), bank.paid) == (True, 2, 1)


def test_a_hooks_calls_are_verified_against_the_source(bank):
    contracts = bank.contracts(within=0)
    calls = ToolCallCapture(cx.TraceRecorder("run", "agent"), contracts)
    for key, ending in ("k1", TimeoutError()), ("k2", None):
        pending = calls.start("refund", ARGUMENTS | {"key": key}, framework="own", call_id=key)
        answer = bank.refund(**ARGUMENTS | {"key": key})
        calls.raised(pending, ending) if ending else calls.returned(pending, answer)
    time.sleep(0.003)
    [capture] = calls.captures
    capture.verify(contracts)
    assert cx.explain(calls.recorder.trace()).actions[0].cause == "DUPLICATE_EFFECT"


def test_a_contract_of_ones_own_needs_a_readback_of_ones_own(bank):
    capture = registered(bank.contracts(), amount=60)
    with pytest.raises(cx.ContractError, match="is not the one that the contracts file has"):
        capture.verify(bank.contracts())


def conversation(tool="refund", answer='{"ok": true}', at=None):
    request = {"id": "c1", "type": "function", "function": {"name": tool, "arguments": json.dumps(ARGUMENTS)}}
    return [
        {"role": "user", "content": "Refund me."},
        {"role": "assistant", "tool_calls": [request], "timestamp": at},
        {"role": "tool", "tool_call_id": "c1", "content": answer, "timestamp": at},
    ]


def checked(bank, messages, before=(), **refund):
    return cx.check(messages, bank.contracts(**refund).only(["refund"]), before=before)


def test_a_check_does_not_wait_for_the_deadline(bank):
    messages = conversation(at=time.time())
    with pytest.raises(AssertionError) as failure:
        checked(bank, messages, within="3d").assert_clean()
    assert str(failure.value) == (
        "refund: The tool answered success, but the action did not happen as asked. Have a person look before any "
        "retry. (refunds has no new record with order_id A1, amount 50)"
    )
    bank.refund(**ARGUMENTS)
    checked(bank, messages, within="3d", stays="1d").assert_clean()


def test_unknown_is_not_clean_until_the_earlier_rows_settle_it(bank):
    bank.refund("A1", 50)
    with pytest.raises(AssertionError, match="nothing says whether it is new"):
        checked(bank, conversation()).assert_clean()
    checked(bank, conversation(), before={"refunds": []}).assert_clean()


@pytest.mark.parametrize(
    ("messages", "reason"),
    [([], "no tool was called"), (conversation("pay_back"), "there is no contract for pay_back")],
)
def test_nothing_checked_is_not_clean(bank, messages, reason):
    with pytest.raises(AssertionError, match=f"Nothing was checked: {reason}"):
        checked(bank, messages).assert_clean()
