"""When a retry is safe, and above all when it is not."""

from pathlib import Path

import pytest

from consequa_x import (
    AttemptNote,
    CompositeVerifier,
    ConsequaTypeError,
    Context,
    RetryDecision,
    Trace,
    all_of,
    explain,
    retry_advice,
    verify,
)
from tests.verification.cases import EXPECTED, NOW, TICKETS, Run, action, contract, own, read, row

HOLDS = "do_not_retry", "The outcome holds. A retry would do it twice."
LATE = "do_not_retry", "The action took effect, only late. A retry would do it twice."
UNREAD = "wait", "Nothing has been read back. Check the system of record first."
UNKNOWN = "wait", "The action may have taken effect. Settle that before any retry."
PART_UNKNOWN = "wait", "A part of the action may have taken effect. Settle that part first."
UNANSWERED = "wait", "A call is unanswered, and may still take effect."
NEWER = "wait", "A call is newer than the readback. Read the source again."
IN_SIGHT = "escalate", "A record that this action may have made, or would repeat, is in sight. Have a person look."
FILTERED = "escalate", "The read was filtered, and could hide a wrong record. Read by the identifying fields."
SAFE = "retry_permitted", "A full read past the horizon shows no effect."

BOTH = all_of("both", contract("ticket"), contract("email"))
SOURCES = CompositeVerifier(sources={"ticket:contract": "desk", "email:contract": "outbox"})

# The action, its readbacks, when it was called, and the right state and advice.
UNSAFE_IN_2_1_2 = {
    "late": (action(), [read(own(at=150))], [11], "violated", LATE, ("e1",)),
    "early": (action(), [read(own(at=5))], [11], "satisfied", HOLDS, ("e1",)),
    "whole second": (
        action(at=NOW + 500, deadline_ms=NOW + 30_000),
        [read(row(at=NOW), as_of=NOW + 90_000)],
        [NOW + 501],
        "satisfied",
        HOLDS,
        ("e1",),
    ),
    "filtered": (action(), [read(scope=EXPECTED)], [11], "violated", FILTERED, ()),
    "newer attempt": (action(), [read()], [11, 250], "violated", NEWER, ()),
    "unknown part": (
        action(wants=BOTH),
        [read(), read(name="mail", source="outbox", available=False)],
        [11],
        "violated",
        PART_UNKNOWN,
        (),
    ),
}


def decision(ruling, *effect_ids):
    return RetryDecision(advice=ruling[0], reason=ruling[1], effect_ids=effect_ids)


@pytest.mark.parametrize("case", UNSAFE_IN_2_1_2)
def test_each_unsafe_retry_of_2_1_2_is_refused_from_a_receipt_and_from_a_trace(case):
    of, reads, calls, state, ruling, effect_ids = UNSAFE_IN_2_1_2[case]
    verifier = SOURCES if of.contract == BOTH else TICKETS
    # Only its caller can tell a bare `verify` of a second call.
    attempts = tuple(AttemptNote(f"call at {at}", at, "timeout", at + 1) for at in calls)
    bare = verify(of, reads, verifier, context=Context(attempts=attempts) if len(calls) > 1 else None)
    run = Run("unix_ms" if of.registered_at_ms > NOW else "relative_ms")
    capture = run.did(of, answers="")
    for at in calls:
        capture.response(capture.dispatch(at_ms=at), "timeout", at_ms=at + 1)
    recorded = capture.verify(reads, verifier)

    assert [bare.status, recorded.status] == [state, state]
    advised = [*map(retry_advice, [bare, recorded, run.trace()]), explain(run.trace()).single_action.retry]
    assert advised == [decision(ruling, *effect_ids)] * 4


def test_traces_that_2_1_2_wrote_and_advised_to_retry_get_safe_advice():
    lines = Path(__file__).with_name("advised_by_2_1_2.jsonl").read_text().splitlines()
    traces = list(map(Trace.from_json, lines))
    assert {trace.trace_id: retry_advice(trace) for trace in traces} == {
        "late": decision(IN_SIGHT, "e1"),
        "early": decision(IN_SIGHT, "e1"),
        "whole second": decision(IN_SIGHT, "e1"),
        "filtered": decision(FILTERED),
        "newer attempt": decision(NEWER),
        "unknown part": decision(PART_UNKNOWN),
        "late refund": decision(IN_SIGHT, "e1"),
        "late part": decision(IN_SIGHT, "e1"),
        "nothing happened": decision(SAFE),
        "prior": decision(IN_SIGHT, "e1"),
        "custom": decision(IN_SIGHT),
    }
    # A newer attempt, and the records that a custom verifier left out, show only in the trace.
    permitted = [each.trace_id for each in traces if retry_advice(each.verifications[0]).advice == "retry_permitted"]
    assert permitted == ["newer attempt", "nothing happened", "custom"]


@pytest.mark.parametrize(
    ("answers", "reads", "expected"),
    [
        ("timeout", [], decision(UNREAD)),
        ("timeout", [read(complete=False)], decision(UNKNOWN)),
        ("timeout", [read(row(actor="ana"))], decision(HOLDS, "e1")),
        ("none", [read()], decision(UNANSWERED)),
        ("timeout", [read(row(at=1))], decision(IN_SIGHT, "e1")),
        ("timeout", [read(row(amount=5))], decision(IN_SIGHT, "e1")),
        ("timeout", [read(row(amount=5, actor="ana"))], decision(SAFE)),
        ("timeout error", [read()], decision(SAFE)),
        ("success", [read()], decision(SAFE)),
        ("timeout", [read(), read(name="outage", as_of=900, available=False)], decision(SAFE)),
        ("timeout", [read(), read(own(), name="glimpse", as_of=50)], decision(IN_SIGHT, "e1")),
        ("timeout", [read(), read(own(), name="replica", source="replica", as_of=50)], decision(IN_SIGHT, "e1")),
    ],
)
def test_advice_is_the_same_in_any_order_of_reads_and_when_they_come_together(answers, reads, expected):
    for order in reads, reads[::-1]:
        run = Run()
        capture = run.did(answers=answers)
        for readback in order:
            capture.verify(readback, TICKETS)
        assert retry_advice(run.trace()) == expected
        if order:
            assert retry_advice(Run().did(answers=answers).verify(order, TICKETS)) == expected


def test_a_record_in_a_read_that_was_never_verified_forbids_a_retry():
    run = Run()
    run.did(answers="timeout").verify(read(), TICKETS)
    run.recorder.observe(read(own(order="o2"), name="by chance", scope={}))
    assert retry_advice(run.trace()) == decision(IN_SIGHT, "e1")


@pytest.mark.parametrize(
    ("later", "ruling"),
    [
        (action("b", at=250, key="k", expected=EXPECTED | {"note": "again"}), NEWER),
        (action("b", at=250), NEWER),
        (action("b", at=250, expected=EXPECTED | {"order": "o2"}), SAFE),
    ],
)
def test_a_retry_that_was_recorded_as_a_new_action_counts_as_a_newer_call(later, ruling):
    run = Run()
    run.did(action(key="k"), "timeout").verify(read(), TICKETS)
    run.did(later)
    with_key = f"{ruling[1]} Retry with the same idempotency key." if ruling == SAFE else ruling[1]
    assert retry_advice(run.trace(), "a") == decision((ruling[0], with_key))


def test_no_receipt_means_wait_and_anything_else_is_refused():
    assert retry_advice(None) == decision(UNREAD)
    with pytest.raises(ConsequaTypeError, match="takes a receipt or a Trace, not str"):
        retry_advice("trace.json")
