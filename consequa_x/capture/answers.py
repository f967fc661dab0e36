"""What a value that a tool has just returned amounts to, by the rules that an audit applies to it in a log."""

from contextlib import suppress
from typing import Any

from consequa_x.answers.call import Call
from consequa_x.answers.envelopes import unwrap_result
from consequa_x.answers.responses import expected_by, response_of
from consequa_x.capture.conversion import as_json
from consequa_x.records import Action, ResponseStatus


def answered_call(value: Any, failed: bool = False, tool: str = "", arguments: Any = None) -> Call:
    """A call with this answer, out of its envelopes. `failed` is a framework's own mark."""
    result = as_json(_http_answer(value) or value)
    call = Call(tool=tool, arguments=arguments, marked="error" if failed else None, answered=True, result=result)
    unwrap_result(call)
    return call


def response_to(action: Action, value: Any) -> ResponseStatus | None:
    """What a value amounts to, as the answer to an attempt of this action."""
    call = answered_call(value, False, action.name, action._arguments)
    return response_of(call, expects=expected_by(action.contract))


def _http_answer(value: Any) -> dict[str, Any] | None:
    """A response of requests, httpx, urllib or aiohttp has no JSON form, which would hide its status."""
    if not type(value).__name__.endswith(("Response", "HTTPError")) or not hasattr(value, "headers"):
        return None
    status = getattr(value, "status_code", None) or getattr(value, "status", None)
    if not isinstance(status, int):
        return None
    body = None
    if isinstance(getattr(value, "_content", None), bytes):  # To read a stream would take it from the caller.
        with suppress(ValueError):
            body = value.json()
    fields = body if isinstance(body, dict) else {}
    return fields | {"status_code": status}
