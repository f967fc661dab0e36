"""The logs that agent frameworks and voice platforms keep themselves, one module for each."""

from typing import Any

from consequa_x.logs.formats.frameworks import (
    adk,
    agent_framework,
    atif,
    autogen,
    dify,
    elevenlabs,
    langgraph,
    n8n,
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
)
"""Each format under the name that `--log-format` takes. They are tried before plain chats, which several resemble."""
