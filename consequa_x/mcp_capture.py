"""Recording a call of an MCP tool."""

from typing import Any

from consequa_x.capture import ActionCapture, TraceRecorder
from consequa_x.capture.attempt import Classify
from consequa_x.capture.recorder import capture_of
from consequa_x.integrations.answers import read_answer
from consequa_x.records import Payload
from consequa_x.support.extras import needs_extra

with needs_extra("mcp", "Recording MCP calls"):
    from mcp.types import CallToolResult


async def call_mcp_tool(
    capture: ActionCapture | TraceRecorder,
    session: Any,
    name: str,
    arguments: Payload | None = None,
    *,
    attempt_id: str | None = None,
    classify: Classify | None = None,
    **options: Any,
) -> CallToolResult:
    """`await session.call_tool(name, arguments, **options)`, recorded as one attempt.

    `session` is a `ClientSession` or a `Client`. What it returns or raises is passed on as it is.
    """
    capture = capture_of(capture)
    with capture.attempt(attempt_id, {"tool": name, "framework": "mcp"}, classify=classify) as attempt:
        answer: CallToolResult = await session.call_tool(name, arguments, **options)
        # Field names differ between releases of the SDK; those on the wire do not.
        sent = answer.model_dump(mode="json", by_alias=True, exclude_none=True)
        attempt.status, attempt.result = read_answer(sent, action=capture.action)
    return answer
