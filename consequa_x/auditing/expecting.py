"""What one call should have done: its contract with the call's own values filled in."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from msgspec import structs

from consequa_x.answers.responses import holds_text
from consequa_x.auditing.specs import Group, Terms, ToolSpec, Write
from consequa_x.auditing.templates import UNNAMED
from consequa_x.errors import ValidationError
from consequa_x.logs import Call
from consequa_x.records import OutcomeContract, Payload, ResponseStatus
from consequa_x.records.base import encode, unchecked
from consequa_x.records.plan import Composite, ExpectedWrite
from consequa_x.support.jsontext import parse_json
from consequa_x.verification.contracts import all_of, any_of, for_each
from consequa_x.verification.layout import CREATIONS, MISSING, NO_COLUMN, RECORD_DELETED
from consequa_x.verification.values import ADDS, CONTAINS, LACKS, SUBTRACTS, loose_key

_KEY_NAME = re.compile(r"idempoten|dedup|request.?id|client.?token|nonce|^key$", re.IGNORECASE)

_COMBINERS = {"all_of": all_of, "any_of": any_of, "for_each": for_each}
_NOTHING_GIVEN = "$$"
"""Among what a write lacks: the call left out all that there was to check."""

_make_contract = unchecked(OutcomeContract)

Outcome = tuple[Composite | None, list[ExpectedWrite]]


def scope_of(call: Call, position: int, run: Payload) -> Payload:
    """What the paths of a contract start from."""
    about = {"id": call.call_id, "tool": call.tool, "position": position}
    return {"args": call.arguments, "result": call.result, "call": about, "run": run}


def outcome_of(tool: ToolSpec, scope: Payload) -> Outcome:
    """The writes of one call, and how they combine. There are none for an empty list."""
    composite, writes = _expanded(tool.outcome, scope)
    if tool.when and tool.when.is_hidden_in(scope):  # Another entry may be the right one, so none can be judged.
        unread = {UNNAMED: tool.when.text}
        writes = [structs.replace(write, lacking=(write.lacking or {}) | unread) for write in writes]
    return composite, writes


def outcome_without_a_call(tool: ToolSpec) -> Outcome:
    composite, writes = _expanded(tool.outcome, {})
    return composite, [ExpectedWrite({}, {}, [], spec=write.spec) for write in writes]


def _expanded(node: Group | Write, scope: Payload) -> Outcome:
    if type(node) is Write:
        return None, [_filled(node, scope)]
    assert isinstance(node, Group)
    if node.items is None:
        parts = [_expanded(part, scope) for part in node.parts]
    elif (items := as_items(given := node.items.evaluate(scope))) is None:
        composite, writes = _expanded(node.parts[0], scope | {"item": None})
        unread = {UNNAMED: node.items.text + (" as a list, only as text for $split" if given else "")}
        return composite, [structs.replace(write, lacking=unread | (write.lacking or {})) for write in writes]
    else:
        parts = _without_twins(node.parts[0], [_expanded(node.parts[0], scope | {"item": item}) for item in items])
    parts = [part for part in parts if part[1]]
    # A part for which the call gave nothing is not asked for, as long as another is.
    parts = [part for part in parts if not all(_NOTHING_GIVEN in (each.lacking or ()) for each in part[1])] or parts
    if len(parts) == 1 and (node.items or len(node.parts) > 1):
        return parts[0]
    return Composite(node.predicate, [part[0] for part in parts]), [write for part in parts for write in part[1]]


def as_items(value: Any) -> list[Any] | None:
    """A lone value is a list of one. Text with a comma may be one item or several."""
    if type(value) is str and value.startswith("["):
        with suppress(ValidationError):
            value = parse_json(value)
    if value is None or (type(value) is str and "," in value):
        return None
    return value if isinstance(value, list) else [value]


def _without_twins(node: Group | Write, parts: list[Outcome]) -> list[Outcome]:
    """Two equal items ask for two new records, or for one change."""
    if not isinstance(node, Write) or node.relative:
        return parts
    firsts: dict[bytes, ExpectedWrite] = {}
    for _, [write] in parts:
        first = firsts.setdefault(encode(write), write)
        first.times += first is not write and node.predicate in CREATIONS
    return [(None, [write]) for write in firsts.values()]


def _filled(write: Write, scope: Payload) -> ExpectedWrite:
    lacking: dict[str, str] = {}
    nulled: list[str] = []
    where = given = write.where.fill(scope, lacking)
    expect = write.expect.fill(scope, lacking, nulled)
    if write.relative or write.lists:
        expect = _with_plain_operands(write, expect, lacking)
    written = None
    if write.names_columns or len(expect) < len(write.written):
        written = tuple(expect)
        if not lacking and _checks_nothing(write, expect):
            lacking[_NOTHING_GIVEN] = next(write.expect.paths()).text
    expected, former = where | expect, None
    if len(expected) < len(where) + len(expect):
        expected = _merged(given, expect)
        where = _narrowed(expected, given)
        former = None if lacking or where == given else given
    by_id = {column: given[column] for column in write.id_columns} if write.id_columns else None
    links = [link] if write.link.places and (link := link_of(write, scope)) else []
    return ExpectedWrite(where, expected, links, lacking or None, former, by_id, write.number, written, tuple(nulled))


def _checks_nothing(write: Write, expect: Payload) -> bool:
    if write.predicate in CREATIONS:
        from_the_call = write.where.columns_from("args", "item", "result", "call") or write.link.places
        return not (from_the_call or write.where.is_open or expect.keys() - set(write.literals))
    return not expect and write.predicate != RECORD_DELETED and any(write.expect.paths())


def _with_plain_operands(write: Write, expect: Payload, lacking: dict[str, str]) -> Payload:
    """`{"@subtracts": "5"}` is `{"@adds": -5}`, and a lone item is a list of one."""
    plain = dict(expect)
    for column, asked in expect.items():
        if column in lacking or not isinstance(asked, dict):
            continue
        if write.relative:
            amount = loose_key(asked.get(ADDS, asked.get(SUBTRACTS)))
            if isinstance(amount, int | float):
                plain[column] = {ADDS: amount if ADDS in asked else -amount}
            else:
                lacking[column] = next(write.expect.paths()).text
        elif asked.keys() & {CONTAINS, LACKS}:
            plain[column] = {key: its if isinstance(its, list) else [its] for key, its in asked.items() if its != []}
            if not plain[column]:
                del plain[column]
    return plain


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
    return tool.response_to(call, lambda text: holds_text([each.expected for each in writes], text))


def key_of(tool: ToolSpec, scope: Payload, writes: Sequence[ExpectedWrite]) -> str | None:
    """The idempotency key of a call: the link values that come from its arguments."""
    values: dict[str, None] = {}
    for write in writes:
        if (spec := tool.writes[write.spec]).key_columns:
            link = write.links[0] if write.links else spec.link.fill(scope, {})
            values |= {str(link[column]): None for column in spec.key_columns if link[column] not in (None, "")}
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
            expected=write.expected | _gap(write.lacking) if write.lacking else write.expected,
            deadline_ms=deadline_ms,
            exact_count=its.count,
            stability_ms=stability_ms,
        )
        for number, (its, write, (deadline_ms, stability_ms)) in enumerate(zip(terms, writes, times, strict=True), 1)
    ]
    return _assembled(composite, contract_id, iter(parts)), parts


def _gap(lacking: dict[str, str]) -> Payload:
    return {NO_COLUMN: lacking[NO_COLUMN]} if NO_COLUMN in lacking else {MISSING: f"${next(iter(lacking.values()))}"}


def _assembled(composite: Composite | None, contract_id: str, parts: Iterator[OutcomeContract]) -> OutcomeContract:
    if composite is None:
        return next(parts)
    inner = [_assembled(part, f"{contract_id}/{number}", parts) for number, part in enumerate(composite.parts, 1)]
    return _COMBINERS[composite.predicate](contract_id, *inner)
