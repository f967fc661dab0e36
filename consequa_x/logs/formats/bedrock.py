"""Amazon Bedrock's model invocation logs, from S3 or CloudWatch. Each record is a request with its response."""

import gzip
import zlib
from pathlib import PurePosixPath
from typing import Any

from consequa_x.errors import ValidationError
from consequa_x.logs.formats import chat
from consequa_x.logs.log import Log
from consequa_x.logs.values import as_object, first
from consequa_x.support.lenient import Json, decoded
from consequa_x.support.limits import largest_unpacked, too_large

KEYS = frozenset(("schemaType",))


def recognises(record: Any) -> bool:
    return isinstance(record, dict) and record.get("schemaType") == "ModelInvocationLog"


def read(record: Json, log: Log) -> None:
    request, response = _body(record, "input", log), _body(record, "output", log)
    metadata = as_object(record.get("requestMetadata"))
    exchange = chat.unstreamed(
        {
            "id": record.get("requestId"),
            "timestamp": record.get("timestamp"),
            "model": record.get("modelId"),
            "metadata": metadata,
            "request": as_object(request),
            "response": response,
        }
    )
    if chat.recognises(exchange):
        log.request = None
        chat.read(exchange, log)


def is_aside(record: Json) -> bool:
    """CloudWatch's other lines, such as the one by which Bedrock tries its permissions."""
    return "timestamp" in record and isinstance(first(record, "message", "@message"), str)


def _body(record: Json, side: str, log: Log) -> Any:
    """A body over 100 KB is a file of its own, in the folder `data` beside the log."""
    half = as_object(record.get(side))
    if not (address := half.get(f"{side}BodyS3Path")) or half.get(f"{side}BodyJson"):
        return half.get(f"{side}BodyJson")
    path = log.path and log.path.parent / "data" / PurePosixPath(address).name
    if not (path and path.is_file() and not path.is_symlink()):
        log.caution(f"the {side} of an invocation is stored aside in S3. Copy the folder `data` beside the log too.")
        return None
    limit = largest_unpacked(path.stat().st_size)
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            data = file.read(limit + 1)
        if len(data) <= limit:
            return decoded(data)
    except (OSError, EOFError, zlib.error, ValueError):
        raise ValidationError(f"{path} is cut short or damaged. Copy it again.") from None
    raise too_large(path, limit)
