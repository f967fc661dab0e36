"""What an exception says about a call: that it was refused, or that nobody knows how it ended."""

import re
from collections.abc import Iterator
from contextlib import suppress

from consequa_x.capture.conversion import as_text
from consequa_x.records import Payload, ResponseStatus

# Libraries are known by their class names, so that none of them has to be imported.
_TIMEOUT_CLASS = re.compile(r"(?!Invalid).*(Timeout|TimedOut|DeadlineExceeded)(Error|Exception|Expired)?")
_REFUSED_CONNECTION = "NewConnectionError"  # urllib3 derives it from its connect timeout.
_MCP_UNKNOWN_CODES = (-32001, 408, -32000, -32603)  # A timeout in mcp 2 and 1; a closed connection; a server's fault.
_DROPPED_CLASS = re.compile(
    r"(Connection(Reset|Aborted|Closed)|BrokenPipe|Interrupted|ChunkedEncoding|(Remote)?Protocol|Read|Write|SSLEOF"
    r"|ServerDisconnected|ClientPayload|JSONDecode)Error|IncompleteRead|BadStatusLine"
)
_NEVER_CONNECTED = {_REFUSED_CONNECTION, "ConnectionRefusedError", "ConnectError", "ClientConnectorError", "gaierror"}
_STATUS_ATTRIBUTES = ("status_code", "http_status", "status", "code")


def status_of(error: BaseException) -> ResponseStatus:
    """Timeout if the work may have been done all the same, also by what the error wraps; otherwise error."""
    unsettled = is_cancellation(error) or _is_unsettled(list(_with_causes(error)))
    return ResponseStatus.TIMEOUT if unsettled else ResponseStatus.ERROR


def is_cancellation(error: BaseException) -> bool:
    """Was the call stopped from outside: a cancelled task or future, Ctrl-C, an exit?"""
    return not isinstance(error, Exception) or type(error).__name__ == "CancelledError"


def described(error: BaseException) -> Payload:
    """An exception as a tool's result."""
    result: Payload = {"exception": type(error).__name__}
    with suppress(Exception):
        if message := as_text(error):
            result["message"] = message
    if is_cancellation(error):
        result["cancelled"] = True
    return result


def _is_unsettled(errors: list[BaseException]) -> bool:
    """Classes and statuses decide before words, which may come from a URL or from the call's own arguments."""
    from consequa_x.answers.phrases import is_under_way, leaves_unknown, never_connected  # Slow to compile.

    statuses = [status for status in map(_http_status, errors) if status]
    if any(map(_broke_off, errors)) or any(status >= 500 or status == 408 for status in statuses):
        return True
    names = {name for error in errors for name in _class_names(error)}
    messages = [described(error).get("message", "") for error in errors]
    if statuses or names & _NEVER_CONNECTED:
        return 409 in statuses and any(map(is_under_way, [*messages, *map(_body_of, errors)]))
    if any(name.endswith("ConnectionError") for name in names):  # Raised before and after the request was sent.
        return not any(map(never_connected, messages))
    return any(map(leaves_unknown, messages))


def _broke_off(error: BaseException) -> bool:
    names = _class_names(error)
    if "MCPError" in names or "McpError" in names:
        return getattr(getattr(error, "error", None), "code", None) in _MCP_UNKNOWN_CODES
    timed_out = _REFUSED_CONNECTION not in names and any(map(_TIMEOUT_CLASS.fullmatch, names))
    return timed_out or any(map(_DROPPED_CLASS.fullmatch, names))


def _class_names(error: BaseException) -> list[str]:
    return [kind.__name__ for kind in type(error).__mro__]


def _http_status(error: BaseException) -> int | None:
    with suppress(Exception):  # An attribute may be the application's own property.
        response = getattr(error, "response", None)
        if isinstance(response, dict):  # botocore
            return int(response["ResponseMetadata"]["HTTPStatusCode"])
        for holder in (response, error):
            for name in _STATUS_ATTRIBUTES:
                if isinstance(status := getattr(holder, name, None), int) and 400 <= status < 600:
                    return status
    return None


def _body_of(error: BaseException) -> str:
    """requests and httpx leave the server's own words out of their message."""
    with suppress(Exception):
        return str(vars(error)["response"].text)
    return ""


def _with_causes(error: BaseException) -> Iterator[BaseException]:
    """The error and those that it wraps on purpose. One that was merely being handled says nothing."""
    found = [error]
    for each in found:
        yield each
        members = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        for inner in (each.__cause__, vars(each).get("reason"), *each.args, *members):
            if isinstance(inner, BaseException) and all(inner is not known for known in found):
                found.append(inner)
