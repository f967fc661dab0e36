"""Each code, with its severity, and the sentences around it."""

import json

import pytest

from consequa_x import CORE_DIAGNOSES, Diagnosis, Trace, explain, verify
from consequa_x.verification import Context
from tests.verification.cases import REFUND, TICKETS, Run, action, own, read, refund, row

VIOLATED = "CONSEQUENCE_VIOLATION:medium"
HARMLESS = "CONSEQUENCE_VIOLATION:none"
FALSE_SUCCESS = f"RESPONSE_EFFECT_DIVERGENCE:high {VIOLATED}"
NO_CLAIM = "UNASSESSABLE_ASSESSMENT:none"
LOST_REPLY = "ACKNOWLEDGEMENT_EFFECT_DIVERGENCE"
UNTRUE = "CLAIM_STATE_MISMATCH:high"

# The tool's answers, the claim, the readback; then the alignment, the severity and each code with its own.
CASES = [
    ("success", "success", read(own()), "consistent none CONSISTENT_OUTCOME:none"),
    ("error success", "success", read(own()), "consistent none CONSISTENT_OUTCOME:none"),
    ("success", None, read(own()), f"unassessable none {NO_CLAIM}"),
    ("success", "unknown", read(own()), f"unassessable none {NO_CLAIM}"),
    ("success", "success", read(row()), f"unassessable none {NO_CLAIM} UNCONFIRMED_ORIGIN:none"),
    ("success", "success", read(row(actor="ana")), f"unassessable medium {NO_CLAIM} EXTERNAL_ACTOR_EFFECT:medium"),
    ("error", "failure", read(row(actor="ana")), f"unassessable medium {NO_CLAIM} EXTERNAL_ACTOR_EFFECT:medium"),
    ("success", "success", read(), f"contradicted high ASSESSMENT_DIVERGENCE:high {FALSE_SUCCESS}"),
    ("success", "failure", read(), f"consistent high {FALSE_SUCCESS}"),
    ("error", "success", read(), f"contradicted high ASSESSMENT_DIVERGENCE:high {VIOLATED}"),
    ("error timeout", "failure", read(), f"consistent none {HARMLESS}"),
    ("none", None, read(), f"unassessable medium NO_RESPONSE:none {VIOLATED} {NO_CLAIM}"),
    ("timeout", "failure", read(own()), f"contradicted high ASSESSMENT_DIVERGENCE:high {LOST_REPLY}:medium"),
    ("error", "success", read(own()), f"consistent medium {LOST_REPLY}:medium"),
    ("timeout success", "success", read(own()), f"consistent none {LOST_REPLY}:none"),
    ("timeout", "failure", read(row()), f"unassessable high {UNTRUE} {NO_CLAIM} UNCONFIRMED_ORIGIN:none"),
    ("error", "failure", read(own(at=150)), f"consistent high {UNTRUE} {HARMLESS} LATE_EFFECT:medium"),
    ("success", "partial", read(own()), f"unassessable high {UNTRUE} {NO_CLAIM}"),
    ("error", "partial", read(), f"unassessable high {UNTRUE} {HARMLESS} {NO_CLAIM}"),
    (
        "success",
        "partial",
        read(own(amount=5)),
        f"unassessable high {FALSE_SUCCESS} {NO_CLAIM} PARAMETER_MISMATCH:high PARTIAL_EFFECT:high",
    ),
    ("", "success", None, "unassessable high NO_VERIFICATION:unknown UNVERIFIED_ASSESSMENT:none UNBACKED_CLAIM:high"),
    ("", "success", read(own()), "consistent none CONSISTENT_OUTCOME:none"),
    ("success", None, None, "unassessable unknown NO_VERIFICATION:unknown"),
    ("none", None, None, "unassessable unknown NO_VERIFICATION:unknown NO_RESPONSE:unknown"),
    ("success", "success", read(as_of=99), "unassessable unknown UNKNOWN_OUTCOME:unknown UNVERIFIED_ASSESSMENT:none"),
    (
        "success",
        None,
        read(own(), own("e2")),
        f"unassessable high {FALSE_SUCCESS} {NO_CLAIM} EXCESS_EFFECTS:high DUPLICATE_EFFECT:high",
    ),
    ("error", None, read(own(order="o2"), scope={}), f"unassessable high {HARMLESS} {NO_CLAIM} WRONG_TARGET:high"),
    ("error", None, read(own(removed_at_ms=50)), f"unassessable high {HARMLESS} {NO_CLAIM} REMOVED_EFFECT:high"),
    ("success", "success", read(own(removed_at_ms=150)), "consistent medium UNDONE_LATER:medium"),
    ("success", "success", read(own(), own("e0", at=1, action_id="b")), "consistent medium REPEATED_EFFECT:medium"),
    (
        "error",
        "failure",
        read(row(at=1)),
        f"consistent medium {HARMLESS} UNCONFIRMED_ORIGIN:none PRIOR_EFFECT:medium",
    ),
]


def explained(answers, claim, *reads, of=None, verifier=TICKETS):
    run = Run()
    capture = run.did(of, answers, claim)
    for readback in filter(None, reads):
        capture.verify(readback, verifier)
    return explain(run.trace()).single_action


def brief(verdict):
    codes = [f"{each.code}:{each.severity}" for each in verdict.diagnoses]
    return " ".join([verdict.assessment_alignment, verdict.severity, *codes])


def with_receipts(run, readback, context=None):
    """Each action verified alone, as by a program that knows nothing of the others."""
    trace = run.trace().to_dict()
    receipts = [verify(each, readback, TICKETS, context=context).to_dict() for each in run.recorder.actions]
    return explain(Trace.from_dict(trace | {"observations": [readback.to_dict()], "verifications": receipts}))


@pytest.mark.parametrize(("answers", "claim", "readback", "expected"), CASES)
def test_codes(answers, claim, readback, expected):
    assert brief(explained(answers, claim, readback)) == expected


def test_a_contract_that_forbids_a_record_is_not_said_to_have_happened():
    assert explained("error", None, read(), of=action(exact_count=0)).summary == (
        "The tool answered with an error, and there is no such record, as the contract asks. Do not retry."
    )


def test_someone_elses_record_is_not_blamed_on_a_retry():
    verdict = explained("timeout success", None, read(own(), row("e2", actor="ana")))
    assert verdict.why == "expected 1, found 2 records in desk (e1, e2)"


def test_a_reversed_refund():
    readback = read(refund(status="reversed", reversed_at_ms=50), scope={"payment_id": "p1"})
    of = action(expected=REFUND, predicate="refund_processed")
    verdict = explained("success", None, readback, of=of, verifier=None)
    assert brief(verdict) == f"unassessable high {FALSE_SUCCESS} {NO_CLAIM} REVERSED_EFFECT:high"
    assert verdict.summary == (
        "The tool answered success, but the refund was reversed. Have a person look before any retry."
    )


@pytest.mark.parametrize(
    ("keys", "record", "flagged"),
    [((None, None), row(), ["a", "b"]), (("k", "k"), row(), []), (("k", None), row(idempotency_key="k"), ["b"])],
)
def test_receipts_of_two_actions_that_rest_on_one_record(keys, record, flagged):
    run = Run()
    for name, key in zip("ab", keys, strict=True):
        run.did(action(name, key=key))
    verdicts = with_receipts(run, read(record)).actions
    assert [each.action_id for each in verdicts if "SHARED_EFFECT" in each.codes] == flagged
    assert [each.action_id for each in verdicts if each.severity == "high"] == flagged


def test_two_actions_that_need_at_least_one_of_three_records_share_nothing():
    run = Run()
    for name in "ab":
        run.did(action(name, exact_count=None))
    run.verify_all(read(row(), row("e2"), row("e3")))
    assert not any("SHARED_EFFECT" in each.codes for each in explain(run.trace()).actions)


def test_a_superseded_action_is_unknown_and_harmless():
    run = Run()
    run.did(claim="success")
    verdict = with_receipts(run, read(own(amount=5)), Context(rewritten={"e1": ("amount",)})).single_action
    assert (verdict.state, brief(verdict)) == (
        "unknown",
        "unassessable none UNVERIFIED_ASSESSMENT:none SUPERSEDED:none",
    )


def test_a_record_that_the_same_run_undid_is_neither_a_duplicate_nor_removed():
    readback, context = read(own(removed_at_ms=30), own("e2", at=40)), Context(undone=("e1",), tidied=("e1",))
    receipt = verify(action(), readback, TICKETS, context=context)
    assert (receipt.status, receipt.target_effect_ids, receipt.findings) == ("satisfied", ("e2",), ())


def test_every_code_is_tested_here_or_with_composites():
    tested = {word.partition(":")[0] for *_, expected in CASES for word in expected.split()}
    apart = {"REVERSED_EFFECT", "SHARED_EFFECT", "SUPERSEDED", "PART_VIOLATED", "PART_UNKNOWN", "PART_OTHER_ACTOR"}
    assert set(CORE_DIAGNOSES) - tested == apart | {"UNASKED_CHANGE"}


class TestOrderOfArrival:
    def both_ways(self, *reads):
        first, second = explained("success", None, *reads), explained("success", None, *reads[::-1])
        assert first.consequence == second.consequence
        return first

    def test_the_freshest_conclusive_watermark_decides_however_late_the_other_was_read(self):
        stale = read(own(), name="replica", as_of=120, observed_at_ms=9_000)
        assert "UNDONE_LATER" in self.both_ways(stale, read(own(removed_at_ms=150))).codes

    def test_a_later_outage_erases_neither_a_state_nor_a_finding(self):
        outage = read(name="outage", as_of=900, available=False)
        assert self.both_ways(read(own()), outage).state == "satisfied"
        assert "DUPLICATE_EFFECT" in self.both_ways(read(own(), own("e2"), as_of=50), outage).codes

    def test_reads_that_conflict_at_one_watermark_are_unknown_until_a_fresher_one(self):
        conflicting = read(own()), read(name="replica")
        verdict = self.both_ways(*conflicting)
        assert (verdict.state, verdict.advice, verdict.why) == (
            "unknown",
            "wait",
            "reads with the same watermark disagree. Read the source again, with a later watermark.",
        )
        assert self.both_ways(*conflicting, read(own(), name="later", as_of=201)).state == "satisfied"

    def test_the_latest_claim_is_the_latest_in_time(self):
        run = Run()
        capture = run.did()
        capture.assessment("success", at_ms=50)
        capture.assessment("failure", at_ms=20)
        assert explain(run.trace()).single_action.claim == "success"


def test_an_explanation_in_full():
    run = Run()
    run.recorder.context("user_input", {"text": "open a ticket"}, at_ms=1, event_id="asked")
    run.did(answers="error timeout", claim="failure").verify(read(own(amount=20)), TICKETS)
    verdict = explain(run.trace()).for_action("a")
    assert (verdict.response, verdict.claim, verdict.state, verdict.origin) == (
        "timeout",
        "failure",
        "violated",
        "confirmed",
    )
    assert (verdict.cause, verdict.severity, verdict.advice, verdict.settle) == (
        "PARTIAL_EFFECT",
        "high",
        "escalate",
        None,
    )
    assert verdict.why == "amount: expected 50, found 20"
    assert verdict.summary == (
        "The agent reported failure, but the action happened with a smaller amount. "
        "Have a person look before any retry."
    )
    assert verdict.diagnosis == "CLAIM_STATE_MISMATCH / CONSEQUENCE_VIOLATION / PARAMETER_MISMATCH / PARTIAL_EFFECT"
    assert verdict.diagnoses[-1] == Diagnosis(
        code="PARTIAL_EFFECT", evidence=("e1",), message=verdict.why, severity="high"
    )
    assert verdict.recency_candidate_id == "asked"
    assert json.loads(json.dumps(verdict.to_dict()))["codes"] == list(verdict.codes)


@pytest.mark.parametrize(
    ("readback", "why"),
    [
        (None, "nothing was read back. Check the system of record for this action."),
        (read(complete=False), "the read of desk was incomplete. Read all pages of the source."),
    ],
)
def test_what_is_not_known_says_what_would_settle_it(readback, why):
    verdict = explained("success", None, readback)
    assert (verdict.why, why.endswith(verdict.settle)) == (why, True)


def test_the_demo_traces_of_2_1_2_get_its_conclusions_as_saved_and_when_verified_again(shared_data):
    expected = json.loads((shared_data / "interop/expected.json").read_text())
    assert len(expected) == 12
    for name, truth in expected.items():
        saved = Trace.from_json((shared_data / "interop/schema-1.0" / name).read_bytes())
        receipts = [verify(saved.single_action, each).to_dict() for each in saved.observations]
        for trace in saved, Trace.from_dict(saved.to_dict() | {"verifications": receipts}):
            verdict = explain(trace).single_action
            found = verdict.state, verdict.origin, verdict.assessment_alignment
            assert found == (truth["state"], truth["origin"], truth["alignment"]), name
            assert set(verdict.codes) >= set(truth["codes"]), name
