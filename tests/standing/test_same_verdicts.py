"""However the logs are cut into nights, a state ends with the verdicts of one audit over all of them."""

import random
from unittest.mock import patch

import pytest

import consequa_x as cx
from consequa_x.logs import Run
from research.audit_worlds.evidence import Evidence, _chat, _otlp, _write_jsonl
from research.audit_worlds.generate import generate

COMPARED = ["state", "severity", "advice", "cause", "codes", "records"]


def verdicts(result):
    return {row.pop("uid"): row for row in result.actions[["uid", "trace_id", *COMPARED]].to_dict("records")}


def nights_of(runs, has_clock, chance):
    """Runs are cut between calls, and come late and twice. A chat record repeats its history, so those keep order."""
    nights = [[], [], []]
    for run in runs:
        ends = sorted({chance.randrange(2, len(run.steps) + 1), len(run.steps)})
        places = [chance.randrange(3) for _ in ends]
        for start, end, night in zip([0, *ends], ends, places if has_clock else sorted(places), strict=False):
            record = (_otlp if has_clock else _chat)(Run(id=run.id, steps=run.steps[start * has_clock : end]))
            nights[night].append(record)
            if night < 2 and chance.random() < 0.3:
                nights[night + 1].append(record)
    return [each for each in nights if each]


def both_ways(seed, folder):
    world = generate(seed)
    evidence = Evidence(world, folder)
    runs = [evidence._run(name, calls) for name, calls in world.runs.items()]
    nights = nights_of(runs, world.setup.clock, random.Random(seed))
    logs = [_write_jsonl(folder / f"night-{number}.jsonl", records) for number, records in enumerate(nights)]
    contracts, options = cx.load_contracts(evidence.contracts()), {"sources": evidence.stand_ins()}
    with patch("time.time_ns", lambda: evidence.ms(world.reading.audited) * 10**6):
        try:
            whole = cx.audit(logs, contracts, **options)
            for log in logs:
                cx.audit(log, contracts, state=folder / "state.db", **options)
        except cx.ContractError:  # The source is refused, since it seems to be the wrong one.
            return None
    return whole, cx.load(folder / "state.db")


@pytest.mark.parametrize("first", range(0, 40, 20))
def test_nights_end_as_one_audit_does(first, tmp_path_factory):
    compared = 0
    for seed in range(first, first + 20):
        whole, standing = both_ways(seed, tmp_path_factory.mktemp("world")) or (None, None)
        # Four lost writes are findings, and stay so when a fifth puts the source in doubt.
        if whole and not whole.notes.in_doubt:
            assert verdicts(standing) == verdicts(whole), seed
            findings = standing.findings.query("status == 'open' and severity != 'unknown'")
            assert sorted(findings["uid"]) == sorted(whole.actions.query("severity <= 'medium'")["uid"]), seed
            assert sorted(standing.unexplained["record_id"]) == sorted(whole.unexplained["record_id"]), seed
            compared += whole.size
    assert compared > 20
