"""Running any verifier, built-in or not, and holding its receipt to what it was given."""

from collections.abc import Awaitable, Generator, Iterable, Mapping, Sequence
from typing import Any

from consequa_x.errors import ConsequaTypeError, ContractError, ReceiptError, ValidationError
from consequa_x.records import Action, Observation, OutcomeContract, VerificationResult
from consequa_x.records.base import unchecked
from consequa_x.records.integrity import check_evidence
from consequa_x.verification.combination import combine, deciding_receipt, with_other_reads
from consequa_x.verification.context import Context
from consequa_x.verification.contracts import COMPOSITES, contract_parts, leaves_of
from consequa_x.verification.history import History
from consequa_x.verification.layout import SCOPE_NOTES
from consequa_x.verification.notes import retry_blockers
from consequa_x.verification.values import Equality, Pattern
from consequa_x.verification.verifiers import EngineVerifier, default_verifier

Readbacks = Observation | Iterable[Observation]

_Steps = Generator[Awaitable[Any], Any, VerificationResult]
"""Verification that pauses at each async verifier, so that `verify` and `averify` share one body."""

_make_action = unchecked(Action)


class CompositeVerifier:
    """Checks an `all_of` or `any_of` contract, each part with its own verifier and readback.

    A part with no entry in `parts` gets the built-in verifier for its predicate. `sources` names the source, or
    sources, that each part is read from; it is needed when the readbacks' scopes do not tell.
    """

    def __init__(
        self, parts: Mapping[str, Any] | None = None, sources: Mapping[str, str | Sequence[str]] | None = None
    ) -> None:
        if not isinstance(parts, Mapping | None) or not isinstance(sources, Mapping | None):
            raise ConsequaTypeError("CompositeVerifier takes {part_id: verifier} and sources={part_id: source}.")
        self.parts, self.sources = dict(parts or {}), dict(sources or {})
        for verifier in self.parts.values():
            _check_verifier(verifier)

    def verify(self, action: Action, observation: Observation, context: History | None = None) -> VerificationResult:
        """Judge every part on one readback."""
        return _run(self._steps(action, as_readbacks(observation), context))

    def verify_readbacks(
        self, action: Action, observations: Sequence[Observation], context: History | None = None
    ) -> VerificationResult:
        """Judge each part on the readbacks of its source."""
        return _run(self._steps(action, as_readbacks(observations), context))

    async def averify_readbacks(
        self, action: Action, observations: Sequence[Observation], context: History | None = None
    ) -> VerificationResult:
        """`verify_readbacks`, where the parts' verifiers may be async."""
        return await _arun(self._steps(action, as_readbacks(observations), context))

    def _steps(self, action: Action, reads: list[Observation], context: Context | History | None) -> _Steps:
        plan = self._plan(action.contract, reads)
        if context is None:
            context = History()
            context.registered(action)
        if isinstance(context, History):
            for part, its_reads in plan:
                for read in its_reads:
                    context.read_from(action.action_id, part.contract_id, read.source)
        receipts: dict[str, VerificationResult] = {}
        for part, its_reads in plan:
            verifier = self.parts.get(part.contract_id)
            receipts[part.contract_id] = yield from _steps(as_part(action, part), its_reads, verifier, context)
        receipt = combine(action.contract, receipts)
        if receipt is None:
            raise ValidationError(f"No readback is from the source of any part of '{action.contract.contract_id}'.")
        return receipt

    def _plan(
        self, contract: OutcomeContract, reads: list[Observation]
    ) -> list[tuple[OutcomeContract, list[Observation]]]:
        """The parts that were read, each with its readbacks."""
        plan = []
        pending = [(part, self.sources.get(part.contract_id)) for part in contract_parts(contract)]
        for part, source in pending:
            if part.predicate in COMPOSITES and part.contract_id not in self.parts:
                pending += [(each, self.sources.get(each.contract_id, source)) for each in contract_parts(part)]
            elif its_reads := _reads_for(part, source, reads):
                plan.append((part, its_reads))
        if strangers := {*self.parts, *self.sources} - {part.contract_id for part, _ in pending}:
            known = ", ".join(leaf.contract_id for leaf in leaves_of(contract))
            raise ContractError(f"Contract '{contract.contract_id}' has no part '{min(strangers)}'. It has {known}.")
        return plan


def verify(
    action: Action, observation: Readbacks, verifier: Any = None, *, context: Context | History | None = None
) -> VerificationResult:
    """Judge an action on one readback or several. Without `verifier`, the predicate picks a built-in one."""
    if type(observation) is Observation and type(action) is Action and action.contract.predicate not in COMPOSITES:
        if not verifier:
            return default_verifier(action, observation)._verify(action, observation, context)
        if _is_built_in(verifier):
            return verifier._verify(action, observation, context)  # type: ignore[no-any-return]
    return _run(_steps(action, as_readbacks(observation), verifier, context))


async def averify(
    action: Action, observation: Readbacks, verifier: Any = None, *, context: Context | History | None = None
) -> VerificationResult:
    """`verify`, for verifiers that may be async."""
    return await _arun(_steps(action, as_readbacks(observation), verifier, context))


def _run(steps: _Steps) -> VerificationResult:
    try:
        unfinished = next(steps)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    getattr(unfinished, "close", lambda: None)()
    raise ConsequaTypeError("This verifier is async. Use `await averify(...)`.")


async def _arun(steps: _Steps) -> VerificationResult:
    answer = None
    while True:
        try:
            unfinished = steps.send(answer)
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]
        answer = await unfinished


def as_readbacks(observation: Readbacks) -> list[Observation]:
    """One readback or several, as a checked list."""
    reads = list(observation) if isinstance(observation, Iterable) else [observation]
    if not all(isinstance(read, Observation) for read in reads):
        raise ConsequaTypeError("A readback must be an Observation.")
    if not reads:
        raise ConsequaTypeError("There is no readback to verify against. Pass at least one Observation.")
    return reads


def as_part(action: Action, part: OutcomeContract) -> Action:
    """The action as the verifier of one part sees it."""
    return _make_action(
        action_id=action.action_id,
        actor=action.actor,
        name=action.name,
        arguments=action._arguments,
        registered_at_ms=action.registered_at_ms,
        contract=part,
        idempotency_key=action.idempotency_key,
    )


def _is_built_in(verifier: Any) -> bool:
    return getattr(type(verifier), "verify", None) is EngineVerifier.verify


def _steps(action: Action, reads: list[Observation], verifier: Any, context: Context | History | None) -> _Steps:
    if not isinstance(action, Action):
        raise ConsequaTypeError(f"verify takes an Action, not {type(action).__name__}.")
    if verifier is None and action.contract.predicate in COMPOSITES:
        verifier = CompositeVerifier()
    if type(verifier) is CompositeVerifier:
        return (yield from verifier._steps(action, reads, context))
    if verifier is not None:
        _check_verifier(verifier)
        if judge_all := getattr(verifier, "verify_readbacks", None) or getattr(verifier, "averify_readbacks", None):
            return (yield from _bound(judge_all(action, tuple(reads)), action, reads))
    receipts = []
    for read in reads:
        chosen = verifier or default_verifier(action, read)
        if _is_built_in(chosen):
            receipts.append(chosen.verify(action, read, context))
        else:
            receipts.append((yield from _bound(chosen.verify(action, read), action, [read])))
    deciding = deciding_receipt(receipts)
    return with_other_reads(
        deciding, (name for each in receipts if each is not deciding for name in retry_blockers(each))
    )


def _check_verifier(verifier: Any) -> None:
    if isinstance(verifier, type):
        raise ConsequaTypeError(f"Pass an instance of {verifier.__name__} as the verifier, not the class.")
    if not any(hasattr(verifier, method) for method in ("verify", "verify_readbacks", "averify_readbacks")):
        raise ConsequaTypeError("A verifier needs a method verify(action, observation) or verify_readbacks.")


def _bound(answer: Any, action: Action, reads: list[Observation]) -> _Steps:
    receipt = (yield answer) if isinstance(answer, Awaitable) else answer
    if not isinstance(receipt, VerificationResult):
        raise ReceiptError(f"The verifier returned {type(receipt).__name__}, not a VerificationResult.")
    if (receipt.action_id, receipt.contract_id) != (action.action_id, action.contract.contract_id):
        raise ReceiptError(
            f"The receipt is for action '{receipt.action_id}' and contract '{receipt.contract_id}', "
            f"but the verifier was given '{action.action_id}' and '{action.contract.contract_id}'."
        )
    try:
        check_evidence(receipt, {read.observation_id: read for read in reads})
    except ValidationError as error:
        raise ReceiptError(f"The verifier's receipt does not bind to its readbacks: {error}.") from None
    return receipt


def _reads_for(
    part: OutcomeContract, source: str | Sequence[str] | None, reads: list[Observation]
) -> list[Observation]:
    if source is not None:
        return [read for read in reads if read.source in ((source,) if isinstance(source, str) else source)]
    if len(reads) == 1 or part.predicate in COMPOSITES:
        return reads
    scopes = [{key: value for key, value in read._scope.items() if key not in SCOPE_NOTES} for read in reads]
    fitting = [r for r, s in zip(reads, scopes, strict=True) if Pattern(s, Equality(None)).matches(part._expected)]
    if len(sources := sorted({read.source for read in fitting})) > 1:
        raise ValidationError(
            f"Part '{part.contract_id}' could be read from {' or '.join(sources)}. "
            "Say which, with CompositeVerifier(sources={part_id: source})."
        )
    return fitting
