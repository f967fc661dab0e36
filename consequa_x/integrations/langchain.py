"""Recording the tools of LangChain and LangGraph."""

from typing import Any
from uuid import UUID

from consequa_x.integrations.calls import PendingCall, ToolCallCapture
from consequa_x.support.extras import needs_extra

with needs_extra("langchain", "Recording LangChain"):
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
    from langchain_core.outputs import LLMResult


class ConsequaCallbackHandler(BaseCallbackHandler):
    """Pass it as `config={"callbacks": [handler]}`. Each tool call and reply is recorded in `calls`."""

    run_inline = True  # Otherwise async runs call us from a thread pool, later than the tool's own start and end.

    def __init__(self, calls: ToolCallCapture) -> None:
        self.calls = calls
        self._running: dict[UUID, PendingCall] = {}
        self._inside_tools: set[UUID] = set()
        """The runs of tools, and those that they began. The user never hears a model that a tool asks."""

    def on_chain_start(
        self, serialized: Any, inputs: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **kwargs: Any
    ) -> None:
        """A chain may lie between a tool and a model."""
        if parent_run_id in self._inside_tools:
            self._inside_tools.add(run_id)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        """Nothing more starts under it."""
        self._inside_tools.discard(run_id)

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, parent_run_id: UUID | None = None, **kwargs: Any
    ) -> None:
        """What the user said, if the model is about to answer that."""
        for prompt in () if parent_run_id in self._inside_tools else messages:
            if prompt and isinstance(prompt[-1], HumanMessage):
                self.calls.heard(prompt[-1].text)

    def on_llm_end(self, response: LLMResult, *, parent_run_id: UUID | None = None, **kwargs: Any) -> None:
        """What the agent said."""
        for choices in () if parent_run_id in self._inside_tools else response.generations:
            if choices and isinstance(reply := getattr(choices[0], "message", None), AIMessage):
                self.calls.said(reply.text, [call["name"] for call in reply.tool_calls])

    def on_tool_start(
        self,
        serialized: dict[str, Any],
        input_str: str,
        *,
        run_id: UUID,
        metadata: dict[str, Any] | None = None,
        inputs: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        """A dispatch. A retry keeps its call id under a new run id, and so is another attempt of the same action."""
        self._inside_tools.add(run_id)
        if pending := self.calls.start(
            serialized["name"],
            input_str if inputs is None else inputs,
            framework="langchain",
            call_id=kwargs.get("tool_call_id"),
            agent_name=(metadata or {}).get("lc_agent_name"),
        ):
            self._running[run_id] = pending

    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        """An answer, which may be an error that the tool handled."""
        self._inside_tools.discard(run_id)
        if pending := self._running.pop(run_id, None):
            message = _message_in(output, pending.call.call_id)
            if message is None:
                self.calls.returned(pending, output)
            else:
                self.calls.returned(pending, message.content, failed=message.status == "error")

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        """An exception or a cancellation; or LangGraph's `interrupt()`, which is neither."""
        self._inside_tools.discard(run_id)
        pending = self._running.pop(run_id, None)
        if any(kind.__name__ == "GraphBubbleUp" for kind in type(error).__mro__):  # LangGraph may not be installed.
            self.calls.paused(pending)
        else:
            self.calls.raised(pending, error)


def _message_in(output: Any, call_id: str | None) -> ToolMessage | None:
    """The tool's message, which a LangGraph `Command` holds in its update of the state."""
    if isinstance(output, ToolMessage):
        return output
    update = getattr(output, "update", None)
    messages = update.get("messages") if isinstance(update, dict) else None
    candidates = messages if isinstance(messages, list) else ()
    return next((each for each in candidates if isinstance(each, ToolMessage) and each.tool_call_id == call_id), None)
