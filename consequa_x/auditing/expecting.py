"""What one call should have done: its contract with the call's own values filled in."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from consequa_x.answers.responses import holds_text, response_of
from consequa_x.auditing.specs import Composite, Terms, ToolSpec, Write
from consequa_x.logs import Call
from consequa_x.records import OutcomeContract, Payload, ResponseStatus
from consequa_x.records.base import unchecked
from consequa_x.records.plan import ExpectedWrite
from consequa_x.verification import all_of, any_of
from consequa_x.verification.layout import MISSING

_KEY_NAME = re.compile(r"idempoten|dedup|request.?id|client.?token|nonce|^key$", re.IGNORECASE)

_make_contract = unchecked(OutcomeContract)


def scope_of(call: Call, position: int, run: Payload) -> Payload:
    """What the paths of a contract start from."""
    about = {"id": call.call_id, "tool": call.tool, "position": position}
    return {"args": call.arguments, "result": call.result, "call": about, "run": run}


def expected_writes(tool: ToolSpec, scope: Payload) -> list[ExpectedWrite]:
    filled = []
    for write in tool.writes:
        lacking: dict[str, str] = {}
        where = given = write.where.fill(scope, lacking)
        expect = write.expect.fill(scope, lacking)
        expected, former = where | expect, None
        if len(expected) < len(where) + len(expect):
            expected = _merged(given, expect)
            where = _narrowed(expected, given)
            former = None if lacking or where == given else given
        by_id = {column: given[column] for column in write.id_columns} if write.id_columns else None
        link = write.link.places and link_of(write, scope)
        filled.append(ExpectedWrite(where, expected, [link] if link else [], lacking or None, former, by_id))
    return filled


def link_of(write: Write, scope: Payload) -> Payload | None:
    link = write.link.fill(scope, {})
    values = link.values()
    return None if None in values or "" in values else link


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


def response_to(tool: ToolSpec, call: Call, writes: list[ExpectedWrite]) -> ResponseStatus | None:
    """A result such as `{"status": "rejected"}` is a success where the contract expects just that."""
    return response_of(
        call, tool.error_text, tool.timeout_text, lambda text: holds_text([each.expected for each in writes], text)
    )


def key_of(tool: ToolSpec, scope: Payload, filled: Sequence[ExpectedWrite] = ()) -> str | None:
    """The idempotency key of a call: the link values that come from its arguments. `filled` saves finding them."""
    values: list[str] = []
    for number, write in enumerate(tool.writes):
        if write.key_columns:
            link = filled[number].links[0] if filled and filled[number].links else write.link.fill(scope, {})
            for column in write.key_columns:
                if link[column] is not None and (value := str(link[column])) and value not in values:
                    values.append(value)
    return "/".join(values) or None


@lru_cache(maxsize=4096)
def is_named_like_a_key(name: str) -> bool:
    return _KEY_NAME.search(name) is not None


def keys_in(arguments: Any) -> list[str]:
    """The arguments that are named like an idempotency key, whether or not the contract links by them."""
    keys = []
    for name, value in arguments.items() if isinstance(arguments, dict) else ():
        if isinstance(value, dict):
            keys += keys_in(value)
        elif is_named_like_a_key(name) and value != "" and type(value) in (str, int):
            keys.append(str(value))
    return keys


def contract_of(
    contract_id: str,
    composite: Composite | None,
    terms: Sequence[Terms],
    writes: Sequence[ExpectedWrite],
    times: Sequence[tuple[int, int]],
) -> tuple[OutcomeContract, list[OutcomeContract]]:
    """The contract of an action, and that of each of its writes. `times` are their deadlines and stabilities."""
    parts = [
        _make_contract(
            contract_id=f"{contract_id}/{number}-{its.source}" if composite else contract_id,
            predicate=its.predicate,
            expected=write.expected | {MISSING: f"${next(iter(write.lacking.values()))}"}
            if write.lacking
            else write.expected,
            deadline_ms=deadline_ms,
            exact_count=its.count,
            stability_ms=stability_ms,
        )
        for number, (its, write, (deadline_ms, stability_ms)) in enumerate(zip(terms, writes, times, strict=True), 1)
    ]
    return _assembled(composite, contract_id, iter(parts)), parts


def _assembled(composite: Composite | None, contract_id: str, parts: Iterator[OutcomeContract]) -> OutcomeContract:
    if composite is None:
        return next(parts)
    inner = [_assembled(part, f"{contract_id}/{number}", parts) for number, part in enumerate(composite.parts, 1)]
    return (all_of if composite.predicate == "all_of" else any_of)(contract_id, *inner)
