"""Frames, rates and their export."""

import pandas as pd
import pytest
from scipy.stats import binomtest

import consequa_x as cx
from consequa_x.frames.export import to_csv
from consequa_x.frames.rates import rate_differences, rates
from tests.auditing.bench import DAY, T0, TIMED_OUT, audit_refunds, refund, row, run, says

FRAMES = ["actions", "attempts", "diagnoses", "effects", "events", "unexplained"]


@pytest.fixture
def result(tmp_path):
    runs = [
        run(refund(TIMED_OUT), refund(at=2000, key="k2"), says("The refund was issued."), id="double"),
        run(refund(at=DAY, order_id="B2", amount=7.5, key="k3"), id="fine"),
        run(refund(at=DAY, amount="[REDACTED]", key="k4"), id="unclear"),
    ]
    runs[0].labels = {"model": "m1", "trial": 3}
    rows = [row(), row(2100, idempotency_key="k2"), row(DAY + 100, order_id="B2", amount=7.5, idempotency_key="k3")]
    return audit_refunds(tmp_path, runs, rows)


def test_the_row_of_an_action(result):
    assert result.actions.iloc[0].drop(
        ["why", "differing_fields", "codes", "uid", "log_trace_id", "log_span_id"]
    ).to_dict() == {
        "trace_id": "double",
        "action_id": "refund:1",
        "alias": "A1",
        "tool": "refund",
        "attempts": 2,
        "response": "success",
        "claim": "success",
        "state": "violated",
        "origin": "confirmed",
        "alignment": "contradicted",
        "severity": "high",
        "advice": "escalate",
        "value": 50.0,
        "cause": "DUPLICATE_EFFECT",
        "successful_calls": 1,
        "started_at": pd.Timestamp(T0, unit="ms", tz="UTC"),
        "trace_position": 0,
        "records": "1, 2",
        "model": "m1",
        "trial": 3,
    }
    assert (result.actions.trial.dtype, result.actions.started_at.dtype) == ("Int64", "datetime64[ms, UTC]")
    assert list(result.actions.severity <= "medium") == [True, False, False]


def test_the_other_frames_join_on_trace_and_action(result):
    assert list(result.attempts.response) == ["timeout", "success", "success", "success"]
    assert result.effects[["trace_id", "effect_id", "own"]].to_numpy().tolist() == [
        ["double", "1", True],
        ["double", "2", True],
        ["fine", "3", True],
    ]
    codes = result.diagnoses.groupby("trace_id", sort=False).code.agg(list)
    assert [" ".join(each) for each in codes] == list(result.actions.codes)
    assert len(result.events) == sum(len(trace.events) for trace in result.traces)


@pytest.mark.parametrize("name", FRAMES)
def test_an_empty_frame_has_the_same_columns(result, name):
    empty, full = getattr(cx.load([]), name), getattr(result, name)
    assert empty.empty
    assert list(empty.dtypes.astype(str).items()) == list(full.dtypes.astype(str).items())[: len(empty.columns)]


def test_an_alias_leads_to_its_explanation(result):
    assert result.explain("A2").trace.trace_id == "fine"
    with pytest.raises(cx.ValidationError, match="A1 to A3"):
        result.explain("A4")


def test_rates_keep_unknown_out_of_the_denominator(result):
    [by_tool] = rates(result.actions).to_dict("records")
    reference = binomtest(1, 2).proportion_ci(method="wilson")
    assert [by_tool[name] for name in ("actions", "violated", "unknown", "settled", "rate")] == [3, 1, 1, 2, 0.5]
    assert (by_tool["low"], by_tool["high"]) == pytest.approx(tuple(reference))
    assert list(rates(result.actions, "day").rate) == [1.0, 0.0]
    assert rates(result.actions.tail(1))[["rate", "low", "high"]].isna().all(axis=None)


def test_the_interval_of_a_difference_is_newcombes():
    def actions(violated, total):
        states = ["violated"] * violated + ["satisfied"] * (total - violated)
        return pd.DataFrame({"tool": "refund", "state": states, "severity": "none"})

    # 56/70 against 48/80: the worked example of Newcombe (1998), Statistics in Medicine 17, method 10.
    [change] = rate_differences(actions(48, 80), actions(56, 70)).to_dict("records")
    assert (change["difference"], change["low"], change["high"]) == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


def test_csv_keeps_text_as_text_and_numbers_as_numbers():
    frame = pd.DataFrame({"=name": ["=1+1", "-x", "a,b", None], "amount": [-5.0, 0.1, None, 1e6]})
    assert to_csv(frame) == "'=name,amount\n'=1+1,-5\n'-x,0.1\n\"a,b\",\n,1000000\n"
