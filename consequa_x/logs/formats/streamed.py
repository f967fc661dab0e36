"""Streamed responses with an event to a line. Each is read once it has ended, as the reply to the request before it."""

from typing import Any

from consequa_x.logs.formats import chat, openai_responses
from consequa_x.logs.log import Log
from consequa_x.logs.streams import EVENT_KEYS, ends_stream, folded, is_event, opens_stream
from consequa_x.support.lenient import Json

KEYS = EVENT_KEYS

END = object()
"""Stands for the end of a file, which ends every stream."""

_MOST_OVERTAKEN = 200
"""A stream has broken off once this many others have ended since its last event."""


def recognises(record: Any) -> bool:
    return record is END or is_event(record)


def read(record: Any, log: Log) -> None:
    log.check([])
    streams = log.streams
    if record is END:
        for name in list(streams):
            _end(streams.pop(name), log)
        return
    if record.get("choices") == []:  # Only usage, or a content filter's report.
        return
    name = str(record.get("id")) if "choices" in record else ""  # Only chunks say which response they are of.
    if name in streams and opens_stream(record):
        _end(streams.pop(name), log)
    if name not in streams:
        streams[name], log.request = {"request": log.request, "events": []}, None
    streams[name]["events"].append(record)
    streams[name]["overtaken"] = 0
    if ends_stream(record):
        _end(streams.pop(name), log)
        for other in list(streams):
            streams[other]["overtaken"] += 1
            if streams[other]["overtaken"] > _MOST_OVERTAKEN:
                _end(streams.pop(other), log)


def is_aside(record: Json) -> bool:
    """What servers and SDKs send between the events that matter."""
    return record.keys() == {"metadata"} or record.get("type") in ("ping", "error", "text", "input_json", "thinking")


def _end(stream: Json, log: Log) -> None:
    response, waiting = folded(stream["events"]) or {}, log.request
    log.request = stream["request"]
    (openai_responses if "output" in response else chat).read(response, log)
    log.request = waiting
