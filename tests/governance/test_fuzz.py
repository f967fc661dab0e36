"""Damaged artifacts give a result or one of our errors. For a long run: python -m tests.governance.test_fuzz SECONDS"""

import json
import random
import sys
import time
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from consequa_x import governance
from consequa_x.errors import ConsequaError
from consequa_x.governance.display.cells import notebook_blocks
from consequa_x.support.documents import load_document
from consequa_x.support.jsontext import pretty_json
from tests.governance.builders import APPROVED

ODD_VALUES = [
    *(None, True, False, 0, -1, 1.5, 2.0, 2**63, 10**40, 1e308, "", " ", "\0", "é😀", "a\nb", "x" * 20_000),
    *([], {}, [[]], [None], [{}], {"": {}}, {"type": "object"}, {"add": 1.5}, {"value": []}, {"add": 2**53}),
    *("$", "$$", "$args", "$args.[", "*", "..", "/", "/-", "/steps/9", "/steps/0", "~2", "a.b", "1h", "9" * 30 + "d"),
    *("1 / refund.count > 0", "!", "has(order.checked)", "'", "(" * 99, "dyn(1)", "[1].all(x, x > 0)", "b'\\xff'"),
    *("string", "array", "object", "number", "integer", "avoid", "maintain", "always", "retry", "verify_then_retry"),
    *("move", "copy", "remove", "test", "guard-denied", "failed", "success", "2020-01-01T00:00:00"),
]


def originals(folder):
    shop = governance.create_example(folder / "shop")
    found = {name: load_document(shop / f"{name}.yaml").value for name in ("intent", "policy", "workflow")}
    found["catalog"] = [load_document(path).value for path in sorted((shop / "capabilities").iterdir())]
    found["workflow"]["transitions"] = [
        {"from": "check", "to": "refund", "condition": "order.checked"},
        {"from": "refund", "to": "close"},
    ]
    found["workflow"]["steps"][1] |= {"on_failure": "verify_then_retry", "guard": {"name": "finance-ok"}}
    parts = found["workflow"], found["policy"], found["catalog"]
    run = governance.run_workflow(*parts, guard_decisions=APPROVED, simulate=True, runs_root=folder / "runs")
    found["trace"] = run.to_dict()
    found["patch"] = {"changes": [{"op": "add", "path": "/guards/-", "value": {"name": "g"}, "from": "/version"}]}
    agent = {"workflow": "workflow.json", "policy": "policy.json", "capabilities": "catalog.json", "started_by": []}
    found["network"] = {"network_id": "n", "shared_policy": "policy.json", "max_chain": 2, "agents": {"a": agent}}
    for name, value in found.items():
        (folder / f"{name}.json").write_text(json.dumps(value))
    return found


def slots(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def damaged(value, chance, odd_values):
    """The text and suffix of a file in which values, keys or bytes were changed."""
    box = [deepcopy(value)]
    for _ in range(chance.choice([1, 1, 1, 2, 4])):
        places = list(slots(box))
        (parent, key), (other, its_key) = chance.choice(places), chance.choice(places)
        new = deepcopy(chance.choice(odd_values) if chance.random() < 0.7 else other[its_key])
        action = chance.random()
        if action < 0.7 or parent is box:
            parent[key] = new
        elif action < 0.85 or isinstance(parent, list):
            del parent[key]
        else:
            parent[chance.choice([str(its_key), str(new)[:40]])] = parent.pop(key)
    as_yaml = chance.random() < 0.2
    text = bytearray((yaml.safe_dump(box[0]) if as_yaml else json.dumps(box[0])).encode())
    while text and chance.random() < 0.15:
        start = chance.randrange(len(text))
        text[start : start + chance.randrange(4)] = chance.choice(
            [b"\xff", b"&a ", b"*a", b"\t", b'"', b"!!", b"\\ud800"]
        )
    return bytes(text), ".yaml" if as_yaml else ".json"


def use(folder, name, path):
    """Take a file as far as it goes, through every command that reads its kind."""
    files = {kind: folder / f"{kind}.json" for kind in ("intent", "policy", "workflow", "catalog", "trace")} | {
        name: path
    }
    parts = files["workflow"], files["policy"], files["catalog"]
    options = {"guard_decisions": APPROVED, "simulate": True, "runs_root": folder / "runs", "max_states": 500}
    if name in ("intent", "policy", "catalog"):
        with suppress(ConsequaError):
            pretty_json(governance.rerun(files["intent"], *parts[1:], **options).to_dict())
    if name in ("workflow", "policy", "catalog"):
        run = governance.run_workflow(*parts, **options)
        pretty_json(run.to_dict())
        run._repr_html_()
    if name == "trace":
        list(notebook_blocks({"trace": str(path)}))
        pretty_json(governance.report_state(*parts, path).value)
        governance.draft_patch(*parts, path, created_by="a", store=governance.PatchStore(path.parent / "unused"))
    if name == "network":
        pretty_json(governance.run_network(path, "a", **options).to_dict())
    if name == "patch":
        with TemporaryDirectory() as root:
            store, case = (
                governance.PatchStore(root),
                dict.fromkeys(("kind", "rationale", "expected_effect", "risk_level"), "x"),
            )
            patch = store.propose(path, created_by="a", target="policy", target_ref=files["policy"], **case)
            store.submit(patch.id, workflow=parts[0], capabilities=parts[2])
            store.approve(patch.id, actor="b", reason="x")
            store.apply(patch.id)


def try_one(folder, found, seed):
    """True if the damaged file gave a result."""
    chance = random.Random(seed)
    name = chance.choice(sorted(found))
    # A network names files, and those must stay inside the folder.
    odd_values = [each for each in ODD_VALUES if name != "network" or not str(each).startswith(("/", ".."))]
    text, suffix = damaged(found[name], chance, odd_values)
    path = folder / f"damaged{suffix}"
    path.write_bytes(text)
    try:
        use(folder, name, path)
    except ConsequaError:
        return False
    return True


def test_damaged_artifacts_give_results_or_our_errors(tmp_path):
    found = originals(tmp_path)
    assert {try_one(tmp_path, found, seed) for seed in range(60)} == {True, False}


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        found, end, seed, results = originals(Path(scratch)), time.time() + float(sys.argv[1]), 0, 0
        while time.time() < end:
            seed += 1
            try:
                results += try_one(Path(scratch), found, seed)
            except Exception as error:
                print(f"seed {seed}: {error!r:.200}", flush=True)
        print(f"{seed:,} files, {results:,} results")
