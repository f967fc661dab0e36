"""Recording the tools of the Claude Agent SDK."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, cast

from consequa_x.integrations.calls import PendingCall, ToolCallCapture
from consequa_x.records import Payload, ResponseStatus
from consequa_x.support.extras import needs_extra

with needs_extra("claude-agent-sdk", "Recording the Claude Agent SDK"):
    from claude_agent_sdk import HookMatcher
    from claude_agent_sdk.types import HookContext, HookEvent, HookJSONOutput

ClassifyText = Callable[[str], str | None]


def consequa_hooks(
    calls: ToolCallCapture, matcher: str | None = None, classify: ClassifyText | None = None
) -> dict[HookEvent, list[HookMatcher]]:
    """The value for `ClaudeAgentOptions(hooks=...)`. The hooks only watch: they allow and deny nothing.

    `matcher` limits them to some tools, in the SDK's own syntax. `classify(text)` says whether the text of a
    failure means `error` or `timeout`; None leaves it to the usual rules.
    """

    def hook(handle: Callable[[Payload], None], tools: str | None) -> list[HookMatcher]:
        async def watch(event: Any, tool_use_id: str | None, context: HookContext) -> HookJSONOutput:
            with calls.guard(event.get("tool_name", ""), tool_use_id):
                handle({"tool_use_id": tool_use_id, **event})
            return {}

        return [HookMatcher(matcher=tools, hooks=[watch])]

    watcher = _Watcher(calls, classify)
    return {
        "UserPromptSubmit": hook(lambda event: calls.heard(event["prompt"]), None),
        "PreToolUse": hook(watcher.before, matcher),
        "PostToolUse": hook(watcher.after, matcher),
        "PostToolUseFailure": hook(watcher.failed, matcher),
        cast(HookEvent, "PostToolBatch"): hook(watcher.batch_ended, None),  # The SDK's list of events lags its use.
        "Stop": hook(watcher.turn_ended, None),
    }


class _Watcher:
    def __init__(self, calls: ToolCallCapture, classify: ClassifyText | None) -> None:
        self._calls, self._classify = calls, classify
        self._running: dict[tuple[object, object], dict[str, PendingCall]] = defaultdict(dict)
        self._begun: set[str] = set()

    def before(self, event: Payload) -> None:
        self._begun.add(event["tool_use_id"])
        if pending := self._calls.start(
            event["tool_name"],
            event["tool_input"],
            framework="claude_agent_sdk",
            call_id=event["tool_use_id"],
            agent_name=event.get("agent_type"),
        ):
            self._of_agent(event)[event["tool_use_id"]] = pending

    def after(self, event: Payload) -> None:
        self._calls.returned(self._of_agent(event).pop(event["tool_use_id"], None), event.get("tool_response"))

    def failed(self, event: Payload) -> None:
        pending, text = self._of_agent(event).pop(event["tool_use_id"], None), event.get("error", "")
        if event.get("is_interrupt"):
            self._calls.finish(pending, ResponseStatus.TIMEOUT, result={"value": text, "cancelled": True})
        elif pending and (status := self._classified(pending, text)):
            self._calls.finish(pending, status, result=text)
        else:
            self._calls.returned(pending, text, failed=True)

    def batch_ended(self, event: Payload) -> None:
        """A call that was denied permission has no event of its own."""
        for call in event["tool_calls"]:
            if call["tool_use_id"] not in self._begun:  # The matcher left it out.
                self._calls.passed_by(call.get("tool_name", ""), call.get("tool_input"), call.get("tool_response"))
            self._begun.discard(call["tool_use_id"])
            pending = self._of_agent(event).pop(call["tool_use_id"], None)
            self._calls.returned(pending, call.get("tool_response"), failed=True)

    def turn_ended(self, event: Payload) -> None:
        """Nor has an MCP call that was interrupted in an earlier turn. Hooks see only a turn's last message."""
        running = self._of_agent(event)
        while running:
            self._calls.finish(running.popitem()[1], ResponseStatus.TIMEOUT, result={"cancelled": True})
        self._calls.said(event.get("last_assistant_message") or "")

    def _of_agent(self, event: Payload) -> dict[str, PendingCall]:
        """Sessions may share the hooks, and a subagent may outlast the turn that started it."""
        return self._running[event.get("session_id"), event.get("agent_id")]

    def _classified(self, pending: PendingCall, text: str) -> ResponseStatus | None:
        with self._calls.guard(pending.call.tool_name, pending.call.call_id):
            if self._classify and (status := self._classify(text)):
                return ResponseStatus(status)
        return None
