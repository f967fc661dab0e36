"""However a conversation is logged and delivered, its calls are read once each, in order, with their results."""

import gzip
import json
import random
from itertools import pairwise

import pytest

from consequa_x.logs import LOG_FORMATS, batches, read_runs
from consequa_x.logs.batches import map_runs
from consequa_x.logs.formats import formats_named
from consequa_x.support.parallel import Executor
from consequa_x.support.spill import Spill
from tests.logs import tellers
from tests.logs.frameworks import tellers as frameworks
from tests.logs.frameworks.test_event_logs import EVENT_LOGS
from tests.logs.mixing import keep
from tests.logs.tellers import Lines, conversation

TELLERS = tellers.TELLERS | frameworks.TELLERS
ANY_ORDER = set(tellers.TELLERS) | set(frameworks.ANY_ORDER)


def delivered(logs, folder, seeded, *, shuffled):
    """The records of several conversations in turns, some of them twice, in pages, and over several files."""
    records = []
    while logs := [log for log in logs if log]:
        log = seeded.choice(logs)
        records.append(log[0] if seeded.random() < 0.15 else log.pop(0))
    if shuffled:
        seeded.shuffle(records)
    units = []
    while records:
        size = seeded.choice([0, 0, 1, 3])
        page, records = records[: size or 1], records[size or 1 :]
        lines = [line for record in page for line in (record if isinstance(record, Lines) else [record])]
        units.append([{"data": lines, "next_cursor": "more"}] if size else lines)
    units.append([{"data": [], "next_cursor": None}])
    cuts = [0, *sorted(seeded.randrange(len(units)) for _ in range(seeded.randrange(12))), len(units)]
    folder.mkdir()
    for number, (start, end) in enumerate(pairwise(cuts)):
        data = "".join(json.dumps(line) + "\n" for unit in units[start:end] for line in unit).encode()
        is_packed = seeded.random() < 0.2
        (folder / f"{number}.jsonl{'.gz' * is_packed}").write_bytes(gzip.compress(data) if is_packed else data)
    return folder


def calls_of(runs):
    told = [[(call.tool, call.arguments, call.result) for call in run.calls] for run in runs]
    return sorted(filter(None, told), key=lambda calls: json.dumps(calls, sort_keys=True))


@pytest.mark.parametrize("name", TELLERS)
def test_a_conversation_gives_the_same_calls_however_it_is_delivered(name, tmp_path, monkeypatch, seeds=range(6)):
    monkeypatch.setattr(batches, "SPLIT_BYTES", 3000)
    for seed in seeds:
        seeded = random.Random(f"{name} {seed}")
        runs = [conversation(seeded, number) for number in range(seeded.randint(1, 3))]
        logs = [list(TELLERS[name](run)) for run in runs]
        folder = delivered(logs, tmp_path / str(seed), seeded, shuffled=name in ANY_ORDER and seed % 3)
        cautions, in_pieces = [], []
        read = list(read_runs(folder, warn=cautions.append))
        assert calls_of(read) == calls_of(runs), seed
        assert [each for each in cautions if "equal to another file" not in each] == [], seed
        if seed % 3 == 1:
            found = map_runs(keep, [folder], None, Executor(), Spill(), in_pieces.append)
            assert ([run for _, some in found for run in some], in_pieces) == (read, cautions), seed


def test_every_format_is_told():
    run, told = conversation(random.Random(0), 0), set()
    for teller in TELLERS.values():
        for record in teller(run):
            for line in record if isinstance(record, Lines) else [record]:
                for inner in (line, line.get("data")) if isinstance(line, dict) else (line,):
                    told.add(next((name for name, each in formats_named(None).items() if each.recognises(inner)), None))
    # An audit's own traces hold only the calls that have a contract, and a table needs a mapping.
    assert set(LOG_FORMATS) - told == {"anthropic", "traces", "table", *EVENT_LOGS}
