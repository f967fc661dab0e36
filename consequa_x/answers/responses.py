"""Whether an answer is a success, an error or a timeout, which stands for any outcome that is unknown.

The first of these that fits decides:

1. The logger cut it short. What is left is read, and is a success only if it says so.
2. Time ran out, the server failed, the connection dropped or the call was interrupted; or a failure says that the
   work is under way, may have been done, or got an answer that could not be read: a timeout.
   So is an exception of a tool that has a contract, if the framework hid which it was.
3. It is an error; or, from a tool that has a contract, a refusal such as `{"success": false}`.
"""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

from msgspec.structs import replace

from consequa_x.answers.call import Call
from consequa_x.answers.envelopes import unwrap_result
from consequa_x.answers.fields import Expects, Sign, complaints_in, is_echo, sign_of
from consequa_x.answers.phrases import hides_cause, leaves_unknown, opens_as_error, opens_as_unknown, refusal_in
from consequa_x.answers.remnants import is_logger_error, remnant_of
from consequa_x.records import OutcomeContract, ResponseStatus
from consequa_x.support.lenient import as_text

_SUCCESS, _ERROR, _TIMEOUT = ResponseStatus.SUCCESS, ResponseStatus.ERROR, ResponseStatus.TIMEOUT
_LONE_KEYS = {"result", "message", "detail", "content", "exception"}
"""An object with only one of these stands for its value, as when Google's ADK wraps a text in `result`."""
_SHUTS = "lock|freez|suspend|disabl|deactivat|expir|invalidat|hold|revok|ban(?!k)|lost|stolen|close"
_VERBS = {"rejected": "reject", "declined": "decline", "denied": "deny", "refused": "refuse"} | dict.fromkeys(
    ("locked", "blocked", "frozen", "suspended", "disabled", "inactive", "expired", "invalid", "on hold"),
    f"(?<![a-z])b?(?:{_SHUTS})",
)
"""For each word of refusal, the names of the tools that bring it about."""
_RECORD_ID = re.compile(r"(?!(?i:request|req|trace|correlation|error|call|session))(?:\w+(?:_id|Id|ID)|id|Id|ID)")
_MOST_LAYERS = 4
_SHORT_TEXT = 200
_DONE = Sign.DONE


def response_of(
    call: Call,
    error_text: re.Pattern[str] | None = None,
    timeout_text: re.Pattern[str] | None = None,
    expects: Expects | None = None,
) -> ResponseStatus | None:
    """Success, error or timeout; None if the call has no answer.

    `expects` is None for a tool with no contract, which may rightly have found `{"status": "declined"}`. Otherwise
    it says whether the contract expects a value. `error_text` replaces the usual signs of an error, and
    `timeout_text` the usual words for time running out. A failure that the log's format marks stands.
    """
    if not call.answered:
        return None
    logged, cut = call.result, False
    if not (call.marked or error_text or timeout_text):  # Most answers hold no sign of trouble, for any tool.
        if type(logged) is dict:
            if _sign(logged, call, expects) <= _DONE:
                return _SUCCESS
        elif type(logged) is str and len(logged) <= _SHORT_TEXT and _is_calm(logged):
            return _SUCCESS
    if call.marked == "timeout":
        return _TIMEOUT
    if type(logged) is str:
        call, cut = _legible(call)
    text = as_text(logged) if error_text or timeout_text else ""
    if timeout_text and timeout_text.search(text):
        return _TIMEOUT
    sign = _sign(call.result, call, expects)
    if sign is Sign.UNKNOWN:
        return _TIMEOUT
    failed = sign is Sign.ERROR or (sign is Sign.REFUSED and expects is not None)
    refused = call.marked or (error_text.search(text) and not is_logger_error(logged) if error_text else failed)
    if failed or refused:
        complaints = list(complaints_in(call.result, call.arguments))
        if any(leaves_unknown(each, timeouts=not timeout_text) for each in complaints):
            return _TIMEOUT
        if expects and complaints and all(map(hides_cause, complaints)):
            return _TIMEOUT
    if refused:
        # Of a list that was cut, the items that are missing may have gone through.
        return _TIMEOUT if cut and failed and not call.marked and isinstance(call.result, list) else _ERROR
    return _TIMEOUT if cut and (failed or not _shows_success(call, sign, error_text)) else _SUCCESS


def expected_by(contract: OutcomeContract) -> Expects:
    """`expects`, for the contract of a recorded action."""
    return partial(holds_text, contract._expected)


def holds_text(expected: Any, text: str) -> bool:
    return text.casefold() in _texts_in(expected)


@lru_cache(maxsize=4096)
def _is_calm(text: str) -> bool:
    """Tools say the same few things again and again."""
    return not (remnant_of(text) or opens_as_error(text) or opens_as_unknown(text)) and refusal_in(text) is None


def _legible(call: Call) -> tuple[Call, bool]:
    """The call with as much of its result as can be read, and whether any is missing. Envelopes may be cut too."""
    cut = False
    for _ in range(_MOST_LAYERS):
        if type(call.result) is not str or (remnant := remnant_of(call.result)) is None:
            break
        cut = cut or remnant.is_cut
        call = replace(call, result=remnant.value, marked=None if is_logger_error(call.result) else call.marked)
        unwrap_result(call)
    return call, cut


def _sign(result: Any, call: Call, expects: Expects | None) -> Sign:
    if isinstance(result, dict):
        if len(result) == 1 and not _LONE_KEYS.isdisjoint(result):
            [(key, value)] = result.items()
            if not is_echo(key, value, call.arguments):
                return _sign(value, call, expects)
        return sign_of(result, call.arguments, expects)
    if not isinstance(result, str):
        return _sign_of_items(result, call, expects) if expects and isinstance(result, list) else Sign.NONE
    if opens_as_error(result):
        return Sign.ERROR
    if opens_as_unknown(result):
        return Sign.UNKNOWN
    if expects is None or (word := refusal_in(result)) is None:
        return Sign.NONE
    is_its_job = word and (expects(word) or (word in _VERBS and re.search(_VERBS[word], call.tool.lower())))
    return Sign.NONE if is_its_job else Sign.REFUSED


def _sign_of_items(items: list[Any], call: Call, expects: Expects) -> Sign:
    """A list is a failure only if every item is one. Otherwise something was written."""
    worst = Sign.NONE
    for item in items:
        if not isinstance(item, dict) or (sign := sign_of(item, call.arguments, expects)) <= _DONE:
            return Sign.NONE
        worst = max(worst, sign)
    return worst


def _shows_success(call: Call, sign: Sign, error_text: re.Pattern[str] | None) -> bool:
    """Does what is left of a result settle it? An error may have followed any field that says nothing."""
    left = call.result
    if isinstance(left, dict):
        # An id that the call was not given shows that something was made. The cut may fall within an id.
        given = as_text(call.arguments)
        ids = (str(value) for key, value in left.items() if _RECORD_ID.fullmatch(key) and value)
        return sign is Sign.DONE or any(f'"{each}' not in given and f":{each}" not in given for each in ids)
    if isinstance(left, list):
        return bool(left) and _shows_success(replace(call, result=left[0]), Sign.NONE, error_text)
    return bool(left) and not error_text  # A whole text, too, is judged by its opening.


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
    else:
        yield str(value).casefold()
