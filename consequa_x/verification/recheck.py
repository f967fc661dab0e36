"""Judging again from what a trace has kept."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import msgspec

from consequa_x.errors import ContractError
from consequa_x.records import Action, Evidence, Observation, Trace, VerificationResult
from consequa_x.records.base import encode
from consequa_x.verification.combination import combine, deciding_receipt, with_other_reads
from consequa_x.verification.context import NO_CONTEXT, Context
from consequa_x.verification.contracts import leaves_of
from consequa_x.verification.credit import Credit
from consequa_x.verification.demand import Demand
from consequa_x.verification.engine import judge
from consequa_x.verification.history import History
from consequa_x.verification.layout import PREDICATES, TABLE_REVISION, Layout
from consequa_x.verification.notes import kept_as, notes_in
from consequa_x.verification.predecessor import implied_layout
from consequa_x.verification.row_index import RowIndex, in_order, index_of
from consequa_x.verification.running import as_part
from consequa_x.verification.verifiers import EngineVerifier


class _Part(NamedTuple):
    """One evidence of a receipt, with what it is about."""

    action: Action
    evidence: Evidence
    read: Observation
    layout: Layout | None
    """None for a custom verifier's evidence."""

    @property
    def context(self) -> Context | None:
        return kept_as(self.evidence._details.get("context"), Context)


class Rechecker:
    """Runs the built-in verifiers again over the readbacks of one trace."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.reads = {read.observation_id: read for read in trace.observations}
        self._everything: dict[tuple[str, bytes], RowIndex] = {}

    def again(self, receipt: VerificationResult) -> VerificationResult | None:
        """What the receipt's own evidence supports now. None if other rules reached any of it."""
        by_part = defaultdict(list)
        for part in self.parts_of(receipt):
            if part.layout is None or (part.layout.table and part.layout.revision != TABLE_REVISION):
                return None
            judged = EngineVerifier(part.layout).verify(part.action, part.read, part.context or NO_CONTEXT)
            by_part[part.action.contract.contract_id].append((judged, notes_in(part.evidence).in_other_reads))
        receipts = {
            part_id: with_other_reads(deciding_receipt([judged for judged, _ in results]), results[0][1])
            for part_id, results in by_part.items()
        }
        return combine(self.trace.get_action(receipt.action_id).contract, receipts)

    def revision_of(self, receipt: VerificationResult) -> int | None:
        """The revision of the rules for tables that reached a receipt, if it is not this release's."""
        layouts = (part.layout for part in self.parts_of(receipt))
        return next(
            (each.revision for each in layouts if each and each.table and each.revision != TABLE_REVISION), None
        )

    def blocks_retry(self, receipts: Iterable[VerificationResult]) -> list[str] | None:
        """The records in any read of the trace that forbid an action's retry. None if there are none.

        Only a custom verifier knows what its records mean, so any record in its scope forbids one, unnamed.
        """
        parts = {
            (part.action.contract.contract_id, part.read.source, part.layout is None and _scope_of(part.read)): part
            for receipt in receipts
            for part in self.parts_of(receipt)
        }
        seen = [name for part in parts.values() if part.layout for name in self._seen_by(part, part.layout)]
        unnamed = any(part.layout is None and _scope_of(part.read) in self._scopes for part in parts.values())
        return seen if seen or unnamed else None

    def _seen_by(self, part: _Part, layout: Layout) -> tuple[str, ...]:
        context = part.context or self._history.context_of(part.action, layout)
        try:
            demand = Demand(part.action, part.action.contract, layout, context)
        except ContractError:  # The layout is not this contract's, so nothing can be ruled out.
            return (part.read.observation_id,)
        row_index = self._all_rows(part.read.source, layout)
        rows = Credit([demand], row_index).share_of(demand) if row_index.rows else []
        return notes_in(judge(demand, part.read, rows).evidence[0]).blocks_retry

    def parts_of(self, receipt: VerificationResult) -> Iterator[_Part]:
        action = self.trace.get_action(receipt.action_id)
        try:
            parts = {leaf.contract_id: as_part(action, leaf) for leaf in leaves_of(action.contract)}
        except ContractError:
            parts = {}
        for evidence in receipt.evidence:
            part = parts.get(str(evidence._details.get("part_id", receipt.contract_id)))
            layout = _layout_in(evidence, part.contract.predicate) if part else None
            yield _Part(part or action, evidence, self.reads[evidence.observation_id], layout)

    def _all_rows(self, source: str, layout: Layout) -> RowIndex:
        name = source, layout.name
        if name not in self._everything:
            reads = [read for read in self.reads.values() if read.source == source]
            versions = {encode(row.values): row for read in reads for row in index_of(read, layout).rows}
            self._everything[name] = RowIndex(in_order(list(versions.values())))
        return self._everything[name]

    @cached_property
    def _history(self) -> History:
        return History.of(self.trace)

    @cached_property
    def _scopes(self) -> set[tuple[str, bytes]]:
        """The scopes in which some read showed a record."""
        return {_scope_of(read) for read in self.trace.observations if read._records}


def _scope_of(read: Observation) -> tuple[str, bytes]:
    return read.source, msgspec.json.encode(read._scope, order="sorted")


def _layout_in(evidence: Evidence, predicate: str) -> Layout | None:
    """The layout of a built-in verifier's evidence."""
    if "layout" not in evidence._details:
        return implied_layout(evidence, predicate)
    return kept_as(evidence._details["layout"], Layout) if predicate in PREDICATES else None
