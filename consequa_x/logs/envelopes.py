"""Taking arguments out of the wrappers that frameworks put around them."""

from typing import Any

from consequa_x.support.lenient import SHALLOW_TEXT, as_text, parsed, within_depth

# Patterns are slow, so a value is tried against them only if it has one of these keys.
_ARGUMENT_WRAPPERS = frozenset(("kwargs", "calling", "args", "input"))


def arguments_of(logged: Any) -> Any:
    """The arguments as an object, or as text where the log has no object."""
    value = parsed(logged)
    if type(value) is dict and value is not logged and len(logged) < SHALLOW_TEXT:
        return value
    if type(value) is str and value is not logged:  # Encoded twice.
        value = parsed(value)
    if isinstance(value, dict):
        return within_depth(value, logged)
    return {} if value is None or value == "" else as_text(logged)


def unwrap_arguments(arguments: Any) -> Any:
    """The tool's own arguments, where a tracer logged those of the function that runs the tool."""
    if not isinstance(arguments, dict) or _ARGUMENT_WRAPPERS.isdisjoint(arguments):
        return arguments
    match arguments:
        case {"kwargs": dict(), "inputs": dict(inner), "input_str": _}:  # OpenLLMetry, on LangChain
            return inner
        case {"input_str": inner, "kwargs": dict()}:
            return arguments_of(inner)
        case {"kwargs": dict(named)} if arguments.keys() <= {"args", "kwargs", "sanitize_inputs_outputs"}:
            positional = arguments.get("args")
            if not positional:
                return named
            if isinstance(positional, list) and len(positional) == 1 and not named:
                return arguments_of(positional[0])
            return as_text(arguments)  # The names are lost, unless the model's request has them.
        case {"calling": str(calling), "tool_string": _}:  # CrewAI
            return arguments_of(calling.partition(" arguments=")[2] or calling)
        case {"type": "tool_call", "args": dict(inner)}:  # LangChain
            return inner
        case {"input": inner} if len(arguments) == 1 and isinstance(parsed(inner), dict):  # LangSmith
            return arguments_of(inner)
    return arguments
