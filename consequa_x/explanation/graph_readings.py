"""The records that a receipt points to, looked up in its readbacks."""

from typing import NamedTuple

from consequa_x.records import Evidence, Observation, OutcomeContract, Trace, VerificationResult
from consequa_x.verification.context import NO_CONTEXT, Context
from consequa_x.verification.layout import Layout
from consequa_x.verification.notes import differences_in, innermost, kept_as, notes_in
from consequa_x.verification.predecessor import copies_records
from consequa_x.verification.recheck import Rechecker
from consequa_x.verification.row_index import index_of
from consequa_x.verification.rows import Row
from consequa_x.verification.values import Pattern

_USUAL_LAYOUT = Layout()


class Reading(NamedTuple):
    """One piece of a receipt's evidence."""

    contract: OutcomeContract
    """The action's contract, or the part of it that this readback is for."""
    evidence: Evidence
    observation: Observation
    layout: Layout | None
    """None when a custom verifier read it."""
    rows: list[Row]
    """The records that the receipt counts, or finds to differ."""
    uncounted: list[Row]
    """Other records that were in sight."""

    @property
    def context(self) -> Context:
        return kept_as(innermost(self.evidence._details).get("context"), Context) or NO_CONTEXT

    def without_bystanders(self) -> "Reading":
        """A record that another action made, with other values, has only the scope in common with this one."""
        if not (self.uncounted and self.layout and (elsewhere := set(self.context.elsewhere))):
            return self
        meant = Pattern(self.contract._expected, self.layout.equality)
        kept = [each for each in self.uncounted if each.id not in elsewhere or not meant.differences(each.values)]
        return self._replace(uncounted=kept)


class Readings:
    """The readbacks of one trace, each indexed once however many receipts rest on it."""

    def __init__(self, trace: Trace) -> None:
        self._rechecker = Rechecker(trace)
        self._indexes: dict[tuple[str, str], dict[str, Row]] = {}

    @classmethod
    def of_trace(cls, trace: Trace) -> "Readings":
        """Kept with the trace, so that the graph and the view of each action share one index."""
        readings: Readings = vars(trace).get("readings") or vars(trace).setdefault("readings", cls(trace))
        return readings

    def of(self, receipt: VerificationResult) -> list[Reading]:
        readings = []
        for part, evidence, observation, layout in self._rechecker.parts_of(receipt):
            index = self.rows_by_id(observation, layout)
            differing = [str(each.get("effect_id")) for each in differences_in(evidence)]
            rows = {name: index[name] for name in (*receipt.effect_ids, *differing) if name in index}
            seen = index if copies_records(evidence) else notes_in(evidence).blocks_retry
            uncounted = [index[name] for name in seen if name in index and name not in rows]
            readings.append(Reading(part.contract, evidence, observation, layout, list(rows.values()), uncounted))
        return [each.without_bystanders() for each in readings]

    def rows_by_id(self, observation: Observation, layout: Layout | None) -> dict[str, Row]:
        layout = layout or _USUAL_LAYOUT
        name = observation.observation_id, layout.effect_id_field
        if name not in self._indexes:
            self._indexes[name] = {row.id: row for row in index_of(observation, layout).rows}
        return self._indexes[name]
