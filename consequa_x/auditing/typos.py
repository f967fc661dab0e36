"""Telling a misspelt path from a call that merely lacks an argument."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from typing import Any

from consequa_x.auditing.expressions import Expression, Template, holds_redacted
from consequa_x.auditing.specs import ToolSpec
from consequa_x.errors import ContractError
from consequa_x.records import Payload
from consequa_x.support.text import counted, suggestion

_SAMPLE_CALLS = 200


class PathWatch:
    """Follows each path of the contracts until it has found a value in some call."""

    def __init__(self, tools: Collection[ToolSpec]) -> None:
        self._called: set[str] = set()
        self._required = {
            expression for tool in tools for write in tool.writes for expression in _paths(write.where, write.expect)
        }
        self._unproven: dict[str, dict[Expression, list[Payload]]] = {
            tool.name: {
                expression: []
                for write in tool.writes
                for expression in _paths(write.where, write.expect, write.link, tool.value)
            }
            for tool in tools
        }

    def see(self, tool: str, scope: Payload, succeeded: bool) -> None:
        self._called.add(tool)
        unproven = self._unproven[tool]
        if not unproven or not isinstance(scope["args"], dict):
            return
        for expression, samples in list(unproven.items()):
            if expression.evaluate(scope) not in (None, []) or _is_withheld(expression, scope):
                del unproven[expression]
            elif (succeeded or "result" not in expression.roots) and len(samples) < _SAMPLE_CALLS:
                samples.append(scope)

    def absorb(self, other: "PathWatch") -> None:
        """Take what another has seen, of the same contracts and other calls."""
        self._called |= other._called
        for tool, unproven in self._unproven.items():
            theirs = {(path.place, path.text): samples for path, samples in other._unproven[tool].items()}
            for path, samples in list(unproven.items()):
                if (more := theirs.get((path.place, path.text))) is None:
                    del unproven[path]
                else:
                    samples += more[: _SAMPLE_CALLS - len(samples)]

    def check(self, uncovered: Collection[str]) -> list[str]:
        """Raise for a misspelt `where` or `expect`. Return cautions for what may rightly be absent from all calls."""
        cautions = []
        for tool, unproven in self._unproven.items():
            if tool not in self._called and get_close_matches(tool.casefold(), map(str.casefold, uncovered), 1, 0.75):
                cautions.append(f"The logs have no call of {tool}.{suggestion(tool, uncovered)}")
            for expression, samples in unproven.items():
                if all(expression.evaluate(scope) == [] for scope in samples) and not _stranger(expression, samples):
                    continue
                calls = counted(len(samples), "call") if len(samples) < _SAMPLE_CALLS else "calls"
                calls = "the one call" if len(samples) == 1 else f"any of the {calls}"
                fault = f"{expression.place}: ${expression.text} finds nothing in {calls} of {tool}." + (
                    _stranger(expression, samples) or " Correct the path, or take it out."
                )
                if expression in self._required:
                    raise ContractError(fault)
                cautions.append(fault)
        return cautions


def _paths(*templates: Template) -> list[Expression]:
    return [path for template in templates for paths in template.expressions.values() for path in paths]


def _stranger(expression: Expression, samples: list[Payload]) -> str:
    """A sentence on the first name in the path that no call has, if there is one."""
    reached = [scope[root] for scope in samples for root in expression.roots]
    known = {key for value in reached for key, _ in _items(value)}
    inside_empty_list = all(expression.evaluate(scope) == [] for scope in samples) and any(
        value == [] and key in expression.names() for each in reached for key, value in _items(each)
    )
    name = next((name for name in expression.names() if name not in known | expression.roots), None)
    if name is None or inside_empty_list or not samples:
        return ""
    return f" None has '{name}'.{suggestion(name, known)}"


def _is_withheld(expression: Expression, scope: Payload) -> bool:
    """Has the log redacted something on the path, so that the path may well be right?"""
    names = expression.names()
    return any(key in names and key != "args" and holds_redacted(value) for key, value in _items(scope))


def _items(value: Any) -> Iterator[tuple[str, Any]]:
    """Every key at any depth, with its value."""
    if isinstance(value, dict):
        yield from value.items()
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _items(item)
