"""MLflow's traces, as `Trace.to_json()` saves them and as its REST API gives them."""

from typing import Any

from consequa_x.logs.formats import span_dumps
from consequa_x.logs.formats.otlp import attributes_of, hex_id
from consequa_x.logs.log import Log
from consequa_x.logs.values import as_object, first, labels_of
from consequa_x.support.lenient import Json, as_name, parsed

KEYS = frozenset(("info", "trace_info", "trace_location"))

_SESSION = "mlflow.trace.session"


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    info = first(record, "trace_info", "info") or record
    return isinstance(info, dict) and ("trace_location" in info or info.keys() >= {"request_id", "experiment_id"})


def read(record: Json, log: Log) -> None:
    info = first(record, "trace_info", "info") or record
    spans = parsed(as_object(record.get("data")).get("spans") or record.get("spans"))
    if not spans:
        log.caution("a trace is listed without its spans. Export whole traces, or give the server's URL.")
    for span in spans or ():
        span_dumps.read(span, log)
    trace_id = span_dumps.trace_id_of(spans[0]) if spans else None
    trace_id = trace_id or hex_id(str(first(info, "trace_id", "request_id")).removeprefix("tr-"))
    facts = attributes_of(first(info, "trace_metadata", "request_metadata")) | attributes_of(info.get("tags"))
    labels = labels_of({key: value for key, value in facts.items() if not key.startswith("mlflow.")})
    log.check([])
    log.describe_trace(trace_id or log.place, as_name(facts.get(_SESSION)), labels)


def is_aside(record: Json) -> bool:
    return False
