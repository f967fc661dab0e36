"""A draft as data, and as commented YAML."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

_BARE = re.compile(r"[A-Za-z_$/][\w$./()@+-]*(?::///?[\w$./@:-]*\w)?|[0-9]+[a-z]{1,2}(?<!e)", re.ASCII)
_RESERVED = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"}
_COMMENT_COLUMN = 48


class Guess(NamedTuple):
    """A value that a person should check, with the reason for it."""

    value: Any
    why: str
    offered_only: bool = False
    """Too doubtful to apply, so it is written as a comment."""


class Parts(list["Entry"]):
    """Entries that are written one under the other."""


Entry: TypeAlias = "dict[str, Any]"
"""Keys with facts, guesses and further entries."""


def applied(item: Any) -> Any:
    """What a reader of the YAML gets."""
    if isinstance(item, dict):
        return {key: applied(each) for key, each in item.items() if _is_applied(each)}
    return list(map(applied, item)) if isinstance(item, Parts) else item.value if isinstance(item, Guess) else item


def yaml_lines(entry: Entry, indent: str = "") -> Iterator[str]:
    for key, item in entry.items():
        opening = f"{indent}{'# ' * (not _is_applied(item))}{_scalar(key)}:"
        if isinstance(item, dict):
            yield from [opening, *yaml_lines(item, indent + "  ")] if item else ()
        elif isinstance(item, Parts):
            yield opening
            for part in item:
                first, *rest = yaml_lines(part, indent + "    ")
                yield from (f"{indent}  - {first.lstrip()}", *rest)
        elif isinstance(item, Guess):
            yield f"{f'{opening} {_scalar(item.value)}':<{_COMMENT_COLUMN - 2}}  {comment(f'guess: {item.why}')}"
        else:
            yield f"{opening} {_scalar(item)}"


def comment(text: str) -> str:
    return "# " + "".join(map(_escaped, text))


def _is_applied(item: Any) -> bool:
    if isinstance(item, dict):
        return any(map(_is_applied, item.values()))
    return not (isinstance(item, Guess) and item.offered_only)


def _scalar(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_scalar, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_scalar(key)}: {_scalar(item)}' for key, item in value.items())}}}"
    if isinstance(value, str) and _BARE.fullmatch(value) and value.lower() not in _RESERVED:
        return value
    if isinstance(value, str) and value.isprintable() and ('"' in value or "\\" in value):
        return "'" + value.replace("'", "''") + "'"
    return "".join(map(_escaped, json.dumps(value, ensure_ascii=False)))


def _escaped(character: str) -> str:
    return character if character.isprintable() else f"\\U{ord(character):08x}"
