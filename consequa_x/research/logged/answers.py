"""The answer to a replayed write that succeeds: a logged one, with this call's own values and id."""

import re
from collections.abc import Sequence
from typing import Any

from consequa_x.auditing.specs import Write
from consequa_x.logs import Call
from consequa_x.records import Payload

_NEW_IDS = 900_000
_LAST_DIGITS = re.compile(r"\d+$")


def success_of(call: Call, model: Call | None, specs: Sequence[Write], existing: Payload | None, fresh: int) -> Any:
    """`existing` is the row that its key has made already. `fresh`, unless 0, makes an id that the log lacks."""
    result = {"ok": True} if model is None else _with_arguments(model.result, model.arguments, call.arguments)
    for spec in specs:
        for column in spec.link.columns_from("result"):
            [path, *_] = spec.link.expressions[column]
            logged = path.evaluate({"result": model.result}) if model else None
            name = (existing or {}).get(column) or (_another(logged, fresh) if fresh else logged)
            if path.steps:
                result = _with(result, path.steps[1:], name)
    return result


def _with_arguments(result: Any, logged: Any, given: Any) -> Any:
    """Many tools echo what they were sent."""
    if not (isinstance(result, dict) and isinstance(logged, dict) and isinstance(given, dict)):
        return result
    return result | {name: given[name] for name in given.keys() & logged.keys() if result.get(name) == logged[name]}


def _another(name: Any, number: int) -> Any:
    if type(name) is int:
        return name + _NEW_IDS + number
    return f"{_LAST_DIGITS.sub('', str(name or ''))}{_NEW_IDS + number}"


def _with(result: Any, steps: Sequence[str], value: Any) -> Any:
    if not steps:
        return value
    result = result if isinstance(result, dict) else {}
    return result | {steps[0]: _with(result.get(steps[0]), steps[1:], value)}
