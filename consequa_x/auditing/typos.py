"""Telling a misspelt path from a call that merely lacks an argument."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from typing import Any

from consequa_x.auditing.expecting import as_items
from consequa_x.auditing.expressions import Expression, holds_redacted
from consequa_x.auditing.specs import ToolSpec
from consequa_x.errors import ContractError
from consequa_x.records import Payload
from consequa_x.support.text import counted, suggestion

_SAMPLE_CALLS = 200

_Unproven = dict[Expression, list[Payload]]
"""Paths that have found nothing so far, each with some calls in which it did not."""


class PathWatch:
    """Follows each path of the contracts until it has found a value in some call."""

    def __init__(self, tools: Collection[ToolSpec]) -> None:
        self._called: set[str] = set()
        self._tools = {tool.key: tool for tool in tools}
        self._unproven: dict[str, _Unproven] = {tool.key: {path: [] for path in tool.paths()} for tool in tools}
        self._unmet: dict[str, _Unproven] = {tool.name: {} for tool in tools}
        """By tool: the tests of `when` that name something which no call has had."""
        for tool in tools:
            self._unmet[tool.name] |= {tool.when: []} if tool.when else {}

    def see_choice(self, tool_name: str, scope: Payload) -> None:
        """Any call of a tool, whichever entry takes it."""
        self._called.add(tool_name)
        if unmet := self._unmet[tool_name]:
            for test, samples in list(unmet.items()):
                if not _absent_name(test, [scope]):
                    del unmet[test]
                elif len(samples) < _SAMPLE_CALLS:
                    samples.append(scope)

    def see(self, tool: ToolSpec, scope: Payload, succeeded: bool) -> None:
        unproven = self._unproven[tool.key]
        if not unproven or not isinstance(scope["args"], dict):
            return
        items = [item for path in tool.lists() for item in as_items(path.evaluate(scope)) or ()]
        for expression, samples in list(unproven.items()):
            scopes = [scope | {"item": item} for item in items] if "item" in expression.roots else [scope]
            if any(_finds_something(expression, each) for each in scopes):
                del unproven[expression]
            elif (succeeded or "result" not in expression.roots) and len(samples) < _SAMPLE_CALLS:
                samples += scopes[:1]

    def absorb(self, other: "PathWatch") -> None:
        """Take what another has seen, of the same contracts and other calls."""
        self._called |= other._called
        for ours, others in (self._unproven, other._unproven), (self._unmet, other._unmet):
            for tool, unproven in ours.items():
                theirs = {(path.place, path.text): samples for path, samples in others[tool].items()}
                for path, samples in list(unproven.items()):
                    if (more := theirs.get((path.place, path.text))) is None:
                        del unproven[path]
                    else:
                        samples += more[: _SAMPLE_CALLS - len(samples)]

    def check(self, uncovered: Collection[str]) -> list[str]:
        """Raise for a path that is surely misspelt. Return cautions for what may rightly be absent from all calls."""
        cautions = [
            f"The logs have no call of {name}.{suggestion(name, uncovered)}"
            for name in self._unmet
            if name not in self._called and get_close_matches(name.casefold(), map(str.casefold, uncovered), 1, 0.75)
        ]
        for key, tool in self._tools.items():
            unproven = self._unproven[key] | {
                test: its
                for test, its in self._unmet[tool.name].items()
                if test is tool.when and _absent_name(test, its)
            }
            for expression, samples in unproven.items():
                if all(expression.evaluate(scope) == [] for scope in samples) and not _stranger(expression, samples):
                    continue
                calls = counted(len(samples), "call") if len(samples) < _SAMPLE_CALLS else "calls"
                calls = "the one call" if len(samples) == 1 else f"any of the {calls}"
                fault = f"{expression.place}: ${expression.text} finds nothing in {calls} of {tool.name}."
                mend = _stranger(expression, samples) or " Correct the path, or take it out."
                if self._is_fatal(tool, expression, samples):
                    raise ContractError(fault + mend)
                is_optional = any(expression in write.expect.paths() for write in tool.writes)
                cautions.append(fault + (" It is taken as optional." if is_optional else mend))
        return cautions

    def _is_fatal(self, tool: ToolSpec, expression: Expression, samples: list[Payload]) -> bool:
        """An argument may be optional. But not if the calls have one of nearly its name, which no path reads."""
        if expression in tool.lists() or any(expression in write.where.paths() for write in tool.writes):
            return True
        if expression is not tool.when and not any(expression in write.expect.paths() for write in tool.writes):
            return False
        if expression is not tool.when and not any(map(expression.absence_in, samples)):
            return True
        checked = (path for write in tool.writes for each in (write.where, write.expect) for path in each.paths())
        read = {name for path in checked if path is not expression for name in path.names()}
        name = _absent_name(expression, samples)
        return bool(name and get_close_matches(name.casefold(), map(str.casefold, _keys(expression, samples) - read)))


def _finds_something(expression: Expression, scope: Payload) -> bool:
    return expression.evaluate(scope) not in (None, []) or _is_withheld(expression, scope)


def _keys(expression: Expression, samples: list[Payload]) -> set[str]:
    return {key for scope in samples for root in expression.roots for key, _ in _items(scope.get(root))}


def _absent_name(expression: Expression, samples: list[Payload]) -> str | None:
    """The first name in the path that none of these calls has."""
    known = _keys(expression, samples) | expression.roots
    return next((name for name in expression.names() if name not in known), None) if samples else None


def _stranger(expression: Expression, samples: list[Payload]) -> str:
    """A sentence on the first name in the path that no call has, if there is one."""
    reached = [scope.get(root) for scope in samples for root in expression.roots]
    inside_empty_list = all(expression.evaluate(scope) == [] for scope in samples) and any(
        value == [] and key in expression.names() for each in reached for key, value in _items(each)
    )
    name = _absent_name(expression, samples)
    if name is None or inside_empty_list:
        return ""
    return f" None has '{name}'.{suggestion(name, _keys(expression, samples))}"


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
