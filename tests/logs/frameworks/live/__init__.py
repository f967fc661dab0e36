"""The real libraries, each run through one story by a scripted model.

A module here has `play()`, which gives each way of keeping the log by its name: the library's own object, and the
JSON that the library saves it as. `python -m tests.logs.frameworks.live` writes that JSON to `../recorded`.
"""

import os
from importlib import import_module
from typing import Any, NamedTuple
from unittest.mock import patch

LIBRARIES = {
    "pydantic_ai": "pydantic_ai",
    "langgraph": "langgraph",
    "adk": "google.adk",
    "agent_framework": "agent_framework",
    "autogen": "autogen_agentchat",
    "smolagents": "smolagents",
}
"""What each module imports."""


@patch.dict(os.environ, OTEL_SDK_DISABLED="true", HF_HUB_OFFLINE="1", LANGSMITH_TRACING="false")
def play_offline(library):
    """Telemetry is off only meanwhile, since other tests trace."""
    return import_module(f"{__name__}.{library}").play()


class Kept(NamedTuple):
    live: Any
    saved: Any


class Ask(NamedTuple):
    id: str
    tool: str
    arguments: dict[str, Any]


FIRST, SECOND = "Refund A1 and A2, and email me.", "Now A3."
DONE, UNSURE = "I refunded A1 and A2, and sent the email.", "The refund of A3 timed out."


def ask(number, tool, **arguments):
    return Ask(f"call_{number}Xq7LmT2vRb9KdW4sHn", tool, arguments)


def script():
    """The model's turns: parallel calls, a failure and its retry, and after the user's second message a timeout."""
    return iter(
        [
            [ask(2, "refund", order="A1"), ask(1, "refund", order="A2")],
            [ask(3, "email", to="full@example.com")],
            [ask(4, "email", to="pat@example.com")],
            DONE,
            [ask(5, "refund", order="A3")],
            UNSURE,
        ]
    )


def refund(order: str) -> dict:
    """Refund an order.

    Args:
        order: Its id.
    """
    if order == "A3":
        raise TimeoutError("the gateway timed out")
    return {"id": f"rf_{order}"}


def email(to: str) -> dict:
    """Send a receipt.

    Args:
        to: The address.
    """
    if to.startswith("full"):
        raise RuntimeError("mailbox is full")
    return {"sent": True}
