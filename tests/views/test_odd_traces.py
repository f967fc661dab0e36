"""Any valid trace can be drawn, whoever wrote it."""

from dataclasses import replace

import pytest

from consequa_x import (
    CompositeVerifier,
    Evidence,
    Finding,
    Observation,
    OutcomeContract,
    RecordVerifier,
    Trace,
    TraceRecorder,
    all_of,
    render_report,
)
from consequa_x.records import EventType
from tests.views.samples import scenario, words_in


def contract(name, **expected):
    return OutcomeContract(contract_id=name, predicate="record_present", expected=expected, deadline_ms=100)


def read(source, *records, at=100):
    name = f"{source}-{at}"
    return Observation(observation_id=name, source=source, observed_at_ms=at, as_of_ms=at, scope={}, records=records)


def recording(outcome):
    recorder = TraceRecorder("run", actor="agent", clock=lambda: 10)
    return recorder, recorder.register("a", "act", {}, contract=outcome)


def drawn(trace):
    """The words of the detailed report, once every other view has been drawn too."""
    for subject, details in [(trace, False), ([trace], False), ([trace], True)]:
        render_report(subject, details)
    return words_in(render_report(trace, include_details=True))


def test_a_composite_has_a_table_for_each_part():
    recorder, action = recording(all_of("both", contract("paid", order=7), contract("told", to="ada")))
    action.response(action.dispatch(), "success")
    parts = {"paid": RecordVerifier(scope_fields=("order",)), "told": RecordVerifier(scope_fields=("to",))}
    payment = {"effect_id": 1, "order": 7, "committed_at_ms": 11, "action_id": "a"}
    action.verify([read("bank", payment), read("mail")], CompositeVerifier(parts, {"paid": "bank", "told": "mail"}))
    text = drawn(recorder.trace())
    assert "order 7 ✓ 7" in text
    assert "In mail . Matching records wanted: exactly 1. The verdict names no record." in text


def test_an_action_with_nothing_recorded():
    recorder, _ = recording(contract("c", order=7))
    text = drawn(replace(recorder.trace(), events=()))
    assert "never called" in text
    assert "To settle it: Check the system of record for this action." in text


def test_many_calls_and_reads_are_cut_short():
    recorder, action = recording(contract("c", order=7))
    for n in range(50):
        action.response(action.dispatch(at_ms=10 + n), "timeout", at_ms=11 + n)
    action.dispatch(at_ms=70)
    for at in range(71, 101):
        action.verify(read("bank", at=at), RecordVerifier(scope_fields=("order",)))
    text = drawn(recorder.trace())
    assert "not drawn: 46 more calls, 28 more reads" in text
    assert "Call 51 No answer +60 ms" in text


@pytest.mark.parametrize("junk", [None, 7, "text", [[]], {"a": {}}, [{"effect_id": []}]])
def test_a_custom_verifier_may_write_anything_into_its_evidence(junk):
    trace = scenario("clean")
    [receipt] = trace.verifications
    [evidence] = receipt.evidence
    details = dict.fromkeys(["layout", "differences", "in_sight", "records", "cause", "part_id", "context"], junk)
    custom = replace(
        receipt,
        evidence=[Evidence(**{**evidence.to_dict(), "details": details})],
        findings=[Finding(code="HOUSE_RULE", detail="over the limit")],
    )
    trace = replace(trace, verifications=[custom])
    assert "over the limit HOUSE_RULE" in drawn(trace)
    assert "Custom finding." in render_report(trace)


@pytest.mark.parametrize("junk", [None, 7, ["x"], {"a": 1}])
def test_events_of_every_type_may_hold_anything(junk):
    wire = scenario("clean").to_dict()
    data = dict.fromkeys(["text", "status", "attempt_id", "assessment_id", "arguments"], junk)
    for kind in EventType:
        for ids in ({}, {"action_id": wire["actions"][0]["action_id"]}):
            wire["events"].append({"id": f"{kind}{len(ids)}", "type": kind, "time_ms": 5, "data": data | ids})
    assert "the refund happened" in drawn(Trace.from_dict(wire))


def test_times_from_the_first_instant_to_the_last():
    trace = replace(scenario("false_success"), time_base="unix_ms")
    starts = [0, 1_767_000_000_000, 253_402_300_799_000, 2**63 - 1]
    traces = [replace(trace, actions=[replace(trace.single_action, registered_at_ms=start)]) for start in starts]
    assert "1970-01-01 to 9999-12-31" in render_report(traces, include_details=True)
