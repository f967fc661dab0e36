"""Reading agent logs, whatever their format, as runs of tool calls. Nothing here knows of contracts."""

from consequa_x.answers.responses import response_of
from consequa_x.logs.formats import LOG_FORMATS, Format
from consequa_x.logs.log import Log
from consequa_x.logs.reading import read_runs, runs_in
from consequa_x.logs.run import Call, Message, Run
from consequa_x.logs.values import is_redacted

__all__ = [
    "LOG_FORMATS",
    "Call",
    "Format",
    "Log",
    "Message",
    "Run",
    "is_redacted",
    "read_runs",
    "response_of",
    "runs_in",
]
