"""The arguments of a step: from the step itself, the run's inputs, and the outputs of earlier steps."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from consequa_x.errors import ValidationError
from consequa_x.governance.state import type_named, type_of
from consequa_x.governance.workflows import Machine, Step
from consequa_x.records import Payload
from consequa_x.support.jsontext import parse_json
from consequa_x.support.text import suggestion

IDEMPOTENCY_KEY = "idempotency_key"
"""An input of this name that nothing supplies gets a key of its own for each step, the same in every attempt."""

_TYPES = ("boolean", "integer", "number", "string", "array", "object")


def arguments_of(step: Step, values: Payload, key: str) -> Payload:
    """Raises `ValidationError` if an input is lacking, or is not of its declared type."""
    arguments = dict(_supplied(step, values, key))
    for name, declared in step.capability.inputs.items():
        if name in arguments:
            arguments[name] = _typed(arguments[name], type_named(declared.get("type", "")), name)
    _require_all(step, arguments)
    return arguments


def foreseen_arguments(machine: Machine, inputs: Payload) -> dict[Step, list[str]]:
    """The names that each step will be called with. Whatever is wrong with `inputs` is found before the first call."""
    steps = machine.steps.values()
    used = {source for step in steps for source in _sources(step).values()}
    for name in inputs.keys() - used:
        if hint := suggestion(name, used, only_slips=True):
            raise ValidationError(f"No step takes the input '{name}'.{hint}")
    foreseen = {}
    for step in steps:
        outputs = [name for other in _ancestors(machine, step) for name in other.capability.value.get("outputs", {})]
        foreseen[step] = list(arguments_of(step, dict.fromkeys(outputs) | inputs, "key"))
    return foreseen


def _ancestors(machine: Machine, step: Step) -> list[Step]:
    found = [step]
    for later in found:  # Grows as it is walked.
        parents = (each for each in machine.steps.values() if any(to is later for _, to in each.edges))
        found += [each for each in parents if each not in found]
    return found[1:]


def _written(step: Step) -> Payload:
    inputs = step.entry.get("inputs")
    return inputs if isinstance(inputs, dict) else {}


def _sources(step: Step) -> dict[str, str]:
    """For each argument that is not a literal, the name of the value that it takes. `$name` in a step is one."""
    written = _written(step)
    sources = {name: name for name in step.capability.inputs if name not in written}
    texts = {name: value for name, value in written.items() if isinstance(value, str)}
    return sources | {name: text[1:] for name, text in texts.items() if text[:1] == "$" and text[:2] != "$$"}


def _supplied(step: Step, values: Payload, key: str) -> Iterator[tuple[str, Any]]:
    sources = _sources(step)
    for name, source in sources.items():
        declared = step.capability.inputs.get(name, {})
        if source in values:
            yield name, values[source]
        elif "default" in declared:
            yield name, declared["default"]
        elif source == IDEMPOTENCY_KEY:
            yield name, key
    for name, value in _written(step).items():
        if name not in sources:
            yield name, value[1:] if isinstance(value, str) and value.startswith("$$") else value


def _require_all(step: Step, arguments: Payload) -> None:
    for name, source in _sources(step).items():
        if name not in arguments and (name in _written(step) or step.capability.inputs[name].get("required")):
            raise ValidationError(f"The step '{step.id}' needs the input '{source}'. Give it: --input {source}=VALUE")


def _typed(value: Any, kind: str, name: str) -> Any:
    """A command line gives only text, so text is read as the type that the capability declares."""
    if value is None or kind not in _TYPES:
        return value
    if kind == "string":
        value = str(value) if type(value) is int else value
    elif isinstance(value, str):
        with suppress(ValidationError):
            value = parse_json(value.lower() if kind == "boolean" else value)
    if type_of(value) != kind and (type_of(value), kind) != ("integer", "number"):
        raise ValidationError(f"The input '{name}' must be of type {kind}, not {value!r}.")
    return value
