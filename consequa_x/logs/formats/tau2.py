"""The results of tau2-bench. Each simulation is a run; the tasks beside them hold calls that were only hoped for."""

from typing import Any

from consequa_x.errors import ValidationError
from consequa_x.logs.fragments import WholeChat
from consequa_x.logs.histories import transcript_of
from consequa_x.logs.log import Log
from consequa_x.logs.values import as_object, labels_of
from consequa_x.support.lenient import Json, as_name

KEYS = frozenset(("simulations", "termination_reason"))

_FACTS = ("task_id", "trial", "termination_reason")


def recognises(record: Any) -> bool:
    return isinstance(record, dict) and (
        isinstance(record.get("simulations"), list) or record.keys() >= {"task_id", "termination_reason", "messages"}
    )


def read(record: Json, log: Log) -> None:
    log.check([])
    info = as_object(record.get("info"))
    shared = {
        "model": as_object(info.get("agent_info")).get("llm"),
        "domain": as_object(info.get("environment_info")).get("domain_name"),
    }
    for number, simulation in enumerate(record.get("simulations", [record]), 1):
        if simulation.get("ticks") and not simulation.get("messages"):
            raise ValidationError("a full-duplex simulation has ticks but no messages. Export it with its messages.")
        run_id = as_name(simulation.get("id")) or f"{log.file}:{number}"
        facts = {key: simulation.get(key) for key in _FACTS}
        labels = labels_of(shared | facts | {"reward": as_object(simulation.get("reward_info")).get("reward")})
        told = transcript_of(simulation.get("messages") or ())
        log.add(WholeChat(run_id, told.steps, told.strays, labels, told.prompt), len(told.steps))


def is_aside(record: Json) -> bool:
    return False
