"""The built-in verifiers for a single record: thin settings over the matching engine."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Protocol, runtime_checkable

import msgspec
from msgspec.structs import asdict

from consequa_x.errors import ConsequaTypeError, ContractError, ValidationError
from consequa_x.records import Action, Observation, OutcomeContract, Payload, VerificationResult
from consequa_x.verification.context import NO_CONTEXT, Context
from consequa_x.verification.demand import Demand
from consequa_x.verification.engine import decide, judge, rows_for
from consequa_x.verification.history import History
from consequa_x.verification.layout import (
    CREATIONS,
    DEFAULT_SKEW_MS,
    PREDICATES,
    RECORD_PRESENT,
    REFUND_LAYOUT,
    REFUND_PROCESSED,
    Layout,
)
from consequa_x.verification.row_index import index_of
from consequa_x.verification.rows import Row

_IDENTIFIER = re.compile(r"(^|_)(id|key|ref|number|uuid)$|[a-z]Id$")
_FIELD_OPTIONS = tuple(name for name in Layout.__struct_fields__ if name.endswith("_field"))


@runtime_checkable
class Verifier(Protocol):
    """Anything that judges an action on a readback.

    One that needs several readbacks at once has `verify_readbacks(action, observations)` instead.
    """

    def verify(self, action: Action, observation: Observation) -> VerificationResult: ...


class EngineVerifier:
    """Judges by the matching engine, reading records as `layout` says."""

    predicates = PREDICATES

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    def verify(
        self, action: Action, observation: Observation, context: Context | History | None = None
    ) -> VerificationResult:
        """Judge `action` on one readback. A recorder's `History` supplies the context by itself."""
        if not isinstance(action, Action) or not isinstance(observation, Observation):
            raise ConsequaTypeError("verify takes an Action and an Observation.")
        return self._verify(action, observation, context)

    def _verify(
        self, action: Action, observation: Observation, context: Context | History | None
    ) -> VerificationResult:
        contract, layout = action.contract, self.layout
        self._check(contract)
        if context is None and len(records := observation._records) < 2:  # Nothing to sort, index or share out.
            demand = Demand(action, contract, layout, NO_CONTEXT)
            rows = [Row(records[0], 0, layout)] if records else []
            return decide(demand, observation, rows).receipt(demand, observation)
        row_index = index_of(observation, layout)
        if isinstance(context, History):
            demand = context.demand_for(action, layout, row_index)
        else:
            demand = Demand(action, contract, layout, context or NO_CONTEXT)
        return judge(demand, observation, rows_for(demand, observation, row_index))

    def check_contract(self, action: Action) -> Payload:
        """The action's expected values. Raises `ContractError` now if `verify` would later."""
        self._check(action.contract)
        Demand(action, action.contract, self.layout, NO_CONTEXT)
        return action.contract.expected

    def _check(self, contract: OutcomeContract) -> None:
        if contract.predicate not in self.predicates:
            raise ContractError(
                f"{type(self).__name__} cannot check the predicate '{contract.predicate}' of contract "
                f"'{contract.contract_id}'. Pass a verifier that can."
            )
        if self.layout.refunds and not _describes_a_refund(contract._expected):
            raise ContractError(
                f"Refund contract '{contract.contract_id}' must expect a payment_id, "
                "an amount_minor above zero and a currency."
            )


class RecordVerifier(EngineVerifier):
    """Checks that a record with the expected values exists (predicate `record_present`).

    `scope_fields` are the expected fields that say which records the action is about, such as
    `("order_id",)`. The other arguments name the fields of the source's records, and say how far its
    clock may be from the trace's.
    """

    predicate = RECORD_PRESENT
    predicates = PREDICATES - {REFUND_PROCESSED}

    def __init__(
        self,
        scope_fields: Iterable[str],
        *,
        effect_id_field: str = "effect_id",
        committed_field: str = "committed_at_ms",
        removed_field: str = "removed_at_ms",
        action_field: str = "action_id",
        actor_field: str = "actor",
        attempt_field: str = "attempt_id",
        key_field: str = "idempotency_key",
        skew_ms: int = DEFAULT_SKEW_MS,
        precision_ms: int | None = None,
    ) -> None:
        self.scope_fields = (scope_fields,) if isinstance(scope_fields, str) else tuple(scope_fields)
        self.effect_id_field, self.committed_field, self.removed_field = effect_id_field, committed_field, removed_field
        self.action_field, self.actor_field, self.attempt_field = action_field, actor_field, attempt_field
        self.key_field = key_field
        names = {name: getattr(self, name) for name in _FIELD_OPTIONS}
        _check_names(self.scope_fields, list(names.values()))
        super().__init__(
            _checked_layout(scope_fields=self.scope_fields, skew_ms=skew_ms, precision_ms=precision_ms, **names)
        )


class RefundVerifier(EngineVerifier):
    """Checks that a refund was processed and not reversed (predicate `refund_processed`)."""

    predicate = REFUND_PROCESSED
    predicates = frozenset({REFUND_PROCESSED})
    layout = REFUND_LAYOUT

    def __init__(self, *, skew_ms: int = DEFAULT_SKEW_MS) -> None:
        if skew_ms != DEFAULT_SKEW_MS:
            super().__init__(_checked_layout(**asdict(REFUND_LAYOUT) | {"skew_ms": skew_ms}))


_REFUNDS = RefundVerifier()


def default_verifier(action: Action, observation: Observation) -> EngineVerifier:
    """The built-in verifier for an action's predicate. The readback's scope tells the scope fields."""
    contract = action.contract
    if contract.predicate == REFUND_PROCESSED:
        return _REFUNDS
    if contract.predicate not in PREDICATES:
        raise ContractError(
            f"No built-in verifier checks the predicate '{contract.predicate}' "
            f"(they check {', '.join(sorted(CREATIONS))}, all_of and any_of). Pass your own as `verifier`."
        )
    return _verifier_for_scope(tuple(field for field in observation._scope if field in contract._expected))


@lru_cache(maxsize=256)
def _verifier_for_scope(filters: tuple[str, ...]) -> EngineVerifier:
    # Nobody said which filters identify the record, so one that may not is taken to hide wrong records.
    identifying = tuple(filter(_IDENTIFIER.search, filters))
    return EngineVerifier(Layout(scope_fields=identifying or filters, identifying_fields=identifying))


def _describes_a_refund(expected: Payload) -> bool:
    amount = expected.get("amount_minor")
    if not (expected.get("payment_id") and expected.get("currency")):
        return False
    return (type(amount) is int or type(amount) is float) and amount > 0


def _check_names(scope_fields: tuple[str, ...], other_fields: list[str]) -> None:
    if not scope_fields:
        raise ValidationError("scope_fields needs at least one name, such as ('order_id',).")
    if not all(isinstance(name, str) and name for name in (*scope_fields, *other_fields)):
        raise ValidationError("Every field of a RecordVerifier is named by text that is not empty.")
    if len(set(scope_fields)) < len(scope_fields) or len(set(other_fields)) < len(other_fields):
        raise ValidationError("A RecordVerifier cannot use one field for two purposes. Name each once.")


def _checked_layout(**fields: Any) -> Layout:
    try:
        return msgspec.convert(fields, Layout)
    except msgspec.ValidationError as error:
        raise ValidationError(f"A verifier's option is not valid: {error}") from None
