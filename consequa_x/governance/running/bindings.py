"""Finding and calling the Python function that a capability is bound to. Only a real run gets here."""

import inspect
import sys
import time
from collections.abc import Callable, Iterable
from functools import reduce
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from consequa_x.capture.answers import answered_call
from consequa_x.capture.conversion import as_json
from consequa_x.capture.failures import described, status_of
from consequa_x.governance.artifacts import digest
from consequa_x.governance.capabilities import Capability
from consequa_x.logs import Call
from consequa_x.records import Payload

Function = Callable[..., Any]


def bound_function(capability: Capability, arguments: Iterable[str] | None = None) -> Function:
    """Import `module:function` or `file.py:function`, and check that it takes these arguments."""
    binding = capability.value.get("execution_binding", {})
    if not binding.get("type", "").startswith("python") or not binding.get("ref"):
        message = f"'{capability.id}' has no Python binding. Add {{type: python, ref: module:function}}, or simulate."
        raise capability.fault(("execution_binding",), message)
    ref, place = binding["ref"], ("execution_binding", "ref")
    module, _, name = ref.rpartition(":" if ":" in ref else ".")
    try:
        function: Function = reduce(getattr, name.split("."), _imported(module, capability.folder))  # type: ignore[assignment]
        signature = inspect.signature(function)
    except (Exception, SystemExit) as error:  # Importing runs the user's code.
        raise capability.fault(place, f"'{ref}' cannot be loaded: {type(error).__name__}: {error}.") from None
    try:
        if arguments is not None:
            signature.bind(**dict.fromkeys(arguments))
    except TypeError as error:
        raise capability.fault(place, f"'{ref}' must take the capability's inputs by name: {error}.") from None
    return function


def call_function(function: Function, call: Call) -> Call:
    """Make the call, and note its answer and times in `call`. Gives the same with the answer out of its envelopes."""
    arguments: Payload = as_json(call.arguments)  # A copy, so that the record is of what was sent.
    call.started_ms = time.time_ns() // 10**6
    try:
        returned = function(**arguments)
        if inspect.iscoroutine(returned):
            returned = _awaited(returned)
        call.result = as_json(returned)
        answer = answered_call(returned, False, call.tool, call.arguments)
    except (Exception, SystemExit) as error:
        call.result = described(error)
        call.marked = "timeout" if status_of(error) == "timeout" else "error"
        answer = call
    call.answered, call.ended_ms = True, time.time_ns() // 10**6
    return answer


def _awaited(coroutine: Any) -> Any:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:  # A notebook already runs an event loop in this thread.
        return thread.submit(asyncio.run, coroutine).result()


def _imported(module: str, folder: Path) -> ModuleType:
    """A file beside the capability comes first. It is loaded under its path, since many may be `bindings.py`."""
    path = (folder / (module if module.endswith(".py") else f"{module}.py")).resolve()
    added = [str(folder), str(Path.cwd())]
    sys.path[:0] = added
    try:
        spec = spec_from_file_location(f"{path.stem}_{digest(str(path))[:8]}", path) if path.is_file() else None
        if spec is None or spec.loader is None:
            return import_module(module)
        if spec.name not in sys.modules:
            sys.modules[spec.name] = module_from_spec(spec)
            try:
                spec.loader.exec_module(sys.modules[spec.name])
            except BaseException:
                del sys.modules[spec.name]
                raise
        return sys.modules[spec.name]
    finally:
        for entry in added:
            sys.path.remove(entry)
