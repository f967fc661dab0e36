"""Libraries' objects as the JSON that they stand for. No library is imported for this."""

import dataclasses
from collections.abc import Iterable, Mapping
from datetime import date, time
from enum import Enum
from typing import Any

from consequa_x.logs.formats.frameworks.objects import as_logged
from consequa_x.logs.run import Run
from consequa_x.support.lenient import parsed, storable

_DEEPEST = 250
_DUMPS = ("to_input_list", "model_dump", "to_dict", "tolist")


def as_json(value: Any, depth: int = _DEEPEST) -> Any:
    """A copy that is strict JSON, but for any `Run` in it."""
    if value is None or type(value) in (str, int, float, bool) or depth <= 0:
        return storable(value, 0)
    if type(value) not in (dict, list, Run):
        value = _opened(value)
    if isinstance(value, Mapping):
        return {storable(str(key)): as_json(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item, depth - 1) for item in value]
    return value if type(value) is Run else storable(value)


def is_one_log(value: Any) -> bool:
    """Is this a single log, though it may be iterable, rather than a collection of logs and paths?"""
    is_object = hasattr(value, "_fields") or any(hasattr(type(value), name) for name in ("model_dump", "to_dict"))
    return is_object or isinstance(value, str | Mapping) or not isinstance(value, Iterable)


def is_traced_frame(frame: Any) -> bool:
    """Is this Phoenix's data frame of spans, or MLflow's of traces, rather than a table that needs a mapping?"""
    return "context.trace_id" in frame.columns or {"trace", "trace_id", "spans"} <= set(frame.columns)


def _opened(value: Any) -> Any:
    """One layer of an object, as a mapping, a list or a plain value."""
    if isinstance(value, type):
        return str(value)
    if (logged := as_logged(value)) is not None:
        return logged
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date | time):
        return None if value != value else value.isoformat()  # pandas' NaT is a date.
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    match next((name for name in _DUMPS if hasattr(type(value), name)), None):
        case "to_dict" if hasattr(value, "columns"):  # A data frame, whose index may hold the spans' ids.
            has_ids = value.index.name is not None and value.index.name not in value.columns
            return (value.reset_index() if has_ids else value).to_dict("records")
        case "model_dump":
            return value.model_dump(warnings=False)
        case str(dump):
            return getattr(value, dump)()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "_asdict"):
        return value._asdict()
    if type(value).__name__ == "NAType":
        return None
    if type(value).__module__.startswith("opentelemetry") and hasattr(value, "to_json"):
        return parsed(value.to_json())
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else value
