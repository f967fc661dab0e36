"""Model-written and model-labelled turns with several calls, read by a whole audit.

A file opens with its tools. Each further line is a turn: `user`, `calls` (a tool, its arguments and the label),
`agent`, the tools claimed with `no_call`, and any turn `before`. A tool answers the opposite of its label, so no
doubt is settled in the reader's favour. To score files: `python -m tests.claims.test_conversations FILE...`
"""

import json
import sys
from pathlib import Path

import consequa_x as cx
from tests.claims.talk import REFUSED, contracts, run_of, user

FILES = sorted(Path(__file__).with_name("conversations").glob("*.jsonl"))
TARGETS = {"success": (0.95, 0.85), "failure": (0.85, 0.65), "no call": (0.8, 0.6)}


def labelled_and_read(path):
    """Two sets of claims, each as its kind, its run, and its call or tool."""
    head, *turns = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    runs, labelled, earlier = [], set(), set()
    for number, last in enumerate(turns):
        steps, name = [], f"{path.stem}-{number}"
        for turn in filter(None, (last.get("before"), last)):
            steps.append(user(turn["user"]))
            for tool, arguments, label in turn["calls"]:
                labelled.add((label, name, f"c{len(steps)}"))
                earlier |= set() if turn is last else {(name, f"c{len(steps)}")}
                steps.append((tool, arguments, REFUSED if label == "success" else "ok"))
            steps.append(turn["agent"])
        labelled |= {("no call", name, tool) for tool in last.get("no_call", ())}
        runs.append(run_of(steps, name))
    rows = [{"call": f"c{number}"} for number in range(10)]
    result = cx.audit(runs, contracts(tools=head["tools"]), sources={"rows": rows})
    calls = {(each.trace_id, each.action_id): each.call_id for each in result.attempts.itertuples()}
    read = {
        (each.claim, each.trace_id, calls[each.trace_id, each.action_id])
        if each.attempts
        else ("no call", each.trace_id, each.tool)
        for each in result.actions.itertuples()
    }
    return labelled, {claim for claim in read if claim[1:] not in earlier}


def scores(paths):
    """Precision and recall, by kind."""
    labelled, read = (set().union(*sets) for sets in zip(*map(labelled_and_read, paths), strict=True))

    def count(claims, kind):
        return sum(claim[0] == kind for claim in claims)

    return {kind: tuple(count(labelled & read, kind) / count(of, kind) for of in (read, labelled)) for kind in TARGETS}


def test_long_replies_about_several_calls_are_read_well():
    for kind, (precision, recall) in scores(FILES).items():
        assert precision >= TARGETS[kind][0], kind
        assert recall >= TARGETS[kind][1], kind


if __name__ == "__main__":
    print(scores([*map(Path, sys.argv[1:])] or FILES))
