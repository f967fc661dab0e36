"""Reading agent logs, whatever their format, as runs of tool calls. Nothing here knows of contracts."""

from consequa_x.answers.responses import response_of
from consequa_x.logs.reading import LOG_FORMATS, read_runs, runs_in
from consequa_x.logs.run import Call, Message, Run
from consequa_x.logs.values import is_redacted

__all__ = ["LOG_FORMATS", "Call", "Message", "Run", "is_redacted", "read_runs", "response_of", "runs_in"]
