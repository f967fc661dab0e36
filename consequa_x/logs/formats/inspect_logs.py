"""Inspect's evaluation logs, as `.json` or `.eval`. Each sample and epoch is a run."""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from consequa_x.logs.fragments import WholeChat
from consequa_x.logs.histories import transcript_of
from consequa_x.logs.log import Log
from consequa_x.logs.messages import call_of, events_in
from consequa_x.logs.run import Call, Message
from consequa_x.logs.times import milliseconds
from consequa_x.logs.transcript import Transcript
from consequa_x.logs.values import as_object, labels_of
from consequa_x.support.lenient import Json, as_name

KEYS = frozenset(("eval", "epoch"))

_ATTACHMENT = "attachment://"


def recognises(record: Any) -> bool:
    return isinstance(record, dict) and (
        (isinstance(record.get("eval"), dict) and "task" in record["eval"])
        or record.keys() >= {"epoch", "events", "id"}
    )


def read(record: Json, log: Log) -> None:
    log.check([])
    spec = record.get("eval") or {}
    for sample in record.get("samples") or () if spec else [record]:
        epoch = sample.get("epoch", 1)
        run_id = (as_name(sample["id"]) or log.place) + ("" if epoch == 1 else f"-epoch-{epoch}")
        facts = {"task": spec.get("task"), "model": spec.get("model"), "sample": sample["id"], "epoch": epoch}
        labels = labels_of(as_object(spec.get("metadata")) | as_object(sample.get("metadata")) | facts)
        steps = list(_steps(sample))
        # An agent that runs its own tools leaves no tool events, and its final messages may lack earlier turns.
        replies = [event.get("output") for event in sample.get("events") or () if event.get("event") == "model"]
        log.check(_resolved(replies, sample.get("attachments") or {}), steps)
        log.add(WholeChat(run_id, steps, [], labels), len(steps))


def is_aside(record: Json) -> bool:
    return False


def _steps(sample: Json) -> Iterator[Call | Message]:
    """The messages give the order. Tool events add times, and the calls of subagents, lost turns and failed tries."""
    attachments = sample.get("attachments") or {}
    # Calls in the sample's own input are examples, which never ran.
    messages = [
        each for each in sample.get("messages") or () if each.get("source") != "input" or each["role"] == "user"
    ]
    told = transcript_of(_resolved(messages, attachments)).steps
    tries = [*(sample.get("error_retries") or ()), sample]
    ran = [_call(event, attachments) for each in tries for event in _tool_events(each.get("events") or ())]
    places: dict[tuple[str | None, str], deque[int]] = defaultdict(deque)
    for place, call in enumerate(ran):
        places[call.call_id, call.tool].append(place)
    matched = {
        id(step): found.popleft()
        for step in told
        if isinstance(step, Call) and (found := places[step.call_id, step.tool])
    }
    anchors = set(matched.values())

    def unmatched_from(place: int) -> Iterator[Call]:
        while place < len(ran) and place not in anchors:
            yield ran[place]
            place += 1

    opening = 1 if told and isinstance(told[0], Message) and told[0].role == "user" else 0
    yield from told[:opening]
    yield from unmatched_from(0)
    for step in told[opening:]:
        if id(step) in matched:
            call = ran[matched[id(step)]]
            yield call if call.answered else step
            yield from unmatched_from(matched[id(step)] + 1)
        else:
            yield step


def _tool_events(events: Any) -> Iterator[Json]:
    for event in events:
        if event.get("event") == "tool":
            yield event
        yield from _tool_events(event.get("events") or ())


def _call(event: Json, attachments: Json) -> Call:
    fields = _resolved({key: event.get(key) for key in ("id", "function", "arguments", "result", "error")}, attachments)
    call, pairing = call_of(fields), Transcript()
    call.started_ms, call.ended_ms = milliseconds(event.get("timestamp")), milliseconds(event.get("completed"))
    if event.get("failed") and not fields["error"]:  # The tool raised, and the sample ended there.
        call.answered, call.marked = True, "timeout"
    elif not event.get("pending"):
        pairing.add([call, *events_in({**fields, "role": "tool", "content": fields["result"]})])
    return call


def _resolved(value: Any, attachments: Json) -> Any:
    """Inspect stores long texts once, and points to them."""
    if isinstance(value, str):
        return attachments.get(value.removeprefix(_ATTACHMENT), value) if value.startswith(_ATTACHMENT) else value
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    return [_resolved(item, attachments) for item in value] if isinstance(value, list) else value
