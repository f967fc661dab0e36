"""Lists of messages that a tracer spread over many attributes, such as `llm.output_messages.0.message.role`."""

from typing import Any

from consequa_x.support.lenient import Json

_WRAPPERS = ("message", "message_content", "tool_call")


def gathered(paths: list[tuple[str, list[str]]], attributes: Json) -> Any:
    """The list again, given each attribute's key with its path."""
    tree: Json = {}
    for key, path in paths:
        _place(tree, path, attributes[key])
    return _with_lists(tree)


def nested(items: Any) -> Any:
    """Plain messages from OpenInference's, which wraps each item in its own name, and in a table has dotted keys."""
    if not isinstance(items, list):
        return items
    return [_unwrapped(item) if isinstance(item, dict) else item for item in items]


def _unwrapped(item: Json) -> Json:
    tree: Json = {}
    for key, value in item.items():
        _place(tree, key.split("."), value)
    if len(tree) == 1 and isinstance(inner := next((tree[name] for name in _WRAPPERS if name in tree), None), dict):
        return {key: nested(value) for key, value in inner.items()}
    return item


def _place(tree: Json, path: list[str], value: Any) -> None:
    for step in path[:-1]:
        if not isinstance(tree.get(step), dict):
            tree[step] = {}
        tree = tree[step]
    tree[path[-1]] = value


def _with_lists(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if all(map(str.isdecimal, tree)):
        return [_with_lists(tree[key]) for key in sorted(tree, key=int)]
    return {key: _with_lists(value) for key, value in tree.items()}
