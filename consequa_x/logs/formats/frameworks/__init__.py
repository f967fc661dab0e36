"""The logs that agent frameworks and voice platforms keep themselves, one module for each."""

from typing import Any

FORMATS: tuple[tuple[str, Any], ...] = ()
"""Each format under the name that `--log-format` takes. They are tried before plain chats, which several resemble."""
