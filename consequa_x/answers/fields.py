"""What the top-level fields of a result say of the call. Anything deeper is the tool's data, apart from its error."""

import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import lru_cache
from typing import Any

from consequa_x.support.lenient import Json

Expects = Callable[[str], bool]
"""Whether the contract expects a value, as that of a tool whose job is to reject expects `rejected`."""


class Sign(IntEnum):
    """What a field says. The highest decides."""

    NONE = 0
    DONE = 1
    REFUSED = 2
    """A failure of a write, though a lookup may rightly have found it."""
    ERROR = 3
    UNKNOWN = 4


def _spellings(*names: str) -> list[str]:
    pascal = [name.title().replace("_", "") for name in names]
    return [*names, *pascal, *(name[0].lower() + name[1:] for name in pascal), *map(str.upper, names)]


_ROLES = {
    **dict.fromkeys(("error", "isError", "is_error"), "error"),
    **dict.fromkeys(("Error", *_spellings("errors")), "errors"),
    **dict.fromkeys(_spellings("success", "ok", "succeeded", "successful", "is_success"), "success"),
    **dict.fromkeys(_spellings("timed_out", "timeout", "interrupted"), "stopped"),
    **dict.fromkeys(_spellings("status", "status_code", "http_status", "http_status_code", "http_code"), "status"),
    **dict.fromkeys(_spellings("type", "object"), "kind"),
    **dict.fromkeys(_spellings("result_code", "outcome"), "verdict"),
    **dict.fromkeys(_spellings("code"), "code"),
    **dict.fromkeys(_spellings("error_code", "err_code", "errcode", "error_type"), "fault"),
    **dict.fromkeys(_spellings("decline_code", "failure_code", "refusal_reason"), "fault"),
    **dict.fromkeys(_spellings("error_message"), "explanation"),
}
_WORDED = frozenset(("status", "verdict", "kind", "code", "fault"))
_LABELS = {key: "code" if role == "code" else "status" for key, role in _ROLES.items() if role in _WORDED - {"kind"}}
_LABELS |= dict.fromkeys(_spellings("state"), "status")
_COMPLAINTS = frozenset(
    _spellings("error", "errors", "message", "msg", "detail", "details", "reason", "body", "title", "exception")
    + _spellings("error_message", "error_description", "error_type", "status_text", "result")
)
_FAILED = {"error", "errored", "fail", "failed", "failure", "denied", "declined", "rejected", "refused"}
_STOPPED = {"timeout", "timed out", "timedout", "interrupted", "deadline exceeded", "gateway timeout"}
_SERVER_FAULTS = {"internal server error", "server error", "bad gateway", "service unavailable"}
_DONE = {"ok", "success", "succeeded", "successful", "completed", "complete", "done", "processed", "created"}
_DONE |= {"authorised", "authorized"}
_UNSURE = {"unknown", "indeterminate", "uncertain", "outcome unknown"}
_NO_FAULT = re.compile(r"0+|200|ok|success(?:ful)?|none|null|nil|false|no[ _]?errors?|n/a", re.IGNORECASE)
_GRPC_FAULTS = {2: "UNKNOWN", 4: "DEADLINE_EXCEEDED", 13: "INTERNAL", 14: "UNAVAILABLE", 15: "DATA_LOSS"}
_HTTP_STATUS = re.compile(r"(?:HTTP\W*)?([1-5]\d\d)(?:$|\W+[A-Za-z])")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_LONGEST_STATUS = 80
_JSON_RPC_FAULT = -32603


def sign_of(result: Json, arguments: Any, expects: Expects | None) -> Sign:
    """The weightiest thing that any field says. A value that was asked for says nothing of the call."""
    worst = Sign.NONE
    for key in result:
        if key in _ROLES and (sign := _sign(role := _ROLES[key], value := result[key], result)) > worst:
            worded = sign > Sign.DONE and role in _WORDED
            if not (worded and (is_echo(key, value, arguments) or (expects and expects(str(value))))):
                worst = sign
    return worst


def is_echo(key: str, value: Any, arguments: Any) -> bool:
    """Does this field only repeat an argument?"""
    return isinstance(arguments, dict) and arguments.get(key) == value


def complaints_in(failure: Any, arguments: Any = None) -> Iterator[str]:
    """The texts in which a failure describes itself, with each status or code as a text too."""
    if isinstance(failure, str):
        yield failure
    elif isinstance(failure, list):
        for item in failure:
            yield from complaints_in(item)
    elif isinstance(failure, dict):
        has_own_words = any(isinstance(failure[key], str | dict | list) for key in _COMPLAINTS.intersection(failure))
        for key, value in failure.items():
            if is_echo(key, value, arguments):
                continue
            if key in _ROLES and (status := _http_status(value)):
                yield f"HTTP {status}"
            elif key in _LABELS and type(value) in (str, int):
                is_grpc = key == "code" and isinstance(failure.get("details"), list | str)
                yield f"{_LABELS[key]}: {_GRPC_FAULTS.get(value, value) if is_grpc else value}"
            elif key in _ROLES or key in _COMPLAINTS or key == "extensions" or not has_own_words:
                yield from complaints_in(value)


def _sign(role: str, value: Any, result: Json) -> Sign:
    if role == "status":
        if type(value) is str:
            return _sign_of_status(value[:_LONGEST_STATUS])
        return Sign.REFUSED if value is False else _sign_of_http(_http_status(value))
    if role == "success":
        if value is True:
            return Sign.DONE
        return Sign.REFUSED if value in (False, "false", "False") else Sign.NONE
    if not value:
        return Sign.NONE
    if role == "error":
        return Sign.NONE if _is_no_fault(value) else Sign.ERROR
    if role == "verdict":
        return _sign_of_status(value[:_LONGEST_STATUS]) if type(value) is str and not value.isdigit() else Sign.NONE
    if role == "errors":
        empty = not any(value.values()) if isinstance(value, dict) else value in ("0", "[]", "none", "None")
        return Sign.NONE if empty or _is_no_fault(value) else Sign.REFUSED
    if role == "stopped":
        return Sign.UNKNOWN if value is True else Sign.NONE
    # A record has a type or a code of its own: a ticket of the type `billing_error`, an account with the code 500.
    is_record = "id" in result or result.get("success") is True or result.get("ok") is True
    if role == "explanation":  # Any other field knows better: some services fill this one on success too.
        return Sign.NONE if is_record or _is_no_fault(value) or len(_ROLES.keys() & result) > 1 else Sign.REFUSED
    if role in ("code", "fault"):
        if is_record:
            return Sign.NONE
        explained = len(result) == 1 or not _COMPLAINTS.isdisjoint(result)
        sign = _sign_of_http(_http_status(value)) if explained else Sign.NONE
        if role == "code":
            return Sign.REFUSED if explained and value == _JSON_RPC_FAULT else sign
        is_done = " ".join(_words(str(result.get("status"))[:_LONGEST_STATUS])) in _DONE
        return sign if is_done or _is_no_fault(value) else max(sign, Sign.REFUSED)
    words = _words(value[:_LONGEST_STATUS]) if type(value) is str else ()
    return Sign.REFUSED if words and words[-1] in _FAILED and (len(words) == 1 or not is_record) else Sign.NONE


def _is_no_fault(error: Any) -> bool:
    """Some services always send an error, and fill it with 0 and OK. One word of anything else makes it real."""
    if isinstance(error, dict):
        # A browser gives the status 0 to a request that got no answer.
        said = [value for value in error.values() if value not in (None, "", [], {})]
        return bool(said) and error.get("status") != 0 and all(map(_is_no_fault, said))
    return type(error) in (str, int) and _NO_FAULT.fullmatch(str(error).rstrip(".")) is not None


@lru_cache(maxsize=1024)
def _sign_of_status(text: str) -> Sign:
    if status := _http_status(text):
        return _sign_of_http(status)
    words = _words(text)
    phrase = " ".join(words)
    if phrase in _STOPPED or phrase in _SERVER_FAULTS:
        return Sign.UNKNOWN
    if phrase in _UNSURE:  # No success for a write. Like any refusal, it is then searched for doubt.
        return Sign.REFUSED
    if words and _FAILED & {words[0], words[-1]} and not {"no", "without", "free", "resolved", "fixed"} & {*words}:
        return Sign.REFUSED
    return Sign.DONE if phrase in _DONE else Sign.NONE


@lru_cache(maxsize=1024)
def _words(text: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(text))


def _http_status(value: Any) -> int | None:
    if type(value) is str:
        return int(found[1]) if (found := _HTTP_STATUS.match(value)) else None
    return int(value) if type(value) in (int, float) and 100 <= value < 600 else None


def _sign_of_http(status: int | None) -> Sign:
    if status is None:
        return Sign.NONE
    if status >= 500 or status == 408:
        return Sign.UNKNOWN
    return Sign.REFUSED if status >= 400 else Sign.DONE if 200 <= status < 300 else Sign.NONE
