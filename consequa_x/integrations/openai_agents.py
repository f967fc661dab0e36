"""Recording function tools of the OpenAI Agents SDK."""

import time
from collections.abc import Awaitable, Callable
from functools import partial, wraps
from typing import Any, cast, overload

from consequa_x.integrations.calls import ToolCallCapture
from consequa_x.support.extras import needs_extra

with needs_extra("openai-agents", "Recording the OpenAI Agents SDK"):
    from agents import FunctionTool, ItemHelpers, ModelResponse, RunHooks, Tool, function_tool
    from agents.tool_context import ToolContext

_Invoke = Callable[[ToolContext[Any], str], Awaitable[Any]]

_IS_RECORDED = "_consequa_x_recorded"
_TIMER_HEAD_START = 0.05
"""Seconds by which the SDK's timer may start before the tool does."""


@overload
def consequential_tool(function: Callable[..., Any], /, *, calls: ToolCallCapture, **options: Any) -> FunctionTool: ...
@overload
def consequential_tool(*, calls: ToolCallCapture, **options: Any) -> Callable[[Callable[..., Any]], FunctionTool]: ...
def consequential_tool(function: Callable[..., Any] | None = None, /, *, calls: ToolCallCapture, **options: Any) -> Any:
    """Use in place of `function_tool`, whose options it takes. Each call of the tool is recorded in `calls`."""
    if function is None:
        return partial(consequential_tool, calls=calls, **options)
    tool: FunctionTool = function_tool(function, **options)
    # Run hooks see errors only as text, and no cancellation. Replacing `on_invoke_tool` would switch off the SDK's
    # check of arguments before approval. So the hook goes inside that invoker, under its error handling.
    invoker = cast(Any, tool.on_invoke_tool)
    invoker._invoke_tool_impl = _recording(invoker._invoke_tool_impl, calls, tool)
    return tool


class ConsequaRunHooks(RunHooks[Any]):
    """Pass it as `Runner.run(..., hooks=...)`. What the agent says is recorded in `calls`."""

    def __init__(self, calls: ToolCallCapture) -> None:
        self.calls = calls

    async def on_llm_start(self, context: Any, agent: Any, system_prompt: str | None, input_items: list[Any]) -> None:
        """What the user said, if the model is about to answer that."""
        last = input_items[-1] if input_items else None
        if isinstance(last, dict) and last.get("role") == "user":
            content = last.get("content") or ""
            parts = [content] if isinstance(content, str) else [part.get("text", "") for part in content]
            self.calls.heard("\n".join(parts))

    async def on_llm_end(self, context: Any, agent: Any, response: ModelResponse) -> None:
        """What the agent said."""
        text = "\n".join(filter(None, map(ItemHelpers.extract_last_text, response.output)))
        self.calls.said(text, [each.name for each in response.output if each.type == "function_call"])

    async def on_tool_end(self, context: Any, agent: Any, tool: Tool, result: object) -> None:
        """The agent may also speak of a tool that is not recorded."""
        invoke = getattr(getattr(tool, "on_invoke_tool", None), "_invoke_tool_impl", None)
        if not hasattr(invoke, _IS_RECORDED):
            self.calls.passed_by(tool.name, getattr(context, "tool_arguments", {}), result)


def _recording(invoke: _Invoke, calls: ToolCallCapture, tool: FunctionTool) -> _Invoke:
    @wraps(invoke)
    async def recorded(context: ToolContext[Any], arguments: str) -> Any:
        started = time.monotonic()
        pending = calls.start(
            context.tool_name,
            arguments,
            framework="openai_agents",
            call_id=context.tool_call_id,
            agent_name=context.agent.name if context.agent else None,
        )
        try:
            value = await invoke(context, arguments)
        except Exception as error:
            calls.raised(pending, error)
            raise
        except BaseException as cancellation:
            limit = tool.timeout_seconds  # The SDK enforces it by cancelling the call.
            expired = limit is not None and time.monotonic() - started >= limit - _TIMER_HEAD_START
            calls.raised(pending, TimeoutError(f"timed out after {limit:g} seconds") if expired else cancellation)
            raise
        calls.returned(pending, value)
        return value

    setattr(recorded, _IS_RECORDED, True)
    return recorded
