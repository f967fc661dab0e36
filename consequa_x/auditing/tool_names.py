"""What a tool's name suggests. It decides no verdict: only which unchecked tools a summary points out."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_READING = re.compile(
    r"get|list|ls|search|find|read|fetch|lookup|look|query|retrieve|show|view|describe|count|calculate|calculator|"
    r"compute|think|browse|inspect|glob|grep|estimate|preview|validate|is|has"
)
_WRITING = re.compile(r"and|or|then|create|update|delete|set|add|remove|send|mark|write|sql|execute|run")


def only_reads(name: str) -> bool:
    """`crm.get_order` and `orderSearch` do. `get_or_create_order` and `reconcile` may write."""
    words = [word.lower() for word in _WORD.findall(re.split(r"\.|__|/", name)[-1])]
    reads = any(map(_READING.fullmatch, words[:1])) or any(word in ("search", "lookup", "get") for word in words)
    return reads and not any(map(_WRITING.fullmatch, words))
