"""`consequa-x verify`: judge an action on new readbacks, and add the receipt to its trace."""

import argparse

import msgspec
from msgspec.structs import replace

from consequa_x.cli.options import add_new_trace, add_trace, deliver
from consequa_x.cli.picking import picked
from consequa_x.errors import ValidationError
from consequa_x.explanation import explain
from consequa_x.records import Action, Observation, OutcomeContract, Trace
from consequa_x.support.files import blaming, read_document
from consequa_x.support.jsontext import decode_json
from consequa_x.support.text import printable, suggestion
from consequa_x.verification import CompositeVerifier, History, RecordVerifier, Verifier, verify
from consequa_x.verification.contracts import COMPOSITES, leaves_of

EXAMPLE = "consequa-x verify run.json --readback ledger.json --scope-field order_id --output checked.json"

_READBACKS = msgspec.json.Decoder(Observation | list[Observation])


def configure(parser: argparse.ArgumentParser) -> None:
    add_trace(parser)
    parser.add_argument(
        "--readback",
        required=True,
        nargs="+",
        action="extend",
        metavar="FILE",
        help="JSON with the fields of an Observation, or a list of such",
    )
    parser.add_argument("--action", metavar="ID", help="the action to judge, if the trace has several")
    parser.add_argument(
        "--scope-field",
        action="append",
        default=[],
        metavar="[PART=]FIELD",
        help="an expected field that says which records the action is about (default: from the readback's scope)",
    )
    parser.add_argument(
        "--part-source",
        action="append",
        default=[],
        metavar="PART=SOURCE",
        help="the source that a part of an all_of or any_of contract is read from",
    )
    add_new_trace(parser)


def run(args: argparse.Namespace) -> int:
    trace, aliased = picked(args.trace, args.trace_id)
    action = _chosen_action(trace, args.action or aliased)
    known = {read.observation_id: read for read in trace.observations}
    reads = {read.observation_id: read for path in args.readback for read in _readbacks(path, known)}
    verifier = _verifier(action.contract, args.scope_field, args.part_source)
    receipt = verify(action, reads.values(), verifier, context=History.of(trace))
    checked = replace(trace, observations=tuple(known.values()), verifications=(*trace.verifications, receipt))

    verdict = explain(checked).for_action(action.action_id)
    deliver(checked.to_json(indent=2), args.output, "the trace with its new receipt")
    print(printable(f"{action.action_id}: {receipt.status}, origin {receipt.origin}: {receipt.reason}"))
    if verdict.state != receipt.status:
        print(f"With the receipts that the trace already had, the state is {verdict.state}.")
    print(f"{verdict.summary} ({', '.join(verdict.codes)})")
    return 0


def _chosen_action(trace: Trace, action_id: str | None) -> Action:
    ids = [action.action_id for action in trace.actions]
    if action_id is None and len(ids) > 1:
        raise ValidationError(f"The trace has {len(ids):,} actions. Choose one, such as --action '{ids[0]}'.")
    if action_id is not None and action_id not in ids:
        raise ValidationError(f"The trace has no action '{action_id}'.{suggestion(action_id, ids)}")
    return trace.get_action(action_id)


def _readbacks(path: str, known: dict[str, Observation]) -> list[Observation]:
    """The readbacks in a file, which join the `known` ones."""
    text = read_document(path)
    with blaming(path):
        try:
            decoded = decode_json(text, _READBACKS)
        except ValidationError as error:
            raise ValidationError(f"not a valid readback: {error}") from None
        reads = decoded if isinstance(decoded, list) else [decoded]
        for read in reads:
            if known.setdefault(read.observation_id, read) != read:
                raise ValidationError(f"another readback has the observation_id '{read.observation_id}'. Rename one.")
    return reads


def _verifier(contract: OutcomeContract, scope_fields: list[str], part_sources: list[str]) -> Verifier | None:
    composite = contract.predicate in COMPOSITES
    sources = {part: source for part, _, source in (option.partition("=") for option in part_sources)}
    if sources and not (composite and all(sources.values())):
        raise ValidationError("--part-source takes PART=SOURCE, for the parts of an all_of or any_of contract.")

    parts = {part.contract_id: part for part in leaves_of(contract) if part.predicate in RecordVerifier.predicates}
    fields: dict[str, list[str]] = {}
    for option in scope_fields:
        named, _, field = option.rpartition("=")
        takers = [name for name, part in parts.items() if named in ("", name) and field in part.expected]
        if not takers:
            offered = [f"{name}={each}" if composite else each for name in parts for each in parts[name].expected]
            hint = suggestion(option, offered) or " This contract needs no scope field."
            raise ValidationError(f"--scope-field {option}: no record contract here expects that field.{hint}")
        for name in takers:
            fields.setdefault(name, []).append(field)
    verifiers = {name: RecordVerifier(its_fields) for name, its_fields in fields.items()}
    return CompositeVerifier(verifiers, sources) if composite else verifiers.get(contract.contract_id)
