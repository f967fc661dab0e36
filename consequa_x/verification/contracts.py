"""Contracts made of other contracts."""

from collections.abc import Iterator

import msgspec

from consequa_x.errors import ConsequaTypeError, ContractError
from consequa_x.records import OutcomeContract, Payload

COMPOSITES = frozenset({"all_of", "any_of"})
ITEMS = "items"


def all_of(contract_id: str, *parts: OutcomeContract) -> OutcomeContract:
    """A contract that holds when every part does: the refund was made and the email was sent."""
    return _composite(contract_id, "all_of", parts)


def any_of(contract_id: str, *parts: OutcomeContract) -> OutcomeContract:
    """A contract that holds when one part does: a refund was made, or a voucher was issued."""
    return _composite(contract_id, "any_of", parts)


def for_each(contract_id: str, *parts: OutcomeContract) -> OutcomeContract:
    """`all_of`, where the parts are the items of one list, so that some of them alone are a partial effect."""
    return _composite(contract_id, "all_of", parts, {ITEMS: True})


def contract_parts(contract: OutcomeContract) -> tuple[OutcomeContract, ...]:
    """The direct parts of an `all_of` or `any_of` contract."""
    if not isinstance(contract, OutcomeContract):
        raise ConsequaTypeError(f"contract_parts takes an OutcomeContract, not {type(contract).__name__}.")
    if contract.predicate not in COMPOSITES:
        raise ContractError(f"Contract '{contract.contract_id}' is not all_of or any_of, so it has no parts.")
    try:
        parts = msgspec.convert(contract._expected.get("parts"), tuple[OutcomeContract, ...])
    except msgspec.ValidationError as error:
        raise ContractError(f"The parts of contract '{contract.contract_id}' are malformed: {error}") from None
    if not parts:
        raise ContractError(f"Contract '{contract.contract_id}' has no parts. Give it at least one.")
    return parts


def leaves_of(contract: OutcomeContract) -> Iterator[OutcomeContract]:
    """The contract itself or, of a composite, its simple parts at any depth."""
    if contract.predicate in COMPOSITES:
        for part in contract_parts(contract):
            yield from leaves_of(part)
    else:
        yield contract


def _composite(
    contract_id: str, predicate: str, parts: tuple[OutcomeContract, ...], marks: Payload | None = None
) -> OutcomeContract:
    if not all(isinstance(part, OutcomeContract) for part in parts):
        raise ConsequaTypeError(f"The parts of {predicate} must each be an OutcomeContract.")
    deadline = max((part.deadline_ms for part in parts), default=0)
    contract = OutcomeContract(
        contract_id=contract_id,
        predicate=predicate,
        expected={"parts": [part.to_dict() for part in parts], **(marks or {})},
        deadline_ms=deadline,
        exact_count=None,
        stability_ms=max((part.horizon_ms for part in parts), default=0) - deadline,
    )
    ids = [contract_id, *(leaf.contract_id for leaf in leaves_of(contract))]
    if len(set(ids)) != len(ids):
        raise ContractError(f"Contract '{contract_id}' and its parts must each have an id of their own.")
    return contract
