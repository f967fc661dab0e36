"""Long results that Claude Code keeps out of a transcript's messages, leaving a notice in their place."""

import re
from pathlib import Path

from consequa_x.answers.remnants import is_logger_error, is_notice
from consequa_x.logs.messages import Answer
from consequa_x.logs.values import first
from consequa_x.support.files import read_document
from consequa_x.support.lenient import Json

FOLDER = "tool-results"

_SAVED_TO = re.compile(rf"(?:[/\\](\w[\w-]*))?[/\\]{FOLDER}[/\\](\w[\w.-]*\w)")


def restore(answer: Answer, row: Json, transcript: Path | None) -> None:
    """Put the whole result in place of a notice, if the transcript's folder or its own row holds it."""
    notice = answer.result
    if isinstance(notice, list) and len(notice) == 1 and isinstance(notice[0], dict):
        notice = notice[0].get("text")
    if not is_notice(notice):
        return
    whole = _saved(notice, transcript) or first(row, "toolUseResult", "tool_use_result")
    if whole and whole != answer.result and not is_notice(whole):
        answer.result, answer.marked = whole, None if is_logger_error(notice) else answer.marked


def _saved(notice: str, transcript: Path | None) -> str | None:
    """Only the ends of the notice's path are used: it is from another machine, and a tool could have forged it."""
    named = _SAVED_TO.search(notice)
    if transcript is None or named is None:
        return None
    here = transcript.absolute().parent
    sessions = here / (named[1] or ""), here / transcript.stem, here.parent if here.name == "subagents" else here
    for path in (session / FOLDER / named[2] for session in sessions):
        if path.is_file() and not path.is_symlink():
            return read_document(path).decode(errors="replace")
    return None
