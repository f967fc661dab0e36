"""One conversation in every framework's format."""

import json
import random
from operator import attrgetter

import pytest

from consequa_x.errors import ValidationError
from consequa_x.logs import Call, Message, Run, batches, read_runs, runs_in
from consequa_x.logs.formats.frameworks import FORMATS
from consequa_x.support.parallel import Executor
from consequa_x.support.spill import Spill
from tests.logs.frameworks.reading import brief, recorded
from tests.logs.frameworks.tellers import T0, TELLERS
from tests.logs.frameworks.test_event_logs import EVENT_LOGS
from tests.logs.mixing import keep

UNNAMED = [("adk", "handoff_events"), ("adk", "handoff"), ("autogen", "handoff"), ("autogen", "handoff_state")]
"""Two conversations, each in two records that share no run id."""


def conversation(name, call_ids=None):
    """Two parallel calls, and in a second turn one that repeats the first to the letter."""
    ids = iter(call_ids or (f"call_{name}{number}Zq83LmT2vRb9KdW4" for number in range(3)))

    def refund(order, second):
        fields = {"call_id": next(ids), "answered": True, "started_ms": T0 + second * 1000}
        return Call(tool="refund", arguments={"order": order}, result={"id": f"rf_{order}"}, **fields)

    def says(role, text, second):
        return Message(role=role, text=text, time_ms=T0 + second * 1000)

    first = [says("user", "Refund both.", 1), refund("A1", 2), refund("A2", 2), says("agent", "Done.", 3)]
    return Run(id=name, steps=[*first, says("user", "Again.", 4), refund("A1", 5), says("agent", "Done.", 6)])


def expected(run, name):
    return run.id, [brief(step) for step in run.steps if name != "smolagents" or getattr(step, "role", "") != "agent"]


def test_every_format_has_a_teller():
    assert TELLERS.keys() | EVENT_LOGS.keys() == dict(FORMATS).keys()


@pytest.mark.parametrize("name", TELLERS)
@pytest.mark.parametrize("call_ids", [None, ("call_0", "call_1", "call_0")])
def test_records_may_be_shuffled_repeated_and_split_across_files(name, call_ids, tmp_path):
    runs = [conversation("a", call_ids), conversation("b", call_ids)]
    records = [record for run in runs for record in TELLERS[name](run)] * 2
    for seed in range(5):
        random.Random(seed).shuffle(records)
        (tmp_path / "1.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records[::2]))
        (tmp_path / "2.json").write_text(json.dumps({"data": records[1::2]}))
        warnings = []
        found = sorted(read_runs(tmp_path, name if seed else None, warn=warnings.append), key=lambda run: run.id)
        assert [(run.id, [*map(brief, run.steps)]) for run in found] == [expected(run, name) for run in runs]
        assert not warnings


def test_logs_that_are_read_in_pieces_give_the_same_runs(tmp_path, monkeypatch):
    records = [record for name, tell in TELLERS.items() for record in tell(conversation(name))]
    records += [recorded(library)[form] for library, form in UNNAMED]
    random.Random(0).shuffle(records)
    (path := tmp_path / "log.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    monkeypatch.setattr(batches, "SPLIT_BYTES", 2000)
    found = batches.map_runs(keep, [path], None, Executor(), Spill(), pytest.fail)
    whole, by_id = list(read_runs(path)), attrgetter("id")
    assert sorted((run for _, runs in found for run in runs), key=by_id) == sorted(whole, key=by_id)
    assert len(whole) == len(TELLERS) + 2


def places(value):
    for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, name
        yield from places(inner) if isinstance(inner, dict | list) else ()


@pytest.mark.parametrize("name", TELLERS)
def test_a_damaged_record_is_read_or_refused_and_never_crashes(name):
    text, chance, refused = json.dumps(TELLERS[name](conversation("a"))), random.Random(name), 0
    for _ in range(150):
        records = json.loads(text)
        holder, place = chance.choice(list(places(records)))
        holder[place] = chance.choice([None, 7, -1.5, True, "x", [], [1], {}, {"a": 1}])
        try:
            runs = runs_in(records)
        except ValidationError:
            refused += 1
        else:
            assert all(isinstance(run.id, str) and all(type(c.tool) is str for c in run.calls) for run in runs)
    assert 0 < refused < 150
