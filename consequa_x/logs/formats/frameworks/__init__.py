"""The logs that agent frameworks and voice platforms keep themselves, one module for each."""

from typing import Any

from consequa_x.logs.formats.frameworks import (
    adk,
    agent_framework,
    assistants,
    atif,
    autogen,
    codex_exec,
    copilot,
    dify,
    elevenlabs,
    langgraph,
    n8n,
    opencode,
    pydantic_ai,
    retell,
    smolagents,
    vapi,
)

FORMATS: tuple[tuple[str, Any], ...] = (
    ("pydantic-ai", pydantic_ai),
    ("langgraph", langgraph),
    ("adk", adk),
    ("agent-framework", agent_framework),
    ("autogen", autogen),
    ("smolagents", smolagents),
    ("n8n", n8n),
    ("dify", dify),
    ("vapi", vapi),
    ("retell", retell),
    ("elevenlabs", elevenlabs),
    ("atif", atif),
    ("copilot", copilot),
    ("opencode", opencode),
    ("codex-exec", codex_exec),
    ("openai-assistants", assistants),
)
"""Each format under the name that `--log-format` takes. They are tried before plain chats, which several resemble."""
