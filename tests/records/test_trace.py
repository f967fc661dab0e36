import copy
import dataclasses
import json
import pickle

import pytest

from consequa_x import (
    ConsequaTypeError,
    Event,
    EventType,
    OutcomeContract,
    SchemaVersionError,
    Trace,
    ValidationError,
)
from tests.records.samples import trace, wire


def changed(place, value):
    document = parent = wire()
    *steps, last = [int(step) if step.isdigit() else step for step in place.split(".")]
    for step in steps:
        parent = parent[step]
    parent[last] = value
    return document


def test_records_are_frozen_keyword_only_and_checked():
    event = Event(id="e", type="retrieval", time_ms=0)
    assert event.type is EventType.RETRIEVAL
    with pytest.raises(AttributeError):
        event.id = "other"
    with pytest.raises(ConsequaTypeError, match="keyword only"):
        Event("e", "retrieval", 0)
    for time_ms in (True, 1.5, "0"):
        with pytest.raises(ConsequaTypeError, match="time_ms"):
            Event(id="e", type="retrieval", time_ms=time_ms)
    with pytest.raises(ValidationError, match="time_ms"):
        dataclasses.replace(event, time_ms=-1)


def test_a_contract_lasts_until_its_deadline_plus_stability():
    assert OutcomeContract(contract_id="c", predicate="p", expected={}, deadline_ms=10, stability_ms=5).horizon_ms == 15


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("colour", "red", "unknown field `colour`"),
        ("actions.0.contract.colour", "red", "unknown field `colour`"),
        ("actions", [], "length >= 1"),
        ("trace_id", "", "length >= 1"),
        ("events.0.time_ms", -1, ">= 0"),
        ("events.0.parent_ids", ["ghost"], "undeclared parent 'ghost'"),
        ("events.0.parent_ids", ["sent"], "form a cycle"),
        ("events.0.parent_ids", ["ask"], "form a cycle"),
        ("events.1.data.action_id", "ghost", "undeclared action 'ghost'"),
        ("responses.0.action_id", "ghost", "undeclared action 'ghost'"),
        ("assessments.0.action_id", "ghost", "undeclared action 'ghost'"),
        ("assessments.0.evidence_event_ids", ["ghost"], "undeclared event 'ghost'"),
        ("observations.0.as_of_ms", 101, "cannot see the future"),
        ("verifications.0.action_id", "ghost", "undeclared action 'ghost'"),
        ("verifications.0.contract_id", "ghost", "undeclared contract 'ghost'"),
        ("verifications.0.evidence", [], "length >= 1"),
        ("verifications.0.evidence.0.observation_id", "ghost", "undeclared observation 'ghost'"),
        ("verifications.0.evidence.0.source", "other", "another source or watermark"),
        ("verifications.0.evidence.0.as_of_ms", 99, "another source or watermark"),
        ("verifications.0.observed_at_ms", 99, "earlier than its observation"),
        ("verifications.0.target_effect_ids", ["x"], "within attributable_effect_ids"),
        ("verifications.0.attributable_effect_ids", ["x"], "within effect_ids"),
        ("verifications.0.origin", "unknown", "confirmed exactly when"),
        ("verifications.0.status", "unknown", "cannot have target_effect_ids"),
        ("verifications.0.findings", [{"code": "lower"}], "matching regex"),
        ("verifications.0.findings", [{"code": "A"}, {"code": "A"}], "repeat a code"),
        ("verifications.0.findings", [{"code": "A", "effect_ids": ["x"]}], "of a finding must lie within"),
        ("labels", {"model": ["a"]}, "labels"),
    ],
)
def test_an_inconsistent_trace_is_refused(place, value, message):
    with pytest.raises(ValidationError, match=message):
        Trace.from_dict(changed(place, value))


@pytest.mark.parametrize("field", ["actions", "events", "responses", "assessments", "observations"])
def test_a_repeated_id_is_refused(field):
    with pytest.raises(ValidationError, match="is repeated"):
        Trace.from_dict(changed(field, wire()[field] * 2))


def test_a_parent_may_stand_after_its_child():
    assert [event.id for event in trace(events=wire()["events"][::-1]).events] == ["sent", "ask"]


def test_a_trace_survives_every_kind_of_copy():
    original = trace(labels={"model": "m"})
    original.get_action()
    assert Trace.from_json(original.to_json(indent=2)) == original
    assert Trace.from_dict(original.to_dict()) == original
    assert pickle.loads(pickle.dumps(original)) == original
    assert pickle.loads(pickle.dumps(trace())) == trace()
    assert copy.deepcopy(original) == original
    assert dataclasses.replace(original, verifications=()).verifications_for() == ()


def test_a_trace_is_written_in_the_lowest_version_that_carries_it():
    plain = trace(schema_version="1.1", labels={}).to_dict()
    assert (plain["schema_version"], "labels" in plain) == ("1.0", False)
    assert trace(labels={"model": "m"}).schema_version == trace(time_base="steps").schema_version == "1.1"


@pytest.mark.parametrize(("version", "message"), [("0.1", "migrate"), ("2.0", "Upgrade")])
def test_another_version_says_what_to_do(version, message):
    with pytest.raises(SchemaVersionError, match=message):
        Trace.from_json(json.dumps(wire() | {"schema_version": version}))


def test_latest_means_latest_in_time():
    [claim] = wire()["assessments"]
    made = trace(assessments=[claim | {"assessment_id": "late", "time_ms": 50}, claim])
    assert made.latest_assessment().assessment_id == "late"
    assert len(made.assessments_for("a")) == 2
    assert trace(verifications=[]).latest_verification() is None


def test_among_several_actions_one_must_be_named():
    [action] = wire()["actions"]
    made = trace(actions=[action, action | {"action_id": "b", "contract": action["contract"] | {"contract_id": "d"}}])
    assert made.responses_for("b") == ()
    with pytest.raises(ValidationError, match="has 2 actions"):
        made.responses_for()
    with pytest.raises(ValidationError, match="no action 'z'"):
        made.get_action("z")


def test_traces_of_the_other_package_are_kept_exactly(shared_data):
    paths = sorted((shared_data / "interop" / "schema-1.0").glob("*.json"))
    assert len(paths) == 12
    for path in paths:
        assert Trace.from_json(path.read_bytes()).to_dict() == json.loads(path.read_text())


def test_how_a_claim_was_read_takes_schema_1_2():
    wire = trace().to_dict()
    claim = {"assessment_id": "c", "action_id": wire["actions"][0]["action_id"], "status": "success", "time_ms": 1}
    versions = [
        Trace.from_dict(wire | {"assessments": [claim | more]}).schema_version for more in ({}, {"inferred": True})
    ]
    assert versions == ["1.0", "1.2"]
