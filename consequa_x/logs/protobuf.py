"""OTLP in protobuf: a request's body, several end to end, or each after its length as the collector writes them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from consequa_x.errors import ValidationError
from consequa_x.support.limits import too_large

# A batch is field 1 of a request, and opens on its resource or its first scope. JSON has no control bytes.
_OPENING = re.compile(rb"([\x00-\x07]...)?\n[\x80-\xff]{0,4}[\x00-\x7f][\n\x12]", re.DOTALL)
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_BATCH = b"\n"


def is_protobuf(opening: bytes) -> bool:
    return _OPENING.match(opening) is not None and _CONTROL_BYTE.search(opening) is not None


def batches_in(file: IO[bytes], path: Path, limit: int) -> Iterator[tuple[str, Any, int]]:
    """Each resource's spans or log records as OTLP/JSON has them, between its place and its size."""
    number = 0
    while tag := file.read(1):
        if tag != _BATCH:  # A request's length. Each of its batches has its own.
            if tag[0] > 7 or len(file.read(3)) < 3:
                raise _damaged(path)
            continue
        size = shift = 0
        while (byte := file.read(1)) and shift < 64:
            size, shift = size | (byte[0] & 0x7F) << shift, shift + 7
            if byte[0] < 0x80:
                break
        if size > limit:
            raise too_large(path, limit)
        data, number = file.read(size), number + 1
        if not byte or len(data) < size:
            raise _damaged(path)
        yield f"{path}, batch {number}", _decoded(data, path), size


def _decoded(data: bytes, path: Path) -> Any:
    """The bytes do not say which signal they are. Under the wrong one, their items lack ids and times."""
    from google.protobuf.json_format import MessageToDict
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.logs.v1.logs_pb2 import ResourceLogs
    from opentelemetry.proto.metrics.v1.metrics_pb2 import ResourceMetrics
    from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans

    with suppress(DecodeError):
        traces = ResourceSpans.FromString(data)
        if all(len(span.trace_id) == 16 and span.start_time_unix_nano for s in traces.scope_spans for span in s.spans):
            return {"resourceSpans": [MessageToDict(traces)]}
    with suppress(DecodeError):
        logs = ResourceLogs.FromString(data)
        if any(each.time_unix_nano or each.observed_time_unix_nano for s in logs.scope_logs for each in s.log_records):
            return {"resourceLogs": [MessageToDict(logs)]}
    with suppress(DecodeError):
        if all(each.WhichOneof("data") for s in ResourceMetrics.FromString(data).scope_metrics for each in s.metrics):
            return {"resourceMetrics": [{}]}
    raise _damaged(path)


def _damaged(path: Path) -> ValidationError:
    return ValidationError(f"{path}: the protobuf is cut short or damaged, or is not OTLP. Export it again.")
