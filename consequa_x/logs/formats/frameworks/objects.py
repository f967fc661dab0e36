"""The frameworks' own result objects, as the JSON that each would save. No framework is imported for this."""

import sys
from typing import Any

from consequa_x.support.lenient import decoded


def as_logged(value: Any) -> Any:
    """What an object logs, where its fields are not the log. None for any other object."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    if "pydantic_ai" in libraries:
        if hasattr(value, "all_messages_json"):
            return decoded(value.all_messages_json())
        if hasattr(value, "parts"):
            return decoded(sys.modules["pydantic_ai.messages"].ModelMessagesTypeAdapter.dump_json([value]))[0]
    if "smolagents" in libraries:
        memory = getattr(value, "memory", value)
        if hasattr(memory, "get_succinct_steps"):
            return memory.get_succinct_steps()
        return value.dict() if hasattr(value, "dict") else None
    if "autogen_agentchat" in libraries and hasattr(value, "messages"):  # Its own dump loses the messages' subclasses.
        return {"messages": [message.model_dump(mode="json") for message in value.messages]}
    if "langgraph" in libraries and hasattr(value, "interrupts") and hasattr(value, "value"):
        return value.value
    return None
