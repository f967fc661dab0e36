"""What a table's `status` and `error` cells say of a call."""

from typing import Any

from consequa_x.logs.formats.tables import Status
from consequa_x.support.lenient import as_text

_WORDS: dict[Status, str] = {
    "success": "success succeeded successful ok done complete completed finished passed executed",
    "error": "error errored failed failure fail exception denied rejected declined refused blocked",
    "timeout": "timeout timed_out timedout cancelled canceled aborted interrupted unknown",
    "pending": "pending started running in_progress queued requested unset",
}
_STATUS_OF = {word: status for status, words in _WORDS.items() for word in words.split()}
_YES, _NO = {"true", "t", "yes", "y", "1", "1.0"}, {"false", "f", "no", "n", "0", "0.0"}
_NO_ERROR = {*_NO, "", "none", "null", "nil", "nan", "n/a", "ok", "200", "-", "{}", "[]"}
SUCCESS_FLAGS = ("success", "ok", "succeeded", "successful", "is_success")
"""Columns in which 1 is good news. In any other it may be an exit code."""


def status_in(cell: Any, column: str) -> Status | None:
    """A word, an HTTP status or a flag. None for one that could mean anything."""
    word = as_text(cell).strip().lower().replace(" ", "_").replace("-", "_")
    if word in _YES or word in _NO:
        return ("success" if word in _YES else "error") if column in SUCCESS_FLAGS else None
    code = word.removesuffix(".0")
    if len(code) == 3 and code.isdecimal():
        by_class: dict[str, Status] = {"2": "success", "4": "error", "5": "timeout"}
        return "timeout" if code in ("408", "499") else by_class.get(code[0])
    return _STATUS_OF.get(word)


def shows_failure(cell: Any, column: str) -> bool:
    """Of a column that was not read: would it have made a call a failure?"""
    if "err" in column or "timed" in column:
        return error_in(cell) is not None
    return cell is not None and status_in(cell, column) in ("error", "timeout")


def error_in(cell: Any) -> str | None:
    """The error's text, which is empty for a mere flag. None if the cell says that there was none."""
    text = "" if cell is None else as_text(cell)
    word = text.strip().lower()
    return None if word in _NO_ERROR else "" if word in _YES else text
