"""OpenTelemetry's log records: in OTLP, as an SDK prints them, and as Bedrock AgentCore puts them in CloudWatch.

A model call is logged as a record for each message of its prompt and one for its reply, or as one record with all of
them. The records are put in order of time and cut after each reply, which gives requests that repeat their history:

    user  choice(call a)  |  user  assistant(call a)  tool(a)  choice          one call, with its result

Coding agents log a record for each tool that ran, which is read as that tool's span.
"""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from consequa_x.logs.assembly import Assembly
from consequa_x.logs.attributes import resource_labels
from consequa_x.logs.formats.otlp import attributes_of, hex_id, value_of
from consequa_x.logs.fragments import Fragment
from consequa_x.logs.keys import ENTRY, RUN, Keys
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer, Event, events_in, timed
from consequa_x.logs.repeats import endings_of
from consequa_x.logs.run import Call, Message
from consequa_x.logs.span import Span
from consequa_x.logs.times import nanoseconds
from consequa_x.logs.transcript import Transcript
from consequa_x.logs.values import as_object, first
from consequa_x.records import Labels
from consequa_x.support.lenient import Json, as_name, parsed

_BATCHES = ("resourceLogs", "resource_logs")
_OF_A_RECORD = frozenset(
    ("severityNumber", "severity_number", "severityText", "observedTimeUnixNano", "observed_time_unix_nano")
)
KEYS = _OF_A_RECORD | {*_BATCHES, "scopeLogs"}

_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_TIMES = ("timeUnixNano", "time_unix_nano", "timestamp", "observedTimeUnixNano", "observed_timestamp")
_CONVERSATIONS = ("gen_ai.conversation.id", "session.id", "conversation.id", "session_id")
_TOOL_EVENTS = ("tool_result", "tool_call")
_ARGUMENTS = ("tool_input", "function_args", "arguments", "tool_parameters")

_Part = Literal["prompt", "reply", "summary"]
"""A summary is what AgentCore logs for a whole span, with parts of the history on either side."""

_encode = msgspec.json.Encoder(enc_hook=id).encode


class Logged(Fragment):
    """Messages of one model call."""

    trace_id: str | None
    file: str
    span_id: str | None
    time_ns: int
    part: _Part
    messages: list[list[Event]]
    conversation: str | None
    labels: Labels

    @property
    def scope(self) -> str:
        return self.trace_id or self.conversation or f"{self.file}:1"

    def list_keys(self, keys: Keys) -> None:
        keys.name(RUN if self.trace_id or self.conversation else ENTRY, self.scope)
        keys.name(RUN, self.conversation)
        for events in self.messages:
            keys.calls(events)

    def add_to(self, assembly: Assembly, at: int) -> None:
        known = assembly.gathering(ModelCalls).scopes.setdefault(self.scope, {})
        known.setdefault(_encode((self.span_id, self.time_ns or at, self.part, self.messages)), (at, self))


class ModelCalls:
    """The records of each trace, each once."""

    def __init__(self) -> None:
        self.scopes: dict[str, dict[bytes, tuple[int, Logged]]] = {}

    def settle(self, assembly: Assembly) -> None:
        conversations = assembly.conversations
        ordered = {
            scope: sorted(known.values(), key=lambda each: each[1].time_ns) for scope, known in self.scopes.items()
        }
        for scope, placed in sorted(ordered.items(), key=lambda each: each[1][0][1].time_ns):
            at, records = min(at for at, _ in placed), [record for _, record in placed]
            own_id = next((record.conversation for record in records if record.conversation), None)
            named = own_id or records[0].trace_id
            for told in list(_exchanges(records)) or [_summed_up(records)]:
                if named:
                    conversation = conversations.named(named, at)
                    conversation.in_rows, conversation.named = True, bool(own_id)  # A trace may be a single turn.
                else:
                    endings = endings_of(told.steps)
                    conversation = conversations.continued(told.steps, endings, scope, at, named=False, file=scope)
                for call in told.steps:
                    if isinstance(call, Call):
                        call.trace_id = records[0].trace_id
                conversation.label(records[0].labels)
                conversation.tell(told.steps, told.strays)


def _exchanges(records: list[Logged]) -> Iterator[Transcript]:
    """Each request with its reply. Calls of a model may overlap, and their spans tell them apart."""
    open_calls: dict[str | None, Transcript] = {}
    for record in records:
        if record.part != "summary":
            told = open_calls.setdefault(record.span_id, Transcript())
            for events in record.messages:
                told.add(events)
            if record.part == "reply":
                yield _with_marks(open_calls.pop(record.span_id))
    yield from map(_with_marks, open_calls.values())


def _with_marks(told: Transcript) -> Transcript:
    """Bedrock's result is logged twice, and only the second time with its status."""
    failed = {answer.call_id: answer.marked for answer in told.strays if answer.marked}
    for call in told.steps if failed else ():
        if isinstance(call, Call):
            call.marked = call.marked or failed.get(call.call_id)
    return told


def _summed_up(records: list[Logged]) -> Transcript:
    """Spans end from the inside out, and each repeats some of what the others say."""
    told, seen = Transcript(), set()
    for event in (event for record in records for events in record.messages for event in events):
        name = (
            (event.role, event.text.strip())
            if isinstance(event, Message)
            else (type(event), event.call_id or id(event))
        )
        if name not in seen or (isinstance(event, Answer) and event.marked):
            told.add([event], new_turn=False)
        seen.add(name)
    return _with_marks(told)


def recognises(record: Any) -> bool:
    if not isinstance(record, dict) or KEYS.isdisjoint(record):
        return False
    return _OF_A_RECORD.isdisjoint(record) or "body" in record or "attributes" in record


def read(record: Json, log: Log) -> None:
    log.check([])
    if not _OF_A_RECORD.isdisjoint(record):
        _read_record(record, record.get("body"), _resource_of(record), log)
        return
    for batch in [record] if "scopeLogs" in record else first(record, *_BATCHES) or ():
        resource = _resource_of(batch)
        for scope in first(batch, "scopeLogs", "scope_logs") or ():
            for each in first(scope, "logRecords", "log_records") or ():
                _read_record(each, value_of(each.get("body")), resource, log)


def is_aside(record: Json) -> bool:
    """Metrics, and the lines of an application's own logger."""
    return "resourceMetrics" in record or "resource_metrics" in record or record.keys() >= {"level", "message"}


def _resource_of(holder: Json) -> Json:
    resource = as_object(holder.get("resource"))
    return attributes_of(resource.get("attributes", resource))


def _read_record(record: Json, body: Any, resource: Json, log: Log) -> None:
    attributes, fields = attributes_of(record.get("attributes")), as_object(body)
    name = str(first(record, "eventName", "event_name") or attributes.get("event.name") or (not fields and body))
    trace_id, span_id = _id(first(record, "traceId", "trace_id"), 32), _id(first(record, "spanId", "span_id"), 16)
    time_ns = next(filter(None, (nanoseconds(record.get(key)) for key in _TIMES)), 0)
    conversation = as_name(first(attributes, *_CONVERSATIONS) or first(resource, *_CONVERSATIONS))
    if name.endswith(_TOOL_EVENTS) and (tool := as_name(first(attributes, "tool_name", "function_name"))):
        span = _tool_span(tool, attributes, time_ns)
        span.conversation = conversation
        log.add_span(trace_id, span, resource_labels(resource), otherwise=conversation or log.file)
        return
    parts = list(_parts(name, fields or {"content": body}, attributes | fields))
    if not parts:
        log.suspect([attributes, body])
    elif first(record, "droppedAttributesCount", "dropped_attributes_count", "dropped_attributes"):
        log.caution("a log record says that attributes were dropped, so calls or their values may be missing.")
    for part, messages in parts:
        if not isinstance(messages, list):
            log.caution("the messages of a log record are cut short, so calls may be missing.")
            continue
        events = [events_in(message, "agent") for message in messages]
        for each in events if part == "reply" else ():
            timed(each, time_ns // 10**6 or None)
        log.check(messages, [event for each in events for event in each])
        labels = resource_labels(resource)
        log.add(Logged(trace_id, log.file, span_id, time_ns, part, events, conversation, labels), len(events))


def _id(value: Any, digits: int) -> str | None:
    """Outside any span, an SDK writes zeros."""
    found = hex_id(value, digits)
    return found if found and found.strip("0") else None


def _parts(name: str, body: Json, fields: Json) -> Iterator[tuple[_Part, Any]]:
    if role := _ROLES.get(name):
        yield "prompt", [{"content": fields.get("content")} | body | {"role": role}]
    elif name == "gen_ai.choice":
        if not body.get("index"):
            yield (
                "reply",
                [{"tool_calls": body.get("tool_calls")} | as_object(body.get("message")) | {"role": "assistant"}],
            )
    elif "gen_ai.input.messages" in fields or "gen_ai.output.messages" in fields:
        yield "prompt", parsed(fields.get("gen_ai.input.messages") or [])
        yield "reply", parsed(fields.get("gen_ai.output.messages") or [])
    elif sides := [side for key in ("input", "output") if (side := as_object(body.get(key)).get("messages"))]:
        yield "summary", [each for side in sides for message in side for each in _unpacked(message)]


def _unpacked(message: Json) -> Iterator[Json]:
    """AgentCore holds a span event's attributes as a message's content."""
    held = message.get("content")
    if not isinstance(held, dict):
        yield message
        return
    content = first(held, "content", "message")
    blocks = parsed(content)
    if "id" not in held:
        yield {"role": message.get("role"), "content": blocks if isinstance(blocks, list) else content}
    elif "message" in held:  # The end of a tool's span. Its start has the arguments again, and no name.
        yield {"role": "tool", "tool_call_id": held["id"], "content": content}
    if isinstance(results := parsed(held.get("tool.result")), list):
        yield {"role": "tool", "content": results}


def _tool_span(tool: str, attributes: Json, end_ns: int) -> Span:
    """The record is written when the tool has ended. Few say what it answered, only whether it failed."""
    took = parsed(attributes.get("duration_ms"))
    span = Span(
        None, None, end_ns - round(took * 10**6) if end_ns and isinstance(took, int | float) else end_ns, end_ns
    )
    success = parsed(attributes.get("success"))
    error = str(attributes.get("error") or "") if success is False else None
    call_id = as_name(first(attributes, "tool_use_id", "call_id"))
    span.ran(tool, first(attributes, *_ARGUMENTS), first(attributes, "output", "tool_result"), call_id, error)
    if span.call and success is True:
        span.call.answered = True
    return span
