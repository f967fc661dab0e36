import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from consequa_x import (
    ConsequaTypeError,
    OutcomeContract,
    ReceiptError,
    RecorderError,
    RefundVerifier,
    Trace,
    TraceRecorder,
    capture_tool,
    explain,
)
from consequa_x.schema import validate_trace
from tests.capture.bank import REFUND, Bank, Clock, answers, refund_contract, registered


def test_events_link_context_to_claim():
    recorder = TraceRecorder("run", actor="agent", clock=iter(range(9)).__next__)
    recorder.decision({"plan": "refund"}, inputs=[recorder.context("user_input", {"text": "refund me"})])
    recorder.register("refund", "issue_refund", REFUND, contract=refund_contract(100))
    recorder.response(recorder.dispatch(), "timeout")
    recorder.assessment("failure")

    trace = recorder.trace()
    assert [(event.id, event.time_ms, event.parent_ids) for event in trace.events] == [
        ("context-1", 0, ()),
        ("decision-1", 1, ("context-1",)),
        ("intent-1", 2, ("decision-1",)),
        ("dispatch-1", 3, ("intent-1",)),
        ("response-1", 4, ("dispatch-1",)),
        ("assessment-1", 5, ("response-1",)),
    ]
    assert trace.events[3].data == {"action_id": "refund", "attempt_id": "refund:attempt-1"}
    assert (trace.time_base, trace.schema_version) == ("relative_ms", "1.0")
    assert Trace.from_json(trace.to_json()) == trace
    validate_trace(trace.to_dict())


def test_labels_and_the_wall_clock():
    trace = registered(labels={"model": "m-1", "temperature": 0.5}).recorder.trace()
    assert (trace.time_base, trace.schema_version) == ("unix_ms", "1.1")
    assert trace.labels == {"model": "m-1", "temperature": 0.5}
    assert trace.single_action.registered_at_ms > 1_700_000_000_000


def test_generated_ids_step_around_given_ones():
    capture = registered()
    capture.recorder.context("retrieval", event_id="dispatch-1")
    capture.dispatch(attempt_id="refund:attempt-2")
    capture.assessment("unknown", assessment_id="assessment-2")
    assert capture.dispatch() == "refund:attempt-3"
    assert capture.assessment("unknown").assessment_id == "assessment-3"
    assert len(capture.recorder.trace().events) == 6


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (
            lambda c: c.recorder.register("refund", "n", {}, refund_contract(1, "other")),
            "action id 'refund' is already",
        ),
        (lambda c: c.recorder.register("other", "n", {}, refund_contract(1)), "contract id 'refunded' is already"),
        (lambda c: c.recorder.register("b", "n", {}, refund_contract(1, "b"), decision="x"), "No event has the id 'x'"),
        (lambda c: c.recorder.register("\ud800", "n", {}, refund_contract(1, "b")), "lone surrogate"),
        (lambda c: c.recorder.context("agent_decision"), "must be one of user_input"),
        (lambda c: c.recorder.context("retrieval", event_id="intent-1"), "event id 'intent-1' is already"),
        (lambda c: c.recorder.capture_for("other"), "No action has the id 'other'"),
        (lambda c: c.dispatch(attempt_id="sent"), "attempt id 'sent' is already"),
        (lambda c: c.dispatch(at_ms=1.5), "whole number of milliseconds"),
        (lambda c: c.dispatch(at_ms=True), "whole number of milliseconds"),
        (lambda c: c.dispatch(data={"action_id": "other"}), "Use other keys"),
        (lambda c: c.response("unsent", "success"), "has no attempt 'unsent'"),
        (lambda c: c.response("sent", "error"), "another response already"),
        (lambda c: c.response("sent", "ok"), "one of success, error, timeout"),
        (lambda c: c.assessment("success", evidence=["x"]), "No event has the id 'x'"),
        (lambda c: TraceRecorder("empty", actor="agent").trace(), "Register one first"),
        (lambda c: TraceRecorder("empty", actor="agent").dispatch(), "0 actions, not one"),
    ],
)
def test_misuse_is_refused_and_changes_nothing(misuse, message):
    capture = registered()
    capture.response(capture.dispatch("sent"), "success")
    before = capture.recorder.trace()
    with pytest.raises(RecorderError, match=message):
        misuse(capture)
    assert capture.recorder.trace() == before


def test_later_changes_by_the_application_do_not_reach_the_trace():
    capture, result = registered(), {"items": [1]}
    assert capture.call(lambda: result) is result
    result["items"].append(2)
    assert answers(capture) == [("success", {"items": [1]})]


def test_an_attempt_block_keeps_what_was_set_on_it():
    capture = registered(Clock())
    with capture.attempt(data={"region": "eu"}) as attempt:
        attempt.result["code"] = 402
        attempt.status, attempt.at_ms, attempt.provider_request_id = "error", 7, "req-9"
    [response] = capture.recorder.trace().responses
    assert (response.status, response.time_ms, response.provider_request_id) == ("error", 7, "req-9")
    assert response.result == {"code": 402}


@pytest.mark.parametrize(
    ("classify", "status"),
    [(lambda e: "timeout", "timeout"), (lambda e: None, "error"), (lambda e: 1 / 0, "error"), (lambda e: "?", "error")],
)
def test_the_tools_own_exception_passes_through_whatever_classify_does(classify, status):
    capture, error = registered(), ValueError("gateway gave up")

    @capture_tool(capture.recorder, classify=classify)
    def tool():
        raise error

    with pytest.raises(ValueError) as raised:
        tool()
    assert raised.value is error
    assert answers(capture) == [(status, {"exception": "ValueError", "message": "gateway gave up"})]


def test_a_clock_that_fails_after_the_call_does_not_cost_its_result(caplog):
    capture = registered(iter([0, 0, 1]).__next__)
    assert capture.call(lambda: "paid") == "paid"
    assert "could not be recorded" in caplog.text


def test_async_tools_are_answered_when_they_end():
    capture = registered()

    async def tool(amount):
        await asyncio.sleep(0)
        return amount

    async def main():
        wrapped = capture.call(lambda: tool(1))
        assert answers(capture) == []
        return [await wrapped, await capture.acall(tool, 2), await capture_tool(capture)(tool)(amount=3)]

    assert asyncio.run(main()) == [1, 2, 3]
    assert answers(capture) == [("success", {"value": number}) for number in (1, 2, 3)]
    with pytest.raises(ConsequaTypeError, match="acall"):
        capture.call(tool, 4)


def test_a_cancelled_call_is_a_timeout_marked_as_cancelled():
    capture = registered()

    async def main():
        task = asyncio.create_task(capture.acall(asyncio.sleep, 60))
        await asyncio.sleep(0)
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
    assert answers(capture) == [("timeout", {"exception": "CancelledError", "cancelled": True})]


@pytest.fixture
def eager_thread_switching():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def test_eight_threads_on_one_action(eager_thread_switching):
    capture = registered()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda thread: [capture.call(lambda n=n: [thread, n]) for n in range(200)], range(8)))
    trace = Trace.from_json(capture.recorder.trace().to_json())
    assert sorted(each.result["value"] for each in trace.responses) == [[t, n] for t in range(8) for n in range(200)]
    assert len({each.attempt_id for each in trace.responses}) == 1600


def test_threads_may_register_and_verify_at_once(eager_thread_switching):
    bank, recorder = Bank(lambda: 5), TraceRecorder("run", actor="agent", clock=lambda: 5)
    ids = [bank.commit(payment_id=f"pay-{n % 50}", action_id=f"a{n}") for n in range(200)]
    read = bank.read()

    def act(n):
        capture = recorder.register(f"a{n}", "refund", {}, refund_contract(5, f"c{n}", payment_id=f"pay-{n % 50}"))
        capture.call(lambda: ids[n])
        return capture.verify(read).target_effect_ids

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(act, range(200))) == [(each["refund_id"],) for each in ids]
    assert recorder.trace().observations == (read,)


def test_a_custom_verifier_does_not_run_under_the_lock():
    capture = registered(Clock(), within_ms=0)

    class RecordsFromAnotherThread:
        def verify(self, action, observation):
            with ThreadPoolExecutor(1) as pool:
                pool.submit(capture.assessment, "unknown").result(timeout=10)
            return RefundVerifier().verify(action, observation)

    assert capture.verify(Bank(Clock()).read(), RecordsFromAnotherThread()).status == "violated"


def test_the_id_that_the_tool_returned_confirms_origin():
    clock = Clock()
    capture, bank = registered(clock), Bank(clock)
    capture.call(bank.commit)
    clock.sleep(1)
    receipt = asyncio.run(capture.averify(bank.read()))
    assert (receipt.status, receipt.origin, receipt.target_effect_ids) == ("satisfied", "confirmed", ("rf-1",))


def test_each_readback_is_kept_once_even_if_its_verifier_fails():
    capture, bank = registered(Clock()), Bank(Clock())

    class Broken:
        def verify(self, action, observation):
            return "fine"

    with pytest.raises(ReceiptError):
        capture.verify(bank.read(1), Broken())
    assert len(capture.recorder.trace().observations) == 1
    capture.verify(bank.read(number) for number in (1, 2))
    assert [read.observation_id for read in capture.recorder.trace().observations] == ["read-1", "read-2"]
    with pytest.raises(RecorderError, match="Another readback has the id 'read-1'"):
        capture.verify(bank.read(1, complete=False))


def test_a_readback_shared_by_many_actions_is_stored_once():
    clock = Clock()
    bank, recorder = Bank(clock), TraceRecorder("run", actor="agent", clock=clock)
    for n in range(300):
        capture = recorder.register(f"a{n}", "refund", {}, refund_contract(0, f"c{n}", payment_id=f"pay-{n}"))
        capture.call(bank.commit, payment_id=f"pay-{n}", memo="only in the readback")
    read = bank.read()
    for action in recorder.actions:
        recorder.capture_for(action.action_id).verify(read)
    assert recorder.trace().to_json().count("only in the readback") == 300
    assert {each.state for each in explain(recorder.trace()).actions} == {"satisfied"}


def test_a_deadline_moves_only_forwards_and_only_until_it_is_verified():
    clock = Clock()
    capture = registered(clock)
    assert capture.postpone(5000) and capture.postpone(10)
    capture.verify(Bank(clock).read())
    assert not capture.postpone(9000)
    assert capture.recorder.trace().single_action.contract.deadline_ms == 5000


def test_recording_loads_no_heavy_library():
    heavy = {"pandas", "numpy", "altair", "networkx", "marimo", "sqlalchemy"}
    code = (
        f"import sys, consequa_x.capture, consequa_x.integrations, consequa_x.otel; print({heavy} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("value", "status"),
    [({"id": 1}, "success"), (None, "success"), ({"success": False}, "error"), ({"status_code": 503}, "timeout")],
)
def test_what_a_tool_returns_is_read_as_in_an_audit(value, status):
    recorder = TraceRecorder("run", actor="agent")
    contract = OutcomeContract(contract_id="c", predicate="record_present", expected={"id": 1}, deadline_ms=100)
    capture = recorder.register("a", "refund", {}, contract=contract)
    assert capture.call(lambda: value) is value
    with capture.attempt() as attempt:
        attempt.result = value
    with capture.attempt() as attempt:
        attempt.result, attempt.status = value, "success"
    assert [each.status for each in recorder.trace().responses] == [status, status, "success"]
