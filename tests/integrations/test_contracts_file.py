"""A recorder that is given a contracts file judges as an audit does."""

import pytest

import consequa_x as cx
from consequa_x.integrations import ToolCallCapture
from consequa_x.verification.recheck import Rechecker

T0 = 1_767_600_000_250
TIMED_OUT = "Error: the request timed out"
CONTRACTS = {
    "version": 1,
    "sources": {"refunds": {"id": "number", "created_at": "made", "time_unit": "ms"}},
    "tools": {
        "refund": {
            "creates": "refunds",
            "where": {"order": "$args.order"},
            "expect": {"amount": "$args.amount"},
            "link": {"key": "$args.key"},
            "undone_when": {"status": "cancelled"},
            "within": "30s",
        }
    },
}


class Shop:
    def __init__(self, *calls):
        self.now = T0
        self.recorder = cx.TraceRecorder("run", "agent", clock=lambda: self.now, time_base="unix_ms")
        self.calls = ToolCallCapture(self.recorder, cx.load_contracts(CONTRACTS))
        for key, answer in calls:
            self.refund(key, answer)
        self.now += 60_000

    def refund(self, key, answer):
        self.now += 100
        arguments = {"order": "A1", "amount": 50, "key": key}
        self.calls.returned(self.calls.start("refund", arguments, framework="own", call_id=f"call-{key}"), answer)

    def verdicts(self, rows, **traits):
        times = {"observed_at_ms": self.now, "as_of_ms": self.now}
        read = cx.Observation(observation_id="o", source="db", records=rows, **{"scope": {}} | times | traits)
        for capture in self.calls.captures:
            capture.verify(read)
        assert not self.calls.faults
        return summed_up(self.recorder.trace())


def summed_up(trace):
    return [(each.state, each.severity, each.advice, each.cause) for each in cx.explain(trace).actions]


def refund_row(key, **values):
    return {"number": key, "order": "A1", "amount": 50, "key": key, "status": "paid", "made": T0 + 300} | values


@pytest.mark.parametrize(
    ("calls", "rows", "verdict"),
    [
        ([("k1", "ok")], [refund_row("k1", status="cancelled")], ("violated", "high", "escalate")),
        ([("k1", TIMED_OUT), ("k2", "ok")], [refund_row("k1"), refund_row("k2")], ("violated", "high", "escalate")),
        ([("k1", "ok")], [], ("violated", "high", "escalate")),
        ([("k1", TIMED_OUT)], [], ("violated", "none", "retry_permitted")),
        ([("k1", TIMED_OUT)], [refund_row("k9", order="a1")], ("unknown", "unknown", "escalate")),
    ],
)
def test_the_recorder_and_the_audit_agree(calls, rows, verdict):
    shop = Shop(*calls)
    [live] = shop.verdicts(rows)
    trace = shop.recorder.trace()
    assert live[:3] == verdict
    assert summed_up(cx.audit(trace, CONTRACTS, sources={"refunds": rows}).traces[0]) == [live]
    assert Rechecker(trace).again(trace.verifications[0]) == trace.verifications[0]


@pytest.mark.parametrize("traits", [{"complete": False}, {"available": False}, {"scope": {"order": "B2"}}])
def test_a_read_that_could_not_see_settles_nothing(traits):
    assert Shop(("k1", TIMED_OUT)).verdicts([], **traits)[0][:3] == ("unknown", "unknown", "wait")


def test_a_call_after_the_read_takes_the_permission_back():
    shop = Shop(("k1", TIMED_OUT))
    assert shop.verdicts([])[0][2] == "retry_permitted"
    shop.refund("k1", TIMED_OUT)
    assert summed_up(shop.recorder.trace())[0][2] == "wait"


def test_rows_may_have_the_fields_of_the_built_in_verifiers():
    rows = [{"effect_id": "r1", "committed_at_ms": T0 + 300, "order": "A1", "amount": 50}]
    assert Shop(("k1", "ok")).verdicts(rows, scope={"order": "A1"})[0][:2] == ("satisfied", "none")
