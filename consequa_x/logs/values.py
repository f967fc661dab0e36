"""Values as logs hold them: ids and metadata."""

import re
from collections.abc import Container
from functools import lru_cache
from typing import Any

import msgspec

from consequa_x.credentials import holds_credential, names_credential
from consequa_x.records import Labels
from consequa_x.support.lenient import Json, parsed

UNIQUE_LENGTH = 16

_LONGEST_LABEL = 200
_PLACEHOLDER = re.compile(
    r"[_<\[*]*redacted[_>\]*]*|[<\[](?:redacted|scrubbed|masked|filtered|hidden)\b[^<>\[\]]*[>\]]"
    r"|[<\[]redacted_\w+[>\]]|\*{3,}",
    re.IGNORECASE,
)
_RANDOM_PART = re.compile(r"(?=[a-z]*+[A-Z0-9])[A-Za-z0-9]{12}")
PLACEHOLDER_STARTS = frozenset("_<[*rR")
_NOT_A_LABEL = re.compile(
    r"^(?:langgraph_|checkpoint_|ls_|lc_|LANGSMITH_|LANGCHAIN_|_|service\.instance\.)|(?i:api.?key|token$|secret|password|authorization)"
)
_encode = msgspec.json.Encoder(enc_hook=lambda text: text.raw).encode


def as_object(value: Any) -> Json:
    """An object, also one that was saved as text. Empty for anything else."""
    return value if isinstance(value, dict) or isinstance(value := parsed(value), dict) else {}


def as_json_text(value: Any) -> str:
    """JSON is the quickest way to keep what is seldom looked at. A large file's items may be text still."""
    return _encode(value).decode()


def first(record: Json, *keys: str) -> Any:
    """The value of the first of these keys that has one."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def is_redacted(value: object) -> bool:
    """Is this a placeholder for a value that the log left out?"""
    return isinstance(value, str) and _PLACEHOLDER.fullmatch(value) is not None


def is_unique(identifier: str | None) -> bool:
    """Is this id long enough to be random? Short ones, such as `call_0`, recur from turn to turn."""
    return identifier is not None and len(identifier) >= UNIQUE_LENGTH


def is_random(identifier: str | None) -> bool:
    """Is this id so surely random that it alone may join two runs? Tests and scripts write long ones by hand."""
    if identifier is None or not is_unique(identifier):
        return False
    return _RANDOM_PART.search(identifier) is not None and len(set(identifier)) >= 9


def tool_key(name: str) -> str:
    """Tracers and models spell a name differently: `Web Search`, `web_search`, `mcp__shop__web_search`."""
    last_part = name.rpartition("__")[2].rpartition(".")[2]
    return "".join(filter(str.isalnum, last_part.lower())).replace("handoffto", "transferto") or name


def without_nulls(record: Json) -> Json:
    """The fields that have a value."""
    return {key: value for key, value in record.items() if value is not None}


def labels_of(metadata: Any, but: Container[str] = ()) -> Labels:
    """The short, flat values in some metadata, less credentials and frameworks' own bookkeeping."""
    labels: Labels = {}
    for key, value in as_object(metadata).items() if metadata else ():
        if key in but:
            continue
        if isinstance(value, str):
            if 0 < len(value) <= _LONGEST_LABEL and _is_label(key) and not _is_secret(value):
                labels[key] = value
        elif isinstance(value, int | float) and _is_label(key):
            labels[key] = value
    return labels


@lru_cache(maxsize=4096)
def _is_label(key: str) -> bool:
    return bool(key) and not _NOT_A_LABEL.search(key) and not names_credential(key)


_is_secret = lru_cache(maxsize=4096)(holds_credential)
