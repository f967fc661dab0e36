"""A tool that asks the guard's memory before it runs, and tells it how the call ended."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any, TypeVar, cast

from consequa_x.capture.conversion import as_json
from consequa_x.errors import ConsequaTypeError, ContractError
from consequa_x.guarding.memory import Memory, Turn, Withheld
from consequa_x.support.text import suggestion

Tool = TypeVar("Tool", bound=Callable[..., Any])

_ONLY_IN_LOGS = {("run", "id"), ("call", "position")}


def guarded(tool: Tool, name: str | None, answer: Callable[[Withheld], Any], memory: Memory) -> Tool:
    tool_name = _name_of(tool, name, memory)
    signature = inspect.signature(tool)
    _require_its_inputs(tool_name, signature, memory)
    new_turn = partial(_turn_for, memory, tool_name, signature)
    is_awaited = False  # A plain function may hand on a coroutine, which shows only once it has been called.

    @wraps(tool)
    def call(*args: Any, **kwargs: Any) -> Any:
        nonlocal is_awaited
        if is_awaited:
            return acall(*args, **kwargs)
        if (turn := new_turn(args, kwargs)) is None:
            return tool(*args, **kwargs)
        while not turn.begin():
            if withheld := turn.look():
                return answer(withheld)
        with _running(turn):
            turn.prepare()
            value = tool(*args, **kwargs)
        is_awaited = inspect.isawaitable(value)
        return _ending(turn, value) if is_awaited else turn.returned(value)

    @wraps(tool)
    async def acall(*args: Any, **kwargs: Any) -> Any:
        from asyncio import to_thread

        if (turn := new_turn(args, kwargs)) is None:
            return await tool(*args, **kwargs)
        while not turn.begin():
            if withheld := await to_thread(turn.look):
                return answer(withheld)
        with _running(turn):
            if turn.needs_preparing:
                await to_thread(turn.prepare)
            pending = tool(*args, **kwargs)
        return await _ending(turn, pending)

    is_async = inspect.iscoroutinefunction(tool) or inspect.iscoroutinefunction(type(tool).__call__)
    wrapper = acall if is_async else call
    wrapper.__name__ = getattr(tool, "__name__", tool_name)
    return cast(Tool, wrapper)


@contextmanager
def _running(turn: Turn) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        turn.raised(error)
        raise


async def _ending(turn: Turn, pending: Awaitable[Any]) -> Any:
    with _running(turn):
        value = await pending
    return turn.returned(value)


def _name_of(tool: Any, name: str | None, memory: Memory) -> str:
    if inspect.isgeneratorfunction(tool) or inspect.isasyncgenfunction(tool):
        raise ConsequaTypeError("guard takes a function that returns its answer, and this one yields it.")
    if not callable(tool):
        raise ConsequaTypeError(
            f"guard takes a function that returns its answer, not {type(tool).__name__}. "
            "Put it beneath the framework's decorator."
        )
    name = name or getattr(tool, "__name__", None)
    if name not in (tools := memory.contracts.tools):
        names = {each.name for each in tools.values()}
        raise ContractError(f"The contracts have no tool '{name}'.{suggestion(str(name), names)} Say which with name=.")
    return name


def _require_its_inputs(name: str, signature: inspect.Signature, memory: Memory) -> None:
    """A guard that looked for the wrong record would take a call that landed for one that was lost."""
    writes = [write for tool in memory.contracts.tools.values() if tool.name == name for write in tool.writes]
    for steps in (steps for write in writes for path in write.paths() for steps in path.inputs):
        if steps[:2] in _ONLY_IN_LOGS:
            raise ContractError(
                f"{name} cannot be guarded: its contract needs ${'.'.join(steps)}, which only a log has. "
                "Make that an argument of the tool."
            )
    parameters = signature.parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    if takes_any or memory.arguments_read_by(name).isdisjoint(parameters):
        return
    for steps in (steps for write in writes for path in write.where.paths() for steps in path.inputs):
        if steps[0] == "args" and steps[1:] and steps[1] not in parameters:
            raise _lacks(name, steps[1], parameters)


def _lacks(name: str, argument: str, given: Iterable[str]) -> ContractError:
    mend = suggestion(argument, given)
    return ContractError(
        f"{name} cannot be guarded: its contract needs $args.{argument}, which it does not take.{mend}"
    )


def _turn_for(
    memory: Memory, name: str, signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Turn | None:
    """None for a call that the contracts are not about."""
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    arguments: dict[str, Any] = {}
    for key, value in bound.arguments.items():
        arguments |= value if signature.parameters[key].kind is inspect.Parameter.VAR_KEYWORD else {key: value}
    read = memory.arguments_read_by(name)
    if read and read.isdisjoint(arguments):
        # Some frameworks hand over all arguments as one object, which comes after `self` or their context.
        objects = (each for each in map(as_json, reversed(arguments.values())) if isinstance(each, dict))
        whole = next((each for each in objects if len(arguments) == 1 or not read.isdisjoint(each)), None)
        if whole is None and arguments.keys() == signature.parameters.keys():
            raise _lacks(name, min(read), arguments)
        arguments = whole or arguments
    # A framework's context may be large, and differs from call to call.
    kept = {key: value for key, value in arguments.items() if key in read or isinstance(value, str | int | float)}
    return memory.turn_for(name, as_json(kept))
