import json

import pytest

from consequa_x import OutcomeContract, TraceRecorder, all_of
from consequa_x.loading import read_trace
from tests.records.samples import HOSTILE, is_inert, save, trace, wire

[READ] = wire()["observations"]


@pytest.fixture
def verify(cli, tmp_path):
    def run(recorded, reads, *options):
        paths = [tmp_path / f"read{number}.json" for number in range(len(reads))]
        for path, read in zip(paths, reads, strict=True):
            path.write_text(json.dumps(read))
        new = tmp_path / "new.json"
        result = cli("verify", save(tmp_path / "t.json", recorded), "--readback", *paths, *options, "--output", new)
        result.trace = read_trace(new) if new.exists() else None
        return result

    return run


def present(name, **expected):
    return OutcomeContract(contract_id=name, predicate="record_present", expected=expected, deadline_ms=100)


def recorded(*contracts):
    recorder = TraceRecorder("t", actor="agent", clock=lambda: 1)
    for number, contract in enumerate(contracts):
        recorder.register(f"a{number}", "tool", {}, contract=contract).call(lambda: {"id": "r1"})
    return recorder.trace()


def read(source, **values):
    records = [{"effect_id": "r1" if source == "tickets" else "m1", "committed_at_ms": 2, **values}]
    return READ | {"observation_id": source, "source": source, "scope": {"order": "o1"}, "records": records}


def test_a_receipt_is_added_and_holds_when_checked_again(verify, cli, tmp_path):
    result = verify(trace(observations=[], verifications=[]), [READ])
    assert result.trace.observations == trace().observations
    assert result.trace.latest_verification().target_effect_ids == ("rf",)
    assert "a: satisfied, origin confirmed" in result.out
    assert "1 receipt checked again" in cli("validate", tmp_path / "new.json").out


def test_the_id_that_the_tool_returned_confirms_origin(verify):
    result = verify(recorded(present("c", order="o1")), [read("tickets", order="o1")], "--scope-field", "order")
    assert result.trace.latest_verification().origin == "confirmed"


def test_a_later_outage_erases_nothing(verify):
    result = verify(trace(), [[READ | {"observation_id": "later", "available": False, "records": []}]])
    assert [receipt.status for receipt in result.trace.verifications] == ["satisfied", "unknown"]
    assert "the state is satisfied" in result.out


def test_each_part_of_a_composite_has_its_source_and_scope(verify):
    contract = all_of("both", present("ticket", order="o1", kind="return"), present("mail", order="o1", to="ann"))
    reads = [read("tickets", order="o1", kind="return"), read("outbox", order="o1", to="ann")]
    options = "--part-source ticket=tickets --part-source mail=outbox --scope-field order --scope-field mail=to"
    receipt = verify(recorded(contract), reads, *options.split()).trace.latest_verification()
    assert receipt.status == "satisfied"
    assert [(each.source, each.details["layout"]["scope_fields"]) for each in receipt.evidence] == [
        ("tickets", ["order"]),
        ("outbox", ["order", "to"]),
    ]


@pytest.mark.parametrize(
    ("reads", "options", "message"),
    [
        ([READ], "", "Choose one, such as --action 'a0'"),
        ([READ], "--action a11", "Did you mean 'a1'?"),
        ([READ], "--action a0 --scope-field ordr", "Did you mean 'order'?"),
        ([READ], "--action a0 --part-source c=tickets", "all_of or any_of"),
        ([{"source": "x"}], "--action a0", "read0.json: not a valid readback: Object missing required field"),
        ([READ, READ | {"records": []}], "--action a0", "read1.json: another readback has the observation_id 'read'"),
        ([[]], "--action a0", "no readback"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(verify, reads, options, message):
    result = verify(recorded(present("c", order="o1"), present("d", order="o2")), reads, *options.split())
    assert (result.status, result.trace) == (2, None)
    assert message in result.err


def test_a_hostile_id_stays_text(verify):
    result = verify(trace("t", HOSTILE), [READ | {"observation_id": "new", "source": HOSTILE}])
    assert "=cmd" in result.out
    assert is_inert(result.out)
