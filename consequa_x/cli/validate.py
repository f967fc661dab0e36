"""`consequa-x validate`: check traces, and that their readbacks still support their receipts."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from consequa_x.cli.exits import BAD_INPUT
from consequa_x.errors import ConsequaError
from consequa_x.loading import Piece, find_files, scan
from consequa_x.records import Trace, VerificationResult
from consequa_x.records.audit_store import EVIDENCE_SUFFIX, check_tables
from consequa_x.records.lines import LineCounter
from consequa_x.support.jsontext import repeated_keys
from consequa_x.support.text import counted, printable
from consequa_x.verification.layout import TABLE_REVISION
from consequa_x.verification.recheck import Rechecker

EXAMPLE = "consequa-x validate traces/*.json"

_UNCHECKED = {
    "custom": "from other verifiers taken on trust",
    "later": "judged by a later release's rules and not checked: upgrade to check them",
    "earlier": "judged by earlier rules and not checked: audit the logs again to check them",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("traces", nargs="+", metavar="TRACE", help="trace files, stores, journals or folders")


def run(args: argparse.Namespace) -> int:
    valid = True
    for path in args.traces:
        try:
            tallies = [_validate(file) for file in find_files(path)]
        except ConsequaError as error:
            valid = _refuse(str(error))
            continue
        if any(tally["faults"] for tally in tallies):
            valid = False
        elif not any(tally["traces"] for tally in tallies):
            valid = _refuse(f"{path}: holds no trace.")
    return 0 if valid else BAD_INPUT


def _validate(file: Piece) -> Counter[str]:
    """Report on one file, and count its traces, actions, receipts and faults."""
    tally: Counter[str] = Counter()
    lines, ids = LineCounter(), set()
    if file.path.endswith(EVIDENCE_SUFFIX):
        check_tables(Path(file.path))
    for entry in scan(file):
        faults = [] if entry.error is None else [entry.complaint(lines)]
        if trace := entry.trace:
            found = [*(repeated_keys(entry.text) if entry.text else ()), *_unsupported_receipts(trace, tally)]
            if trace.trace_id in ids:
                found.append(f"the trace id '{trace.trace_id}' is repeated. Remove one of its lines.")
            ids.add(trace.trace_id)
            tally.update(traces=1, actions=len(trace.actions))
            faults = [f"{entry.place(lines)}: {fault}" for fault in found]
        for fault in faults:
            _refuse(fault)
        tally["faults"] += len(faults)
    if tally["traces"] and not tally["faults"]:
        facts = [counted(tally[f"{noun}s"], noun) for noun in ("trace", "action")]
        facts.append(f"{counted(tally['checked'], 'receipt')} checked again")
        facts += [f"{tally[reason]:,} {words}" for reason, words in _UNCHECKED.items() if tally[reason]]
        print(printable(f"valid: {file.name} ({', '.join(facts)})"))
    return tally


def _refuse(reason: str) -> bool:
    print(printable(f"invalid: {reason}"), file=sys.stderr)
    return False


def _unsupported_receipts(trace: Trace, tally: Counter[str]) -> Iterator[str]:
    rechecker = Rechecker(trace)
    for receipt in trace.verifications:
        name = f"the receipt of '{receipt.action_id}'"
        try:
            again = rechecker.again(receipt)
        except ConsequaError as error:
            yield f"{name} cannot be checked again: {error}"
            continue
        tally["checked" if again else _why_unchecked(rechecker.revision_of(receipt))] += 1
        if again and (difference := _difference(receipt, again)):
            yield f"{name} {difference}. Restore the trace, or verify the action again."


def _why_unchecked(revision: int | None) -> str:
    return "custom" if revision is None else "earlier" if revision < TABLE_REVISION else "later"


def _difference(recorded: VerificationResult, again: VerificationResult) -> str | None:
    aspects = ["status", "origin", "targets"]
    if all("layout" in evidence._details for evidence in recorded.evidence):
        aspects += ["effects", "own effects", "findings"]
    elif recorded.status == "unknown":
        return None  # Another program's verifier may settle less than ours, and list other records.
    elif recorded.target_effect_ids is None:
        aspects.remove("targets")
    said, found = _conclusions(recorded), _conclusions(again)
    aspect = next((aspect for aspect in aspects if said[aspect] != found[aspect]), None)
    return aspect and f"gives {aspect} {said[aspect]}, but its own readback supports {found[aspect]}"


def _conclusions(receipt: VerificationResult) -> dict[str, object]:
    return {
        "status": receipt.status,
        "origin": receipt.origin,
        "targets": sorted(receipt.target_effect_ids or ()),
        "effects": sorted(receipt.effect_ids),
        "own effects": sorted(receipt.attributable_effect_ids),
        "findings": sorted(finding.code for finding in receipt.findings),
    }
