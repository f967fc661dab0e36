"""Logs of every format, mixed up and spread over files, with all the ways in which one record leans on another."""

import gzip
import json

from tests.logs import samples
from tests.logs.fuzzing import reshaped, scrambled
from tests.logs.samples import SAMPLES, TRACE, agent, answers, asks, model, span, tool, user


def keep(number, runs):
    """A `consume` that workers can import."""
    return number, list(runs)


def _random_id(random):
    return f"{random.getrandbits(128):032x}"


def _sample(random):
    document = random.choice(list(SAMPLES.values()))[1]()
    if random.random() < 0.8:
        document = json.loads(json.dumps(document).replace(TRACE, _random_id(random)))
    return document if isinstance(document, list) else [document]


def _history(random):
    one, two = random.choice([("c1", "c1"), (None, None), (_random_id(random), _random_id(random))])
    opening = user(random.choice(["Hi.", f"Refund {random.randrange(5)}."]))
    return [opening, agent("Yes?"), user("Go."), asks(one), answers(one, "r1"), asks(two), answers(two, "r2"), agent()]


def _ids(random):
    name = f"run-{random.randrange(6)}"
    return random.choice([{}, {}, {"id": name}, {"conversation_id": name}])


def _requests(random):
    messages, ids = _history(random), _ids(random)
    pairs = [({"messages": messages[:end], **ids}, {"choices": [{"message": messages[end]}]}) for end in (1, 3, 5, 7)]
    if random.random() < 0.5:
        return [half for pair in pairs for half in pair]
    return [{"request": request, "response": response} for request, response in pairs]


def _snapshots(random):
    messages, ids = _history(random), _ids(random)
    return [{"messages": messages[random.choice([0, 0, 3]) : end], **(ids or _ids(random))} for end in (2, 5, 8)]


def _messages(random):
    ids = _ids(random)
    return [message | ids for message in [*_history(random), answers("lost")]]


def _stored_responses(random):
    one, two = (f"resp_{_random_id(random)}" for _ in range(2))
    call = {"type": "function_call", "call_id": "c1", "name": "refund", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "c1", "output": "r1"}
    return [
        {"model": "m", "input": "Go."},
        {"id": one, "object": "response", "output": [call]},
        {"request": {"input": [result], "previous_response_id": one}, "response": {"id": two, "output": [agent()]}},
    ]


def _traces_of_one_conversation(random):
    name = {random.choice(["gen_ai.conversation.id", "metadata.thread_id"]): f"run-{random.randrange(6)}"}
    traces = [_random_id(random) for _ in range(2)]
    return [span(n, n, n + 1, tool(f"c{n}") | (name if n % 2 else {}), trace=traces[n // 3]) for n in range(1, 6)]


def _models_only(random):
    call_id = _random_id(random)
    turns = [model([user()], [asks(call_id)]), model([answers(call_id)], [agent()])]
    return [span(1, 2 * n, 2 * n + 1, turn, trace=_random_id(random)) for n, turn in enumerate(turns)]


def _posts_and_patches(random):
    stream, trace_id = [], _random_id(random)
    for run in samples.langsmith()["child_runs"]:
        run["id"] = _random_id(random)
        ending = {key: run.pop(key, None) for key in ("outputs", "end_time", "error")}
        stream += [run | {"trace_id": trace_id}, {"operation": "patch", "id": run["id"], **ending}]
    return stream[random.randrange(2) :]


def _claude_sessions(random):
    rows = [row | {"uuid": _random_id(random)} for row in samples.claude_agent()[1:-1]]
    first, resumed = ({"sessionId": _random_id(random)} for _ in range(2))
    prompt = {"type": "user", "message": user("Before any id.")}
    return [{"type": "summary"}, prompt, *(row | first for row in rows[:3]), *(row | resumed for row in rows)]


_STORIES = [
    *(_sample, _sample, _sample, _requests, _requests, _snapshots, _messages, _stored_responses),
    *(_traces_of_one_conversation, _models_only, _posts_and_patches, _claude_sessions),
]


def mixed_logs(folder, random, damaged=None):
    """Two folders of logs, whose files have the same names. A third of them are `damaged`, unless that is given."""
    damaged = random.random() < 1 / 3 if damaged is None else damaged
    kinds = random.sample(_STORIES, random.choice([1, 2, 4, len(_STORIES)]))
    stories = [random.choice(kinds)(random) for _ in range(random.randrange(3, 16))]
    lines = []
    while stories := [story for story in stories if story]:
        story = random.choice(stories[: random.choice([1, 1, 3, 99])])
        record = story[0] if random.random() < 0.05 else story.pop(0)
        if damaged and random.random() < 0.04:
            record = random.choice([reshaped(record, random), {"order": 1}])
        wrapped = {"data": [record]} if random.random() < 0.05 else record
        lines.append(json.dumps(wrapped).encode() + random.choice([b"\n"] * 8 + [b"\r\n", b"\n\n"]))
    names = ["a/1.jsonl", "a/2.jsonl", "b/1.jsonl", "b/2.jsonl.gz"]
    cuts = [0, *sorted(random.randrange(len(lines) + 1) for _ in names[1:]), len(lines)]
    for name, start, end in zip(names, cuts, cuts[1:], strict=False):
        data = random.choice([b"", b"\xef\xbb\xbf"]) + b"".join(lines[start:end])
        if damaged and random.random() < 0.15:
            data = scrambled(data, random)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    samples.write(folder / "a/table.jsonl", *[{"order": number, "note": "x" * 50} for number in range(20)])
    return [folder / "a", folder / "b"]
