"""What one call should have done, and that as an outcome contract."""

from collections.abc import Iterator
from typing import Any

import msgspec

from consequa_x.answers.responses import holds_text, response_of
from consequa_x.auditing.expressions import Expression
from consequa_x.auditing.specs import Composite, ToolSpec, Write
from consequa_x.logs import Call
from consequa_x.records import OutcomeContract, Payload, ResponseStatus
from consequa_x.records.base import unchecked
from consequa_x.verification import all_of, any_of
from consequa_x.verification.layout import MISSING

_make_contract = unchecked(OutcomeContract)


class Goal(msgspec.Struct):
    """One write, with the values of one action filled in."""

    write: Write
    where: Payload
    """The values that its records have once the write is done."""
    expected: Payload
    """`where` and `expect` together."""
    links: list[Payload]
    gaps: list[Expression]
    """Paths that found nothing in the call, so that the goal cannot be judged."""
    former: Payload | None = None
    """`where` as the call gave it, when `expect` replaces one of its values: a rename."""

    @property
    def by_id(self) -> Payload:
        """The part of `where` that is the record's id, if it has more."""
        return {column: (self.former or self.where)[column] for column in self.write.id_columns}

    @property
    def known(self) -> Payload:
        """The expected values that the call did give."""
        if not self.gaps:
            return self.expected
        lacking = {
            field
            for template in (self.write.where, self.write.expect)
            for field, paths in template.expressions.items()
            if not set(self.gaps).isdisjoint(paths)
        }
        return {field: value for field, value in self.expected.items() if field not in lacking}

    @property
    def is_placed(self) -> bool:
        """Does the call say which records it is about, whatever else it lacks?"""
        return not self.gaps or (bool(self.where) and self.where.keys() <= self.known.keys())

    def lookups(self) -> list[Payload]:
        """The sets of values by which the goal's records are found."""
        if not self.is_placed:
            return self.links
        return [self.where, *filter(None, (self.former, self.by_id)), *self.links]

    def contract(self, contract_id: str, deadline_ms: int, stability_ms: int) -> OutcomeContract:
        return _make_contract(
            contract_id=contract_id,
            predicate=self.write.predicate,
            expected=self.expected | {MISSING: f"${self.gaps[0].text}"} if self.gaps else self.expected,
            deadline_ms=deadline_ms,
            exact_count=self.write.count,
            stability_ms=stability_ms,
        )


def scope_of(call: Call, position: int, run: Payload) -> Payload:
    """What the paths of a contract start from."""
    about = {"id": call.call_id, "tool": call.tool, "position": position}
    return {"args": call.arguments, "result": call.result, "call": about, "run": run}


def response_to(tool: ToolSpec, call: Call, scope: Payload) -> ResponseStatus | None:
    """A result such as `{"status": "rejected"}` is a success where the contract expects just that."""

    def expects(text: str) -> bool:
        return holds_text([goal.expected for goal in goals_of(tool, scope)], text)

    return response_of(call, tool.error_text, tool.timeout_text, expects)


def goals_of(tool: ToolSpec, scope: Payload) -> list[Goal]:
    """The goals of one call. `scope` holds its `args`, `result`, `call` and `run`."""
    goals = []
    for write in tool.writes:
        gaps: list[Expression] = []
        where, expect = write.where.fill(scope, gaps), write.expect.fill(scope, gaps)
        expected, former = where | expect, None
        if len(expected) < len(where) + len(expect):
            expected, given = _merged(where, expect), where
            where = _narrowed(expected, given)
            former = None if gaps or where == given else given
        link = link_of(write, scope)
        goals.append(Goal(write, where, expected, [link] if link else [], gaps, former))
    return goals


def link_of(write: Write, scope: Payload) -> Payload | None:
    link = write.link.fill(scope, [])
    return link if all(value is not None and value != "" for value in link.values()) else None


def _merged(where: Any, expect: Any) -> Any:
    """Both may name one JSON column, and then both hold. Where they name one value, `expect` is what it becomes."""
    if not (isinstance(where, dict) and isinstance(expect, dict)):
        return expect
    return where | {key: _merged(where.get(key), value) for key, value in expect.items()}


def _narrowed(values: Any, keys: Any) -> Any:
    """`values`, with only the keys that `keys` has at each depth."""
    if not (isinstance(values, dict) and isinstance(keys, dict)):
        return values
    return {key: _narrowed(values[key], inner) for key, inner in keys.items()}


def key_of(tool: ToolSpec, scope: Payload) -> str | None:
    """The idempotency key of a call: the link values that come from its arguments."""
    values: list[Any] = []
    for write in tool.writes:
        if write.key_columns:
            link = write.link.fill(scope, [])
            values += [link[column] for column in write.key_columns if link[column] not in (None, "", *values)]
    return "/".join(map(str, values)) or None


def part_ids(tool: ToolSpec, contract_id: str) -> list[str]:
    """The contract id of each of a tool's writes."""
    if isinstance(tool.outcome, Write):
        return [contract_id]
    return [f"{contract_id}/{number}-{write.source}" for number, write in enumerate(tool.writes, 1)]


def assemble(outcome: Write | Composite, contract_id: str, parts: Iterator[OutcomeContract]) -> OutcomeContract:
    """The contract of a tool's outcome, from those of its writes in order."""
    if isinstance(outcome, Write):
        return next(parts)
    inner = [assemble(part, f"{contract_id}/{number}", parts) for number, part in enumerate(outcome.parts, 1)]
    return (all_of if outcome.predicate == "all_of" else any_of)(contract_id, *inner)
