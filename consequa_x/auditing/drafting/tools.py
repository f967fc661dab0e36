"""What the logs show of each tool."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any, NamedTuple

from consequa_x.answers.responses import holds_text
from consequa_x.auditing.drafting.words import verb_of
from consequa_x.logs import Call, Message, Run, is_redacted, response_of
from consequa_x.verification.values import loose_key

MAX_CALLS = 500
"""Of each tool. More would cost time and change no guess."""
MAX_TEXTS = 20_000

_DEPTH = 3
_MAX_FIELDS = 200
_PLAIN_KEY = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class SampledCall(NamedTuple):
    """One call, and every value in it by its path."""

    call: Call
    values: dict[str, Any]


@dataclass
class Tool:
    name: str
    calls: int = 0
    succeeded: list[SampledCall] = field(default_factory=list)
    failed: list[SampledCall] = field(default_factory=list)
    replies: dict[bool, list[str]] = field(default_factory=lambda: {True: [], False: []})
    """The agent's next text, by whether the call succeeded."""

    @property
    def samples(self) -> list[SampledCall]:
        """The calls whose values should be in the source."""
        return self.succeeded or self.failed

    @cached_property
    def verb(self) -> str | None:
        return verb_of(self.name)

    @cached_property
    def paths(self) -> dict[str, float]:
        """Each path, with the share of calls that have it."""
        counts = Counter(path for sample in self.samples for path in sample.values)
        return {path: count / len(self.samples) for path, count in counts.most_common(_MAX_FIELDS)}

    def values_at(self, path: str) -> list[Any]:
        return [sample.values[path] for sample in self.samples if path in sample.values]


@dataclass
class Usage:
    """The tools of some logs."""

    runs: int = 0
    tools: dict[str, Tool] = field(default_factory=dict)
    texts: list[tuple[str, frozenset[str]]] = field(default_factory=list)
    """What the agent said, in lower case, each with the tools that it had called by then."""
    last_ms: int | None = None
    """When the last call began, if the logs have a clock."""

    def add(self, run: Run) -> None:
        self.runs += 1
        called: frozenset[str] = frozenset()
        unreported: dict[str, bool] = {}
        for step in run.steps:
            if isinstance(step, Call):
                called |= {step.tool}
                unreported[step.tool] = self._add_call(step, run)
            elif isinstance(step, Message) and step.role == "agent" and step.text.strip():
                if len(self.texts) < MAX_TEXTS:
                    self.texts.append((step.text.lower(), called))
                    for name, succeeded in unreported.items():
                        self.tools[name].replies[succeeded].append(step.text)
                unreported.clear()

    def values(self) -> dict[str, list[Any]]:
        """By path, the flat values in the calls of tools that may write."""
        values = defaultdict(list)
        for sample in (each for tool in self.tools.values() if tool.verb != "reads" for each in tool.samples):
            for path, value in sample.values.items():
                if not isinstance(value, dict | list | bool):
                    values[path].append(value)
        return values

    @cached_property
    def logged(self) -> set[Hashable]:
        """The values and days that the logs hold. Ask once all runs are added."""
        starts = (sample.call.started_ms for tool in self.tools.values() for sample in tool.samples)
        days = {str(datetime.fromtimestamp(start / 1000, UTC).date()) for start in starts if start}
        return {to_the_day(value) for values in self.values().values() for value in values} | days

    def _add_call(self, call: Call, run: Run) -> bool:
        tool = self.tools.get(call.tool) or self.tools.setdefault(call.tool, Tool(call.tool))
        tool.calls += 1
        if call.started_ms is not None:
            self.last_ms = max(self.last_ms or 0, call.started_ms)
        succeeded = response_of(call, expects=partial(holds_text, call.arguments)) == "success"
        kept = tool.succeeded if succeeded else tool.failed
        if len(kept) < MAX_CALLS and isinstance(call.arguments, dict):
            scope = {
                "args": call.arguments,
                "result": call.result if succeeded else None,
                "call": {"id": call.call_id},
                "run": {"id": run.id, "labels": dict(run.labels)},
            }
            kept.append(SampledCall(call, dict(pair for root, value in scope.items() for pair in _paths(root, value))))
        return succeeded


def usage_in(runs: Iterable[Run]) -> Usage:
    usage = Usage()
    for run in runs:
        usage.add(run)
    return usage


def to_the_day(value: Any) -> Hashable:
    key = loose_key(value)
    return str(key.date()) if isinstance(key, datetime) else key


def path_step(key: str) -> str:
    """A key as JMESPath spells it."""
    return key if _PLAIN_KEY.fullmatch(key) else json.dumps(key)


def field_in(path: str) -> str:
    """The name that a path gives its value: `args.customer.id` is `customer.id`, and `run.id` is itself."""
    return path.removeprefix("args.").removeprefix("result.").removeprefix("run.labels.")


def _paths(path: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    if value in (None, "") or is_redacted(value):
        return
    if depth or (path == "result" and isinstance(value, int | str)):
        yield path, value
    if isinstance(value, dict) and depth < _DEPTH:
        for key, item in value.items():
            yield from _paths(f"{path}.{path_step(key)}", item, depth + 1)
